"""Tables that set an output beside its partner: the baseline's, or its twin's under replay."""

from typing import Any

import pandas as pd

from judgekit.calibration.flips import UNWEIGHTED
from judgekit.records import COMPRESSED, END_TO_END
from judgekit.report.gap_grids import estimate_cells, estimator_names, footnotes
from judgekit.report.grid import Cell, Grid, estimate_cell, grouped, key_cells, signed_points
from judgekit.report.tables import Tables
from judgekit.report.wording import UNDEFINED, capitalised, count, p_value

MAX_VALUE_CHARACTERS = 30


def without_a_pool_of_one(tables: Tables, rows: pd.DataFrame) -> pd.DataFrame:
    return rows[rows.method != COMPRESSED] if len(tables.about["compressed"]) < 2 else rows


def mismatch_grid(tables: Tables) -> Grid:
    rows = [
        [
            *key_cells(row.method, row.difference, f"{count(row.pairs)} of {count(row.n)}"),
            Cell(_short(row.value or f"id {row.id}"), note=row.id),
            Cell(_short(row.baseline_value or f"id {row.baseline_id}"), note=row.baseline_id),
        ]
        for row in tables["mismatches"].itertuples()
    ]
    header = ["Method", "Differs in", "Pairs", "Its own", "The baseline's"]
    caption = "Each difference, with the values or the ids of the first pair that has it."
    return Grid(caption, header, rows, key_columns=2)


def _short(text: str) -> str:
    cut = len(text) > MAX_VALUE_CHARACTERS
    return text[:MAX_VALUE_CHARACTERS] + "\N{HORIZONTAL ELLIPSIS}" * cut


def flips_grid(tables: Tables) -> Grid:
    flips = without_a_pool_of_one(tables, tables.rows("flips"))
    names = estimator_names(tables)[:-1]
    if not tables.about["n_labelled"]:
        flips, names = flips[flips.estimator == "judge"], names[:-1]
    rows = [
        [Cell(method), *map(_flip_cell, found)] for (method,), found in grouped(flips, "method")
    ]
    rated = flips[flips.n > 0]
    rated = rated.assign(rater=rated.judge.replace("", f"the {tables.words.labels}"))
    caption = f"{capitalised(tables.words.judged)}s that got worse : better, of how many pairs."
    remarks = footnotes(rated, "method", "rater")
    return Grid(caption, ["Method", *names], rows if len(rated) else [], footnotes=remarks)


def _flip_cell(row: Any) -> Cell:
    if not row.n:
        return Cell(UNDEFINED, note=row.note, style="undefined")
    detail = f"of {count(row.n)}"
    if UNWEIGHTED in row.note:
        detail += f"; weighted {row.worse_weighted:,.0f} : {row.better_weighted:,.0f}"
    if pd.notna(row.p_weighted):
        p = p_value(row.p_weighted)
        detail += f", p {p if p.startswith('<') else '= ' + p}"
    return Cell(f"{count(row.worse)} : {count(row.better)}", detail, row.note)


def answer_flips_grid(tables: Tables) -> Grid:
    flips = without_a_pool_of_one(tables, tables.rows("answer_flips")).query("n > 0")
    rows = [
        key_cells(
            row.method,
            *map(count, (row.n, row.both_right, row.both_wrong, row.worse, row.better)),
            p_value(row.p_value),
        )
        for row in flips.itertuples()
    ]
    header = ["Method", "Pairs", "Both right", "Both wrong", "Became wrong", "Became right", "p"]
    caption = "Changes in the final answer, among all graded pairs."
    return Grid(caption, header, rows, footnotes=footnotes(flips, "method"))


def end_to_end_grid(tables: Tables, methods: list[str]) -> Grid:
    graded, rows = tables.about["graded"], []
    for method in methods:
        twin = method.removesuffix(END_TO_END)
        for name, title in ((twin, "replay"), (method, "end to end")):
            if name in tables.about["methods"]:
                accuracy = list(tables.rows("accuracy", method=name).itertuples()) * graded
                rates = estimate_cells(list(tables.rows("rates", method=name).itertuples()))
                rows.append([*key_cells(twin, title), *map(estimate_cell, accuracy), *rates])
        if found := list(tables.rows("end_to_end", method=method).itertuples()):
            accuracies = [estimate_cell(row, signed_points) for row in found[:graded]]
            rates = estimate_cells(found[graded:], signed=True)
            rows.append([*key_cells(twin, "difference"), *accuracies, *rates])
    names = estimator_names(tables)
    caption = (
        f"{'Accuracy and ' * graded}{tables.words.rate} in percent, and end to end less replay in "
        "percentage points, with 95% intervals."
    )
    groups = [("", 2 + graded), (capitalised(tables.words.rate), len(names))]
    header = ["Method", "Mode", *["Accuracy"] * graded, *names]
    return Grid(capitalised(caption), header, rows, 2, groups)
