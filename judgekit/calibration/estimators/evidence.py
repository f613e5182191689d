"""Mean ratings by every estimator: by each judge, by the labels alone, and corrected."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from judgekit.calibration.design.labels import MOST_ERROR, LabelProcess, label_process
from judgekit.calibration.design.pairs import Tournament
from judgekit.calibration.design.population import Cells, Domain, Methods, Population
from judgekit.calibration.estimators.prediction_powered import ByLabels, mean_by_labels
from judgekit.calibration.estimators.rogan_gladen import TOO_FEW_OF_A_CLASS, rogan_gladen_mean
from judgekit.calibration.estimators.sample import Sample
from judgekit.calibration.notes import NO_LABELS_YET, NO_OUTPUTS, Remark, joined
from judgekit.calibration.stats.arrays import count_by
from judgekit.calibration.stats.intervals import ALPHA, Interval, Mean, observed_mean
from judgekit.ratings import TIED, Ratings, Scale

NO_VERDICTS = "no verdicts from this judge"
BY_BRADLEY_TERRY = "some systems seldom or never met, so win rates come from a Bradley-Terry model"
OTHER_TASKS = "not every two systems met on the same models and tasks"
LACKS_MATCHUPS = "this judge has no verdicts on some pairs of systems"
ONLY_TRIED = "this judge has few verdicts beyond the labelled outputs, which may be atypical"

# Where each estimator stands in an array that follows `Evidence.estimators`.
JUDGES, HUMAN, CORRECTED = slice(-2), -2, -1


class Measured(NamedTuple):
    """One figure by each of `Evidence.estimators`, with the counts behind it."""

    mean: Mean  # The mean rating, which on the binary scale is the valid share.
    n: np.ndarray
    texts: np.ndarray  # The representatives of the labelled texts behind it.
    notes: list[str]
    scale: Scale

    @property
    def rate(self) -> Mean:
        """The invalid share."""
        return self.mean.complement()

    def interval(self, alpha: float = ALPHA) -> Interval:
        """As the tables report a rate: the invalid share, the mean grade or the win rate."""
        if self.scale.is_binary:
            return self.rate.estimate.interval(alpha)
        return Interval(*self.scale.score(np.array(self.mean.estimate.interval(alpha))))

    @property
    def judges_errors(self) -> Mean:
        """Each estimator's mean rating less the corrected one."""
        return self.mean.less(CORRECTED)

    def rates_off(self, alpha: float) -> Interval:
        """Each judge's rate less the corrected one."""
        errors = in_rates(self.judges_errors.estimate.interval(alpha, least=-1), self.scale)
        return Interval(*(part[JUDGES] for part in errors))

    @property
    def n_labelled(self) -> np.ndarray:
        return labels_behind(len(self.n), len(self.texts))


def in_rates(difference: Interval, scale: Scale) -> Interval:
    """A difference of two mean ratings, as the difference of the rates that the tables report."""
    return difference.negated() if scale.is_binary else difference.scaled(scale.span)


def labels_behind(n_estimators: int, n_texts: int) -> np.ndarray:
    """The labelled texts that each estimator uses. A judge uses none."""
    counts = np.full(n_estimators, n_texts)
    counts[JUDGES] = 0
    return counts


class Tally(NamedTuple):
    """The judges' verdicts on a domain, summed within its units, as judges by units."""

    total: np.ndarray  # The weighted sum of the ratings.
    judged: np.ndarray  # The weight of the outputs that have a verdict.

    def reweighted(self, domain: Domain, cell_weight: np.ndarray) -> "Tally":
        """With each judge's verdicts in a cell scaled to that cell's weight.

        Otherwise missing verdicts would change the mix of models and tasks.
        """
        judged = domain.cell_totals(self.judged, cell_weight.shape[-1])
        factor = np.divide(cell_weight, judged, out=np.zeros(judged.shape), where=judged > 0)
        factor = factor.take(domain.unit_cell, axis=1)
        return Tally(self.total * factor, self.judged * factor)


@dataclass(frozen=True, eq=False)
class Evidence:
    """The verdicts and the weighted labels on a population."""

    population: Population
    verdicts: Ratings
    sample: Sample
    is_finite: bool  # The target is these outputs, and not new questions.
    scale: Scale
    _means: dict[tuple[Cells, Methods], Measured] = field(default_factory=dict, init=False)
    _tournaments: dict[Cells, Tournament] = field(default_factory=dict, init=False)

    @property
    def estimators(self) -> list[dict[str, str]]:
        """Each one's keys in a result table."""
        judges = [{"estimator": "judge", "judge": name} for name in self.verdicts.raters]
        return judges + [{"estimator": name, "judge": ""} for name in ("human", "corrected")]

    @cached_property
    def n_judges(self) -> int:
        """Those that gave any verdict."""
        return int(self.verdicts.is_rated.any(axis=1).sum())

    @cached_property
    def missing_verdicts(self) -> np.ndarray:
        """Their number, as judges by methods by cells."""
        population, (judge, rows) = self.population, np.nonzero(~self.verdicts.is_rated)
        return count_by(
            (judge, len(self.verdicts.raters)),
            (population.method[rows], len(population.methods)),
            (population.cell[rows], len(population.cells)),
        )

    @cached_property
    def tested(self) -> np.ndarray:
        """The verdicts on the labelled outputs, with NaN where their judge was tuned on them."""
        rows = self.sample.labels.rows
        return np.where(self.sample.tuning.seen[:, rows], np.nan, self.verdicts.value[:, rows])

    @cached_property
    def label_process(self) -> LabelProcess:
        return label_process(self.sample.labels, self.verdicts)

    @cached_property
    def uncovered(self) -> np.ndarray:
        """The outputs that no label represents, by method, cell and whether that is selective."""
        weights = self.sample.weights
        return self.population.count(weights.selective, 2, weights.uncovered)

    def mean_of(self, cells: Cells, methods: Methods) -> Measured:
        """The mean rating of these methods' outputs in these cells, each at the same weight.

        For pairs it is the methods' win rate. That of all methods together is the win rate of a.
        """
        if (cells, methods) not in self._means:
            population, domain = self.population, self.population.domain(cells, methods)
            if population.pairs is None:
                by_labels = self.by_labels(domain, np.ones(len(domain.rows)))
                measured = self.measure(domain, self.tally(domain), by_labels)
            elif methods == population.whole.methods:
                measured = self.weighted(domain, 1.0 - population.is_mirror[domain.rows])
                measured = measured._replace(n=measured.n // 2)
            else:
                measured = self.win_rate(cells, methods)
            self._means[cells, methods] = measured
        return self._means[cells, methods]

    def weighted(self, domain: Domain, weights: np.ndarray) -> Measured:
        return self.measure(domain, self.tally(domain, weights), self.by_labels(domain, weights))

    def win_rate(self, cells: Cells, methods: Methods, at_equal_length: bool = False) -> Measured:
        """The mean win rate of these systems, as `Tournament` defines it: equation 15."""
        tournament, own = self.tournament(cells), self.population.domain(cells, methods)
        domain, weights, offset, note = rate = tournament.win_rate(methods, at_equal_length)
        n, texts = self.count_meetings(cells, methods)
        counted = self.weighted(own, np.ones(len(own.rows)))._replace(n=n, texts=texts)
        offsets, total = np.full(len(counted.n), offset), np.full(len(counted.n), weights.sum())
        if not weights.any():  # It is undefined, or the half that a common opponent has.
            mean = counted.mean.rescaled(total, offsets)
            return counted._replace(mean=mean, notes=[joined(note, x) for x in counted.notes])

        tally, lacking = self.tally(domain, weights), list[int]()
        for judge in np.flatnonzero(self.missing_verdicts.any(axis=(1, 2))).tolist():
            kept = tournament.by_judge(rate, self.verdicts.is_rated[judge])
            if kept is None:
                kept = np.zeros(len(weights))
                lacking.append(judge)
            for whole, part in zip(tally, self.tally(domain, kept), strict=True):
                whole[judge] = part[judge]
        measured = self.measure(domain, tally, self.by_labels(domain, weights))
        for judge in lacking:
            measured.notes[judge] = LACKS_MATCHUPS if counted.n[judge] else NO_VERDICTS
        if tournament.is_modelled and not at_equal_length:
            # A judge's ratings are all known, so its figure need not be an approximation.
            exact = [tournament.modelled(x)[list(methods)].mean() for x in self.verdicts.value]
            offsets[JUDGES] = exact - (total * measured.mean.estimate.value)[JUDGES]
        return counted._replace(mean=measured.mean.rescaled(total, offsets), notes=measured.notes)

    def count_meetings(self, cells: Cells, methods: Methods) -> tuple[np.ndarray, np.ndarray]:
        """Each estimator's number of pairs behind these systems' win rates, and those labelled."""
        rows = self.population.meetings(cells, methods)
        n_judged = np.count_nonzero(self.verdicts.is_rated.take(rows, axis=1), axis=1)
        return np.array([*n_judged, len(rows), len(rows)]), rows[~self.sample.is_unlabelled[rows]]

    def tournament_note(self, cells: Cells) -> str:
        tournament = self.tournament(cells)
        note = BY_BRADLEY_TERRY if tournament.is_modelled else ""
        if (common := tournament.common_opponent) is not None:
            note = f"win rates are against {self.population.methods[common]}"
        return joined(note, OTHER_TASKS if tournament.mixes_differ else "")

    def tournament(self, cells: Cells) -> Tournament:
        if cells not in self._tournaments:
            expected = np.nan_to_num(self.verdicts.averaged().value[0], nan=TIED)
            if self.sample.weights.unlabelled_weight.any() or not self.sample.is_unlabelled.any():
                expected = self.sample.expected_labels
            self._tournaments[cells] = Tournament(self.population, cells, expected)
        return self._tournaments[cells]

    def tally(self, domain: Domain, weights: np.ndarray | None = None) -> Tally:
        totals = domain.unit_totals(self._pattern_columns, weights, self.verdicts.patterns.of_item)
        return Tally(*np.split(totals, 2))

    @cached_property
    def _pattern_columns(self) -> np.ndarray:
        """For each pattern of verdicts: every judge's rating, and then whether it gave one."""
        value = self.verdicts.patterns.value
        return np.vstack([np.nan_to_num(value), ~np.isnan(value)]).T.astype(float, order="C")

    def by_labels(self, domain: Domain, weights: np.ndarray) -> ByLabels:
        """The weighted mean by the labels alone, and corrected."""
        sample, population = self.sample, self.population
        if sample.scores is not None and sample.is_unlabelled[domain.rows].any():
            return rogan_gladen_mean(population, sample.scores, sample.labels, domain, weights)
        peers = population.members(sample.labels.rows, population.all_cells, domain.methods)
        return mean_by_labels(sample, domain, weights, peers, self.is_finite)

    def measure(self, domain: Domain, tally: Tally, by_labels: ByLabels) -> Measured:
        """Set the judges' means from `tally` beside those by the labels, with counts and notes."""
        total, judged = map(domain.clusters.total, tally)
        by_judges = observed_mean(total, judged, domain.clusters.questions)
        if self.is_finite:
            by_judges = by_judges.without_error()
        n = len(domain.rows)
        missing = self.missing_verdicts[:, list(domain.methods)][..., list(domain.cells)]
        n_judged = n - missing.sum(axis=(1, 2))
        pilots = zip(n_judged, self.sample.tuning.is_pilot, strict=True)
        notes = [_judge_note(n, own, is_pilot) for own, is_pilot in pilots]
        notes += [self._label_note(by_labels, domain)] * 2
        if self.sample.scores is not None and np.isnan(by_labels.mean.estimate.value[HUMAN]):
            notes[HUMAN] = "labels that were chosen by their own value give no rate alone"
        mean, sizes = by_judges.followed_by(by_labels.mean), np.array([*n_judged, n, n])
        notes = notes if n else [NO_OUTPUTS] * len(notes)
        return Measured(mean, sizes, by_labels.texts, notes, self.scale)

    def without_label_errors(self, measured: Measured, error_rate: float) -> Measured:
        """What the figures by the labels would be, if each reading errs at this rate: equation 13.

        ::

            true mean = (mean - a) / (1 - a - b)

        a and b are the probabilities that one of the figure's labels wrongly ends as valid and as
        invalid. The result may leave the range from 0 to 1, if the labels cannot be that bad.
        """
        if not len(measured.texts):
            return measured
        at = np.searchsorted(self.sample.labels.rows, measured.texts)
        errors = self.label_process.subset(at).errors(min(error_rate, MOST_ERROR))
        a, b = (np.average(one[0], weights=self.sample.weight[at]) for one in errors)
        factor, offset = np.ones(len(measured.n)), np.zeros(len(measured.n))
        factor[[HUMAN, CORRECTED]], offset[[HUMAN, CORRECTED]] = 1 / (1 - a - b), -a / (1 - a - b)
        return measured._replace(mean=measured.mean.rescaled(factor, offset))

    def _label_note(self, by_labels: ByLabels, domain: Domain) -> str:
        if not len(self.sample.labels.rows):
            return NO_LABELS_YET
        if not len(by_labels.texts):
            return "no labels on these outputs"
        is_undefined = np.isnan(by_labels.mean.estimate.value[CORRECTED])
        if is_undefined and self.sample.scores is not None:
            return f"some of these outputs {TOO_FEW_OF_A_CLASS}"
        if by_labels.uncovered_share:
            outcome = "" if is_undefined else ", and the interval includes their worst case"
            return self.uncovered_note(by_labels.uncovered_share, outcome)
        if is_undefined:
            return "the labels here were not drawn to stand for other outputs"
        skipped = self.population.members(self.sample.labels.skipped, domain.cells, domain.methods)
        return "skipped outputs are taken to be like the labelled ones" if len(skipped) else ""

    def uncovered_note(self, share: float, outcome: str = "") -> str:
        amount = f"{share:.0%}" if share >= 0.01 else "under 1%"
        rest = f"of these outputs {self.sample.weights.cause}{outcome}"
        return Remark(f"{amount} {rest}", general=f"too many {rest}")


def _judge_note(n: int, n_judged: int, is_pilot: bool) -> str:
    if not n_judged:
        return NO_VERDICTS
    if is_pilot:
        return ONLY_TRIED
    return "outputs with no verdict are left out" if n_judged < n else ""
