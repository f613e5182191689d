"""Weighted means of values from 0 to 1, and intervals that hold with a handful of observations.

A `Mean` is an `Estimate` together with each question's part in its error. Two means make a `Sum`,
such as a gap, and two gaps make a `quotient`. Several estimators are computed side by side, so
every array has one entry, or one row, for each.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import gammaincinv

from judgekit.calibration.stats.arrays import dot, ratio

ALPHA = 0.05

# The pseudo-counts that push toward the limit being computed, and away from it. Jeffreys' prior has
# 0.5 of each, which covers too little when a judge errs in one direction only.
TOWARD, AWAY = 0.5, 0.35
# Both sides of a difference rarely hide an error at once, so each gets this share of those counts.
SHARE_IN_A_DIFFERENCE = 0.65
# That is too little if a side has a handful of observations, so past this 1/n the share grows.
FEW_OBSERVATIONS, SHARE_SLOPE = 0.15, 2.5

# Subtracting from 1 leaves rounding errors up to this size, where the result should be 0.
_ROUNDING = 1e-13


class Interval(NamedTuple):
    estimate: np.ndarray
    low: np.ndarray
    high: np.ndarray

    def clipped(self, least: float, most: float) -> "Interval":
        return Interval(*np.clip(self, least, most))

    def negated(self) -> "Interval":
        # Subtracting from 0, unlike a minus sign, never gives -0.0.
        return Interval(0 - self.estimate, 0 - self.high, 0 - self.low)

    def scaled(self, factor: float) -> "Interval":
        return Interval(*(factor * part for part in self))

    def row(self, at: int | tuple[int, ...], prefix: str = "") -> dict[str, float]:
        """One estimator's figures, as cells of a result table."""
        return {
            prefix + name: float(part[at]) for name, part in zip(self._fields, self, strict=True)
        }


def envelope(intervals: Sequence[Interval]) -> Interval:
    """The first one's estimate, with limits that hold all of the intervals."""
    _, lows, highs = zip(*intervals, strict=True)
    return Interval(intervals[0].estimate, np.min(lows, axis=0), np.max(highs, axis=0))


def down_and_up(value: np.ndarray) -> np.ndarray:
    """How far a value from 0 to 1 could fall, and how far it could rise: rho in equation 6."""
    return np.array([value, 1 - value])


@dataclass(frozen=True)
class Estimate:
    """A weighted mean of values from 0 to 1, with all that its interval needs.

    The last three attributes have two rows: downward, and upward.

    Attributes:
        value: The mean.
        variance: V in equation 5.
        third_cumulant: K in equation 5, which makes the interval asymmetric.
        inverse_n: 1 over Kish's effective number of questions, kappa in equation 7.
        continuity: Added to each margin, where the mean can move only by whole outputs.
        shift: How far one pseudo-observation would move the mean, t in equation 6.
        uncovered: How far the outputs that no label represents could move it, at worst.
        bound: How far from the value the true mean could lie at all.
    """

    value: np.ndarray
    variance: np.ndarray
    third_cumulant: np.ndarray
    inverse_n: np.ndarray
    continuity: np.ndarray
    shift: np.ndarray
    uncovered: np.ndarray
    bound: np.ndarray

    @classmethod
    def from_influence(
        cls, value: np.ndarray, influence: np.ndarray, inverse_n: np.ndarray, shift: np.ndarray
    ) -> "Estimate":
        """With V = sum_q z_q^2 and K = 2 sum_q z_q^3, where `influence` holds z_q (equation 5)."""
        squares = influence * influence
        return cls(
            value=value,
            variance=squares.sum(axis=1),
            third_cumulant=2 * dot(squares, influence),
            inverse_n=inverse_n,
            continuity=np.zeros_like(value),
            shift=shift,
            uncovered=np.zeros_like(shift),
            bound=down_and_up(value),
        )

    def complement(self) -> "Estimate":
        """1 less this mean, such as the invalid share from the valid one."""
        value = 1 - self.value
        return replace(
            self,
            value=np.where(np.abs(value) < _ROUNDING, 0.0, value),
            third_cumulant=-self.third_cumulant,
            shift=self.shift[::-1],
            uncovered=self.uncovered[::-1],
            bound=self.bound[::-1],
        )

    def margins(self, alpha: float = ALPHA, prior_share: np.ndarray | float = 1.0) -> np.ndarray:
        """The margins of error below and above the value, from sampling alone: equations 7 and 8.

        A margin is a quantile of a shifted gamma distribution (Pearson type III). That has the
        first three moments of the mean's Bayesian bootstrap, after two pseudo-observations have
        been added to the data::

            V' = V (1 + kappa) + lambda (0.5 t^2 + 0.35 b^2)
            K' = +-K + 2 lambda (0.5 t^3 - 0.35 b^3)
            k = 4 V'^3 / K'^2
            margin = lambda (0.5 t - 0.35 b) + |G - k| sqrt(V' / k)

        t is the `shift` toward the limit, and b the lesser of the two shifts. G is the 1 - alpha/2
        quantile of Gamma(k), or its alpha/2 quantile if K' < 0.

        The bootstrap is Rubin's (1981, Annals of Statistics 9, 130-134). The pseudo-observations
        are our own adjustment, which keeps the interval open when the labels show no error. For a
        plain proportion the limits are then close to Jeffreys' (Brown, Cai and DasGupta 2001,
        Statistical Science 16, 101-133).

        Args:
            alpha: One less the confidence level.
            prior_share: lambda, which scales the pseudo-counts.
        """
        # A pseudo-observation must never pull a limit inward.
        toward, away = self.shift, self.shift.min(axis=0)
        variance = self.variance * (1 + self.inverse_n)  # Bessel's correction.
        variance = variance + prior_share * (TOWARD * toward**2 + AWAY * away**2)
        third = np.array([-self.third_cumulant, self.third_cumulant])
        third = third + 2 * prior_share * (TOWARD * toward**3 - AWAY * away**3)
        skewness = ratio(third, variance**1.5, 0.0)
        shape = 4 / np.maximum(skewness**2, 1e-4)
        quantile = gammaincinv(shape, np.where(skewness < 0, alpha / 2, 1 - alpha / 2))
        centre = prior_share * (TOWARD * toward - AWAY * away)
        margins = np.maximum(centre + np.abs(quantile - shape) * np.sqrt(variance / shape), 0)
        return np.minimum(margins + self.continuity, self.bound)

    def interval(self, alpha: float = ALPHA, least: float = 0.0) -> Interval:
        """`least` is -1 for a difference of two means."""
        below, above = self.margins(alpha) + self.uncovered
        value = np.clip(self.value, least, 1)
        return Interval(value, value - below, value + above).clipped(least, 1)


class Mean(NamedTuple):
    """An estimate, with what is needed to find how its error moves with another's."""

    estimate: Estimate
    questions: np.ndarray  # The code of each question that it rests on.
    influence: np.ndarray  # Estimators by questions: each one's part in the error, z_q.

    def complement(self) -> "Mean":
        return Mean(self.estimate.complement(), self.questions, -self.influence)

    def without_error(self) -> "Mean":
        """The mean of just these outputs, which is known exactly."""
        value = self.estimate.value
        zero = np.zeros_like(value)
        estimate = Estimate.from_influence(value, zero[:, None], zero, np.array([zero, zero]))
        return Mean(estimate, self.questions, np.zeros_like(self.influence))

    def rescaled(self, factor: np.ndarray, offset: np.ndarray) -> "Mean":
        """`factor` times each estimator's mean, plus `offset`. The factors are positive."""
        own = self.estimate
        estimate = Estimate(
            value=factor * own.value + offset,
            variance=factor**2 * own.variance,
            third_cumulant=factor**3 * own.third_cumulant,
            inverse_n=own.inverse_n,
            continuity=factor * own.continuity,
            shift=factor * own.shift,
            uncovered=factor * own.uncovered,
            bound=factor * own.bound,
        )
        return Mean(estimate, self.questions, factor[:, None] * self.influence)

    def less(self, reference: int) -> "Mean":
        """Each estimator's mean less that of the estimator `reference`: equation 10.

        Both are of the same outputs, so the difference is itself a mean, and each question's part
        in its error is the difference of their parts. That cancels most of the draw of questions.
        """
        own, influence = self.estimate, self.influence - self.influence[reference]
        value = own.value - own.value[reference]
        shift = np.maximum(own.shift, own.shift[::-1, [reference]])
        inverse_n = np.full_like(value, own.inverse_n[reference])
        difference = Estimate.from_influence(value, influence, inverse_n, shift)
        # For these outputs alone, the error comes from the labels and from no question.
        of_questions = self.influence[reference]
        variance = max(own.variance[reference] - np.sum(of_questions**2), 0)
        third_cumulant = own.third_cumulant[reference] - 2 * np.sum(of_questions**3)
        estimate = replace(
            difference,
            variance=difference.variance + variance,
            third_cumulant=difference.third_cumulant - third_cumulant,
            continuity=own.continuity + own.continuity[reference],
            uncovered=own.uncovered + own.uncovered[::-1, [reference]],
            bound=np.full_like(shift, np.inf),
        )
        return Mean(estimate, self.questions, influence)

    def followed_by(self, other: "Mean") -> "Mean":
        """These estimators and then the other's, which rest on the same questions."""
        parts = {
            one.name: np.concatenate(
                [getattr(x.estimate, one.name) for x in (self, other)], axis=-1
            )
            for one in fields(Estimate)
        }
        return Mean(Estimate(**parts), self.questions, np.vstack([self.influence, other.influence]))


def observed_mean(total: np.ndarray, mass: np.ndarray, questions: np.ndarray) -> Mean:
    """The ratio mean of values that are all known, with its linearised error.

    These are equations 2, 5 and 6 with no unlabelled output::

        mean = sum_q T_q / sum_q W_q
        z_q = (T_q - mean W_q) / sum_q W_q

    Sarndal, Swensson and Wretman (1992), Model Assisted Survey Sampling, chapter 5.

    Args:
        total: T_q, each question's weighted sum of values, as estimators by questions.
        mass: W_q, each question's sum of weights, in the same shape.
        questions: The code of each question.

    >>> mean = observed_mean(np.array([[1.0, 0, 2]]), np.array([[2.0, 2, 2]]), np.arange(3))
    >>> mean.estimate.value.item(), round(mean.estimate.variance.item(), 4)
    (0.5, 0.0556)
    """
    scale = ratio(1.0, mass.sum(axis=1))
    value = total.sum(axis=1) * scale
    influence = (total - mass * value[:, None]) * scale[:, None]
    value = np.clip(value, 0, 1)
    inverse_n = dot(mass, mass) * scale**2
    shift = pseudo_weight(inverse_n) * down_and_up(value)
    return Mean(Estimate.from_influence(value, influence, inverse_n, shift), questions, influence)


def pseudo_weight(inverse_n: np.ndarray) -> np.ndarray:
    """A pseudo-observation's share of a mean. With 1.5, no events in n give Jeffreys' limit."""
    return inverse_n / (1 + 1.5 * inverse_n)


@dataclass(frozen=True)
class Sum:
    """`first` times one factor plus `second` times another. A gap has the factors 1 and -1."""

    first: Estimate
    second: Estimate
    first_factor: np.ndarray
    second_factor: np.ndarray
    correlation: np.ndarray  # Of the two estimates' errors.

    @property
    def value(self) -> np.ndarray:
        value = self.first_factor * self.first.value + self.second_factor * self.second.value
        return np.where(np.abs(value) < _ROUNDING, 0.0, value)

    def margins(self, alpha: float = ALPHA, prior_share: float | None = None) -> np.ndarray:
        """The margins below and above, by the method of variance estimates recovery: equation 9.

        ::

            margin = sqrt(m1^2 + m2^2 + 2 r m1 m2)

        m1 and m2 are the parts' margins in the direction that moves the sum toward that limit. r is
        the correlation of their errors, with its sign turned for a difference. Zou and Donner
        (2008), Statistics in Medicine 27, 1693-1702.
        """
        inverse_n = np.maximum(self.first.inverse_n, self.second.inverse_n)
        coarseness = np.maximum(inverse_n - FEW_OBSERVATIONS, 0)
        if not coarseness.any():
            coarseness = 0.0  # Then each part's margins serve for all the sums that it is in.
        share = prior_share or SHARE_IN_A_DIFFERENCE + SHARE_SLOPE * coarseness
        one = _scaled(self.first.margins(alpha, share), self.first_factor)
        other = _scaled(self.second.margins(alpha, share), self.second_factor)
        together = self.correlation * np.sign(self.first_factor * self.second_factor)
        return np.sqrt(one**2 + other**2 + 2 * together * one * other)

    @property
    def uncovered(self) -> np.ndarray:
        one = _scaled(self.first.uncovered, self.first_factor)
        return one + _scaled(self.second.uncovered, self.second_factor)

    def interval(self, alpha: float = ALPHA, greatest: float = 1.0) -> Interval:
        """`greatest` is the most that the sum can be, on either side of 0."""
        # A scaled sum can pass the end of its range, and its margin then starts from that end.
        value = np.clip(self.value, -greatest, greatest)
        below, above = self.margins(alpha) + self.uncovered
        return Interval(value, value - below, value + above).clipped(-greatest, greatest)


def _scaled(below_and_above: np.ndarray, factor: np.ndarray) -> np.ndarray:
    return np.abs(factor) * np.where(factor < 0, below_and_above[::-1], below_and_above)


def shared_questions(first: Mean, second: Mean) -> tuple[np.ndarray, np.ndarray]:
    """Both means' influences, on the questions that they have in common."""
    if first.questions is second.questions:
        return first.influence, second.influence
    place = np.full(max(first.questions.max(initial=0), second.questions.max(initial=0)) + 1, -1)
    place[second.questions] = np.arange(len(second.questions))
    in_second = place.take(first.questions)
    in_first = np.flatnonzero(in_second >= 0)
    in_second = in_second.take(in_first)
    return first.influence.take(in_first, axis=1), second.influence.take(in_second, axis=1)


def combined(
    first: Mean, second: Mean, factors: tuple[np.ndarray | float, np.ndarray | float] = (1.0, -1.0)
) -> Sum:
    """A weighted sum of two means, by default their difference.

    Their errors are correlated through the questions that they share (equation 9)::

        r = sum_q z_1q z_2q / sqrt((V_1 + kappa_1^2) (V_2 + kappa_2^2))

    The terms in kappa keep r below 1, so that identical sides still leave some doubt.
    """
    covariance = dot(*shared_questions(first, second))
    one, other = first.estimate, second.estimate
    spread = np.sqrt((one.variance + one.inverse_n**2) * (other.variance + other.inverse_n**2))
    correlation = ratio(covariance, spread, 0.0)
    return Sum(one, other, np.asarray(factors[0]), np.asarray(factors[1]), correlation)


def all_differences(means: Sequence[Mean]) -> Sum:
    """`combined` for every two of these means at once, as first by second by estimators."""
    parts = {
        one.name: np.stack([getattr(mean.estimate, one.name) for mean in means], axis=-2)
        for one in fields(Estimate)
    }
    first = Estimate(**{name: part[..., :, None, :] for name, part in parts.items()})
    second = Estimate(**{name: part[..., None, :, :] for name, part in parts.items()})

    questions = np.concatenate([mean.questions for mean in means])
    bounds = np.cumsum([0, *(len(mean.questions) for mean in means)])
    shape, covariances = (len(means), questions.max(initial=0) + 1), []
    for influence in np.hstack([mean.influence for mean in means]):
        by_question = csr_array((influence, questions, bounds), shape=shape)
        covariances.append((by_question @ by_question.T).toarray())
    spreads = [np.sqrt(one.variance + one.inverse_n**2) for one in (first, second)]
    correlation = ratio(np.stack(covariances, axis=-1), spreads[0] * spreads[1], 0.0)
    return Sum(first, second, np.asarray(1.0), np.asarray(-1.0), correlation)


def quotient(top: Interval, bottom: Interval, correlation: np.ndarray) -> Interval:
    """Fieller's interval from asymmetric limits; NaN where the bottom cannot be told from 0.

    This is equation 11. A limit R solves
    (T - R B)^2 = t^2 + R^2 b^2 - 2 R r t b. T and B are the estimates, t and b
    their margins of error on the sides that push the ratio toward that limit, and r is the
    `correlation`. Donner and Zou (2012), Statistical Methods in Medical Research 21, 347-359.
    """
    sign = np.where(bottom.low > 0, 1.0, np.where(bottom.high < 0, -1.0, np.nan))
    numerator, denominator = sign * top.estimate, sign * bottom.estimate
    top_limits = np.sort([sign * top.low, sign * top.high], axis=0)
    least, most = np.sort([sign * bottom.low, sign * bottom.high], axis=0)

    def limit(top_limit: np.ndarray, side: int) -> np.ndarray:
        top_margin = np.abs(top_limit - numerator)
        margin = np.where(side * top_limit > 0, denominator - least, most - denominator)
        a = denominator**2 - margin**2
        b = numerator * denominator - correlation * top_margin * margin
        c = numerator**2 - top_margin**2
        root = np.sqrt(np.maximum(b**2 - a * c, 0))
        # This form of the root also holds when the bottom's margin exceeds the bottom itself.
        with np.errstate(divide="ignore", invalid="ignore"):
            found = np.where(side * b > 0, (b + side * root) / a, c / (b - side * root))
        return np.where(top_limit == 0, 0 * sign, found)

    return Interval(numerator / denominator, limit(top_limits[0], -1), limit(top_limits[1], 1))
