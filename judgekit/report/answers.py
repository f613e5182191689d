"""The audit's findings in plain sentences, each as the answer to a referee's question."""

import math
from collections.abc import Callable
from typing import Any

import pandas as pd

from judgekit.calibration.notes import MODEL_MARK, Note, joined
from judgekit.calibration.tables.advice import OF_NO_USE, USABLE, WITH_CORRECTION
from judgekit.records import ALL, COMPRESSED
from judgekit.report.blocks import Answer
from judgekit.report.display import named_rows
from judgekit.report.tables import Tables, where
from judgekit.report.wording import (
    TARGET_WORDS,
    WHY_MATCHED,
    and_list,
    capitalised,
    coefficient,
    plural,
    points,
)


def scope_sentence(tables: Tables) -> str:
    """What was audited."""
    about, words = tables.about, tables.words
    right = f" ({about['n_audited']:,} with a right answer)" if about["graded"] else ""
    labels = f"{about['n_labelled']:,} {words.labels}" if about["n_labelled"] else "no labels"
    methods, judges = plural(len(about["methods"]), "method"), plural(len(about["judges"]), "judge")
    target = TARGET_WORDS[about["settings"]["target"]]
    if not about["has_gaps"]:
        sizes = f"{methods}, {judges}" if len(about["methods"]) > 1 else judges
        outputs = plural(about["n_outputs"], "output")
        return f"{outputs}{right}, {sizes}, {labels}. Rates are for {target}."
    return (
        f"{plural(about['n_outputs'], 'output')}{right}, {methods}, {judges}, {labels}. "
        f"Baseline: {tables.baseline_name}. "
        f"Rates and gaps are for {target}."
    )


def main_findings(tables: Tables) -> list[Answer]:
    """The three plain questions, or as many of them as this audit can ask."""
    about, words = tables.about, tables.words
    if about["has_gaps"] and not about["compressed"]:
        text = "No method is pooled, so there are only the gaps of single methods."
        return [Answer("Is there a gap?", text)]
    if about["has_gaps"]:
        question, rows = "Is there a gap?", _pooled_gaps(tables)
        by_judges = _by_judges(tables, rows, "gap", " points", signed=True)
    else:
        question, rows = f"What is the {words.rate}?", tables.rows("rates", method=ALL)
        by_judges = _by_judges(tables, rows, "rate", "%", signed=False)
    if not about["n_labelled"]:
        each = "each method's" if about["has_gaps"] else "the"
        missing = (
            "Undecided: there are no labels yet. Agreement, bias, corrected rates and the claims "
            f"need labels on a random sample of {each} {words.outputs}."
        )
        unchecked = f"{by_judges} Nothing has checked or corrected that."
        return [Answer(question, unchecked), Answer("Is a judge biased?", missing)]

    rate_off = Answer("Is a judge's rate off?", _off(tables, "rate", ALL))
    if not about["has_gaps"]:
        return [Answer(question, f"{_corrected_rate(tables, rows)} {by_judges}"), rate_off]
    return [
        Answer(question, f"{_gap_verdict(tables)}{_corrected_gap(tables, rows)} {by_judges}"),
        rate_off,
        Answer("Is a judge's gap off?", _off(tables, "gap", COMPRESSED)),
    ]


def further_findings(tables: Tables) -> list[Answer]:
    """The second tier: the referee's test of distortion, strictness, and the role of length."""
    about, words = tables.about, tables.words
    if not about["n_labelled"]:
        return []
    if not about["has_gaps"]:
        return _of_one_system(tables)
    if not about["compressed"]:
        return []
    claims = tables.rows("claims", method=COMPRESSED)
    whose = "the other methods'" if words.group == "other" else words.group
    threshold = 100 * about["settings"]["threshold"]
    on_gaps = tables.without_trials(claims[claims.claim.str.endswith("stated")])
    on_the_group = where(claims, claim="stricter_on_compressed")
    on_short = where(claims, claim="stricter_on_short")
    at_equal_length = where(claims, claim="gap_at_equal_length")
    return [
        *_on_the_same_questions(tables),
        Answer(
            f"Does a judge distort the gap by more than {threshold:g}%?",
            _distortion(on_gaps) + _if_provisional(on_gaps),
        ),
        Answer(
            f"Is a judge stricter on {whose} outputs?",
            _stricter(on_the_group, "at equal length", "the baseline", tables),
        ),
        Answer(
            "Is a judge stricter on short outputs?",
            _stricter(on_short, "than on long ones", "long outputs", tables),
        ),
        Answer(
            "Is there a gap at equal length?",
            _at_equal_length(at_equal_length) + _if_provisional(at_equal_length),
        ),
    ]


def findings(tables: Tables) -> list[Answer]:
    """The questions that this audit can answer, with the most important first."""
    return main_findings(tables) + further_findings(tables)


def _of_one_system(tables: Tables) -> list[Answer]:
    """The further findings of an audit without a baseline."""
    claims = tables.rows("claims", method=tables.headline, claim="stricter_on_short")
    on_short = _stricter(claims, "than on long ones", "long outputs", tables)
    if tables.about["length_unit"] == "none":
        on_short = "Undecided: that needs the outputs' texts or their lengths."
    found = [Answer("Is a judge stricter on short outputs?", on_short)]
    if len(areas := tables["auc"].dropna(subset="estimate")):
        sizes = _each(areas, lambda row: coefficient(row.estimate))
        found.append(Answer("How well do the scores order them?", f"By AUC: {sizes}."))
    return found


def recommendation(tables: Tables) -> str:
    """Say which judges are good enough, and which comes closest to the corrected figure."""
    values = tables["judge_value"].dropna(subset="error")
    sentences = []
    for advice in (USABLE, WITH_CORRECTION, OF_NO_USE):
        if len(rows := where(values, recommendation=advice)):
            subject = and_list(list(rows.judge))
            if len(rows) == len(tables.judges) > 2:
                subject = f"All {len(rows)} judges"
            if advice == OF_NO_USE:
                advice += " with these labels"
            as_plural = "are " + advice.replace("as it is", "as they are")
            sentences.append(f"{subject} {as_plural if len(rows) > 1 else f'is {advice}'}.")
    if len(rows := where(values, recommendation="undecided")):
        sentences.append(f"The labels are too few to tell for {tables.judges_named(rows.judge)}.")
    if len(values) > 1:
        sentences.append(_closest(tables, values))
    return " ".join(sentences)


def _closest(tables: Tables, values: pd.DataFrame) -> str:
    """Name the judge whose figure is closest, and those within its margin of error."""
    closest, *others = sorted(named_rows(values), key=lambda row: abs(row.error))
    widths = tables.rows("forecast", quantity=f"{closest.figure}_off", judge=closest.judge).width
    reach = abs(closest.error) + (widths.iloc[0] / 2 if len(widths) else math.inf)
    alike = [row.judge for row in others if abs(row.error) <= reach]
    doubt = f", but these labels cannot tell it from {and_list(alike)}" if alike else ""
    return (
        f"The closest to the corrected {closest.figure} is {closest.judge}, which is "
        f"{points(abs(closest.error))} points from it{doubt}."
    )


def _pooled_gaps(tables: Tables) -> pd.DataFrame:
    return tables.rows("gaps", method=COMPRESSED, length_controlled=False)


def _margin(tables: Tables) -> str:
    return f"{100 * tables.analysis.settings.main_margin:g} points"


def _gap_verdict(tables: Tables) -> str:
    """The answer to whether there is a gap, with a space after it."""
    row = tables.rows("claims", method=COMPRESSED, claim="gap_exists").iloc[0]
    verdict = capitalised(row.verdict) + (", provisionally" if row.provisional else "")
    if row.verdict == "no":
        return f"{verdict}: by these labels, any gap is within {_margin(tables)}. "
    return f"{verdict}. "


def _corrected_rate(tables: Tables, rates: pd.DataFrame) -> str:
    words, row = tables.words, where(rates, estimator="corrected").iloc[0]
    if math.isnan(row.estimate):
        return f"The corrected {words.rate} is undefined: {_note(row)}."
    return (
        f"Corrected with {row.n_human:,} {words.labels}, it is {points(row.estimate)}% "
        f"(95% interval {_interval(row, signed=False)}).{_caveat(row)}"
    )


def _off(tables: Tables, figure: str, method: str) -> str:
    """Say for which judges the `figure`, a rate or a gap, is off, is not, or may be."""
    claims = tables.rows("claims", method=method, claim=f"{figure}_off")
    claims = tables.without_trials(claims)
    if claims.empty:
        return "Undecided: that needs verdicts on all the outputs."
    found = where(claims, verdict="yes")
    sentences: list[str] = []
    for rows, way in ((found[found.estimate > 0], "high"), (found[found.estimate < 0], "low")):
        if len(rows):
            sizes = _each(rows, lambda row: f"by {points(abs(row.estimate))} points")
            sentences.append(f"{'It is' if sentences else 'Yes. It is'} too {way} for {sizes}.")
    if len(cleared := where(claims, verdict="no")):
        judges = _judges(cleared, len(claims))
        sentences.append(f"No for {judges}: it is right to within {_margin(tables)}.")
    if len(open_rows := where(claims, verdict="undecided")):
        sentences.append(f"Undecided for {_judges(open_rows, len(claims))}{_why(open_rows)}.")
    return " ".join(sentences) + _if_provisional(claims)


def _interval(row: Any, signed: bool = True) -> str:
    return f"{points(row.low, signed)} to {points(row.high, signed)}"


def _note(row: Any) -> Note:
    """A row's note, less the mark that the sentences already give in their own words."""
    return joined(*[remark for remark in row.remarks if remark != MODEL_MARK])


def _caveat(row: Any) -> str:
    return f" Note that {_note(row)}." if _note(row) else ""


def _corrected_gap(tables: Tables, gaps: pd.DataFrame) -> str:
    about, words = tables.about, tables.words
    row = where(gaps, estimator="corrected").iloc[0]
    if math.isnan(row.estimate):
        singles = tables.rows("gaps", estimator="corrected", length_controlled=False)
        singles = singles.dropna(subset="estimate")
        others = f" It is defined for {and_list(list(singles.method))}." if len(singles) else ""
        return f"The pooled corrected gap is undefined: {_note(row)}.{others}"
    compressed = about["compressed"]
    subject = (
        compressed[0] if len(compressed) == 1 else f"the {len(compressed)} {words.group} methods"
    )
    size = f"{points(abs(row.estimate))} points {'below' if row.estimate < 0 else 'above'}"
    doubt = " It cannot be told from 0." if row.low <= 0 <= row.high else ""
    return (
        f"Corrected with {row.n_human:,} {words.labels}, the {words.rate} of {subject} is {size} "
        f"that of {tables.baseline_name} (95% interval {_interval(row)})."
        f"{doubt}{_caveat(row)}"
    )


def _on_the_same_questions(tables: Tables) -> list[Answer]:
    if COMPRESSED not in tables.methods_whose_matched_gap_differs():
        return []
    row = tables.rows(
        "matched_gaps", method=COMPRESSED, estimator="corrected", length_controlled=False
    ).iloc[0]
    text = (
        f"On the questions that both sides got right it is {points(row.estimate, signed=True)} "
        f"points ({_interval(row)}). {WHY_MATCHED}"
    )
    return [Answer("And on the same questions?", text)]


def _by_judges(tables: Tables, rows: pd.DataFrame, figure: str, unit: str, signed: bool) -> str:
    """Say between which values the judges put a rate or a gap."""
    rows = tables.without_trials(where(rows, estimator="judge"))
    if rows.empty:
        return f"No judge gives a {figure} yet: only the labelled outputs were judged."
    known = rows.dropna(subset="estimate").sort_values("estimate")
    if known.empty:
        return f"No judge gives a {figure}: {rows.note.iloc[0]}."
    least, most = known.iloc[0], known.iloc[-1]
    if len(known) == 1:
        size = points(least.estimate, signed) + unit
        return f"The judge {least.judge} puts it at {size} ({_interval(least, signed)})."
    each, after = ("", unit) if signed else (unit, "")
    ends = (f"{points(row.estimate, signed)}{each} ({row.judge})" for row in (least, most))
    return f"The judges put it between {' and '.join(ends)}{after}."


def _judges(rows: pd.DataFrame, of: int) -> str:
    return f"all {of} judges" if len(rows) == of > 2 else and_list(list(rows.judge))


def _each(rows: pd.DataFrame, figure: Callable[[Any], str]) -> str:
    return and_list([f"{row.judge} ({figure(row)})" for row in named_rows(rows)])


def _distortion(claims: pd.DataFrame) -> str:
    """Say which judges overstate, understate, hide or reverse the gap."""
    over, under = (where(claims, claim=name) for name in ("gap_overstated", "gap_understated"))
    if over.empty:
        return "Undecided: that needs verdicts on all the outputs."
    sentences = []
    if len(found := where(under, is_reversed=True)):
        sentences.append(
            f"Yes, the sign is wrong: it is reversed by {and_list(list(found.judge))}."
        )
    if len(found := where(under, is_erased=True)):
        sentences.append(
            f"Yes, it is hidden by {and_list(list(found.judge))}, with no clear gap at all."
        )
    for rows, word in ((over, "overstated"), (under, "understated")):
        if len(found := where(rows, verdict="yes", is_reversed=False, is_erased=False)):
            sentences.append(f"Yes, it is {word} by {_each(found, _change_on_correction)}.")
    pairs = over.verdict.to_numpy() + " " + under.verdict.to_numpy()
    for pair, sentence in (
        ("no no", "No for {judges}."),
        ("no undecided", "Not overstated by {judges}, but may be understated."),
        ("undecided no", "Not understated by {judges}, but may be overstated."),
        ("undecided undecided", "Undecided for {judges}{why}."),
    ):
        if len(rows := over[pairs == pair]):
            sentences.append(sentence.format(judges=_judges(rows, len(over)), why=_why(rows)))
    is_open = (over.verdict == "undecided").to_numpy() | (under.verdict == "undecided").to_numpy()
    if len(rows := over[is_open].dropna(subset="estimate")):
        sentences.append(f"{_ruled_out(rows)} for {_judges(rows, len(over))}.")
    return " ".join(sentences)


def _ruled_out(rows: pd.DataFrame) -> str:
    """How far correction could change the gaps of judges whose claim is open."""
    shrinks, grows = rows.high.max(), -rows.low.min()
    limits = []
    if shrinks > 0:
        limits.append("remove it" if shrinks >= 1 else f"shrink it by {shrinks:.0%}")
    if grows > 0:
        limits.append("more than double it" if grows > 1 else f"widen it by {grows:.0%}")
    return f"At most, correction could {' or '.join(limits)}"


def _change_on_correction(row: Any) -> str:
    if row.estimate > 1:
        return "correction removes it"
    return f"correction {'shrinks' if row.estimate > 0 else 'widens'} it {abs(row.estimate):.0%}"


def _why(rows: pd.DataFrame) -> str:
    """The reason why a claim has no estimate, when these judges all share it."""
    reasons = {"".join(_note(row).remarks[:1]) for row in named_rows(rows)}
    return f": {reasons.pop()}" if rows.estimate.isna().all() and len(reasons) == 1 else ""


def _stricter(rows: pd.DataFrame, contrast: str, other_side: str, tables: Tables) -> str:
    """Say for which judges a claim of stricter treatment holds, is reversed, fails or is open."""
    words, sentences = tables.words, []
    found = where(rows, verdict="yes")
    if len(rejecting := found[found.low > 0]):
        sizes = _each(rejecting, lambda x: f"{points(x.estimate)} points; {_interval(x, False)}")
        sentences.append(f"Yes: {words.valid} ones are rejected more often {contrast} by {sizes}.")
    if len(accepting := found[~(found.low > 0)]):
        sizes = _each(accepting, _fewer_misses)
        sentences.append(
            f"Yes: {words.invalid} ones are accepted less often {contrast} by {sizes}."
        )
    if len(reversed_rows := where(rows, is_reversed=True)):
        judges = _judges(reversed_rows, len(rows))
        sentences.append(f"For {judges}, one kind of error shows more strictness on {other_side}.")
    if len(cleared := where(rows, verdict="no")):
        margin = f"{100 * tables.analysis.settings.narrow_margin:g}"
        judges = _judges(cleared, len(rows))
        sentences.append(f"No for {judges}: by less than {margin} points, if at all.")
    if len(open_rows := where(rows, verdict="undecided")):
        sentences.append(f"Undecided for {_judges(open_rows, len(rows))}{_why(open_rows)}.")
        most = pd.concat([open_rows.high, -open_rows.miss_low]).max(skipna=False)
        if most < 0.98:
            sentences.append(f"Any extra strictness is at most {points(most)} points.")
    return " ".join(sentences) + _if_provisional(rows)


def _fewer_misses(row: Any) -> str:
    estimate, low, high = (points(-x) for x in (row.miss_estimate, row.miss_high, row.miss_low))
    return f"{estimate} points; {low} to {high}"


def _if_provisional(claims: pd.DataFrame) -> str:
    """Say which verdicts are provisional. An answer says so itself, as it may be quoted alone."""
    early = claims[claims.provisional.astype(bool)]
    if early.empty:
        return ""
    judges = [name for name in early.judge.unique() if name]
    return f" That is provisional for {and_list(judges)}." if judges else " That is provisional."


def _at_equal_length(rows: pd.DataFrame) -> str:
    row = rows.iloc[0]
    if math.isnan(row.estimate):
        return f"Undecided: {_note(row)}."
    size = f"{points(row.estimate, signed=True)} points ({_interval(row)})"
    if row.high < 0:  # The claim is one-sided, and a bare "no" would deny this gap.
        size += ", so the baseline's rate is the higher"
    return f"{capitalised(row.verdict)}: there the corrected gap is {size}.{_caveat(row)}"
