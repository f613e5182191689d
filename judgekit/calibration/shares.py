"""Means of values from 0 to 1 that need no judge, in tables that have a `question` code."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import pandas as pd

from judgekit.calibration.evidence import NO_OUTPUTS
from judgekit.calibration.intervals import Interval
from judgekit.calibration.means import observed_mean
from judgekit.calibration.paired_tests import sign_test
from judgekit.calibration.population import scopes_of
from judgekit.calibration.rows import INTERVAL, Row, framed
from judgekit.records import ALL, COMPRESSED, Settings

CHANGE_COLUMNS = (*(f"change_{name}" for name in INTERVAL), "worse", "better", "p_value")
# Differences smaller than this come from the order of additions.
_ROUNDING = 1e-12
_UNIT = ["question", "cell"]


def tabulate_frame(
    table: pd.DataFrame | None,
    rows_for: Callable[[pd.DataFrame], Iterable[Row]],
    columns: Sequence[str],
) -> pd.DataFrame:
    """Rows for every model and task of a table, and pooled. The parts get a `cell` code."""
    if table is None or table.empty:
        return framed([], columns)
    table = table.assign(**{name: ALL for name in ("model", "task") if name not in table})
    by_cell = table.groupby(["model", "task"])
    table = table.assign(cell=by_cell.ngroup())
    rows, done = [], {}
    for (model, task), cells in scopes_of(list(by_cell.size().index)).items():
        if cells not in done:
            done[cells] = list(rows_for(table[table["cell"].isin(cells)]))
        rows += [{"model": model, "task": task, **row} for row in done[cells]]
    return framed(rows, columns)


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
        return dict.fromkeys(INTERVAL, np.nan) | {"n": 0, "note": NO_OUTPUTS}
    interval = _interval(values[known], table["question"].to_numpy()[known])
    note = "" if known.all() else "blank values are left out"
    return interval.row(0) | {"n": int(known.sum()), "note": note}


def change(table: pd.DataFrame, reference: pd.DataFrame, column: str) -> Row:
    """The mean difference on the questions that both have, and a sign test over those questions."""
    sides = [part[[*_UNIT, column]].dropna() for part in (table, reference)]
    differences = _means(sides[0], column).sub(_means(sides[1], column)).dropna()
    if differences.empty:
        return dict.fromkeys(CHANGE_COLUMNS, np.nan) | {"n_pairs": 0}
    questions = differences.index.get_level_values("question").to_numpy()
    # On the scale from 0 to 1, a surprising observation is a change from nothing to everything.
    halved = _interval((differences.to_numpy() + 1) / 2, questions)
    mine, theirs = (_means(side, column) for side in _as_many_of_each(*sides))
    net = (mine - theirs).groupby(level="question").sum()
    worse, better = int((net < -_ROUNDING).sum()), int((net > _ROUNDING).sum())
    return Interval(*(2 * part - 1 for part in halved)).row(0, "change_") | {
        **{"worse": worse, "better": better, "p_value": sign_test(worse, better)},
        "n_pairs": len(differences),
    }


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
