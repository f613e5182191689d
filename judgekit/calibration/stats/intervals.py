"""Intervals for weighted means, their sums and their ratios, sound with a handful of labels.

Every array has one entry for each estimator. docs/statistics.md derives the formulas.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import gammaincinv

from judgekit.calibration.stats.arrays import ratio

ALPHA = 0.05

# The mass of the pseudo-observations that push toward the limit being computed, and away from it.
# Jeffreys' prior has 0.5 of each, which covers too little when a judge errs in one direction only.
TOWARD, AWAY = 0.5, 0.35
# Both sides of a difference rarely hide an error at once, so each gets this share of those masses.
SHARE_IN_A_DIFFERENCE = 0.65
# That is too little if a side has a handful of observations, so past this 1/n the share grows.
FEW_OBSERVATIONS, SHARE_SLOPE = 0.15, 2.5


class Interval(NamedTuple):
    estimate: np.ndarray
    low: np.ndarray
    high: np.ndarray

    def clipped(self, least: float, most: float) -> "Interval":
        return Interval(*np.clip(self, least, most))

    def row(self, at: int | tuple[int, ...], prefix: str = "") -> dict[str, float]:
        return {prefix + name: float(part[at]) for name, part in self._asdict().items()}


def envelope(intervals: Sequence[Interval]) -> Interval:
    """The first one's estimate, with limits that hold all of the intervals."""
    _, lows, highs = zip(*intervals, strict=True)
    return Interval(intervals[0].estimate, np.min(lows, axis=0), np.max(highs, axis=0))


@dataclass(frozen=True)
class Estimate:
    """A weighted mean of values from 0 to 1, with what its interval needs."""

    value: np.ndarray
    variance: np.ndarray
    third_cumulant: np.ndarray
    inverse_n: np.ndarray  # 1 / Kish's effective number of questions.
    fall: np.ndarray  # How far one pseudo-observation would lower the mean.
    rise: np.ndarray
    uncovered_below: np.ndarray  # How far outputs that no label speaks for could lower it.
    uncovered_above: np.ndarray
    room_below: np.ndarray  # How far it could lie below the value at all.
    room_above: np.ndarray
    continuity: np.ndarray  # Added to each margin, where the mean can move only in whole outputs.

    def margins(self, alpha: float = ALPHA, prior_share: np.ndarray | float = 1.0) -> np.ndarray:
        """The margins of error below and above the value, from sampling alone.

        Args:
            alpha: One less the confidence level.
            prior_share: Scales the masses of the pseudo-observations.
        """
        variance = self.variance * (1 + self.inverse_n)  # Bessel's correction.
        third = np.array([-self.third_cumulant, self.third_cumulant])
        steps = np.array([self.fall, self.rise])
        margins = _margin(variance, third, steps, steps[::-1], alpha, prior_share)
        return np.minimum(margins + self.continuity, [self.room_below, self.room_above])

    @property
    def uncovered(self) -> np.ndarray:
        return np.array([self.uncovered_below, self.uncovered_above])

    def interval(self, alpha: float = ALPHA) -> Interval:
        below, above = self.margins(alpha) + self.uncovered
        return Interval(self.value, self.value - below, self.value + above).clipped(0, 1)


def _margin(
    variance: np.ndarray,
    third: np.ndarray,
    toward: np.ndarray,
    away: np.ndarray,
    alpha: float,
    share: np.ndarray | float,
) -> np.ndarray:
    """The distance to one limit: a quantile of the shifted gamma distribution (Pearson type III).

    It has the variance V and third cumulant K of the mean's Bayesian bootstrap (Rubin 1981, Annals
    of Statistics 9, 130-134), after two pseudo-observations have been added to the data::

        M = share (0.5 t - 0.35 a)
        V' = V + share (0.5 t^2 + 0.35 a^2)
        K' = K + 2 share (0.5 t^3 - 0.35 a^3)
        k = 4 V'^3 / K'^2
        margin = M + |G(k) - k| sqrt(V' / k)

    t and a are how far one would move the mean toward the limit and away from it. G(k) is the
    1 - alpha/2 quantile of Gamma(k), or its alpha/2 quantile if K' < 0. For a plain proportion the
    limits are close to Jeffreys' (Brown, Cai and DasGupta 2001, Statistical Science 16, 101-133).
    """
    away = np.minimum(away, toward)  # A pseudo-observation must never pull a limit inward.
    shift = share * (TOWARD * toward - AWAY * away)
    variance = variance + share * (TOWARD * toward**2 + AWAY * away**2)
    third = third + 2 * share * (TOWARD * toward**3 - AWAY * away**3)
    skew = ratio(third, variance**1.5, 0.0)
    shape = 4 / np.maximum(skew**2, 1e-4)
    quantile = gammaincinv(shape, np.where(skew < 0, alpha / 2, 1 - alpha / 2))
    return np.maximum(shift + np.abs(quantile - shape) * np.sqrt(variance / shape), 0)


@dataclass(frozen=True)
class Sum:
    """`first` times one factor plus `second` times another. A gap has the factors 1 and -1."""

    first: Estimate
    second: Estimate
    first_factor: np.ndarray
    second_factor: np.ndarray
    correlation: np.ndarray

    @property
    def value(self) -> np.ndarray:
        return self.first_factor * self.first.value + self.second_factor * self.second.value

    def margins(self, alpha: float = ALPHA, prior_share: float | None = None) -> np.ndarray:
        """By the method of variance estimates recovery: sqrt(m1^2 + m2^2 + 2 r m1 m2).

        m1 and m2 are the parts' margins in the direction that moves the sum one way, and r is the
        correlation of their errors. Zou and Donner (2008), Statistics in Medicine 27, 1693-1702.
        """
        inverse_n = np.maximum(self.first.inverse_n, self.second.inverse_n)
        coarseness = np.maximum(inverse_n - FEW_OBSERVATIONS, 0)
        share = prior_share or SHARE_IN_A_DIFFERENCE + SHARE_SLOPE * coarseness
        one = _scaled(self.first.margins(alpha, share), self.first_factor)
        other = _scaled(self.second.margins(alpha, share), self.second_factor)
        together = self.correlation * np.sign(self.first_factor * self.second_factor)
        return np.sqrt(one**2 + other**2 + 2 * together * one * other)

    @property
    def uncovered(self) -> np.ndarray:
        one = _scaled(self.first.uncovered, self.first_factor)
        return one + _scaled(self.second.uncovered, self.second_factor)

    def interval(self, alpha: float = ALPHA) -> Interval:
        below, above = self.margins(alpha) + self.uncovered
        return Interval(self.value, self.value - below, self.value + above).clipped(-1, 1)


def _scaled(below_and_above: np.ndarray, factor: np.ndarray) -> np.ndarray:
    return np.abs(factor) * np.where(factor < 0, below_and_above[::-1], below_and_above)


def quotient(top: Interval, bottom: Interval, correlation: np.ndarray) -> Interval:
    """Fieller's interval from asymmetric limits; NaN where the bottom cannot be told from 0.

    A limit R solves (T - R B)^2 = t^2 + R^2 b^2 - 2 R r t b. T and B are the estimates, t and b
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
