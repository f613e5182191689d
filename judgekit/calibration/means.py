"""Weighted means with their uncertainty: the one primitive behind rates, gaps and claims."""

from dataclasses import fields
from typing import NamedTuple

import numpy as np

from judgekit.calibration.arrays import dot, ratio
from judgekit.calibration.clusters import Clusters
from judgekit.calibration.intervals import Estimate, Sum


class Mean(NamedTuple):
    estimate: Estimate
    questions: np.ndarray
    influence: np.ndarray  # Estimators by questions: what each question adds to the error.


class LabelledPart(NamedTuple):
    """The labelled outputs of a domain."""

    at: np.ndarray  # Their positions in it.
    errors: np.ndarray  # Estimators by labels: the label less a guess made without it.
    stands_for: np.ndarray  # How many unlabelled outputs each label speaks for.
    unreached: np.ndarray  # Positions of the outputs for which none speaks.


def observed_mean(values: np.ndarray, weights: np.ndarray, clusters: Clusters) -> Mean:
    """The mean of values that are all known. Both arrays are estimators by outputs."""
    mass, total = clusters.total(weights), clusters.total(weights * values)
    scale = ratio(1.0, mass.sum(axis=1))
    value = total.sum(axis=1) * scale
    influence = (total - value[:, None] * mass) * scale[:, None]
    value = np.clip(value, 0, 1)
    grain = dot(mass, mass) * scale**2
    step = _step(grain)
    estimate = _estimate(value, influence, grain, step * value, step * (1 - value))
    return Mean(estimate, clusters.questions, influence)


def assisted_mean(
    guesses: np.ndarray, weights: np.ndarray, clusters: Clusters, labelled: LabelledPart
) -> Mean:
    """The mean of labels where there are any and of guesses elsewhere, plus the guesses' error.

    This is the difference estimator of survey sampling (Sarndal, Swensson and Wretman 1992,
    chapter 6), also called prediction-powered inference. It is valid however poor the guesses are.
    `guesses` is estimators by outputs, and holds the label itself for a labelled output.
    """
    share = weights * ratio(1.0, weights.sum(), 0.0)
    unlabelled = share.copy()
    unlabelled[labelled.at] = 0
    open_share = unlabelled.sum()
    if open_share == 0:
        return observed_mean(guesses, np.broadcast_to(weights, guesses.shape), clusters)

    voice = share[labelled.at] * labelled.stands_for
    voice = ratio(voice, voice.sum(), 0.0)
    offset = dot(labelled.errors, voice) if voice.any() else np.full(len(guesses), np.nan)
    known = guesses[:, labelled.at]
    filled = guesses + offset[:, None]
    filled[:, labelled.at] = known
    total = clusters.total(filled * share)
    value = total.sum(axis=1)

    holder = clusters.holding(labelled.at)
    among_labels = Clusters.of(holder)
    influence = total - value[:, None] * clusters.total(share)
    surprises = open_share * voice * (labelled.errors - offset[:, None])
    influence[:, among_labels.questions] += among_labels.total(surprises)

    # One more label could surprise only where there is room: upward where the guess is low.
    leverage = share[labelled.at] + open_share * voice
    question_leverage = among_labels.total(leverage)
    grain = np.full(len(guesses), dot(question_leverage, question_leverage))
    expected = np.clip(filled, 0, 1, out=filled)
    held_out = np.clip(known - labelled.errors + offset[:, None], 0.01, 0.99)
    mean = dot(expected, unlabelled) / open_share
    square = dot(expected * expected, unlabelled) / open_share
    steps = []
    for room, typical_surprise in (
        (held_out, ratio(square, mean, 0.0)),
        (1 - held_out, ratio(1 - 2 * mean + square, 1 - mean, 0.0)),
    ):
        exposure = among_labels.total(leverage * room)
        steps.append(
            _step(ratio(dot(exposure, question_leverage), exposure.sum(axis=1))) * typical_surprise
        )

    value = np.clip(value, 0, 1)
    below = dot(expected[:, labelled.unreached], share[labelled.unreached])
    unreached = below, share[labelled.unreached].sum() - below
    fall, rise = np.minimum(steps, [value, 1 - value])
    estimate = _estimate(value, influence, grain, fall, rise, unreached)
    return Mean(estimate, clusters.questions, influence)


def _step(grain: np.ndarray) -> np.ndarray:
    """The share that an added label would have. With 1.5, no events in n give Jeffreys' limit."""
    return grain / (1 + 1.5 * grain)


def _estimate(
    value: np.ndarray,
    influence: np.ndarray,
    grain: np.ndarray,
    fall: np.ndarray,
    rise: np.ndarray,
    unreached: tuple[np.ndarray, np.ndarray] | None = None,
) -> Estimate:
    squares = influence * influence
    below, above = unreached or (np.zeros_like(value), np.zeros_like(value))
    third_cumulant = 2 * dot(squares, influence)
    return Estimate(value, squares.sum(axis=1), third_cumulant, grain, fall, rise, below, above)


def stacked(first: Mean, second: Mean) -> Mean:
    """Two sets of estimators on one domain, as one."""
    parts = [
        np.concatenate([getattr(first.estimate, part.name), getattr(second.estimate, part.name)])
        for part in fields(Estimate)
    ]
    return Mean(Estimate(*parts), first.questions, np.vstack([first.influence, second.influence]))


def shared_questions(first: Mean, second: Mean) -> tuple[np.ndarray, np.ndarray]:
    """Both influences, on the questions that the two means have in common."""
    _, mine, theirs = np.intersect1d(
        first.questions, second.questions, assume_unique=True, return_indices=True
    )
    return first.influence.take(mine, axis=1), second.influence.take(theirs, axis=1)


def combined(
    first: Mean, second: Mean, factors: tuple[np.ndarray | float, np.ndarray | float] = (1.0, -1.0)
) -> Sum:
    """A weighted sum of two means, by default their difference."""
    covariance = dot(*shared_questions(first, second))
    one, other = first.estimate, second.estimate
    # The grain keeps the correlation below 1, so that identical sides still leave some doubt.
    spread = np.sqrt((one.variance + one.grain**2) * (other.variance + other.grain**2))
    return Sum(
        one, other, np.asarray(factors[0]), np.asarray(factors[1]), ratio(covariance, spread, 0.0)
    )
