"""A group's rate less the baseline's, by every estimator."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from judgekit.calibration.design.domains import Domain
from judgekit.calibration.design.population import Cells, Methods
from judgekit.calibration.design.verdicts import MISSING
from judgekit.calibration.estimators.balance import Balance
from judgekit.calibration.estimators.cancelling import means_of_a_gap
from judgekit.calibration.estimators.evidence import CORRECTED, Evidence, Measured, labels_behind
from judgekit.calibration.rows import Remark, Row, joined
from judgekit.calibration.stats.arrays import dot, ratio
from judgekit.calibration.stats.intervals import ALPHA, Interval, Sum
from judgekit.calibration.stats.means import combined, shared_questions
from judgekit.calibration.stats.overlap import MIN_OVERLAP

# A judge's gap is comparable with the corrected one if its cells hold this much of the weight.
MIN_JUDGED_WEIGHT = 0.98
NO_PAIRS = "no question has an output to count on both sides"
PARTLY_JUDGED = "this judge has no verdicts for some models or tasks"


@dataclass(frozen=True)
class Gap:
    """Arrays follow `Evidence.estimators`."""

    difference: Sum
    overlap: float
    n: np.ndarray
    n_labelled: np.ndarray
    notes: list[str]
    correlation_with_corrected: np.ndarray
    covers_the_cells: np.ndarray  # For each judge.

    def interval(self, alpha: float = ALPHA) -> Interval:
        return self.difference.interval(alpha)

    def rows(self, evidence: Evidence) -> list[Row]:
        interval = self.interval()
        estimators = enumerate(evidence.estimators)
        return [keys | interval.row(at) | self.counts(at) for at, keys in estimators]

    def counts(self, at: int) -> Row:
        return {"n": self.n[at], "n_human": self.n_labelled[at], "note": self.notes[at]}


class _Side(NamedTuple):
    domain: Domain
    weights: np.ndarray
    tally: np.ndarray
    judged: np.ndarray  # Judges by cells: the weight that has a verdict.


def measure_gap(
    evidence: Evidence, balance: Balance, cells: Cells, methods: Methods, against: str = "baseline"
) -> Gap:
    """gap = rate(methods) - rate(baseline), each a weighted mean under the balance's weights.

    The errors of the two rates are correlated through the questions that both sides have.

    Args:
        evidence: The verdicts and the labels.
        balance: Weights that give both sides the same mix of cells, and perhaps of lengths.
        cells: The pairs of model and task to pool.
        methods: Those that make up the first side.
        against: What notes call the second side.

    Returns:
        The gap by each of `evidence.estimators`.
    """
    population = evidence.population
    table, cell_weight, overlap, pairs = balance.between(methods, cells)
    sides = [
        _side(evidence, population.domain(cells, members), weights.ravel(), balance.key, pairs)
        for members, weights in zip((methods, population.baseline.methods), table, strict=True)
    ]
    # Missing verdicts must not change the mix of tasks on one side only.
    judged_on_both = (sides[0].judged > 0) & (sides[1].judged > 0)
    for side in sides if len(cells) > 1 else ():
        repair = ratio(judged_on_both * cell_weight, side.judged, 0.0)
        side.tally[:] *= repair.take(side.domain.unit_cell, axis=1)
    by_labels = means_of_a_gap(evidence, [(side.domain, side.weights) for side in sides])
    first, second = (
        evidence.measure(side.domain, side.tally, own)
        for side, own in zip(sides, by_labels, strict=True)
    )
    shared = shared_questions(first.mean, second.mean)

    compared = [cell for cell in cells if cell_weight[cell] > 0]
    covers_the_cells = (
        judged_on_both[:, compared] @ cell_weight[compared]
    ) >= MIN_JUDGED_WEIGHT * cell_weight[compared].sum()
    notes = [
        joined(_of_other_side(against, theirs) if theirs not in ("", mine) else "", mine)
        for mine, theirs in zip(first.notes, second.notes, strict=True)
    ]
    for judge in np.flatnonzero(~covers_the_cells & judged_on_both.any(axis=1)):
        notes[judge] = joined(notes[judge], PARTLY_JUDGED)
    left_out = _left_out_note(len(cells), len(compared), overlap, is_matched=pairs is not None)
    n = first.n + second.n
    if pairs is not None:
        n = sum(_count_paired(evidence, side.domain, pairs) for side in sides)
    return Gap(
        combined(first.mean, second.mean, shared=shared),
        overlap,
        n,
        labels_behind(len(n), len(np.union1d(first.texts, second.texts))),
        [joined(note, left_out) if compared else left_out for note in notes],
        _correlation_with_corrected(first, second, *shared),
        covers_the_cells & ~evidence.sample.tuning.is_trial,
    )


def _side(
    evidence: Evidence, domain: Domain, table: np.ndarray, key: np.ndarray, pairs: np.ndarray | None
) -> _Side:
    weights = table.take(key.take(domain.rows))
    if pairs is not None:
        weights *= pairs.take(domain.rows)
    tally, cells = evidence.tally(domain, weights), len(evidence.population.cells)
    return _Side(domain, weights, tally, domain.cell_totals(tally[1], cells))


def _count_paired(evidence: Evidence, domain: Domain, pairs: np.ndarray) -> np.ndarray:
    paired = domain.rows.compress(pairs.take(domain.rows))
    n = np.full(len(evidence.estimators), len(paired))
    for judge in np.flatnonzero(evidence.missing_verdicts.any(axis=(1, 2))):
        n[judge] -= np.count_nonzero(evidence.verdicts.said[judge].take(paired) == MISSING)
    return n


def _of_other_side(side: str, note: str) -> str:
    return Remark(f"{side}: {note}", note.general if isinstance(note, Remark) else "")


def _left_out_note(cells: int, compared: int, overlap: float, is_matched: bool) -> str:
    if compared == cells:
        return ""
    if np.isnan(overlap):
        reason = NO_PAIRS if is_matched else "one side has no outputs to count"
    else:
        reason = f"lengths overlap too little (under {MIN_OVERLAP:.0%})"
    if not compared:
        return reason
    return f"{cells - compared} of {cells} model-task pairs are left out, where {reason}"


def _correlation_with_corrected(
    first: Measured, second: Measured, mine: np.ndarray, theirs: np.ndarray
) -> np.ndarray:
    """How the error of each estimator's gap moves with that of the corrected gap."""
    own = [side.mean.influence for side in (first, second)]
    within_sides = sum(dot(x, x[CORRECTED]) for x in own)
    covariance = within_sides - dot(mine, theirs[CORRECTED]) - dot(theirs, mine[CORRECTED])
    variance = sum(
        side.mean.estimate.variance + side.mean.estimate.inverse_n**2 for side in (first, second)
    ) - 2 * dot(mine, theirs)
    return ratio(covariance, np.sqrt(variance * variance[CORRECTED]), 0.0)
