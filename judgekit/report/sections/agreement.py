"""The sections that compare the judges with the labels: agreement, scores and bias."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd

from judgekit.calibration.notes import joined
from judgekit.records import ALL
from judgekit.report import figures
from judgekit.report.blocks import Block, Folded, Heading, Legend, Panels, Plot, Section, folded
from judgekit.report.display import (
    Cell,
    Column,
    DisplayTable,
    Format,
    described,
    estimate,
    estimate_cell,
    footnotes,
    signed_points,
)
from judgekit.report.tables import Tables, where
from judgekit.report.wording import and_list, capitalised, coefficient, count, points

_HEAT_NAMES = ("under 0.2", "0.2", "0.4", "0.6", "0.8 and over")
BIAS_CELLS = "Points of bias, the 95% interval, and false alarms : misses of the bucket's labels."
_STYLES = {"stricter": "stricter", "more lenient": "lenient", "undetermined": "undetermined"}
# The heading and the number format of each statistic of agreement.
STATISTICS: dict[str, tuple[str, Format]] = {
    "kappa": ("Kappa", coefficient),
    "ac1": ("AC1", coefficient),
    "raw_agreement": ("Agree %", points),
    "false_alarm_rate": ("False alarms %", points),
    "miss_rate": ("Misses %", points),
    "bias": ("Bias", signed_points),
}


def agreement_section(tables: Tables) -> Section:
    """The judges' agreement with the labels and with each other, and that among annotators."""
    words, summary = tables.words, _agreement_table(tables).saved_as("agreement")
    no_labels = f"Agreement with {words.labels} cannot be measured, because there are none yet."
    blocks: list[Block] = [no_labels]
    if tables.about["n_labelled"]:
        ceiling = _ceiling_table(tables)
        unknown = f"No output was labelled twice, so agreement among {words.labeller}s is unknown."
        widest = figures.MAX_COLOURED_WIDTH
        blocks = [
            summary,
            Heading("Kappa in each bucket"),
            "Kappa is low wherever one class is rare, even for a good judge, so read it beside "
            f"AC1. A bucket is coloured only if its interval is at most {widest} wide. "
            "Point at one for its number of labels.",
            Legend({name: f"heat{step}" for step, name in enumerate(_HEAT_NAMES)}),
            kappa_panels(tables),
            Heading("The ceiling"),
            ceiling if ceiling.rows else unknown,
        ]
    blocks += folded("Judges against each other", _judge_pairs_table(tables))
    saved: list[DisplayTable | Plot] = [summary, Plot("kappa", partial(figures.draw_kappa, tables))]
    return Section("agreement", "Agreement", blocks, link="Kappa", only_saved=saved)


def _statistic_columns(*names: str) -> list[Column]:
    columns = []
    for name in names:
        heading, form = STATISTICS[name]
        columns.append(Column(heading, estimate(form), statistic=name))
    return columns


def _agreement_table(tables: Tables) -> DisplayTable:
    """Each judge's agreement with the labels, on the baseline and on the other methods."""
    agreement = tables.rows("agreement", length_bin=ALL)
    return described(
        agreement[agreement.method.isin(tables.sides)].sort_values("judge", kind="stable"),
        f"Agreement of each judge with the {tables.words.labels}, with 95% intervals.",
        {"Judge": "judge", "Method": "method"},
        [
            Column("Labels", "n_human", count),
            *_statistic_columns("kappa", "ac1", "raw_agreement", "false_alarm_rate", "miss_rate"),
        ],
        ["AC1 is Gwet's agreement beyond chance, which a rare class does not pull down"],
    )


def _ceiling_table(tables: Tables) -> DisplayTable:
    """The annotators' agreement with each other."""
    rows = tables.rows("human_agreement", length_bin=ALL)
    return described(
        rows[(rows.n > 0) & rows.method.isin([*tables.sides, ALL])],
        f"{capitalised(tables.words.labeller)}s against each other. A judge cannot be "
        "expected to agree with them more than this.",
        {"Method": "method"},
        [
            Column("Labelled twice", "n", count, statistic="alpha"),
            Column("Krippendorff's alpha", estimate(coefficient), statistic="alpha"),
            *_statistic_columns("raw_agreement"),
        ],
    )


def _judge_pairs_table(tables: Tables) -> DisplayTable:
    sides = list(dict.fromkeys([*tables.sides, ALL]))
    pairs = tables.rows("judge_agreement", length_bin=ALL, statistic="kappa")
    return described(
        pairs[pairs.method.isin(sides)],
        "Kappa between judges, on every output that both judged.",
        {"Judge": "judge", "Other judge": "other_judge"},
        [Column(side, estimate(coefficient), method=side) for side in sides],
    )


def kappa_panels(tables: Tables, model: str = ALL, task: str = ALL) -> Panels:
    """For each judge, a heat map of kappa by method and length."""
    kappas = tables.rows("agreement", model, task, statistic="kappa")
    return _panels(tables, kappas, _heat_cell)


def bias_panels(tables: Tables, model: str = ALL, task: str = ALL) -> Panels:
    """For each judge, a table of its bias by method and length."""
    return _panels(tables, tables.rows("bias", model, task), _bias_cell)


def _panels(tables: Tables, buckets: pd.DataFrame, cell: Callable[[Any], Cell]) -> Panels:
    """A table for each judge, with a line for each method and a column for each length bin."""
    columns = [Column("all", cell, length_bin=ALL)]
    columns += [Column(name, cell, length_bin=name) for name in tables.about["length_bins"]]
    keys = {"Method": "method"}
    return Panels([described(where(buckets, judge=x), x, keys, columns) for x in tables.judges])


def _heat_cell(row: Any) -> Cell:
    step = figures.heat_step(row)
    cell = estimate_cell(row, coefficient, style="thin" if step is None else f"heat{step}")
    if not cell.detail:
        return cell
    return cell._replace(note=joined(f"{row.n_human:,} labels", row.note))


def _bias_cell(row: Any) -> Cell:
    cell = estimate_cell(row, signed_points, style=_STYLES[row.direction])
    if not cell.detail:
        return cell
    counts = f"{count(row.false_alarms)} : {count(row.misses)} of {count(row.n_human)}"
    return cell._replace(detail=f"{cell.detail}\n{counts}", note=f"{row.direction}. {row.note}")


def bias_section(tables: Tables) -> Section | None:
    """Each judge's bias, by method and length."""
    if tables.about["length_unit"] == "none":
        return None
    description = (
        f"Each judge's bias by length, for {and_list(list(map(tables.in_a_figure, tables.sides)))}"
    )
    plot = Plot("bias", partial(figures.draw_bias, tables), description)
    if not tables.about["n_labelled"]:
        no_labels = "Bias cannot be measured without labels."
        return Section("bias", "Bias by length", [no_labels], link="Bias", only_saved=[plot])
    text = (
        f"Bias is the judge's rate less the rate by the {tables.words.labels}. Even a fair judge "
        "shows some: the same error rates push a low rate up and a high rate down. Only the claims "
        "above test for unequal treatment. The marks here are not adjusted for the many buckets."
    )
    blocks: list[Block] = [
        text,
        plot,
        BIAS_CELLS,
        Legend({"▲ stricter": "heat1", "▼ more lenient": "heat3", "undetermined": ""}),
        bias_panels(tables),
    ]
    return Section("bias", "Bias by length", blocks, link="Bias")


def scores_section(tables: Tables) -> Section | None:
    """For judges that give scores: their AUC, and their agreement at each cut."""
    areas, words = tables["auc"], tables.words
    if areas.empty:
        return None
    caption = (
        f"AUC: the chance that an output labelled {words.valid} gets a better score than one "
        f"labelled {words.invalid}. It needs no cut, and 0.5 is guessing."
    )
    remarks = footnotes(areas.dropna(subset="estimate"), "judge")
    columns = [Column("Labels", "n_human", count), Column("AUC", estimate(coefficient))]
    table = described(areas, caption, {"Judge": "judge"}, columns, remarks)
    blocks: list[Block] = [table.saved_as("auc")]
    if len(tables["cuts"]):
        caption = (
            "Kappa, with its 95% interval, and the shares of errors at other cuts. A dotted line "
            "is the cut that was given. One that is picked from this figure will do less well on "
            "new labels. The corrected figures use the whole score."
        )
        blocks.append(
            Plot("cuts", partial(figures.draw_cuts, tables), "Agreement at each cut", caption)
        )
        blocks.append(Folded("Agreement at each cut", [_cuts_table(tables)]))
    return Section("scores", "Scores and their cuts", blocks, link="Scores")


def _cuts_table(tables: Tables) -> DisplayTable:
    cuts = tables["cuts"]
    names = [
        f"{row.cut:g} (given)" if row.is_chosen else f"{row.cut:g}" for row in cuts.itertuples()
    ]
    return described(
        cuts.assign(name=names),
        "With 95% intervals.",
        {"Judge": "judge", "Cut": "name"},
        _statistic_columns("kappa", "raw_agreement", "false_alarm_rate", "miss_rate", "bias"),
        line_by=["judge", "cut"],
    )
