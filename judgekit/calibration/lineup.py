"""Several methods side by side, on one mix of models and tasks."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from judgekit.calibration.arrays import ratio
from judgekit.calibration.evidence import Measured
from judgekit.calibration.gaps import MIN_JUDGED_WEIGHT, PARTLY_JUDGED
from judgekit.calibration.population import Cells, Group
from judgekit.calibration.rows import joined
from judgekit.calibration.setup import Setup

SAME_MIX = "rates give every method the same mix of models and tasks"
OTHER_QUESTIONS = "the methods were not all asked the same questions"
OTHER_MIX = "the methods' accuracies rest on different mixes of models and tasks"
SLIGHT_SHARE = 0.02


class Lineup:
    """A plain pooled rate would flatter a method that lost its right answers on the hard task.

    So a cell weighs the same for every method: the harmonic mean of their right answers in it.
    For two methods these are a gap's weights.
    """

    def __init__(self, setup: Setup, cells: Cells, groups: Sequence[Group]) -> None:
        self.evidence = setup.evidence
        self.cells, shared = setup.everyone.shared_cells(cells, [group.name for group in groups])
        self.note = joined(
            shared,
            OTHER_QUESTIONS * _questions_differ(setup, self.cells, groups),
            OTHER_MIX * _mixes_differ(setup, self.cells, groups),
        )

        self._sizes = setup.population.sizes * np.isin(setup.population.all_cells, self.cells)
        sizes = self._sizes[[group.methods[0] for group in groups]]
        sizes = sizes[sizes.any(axis=1)]
        self._weight = ratio(sizes.all(axis=0), ratio(1.0, sizes, 0.0).sum(axis=0), 0.0)
        self._weighted = tuple(np.flatnonzero(self._weight).tolist())
        self.rate_note = self.note
        if len(self.cells) > 1 and len(sizes):
            lost = len(self.cells) - len(self._weighted)
            left_out = (
                f"rates leave out {lost} of {len(self.cells)} model-task pairs, where some method "
                "has no right answers"
            )
            self.rate_note = joined(self.note, SAME_MIX, left_out * bool(lost))

    def measure(self, group: Group) -> Measured:
        """Also of a method that had no part in setting the weights."""
        evidence, population = self.evidence, self.evidence.population
        if len(self.cells) <= 1:
            return evidence.plainly(self.cells, group.methods)
        domain = population.domain(self._weighted, group.methods)
        sizes = self._sizes[group.methods[0]]
        weights = ratio(self._weight, sizes, 0.0).take(population.cell.take(domain.rows))
        tally = evidence.tally(domain, weights)
        judged = domain.cell_totals(tally[1], len(sizes))
        tally *= ratio(self._weight, judged, 0.0).take(domain.unit_cell, axis=1)
        measured = evidence.measure(domain, weights, tally)

        reached = (np.vstack([judged, sizes, sizes]) > 0) @ self._weight
        partly = (reached > 0) & (reached < MIN_JUDGED_WEIGHT * self._weight.sum())
        cause = "it has no right answers for some models or tasks" if partly[-1] else PARTLY_JUDGED
        estimate = measured.mean.estimate
        estimate = replace(estimate, value=np.where(partly, np.nan, estimate.value))
        return measured._replace(
            mean=measured.mean._replace(estimate=estimate),
            notes=[
                cause if cut else note for cut, note in zip(partly, measured.notes, strict=True)
            ],
        )


def _questions_differ(setup: Setup, cells: Cells, groups: Sequence[Group]) -> bool:
    """Whether some method lacks a question that another has. Without ids, nobody can tell."""
    if not {"question_id", "question"} & set(setup.inputs.outputs):
        return False
    domains = [setup.answers.population.domain(cells, group.methods) for group in groups]
    asked = [domain.clusters.questions for domain in domains if len(domain.rows)]
    return any(not np.array_equal(own, asked[0]) for own in asked[1:])


def _mixes_differ(setup: Setup, cells: Cells, groups: Sequence[Group]) -> bool:
    sizes = setup.answers.population.sizes[[group.methods[0] for group in groups]][:, list(cells)]
    shares = ratio(sizes, sizes.sum(axis=1, keepdims=True))[sizes.any(axis=1)]
    return bool((np.abs(shares - shares[:1]).sum(axis=1) / 2 > SLIGHT_SHARE).any())
