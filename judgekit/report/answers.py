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
from judgekit.report.wording import and_list, capitalised, coefficient, in_words

MOST_NAMED = 5  # Methods in one sentence.


def scope_sentence(tables: Tables) -> str:
    """What was audited, what the judges were asked, and how many labels there are."""
    about, words = tables.about, tables.words
    n_judges = len(about["judges"]) - len(tables.failed_judges)
    raters = f"{capitalised(in_words(n_judges))} judge{'s' if n_judges > 1 else ''}"
    sentences = [what_is_covered(tables), f"{raters} {words.rated}.", _labels_sentence(tables)]
    sentences += two_roles(tables)
    if about["settings"]["target"] == "these_outputs":
        sentences.append(
            "The intervals are for these outputs alone, and do not apply to other questions."
        )
    return " ".join(sentences)


def what_is_covered(tables: Tables) -> str:
    """Which outputs were audited."""
    about, n_methods = tables.about, len(tables.about["methods"])
    source = f" from {in_words(n_methods)} methods" if n_methods > 1 else ""
    if about["graded"]:
        text = (
            f"Of {about['n_outputs']:,} outputs{source}, the audit covers the "
            f"{about['n_audited']:,} whose final answer is right."
        )
        flaws = {"chain": "have invalid reasoning", "answer": "lack support in its sources"}
        flaw = flaws.get(tables.words.judged)
        return f"{text} A right answer can still {flaw}." if flaw else text
    outputs = "pairs of outputs" if tables.scale.is_pairwise else "outputs"
    return f"The audit covers {about['n_audited']:,} {outputs}{source}."


def two_roles(tables: Tables) -> list[str]:
    """A warning if one name stands for both a judge and a method."""
    if not (both := [name for name in tables.judges if name in tables.about["methods"]]):
        return []
    if len(both) == 1:
        return [f"Note that {both[0]} wrote some of the outputs, and also served as a judge."]
    return [f"Note that {and_list(both)} wrote some of the outputs, and also served as judges."]


def _labels_sentence(tables: Tables) -> str:
    """It tells labels from labelled outputs."""
    about, words, n = tables.about, tables.words, tables.about["n_labelled"]
    if not n:
        return "There are no labels yet."
    which = f"all {n:,}" if n == about["n_audited"] > 1 else f"{n:,} of the"
    if about["n_labels"] > n:
        labels = f"{about['n_labels']:,} {words.labels}"
        return f"There are {labels}, which cover {which} {words.outputs}."
    return f"There are {words.labels} on {which} {words.outputs}."


def main_result(tables: Tables, with_length: bool = True) -> Answer:
    """The gap if there is a baseline, or else the best method, or else the one method's figure."""
    about, words = tables.about, tables.words
    if about["compressed"]:
        question, (lead, text) = "Is there a gap?", _gap(tables, with_length)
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
        return f"{figure} measured with {words.labels} on all the {words.outputs}, not by a judge."
    whose = "judge's" if len(tables.judges) == 1 else "judges'"
    return (
        f"{figure} estimated from the {whose} verdicts, and then corrected with {words.labels} on "
        f"{about['n_labelled']:,} of the {words.outputs}."
    )


def _uncorrected(tables: Tables, corrected: pd.DataFrame, figure: str) -> str:
    if not tables.about["n_labelled"]:
        return f"The {figure} has not been checked against any labels."
    return (
        f"There is no corrected {figure}, because {reason_for(corrected) or 'labels are lacking'}."
    )


def _signed(tables: Tables, row: Any) -> str:
    """As in `+26.7 percentage points (95% interval +21.0 to +32.1)`."""
    signed, unit = tables.words.signed, tables.words.unit
    return f"{signed(row.estimate)} {unit} (95% interval {signed(row.low)} to {signed(row.high)})"


def _gap(tables: Tables, with_length: bool) -> tuple[str, str]:
    words, pool, baseline = tables.words, tables.pooled_name, tables.the_baseline
    rows = tables.rows("gaps", method=tables.pool, length_controlled=False)
    corrected = where(rows, estimator="corrected")
    if corrected.estimate.isna().all():
        text = _uncorrected(tables, corrected, "gap")
        singles = tables.rows("gaps", estimator="corrected", length_controlled=False)
        if known := list(singles.dropna(subset="estimate").method):
            text += f" There is one for {and_list(known)}."
        lead, sizes = _gap_by_the_judges(tables, rows)
        return lead, f"{sizes} {text}".strip()

    (row,), (claim,) = map(named_rows, (corrected, tables.headline("gap_exists")))
    sign = -1 if row.estimate < 0 else 1
    low, high = map(words.number, sorted([sign * row.low, sign * row.high]))
    finding = (
        f"{_comparison(tables, sign > 0, is_hedged=claim.provisional)} The gap is "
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
        elif with_length and (apart := _inseparable_from_length(tables)):
            sentences.append(
                f"Length could explain much of the gap, since the outputs of {_some(apart, 'and')} "
                "differ greatly in length from those of the baseline."
            )
    if left_out := set(tables.about["methods"]) - {tables.baseline, *tables.about["compressed"]}:
        sentences.append(f"This comparison leaves out {_some(sorted(left_out), 'and')}.")
    if claim.provisional:
        sentences.insert(0, "The evidence is borderline, so more labels are needed to confirm it.")
    return finding, " ".join(sentences)


def _comparison(tables: Tables, is_higher: bool, is_hedged: bool = False, source: str = "") -> str:
    """A sentence on which side has the higher rate. `source` is whose finding that is."""
    words, pool, baseline = tables.words, tables.pooled_name, tables.the_baseline
    is_one = len(tables.about["compressed"]) == 1
    subject, ending = (f"the method {pool}", "s") if is_one else (pool, "")
    if tables.scale.is_binary:
        verb, rest = words.failure
        rest += f" {'more' if is_higher else 'less'} often"
    else:
        verb, rest = "get", f"a {'higher' if is_higher else 'lower'} {words.measure}"
    verb = f"appear{ending} to {verb}" if is_hedged else verb + ending
    finding = f"{subject} {verb} {rest} than {baseline}"
    if not tables.about["graded"]:
        if source:
            return f"According to {source}, {finding}."
        return f"Compared with {baseline}, {subject} {verb} {rest}."
    whose = f", according to {source}" if source else ""
    if words.group == "other" and not is_one:  # That word needs the baseline to come first.
        return f"Compared with {baseline}, {subject} {verb} {rest} in their right answers{whose}."
    return f"Among right answers, {finding}{whose}."


def _gap_by_the_judges(tables: Tables, rows: pd.DataFrame) -> tuple[str, str]:
    """What the judges alone say of the gap, as a first sentence and the sizes."""
    measure, pool, baseline = tables.words.measure, tables.pooled_name, tables.the_baseline
    known = tables.without_trials(where(rows, estimator="judge")).dropna(subset="estimate")
    if known.empty:
        return f"No judge has enough verdicts to compare {pool} with {baseline}.", ""
    sizes = by_the_judges(tables, rows, "the gap", is_difference=True)
    higher, lower = list(known.judge[known.low > 0]), list(known.judge[known.high < 0])
    if higher and lower:
        lead = f"The judges disagree on whether the {measure} is higher for {pool} or {baseline}."
    elif clear := higher or lower:
        lead = _comparison(tables, bool(higher), source=tables.judges_named(clear))
        if len(clear) < len(known):  # The judges of the first sentence come first.
            is_clear = known.judge.isin(clear)
            first, second = (
                by_the_judges(tables, own, "the gap", is_difference=True)
                for own in (known[is_clear], known[~is_clear])
            )
            sizes = f"{first} {second.removesuffix('.')}, which is not significant."
    else:
        lead = f"The verdicts show no clear gap in the {measure} between {pool} and {baseline}."
    return lead, sizes


def _for_single_methods(tables: Tables, sign: int) -> list[str]:
    """A pooled gap must not pass for a gap of every method in the pool."""
    pooled = tables.about["compressed"]
    rows = tables.rows("claims", claim="gap_exists", verdict="yes")
    shown = list(rows.method[rows.method.isin(pooled) & (sign * rows.estimate > 0)])
    if len(pooled) < 2 or len(shown) == len(pooled):
        return []
    if not shown:
        return ["The gap is significant for these methods together, but not for any single one."]
    # Another method may differ in the opposite direction.
    verb = f"{'does' if len(shown) == 1 else 'do'} significantly {better_or_worse(tables, sign)}"
    return [
        f"Of {tables.pooled_name}, only {_some(shown, 'and')} {verb} than the baseline, after "
        "adjusting for multiple comparisons."
    ]


def better_or_worse(tables: Tables, gap: float) -> str:
    """What a gap means for a method. A binary rate counts failures, unlike a grade."""
    return "worse" if (gap > 0) == tables.scale.is_binary else "better"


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


def caveat_on_length(tables: Tables) -> str:
    """A short warning, if length may explain a clear gap or cannot be separated from it."""
    if length_may_explain_the_gap(tables) or _inseparable_from_length(tables):
        return (
            "However, the methods also differ in how long their outputs are, and that could "
            "explain much of the result."
        )
    return ""


def _single_gaps(tables: Tables, length_controlled: bool) -> pd.DataFrame:
    """The corrected gaps of the pooled methods, by method."""
    rows = tables.rows("gaps", estimator="corrected", length_controlled=length_controlled)
    return rows[rows.method.isin(tables.about["compressed"])].set_index("method")


def _without_overlap(tables: Tables) -> list[str]:
    """The pooled methods whose lengths are too far from the baseline's to be compared with it."""
    rows = _single_gaps(tables, length_controlled=True)
    return list(rows.index[rows.overlap < MIN_OVERLAP])


def _inseparable_from_length(tables: Tables) -> list[str]:
    """The methods without overlap, if they make up most of a clear gap."""
    apart = _without_overlap(tables)
    if not apart or tables.headline("gap_exists").verdict.item() != "yes":
        return []
    gaps = _single_gaps(tables, length_controlled=False).estimate
    return apart if gaps[apart].sum() / gaps.sum() > 0.5 else []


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
    if least == most:
        judges = tables.judges_named(known.judge, starts_sentence=True)
        verb = "on its own puts" if len(known) == 1 else "on their own put"
        return f"{judges} {verb} {subject} at {least}{unit}."
    # A bare range could pass for a confidence interval.
    lowest, *_, highest = known.sort_values("estimate").judge
    return (
        f"The judges' own estimates of {subject} range from {least}{unit} ({lowest}) to {most} "
        f"({highest})."
    )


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
        lead = f"The method “{top.method}” is clearly the best of the {in_words(len(corrected))}."
        text = f"It has {highest}"
    else:
        lead = (
            f"The best of the {in_words(len(corrected))} methods could be {_some(possible, 'or')}."
        )
        if len(possible) == len(corrected):
            lead = "The labels cannot tell which method is the best."
        text = f"The method “{top.method}” has {highest}"
    text += f". The method “{last.method}” has the lowest, {words.level(last.estimate)}."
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


def at_equal_length(tables: Tables, with_partial_figure: bool = True) -> str:
    """The corrected gap among outputs of equal length.

    Its figure is partial if it hardly covers the methods that make up most of the plain gap.
    """
    rows = tables.headline("gap_at_equal_length")
    (row,) = named_rows(rows)
    if math.isnan(row.estimate):
        return f"The gap at equal length cannot be measured, because {reason_for(rows)}."
    if apart := _without_overlap(tables):
        others = [name for name in tables.about["compressed"] if name not in apart]
        methods = f"the method{'s' if len(others) > 1 else ''} {_some(others, 'and')}"
        basis = f"mainly describes {methods}" if others else "rests on few outputs"
        answer = (
            "We cannot reliably measure the gap at equal length, because the output lengths of "
            f"{_some(apart, 'and')} overlap too little with those of the baseline."
        )
        if not with_partial_figure and _inseparable_from_length(tables):
            return f"{answer} So we cannot rule out that length explains much of the gap."
        return f"{answer} Our estimate is {_signed(tables, row)}, but that figure {basis}."
    gap = f"the gap between {tables.pooled_name} and the baseline"
    sentence = f"Among outputs of equal length, {gap} is {_signed(tables, row)}"
    if row.low <= 0 <= row.high:
        plain = tables.headline("gap_exists")
        is_close = abs(row.estimate - plain.estimate.item()) < abs(row.estimate) / 4
        if is_close and plain.verdict.item() == "yes":
            sentence += ". That is close to the overall gap, but the interval now includes zero."
        else:
            sentence += ", which is not significant."
    else:
        sentence += f"{judges.provisionally(row.provisional_because)}."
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
