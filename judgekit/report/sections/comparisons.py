"""The sections that compare methods: unfair pairs, matched answers, rankings and controls."""

import math
from typing import Any

import pandas as pd

from judgekit.calibration.tables.rankings import MAX_REVERSED_PAIRS
from judgekit.errors import plural
from judgekit.options import END_TO_END
from judgekit.records import ALL
from judgekit.report.blocks import (
    Block,
    Section,
    folded,
)
from judgekit.report.display import (
    Cell,
    Column,
    DisplayTable,
    described,
    estimate,
    estimate_cell,
    footnotes,
    signed_points,
    undefined_cell,
)
from judgekit.report.tables import Tables, where
from judgekit.report.wording import (
    UNDEFINED,
    and_list,
    capitalised,
    coefficient,
    count,
    p_value,
    points,
)

MAX_VALUE_CHARACTERS = 30
MAX_REVERSALS = 60
NO_THINK = "no_think"


def fairness_section(tables: Tables) -> Section | None:
    """Pairs of outputs that differ in more than their method."""
    if tables["mismatches"].empty:
        return None
    text = (
        "A comparison is fair when the two outputs of a question differ in their method alone. "
        "These pairs differ in more, and every figure still includes them."
    )
    table = described(
        tables["mismatches"],
        "Each difference, with the values or the ids of the first pair that has it.",
        {"Method": "method", "Differs in": "difference"},
        [
            Column("Pairs", lambda row: f"{count(row.pairs)} of {count(row.n)}"),
            Column("Its own", lambda row: _value_cell(row.value, row.id)),
            Column("The baseline's", lambda row: _value_cell(row.baseline_value, row.baseline_id)),
        ],
    )
    return Section("fairness", "Unfair pairs", [text, table.saved_as("mismatches")])


def _value_cell(value: str, output_id: str) -> Cell:
    text = value or f"id {output_id}"
    if len(text) > MAX_VALUE_CHARACTERS:
        text = text[:MAX_VALUE_CHARACTERS] + "\N{HORIZONTAL ELLIPSIS}"
    return Cell(text, note=output_id)


def matched_section(tables: Tables) -> Section | None:
    """Each output beside the baseline's on the same question."""
    if not (tables.rows("flips").n.any() or tables.rows("answer_flips").n.any()):
        return None
    words, baseline = tables.words, tables.baseline_name
    both = ", where both answers are right" if tables.about["graded"] else ""
    if not tables.scale.is_binary:
        table = _answer_flips_table(tables).saved_as("answer_flips")
        return Section("matched", "Matched answers", [table])
    texts = [
        f"Each output is set beside that of {baseline} on the same question and seed{both}. "
        f"Worse means that only the method's {words.judged} is {words.invalid}, and better that "
        "only the baseline's is. The test is McNemar's exact test, or a sign test over questions "
        "where these repeat, and is not adjusted for the number of methods.",
        f"A judge's counts are not corrected: one that is stricter on {tables.pooled_name} finds "
        "more “worse” pairs with no real change. For the change's size, read the gap.",
    ]
    chains = _flips_table(tables).saved_as("flips")
    shown = chains, _answer_flips_table(tables).saved_as("answer_flips")
    return Section("matched", "Matched answers", [*texts, *shown])


def _flips_table(tables: Tables) -> DisplayTable:
    words, flips = tables.words, tables.without_a_pool_of_one("flips")
    columns = tables.judge_columns(_flip_cell)
    if tables.about["n_labelled"]:
        columns.append(Column(words.labels_alone, _flip_cell, estimator="human"))
    else:
        flips = where(flips, estimator="judge")
    rated = flips[flips.n > 0]
    rated = rated.assign(rater=rated.judge.replace("", f"the {words.labels}"))
    return described(
        flips if len(rated) else rated,
        f"The number of {words.judged}s that got worse and better than the baseline's.",
        {"Method": "method"},
        columns,
        footnotes(rated, "method", "rater"),
    )


def _flip_cell(row: Any) -> Cell:
    if not row.n:
        return undefined_cell(row)
    lines = [f"of {count(row.n)} pairs"]
    if row.is_weighted:
        lines.append(f"weighted: {row.worse_weighted:,.0f} and {row.better_weighted:,.0f}")
    if pd.notna(row.p_weighted):
        lines[-1] += f", p {p_value(row.p_weighted, equals='= ')}"
    text = f"{count(row.worse)} worse, {count(row.better)} better"
    return Cell(text, "\n".join(lines), row.note)


def _answer_flips_table(tables: Tables) -> DisplayTable:
    flips = tables.without_a_pool_of_one("answer_flips")
    flips = flips[flips.n > 0]
    columns = [
        Column("Pairs", "n", count),
        Column("Both right", "both_right", count),
        Column("Both wrong", "both_wrong", count),
        Column("Became wrong", "worse", count),
        Column("Became right", "better", count),
        Column("p", "p_value", p_value),
    ]
    caption = "Changes in the final answer, among all graded pairs."
    return described(flips, caption, {"Method": "method"}, columns, footnotes(flips, "method"))


def rankings_section(tables: Tables) -> Section | None:
    """The methods' order, by each judge and after correction."""
    if len(tables.about["ranked"]) < 3 or tables.rows("ranks")["rank"].isna().all():
        return None
    clear, noisy = (
        _reversals_table(tables, tables.rows("rank_reversals", verdict=verdict))
        for verdict in ("beyond noise", "within noise")
    )
    blocks: list[Block] = [_reversals_sentence(tables), _ranks_table(tables).saved_as("ranks")]
    blocks.append(clear.saved_as("rank_reversals"))
    if tables.rows("rank_correlation").estimate.notna().any():
        blocks.append(_correlation_table(tables).saved_as("rank_correlation"))
    blocks += folded("Changes of place that are within the noise", noisy)
    return Section("rankings", "Changes of place on correction", blocks, link="Reversals")


def _reversals_sentence(tables: Tables) -> str:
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
    ranks = tables.rows("ranks")
    ranks = ranks[ranks.estimator != "human"]
    by_judge = ranks.pivot(index="method", columns="judge", values="rank")
    corrected = by_judge[""]
    # A judge's places can be compared with the corrected ones only if both rank the same methods.
    is_comparable = by_judge.notna().eq(corrected.notna(), axis=0).all()
    moved = (ranks["rank"] - ranks.method.map(corrected)).where(ranks.judge.map(is_comparable))
    order = ranks.pivot_table("rank", "method", "estimator", dropna=False)
    order = order.sort_values(["corrected", "judge"], kind="stable")
    placed = ranks.dropna(subset="rank")
    return described(
        ranks.assign(moved=moved).set_index("method").loc[order.index].reset_index(),
        f"Places by {tables.words.rate}, where 1 is the lowest. Under a judge's place stands how "
        "correction moves the method.",
        {"Method": "method"},
        [*tables.judge_columns(_rank_cell), Column("Corrected", _rank_cell, estimator="corrected")],
        footnotes(placed.assign(rater=placed.judge.replace("", "the correction")), "rater"),
    )


def _rank_cell(row: Any) -> Cell:
    if math.isnan(row.rank):
        return undefined_cell(row)
    direction = "up" if row.moved > 0 else "down"
    detail = f"{direction} {abs(row.moved):.0f}" if abs(row.moved) > 0 else ""
    return Cell(count(row.rank), detail, style=_style_of(row))


def _style_of(row: Any) -> str:
    return "corrected" if row.estimator == "corrected" else ""


def _reversals_table(tables: Tables, reversals: pd.DataFrame) -> DisplayTable:
    shown = reversals.sort_values("estimate", ascending=False, kind="stable")[:MAX_REVERSALS]
    remarks = footnotes(shown)
    if len(shown) < len(reversals):
        remarks.append(f"{len(reversals) - len(shown):,} more are in rank_reversals.csv")
    return described(
        shown,
        f"Pairs that change places, with the first method's {tables.words.rate} less the second's "
        "in percentage points. Beyond the noise, both the judge's order and the corrected one are "
        "clear.",
        {"Judge": "judge", "The judge prefers": "method", "Correction prefers": "other_method"},
        [
            Column("By the judge", "judge_difference", signed_points),
            Column("Corrected", estimate(signed_points, style="corrected")),
            Column("", "verdict"),
        ],
        remarks,
    )


def _correlation_table(tables: Tables) -> DisplayTable:
    words, found = tables.words, tables.with_titles(tables.rows("rank_correlation"))
    return described(
        found,
        f"Does accuracy tell which methods give {words.valid} {words.judged}s? "
        f"Spearman's correlation between accuracy and the {words.valid} share of right "
        "answers, across the methods above, with 95% intervals and a permutation test.",
        {"By": "title"},
        [
            Column("Methods", "methods", count),
            Column(
                "Correlation", lambda row: estimate_cell(row, coefficient, style=_style_of(row))
            ),
            Column("p", "p_value", p_value),
        ],
        footnotes(found.dropna(subset="estimate"), "title"),
    )


def brevity_section(tables: Tables) -> Section | None:
    """The control that writes no trace, beside the compressed methods."""
    compared = [tables.baseline, *tables.about["compressed"]]
    if (
        NO_THINK not in tables.about["methods"]
        or NO_THINK in compared
        or not tables.scale.is_binary
    ):
        return None
    text = (
        f"{NO_THINK} writes no trace and compresses nothing. If brevity alone made a judge "
        f"reject {tables.words.valid} outputs, {NO_THINK} would be wrongly rejected as often as "
        f"the {tables.pool}. It controls for brevity only as far as its length is "
        "like theirs."
    )
    table = _brevity_table(tables).saved_as("brevity")
    return Section("brevity", "A control for brevity", [text, table])


def _brevity_table(tables: Tables) -> DisplayTable:
    """A line for each quantity, and a column for each of the three groups."""
    about, words = tables.about, tables.words
    methods = [tables.baseline, NO_THINK] + ([tables.pool] if about["compressed"] else [])
    columns = []
    for method in methods:
        median = tables.rows("lengths", method=method)["median"].item()
        length = UNDEFINED if math.isnan(median) else count(median)
        cells: dict[str, Cell | str] = {f"Median length in {about['length_unit']}": length}
        if about["graded"]:
            cells["Accuracy"] = estimate_cell(tables.rows("accuracy", method=method).iloc[0])
        for row in tables.rows("rates", method=method).query("estimator != 'human'").itertuples():
            by = f"by {row.judge}" if row.estimator == "judge" else "corrected"
            cells[f"{capitalised(words.rate)}, {by}"] = estimate_cell(row, style=_style_of(row))
        if about["n_labelled"]:
            alarms = tables.rows("agreement", method=method, length_bin=ALL)
            for row in where(alarms, statistic="false_alarm_rate").itertuples():
                cells[f"Wrongly rejected by {row.judge}"] = estimate_cell(row)
        columns.append(cells)
    rows = [[title, *(cells[title] for cells in columns)] for title in columns[0]]
    return DisplayTable("Shares in percent, with 95% intervals.", ["", *methods], rows)


def end_to_end_section(tables: Tables) -> Section | None:
    """Methods that compressed while they wrote, beside the same methods under replay."""
    methods = tables.about["methods"]
    found = [name for name in methods if name.endswith(END_TO_END)]
    if not found or not tables.scale.is_binary:
        return None
    text = (
        f"Methods that end in {END_TO_END} compressed while the trace was being written, so each "
        "wrote a trace of its own. Under replay, all methods continue the same trace. The two are "
        "different experiments, so these methods are on no curve, and are not pooled."
    )
    if alone := [name for name in found if name.removesuffix(END_TO_END) not in methods]:
        text += f" There is no counterpart under replay for {and_list(alone)}."
    table = _end_to_end_table(tables, found).saved_as("end_to_end")
    return Section("end-to-end", "End to end", [text, table])


def _end_to_end_table(tables: Tables, methods: list[str]) -> DisplayTable:
    """Three lines for each method: under replay, end to end, and the difference."""
    words, is_graded = tables.words, tables.about["graded"]
    levels = pd.concat([tables.accuracy, tables.rows("rates")])
    differences = tables.rows("end_to_end")
    differences = differences.assign(estimator=differences.estimator.replace("", "accuracy"))
    lines = []
    for method in methods:
        replayed = method.removesuffix(END_TO_END)
        lines += [
            where(levels, method=replayed).assign(method=replayed, mode="replay"),
            where(levels, method=method).assign(method=replayed, mode="end to end"),
            where(differences, method=method).assign(method=replayed, mode="difference"),
        ]

    def cell(row: Any) -> Cell:
        form = signed_points if row.mode == "difference" else points
        return estimate_cell(row, form, style=_style_of(row))

    group = capitalised(words.rate)
    columns = [Column("Accuracy", cell, estimator="accuracy")] if is_graded else []
    columns += [Column(x.heading, cell, group=group, **x.where) for x in tables.estimator_columns()]
    what = f"Accuracy and {words.rate}" if is_graded else group
    return described(
        pd.concat(lines),
        f"{what} in percent, and end to end less replay in percentage points, with 95% intervals.",
        {"Method": "method", "Mode": "mode"},
        columns,
    )
