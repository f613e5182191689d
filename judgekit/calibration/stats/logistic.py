"""Ridge logistic regression by Newton's method.

An audit makes hundreds of tiny fits, and needs a penalty for each feature and leave-one-out
predictions. scikit-learn offers neither, and spends longer checking its input than these take.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeAlias

import numpy as np
from scipy import sparse
from scipy.special import expit

from judgekit.calibration.stats.arrays import dot

Features: TypeAlias = np.ndarray | sparse.csr_array

# With more columns than this, nearly all are indicators of tasks or methods. A dense solution
# would take time that grows with the cube of their number.
_MOST_DENSE_COLUMNS = 400
_ROWS_AT_ONCE = 256


def indicator_columns(values: np.ndarray, codes: np.ndarray, width: int) -> Features:
    """`width` columns, in which each row has its value in the column of its code."""
    if width > _MOST_DENSE_COLUMNS:
        entries = values.astype(float), (np.arange(len(codes)), codes)
        return sparse.csr_array(entries, shape=(len(codes), width))
    return values[:, None] * (codes[:, None] == np.arange(width))


def feature_matrix(blocks: Sequence[Features]) -> Features:
    """The blocks side by side, as a sparse matrix if they are many."""
    if sum(block.shape[1] for block in blocks) > _MOST_DENSE_COLUMNS:
        return sparse.hstack([sparse.csr_array(x, dtype=float) for x in blocks], format="csr")
    return np.hstack(blocks, dtype=float)


def fit_logistic(
    features: Features, successes: np.ndarray, trials: np.ndarray, penalty: np.ndarray
) -> np.ndarray:
    """The coefficients. `penalty` is each one's prior precision."""
    coefficients = np.zeros(features.shape[1])
    for _ in range(50):
        chance = expit(features @ coefficients)
        gradient = features.T @ (successes - trials * chance) - penalty * coefficients
        curvature = trials * chance * (1 - chance)
        step = _hessian_solver(features, curvature, penalty)(gradient)
        largest = np.abs(step).max()
        coefficients += step / max(1, largest / 3)  # A full step can overshoot near separation.
        if largest < 1e-3:
            break
    return coefficients


def held_out_logits(
    features: Features, outcomes: np.ndarray, coefficients: np.ndarray, penalty: np.ndarray
) -> np.ndarray:
    """Each row's logit from a fit without it, by one Newton step from the full fit.

    Rad and Maleki (2020), Journal of the Royal Statistical Society B 82, 965-996.
    """
    logits = features @ coefficients
    chance = expit(logits)
    curvature = chance * (1 - chance)
    solve = _hessian_solver(features, curvature, penalty)
    if isinstance(features, np.ndarray):
        leverage = dot(features @ solve(np.eye(len(penalty))), features)
    else:
        starts = range(0, len(outcomes), _ROWS_AT_ONCE)
        parts = (features[start : start + _ROWS_AT_ONCE].toarray() for start in starts)
        leverage = np.concatenate([dot(solve(part.T).T, part) for part in parts])
    return logits - leverage * (outcomes - chance) / (1 - leverage * curvature)


def _hessian_solver(
    features: Features, curvature: np.ndarray, penalty: np.ndarray
) -> Callable[[np.ndarray], np.ndarray]:
    """A function that multiplies by the inverse of the penalised Hessian."""
    information = (features.T * curvature) @ features
    if isinstance(features, np.ndarray):
        return partial(np.linalg.solve, information + np.diag(penalty))
    from scipy.sparse.linalg import splu

    hessian = (information + sparse.diags_array(penalty)).tocsc()
    # It is symmetric and positive definite, so pivoting would only fill it in.
    return splu(hessian, permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0).solve
