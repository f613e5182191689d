"""The order of the methods: by accuracy, by each judge, and after correction."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from judgekit.calibration.design.population import Cells, Group, Population
from judgekit.calibration.estimators.data import AuditData, shared
from judgekit.calibration.estimators.evidence import CORRECTED, JUDGES, Measured
from judgekit.calibration.estimators.standardisation import Standardisation
from judgekit.calibration.rows import UNDEFINED, Row, joined
from judgekit.calibration.stats import spearman
from judgekit.calibration.stats.arrays import dot
from judgekit.calibration.stats.intervals import ALPHA
from judgekit.calibration.stats.means import Mean, combined
from judgekit.calibration.tables.declaring import table_by_scope
from judgekit.calibration.tables.rates import NOT_GRADED, accuracy_mean
from judgekit.records import END_TO_END

_ROUNDING = 1e-12
# Pairs grow with the square of the number of methods.
MAX_REVERSED_PAIRS = 5_000


def ranked_groups(population: Population) -> list[Group]:
    """The baseline and the methods that `(compressed)` pools, under replay alone."""
    codes = {*population.baseline.methods, *population.compressed.methods}
    singles = (group for group in population.single_methods if group.methods[0] in codes)
    return [group for group in singles if not group.name.endswith(END_TO_END)]


class _Ranking(NamedTuple):
    """The methods of one scope."""

    groups: list[Group]
    cells: Cells
    note: str
    measured: list[Measured]
    rates: np.ndarray  # Methods by estimators.

    def finished(self, row: Row, codes: Sequence[int], at: int) -> Row:
        """With the counts behind these methods' rates by one estimator, and the scope's note."""
        n = sum(self.measured[code].n[at] for code in codes)
        n_human = sum(self.measured[code].n_labelled[at] for code in codes)
        return row | {"n": n, "n_human": n_human, "note": joined(row.get("note", ""), self.note)}


@shared
def _ranking(data: AuditData, cells: Cells) -> _Ranking:
    groups = ranked_groups(data.population)
    standardised = Standardisation(data, cells, groups)
    measured = [standardised.measure(group) for group in groups]
    shape = len(groups), len(data.evidence.estimators)
    rates = np.reshape([each.mean.estimate.value for each in measured], shape)
    return _Ranking(groups, standardised.cells, standardised.rate_note, measured, rates)


@table_by_scope("method estimator judge rank")
def ranks(data: AuditData, cells: Cells) -> Iterator[Row]:
    """Each method's place, where 1 is the lowest rate. Ties share the better place."""
    ranking = _ranking(data, cells)
    rated, everyone = np.count_nonzero(~np.isnan(ranking.rates), axis=0), len(ranking.groups)
    for code, group in enumerate(ranking.groups):
        for at, estimator in enumerate(data.evidence.estimators):
            rate = ranking.rates[code, at]
            row: Row = {"method": group.name} | estimator
            row["rank"] = 1.0 + np.sum(ranking.rates[:, at] < rate - _ROUNDING)
            if np.isnan(rate):
                row |= {"rank": np.nan, "note": ranking.measured[code].notes[at]}
            elif rated[at] < everyone:
                row["note"] = f"among the {rated[at]} of {everyone} that have a rate"
            yield ranking.finished(row, [code], at)


@table_by_scope("judge method other_method judge_difference estimate low high verdict")
def rank_reversals(data: AuditData, cells: Cells) -> Iterator[Row]:
    """Pairs in which a judge prefers `method`, and the correction prefers `other_method`.

    The figures are the first's rate less the second's.
    `verdict` is `beyond noise` or `within noise`. Of more than 5,000 such pairs, it lists those
    whose corrected rates are furthest apart.
    """
    ranking = _ranking(data, cells)
    corrected = ranking.rates[:, CORRECTED]
    pairs = list(combinations(np.flatnonzero(~np.isnan(corrected)).tolist(), 2))
    note = f"interval adjusted for {len(pairs)} pairs" if len(pairs) > 1 else ""
    reversals = []
    for pair in pairs:
        ahead, behind = sorted(pair, key=lambda code: -corrected[code])
        differences = ranking.rates[ahead] - ranking.rates[behind]
        if differences[CORRECTED] > _ROUNDING and (differences[JUDGES] < -_ROUNDING).any():
            reversals.append((ahead, behind))
    if len(reversals) > MAX_REVERSED_PAIRS:
        kept = f"these are the {MAX_REVERSED_PAIRS:,} widest of {len(reversals):,} reversed pairs"
        note = joined(note, kept)
        reversals.sort(key=lambda pair: corrected[pair[1]] - corrected[pair[0]])
    for ahead, behind in reversals[:MAX_REVERSED_PAIRS]:
        pair, differences = (ahead, behind), ranking.rates[ahead] - ranking.rates[behind]
        reversing = np.flatnonzero(differences[JUDGES] < -_ROUNDING)
        both = combined(ranking.measured[ahead].mean, ranking.measured[behind].mean)
        interval = both.interval(ALPHA / len(pairs))
        names = {"method": ranking.groups[ahead].name, "other_method": ranking.groups[behind].name}
        for at in reversing:
            is_clear = interval.high[at] < 0 < interval.low[CORRECTED]
            row = {"judge": data.verdicts.judges[at], "judge_difference": differences[at]}
            row |= {"verdict": "beyond noise" if is_clear else "within noise", "note": note}
            yield ranking.finished(row | names | interval.row(CORRECTED), pair, CORRECTED)


@table_by_scope("estimator judge estimate low high p_value methods")
def rank_correlation(data: AuditData, cells: Cells) -> Iterator[Row]:
    """Spearman's correlation, across `methods`, between accuracy and 1 less the rate."""
    ranking = _ranking(data, cells)
    accuracies = [accuracy_mean(data, ranking.cells, group) for group in ranking.groups]
    for at, estimator in enumerate(data.evidence.estimators):
        known = np.flatnonzero(~np.isnan(ranking.rates[:, at])).tolist()
        row: Row = UNDEFINED | estimator | {"methods": len(known), "p_value": np.nan}
        if data.answers.correct is None:
            row["note"] = NOT_GRADED
        elif len(known) < spearman.MIN_METHODS:
            row["note"] = f"fewer than {spearman.MIN_METHODS} methods have a rate"
        else:
            pairs = [(one, ranking.measured[k].mean) for k in known if (one := accuracies[k])]
            row |= _correlated(*_joint(pairs, at), data.settings.seed)
            if len(known) < len(ranking.groups):
                row["note"] = joined(row["note"], "methods with no rate are left out")
        yield ranking.finished(row, known, at)


def _joint(pairs: list[tuple[Mean, Mean]], at: int) -> tuple[np.ndarray, np.ndarray]:
    """The methods' accuracies and then their validities by estimator `at`, and the covariance."""
    figures = [(accuracy, 0, 1) for accuracy, _ in pairs] + [(rate, at, -1) for _, rate in pairs]
    # Only the questions that several methods have tie one method to another.
    is_shared = np.bincount(np.concatenate([accuracy.questions for accuracy, _ in pairs])) > 1
    column = np.cumsum(is_shared) * is_shared
    influence = np.zeros((len(figures), column.max() + 1))
    values, variances, spreads = np.zeros((3, len(figures)))
    for place, (mean, own, sign) in enumerate(figures):
        influence[place, column.take(mean.questions)] = sign * mean.influence[own]
        interval = mean.estimate.interval()
        values[place], variances[place] = sign * interval.estimate[own], mean.estimate.variance[own]
        spreads[place] = (interval.high[own] - interval.low[own]) / 2 / ndtri(1 - ALPHA / 2)
    covariance = np.zeros((len(figures), len(figures)))
    for place, own_influence in enumerate(influence[:, 1:]):
        products = dot(influence[:place, 1:], own_influence)
        covariance[place, :place] = covariance[:place, place] = products
    for first, (accuracy, rate) in enumerate(pairs):
        second, where = first + len(pairs), np.searchsorted(accuracy.questions, rate.questions)
        within = -dot(accuracy.influence[0].take(where), rate.influence[at])
        covariance[first, second] = covariance[second, first] = within
    # An interval also allows for errors that the labels did not show, and so must these draws.
    np.fill_diagonal(covariance, np.maximum(variances, spreads**2))
    return values, covariance


def _correlated(values: np.ndarray, covariance: np.ndarray, seed: int) -> Row:
    halves = np.split(np.arange(len(values)), 2)
    accuracy, validity = np.split(values, 2)
    estimate = float(spearman.spearman(accuracy, validity))
    if np.isnan(estimate):
        return {"note": "all methods tie in accuracy or in their rate"}
    row: Row = {"estimate": estimate, "p_value": spearman.permutation_p(accuracy, validity, seed)}
    for name, half in zip(("accuracies", "rates"), halves, strict=True):
        if not spearman.can_be_ordered(values[half], covariance[np.ix_(half, half)]):
            note = f"the methods' {name} cannot be told apart, so their order may be noise"
            return row | {"low": -1.0, "high": 1.0, "note": note}
    low, high = spearman.limits(values, covariance, seed)
    return row | {"low": low, "high": high, "note": ""}
