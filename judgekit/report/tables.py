"""The result tables by name, shared by every form of the report."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import asdict
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from judgekit.calibration.analysis import Analysis
from judgekit.calibration.tables import TABLES
from judgekit.records import ALL, COMPRESSED
from judgekit.report.blocks import Section
from judgekit.report.display import Cell, Column, Format, estimate, named_rows
from judgekit.report.wording import Words, and_list, points

NOTABLE_DIFFERENCE = 0.01


class Tables:
    """An audit's result tables as the report reads them, and the words for its subject.

    Args:
        analysis: The statistics.
        sections: Those that the stages of a study add.
        truth: The true values, if the study is simulated.
    """

    def __init__(
        self,
        analysis: Analysis,
        sections: Sequence[Section] = (),
        truth: pd.DataFrame | None = None,
    ) -> None:
        self.analysis, self.sections, self.truth = analysis, sections, truth
        self.study_tables = {name: t for part in sections for name, t in part.tables.items()}
        self.warnings = analysis.warnings + [text for part in sections for text in part.warnings]
        self.facts = {name: fact for part in sections for name, fact in part.facts.items()}
        self._shown: dict[str, pd.DataFrame] = {}
        self._selected: dict[tuple[object, ...], pd.DataFrame] = {}

    @cached_property
    def words(self) -> Words:
        return Words.of(self.about, self.analysis.settings, simulated=self.truth is not None)

    @cached_property
    def about(self) -> dict[str, Any]:
        """What was audited: counts, settings, notes and warnings."""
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
        """The judges that have no verdict at all."""
        audited = self.about["n_audited"]
        return [name for name, n in self.about["n_missing"].items() if n == audited > 0]

    @cached_property
    def judges(self) -> list[str]:
        """Those that tables and figures show: all but the failed ones, unless all failed."""
        everyone = self.about["judges"]
        return [name for name in everyone if name not in self.failed_judges] or everyone

    @property
    def annotators_alpha(self) -> Any:
        """The row of the annotators' pooled alpha, or None if nothing was labelled twice."""
        rows = self.rows("human_agreement", method=ALL, length_bin=ALL).head(1)
        return next(rows.dropna(subset="estimate").itertuples(), None)

    def without_trials(self, rows: pd.DataFrame) -> pd.DataFrame:
        """These rows without the judges that saw only labelled outputs, and so have no rate."""
        return rows[~rows.judge.isin(self.about["trials"])]

    def in_a_figure(self, method: str) -> str:
        """A method's name in a figure, which says `(compressed)` only if the methods are."""
        return "(pooled)" if method == COMPRESSED and self.words.group != "compressed" else method

    @property
    def sides(self) -> list[str]:
        """The groups that a summary shows: the two sides of the gap, or else everything."""
        return [self.baseline, COMPRESSED] if self.about["has_gaps"] else [ALL]

    @property
    def headline(self) -> str:
        """The method of the pooled claims."""
        return COMPRESSED if self.baseline else ALL

    def headline_claims(self, model: str = ALL, task: str = ALL) -> pd.DataFrame:
        """The pooled claims. A rate is that of all methods, and a gap that of the pool."""
        claims = self.rows("claims", model, task)
        if not self.about["has_gaps"]:
            is_about_one_system = claims.claim.isin(["rate_off", "stricter_on_short"])
            return claims[is_about_one_system & (claims.method == ALL)]
        headline = np.where(claims.claim == "rate_off", ALL, self.headline)
        return claims[claims.method == headline]

    def forecasts_of(self, claims: pd.DataFrame) -> pd.DataFrame:
        """For the main ones of these claims, the `width` to expect with each number of `labels`."""
        forecast = self["forecast"].dropna(subset="width")
        forecast = forecast.assign(claim=forecast.quantity.replace({"gap": "gap_exists"}))
        keys = ["claim", "method", "judge"]
        return claims[keys].merge(forecast[[*keys, "labels", "width"]])

    @property
    def accuracy(self) -> pd.DataFrame:
        """The pooled rows of accuracy, marked so that they can be stacked with those of rates."""
        return self.rows("accuracy").assign(estimator="accuracy", judge="")

    def judge_columns(self, cell: Callable[[Any], Cell]) -> list[Column]:
        """A column for each judge."""
        return [Column(name, cell, judge=name) for name in self.judges]

    def estimator_columns(self, form: Format = points) -> list[Column]:
        """A column of estimates for each judge, for the labels alone, and for the correction."""
        return [
            *self.judge_columns(estimate(form)),
            Column(self.words.labels_alone, estimate(form), estimator="human"),
            Column("Corrected", estimate(form, style="corrected"), estimator="corrected"),
        ]

    def with_titles(self, rows: pd.DataFrame) -> pd.DataFrame:
        """These rows, each with its estimator's name for readers as its `title`."""
        titles = {"human": self.words.labels_alone, "corrected": "Corrected"}
        return rows.assign(title=[titles.get(x.estimator, x.judge) for x in named_rows(rows)])

    def __getitem__(self, name: str) -> pd.DataFrame:
        """A result table with its internal columns, and without the rows of failed judges."""
        if name not in self._shown:
            table = self.analysis.table(name)
            if left_out := set(self.about["judges"]) - set(self.judges):
                named = table.filter(["judge", "other_judge"])
                table = table[~named.isin(left_out).any(axis=1)]
            # The report filters small tables many times, which is quicker on Python's own strings.
            self._shown[name] = table.astype(dict.fromkeys(table.select_dtypes("str"), object))
        return self._shown[name]

    def public(self, name: str) -> pd.DataFrame:
        """A result table as users get it."""
        return self.analysis.table(name)[TABLES[name].columns]

    def rows(self, name: str, model: str = ALL, task: str = ALL, **equal: object) -> pd.DataFrame:
        """The rows of a table that have these values; by default, the pooled ones."""
        key = (name, model, task, *equal.items())
        if key not in self._selected:
            domain = (name, model, task)
            if domain not in self._selected:
                self._selected[domain] = where(self[name], model=model, task=task)
            self._selected[key] = where(self._selected[domain], **equal)
        rows = self._selected[key]
        if len(self.about["methods"]) == 1 and "method" in rows and "method" not in equal:
            return rows[rows.method == ALL]  # Its other rows are the same, or empty.
        return rows

    def judges_named(self, judges: Collection[str]) -> str:
        """These judges in words: their names, or that they are all."""
        everyone = len(self.judges)
        return f"all {everyone} judges" if len(judges) == everyone > 2 else and_list(list(judges))

    def methods_whose_matched_gap_differs(self) -> list[str]:
        """Those whose gap changes notably on matched questions: corrected, or else by a judge."""
        estimator = "corrected" if self.about["n_labelled"] else "judge"
        plain, matched = (
            self.rows(name, estimator=estimator, length_controlled=False)
            for name in ("gaps", "matched_gaps")
        )
        differs = (matched.estimate - plain.estimate).abs() >= NOTABLE_DIFFERENCE
        return list(matched[differs & matched.is_selected].method.unique())

    def without_a_pool_of_one(self, name: str) -> pd.DataFrame:
        """The pooled rows, less those of `(compressed)` if it only repeats a single method."""
        rows = self.rows(name)
        return rows[rows.method != COMPRESSED] if len(self.about["compressed"]) < 2 else rows


def where(table: pd.DataFrame, **equal: object) -> pd.DataFrame:
    """The rows whose columns have these values."""
    keep = np.ones(len(table), dtype=bool)
    for column, value in equal.items():
        keep &= table[column].to_numpy() == value
    return table.take(np.flatnonzero(keep))
