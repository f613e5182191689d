"""The invalid share by the labels: alone, and corrected with the judges' help.

Both are the mean of labels where there are any and of guesses elsewhere, plus the guesses' weighted
error on the labelled outputs. This is the difference estimator of survey sampling (Sarndal,
Swensson and Wretman, Model Assisted Survey Sampling), also called prediction-powered inference.
It is valid however poor the guesses are.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from judgekit.calibration.arrays import dot, ratio
from judgekit.calibration.clusters import Clusters
from judgekit.calibration.domains import Domain
from judgekit.calibration.means import Mean, label_step, observed_mean, summarised
from judgekit.calibration.sample import Sample

# Up to this share of a figure may rest on outputs that no label speaks for. The interval then
# includes their worst case; beyond it the figure is undefined.
MAX_UNREACHED = 0.1

_USES_MODEL = np.array([[0.0], [1.0]])
_ENOUGH_FOR_A_TYPICAL_GUESS = 2_000


class ByLabels(NamedTuple):
    mean: Mean
    n_labelled: int
    unreached_share: float


def mean_by_labels(
    sample: Sample, domain: Domain, weights: np.ndarray, peers: np.ndarray
) -> ByLabels:
    """`peers` are the indices of the labels of the domain's methods, in any cell."""
    share = weights * ratio(1.0, weights.sum(), 0.0)
    labels, at = domain.find(sample.labels.rows)
    invalid, errors = sample.labels.invalid[labels], sample.guesses.errors[:, labels]
    n_labelled, questions = int(np.count_nonzero(share[at])), domain.clusters.questions
    among_labels = Clusters.of(domain.cluster_of(at))

    unlabelled, guessed = domain.question_totals(sample.guesses.columns, share)
    open_share, mass, total = unlabelled.sum(), unlabelled.copy(), _USES_MODEL * guessed
    mass[among_labels.questions] += among_labels.total(share[at])
    total[:, among_labels.questions] += among_labels.total(share[at] * invalid)
    if open_share == 0:
        return ByLabels(observed_mean(total, np.array([mass, mass]), questions), n_labelled, 0.0)

    unreached = np.zeros(0) if sample.reaches_all else share * sample.weights.unreached[domain.rows]
    outside, unreached_share = np.flatnonzero(unreached), min(unreached.sum(), 1)
    voice = share[at] * sample.weights.stands_for[labels]
    defined = voice.any() and unreached_share <= MAX_UNREACHED
    voice = ratio(voice, voice.sum(), 0.0)
    offset = dot(errors, voice)[:, None] if defined else np.full((2, 1), np.nan)
    total += offset * unlabelled
    value = total.sum(axis=1)
    influence = total - value[:, None] * mass
    influence[:, among_labels.questions] += among_labels.total(
        open_share * voice * (errors - offset)
    )
    value = np.clip(value, 0, 1)

    def expected(rows: np.ndarray) -> np.ndarray:
        return np.clip(_USES_MODEL * sample.guesses.columns[rows, 1] + offset, 0, 1)

    def room_at(chosen: np.ndarray) -> np.ndarray:
        guess = sample.labels.invalid[chosen] - sample.guesses.errors[:, chosen]
        return _room(np.clip(guess + offset, 0.01, 0.99))

    # One more label can surprise only where there is room: downward where the guess is high.
    leverage = share[at] + open_share * voice
    question_leverage = among_labels.total(leverage)
    exposure = among_labels.total(leverage * room_at(labels))
    seen = ratio(dot(exposure, question_leverage), exposure.sum(axis=-1))
    # It may also weigh more than any here, if the heavy labels all fell in other cells.
    peer_weight = sample.weight[peers]
    exposure = peer_weight * room_at(peers)
    heavy = np.sqrt(ratio(dot(exposure, peer_weight**2), exposure.sum(axis=-1)))
    possible = heavy * ratio(dot(share, share), dot(share[at], sample.weight[labels]))
    step = label_step(np.maximum(seen, possible))
    some = _spread_over(len(share))
    room = _room(expected(domain.rows[some]))
    open_room = room * share[some] * sample.guesses.columns[domain.rows[some], 0]
    surprise = ratio(dot(open_room, room), open_room.sum(axis=-1), 1.0)

    grain = np.full(2, dot(question_leverage, question_leverage))
    estimate = summarised(value, influence, grain, np.minimum(step * surprise, _room(value)))
    below, above = dot(_room(expected(domain.rows[outside])), unreached[outside])
    estimate = replace(estimate, unreached_below=below, unreached_above=above)
    return ByLabels(Mean(estimate, questions, influence), n_labelled, float(unreached_share))


def _room(chance: np.ndarray) -> np.ndarray:
    """How far a chance could fall, and how far it could rise."""
    return np.array([chance, 1 - chance])


def _spread_over(size: int) -> np.ndarray:
    """Every position, or in a large domain enough of them, in steps that follow no period."""
    if size <= _ENOUGH_FOR_A_TYPICAL_GUESS:
        return np.arange(size)
    golden_ratio = (1 + 5**0.5) / 2
    return (np.arange(_ENOUGH_FOR_A_TYPICAL_GUESS) * golden_ratio % 1 * size).astype(int)
