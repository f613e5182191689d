"""The gap between a group of methods and the baseline, by every estimator."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from judgekit.calibration.design.population import Cells, Domain, Group, Methods
from judgekit.calibration.estimators.balance import Balance
from judgekit.calibration.estimators.evidence import (
    CORRECTED,
    JUDGES,
    Evidence,
    Measured,
    in_rates,
    labels_behind,
)
from judgekit.calibration.estimators.prediction_powered import ByLabels
from judgekit.calibration.notes import Remark, Row, joined
from judgekit.calibration.stats.arrays import dot, ratio
from judgekit.calibration.stats.intervals import (
    ALPHA,
    Estimate,
    Interval,
    Mean,
    Sum,
    combined,
    down_and_up,
    pseudo_weight,
    shared_questions,
)
from judgekit.calibration.stats.logistic import MIN_OVERLAP

# A judge's gap is comparable with the corrected one if its cells hold this much of the weight.
MIN_JUDGED_WEIGHT = 0.98
NO_PAIRS = "no question has an output to count on both sides"
PARTLY_JUDGED = "this judge has no verdicts for some models or tasks"

_ROUNDING = 1e-9


@dataclass(frozen=True)
class Gap:
    """A gap by each of `Evidence.estimators`.

    Attributes:
        sides: The group's mean rating, and the baseline's.
        overlap: The area that the two distributions of length share, if length is controlled.
        n: The outputs behind it.
        n_labelled: The labelled texts behind it.
        notes: Why it is undefined, or needs care.
        is_comparable: For each judge, whether its gap is of the same outputs as the corrected one.
    """

    sides: tuple[Measured, Measured]
    overlap: float
    n: np.ndarray
    n_labelled: np.ndarray
    notes: list[str]
    is_comparable: np.ndarray

    @cached_property
    def difference(self) -> Sum:
        """The group's mean rating less the baseline's."""
        return combined(self.sides[0].mean, self.sides[1].mean)

    @cached_property
    def correlation_with_corrected(self) -> np.ndarray:
        return _correlation_with_corrected(*self.sides)

    def without_label_errors(self, evidence: Evidence, error_rate: float) -> "Gap":
        """What the gap by the labels would be, if each reading errs at this rate."""
        first, second = (evidence.without_label_errors(side, error_rate) for side in self.sides)
        return replace(self, sides=(first, second))

    def gaps_off(self, alpha: float) -> Interval:
        """Each judge's gap less the corrected one, as the tables report gaps."""
        first, second = self.sides
        errors = combined(first.judges_errors, second.judges_errors).interval(alpha, greatest=2)
        return Interval(*(part[JUDGES] for part in in_rates(errors, first.scale)))

    def in_rates(self, alpha: float = ALPHA) -> Interval:
        """As the tables report it: the group's rate less the baseline's."""
        return in_rates(self.difference.interval(alpha), self.sides[0].scale)

    def rows(self, evidence: Evidence) -> list[Row]:
        interval = self.in_rates()
        estimators = enumerate(evidence.estimators)
        return [keys | interval.row(at) | self.counts(at) for at, keys in estimators]

    def counts(self, at: int) -> Row:
        return {"n": self.n[at], "n_human": self.n_labelled[at], "note": self.notes[at]}


class _Side(NamedTuple):
    """The outputs of the group or of the baseline, with a weight for each."""

    domain: Domain
    weights: np.ndarray


def measure_gap(
    evidence: Evidence,
    balance: Balance,
    cells: Cells,
    methods: Methods,
    against: Group | None = None,
) -> Gap:
    """The difference of two weighted means, of the group's outputs and of the baseline's.

    1. `balance` weights the outputs, so that both sides have the same mix of models and tasks.
    2. Each side's mean comes from `prediction_powered.mean_by_labels` (equations 2, 5 and 6), or
       for a judge from its verdicts. Texts that both sides have cancel (equation 21).
    3. `intervals.combined` joins the two, allowing for the questions that they share. The interval
       follows from each side's margins (equations 7 and 8) in `Sum.margins` (equation 9).

    Args:
        evidence: The verdicts and the labels.
        balance: Gives the weights, which may also match the sides in length.
        cells: The pairs of model and task to pool.
        methods: Those that make up the group.
        against: The second side, if it is not the baseline.
    """
    population = evidence.population
    both, name = (methods, (against or population.baseline).methods), against and against.name
    balanced = balance.between(both, cells)
    domains = [population.domain(cells, one) for one in both]
    sides = [_Side(one, balanced.weights(side, one.rows)) for side, one in enumerate(domains)]

    tallies = [evidence.tally(*side) for side in sides]
    is_judged_on_both = np.ones((len(evidence.verdicts.raters), len(population.cells)), dtype=bool)
    for domain, tally in zip(domains, tallies, strict=True):
        is_judged_on_both &= domain.cell_totals(tally.judged, len(population.cells)) > 0
    if len(cells) > 1:
        judged_weight = is_judged_on_both * balanced.cell_weight
        tallies = [
            x.reweighted(own, judged_weight) for x, own in zip(tallies, domains, strict=True)
        ]
    first, second = map(evidence.measure, domains, tallies, _means_by_labels(evidence, sides))

    compared = [cell for cell in cells if balanced.cell_weight[cell] > 0]
    weight = balanced.cell_weight[compared]
    covers_the_cells = is_judged_on_both[:, compared] @ weight >= MIN_JUDGED_WEIGHT * weight.sum()
    notes = _of_both_sides(first, second, name or "baseline")
    for judge in np.flatnonzero(~covers_the_cells & is_judged_on_both.any(axis=1)):
        notes[judge] = joined(notes[judge], PARTLY_JUDGED)
    is_matched = balanced.pairs is not None
    left_out = _left_out_note(len(cells), len(compared), balanced.overlap, is_matched)
    n = first.n + second.n
    if balanced.pairs is not None:
        n = sum(_count_paired(evidence, domain, balanced.pairs) for domain in domains)
    return Gap(
        sides=(first, second),
        overlap=balanced.overlap,
        n=n,
        n_labelled=labels_behind(len(n), len(np.union1d(first.texts, second.texts))),
        notes=[joined(note, left_out) if compared else left_out for note in notes],
        is_comparable=covers_the_cells & ~evidence.sample.tuning.is_pilot,
    )


def gap_in_win_rates(evidence: Evidence, cells: Cells, methods: Methods, controlled: bool) -> Gap:
    """For pairs: these systems' mean win rate less the baseline's, perhaps at equal length."""
    baseline = evidence.population.baseline.methods
    first, second = (evidence.win_rate(cells, one, controlled) for one in (methods, baseline))
    n, texts = evidence.count_meetings(cells, (*methods, *baseline))
    return Gap(
        sides=(first, second),
        overlap=np.nan,
        n=n,
        n_labelled=labels_behind(len(n), len(texts)),
        notes=_of_both_sides(first, second, "baseline"),
        is_comparable=~evidence.sample.tuning.is_pilot,
    )


def _means_by_labels(evidence: Evidence, sides: list[_Side]) -> list[ByLabels]:
    """Both sides' means by the labels, with one constant in place of the texts that they share.

    A text that is on both sides cancels in the gap, whatever its label. So only the texts that
    differ need labels, and the interval is narrower (equation 21)::

        mean = A mean' + (1 - A) mu

    mean' is taken on each text's share less the part c that the other side has too, and those
    shares sum to A. mu is the same on both sides. If one side has no label on the texts that
    differ, nothing is cancelled.
    """
    whole = [evidence.by_labels(*side) for side in sides]
    if not (evidence.population.has_duplicates and all(map(_is_defined, whole))):
        return whole

    shares = [side.weights / side.weights.sum() for side in sides]
    of_sides = [evidence.population.representative.take(side.domain.rows) for side in sides]
    codes, representatives = pd.factorize(np.concatenate(of_sides), sort=True)
    texts = np.split(codes, [len(of_sides[0])])
    totals = [np.bincount(*one, len(representatives)) for one in zip(texts, shares, strict=True)]
    common = np.minimum(*totals)
    if not common.any():
        return whole

    # The constant bears on the variance alone, so a prediction will do.
    constant = float(dot(common, evidence.sample.expected_labels[representatives]) / common.sum())
    means = []
    for (domain, _), share, text, total, plain in zip(
        sides, shares, texts, totals, whole, strict=True
    ):
        kept = 1 - ratio(common.take(text), total.take(text), 0.0)
        kept = share * kept * (kept > _ROUNDING)
        differing = evidence.by_labels(domain, kept)
        if kept.any() and not _is_defined(differing):
            return whole
        mean = differing.mean if kept.any() else plain.mean.without_error()
        kept_by_question, share_by_question = domain.sum_by_question(np.array([kept, share]))
        mean = _beside_a_constant(
            mean, kept_by_question, share_by_question, constant, evidence.is_finite
        )
        means.append(plain._replace(mean=mean))
    return means


def _is_defined(by_labels: ByLabels) -> bool:
    return not np.isnan(by_labels.mean.estimate.value).any()


def _beside_a_constant(
    mean: Mean, kept: np.ndarray, shares: np.ndarray, constant: float, is_finite: bool
) -> Mean:
    """A mean that holds `kept` of each question's share, where the rest has a constant value."""
    part, own = kept.sum(), mean.estimate
    scaled = mean.rescaled(np.full(2, part), np.full(2, (1 - part) * constant)).estimate
    if is_finite:
        return mean._replace(estimate=scaled)

    # Among new questions, more or fewer texts would differ, even if none does here.
    value = scaled.value
    influence = part * mean.influence + kept * (own.value - value)[:, None]
    influence += (shares - kept) * (constant - value)[:, None]
    shift = np.maximum(scaled.shift, pseudo_weight(dot(shares, shares)) * down_and_up(value))
    estimate = Estimate.from_influence(value, influence, own.inverse_n, shift)
    return Mean(replace(estimate, uncovered=scaled.uncovered), mean.questions, influence)


def _correlation_with_corrected(first: Measured, second: Measured) -> np.ndarray:
    """How the error of each estimator's gap moves with that of the corrected gap."""
    means = first.mean, second.mean
    in_first, in_second = shared_questions(*means)
    within_sides = sum(dot(one.influence, one.influence[CORRECTED]) for one in means)
    across_sides = dot(in_first, in_second[CORRECTED]) + dot(in_second, in_first[CORRECTED])
    variance = sum(one.estimate.variance + one.estimate.inverse_n**2 for one in means)
    variance = variance - 2 * dot(in_first, in_second)
    return ratio(within_sides - across_sides, np.sqrt(variance * variance[CORRECTED]), 0.0)


def _count_paired(evidence: Evidence, domain: Domain, pairs: np.ndarray) -> np.ndarray:
    """For each estimator, the domain's outputs that are in a pair and have a rating."""
    paired = domain.rows.compress(pairs.take(domain.rows))
    n_judged = np.count_nonzero(evidence.verdicts.is_rated.take(paired, axis=1), axis=1)
    return np.array([*n_judged, len(paired), len(paired)])


def _of_both_sides(first: Measured, second: Measured, second_name: str) -> list[str]:
    """Each estimator's note, which names the second side where that one's differs."""
    notes: list[str] = []
    for own, theirs in zip(first.notes, second.notes, strict=True):
        general = theirs.general if isinstance(theirs, Remark) else ""
        named = "" if theirs in ("", own) else Remark(f"{second_name}: {theirs}", general)
        notes.append(joined(named, own))
    return notes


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
