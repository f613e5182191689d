"""Length bins, and buckets: a group of methods in one length bin, or in all of them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from judgekit.calibration.design.population import Cells, Group, Population
from judgekit.records import ALL


class LengthBins(NamedTuple):
    names: tuple[str, ...]
    edges: np.ndarray  # The greatest length in each bin but the last.

    def of(self, lengths: np.ndarray) -> np.ndarray:
        codes = np.zeros(len(lengths), dtype=np.int8)
        for edge in self.edges:
            codes += lengths > edge
        return codes


def length_bins(population: Population, count: int) -> LengthBins:
    """Bins between quantiles of all the lengths together. Pairs are binned by which is longer."""
    if population.pairs is not None:
        return LengthBins(("shorter", "as long", "longer"), np.array([-1e-12, 0]))
    lengths = population.sorted_lengths if len(population) else np.zeros(1)
    edges = lengths[(len(lengths) - 1) * np.arange(1, count) // count]
    if lengths[0] < lengths[-1]:  # However many outputs reach the token limit, they are long.
        edges = np.minimum(edges, lengths[np.searchsorted(lengths, lengths[-1]) - 1])
    words = {2: ("short", "long"), 3: ("short", "medium", "long")}
    return LengthBins(words.get(count, tuple(f"{k + 1} of {count}" for k in range(count))), edges)


class Bucket(NamedTuple):
    cells: Cells
    group: Group
    bin_name: str
    bin: int | None  # None for all lengths.

    @property
    def key(self) -> dict[str, str]:
        return {"method": self.group.name, "length_bin": self.bin_name}


class Buckets:
    """The buckets of a population, in which agreement is measured."""

    def __init__(self, population: Population, bins: LengthBins) -> None:
        self.population, self.names = population, bins.names
        self.bin = bins.of(population.compared_length)

    def within(self, cells: Cells) -> Iterator[Bucket]:
        for group in self.population.groups:
            yield Bucket(cells, group, ALL, None)
            for code, name in enumerate(self.names):
                yield Bucket(cells, group, name, code)

    def rows(self, bucket: Bucket) -> np.ndarray:
        """All outputs in the bucket, in order."""
        rows = self.population.domain(bucket.cells, bucket.group.methods).rows
        rows = rows if bucket.bin is None else rows[self.bin[rows] == bucket.bin]
        return rows[self._counts_its_pair(bucket, rows)]

    def members(self, bucket: Bucket, rows: np.ndarray) -> np.ndarray:
        """The positions in `rows` of the outputs that are in the bucket."""
        at = self.population.members(rows, bucket.cells, bucket.group.methods)
        at = at if bucket.bin is None else at[self.bin[rows[at]] == bucket.bin]
        return at[self._counts_its_pair(bucket, rows[at])]

    def _counts_its_pair(self, bucket: Bucket, rows: np.ndarray) -> np.ndarray | slice:
        """A pair that has both its items in a bucket counts once, as its a.

        One in which a system meets itself tests a judge, but says nothing of that system.
        """
        population, pairs = self.population, self.population.pairs
        if pairs is None:
            return slice(None)
        counts = ~(pairs.is_mirror[rows] & np.isin(pairs.other[rows], rows))
        if bucket.group.methods != population.whole.methods:
            counts &= pairs.opponent[rows] != population.method[rows]
        return counts
