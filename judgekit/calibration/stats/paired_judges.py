"""Two judges against the same labels: the differences in their agreement, with intervals."""

import numpy as np

from judgekit.calibration.stats.arrays import count_by, dot
from judgekit.calibration.stats.clusters import Clusters
from judgekit.calibration.stats.intervals import ALPHA, Interval
from judgekit.calibration.stats.two_by_two import STATISTICS, around, design_effect, statistics_of

COMPARED = ("kappa", "false_alarm_rate", "miss_rate")
DRAWS = 20_000


def paired_difference(
    rejected: np.ndarray, invalid: np.ndarray, weight: np.ndarray, clusters: Clusters, seed: int
) -> tuple[np.ndarray, Interval]:
    """Each judge's `COMPARED`, and the second's less the first's.

    The eight cells of verdict by verdict by label get gamma posteriors on their effective counts,
    each with half an observation added, as in Agresti and Min (2005), Statistics in Medicine 24,
    729-740. Outputs on which the judges agree then cancel.

    Args:
        rejected: Two judges by labels.
        invalid: The labels.
        weight: Theirs.
        clusters: Their questions.
        seed: For the draws.
    """
    in_class, pair = np.array([1 - invalid, invalid]), [(x.astype(int), 2) for x in rejected]
    total, squares = (
        np.stack([count_by(*pair, weights=own * weight**power) for own in in_class], axis=-1)
        for power in (1, 2)
    )
    erred = np.abs(rejected - invalid)
    inflation = design_effect(erred[1] - erred[0], weight, clusters)
    step = inflation * dot(weight, weight) / weight.sum()
    mean, variance = total + step / 2, inflation * squares + step**2 / 2
    shape, scale = (mean**2 / variance)[..., None], (variance / mean)[..., None]
    drawn = _of_each(np.random.default_rng(seed).gamma(shape, scale, (2, 2, 2, DRAWS)))
    low, high = np.quantile(drawn[1] - drawn[0], [ALPHA / 2, 1 - ALPHA / 2], axis=-1)
    own = _of_each(total)
    return own, around(own[1] - own[0], low, high)


def _of_each(cells: np.ndarray) -> np.ndarray:
    wanted = [STATISTICS.index(name) for name in COMPARED]
    return np.array([statistics_of(cells.sum(axis=other))[wanted] for other in (1, 0)])
