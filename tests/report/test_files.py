"""The files beside the report."""

import json
import subprocess

import pandas as pd
import pytest

import judgekit
from judgekit.calibration.tables import TABLES
from judgekit.simulation import Scenario, SimulatedJudge, simulate
from tests.helpers import audit_of, program


def test_csv_and_json_hold_the_tables(large):
    result, folder = large
    assert {path.stem for path in folder.glob("*.csv")} == set(TABLES)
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


def test_latex_tables_compile_and_fit_the_page(large, hostile, tmp_path):
    tables = [path for folder in (large[1], hostile[1]) for path in folder.glob("latex/*.tex")]
    body = "\\clearpage\n".join(path.read_text(encoding="utf-8") for path in tables)
    preamble = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    (tmp_path / "paper.tex").write_text(f"{preamble}\n{body}\\end{{document}}", encoding="utf-8")
    command = [program("pdflatex"), "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert run.returncode == 0, run.stdout[-2000:]
    assert len(tables) > 10 and "too large" not in run.stdout


def test_figures_are_pdfs_without_type_3_fonts(large):
    figures = {path.stem: path.read_bytes() for path in large[1].glob("figures/*.pdf")}
    assert set(figures) == {"gaps", "kappa", "bias", "lengths", "budget_tokens"}
    assert all(pdf.startswith(b"%PDF") and b"/Type3" not in pdf for pdf in figures.values())


def test_nothing_is_written_until_saved_and_then_always_the_same(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    study = simulate(Scenario(questions=40, labels=30, judges=(SimulatedJudge(name="a"),)))
    assert "Is there a gap?" in repr(audit_of(study))
    assert list(tmp_path.iterdir()) == []
    first, second = (
        {path.name: path.read_bytes() for path in audit_of(study).save(name).parent.rglob("*.*")}
        for name in ("one", "two")
    )
    assert first == second
    with pytest.raises(judgekit.InputError, match="Cannot write to"):
        audit_of(study).save("one/report.html")
