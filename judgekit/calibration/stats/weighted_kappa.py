"""Agreement between two raters on an ordered scale, with intervals from a Bayesian bootstrap.

Quadratic kappa, raw agreement and bias all follow from a few weighted sums, the `Moments`. So
ratings need not lie on the scale's levels, and may be fractional grades or means of labels.
"""

from functools import cache, lru_cache
from typing import NamedTuple, Self

import numpy as np

from judgekit.calibration.stats.agreement import DRAWS, around
from judgekit.calibration.stats.arrays import Clusters, dot, ratio
from judgekit.calibration.stats.intervals import ALPHA, Interval

STATISTICS = ("weighted_kappa", "raw_agreement", "bias")
# More questions than this are drawn in groups, which leaves their variance as it is.
_MOST_CLUSTERS = 2_000


class Moments(NamedTuple):
    """What each item adds to the sums, where j is one rater's rating and y the reference."""

    one: np.ndarray
    j: np.ndarray
    y: np.ndarray
    squares: np.ndarray  # j^2 + y^2
    product: np.ndarray  # j y
    agrees: np.ndarray  # Whether the two are less than half a level apart.

    @classmethod
    def of(cls, rating: np.ndarray, reference: np.ndarray, n_levels: int) -> Self:
        """An item with a missing rating adds nothing."""
        one = ~np.isnan(rating + reference)
        j, y = np.where(one, rating, 0), np.where(one, reference, 0)
        agrees = one & (np.abs(j - y) < 0.5 / (n_levels - 1) - 1e-9)
        return cls(one.astype(float), j, y, j * j + y * y, j * y, agrees.astype(float))


def statistics_of(sums: Moments) -> np.ndarray:
    """The `STATISTICS`. Kappa has quadratic weights, and is NaN if every rating is the same::

        kappa = 1 - E(j - y)^2 / (E j^2 + E y^2 - 2 E j E y)

    Cohen (1968), Psychological Bulletin 70, 213-220. Bias is E(j - y).

    >>> items = Moments.of(np.array([0, 0.5, 1, 1]), np.array([0, 0.5, 0.5, 1]), 3)
    >>> statistics_of(Moments(*np.sum(items, axis=1))).round(3).tolist()
    [0.8, 0.75, 0.125]
    """
    mean = Moments(*ratio(np.array(sums), sums.one))
    observed = np.maximum(mean.squares - 2 * mean.product, 0)
    by_chance = mean.squares - 2 * mean.j * mean.y
    kappa = 1 - ratio(observed, np.where(by_chance > 1e-12, by_chance, 0))
    return np.array([kappa, mean.agrees, mean.j - mean.y])


def bootstrap_interval(
    items: Moments, weight: np.ndarray, clusters: Clusters, n_levels: int, seed: int
) -> Interval:
    """95% intervals of the `STATISTICS`, as statistics by raters: equation 17.

    Each question gets an exponential weight (Rubin 1981). A few dozen labels may show no large
    disagreement, or no low grade, so one pseudo-label is added. That is our own adjustment. The
    limits are the outer ones from a pseudo-label that the rater matches, exceeds and falls below.

    Args:
        items: Each part is raters by items.
        weight: The items' sampling weights.
        clusters: Their questions.
        n_levels: Of the scale.
        seed: For the draws.
    """
    by_question = clusters.total(np.array(items) * weight)
    if by_question.shape[-1] > _MOST_CLUSTERS:
        groups = Clusters.of_unsorted(np.arange(by_question.shape[-1]) % _MOST_CLUSTERS)
        by_question = groups.total(by_question)
    exponentials = _exponentials(seed)
    drawn = by_question @ exponentials[1 : 1 + by_question.shape[-1]]

    mass = items.one * weight
    pseudo_weight = ratio(dot(mass, mass), mass.sum(axis=-1))[:, None] * exponentials[0]
    tail = round(DRAWS * ALPHA / 2 - 0.5)
    limits = []
    for pseudo_label in _pseudo_labels(n_levels):
        sums = Moments(*(drawn + pseudo_label[:, None, None] * pseudo_weight))
        limits.append(np.sort(statistics_of(sums), axis=-1)[..., [tail, -1 - tail]])
    low, high = np.min(limits, axis=0)[..., 0], np.max(limits, axis=0)[..., 1]
    estimate = statistics_of(Moments(*by_question.sum(axis=-1)))
    return around(estimate, Interval(estimate, low, high))


@lru_cache(maxsize=2)
def _exponentials(seed: int) -> np.ndarray:
    """Every table uses the same draws, so that its interval depends on its own data alone."""
    return np.random.default_rng(seed).standard_exponential((1 + _MOST_CLUSTERS, DRAWS))


@cache
def _pseudo_labels(n_levels: int) -> list[np.ndarray]:
    """The moments of one item that is spread evenly over the cells with j = y, j > y or j < y."""
    j, y = (grid.ravel() for grid in np.meshgrid(*[np.linspace(0, 1, n_levels)] * 2))
    cells = np.array(Moments.of(j, y, n_levels))
    return [cells[:, among].mean(axis=1) for among in (j == y, j > y, j < y)]
