"""Outputs as arrays, and the subsets of them that a result row speaks of."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from judgekit.calibration.design.domains import Domain
from judgekit.calibration.stats.arrays import count_by
from judgekit.calibration.stats.clusters import Clusters
from judgekit.records import ALL, COMPRESSED, Inputs, Settings

# Fits on length run on this many quantiles, so that their cost does not grow with the study.
LENGTH_STEPS = 512

Cells = tuple[int, ...]
Methods = tuple[int, ...]


class Group(NamedTuple):
    """One method, or several that are pooled under one name."""

    name: str
    methods: Methods


@dataclass(frozen=True, eq=False)
class Population:
    """Outputs in order of question and cell. A cell is one pair of model and task."""

    source: np.ndarray  # Each output's row in `Inputs.outputs`.
    question: np.ndarray
    method: np.ndarray
    cell: np.ndarray
    length: np.ndarray
    methods: tuple[str, ...]
    cells: tuple[tuple[str, str], ...]
    baseline: Group
    compressed: Group
    has_baseline: bool  # If not, `baseline` is just the first method, and nothing is compared.
    text: np.ndarray | None  # A code that twins share: outputs of a question with the same text.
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
    def leader(self) -> np.ndarray:
        """For each output, the one among its twins that stands for their text.

        That is the baseline's if there is one. An output with no twin leads itself.
        """
        if self.text is None:
            return np.arange(len(self))
        order = np.argsort(~self.is_baseline, kind="stable")
        _, first, text = np.unique(self.text[order], return_index=True, return_inverse=True)
        return order[first][text][np.argsort(order)]

    @cached_property
    def n_texts(self) -> int:
        return int(np.count_nonzero(self.leader == np.arange(len(self))))

    @property
    def has_twins(self) -> bool:
        return self.n_texts < len(self)

    def with_twins(self, rows: np.ndarray) -> np.ndarray:
        """These outputs and all that have one of their texts, in order."""
        if not self.has_twins:
            return np.unique(rows)
        return np.flatnonzero(np.isin(self.leader, self.leader[rows]))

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
    def rivals(self) -> list[Group]:
        """The groups that are compared with the baseline, with the pooled one first."""
        return [self.compressed, *self.other_methods] if self.has_baseline else []

    @cached_property
    def scopes(self) -> dict[tuple[str, str], Cells]:
        """The cells behind each value of the `model` and `task` columns, pooled ones first."""
        return scopes_of(self.cells)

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
        """The cells that every one of these methods has, unless it has none; and a note.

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


def scopes_of(cells: Sequence[tuple[str, str]]) -> dict[tuple[str, str], Cells]:
    scopes: dict[tuple[str, str], Cells] = {}
    for code, (model, task) in enumerate(cells):
        for key in {(ALL, ALL), (ALL, task), (model, ALL), (model, task)}:
            scopes[key] = (*scopes.get(key, ()), code)
    return dict(sorted(scopes.items(), key=lambda item: [(k != ALL, k) for k in item[0]]))


def _among(codes: np.ndarray, chosen: tuple[int, ...], size: int) -> np.ndarray:
    if len(chosen) == 1:
        return codes == chosen[0]
    wanted = np.zeros(size, dtype=bool)
    wanted[list(chosen)] = True
    return wanted.take(codes)


def all_outputs(inputs: Inputs, settings: Settings) -> Population:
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
    )


def _codes(outputs: pd.DataFrame, column: str) -> tuple[np.ndarray, list[str]]:
    if column not in outputs:
        return np.zeros(len(outputs), dtype=int), [ALL]
    return outputs[column].cat.codes.to_numpy().astype(int), list(outputs[column].cat.categories)


def _questions(outputs: pd.DataFrame) -> np.ndarray:
    """A code for each question. An output whose question is unknown has one to itself."""
    codes = np.full(len(outputs), -1)
    if "question_id" in outputs:
        codes = outputs["question_id"].cat.codes.to_numpy().astype(int)
    elif "question" in outputs:
        texts = outputs.get("question_key", outputs["question"])
        codes = pd.factorize(texts.replace("", np.nan), sort=True)[0]
    unknown = codes < 0
    codes[unknown] = codes.max() + 1 + np.arange(unknown.sum())
    return codes.astype(np.int32)
