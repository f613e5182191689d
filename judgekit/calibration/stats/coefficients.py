"""Coefficients of agreement. A table's first two axes are the raters; any others are kept."""

import numpy as np

from judgekit.calibration.stats.arrays import ratio


def agreement_coefficients(table: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Cohen's kappa, Gwet's AC1 and raw agreement. Kappa is NaN when only one class is used.

    Cohen (1960), Educational and Psychological Measurement 20, 37-46. Gwet (2008), British Journal
    of Mathematical and Statistical Psychology 61, 29-48.

    >>> [round(float(x), 2) for x in agreement_coefficients(np.array([[20, 5], [10, 15]]))]
    [0.4, 0.41, 0.7]
    """
    classes = range(len(table))
    pairs = [(i, j) for i in classes for j in classes if i != j]
    rows, columns = table.sum(axis=1), table.sum(axis=0)
    total, either = rows.sum(axis=0), rows + columns
    # Working with disagreement makes perfect agreement exactly 1.
    differing = sum(table[pair] for pair in pairs)
    by_chance = sum(rows[i] * columns[j] for i, j in pairs)
    spread = sum(either[i] * either[j] for i, j in pairs) / (4 * (len(table) - 1))
    with np.errstate(invalid="ignore"):
        kappa = 1 - differing * total / by_chance
        return kappa, 1 - differing * total / (total * total - spread), 1 - differing / total


def coincidences(votes: np.ndarray) -> np.ndarray:
    """Each item's coincidence matrix, from votes as classes by items. A lone vote gives zeros."""
    pairs = votes[:, None] * votes[None] - np.eye(len(votes))[..., None] * votes
    return ratio(pairs, votes.sum(axis=0) - 1, 0.0)


def krippendorff_alpha(table: np.ndarray, n_votes: np.ndarray | float) -> np.ndarray:
    """Nominal alpha from summed coincidences, which may be weighted, of `n_votes` real votes.

    Krippendorff (2011), Computing Krippendorff's Alpha-Reliability.
    """
    return 1 - (1 - agreement_coefficients(table)[0]) * (1 - ratio(1.0, n_votes))
