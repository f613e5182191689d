"""The labels, ready to stand for the whole population."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from judgekit.calibration.predictor import Term, predict
from judgekit.calibration.reference import Labels, SlipRate
from judgekit.calibration.weights import Weights


class Guesses(NamedTuple):
    """Two estimators use the labels: alone, which guesses 0 everywhere, and corrected."""

    columns: np.ndarray  # Outputs by two: whether it is unlabelled, and if so the model's guess.
    errors: np.ndarray  # Estimators by labels: the label less a guess made without it.


@dataclass(frozen=True, eq=False)
class Sample:
    labels: Labels
    weights: Weights
    slips: SlipRate
    terms: Callable[[], list[Term]] = field(repr=False)

    @cached_property
    def weight(self) -> np.ndarray:
        return 1 + self.weights.stands_for

    @cached_property
    def reaches_all(self) -> bool:
        return not self.weights.unreached.any()

    @cached_property
    def guesses(self) -> Guesses:
        rows, invalid = self.labels.rows, self.labels.invalid
        columns, errors = np.ones((len(self.weights.unreached), 2)), np.array([invalid, invalid])
        if self.weights.stands_for.any():
            columns[:, 1], held_out = predict(self.terms(), rows, invalid)
            errors[1] -= held_out
        columns[rows] = 0
        return Guesses(columns, errors)
