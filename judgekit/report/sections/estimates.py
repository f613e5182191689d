"""The sections on the main estimates: claims, rates and gaps, length, and sensitivity."""

import math
from functools import partial
from typing import Any

import pandas as pd
from markupsafe import Markup

from judgekit.records import ALL, COMPRESSED
from judgekit.report import figures
from judgekit.report.blocks import (
    Block,
    Heading,
    Plot,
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
    grouped,
    signed_points,
)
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


def claims_section(tables: Tables) -> Section:
    """The claims about each judge, what it is worth, and what more labels would buy."""
    text = Markup(
        "A <b>false alarm</b> rejects an output that is labelled {0.valid}; a <b>miss</b> accepts "
        "one that is labelled {0.invalid}. “Undecided” means that the data allow both answers."
    ).format(tables.words)
    main, *second_tier = claims_tables(tables)
    shown = [main.saved_as("main_claims"), *(table.saved_as("claims") for table in second_tier)]
    shown += [value_table(tables), _forecast_table(tables)]
    if not tables.about["has_gaps"]:
        return Section("claims", "Claims", [text, *shown])
    if tables.about["compressed"]:
        text += f" In the tables, “(compressed)” pools {and_list(tables.about['compressed'])}."
    by_method = folded(
        "Claims for each method",
        _claims_by_method(tables, "The main questions", is_main=True),
        _claims_by_method(tables, "Further claims", is_main=False),
    )
    return Section("claims", "Claims", [text, *shown, _other_target_table(tables), *by_method])


def claims_tables(tables: Tables, model: str = ALL, task: str = ALL) -> list[DisplayTable]:
    """Each judge's verdicts on the main questions, and then on the second tier if there is one."""
    words, titles, has_gaps = tables.words, tables.words.claim_titles, tables.about["has_gaps"]
    claims = tables.headline_claims(model, task)

    def table(caption: str, names: list[str], misses: dict[str, str]) -> DisplayTable:
        rows = claims[claims.claim.isin(names)]
        columns = [Column(titles[name], _claim_cell, claim=name) for name in names]
        columns += [Column(f"Misses {on}", _miss_cell, claim=name) for name, on in misses.items()]
        titled = rows.assign(title=[f"“{titles[name]}”" for name in rows.claim])
        is_shown = rows.estimate.notna() | (rows.verdict != "undecided")
        remarks = footnotes(titled[is_shown], "judge", "title")
        return described(rows, caption, {"Judge": "judge"}, columns, remarks)

    caption = "Each judge's figure less the corrected one, in percentage points."
    found = [table(caption, ["rate_off", "gap_off"] if has_gaps else ["rate_off"], {})]
    on_short = {"stricter_on_short": "on short"}
    if has_gaps:
        caption = (
            f"Further claims, for the {words.group} methods together. The first two "
            "show the percent by which correction shrinks the judge's gap. The next two show the "
            "excess of false alarms in percentage points, and the last two the same for misses."
        )
        misses = {"stricter_on_compressed": words.on_the_group} | on_short
        found.append(table(caption, ["gap_overstated", "gap_understated", *misses], misses))
    elif tables.about["length_unit"] != "none":
        caption = "The excess of false alarms on short outputs in points, and the same for misses."
        found.append(table(caption, ["stricter_on_short"], on_short))
    return found


def value_table(tables: Tables) -> DisplayTable:
    """Each judge's recommendation, and the labels that it saves."""
    values = tables["judge_value"].dropna(subset="efficiency")
    return described(
        values,
        "What each judge is worth. Used alone in the correction, it narrows the part of the "
        "interval that is due to the labels as much as this many more labels would.",
        {"Judge": "judge"},
        [
            Column("Recommendation", lambda row: Cell(row.recommendation, style="words")),
            Column("Narrows by", "narrowing", _whole_percent),
            Column("Labels saved", "labels_saved", count),
        ],
        footnotes(values, "judge"),
    )


def _claim_cell(row: Any) -> Cell:
    """A claim's verdict, with its estimate and interval underneath."""
    cell = estimate_cell(row, signed_points)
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
        "The width to expect of each undecided claim's 95% interval, in points, from the present "
        "number of labels up to one for every output. Only more questions would narrow it further.",
        {"Claim": "title", "Judge": "judge"},
        [Column(f"{n:,} labels", "width", points, labels=n) for n in rows.labels.unique()],
    )


def _other_target_table(tables: Tables) -> DisplayTable:
    found = tables.analysis.decided_by_other_target
    if len(tables.about["compressed"]) == 1:
        found = found[found.method != COMPRESSED]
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
    claims = claims[~claims.method.isin([COMPRESSED, ALL]) & claims.claim.isin(titles)]
    # The two claims about the corrected gap belong to no judge, so each judge's line has them.
    repeated = [where(claims, judge="").assign(judge=judge) for judge in tables.judges]
    return described(
        pd.concat([claims[claims.judge != ""], *repeated]),
        f"{subject}, for single methods. The intervals are adjusted for the number of methods.",
        {"Method": "method", "Judge": "judge"},
        [Column(title, _claim_cell, claim=name) for name, title in titles.items()],
    )


def rates_section(tables: Tables) -> Section:
    """Rates and gaps by every estimator."""
    blocks: list[Block] = [rates_table(tables).saved_as("rates")]
    has_gaps = tables.about["has_gaps"]
    if has_gaps:
        blocks.append(gaps_table(tables, controlled=False).saved_as("gaps"))
    if has_gaps and tables.methods_whose_matched_gap_differs():
        blocks += [WHY_MATCHED, gaps_table(tables, False, matched=True).saved_as("matched_gaps")]
        at_equal_length = gaps_table(tables, controlled=True, matched=True)
        blocks += folded("The same questions at equal length", at_equal_length)
    if tables.about["n_labelled"]:
        blocks.append(
            f"“{tables.words.labels_alone}” is an estimate in which each label is weighted for the "
            "outputs that it stands for. It is not the plain share of the labels."
        )
    if tables.about["graded"]:
        blocks += folded("Accuracy, and RWAC among all outputs", _rwac_table(tables))
    return Section("rates", "Rates and gaps" if has_gaps else "Rates", blocks)


def rates_table(tables: Tables, model: str = ALL, task: str = ALL) -> DisplayTable:
    """Each method's rate by each judge, by the labels alone, and corrected."""
    words, rates = tables.words, tables.rows("rates", model, task)
    columns = [
        Column(capitalised(words.outputs), "n", count, estimator="corrected"),
        Column("Labelled", "n_human", count, estimator="corrected"),
        *tables.estimator_columns(),
    ]
    caption = f"{capitalised(words.rate)} in percent, with 95% intervals."
    remarks = _remarks(rates)
    ranges = tables.rows("annotator_error", model, task, quantity="rate").dropna(subset="estimate")
    if len(ranges):
        rates = pd.concat([rates, ranges.assign(estimator="annotator_error", judge="")])
        columns.append(Column("If labels err", _range_cell, estimator="annotator_error"))
        basis = "as double labels allow" if ranges.is_measured.all() else "which is not measured"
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
    columns += tables.estimator_columns(signed_points)
    caption = (
        f"Gap in {tables.words.rate} to {tables.baseline_name}"
        f"{' on the questions that both got right' if matched else ''}"
        f"{' at equal length' if controlled else ''}, in percentage points, with 95% intervals."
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
    caption = f"Accuracy, and RWAC ({tables.words.rwac}), in percent of all outputs."
    return described(rows, caption, {"Method": "method"}, columns)


def length_section(tables: Tables) -> Section:
    """The outputs' lengths, the gap at equal length, and the binned test."""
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
        tests[(tests.method == COMPRESSED) == pooled],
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
    if not tables.about["has_gaps"]:
        return None if isinstance(missing, str) else Section("sensitivity", "Missing", [missing])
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
    caption = "The pooled gap and the claims under other choices. Claims count judges."
    return DisplayTable(caption, [*header, *titles.values()], rows, key_columns=2)


def _verdicts_cell(verdicts: list[str]) -> Cell:
    if len(set(verdicts)) == 1:
        return Cell(verdicts[0], style=verdicts[0])
    tallies = tally(verdicts)
    return Cell("".join(tallies[:1]), ", ".join(tallies[1:]))


def _missing_table(tables: Tables) -> DisplayTable:
    words = tables.words
    return described(
        tables.rows("missing"),
        f"Missing verdicts and skipped labels, with the {words.rate} in percent if all were "
        f"{words.valid} and if all were {words.invalid}.",
        {"Method": "method"},
        [
            *tables.judge_columns(_missing_cell),
            Column(f"Skipped by {words.labeller}s", _missing_cell, estimator="human"),
        ],
    )


def _missing_cell(row: Any) -> Cell:
    worst_cases = f"{points(row.low)} to {points(row.high)}" if row.missing else ""
    return Cell(count(row.missing), worst_cases)
