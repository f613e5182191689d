"""Write an audit's files."""

import json
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from judgekit.calibration.tables import TABLES
from judgekit.files.spreadsheet import guarded_csv, guarded_csv_of_texts
from judgekit.files.writing import write_files
from judgekit.report.answers import answers
from judgekit.report.blocks import Plot
from judgekit.report.concerns import concerns
from judgekit.report.display import DisplayTable
from judgekit.report.render.appendix import paper_files
from judgekit.report.render.figures import rendered
from judgekit.report.render.latex import latex_table
from judgekit.report.render.page import report_page
from judgekit.report.render.recognising import unrecorded_audit
from judgekit.report.sections import sections_of
from judgekit.report.tables import Tables

_WITH_TEXTS = ("disagreements", "matched_examples")  # They have their CSV files.


def write_all(tables: Tables, folder: Path, force: bool) -> Path:
    sections, svgs = sections_of(tables), {}
    files: dict[str, bytes | Iterable[bytes]] = {}
    remarks = {
        "Simulated data.": tables.truth is not None,
        "The reference is model-labelled.": tables.about["label_kind"] == "model",
    }
    remark = " ".join(text for text, applies in remarks.items() if applies)
    for section in sections:
        for block in (*section.blocks, *section.only_saved):
            if isinstance(block, Plot):
                formats = ("svg", "pdf") if block.description else ("pdf",)
                drawn = rendered(block.draw, formats, simulated=tables.truth is not None)
                files[f"figures/{block.name}.pdf"] = drawn["pdf"]
                svgs[block.name] = drawn.get("svg", b"")
            elif isinstance(block, DisplayTable) and block.latex_name and block.rows:
                files[f"latex/{block.latex_name}.tex"] = latex_table(block, remark).encode()
    files |= paper_files(tables, remark)
    results = {name: tables.public(name) for name in TABLES}
    for name, table in (results | tables.study_tables).items():
        is_long = name in _WITH_TEXTS
        files[f"{name}.csv"] = (
            guarded_csv_of_texts(table) if is_long else guarded_csv(table).encode()
        )
    files["audit.json"] = audit_json(tables).encode()
    files["report.html"] = report_page(tables, sections, svgs)
    write_files(folder, "audit", files, force=force, recognise=unrecorded_audit)
    return folder / "report.html"


def audit_json(tables: Tables) -> str:
    document = {
        "judgekit_version": version("judgekit-rwac"),
        "simulated": tables.truth is not None,
        "about": tables.about,
        "answers": [answer._asdict() for answer in answers(tables)],
        "concerns": [concern._asdict() for concern in concerns(tables)],
        "tables": {
            name: _records(tables.public(name)) for name in TABLES if name not in _WITH_TEXTS
        },
        "study_tables": {name: _records(table) for name, table in tables.study_tables.items()},
    }
    return json.dumps(document, allow_nan=False) + "\n"


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    names = list(table)
    columns = [table[name].to_numpy(dtype=object, na_value=None).tolist() for name in names]
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]
