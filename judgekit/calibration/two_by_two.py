"""A judge's verdicts against a reference's, as weighted 2 x 2 tables with intervals.

The share that the judge rejects is known from all outputs. What the labels estimate is the invalid
share under each verdict, which gets a Jeffreys posterior on its effective number of labels.
"""

from typing import NamedTuple

import numpy as np

from judgekit.calibration.arrays import dot, ratio
from judgekit.calibration.clusters import Clusters
from judgekit.calibration.coefficients import agreement_coefficients
from judgekit.calibration.draws import posterior_limits
from judgekit.calibration.intervals import Interval
from judgekit.calibration.population import ACCEPTED, REJECTED

STATISTICS = ("kappa", "ac1", "raw_agreement", "false_alarm_rate", "miss_rate", "bias")


class Tables(NamedTuple):
    """The last axis runs over tables. A table is verdict by reference, with valid first."""

    weighted: np.ndarray
    counted: np.ndarray
    mean: np.ndarray  # The posterior of the four cells, then of the two verdicts' shares.
    variance: np.ndarray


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
    typical = ratio(dot(mass, mass), sizes, 1.0)[:, None] * inflation
    mean = weighted + typical / 2
    variance = dot(cells, weight**2) * inflation + typical**2 / 2

    # The labelled outputs also show how alike the verdicts on one question are.
    judged = mass.sum(axis=0)
    alike = (design_effect(under[1], judged, clusters) - 1) * ratio(
        dot(judged, judged), judged.sum(axis=-1) ** 2, 0.0
    )
    shares = among_all / (1 + alike * among_all.sum(axis=0)) + 0.5
    return Tables(
        weighted,
        cells.sum(axis=-1),
        np.vstack([mean.reshape(4, -1), shares]),
        np.vstack([variance.reshape(4, -1), shares]),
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


def table_statistics(table: np.ndarray) -> np.ndarray:
    """The values of STATISTICS."""
    (valid_accepted, misses), (false_alarms, invalid_rejected) = table
    valid, invalid = valid_accepted + false_alarms, misses + invalid_rejected
    with np.errstate(invalid="ignore"):
        errors = false_alarms / valid, misses / invalid, (false_alarms - misses) / (valid + invalid)
    return np.array([*agreement_coefficients(table), *errors])


def table_intervals(tables: Tables, seed: int) -> Interval:
    """Statistics by tables. The estimate is the weighted table's own, with no prior in it."""

    def statistics(drawn: np.ndarray) -> np.ndarray:
        cells = drawn[:4].reshape(2, 2, *drawn.shape[1:])
        return table_statistics(cells * (drawn[4:] / cells.sum(axis=1))[:, None])

    limits = posterior_limits(tables.mean, tables.variance, statistics, seed)
    return around(table_statistics(tables.weighted), *limits)


def around(estimate: np.ndarray, low: np.ndarray, high: np.ndarray) -> Interval:
    """Posterior limits, stretched to hold the unshrunk estimate, and NaN where that is."""
    return Interval(estimate, np.minimum(low, estimate), np.maximum(high, estimate))
