"""A subset of the outputs, laid out so that its weighted totals take one pass."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from judgekit.calibration.stats.clusters import Clusters


class Domain(NamedTuple):
    """A unit is the outputs of one question in one cell. `clusters` groups units by question."""

    cells: tuple[int, ...]
    methods: tuple[int, ...]
    rows: np.ndarray
    unit_bounds: np.ndarray
    unit_cell: np.ndarray
    clusters: Clusters

    def unit_totals(
        self, columns: np.ndarray, weights: np.ndarray | None, lookup: np.ndarray | None = None
    ) -> np.ndarray:
        """Columns by units. `columns` has a row for each output, or for each code in `lookup`."""
        rows = self.rows if lookup is None else lookup.take(self.rows)
        weights = np.ones(len(self.rows)) if weights is None else weights
        shape = len(self.unit_cell), len(columns)
        summing = csr_array((weights, rows, self.unit_bounds), shape=shape)
        return np.ascontiguousarray((summing @ columns).T)

    def question_totals(self, columns: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        return self.clusters.total(self.unit_totals(columns, weights))

    def cell_totals(self, by_unit: np.ndarray, n_cells: int) -> np.ndarray:
        """Sum the last axis within each of the population's cells."""
        if len(self.cells) == 1:
            return np.outer(by_unit.sum(axis=1), np.arange(n_cells) == self.cells[0])
        cell = self.unit_cell.astype(np.intp)
        return np.array([np.bincount(cell, values, n_cells) for values in by_unit])

    def find(self, sorted_rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of the rows that are also ours, their positions in `sorted_rows` and in `rows`."""
        ours = np.searchsorted(self.rows, sorted_rows.astype(self.rows.dtype))
        theirs = np.flatnonzero(ours < len(self.rows))
        theirs = theirs[self.rows[ours[theirs]] == sorted_rows[theirs]]
        return theirs, ours[theirs]

    def cluster_of(self, positions: np.ndarray) -> np.ndarray:
        units = np.searchsorted(self.unit_bounds, positions.astype(np.int32), side="right") - 1
        return np.searchsorted(self.clusters.starts, units, side="right") - 1
