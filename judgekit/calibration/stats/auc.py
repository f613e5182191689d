"""The area under a score's ROC curve, for weighted labels."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtri

from judgekit.calibration.stats.intervals import ALPHA

_EDGE = 1e-9


def weighted_auc(score: np.ndarray, valid: np.ndarray, invalid: np.ndarray) -> float:
    """The chance that a valid output scores above an invalid one, where a tie counts half.

    `valid` and `invalid` are each label's weight in that class.

    >>> weighted_auc(np.array([1, 2, 2, 3]), np.array([0, 0, 1, 1]), np.array([1, 1, 0, 0]))
    0.875
    """
    level = np.unique(score, return_inverse=True)[1]
    good, bad = np.bincount(level, valid), np.bincount(level, invalid)
    return float(good @ (np.cumsum(bad) - bad / 2) / good.sum() / bad.sum())


def auc_limits(auc: float, m: float, n: float) -> tuple[float, float]:
    """The values t from which the estimate lies within z standard errors.

    ::

        V(t) = t (1 - t) (1 + k (1 - t) / (2 - t) + k t / (1 + t)) / (m n),    k = (m + n) / 2 - 1

    m and n are the effective sizes of the two classes. This is method 5 of Newcombe (2006),
    Statistics in Medicine 25, 559-573. It does not collapse where the classes are fully apart.
    """

    def excess(t: float) -> float:
        k = max((m + n) / 2 - 1, 0)
        variance = t * (1 - t) * (1 + k * (1 - t) / (2 - t) + k * t / (1 + t)) / (m * n)
        return (auc - t) ** 2 - ndtri(1 - ALPHA / 2) ** 2 * variance

    inside = min(max(auc, _EDGE), 1 - _EDGE)
    low = brentq(excess, 0, inside) if auc > _EDGE else 0.0
    return low, brentq(excess, inside, 1) if auc < 1 - _EDGE else 1.0
