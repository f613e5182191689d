"""Buckets: a group of methods in one length bin, or in all of them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from judgekit.calibration.design.bins import LengthBins
from judgekit.calibration.design.population import Cells, Group, Population
from judgekit.calibration.stats.arrays import count_by
from judgekit.records import ALL


class Bucket(NamedTuple):
    cells: Cells
    group: Group
    bin_name: str
    bins: tuple[int, ...]

    @property
    def key(self) -> dict[str, str]:
        return {"method": self.group.name, "length_bin": self.bin_name}

    def total(self, counts: np.ndarray) -> np.ndarray:
        """This bucket's part of what `Buckets.count` returned."""
        return counts[np.ix_(self.cells, self.group.methods, self.bins)].sum(axis=(0, 1, 2))


class Buckets:
    def __init__(self, population: Population, bins: LengthBins) -> None:
        self.population, self.names = population, bins.names
        self.bin = bins.of(population.length)
        self._shape = (len(population.cells), len(population.methods), len(bins.names))
        codes = population.cell, population.method, self.bin
        self._key = np.ravel_multi_index(codes, self._shape)

    def within(self, cells: Cells) -> Iterator[Bucket]:
        for group in self.population.groups:
            yield Bucket(cells, group, ALL, tuple(range(len(self.names))))
            for code, name in enumerate(self.names):
                yield Bucket(cells, group, name, (code,))

    def count(self, codes: np.ndarray, size: int, weights: np.ndarray | None = None) -> np.ndarray:
        """Outputs by cell, method, length bin and code."""
        counts = count_by((self._key, int(np.prod(self._shape))), (codes, size), weights=weights)
        return counts.reshape(*self._shape, size)

    def members(self, bucket: Bucket, rows: np.ndarray) -> np.ndarray:
        """The positions in `rows` of the outputs that are in the bucket."""
        at = self.population.members(rows, bucket.cells, bucket.group.methods)
        return at if bucket.bin_name == ALL else at[self.bin[rows[at]] == bucket.bins[0]]
