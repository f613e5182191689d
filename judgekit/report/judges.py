"""What the audit found out about each judge, in sentences that hold for every judge they name."""

import math
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

import pandas as pd

from judgekit.calibration.notes import MODEL_MARK
from judgekit.calibration.tables.advice import OF_NO_USE, USABLE
from judgekit.records import ALL
from judgekit.report.display import named_rows
from judgekit.report.tables import Tables, remembered, where
from judgekit.report.wording import (
    and_list,
    capitalised,
    in_words,
    points,
    span,
)

MOST_SIZES = 3  # For more judges than this, a sentence gives a range.
MOST_PAIRS = 2  # Of methods that one judge misorders, in one sentence.
SMALL_BOUND = 0.25  # A limit beyond this share of the scale says next to nothing.


class Finding(NamedTuple):
    """One fault that a judge was shown to have.

    Attributes:
        topic: The claim that shows it, or `order` or `position`.
        verb: In the plural, as in `exaggerate`.
        rest: What follows the verb.
        size: As a rate of the tables, or NaN.
        doubt: Why it is provisional, as in the claims' `provisional_because`.
        most: The far end of the size's interval, or NaN.
        levels: For a fault on one method, both figures, as a clause.
        way: For an overall rate of rejections that is off, `strict` or `lenient`.
    """

    judge: str
    topic: str
    verb: str
    rest: str
    size: float = math.nan
    doubt: str = ""
    most: float = math.nan
    levels: str = ""
    way: str = ""

    @property
    def phrase(self) -> str:
        """What is said of one judge, as in `exaggerates the gap`."""
        if self._is_hedged:
            return f"seems to {self._infinitive} {self.rest}"
        return f"{'is' if self.verb == 'are' else f'{self.verb}s'} {self.rest}"

    @property
    def plural_phrase(self) -> str:
        """What is said of several judges."""
        verb = f"seem to {self._infinitive}" if self._is_hedged else self.verb
        return f"{verb} {self.rest}"

    @property
    def _is_hedged(self) -> bool:
        """Wrong labels leave no doubt that a judge's rate differs from theirs."""
        return bool(self.doubt) and (self.topic, self.doubt) != ("rate_off", "annotator error")

    @property
    def _infinitive(self) -> str:
        return "be" if self.verb == "are" else self.verb


@remembered
def findings(tables: Tables) -> list[Finding]:
    """Every judge's faults, with those that matter most to a comparison first."""
    claims = tables.without_trials(tables.headline_claims())
    unequal = [*_of_strictness(tables, claims), *_of_position(tables)]
    overall = list(_of_the_rate(tables, claims))
    # An error that all methods share cancels in a gap, but it is in every score.
    rest = unequal + overall if tables.about["has_gaps"] else overall + unequal
    return [*_of_the_gap(tables, claims), *_of_the_order(tables), *rest]


def _found(row: Any, verb: str, rest: str, size: float = math.nan) -> Finding:
    return Finding(row.judge, row.claim, verb, rest, abs(size), row.provisional_because)


def _of_the_gap(tables: Tables, claims: pd.DataFrame) -> Iterator[Finding]:
    """A judge's gap is off in points, or by a share of itself. Either is one finding."""
    if (gap := where(claims, claim="gap_exists")).empty:
        return
    is_clear, sign = gap.verdict.item() == "yes", math.copysign(1, gap.estimate.item())
    errors = {row.judge: row.estimate for row in named_rows(where(claims, claim="gap_off"))}
    of_the_gap = claims[claims.claim.isin(["gap_off", "gap_overstated", "gap_understated"])]
    reversing = set(where(of_the_gap, is_reversed=True).judge)
    shown = where(of_the_gap, verdict="yes").sort_values("provisional", kind="stable")
    for row in named_rows(shown.drop_duplicates("judge").sort_values("judge")):
        error = errors[row.judge]
        if not is_clear:
            is_kinder = (error < 0) == tables.scale.is_binary
            verb, rest = "favour", tables.pooled_name if is_kinder else tables.baseline_name
        elif row.judge in reversing:
            verb, rest, error = "reverse", "the sign of the gap", math.nan
        else:
            verb, rest = "exaggerate" if error * sign > 0 else "understate", "the gap"
        yield _found(row, verb, rest, error)._replace(topic="gap_off")


def _of_the_order(tables: Tables) -> Iterator[Finding]:
    if len(tables.about["methods"]) > 2 or not tables.about["has_gaps"]:
        for judge in tables.misordered_pairs.judge.unique():
            yield Finding(judge, "order", "put", "some methods in the wrong order")


def _of_strictness(tables: Tables, claims: pd.DataFrame) -> Iterator[Finding]:
    sides = {
        "stricter_on_compressed": (tables.pooled_name, tables.baseline_name),
        "stricter_on_short": ("short outputs", "long outputs"),
    }
    for row in named_rows(claims[claims.claim.isin(sides)]):
        for is_shown, side in ((row.verdict == "yes", 0), (row.is_reversed, 1)):
            if is_shown and tables.scale.is_binary:
                yield _found(row, "are", f"stricter on {sides[row.claim][side]}")
            elif is_shown and tables.scale.is_graded:
                one, other = ("long", "short") if side else ("short", "long")
                rest = f"harsher on {one} outputs than on {other} ones"
                yield _found(row, "are", rest, row.estimate)
            elif is_shown:
                rest = f"{('longer', 'shorter')[side]} outputs more than {tables.words.people_do}"
                yield _found(row, "favour", rest, row.estimate)


def _of_position(tables: Tables) -> Iterator[Finding]:
    for row in named_rows(where(tables.rows("position_bias"), is_clear=True)):
        rest = f"whichever output comes {'first' if row.estimate > 0 else 'second'}"
        yield Finding(row.judge, "position", "favour", rest, abs(row.estimate))


def _of_the_rate(tables: Tables, claims: pd.DataFrame) -> Iterator[Finding]:
    words, scale = tables.words, tables.scale
    for row in named_rows(where(claims, claim="rate_off", verdict="yes")):
        way = ""
        if scale.is_binary:
            verb, rest = "reject", f"{'more' if row.estimate > 0 else 'fewer'} outputs"
            way = "strict" if row.estimate > 0 else "lenient"
        elif scale.is_graded:
            verb, rest = "give", f"{'higher' if row.estimate > 0 else 'lower'} grades"
        else:
            verb, rest = "choose", f"output {'a' if row.estimate > 0 else 'b'} more often"
        yield _found(row, verb, f"{rest} than {words.people_do}", row.estimate)._replace(way=way)
    # Errors on different methods can cancel overall. A small one matters little to a pooled gap.
    overall = set(where(claims, claim="rate_off", verdict="yes").judge)
    least = tables.analysis.settings.main_margin * scale.span if tables.about["has_gaps"] else 0
    rows = tables.without_trials(tables.rows("claims", claim="rate_off", verdict="yes"))
    rows = rows[rows.method.isin(tables.about["methods"]) & (rows.estimate.abs() >= least)]
    rows = rows.assign(nearness=-rows.estimate.abs()).sort_values(["provisional", "nearness"])
    for row in named_rows(rows[~rows.judge.isin(overall)].drop_duplicates("judge")):
        verb = "overestimate" if row.estimate > 0 else "underestimate"
        rest = f"the {words.rate} of the method {row.method}"
        own = tables.rows("rates", method=row.method, judge=row.judge).estimate.item()
        by_judge, by_labels = words.level(own), words.level(own - row.estimate)
        levels = f"it gives {by_judge}, while the labels give {by_labels}"
        if scale.is_binary:
            way = "strict" if row.estimate > 0 else "lenient"
            verb, rest = "are", f"too {way} on outputs written by {row.method}"
            levels = (
                f"it rejects {by_judge} of them, while the labels show {by_labels} to be "
                f"{words.invalid}"
            )
        one = _found(row, verb, rest, row.estimate)
        yield one._replace(most=max(-row.low, row.high), levels=levels)


def stated(tables: Tables, found: Sequence[Finding], subject: str = "") -> list[str]:
    """A sentence for each kind of fault, which names the judges that have it.

    `subject` stands in place of their names, if the text has just named the one judge.
    """
    alike: dict[tuple[str, str, str], list[Finding]] = {}
    for one in found:
        alike.setdefault((one.verb, one.rest, one.doubt), []).append(one)
    sentences, margin = [], tables.analysis.settings.main_margin * tables.scale.span
    for own in alike.values():
        who = subject or as_subject(tables, [one.judge for one in own])
        sentence = f"{who} {own[0].phrase if len(own) == 1 else own[0].plural_phrase}"
        if len(own) == 1 and own[0].size < margin < own[0].most:  # It must not pass for harmless.
            size, most = tables.words.amount(own[0].size), tables.words.number(own[0].most)
            sentence += f", by about {size} and possibly by as much as {most}"
        elif len(own) == 1 and own[0].levels:
            sentence += f": {own[0].levels}"
        elif sizes := [one.size for one in own if not math.isnan(one.size)]:
            sentence += f", by {_sizes(tables, sizes)}"
        if own[0].doubt == "annotator error":
            sentence += f". {_could_be_the_labels(tables, own)}"
        else:
            sentence += f"{provisionally(own[0].doubt)}."
        sentences.append(sentence)
    return sentences


def _could_be_the_labels(tables: Tables, own: list[Finding]) -> str:
    """Why these findings prove no bias, where nothing has measured the labels' own errors."""
    if not (way := own[0].way):
        return "Mistakes in the labels could also explain that."
    opposite = "lenient" if way == "strict" else "strict"
    return (
        f"We cannot tell whether {they_are(tables, [one.judge for one in own])} too {way} or "
        f"{tables.words.people_are} too {opposite}."
    )


def they_are(tables: Tables, judges: Sequence[str]) -> str:
    """As in `the judges a and b are`."""
    return f"{tables.judges_named(judges)} {'is' if len(judges) == 1 else 'are'}"


def as_subject(tables: Tables, judges: list[str]) -> str:
    """These judges at the start of a sentence, with stress on their role if they have two."""
    if set(judges) <= set(tables.about["methods"]):
        return f"When used as {'a judge' if len(judges) == 1 else 'judges'}, {and_list(judges)}"
    return tables.judges_named(judges, starts_sentence=True)


def provisionally(doubt: str) -> str:
    """The end of a sentence whose finding is provisional for this reason, if there is one."""
    if doubt == "annotator error":
        return ", although mistakes in the labels could explain that"
    return ", although more labels are needed to confirm that" if doubt else ""


def _sizes(tables: Tables, sizes: list[float]) -> str:
    number, unit = tables.words.number, tables.words.unit
    if len(sizes) > MOST_SIZES or len(sizes) == len(tables.judges):
        return f"{span(sizes, number)} {unit}"
    return f"{and_list(list(map(number, sizes)))} {unit}"


def reason_for(rows: pd.DataFrame) -> str:
    """Why these rows have no estimate, if none has one and they share the reason."""
    reasons = {next((x for x in remarks if x != MODEL_MARK), "") for remarks in rows.remarks}
    return reasons.pop() if rows.estimate.isna().all() and len(reasons) == 1 else ""


def claim_in_words(tables: Tables, claim: str, with_findings: bool = True) -> str:
    """The verdicts of all judges on `rate_off`, `gap_off` or a claim of strictness."""
    words, settings = tables.words, tables.analysis.settings
    rows = tables.without_trials(where(tables.headline_claims(), claim=claim))
    if rows.empty:
        return "That needs verdicts on all the outputs."
    found = [one for one in findings(tables) if one.topic == claim]
    sentences = stated(tables, found) if with_findings else []
    rows = rows[~rows.judge.isin([one.judge for one in found])]

    is_main = claim.endswith("_off")
    fault = {
        "rate_off": f"wrong about the overall {words.rate}",
        "gap_off": "wrong about the size of the gap",
        "stricter_on_compressed": f"stricter on {tables.pooled_name} than on the baseline",
        "stricter_on_short": "stricter on short outputs than on long ones",
    }[claim]
    margin = words.margin(settings.main_margin if is_main else settings.narrow_margin)
    noun = "such error" if is_main else "such bias"
    if len(cleared := where(rows, verdict="no")):
        subject = tables.judges_named(cleared.judge, starts_sentence=True)
        subject += " is not" if len(cleared) == 1 else " are not"
        if 1 < len(cleared) == len(tables.about["judges"]):
            subject = "No judge is"
        sentences.append(f"{subject} noticeably {fault}: any {noun} is under {margin}.")
    if len(undecided := where(rows, verdict="undecided")):
        subject = tables.judges_named(undecided.judge) + (" is" if len(undecided) == 1 else " are")
        if 1 < len(undecided) == len(tables.about["judges"]):
            subject = "the judges are"
        sentence = f"The data cannot tell whether {subject} {fault}"
        if reason := reason_for(undecided):
            sentences.append(f"{sentence}, because {reason}.")
        else:
            sentences += [f"{sentence}.", *_at_most(tables, undecided, claim)]
    return " ".join(sentences)


def _said_of(tables: Tables, judges: Collection[str], clause: str) -> str:
    """A sentence that names the judges of which it is true, unless the audit has only one."""
    if len(tables.about["judges"]) == 1:
        return f"{capitalised(clause)}."
    return f"For {tables.judges_named(judges)}, {clause}."


def _at_most(tables: Tables, rows: pd.DataFrame, claim: str) -> list[str]:
    """How large a fault the intervals of these undecided claims allow, if that says anything."""
    is_two_sided = claim.endswith("_off")
    limits = [rows.high, -rows.low] if is_two_sided else [rows.high]
    has_two_errors = not is_two_sided and tables.scale.is_binary
    if has_two_errors:
        limits.append(-rows.miss_low)
    most = pd.concat(limits).max(skipna=False)
    is_small = most < SMALL_BOUND * tables.scale.span
    # Strictness has two kinds of error. A wide limit could be of either, and would only confuse.
    if math.isnan(most) or (has_two_errors and not is_small):
        return []
    if is_two_sided:
        judge = "the judge" if len(rows) == 1 else "a judge"
        figure = "overall gap" if claim == "gap_off" else tables.words.rate
        size = tables.words.amount(most)
        return [
            f"Allowing for sampling error, {judge} could misjudge the {figure} by up to {size}."
        ]
    return [f"Such a bias could be as large as {tables.words.amount(most)}."]


def distortion_in_words(tables: Tables, only_decided: bool = False) -> str:
    """For which judges correction changes the gap by more than the referee's threshold."""
    claims = tables.without_trials(tables.headline_claims())
    over, under = (where(claims, claim=name) for name in ("gap_overstated", "gap_understated"))
    threshold, sentences = 100 * tables.analysis.settings.threshold, []
    understating = {one.judge for one in findings(tables) if one.verb == "understate"}
    by_outcome: dict[str, list[str]] = {}
    for too_large, too_small in zip(named_rows(over), named_rows(under), strict=True):
        outcome = _outcome_of_correction(too_large, too_small, threshold)
        # That a judge does not exaggerate the gap is no news if it sees a far smaller one, or none.
        sees_less = math.isnan(too_large.estimate) or too_large.estimate < -threshold / 100
        says_little = too_large.verdict == "undecided" or (too_large.verdict == "no" and sees_less)
        is_told = too_large.judge in understating and not too_small.is_erased
        if only_decided and (is_told or (says_little and too_small.verdict != "yes")):
            continue
        outcome += provisionally(too_large.provisional_because or too_small.provisional_because)
        by_outcome.setdefault(outcome, []).append(too_large.judge)
    for outcome, judges in by_outcome.items():
        sentences.append(_said_of(tables, judges, outcome))
    return " ".join(sentences)


def _outcome_of_correction(too_large: Any, too_small: Any, threshold: float) -> str:
    """`threshold` is in percent."""
    if too_small.is_reversed:
        return "the labels give the gap the opposite sign"
    if too_small.is_erased:
        return "the labels reveal a gap where the verdicts show no clear one"
    if too_large.verdict == "yes" and too_large.estimate > 1:
        return "the labels remove the gap that the verdicts show"
    confirmed = 1 - too_large.estimate
    if too_large.verdict == "yes":
        return f"the labels confirm only {confirmed:.0%} of the gap that the verdicts show"
    if too_small.verdict == "yes":
        return f"the verdicts show only {1 / confirmed:.0%} of the gap that the labels show"
    if too_large.verdict == "no":
        return f"the labels rule out a true gap that is {threshold:g}% smaller than the judge's"
    return f"the data cannot tell whether the true gap is {threshold:g}% smaller than the judge's"


def order_in_words(tables: Tables) -> str:
    """Where a judge's own ranking is wrong."""
    sentences = []
    for judge, rows in tables.misordered_pairs.groupby("judge", sort=False):
        subject = tables.judges_named([str(judge)], starts_sentence=True)
        worst = named_rows(rows.nlargest(MOST_PAIRS, "estimate"))
        if len(rows) > MOST_PAIRS:
            sentences.append(f"{subject} puts {in_words(len(rows))} pairs in the wrong order.")
            subject = "For example, it"
        pairs = ", and ranks ".join(f"{row.other_method} above {row.method}" for row in worst)
        if len(worst) == 2 and worst[0].other_method == worst[1].other_method:
            pairs = f"{worst[0].other_method} above both {worst[0].method} and {worst[1].method}"
        sentences.append(f"{subject} ranks {pairs}, although the labels clearly show the opposite.")
    return " ".join(sentences) or (
        "Where the labels clearly show that one method beats another, no judge says the opposite."
    )


def position_in_words(tables: Tables, with_findings: bool = True) -> str:
    """Whether the judges favour a position, and how often they change their minds."""
    rows = tables.rows("position_bias").dropna(subset="estimate")
    if rows.empty:
        return (
            "No pair was judged in both orders, so the audit cannot tell whether a judge favours "
            "the output that comes first."
        )
    sentences = stated(tables, list(_of_position(tables))) if with_findings else []
    if len(unclear := where(rows, is_clear=False)):
        most = tables.words.amount(max(unclear.high.max(), -unclear.low.min()))
        judges = tables.judges_named(unclear.judge)
        sentences.append(f"For {judges}, any preference for a position is under {most}.")
    least, most = (f"{points(share)}%" for share in (rows.flip_rate.min(), rows.flip_rate.max()))
    flips = least if least == most else f"{least} to {most}"
    subject = "the verdict changes" if len(rows) == 1 else "a judge's verdict changes"
    return " ".join([*sentences, f"When the order is swapped, {subject} on {flips} of the pairs."])


def replacement_in_words(tables: Tables) -> str:
    """The alt-test's answer."""
    rows = tables.rows("replacement")
    if rows.winning_rate.isna().all():
        return f"That cannot be tested yet, because {rows.remarks.iloc[0][-1]}."
    test = "The alt-test asks whether a judge agrees with the annotators nearly as well as each of "
    sentences = [f"{test}them agrees with the rest."]
    for verdict, (one, several) in {"pass": ("passes", "pass"), "fail": ("fails", "fail")}.items():
        if judges := list(where(rows, verdict=verdict).judge):
            subject = tables.judges_named(judges, starts_sentence=True)
            sentences.append(f"{subject} {one if len(judges) == 1 else several} it.")
    usable = where(tables["judge_value"], recommendation=USABLE).judge
    if where(rows, verdict="fail").judge.isin(usable).any():
        sentences.append(
            "The test is about single outputs, so a judge can fail it and still give good averages."
        )
    for note, own in where(rows, verdict="uninformative").groupby("note", sort=False):
        reason = str(note).removeprefix(f"{MODEL_MARK}; ")
        sentences.append(f"For {tables.judges_named(own.judge)}, {reason}.")
    return " ".join(sentences)


def findings_cell(tables: Tables, judge: str) -> tuple[str, bool]:
    """What the judges' table says of one judge, and whether that is a fault."""
    own = [one for one in findings(tables) if one.judge == judge]
    phrases = [one.phrase + provisionally(one.doubt) for one in own]
    advice = where(tables["judge_value"], judge=judge).recommendation.tolist()
    if advice == [OF_NO_USE]:
        phrases.append("agrees too little with the labels to be useful")
    if advice == [USABLE]:
        margin = tables.words.margin(tables.analysis.settings.main_margin)
        phrases.insert(0, f"usable without correction, to within {margin}")
    for row in named_rows(where(tables.headline("gap_off"), judge=judge, verdict="undecided")):
        is_large = abs(row.estimate) >= tables.analysis.settings.main_margin * tables.scale.span
        if is_large and not any(one.topic == "gap_off" for one in own):
            causes = "chance or errors in the labels" if tables.scale.is_binary else "chance"
            size = tables.words.amount(abs(row.estimate))
            way = "higher" if row.estimate > 0 else "lower"
            phrases.append(f"puts the gap {size} {way}, which {causes} could explain")
    if phrases:
        is_proven = any(not one.doubt for one in own)
        return capitalised("; ".join(phrases)), is_proven and advice != [USABLE]
    if where(tables.rows("agreement", method=ALL, length_bin=ALL), judge=judge).n_human.any():
        return "No fault is shown, but the labels cannot rule one out", False
    return "Not tested, for lack of labels", False
