"""A judge's verdicts against a reference's, as weighted 2 x 2 tables with intervals.

Each cell gets a Jeffreys-like posterior on its effective number of labels. Where the weights
reproduce the judge's rejection rate over all outputs, as they do when labels were stratified by its
verdict, that rate is as certain as all outputs make it, and only the split under it is in doubt.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from judgekit.calibration.stats.arrays import dot, ratio
from judgekit.calibration.stats.clusters import Clusters
from judgekit.calibration.stats.coefficients import agreement_coefficients
from judgekit.calibration.stats.intervals import Interval
from judgekit.calibration.stats.posteriors import CellCounts, posterior_limits

STATISTICS = ("kappa", "ac1", "raw_agreement", "false_alarm_rate", "miss_rate", "bias")

Step = Callable[[np.ndarray], np.ndarray]


class CrossTables(NamedTuple):
    """The last axis runs over tables. A table is verdict by reference, with valid first."""

    weighted: np.ndarray
    counted: np.ndarray
    total: np.ndarray  # As in `CellCounts`: the four cells, then the two verdicts' shares.
    variance: np.ndarray
    step: np.ndarray
    shares_known: np.ndarray


def cross_tabulate(
    under: np.ndarray,
    invalid: np.ndarray,
    weight: np.ndarray,
    clusters: Clusters,
    among_all: np.ndarray,
) -> CrossTables:
    """One table for each judge.

    `under` is verdict by judge by label: whether that was the verdict. `among_all` is verdict by
    judge, counted over all outputs.
    """
    cells = under[:, None] * np.array([1 - invalid, invalid])[:, None]
    mass = under * weight
    weighted, sizes = dot(cells, weight), mass.sum(axis=-1)

    judged, n = mass.sum(axis=0), among_all.sum(axis=0)
    weighted_share = ratio(sizes[1], sizes.sum(axis=0))
    shares_known = np.abs(weighted_share - ratio(among_all[1], n)) < 1e-9
    # The labelled outputs also show how alike the verdicts on one question are.
    of_verdicts = design_effect(under[1], judged, clusters)
    inverse_n = ratio(dot(judged, judged), sizes.sum(axis=0) ** 2, 0.0)
    shares = among_all / (1 + (of_verdicts - 1) * n * inverse_n)

    of_labels = design_effect(invalid, mass, clusters)
    inflation = np.maximum(of_labels, np.where(shares_known, 1, of_verdicts))
    typical = ratio(dot(judged, judged), sizes.sum(axis=0), 1.0)
    # The prior of a verdict that has no label must be able to fill it with either class.
    unseen = np.maximum(typical, among_all / 2)
    step = np.where(sizes > 0, ratio(dot(mass, mass), sizes) * inflation, unseen)
    variance = dot(cells, weight**2) * inflation[:, None]
    total, variance = (np.vstack([x.reshape(4, -1), shares]) for x in (weighted, variance))
    step = np.vstack([step.repeat(2, axis=0), np.ones(shares.shape)])
    return CrossTables(weighted, cells.sum(axis=-1), total, variance, step, shares_known)


def design_effect(values: np.ndarray, weights: np.ndarray, clusters: Clusters) -> np.ndarray:
    """The factor, at least 1, by which shared questions inflate a weighted mean's variance.

    Half an event that fills a whole question is added, so few events mean the worst case.
    """
    total = weights.sum(axis=-1, keepdims=True)
    errors = weights * (values - ratio(dot(weights, values)[..., None], total, 0.0))
    by_question, mass = clusters.total(errors), clusters.total(weights)
    output_size, question_size = (ratio(dot(x, x), total[..., 0], 0.0) for x in (weights, mass))
    together = dot(by_question, by_question) + output_size * question_size / 2
    return np.maximum(ratio(together, dot(errors, errors) + output_size**2 / 2, 1.0), 1)


def statistics_of(table: np.ndarray) -> np.ndarray:
    """All of `STATISTICS` but the bias."""
    (valid_accepted, misses), (false_alarms, invalid_rejected) = table
    with np.errstate(invalid="ignore"):
        false_alarm_rate = false_alarms / (valid_accepted + false_alarms)
        miss_rate = misses / (misses + invalid_rejected)
    return np.array([*agreement_coefficients(table), false_alarm_rate, miss_rate])


def _bias(table: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return (table[1, 0] - table[0, 1])[None] / table.sum(axis=(0, 1))


def table_intervals(tables: CrossTables, seed: int) -> Interval:
    """STATISTICS by tables. The estimate is the weighted table's own, with no prior in it."""

    def rescaled(drawn: np.ndarray) -> np.ndarray:
        return plain(drawn) * (drawn[4:] / plain(drawn).sum(axis=1))[:, None]

    def plain(drawn: np.ndarray) -> np.ndarray:
        return drawn[:4].reshape(2, 2, *drawn.shape[1:])

    def intervals(statistics: Step, *leaning: int) -> Interval:
        estimate = statistics(tables.weighted)
        limits = np.empty((2, *estimate.shape))
        known = tables.shares_known
        for some, table_of, cells in ((known, rescaled, 6), (~known, plain, 4)):
            if some.any():
                whole = tables.total, tables.variance, tables.step
                counts = CellCounts._make(x[:cells, some] for x in whole)
                limits[..., some] = posterior_limits(
                    counts, _after(table_of, statistics), (*leaning, 0, 0)[:cells], seed
                )
        return around(estimate, *limits)

    parts = intervals(statistics_of, 1, -1, -1, 1), intervals(_bias, 1, -1, 1, -1)
    return Interval(*np.concatenate(parts, axis=1))


def _after(first: Step, second: Step) -> Step:
    return lambda values: second(first(values))


def around(estimate: np.ndarray, low: np.ndarray, high: np.ndarray) -> Interval:
    """Posterior limits, stretched to hold the unshrunk estimate, and NaN where that is."""
    return Interval(estimate, np.minimum(low, estimate), np.maximum(high, estimate))
