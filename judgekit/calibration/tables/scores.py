"""For a judge that gives scores: how well they order the outputs, and what other cuts would do."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from judgekit.calibration.design.verdicts import ACCEPTED, MISSING
from judgekit.calibration.estimators.data import AuditData
from judgekit.calibration.estimators.prediction_powered import MAX_UNCOVERED
from judgekit.calibration.rows import INTERVAL, UNDEFINED, Row
from judgekit.calibration.stats.arrays import dot
from judgekit.calibration.stats.auc import auc_limits, weighted_auc
from judgekit.calibration.stats.clusters import Clusters
from judgekit.calibration.stats.intervals import envelope
from judgekit.calibration.stats.two_by_two import (
    STATISTICS,
    cross_tabulate,
    design_effect,
    table_intervals,
)
from judgekit.calibration.tables.agreement import LEAKED, ONE_CLASS
from judgekit.calibration.tables.declaring import whole_table
from judgekit.records import ALL

MAX_CUTS = 10


class _Scored(NamedTuple):
    """One judge. The arrays from `score` on are by test label."""

    keys: Row
    everywhere: np.ndarray  # Its scores on all outputs.
    cut: float  # NaN if it is unknown.
    sign: int  # -1 if a high score means invalid.
    score: np.ndarray
    invalid: np.ndarray
    weightings: list[np.ndarray]  # As in `Sample`.
    clusters: Clusters

    def verdicts(self, scores: np.ndarray, cuts: np.ndarray) -> np.ndarray:
        """Whether each is accepted and whether it is rejected, by cut."""
        accepted = (scores >= cuts[:, None]) == (self.sign > 0)
        return np.array([accepted, ~accepted])


def _scored_judges(data: AuditData) -> Iterator[_Scored]:
    verdicts, labels, table = data.verdicts, data.labels, data.inputs.verdicts
    if verdicts.score is None or not len(labels.rows):
        return
    weights = data.evidence.sample.weights
    if dot(weights.uncovered, weights.selective) > MAX_UNCOVERED * len(data.population):
        return
    for code, (judge, scores) in enumerate(zip(verdicts.judges, verdicts.score, strict=True)):
        has_score = ~np.isnan(scores)
        at = np.flatnonzero(has_score[labels.rows] & (data.evidence.tested[code] != MISSING))
        if not len(at):
            continue
        cut, sign = np.nan, 1
        if "cut" in table and len(given := table["cut"][table["judge"] == judge].dropna()):
            cut = given.iloc[0]
            agrees = (scores >= cut) == (verdicts.said[code] == ACCEPTED)
            sign = 1 if agrees[has_score].mean() >= 0.5 else -1
        keys = {"model": ALL, "task": ALL, "judge": judge, "n": has_score.sum()}
        keys |= {
            "n_human": labels.count(at),
            "note": LEAKED if data.tuning.has_leaked[code] else "",
        }
        rows, weight = labels.rows[at], [one[at] for one in data.evidence.sample.weightings]
        clusters = Clusters.of(data.population.question[rows])
        by_label = scores[rows], labels.invalid[at], weight, clusters
        yield _Scored(keys, scores[has_score], cut, sign, *by_label)


@whole_table("judge estimate low high")
def auc(data: AuditData) -> Iterator[Row]:
    """For a judge that gives scores, the chance that a valid output gets the better one.

    Pooled rows only.
    """
    for one in _scored_judges(data):
        classes = np.array([1 - one.invalid, one.invalid]) * one.weightings[0]
        if not classes.any(axis=1).all():
            yield one.keys | UNDEFINED | {"note": ONE_CLASS}
            continue
        estimate = weighted_auc(one.sign * one.score, *classes)
        ranks = np.unique(one.score, return_inverse=True)[1]
        inflation = design_effect(ranks / max(ranks.max(), 1), classes, one.clusters)
        low, high = auc_limits(
            estimate, *classes.sum(1) ** 2 / dot(classes, one.weightings[0]) / inflation
        )
        yield one.keys | {"estimate": estimate, "low": low, "high": high}


@whole_table("judge cut is_chosen statistic estimate low high")
def cuts(data: AuditData) -> Iterator[Row]:
    """Such a judge's agreement and bias if its scores were cut elsewhere. Pooled rows only."""
    for one in _scored_judges(data):
        levels = np.unique(one.everywhere)[1:]
        if len(levels) > MAX_CUTS:
            deciles = np.quantile(one.everywhere, np.arange(1, 10) / 10, method="higher")
            levels = np.array([float(f"{level:.3g}") for level in deciles])
        levels = np.unique(levels if np.isnan(one.cut) else np.append(levels, one.cut))
        if not len(levels):
            continue
        among_all, under = one.verdicts(one.everywhere, levels), one.verdicts(one.score, levels)
        tables = [
            cross_tabulate(under, one.invalid, weight, one.clusters, among_all.sum(axis=-1))
            for weight in one.weightings
        ]
        values = np.stack(envelope([table_intervals(x, data.settings.seed) for x in tables])).T
        for level, intervals in zip(levels, values, strict=True):
            for statistic, interval in zip(STATISTICS, intervals, strict=True):
                row = one.keys | {"cut": level, "is_chosen": level == one.cut}
                row |= {"statistic": statistic} | dict(zip(INTERVAL, interval, strict=True))
                yield row | {"note": ONE_CLASS} if np.isnan(interval[0]) else row
