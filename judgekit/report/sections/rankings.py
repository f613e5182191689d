"""The methods' order, by each judge and after correction."""

import math
from typing import Any

import pandas as pd

from judgekit.calibration.estimators.evidence import CORRECTED
from judgekit.calibration.tables.rankings import MAX_REVERSED_PAIRS
from judgekit.report.blocks import Block, Section, folded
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
from judgekit.report.wording import and_list, coefficient, count, p_value, plural

MAX_REVERSALS = 60


def section(tables: Tables) -> Section | None:
    if len(tables.about["ranked"]) < 3 or tables.rows("ranks")["rank"].isna().all():
        return None
    clear, noisy = (
        _reversals_table(tables, tables.rows("rank_reversals", verdict=verdict))
        for verdict in ("beyond noise", "within noise")
    )
    blocks: list[Block] = [_sentence(tables), _ranks_table(tables).saved_as("ranks")]
    blocks.append(clear.saved_as("rank_reversals"))
    if tables.rows("rank_correlation").estimate.notna().any():
        blocks.append(_correlation_table(tables).saved_as("rank_correlation"))
    blocks += folded("Changes of place that are within the noise", noisy)
    return Section("rankings", "Rankings", blocks)


def _sentence(tables: Tables) -> str:
    if tables.rows("ranks", estimator="corrected")["rank"].count() < 2:
        return "The order is the judges' own. To correct it, methods need labels."
    sentences = []
    for judge in tables.judges:
        own = tables.rows("rank_reversals", judge=judge)
        clear = len(where(own, verdict="beyond noise"))
        if len(own):
            doubt = f"{clear:,} beyond the noise" if clear else "within the noise"
            sentences.append(f"{plural(len(own), 'pair')} of methods for {judge} ({doubt})")
    if not sentences:
        return "Correction reverses the order of no two methods."
    listed = tables.rows("rank_reversals").drop_duplicates(["method", "other_method"])
    at_least = "at least " if len(listed) == MAX_REVERSED_PAIRS else ""
    return (
        f"Correction reverses the order of {at_least}{and_list(sentences)}. "
        "A change within the noise could "
        "come from the draw of questions and labels alone."
    )


def _ranks_table(tables: Tables) -> DisplayTable:
    ranks = tables.rows("ranks").query("estimator != 'human'")
    order = ranks.pivot_table("rank", "method", "estimator", dropna=False)
    by_method = dict(grouped(ranks, "method"))
    # Places are comparable only among the same methods.
    rated = ranks.pivot(index="method", columns="judge", values="rank").notna()
    alike = rated.eq(rated[""], axis=0).all()
    rows = []
    for method in order.sort_values(["corrected", "judge"], kind="stable").index:
        own = by_method[method,]
        corrected = own[CORRECTED].rank
        places = (_rank_cell(row, corrected if alike[row.judge] else math.nan) for row in own)
        rows.append([method, *places])
    placed = ranks.dropna(subset="rank")
    remarks = footnotes(placed.assign(rater=placed.judge.replace("", "the correction")), "rater")
    caption = (
        f"Places by {tables.words.rate}, where 1 is the lowest. Under a judge's place stands how "
        "correction moves the method."
    )
    header = ["Method", *tables.judges, "Corrected"]
    return DisplayTable(caption, header, rows, footnotes=remarks)


def _rank_cell(row: Any, corrected: float) -> Cell:
    if math.isnan(row.rank):
        return undefined_cell(row)
    moved = row.rank - corrected
    detail = f"{'up' if moved > 0 else 'down'} {abs(moved):.0f}" if abs(moved) > 0 else ""
    return Cell(count(row.rank), detail, style="corrected" if row.estimator == "corrected" else "")


def _reversals_table(tables: Tables, reversals: pd.DataFrame) -> DisplayTable:
    shown = reversals.sort_values("estimate", ascending=False, kind="stable")[:MAX_REVERSALS]
    rows = []
    for row in shown.itertuples():
        by_judge = signed_points(row.judge_difference)
        corrected = estimate_cell(row, signed_points, style="corrected")
        rows.append([row.judge, row.method, row.other_method, by_judge, corrected, row.verdict])
    remarks = footnotes(shown)
    if len(shown) < len(reversals):
        remarks.append(f"{len(reversals) - len(shown):,} more are in rank_reversals.csv")
    caption = (
        f"Pairs that change places, with the first method's {tables.words.rate} less the second's "
        "in percentage points. Beyond the noise, both the judge's order and the corrected one are "
        "clear."
    )
    header = ["Judge", "The judge prefers", "Correction prefers", "By the judge", "Corrected", ""]
    return DisplayTable(caption, header, rows, key_columns=3, footnotes=remarks)


def _correlation_table(tables: Tables) -> DisplayTable:
    found = tables.rows("rank_correlation").assign(title=tables.estimator_names)
    rows = []
    for row in found.itertuples():
        (correlation,) = estimate_cells([row], form=coefficient)
        rows.append([row.title, count(row.methods), correlation, p_value(row.p_value)])
    caption = (
        f"Does accuracy tell which methods give {tables.words.valid} {tables.words.judged}s? "
        f"Spearman's correlation between accuracy and the {tables.words.valid} share of right "
        "answers, across the methods above, with 95% intervals and a permutation test."
    )
    remarks = footnotes(found.dropna(subset="estimate"), "title")
    return DisplayTable(caption, ["By", "Methods", "Correlation", "p"], rows, footnotes=remarks)
