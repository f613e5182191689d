"""What `judgekit.audit` returns."""

import os
from copy import deepcopy
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from judgekit.report.tables import Tables


class AuditResult:
    """An audit's tables, each computed when first read. docs/results.md describes their columns."""

    def __init__(self, tables: Tables) -> None:
        self._tables = tables

    @cached_property
    def rates(self) -> pd.DataFrame:
        """RWAC/correct, by each judge, by labels alone, and corrected."""
        return self._tables["rates"].copy()

    @cached_property
    def rwac(self) -> pd.DataFrame:
        """Right answers with a wrong chain, as a share of all outputs."""
        return self._tables["rwac"].copy()

    @cached_property
    def accuracy(self) -> pd.DataFrame:
        """The share of final answers that are right."""
        return self._tables["accuracy"].copy()

    @cached_property
    def gaps(self) -> pd.DataFrame:
        """Each method's rate less the baseline's, plain and at equal length."""
        return self._tables["gaps"].copy()

    @cached_property
    def claims(self) -> pd.DataFrame:
        """The five claims, each `yes`, `no` or `undecided`."""
        return self._tables["claims"].copy()

    @cached_property
    def agreement(self) -> pd.DataFrame:
        """Each judge against the labels, in every bucket."""
        return self._tables["agreement"].copy()

    @cached_property
    def bias(self) -> pd.DataFrame:
        """A judge's rate less the labels' rate in every bucket, and its direction."""
        return self._tables["bias"].copy()

    @cached_property
    def judge_agreement(self) -> pd.DataFrame:
        """Every pair of judges."""
        return self._tables["judge_agreement"].copy()

    @cached_property
    def human_agreement(self) -> pd.DataFrame:
        """Annotators against each other: the ceiling for a judge."""
        return self._tables["human_agreement"].copy()

    @cached_property
    def binned_test(self) -> pd.DataFrame:
        """The Cochran-Mantel-Haenszel test by length and final correctness."""
        return self._tables["binned_test"].copy()

    @cached_property
    def binned_rates(self) -> pd.DataFrame:
        """The counts behind `binned_test`."""
        return self._tables["binned_rates"].copy()

    @cached_property
    def flips(self) -> pd.DataFrame:
        """Chains that got worse or better, where both answers are right."""
        return self._tables["flips"].copy()

    @cached_property
    def lengths(self) -> pd.DataFrame:
        """Percentiles of length under each method."""
        return self._tables["lengths"].copy()

    @cached_property
    def missing(self) -> pd.DataFrame:
        """Missing verdicts and skipped labels, with worst-case rates."""
        return self._tables["missing"].copy()

    @cached_property
    def sensitivity(self) -> pd.DataFrame:
        """The headline under each annotator alone, other bins, and worst cases."""
        return self._tables["sensitivity"].copy()

    @cached_property
    def disagreements(self) -> pd.DataFrame:
        """The labelled outputs on which a judge and the labels differ."""
        return self._tables["disagreements"].copy()

    @cached_property
    def answer_flips(self) -> pd.DataFrame:
        """Final answers that became wrong or right, against the baseline's."""
        return self._tables["answer_flips"].copy()

    @cached_property
    def token_f1(self) -> pd.DataFrame:
        """Token F1 of the answers, and its paired change from the baseline."""
        return self._tables["token_f1"].copy()

    @cached_property
    def cache_size(self) -> pd.DataFrame:
        """The stored size of the cache."""
        return self._tables["cache_size"].copy()

    @cached_property
    def mismatches(self) -> pd.DataFrame:
        """How paired outputs differ in question, passages or decoding settings."""
        return self._tables["mismatches"].copy()

    @cached_property
    def retrieval_metrics(self) -> pd.DataFrame:
        """Recall@k, MRR and nDCG@k, and their paired changes from the baseline."""
        return self._tables["retrieval_metrics"].copy()

    @cached_property
    def perturbation(self) -> pd.DataFrame:
        """Fidelity and bias rate, by method and by the position of the wrong claim."""
        return self._tables["perturbation"].copy()

    @cached_property
    def curves(self) -> pd.DataFrame:
        """Accuracy, RWAC/correct and fidelity, by family and budget."""
        return self._tables["curves"].copy()

    @cached_property
    def ranks(self) -> pd.DataFrame:
        """Each method's place by each estimator, where 1 is the lowest rate."""
        return self._tables["ranks"].copy()

    @cached_property
    def rank_reversals(self) -> pd.DataFrame:
        """Pairs of methods that change places after correction."""
        return self._tables["rank_reversals"].copy()

    @cached_property
    def rank_correlation(self) -> pd.DataFrame:
        """Spearman's correlation between accuracy and validity across methods."""
        return self._tables["rank_correlation"].copy()

    @cached_property
    def end_to_end(self) -> pd.DataFrame:
        """Each end-to-end method's figures less those of its twin under replay."""
        return self._tables["end_to_end"].copy()

    @property
    def study_tables(self) -> dict[str, pd.DataFrame]:
        """What only a study knows, by name: failed requests, probes, annotators' pace and more."""
        return {name: table.copy() for name, table in self._tables.study_tables.items()}

    @property
    def about(self) -> dict[str, Any]:
        """What was audited: counts, the kind of labels, settings, notes and warnings."""
        return deepcopy(self._tables.about)

    def with_truth(self, truth: pd.DataFrame) -> "AuditResult":
        """This audit as that of a simulated study, with `judgekit.simulation.true_values`."""
        return AuditResult(Tables(self._tables.analysis, self._tables.sections, truth))

    def save(self, folder: str | os.PathLike[str], *, force: bool = False) -> Path:
        """Write the report, audit.json, CSVs, LaTeX tables and PDF figures; return the report.

        Without `force`, a file that judgekit did not write, or that was changed since, stops this.
        """
        from judgekit.report.files import write_all

        return write_all(self._tables, Path(folder).expanduser(), force)

    def __repr__(self) -> str:
        from judgekit.report.terminal import terminal_summary

        return terminal_summary(self._tables)

    def _repr_html_(self) -> str:
        from judgekit.report.page import notebook_summary

        return notebook_summary(self._tables)
