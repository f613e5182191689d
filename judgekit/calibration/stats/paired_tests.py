"""Did more pairs get worse than better?"""

import numpy as np
from scipy.special import bdtr, betainc


def sign_test(worse: int, better: int) -> float:
    """Two-sided and exact. With one pair for each question, this is McNemar's exact test.

    >>> sign_test(6, 0)
    0.03125
    """
    return float(min(1, 2 * bdtr(min(worse, better), worse + better, 0.5)))


def weighted_sign_test(net: np.ndarray, heaviest: float) -> float:
    """The same for a sample of pairs. `net` is each question's weight of worse less better.

    Each side is a weighted count of rare events, for which Fay and Feuer (1997) use a gamma
    distribution, and Fay (1999) a ratio of two. The lighter side gains one event of the `heaviest`
    weight, since the draw may have missed just that one. Equal weights give `sign_test`.

    >>> round(weighted_sign_test(np.full(6, 40.0), heaviest=40), 5)
    0.03125
    """
    lighter, heavier = sorted((net[net > 0], -net[net < 0]), key=np.sum)
    if not len(heavier):
        return 1.0
    sides = heavier, np.append(lighter, heaviest)
    scales = [side @ side / side.sum() for side in sides]
    shapes = [side.sum() / scale for side, scale in zip(sides, scales, strict=True)]
    return float(min(1, 2 * betainc(*shapes, scales[1] / sum(scales))))
