"""Predict each output's chance of being labelled invalid, from all judges, scores and length.

The predictions only narrow the intervals. Validity comes from correcting them with each method's
own labels, so the model may borrow across methods freely.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from judgekit.calibration.design.population import Population
from judgekit.calibration.design.verdicts import Verdicts
from judgekit.calibration.stats.logistic import (
    feature_matrix,
    fit_logistic,
    held_out_logits,
    indicator_columns,
)

# Multipliers of the prior spreads of the judges' terms and of the others. The pair that predicts
# held-out labels best is used, which is what makes useless judges harmless.
TRUST_LEVELS = ((1.0, 1.0), (1.0, 0.25), (0.05, 1.0), (0.05, 0.25))


class Term(NamedTuple):
    """A feature with one coefficient, or with one for each value of `by`."""

    values: np.ndarray
    prior_spread: float
    from_judges: bool = False
    by: np.ndarray | None = None


def model_terms(population: Population, verdicts: Verdicts) -> list[Term]:
    ones = np.ones(len(population), dtype=np.int8)
    votes = np.array([-1, 1, 0], dtype=np.int8)[verdicts.said]  # MISSING indexes the last.
    consensus = votes.mean(axis=0)
    length = _standardised(np.log1p(population.length))
    is_baseline = population.is_baseline.view(np.int8)
    method_in_cell = population.cell.astype(int) * len(population.methods) + population.method
    terms = [
        Term(ones, 2.0, by=is_baseline),
        Term(ones, 1.0, by=population.method),
        Term(ones, 0.7, by=population.cell),
        Term(ones, 0.4, by=method_in_cell),
        Term(length, 0.7),
        Term(consensus, 3.0, True),
        Term(consensus, 0.5, True, by=population.method),
        Term(consensus * length, 0.3, True),
        Term(_siblings(consensus, population.question), 1.0, True),
    ]
    for vote in votes:
        terms += [Term(vote, 0.7, True), Term(vote, 0.3, True, by=is_baseline)]
        if not vote.all():
            terms.append(Term(vote == 0, 1.0, True))
    for score in () if verdicts.score is None else verdicts.score:
        if ((score < 0) | (score > 1)).any():
            # On another scale, its rank keeps a few extreme scores from taking over.
            terms += [Term(_standardised(x), 1.5, True) for x in (score, _ranks(score))]
        elif not np.isnan(score).all():
            # The score separates middling cases, and its log-odds the near-certain ones.
            chance = np.clip(score, 1e-4, 1 - 1e-4).astype(float)
            terms += [Term(_standardised(x), 1.5, True) for x in (chance, logit(chance))]
    return terms


def predict(
    terms: list[Term], rows: np.ndarray, invalid: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Ridge logistic regression of the labels on the terms.

    Each coefficient has a normal prior with mean 0 and its term's spread, times a trust level.

    Args:
        terms: The features of every output.
        rows: The labelled outputs.
        invalid: Their labels.

    Returns:
        A prediction for every output, and for each labelled one a prediction without its label.
    """
    blocks, levels = [], []
    for term in terms:
        codes = np.zeros(len(rows), dtype=int) if term.by is None else term.by[rows]
        seen, place = np.unique(codes, return_inverse=True)
        levels.append(seen)
        blocks.append(indicator_columns(term.values[rows], place, len(seen)))
    features = feature_matrix(blocks)
    widths = [len(seen) for seen in levels]
    spread = np.repeat([term.prior_spread for term in terms], widths)
    from_judges = np.repeat([term.from_judges for term in terms], widths)

    fits = []
    for judges, others in TRUST_LEVELS:
        penalty = (spread * np.where(from_judges, judges, others)) ** -2
        coefficients = fit_logistic(features, invalid, np.ones(len(rows)), penalty)
        held_out = expit(held_out_logits(features, invalid, coefficients, penalty))
        fits.append((np.sum((invalid - held_out) ** 2), coefficients, held_out))
    _, coefficients, held_out = min(fits, key=lambda fit: fit[0])

    logits = np.zeros(len(terms[0].values))
    by_term = np.split(coefficients, np.cumsum(widths)[:-1])
    for term, seen, own in zip(terms, levels, by_term, strict=True):
        if term.by is None:
            logits += own[0] * term.values
        else:
            by_code = np.zeros(int(term.by.max()) + 1)
            by_code[seen] = own
            logits += by_code.take(term.by) * term.values
    return expit(logits), held_out


def _standardised(values: np.ndarray) -> np.ndarray:
    """Mean 0 and spread 1, with 0 for what is missing."""
    spread = np.nanstd(values)
    return np.nan_to_num((values - np.nanmean(values)) / (spread if spread > 1e-9 else np.inf))


def _ranks(values: np.ndarray) -> np.ndarray:
    return pd.Series(values).rank().to_numpy()


def _siblings(consensus: np.ndarray, question: np.ndarray) -> np.ndarray:
    """How the judges saw the question's other outputs, which tells how hard it is."""
    centred = consensus - consensus.mean()
    return (np.bincount(question, centred)[question] - centred) / np.bincount(question)[question]
