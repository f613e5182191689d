"""Means of values from 0 to 1 that need no judge, in tables that have a `question` code."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from judgekit.calibration.estimators.evidence import NO_OUTPUTS
from judgekit.calibration.rows import UNDEFINED, Row
from judgekit.calibration.stats.intervals import Interval
from judgekit.calibration.stats.means import observed_mean
from judgekit.calibration.stats.paired_tests import sign_test
from judgekit.records import COMPRESSED, Settings

CHANGE_COLUMNS = "change_estimate change_low change_high worse better p_value"
# Differences smaller than this come from the order of additions.
_ROUNDING = 1e-12
_UNIT = ["question", "cell"]


def by_method(
    table: pd.DataFrame, settings: Settings, pooled: bool = True
) -> Iterator[tuple[str, pd.DataFrame]]:
    """The baseline first, and `(compressed)` last."""
    parts = dict(iter(table.groupby("method")))
    yield from sorted(parts.items(), key=lambda item: item[0] != settings.baseline)
    if pooled and (members := list(filter(settings.pools, parts))):
        yield COMPRESSED, table[table["method"].isin(members)]


def share(table: pd.DataFrame, column: str) -> Row:
    """The mean of what is not blank, with an interval that allows for repeated questions."""
    values = table[column].to_numpy(dtype=float)
    known = ~np.isnan(values)
    if not known.any():
        return UNDEFINED | {"n": 0, "note": NO_OUTPUTS}
    interval = _interval(values[known], table["question"].to_numpy()[known])
    note = "" if known.all() else "blank values are left out"
    return interval.row(0) | {"n": int(known.sum()), "note": note}


def change(table: pd.DataFrame, reference: pd.DataFrame, column: str) -> Row:
    """The mean difference on the questions that both have, and a sign test over those questions."""
    sides = [part[[*_UNIT, column]].dropna() for part in (table, reference)]
    differences = _means(sides[0], column).sub(_means(sides[1], column)).dropna()
    if differences.empty:
        return dict.fromkeys(CHANGE_COLUMNS.split(), np.nan) | {"n_pairs": 0}
    questions = differences.index.get_level_values("question").to_numpy()
    # On the scale from 0 to 1, a pseudo-observation is a change from nothing to everything.
    halved = _interval((differences.to_numpy() + 1) / 2, questions)
    mine, theirs = (_means(side, column) for side in _as_many_of_each(*sides))
    net = (mine - theirs).groupby(level="question").sum()
    worse, better = int((net < -_ROUNDING).sum()), int((net > _ROUNDING).sum())
    row = Interval(*2 * np.array(halved) - 1).row(0, "change_") | {"n_pairs": len(differences)}
    return row | {"worse": worse, "better": better, "p_value": sign_test(worse, better)}


def _means(table: pd.DataFrame, column: str) -> pd.Series:
    return table.groupby(_UNIT)[column].mean()


def _as_many_of_each(first: pd.DataFrame, second: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """A mean of several against one value has no fair sign, so the extra ones are dropped."""
    for mine, theirs in ((first, second), (second, first)):
        allowed = theirs.groupby(_UNIT).size().reindex(pd.MultiIndex.from_frame(mine[_UNIT]))
        yield mine[mine.groupby(_UNIT).cumcount().to_numpy() < allowed.to_numpy()]


def _interval(values: np.ndarray, questions: np.ndarray) -> Interval:
    distinct, codes = np.unique(questions, return_inverse=True)
    total, mass = np.bincount(codes, values), np.bincount(codes).astype(float)
    return observed_mean(total[None], mass[None], distinct).estimate.interval()
