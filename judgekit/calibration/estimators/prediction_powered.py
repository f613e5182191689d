"""The invalid share by the labels: alone, and corrected with the judges' help."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from judgekit.calibration.design.domains import Domain
from judgekit.calibration.estimators.sample import Sample
from judgekit.calibration.stats.arrays import dot, ratio
from judgekit.calibration.stats.clusters import Clusters
from judgekit.calibration.stats.intervals import Estimate
from judgekit.calibration.stats.means import Mean, exact, observed_mean, pseudo_weight, summarised

# Up to this share of a figure may rest on outputs that no label speaks for. The interval then
# includes their worst case; beyond it the figure is undefined.
MAX_UNCOVERED = 0.1

_USES_MODEL = np.array([[0.0], [1.0]])
_ENOUGH_FOR_A_TYPICAL_PREDICTION = 2_000


class ByLabels(NamedTuple):
    mean: Mean
    texts: np.ndarray  # The leaders of the labelled texts that have a weight in it.
    uncovered_share: float


def mean_by_labels(
    sample: Sample, domain: Domain, weights: np.ndarray, peers: np.ndarray, is_finite: bool
) -> ByLabels:
    """The prediction-powered estimator, which is survey sampling's difference estimator.

    ::

        rate = sum_{i in L} s_i y_i + sum_{i not in L} s_i f_i + S e
        e = sum_{i in L} v_i (y_i - g_i),    v_i = s_i d_i / sum_{j in L} s_j d_j

    L is the labelled outputs, y_i a label (1 is invalid), s_i an output's share of the weight and S
    that of all unlabelled ones, f_i a prediction, g_i one made without the output's own label, and
    d_i the number of unlabelled outputs that a label stands for. The term e keeps it valid however
    poor the predictions are. For the labels alone, every prediction is 0.

    Sarndal, Swensson and Wretman (1992), Model Assisted Survey Sampling, chapter 6. Angelopoulos,
    Bates, Fannjiang, Jordan and Zrnic (2023), Science 382, 669-674.

    Args:
        sample: The labels, with their weights and the predictions.
        domain: The outputs whose rate is wanted.
        weights: One for each of those, in any unit.
        peers: The indices of the labels of the domain's methods, in any cell.
        is_finite: The interval is for these outputs alone, so only the draw of labels counts.

    Returns:
        The mean by the labels alone and then the corrected one, both NaN if no label stands for
        more than `MAX_UNCOVERED` of the weight.
    """
    share = weights * ratio(1.0, weights.sum(), 0.0)
    labels, at = domain.find(sample.labels.rows)
    invalid, errors = sample.labels.invalid[labels], sample.predictions.errors[:, labels]
    texts, questions = (
        np.unique(sample.labels.leader[labels[share[at] > 0]]),
        domain.clusters.questions,
    )
    among_labels = Clusters.of(domain.cluster_of(at))

    unlabelled, predicted = domain.question_totals(sample.predictions.columns, share)
    open_share, mass, total = unlabelled.sum(), unlabelled.copy(), _USES_MODEL * predicted
    mass[among_labels.questions] += among_labels.total(share[at])
    total[:, among_labels.questions] += among_labels.total(share[at] * invalid)
    if open_share == 0:
        census = observed_mean(total, np.array([mass, mass]), questions)
        return ByLabels(exact(census) if is_finite else census, texts, 0.0)

    uncovered = np.zeros(0) if sample.covers_all else share * sample.weights.uncovered[domain.rows]
    outside, uncovered_share = np.flatnonzero(uncovered), min(uncovered.sum(), 1)
    normalised = share[at] * sample.weights.stands_for[labels]
    defined = normalised.any() and uncovered_share <= MAX_UNCOVERED
    normalised = ratio(normalised, normalised.sum(), 0.0)
    offset = dot(errors, normalised)[:, None] if defined else np.full((2, 1), np.nan)
    total += offset * unlabelled
    value = total.sum(axis=1)
    leverage, residuals = share[at] + open_share * normalised, errors - offset
    peer_weight = sample.weight[peers]
    by_unit: Callable[[np.ndarray], np.ndarray] = among_labels.total
    if is_finite:
        # Texts are drawn one by one. The root is the finite-population correction, sqrt(1 - p).
        by_unit = _sum_by(sample.labels.leader[labels])
        leverage = np.sqrt(leverage * open_share * normalised)
        peer_weight = np.sqrt(peer_weight * (peer_weight - 1))
        influence, errors_by_unit = np.zeros_like(total), by_unit(leverage * residuals)
    else:
        influence = errors_by_unit = total - value[:, None] * mass
        influence[:, among_labels.questions] += by_unit(open_share * normalised * residuals)
    value = np.clip(value, 0, 1)

    def expected(rows: np.ndarray) -> np.ndarray:
        return np.clip(_USES_MODEL * sample.predictions.columns[rows, 1] + offset, 0, 1)

    def room_at(chosen: np.ndarray) -> np.ndarray:
        prediction = sample.labels.invalid[chosen] - sample.predictions.errors[:, chosen]
        return _room(np.clip(prediction + offset, 0.01, 0.99))

    # A pseudo-observation can err only where there is room: downward where predictions are high.
    unit_leverage, exposure = by_unit(leverage), by_unit(leverage * room_at(labels))
    seen = ratio(dot(exposure, unit_leverage), exposure.sum(axis=-1))
    # It may also weigh more than any here, if the heavy labels all fell in other cells.
    exposure = peer_weight * room_at(peers)
    heavy = np.sqrt(ratio(dot(exposure, peer_weight**2), exposure.sum(axis=-1)))
    possible = heavy * ratio(dot(share, share), dot(share[at], sample.weight[labels]))
    step = pseudo_weight(np.maximum(seen, possible))
    some = _spread_over(len(share))
    room = _room(expected(domain.rows[some]))
    open_room = room * share[some] * sample.predictions.columns[domain.rows[some], 0]
    typical_error = ratio(dot(open_room, room), open_room.sum(axis=-1), 1.0)

    inverse_n = np.full(2, dot(unit_leverage, unit_leverage))
    steps = np.minimum(step * typical_error, _room(value))
    estimate = summarised(value, errors_by_unit, inverse_n, steps)
    below, above = dot(_room(expected(domain.rows[outside])), uncovered[outside])
    estimate = replace(estimate, uncovered_below=below, uncovered_above=above)
    if is_finite:
        open_shares = share * sample.predictions.columns[domain.rows, 0]
        estimate = _within_reach(estimate, dot(share[at], invalid), open_shares)
    return ByLabels(Mean(estimate, questions, influence), texts, float(uncovered_share))


def _within_reach(estimate: Estimate, known: np.ndarray, open_shares: np.ndarray) -> Estimate:
    """The rate lies between `known`, if every unlabelled output is valid, and that plus them all.

    A value outside that range has its margin measured from the range's edge.
    """
    below, above = estimate.value - known, known + open_shares.sum() - estimate.value
    one_output = dot(open_shares, open_shares) / open_shares.sum()
    return replace(
        estimate,
        room_below=np.maximum(below, 0),
        room_above=np.maximum(above, 0),
        uncovered_below=estimate.uncovered_below + np.maximum(-above, 0),
        uncovered_above=estimate.uncovered_above + np.maximum(-below, 0),
        continuity=np.full(2, one_output / 2),
    )


def _sum_by(keys: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    order = np.argsort(keys, kind="stable")
    clusters = Clusters.of(keys[order])
    return lambda values: clusters.total(values[..., order])


def _room(chance: np.ndarray) -> np.ndarray:
    """How far a chance could fall, and how far it could rise."""
    return np.array([chance, 1 - chance])


def _spread_over(size: int) -> np.ndarray:
    """Every position, or in a large domain enough of them, in steps that follow no period."""
    if size <= _ENOUGH_FOR_A_TYPICAL_PREDICTION:
        return np.arange(size)
    golden_ratio = (1 + 5**0.5) / 2
    return (np.arange(_ENOUGH_FOR_A_TYPICAL_PREDICTION) * golden_ratio % 1 * size).astype(int)
