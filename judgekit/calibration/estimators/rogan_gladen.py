"""The mean label when labels were chosen by their own value, such as 50 valid and 50 invalid.

Such labels say nothing of how common each class is. They do measure how the judges treat each
class, and the judges' verdicts on all outputs then give the share.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from judgekit.calibration.design.labels import Labels
from judgekit.calibration.design.population import Domain, Population
from judgekit.calibration.design.weights import Weights
from judgekit.calibration.estimators.prediction_powered import ByLabels
from judgekit.calibration.stats.arrays import dot, ratio
from judgekit.calibration.stats.intervals import ALPHA, Estimate, Mean, pseudo_weight
from judgekit.ratings import Ratings

# The estimate divides by how far the judges tell the classes apart. That must be this many
# standard errors above 0.
MIN_SEPARATION = 3.0
# An interval's limits add half of a step. That covers too seldom where a class shows only a few
# wrong verdicts, so here a step is two observations and the limits add a whole one.
PSEUDO_STEP = 2.0
TOO_FEW_OF_A_CLASS = (
    "are of methods whose labels cannot show that the judges tell valid outputs from invalid ones"
)


class _Share(NamedTuple):
    """One method's estimate."""

    value: float
    influence: np.ndarray  # By output.
    inverse_n: float
    shift: np.ndarray  # How far one pseudo-observation would lower the value, and raise it.


def mean_verdicts(verdicts: Ratings) -> np.ndarray:
    """For each output, the share of judges that accepted it. A missing verdict counts a half."""
    return (1 + verdicts.votes.mean(axis=0, dtype=float)) / 2


def rogan_gladen_mean(
    population: Population, scores: np.ndarray, labels: Labels, domain: Domain, weights: np.ndarray
) -> ByLabels:
    """The estimator of Rogan and Gladen (1978), American Journal of Epidemiology 107, 71-76.

    This is equation 19 of docs/statistics.md, taken within each method::

        mean = (p - b) / (a - b)

    p is the mean of `scores` over all outputs, a its mean over those labelled valid, and b its
    mean over those labelled invalid.

    Returns:
        NaN for the labels alone, and then the corrected mean. That too is NaN if some method's
        labels cannot show that the judges tell its valid outputs from its invalid ones.
    """
    share = weights * ratio(1.0, weights.sum(), 0.0)
    found, at = domain.find(labels.rows)
    label = np.full(len(share), np.nan)
    label[at] = labels.value[found]
    value, inverse_n, shift, influence = 0.0, 0.0, np.zeros(2), np.zeros(len(share))
    method = population.method[domain.rows]
    for code in np.unique(method[share > 0]):
        own = method == code
        part = share[own].sum()
        one = _of_one_method(scores[domain.rows[own]], label[own], share[own] / part)
        value += part * one.value
        inverse_n += part**2 * one.inverse_n
        influence[own] = part * one.influence
        shift = np.maximum(shift, part * one.shift)

    by_question = domain.sum_by_question(influence)
    only_corrected = np.array([np.nan, 1.0])
    influences = np.outer(only_corrected, by_question)
    estimate = Estimate.from_influence(
        only_corrected * np.clip(value, 0, 1),
        influences,
        only_corrected * inverse_n,
        np.outer(shift, only_corrected),
    )
    texts = np.unique(labels.representative[found[share[at] > 0]])
    return ByLabels(Mean(estimate, domain.clusters.questions, influences), texts, 0.0)


def _of_one_method(score: np.ndarray, label: np.ndarray, share: np.ndarray) -> _Share:
    """`label` is NaN where there is no label, and `share` sums to 1."""
    undefined = _Share(np.nan, np.full(len(score), np.nan), np.nan, np.full(2, np.nan))
    in_class = np.nan_to_num([label, 1 - label]) * share
    if not in_class.any(axis=1).all():
        return undefined
    in_class /= in_class.sum(axis=1, keepdims=True)
    class_means, inverse_n = dot(in_class, score), dot(in_class, in_class)
    deviations = in_class * (score - class_means[:, None])
    # The last term is half a wrong verdict in each class, so that few labels leave doubt.
    variance = np.sum(deviations**2) + np.sum(pseudo_weight(inverse_n) ** 2) / 2
    (a, b), p = class_means, dot(share, score)
    if a - b < MIN_SEPARATION * np.sqrt(variance):
        return undefined

    value = (p - b) / (a - b)
    class_shares = np.clip([value, 1 - value], 0, 1)
    # Fieller's g allows for the error of the divisor, which a linear approximation would miss.
    g = ndtri(1 - ALPHA / 2) ** 2 * variance / (a - b) ** 2
    scale = 1 / ((a - b) * np.sqrt(1 - g))
    influence = scale * (share * (score - p) - class_shares @ deviations)
    # One more acceptance in each class would lower the estimate, and one more rejection raise it.
    leverage = PSEUDO_STEP * scale * class_shares * pseudo_weight(inverse_n)
    shift = np.array([leverage @ (1 - class_means), leverage @ class_means])
    return _Share(value, influence, float(dot(class_shares**2, inverse_n)), shift)


def class_weights(
    population: Population, scores: np.ndarray, labels: Labels, weights: Weights
) -> Weights:
    """`weights`, changed so that each class of each method weighs as much as its estimated share.

    Its `bounds` are the same at both limits of each share. No label stands for the outputs of a
    method whose share is undefined.
    """
    unlabelled_weight, uncovered = np.zeros((3, len(labels.rows))), np.zeros_like(weights.uncovered)
    for group in population.single_methods:
        domain = population.domain(population.all_cells, group.methods)
        at = population.members(labels.rows, population.all_cells, group.methods)
        if len(at) == len(domain.rows):
            continue
        found = rogan_gladen_mean(population, scores, labels, domain, np.ones(len(domain.rows)))
        shares = np.array(found.mean.estimate.interval())[:, -1]
        if np.isnan(shares[0]):
            uncovered[domain.rows] = 1
            continue
        label, size = labels.value[at], len(domain.rows)
        unlabelled_valid = np.clip(shares * size - label.sum(), 0, size - len(at))
        unlabelled_invalid = size - len(at) - unlabelled_valid
        unlabelled_weight[:, at] = np.outer(unlabelled_valid, label / label.sum())
        unlabelled_weight[:, at] += np.outer(unlabelled_invalid, (1 - label) / (1 - label).sum())
    uncovered[labels.rows] = 0
    return weights._replace(
        unlabelled_weight=unlabelled_weight[0],
        bounds=tuple(unlabelled_weight[1:]),
        uncovered=uncovered,
        selective=uncovered > 0,
        cause=TOO_FEW_OF_A_CLASS,
    )
