"""Accuracy, token F1 and the size of the cache."""

import math
from typing import Any

from judgekit.records import ALL
from judgekit.report.blocks import Section
from judgekit.report.display import (
    Cell,
    DisplayTable,
    estimate_cell,
    estimate_cells,
    footnotes,
    grouped,
    signed_points,
    undefined_cell,
)
from judgekit.report.tables import Tables, where
from judgekit.report.wording import UNDEFINED, count, p_value, size


def section(tables: Tables) -> Section | None:
    has_f1, has_size = (len(tables[name]) > 0 for name in ("token_f1", "cache_size"))
    is_rag = tables.about["settings"]["criterion"] == "faithfulness" and tables.about["graded"]
    if not (has_f1 or has_size or is_rag):
        return None
    texts: list[str] = []
    shown = [_answer_table(tables).saved_as("answers")]
    if is_rag:
        texts.append(
            "An answer can be right although the passages do not support it. Accuracy cannot show "
            "that. “Right but unsupported” is this task's RWAC."
        )
        shown.append(_unsupported_table(tables).saved_as("unsupported"))
    if has_size:
        texts.append("The size is what the prefilled cache would take to store.")
    title = "Answers and cache size" if has_size else "Answers"
    return Section("quality", title, [" ".join(texts), *shown])


def _answer_table(tables: Tables) -> DisplayTable:
    about = tables.about
    f1, sizes = tables.rows("token_f1"), tables.rows("cache_size")
    rows = []
    for method in about["methods"]:
        accuracy = next(tables.rows("accuracy", method=method).itertuples())
        cells: list[Cell | str] = [method, count(accuracy.n)]
        if about["graded"]:
            cells.append(estimate_cell(accuracy))
        for row in where(f1, method=method).itertuples():
            is_baseline = method == tables.baseline
            cells += [estimate_cell(row), "" if is_baseline else change_cell(row)]
        for row in where(sizes, method=method).itertuples():
            cells += _size_cells(row)
        rows.append(cells)
    header = ["Method", "Outputs"]
    caption = "The answers in percent, with 95% intervals."
    if about["graded"]:
        header.append("Containment match" if about["graders"] == ["contains"] else "Accuracy")
    if len(f1):
        header += ["Token F1", "Change in F1"]
        caption += " The change is from the baseline, on the same questions."
    if len(sizes):
        header += ["Mean cache size", "Of the baseline's"]
    remarks = footnotes(f1[f1.method.isin(about["methods"])].dropna(subset="estimate"), "method")
    return DisplayTable(caption, header, rows, footnotes=remarks)


def change_cell(row: Any) -> Cell:
    if math.isnan(row.change_estimate):
        return Cell(UNDEFINED, note="no question has the baseline's figure too", style="undefined")
    cell = estimate_cell(row, signed_points, "change_")
    test = f"{count(row.worse)} questions worse, {count(row.better)} better"
    return cell._replace(note=f"{test}; sign test p: {p_value(row.p_value)}")


def _size_cells(row: Any) -> list[Cell]:
    undefined = undefined_cell(row)
    if not row.n:
        return [undefined] * 2
    stored = Cell(size(row.mean_bytes), f"{row.mean_bytes:,.0f} bytes")
    share = row.share_of_baseline
    return [stored, undefined if math.isnan(share) else Cell(f"{share:.1%}")]


def _unsupported_table(tables: Tables) -> DisplayTable:
    rwac = tables.without_a_pool_of_one("rwac")
    rwac = rwac[rwac.method != ALL]
    rows = [[method, *estimate_cells(found)] for (method,), found in grouped(rwac, "method")]
    caption = "Right but unsupported, in percent of all outputs, with 95% intervals."
    return DisplayTable(caption, ["Method", *tables.estimator_names], rows)
