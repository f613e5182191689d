"""The labels, ready to stand for the whole population."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from judgekit.calibration.design.annotator_error import AnnotatorError
from judgekit.calibration.design.reference import Labels
from judgekit.calibration.design.tuning import Tuning
from judgekit.calibration.design.weights import Weights
from judgekit.calibration.estimators.predictor import Term, predict


class Predictions(NamedTuple):
    """Two estimators use the labels: alone, which predicts 0 everywhere, and corrected."""

    columns: np.ndarray  # Outputs by two: whether it is unlabelled, and if so its prediction.
    errors: np.ndarray  # Estimators by labels: the label less a prediction made without it.


@dataclass(frozen=True, eq=False)
class Sample:
    labels: Labels
    weights: Weights
    annotator_error: AnnotatorError
    tuning: Tuning = field(repr=False)
    leader: np.ndarray = field(repr=False)  # `Population.leader`.
    terms: Callable[[], list[Term]] = field(repr=False)
    # Only if the labels were chosen by their own value: the judges' `rejection_scores`.
    scores: np.ndarray | None = field(default=None, repr=False)

    @cached_property
    def weight(self) -> np.ndarray:
        return 1 + self.weights.stands_for

    @property
    def weightings(self) -> list[np.ndarray]:
        """`weight`, and then any other weights for which an interval must hold too."""
        return [self.weight, *(1 + bound for bound in self.weights.bounds)]

    @cached_property
    def covers_all(self) -> bool:
        return not self.weights.uncovered.any()

    @cached_property
    def chances(self) -> np.ndarray:
        """Each output's label, or else its predicted chance of being invalid."""
        chances = self.predictions.columns[:, 1].copy()
        chances[self.labels.rows] = self.labels.invalid
        return chances

    @cached_property
    def predictions(self) -> Predictions:
        rows, invalid = self.labels.rows, self.labels.invalid
        columns, errors = np.ones((len(self.weights.uncovered), 2)), np.array([invalid, invalid])
        if self.weights.stands_for.any():
            # A text enters the fit once, or its twin would give its label away.
            is_test = ~self.tuning.is_tune[rows]
            fitted = self.labels.is_leader & is_test
            chances, held_out = predict(self.terms(), rows[fitted], invalid[fitted])
            columns[:, 1] = chances.take(self.leader)
            errors[1, is_test] -= held_out[
                np.searchsorted(rows[fitted], self.labels.leader[is_test])
            ]
        columns[rows] = 0
        return Predictions(columns, errors)
