"""Weighted means with their uncertainty: the one primitive behind rates, gaps and claims."""

from typing import NamedTuple

import numpy as np

from judgekit.calibration.stats.arrays import dot, ratio
from judgekit.calibration.stats.intervals import Estimate, Sum


class Mean(NamedTuple):
    estimate: Estimate
    questions: np.ndarray
    influence: np.ndarray  # Estimators by questions: what each question adds to the error.


def observed_mean(total: np.ndarray, mass: np.ndarray, questions: np.ndarray) -> Mean:
    """The ratio mean of values that are all known, with its linearised error.

    ::

        mean = sum_q T_q / sum_q W_q
        z_q = (T_q - mean W_q) / sum_q W_q

    Sarndal, Swensson and Wretman (1992), Model Assisted Survey Sampling, chapter 5.

    Args:
        total: T_q, each question's weighted sum of values, as estimators by questions.
        mass: W_q, each question's sum of weights, in the same shape.
        questions: The code of each question.

    Returns:
        The mean, with z_q as its influence.

    >>> mean = observed_mean(np.array([[1.0, 0, 2]]), np.array([[2.0, 2, 2]]), np.arange(3))
    >>> mean.estimate.value.item(), round(mean.estimate.variance.item(), 4)
    (0.5, 0.0556)
    """
    scale = ratio(1.0, mass.sum(axis=1))
    value = total.sum(axis=1) * scale
    influence = mass * -value[:, None]
    influence += total
    influence *= scale[:, None]
    value = np.clip(value, 0, 1)
    inverse_n = dot(mass, mass) * scale**2
    steps = pseudo_weight(inverse_n) * np.array([value, 1 - value])
    return Mean(summarised(value, influence, inverse_n, steps), questions, influence)


def pseudo_weight(inverse_n: np.ndarray) -> np.ndarray:
    """A pseudo-observation's share of a mean. With 1.5, no events in n give Jeffreys' limit."""
    return inverse_n / (1 + 1.5 * inverse_n)


def summarised(
    value: np.ndarray, influence: np.ndarray, inverse_n: np.ndarray, steps: np.ndarray
) -> Estimate:
    """`steps` is how far a pseudo-observation would lower the mean, and would raise it."""
    squares = influence * influence
    fall, rise = steps
    none = np.zeros_like(value)
    variance, third_cumulant = squares.sum(axis=1), 2 * dot(squares, influence)
    return Estimate(
        value, variance, third_cumulant, inverse_n, fall, rise, none, none, value, 1 - value, none
    )


def exact(mean: Mean) -> Mean:
    """The mean of just these outputs, which has no error."""
    value = mean.estimate.value
    none = np.zeros_like(value)
    estimate = summarised(value, none[:, None], none, np.array([none, none]))
    return Mean(estimate, mean.questions, np.zeros_like(mean.influence))


def stacked(first: Mean, second: Mean) -> Mean:
    """Two sets of estimators on one domain, as one."""
    pairs = zip(vars(first.estimate).values(), vars(second.estimate).values(), strict=True)
    parts = [np.concatenate(pair) for pair in pairs]
    return Mean(Estimate(*parts), first.questions, np.vstack([first.influence, second.influence]))


def shared_questions(first: Mean, second: Mean) -> tuple[np.ndarray, np.ndarray]:
    """Both influences, on the questions that the two means have in common."""
    if first.questions is second.questions:
        return first.influence, second.influence
    place = np.full(max(first.questions.max(initial=0), second.questions.max(initial=0)) + 1, -1)
    place[second.questions] = np.arange(len(second.questions))
    theirs = place.take(first.questions)
    mine = np.flatnonzero(theirs >= 0)
    theirs = theirs.take(mine)
    return first.influence.take(mine, axis=1), second.influence.take(theirs, axis=1)


def combined(
    first: Mean,
    second: Mean,
    factors: tuple[np.ndarray | float, np.ndarray | float] = (1.0, -1.0),
    shared: tuple[np.ndarray, np.ndarray] | None = None,
) -> Sum:
    """A weighted sum of two means, by default their difference."""
    covariance = dot(*(shared or shared_questions(first, second)))
    one, other = first.estimate, second.estimate
    # The term in 1/n keeps the correlation below 1, so that identical sides still leave some doubt.
    spread = np.sqrt((one.variance + one.inverse_n**2) * (other.variance + other.inverse_n**2))
    correlation = ratio(covariance, spread, 0.0)
    return Sum(one, other, np.asarray(factors[0]), np.asarray(factors[1]), correlation)
