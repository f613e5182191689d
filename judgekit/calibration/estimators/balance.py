"""Weights that make a group of methods and the baseline comparable: the shares s_i of a gap.

Every kind gives both sides the same mix of models and tasks. They differ in what they do about
length: nothing, bins, or overlap weights. An output's weight depends only on its side, its cell and
its step of length, so the weights are found on counts with those three axes. The first side is the
group, and the second is the baseline.
"""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import NamedTuple

import numpy as np

from judgekit.calibration.design.population import LENGTH_STEPS, Cells, Methods, Population
from judgekit.calibration.stats.arrays import dot, ratio
from judgekit.calibration.stats.logistic import MIN_OVERLAP, overlap_weights


class Balanced(NamedTuple):
    """The weights of one gap.

    Attributes:
        table: Side by cell by step of length.
        place: Each output's cell and step, as a position in one flattened side of the table.
        cell_weight: What a cell's outputs weigh together, which is the same on both sides.
        sizes: The outputs on each side, in each cell.
        pairs: If outputs are matched by question, the number of pairs that each one is in.
        overlap: If length is controlled, the area that the two distributions of length share.
    """

    table: np.ndarray
    place: np.ndarray
    cell_weight: np.ndarray
    sizes: np.ndarray
    pairs: np.ndarray | None
    overlap: float = np.nan

    def weights(self, side: int, rows: np.ndarray) -> np.ndarray:
        weights = self.table[side].take(self.place.take(rows))
        return weights if self.pairs is None else weights * self.pairs.take(rows)


class Balance(ABC):
    """A way of weighting. Each group's weights are found once, and serve every model and task.

    Args:
        population: The outputs.
        step: Each one's step of length.
        n_steps: How many steps there are.
        partner: For a matched gap, the baseline's output on the same question, or -1. Then an
            output counts once for each pair that it is in.
    """

    def __init__(
        self,
        population: Population,
        step: np.ndarray,
        n_steps: int,
        partner: np.ndarray | None = None,
    ) -> None:
        self.population, self.step, self._partner = population, step, partner
        self._place = population.cell.astype(np.int32) * n_steps + step
        self._counts = population.count(step, n_steps)
        self._balanced: dict[tuple[Methods, Methods], Balanced] = {}
        if partner is not None:
            steps = step, step[partner]
            self._paired_counts = [population.count(one, n_steps, partner >= 0) for one in steps]

    @abstractmethod
    def _table(self, sides: tuple[Methods, Methods], counts: np.ndarray) -> np.ndarray:
        """The weights, from the counts in the same shape."""

    def between(self, sides: tuple[Methods, Methods], cells: Cells) -> Balanced:
        """The weights of these two sides, for a gap that pools these cells."""
        if sides not in self._balanced:
            group, _ = sides
            if self._partner is None:
                counts = np.array([self._counts[list(side)].sum(axis=0) for side in sides])
            else:
                counts = np.array([side[list(group)].sum(axis=0) for side in self._paired_counts])
            table = self._table(sides, counts)
            cell_weight, sizes = dot(table[0], counts[0]), counts.sum(axis=2)
            balanced = Balanced(table, self._place, cell_weight, sizes, self._pairs(group))
            self._balanced[sides] = balanced
        return self._balanced[sides]

    def _pairs(self, methods: Methods) -> np.ndarray | None:
        if self._partner is None:
            return None
        rows = self.population.domain(self.population.all_cells, methods).rows
        rows = rows[self._partner[rows] >= 0]
        both = np.concatenate([rows, self._partner[rows]])
        return np.bincount(both, minlength=len(self.population)).astype(np.uint16)


class WithinBins(Balance):
    """Mantel and Haenszel's weights. With a single bin, they give the plain gap.

    An output weighs n_other / (n_own + n_other), where these count the two sides' outputs in its
    cell and bin. So the gap is the mean of the cells' gaps with the weights n1 n0 / (n1 + n0).
    Greenland and Robins (1985), Biometrics 41, 55-68.
    """

    @classmethod
    def of_cells(cls, population: Population, partner: np.ndarray | None = None) -> "WithinBins":
        """With a single bin."""
        return cls(population, np.zeros(len(population), dtype=np.int8), 1, partner)

    def _table(self, sides: tuple[Methods, Methods], counts: np.ndarray) -> np.ndarray:
        return ratio(counts[::-1], counts.sum(axis=0), 0.0)


class AtEqualLength(Balance):
    """Overlap weights on log length, fitted in each cell and scaled alike on both sides.

    A cell whose two distributions of length share under `MIN_OVERLAP` of their area is left out. So
    is everything, if the pooled cells share less than that on average.
    """

    def __init__(self, population: Population, partner: np.ndarray | None = None) -> None:
        super().__init__(population, population.length_step, LENGTH_STEPS, partner)
        self._areas: dict[tuple[Methods, Methods], np.ndarray] = {}

    def between(self, sides: tuple[Methods, Methods], cells: Cells) -> Balanced:
        balanced = super().between(sides, cells)
        sizes = balanced.sizes[:, list(cells)]
        importance = ratio(sizes.prod(axis=0), sizes.sum(axis=0), 0.0)
        overlap = float(ratio(importance @ self._areas[sides][list(cells)], importance.sum()))
        if overlap < MIN_OVERLAP:
            table, cell_weight = np.zeros(balanced.table.shape), np.zeros(len(balanced.cell_weight))
            balanced = balanced._replace(table=table, cell_weight=cell_weight)
        return balanced._replace(overlap=overlap)

    def _table(self, sides: tuple[Methods, Methods], counts: np.ndarray) -> np.ndarray:
        table, areas = np.zeros(counts.shape), np.zeros(len(self.population.cells))
        for cell in range(len(areas)):
            steps = np.flatnonzero(counts[:, cell].any(axis=0))
            mass = counts[:, cell, steps]
            weights, areas[cell] = overlap_weights(self._log_length[steps], mass)
            if areas[cell] >= MIN_OVERLAP:
                totals = (weights * mass).sum(axis=1, keepdims=True)
                table[:, cell, steps] = weights * totals.mean() / totals
        self._areas[sides] = areas
        return table

    @cached_property
    def _log_length(self) -> np.ndarray:
        """The mean of log(1 + length) at each step."""
        total = np.bincount(self.step, np.log1p(self.population.length), LENGTH_STEPS)
        return ratio(total, self._counts.sum(axis=(0, 1)), 0.0)
