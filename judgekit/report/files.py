"""Write an audit's files."""

import json
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from judgekit.report import agreement_grids, gap_grids
from judgekit.report.answers import answers
from judgekit.report.latex import latex_table
from judgekit.report.optional_sections import Section, evidence_sections
from judgekit.report.page import report_page
from judgekit.report.recognising import unrecorded_audit
from judgekit.report.tables import TABLE_NAMES, Tables
from judgekit.spreadsheet import guarded_csv
from judgekit.writing import write_files

# Drawn only if the audit has their data.
_OPTIONAL_FIGURES = ("perturbation", "budget_tokens", "budget_bits")


def write_all(tables: Tables, folder: Path, force: bool) -> Path:
    evidence = evidence_sections(tables)
    drawn = _figures(tables, {name for part in evidence for name, _ in part.figures})
    svgs = {name: formats["svg"] for name, formats in drawn.items() if "svg" in formats}
    page = report_page(tables, svgs, evidence)
    texts = {f"{name}.csv": guarded_csv(tables[name]) for name in TABLE_NAMES}
    texts |= {f"{name}.csv": guarded_csv(table) for name, table in tables.study_tables.items()}
    texts |= _latex(tables, evidence) | {"audit.json": audit_json(tables), "report.html": page}
    files = {f"figures/{name}.pdf": formats["pdf"] for name, formats in drawn.items()}
    files |= {name: text.encode() for name, text in texts.items()}
    write_files(folder, "audit", files, force=force, recognise=unrecorded_audit)
    return folder / "report.html"


def _figures(tables: Tables, optional: set[str]) -> dict[str, dict[str, bytes]]:
    from judgekit.report import evidence_figures, figures

    drawings: dict[str, tuple[Callable[[Tables], Any], tuple[str, ...]]] = {
        "gaps": (figures.gap_figure, ("svg", "pdf")),
        "bias": (figures.bias_figure, ("svg", "pdf")),
        "lengths": (figures.length_figure, ("svg", "pdf")),
        "kappa": (figures.kappa_figure, ("pdf",)),
        "perturbation": (evidence_figures.perturbation_figure, ("svg", "pdf")),
        "budget_tokens": (partial(evidence_figures.budget_figure, unit="tokens"), ("svg", "pdf")),
        "budget_bits": (partial(evidence_figures.budget_figure, unit="bits"), ("svg", "pdf")),
    }
    return {
        name: figures.render(partial(draw, tables), formats, simulated=tables.truth is not None)
        for name, (draw, formats) in drawings.items()
        if name in optional or name not in _OPTIONAL_FIGURES
    }


def _latex(tables: Tables, evidence: list[Section]) -> dict[str, str]:
    remarks = {
        "Simulated data.": tables.truth is not None,
        "The reference is model-labelled.": tables.about["label_kind"] == "model",
    }
    remark = " ".join(text for text, applies in remarks.items() if applies)
    grids = {
        "rates": gap_grids.rates_grid(tables),
        "gaps": gap_grids.gaps_grid(tables, controlled=False),
        "gaps_at_equal_length": gap_grids.gaps_grid(tables, controlled=True),
        "claims": gap_grids.claims_grid(tables),
        "agreement": agreement_grids.agreement_grid(tables),
        **{name: grid for part in evidence for name, grid in part.grids.items() if grid.rows},
    }
    return {f"latex/{name}.tex": latex_table(grid, name, remark) for name, grid in grids.items()}


def audit_json(tables: Tables) -> str:
    document = {
        "judgekit_version": version("judgekit-rwac"),
        "simulated": tables.truth is not None,
        "about": tables.about,
        "answers": [answer._asdict() for answer in answers(tables)],
        # The disagreements hold whole texts, and have their CSV.
        "tables": {name: _records(tables[name]) for name in TABLE_NAMES if name != "disagreements"},
        "study_tables": {name: _records(table) for name, table in tables.study_tables.items()},
    }
    return json.dumps(document, allow_nan=False) + "\n"


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    values = table.astype(object).where(table.notna(), None)
    return [dict(zip(table.columns, row, strict=True)) for row in values.to_numpy().tolist()]
