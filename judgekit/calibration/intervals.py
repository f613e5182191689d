"""Intervals for weighted means, their sums and their ratios, sound with a handful of labels.

A mean's limit is a quantile of the shifted gamma distribution (Pearson type III) that has the
variance and skew of its Bayesian bootstrap, after part of a surprising label has been added to the
data. For a plain proportion that is close to Jeffreys' interval, and it never collapses to a point.

Means are combined by the method of variance estimates recovery: Zou and Donner (2008), Statistics
in Medicine 27, 1693-1702.

Every array has one entry for each estimator.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import gammaincinv

from judgekit.calibration.arrays import ratio

ALPHA = 0.05

# The mass of the added labels that push toward the limit being computed, and away from it.
# Jeffreys' prior has 0.5 of each, which covers too little when a judge errs in one direction only.
TOWARD, AWAY = 0.5, 0.35
# Both sides of a difference rarely surprise at once, so each gets this share of those masses.
SHARE_IN_A_DIFFERENCE = 0.65
# That is too little if a side has a handful of observations, so beyond this grain the share grows.
COARSE_GRAIN, SHARE_PER_GRAIN = 0.15, 2.5


class Interval(NamedTuple):
    estimate: np.ndarray
    low: np.ndarray
    high: np.ndarray

    def clipped(self, least: float, most: float) -> "Interval":
        return Interval(*np.clip(self, least, most))

    def row(self, at: int | tuple[int, ...], prefix: str = "") -> dict[str, float]:
        return {prefix + name: float(part[at]) for name, part in self._asdict().items()}


@dataclass(frozen=True)
class Estimate:
    """A weighted mean of values from 0 to 1, with what its interval needs."""

    value: np.ndarray
    variance: np.ndarray
    third_cumulant: np.ndarray
    grain: np.ndarray  # The share of the mean that rests on one typical observation.
    fall: np.ndarray  # How far one surprising label would lower the mean.
    rise: np.ndarray
    unreached_below: np.ndarray  # How far outputs that no label speaks for could lower it.
    unreached_above: np.ndarray

    def reach(self, alpha: float = ALPHA, prior_share: np.ndarray | float = 1.0) -> np.ndarray:
        """The distances from the value down and up to its limits, from sampling alone."""
        variance = self.variance * (1 + self.grain)  # Bessel's correction.
        third = np.array([-self.third_cumulant, self.third_cumulant])
        steps = np.array([self.fall, self.rise])
        reach = _reach(variance, third, steps, steps[::-1], alpha, prior_share)
        return np.minimum(reach, [self.value, 1 - self.value])

    @property
    def unreached(self) -> np.ndarray:
        return np.array([self.unreached_below, self.unreached_above])

    def interval(self, alpha: float = ALPHA) -> Interval:
        below, above = self.reach(alpha) + self.unreached
        return Interval(self.value, self.value - below, self.value + above).clipped(0, 1)


def _reach(
    variance: np.ndarray,
    third: np.ndarray,
    toward: np.ndarray,
    away: np.ndarray,
    alpha: float,
    share: np.ndarray | float,
) -> np.ndarray:
    away = np.minimum(away, toward)  # An invented label must never pull a limit inward.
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

    def reach(self, alpha: float = ALPHA, prior_share: float | None = None) -> np.ndarray:
        coarseness = np.maximum(np.maximum(self.first.grain, self.second.grain) - COARSE_GRAIN, 0)
        share = prior_share or SHARE_IN_A_DIFFERENCE + SHARE_PER_GRAIN * coarseness
        one = _scaled(self.first.reach(alpha, share), self.first_factor)
        other = _scaled(self.second.reach(alpha, share), self.second_factor)
        together = self.correlation * np.sign(self.first_factor * self.second_factor)
        return np.sqrt(one**2 + other**2 + 2 * together * one * other)

    @property
    def unreached(self) -> np.ndarray:
        return _scaled(self.first.unreached, self.first_factor) + _scaled(
            self.second.unreached, self.second_factor
        )

    def interval(self, alpha: float = ALPHA) -> Interval:
        below, above = self.reach(alpha) + self.unreached
        return Interval(self.value, self.value - below, self.value + above).clipped(-1, 1)


def _scaled(below_and_above: np.ndarray, factor: np.ndarray) -> np.ndarray:
    return np.abs(factor) * np.where(factor < 0, below_and_above[::-1], below_and_above)


def quotient(top: Interval, bottom: Interval, correlation: np.ndarray) -> Interval:
    """Fieller's interval from asymmetric limits; NaN where the bottom cannot be told from 0.

    Donner and Zou (2012), Statistical Methods in Medical Research 21, 347-359.
    """
    sign = np.where(bottom.low > 0, 1.0, np.where(bottom.high < 0, -1.0, np.nan))
    numerator, denominator = sign * top.estimate, sign * bottom.estimate
    top_limits = np.sort([sign * top.low, sign * top.high], axis=0)
    least, most = np.sort([sign * bottom.low, sign * bottom.high], axis=0)

    def limit(top_limit: np.ndarray, side: int) -> np.ndarray:
        top_reach = np.abs(top_limit - numerator)
        reach = np.where(side * top_limit > 0, denominator - least, most - denominator)
        a = denominator**2 - reach**2
        b = numerator * denominator - correlation * top_reach * reach
        c = numerator**2 - top_reach**2
        root = np.sqrt(np.maximum(b**2 - a * c, 0))
        # This form of the root also holds when the bottom's reach exceeds the bottom itself.
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(side * b > 0, (b + side * root) / a, c / (b - side * root))

    return Interval(numerator / denominator, limit(top_limits[0], -1), limit(top_limits[1], 1))
