"""A study of any released format opens whole, and a damaged one is never taken for a new one."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

import judgekit
from judgekit.store import database
from tests.helpers import gap
from tests.releases import run_in_release

FORMAT_1 = Path(__file__).with_name("format_1")


def rows_of(path, table):
    with closing(sqlite3.connect(path)) as db:
        return pd.read_sql(f"SELECT * FROM {table}", db, dtype=object)


def assert_migrates_whole(folder):
    path, before = folder / "study.sqlite", shutil.copy(folder / "study.sqlite", folder / "before")
    judgekit.Study(folder).status()
    assert rows_of(path, "pragma_user_version").user_version.item() == database.FORMAT
    tables = rows_of(before, "sqlite_master").query("type == 'table'").name
    assert len(tables) >= 7
    for table in tables:
        # `reading` records the rules by which replies were last read, which opening renews.
        old = rows_of(before, table).drop(columns="reading", errors="ignore")
        new = rows_of(path, "whole_outputs" if {"question", "length"} <= set(old) else table)
        pd.testing.assert_frame_equal(new[old.columns], old)


@pytest.mark.parametrize("number", [1, 2, 3, 4, 5])
def test_a_migration_keeps_every_row_and_key(tmp_path, number):
    assert_migrates_whole(shutil.copytree(FORMAT_1.with_name(f"format_{number}"), tmp_path / "s"))


def sharing(questions=20, methods=13):
    """Each question's context and trace are 10 KB."""
    rows = [
        {
            "id": f"{question}-{method}",
            "method": f"m{method}" if method else "full_kv",
            "question": f"Question {question}?",
            "context": f"Passage\0{question:3}." * 800,
            "output": f"<think>{f'Step {question:3}. ' * 1000}</think>"
            + f" It is {method}." * method,
        }
        for question in range(questions)
        for method in range(methods)
    ]
    return pd.DataFrame(rows)


def exported_texts(study, folder):
    outputs = pd.read_parquet(study.export(folder).with_name("outputs.parquet"))
    return outputs[sharing(1).columns]


def test_what_methods_share_is_stored_once_and_goes_when_nobody_has_it(empty, tmp_path):
    path, table = empty.folder / "study.sqlite", sharing()
    for _, part in table.groupby("method", sort=False):
        empty.import_outputs(part)
    assert len(rows_of(path, "texts")) == 3 * 20 and path.stat().st_size < 800_000
    assert empty.import_outputs(table)[:3] == (0, 0, 260)
    table.loc[:12, "context"] = "Another passage."
    with pytest.raises(judgekit.InputError, match="its context is 'Passage"):
        empty.import_outputs(table)
    assert empty.import_outputs(table, replace=True)[:3] == (0, 13, 247)
    assert len(rows_of(path, "texts")) == 3 * 20
    found = exported_texts(empty, tmp_path / "out").set_index("id").loc[table.id].reset_index()
    pd.testing.assert_frame_equal(found, table)


def test_a_study_of_format_2_shrinks_and_is_not_judged_again(tmp_path):
    sharing().to_parquet(tmp_path / "outputs.parquet")
    (tmp_path / "study.toml").write_text(
        'baseline = "full_kv"\n[[judges]]\nname = "j"\nprovider = "python"\nmodel = "own:judge"'
    )
    (tmp_path / "own.py").write_text("def judge(case):\n    return len(case.output) % 2 == 0\n")
    run_in_release(
        "0.2.0", tmp_path, "s = judgekit.Study(); s.import_outputs('outputs.parquet'); s.judge()"
    )
    size = (tmp_path / "study.sqlite").stat().st_size
    assert_migrates_whole(tmp_path)
    assert (tmp_path / "study.sqlite").stat().st_size < size / 5
    study = judgekit.Study(tmp_path)
    assert study.judge(dry_run=True)["judges"][0]["requests"] == 0
    assert study.import_outputs(sharing())[:3] == (0, 0, 260)
    pd.testing.assert_frame_equal(exported_texts(study, tmp_path / "out"), sharing())


@pytest.mark.parametrize("kept", [0, 1, 50, 100, 4096, 20_000, -4096, -1])
def test_an_empty_or_cut_off_file_is_damaged(study, tmp_path, kept):
    path, manifest = study.folder / "study.sqlite", study.export(tmp_path / "out")
    before, cut = manifest.read_bytes(), path.read_bytes()[:kept]
    path.write_bytes(cut)
    for verb in (
        study.status,
        lambda: study.export(manifest.parent, force=True),
        lambda: judgekit.Study.init(study.folder),
    ):
        with pytest.raises(judgekit.InputError, match=r"study\.sqlite is damaged"):
            verb()
    assert (manifest.read_bytes(), path.read_bytes()) == (before, cut)


def test_a_missing_file_does_not_empty_an_export(study, tmp_path):
    outputs = study.export(tmp_path / "out").with_name("outputs.jsonl")
    (study.folder / "study.sqlite").unlink()
    with pytest.raises(judgekit.InputError, match=r"no outputs.*--force"):
        study.export(outputs.parent)
    assert outputs.stat().st_size


def test_files_that_are_not_ours_to_open(empty):
    path = empty.folder / "study.sqlite"
    with closing(sqlite3.connect(path)) as db:
        assert db.execute("PRAGMA journal_mode").fetchone() == ("delete",)
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(judgekit.InputError, match="has format 99"):
        empty.status()
    path.write_text("Not a database, though long enough to be taken for one. " * 9)
    with pytest.raises(judgekit.InputError, match="not a judgekit study"):
        empty.status()


def test_a_format_1_study_opens_whole(tmp_path):
    """The fixture is simulated. It is never written again: every later version must read it."""
    study = judgekit.Study(shutil.copytree(FORMAT_1, tmp_path / "study"))
    status = study.status()
    assert [row["outputs"] for row in status["methods"]] == [20, 20]
    assert [(row["drawn"], row["labelled"]) for row in status["waves"]] == [(12, 12), (6, 0)]
    assert len(status["notes"]) == 1 and "1 verdict" in status["notes"][0]
    assert study.label_history().current.value_counts().to_dict() == {True: 12, False: 1}
    folder = study.export(tmp_path / "export").parent
    outputs, verdicts, design = (
        pd.read_parquet(folder / f"{name}.parquet") for name in ("outputs", "verdicts", "design")
    )
    assert outputs.output[0] == "Simulated chain 0, rewritten. #### 0"
    assert (1 / design.probability).sum() == pytest.approx(outputs.answer_correct.sum())
    rejected = (
        1 - outputs.query("answer_correct == 1").merge(verdicts).groupby("method").label.mean()
    )
    assert gap(study.audit(), "small", judge="j").estimate == pytest.approx(
        rejected["small"] - rejected["full_kv"]
    )
    assert len(study.sample(4)) == 4


@pytest.mark.filterwarnings("ignore::judgekit.InputWarning")
def test_a_format_2_study_opens_whole(tmp_path):
    """Its outputs are a tiny random model's or simulated, and it is never written again."""
    study = judgekit.Study(shutil.copytree(FORMAT_1.with_name("format_2"), tmp_path / "study"))
    status = study.status()
    assert [(row["outputs"], row["labelled"]) for row in status["methods"]] == [(12, 6), (12, 6)]
    assert [row["unparsed"] for row in status["failures"]] == [1, 0]
    assert study.replies().probe.value_counts().to_dict() == {"": 24, "padded": 3, "repeat": 3}
    folder = study.export(tmp_path / "export").parent
    tables = {path.stem: pd.read_parquet(path) for path in folder.glob("*.parquet")}
    assert [len(tables[name]) for name in ("perturbed", "retrieval", "relevance")] == [12, 2, 1]
    assert tables["outputs"].cache_bytes.count() == 12
    assert gap(study.audit(), "snapkv@4", estimator="human").estimate == pytest.approx(0.5)


def test_a_format_3_study_opens_whole(tmp_path):
    """The fixture is simulated, and is never written again."""
    study = judgekit.Study(shutil.copytree(FORMAT_1.with_name("format_3"), tmp_path / "study"))
    outputs = pd.read_parquet(study.export(tmp_path / "export").with_name("outputs.parquet"))
    assert outputs.context.tolist() == [f"Simulated passage {n}." for n in range(4)] * 2
    assert outputs.output[5] == "<think>Simulated trace 1.</think> Answer 5."
    assert gap(study.audit(), "small", judge="j").estimate == pytest.approx(0.5)


def test_a_format_4_study_opens_whole(tmp_path):
    """The fixture is simulated, and is never written again."""
    study = judgekit.Study(shutil.copytree(FORMAT_1.with_name("format_4"), tmp_path / "study"))
    result = study.audit()
    assert result.about["n_tune"] == 2 and set(result.cuts.cut[result.cuts.is_chosen]) == {4}
    assert study.replies().probe.value_counts().to_dict() == {"": 8, "#2": 8}
    assert repr(study.show("1", prompt="own")) == "Simulated answer 1."
    assert study.grades().rule.tolist() == ["only value"] * 7 + ["override"]


def test_a_format_5_study_opens_whole(tmp_path):
    """The fixture is of a tiny random model and a simulated server, and is never written again."""
    study = judgekit.Study(shutil.copytree(FORMAT_1.with_name("format_5"), tmp_path / "study"))
    manifest = study.export(tmp_path / "export")
    assert json.loads(manifest.read_text())["generation"]["served_traces"] == {"tiny": 2}
    assert (
        pd.read_parquet(manifest.with_name("outputs.parquet")).trace.tolist() == ["It is so."] * 4
    )


def test_a_format_6_study_opens_whole(tmp_path):
    """The fixture is simulated, and is never written again. Its second pair is shown b first."""
    study = judgekit.Study(shutil.copytree(FORMAT_1.with_name("format_6"), tmp_path / "study"))
    assert "4 ratings on the scale 1-5" in study.status()["notes"][0]
    assert study.judge(dry_run=True)["judges"][0]["requests"] == 0
    sheet = pd.read_csv(study.label_sheet(tmp_path / "sheet.csv").path)
    study.import_human(sheet.assign(annotator="anna", label="a"))
    folder = study.export(tmp_path / "export").parent
    verdicts, human = (pd.read_csv(folder / f"{name}.csv") for name in ("verdicts", "human"))
    assert (verdicts.label + verdicts.swapped).tolist() == ["ab", "ab"]
    assert human.label.tolist() == ["a", "b"]


def test_a_read_only_study_of_an_older_format_is_read_and_left_as_it_is(tmp_path, monkeypatch):
    def read_only(path, connect=sqlite3.connect, **options):  # File modes do not stop root.
        return connect(path and f"{path.as_uri()}?mode=ro", uri=True, **options)

    study = judgekit.Study(shutil.copytree(FORMAT_1, tmp_path / "study"))
    monkeypatch.setattr(sqlite3, "connect", read_only)
    assert study.audit().about["n_outputs"] == 40 and len(study.status()["waves"]) == 2
    with pytest.raises(judgekit.InputError, match="read-only"):
        study.sample(4)
    assert (study.folder / "study.sqlite").read_bytes() == (FORMAT_1 / "study.sqlite").read_bytes()


def test_migrations_run_in_order_and_wholly_or_not_at_all(tmp_path, monkeypatch):
    study = judgekit.Study(shutil.copytree(FORMAT_1, tmp_path / "study"))
    before, released = study.status(), database.MIGRATIONS
    monkeypatch.setattr(database, "MIGRATIONS", [*released, "CREATE TABLE later (x); nonsense"])
    with pytest.raises(sqlite3.OperationalError):
        study.status()
    monkeypatch.setattr(database, "MIGRATIONS", [*released, "CREATE TABLE later (x)"])
    assert study.status() == before
