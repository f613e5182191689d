"""The sections on the main estimates: claims, rates and gaps, length, and sensitivity."""

import math
from functools import partial
from typing import Any

import pandas as pd

from judgekit.records import ALL
from judgekit.report import figures
from judgekit.report.blocks import (
    Block,
    Folded,
    Heading,
    Plot,
    Section,
    Template,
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
    grouped,
    signed_points,
)
from judgekit.report.summary import in_detail
from judgekit.report.tables import Tables, where
from judgekit.report.wording import (
    MAIN_CLAIMS,
    TARGET_WORDS,
    UNDEFINED,
    WHY_MATCHED,
    and_list,
    capitalised,
    coefficient,
    count,
    other_target,
    p_value,
    points,
    span,
    tally,
)

_OFF = ("rate_off", "gap_off")


def claims_section(tables: Tables) -> Section | None:
    """The claims about each judge, what it is worth, and what more labels would buy."""
    about = tables.about
    answers = Template("answers.html", {"answers": in_detail(tables)})
    if not about["n_labelled"]:
        section = Section("claims", "Findings in detail", [answers], link="Findings")
        return section if in_detail(tables) else None
    text = (
        "“Undecided” means that the labels allow both answers. The intervals are at 95%. A “no” is "
        "a one-sided test of each limit, so it rests on the slightly narrower interval at 90%."
    )
    if len(about["compressed"]) > 1:
        text += f" The {tables.pool} are {and_list(about['compressed'])}."
    main, *second_tier = claims_tables(tables)
    shown = [main.saved_as("main_claims"), *(table.saved_as("claims") for table in second_tier)]
    shown += [value_table(tables), _replacement_table(tables), _forecast_table(tables)]
    shown += [_other_target_table(tables)] if about["has_gaps"] else []
    blocks: list[Block] = [answers, Folded("Every verdict, with its interval", [text, *shown])]
    if len(about["methods"]) > 1:
        blocks += folded(
            "Verdicts for each method",
            _claims_by_method(tables, "The main questions", is_main=True),
            _claims_by_method(tables, "Further claims", is_main=False),
        )
    return Section("claims", "Findings in detail", blocks, link="Findings")


def claims_tables(tables: Tables, model: str = ALL, task: str = ALL) -> list[DisplayTable]:
    """Each judge's verdicts on the main questions, and then on the second tier if there is one."""
    words, titles, has_gaps = tables.words, tables.words.claim_titles, tables.about["has_gaps"]
    claims = tables.headline_claims(model, task)

    def table(caption: str, names: list[str]) -> DisplayTable:
        rows = claims[claims.claim.isin(names)]
        names = [name for name in names if name in set(rows.claim)]
        columns = [Column(titles[name], partial(_claim_cell, tables), claim=name) for name in names]
        for name in names if tables.scale.is_binary else ():
            if name.startswith("stricter"):
                heading = titles[name].replace("Stricter", "Wrongly accepts more")
                columns.append(Column(heading, _miss_cell, claim=name))
        titled = rows.assign(title=[f"“{titles[name]}”" for name in rows.claim])
        is_shown = rows.estimate.notna() | (rows.verdict != "undecided")
        remarks = footnotes(titled[is_shown], "judge", "title")
        return described(rows, caption, {"Judge": "judge"}, columns, remarks)

    main = table(f"Each judge's figure less the corrected one, in {words.unit}.", list(_OFF))
    captions, names = [], []
    if has_gaps:
        captions.append("The verdicts on the gap show the percent by which correction shrinks it.")
        names += ["gap_overstated", "gap_understated", "stricter_on_compressed"]
    if tables.about["length_unit"] != "none":
        excess = "how much more often the judge wrongly rejects there"
        if not tables.scale.is_binary:
            excess = "how much more than the labels the judge favours long outputs"
        captions.append(f"A verdict on strictness shows {excess}, in {words.unit}.")
        names.append("stricter_on_short")
    return [main, table(" ".join(captions), names)] if names else [main]


def value_table(tables: Tables) -> DisplayTable:
    """Each judge's recommendation, and the labels that it saves."""
    values = tables["judge_value"].dropna(subset="efficiency")
    return described(
        values,
        "What each judge is worth in the correction. Its verdicts narrow the uncertainty that "
        "comes from the labels, by as much as some further labels would.",
        {"Judge": "judge"},
        [
            Column("Recommendation", lambda row: Cell(row.recommendation, style="words")),
            Column("Narrows by", "narrowing", _whole_percent),
            Column("Labels saved", "labels_saved", count),
        ],
        footnotes(values, "judge"),
    )


def _replacement_table(tables: Tables) -> DisplayTable:
    rows = tables.rows("replacement").dropna(subset="winning_rate")
    return described(
        rows,
        "The alt-test of whether a judge can replace the annotators, with a margin of "
        f"{tables.about['settings']['replacement_margin']:g}. A judge passes if it could replace "
        "half of them.",
        {"Judge": "judge"},
        [
            Column("Verdict", "verdict"),
            Column("Annotators that it could replace", "winning_rate", _whole_percent),
            Column("As good as an annotator on", "advantage_probability", _whole_percent),
        ],
        footnotes(rows, "judge"),
    )


def _claim_cell(tables: Tables, row: Any) -> Cell:
    """A claim's verdict, with its estimate and interval underneath."""
    is_a_share = row.claim in ("gap_overstated", "gap_understated")
    cell = estimate_cell(row, signed_points if is_a_share else tables.words.signed)
    verdict = f"{row.verdict} (provisional)" if row.provisional else row.verdict
    if not cell.detail:
        style = cell.style if row.verdict == "undecided" else row.verdict
        return Cell(verdict, UNDEFINED, cell.note, style)
    return Cell(verdict, f"{cell.text} {cell.detail}", row.note, row.verdict)


def _miss_cell(row: Any) -> Cell:
    return estimate_cell(row, signed_points, "miss_")._replace(note="")


def _forecast_table(tables: Tables) -> DisplayTable:
    """How wide the interval of each undecided main claim would be with more labels."""
    rows = tables.forecasts_of(where(tables.headline_claims(), verdict="undecided"))
    return described(
        rows.assign(title=rows.claim.map(tables.words.claim_titles)),
        f"How wide each undecided claim's 95% interval would be with more labels, in "
        f"{tables.words.unit}. In the last column every output is labelled.",
        {"Claim": "title", "Judge": "judge"},
        [
            Column(f"{n:,} labelled", "width", tables.words.number, labels=n)
            for n in rows.labels.unique()
        ],
    )


def _other_target_table(tables: Tables) -> DisplayTable:
    found = tables.decided_by_other_target
    if len(tables.about["compressed"]) == 1:
        found = found[found.method != tables.pool]
    own = tables.about["settings"]["target"]
    return described(
        found.assign(title=found.claim.map(tables.words.claim_titles)),
        f"Claims that are undecided for {TARGET_WORDS[own]}, but decided for "
        f"{TARGET_WORDS[other_target(own)]} (--target {other_target(own)}).",
        {"Method": "method", "Claim": "title", "Judge": "judge"},
        [Column("Verdict", lambda row: Cell(row.verdict, style=row.verdict))],
    )


def _claims_by_method(tables: Tables, subject: str, is_main: bool) -> DisplayTable:
    claims, titles = tables.rows("claims"), tables.words.claim_titles
    titles = {name: title for name, title in titles.items() if (name in MAIN_CLAIMS) == is_main}
    claims = claims[~claims.method.isin([tables.pool, ALL]) & claims.claim.isin(titles)]
    # The two claims about the corrected gap belong to no judge, so each judge's line has them.
    repeated = [where(claims, judge="").assign(judge=judge) for judge in tables.judges]
    return described(
        pd.concat([claims[claims.judge != ""], *repeated]),
        f"{subject}, for single methods. The intervals are adjusted for the number of methods.",
        {"Method": "method", "Judge": "judge"},
        [
            Column(title, partial(_claim_cell, tables), claim=name)
            for name, title in titles.items()
            if name in set(claims.claim)
        ],
    )


def rates_section(tables: Tables) -> Section | None:
    """Rates and gaps by every estimator, unless the leaderboard has said it all."""
    has_gaps, scale = tables.about["has_gaps"], tables.scale
    is_ranked = len(tables.about["methods"]) > 1
    if not has_gaps and (scale.is_pairwise or (scale.is_graded and is_ranked)):
        return None
    blocks: list[Block] = [rates_table(tables).saved_as("rates")]
    if has_gaps:
        blocks.append(gaps_table(tables, controlled=False).saved_as("gaps"))
    if has_gaps and tables.methods_whose_matched_gap_differs():
        blocks += [WHY_MATCHED, gaps_table(tables, False, matched=True).saved_as("matched_gaps")]
        at_equal_length = gaps_table(tables, controlled=True, matched=True)
        blocks += folded("The same questions at equal length", at_equal_length)
    if tables.about["n_labelled"] and not tables.words.is_census:
        blocks.append(
            f"“{tables.words.labels_alone}” uses no verdict. It weights each label by the number "
            "of outputs that it represents, so it can differ from the plain mean of the labels."
        )
    if tables.about["graded"] and scale.is_binary:
        blocks += folded("Accuracy, and the same among all outputs", _rwac_table(tables))
    title = "Mean grades" if scale.is_graded else "Rates"
    return Section("rates", f"{title} and gaps" if has_gaps else title, blocks)


def rates_table(tables: Tables, model: str = ALL, task: str = ALL) -> DisplayTable:
    """Each method's rate by each judge, by the labels alone, and corrected."""
    words, rates = tables.words, tables.rows("rates", model, task)
    columns = [
        Column(capitalised(words.outputs), "n", count, estimator="corrected"),
        Column(words.labelled, "n_human", count, estimator="corrected"),
        *tables.estimator_columns(),
    ]
    caption = f"{capitalised(words.rate_heading)}, with 95% intervals. {words.definition}".strip()
    if tables.scale.is_pairwise and len(tables.about["methods"]) > 1:
        rates = rates[rates.method != ALL]
    remarks = _remarks(rates)
    ranges = tables.rows("annotator_error", model, task, quantity="rate").dropna(subset="estimate")
    if len(ranges):
        rates = pd.concat([rates, ranges.assign(estimator="annotator_error", judge="")])
        columns.append(Column("If labels err", _range_cell, estimator="annotator_error"))
        basis = "as the double labels allow" if ranges.is_measured.all() else "which is a guess"
        caption += (
            " The last column holds the true rate if up to "
            f"{ranges.error_rate.max():.0%} of labels are wrong, {basis}."
        )
    return described(rates, caption, {"Method": "method"}, columns, remarks)


def _range_cell(row: Any) -> str:
    return f"{points(row.low)} to {points(row.high)}"


def gaps_table(
    tables: Tables, controlled: bool, model: str = ALL, task: str = ALL, matched: bool = False
) -> DisplayTable:
    """Each method's gap to the baseline, by every estimator.

    Args:
        controlled: Whether the gaps are those at equal length.
        matched: Whether only the questions count that both sides got right.
    """
    name = "matched_gaps" if matched else "gaps"
    gaps = tables.rows(name, model, task, length_controlled=controlled)
    columns = [Column("Overlap", "overlap", _whole_percent)] if controlled else []
    if tables.scale.is_pairwise:
        columns = []
    columns += tables.estimator_columns(tables.words.signed)
    caption = (
        f"Gap in {tables.words.rate} to {tables.baseline_name}"
        f"{' on the questions that both got right' if matched else ''}"
        f"{' at equal length' if controlled else ''}, in {tables.words.unit}, with 95% intervals."
    )
    return described(gaps, caption, {"Method": "method"}, columns, _remarks(gaps))


def _whole_percent(share: float) -> str:
    return UNDEFINED if math.isnan(share) else f"{share:.0%}"


def _remarks(rows: pd.DataFrame) -> list[str]:
    """Footnotes on the judges' estimates, and then on those that use the labels."""
    known = rows.dropna(subset="estimate")
    of_judges = footnotes(known[known.judge != ""], "judge", "method")
    return list(dict.fromkeys(of_judges + footnotes(known[known.judge == ""], "method")))


def _rwac_table(tables: Tables) -> DisplayTable:
    columns = [
        Column("Outputs", "n", count, estimator="accuracy"),
        Column("Accuracy", estimate(), estimator="accuracy"),
        *tables.estimator_columns(),
    ]
    rows = pd.concat([tables.rows("rwac"), tables.accuracy])
    words = tables.words
    flawed = f"right answers with an {words.invalid} {words.judged}"
    if words.judged != "chain":
        flawed = f"right but {words.invalid} answers"
    caption = f"Accuracy, and {flawed}, in percent of all outputs."
    return described(rows, caption, {"Method": "method"}, columns)


def length_section(tables: Tables) -> Section | None:
    """The outputs' lengths, the gap at equal length, and the binned test."""
    if tables.about["length_unit"] == "none" or tables.scale.is_pairwise:
        return None
    caption = (
        f"Lengths of the {tables.words.outputs}: the median, the middle half and the middle 90%. "
        "Dotted lines divide the bins."
    )
    blocks: list[Block] = [
        "A method can shorten an output and break it at once, so a smaller gap at equal length "
        "is no proof that a judge is biased. Overlap is the share of the two length distributions "
        "that is common to both.",
        Plot(
            "lengths",
            partial(figures.draw_length, tables),
            "The spread of lengths under each method",
            caption,
        ),
        gaps_table(tables, controlled=True).saved_as("gaps_at_equal_length"),
    ]
    if tables.scale.is_binary:
        blocks += [
            Heading("The binned test"),
            "Bins do not fully control for length, and this test takes outputs as independent. "
            "No claim rests on it.",
            _binned_table(tables, pooled=True),
            *folded("The binned test for each method", _binned_table(tables, pooled=False)),
        ]
    return Section("length", "Length and its overlap", blocks, link="Length")


def _binned_table(tables: Tables, pooled: bool) -> DisplayTable:
    tests = tables.rows("binned_test").rename(columns={"odds_ratio": "estimate"})
    return described(
        tests[(tests.method == tables.pool) == pooled],
        "Cochran-Mantel-Haenszel test of the judges' verdicts, within bins of length, final "
        "correctness, model and task. An odds ratio over 1 means more rejections than "
        "the baseline.",
        {"Method": "method", "Judge": "judge"},
        [
            Column("Length bins", "bins"),
            Column("Odds ratio", estimate(coefficient)),
            Column("p", "p_value", p_value),
        ],
    )


def sensitivity_section(tables: Tables) -> Section | None:
    """The headline under other choices, and the verdicts and labels that are missing."""
    missing: Block = "No verdict is missing and no label was skipped."
    if tables.failed_judges:
        missing = "No label was skipped, and only a judge that failed lacks verdicts."
    if tables.rows("missing").missing.any():
        missing = _missing_table(tables)
    if tables["sensitivity"].empty or not tables.about["has_gaps"]:
        section = Section("sensitivity", "Missing verdicts and labels", [missing], link="Missing")
        return None if isinstance(missing, str) else section
    return Section("sensitivity", "Sensitivity", [sensitivity_table(tables), missing])


def sensitivity_table(tables: Tables) -> DisplayTable:
    """The pooled gap and the claims under each check. A cell sums up all the judges."""
    titles, rows = tables.words.claim_titles, []
    del titles["rate_off"]  # The checks concern the gap.
    for (check, setting), found in grouped(tables.rows("sensitivity"), "check", "setting"):
        gaps = [row for row in found if row.quantity == "gap" and row.estimator == "judge"]
        judges = [row.estimate for row in gaps if row.judge not in tables.about["trials"]]
        corrected = [
            estimate_cell(row, signed_points, style="corrected")
            for row in found
            if row.estimator == "corrected"
        ]
        claims = [_verdicts_cell([x.verdict for x in found if x.quantity == one]) for one in titles]
        name = f"{tables.words.labeller} alone" if check == "annotator alone" else check
        rows.append([capitalised(name), setting, span(judges, signed_points), *corrected, *claims])
    header = ["Check", "Setting", "Judges' gap", "Corrected gap", "At equal length"]
    caption = (
        "The pooled gap and the verdicts under other choices. Where judges differ, a cell counts "
        "those with each verdict."
    )
    return DisplayTable(caption, [*header, *titles.values()], rows, key_columns=2)


def _verdicts_cell(verdicts: list[str]) -> Cell:
    if len(set(verdicts)) == 1:
        return Cell(verdicts[0], style=verdicts[0])
    tallies = tally(verdicts)
    return Cell("".join(tallies[:1]), ", ".join(tallies[1:]))


def _missing_table(tables: Tables) -> DisplayTable:
    words = tables.words

    def cell(row: Any) -> Cell:
        worst_cases = f"{words.number(row.low)} to {words.number(row.high)}"
        return Cell(count(row.missing), worst_cases if row.missing else "")

    return described(
        tables.rows("missing"),
        "The number of missing verdicts and skipped labels. Under each is the range in which they "
        f"leave the {words.rate_heading}.",
        {"Method": "method"},
        [
            *tables.judge_columns(cell),
            Column(f"Skipped by {words.people}", cell, estimator="human"),
        ],
    )
