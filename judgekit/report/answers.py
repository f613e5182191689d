"""What the audit found out about the methods, and its further findings, in plain sentences."""

import math
from typing import Any

import pandas as pd

from judgekit.calibration.stats.logistic import MIN_OVERLAP
from judgekit.records import ALL
from judgekit.report import judges
from judgekit.report.blocks import Answer
from judgekit.report.display import named_rows
from judgekit.report.judges import reason_for
from judgekit.report.tables import Tables, where
from judgekit.report.wording import and_list, coefficient, in_words

MOST_NAMED = 5  # Methods in one sentence.


def scope_sentence(tables: Tables) -> str:
    """What was audited."""
    about, words = tables.about, tables.words
    n_judges = len(about["judges"]) - len(tables.failed_judges)
    raters = f"{in_words(n_judges)} judge{'s' if n_judges > 1 else ''}"
    labels = f"there are {labels_phrase(tables)}" if about["n_labelled"] else "none has a label yet"
    covered = f"The audit covers {audited_phrase(tables)}."
    text = f"{covered} They were {words.rated} by {raters}, and {labels}."
    if about["settings"]["target"] == "these_outputs":
        text += " The intervals are for these outputs alone, and do not apply to other questions."
    return text


def audited_phrase(tables: Tables) -> str:
    about = tables.about
    phrase = f"{about['n_audited']:,} {tables.words.outputs}"
    if about["graded"]:
        phrase = f"the {phrase} among {about['n_outputs']:,} outputs"
    if tables.scale.is_pairwise:
        phrase += " of outputs"
    n_methods = len(about["methods"])
    return f"{phrase} from {in_words(n_methods)} methods" if n_methods > 1 else phrase


def labels_phrase(tables: Tables) -> str:
    """As in `1,339 human labels on all 450 of them`, which tells labels from labelled outputs."""
    about = tables.about
    number = f"{about['n_labels']:,} " if about["n_labels"] > about["n_labelled"] else ""
    every = "all " if about["n_labelled"] == about["n_audited"] else ""
    return f"{number}{tables.words.labels} on {every}{about['n_labelled']:,} of them"


def main_result(tables: Tables) -> Answer:
    """The gap if there is a baseline, or else the best method, or else the one method's figure."""
    about, words = tables.about, tables.words
    if about["compressed"]:
        question, (lead, text) = "Is there a gap?", _gap(tables)
    elif len(about["methods"]) > 1:
        question, (lead, text) = "Which method is the best?", best_method(tables)
    elif tables.scale.is_pairwise:
        question = "What was compared?"
        lead = "The pairs name no systems, so this audit tests the judges and ranks nothing."
        text = ""
    else:
        question, (lead, text) = f"What is the {words.rate}?", _rate(tables)
    return Answer(question, text, lead)


def _basis(tables: Tables, figure: str) -> str:
    """What a corrected figure rests on. `figure` is a subject with its verb, as `This gap is`."""
    about, words = tables.about, tables.words
    if about["n_known"] == about["n_audited"]:
        return (
            f"{figure} measured with {words.labels} on all the {words.outputs}, and not by a judge."
        )
    whose = "judge's" if len(tables.judges) == 1 else "judges'"
    return (
        f"{figure} estimated from the {whose} verdicts, and then corrected with {words.labels} on "
        f"{about['n_labelled']:,} of the {words.outputs}."
    )


def _uncorrected(tables: Tables, corrected: pd.DataFrame, figure: str) -> str:
    if not tables.about["n_labelled"]:
        return f"No label has checked or corrected that {figure}."
    return (
        f"There is no corrected {figure}, because {reason_for(corrected) or 'labels are lacking'}."
    )


def _signed(tables: Tables, row: Any) -> str:
    """As in `+26.7 percentage points (95% interval +21.0 to +32.1)`."""
    signed, unit = tables.words.signed, tables.words.unit
    return f"{signed(row.estimate)} {unit} (95% interval {signed(row.low)} to {signed(row.high)})"


def _gap(tables: Tables) -> tuple[str, str]:
    words, pool, baseline = tables.words, tables.pooled_name, tables.baseline_name
    rows = tables.rows("gaps", method=tables.pool, length_controlled=False)
    corrected = where(rows, estimator="corrected")
    if corrected.estimate.isna().all():
        text = _uncorrected(tables, corrected, "gap")
        singles = tables.rows("gaps", estimator="corrected", length_controlled=False)
        if known := list(singles.dropna(subset="estimate").method):
            text += f" There is one for {and_list(known)}."
        lead = by_the_judges(tables, rows, f"the gap between {pool} and {baseline}", True)
        meaning = f"A gap is positive where the {words.measure} is higher than the baseline's."
        return lead, f"{meaning} {text}"

    (row,), (claim,) = map(named_rows, (corrected, tables.headline("gap_exists")))
    sign, way = (-1, "lower") if row.estimate < 0 else (1, "higher")
    low, high = map(words.number, sorted([sign * row.low, sign * row.high]))
    finding = (
        f"The {words.measure} is {way} for {pool} than for the baseline, {baseline}, by "
        f"{words.amount(abs(row.estimate))} (95% interval {low} to {high})."
    )
    sentences = [_basis(tables, "This gap is")]
    estimate = f"The {words.measure} differs from the baseline's by {_signed(tables, row)}."
    if claim.verdict == "no":
        margin = tables.analysis.settings.main_margin
        if max(-row.low, row.high) > margin * tables.scale.span:
            estimate += " The limit rests on the 90% interval, as a test of equivalence does."
        sentences.insert(0, estimate)
        finding = f"Any gap between {pool} and {baseline} is under {words.margin(margin)}."
    elif claim.verdict == "undecided":
        sentences.insert(0, estimate)
        finding = f"The labels cannot tell whether there is a gap between {pool} and {baseline}."
    else:
        sentences += _for_single_methods(tables, sign)
        if length_may_explain_the_gap(tables):
            (row,) = named_rows(tables.headline("gap_at_equal_length"))
            sentences.append(
                f"Length may explain much of it, since among outputs of equal length the gap is "
                f"{_signed(tables, row)}."
            )
        elif apart := _without_overlap(tables):
            sentences.append(
                f"The outputs of {_some(apart, 'and')} differ so much from the baseline's in "
                "length that an effect of length cannot be ruled out."
            )
    if claim.provisional:
        sentences.insert(0, "That finding is provisional until more labels confirm it.")
    return finding, " ".join(sentences)


def _for_single_methods(tables: Tables, sign: int) -> list[str]:
    """A pooled gap must not pass for a gap of every method in the pool."""
    pooled = tables.about["compressed"]
    rows = tables.rows("claims", claim="gap_exists", verdict="yes")
    shown = list(rows.method[rows.method.isin(pooled) & (sign * rows.estimate > 0)])
    if len(pooled) < 2 or len(shown) == len(pooled):
        return []
    if not shown:
        return ["The labels do not establish it for any single method."]
    way = "higher" if sign > 0 else "lower"  # Another method may differ in the opposite direction.
    return [
        f"Method by method, the {tables.words.rate} is significantly {way} only for "
        f"{_some(shown, 'and')}, after adjusting for multiple comparisons."
    ]


def length_may_explain_the_gap(tables: Tables) -> bool:
    """Whether over half of a clear gap goes at equal length, and what is left is not clear.

    At equal length, methods weigh by how much their lengths overlap with the baseline's. The plain
    gaps are weighted alike here, or a mere change in the mix of methods would pass for length.
    """
    plain, controlled = map(tables.headline, ("gap_exists", "gap_at_equal_length"))
    if plain.verdict.item() != "yes" or controlled.verdict.item() == "yes":
        return False
    if _without_overlap(tables):
        return False
    overlaps = _single_gaps(tables, length_controlled=True).overlap.fillna(1)  # Pairs have none.
    gaps = _single_gaps(tables, length_controlled=False).estimate
    whole, left = plain.estimate.item(), controlled.estimate.item()
    of_the_same_mix = (gaps * overlaps).sum(skipna=False) / overlaps.sum()
    return bool(left / whole < 0.5 and (of_the_same_mix - left) / whole > 0.5)


def _single_gaps(tables: Tables, length_controlled: bool) -> pd.DataFrame:
    """The corrected gaps of the pooled methods, by method."""
    rows = tables.rows("gaps", estimator="corrected", length_controlled=length_controlled)
    return rows[rows.method.isin(tables.about["compressed"])].set_index("method")


def _without_overlap(tables: Tables) -> list[str]:
    """The pooled methods whose lengths are too far from the baseline's to be compared with it."""
    rows = _single_gaps(tables, length_controlled=True)
    return list(rows.index[rows.overlap < MIN_OVERLAP])


def _rate(tables: Tables) -> tuple[str, str]:
    words, rows = tables.words, tables.rows("rates", method=ALL)
    corrected = where(rows, estimator="corrected")
    if corrected.estimate.isna().all():
        lead = by_the_judges(tables, rows, f"the {words.measure}", is_difference=False)
        return lead, _uncorrected(tables, corrected, "figure")
    (row,) = named_rows(corrected)
    return f"The {words.measure} is {_level(tables, row)}.", _basis(tables, "This figure is")


def _level(tables: Tables, row: Any) -> str:
    level = tables.words.level
    return f"{level(row.estimate)} (95% interval {level(row.low)} to {level(row.high)})"


def by_the_judges(tables: Tables, rows: pd.DataFrame, subject: str, is_difference: bool) -> str:
    """Where the judges put a figure, without any correction."""
    words = tables.words
    known = tables.without_trials(where(rows, estimator="judge")).dropna(subset="estimate")
    if known.empty:
        return f"No judge has enough verdicts to measure {subject}."
    form, unit = (words.signed, f" {words.unit}") if is_difference else (words.level, "")
    least, most = form(known.estimate.min()), form(known.estimate.max())
    if len(known) == 1:
        return f"{tables.judges_named(known.judge, True)} puts {subject} at {least}{unit}."
    if least == most:
        return f"The judges put {subject} at {least}{unit}."
    # A bare range could pass for a confidence interval.
    lowest, *_, highest = known.sort_values("estimate").judge
    first = f"{tables.judges_named([lowest], True)} puts {subject} at {least}{unit}"
    others = ", with the rest in between" if len(known) > 2 else ""
    return f"{first}, and {highest} puts it at {most}{others}."


def best_method(tables: Tables) -> tuple[str, str]:
    """Which methods could be the best, as a first sentence and the rest."""
    words, rows = tables.words, tables.rows("leaderboard")
    corrected = where(rows, estimator="corrected")
    ranked = named_rows(corrected.dropna(subset="estimate").sort_values("rank", kind="stable"))
    if len(ranked) < 2:
        first = tables.without_trials(where(rows, estimator="judge", rank=1))
        favourites = list(first.method.unique())
        lead = f"By the judges alone, {_some(favourites, 'or')} has the highest {words.score}."
        lead = lead if favourites else "No judge has enough verdicts to rank the methods."
        return lead, _uncorrected(tables, corrected[corrected.estimate.isna()], "ranking")

    top, last = ranked[0], ranked[-1]
    possible = [row.method for row in ranked if row.best_rank == 1]
    possible += list(corrected.method[corrected.estimate.isna()])
    highest = f"the highest {words.score}, {_level(tables, top)}"
    if len(possible) == 1:
        lead = f"The method {top.method} is clearly the best of the {in_words(len(corrected))}."
        text = f"It has {highest}"
    else:
        lead = (
            f"The best of the {in_words(len(corrected))} methods could be {_some(possible, 'or')}."
        )
        if len(possible) == len(corrected):
            lead = "The labels cannot tell which method is the best."
        text = f"{top.method} has {highest}"
    text += f", and {last.method} has the lowest, {words.level(last.estimate)}."
    return lead, f"{text} {_basis(tables, 'These scores are')}"


def _some(methods: list[str], conjunction: str) -> str:
    if len(methods) > MOST_NAMED:
        methods = [*methods[: MOST_NAMED - 1], f"{len(methods) - MOST_NAMED + 1} more"]
    return and_list(methods, conjunction)


def further_findings(tables: Tables) -> list[Answer]:
    """Each question that this audit can ask of the judges and of length, with its answer."""
    about, scale, found = tables.about, tables.scale, {}
    has_lengths, threshold = about["length_unit"] != "none", 100 * about["settings"]["threshold"]
    if about["n_labelled"] and tables.failed_judges != about["judges"]:
        if not scale.is_pairwise:
            question = f"Is a judge's overall {tables.words.rate} off?"
            found[question] = judges.claim_in_words(tables, "rate_off")
        if about["compressed"]:
            found["Is a judge's gap off?"] = judges.claim_in_words(tables, "gap_off")
            question = f"Is the true gap more than {threshold:g}% away from a judge's own?"
            found[question] = judges.distortion_in_words(tables)
        if len(about["methods"]) > 2 or (len(about["methods"]) > 1 and not about["has_gaps"]):
            found["Is a judge's ranking wrong?"] = judges.order_in_words(tables)
        if about["compressed"] and scale.is_binary:
            question = f"Is a judge stricter on {tables.pooled_name}, at equal length?"
            found[question] = judges.claim_in_words(tables, "stricter_on_compressed")
        on_short = "That needs the outputs' texts or their lengths."
        if has_lengths:
            on_short = judges.claim_in_words(tables, "stricter_on_short")
        found["Is a judge stricter on short outputs?"] = on_short
        if about["label_kind"] != "model":
            found["Can a judge replace the annotators?"] = judges.replacement_in_words(tables)
    if areas := named_rows(tables["auc"].dropna(subset="estimate")):
        sizes = and_list([f"{coefficient(row.estimate)} for {row.judge}" for row in areas])
        text = f"The AUC is {sizes}, where 0.5 is guessing and 1 is a perfect order."
        found["How well do a judge's scores order the outputs?"] = text
    if scale.is_pairwise:
        found["Does a judge favour a position?"] = judges.position_in_words(tables)
    if about["n_labelled"] and about["compressed"]:
        found["Is there a gap at equal length?"] = at_equal_length(tables) if has_lengths else ""
    return [Answer(question, text) for question, text in found.items() if text]


def at_equal_length(tables: Tables) -> str:
    """The corrected gap among outputs of equal length."""
    rows = tables.headline("gap_at_equal_length")
    (row,) = named_rows(rows)
    if math.isnan(row.estimate):
        return f"The gap at equal length cannot be measured, because {reason_for(rows)}."
    gap = f"the gap between {tables.pooled_name} and the baseline"
    sentence = f"Among outputs of equal length, {gap} is {_signed(tables, row)}"
    if row.low <= 0 <= row.high:
        sentence += ", which does not rule out zero."
    else:
        sentence += f"{judges.provisionally(row.provisional_because)}."
    if apart := _without_overlap(tables):
        return (
            f"{sentence} That figure says little about {_some(apart, 'and')}, whose lengths hardly "
            "overlap with the baseline's."
        )
    overlaps = _single_gaps(tables, length_controlled=True).overlap
    if slight := list(overlaps.index[overlaps < overlaps.max() / 2]):
        return (
            f"{sentence} That figure gives little weight to {_some(slight, 'and')}, whose lengths "
            "differ most from the baseline's."
        )
    return sentence


def on_the_same_questions(tables: Tables) -> str:
    """The gap on the questions that both sides got right, if it differs notably."""
    if tables.pool not in tables.methods_whose_matched_gap_differs():
        return ""
    rows = tables.rows("matched_gaps", method=tables.pool, length_controlled=False)
    (row,) = named_rows(where(rows, estimator="corrected"))
    return f"On the questions that both sides got right, the gap is {_signed(tables, row)}."
