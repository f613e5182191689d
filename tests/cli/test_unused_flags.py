"""A flag that changes nothing says so."""

import pandas as pd
import pytest
from typer.testing import CliRunner

import judgekit
from judgekit.cli import app
from tests.io.test_logs import kvpress
from tests.labeling.helpers import configure, drawn_study, outputs

TABLES = "audit --outputs o.csv --verdicts l.csv --baseline full_kv --out out"


@pytest.fixture
def command(tmp_path, monkeypatch):
    table = outputs(8).assign(output="Text.")
    study = drawn_study(tmp_path, table=table)
    configure(study, '[[judges]]\nname = "own"\nprovider = "python"\nmodel = "own:judge"')
    monkeypatch.chdir(tmp_path)
    (tmp_path / "own.py").write_text("def judge(case):\n    return True\n")
    table.to_csv("o.csv")
    table.to_parquet("o.parquet")
    pd.DataFrame({"id": table.id, "annotator": "ann", "judge": "j", "label": 1}).to_csv("l.csv")
    kvpress(tmp_path)
    study.label_sheet("queue.csv")
    judgekit.Study.init("other")

    def invoke(words):
        assert CliRunner().invoke(app, words.split(), catch_exceptions=False).exit_code == 0

    return invoke


@pytest.mark.parametrize(
    ("words", "flag"),
    [
        ("import human l.csv", "--annotator bob"),
        ("import human l.csv", "--label good=valid"),
        ("import verdicts l.csv", "--column human.label=grade"),
        ("import outputs o.csv", "--filter strict"),
        ("import outputs o.csv", "--grader math"),
        ("import outputs o.parquet", "--encoding cp1252"),
        ("import outputs predictions.csv --method m --study other", "--column output=text"),
        ("label sheet --out queue.csv", "--restart"),
        ("judge", "--batch"),
        ("judge --collect", "--limit 3"),
        ("judge --abandon-batches", "--retry-failed"),
        (TABLES, "--cutoff 3"),
        (TABLES, "--label good=valid"),
        (TABLES, "--column human.label=grade"),
    ],
)
def test_it_is_warned_of(command, words, flag):
    with pytest.warns(judgekit.InputWarning, match=f"{flag.split()[0]} .*no effect"):
        command(f"{words} {flag}")


def test_an_annotator_that_is_used_or_agrees_is_not(command):
    command("import human l.csv --annotator ann")
    pd.read_csv("l.csv").assign(annotator=["ann", None] * 4).to_csv("l.csv")
    command("import human l.csv --annotator bob")
    assert [row["labels"] for row in judgekit.Study().status()["annotators"]] == [8, 4]
