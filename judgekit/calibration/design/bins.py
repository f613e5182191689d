"""Length bins: pooled quantiles, for display and for the binned test."""

from typing import NamedTuple

import numpy as np

from judgekit.calibration.design.population import Population


class LengthBins(NamedTuple):
    names: tuple[str, ...]
    edges: np.ndarray  # The greatest length in each bin but the last.

    def of(self, lengths: np.ndarray) -> np.ndarray:
        codes = np.zeros(len(lengths), dtype=np.int8)
        for edge in self.edges:
            codes += lengths > edge
        return codes


def length_bins(population: Population, count: int) -> LengthBins:
    lengths = population.sorted_lengths if len(population) else np.zeros(1)
    edges = lengths[(len(lengths) - 1) * np.arange(1, count) // count]
    if lengths[0] < lengths[-1]:  # However many outputs reach the token limit, they are long.
        edges = np.minimum(edges, lengths[np.searchsorted(lengths, lengths[-1]) - 1])
    words = {2: ("short", "long"), 3: ("short", "medium", "long")}
    return LengthBins(words.get(count, tuple(f"{k + 1} of {count}" for k in range(count))), edges)
