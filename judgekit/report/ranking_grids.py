"""Tables of the methods' order, and of the control for brevity."""

import math
from typing import Any

import pandas as pd

from judgekit.records import ALL, COMPRESSED
from judgekit.report.gap_grids import estimate_cells, estimator_names, footnotes
from judgekit.report.grid import Cell, Grid, estimate_cell, grouped, key_cells, signed_points
from judgekit.report.tables import Tables, where
from judgekit.report.wording import (
    UNDEFINED,
    and_list,
    capitalised,
    coefficient,
    count,
    p_value,
    plural,
)

MAX_REVERSALS = 60


def reversal_sentence(tables: Tables) -> str:
    if tables.rows("ranks", estimator="corrected")["rank"].count() < 2:
        return "The order is the judges' own. To correct it, methods need labels."
    sentences = []
    for judge in tables.about["judges"]:
        own = tables.rows("rank_reversals", judge=judge)
        clear = len(where(own, verdict="beyond noise"))
        if len(own):
            doubt = f"{clear:,} beyond the noise" if clear else "within the noise"
            sentences.append(f"{plural(len(own), 'pair')} of methods for {judge} ({doubt})")
    if not sentences:
        return "Correction reverses the order of no two methods."
    return (
        f"Correction reverses the order of {and_list(sentences)}. A change within the noise could "
        "come from the draw of questions and labels alone."
    )


def ranks_grid(tables: Tables) -> Grid:
    ranks = tables.rows("ranks").query("estimator != 'human'")
    order = ranks.pivot_table("rank", "method", "estimator", dropna=False)
    by_method = dict(grouped(ranks, "method"))
    # Places are comparable only among the same methods.
    rated = ranks.pivot(index="method", columns="judge", values="rank").notna()
    alike = rated.eq(rated[""], axis=0).all()
    rows = []
    for method in order.sort_values(["corrected", "judge"], kind="stable").index:
        own = by_method[method,]
        places = (_rank_cell(row, own[-1].rank if alike[row.judge] else math.nan) for row in own)
        rows.append([Cell(method), *places])
    placed = ranks.dropna(subset="rank")
    remarks = footnotes(placed.assign(rater=placed.judge.replace("", "the correction")), "rater")
    caption = (
        f"Places by {tables.words.rate}, where 1 is the lowest. Under a judge's place stands how "
        "correction moves the method."
    )
    return Grid(caption, ["Method", *tables.about["judges"], "Corrected"], rows, footnotes=remarks)


def _rank_cell(row: Any, corrected: float) -> Cell:
    if math.isnan(row.rank):
        return Cell(UNDEFINED, note=row.note, style="undefined")
    moved = row.rank - corrected
    detail = f"{'up' if moved > 0 else 'down'} {abs(moved):.0f}" if abs(moved) > 0 else ""
    return Cell(count(row.rank), detail, style="corrected" * (row.estimator == "corrected"))


def reversals_grid(tables: Tables, reversals: pd.DataFrame) -> Grid:
    shown = reversals.sort_values("estimate", ascending=False, kind="stable")[:MAX_REVERSALS]
    rows = [
        [
            *key_cells(row.judge, row.method, row.other_method),
            Cell(signed_points(row.judge_difference)),
            estimate_cell(row, signed_points, style="corrected"),
            Cell(row.verdict),
        ]
        for row in shown.itertuples()
    ]
    remarks = footnotes(shown)
    if len(shown) < len(reversals):
        remarks.append(f"{len(reversals) - len(shown):,} more are in rank_reversals.csv")
    caption = (
        f"Pairs that change places, with the first method's {tables.words.rate} less the second's "
        "in percentage points. Beyond the noise, both the judge's order and the corrected one are "
        "clear."
    )
    header = ["Judge", "The judge prefers", "Correction prefers", "By the judge", "Corrected", ""]
    return Grid(caption, header, rows, key_columns=3, footnotes=remarks)


def correlation_grid(tables: Tables) -> Grid:
    found = tables.rows("rank_correlation").assign(title=estimator_names(tables))
    rows = [
        [
            *key_cells(row.title, count(row.methods)),
            *estimate_cells([row], form=coefficient),
            Cell(p_value(row.p_value)),
        ]
        for row in found.itertuples()
    ]
    caption = (
        f"Does accuracy tell which methods give {tables.words.valid} {tables.words.judged}s? "
        f"Spearman's correlation between accuracy and the {tables.words.valid} share of right "
        "answers, across the methods above, with 95% intervals and a permutation test."
    )
    remarks = footnotes(found.dropna(subset="estimate"), "title")
    return Grid(caption, ["By", "Methods", "Correlation", "p"], rows, footnotes=remarks)


def brevity_grid(tables: Tables, control: str) -> Grid:
    about, words = tables.about, tables.words
    methods = [about["settings"]["baseline"], control, *[COMPRESSED] * bool(about["compressed"])]
    columns = []
    for method in methods:
        median = tables.rows("lengths", method=method)["median"].item()
        cells = {f"Median length in {about['length_unit']}": Cell(_length(median))}
        if about["graded"]:
            cells["Accuracy"] = estimate_cell(tables.rows("accuracy", method=method).iloc[0])
        rates = estimate_cells(list(tables.rows("rates", method=method).itertuples()))
        titles = [*(f"by {judge}" for judge in about["judges"]), None, "corrected"]
        for title, cell in zip(titles, rates, strict=True):
            cells |= {f"{capitalised(words.rate)}, {title}": cell} if title else {}
        if about["n_labelled"]:
            alarms = tables.rows("agreement", method=method, length_bin=ALL)
            for row in where(alarms, statistic="false_alarm_rate").itertuples():
                cells[f"False alarms of {row.judge}"] = estimate_cell(row)
        columns.append(cells)
    rows = [[Cell(title), *(cells[title] for cells in columns)] for title in columns[0]]
    return Grid("Shares in percent, with 95% intervals.", ["", *methods], rows)


def _length(median: float) -> str:
    return UNDEFINED if math.isnan(median) else count(median)
