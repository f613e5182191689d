"""Ridge logistic regression by Newton's method.

An audit makes hundreds of tiny fits, and needs a penalty for each feature and leave-one-out
predictions. scikit-learn offers neither, and spends longer checking its input than these take.
"""

import numpy as np
from scipy.special import expit

from judgekit.calibration.stats.arrays import dot


def fit_logistic(
    features: np.ndarray, successes: np.ndarray, trials: np.ndarray, penalty: np.ndarray
) -> np.ndarray:
    """The coefficients. `penalty` is each one's prior precision."""
    coefficients = np.zeros(features.shape[1])
    for _ in range(50):
        chance = expit(features @ coefficients)
        gradient = features.T @ (successes - trials * chance) - penalty * coefficients
        curvature = trials * chance * (1 - chance)
        step = np.linalg.solve(_hessian(features, curvature, penalty), gradient)
        largest = np.abs(step).max()
        coefficients += step / max(1, largest / 3)  # A full step can overshoot near separation.
        if largest < 1e-3:
            break
    return coefficients


def held_out_logits(
    features: np.ndarray, outcomes: np.ndarray, coefficients: np.ndarray, penalty: np.ndarray
) -> np.ndarray:
    """Each row's logit from a fit without it, by one Newton step from the full fit.

    Rad and Maleki (2020), Journal of the Royal Statistical Society B 82, 965-996.
    """
    logits = features @ coefficients
    chance = expit(logits)
    curvature = chance * (1 - chance)
    leverage = dot(features @ np.linalg.inv(_hessian(features, curvature, penalty)), features)
    return logits - leverage * (outcomes - chance) / (1 - leverage * curvature)


def _hessian(features: np.ndarray, curvature: np.ndarray, penalty: np.ndarray) -> np.ndarray:
    return (features.T * curvature) @ features + np.diag(penalty)
