"""Weighted means with their uncertainty: the one primitive behind rates, gaps and claims."""

from dataclasses import fields
from typing import NamedTuple

import numpy as np

from judgekit.calibration.arrays import dot, ratio
from judgekit.calibration.intervals import Estimate, Sum


class Mean(NamedTuple):
    estimate: Estimate
    questions: np.ndarray
    influence: np.ndarray  # Estimators by questions: what each question adds to the error.


def observed_mean(total: np.ndarray, mass: np.ndarray, questions: np.ndarray) -> Mean:
    """The mean of values that are all known, from their weighted totals and their weights.

    Both arrays are estimators by questions.
    """
    scale = ratio(1.0, mass.sum(axis=1))
    value = total.sum(axis=1) * scale
    influence = mass * -value[:, None]
    influence += total
    influence *= scale[:, None]
    value = np.clip(value, 0, 1)
    grain = dot(mass, mass) * scale**2
    steps = label_step(grain) * np.array([value, 1 - value])
    return Mean(summarised(value, influence, grain, steps), questions, influence)


def label_step(grain: np.ndarray) -> np.ndarray:
    """The share that an added label would have. With 1.5, no events in n give Jeffreys' limit."""
    return grain / (1 + 1.5 * grain)


def summarised(
    value: np.ndarray, influence: np.ndarray, grain: np.ndarray, steps: np.ndarray
) -> Estimate:
    """`steps` is how far a surprising label would lower the mean, and how far it would raise it."""
    squares = influence * influence
    fall, rise = steps
    none = np.zeros_like(value)
    return Estimate(
        value, squares.sum(axis=1), 2 * dot(squares, influence), grain, fall, rise, none, none
    )


def stacked(first: Mean, second: Mean) -> Mean:
    """Two sets of estimators on one domain, as one."""
    parts = [
        np.concatenate([getattr(first.estimate, part.name), getattr(second.estimate, part.name)])
        for part in fields(Estimate)
    ]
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
    # The grain keeps the correlation below 1, so that identical sides still leave some doubt.
    spread = np.sqrt((one.variance + one.grain**2) * (other.variance + other.grain**2))
    correlation = ratio(covariance, spread, 0.0)
    return Sum(one, other, np.asarray(factors[0]), np.asarray(factors[1]), correlation)
