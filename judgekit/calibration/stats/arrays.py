"""Arithmetic in which an empty group is normal, and sums within questions."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike


def ratio(top: ArrayLike, bottom: ArrayLike, otherwise: float = np.nan) -> np.ndarray:
    """Divide where the bottom is positive."""
    result = np.full(np.broadcast(top, bottom).shape, otherwise)
    return np.divide(top, bottom, out=result, where=np.greater(bottom, 0))


def dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Sum of products along the last axis, the same to the last digit with any BLAS threading."""
    return np.einsum("...i,...i->...", first, second)


def count_by(
    *codes_and_sizes: tuple[np.ndarray, int], weights: np.ndarray | None = None
) -> np.ndarray:
    """A contingency table with one axis for each pair of codes and their number."""
    key = np.zeros(len(codes_and_sizes[0][0]), dtype=np.intp)
    for codes, size in codes_and_sizes:
        key *= size
        key += codes
    shape = [size for _, size in codes_and_sizes]
    return np.bincount(key, weights, minlength=int(np.prod(shape))).reshape(shape)


class Clusters(NamedTuple):
    """Groups values by their question, because the outputs of one question are not independent."""

    questions: np.ndarray  # The code of each group.
    starts: np.ndarray  # Where each group starts, once the values are in order of question.
    order: np.ndarray | None = None  # Puts them in that order, if they are not.

    @classmethod
    def of(cls, sorted_questions: np.ndarray) -> "Clusters":
        is_first = np.ones(len(sorted_questions), dtype=bool)
        is_first[1:] = sorted_questions[1:] != sorted_questions[:-1]
        starts = np.flatnonzero(is_first)
        return cls(sorted_questions[starts], starts)

    @classmethod
    def of_unsorted(cls, questions: np.ndarray) -> "Clusters":
        order = np.argsort(questions, kind="stable")
        return cls.of(questions[order])._replace(order=order)

    def total(self, values: np.ndarray) -> np.ndarray:
        """Sum the last axis within each question."""
        if self.order is not None:
            values = values[..., self.order]
        if len(self.starts) == values.shape[-1]:
            return values.astype(float, copy=False)
        return np.add.reduceat(values, self.starts, axis=-1, dtype=float)
