"""The weighted labels, and a model that predicts the labels of all other outputs.

The predictions only narrow the intervals. Validity comes from correcting them with each method's
own labels, so the model may borrow across methods freely.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from judgekit.calibration.design.labels import AnnotatorError, Labels
from judgekit.calibration.design.population import Population
from judgekit.calibration.design.selection import Tuning
from judgekit.calibration.design.weights import Weights
from judgekit.calibration.stats.logistic import (
    feature_matrix,
    fit_logistic,
    held_out_logits,
    indicator_columns,
)
from judgekit.ratings import INVALID, VALID, Ratings

# Multipliers of the prior standard deviations of the judges' terms and of the others. The pair that
# predicts held-out labels best is used, which is what makes useless judges harmless.
PRIOR_MULTIPLIERS = ((1.0, 1.0), (1.0, 0.25), (0.05, 1.0), (0.05, 0.25))


class Term(NamedTuple):
    """A feature of the model, with one coefficient, or with one for each value of `by`.

    If there is an `against`, the coefficient of its value is subtracted.
    """

    values: np.ndarray
    prior_sd: float
    from_judges: bool = False
    by: np.ndarray | None = None
    against: np.ndarray | None = None


class Predictions(NamedTuple):
    """Predicted labels. The first row is 0, for the labels alone, and the second is the model's."""

    fitted: np.ndarray  # f_i, for every output.
    held_out: np.ndarray  # g_i, for each label, from a fit without that label.


@dataclass(frozen=True, eq=False)
class Sample:
    """The labels, with all that they need to represent the population.

    Attributes:
        labels: The reference labels.
        weights: Their sampling weights.
        annotator_error: How often one annotator errs.
        tuning: Which labels a judge was tuned on.
        population: All audited outputs.
        terms: Gives the model's features, which are built only if predictions are needed.
        scores: Only if the labels were chosen by their own value: each output's mean verdict.
    """

    labels: Labels
    weights: Weights
    annotator_error: AnnotatorError
    tuning: Tuning = field(repr=False)
    population: Population = field(repr=False)
    terms: Callable[[], list[Term]] = field(repr=False)
    scores: np.ndarray | None = field(default=None, repr=False)

    @cached_property
    def weight(self) -> np.ndarray:
        """Each label's sampling weight, w in equation 1."""
        return 1 + self.weights.unlabelled_weight

    @property
    def weightings(self) -> list[np.ndarray]:
        """`weight`, and then any other weights for which an interval must hold too."""
        return [self.weight, *(1 + bound for bound in self.weights.bounds)]

    @cached_property
    def is_unlabelled(self) -> np.ndarray:
        is_unlabelled = np.ones(len(self.population), dtype=bool)
        is_unlabelled[self.labels.rows] = False
        return is_unlabelled

    @cached_property
    def predictions(self) -> Predictions:
        labels = self.labels
        # Constants serve where the model has no say, since the correction takes them out again.
        fitted, held_out = np.full(len(self.population), INVALID), np.full(len(labels.rows), VALID)
        if self.weights.unlabelled_weight.any():
            # A text or a pair enters the fit once, or its other item would give its label away.
            population, is_test = self.population, ~self.tuning.is_tune[labels.rows]
            is_mirror = population.is_mirror[labels.rows]
            is_fitted = labels.is_representative & is_test & ~is_mirror
            rows, source = labels.rows[is_fitted], labels.representative
            if population.pairs is not None:
                source = np.where(is_mirror, population.pairs.other[source], source)
            fitted, of_texts = predict(self.terms(), rows, labels.value[is_fitted])
            fitted = fitted.take(population.representative)
            held_out[is_test] = of_texts[np.searchsorted(rows, source[is_test])]
            held_out[is_test & is_mirror] = 1 - held_out[is_test & is_mirror]
        return Predictions(*(np.array([np.zeros_like(one), one]) for one in (fitted, held_out)))

    @cached_property
    def unlabelled_columns(self) -> np.ndarray:
        """For summing over the unlabelled outputs: a column of ones, and one of predictions."""
        _, fitted = self.predictions.fitted
        return np.column_stack([self.is_unlabelled, self.is_unlabelled * fitted])

    @cached_property
    def expected_labels(self) -> np.ndarray:
        """Each output's label, or else its predicted probability of being labelled valid."""
        _, expected = self.predictions.fitted.copy()
        expected[self.labels.rows] = self.labels.value
        return expected


def model_terms(population: Population, verdicts: Ratings) -> list[Term]:
    """The columns of x in equation 3, with the standard deviations of their priors."""
    ones, votes = np.ones(len(population), dtype=np.int8), verdicts.votes
    consensus = votes.mean(axis=0, dtype=float)
    if (pairs := population.pairs) is not None:
        # Each of these changes its sign in a mirror, so a pair's two predictions sum to 1.
        return [
            Term(ones, 1.0, by=population.method, against=pairs.opponent),
            Term(pairs.length_advantage, 1.0),
            Term(consensus, 3.0, from_judges=True),
            *(Term(vote, 0.7, from_judges=True) for vote in votes),
        ]
    length = _standardised(np.log1p(population.length))
    is_baseline = population.is_baseline.view(np.int8)
    method_in_cell = population.cell.astype(int) * len(population.methods) + population.method
    terms = [
        Term(ones, 2.0, by=is_baseline),
        Term(ones, 1.0, by=population.method),
        Term(ones, 0.7, by=population.cell),
        Term(ones, 0.4, by=method_in_cell),
        Term(length, 0.7),
        Term(consensus, 3.0, from_judges=True),
        Term(consensus, 0.5, from_judges=True, by=population.method),
        Term(consensus * length, 0.3, from_judges=True),
        Term(_of_other_outputs(consensus, population.question), 1.0, from_judges=True),
    ]
    for vote, is_rated in zip(votes, verdicts.is_rated, strict=True):
        terms.append(Term(vote, 0.7, from_judges=True))
        terms.append(Term(vote, 0.3, from_judges=True, by=is_baseline))
        if not is_rated.all():
            terms.append(Term(~is_rated, 1.0, from_judges=True))
    for score in () if verdicts.score is None else verdicts.score:
        terms += [Term(_standardised(x), 1.5, from_judges=True) for x in _forms_of(score)]
    return terms


def _forms_of(score: np.ndarray) -> list[np.ndarray]:
    if ((score < 0) | (score > 1)).any():
        # On another scale, its rank keeps a few extreme scores from taking over.
        return [score, pd.Series(score).rank().to_numpy()]
    if np.isnan(score).all():
        return []
    # A probability separates middling cases, and its log-odds the near-certain ones.
    probability = np.clip(score, 1e-4, 1 - 1e-4).astype(float)
    return [probability, logit(probability)]


def _standardised(values: np.ndarray) -> np.ndarray:
    """With mean 0 and standard deviation 1, and with 0 for what is missing."""
    spread = np.nanstd(values)
    return np.nan_to_num((values - np.nanmean(values)) / (spread if spread > 1e-9 else np.inf))


def _of_other_outputs(consensus: np.ndarray, question: np.ndarray) -> np.ndarray:
    """How the judges saw the question's other outputs, which tells how hard it is."""
    centred = consensus - consensus.mean()
    return (np.bincount(question, centred)[question] - centred) / np.bincount(question)[question]


def predict(
    terms: list[Term], rows: np.ndarray, label: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Ridge logistic regression of the labels on the terms: equations 3 and 4.

    ::

        f_i = logistic(x_i' beta),    beta_k ~ Normal(0, tau_k^2)

    tau_k is the `prior_sd` of coefficient k's term, times one of the `PRIOR_MULTIPLIERS`.

    Args:
        terms: The features of every output.
        rows: The labelled outputs.
        label: Their labels.

    Returns:
        f_i for every output, and for each labelled one a prediction g_i made without its label.
    """
    blocks, levels = [], []
    for term in terms:
        codes = np.zeros(len(rows), dtype=int) if term.by is None else term.by[rows]
        sides = [codes] if term.against is None else [codes, term.against[rows]]
        seen, values = np.unique(sides), term.values[rows]
        own, *other = (
            indicator_columns(values, np.searchsorted(seen, x), len(seen)) for x in sides
        )
        levels.append(seen)
        blocks.append(own - other[0] if other else own)
    features, widths = feature_matrix(blocks), [len(seen) for seen in levels]
    prior_sd = np.repeat([term.prior_sd for term in terms], widths)
    from_judges = np.repeat([term.from_judges for term in terms], widths)

    fits = []
    for of_judges, of_others in PRIOR_MULTIPLIERS:
        penalty = (prior_sd * np.where(from_judges, of_judges, of_others)) ** -2
        coefficients = fit_logistic(features, label, np.ones(len(rows)), penalty)
        fits.append((coefficients, expit(held_out_logits(features, label, coefficients, penalty))))
    coefficients, held_out = min(fits, key=lambda fit: np.sum((label - fit[1]) ** 2))

    logits = np.zeros(len(terms[0].values))
    by_term = np.split(coefficients, np.cumsum(widths)[:-1])
    for term, seen, own in zip(terms, levels, by_term, strict=True):
        if term.by is None:
            logits += own[0] * term.values
        else:
            by_code = np.zeros(int(term.by.max()) + 1)  # A level without labels keeps its prior, 0.
            by_code[seen] = own
            logits += by_code.take(term.by) * term.values
            if term.against is not None:
                logits -= by_code.take(term.against) * term.values
    return expit(logits), held_out
