"""Overlap weights, which give two sides the same lengths.

Each output is weighted by the chance that one of its length is on the other side: Li, Morgan and
Zaslavsky (2018), Journal of the American Statistical Association 113, 390-400. The chance is
fitted with a linear spline in log length, and the weights balance every such spline.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from judgekit.calibration.stats.logistic import feature_matrix, fit_logistic, indicator_columns

# Below this shared area of the two length distributions, equal length is not in the data.
MIN_OVERLAP = 0.1
MAX_KNOTS = 12
PILE_SHARE = 0.05
# Outputs cut off at one limit vary a little in length, by up to this much of its logarithm.
NEAR_THE_LIMIT = 0.07


class Overlap(NamedTuple):
    weights: np.ndarray  # Two sides by rows.
    area: float  # From 0, no length in common, to 1, the same distribution.


def overlap_weights(x: np.ndarray, mass: np.ndarray, strata: np.ndarray | None = None) -> Overlap:
    """Balance `x` and `strata`. `mass` is two sides by rows: how many outputs each row holds.

    A row with no mass takes no part in the fit, but gets the weights of its `x` and stratum.
    """
    strata = np.zeros(len(x), dtype=int) if strata is None else strata
    nothing = Overlap(np.zeros(mass.shape), 0.0)
    first, second = mass > 0
    if not (first.any() and second.any()):
        return nothing
    least, most = max(x[first].min(), x[second].min()), min(x[first].max(), x[second].max())
    inside = (x >= least) & (x <= most)
    shared = np.intersect1d(strata[first & inside], strata[second & inside])
    if not len(shared):
        return nothing
    inside &= np.isin(strata, shared)
    stratum = np.searchsorted(shared, strata[inside])
    in_stratum = indicator_columns(np.ones(len(stratum)), stratum, len(shared))

    held = mass[:, inside]
    features = feature_matrix([_hats(x[inside], held), _piles(x[inside], held), in_stratum])
    penalty = np.full(features.shape[1], 0.01)
    chance = expit(features @ fit_logistic(features, held[0], held.sum(axis=0), penalty))
    weights = np.zeros(mass.shape)
    weights[:, inside] = 1 - chance, chance
    densities = np.array([chance, 1 - chance]) * held.sum(axis=0) / mass.sum(axis=1)[:, None]
    return Overlap(weights, float(min(densities.min(axis=0).sum(), 1)))


def _hats(x: np.ndarray, mass: np.ndarray) -> np.ndarray:
    """A linear spline's basis, with knots at both sides' quantiles, and more as data allow."""
    sizes = mass.sum(axis=1)
    count = int(np.clip(round(sizes.min() ** (1 / 3)), 2, MAX_KNOTS))
    order = np.argsort(x, kind="stable")
    shares = np.cumsum((mass[:, order] / sizes[:, None]).mean(axis=0))
    inner = x[order][np.searchsorted(shares, np.arange(1, count - 1) / (count - 1))]
    knots = np.unique([x.min(), *inner, x.max()])
    return np.array([np.interp(x, knots, peak) for peak in np.eye(len(knots))]).T


def _piles(x: np.ndarray, mass: np.ndarray) -> np.ndarray:
    """Indicators for lengths at which outputs pile up, which a spline would smooth over.

    Outputs that were cut off at a token limit, or are empty, differ sharply from their neighbours.
    """
    values, codes = np.unique(x, return_inverse=True)
    totals = np.array([np.bincount(codes, side) for side in mass])
    large = (totals >= np.maximum(PILE_SHARE * totals.sum(axis=1, keepdims=True), 5)).any(axis=0)
    return np.column_stack([x[:, None] == values[large], x >= x.max() - NEAR_THE_LIMIT])
