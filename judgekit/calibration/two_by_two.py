"""A judge's verdicts against a reference's, as weighted 2 x 2 tables with intervals.

The share that the judge rejects is known from all outputs. What the labels estimate is the invalid
share under each verdict, which gets a Jeffreys posterior on its effective number of labels.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from judgekit.calibration.arrays import dot, ratio
from judgekit.calibration.clusters import Clusters
from judgekit.calibration.coefficients import agreement_coefficients
from judgekit.calibration.draws import CellCounts, posterior_limits
from judgekit.calibration.intervals import Interval
from judgekit.calibration.population import ACCEPTED, REJECTED

STATISTICS = ("kappa", "ac1", "raw_agreement", "false_alarm_rate", "miss_rate", "bias")


class Tables(NamedTuple):
    """The last axis runs over tables. A table is verdict by reference, with valid first."""

    weighted: np.ndarray
    counted: np.ndarray
    total: np.ndarray  # As in `CellCounts`: the four cells, then the two verdicts' shares.
    variance: np.ndarray
    step: np.ndarray


def cross_tabulate(
    said: np.ndarray,
    invalid: np.ndarray,
    weight: np.ndarray,
    clusters: Clusters,
    among_all: np.ndarray,
) -> Tables:
    """One table for each judge. `among_all` is verdict by judge, counted over all outputs."""
    under = np.array([said == ACCEPTED, said == REJECTED])
    cells = under[:, None] * np.array([1 - invalid, invalid])[:, None]
    mass = under * weight
    weighted, sizes = dot(cells, weight), mass.sum(axis=-1)

    inflation = design_effect(invalid, mass, clusters)[:, None]
    step = ratio(dot(mass, mass), sizes, 1.0) * inflation[:, 0]
    variance = dot(cells, weight**2) * inflation

    # The labelled outputs also show how alike the verdicts on one question are.
    judged = mass.sum(axis=0)
    alike = (design_effect(under[1], judged, clusters) - 1) * ratio(
        dot(judged, judged), judged.sum(axis=-1) ** 2, 0.0
    )
    shares = among_all / (1 + alike * among_all.sum(axis=0))
    return Tables(
        weighted,
        cells.sum(axis=-1),
        np.vstack([weighted.reshape(4, -1), shares]),
        np.vstack([variance.reshape(4, -1), shares]),
        np.vstack([step.repeat(2, axis=0), np.ones(shares.shape)]),
    )


def design_effect(values: np.ndarray, weights: np.ndarray, clusters: Clusters) -> np.ndarray:
    """The factor, at least 1, by which shared questions inflate a weighted mean's variance.

    Half an event that fills a whole question is added, so few events mean the worst case.
    """
    total = weights.sum(axis=-1, keepdims=True)
    errors = weights * (values - ratio(dot(weights, values)[..., None], total, 0.0))
    spreads = []
    for error, mass in ((clusters.total(errors), clusters.total(weights)), (errors, weights)):
        spreads.append(dot(error, error) + ratio(dot(mass, mass), total[..., 0], 0.0) ** 2 / 2)
    return np.maximum(ratio(spreads[0], spreads[1], 1.0), 1)


def _agreement(table: np.ndarray) -> np.ndarray:
    (valid_accepted, misses), (false_alarms, invalid_rejected) = table
    with np.errstate(invalid="ignore"):
        false_alarm_rate = false_alarms / (valid_accepted + false_alarms)
        miss_rate = misses / (misses + invalid_rejected)
    return np.array([*agreement_coefficients(table), false_alarm_rate, miss_rate])


def _bias(table: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return (table[1, 0] - table[0, 1])[None] / table.sum(axis=(0, 1))


def table_intervals(tables: Tables, seed: int) -> Interval:
    """STATISTICS by tables. The estimate is the weighted table's own, with no prior in it."""

    def intervals(statistics: Callable[[np.ndarray], np.ndarray], *leaning: int) -> Interval:
        def of_draws(drawn: np.ndarray) -> np.ndarray:
            cells = drawn[:4].reshape(2, 2, *drawn.shape[1:])
            return statistics(cells * (drawn[4:] / cells.sum(axis=1))[:, None])

        counts = CellCounts(tables.total, tables.variance, tables.step)
        limits = posterior_limits(counts, of_draws, (*leaning, 0, 0), seed)
        return around(statistics(tables.weighted), *limits)

    parts = intervals(_agreement, 1, -1, -1, 1), intervals(_bias, 1, -1, 1, -1)
    return Interval(*np.concatenate(parts, axis=1))


def around(estimate: np.ndarray, low: np.ndarray, high: np.ndarray) -> Interval:
    """Posterior limits, stretched to hold the unshrunk estimate, and NaN where that is."""
    return Interval(estimate, np.minimum(low, estimate), np.maximum(high, estimate))
