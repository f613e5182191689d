"""Methods that compressed while they wrote, beside their twins under replay."""

from judgekit.options import END_TO_END
from judgekit.report.blocks import Section
from judgekit.report.display import Cell, DisplayTable, estimate_cell, estimate_cells, signed_points
from judgekit.report.tables import Tables
from judgekit.report.wording import and_list, capitalised


def section(tables: Tables) -> Section | None:
    methods = tables.about["methods"]
    if not (found := [name for name in methods if name.endswith(END_TO_END)]):
        return None
    text = (
        f"Methods that end in {END_TO_END} compressed while the trace was being written, so each "
        "wrote a trace of its own. Under replay, all methods continue the same trace. The two are "
        "different experiments, so these methods are on no curve and in no ranking."
    )
    if alone := [name for name in found if name.removesuffix(END_TO_END) not in methods]:
        text += f" There is no twin under replay for {and_list(alone)}."
    return Section("end-to-end", "End to end", [text, _table(tables, found).saved_as("end_to_end")])


def _table(tables: Tables, methods: list[str]) -> DisplayTable:
    rows, names = [], tables.estimator_names
    keys = ["Method", "Mode", "Accuracy"] if tables.about["graded"] else ["Method", "Mode"]
    for method in methods:
        twin = method.removesuffix(END_TO_END)
        for name, title in ((twin, "replay"), (method, "end to end")):
            if name in tables.about["methods"]:
                cells: list[Cell | str] = [twin, title]
                if tables.about["graded"]:
                    cells.append(estimate_cell(tables.rows("accuracy", method=name).iloc[0]))
                rates = tables.rows("rates", method=name).itertuples()
                rows.append([*cells, *estimate_cells(rates)])
        if found := list(tables.rows("end_to_end", method=method).itertuples()):
            rows.append([twin, "difference", *estimate_cells(found, signed_points)])
    what = f"Accuracy and {tables.words.rate}" if tables.about["graded"] else tables.words.rate
    caption = (
        f"{what} in percent, and end to end less replay in percentage points, with 95% intervals."
    )
    groups = [("", len(keys)), (capitalised(tables.words.rate), len(names))]
    return DisplayTable(capitalised(caption), keys + names, rows, 2, groups)
