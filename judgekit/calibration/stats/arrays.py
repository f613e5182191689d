"""Arithmetic in which an empty bucket is normal."""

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
