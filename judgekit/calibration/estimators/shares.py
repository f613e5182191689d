"""Plain means of values from 0 to 1, and their changes, which need neither judges nor labels."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from judgekit.calibration.notes import INTERVAL, NO_OUTPUTS, UNDEFINED, Row
from judgekit.calibration.stats.intervals import Interval, Mean, combined, observed_mean
from judgekit.calibration.stats.rank_tests import sign_test
from judgekit.options import AuditOptions
from judgekit.records import ALL, COMPRESSED

CHANGE_COLUMNS = "change_estimate change_low change_high worse better p_value"
# Differences smaller than this come from the order of additions.
_ROUNDING = 1e-12
_UNIT = ["question", "cell"]


def by_method(
    table: pd.DataFrame, settings: AuditOptions, pooled: bool = True
) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each method's rows of a table, with the baseline first and `(compressed)` last."""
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


PROBE_STATISTICS = ("agreement", "to_invalid", "to_valid", "net")


def probe_table(pairs: pd.DataFrame) -> pd.DataFrame:
    """How often a judge's verdict flips when it is asked again, or after a harmless edit.

    `pairs` has judge, probe, method, question, request, and the labels `before` and `after`.
    Each statistic is a share of the pairs. `net` is what the edit adds to the judge's invalid rate.
    """
    rows: list[Row] = []
    for (judge, probe), found in pairs.groupby(["judge", "probe"]):
        for method, group in [(ALL, found), *found.groupby("method")]:
            key = {"judge": judge, "probe": probe, "method": method}
            # Equal texts were sent once, and are one observation.
            rows += [key | row for row in _probe_rows(group.drop_duplicates("request"))]
    columns = ["judge", "probe", "method", "statistic", *INTERVAL, "count", "n", "failed", "note"]
    return pd.DataFrame(rows, columns=columns)


def _probe_rows(group: pd.DataFrame) -> list[Row]:
    both = group.dropna(subset=["before", "after"])
    counts = {"n": len(both), "failed": len(group) - len(both)}
    if both.empty:
        blank = {**counts, "count": 0, "note": "no output has both verdicts"}
        return [{"statistic": name, **blank} for name in PROBE_STATISTICS]
    question = pd.factorize(both["question"])[0]
    sizes = np.bincount(question)[None].astype(float)
    questions = np.arange(sizes.size)
    change = (both["before"] - both["after"]).to_numpy()

    def share(value: int) -> Mean:
        return observed_mean(np.bincount(question, change == value)[None], sizes, questions)

    same, worse, better = map(share, (0, 1, -1))
    intervals = [mean.estimate.interval() for mean in (same, worse, better)]
    intervals.append(combined(worse, better).interval())
    tallies = [*(np.sum(change == value) for value in (0, 1, -1)), change.sum()]
    return [
        {"statistic": name, **interval.row(0), "count": int(tally), **counts, "note": ""}
        for name, interval, tally in zip(PROBE_STATISTICS, intervals, tallies, strict=True)
    ]
