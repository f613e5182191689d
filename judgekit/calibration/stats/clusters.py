"""Sums within questions, because outputs of one question are not independent."""

from typing import NamedTuple

import numpy as np


class Clusters(NamedTuple):
    questions: np.ndarray
    starts: np.ndarray

    @classmethod
    def of(cls, sorted_questions: np.ndarray) -> "Clusters":
        first = np.ones(len(sorted_questions), dtype=bool)
        first[1:] = sorted_questions[1:] != sorted_questions[:-1]
        starts = np.flatnonzero(first)
        return cls(sorted_questions[starts], starts)

    def total(self, values: np.ndarray) -> np.ndarray:
        """Sum the last axis within each question."""
        if len(self.starts) == values.shape[-1]:
            return values.astype(float, copy=False)
        return np.add.reduceat(values, self.starts, axis=-1, dtype=float)
