"""Weights that make a group of methods and the baseline comparable.

Every kind gives both sides the same mix of models and tasks. They differ in what they do about
length: nothing, overlap weights, or bins.
"""

from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from judgekit.calibration.design.population import LENGTH_STEPS, Cells, Methods, Population
from judgekit.calibration.stats.arrays import dot, ratio
from judgekit.calibration.stats.overlap import MIN_OVERLAP, overlap_weights


class Balanced(NamedTuple):
    table: np.ndarray  # Side (the group, then the baseline) by cell by step of length.
    cell_weight: np.ndarray  # What a cell's outputs weigh together, the same on both sides.
    overlap: float = np.nan
    pairs: np.ndarray | None = None  # If outputs are matched: how many pairs each one is in.


class Balance(Protocol):
    key: np.ndarray  # Each output's place in one side of the table, flattened.

    def between(self, methods: Methods, cells: Cells) -> Balanced: ...


class _Fitted(NamedTuple):
    """What a group's weights are in every cell. It is found once, and serves every scope."""

    table: np.ndarray
    cell_weight: np.ndarray
    sizes: np.ndarray  # Side by cell.
    areas: np.ndarray  # For each cell, the overlap of the two distributions of length.


class _Counted:
    """`partner` is the baseline's output for each. Then an output counts once for each pair."""

    def __init__(
        self,
        population: Population,
        step: np.ndarray,
        steps: int,
        partner: np.ndarray | None = None,
    ) -> None:
        self.population, self.step, self._partner = population, step, partner
        self.key = population.cell.astype(np.int32) * steps + step
        self._counts = population.count(step, steps)
        self._pairs: dict[Methods, np.ndarray] = {}
        self._fitted: dict[Methods, _Fitted] = {}
        if partner is not None:
            self._paired = [population.count(x, steps, partner >= 0) for x in (step, step[partner])]

    def counts(self, methods: Methods) -> np.ndarray:
        if self._partner is not None:
            return np.array([side[list(methods)].sum(axis=0) for side in self._paired])
        sides = (methods, self.population.baseline.methods)
        return np.array([self._counts[list(side)].sum(axis=0) for side in sides])

    def pairs(self, methods: Methods) -> np.ndarray | None:
        if self._partner is not None and methods not in self._pairs:
            rows = self.population.domain(self.population.all_cells, methods).rows
            rows = rows[self._partner[rows] >= 0]
            both = np.concatenate([rows, self._partner[rows]])
            self._pairs[methods] = np.bincount(both, minlength=len(self.key)).astype(np.uint16)
        return self._pairs.get(methods)


class WithinBins(_Counted):
    """Mantel and Haenszel's weights. With a single bin, they give the plain gap.

    An output weighs n_other / (n_own + n_other), where these count the two sides' outputs in its
    cell and bin. So the gap is the mean of the cells' gaps with the weights n1 n0 / (n1 + n0).
    Greenland and Robins (1985), Biometrics 41, 55-68.
    """

    def between(self, methods: Methods, cells: Cells) -> Balanced:
        if methods not in self._fitted:
            counts = self.counts(methods)
            table = ratio(counts[::-1], counts.sum(axis=0), 0.0)
            weight, areas = dot(table[0], counts[0]), np.zeros(0)
            self._fitted[methods] = _Fitted(table, weight, counts.sum(axis=2), areas)
        fitted = self._fitted[methods]
        return Balanced(fitted.table, fitted.cell_weight, pairs=self.pairs(methods))


class AtEqualLength(_Counted):
    """Overlap weights on log length, fitted in each cell and scaled alike on both sides.

    A cell whose two distributions of length share under `MIN_OVERLAP` of their area is left out.
    """

    def __init__(self, population: Population, partner: np.ndarray | None = None) -> None:
        super().__init__(population, population.length_step, LENGTH_STEPS, partner)

    def between(self, methods: Methods, cells: Cells) -> Balanced:
        if methods not in self._fitted:
            self._fitted[methods] = self._fit(self.counts(methods))
        table, cell_weight, sizes, areas = self._fitted[methods]
        sizes = sizes[:, list(cells)]
        importance = ratio(sizes.prod(axis=0), sizes.sum(axis=0), 0.0)
        overlap = float(ratio(importance @ areas[list(cells)], importance.sum()))
        if overlap < MIN_OVERLAP:
            table, cell_weight = np.zeros(table.shape), np.zeros(len(cell_weight))
        return Balanced(table, cell_weight, overlap, self.pairs(methods))

    @cached_property
    def _log_length(self) -> np.ndarray:
        total = np.bincount(self.step, np.log1p(self.population.length), LENGTH_STEPS)
        return ratio(total, self._counts.sum(axis=(0, 1)), 0.0)

    def _fit(self, counts: np.ndarray) -> _Fitted:
        table, areas = np.zeros(counts.shape), np.zeros(counts.shape[1])
        for cell in range(len(areas)):
            steps = np.flatnonzero(counts[:, cell].any(axis=0))
            mass = counts[:, cell, steps]
            weights, areas[cell] = overlap_weights(self._log_length[steps], mass)
            if areas[cell] >= MIN_OVERLAP:
                totals = (weights * mass).sum(axis=1, keepdims=True)
                table[:, cell, steps] = weights * totals.mean() / totals
        return _Fitted(table, dot(table[0], counts[0]), counts.sum(axis=2), areas)
