"""Do a judge's error rates differ between two kinds of output, given the reference label?

Both contrasts are a difference of two weighted error rates. One side is compressed and the other
the baseline, at equal length and task. Or they are short and long, at equal method and task.
Grades and pairs have no error rates, so there `LengthBias` takes the place of the second.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from judgekit.calibration.design.labels import MOST_ERROR, LabelProcess
from judgekit.calibration.design.population import Cells, Methods
from judgekit.calibration.estimators.evidence import CORRECTED, JUDGES, NO_VERDICTS, Evidence
from judgekit.calibration.notes import NO_LABELS_YET, Row, joined
from judgekit.calibration.stats.arrays import Clusters, dot, ratio
from judgekit.calibration.stats.intervals import Interval, combined, envelope, observed_mean
from judgekit.calibration.stats.logistic import MIN_OVERLAP, overlap_weights
from judgekit.ratings import INVALID, VALID

# Allowing for annotators' errors divides by a class's de-noised size. That must be this many
# standard errors above 0.
MIN_CLASS_SIGNAL = 2.0
# Error rates need labels under both verdicts, so a method is left out if more than this share of
# its outputs has a verdict or a stratum without any.
MAX_SELECTED_OUT = 0.02

_TOO_FEW = {
    "stricter_on_compressed": "too few outputs labelled {valid} match the other side in length",
    "stricter_on_short": "too few outputs labelled {valid} differ in length within a method",
}


class Sides(NamedTuple):
    weights: np.ndarray  # Two sides by labels.
    factor: float  # What turns the difference of their rates into the contrast.


Split = Callable[[np.ndarray], Sides]


@dataclass(frozen=True)
class ErrorContrast:
    """For each judge, its error rate on one side less that on the other.

    Attributes:
        erred: Judges by labels: whether the verdict would be wrong for an output of the class.
        in_class: Each label's share of the class, which is valid for false alarms.
        is_of_misses: Whether the class is invalid.
        process: How each label was arrived at.
        representative: Of each label's text.
        weights: Two sides by judges by labels.
        factor: For each judge, as in `Sides`.
        clusters: The labels' questions.
    """

    erred: np.ndarray
    in_class: np.ndarray
    is_of_misses: bool
    process: LabelProcess
    representative: np.ndarray
    weights: np.ndarray
    factor: np.ndarray
    clusters: Clusters

    @property
    def n_labelled(self) -> np.ndarray:
        takes_part = self.weights.any(axis=0) & (self.in_class > 0)
        return np.array([len(np.unique(self.representative[own])) for own in takes_part])

    def interval(self, alpha: float, error_rate: np.ndarray | float = 0.0) -> Interval:
        """The contrast if each annotator's label errs at `error_rate`: equation 12.

        ::

            rate = sum_i w_i c_i x_i / sum_i w_i c_i,    c_i = (k_i - a_i) / (1 - a_i - b_i)

        x_i is 1 where the judge erred, w_i the label's weight on that side, k_i its share of the
        class, and a_i and b_i the probabilities of wrongly being in the class and out of it. On
        average c_i is the true class: Natarajan and others (2013), Learning with Noisy Labels.
        """
        in_class = self.in_class
        if np.any(error_rate):
            wrong = self.process.errors(np.minimum(error_rate, MOST_ERROR))
            wrongly_in_class = wrong.wrongly_invalid if self.is_of_misses else wrong.wrongly_valid
            either = wrong.wrongly_valid + wrong.wrongly_invalid
            in_class = (in_class - wrongly_in_class) / (1 - either)
        sides = self.weights * in_class
        errors, masses = self.clusters.total(np.array([sides * self.erred, sides]))
        means = [observed_mean(errors[k], masses[k], self.clusters.questions) for k in (0, 1)]
        interval = combined(means[0], means[1], (self.factor, -self.factor)).interval(alpha)
        if not np.any(error_rate):
            return interval
        clear = (sides.sum(axis=2) > MIN_CLASS_SIGNAL * np.sqrt(dot(sides, sides))).all(axis=0)
        low, high = np.where(clear, interval.low, -1.0), np.where(clear, interval.high, 1.0)
        return Interval(interval.estimate, low, high)

    def allowing_for_errors(self, alpha: float, error_rate: float) -> Interval:
        """An interval that holds at any error rate up to `error_rate`."""
        return envelope([self.interval(alpha), self.interval(alpha, error_rate)])


def error_contrast(evidence: Evidence, at: np.ndarray, split: Split, misses: bool) -> ErrorContrast:
    """Contrast each judge's error rate between two sides.

    Args:
        evidence: The verdicts and the labels.
        at: The indices of the labels that take part.
        split: Gives the two sides' weights, from the weight that each label has in the class.
        misses: Contrast misses, in place of false alarms.
    """
    labels, weight = evidence.sample.labels, evidence.sample.weight[at]
    verdict = evidence.tested[:, at]
    is_judged, in_class = ~np.isnan(verdict), 1 - labels.value[at] if misses else labels.value[at]
    # Balance is sought among the outputs that each judge has judged. Most judges share those.
    by_pattern: dict[bytes, Sides] = {}
    sides = []
    for judged in is_judged:
        if judged.tobytes() not in by_pattern:
            by_pattern[judged.tobytes()] = split(weight * in_class * judged)
        sides.append(by_pattern[judged.tobytes()])
    return ErrorContrast(
        erred=verdict == (VALID if misses else INVALID),
        in_class=in_class,
        is_of_misses=misses,
        process=evidence.label_process.subset(at),
        representative=labels.representative[at],
        weights=np.stack([side.weights for side in sides], axis=1) * weight * is_judged,
        factor=np.array([side.factor for side in sides]),
        clusters=Clusters.of(evidence.population.question[labels.rows[at]]),
    )


def compressed_against_baseline(evidence: Evidence, at: np.ndarray) -> Split:
    """The two sides of the gap, with overlap weights that match them in length, model and task."""
    population, rows = evidence.population, evidence.sample.labels.rows[at]
    is_baseline = population.is_baseline[rows]
    on_side = np.array([~is_baseline, is_baseline])
    log_length = np.log1p(population.length[rows])

    def split(mass: np.ndarray) -> Sides:
        # In units of labels, which set how flexible the fit may be.
        mass = mass * ratio(np.count_nonzero(mass), mass.sum(), 0.0)
        weights, area = overlap_weights(log_length, on_side * mass, population.cell[rows])
        return Sides(weights * on_side * (area >= MIN_OVERLAP), 1.0)

    return split


def short_against_long(
    evidence: Evidence, at: np.ndarray, counts: np.ndarray, middle_for_long: bool = False
) -> Split:
    """The fall from the lower quartile of length to the upper, within method and task.

    The rate is fitted as linear between the two and level outside, so the tails cannot tilt it.
    `counts` is the number of outputs, labelled or not, at each step of length. `middle_for_long`
    takes the median for the upper quartile, and leaves out the longest quarter.
    """
    population, rows = evidence.population, evidence.sample.labels.rows[at]
    of_step = ratio(np.cumsum(counts) - counts / 2, counts.sum(), 0.0)
    percentile = of_step[population.length_step[rows]]
    upper, taking_part = (0.5, percentile <= 0.75) if middle_for_long else (0.75, percentile <= 1)
    position = (np.clip(percentile, 0.25, upper) - 0.25) / (upper - 0.25)
    key = population.cell[rows].astype(int) * len(population.methods) + population.method[rows]
    stratum = np.unique(key, return_inverse=True)[1]

    def split(mass: np.ndarray) -> Sides:
        mass = mass * taking_part
        centre = ratio(np.bincount(stratum, mass * position), np.bincount(stratum, mass))
        longer = np.nan_to_num(position - centre[stratum]).round(9) * taking_part
        weights = np.maximum([-longer, longer], 0)
        return Sides(weights, float(ratio(dot(mass, weights[0]), dot(mass, longer**2))))

    return split


class Strictness:
    """The contrasts of both errors behind one `stricter_*` claim, for every judge.

    Args:
        evidence: The verdicts and the labels.
        claim: `stricter_on_compressed` or `stricter_on_short`.
        cells: The pairs of model and task to pool.
        methods: Those whose labels take part.
    """

    def __init__(self, evidence: Evidence, claim: str, cells: Cells, methods: Methods) -> None:
        population, self.evidence, self.claim = evidence.population, evidence, claim
        by_length = population.length_counts[np.ix_(methods, cells)].sum(axis=1)
        sizes, self._lengths = by_length.sum(axis=1), by_length.sum(axis=0)
        as_a_whole, selective = evidence.uncovered[np.ix_(methods, cells)].sum(axis=1).T
        is_usable = selective <= MAX_SELECTED_OUT * sizes
        usable = tuple(np.compress(is_usable, methods))
        self._at = population.members(evidence.sample.labels.rows, cells, usable)
        self._n, self._is_whole, self._left_out = sizes.sum(), is_usable.all(), ""
        if uncovered := as_a_whole.sum() + selective.sum():
            outcome = "" if self._is_whole else ", so their methods are left out"
            self._left_out = evidence.uncovered_note(min(uncovered / self._n, 1), outcome)

        if claim == "stricter_on_short":
            split = short_against_long(evidence, self._at, self._lengths)
        else:
            split = compressed_against_baseline(evidence, self._at)
        self.false_alarms = error_contrast(evidence, self._at, split, misses=False)
        self.misses = error_contrast(evidence, self._at, split, misses=True)

    @cached_property
    def _against_middle(self) -> ErrorContrast:
        split = short_against_long(self.evidence, self._at, self._lengths, middle_for_long=True)
        return error_contrast(self.evidence, self._at, split, misses=False)

    def rows(self, alpha: float, error_rate: float, margin: float) -> Iterator[Row]:
        """Each judge's two intervals, with a note. They allow for at least this `error_rate`."""
        errors, scale = self.evidence.sample.annotator_error, self.evidence.scale
        false_alarms = self.false_alarms.allowing_for_errors(alpha, max(errors.allowed, error_rate))
        misses = self.misses.allowing_for_errors(alpha, max(errors.allowed_for_misses, error_rate))

        # Harshness at both extremes cancels in the contrast, and must not pass for a `no`.
        at_both_ends = (false_alarms.high < margin) & (self.claim == "stricter_on_short")
        if at_both_ends.any():
            middle = self._against_middle.interval(alpha)
            at_both_ends &= (middle.low > 0) & (middle.high >= margin)
            high = np.where(at_both_ends, middle.high, false_alarms.high)
            false_alarms = false_alarms._replace(high=high)

        n_labelled = self.false_alarms.n_labelled
        for code, judge in enumerate(self.evidence.verdicts.raters):
            row: Row = {"claim": self.claim, "judge": judge, "n": self._n}
            row |= false_alarms.row(code) | misses.row(code, "miss_")
            notes = [errors.note(errors.allowed)]
            if np.isnan(row["estimate"]):
                notes = [
                    _TOO_FEW[self.claim].format(valid=scale.best.name) if self._is_whole else ""
                ]
            elif np.isnan(row["miss_estimate"]):
                notes.append(f"too few outputs labelled {scale.worst.name} to contrast misses")
            if not self.evidence.verdicts.is_rated[code].any():
                notes = [NO_VERDICTS]
            if at_both_ends[code]:
                notes.append("short outputs draw more false alarms than middling ones")
            has_labels = len(self.evidence.sample.labels.rows)
            note = joined(*notes, self._left_out) if has_labels else NO_LABELS_YET
            yield row | {"n_human": n_labelled[code], "note": note}


class LengthBias:
    """A judge's rating less the label on long outputs, less the same on short ones: equation 18.

    An output is long if it is above the median of its method, model and task. In a pair it is the
    longer one. There both sides get the same mix of matchups, or else a liking for one system could
    pass for a liking for length. And the difference is halved, since each pair is on both sides.

    Attributes:
        n: The outputs or pairs behind it.
        n_labelled: The labelled ones.
        notes: For each judge, why it is undefined or needs care.
    """

    def __init__(self, evidence: Evidence, cells: Cells, methods: Methods) -> None:
        population, domain = evidence.population, evidence.population.domain(cells, methods)
        if population.pairs is None:
            length = pd.Series(population.length[domain.rows])
            alike = length.groupby([population.method[domain.rows], population.cell[domain.rows]])
            is_long = (length > alike.transform("median")).to_numpy()
            sides, self._factor = 1.0 * np.array([is_long, ~is_long]), float(evidence.scale.span)
        else:
            advantage = population.pairs.length_advantage[domain.rows]
            matchup = population.method[domain.rows].astype(int) * len(population.methods)
            matchup += population.pairs.opponent[domain.rows]
            sides = np.array([advantage > 0, advantage < 0])
            counts = np.array([np.bincount(matchup, side) for side in sides])[:, matchup]
            sides, self._factor = sides * ratio(counts[::-1], counts.sum(axis=0), 0.0), 0.5
        measured = [evidence.weighted(domain, side) for side in sides]
        self._errors = combined(measured[0].judges_errors, measured[1].judges_errors)
        texts = np.concatenate([one.texts for one in measured])
        counted = [domain.rows[sides.any(axis=0)], texts]
        if population.pairs is not None:
            counted = [np.unique(np.minimum(x, population.pairs.other[x])) for x in counted]
        self.n, self.n_labelled = map(len, counted)
        self.notes = [
            joined(*(one.notes[at] for one in measured for at in (CORRECTED, judge)))
            for judge in range(len(evidence.verdicts.raters))
        ]
        if not sides[0].any():
            self.notes = [joined("no like outputs differ in length")] * len(self.notes)

    def interval(self, alpha: float) -> Interval:
        """For each judge, on the user's scale."""
        interval = self._errors.interval(alpha, greatest=2).scaled(self._factor)
        return Interval(*(part[JUDGES] for part in interval))
