"""Spearman's correlation over a handful of methods whose figures are themselves uncertain."""

from functools import lru_cache
from itertools import permutations

import numpy as np
from scipy.special import chdtrc, ndtri

from judgekit.calibration.stats.arrays import dot, ratio
from judgekit.calibration.stats.intervals import ALPHA

MIN_METHODS = 4
MAX_FOR_AN_EXACT_TEST = 8
SHUFFLES, DRAWS = 9_999, 2_000


def spearman(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Along the last axis. NaN where one side is all ties."""
    return _correlation(_centred_ranks(first), _centred_ranks(second))


def _centred_ranks(values: np.ndarray) -> np.ndarray:
    from scipy.stats import rankdata

    # Equal shares can differ in their last digit, by the order of additions.
    return rankdata(values.round(12), axis=-1) - (values.shape[-1] + 1) / 2


def _correlation(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return ratio(dot(first, second), np.sqrt(dot(first, first) * dot(second, second)))


def permutation_p(first: np.ndarray, second: np.ndarray, seed: int) -> float:
    """The share of orders whose correlation is at least as far from 0."""
    mine, theirs = _centred_ranks(first), _centred_ranks(second)
    products = dot(mine[_orders(len(mine), seed)], theirs)
    return float(np.mean(np.abs(products) >= abs(dot(mine, theirs))))


@lru_cache(maxsize=4)
def _orders(count: int, seed: int) -> np.ndarray:
    """The first is the order as observed."""
    if count <= MAX_FOR_AN_EXACT_TEST:
        return np.array(list(permutations(range(count))), dtype=np.int8)
    same = np.tile(np.arange(count, dtype=np.int16), (SHUFFLES + 1, 1))
    same[1:] = np.random.default_rng(seed).permuted(same[1:], axis=1)
    return same


def can_be_ordered(values: np.ndarray, covariance: np.ndarray) -> bool:
    """Whether Wald's test tells the values from all being equal."""
    contrasts = np.diff(np.eye(len(values)), axis=0)
    steps = contrasts @ values
    statistic = steps @ np.linalg.pinv(contrasts @ covariance @ contrasts.T) @ steps
    return bool(chdtrc(len(steps), statistic) < ALPHA)


def limits(values: np.ndarray, covariance: np.ndarray, seed: int) -> tuple[float, float]:
    """`values` holds each method's first figure, and then each one's second.

    The limits are the outermost of three. Bonett and Wright's (2000, Psychometrika 65, 23-28) allow
    for the methods being few. Draws of the figures allow for their noise. And since noise pulls a
    correlation toward 0, the draws are also mirrored about the estimate.
    """
    count = len(values) // 2
    estimate = float(spearman(values[:count], values[count:]))
    half_step = 6 / (count * (count**2 - 1))  # To the next value that ranks can give.
    inner = np.clip(estimate, half_step - 1, 1 - half_step)
    margin = ndtri(1 - ALPHA / 2) * np.sqrt((1 + inner**2 / 2) / (count - 3))
    few = np.tanh(np.arctanh(inner) + np.array([-margin, margin]))

    spreads, axes = np.linalg.eigh(covariance)
    root = (axes * np.sqrt(np.maximum(spreads, 0))) @ axes.T
    drawn = values + np.random.default_rng(seed).standard_normal((DRAWS, len(values))) @ root
    correlations = spearman(drawn[:, :count], drawn[:, count:])
    noisy = np.quantile(correlations, [ALPHA / 2, 1 - ALPHA / 2], method="closest_observation")
    every = np.clip([estimate, *few, *noisy, *(2 * estimate - noisy)], -1, 1)
    return float(every.min()), float(every.max())
