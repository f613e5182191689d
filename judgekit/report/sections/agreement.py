"""Agreement of the judges with the labels, and the ceiling that annotators set."""

import math
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from judgekit.calibration.notes import joined
from judgekit.records import ALL
from judgekit.report.blocks import Block, Heading, Legend, Panels, Plot, Section, folded
from judgekit.report.display import Cell, DisplayTable, Format, estimate_cell, grouped
from judgekit.report.plotting import GREY, INK, judge_panels, short_name
from judgekit.report.tables import Tables, where
from judgekit.report.wording import capitalised, coefficient, count, points

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# A kappa whose interval is wider than this says too little to be coloured.
MAX_COLOURED_WIDTH = 0.8

HEAT = ("#f4a582", "#fddbc7", "#f7f4e9", "#d1e5f0", "#92c5de")

_HEAT_NAMES = ("under 0.2", "0.2", "0.4", "0.6", "0.8 and over")


def section(tables: Tables) -> Section:
    words, summary = tables.words, _agreement_table(tables).saved_as("agreement")
    no_labels = f"Agreement with {words.labels} cannot be measured, because there are none yet."
    blocks: list[Block] = [no_labels]
    if tables.about["n_labelled"]:
        ceiling = _ceiling_table(tables)
        unknown = f"No output was labelled twice, so agreement among {words.labeller}s is unknown."
        blocks = [
            summary,
            Heading("Kappa in each bucket"),
            "Kappa is low wherever one class is rare, even for a good judge, so read it beside "
            f"AC1. A bucket is coloured only if its interval is at most {MAX_COLOURED_WIDTH} wide. "
            "Point at one for its number of labels.",
            Legend({name: f"heat{step}" for step, name in enumerate(_HEAT_NAMES)}),
            kappa_panels(tables),
            Heading("The ceiling"),
            ceiling if ceiling.rows else unknown,
        ]
    blocks += folded("Judges against each other", _judge_pairs_table(tables))
    saved: list[DisplayTable | Plot] = [summary, Plot("kappa", partial(draw_kappa, tables))]
    return Section("agreement", "Agreement", blocks, link="Kappa", only_saved=saved)


def _is_informative(row: Any) -> bool:
    return bool(row.high - row.low <= MAX_COLOURED_WIDTH)


def _heat_step(kappa: float) -> int:
    """One of five shades, each a fifth of the scale."""
    return min(max(math.floor(kappa * 5), 0), 4)


def kappa_panels(tables: Tables, model: str = ALL, task: str = ALL) -> Panels:
    """One heat map for each judge."""
    kappas = tables.rows("agreement", model, task, statistic="kappa")
    return bucket_panels(tables, kappas, _heat_cell)


def bucket_panels(tables: Tables, buckets: pd.DataFrame, cell: Callable[[Any], Cell]) -> Panels:
    header, panels = ["Method", "all", *tables.about["length_bins"]], []
    for judge in tables.judges:
        by_method = grouped(where(buckets, judge=judge), "method")
        rows = [[method, *map(cell, found)] for (method,), found in by_method]
        panels.append(DisplayTable(judge, header, rows))
    return Panels(panels)


def _heat_cell(row: Any) -> Cell:
    style = f"heat{_heat_step(row.estimate)}" if _is_informative(row) else "thin"
    cell = estimate_cell(row, coefficient, style=style)
    if not cell.detail:
        return cell
    return cell._replace(note=joined(f"{row.n_human:,} labels", row.note))


def _agreement_table(tables: Tables) -> DisplayTable:
    """The referee's first question: the baseline and the compressed methods apart."""
    agreement = tables.rows("agreement", length_bin=ALL)
    agreement = agreement[agreement.method.isin(tables.sides)].sort_values("judge", kind="stable")
    forms: tuple[Format, ...] = (coefficient, coefficient, points, points, points)
    rows = [
        [judge, method, count(found[0].n_human), *map(estimate_cell, found, forms)]
        for (judge, method), found in grouped(agreement, "judge", "method")
    ]
    header = ["Judge", "Method", "Labels", "Kappa", "AC1", "Agree %", "False alarms %", "Misses %"]
    caption = f"Agreement of each judge with the {tables.words.labels}, with 95% intervals."
    term = "AC1 is Gwet's agreement beyond chance, which a rare class does not pull down"
    return DisplayTable(caption, header, rows, key_columns=2, footnotes=[term])


def _ceiling_table(tables: Tables) -> DisplayTable:
    rows = [
        [method, count(alpha.n), estimate_cell(alpha, coefficient), estimate_cell(raw)]
        for (method,), (alpha, raw) in grouped(
            tables.rows("human_agreement", length_bin=ALL), "method"
        )
        if alpha.n and method in (*tables.sides, ALL)
    ]
    caption = (
        f"{capitalised(tables.words.labeller)}s against each other. A judge cannot be "
        "expected to agree with them more than this."
    )
    header = ["Method", "Labelled twice", "Krippendorff's alpha", "Agree %"]
    return DisplayTable(caption, header, rows)


def _judge_pairs_table(tables: Tables) -> DisplayTable:
    sides = list(dict.fromkeys([*tables.sides, ALL]))
    pairs = tables.rows("judge_agreement", length_bin=ALL, statistic="kappa")
    rows = [
        list(pair) + [estimate_cell(row, coefficient) for row in found]
        for pair, found in grouped(pairs[pairs.method.isin(sides)], "judge", "other_judge")
    ]
    caption = "Kappa between judges, on every output that both judged."
    return DisplayTable(caption, ["Judge", "Other judge", *sides], rows, key_columns=2)


def draw_kappa(tables: Tables, figure: "Figure") -> None:
    from matplotlib.colors import to_rgb

    kappas = tables.rows("agreement", statistic="kappa")
    methods, bins = list(kappas.method.unique()), ["all", *tables.about["length_bins"]]
    panels = judge_panels(figure, tables.judges, 0.6 + 0.2 * len(methods))
    for judge, axes in panels.items():
        shades = np.ones((len(methods), len(bins), 3))
        for at, row in enumerate(where(kappas, judge=judge).itertuples()):
            y, x = divmod(at, len(bins))
            if _is_informative(row):
                shades[y, x] = to_rgb(HEAT[_heat_step(row.estimate)])
            colour = INK if _is_informative(row) else GREY
            text = coefficient(row.estimate)
            axes.text(x, y, text, ha="center", va="center", size=8, color=colour, in_layout=False)
        axes.pcolormesh(range(len(bins)), range(len(methods)), shades, edgecolors="white")
        axes.set_xticks(range(len(bins)), bins, rotation=90 if len(bins) > 4 else 0)
        axes.set_yticks(range(len(methods)), [short_name(tables.in_a_figure(x)) for x in methods])
        axes.set_ylim(len(methods) - 0.5, -0.5)
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
    against = tables.words.labels
    figure.supxlabel(f"Kappa against {against}.\nUncoloured: too few labels to tell.", fontsize=9)
