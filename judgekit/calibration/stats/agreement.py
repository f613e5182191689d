"""Agreement between two raters on a binary scale: coefficients, and their posterior intervals.

Everything starts from a weighted confusion table. Each of its cells gets a gamma posterior on its
effective count, which for equal weights is the Dirichlet posterior under Jeffreys' prior. A
statistic's interval is read from draws of those cells.

Many small tables are handled at once, so the last axis of an array runs over tables.
"""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import gammaincinv, ndtri

from judgekit.calibration.stats.arrays import Clusters, count_by, dot, ratio
from judgekit.calibration.stats.intervals import ALPHA, Interval

DRAWS = 1024
PAIRED_DRAWS = 20_000
# The prior's pseudo-count is cut to this share in the cells that would pull a limit inward.
INWARD_SHARE = 0.1

_MOST_CELLS = 6
# Gamma quantiles are interpolated over 1/sqrt(shape), in which their cube roots are nearly linear.
_GRID_STEP, _GRID_POINTS = 0.05, 31
_TABLES_AT_ONCE = 32  # Few enough that the draws stay in the processor's cache.


def agreement_coefficients(table: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Cohen's kappa, Gwet's AC1 and raw agreement, of a table whose first two axes are the raters.

    Each coefficient is 1 - D / E. D is the share on which the raters differ, and E is the share
    expected by chance: from each rater's own margin for kappa, and from their mean margin for AC1.
    Kappa is NaN when only one class is used.

    Cohen (1960), Educational and Psychological Measurement 20, 37-46. Gwet (2008), British Journal
    of Mathematical and Statistical Psychology 61, 29-48.

    >>> [round(float(x), 2) for x in agreement_coefficients(np.array([[20, 5], [10, 15]]))]
    [0.4, 0.41, 0.7]
    """
    classes = range(len(table))
    pairs = [(i, j) for i in classes for j in classes if i != j]
    rows, columns = table.sum(axis=1), table.sum(axis=0)
    total, either = rows.sum(axis=0), rows + columns
    # Working with disagreement makes perfect agreement exactly 1.
    differing = sum(table[pair] for pair in pairs)
    by_chance = sum(rows[i] * columns[j] for i, j in pairs)
    spread = sum(either[i] * either[j] for i, j in pairs) / (4 * (len(table) - 1))
    with np.errstate(invalid="ignore"):
        kappa = 1 - differing * total / by_chance
        return kappa, 1 - differing * total / (total * total - spread), 1 - differing / total


def coincidences(votes: np.ndarray) -> np.ndarray:
    """Each item's coincidence matrix, from votes as classes by items. A lone vote gives zeros."""
    pairs = votes[:, None] * votes[None] - np.eye(len(votes))[..., None] * votes
    return ratio(pairs, votes.sum(axis=0) - 1, 0.0)


def krippendorff_alpha(table: np.ndarray, n_votes: np.ndarray | float) -> np.ndarray:
    """Nominal alpha from summed coincidences, which may be weighted, of `n_votes` real votes.

    Krippendorff (2011), Computing Krippendorff's Alpha-Reliability.
    """
    kappa, _, _ = agreement_coefficients(table)
    return 1 - (1 - kappa) * (1 - ratio(1.0, n_votes))


class Confusion(NamedTuple):
    """The four cells of a judge's verdicts against reference labels."""

    rightly_accepted: np.ndarray
    wrongly_accepted: np.ndarray  # The misses.
    wrongly_rejected: np.ndarray  # The false alarms.
    rightly_rejected: np.ndarray

    @property
    def table(self) -> np.ndarray:
        """Verdict by label, with valid first."""
        return np.array([self[:2], self[2:]])

    @property
    def total(self) -> np.ndarray:
        return self.table.sum(axis=(0, 1))


class Statistic(NamedTuple):
    """Figures of a table of counts, which all rise or fall with the same cells."""

    names: tuple[str, ...]
    of: Callable[[np.ndarray], np.ndarray]  # From cells by tables, to figures by tables.
    # For each cell: 1 if it moves the figures one way, -1 if the other way, and otherwise 0.
    direction: tuple[int, ...]


def _agreement_and_error_rates(cells: np.ndarray) -> np.ndarray:
    one = Confusion(*cells)
    with np.errstate(invalid="ignore"):
        false_alarm_rate = one.wrongly_rejected / (one.rightly_accepted + one.wrongly_rejected)
        miss_rate = one.wrongly_accepted / (one.wrongly_accepted + one.rightly_rejected)
    return np.array([*agreement_coefficients(one.table), false_alarm_rate, miss_rate])


def _bias(cells: np.ndarray) -> np.ndarray:
    one = Confusion(*cells)
    with np.errstate(invalid="ignore"):
        return np.array([(one.wrongly_rejected - one.wrongly_accepted) / one.total])


def _alpha_and_raw_agreement(cells: np.ndarray) -> np.ndarray:
    both_valid, split, both_invalid = cells
    table = np.array([[both_valid, split / 2], [split / 2, both_invalid]])
    return np.array([krippendorff_alpha(table, np.inf), 1 - ratio(split, cells.sum(axis=0))])


# These two are of the cells of a `Confusion`.
AGREEMENT = Statistic(
    names=("kappa", "ac1", "raw_agreement", "false_alarm_rate", "miss_rate"),
    of=_agreement_and_error_rates,
    direction=(1, -1, -1, 1),
)
BIAS = Statistic(names=("bias",), of=_bias, direction=(1, -1, 1, -1))
# This is of pairs of votes that are both valid, split, or both invalid, in an unlimited sample.
ALPHA_AMONG_RATERS = Statistic(("alpha", "raw_agreement"), _alpha_and_raw_agreement, (1, -1, 1))


class CellCounts(NamedTuple):
    """Weighted counts, as cells by tables."""

    total: np.ndarray
    variance: np.ndarray
    pseudo_count: np.ndarray  # What one more observation would add to the total.

    def of_tables(self, chosen: np.ndarray) -> "CellCounts":
        return CellCounts._make(part[:, chosen] for part in self)


def posterior_interval(counts: CellCounts, statistic: Statistic, seed: int) -> Interval:
    """A statistic's 95% interval, as figures by tables, where the cells are independent gammas.

    Jeffreys' prior adds half an observation to each cell, which pulls an extreme statistic toward
    the middle. So the limits are the outer ones under two priors, in each of which the cells that
    would pull inward get less. The estimate is the table's own, with no prior in it.
    """
    tail = round(DRAWS * ALPHA / 2 - 0.5)
    lows, highs = [], []
    for direction in (1, -1):
        share = np.where(np.array(statistic.direction) == direction, INWARD_SHARE, 1)
        pseudo_count = counts.pseudo_count * share[:, None]
        mean, variance = counts.total + pseudo_count / 2, counts.variance + pseudo_count**2 / 2
        parts = []
        for start in range(0, mean.shape[1], _TABLES_AT_ONCE):
            some = slice(start, start + _TABLES_AT_ONCE)
            drawn = statistic.of(gamma_draws(mean[:, some], variance[:, some], seed))
            parts.append(np.sort(drawn, axis=-1)[..., [tail, -1 - tail]])
        limits = np.concatenate(parts, axis=1).astype(float)
        lows.append(limits[..., 0])
        highs.append(limits[..., 1])
    with np.errstate(invalid="ignore"):
        estimate = statistic.of(counts.total)
    return Interval(estimate, np.min(lows, axis=0), np.max(highs, axis=0))


def around(estimate: np.ndarray, posterior: Interval) -> Interval:
    """Posterior limits, stretched to hold the estimate, and NaN where that is."""
    low, high = np.minimum(posterior.low, estimate), np.maximum(posterior.high, estimate)
    return Interval(estimate, low, high)


def gamma_draws(mean: np.ndarray, variance: np.ndarray, seed: int) -> np.ndarray:
    """Draws for cells by tables, as cells by tables by draws. A shape is at least about a half.

    Every table uses the same scrambled Sobol points, so its interval depends on its own data and
    the seed alone, and 1,024 points are as steady as many thousands of random ones.
    """
    spread = np.minimum(np.sqrt(variance) / mean, _GRID_STEP * (_GRID_POINTS - 1.001))
    place, part = np.divmod(spread / _GRID_STEP, 1)
    place, cell = place.astype(int), np.arange(len(mean))[:, None]
    below, above = _scrambled(seed)[cell, place], _scrambled(seed)[cell, place + 1]
    part, spread, mean = (x[..., None].astype(np.float32) for x in (part, spread, mean))
    root = np.maximum(1 + spread * (below + part * (above - below)), 1e-3)
    return mean * root * root * root


@cache
def _cube_root_quantiles() -> np.ndarray:
    """The standardised cube roots of gamma quantiles, as points of the grid by draws."""
    probabilities = (np.arange(DRAWS) + 0.5) / DRAWS
    spread = _GRID_STEP * np.arange(1, _GRID_POINTS)[:, None]
    roots = np.cbrt(gammaincinv(spread**-2, probabilities) * spread**2)
    return np.vstack([ndtri(probabilities) / 3, (roots - 1) / spread]).astype(np.float32)


@lru_cache(maxsize=4)
def _scrambled(seed: int) -> np.ndarray:
    """Those quantiles for each cell, in the order of its dimension of the Sobol points."""
    from scipy.stats import qmc

    points = qmc.Sobol(_MOST_CELLS, rng=seed).random(DRAWS)
    return np.array([_cube_root_quantiles()[:, rank] for rank in (points.T * DRAWS).astype(int)])


class CrossTables(NamedTuple):
    """Judges' verdicts against weighted labels, with a table for each judge.

    Attributes:
        unweighted: The plain counts of the cells of a `Confusion`.
        cells: The same cells with the labels' weights.
        verdicts: The effective counts of accepted and of rejected outputs, labelled or not.
        is_stratified: Whether the weights reproduce those counts, as they do when the labels were
            drawn within each verdict. Then only the split under each verdict is in doubt.
    """

    unweighted: np.ndarray
    cells: CellCounts
    verdicts: np.ndarray
    is_stratified: np.ndarray

    @classmethod
    def side_by_side(cls, parts: Sequence["CrossTables"]) -> "CrossTables":
        unweighted, cells, verdicts, is_stratified = (
            np.concatenate(one, axis=-1) for one in zip(*parts, strict=True)
        )
        return cls(unweighted, CellCounts(*cells), verdicts, is_stratified)


def cross_tabulate(
    verdict: np.ndarray,
    label: np.ndarray,
    weight: np.ndarray,
    clusters: Clusters,
    among_all: np.ndarray,
) -> CrossTables:
    """Count each judge's verdicts against the labels.

    Args:
        verdict: Judges by labelled outputs: 1 for accepted, 0 for rejected, or NaN.
        label: The reference labels. A tie counts half for each class.
        weight: Their sampling weights.
        clusters: Their questions.
        among_all: How many outputs each judge accepted, and how many it rejected, labelled or not.
    """
    accepted, rejected = under = np.array([verdict == 1, verdict == 0])
    is_in_cell = np.array(
        Confusion(
            rightly_accepted=accepted * label,
            wrongly_accepted=accepted * (1 - label),
            wrongly_rejected=rejected * label,
            rightly_rejected=rejected * (1 - label),
        )
    )
    mass = under * weight
    by_verdict, judged = mass.sum(axis=-1), mass.sum(axis=0)
    total, n = by_verdict.sum(axis=0), among_all.sum(axis=0)
    is_stratified = np.abs(ratio(by_verdict, total) - ratio(among_all, n))[1] < 1e-9

    # The labelled outputs also show how alike the verdicts on one question are.
    of_verdicts = design_effect(rejected, judged, clusters)
    inverse_n = ratio(dot(judged, judged), total**2, 0.0)
    verdicts = among_all / (1 + (of_verdicts - 1) * n * inverse_n)

    of_labels = design_effect(label, mass, clusters)
    inflation = np.maximum(of_labels, np.where(is_stratified, 1, of_verdicts))
    # The prior of a verdict that has no label must be able to fill it with either class.
    if_unseen = np.maximum(ratio(dot(judged, judged), total, 1.0), among_all / 2)
    pseudo_count = ratio(dot(mass, mass), by_verdict) * inflation
    pseudo_count = np.where(by_verdict > 0, pseudo_count, if_unseen)
    cells = CellCounts(
        total=dot(is_in_cell, weight),
        variance=dot(is_in_cell, weight**2) * inflation.repeat(2, axis=0),
        pseudo_count=pseudo_count.repeat(2, axis=0),
    )
    return CrossTables(is_in_cell.sum(axis=-1), cells, verdicts, is_stratified)


def design_effect(values: np.ndarray, weights: np.ndarray, clusters: Clusters) -> np.ndarray:
    """The factor, at least 1, by which shared questions inflate a weighted mean's variance.

    Half an event that fills a whole question is added, so few events mean the worst case. Kish
    (1965), Survey Sampling, chapter 5.
    """
    total = weights.sum(axis=-1, keepdims=True)
    errors = weights * (values - ratio(dot(weights, values)[..., None], total, 0.0))
    by_question, mass = clusters.total(errors), clusters.total(weights)
    output_size, question_size = (ratio(dot(x, x), total[..., 0], 0.0) for x in (weights, mass))
    together = dot(by_question, by_question) + output_size * question_size / 2
    return np.maximum(ratio(together, dot(errors, errors) + output_size**2 / 2, 1.0), 1)


def confusion_interval(tables: CrossTables, statistic: Statistic, seed: int) -> Interval:
    """`posterior_interval` of these tables, using the verdicts on all outputs where it can."""

    def rescaled(drawn: np.ndarray) -> np.ndarray:
        """The split under each verdict comes from the labels, and its size from all outputs."""
        table, verdicts = Confusion(*drawn[:4]).table, drawn[4:]
        table = table * (verdicts / table.sum(axis=1))[:, None]
        return statistic.of(table.reshape(drawn[:4].shape))

    estimate = statistic.of(tables.cells.total)
    limits = np.empty((3, *estimate.shape))
    if (plain := ~tables.is_stratified).any():
        limits[..., plain] = posterior_interval(tables.cells.of_tables(plain), statistic, seed)
    if (known := tables.is_stratified).any():
        verdicts = CellCounts(tables.verdicts, tables.verdicts, np.ones(tables.verdicts.shape))
        counts = CellCounts(*np.concatenate([tables.cells, verdicts], axis=1)).of_tables(known)
        with_verdicts = Statistic(statistic.names, rescaled, (*statistic.direction, 0, 0))
        with np.errstate(divide="ignore"):
            limits[..., known] = posterior_interval(counts, with_verdicts, seed)
    return around(estimate, Interval(*limits))


def paired_difference(
    verdicts: np.ndarray, label: np.ndarray, weight: np.ndarray, clusters: Clusters, seed: int
) -> tuple[np.ndarray, Interval]:
    """Two judges' `AGREEMENT` with the same labels, and the second's less the first's.

    The eight cells of verdict by verdict by label get gamma posteriors on their effective counts,
    each with half an observation added, as in Agresti and Min (2005), Statistics in Medicine 24,
    729-740. Outputs on which the judges agree then cancel.

    Args:
        verdicts: Two judges by labelled outputs: 1 for accepted, and 0 for rejected.
        label: The reference labels.
        weight: Their sampling weights.
        clusters: Their questions.
        seed: For the draws.
    """
    axes = [((own == 0).astype(int), 2) for own in verdicts]
    total, squares = (
        np.stack([count_by(*axes, weights=x * weight**power) for x in (label, 1 - label)], axis=-1)
        for power in (1, 2)
    )
    first_erred, second_erred = np.abs(verdicts - label)
    inflation = design_effect(second_erred - first_erred, weight, clusters)
    pseudo_count = inflation * dot(weight, weight) / weight.sum()
    mean, variance = total + pseudo_count / 2, inflation * squares + pseudo_count**2 / 2
    shape, scale = (mean**2 / variance)[..., None], (variance / mean)[..., None]

    def of_each_judge(cells: np.ndarray) -> np.ndarray:
        tables = cells.sum(axis=1), cells.sum(axis=0)
        return np.array([AGREEMENT.of(one.reshape(4, *one.shape[2:])) for one in tables])

    drawn = np.random.default_rng(seed).gamma(shape, scale, (2, 2, 2, PAIRED_DRAWS))
    first, second = of_each_judge(drawn)
    low, high = np.quantile(second - first, [ALPHA / 2, 1 - ALPHA / 2], axis=-1)
    first, second = own = of_each_judge(total)
    return own, around(second - first, Interval(second - first, low, high))
