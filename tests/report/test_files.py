"""The files beside the report."""

import json

import pandas as pd
import pytest

import judgekit
from judgekit.calibration.tables import TABLES
from judgekit.simulation import Scenario, SimulatedJudge, simulate
from tests.helpers import audit_of


def test_csv_and_json_hold_the_tables(large):
    result, folder = large
    assert {path.stem for path in folder.glob("*.csv")} == {
        name for name in TABLES if len(getattr(result, name))
    }
    saved = json.loads((folder / "audit.json").read_text(), parse_constant=pytest.fail)
    for name in ("gaps", "claims", "agreement"):
        from_csv = pd.read_csv(folder / f"{name}.csv")
        for table in (
            from_csv.fillna({"judge": "", "note": ""}),
            pd.DataFrame(saved["tables"][name]),
        ):
            pd.testing.assert_frame_equal(table, getattr(result, name), rtol=1e-12)


def test_text_cannot_run_in_a_spreadsheet_or_a_terminal(hostile):
    result, folder, text = hostile
    assert f"'{text}" in set(pd.read_csv(folder / "rates.csv").method)
    for path in folder.glob("*.csv"):
        assert not pd.read_csv(path, dtype=str).stack().dropna().str.match(r"\s*[=+@]").any()
    assert "\x1b" not in repr(result)


def test_an_empty_table_gets_no_file_and_takes_the_earlier_one_away(tmp_path):
    study = simulate(Scenario(questions=40, labels=30, judges=(SimulatedJudge(name="a"),)))
    audit_of(study).save(tmp_path)
    of_labels = [tmp_path / name for name in ("disagreements.csv", "latex/agreement.tex")]
    assert all(path.exists() for path in of_labels)
    judgekit.audit(study.outputs, study.verdicts, baseline="full_kv").save(tmp_path)
    assert not any(path.exists() for path in of_labels)
    assert all(len(pd.read_csv(path)) for path in tmp_path.glob("*.csv"))
    assert json.loads((tmp_path / "audit.json").read_text())["tables"]["perturbation"] == []


def test_figures_are_pdfs_without_type_3_fonts(large):
    figures = {path.stem: path.read_bytes() for path in large[1].glob("figures/*.pdf")}
    assert set(figures) == {"gaps", "leaderboard", "kappa", "bias", "lengths", "budget_tokens"}
    assert all(pdf.startswith(b"%PDF") and b"/Type3" not in pdf for pdf in figures.values())


def test_nothing_is_written_until_saved_and_then_always_the_same(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    study = simulate(Scenario(questions=40, labels=30, judges=(SimulatedJudge(name="a"),)))
    assert "the audit covers" in repr(audit_of(study))
    assert list(tmp_path.iterdir()) == []
    first, second = (
        {path.name: path.read_bytes() for path in audit_of(study).save(name).parent.rglob("*.*")}
        for name in ("one", "two")
    )
    assert first == second
    with pytest.raises(judgekit.InputError, match="Cannot write to"):
        audit_of(study).save("one/report.html")
