"""A kill, Ctrl-C or a full disk leaves the earlier files whole."""

import resource
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from judgekit.files import writing
from tests.helpers import run

# Is killed at the nth call of a function of `os`.
COMMAND = """
import os, signal, sys
from judgekit.cli import main
name, left = sys.argv.pop(1), [int(sys.argv.pop(1))]
real = getattr(os, name)
def fatal(*arguments):
    left[0] -= 1
    return real(*arguments) if left[0] else os.kill(os.getpid(), signal.SIGKILL)
setattr(os, name, fatal)
main()
"""
VERBS = {
    "audit --out out": lambda study, out: study.audit().save(out),
    "export --out out": lambda study, out: study.export(out),
    "label sheet --out out/queue.csv": lambda study, out: study.label_sheet(out / "queue.csv"),
}


def interrupted(study, words, function, call):
    command = [sys.executable, "-c", COMMAND, function, str(call), *words.split()]
    return subprocess.run(command, cwd=study.folder, capture_output=True, text=True)


def visible(files):
    return {name: content for name, content in files.items() if ".judgekit-" not in name}


def move_on(study, step):
    """Every kind of file then comes out otherwise, and larger than the study's own file."""
    text = f"Step {step}. " * 200_000
    rows = pd.DataFrame({"id": range(8), "method": f"long-{step}", "length": 9, "context": text})
    rows = rows.assign(id=f"{step}-" + rows.id.astype(str), output="Yes.", answer_correct=1)
    study.import_outputs(rows)
    study.import_verdicts(rows.assign(judge="secret-judge", label=0))
    study.import_human(rows[:3][["id"]].assign(annotator="a", label=1))
    study.sample(5)


@pytest.mark.filterwarnings("ignore::judgekit.InputWarning")
@pytest.mark.parametrize("words", VERBS)
def test_a_full_disk(study, contents, words):
    out = study.folder / "out"
    VERBS[words](study, out)
    before = contents(out)
    move_on(study, 1)
    limit = (study.folder / "study.sqlite").stat().st_size + 100_000
    usual, hard = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, hard))
    try:
        full = run(study.folder, *words.split())
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, (usual, hard))
    assert full.returncode == 2 and "Cannot write to out" in full.stderr
    assert visible(contents(out)) == visible(before)


@pytest.mark.filterwarnings("ignore::judgekit.InputWarning")
def test_a_kill(study, contents):
    """All commands share one writer. An export is the hardest case, as it keeps no record."""
    words, out = "export --out out", study.folder / "out"
    VERBS[words](study, out)
    before = contents(out)
    move_on(study, 1)

    assert interrupted(study, words, "fsync", 2).returncode == -9
    assert visible(contents(out)) == visible(before) and contents(out) != before

    # Among the moves, every file is whole, and the next run takes those of both sets for its own.
    assert interrupted(study, words, "replace", 3).returncode == -9
    move_on(study, 2)
    VERBS[words](study, out)
    assert not list(out.rglob(".judgekit-draft*"))
    assert visible(contents(out)) != visible(before)


@pytest.mark.parametrize("error", [KeyboardInterrupt, PermissionError])
@pytest.mark.parametrize("call", [2, 3, 4])
def test_a_failure_among_the_moves_puts_the_earlier_set_back(
    tmp_path, contents, monkeypatch, call, error
):
    writing.write_files(tmp_path, "set", {"a": b"1", "b": b"2", "gone": b"3"})
    calls, replace = [], Path.replace

    def failing(path, target):
        calls.append(target)
        if len(calls) == call:
            raise error
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", failing)
    with pytest.raises((KeyboardInterrupt, writing.InputError)):
        writing.write_files(tmp_path, "set", {"new": b"4", "a": b"5", "b": b"6"})
    assert visible(contents(tmp_path)) == {"a": b"1", "b": b"2", "gone": b"3"}
    writing.write_files(tmp_path, "set", {"a": b"7"})
    assert visible(contents(tmp_path)) == {"a": b"7"}


def test_a_running_writer_keeps_its_drafts(tmp_path):
    with writing.writing(tmp_path, "slow") as drafts:
        drafts.path("a").write_text("1")
        writing.write_files(tmp_path, "quick", {"b": b"2"})
    writing.write_files(tmp_path, "quick", {"b": b"3"})
    assert [(tmp_path / name).read_text() for name in "ab"] == ["1", "3"]
