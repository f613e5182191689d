"""The outputs as arrays, and the subsets of them that the rows of a result speak of.

A *cell* is one pair of model and task. A *domain* is the outputs of some methods in some cells.
*Duplicates* are outputs of one question that have the same text, and so share their labels. One of
them is their *representative*.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from judgekit.calibration.stats.arrays import Clusters, count_by
from judgekit.options import AuditOptions
from judgekit.records import ALL, COMPRESSED, Inputs

# Fits on length run on this many quantiles, so that their cost does not grow with the study.
LENGTH_STEPS = 512

Cells = tuple[int, ...]
Methods = tuple[int, ...]


class Group(NamedTuple):
    """One method, or several that are pooled under one name."""

    name: str
    methods: Methods


class Domain(NamedTuple):
    """Some outputs, laid out so that their weighted totals take one pass.

    A *unit* is the outputs of one question in one cell.

    Attributes:
        cells: The cells of these outputs.
        methods: Their methods.
        rows: Their rows in the population, in order.
        unit_bounds: Where each unit starts among `rows`, and where the last one ends.
        unit_cell: Each unit's cell.
        clusters: Groups the units by question.
    """

    cells: Cells
    methods: Methods
    rows: np.ndarray
    unit_bounds: np.ndarray
    unit_cell: np.ndarray
    clusters: Clusters

    def unit_totals(
        self, columns: np.ndarray, weights: np.ndarray | None, lookup: np.ndarray | None = None
    ) -> np.ndarray:
        """Weighted sums within units, as columns by units.

        `columns` has a row for each output of the population, or for each code in `lookup`.
        """
        rows = self.rows if lookup is None else lookup.take(self.rows)
        weights = np.ones(len(self.rows)) if weights is None else weights
        shape = len(self.unit_cell), len(columns)
        summing = csr_array((weights, rows, self.unit_bounds), shape=shape)
        return np.ascontiguousarray((summing @ columns).T)

    def question_totals(self, columns: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        """The same within questions."""
        return self.clusters.total(self.unit_totals(columns, weights))

    def sum_by_question(self, values: np.ndarray) -> np.ndarray:
        """Sum the last axis, which has an entry for each of `rows`, within each question."""
        return self.clusters.total(np.add.reduceat(values, self.unit_bounds[:-1], axis=-1))

    def cell_totals(self, by_unit: np.ndarray, n_cells: int) -> np.ndarray:
        """Sum the last axis, which has an entry for each unit, within each cell."""
        if len(self.cells) == 1:
            return np.outer(by_unit.sum(axis=1), np.arange(n_cells) == self.cells[0])
        cell = self.unit_cell.astype(np.intp)
        return np.array([np.bincount(cell, values, n_cells) for values in by_unit])

    def find(self, sorted_rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of the outputs that are in both, their positions in `sorted_rows` and in `rows`."""
        ours = np.searchsorted(self.rows, sorted_rows.astype(self.rows.dtype))
        theirs = np.flatnonzero(ours < len(self.rows))
        theirs = theirs[self.rows[ours[theirs]] == sorted_rows[theirs]]
        return theirs, ours[theirs]

    def cluster_of(self, positions: np.ndarray) -> np.ndarray:
        """For these positions in `rows`, the position of their question in `clusters`."""
        units = np.searchsorted(self.unit_bounds, positions.astype(np.int32), side="right") - 1
        return np.searchsorted(self.clusters.starts, units, side="right") - 1


class Pairs(NamedTuple):
    """What each item of a pair knows of the other. `design.pairs` explains them.

    Attributes:
        opponent: The other's method.
        is_mirror: Whether this item is the pair's b.
        other: The other's row in the population.
        length_advantage: tanh of how much longer this output is, in standard deviations.
    """

    opponent: np.ndarray
    is_mirror: np.ndarray
    other: np.ndarray
    length_advantage: np.ndarray


@dataclass(frozen=True, eq=False)
class Population:
    """Outputs in order of question and cell. Its arrays have an entry for each output.

    Attributes:
        source: The output's row in `Inputs.outputs`.
        question: The code of its question.
        method: Its method, as a position in `methods`.
        cell: Its model and task, as a position in `cells`.
        length: Its length.
        text: A code that duplicates share, or None if there are none.
        baseline: The method with which the others are compared.
        compressed: The methods that the headline pools.
        has_baseline: If not, `baseline` is just the first method, and nothing is compared.
        pairs: Only on the pairwise scale, where every output is audited.
    """

    source: np.ndarray
    question: np.ndarray
    method: np.ndarray
    cell: np.ndarray
    length: np.ndarray
    text: np.ndarray | None
    methods: tuple[str, ...]
    cells: tuple[tuple[str, str], ...]
    baseline: Group
    compressed: Group
    has_baseline: bool
    pairs: Pairs | None = None
    _domains: dict[tuple[Cells, Methods], Domain] = field(default_factory=dict, init=False)
    _rows_in: dict[Cells, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.source)

    def subset(self, rows: np.ndarray) -> Self:
        return replace(
            self,
            source=self.source[rows],
            question=self.question[rows],
            method=self.method[rows],
            cell=self.cell[rows],
            length=self.length[rows],
            text=None if self.text is None else self.text[rows],
        )

    def rows_of(self, sources: np.ndarray) -> np.ndarray:
        """Our row for each row of `Inputs.outputs`, or -1 where it is not among us."""
        lookup = np.full(max(self.source.max(initial=0), sources.max(initial=0)) + 1, -1)
        lookup[self.source] = np.arange(len(self))
        return lookup[sources]

    @cached_property
    def all_cells(self) -> Cells:
        return tuple(range(len(self.cells)))

    @cached_property
    def is_baseline(self) -> np.ndarray:
        return self.method == self.baseline.methods[0]

    @cached_property
    def is_mirror(self) -> np.ndarray:
        return np.zeros(len(self), dtype=bool) if self.pairs is None else self.pairs.is_mirror

    @property
    def compared_length(self) -> np.ndarray:
        """What makes an output long or short. In a pair, that is its length beside the other's."""
        return self.length if self.pairs is None else self.pairs.length_advantage

    def meetings(self, cells: Cells, methods: Methods) -> np.ndarray:
        """One item for each pair in which one of these systems meets another system."""
        assert self.pairs is not None
        own = [self.domain(cells, (one,)).rows for one in set(methods)]
        rows = np.concatenate([np.zeros(0, np.int32), *own])
        opponent = self.pairs.opponent[rows]
        is_repeat = self.is_mirror[rows] & _among(opponent, methods, len(self.methods))
        return rows[(opponent != self.method[rows]) & ~is_repeat]

    @cached_property
    def representative(self) -> np.ndarray:
        """For each output, the one among its duplicates that stands for their text.

        That is the baseline's if there is one. An output with no duplicate represents itself.
        """
        if self.text is None:
            return np.arange(len(self))
        order = np.argsort(~self.is_baseline, kind="stable")
        _, first, text = np.unique(self.text[order], return_index=True, return_inverse=True)
        return order[first][text][np.argsort(order)]

    @cached_property
    def n_texts(self) -> int:
        """The distinct texts, or the pairs."""
        return int(np.sum((self.representative == np.arange(len(self))) & ~self.is_mirror))

    @property
    def has_duplicates(self) -> bool:
        return self.text is not None and self.n_texts < len(self)

    def with_duplicates(self, rows: np.ndarray) -> np.ndarray:
        """These outputs and all that have one of their texts, in order."""
        if not self.has_duplicates:
            return np.unique(rows)
        return np.flatnonzero(np.isin(self.representative, self.representative[rows]))

    @cached_property
    def other_methods(self) -> list[Group]:
        singles = (Group(name, (code,)) for code, name in enumerate(self.methods))
        return [group for group in singles if group != self.baseline]

    @cached_property
    def single_methods(self) -> list[Group]:
        return [self.baseline, *self.other_methods]

    @cached_property
    def groups(self) -> list[Group]:
        pools = [self.compressed, self.whole] if self.has_baseline else [self.whole]
        return [*self.single_methods, *pools]

    @cached_property
    def whole(self) -> Group:
        return Group(ALL, tuple(range(len(self.methods))))

    @cached_property
    def comparators(self) -> list[Group]:
        """The groups that are compared with the baseline, with the pooled one first."""
        return [self.compressed, *self.other_methods] if self.has_baseline else []

    @cached_property
    def domain_cells(self) -> dict[tuple[str, str], Cells]:
        """The cells behind each value of the `model` and `task` columns, pooled ones first."""
        return domain_cells_of(self.cells)

    @cached_property
    def _rows_by_cell(self) -> list[np.ndarray]:
        order = np.argsort(self.cell, kind="stable").astype(np.int32)
        return np.split(order, np.cumsum(np.bincount(self.cell, minlength=len(self.cells)))[:-1])

    def domain(self, cells: Cells, methods: Methods) -> Domain:
        if cells not in self._rows_in:
            of_cells = [self._rows_by_cell[cell] for cell in cells]
            rows = np.sort(np.concatenate([np.zeros(0, np.int32), *of_cells]), kind="stable")
            self._rows_in[cells] = rows, self.method.take(rows)
        if (cells, methods) not in self._domains:
            rows, method = self._rows_in[cells]
            rows = rows.compress(_among(method, methods, len(self.methods)))
            question, cell = self.question.take(rows), self.cell.take(rows)
            is_bound = np.ones(len(rows) + 1, dtype=bool)
            is_bound[1:-1] = (question[1:] != question[:-1]) | (cell[1:] != cell[:-1])
            bounds = np.flatnonzero(is_bound)
            clusters = Clusters.of(question.take(bounds[:-1]))
            self._domains[cells, methods] = Domain(
                cells, methods, rows, bounds.astype(np.int32), cell.take(bounds[:-1]), clusters
            )
        return self._domains[cells, methods]

    def shared_cells(self, cells: Cells, methods: Sequence[str]) -> tuple[Cells, str]:
        """Those of `cells` in which all these methods have outputs, and a note if some are lost.

        A method that ran on the easiest task alone must not look better for it.
        """
        codes = [code for code, name in enumerate(self.methods) if name in methods]
        has = self.sizes[codes][:, list(cells)] > 0
        shared = tuple(np.compress(has[has.any(axis=1)].all(axis=0), cells).astype(int).tolist())
        note = f"from the {len(shared)} of {len(cells)} model-task pairs that every method has"
        return shared, note if shared != cells else ""

    @cached_property
    def sizes(self) -> np.ndarray:
        """Outputs by method and cell."""
        return count_by((self.method, len(self.methods)), (self.cell, len(self.cells)))

    def members(self, rows: np.ndarray, cells: Cells, methods: Methods) -> np.ndarray:
        """The positions in `rows` of the outputs with these cells and methods."""
        in_cells = _among(self.cell[rows], cells, len(self.cells))
        return np.flatnonzero(in_cells & _among(self.method[rows], methods, len(self.methods)))

    @cached_property
    def sorted_lengths(self) -> np.ndarray:
        return np.sort(self.length)

    @cached_property
    def length_step(self) -> np.ndarray:
        """Each output's fine quantile of length. Equal lengths share a step."""
        codes, distinct = pd.factorize(self.length)
        ends = [np.searchsorted(self.sorted_lengths, distinct, side) for side in ("left", "right")]
        steps = (ends[0] + ends[1]) // 2 * LENGTH_STEPS // max(len(self), 1)
        return steps.astype(np.int16)[codes]

    @cached_property
    def length_counts(self) -> np.ndarray:
        """Outputs by method, cell and step of length."""
        return self.count(self.length_step, LENGTH_STEPS)

    def count(self, codes: np.ndarray, size: int, weights: np.ndarray | None = None) -> np.ndarray:
        """Outputs by method, cell and code."""
        axes = (self.method, len(self.methods)), (self.cell, len(self.cells)), (codes, size)
        return count_by(*axes, weights=weights)


class Answers(NamedTuple):
    """The outputs whose final answer was graded. `correct` is None when there are no grades."""

    population: Population
    correct: np.ndarray | None


def domain_cells_of(cells: Sequence[tuple[str, str]]) -> dict[tuple[str, str], Cells]:
    """The cells of each model, of each task, of each pair of the two, and of everything."""
    domains: dict[tuple[str, str], Cells] = {}
    for code, (model, task) in enumerate(cells):
        for key in {(ALL, ALL), (ALL, task), (model, ALL), (model, task)}:
            domains[key] = (*domains.get(key, ()), code)
    return dict(sorted(domains.items(), key=lambda item: [(k != ALL, k) for k in item[0]]))


def _among(codes: np.ndarray, chosen: tuple[int, ...], size: int) -> np.ndarray:
    if len(chosen) == 1:
        return codes == chosen[0]
    wanted = np.zeros(size, dtype=bool)
    wanted[list(chosen)] = True
    return wanted.take(codes)


def all_outputs(inputs: Inputs, settings: AuditOptions) -> Population:
    """The population of every output, whether its answer is right or not."""
    outputs = inputs.outputs
    methods = tuple(outputs["method"].cat.categories)
    model, models = _codes(outputs, "model")
    task, tasks = _codes(outputs, "task")
    cell, pairs = pd.factorize(model * len(tasks) + task, sort=True)
    question = _questions(outputs)
    baseline = settings.baseline or methods[0]
    order = np.argsort(question.astype(int) * len(pairs) + cell, kind="stable")
    return Population(
        source=order,
        question=question[order],
        method=outputs["method"].cat.codes.to_numpy()[order],
        cell=cell.astype(np.int16)[order],
        length=outputs["length"].to_numpy()[order],
        methods=methods,
        cells=tuple((models[pair // len(tasks)], tasks[pair % len(tasks)]) for pair in pairs),
        baseline=Group(baseline, (methods.index(baseline),)),
        has_baseline=bool(settings.baseline),
        compressed=Group(
            COMPRESSED, tuple(code for code, name in enumerate(methods) if settings.pools(name))
        ),
        text=outputs["text_code"].to_numpy()[order] if "text_code" in outputs else None,
        pairs=_pairs(outputs, order) if "is_mirror" in outputs else None,
    )


def _pairs(outputs: pd.DataFrame, order: np.ndarray) -> Pairs:
    longer_by = (outputs["length"] - outputs["opponent_length"]).to_numpy()[order]
    return Pairs(
        opponent=outputs["opponent"].cat.codes.to_numpy()[order],
        is_mirror=outputs["is_mirror"].to_numpy()[order],
        other=np.argsort(order)[(order + len(order) // 2) % len(order)],
        length_advantage=np.tanh(longer_by / (longer_by.std() or 1)),
    )


def _codes(outputs: pd.DataFrame, column: str) -> tuple[np.ndarray, list[str]]:
    if column not in outputs:
        return np.zeros(len(outputs), dtype=int), [ALL]
    return outputs[column].cat.codes.to_numpy().astype(int), list(outputs[column].cat.categories)


def _questions(outputs: pd.DataFrame) -> np.ndarray:
    """A code for each question. An output whose question is unknown has one to itself."""
    codes = np.full(len(outputs), -1)
    if "cluster" in outputs:  # Pairs bring their own.
        codes = outputs["cluster"].to_numpy(copy=True)
    elif "question_id" in outputs:
        codes = outputs["question_id"].cat.codes.to_numpy().astype(int)
    elif "question" in outputs:
        texts = outputs.get("question_key", outputs["question"])
        codes = pd.factorize(texts.replace("", np.nan), sort=True)[0]
    unknown = codes < 0
    codes[unknown] = codes.max() + 1 + np.arange(unknown.sum())
    return codes.astype(np.int32)


def seeds_of(outputs: pd.DataFrame, population: Population) -> np.ndarray:
    seeds = np.zeros(len(population), dtype=int)
    if "seed" in outputs:
        seeds += outputs["seed"].cat.codes.to_numpy()[population.source] + 1
    return seeds


def baseline_partners(population: Population, seeds: np.ndarray) -> np.ndarray:
    """For each output, the baseline's on the same question, model, task and seed, or -1.

    Where a method shares no seed with the baseline on some model and task, as an imported one
    that names none, it is paired without regard to seeds.
    """
    partner = _partners(population, seeds)
    if not seeds.any():
        return partner
    place = pd.factorize(seeds * len(population.cells) + population.cell)[0]
    is_baselines = np.bincount(place, population.is_baseline) > 0
    own = population.cell.astype(int) * len(population.methods) + population.method
    is_apart = (np.bincount(own, is_baselines.take(place)) == 0).take(own)
    if is_apart.any():
        partner = np.where(is_apart, _partners(population, np.zeros_like(seeds)), partner)
    return partner


def partners_within(subset: Population, whole: Population, partner: np.ndarray) -> np.ndarray:
    """The pairs of `whole` that have both their outputs in `subset`."""
    theirs = partner.take(whole.rows_of(subset.source))
    return np.where(theirs >= 0, subset.rows_of(whole.source.take(theirs)), -1)


def _partners(population: Population, seeds: np.ndarray) -> np.ndarray:
    key = pd.factorize(_units(population) * (seeds.max(initial=0) + 1) + seeds)[0]
    own = pd.Series(key * len(population.methods) + population.method)
    if np.bincount(own, minlength=1).max() > 1:  # Repeats are paired in the order of their ids.
        key = pd.factorize(key * len(key) + own.groupby(own).cumcount().to_numpy())[0]
    return _baseline_with(key, population)


def any_baseline_partners(population: Population, seeds: np.ndarray) -> np.ndarray:
    """The same, but an output whose seed the baseline lacks gets one of another seed."""
    exact = baseline_partners(population, seeds)
    loose = _baseline_with(pd.factorize(_units(population))[0], population)
    return np.where(exact >= 0, exact, loose)


def _units(population: Population) -> np.ndarray:
    return population.question.astype(int) * len(population.cells) + population.cell


def _baseline_with(key: np.ndarray, population: Population) -> np.ndarray:
    baseline = population.domain(population.all_cells, population.baseline.methods).rows
    lookup = np.full(len(key), -1)
    lookup[key[baseline]] = baseline
    return lookup[key]
