"""The mean label of some outputs, from a sample of labels and a prediction for every output.

Two estimators share these equations. `corrected` uses the predictions from the judges' verdicts.
`human` uses the labels alone, which is the same as predicting 0 everywhere. They are computed side
by side, so an array of estimates has a row for each, in that order: `human`, then `corrected`.

The symbols are those of docs/statistics.md:

    L, U    The labelled and the unlabelled outputs of the figure
    y_i     A reference label, where 1 is valid
    s_i     An output's share of the figure's weight. S is the sum of the shares in U.
    d_i     The number of unlabelled outputs that a label represents
    f_i     A prediction of y_i. g_i is one that was made without the output's own label.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from judgekit.calibration.design.population import Domain
from judgekit.calibration.estimators.sample import Sample
from judgekit.calibration.stats.arrays import Clusters, dot, ratio
from judgekit.calibration.stats.intervals import (
    Estimate,
    Mean,
    down_and_up,
    observed_mean,
    pseudo_weight,
)

# Up to this share of a figure may rest on outputs that no label represents. The interval then
# includes their worst case. Beyond it, the figure is undefined.
MAX_UNCOVERED = 0.1

_ENOUGH_FOR_A_TYPICAL_PREDICTION = 2_000


class ByLabels(NamedTuple):
    """A figure by the two estimators that use labels."""

    mean: Mean
    texts: np.ndarray  # The representatives of the labelled texts that have a weight in it.
    uncovered_share: float


class _Figure(NamedTuple):
    """The outputs whose mean is wanted, and the labels among them."""

    domain: Domain
    share: np.ndarray  # s_i, for each output.
    labels: np.ndarray  # The positions of L in the sample's arrays.
    label_share: np.ndarray  # s_i, for each label.
    questions: Clusters  # Groups the labels by their question's place in the domain.
    uncovered: np.ndarray  # s_i for each output that no label represents, and otherwise 0.


class _DifferenceEstimate(NamedTuple):
    """Equation 2, with the parts that its variance needs."""

    value: np.ndarray
    correction: np.ndarray  # e, as a column.
    residuals: np.ndarray  # y_i - g_i - e, for each label.
    correction_weight: np.ndarray  # S v_i: how much a label's residual moves the estimate.
    total: np.ndarray  # For each question, the sum of s_i times y_i in L and f_i + e in U.
    mass: np.ndarray  # For each question, the sum of s_i.


def mean_by_labels(
    sample: Sample, domain: Domain, weights: np.ndarray, peers: np.ndarray, is_finite: bool
) -> ByLabels:
    """The prediction-powered estimate of a weighted mean, with all that its interval needs.

    It takes three steps: the difference estimate (equation 2), its linearised variance (equation 5,
    or 22), and a small-sample adjustment (equation 6).

    Args:
        sample: The labels, with their weights and the predictions.
        domain: The outputs whose mean label is wanted.
        weights: One for each of those, in any unit.
        peers: The positions of all labels of the domain's methods, in any model and task.
        is_finite: The interval is for these outputs alone, so only the draw of labels counts.

    Returns:
        Both estimators' means. They are NaN if labels represent too little of the weight.
    """
    share = weights * ratio(1.0, weights.sum(), 0.0)
    labels, at = domain.find(sample.labels.rows)
    uncovered = share * sample.weights.uncovered[domain.rows]
    figure = _Figure(
        domain, share, labels, share[at], Clusters.of(domain.cluster_of(at)), uncovered
    )
    text, questions = sample.labels.representative[labels], domain.clusters.questions
    texts = np.unique(text[figure.label_share > 0])

    fit = _difference_estimate(sample, figure)
    if not (share * sample.is_unlabelled[domain.rows]).any():
        census = observed_mean(fit.total, np.array([fit.mass, fit.mass]), questions)
        return ByLabels(census.without_error() if is_finite else census, texts, 0.0)

    leverage, peer_weight = figure.label_share + fit.correction_weight, sample.weight[peers]
    if is_finite:
        # Equation 22. Texts are drawn one by one, and the roots are finite-population corrections.
        units = Clusters.of_unsorted(text)
        leverage = np.sqrt(leverage * fit.correction_weight)
        peer_weight = np.sqrt(peer_weight * (peer_weight - 1))
        if sample.population.pairs is not None:
            units = figure.questions
        errors, influence = units.total(leverage * fit.residuals), np.zeros_like(fit.total)
        if sample.population.pairs is not None:
            influence[:, units.questions] = errors  # One label moves both systems' win rates.
    else:
        units = figure.questions
        errors = influence = _influence(figure, fit)

    value, unit_leverage = np.clip(fit.value, 0, 1), units.total(leverage)
    shift = _pseudo_count_shift(sample, figure, fit, units, leverage, peers, peer_weight)
    inverse_n = np.full(2, dot(unit_leverage, unit_leverage))
    estimate = Estimate.from_influence(
        value, errors, inverse_n, np.minimum(shift, down_and_up(value))
    )

    outside = np.flatnonzero(uncovered)
    worst_case = dot(down_and_up(_expected(sample, fit, domain.rows[outside])), uncovered[outside])
    estimate = replace(estimate, uncovered=worst_case)
    if is_finite:
        estimate = _within_reach(estimate, sample, figure)
    return ByLabels(Mean(estimate, questions, influence), texts, float(min(uncovered.sum(), 1)))


def _difference_estimate(sample: Sample, figure: _Figure) -> _DifferenceEstimate:
    """Survey sampling's difference estimator, also called prediction-powered: equation 2.

    ::

        mean = sum_L s_i y_i + sum_U s_i (f_i + e)
        e = sum_L v_i (y_i - g_i),    v_i = s_i d_i / sum_L s_j d_j

    The correction e comes from the figure's own labels, so the estimate holds however poor the
    predictions are. Good ones only make it more precise.

    Sarndal, Swensson and Wretman (1992), Model Assisted Survey Sampling, chapter 6. Angelopoulos,
    Bates, Fannjiang, Jordan and Zrnic (2023), Science 382, 669-674.
    """
    label, questions = sample.labels.value[figure.labels], figure.questions
    unlabelled, predicted = figure.domain.question_totals(sample.unlabelled_columns, figure.share)
    total, mass = np.array([np.zeros_like(predicted), predicted]), unlabelled.copy()
    total[:, questions.questions] += questions.total(figure.label_share * label)
    mass[questions.questions] += questions.total(figure.label_share)

    represented = figure.label_share * sample.weights.unlabelled_weight[figure.labels]
    v = ratio(represented, represented.sum(), 0.0)
    errors = label - sample.predictions.held_out[:, figure.labels]
    correction = dot(errors, v)[:, None]
    if unlabelled.any() and (not v.any() or figure.uncovered.sum() > MAX_UNCOVERED):
        correction = np.full_like(correction, np.nan)
    total += correction * unlabelled
    return _DifferenceEstimate(
        value=total.sum(axis=1),
        correction=correction,
        residuals=errors - correction,
        correction_weight=unlabelled.sum() * v,
        total=total,
        mass=mass,
    )


def _influence(figure: _Figure, fit: _DifferenceEstimate) -> np.ndarray:
    """Each question's part in the estimate's error, by linearisation: equation 5.

    ::

        z_q = sum_{i in q} [s_i (y~_i - mean) + S v_i (y_i - g_i - e)]

    y~_i is y_i in L and f_i + e in U. The first term is from the draw of questions, and the second
    from the draw of labels. The variance is the sum of the squares of z_q.
    """
    influence = fit.total - fit.value[:, None] * fit.mass
    from_labels = figure.questions.total(fit.correction_weight * fit.residuals)
    influence[:, figure.questions.questions] += from_labels
    return influence


def _pseudo_count_shift(
    sample: Sample,
    figure: _Figure,
    fit: _DifferenceEstimate,
    units: Clusters,
    leverage: np.ndarray,
    peers: np.ndarray,
    peer_weight: np.ndarray,
) -> np.ndarray:
    """How far one more label with a wrong prediction would move the mean, down and up: equation 6.

    Thirty labels often show no wrong prediction, and the variance is then near 0. So each limit
    allows for one that was not seen. This is our own adjustment::

        t = H / (1 + 1.5 H) * sum_U s_i u_i^2 / sum_U s_i u_i
        H = max(sum_L l_i a_i l_q / sum_L l_i a_i,
                sqrt(sum_P w_i^3 a_i / sum_P w_i a_i) sum s_i^2 / sum_L s_i w_i)

    H is that label's leverage, and the last factor of t is the size of its error. l_i is a label's
    leverage, and l_q the sum over its question. a_i and u_i are how far a labelled and an
    unlabelled output's prediction could be wrong in that direction. P is the `peers`, with the
    sampling weights w_i, since the heaviest labels may all have fallen in other models and tasks.
    """

    def possible_error(labels: np.ndarray) -> np.ndarray:
        prediction = sample.predictions.held_out[:, labels] + fit.correction
        return down_and_up(np.clip(prediction, 0.01, 0.99))

    exposure = units.total(leverage * possible_error(figure.labels))
    seen_here = ratio(dot(exposure, units.total(leverage)), exposure.sum(axis=-1))
    exposure = peer_weight * possible_error(peers)
    heavy_weight = np.sqrt(ratio(dot(exposure, peer_weight**2), exposure.sum(axis=-1)))
    represented = dot(figure.label_share, sample.weight[figure.labels])
    seen_elsewhere = heavy_weight * ratio(dot(figure.share, figure.share), represented)

    some = _spread_over(len(figure.share))
    rows = figure.domain.rows[some]
    error = down_and_up(_expected(sample, fit, rows))
    weighted_error = error * figure.share[some] * sample.is_unlabelled[rows]
    typical_error = ratio(dot(weighted_error, error), weighted_error.sum(axis=-1), 1.0)
    return pseudo_weight(np.maximum(seen_here, seen_elsewhere)) * typical_error


def _expected(sample: Sample, fit: _DifferenceEstimate, rows: np.ndarray) -> np.ndarray:
    """f_i + e, within the scale."""
    # Rounding makes the value exactly 0 or 1 where all labels agree.
    return np.clip(sample.predictions.fitted[:, rows] + fit.correction, 0, 1).round(12)


def _within_reach(estimate: Estimate, sample: Sample, figure: _Figure) -> Estimate:
    """For these outputs alone, the mean lies between those with all of U invalid and all valid.

    A value outside that range has its margin measured from the range's edge. Each margin also grows
    by half an output.
    """
    least = dot(figure.label_share, sample.labels.value[figure.labels])
    unlabelled = figure.share * sample.is_unlabelled[figure.domain.rows]
    reach = np.array([estimate.value - least, least + unlabelled.sum() - estimate.value])
    one_output = dot(unlabelled, unlabelled) / unlabelled.sum()
    return replace(
        estimate,
        bound=np.maximum(reach, 0),
        uncovered=estimate.uncovered + np.maximum(-reach[::-1], 0),
        continuity=np.full(2, one_output / 2),
    )


def _spread_over(size: int) -> np.ndarray:
    """Every position, or in a large domain enough of them, in steps that follow no period."""
    if size <= _ENOUGH_FOR_A_TYPICAL_PREDICTION:
        return np.arange(size)
    golden_ratio = (1 + 5**0.5) / 2
    return (np.arange(_ENOUGH_FOR_A_TYPICAL_PREDICTION) * golden_ratio % 1 * size).astype(int)
