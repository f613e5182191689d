"""Know the files of an audit or a plan from a release that kept no record of them.

A table is compared with audit.json, cell by cell. The other files have no such copy, so they must
have the shape that those releases gave them, and be no younger than the rest.
"""

import csv
import json
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

# Writing or copying a folder takes less than this, and a person who edits a file takes more.
_SAME_RUN_SECONDS = 60

_PDF = rb"%PDF(?!.*/CreationDate).*/Creator \(Matplotlib.*%%EOF\s*"
_LATEX = rb"% Needs \\usepackage\{booktabs,graphicx\}\r?\n\\begin\{table\}.*\\end\{table\}\s*"
_FIGURES = "gaps bias lengths kappa perturbation budget_tokens budget_bits"
_LATEX_TABLES = (
    "rates gaps gaps_at_equal_length claims agreement mismatches answers unsupported retrieval "
    "retrieval_changes flips answer_flips perturbation ranks rank_reversals rank_correlation "
    "brevity end_to_end"
)
_AUDIT_SHAPES = {
    "report.html": rb"\s*<!doctype html>.*<footer>judgekit [^<]*</footer>\s*</body>\s*</html>\s*",
    "disagreements.csv": rb'"model","task","id","method","judge",[^\n]*"note"\r?\n(.*"\s+)?',
}
_AUDIT_SHAPES |= {f"figures/{name}.pdf": _PDF for name in _FIGURES.split()}
_AUDIT_SHAPES |= {f"latex/{name}.tex": _LATEX for name in _LATEX_TABLES.split()}
_PLAN_SHAPES = {
    "plan.csv": rb'"budget","method","width"\r?\n(\d+,"[^\n]*",[^,\n]*\n)*',
    "plan.pdf": _PDF,
    "plan.png": rb"\x89PNG.*Matplotlib.*IEND.{4}",
}


def unrecorded_audit(folder: Path) -> Iterator[str]:
    try:
        document = json.loads((folder / "audit.json").read_bytes())
        tables = document["tables"] | document.get("study_tables", {})
    except (KeyError, OSError, TypeError, ValueError):
        return
    if "judgekit_version" not in document:
        return
    yield "audit.json"
    yield from _in_shape(folder, _AUDIT_SHAPES, "audit.json")
    for name, records in tables.items():
        if name.isidentifier() and _holds(folder / f"{name}.csv", records):
            yield f"{name}.csv"


def unrecorded_plan(folder: Path) -> Iterator[str]:
    if "plan.csv" in (found := list(_in_shape(folder, _PLAN_SHAPES, "plan.csv"))):
        yield from found


def _in_shape(folder: Path, shapes: dict[str, bytes], anchor: str) -> Iterator[str]:
    for name, shape in shapes.items():
        path = folder / name
        if path.is_file() and (folder / anchor).is_file():
            younger_by = path.stat().st_mtime - (folder / anchor).stat().st_mtime
            if younger_by < _SAME_RUN_SECONDS and re.fullmatch(shape, path.read_bytes(), re.DOTALL):
                yield name


def _holds(path: Path, records: list[dict[str, Any]]) -> bool:
    try:
        csv.field_size_limit(max(csv.field_size_limit(), min(path.stat().st_size, 2**31 - 1)))
        with path.open(encoding="utf-8", newline="") as file:
            header, *rows = csv.reader(file)
        if not records:
            return not rows and path.read_bytes().startswith(b'"')
        return header == list(records[0]) and all(
            _is_cell_of(value, cell)
            for record, row in zip(records, rows, strict=True)
            for value, cell in zip(record.values(), row, strict=True)
        )
    except (OSError, ValueError, csv.Error):
        return False


def _is_cell_of(value: object, cell: str) -> bool:
    if isinstance(value, int | float) and not isinstance(value, bool):
        return math.isclose(float(cell), value, rel_tol=1e-7)
    return cell == "" if value is None else cell in (str(value), f"'{value}")
