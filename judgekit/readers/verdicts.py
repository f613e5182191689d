"""Parse verdicts: labels, or scores on any scale with the cut that makes labels of them."""

from collections.abc import Collection, Mapping
from numbers import Real

import numpy as np
import pandas as pd

from judgekit.errors import InputError, quoted
from judgekit.readers import values
from judgekit.readers.cells import as_text
from judgekit.readers.options import names_of
from judgekit.readers.parsing import has_values
from judgekit.readers.table import RawTable
from judgekit.records import MAX_JUDGES

Cuts = Mapping[str, float] | float | None  # By judge, or one for all whose values are no labels.


def parse_verdicts(
    table: RawTable, words: Mapping[str, float], invert: Collection[str], cuts: Cuts = None
) -> pd.DataFrame:
    """A score at or above its cut is valid, unless the judge is inverted."""
    judge = values.parse_names(table, "judge", MAX_JUDGES)
    given = _cut_of_each(table, judge, words, cuts)
    is_cut = ~np.isnan(given)
    label, score = np.full((2, len(judge)), np.nan)
    if not is_cut.all():
        label[~is_cut] = values.parse_labels(table.part(~is_cut), "label", words)
    cut = given
    if has_values(table, "cut"):
        cut = np.where(is_cut, given, values.parse_scores(table, "cut"))
    has_cut = ~np.isnan(cut)
    if "score" in table.frame:
        score[~has_cut] = values.parse_shares(table.part(~has_cut), "score")
        score[has_cut] = values.parse_scores(table.part(has_cut), "score")
    if "label" in table.frame and (in_label := is_cut & np.isnan(score)).any():
        score[in_label] = values.parse_scores(table.part(in_label), "label")
    to_cut = has_cut & np.isnan(label) & ~np.isnan(score)
    label[to_cut] = score[to_cut] >= cut[to_cut]
    if invert:
        chosen = judge.isin(invert)
        label[chosen], score[chosen & ~has_cut] = 1 - label[chosen], 1 - score[chosen & ~has_cut]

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
        named = pd.Series(list(cuts.values()), list(names_of(list(cuts))), dtype=float)
        by_judge = named.reindex(judge.categories).to_numpy()
    elif cuts is not None:
        by_judge[judge.codes[is_score]] = cuts
    lacking = is_score & np.isnan(by_judge[judge.codes])
    if lacking.any() and not (column == "score" and has_values(table, "cut")):
        _ask_for_a_cut(table, column, judge, int(np.argmax(lacking)))
    return by_judge[judge.codes]


def _ask_for_a_cut(table: RawTable, column: str, judge: pd.Categorical, row: int) -> None:
    name, cells = judge[row], as_text(table.frame[column])
    own = pd.to_numeric(cells[judge == name].str.replace(",", "."), errors="coerce")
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
