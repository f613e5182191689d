"""The order of the methods: by accuracy, by each judge, and after correction."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
from scipy.special import ndtri

from judgekit.calibration import spearman
from judgekit.calibration.arrays import dot
from judgekit.calibration.intervals import ALPHA
from judgekit.calibration.lineup import Lineup
from judgekit.calibration.means import Mean, combined
from judgekit.calibration.population import Cells, Group, Population
from judgekit.calibration.rates import NOT_GRADED, accuracy_mean
from judgekit.calibration.rows import INTERVAL, Row, joined
from judgekit.calibration.setup import Setup
from judgekit.records import END_TO_END

CORRELATION_COLUMNS = ("estimator", "judge", *INTERVAL, "p_value", "methods")
RANK_COLUMNS = ("method", "estimator", "judge", "rank")
REVERSAL_COLUMNS = ("judge", "method", "other_method", "judge_difference", *INTERVAL, "verdict")
_ROUNDING = 1e-12


def ranked_groups(population: Population) -> list[Group]:
    """The baseline and the methods that `(compressed)` pools, under replay alone."""
    codes = {*population.baseline.methods, *population.compressed.methods}
    singles = (group for group in population.groups[:-2] if group.methods[0] in codes)
    return [group for group in singles if not group.name.endswith(END_TO_END)]


class Ranking:
    """The methods of one scope. Arrays are methods by estimators."""

    def __init__(self, setup: Setup, cells: Cells) -> None:
        self.setup = setup
        self.evidence = evidence = setup.evidence
        self.groups = ranked_groups(evidence.population)
        lineup = Lineup(setup, cells, self.groups)
        self.cells, self.note = lineup.cells, lineup.rate_note
        self.measured = [lineup.measure(group) for group in self.groups]
        rates = [each.mean.estimate.value for each in self.measured]
        self.rates = np.reshape(rates, (len(rates), len(evidence.estimators)))

    def rank_rows(self) -> Iterator[Row]:
        """1 is the lowest rate, and ties share the better place."""
        rated = np.count_nonzero(~np.isnan(self.rates), axis=0)
        for code, group in enumerate(self.groups):
            for at, estimator in enumerate(self.evidence.estimators):
                rate = self.rates[code, at]
                row: Row = {"method": group.name, **estimator, **self._counts([code], at)}
                row["rank"] = 1.0 + np.sum(self.rates[:, at] < rate - _ROUNDING)
                if np.isnan(rate):
                    row |= {"rank": np.nan, "note": self.measured[code].notes[at]}
                elif rated[at] < len(self.groups):
                    row["note"] = f"among the {rated[at]} of {len(self.groups)} that have a rate"
                yield self._noted(row)

    def reversal_rows(self) -> Iterator[Row]:
        """The pairs in which a judge puts `method` ahead, and the correction puts it behind."""
        pairs = list(combinations(np.flatnonzero(~np.isnan(self.rates[:, -1])).tolist(), 2))
        judges = self.evidence.verdicts.judges
        for pair in pairs:
            ahead, behind = sorted(pair, key=lambda code: -self.rates[code, -1])
            differences = self.rates[ahead] - self.rates[behind]
            reversing = np.flatnonzero(differences[: len(judges)] < -_ROUNDING)
            if not len(reversing) or differences[-1] <= _ROUNDING:
                continue
            both = combined(self.measured[ahead].mean, self.measured[behind].mean)
            interval = both.interval(ALPHA / len(pairs))
            for at in reversing:
                is_clear = interval.high[at] < 0 < interval.low[-1]
                row = {
                    **{"judge": judges[at], "judge_difference": differences[at]},
                    **{"method": self.groups[ahead].name, "other_method": self.groups[behind].name},
                    **interval.row(-1),
                    **self._counts(list(pair), -1),
                    "verdict": "beyond noise" if is_clear else "within noise",
                    "note": f"interval adjusted for {len(pairs)} pairs" * (len(pairs) > 1),
                }
                yield self._noted(row)

    def correlation_rows(self) -> Iterator[Row]:
        """Between accuracy and validity, which is 1 less the rate."""
        answers, seed = self.setup.answers, self.setup.settings.seed
        accuracies = [accuracy_mean(answers, self.cells, group) for group in self.groups]
        for at, estimator in enumerate(self.evidence.estimators):
            known = np.flatnonzero(~np.isnan(self.rates[:, at])).tolist()
            row: Row = {**estimator, "methods": len(known), **self._counts(known, at)}
            row |= dict.fromkeys((*INTERVAL, "p_value"), np.nan)
            if answers.correct is None:
                row["note"] = NOT_GRADED
            elif len(known) < spearman.MIN_METHODS:
                row["note"] = f"fewer than {spearman.MIN_METHODS} methods have a rate"
            else:
                pairs = [
                    (mean, self.measured[code].mean) for code in known if (mean := accuracies[code])
                ]
                row |= _correlated(*_joint(pairs, at), seed)
                if len(known) < len(self.groups):
                    row["note"] = joined(row["note"], "methods with no rate are left out")
            yield self._noted(row)

    def _noted(self, row: Row) -> Row:
        return row | {"note": joined(row.get("note", ""), self.note)}

    def _counts(self, codes: list[int], at: int) -> Row:
        chosen = [self.measured[code] for code in codes]
        return {
            "n": sum(each.n[at] for each in chosen),
            "n_human": sum(each.n_labelled[at] for each in chosen),
        }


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
    covariance = np.einsum("iq,jq->ij", influence[:, 1:], influence[:, 1:])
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
