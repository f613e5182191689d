"""The result tables by name, shared by every form of the report."""

from collections.abc import Collection, Sequence
from dataclasses import asdict
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from judgekit.calibration.analysis import Analysis
from judgekit.calibration.tables import TABLES
from judgekit.records import ALL, COMPRESSED
from judgekit.report.blocks import Section
from judgekit.report.wording import Words, and_list

NOTABLE_DIFFERENCE = 0.01


class Tables:
    def __init__(
        self,
        analysis: Analysis,
        sections: Sequence[Section] = (),
        truth: pd.DataFrame | None = None,
    ) -> None:
        """`sections` are those that only a study has, and `truth` only a simulated one."""
        self.analysis, self.sections, self.truth = analysis, sections, truth
        self.study_tables = {name: t for part in sections for name, t in part.tables.items()}
        self.warnings = analysis.warnings + [text for part in sections for text in part.warnings]
        self.facts = {name: fact for part in sections for name, fact in part.facts.items()}
        self._shown: dict[str, pd.DataFrame] = {}
        self._scoped: dict[tuple[str, str, str], pd.DataFrame] = {}

    @cached_property
    def words(self) -> Words:
        return Words.of(self.about, self.analysis.settings, simulated=self.truth is not None)

    @cached_property
    def about(self) -> dict[str, Any]:
        settings = asdict(self.analysis.settings)
        return self.analysis.facts() | {"settings": settings, "warnings": self.warnings}

    @property
    def baseline(self) -> str:
        return self.analysis.settings.baseline

    @property
    def baseline_name(self) -> str:
        return self.analysis.settings.baseline_name or self.baseline

    @cached_property
    def failed_judges(self) -> list[str]:
        audited = self.about["n_audited"]
        return [name for name, n in self.about["n_missing"].items() if n == audited > 0]

    @cached_property
    def judges(self) -> list[str]:
        """Those that tables and figures show: all but the failed ones, unless all failed."""
        everyone = self.about["judges"]
        return [name for name in everyone if name not in self.failed_judges] or everyone

    @property
    def annotators_alpha(self) -> Any:
        """Its row, or None if nothing was labelled twice."""
        rows = self.rows("human_agreement", method=ALL, length_bin=ALL).head(1)
        return next(rows.dropna(subset="estimate").itertuples(), None)

    def without_trials(self, rows: pd.DataFrame) -> pd.DataFrame:
        """A judge that saw only the labelled outputs has no rate or gap to quote."""
        return rows[~rows.judge.isin(self.about["trials"])]

    def in_a_figure(self, method: str) -> str:
        """Tables keep the key `(compressed)` whatever the methods are."""
        return "(pooled)" if method == COMPRESSED and self.words.group != "compressed" else method

    @property
    def sides(self) -> list[str]:
        """The groups that a summary shows: the two sides of the gap, or else everything."""
        return [self.baseline, COMPRESSED] if self.about["has_gaps"] else [ALL]

    @property
    def headline(self) -> str:
        """The method of the pooled claims."""
        return COMPRESSED if self.baseline else ALL

    @property
    def estimator_names(self) -> list[str]:
        return [*self.judges, self.words.labels_alone, "Corrected"]

    def __getitem__(self, name: str) -> pd.DataFrame:
        """As the report shows it, with only the rows of `judges`."""
        if name not in self._shown:
            table = self.analysis.table(name)
            if left_out := set(self.about["judges"]) - set(self.judges):
                named = table.filter(["judge", "other_judge"])
                table = table[~named.isin(left_out).any(axis=1)]
            self._shown[name] = table
        return self._shown[name]

    def public(self, name: str) -> pd.DataFrame:
        """As users get it."""
        return self.analysis.table(name)[TABLES[name].columns]

    def rows(self, name: str, model: str = ALL, task: str = ALL, **equal: object) -> pd.DataFrame:
        """The rows of a table that have these values; by default, the pooled ones."""
        if (name, model, task) not in self._scoped:
            self._scoped[name, model, task] = where(self[name], model=model, task=task)
        rows = where(self._scoped[name, model, task], **equal)
        if len(self.about["methods"]) == 1 and "method" in rows and "method" not in equal:
            return rows[rows.method == ALL]  # Its other rows are the same, or empty.
        return rows

    def judges_named(self, judges: Collection[str]) -> str:
        everyone = len(self.judges)
        return f"all {everyone} judges" if len(judges) == everyone > 2 else and_list(list(judges))

    def methods_whose_matched_gap_differs(self) -> list[str]:
        """By the corrected gap, or without labels by any judge's."""
        estimator = "corrected" if self.about["n_labelled"] else "judge"
        plain, matched = (
            self.rows(name, estimator=estimator, length_controlled=False)
            for name in ("gaps", "matched_gaps")
        )
        differs = (matched.estimate - plain.estimate).abs() >= NOTABLE_DIFFERENCE
        return list(matched[differs & matched.is_selected].method.unique())

    def without_a_pool_of_one(self, name: str) -> pd.DataFrame:
        rows = self.rows(name)
        return rows[rows.method != COMPRESSED] if len(self.about["compressed"]) < 2 else rows


def where(table: pd.DataFrame, **equal: object) -> pd.DataFrame:
    keep = np.ones(len(table), dtype=bool)
    for column, value in equal.items():
        keep &= np.asarray(table[column].array == value)
    return table.copy(deep=False) if keep.all() else table[keep]
