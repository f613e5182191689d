"""The summary that opens every form of the report, and its form for a terminal.

Around the findings of `answers.py` stand the concerns, which undermine the whole audit, the
caveats, which could undo a single answer, a line for each judge, and what was studied.
"""

from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from judgekit.calibration.tables.claims import ADVISED_DOUBLE_LABELS
from judgekit.degeneracy import KINDS
from judgekit.records import ALL, COMPRESSED
from judgekit.report.answers import further_findings, main_findings, recommendation, scope_sentence
from judgekit.report.blocks import Answer
from judgekit.report.display import (
    Cell,
    Column,
    DisplayTable,
    Format,
    described,
    estimate_cell,
    named_rows,
    signed_points,
)
from judgekit.report.tables import Tables, where
from judgekit.report.wording import (
    MAIN_CLAIMS,
    TARGET_WORDS,
    UNDEFINED,
    aligned,
    and_list,
    coefficient,
    dollars,
    other_target,
    plain,
    plural,
    points,
    span,
    tally,
    wrapped,
)

MOST_MISSING = 0.05
FEWEST_LABELS = 20  # For each method, on average.
LEAST_ALPHA, FEWEST_DOUBLE_LABELS = 0.667, 10  # The first is Krippendorff's own lowest limit.
LITTLE_NARROWER = 0.9  # Of an interval's present width.
MOST_DEGENERATE = 0.01  # Of some method's outputs.


def terminal_summary(tables: Tables) -> str:
    """The summary as plain text."""
    blocks = [
        wrapped(scope_sentence(tables)),
        "\n".join(wrapped(f"Caution: {text} ({remedy})") for text, remedy in concerns(tables)),
        _answered(in_brief(tables)),
        _judges_as_text(tables),
        _answered(in_detail(tables)),
        _gaps_as_text(tables) if tables.about["has_gaps"] else "",
        "\n".join(wrapped(f"{name}: {text}") for name, text in studied(tables)),
    ]
    blocks.append("\n".join(wrapped(f"Note: {note}") for note in tables.about["notes"]))
    return plain("\n\n".join(filter(None, blocks)))


def _answered(found: list[Answer]) -> str:
    return "\n".join(f"{question}\n{wrapped(text, '  ')}" for question, text in found)


def in_brief(tables: Tables) -> list[Answer]:
    """The main findings, and which judge to trust."""
    advice = recommendation(tables)
    return main_findings(tables) + ([Answer("Which judge?", advice)] if advice else [])


def in_detail(tables: Tables) -> list[Answer]:
    """The further findings, followed by the caveats."""
    return further_findings(tables) + caveats(tables)


class Concern(NamedTuple):
    """Something that undermines the audit, and the command that mends it."""

    text: str
    remedy: str


def concerns(tables: Tables) -> list[Concern]:
    """What undermines this audit: its judges, its labels or its outputs."""
    return [*_of_judges(tables), *_of_labels(tables), *_of_outputs(tables)]


def _of_judges(tables: Tables) -> Iterator[Concern]:
    about, remedy = tables.about, "judgekit judge --retry-failed"
    for judge in tables.failed_judges:
        text = f"The judge {judge} failed: it has no verdict on any of {about['n_audited']:,}"
        yield Concern(
            f"{text} {tables.words.outputs}, and is left out of the claims, tables and figures.",
            remedy,
        )
    lacking = [
        f"{missing:,} ({judge})"
        for judge, missing in about["n_missing"].items()
        if MOST_MISSING * about["n_audited"] < missing < about["n_audited"]
        and judge not in about["trials"]
    ]
    if lacking:
        text = f"Of {about['n_audited']:,} {tables.words.outputs}, verdicts are missing on"
        yield Concern(f"{text} {and_list(lacking)}.", remedy)


def _of_labels(tables: Tables) -> Iterator[Concern]:
    about, words, draw = tables.about, tables.words, "judgekit sample -n N"
    labels, is_partial = about["n_labelled"], about["n_known"] < about["n_audited"]
    if not labels:
        yield Concern(f"None of the {about['n_audited']:,} {words.outputs} has a label.", draw)
        return
    if is_partial and labels < FEWEST_LABELS * len(about["methods"]):
        methods = plural(len(about["methods"]), "method")
        yield Concern(f"{plural(labels, 'label')} for {methods} can decide little.", draw)
    if signs := about["signs_of_selection"]:
        text = (
            f"The labelled outputs do not look like a random sample: {'; and '.join(signs)}. They "
            "cannot correct the judges until it is known how they were chosen."
        )
        yield Concern(text, "--labels-chosen random, by_verdict or by_label")
    elif (
        is_partial and not about["has_design"] and about["settings"]["labels_chosen"] == "by_label"
    ):
        text = (
            f"The {labels:,} labelled outputs were chosen by their own label. If those of each "
            "class are clearer cases than is usual, every corrected figure can be wrong."
        )
        yield Concern(text, draw)
    elif is_partial and not about["has_design"]:
        text = (
            f"No design was given, so the {labels:,} labelled outputs are assumed to be picked at "
            "random, at least within method, length and verdict. If someone picked them by eye, "
            "every corrected figure can be wrong, and a fair judge can look stricter."
        )
        yield Concern(text, f"--design FILE, or {draw}")
    alpha = tables.annotators_alpha
    if alpha is not None and alpha.n >= FEWEST_DOUBLE_LABELS and alpha.estimate < LEAST_ALPHA:
        text = (
            f"The {words.labeller}s agree poorly: alpha is {coefficient(alpha.estimate)} on "
            f"{alpha.n:,} outputs that were labelled twice."
        )
        yield Concern(text, "judgekit label adjudicate")


def _of_outputs(tables: Tables) -> Iterator[Concern]:
    rows = tables.rows("degenerate_outputs")
    counts = rows[list(KINDS)].sum(axis=1)
    if (counts > MOST_DEGENERATE * rows.n).any():
        total, audited = counts[rows.method == ALL].item(), rows.audited[rows.method == ALL].item()
        text = (
            f"{total:,} outputs loop, are empty or never end their thought, and {audited:,} of "
            f"those count among the {tables.words.outputs}."
        )
        yield Concern(text, "judgekit status counts them by method")


def caveats(tables: Tables, with_advice: bool = True) -> list[Answer]:
    """What could undo the findings. `with_advice` adds what to do about each."""
    if not tables.about["n_labelled"]:
        return []
    return [
        *_provisional(tables, with_advice),
        *_other_target(tables, with_advice),
        *_fragile(tables),
        *_annotator_error(tables),
        *_near_label_error(tables, with_advice),
        *_more_labels(tables),
    ]


def _other_target(tables: Tables, with_advice: bool) -> list[Answer]:
    """The claims that are undecided here, but decided for the other target."""
    found = where(tables.analysis.decided_by_other_target, method=COMPRESSED)
    if found.empty:
        return []
    other, verdicts = other_target(tables.about["settings"]["target"]), []
    for (claim, verdict), rows in found.groupby(["claim", "verdict"], sort=False):
        judges = f" for {tables.judges_named(rows.judge)}" if rows.judge.any() else ""
        verdicts.append(f"“{tables.words.claim_titles[claim]}” is {verdict}{judges}")
    text = f"There the labels decide more: {'; '.join(verdicts)}."
    text += f" See --target {other}." if with_advice else ""
    return [Answer(f"And for {TARGET_WORDS[other]}?", text)]


def _near_label_error(tables: Tables, with_advice: bool) -> list[Answer]:
    """The rates that are so low that errors in the labels could explain them."""
    rows = tables.rows("annotator_error", is_near_label_error=True)
    methods = [name for name in rows.method if name in tables.about["methods"]]
    if len(tables.about["methods"]) == 1 and len(rows):
        methods = [f"these {tables.words.outputs}"]
    if not methods or tables.about["n_rechecked"]:
        return []
    errors, labeller = tables.about["label_error"], tables.words.labeller
    basis = "assumed" if errors["assumed"] else "measured"
    text = (
        f"That of {and_list(methods)} is at most twice what {labeller} error alone could give "
        f"({errors['rate']:.0%} of labels, {basis})."
    )
    text += " Recheck them: judgekit label recheck." if with_advice else ""
    return [Answer("Is a low rate real?", text)]


def _annotator_error(tables: Tables) -> list[Answer]:
    """How far the labels' own errors could move the headline figure."""
    is_gap = bool(tables.about["compressed"])
    figure, method = ("gap", COMPRESSED) if is_gap else ("rate", ALL)
    rows = tables.rows("annotator_error", quantity=figure, method=method).dropna(subset="estimate")
    if rows.empty:
        return []
    row, errors = rows.iloc[0], tables.about["label_error"]
    basis = "Too few outputs were labelled twice to measure how many are."
    if row.is_measured:
        basis = (
            f"The {errors['double_labels']:,} outputs that were labelled twice suggest that "
            f"about {errors['rate']:.0%} of single labels are wrong."
        )
    unit = " points" if is_gap else "%"
    text = (
        f"{basis} If up to {row.error_rate:.0%} are wrong, as often one way as the other, the "
        f"true {figure} could be anywhere from {points(row.low, is_gap)} to "
        f"{points(row.high, is_gap)}{unit}."
    )
    return [Answer("What if some labels are wrong?", text)]


def _more_labels(tables: Tables) -> list[Answer]:
    """What more labels would do for the first main question that is undecided."""
    undecided = where(tables.headline_claims(), verdict="undecided").dropna(subset="estimate")
    open_forecasts = tables.forecasts_of(undecided)
    if open_forecasts.empty:
        return []
    first = min(named_rows(open_forecasts), key=lambda row: MAIN_CLAIMS.index(row.claim))
    rows = named_rows(where(open_forecasts, claim=first.claim, judge=first.judge))
    subject = "the corrected gap"
    if first.judge:
        subject = f"the error in the {first.claim.removesuffix('_off')} of {first.judge}"
    now, *later = rows
    text = f"The 95% interval of {subject} is now {points(now.width)} points wide."
    if not later or later[-1].width > LITTLE_NARROWER * now.width:
        text += " More labels would hardly narrow it, and more questions would."
    else:
        widths = [f"{points(row.width)} with {row.labels:,} labels" for row in later]
        text += f" It would be about {and_list(widths)}, which is every output."
    if first.judge and not tables.about["label_error"]["assumed"]:
        text += " The claim also allows for wrong labels, which only more careful labels can mend."
    return [Answer("Would more labels help?", text)]


def _provisional(tables: Tables, with_advice: bool) -> list[Answer]:
    """The verdicts that are not yet safe to publish, and why."""
    labeller, sentences = tables.words.labeller, []
    reasons = {
        "labels due": (
            "drawn outputs still await labels, and a verdict this narrow could come from looking "
            "early",
            "Finish the queue before you cite it.",
        ),
        "waves": (
            "a verdict this narrow could come from looking after each round of labelling",
            "It needs more labels or more questions.",
        ),
        "annotator error": (
            f"{labeller} error, which has not been measured, could explain it",
            f"Have {min(ADVISED_DOUBLE_LABELS, tables.about['n_labelled'])} of the labelled "
            "outputs, picked at random, labelled by a second person.",
        ),
    }
    for cause, (reason, advice) in reasons.items():
        claims = where(tables.headline_claims(), provisional_because=cause).claim.unique()
        if titles := [f"“{tables.words.claim_titles[name]}”" for name in claims]:
            sentences.append(f"Not yet for {and_list(titles)}: {reason}. It is provisional.")
            sentences += [advice] if with_advice else []
    return [Answer("Is this final?", " ".join(sentences))] if sentences else []


def _fragile(tables: Tables) -> list[Answer]:
    """Decided claims that another annotator reverses, or that missing data could undo."""
    rows = tables["sensitivity"]
    rows = rows[(rows.verdict != "") & (rows.quantity != "rate_off")]  # Its headline is `(all)`.
    reported = rows[(rows.check == "as reported") & (rows.verdict != "undecided")]
    both = rows.merge(reported, on=["quantity", "judge"], suffixes=("", "_reported"))
    both = both[both.verdict != both.verdict_reported]
    # One annotator has fewer labels, so it is no news that they decide less.
    changes = named_rows(both[(both.check != "annotator alone") | (both.verdict != "undecided")])
    causes = {
        "annotator alone": f"under one {tables.words.labeller} alone",
        "without rechecks": "without the rechecks",
        "without degenerate outputs": "without the degenerate outputs",
        "missing verdicts": "in the worst case for missing verdicts",
        "skipped labels": "in the worst case for skipped labels",
    }
    sentences = []
    for check, cause in causes.items():
        changed = dict.fromkeys(row.quantity for row in changes if row.check == check)
        if titles := [f"“{tables.words.claim_titles[name]}”" for name in changed]:
            sentences.append(f"{and_list(titles)} would change {cause}.")
    return [Answer("What could change this?", " ".join(sentences))] if sentences else []


def studied(tables: Tables) -> list[Answer]:
    """What was studied, for a reader who has only the report."""
    about, words, facts = tables.about, tables.words, tables.facts
    models = facts.get("judge_models", {})
    judges = [f"{name} ({models[name]})" if name in models else name for name in about["judges"]]
    criterion = f"Whether each {words.judged} is {words.valid}"
    if rubrics := sorted(set(facts.get("rubrics", {}).values())):
        criterion += f", by the rubric {and_list(rubrics)}"
    found = {
        "Models": and_list(about["models"]),
        "Tasks": and_list(about["tasks"]),
        "Methods": _methods(tables),
        "Criterion": criterion,
        "Judges": and_list(judges),
        "Labels": _labels(tables),
    }
    return [Answer(name, f"{text}.") for name, text in found.items() if text]


def _methods(tables: Tables) -> str:
    about = tables.about
    if not about["has_gaps"]:
        return and_list(about["methods"]) if len(about["methods"]) > 1 else ""
    others = [name for name in about["methods"] if name != tables.baseline]
    return f"{and_list(others)}, against {tables.baseline_name}"


def _labels(tables: Tables) -> str:
    about = tables.about
    if not about["n_labelled"]:
        return ""
    how = "assumed to be a random sample within method, length and verdict"
    if about["n_known"] == about["n_audited"]:
        how = f"which cover all the {tables.words.outputs}"
    elif about["has_design"]:
        how = "drawn at random within strata, with known probabilities"
    elif about["signs_of_selection"]:
        how = "which do not look like a random sample"
    elif about["settings"]["labels_chosen"] == "by_label":
        how = f"chosen to hold set numbers of {tables.words.valid} and {tables.words.invalid} ones"
    return f"{about['n_labelled']:,} {tables.words.labels}, {how}"


def scorecard(tables: Tables) -> DisplayTable:
    """A line for each judge, and one for the labels."""
    about, words = tables.about, tables.words
    agreement = tables.rows("agreement", method=ALL, length_bin=ALL)
    form: Format
    if about["compressed"]:
        figures = tables.rows("gaps", method=COMPRESSED, length_controlled=False)
        name, form = "Gap", signed_points
    else:
        figures, name, form = tables.rows("rates", method=ALL), "Rate %", points
    costs, rows = tables.facts.get("costs", {}), list[list[Cell]]()
    for judge in about["judges"]:
        cells = [Cell(UNDEFINED)] * 4 + [Cell("Failed: no verdicts", style="words")]
        if judge not in tables.failed_judges:
            figure = estimate_cell(named_rows(where(figures, judge=judge))[0], form)
            cells = [
                *_agreement_cells(where(agreement, judge=judge)),
                Cell(UNDEFINED, "only tried") if judge in about["trials"] else figure,
                _claims(tables, judge),
            ]
        rows.append([Cell(judge), *cells, Cell(dollars(costs.get(judge)))])
    terms = (
        "Kappa is agreement with the labels beyond chance: 0 is none, and 1 is perfect. A false "
        f"alarm rejects an output that is labelled {words.valid}, and a miss accepts one that is "
        f"labelled {words.invalid}"
    )
    if about["n_labelled"]:
        own = _agreement_cells(tables.rows("annotator_agreement", annotator=ALL))
        fixed = estimate_cell(named_rows(where(figures, estimator="corrected"))[0], form)
        rows.append([Cell("Labels"), *own, fixed._replace(style="corrected"), Cell(""), Cell("")])
        terms += (
            f". The last row scores each {words.labeller} against the others, where outputs were "
            "labelled twice, and has the corrected figure"
        )
    header = ["Judge", "Kappa", "False alarms %", "Misses %", name, "Claims", "Cost"]
    if all(cost is None for cost in costs.values()):
        header, rows = header[:-1], [row[:-1] for row in rows]
    return DisplayTable("Each judge, with 95% intervals.", header, rows, footnotes=[terms])


def _agreement_cells(rows: pd.DataFrame) -> list[Cell]:
    """Kappa, false alarms and misses, from one rater's rows of agreement."""
    if rows.empty:
        return [Cell(UNDEFINED)] * 3
    by_name = {row.statistic: row for row in named_rows(rows)}
    return [
        estimate_cell(by_name["kappa"], coefficient),
        estimate_cell(by_name["false_alarm_rate"], points),
        estimate_cell(by_name["miss_rate"], points),
    ]


def _claims(tables: Tables, judge: str) -> Cell:
    """The claims that hold of a judge, and a count of the others."""
    claims = where(tables.headline_claims(), judge=judge)
    found = [
        tables.words.claim_titles[row.claim] + (" (provisional)" if row.provisional else "")
        for row in named_rows(where(claims, verdict="yes"))
    ]
    rest = ", ".join(tally(claims.verdict, among=("no", "undecided")))
    return Cell("; ".join(found), rest, style="words yes") if found else Cell(rest, style="words")


def _judges_as_text(tables: Tables) -> str:
    """The scorecard without the claims, which would not fit and follow as sentences."""
    table = scorecard(tables)
    others = [name for name in table.header if name not in ("Judge", "Kappa", "Claims")]
    rows = [["Judge", "Kappa", "95% interval", *others]]
    for row in table.cells:
        cells = dict(zip(table.header, row, strict=True))
        judge, kappa = cells["Judge"].text, cells["Kappa"]
        name = f"{judge} (failed)" if judge in tables.failed_judges else judge
        rows.append([name, kappa.text, kappa.detail, *(cells[other].text for other in others)])
    return aligned(rows)


def _gaps_as_text(tables: Tables) -> str:
    """Each method's corrected gap, beside the range of the judges' gaps."""
    gaps = tables.without_trials(tables.rows("gaps", length_controlled=False))
    by_judges = dict(list(where(gaps, estimator="judge").groupby("method").estimate))
    columns = [
        Column("judges", lambda row: span(by_judges.get(row.method, []), signed_points)),
        Column("corrected", "estimate", signed_points),
        Column("95% interval", lambda row: estimate_cell(row, signed_points).detail),
    ]
    corrected = where(gaps, estimator="corrected")
    return described(corrected, "", {"Gap in points": "method"}, columns).as_text()
