"""Statistics of ranks and counts: Spearman's rho, the AUC, and sign, CMH and range tests."""

from functools import cache, lru_cache
from itertools import permutations

import numpy as np
from scipy.optimize import brentq
from scipy.special import bdtr, betainc, chdtrc, ndtr, ndtri

from judgekit.calibration.notes import Row
from judgekit.calibration.stats.arrays import dot, ratio
from judgekit.calibration.stats.intervals import ALPHA

MIN_METHODS = 4
MAX_FOR_AN_EXACT_TEST = 8
SHUFFLES, DRAWS = 9_999, 2_000


def spearman(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Spearman's correlation along the last axis. It is NaN where one side is all ties."""
    return _correlation(_centred_ranks(first), _centred_ranks(second))


def _centred_ranks(values: np.ndarray) -> np.ndarray:
    from scipy.stats import rankdata

    # Equal shares can differ in their last digit, by the order of additions.
    return rankdata(values.round(12), axis=-1) - (values.shape[-1] + 1) / 2


def _correlation(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return ratio(dot(first, second), np.sqrt(dot(first, first) * dot(second, second)))


def permutation_p(first: np.ndarray, second: np.ndarray, seed: int) -> float:
    """The share of orders whose correlation is at least as far from 0."""
    mine, theirs = _centred_ranks(first), _centred_ranks(second)
    products = dot(mine[_orders(len(mine), seed)], theirs)
    return float(np.mean(np.abs(products) >= abs(dot(mine, theirs))))


@lru_cache(maxsize=4)
def _orders(count: int, seed: int) -> np.ndarray:
    """The permutations for a test, of which the first is the order as observed."""
    if count <= MAX_FOR_AN_EXACT_TEST:
        return np.array(list(permutations(range(count))), dtype=np.int8)
    same = np.tile(np.arange(count, dtype=np.int16), (SHUFFLES + 1, 1))
    same[1:] = np.random.default_rng(seed).permuted(same[1:], axis=1)
    return same


def can_be_ordered(values: np.ndarray, covariance: np.ndarray) -> bool:
    """Whether Wald's test tells the values from all being equal."""
    contrasts = np.diff(np.eye(len(values)), axis=0)
    steps = contrasts @ values
    statistic = steps @ np.linalg.pinv(contrasts @ covariance @ contrasts.T) @ steps
    return bool(chdtrc(len(steps), statistic) < ALPHA)


def spearman_limits(values: np.ndarray, covariance: np.ndarray, seed: int) -> tuple[float, float]:
    """The 95% limits of Spearman's correlation over a few methods, whose figures are uncertain.

    `values` holds each method's first figure, and then each one's second.

    The limits are the outermost of three. Bonett and Wright's (2000, Psychometrika 65, 23-28) allow
    for the methods being few. Draws of the figures allow for their noise. And since noise pulls a
    correlation toward 0, the draws are also mirrored about the estimate.
    """
    count = len(values) // 2
    estimate = float(spearman(values[:count], values[count:]))
    half_step = 6 / (count * (count**2 - 1))  # To the next value that ranks can give.
    inner = np.clip(estimate, half_step - 1, 1 - half_step)
    margin = ndtri(1 - ALPHA / 2) * np.sqrt((1 + inner**2 / 2) / (count - 3))
    few = np.tanh(np.arctanh(inner) + np.array([-margin, margin]))

    spreads, axes = np.linalg.eigh(covariance)
    root = (axes * np.sqrt(np.maximum(spreads, 0))) @ axes.T
    drawn = values + np.random.default_rng(seed).standard_normal((DRAWS, len(values))) @ root
    correlations = spearman(drawn[:, :count], drawn[:, count:])
    noisy = np.quantile(correlations, [ALPHA / 2, 1 - ALPHA / 2], method="closest_observation")
    every = np.clip([estimate, *few, *noisy, *(2 * estimate - noisy)], -1, 1)
    return float(every.min()), float(every.max())


_EDGE = 1e-9


def weighted_auc(score: np.ndarray, valid: np.ndarray, invalid: np.ndarray) -> float:
    """The probability that a valid output scores above an invalid one, where a tie counts half.

    `valid` and `invalid` are each label's weight in that class.

    >>> weighted_auc(np.array([1, 2, 2, 3]), np.array([0, 0, 1, 1]), np.array([1, 1, 0, 0]))
    0.875
    """
    level = np.unique(score, return_inverse=True)[1]
    good, bad = np.bincount(level, valid), np.bincount(level, invalid)
    return float(good @ (np.cumsum(bad) - bad / 2) / good.sum() / bad.sum())


def auc_limits(auc: float, m: float, n: float) -> tuple[float, float]:
    """The values t from which the estimate lies within z standard errors.

    ::

        V(t) = t (1 - t) (1 + k (1 - t) / (2 - t) + k t / (1 + t)) / (m n),    k = (m + n) / 2 - 1

    m and n are the effective sizes of the two classes. This is method 5 of Newcombe (2006),
    Statistics in Medicine 25, 559-573. It does not collapse where the classes are fully apart.
    """

    def excess(t: float) -> float:
        k = max((m + n) / 2 - 1, 0)
        variance = t * (1 - t) * (1 + k * (1 - t) / (2 - t) + k * t / (1 + t)) / (m * n)
        return (auc - t) ** 2 - ndtri(1 - ALPHA / 2) ** 2 * variance

    inside = min(max(auc, _EDGE), 1 - _EDGE)
    low = brentq(excess, 0, inside) if auc > _EDGE else 0.0
    return low, brentq(excess, inside, 1) if auc < 1 - _EDGE else 1.0


def sign_test(worse: int, better: int) -> float:
    """The exact two-sided p-value. With one pair for each question, this is McNemar's test.

    >>> sign_test(6, 0)
    0.03125
    """
    return float(min(1, 2 * bdtr(min(worse, better), worse + better, 0.5)))


def weighted_sign_test(net: np.ndarray, heaviest: float) -> float:
    """A sign test for weighted pairs. `net` is each question's weight of worse less better.

    Each side is a weighted count of rare events, for which Fay and Feuer (1997) use a gamma
    distribution, and Fay (1999) a ratio of two. The lighter side gains one event of the `heaviest`
    weight, since the draw may have missed just that one. Equal weights give `sign_test`.

    >>> round(weighted_sign_test(np.full(6, 40.0), heaviest=40), 5)
    0.03125
    """
    lighter, heavier = sorted((net[net > 0], -net[net < 0]), key=np.sum)
    if not len(heavier):
        return 1.0
    sides = heavier, np.append(lighter, heaviest)
    scales = [side @ side / side.sum() for side in sides]
    shapes = [side.sum() / scale for side, scale in zip(sides, scales, strict=True)]
    return float(min(1, 2 * betainc(*shapes, scales[1] / sum(scales))))


def mantel_haenszel(tables: np.ndarray) -> Row:
    """The Cochran-Mantel-Haenszel test, without continuity correction, of 2 x 2 x strata counts."""
    from statsmodels.stats.contingency_tables import StratifiedTable

    informative = tables.sum(axis=0).all(axis=0) & tables.sum(axis=1).all(axis=0)
    row = dict.fromkeys(("odds_ratio", "low", "high", "chi_square", "p_value"), np.nan)
    counts = {"n": tables.sum(), "strata": informative.sum()}
    if not informative.any():
        return row | counts | {"note": "no bin holds both sides and both verdicts"}
    tables = tables[..., informative].astype(float)
    stratified = StratifiedTable(tables)
    row["chi_square"] = stratified.test_null_odds(correction=False).statistic
    row["p_value"] = chdtrc(1, row["chi_square"])  # statsmodels' own rounds to 0 below 1e-16.
    if not ((tables[0, 0] * tables[1, 1]).any() and (tables[0, 1] * tables[1, 0]).any()):
        return row | counts | {"note": "the odds ratio is 0 or infinite"}
    factor = np.exp(ndtri(1 - ALPHA / 2) * stratified.logodds_pooled_se)
    odds = stratified.oddsratio_pooled
    return row | counts | {"odds_ratio": odds, "low": odds / factor, "high": odds * factor}


@cache
def tukey_level(n_means: int) -> float:
    """The level at which to test every two of these means, so that any errs with `ALPHA`.

    It follows from the distribution of the range of that many standard normal values.

    >>> round(tukey_level(2), 4), round(tukey_level(10), 4)
    (0.05, 0.0016)
    """
    if n_means <= 2:
        return ALPHA
    largest, ranges = np.linspace(-7, 7, 281), np.linspace(2.5, 8, 551)
    within = (ndtr(largest) - ndtr(largest - ranges[:, None])) ** (n_means - 1)
    density = np.exp(-(largest**2) / 2) / np.sqrt(2 * np.pi)
    probability = n_means * np.trapezoid(density * within, largest)
    return float(2 * ndtr(-np.interp(1 - ALPHA, probability, ranges) / np.sqrt(2)))
