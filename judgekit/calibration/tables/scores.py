"""For a judge that gives scores: how well they order the outputs, and what other cuts would do."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from judgekit.calibration.estimators.data import AuditData
from judgekit.calibration.estimators.prediction_powered import MAX_UNCOVERED
from judgekit.calibration.notes import LEAKED, ONE_CLASS, UNDEFINED, Row
from judgekit.calibration.stats.agreement import (
    AGREEMENT,
    BIAS,
    confusion_interval,
    cross_tabulate,
    design_effect,
)
from judgekit.calibration.stats.arrays import Clusters, dot
from judgekit.calibration.stats.intervals import envelope
from judgekit.calibration.stats.rank_tests import auc_limits, weighted_auc
from judgekit.calibration.tables.declaring import whole_table
from judgekit.ratings import VALID
from judgekit.records import ALL

MAX_CUTS = 10


class _Scored(NamedTuple):
    """One judge. The arrays from `score` on are by test label."""

    keys: Row
    everywhere: np.ndarray  # Its scores on all outputs.
    cut: float  # NaN if it is unknown.
    sign: int  # -1 if a high score means invalid.
    score: np.ndarray
    label: np.ndarray
    weightings: list[np.ndarray]  # As in `Sample`.
    clusters: Clusters

    def verdicts(self, scores: np.ndarray, cuts: np.ndarray) -> np.ndarray:
        """Cuts by scores: 1 where the score would be accepted, and otherwise 0."""
        return ((scores >= cuts[:, None]) == (self.sign > 0)).astype(float)


def _scored_judges(data: AuditData) -> Iterator[_Scored]:
    verdicts, labels, table = data.verdicts, data.labels, data.inputs.verdicts
    if verdicts.score is None or not len(labels.rows):
        return
    weights = data.evidence.sample.weights
    if dot(weights.uncovered, weights.selective) > MAX_UNCOVERED * len(data.population):
        return
    for code, (judge, scores) in enumerate(zip(verdicts.raters, verdicts.score, strict=True)):
        has_score = ~np.isnan(scores)
        at = np.flatnonzero(has_score[labels.rows] & ~np.isnan(data.evidence.tested[code]))
        if not len(at):
            continue
        cut, sign = np.nan, 1
        if "cut" in table and len(given := table["cut"][table["judge"] == judge].dropna()):
            cut = given.iloc[0]
            agrees = (scores >= cut) == (verdicts.value[code] == VALID)
            sign = 1 if agrees[has_score].mean() >= 0.5 else -1
        keys = {"model": ALL, "task": ALL, "judge": judge, "n": has_score.sum()}
        keys |= {
            "n_human": labels.count(at),
            "note": LEAKED if data.tuning.has_leaked[code] else "",
        }
        rows, weight = labels.rows[at], [one[at] for one in data.evidence.sample.weightings]
        clusters = Clusters.of(data.population.question[rows])
        by_label = scores[rows], labels.value[at], weight, clusters
        yield _Scored(keys, scores[has_score], cut, sign, *by_label)


@whole_table("judge estimate low high", needs_baseline=False)
def auc(data: AuditData) -> Iterator[Row]:
    """For a judge that gives scores, the probability that a valid output gets the better one.

    Pooled rows only.
    """
    for one in _scored_judges(data):
        classes = np.array([one.label, 1 - one.label]) * one.weightings[0]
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


@whole_table("judge cut is_chosen statistic estimate low high", needs_baseline=False)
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
        accepted = one.verdicts(one.everywhere, levels).sum(axis=1)
        among_all = np.array([accepted, len(one.everywhere) - accepted])
        verdicts, seed = one.verdicts(one.score, levels), data.settings.seed
        tables = [
            cross_tabulate(verdicts, one.label, x, one.clusters, among_all) for x in one.weightings
        ]
        intervals = {
            statistic: envelope([confusion_interval(table, statistic, seed) for table in tables])
            for statistic in (AGREEMENT, BIAS)
        }
        for at, level in enumerate(levels):
            common = one.keys | {"cut": level, "is_chosen": level == one.cut}
            for statistic, interval in intervals.items():
                for code, name in enumerate(statistic.names):
                    row = common | {"statistic": name} | interval.row((code, at))
                    yield row | {"note": ONE_CLASS} if np.isnan(row["estimate"]) else row
