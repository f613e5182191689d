"""Verdicts and weighted labels together, and the mean that each estimator makes of them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from judgekit.calibration.means import LabelledPart, Mean, assisted_mean, observed_mean, stacked
from judgekit.calibration.population import MISSING, REJECTED, Domain, Population, Verdicts
from judgekit.calibration.predictor import Term, predict
from judgekit.calibration.reference import Labels, SlipRate
from judgekit.calibration.weights import REACHED, Weights

# Up to this share of a figure may rest on outputs that no label speaks for. The interval then
# includes their worst case; beyond it the figure is undefined.
MAX_UNREACHED = 0.1

NO_LABELS_YET = "no labels yet"
NO_VERDICTS = "no verdicts from this judge"
NO_OUTPUTS = "no outputs to count"


@dataclass(frozen=True, eq=False)
class Sample:
    """The labels, ready to stand for the whole population."""

    labels: Labels
    weights: Weights
    slips: SlipRate
    terms: Callable[[], list[Term]] = field(repr=False)

    @cached_property
    def weight(self) -> np.ndarray:
        return 1 + self.weights.stands_for

    @cached_property
    def label_of_output(self) -> np.ndarray:
        index = np.full(len(self.weights.reach), -1, dtype=np.int32)
        index[self.labels.rows] = np.arange(len(self.labels.rows))
        return index

    @cached_property
    def guesses_and_errors(self) -> tuple[np.ndarray, np.ndarray]:
        """One row for labels alone, which guess 0 everywhere, and one for the corrected estimate."""
        rows, invalid = self.labels.rows, self.labels.invalid
        guesses, errors = np.zeros((2, len(self.weights.reach))), np.array([invalid, invalid])
        if self.weights.stands_for.any():
            guesses[1], held_out = predict(self.terms(), rows, invalid)
            errors[1] -= held_out
        guesses[:, rows] = invalid
        return guesses, errors

    def among(self, rows: np.ndarray) -> np.ndarray:
        """The indices of the labels that are on `rows`."""
        index = self.label_of_output[rows]
        return index[index >= 0]


class Measured(NamedTuple):
    """A mean by each of `Evidence.estimators`, with the counts behind it."""

    mean: Mean
    n: np.ndarray
    n_labelled: np.ndarray
    notes: list[str]


@dataclass(frozen=True, eq=False)
class Evidence:
    population: Population
    verdicts: Verdicts
    sample: Sample

    @property
    def estimators(self) -> list[dict[str, str]]:
        judges = [{"estimator": "judge", "judge": name} for name in self.verdicts.judges]
        return [*judges, *({"estimator": name, "judge": ""} for name in ("human", "corrected"))]

    def measure(
        self,
        domain: Domain,
        weights: np.ndarray | None = None,
        judge_weights: np.ndarray | None = None,
    ) -> Measured:
        """The invalid share of a domain. Judges may have weights of their own, one row each."""
        rows, sample = domain.rows, self.sample
        weights = np.ones(len(rows)) if weights is None else weights
        said = self.verdicts.said.take(rows, axis=1)
        judged = (said != MISSING) * (weights if judge_weights is None else judge_weights)
        by_judges = observed_mean(said == REJECTED, judged, domain.clusters)

        index = sample.label_of_output[rows]
        at = np.flatnonzero(index >= 0)
        guesses, errors = sample.guesses_and_errors
        unreached = np.flatnonzero(sample.weights.reach[rows] != REACHED)
        part = LabelledPart(
            at, errors[:, index[at]], sample.weights.stands_for[index[at]], unreached
        )
        by_labels = assisted_mean(guesses.take(rows, axis=1), weights, domain.clusters, part)
        unreached_share = weights[unreached].sum() / (weights.sum() or 1)
        defined = np.array(unreached_share <= MAX_UNREACHED)
        by_labels = by_labels._replace(estimate=by_labels.estimate.only(defined))

        n, n_labelled = np.count_nonzero(weights), np.count_nonzero(weights[at])
        n_judged = np.count_nonzero(judged, axis=1)
        notes = [_judge_note(n, count) for count in n_judged]
        notes += [self._label_note(by_labels, n_labelled, unreached_share)] * 2
        return Measured(
            stacked(by_judges, by_labels),
            np.array([*n_judged, n, n]),
            np.array([0] * len(said) + [n_labelled] * 2),
            notes if n else [NO_OUTPUTS] * len(notes),
        )

    def _label_note(self, mean: Mean, n_labelled: int, unreached_share: float) -> str:
        if not len(self.sample.labels.rows):
            return NO_LABELS_YET
        if not n_labelled:
            return "no labels on these outputs"
        undefined = np.isnan(mean.estimate.value[0])
        if unreached_share:
            outcome = "" if undefined else ", and the interval includes their worst case"
            return unreached_note(unreached_share) + outcome
        return "the labels here were not drawn to stand for other outputs" if undefined else ""


def unreached_note(share: float) -> str:
    amount = f"{share:.0%}" if share >= 0.01 else "under 1%"
    return f"{amount} of these outputs are of a method, task, length or verdict that has no labels"


def _judge_note(n: int, n_judged: int) -> str:
    if not n_judged:
        return NO_VERDICTS
    return "outputs with no verdict are left out" if n_judged < n else ""
