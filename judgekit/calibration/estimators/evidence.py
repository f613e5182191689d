"""Verdicts and weighted labels together, and the mean that each estimator makes of them."""

from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from judgekit.calibration.design.annotator_error import Readings, readings_of
from judgekit.calibration.design.domains import Domain
from judgekit.calibration.design.population import Cells, Methods, Population
from judgekit.calibration.design.verdicts import MISSING, Verdicts
from judgekit.calibration.estimators.prediction_powered import ByLabels, mean_by_labels
from judgekit.calibration.estimators.rogan_gladen import TOO_FEW_OF_A_CLASS, rogan_gladen_mean
from judgekit.calibration.estimators.sample import Sample
from judgekit.calibration.rows import Remark
from judgekit.calibration.stats.arrays import count_by
from judgekit.calibration.stats.means import Mean, exact, observed_mean, stacked

NO_LABELS_YET = "no labels yet"
NO_VERDICTS = "no verdicts from this judge"
ONLY_TRIED = "this judge has few verdicts beyond the labelled outputs, which may be atypical"
NO_OUTPUTS = "no outputs to count"

# Where each estimator stands in an array that follows `Evidence.estimators`.
JUDGES, HUMAN, CORRECTED = slice(-2), -2, -1


class Measured(NamedTuple):
    """A mean by each of `Evidence.estimators`, with the counts behind it."""

    mean: Mean
    n: np.ndarray
    texts: np.ndarray  # The leaders of the labelled texts behind it.
    notes: list[str]

    @property
    def n_labelled(self) -> np.ndarray:
        return labels_behind(len(self.n), len(self.texts))


def labels_behind(estimators: int, texts: int) -> np.ndarray:
    return np.array([0] * (estimators - 2) + [texts] * 2)


@dataclass(frozen=True, eq=False)
class Evidence:
    population: Population
    verdicts: Verdicts
    sample: Sample
    is_finite: bool  # The target is these outputs, and not new questions.
    _plain: dict[tuple[Cells, Methods], Measured] = field(default_factory=dict, init=False)

    @property
    def estimators(self) -> list[dict[str, str]]:
        judges = [{"estimator": "judge", "judge": name} for name in self.verdicts.judges]
        return judges + [{"estimator": name, "judge": ""} for name in ("human", "corrected")]

    @cached_property
    def missing_verdicts(self) -> np.ndarray:
        """Their number, as judges by methods by cells."""
        population = self.population
        missing = np.flatnonzero(self.verdicts.said == MISSING)
        judge, rows = np.divmod(missing, max(len(population), 1))
        return count_by(
            (judge, len(self.verdicts.judges)),
            (population.method[rows], len(population.methods)),
            (population.cell[rows], len(population.cells)),
        )

    @cached_property
    def tested(self) -> np.ndarray:
        """The verdicts on the labelled outputs, less those on which their judge was tuned."""
        rows = self.sample.labels.rows
        return np.where(self.sample.tuning.seen[:, rows], MISSING, self.verdicts.said[:, rows])

    @cached_property
    def readings(self) -> Readings:
        return readings_of(self.sample.labels, self.verdicts)

    @cached_property
    def uncovered(self) -> np.ndarray:
        """Outputs for which no label speaks, by method, cell and whether that is selective."""
        weights = self.sample.weights
        return self.population.count(weights.selective, 2, weights.uncovered)

    def tally(self, domain: Domain, weights: np.ndarray | None = None) -> np.ndarray:
        """The weight that was rejected and the weight that was judged, each judges by units."""
        codes = self.verdicts.patterns[0]
        totals = domain.unit_totals(self.verdicts.pattern_indicators, weights, codes)
        return totals.reshape(2, len(self.verdicts.judges), -1)

    def by_labels(self, domain: Domain, weights: np.ndarray) -> ByLabels:
        labelled, all_cells = self.sample.labels.rows, self.population.all_cells
        if self.sample.scores is not None and len(domain.find(labelled)[0]) < len(domain.rows):
            scores, labels = self.sample.scores, self.sample.labels
            return rogan_gladen_mean(self.population, scores, labels, domain, weights)
        peers = self.population.members(labelled, all_cells, domain.methods)
        return mean_by_labels(self.sample, domain, weights, peers, self.is_finite)

    def measure(self, domain: Domain, tally: np.ndarray, by_labels: ByLabels) -> Measured:
        """The invalid share by the judges, from `tally`, beside that by the labels."""
        rejected, judged = domain.clusters.total(tally)
        by_judges = observed_mean(rejected, judged, domain.clusters.questions)
        if self.is_finite:
            by_judges = exact(by_judges)
        n = len(domain.rows)
        absent = self.missing_verdicts[:, list(domain.methods)][..., list(domain.cells)]
        n_judged = n - absent.sum(axis=(1, 2))
        label_note = self._label_note(by_labels, domain)
        are_trials = self.sample.tuning.is_trial
        notes = [*map(partial(_judge_note, n), n_judged, are_trials), label_note, label_note]
        if self.sample.scores is not None and np.isnan(by_labels.mean.estimate.value[HUMAN]):
            notes[HUMAN] = "labels that were chosen by their own value give no rate alone"
        mean, sizes = stacked(by_judges, by_labels.mean), np.array([*n_judged, n, n])
        return Measured(mean, sizes, by_labels.texts, notes if n else [NO_OUTPUTS] * len(notes))

    def plainly(self, cells: Cells, methods: Methods) -> Measured:
        """With every output at the same weight."""
        if (cells, methods) not in self._plain:
            domain = self.population.domain(cells, methods)
            by_labels = self.by_labels(domain, np.ones(len(domain.rows)))
            self._plain[cells, methods] = self.measure(domain, self.tally(domain), by_labels)
        return self._plain[cells, methods]

    def _label_note(self, by_labels: ByLabels, domain: Domain) -> str:
        if not len(self.sample.labels.rows):
            return NO_LABELS_YET
        if not len(by_labels.texts):
            return "no labels on these outputs"
        undefined = np.isnan(by_labels.mean.estimate.value[CORRECTED])
        if undefined and self.sample.scores is not None:
            return f"some of these outputs {TOO_FEW_OF_A_CLASS}"
        if by_labels.uncovered_share:
            outcome = "" if undefined else ", and the interval includes their worst case"
            return self.uncovered_note(by_labels.uncovered_share, outcome)
        if undefined:
            return "the labels here were not drawn to stand for other outputs"
        skipped = self.population.members(self.sample.labels.skipped, domain.cells, domain.methods)
        return "skipped outputs are taken to be like the labelled ones" if len(skipped) else ""

    def uncovered_note(self, share: float, outcome: str = "") -> str:
        amount = f"{share:.0%}" if share >= 0.01 else "under 1%"
        rest = f"of these outputs {self.sample.weights.cause}{outcome}"
        return Remark(f"{amount} {rest}", general=f"too many {rest}")


def _judge_note(n: int, n_judged: int, is_trial: bool) -> str:
    if not n_judged:
        return NO_VERDICTS
    if is_trial:
        return ONLY_TRIED
    return "outputs with no verdict are left out" if n_judged < n else ""
