"""The labels' sampling weights, and the outputs that no label represents."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from judgekit.calibration.design.labels import Labels
from judgekit.calibration.design.population import Population
from judgekit.calibration.design.strata import (
    CONSENSUS,
    CovariatePatterns,
    implied_strata,
    omitted_patterns,
)
from judgekit.calibration.stats.arrays import ratio
from judgekit.ratings import Design

# A stratum with no answers is no accident, if the response rate would cause that less often.
UNANSWERED_BY_CHANCE = 0.01


class Weights(NamedTuple):
    """How the labels represent the population.

    Attributes:
        unlabelled_weight: For each label, the number of unlabelled outputs that it represents. This
            is d in equation 1, and the sampling weight is 1 + d.
        uncovered: For each output, 1 if no label represents it and otherwise 0. If a stratum has no
            answers and its members are unknown, its drawn outputs carry their weights here.
        selective: For each output, whether it is uncovered for its verdict or its stratum, which
            would distort error rates. Without a whole method, task or length bin, they still
            describe the rest truly.
        ineligible: For each output, whether it could not have been labelled.
        stratum: For each covariate pattern, the stratum within which the weights were scaled.
        cause: Why outputs are uncovered, to follow the words "9% of these outputs".
        bounds: If `unlabelled_weight` rests on an estimate, its values at that estimate's limits.
    """

    unlabelled_weight: np.ndarray
    uncovered: np.ndarray
    selective: np.ndarray
    ineligible: np.ndarray
    stratum: np.ndarray
    cause: str = "have no labels for their method, task, verdict or stratum"
    bounds: tuple[np.ndarray, ...] = ()

    def for_labelled_alone(self, rows: np.ndarray) -> "Weights":
        """For labels on `rows` that do not look random, and so represent no other output."""
        uncovered = np.ones_like(self.uncovered)
        uncovered[rows] = 0
        cause = "have no label, and the labelled ones do not look like a random sample"
        return self._replace(uncovered=uncovered, selective=uncovered > 0, cause=cause)


def label_weights(
    patterns: CovariatePatterns,
    rows: np.ndarray,
    design: Design | None,
    stratum: np.ndarray | None = None,
) -> Weights:
    """Post-stratified inverse-probability weights: equation 1.

    ::

        d_i = U_h (1/p_i - 1) / sum_{j in h} (1/p_j - 1)

    p_i is the probability that output i was drawn and answered, h is its method, and U_h is that
    method's number of unlabelled outputs. Without a design, h is the stratum that the labels imply,
    and all p_i in it are equal. With everything labelled, all d_i are 0.

    Sarndal, Swensson and Wretman (1992), Model Assisted Survey Sampling, chapter 7.

    Args:
        patterns: The population's covariate patterns.
        rows: The labelled outputs, in order.
        design: The draw, if it is known.
        stratum: Each pattern's h, in place of its method.
    """
    of_label = patterns.of_output[rows]
    labelled = np.bincount(of_label, minlength=len(patterns.size))
    uncovered = np.zeros(len(patterns.of_output), dtype=np.float32)
    odds = np.ones(len(rows))
    if design is not None:
        drawn = design.drawn["row"].to_numpy()
        is_answered = np.isin(drawn, rows)
        weight, uncovered[drawn] = _adjusted_for_nonresponse(patterns, design.drawn, is_answered)
        odds = np.zeros(len(rows))  # A label outside the design represents no other output.
        odds[np.searchsorted(rows, drawn[is_answered])] = weight[is_answered] - 1
    omitted, by_verdict = omitted_patterns(patterns, of_label, odds)
    ineligible = omitted[patterns.of_output]
    selective = np.where(ineligible, by_verdict[patterns.of_output], uncovered > 0)
    if design is not None:
        ineligible[design.ineligible], selective[design.ineligible] = True, False
    uncovered[ineligible] = 1
    uncovered[rows] = 0

    if stratum is None:
        stratum = patterns.method.astype(int)
    if design is None:
        implied = implied_strata(patterns, np.flatnonzero(~omitted), labelled)
        for code, members in enumerate(implied, stratum.max(initial=0) + 1):
            stratum[members] = code
    represented = (
        patterns.size - labelled - np.bincount(patterns.of_output, uncovered, len(labelled))
    )
    unlabelled = np.maximum(np.bincount(stratum, represented), 0)
    scale = ratio(unlabelled, np.bincount(stratum[of_label], odds, len(unlabelled)), 0.0)
    return Weights(odds * scale[stratum[of_label]], uncovered, selective, ineligible, stratum)


def _adjusted_for_nonresponse(
    patterns: CovariatePatterns, drawn: pd.DataFrame, is_answered: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Inverse-probability weights, adjusted for nonresponse within strata.

    If chance left a whole stratum unanswered, its weight goes to the labels with the same method
    and the same consensus of the judges. If that was no accident, its weight is lost.

    Returns:
        For each drawn output, its adjusted weight and its lost weight.
    """
    weight, stratum = 1 / drawn["probability"].to_numpy(), drawn["stratum"].cat.codes.to_numpy()

    def total(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
        return np.bincount(groups, values)[groups]

    adjustment = ratio(total(stratum, weight), total(stratum, weight * is_answered), 0.0)
    adjusted = weight * is_answered * adjustment

    is_unanswered = total(stratum, is_answered) == 0
    response_rate = ratio(is_answered.sum(), len(drawn), 0.0)
    is_by_chance = (1 - response_rate) ** np.bincount(stratum)[stratum] >= UNANSWERED_BY_CHANCE
    kinds = patterns.method.astype(int) * len(CONSENSUS) + patterns.consensus
    alike = kinds[patterns.of_output[drawn["row"].to_numpy()]]
    is_moved = is_unanswered & is_by_chance & (total(alike, adjusted) > 0)
    adjusted *= 1 + ratio(total(alike, weight * is_moved), total(alike, adjusted), 0.0)
    return adjusted, weight * (is_unanswered & ~is_moved)


def text_weights(
    population: Population, patterns: CovariatePatterns, labels: Labels, design: Design | None
) -> Weights:
    """`label_weights` for every output of a labelled text, whichever was drawn: equation 20.

    A text that m outputs share had m chances to be drawn, or one if the draw knew them as k = m
    copies. With p the drawn output's probability, each of them represents::

        d = (1 / (k p) - 1) k / m

    unlabelled outputs, or none if the text was drawn twice. On average that is its probability of
    having no label, whatever the other outputs' probabilities. It is a form of weight sharing:
    Lavallee (2007), Indirect Sampling.

    Args:
        population: The outputs, with their duplicates.
        patterns: Their covariate patterns.
        labels: The labelled texts.
        design: The draw, if it is known.
    """
    by_output = label_weights(patterns, labels.read, design)
    if not population.has_duplicates:
        return by_output

    if design is None:
        probability = 1 / (1 + by_output.unlabelled_weight)
        drawn = pd.DataFrame({"row": labels.read, "probability": probability})
        drawn = drawn.assign(copies=1, stratum=pd.Categorical([""] * len(drawn)))
    else:
        drawn = design.drawn
    n_eligible = np.bincount(population.representative, ~by_output.ineligible)
    texts = _drawn_texts(population, drawn[~by_output.ineligible[drawn["row"]]], n_eligible)
    rows = population.with_duplicates(texts.index.to_numpy())
    shared = texts.loc[population.representative[rows]].assign(row=rows)
    ineligible = np.flatnonzero(n_eligible[population.representative] == 0)
    weights = label_weights(patterns, labels.rows, Design(shared, ineligible), by_output.stratum)
    weights.selective[ineligible] = by_output.selective[ineligible]
    return weights


def _drawn_texts(
    population: Population, drawn: pd.DataFrame, n_eligible: np.ndarray
) -> pd.DataFrame:
    """By representative, each drawn text's stratum, and 1 / (1 + d) as its probability."""
    text = population.representative[drawn["row"]]
    # A copy whose text was replaced since the draw is a copy no more.
    copies = np.minimum(drawn["copies"].to_numpy(), np.bincount(population.representative)[text])
    times_drawn, share = np.bincount(text)[text], np.minimum(copies / n_eligible[text], 1)
    odds = np.maximum(1 / (copies * drawn["probability"].to_numpy()) - 1, 0)
    texts = drawn.assign(probability=1 / (1 + odds * share * (times_drawn == 1))).set_axis(text)
    return texts[~texts.index.duplicated()]
