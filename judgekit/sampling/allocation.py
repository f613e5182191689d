"""Give out labels one at a time, each where it narrows the gaps' intervals most."""

import numpy as np
import pandas as pd

from judgekit.errors import InputError

# However good the judges look, no stratum is taken to be surer than this.
MIN_DOUBT = 0.03
# An interval also allows for errors that its labels did not show, which costs most where one label
# stands for many. Counting this many in each stratum keeps a method's weights even.
UNSEEN_ERRORS = 2


def doubt(chance: np.ndarray) -> np.ndarray:
    return np.maximum(chance * (1 - chance), MIN_DOUBT)


def allocate(strata: pd.DataFrame, loads: np.ndarray, n: int) -> np.ndarray:
    """Each stratum's total after `n` more labels.

    `strata` has `size`, `chance`, `drawn` and `minimum`, and `loads` is from `gap_loads`. The aim
    is the sum of the gaps' standard errors. Every gap uses the baseline, which so gets the most.
    """
    size = strata["size"].to_numpy()
    counts = np.maximum(strata["drawn"], strata["minimum"]).to_numpy().copy()
    total = strata["drawn"].sum() + n
    if counts.sum() > total:
        raise InputError(
            f"{n:,} labels cannot give every method's outputs a chance. "
            f"Draw at least {counts.sum() - total + n:,}."
        )
    # One label shows no spread, so every stratum gets a second if the budget allows.
    if (doubled := np.maximum(counts, np.minimum(size, 2))).sum() <= total:
        counts = doubled

    loads, spread = loads * size[:, None], doubt(strata["chance"].to_numpy())

    def variance(labels: np.ndarray) -> np.ndarray:
        return (spread + UNSEEN_ERRORS / labels) * (1 / labels - 1 / size)

    while (left := total - counts.sum()) > 0:
        worth = 1 / np.sqrt(variance(counts) @ loads + 1e-12)
        gain = (loads * worth).sum(axis=1) * (variance(counts) - variance(counts + 1))
        best = np.argmax(np.where(counts < size, gain, -np.inf))
        # Large budgets go out in larger steps.
        counts[best] += min(1 + counts[best] // 100, size[best] - counts[best], left)
    return counts
