"""Ridge logistic regression by Newton's method, and the overlap weights that rest on it.

An audit makes hundreds of tiny fits, and needs a penalty for each feature and leave-one-out
predictions. scikit-learn offers neither, and spends longer checking its input than these take.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, TypeAlias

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
    """The coefficients beta that solve X'(y - n p) = Lambda beta, which is equation 3.

    Args:
        features: X, as rows by columns.
        successes: y, for each row.
        trials: n, for each row. Neither need be a whole number.
        penalty: The diagonal of Lambda: each coefficient's prior precision.
    """
    coefficients = np.zeros(features.shape[1])
    for _ in range(50):
        probability = expit(features @ coefficients)
        gradient = features.T @ (successes - trials * probability) - penalty * coefficients
        curvature = trials * probability * (1 - probability)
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

    This is equation 4, where eta_i = x_i' H^-1 x_i, and H is the penalised Hessian::

        logit g_i = logit f_i - eta_i (y_i - f_i) / (1 - eta_i f_i (1 - f_i))

    Rad and Maleki (2020), Journal of the Royal Statistical Society B 82, 965-996.
    """
    logits = features @ coefficients
    probability = expit(logits)
    curvature = probability * (1 - probability)
    solve = _hessian_solver(features, curvature, penalty)
    if isinstance(features, np.ndarray):
        leverage = dot(features @ solve(np.eye(len(penalty))), features)
    else:
        starts = range(0, len(outcomes), _ROWS_AT_ONCE)
        parts = (features[start : start + _ROWS_AT_ONCE].toarray() for start in starts)
        leverage = np.concatenate([dot(solve(part.T).T, part) for part in parts])
    return logits - leverage * (outcomes - probability) / (1 - leverage * curvature)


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


# Below this shared area of the two length distributions, equal length is not in the data.
MIN_OVERLAP = 0.1
MAX_KNOTS = 12
POINT_MASS_SHARE = 0.05
# Outputs cut off at one limit vary a little in length, by up to this much of its logarithm.
NEAR_THE_LIMIT = 0.07


class Overlap(NamedTuple):
    weights: np.ndarray  # Two sides by rows.
    area: float  # From 0, no length in common, to 1, the same distribution.


def overlap_weights(x: np.ndarray, mass: np.ndarray, strata: np.ndarray | None = None) -> Overlap:
    """Weights that give two sides the same distribution of `x`, within strata.

    Each row is weighted by the probability that one with its `x` is on the other side: Li, Morgan
    and Zaslavsky (2018), Journal of the American Statistical Association 113, 390-400. That
    probability is fitted with a linear spline in `x`, and the weights balance every such spline.

    Args:
        x: For each row, the logarithm of its length.
        mass: Two sides by rows: how many outputs each row holds. A row with no mass takes no part
            in the fit, but gets the weights of its `x` and stratum.
        strata: A code for each row.
    """
    strata = np.zeros(len(x), dtype=int) if strata is None else strata
    nothing = Overlap(np.zeros(mass.shape), 0.0)
    first, second = mass > 0
    if not (first.any() and second.any()):
        return nothing
    least, most = max(x[first].min(), x[second].min()), min(x[first].max(), x[second].max())
    inside = (x >= least) & (x <= most)
    shared = np.intersect1d(strata[first & inside], strata[second & inside])
    if not len(shared):
        return nothing
    inside &= np.isin(strata, shared)
    stratum = np.searchsorted(shared, strata[inside])
    in_stratum = indicator_columns(np.ones(len(stratum)), stratum, len(shared))

    held = mass[:, inside]
    features = feature_matrix(
        [_spline_basis(x[inside], held), _point_masses(x[inside], held), in_stratum]
    )
    penalty = np.full(features.shape[1], 0.01)
    probability = expit(features @ fit_logistic(features, held[0], held.sum(axis=0), penalty))
    weights = np.zeros(mass.shape)
    weights[:, inside] = 1 - probability, probability
    densities = (
        np.array([probability, 1 - probability]) * held.sum(axis=0) / mass.sum(axis=1)[:, None]
    )
    return Overlap(weights, float(min(densities.min(axis=0).sum(), 1)))


def _spline_basis(x: np.ndarray, mass: np.ndarray) -> np.ndarray:
    """A linear spline's basis, with knots at both sides' quantiles, and more as data allow."""
    sizes = mass.sum(axis=1)
    count = int(np.clip(round(sizes.min() ** (1 / 3)), 2, MAX_KNOTS))
    order = np.argsort(x, kind="stable")
    shares = np.cumsum((mass[:, order] / sizes[:, None]).mean(axis=0))
    inner = x[order][np.searchsorted(shares, np.arange(1, count - 1) / (count - 1))]
    knots = np.unique([x.min(), *inner, x.max()])
    return np.array([np.interp(x, knots, peak) for peak in np.eye(len(knots))]).T


def _point_masses(x: np.ndarray, mass: np.ndarray) -> np.ndarray:
    """Indicators for single lengths that many outputs have, which a spline would smooth over.

    Outputs that were cut off at a token limit, or are empty, differ sharply from their neighbours.
    """
    values, codes = np.unique(x, return_inverse=True)
    totals = np.array([np.bincount(codes, side) for side in mass])
    large = (totals >= np.maximum(POINT_MASS_SHARE * totals.sum(axis=1, keepdims=True), 5)).any(
        axis=0
    )
    return np.column_stack([x[:, None] == values[large], x >= x.max() - NEAR_THE_LIMIT])
