"""Several methods side by side, on one mix of models and tasks."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from judgekit.calibration.design.population import Cells, Group
from judgekit.calibration.estimators.data import AuditData
from judgekit.calibration.estimators.evidence import CORRECTED, Measured
from judgekit.calibration.estimators.gaps import MIN_JUDGED_WEIGHT, PARTLY_JUDGED
from judgekit.calibration.rows import joined
from judgekit.calibration.stats.arrays import ratio

SAME_MIX = "rates give every method the same mix of models and tasks"
OTHER_QUESTIONS = "the methods were not all asked the same questions"
OTHER_MIX = "the methods' accuracies rest on different mixes of models and tasks"
_PARTLY_RIGHT = "it has no right answers for some models or tasks"
SLIGHT_SHARE = 0.02


class Standardisation:
    """Direct standardisation. A plain pooled rate would flatter a method that lost the hard task.

    ::

        rate_m = sum_c w_c rate_mc / sum_c w_c,    w_c = 1 / sum_m (1 / n_mc)

    n_mc is the number of right answers of method m in cell c, so for two methods these are a gap's
    weights. Fleiss, Levin and Paik (2003), Statistical Methods for Rates and Proportions.
    """

    def __init__(self, data: AuditData, cells: Cells, groups: Sequence[Group]) -> None:
        self.evidence = data.evidence
        self.cells, shared = data.everyone.shared_cells(cells, [group.name for group in groups])
        questions = OTHER_QUESTIONS if _questions_differ(data, self.cells, groups) else ""
        mixes = OTHER_MIX if _mixes_differ(data, self.cells, groups) else ""
        self.note = joined(shared, questions, mixes)

        self._sizes = data.population.sizes * np.isin(data.population.all_cells, self.cells)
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
            self.rate_note = joined(self.note, SAME_MIX, left_out if lost else "")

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
        measured = evidence.measure(domain, tally, evidence.by_labels(domain, weights))

        covered = (np.vstack([judged, sizes, sizes]) > 0) @ self._weight
        partly = (covered > 0) & (covered < MIN_JUDGED_WEIGHT * self._weight.sum())
        cause = _PARTLY_RIGHT if partly[CORRECTED] else PARTLY_JUDGED
        estimate = measured.mean.estimate
        estimate = replace(estimate, value=np.where(partly, np.nan, estimate.value))
        notes = [cause if cut else note for cut, note in zip(partly, measured.notes, strict=True)]
        return measured._replace(mean=measured.mean._replace(estimate=estimate), notes=notes)


def _questions_differ(data: AuditData, cells: Cells, groups: Sequence[Group]) -> bool:
    """Whether some method lacks a question that another has. Without ids, nobody can tell."""
    if not {"question_id", "question"} & set(data.inputs.outputs):
        return False
    domains = [data.answers.population.domain(cells, group.methods) for group in groups]
    asked = [domain.clusters.questions for domain in domains if len(domain.rows)]
    return any(not np.array_equal(own, asked[0]) for own in asked[1:])


def _mixes_differ(data: AuditData, cells: Cells, groups: Sequence[Group]) -> bool:
    sizes = data.answers.population.sizes[[group.methods[0] for group in groups]][:, list(cells)]
    shares = ratio(sizes, sizes.sum(axis=1, keepdims=True))[sizes.any(axis=1)]
    return bool((np.abs(shares - shares[:1]).sum(axis=1) / 2 > SLIGHT_SHARE).any())
