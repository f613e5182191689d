"""The one random order in which a stratum is drawn, in this wave and all later ones."""

import numpy as np
import pandas as pd

from judgekit.sampling.candidates import BINS


def spread_order(
    candidates: pd.DataFrame, strata: pd.Series, rng: np.random.Generator
) -> pd.Series:
    """Each candidate's rank in its stratum.

    The stratum is lined up by verdict, length bin, task and length, and visited in van der Corput's
    order from a random start. So any first k are spread evenly over those, and every output is
    among them with probability exactly k over the stratum's size.
    """
    lined_up = candidates.assign(
        stratum=strata, bin=candidates["bin"].map(BINS.index), tie=rng.random(len(candidates))
    ).sort_values(["stratum", "verdict", "bin", "cell", "length", "tie"])
    sizes = lined_up.groupby("stratum", sort=False).size()
    ranks = [np.roll(_van_der_corput_ranks(size), rng.integers(size)) for size in sizes]
    return pd.Series(np.concatenate(ranks), lined_up.index).loc[candidates.index]


def _van_der_corput_ranks(size: int) -> np.ndarray:
    """When each place is visited: the start, the middle, the quarters, and so on.

    >>> _van_der_corput_ranks(8).tolist()
    [0, 4, 2, 6, 1, 5, 3, 7]
    """
    points = np.zeros(1)
    while len(points) < size:
        points = np.concatenate([points, points + 0.5 / len(points)])
    first_visit = np.unique((points * size).astype(int), return_index=True)[1]
    return first_visit.argsort().argsort()
