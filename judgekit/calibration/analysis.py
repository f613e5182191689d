"""Every result table of one audit, each computed on request."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from judgekit.calibration import binned, budgets, checks, end_to_end, measures, rankings, raters
from judgekit.calibration.agreement import AGREEMENT_COLUMNS, BIAS_COLUMNS, JudgesAgainstLabels
from judgekit.calibration.bins import length_bins
from judgekit.calibration.buckets import Buckets
from judgekit.calibration.claims import CLAIM_COLUMNS, claim_rows
from judgekit.calibration.disagreements import disagreement_table
from judgekit.calibration.fairness import mismatch_table, unfairness_warnings
from judgekit.calibration.flips import ANSWER_FLIP_COLUMNS, FLIP_COLUMNS, answer_flips, flips
from judgekit.calibration.gaps import GAP_COLUMNS, Gap, measure_gap
from judgekit.calibration.lengths import LENGTH_COLUMNS, length_rows
from judgekit.calibration.missing import MISSING_COLUMNS, missing_rows
from judgekit.calibration.pairing import baseline_partners, partners_within, seeds_of
from judgekit.calibration.perturbation import perturbation
from judgekit.calibration.population import Cells, Group
from judgekit.calibration.rates import ACCURACY_COLUMNS, RATE_COLUMNS, Rates, rate_rows
from judgekit.calibration.retrieval import retrieval_metrics
from judgekit.calibration.rows import Row, framed, tabulate
from judgekit.calibration.sensitivity import SENSITIVITY_COLUMNS, sensitivity_rows
from judgekit.calibration.setup import Setup
from judgekit.records import Inputs, Settings


class Analysis:
    def __init__(self, inputs: Inputs, settings: Settings) -> None:
        self.settings = settings
        self._setup = setup = Setup(inputs, settings)
        self.label_kind = setup.label_kind
        self._rates_in: dict[Cells, Rates] = {}
        self._gaps_in: dict[tuple[Cells, tuple[int, ...]], tuple[Gap, Gap]] = {}
        self._rankings_in: dict[Cells, rankings.Ranking] = {}

    @cached_property
    def warnings(self) -> list[str]:
        unfair = unfairness_warnings(self._mismatches, self.settings.baseline)
        return [*self._setup.inputs.warnings, *checks.warnings_for(self._setup), *unfair]

    def facts(self) -> dict[str, Any]:
        """What was audited, in plain values."""
        setup, population = self._setup, self._setup.population
        return {
            "n_outputs": len(setup.inputs.outputs),
            "n_audited": len(population),
            "n_labelled": len(setup.labels.rows),
            "label_kind": setup.label_kind if len(setup.labels.rows) else None,
            "graded": setup.answers.correct is not None,
            "has_design": setup.design is not None,
            "methods": [group.name for group in population.groups[:-2]],
            "compressed": [population.methods[code] for code in population.compressed.methods],
            "ranked": [group.name for group in rankings.ranked_groups(population)],
            "graders": sorted(setup.inputs.outputs.get("grader", pd.Series()).dropna().unique()),
            "judges": list(setup.verdicts.judges),
            "length_unit": setup.inputs.length_unit,
            "length_bins": list(setup.bins.names),
            "length_edges": setup.bins.edges.tolist(),
            "label_error": setup.slips._asdict(),
            "notes": list(checks.notes_for(setup)),
        }

    def chances(self) -> tuple[np.ndarray, np.ndarray]:
        """The audited outputs' rows in the input, and each one's fitted chance of being invalid."""
        sample = self._setup.evidence.sample
        chances = sample.guesses.columns[:, 1].copy()
        chances[sample.labels.rows] = sample.labels.invalid
        return self._setup.population.source, chances

    def pooled_gaps(self) -> Iterator[Row]:
        """The rows of `gaps` that a plan needs, at a fraction of the cost."""
        setup = self._setup
        for group in setup.population.rivals:
            gap = measure_gap(setup.evidence, setup.balances[0], setup.population.all_cells, group)
            yield from (row | {"method": group.name} for row in gap.rows(setup.evidence))

    def rates(self) -> pd.DataFrame:
        return self._table(lambda cells: self._rates(cells).rwac_among_correct, RATE_COLUMNS)

    def rwac(self) -> pd.DataFrame:
        return self._table(lambda cells: self._rates(cells).rwac, RATE_COLUMNS)

    def accuracy(self) -> pd.DataFrame:
        return self._table(lambda cells: self._rates(cells).accuracy, ACCURACY_COLUMNS)

    def gaps(self) -> pd.DataFrame:
        def rows_for(cells: Cells) -> Iterator[Row]:
            for group in self._setup.population.rivals:
                for controlled, gap in zip((False, True), self._gaps(cells, group), strict=True):
                    key = {"method": group.name, "length_controlled": controlled}
                    overlap = {"overlap": self._gaps(cells, group)[1].overlap}
                    yield from (row | key | overlap for row in gap.rows(self._setup.evidence))

        return self._table(rows_for, GAP_COLUMNS)

    def claims(self) -> pd.DataFrame:
        def rows_for(cells: Cells) -> Iterator[Row]:
            for group in self._setup.population.rivals:
                both = self._gaps(cells, group)
                yield from claim_rows(self._setup.evidence, self.settings, cells, group, both)

        return self._table(rows_for, CLAIM_COLUMNS)

    def agreement(self) -> pd.DataFrame:
        return self._table(self._against_labels.agreement_rows, AGREEMENT_COLUMNS)

    def bias(self) -> pd.DataFrame:
        return self._table(self._against_labels.bias_rows, BIAS_COLUMNS)

    def judge_agreement(self) -> pd.DataFrame:
        rows_for = raters.judge_pairs(self._setup.evidence, self._buckets, self.settings.seed)
        return self._table(rows_for, raters.JUDGE_PAIR_COLUMNS)

    def human_agreement(self) -> pd.DataFrame:
        given = self._setup.evidence, self._buckets, self.settings.seed
        return self._table(partial(raters.annotator_rows, *given), raters.ANNOTATOR_COLUMNS)

    def binned_test(self) -> pd.DataFrame:
        setup = self._setup
        fine_bins = length_bins(setup.population, binned.FINE_BINS)
        fine = binned.binned_counts(setup.answers, setup.graded_verdicts, fine_bins)
        rows_for = binned.binned_tests(setup.answers, setup.verdicts.judges, self._binned, fine)
        return self._table(rows_for, binned.BINNED_TEST_COLUMNS)

    def binned_rates(self) -> pd.DataFrame:
        setup = self._setup
        given = setup.answers, setup.verdicts.judges, setup.bins, self._binned
        return self._table(partial(binned.binned_rates, *given), binned.BINNED_RATE_COLUMNS)

    def flips(self) -> pd.DataFrame:
        graded = self._setup.answers.population
        partner = partners_within(self._setup.population, graded, self._partners)
        return self._table(flips(self._setup.evidence, partner), FLIP_COLUMNS)

    def answer_flips(self) -> pd.DataFrame:
        return self._table(answer_flips(self._setup.answers, self._partners), ANSWER_FLIP_COLUMNS)

    def token_f1(self) -> pd.DataFrame:
        return measures.token_f1(self._measured("answer_f1"), self.settings)

    def cache_size(self) -> pd.DataFrame:
        return measures.cache_size(self._measured("cache_bytes"), self.settings)

    def mismatches(self) -> pd.DataFrame:
        return self._mismatches.copy()

    def retrieval_metrics(self) -> pd.DataFrame:
        return retrieval_metrics(self._setup.inputs, self.settings)

    def perturbation(self) -> pd.DataFrame:
        return perturbation(self._setup.inputs.perturbed, self.settings)

    def curves(self) -> pd.DataFrame:
        rows_for = partial(budgets.curve_rows, self._setup, self._rates)
        return self._table(rows_for, budgets.CURVE_COLUMNS)

    def ranks(self) -> pd.DataFrame:
        return self._table(lambda cells: self._ranking(cells).rank_rows(), rankings.RANK_COLUMNS)

    def rank_reversals(self) -> pd.DataFrame:
        columns = rankings.REVERSAL_COLUMNS
        return self._table(lambda cells: self._ranking(cells).reversal_rows(), columns)

    def rank_correlation(self) -> pd.DataFrame:
        columns = rankings.CORRELATION_COLUMNS
        return self._table(lambda cells: self._ranking(cells).correlation_rows(), columns)

    def end_to_end(self) -> pd.DataFrame:
        rows_for = end_to_end.differences(self._setup.evidence, self._setup.answers)
        return self._table(rows_for, end_to_end.END_TO_END_COLUMNS)

    def lengths(self) -> pd.DataFrame:
        return self._table(partial(length_rows, self._setup.population), LENGTH_COLUMNS)

    def missing(self) -> pd.DataFrame:
        setup = self._setup
        with_skips = setup.sample_with_skips(np.zeros(len(setup.labels.skipped)))
        return self._table(partial(missing_rows, setup.evidence, with_skips), MISSING_COLUMNS)

    def sensitivity(self) -> pd.DataFrame:
        population = self._setup.population
        reported = self._gaps(population.all_cells, population.compressed)
        return framed(sensitivity_rows(self._setup, reported), SENSITIVITY_COLUMNS)

    def disagreements(self) -> pd.DataFrame:
        return disagreement_table(self._setup.inputs, self._setup.evidence, self._setup.bins)

    def _table(
        self, rows_for: Callable[[Cells], Iterable[Row]], columns: tuple[str, ...]
    ) -> pd.DataFrame:
        return tabulate(self._setup.population, rows_for, columns)

    def _rates(self, cells: Cells) -> Rates:
        if cells not in self._rates_in:
            self._rates_in[cells] = rate_rows(self._setup.evidence, self._setup.answers, cells)
        return self._rates_in[cells]

    def _gaps(self, cells: Cells, group: Group) -> tuple[Gap, Gap]:
        if (cells, group.methods) not in self._gaps_in:
            plain, controlled = (
                measure_gap(self._setup.evidence, balance, cells, group)
                for balance in self._setup.balances
            )
            self._gaps_in[cells, group.methods] = plain, controlled
        return self._gaps_in[cells, group.methods]

    def _measured(self, column: str) -> pd.DataFrame | None:
        return measures.measured(self._setup.inputs.outputs, self._setup.everyone, column)

    def _ranking(self, cells: Cells) -> rankings.Ranking:
        if cells not in self._rankings_in:
            self._rankings_in[cells] = rankings.Ranking(self._setup, cells)
        return self._rankings_in[cells]

    @cached_property
    def _partners(self) -> np.ndarray:
        graded = self._setup.answers.population
        return baseline_partners(graded, seeds_of(self._setup.inputs.outputs, graded))

    @cached_property
    def _mismatches(self) -> pd.DataFrame:
        return mismatch_table(self._setup.inputs, self._setup.everyone)

    @cached_property
    def _buckets(self) -> Buckets:
        return Buckets(self._setup.population, self._setup.bins)

    @cached_property
    def _against_labels(self) -> JudgesAgainstLabels:
        return JudgesAgainstLabels(self._setup.evidence, self._buckets, self.settings.seed)

    @cached_property
    def _binned(self) -> np.ndarray:
        setup = self._setup
        return binned.binned_counts(setup.answers, setup.graded_verdicts, setup.bins)
