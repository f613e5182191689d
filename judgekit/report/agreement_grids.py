"""Tables of agreement and bias."""

import math
from collections.abc import Callable
from typing import Any

import pandas as pd

from judgekit.records import ALL, COMPRESSED
from judgekit.report.grid import (
    Cell,
    Format,
    Grid,
    estimate_cell,
    grouped,
    key_cells,
    signed_points,
)
from judgekit.report.tables import Tables, where
from judgekit.report.wording import capitalised, coefficient, count, points

# A kappa whose interval is wider than this says too little to be coloured.
MAX_COLOURED_WIDTH = 0.8


def is_informative(row: Any) -> bool:
    return bool(row.high - row.low <= MAX_COLOURED_WIDTH)


def heat_step(kappa: float) -> int:
    """One of five shades, each a fifth of the scale."""
    return min(max(math.floor(kappa * 5), 0), 4)


def kappa_grids(tables: Tables, model: str = ALL, task: str = ALL) -> list[Grid]:
    """One heat map for each judge."""
    return _panels(tables, tables.rows("agreement", model, task, statistic="kappa"), _heat_cell)


def _panels(tables: Tables, buckets: pd.DataFrame, cell: Callable[[Any], Cell]) -> list[Grid]:
    header, grids = ["Method", "all", *tables.about["length_bins"]], []
    for judge in tables.about["judges"]:
        by_method = grouped(where(buckets, judge=judge), "method")
        rows = [[Cell(method), *map(cell, found)] for (method,), found in by_method]
        grids.append(Grid(judge, header, rows))
    return grids


def _heat_cell(row: Any) -> Cell:
    style = f"heat{heat_step(row.estimate)}" if is_informative(row) else "thin"
    cell = estimate_cell(row, coefficient, style=style)
    if not cell.detail:
        return cell
    return cell._replace(note="; ".join(filter(None, [f"{row.n_human:,} labels", row.note])))


def agreement_grid(tables: Tables) -> Grid:
    """The referee's first question: the baseline and the compressed methods apart."""
    sides = [tables.about["settings"]["baseline"], COMPRESSED]
    agreement = tables.rows("agreement", length_bin=ALL)
    agreement = agreement[agreement.method.isin(sides)].sort_values("judge", kind="stable")
    forms: tuple[Format, ...] = (coefficient, coefficient, points, points, points)
    rows = [
        [*key_cells(judge, method, count(found[0].n_human)), *map(estimate_cell, found, forms)]
        for (judge, method), found in grouped(agreement, "judge", "method")
    ]
    header = ["Judge", "Method", "Labels", "Kappa", "AC1", "Agree %", "False alarms %", "Misses %"]
    caption = f"Agreement of each judge with the {tables.words.labels}, with 95% intervals."
    return Grid(caption, header, rows, key_columns=2)


def bias_grids(tables: Tables) -> list[Grid]:
    return _panels(tables, tables.rows("bias"), _bias_cell)


def _bias_cell(row: Any) -> Cell:
    cell = estimate_cell(row, signed_points, style=row.direction.split()[-1])
    if not cell.detail:
        return cell
    counts = f"{count(row.false_alarms)} : {count(row.misses)} of {count(row.n_human)}"
    return cell._replace(detail=f"{cell.detail}\n{counts}", note=f"{row.direction}. {row.note}")


def ceiling_grid(tables: Tables) -> Grid:
    rows = [
        [*key_cells(method, count(alpha.n)), estimate_cell(alpha, coefficient), estimate_cell(raw)]
        for (method,), (alpha, raw) in grouped(
            tables.rows("human_agreement", length_bin=ALL), "method"
        )
        if alpha.n and method in (tables.about["settings"]["baseline"], COMPRESSED, ALL)
    ]
    caption = (
        f"{capitalised(tables.words.labeller)}s against each other. A judge cannot be "
        "expected to agree with them more than this."
    )
    return Grid(caption, ["Method", "Labelled twice", "Krippendorff's alpha", "Agree %"], rows)


def judge_pairs_grid(tables: Tables) -> Grid:
    sides = [tables.about["settings"]["baseline"], COMPRESSED, ALL]
    pairs = tables.rows("judge_agreement", length_bin=ALL, statistic="kappa")
    rows = [
        [*key_cells(*pair), *(estimate_cell(row, coefficient) for row in found)]
        for pair, found in grouped(pairs[pairs.method.isin(sides)], "judge", "other_judge")
    ]
    caption = "Kappa between judges, on every output that both judged."
    return Grid(caption, ["Judge", "Other judge", *sides], rows, key_columns=2)
