"""A text that is on both sides of a gap cancels, whatever its label."""

from dataclasses import replace

import numpy as np
import pandas as pd

from judgekit.calibration.design.domains import Domain
from judgekit.calibration.estimators.evidence import Evidence
from judgekit.calibration.estimators.prediction_powered import ByLabels
from judgekit.calibration.stats.arrays import dot, ratio
from judgekit.calibration.stats.means import Mean, exact, pseudo_weight, summarised

_ROUNDING = 1e-9


def means_of_a_gap(evidence: Evidence, sides: list[tuple[Domain, np.ndarray]]) -> list[ByLabels]:
    """Both sides' means by the labels, with one constant in place of the texts that they share.

    ::

        gap = sum_t c_t y_t = A (rate_1 - rate_0)

    c_t is a text's share of one side less its share of the other. The two rates are weighted by the
    positive and the negative c_t, and either kind sums to A. So only the texts that differ need
    labels. If one side has none on those, nothing is cancelled.

    Args:
        evidence: The verdicts and the labels.
        sides: Each one's outputs and their weights.
    """
    whole = [evidence.by_labels(domain, weights) for domain, weights in sides]
    if not (evidence.population.has_twins and all(map(_is_defined, whole))):
        return whole

    shares = [weights / weights.sum() for _, weights in sides]
    of_sides = [evidence.population.leader.take(domain.rows) for domain, _ in sides]
    codes, leaders = pd.factorize(np.concatenate(of_sides), sort=True)
    texts = np.split(codes, [len(of_sides[0])])
    totals = [np.bincount(x, share, len(leaders)) for x, share in zip(texts, shares, strict=True)]
    common = np.minimum(totals[0], totals[1])
    if not common.any():
        return whole

    # The constant bears on the variance alone, so a prediction will do.
    constant, means = float(dot(common, evidence.sample.chances[leaders]) / common.sum()), []
    for at, (domain, _) in enumerate(sides):
        kept = 1 - ratio(common.take(texts[at]), totals[at].take(texts[at]), 0.0)
        kept = shares[at] * kept * (kept > _ROUNDING)
        differing = evidence.by_labels(domain, kept)
        if kept.any() and not _is_defined(differing):
            return whole
        mean = differing.mean if kept.any() else exact(whole[at].mean)
        by_unit = np.add.reduceat([kept, shares[at]], domain.unit_bounds[:-1], axis=1)
        masses, everything = domain.clusters.total(by_unit)
        mean = _beside_a_constant(mean, masses, everything, constant, evidence.is_finite)
        means.append(whole[at]._replace(mean=mean))
    return means


def _is_defined(by_labels: ByLabels) -> bool:
    return not np.isnan(by_labels.mean.estimate.value).any()


def _beside_a_constant(
    mean: Mean, kept: np.ndarray, shares: np.ndarray, constant: float, is_finite: bool
) -> Mean:
    """A mean that holds `kept` of each question's share, where the rest has a constant value."""
    part, own = kept.sum(), mean.estimate
    value = part * own.value + (1 - part) * constant
    scaled = replace(
        own,
        value=value,
        variance=part**2 * own.variance,
        third_cumulant=part**3 * own.third_cumulant,
        fall=part * own.fall,
        rise=part * own.rise,
        uncovered_below=part * own.uncovered_below,
        uncovered_above=part * own.uncovered_above,
        room_below=part * own.room_below,
        room_above=part * own.room_above,
        continuity=part * own.continuity,
    )
    if is_finite:
        return mean._replace(estimate=scaled)

    # Among new questions, more or fewer texts would differ, even if none does here.
    influence = part * mean.influence + kept * (own.value - value)[:, None]
    influence += (shares - kept) * (constant - value)[:, None]
    one_question = pseudo_weight(dot(shares, shares)) * np.array([value, 1 - value])
    steps = np.maximum([scaled.fall, scaled.rise], one_question)
    estimate = replace(
        summarised(value, influence, own.inverse_n, steps),
        uncovered_below=scaled.uncovered_below,
        uncovered_above=scaled.uncovered_above,
    )
    return Mean(estimate, mean.questions, influence)
