"""A killed process, a full disk or a second writer leaves the study whole."""

import re
import resource
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing

import pytest

import judgekit
from judgekit.config import load_config
from judgekit.store import database

# Imports 60 MB, which is more than SQLite keeps in memory, so the file changes before the commit.
LARGE_IMPORT = """
import os, signal, sys, pandas as pd, judgekit
from judgekit.store import importing
if sys.argv[2] == "kill":
    importing._check_outputs_fit_together = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
rows = pd.DataFrame({"id": range(600), "method": "m", "task": "t", "length": 1})
rows["output"] = "x" * 10**5
try:
    judgekit.Study(sys.argv[1]).import_outputs(rows)
except judgekit.InputError as error:
    sys.exit(str(error))
"""


def large_import(study, how, **options):
    command = [sys.executable, "-c", LARGE_IMPORT, study.folder, how]
    return subprocess.run(command, capture_output=True, text=True, **options)


def test_a_kill_in_the_middle_of_writing(study):
    before, path = study.status(), study.folder / "study.sqlite"
    assert large_import(study, "kill").returncode == -9
    assert path.stat().st_size > 10**7 and path.with_name("study.sqlite-journal").exists()
    assert study.status() == before
    assert path.stat().st_size < 10**6


def test_a_full_disk(study):
    before = study.status()
    done = large_import(
        study, "fill", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10**7,) * 2)
    )
    assert (
        "full" in done.stderr
        and "Nothing was changed" in done.stderr
        and "Traceback" not in done.stderr
    )
    assert study.status() == before


def test_a_second_writer_waits_or_is_told(study, monkeypatch):
    path = study.folder / "study.sqlite"
    with closing(sqlite3.connect(path, isolation_level=None, check_same_thread=False)) as other:
        other.execute("BEGIN IMMEDIATE")
        with (
            monkeypatch.context() as patch,
            pytest.raises(judgekit.InputError, match="another process"),
        ):
            patch.setattr(database, "WAIT_SECONDS", 0.05)
            study.sample(30)
        release = threading.Timer(0.3, other.rollback)
        release.start()
        assert len(study.sample(30)) == 30
        release.join()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('basline = "a"', "unknown key 'basline'. Did you mean 'baseline'?"),
        ('baseline = "a"\n[audit]\ntreshold = 1', "Did you mean 'threshold'?"),
        ('baseline = "a"\nmargin = 0.1', "belongs under [audit]"),
        ('baseline = "a"\n[audit]\nmargin = 5', "margin must be a number from 0 to 1"),
        ('baseline = "a"\n[audit]\nseed = "x"', "'audit.seed' cannot be 'x'"),
        ("baseline = a", "not valid TOML"),
        ("[[judges]]", "the key 'judges[1].name' is needed"),
    ],
)
def test_config_mistakes(empty, text, expected):
    (empty.folder / "study.toml").write_text(text)
    with pytest.raises(judgekit.InputError, match=r"study\.toml") as caught:
        empty.status()
    assert expected in str(caught.value)


def test_init_keeps_a_study_and_its_commented_lines_are_valid(study):
    path, before = study.folder / "study.toml", study.status()
    assert judgekit.Study.init(study.folder).status() == before
    path.write_text(re.sub(r"(?m)^# (?=\w+ = |\[[\w.[\]]+$)", "", path.read_text()))
    config = load_config(path)
    assert (config.audit.threshold, config.judges[0].name) == (0.2, "local")
