"""Parse verdicts: labels, or scores on any scale with the cut that makes labels of them."""

from collections.abc import Collection, Mapping
from numbers import Real

import numpy as np
import pandas as pd

from judgekit.cells import as_text, distinct_text
from judgekit.errors import InputError, listed, quoted
from judgekit.io import values
from judgekit.io.parsing import has_values
from judgekit.io.ratings import check_guessed_raters, parse_ratings
from judgekit.io.schema import plain_name
from judgekit.io.table import RawTable
from judgekit.options import names_of
from judgekit.records import MAX_JUDGES

Cuts = Mapping[str, float] | float | None  # By judge, or one for all whose values are no labels.


def parse_verdicts(
    table: RawTable, words: Mapping[str, float], invert: Collection[str], cuts: Cuts = None
) -> pd.DataFrame:
    """A score at or above its cut is valid, unless the judge is inverted."""
    judge = values.parse_names(table, "judge", MAX_JUDGES)
    given = _cut_of_each(table, judge, words, cuts)
    is_cut = ~np.isnan(given)
    label = np.full(len(judge), np.nan)
    if not is_cut.all():
        label[~is_cut] = parse_ratings(table.part(~is_cut), judge[~is_cut], words)
    cut = given
    if has_values(table, "cut"):
        cut = np.where(is_cut, given, values.parse_scores(table, "cut"))
    has_cut = ~np.isnan(cut)

    score, is_percent = _scores(table, may_be_in_label=is_cut)
    if (to_cut := has_cut & np.isnan(label) & ~np.isnan(score)).any():
        score[to_cut] = _on_the_scale_of_the_cut(
            table.part(to_cut), judge[to_cut], score[to_cut], is_percent[to_cut], cut[to_cut]
        )
        label[to_cut] = score[to_cut] >= cut[to_cut]
    if (is_no_probability := ~has_cut & ((score < 0) | (score > 1))).any():
        score[~has_cut & _leave_out_scores(table, judge, label, is_no_probability)] = np.nan
    if invert:
        chosen = judge.isin(as_spelled(invert, judge.categories))
        label[chosen], score[chosen & ~has_cut] = 1 - label[chosen], 1 - score[chosen & ~has_cut]
    check_guessed_raters(table, judge, label)

    parsed = pd.DataFrame({"judge": judge, "label": label}, copy=False)
    if "score" in table.frame or has_cut.any():
        parsed["score"] = score
    if has_cut.any():
        parsed["cut"] = cut
    if "explanation" in table.frame:
        parsed["explanation"] = as_text(table.frame["explanation"]).array
    if has_values(table, "in_prompt"):
        parsed["in_prompt"] = values.parse_labels(table, "in_prompt", values.LABEL_WORDS)
    return parsed


def as_spelled(names: Collection[str], judges: Collection[str]) -> list[str]:
    """Judges' names in options match as headers do, unless two judges would then be alike.

    >>> as_spelled(["gpt_4", "a", "other"], ["GPT-4", "A", "a"])
    ['GPT-4', 'a', 'other']
    """
    alike: dict[str, list[str]] = {}
    for judge in judges:
        alike.setdefault(plain_name(judge), []).append(judge)
    only = {plain: found[0] for plain, found in alike.items() if len(found) == 1}
    return [only.get(plain_name(name), name) for name in names_of(list(names))]


def _scores(table: RawTable, may_be_in_label: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's score, and whether it was written as a percent, which is read as a share."""
    score = np.full(len(table.frame), np.nan)
    is_percent = np.zeros(len(score), dtype=bool)
    for column, allowed in (("score", True), ("label", may_be_in_label)):
        if column in table.frame and (rows := allowed & np.isnan(score)).any():
            part = table.part(rows)
            score[rows] = values.parse_scores(part, column)
            if not pd.api.types.is_numeric_dtype(part.frame[column]):
                codes, texts = distinct_text(part.frame[column])
                is_percent[rows] = texts.str.endswith("%").to_numpy()[codes]
    return score, is_percent


def _on_the_scale_of_the_cut(
    table: RawTable,
    judge: pd.Categorical,
    score: np.ndarray,
    is_percent: np.ndarray,
    cut: np.ndarray,
) -> np.ndarray:
    """95% is 95 beside a cut of 50, and 0.95 beside one of 0.5. A bare number must fit its cut."""
    score = np.where(is_percent & (cut > 1), np.round(100 * score, 10), score)
    rows = pd.DataFrame({"judge": judge, "score": score, "is_percent": is_percent, "cut": cut})
    for (name, least), own in rows.groupby(["judge", "cut"], observed=True):
        bare = own["score"][~own["is_percent"]]
        are_shares = bare.between(0, 1).all() and bare.between(0, 1, "neither").any()
        are_percents = not bare.between(0, 1, "neither").any() and 10 < bare.median() <= 100
        place = f"{table.source}, {table.place(own.index[0])}: the scores of {quoted(name)}"
        if own["is_percent"].any() and (are_shares if least > 1 else (bare > 1).any()):
            raise InputError(
                f"{place} are partly percents and partly bare numbers, such as {bare.max():g}, "
                "which could run from 0 to 1 or from 0 to 100. Write them all in one way."
            )
        if are_shares and least > 1:
            raise InputError(
                f"{place} run from 0 to 1, but its cut of {least:g} is on a larger scale, such as "
                f"0 to 100. A spreadsheet stores 95% as 0.95. If {least:g}% is meant, pass "
                f"--cut {name}={least / 100:g} (in Python, cuts=)."
            )
        if are_percents and 0 < least < 1:
            raise InputError(
                f"{place} seem to run from 0 to 100, but its cut of {least:g} is on a scale from "
                f"0 to 1. If {least:.0%} is meant, pass --cut {name}={100 * least:g} (in Python, "
                "cuts=). To reject only a score of 0, give a cut of 1."
            )
    return score


def _leave_out_scores(
    table: RawTable, judge: pd.Categorical, label: np.ndarray, is_no_probability: np.ndarray
) -> np.ndarray:
    """The rows of judges whose scores are on a scale of their own. Their labels are enough."""
    names = list(judge[is_no_probability].unique())
    labelling = set(judge[~np.isnan(label)].unique())
    for name in names:
        if name not in labelling:
            _ask_for_a_cut(
                table, "score", judge, int(np.argmax(is_no_probability & (judge == name)))
            )
    table.unscored.update(names)
    table.warnings.append(
        f"{table.source}: the scores of {listed(names)} are not probabilities, so only the labels "
        "are used. To use the scores instead, give the least that is valid with --cut JUDGE=SCORE."
    )
    return judge.isin(names)


def _cut_of_each(
    table: RawTable, judge: pd.Categorical, words: Mapping[str, float], cuts: Cuts
) -> np.ndarray:
    for cut in cuts.values() if isinstance(cuts, Mapping) else () if cuts is None else [cuts]:
        if not (isinstance(cut, Real) and np.isfinite(float(cut))):
            raise InputError(f"A cut must be a number, not {quoted(cut)}.")
    column = "label" if "label" in table.frame else "score"
    is_score = np.ones(len(judge), dtype=bool)
    if column == "label":
        is_score = values.is_score(table, column, words)
    by_judge = np.full(len(judge.categories), np.nan)
    if isinstance(cuts, Mapping):
        named = dict(zip(as_spelled(cuts, judge.categories), cuts.values(), strict=True))
        by_judge = np.array([named.get(name, np.nan) for name in judge.categories], dtype=float)
    elif cuts is not None:
        by_judge[judge.codes[is_score]] = cuts
    lacking = is_score & np.isnan(by_judge[judge.codes])
    if lacking.any() and not (column == "score" and has_values(table, "cut")):
        _ask_for_a_cut(table, column, judge, int(np.argmax(lacking)))
    return by_judge[judge.codes]


def _ask_for_a_cut(table: RawTable, column: str, judge: pd.Categorical, row: int) -> None:
    name, cells = judge[row], as_text(table.frame[column])
    numbers = cells[judge == name].str.replace(",", ".").str.rstrip("% ")
    own = pd.to_numeric(numbers, errors="coerce")
    if column == "label" and own.notna().sum() < (cells[judge == name] != "").sum() / 2:
        return  # A stray number among words is an unknown label.
    low, high = (own.min(), own.max()) if own.notna().any() else (0, 1)
    middle = 0.5 if 0 <= low <= high <= 1 else 0 if low < 0 < high else round((low + high) / 2, 2)
    raise InputError(
        f"{table.source}, {table.place(row)}: {table.headers[column]} {quoted(cells.iloc[row])} is "
        f"not a known label. The values of {quoted(name)} look like scores from {low:g} to "
        f"{high:g}. Give the least score that is valid, as in --cut {name}={middle:g} (in Python, "
        f"cuts={{{name!r}: {middle:g}}}). Add --invert {name} if a high score is bad. If they "
        "are labels, say what each means with --label WORD=valid (in Python, labels=)."
    )


def cut_warnings(verdicts: pd.DataFrame, cuts: Cuts) -> list[str]:
    if "cut" not in verdicts:
        return [] if cuts in (None, {}) else ["--cut has no effect: every judge gives labels."]
    scored = verdicts.dropna(subset=["cut", "label"]).groupby("judge", observed=True)
    return [
        f"Every score of {quoted(judge)} ({own['score'].min():g} to {own['score'].max():g}) lies "
        f"on one side of its cut, {own['cut'].iloc[0]:g}."
        for judge, own in scored
        if own["label"].nunique() == 1
    ]
