"""Posterior draws of the cells of many small tables at once.

Every table uses the same scrambled Sobol points, so its interval depends on its own data and the
seed alone, and 1,024 points are as steady as many thousands of random ones.
"""

from collections.abc import Callable
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import gammaincinv, ndtri

from judgekit.calibration.stats.intervals import ALPHA

DRAWS = 1024
DIMENSIONS = 6
INWARD_STEP = 0.1  # The size of the prior's observation in a cell that would pull a limit inward.

# Gamma quantiles are interpolated over 1/sqrt(shape), in which their cube roots are nearly linear.
_GRID_STEP, _GRID_POINTS = 0.05, 31
_TABLES_AT_ONCE = 32  # Few enough that the draws stay in the processor's cache.


@cache
def _cube_root_quantiles() -> np.ndarray:
    chances = (np.arange(DRAWS) + 0.5) / DRAWS
    spread = _GRID_STEP * np.arange(1, _GRID_POINTS)[:, None]
    roots = np.cbrt(gammaincinv(spread**-2, chances) * spread**2)
    return np.vstack([ndtri(chances) / 3, (roots - 1) / spread]).astype(np.float32)


@lru_cache(maxsize=4)
def _scrambled(seed: int) -> np.ndarray:
    from scipy.stats import qmc

    points = qmc.Sobol(DIMENSIONS, rng=seed).random(DRAWS)
    return np.array([_cube_root_quantiles()[:, rank] for rank in (points.T * DRAWS).astype(int)])


def gamma_draws(mean: np.ndarray, variance: np.ndarray, seed: int) -> np.ndarray:
    """Draws for cells by tables, as cells by tables by draws. A shape is at least about a half."""
    spread = np.minimum(np.sqrt(variance) / mean, _GRID_STEP * (_GRID_POINTS - 1.001))
    place, part = np.divmod(spread / _GRID_STEP, 1)
    place, cell = place.astype(int), np.arange(len(mean))[:, None]
    below, above = _scrambled(seed)[cell, place], _scrambled(seed)[cell, place + 1]
    part, spread, mean = (x[..., None].astype(np.float32) for x in (part, spread, mean))
    root = np.maximum(1 + spread * (below + part * (above - below)), 1e-3)
    return mean * root * root * root


class CellCounts(NamedTuple):
    """Weighted counts, as cells by tables."""

    total: np.ndarray
    variance: np.ndarray
    step: np.ndarray  # What one more observation would add.


def posterior_limits(
    counts: CellCounts,
    statistics: Callable[[np.ndarray], np.ndarray],
    leaning: tuple[int, ...],
    seed: int,
) -> tuple[np.ndarray, np.ndarray]:
    """The low and high limits, each statistics by tables, for independent gamma cells.

    Jeffreys' prior adds half an observation to each cell, which pulls an extreme statistic toward
    the middle. So the limits are the outer ones of two priors, in each of which the cells that
    would pull inward get less. `leaning` is 1 for the cells that move the statistics one way, -1
    for those that move them the other way, and 0 for the rest.
    """
    tail = round(DRAWS * ALPHA / 2 - 0.5)
    limits = []
    for side in (1, -1):
        step = counts.step * np.where(np.array(leaning) == side, INWARD_STEP, 1)[:, None]
        mean, variance = counts.total + step / 2, counts.variance + step**2 / 2
        parts = []
        for start in range(0, mean.shape[1], _TABLES_AT_ONCE):
            some = slice(start, start + _TABLES_AT_ONCE)
            drawn = statistics(gamma_draws(mean[:, some], variance[:, some], seed))
            parts.append(np.sort(drawn, axis=-1)[..., [tail, -1 - tail]])
        limits.append(np.concatenate(parts, axis=1).astype(float))
    return np.min(limits, axis=0)[..., 0], np.max(limits, axis=0)[..., 1]
