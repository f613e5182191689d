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
from judgekit.report.wording import capitalised, coefficient, count, points

_HEAT_NAMES = ("under 0.2", "0.2", "0.4", "0.6", "0.8 and over")
BIAS_CELLS = "Each cell has the bias, its 95% interval, and the number of labelled outputs."
_STYLES = {"stricter": "stricter", "more lenient": "lenient", "undetermined": "undetermined"}
# The heading and the number format of each statistic of agreement.
STATISTICS: dict[str, tuple[str, Format]] = {
    "kappa": ("Kappa", coefficient),
    "weighted_kappa": ("Weighted kappa", coefficient),
    "ac1": ("AC1", coefficient),
    "raw_agreement": ("Agree %", points),
    "false_alarm_rate": ("Wrongly rejects %", points),
    "miss_rate": ("Wrongly accepts %", points),
    "bias": ("Bias", signed_points),
}


def agreement_section(tables: Tables) -> Section | None:
    """The judges' agreement with the labels and with each other, and that among annotators."""
    between_judges = _judge_pairs_table(tables)
    if not tables.about["n_labelled"]:
        section = Section(
            "agreement", "Agreement between judges", [between_judges], link="Agreement"
        )
        return section if between_judges.rows else None
    blocks: list[Block] = [
        _agreement_table(tables).saved_as("agreement"),
        Heading(f"{capitalised(tables.words.kappa)} by method and length"),
        "Kappa is low wherever nearly all outputs get the same label, even for a good judge. "
        f"A cell is coloured only if its interval is at most {figures.MAX_COLOURED_WIDTH} wide.",
        Legend({name: f"heat{step}" for step, name in enumerate(_HEAT_NAMES)}),
        kappa_panels(tables),
        _among_annotators_table(tables),
        *folded("Judges against each other", between_judges),
    ]
    saved = [Plot("kappa", partial(figures.draw_kappa, tables))]
    return Section("agreement", "Agreement", blocks, only_saved=saved)


def _statistic_columns(*names: str) -> list[Column]:
    columns = []
    for name in names:
        heading, form = STATISTICS[name]
        columns.append(Column(heading, estimate(form), statistic=name))
    return columns


def _agreement_table(tables: Tables) -> DisplayTable:
    """Each judge's agreement with the labels, on the baseline and on the other methods."""
    agreement = tables.rows("agreement", length_bin=ALL)
    remarks = [
        "AC1 is Gwet's agreement beyond chance, which a rare label does not pull down",
        f"the last two columns are shares of the outputs that are labelled {tables.words.valid}, "
        f"and of those that are labelled {tables.words.invalid}",
    ]
    if not tables.scale.is_binary:
        remarks = ["two ratings agree if they are less than half a level apart"]
    return described(
        agreement[agreement.method.isin(tables.sides)].sort_values("judge", kind="stable"),
        f"Agreement of each judge with the {tables.words.labels}, with 95% intervals.",
        {"Judge": "judge", "Method": "method"},
        [
            Column(tables.words.labelled, "n_human", count),
            *_statistic_columns(*agreement.statistic.unique()),
        ],
        remarks,
    )


def _among_annotators_table(tables: Tables) -> DisplayTable:
    """The annotators' agreement with each other."""
    rows = tables.rows("human_agreement", length_bin=ALL)
    return described(
        rows[(rows.n > 0) & rows.method.isin([*tables.sides, ALL])],
        f"{capitalised(tables.words.labeller)}s against each other, one at a time.",
        {"Method": "method"},
        [
            Column("Labelled twice", "n", count, statistic="alpha"),
            Column("Krippendorff's alpha", estimate(coefficient), statistic="alpha"),
            *_statistic_columns("raw_agreement"),
        ],
    )


def _judge_pairs_table(tables: Tables) -> DisplayTable:
    sides = list(dict.fromkeys([*tables.sides, ALL]))
    pairs = tables.rows("judge_agreement", length_bin=ALL, statistic=tables.kappa_statistic)
    sides = [side for side in sides if side in set(pairs.method)]
    return described(
        pairs[pairs.method.isin(sides)],
        f"{capitalised(tables.words.kappa)} between judges, on every output that both judged.",
        {"Judge": "judge", "Other judge": "other_judge"},
        [Column(side, estimate(coefficient), method=side) for side in sides],
    )


def kappa_panels(tables: Tables, model: str = ALL, task: str = ALL) -> Panels:
    """For each judge, a heat map of kappa by method and length."""
    kappas = tables.rows("agreement", model, task, statistic=tables.kappa_statistic)
    return _panels(tables, kappas, _heat_cell)


def bias_panels(tables: Tables, model: str = ALL, task: str = ALL) -> Panels:
    """For each judge, a table of its bias by method and length."""
    return _panels(tables, tables.rows("bias", model, task), partial(_bias_cell, tables))


def _panels(tables: Tables, buckets: pd.DataFrame, cell: Callable[[Any], Cell]) -> Panels:
    """A table for each judge, with a line for each method and a column for each length bin."""
    columns = [Column("all", cell, length_bin=ALL)]
    columns += [Column(name, cell, length_bin=name) for name in tables.length_bins]
    keys = {"Method": "method"}
    return Panels([described(where(buckets, judge=x), x, keys, columns) for x in tables.judges])


def _heat_cell(row: Any) -> Cell:
    step = figures.heat_step(row)
    cell = estimate_cell(row, coefficient, style="thin" if step is None else f"heat{step}")
    if not cell.detail:
        return cell
    return cell._replace(note=joined(f"{row.n_human:,} labelled", row.note))


def _bias_cell(tables: Tables, row: Any) -> Cell:
    cell = estimate_cell(row, tables.words.signed, style=_STYLES[row.direction])
    if not cell.detail:
        return cell
    note = row.direction
    if tables.scale.is_binary:
        note += (
            f": {count(row.false_alarms)} wrongly rejected, {count(row.misses)} wrongly accepted"
        )
    return cell._replace(detail=f"{cell.detail}\nn = {row.n_human:,}", note=joined(note, row.note))


def bias_section(tables: Tables) -> Section | None:
    """Each judge's bias, by method and length."""
    words = tables.words
    if not (tables.length_bins and tables.about["n_labelled"]):
        return None
    description = "Each judge's bias by length"
    text = (
        f"Bias is the judge's {words.rate} less that by the {words.labels}, in {words.unit}. Even "
        "an even-handed judge shows some, because its errors pull every figure toward the middle. "
        "The marks below are not adjusted for the number of cells, so rely on the findings above."
    )
    blocks: list[Block] = [
        text,
        Plot("bias", partial(figures.draw_bias, tables), description),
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
        f"labelled {words.invalid}. It needs no threshold, and 0.5 is guessing."
    )
    remarks = footnotes(areas.dropna(subset="estimate"), "judge")
    columns = [Column(words.labelled, "n_human", count), Column("AUC", estimate(coefficient))]
    table = described(areas, caption, {"Judge": "judge"}, columns, remarks)
    blocks: list[Block] = [table.saved_as("auc")]
    if len(tables["cuts"]):
        caption = (
            "Kappa, with its 95% interval, and the shares of errors at other thresholds. A dotted "
            "line marks the one that was given. A threshold that is picked from this figure will "
            "do less well on new labels. The corrected figures use the whole score."
        )
        title = "Agreement at each threshold"
        blocks.append(Plot("cuts", partial(figures.draw_cuts, tables), title, caption))
        blocks.append(Folded(title, [_cuts_table(tables)]))
    return Section("scores", "Scores and their thresholds", blocks, link="Scores")


def _cuts_table(tables: Tables) -> DisplayTable:
    cuts = tables["cuts"]
    names = [
        f"{row.cut:g} (given)" if row.is_chosen else f"{row.cut:g}" for row in cuts.itertuples()
    ]
    return described(
        cuts.assign(name=names),
        "With 95% intervals.",
        {"Judge": "judge", "Threshold": "name"},
        _statistic_columns("kappa", "raw_agreement", "false_alarm_rate", "miss_rate", "bias"),
        line_by=["judge", "cut"],
    )
