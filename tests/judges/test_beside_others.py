"""Judging beside other processes that use the study."""

import sqlite3
import threading
import time
from contextlib import closing

import pytest

from judgekit.io import snapshot
from judgekit.study import results
from tests.judges.server import by_the_text
from tests.judges.studies import first, hosted, labels, study_of, truth


def test_a_long_reader_costs_no_request(tmp_path, server, read_for_long, capsys):
    study, readers, lock = study_of(tmp_path, 120, hosted(server)), [], threading.Lock()

    def answer(body):
        with lock:
            if len(server.bodies) > 40 and not readers:
                readers.append(read_for_long(study))
        return by_the_text(body)

    server.answer = answer
    assert first(study.judge())["verdicts"] == 120
    assert len(server.bodies) == 120 and labels(study) == truth(120)
    assert "Waiting for another process" in capsys.readouterr().err


def test_a_dry_run_works_beside_a_job_that_is_itself_waiting(tmp_path, server):
    study = study_of(tmp_path, 12, hosted(server))
    study.judge(limit=5)
    with closing(sqlite3.connect(study.folder / "study.sqlite")) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM outputs").fetchall()
        (job := threading.Thread(target=study.judge)).start()
        while not (study.folder / ".judge.lock").exists():
            time.sleep(0.01)
        time.sleep(0.2)
        assert first(study.judge(dry_run=True))["requests"] == 7
        assert study.status()["judges"][0]["verdicts"] == 5
    job.join()
    assert len(server.bodies) == 12


@pytest.mark.parametrize(
    ("module", "slow", "verb"),
    [
        (results, "_write", lambda study: study.export(study.folder / "out")),
        (snapshot, "read_inputs", lambda study: study.audit()),
    ],
)
def test_no_lock_is_held_while_computing_or_writing(
    tmp_path, server, monkeypatch, module, slow, verb
):
    study, real, locked = study_of(tmp_path, 12, hosted(server)), getattr(module, slow), []
    study.judge()

    def beside_a_writer(*arguments, **options):
        with closing(sqlite3.connect(study.folder / "study.sqlite", timeout=0)) as other:
            locked.append(other.execute("BEGIN EXCLUSIVE"))
        return real(*arguments, **options)

    monkeypatch.setattr(module, slow, beside_a_writer)
    verb(study)
    assert locked
