"""The result tables by name, shared by every form of the report."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import asdict
from functools import cached_property, wraps
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from judgekit.calibration.analysis import Analysis
from judgekit.calibration.tables import TABLES
from judgekit.records import ALL, COMPRESSED
from judgekit.report.blocks import Section
from judgekit.report.display import Cell, Column, Format, estimate, named_rows
from judgekit.report.wording import Words, and_list, capitalised, in_words

NOTABLE_DIFFERENCE = 0.01
MOST_JUDGES_NAMED = 6

Result = TypeVar("Result")


class Origin(NamedTuple):
    """How an audit was run, which decides what advice can be followed.

    Attributes:
        is_study: Whether its tables are those of a study.
        sample_command: If they are files, the start of a command that draws outputs from them.
        sample_call: If they are frames, the arguments with which `judgekit.sample` does that.
    """

    is_study: bool = True
    sample_command: str = ""
    sample_call: str = ""


STUDY = Origin()


class Tables:
    """An audit's result tables as the report reads them, and the words for its subject.

    Here the pooled methods go by their name for readers, `pool`, in place of `(compressed)`.

    Args:
        analysis: The statistics.
        sections: Those that the stages of a study add.
        truth: The true values, if the study is simulated.
        origin: How the audit was run.
    """

    def __init__(
        self,
        analysis: Analysis,
        sections: Sequence[Section] = (),
        truth: pd.DataFrame | None = None,
        origin: Origin = STUDY,
    ) -> None:
        self.analysis, self.sections, self.truth, self.origin = analysis, sections, truth, origin
        self.scale = analysis.settings.rating_scale
        self.remembered: dict[object, Any] = {}
        self.study_tables = {name: t for part in sections for name, t in part.tables.items()}
        self.warnings = analysis.warnings + [text for part in sections for text in part.warnings]
        self.facts = {name: fact for part in sections for name, fact in part.facts.items()}
        self._shown: dict[str, pd.DataFrame] = {}
        self._selected: dict[tuple[object, ...], pd.DataFrame] = {}

    @cached_property
    def words(self) -> Words:
        return Words(self.about, self.analysis.settings, simulated=self.truth is not None)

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

    @property
    def the_baseline(self) -> str:
        """How a text introduces it. The quotes keep a name such as `reference` from misleading."""
        return f"the baseline “{self.baseline_name}”"

    @property
    def pool(self) -> str:
        """The pooled methods' name in the column `method`."""
        return self.words.pool

    @property
    def pooled_name(self) -> str:
        """What a sentence calls the pooled methods."""
        pooled = self.about["compressed"]
        return pooled[0] if len(pooled) == 1 else f"the {self.pool}"

    @property
    def is_sample_without_design(self) -> bool:
        about = self.about
        return 0 < about["n_known"] < about["n_audited"] and not about["has_design"]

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
    def has_only_trials(self) -> bool:
        """Whether no judge has rated more than the labelled outputs."""
        return set(self.judges) <= set(self.about["trials"])

    @property
    def kappas(self) -> pd.DataFrame:
        """Each judge's kappa against all the labels, which is weighted unless they are binary."""
        return self.rows("agreement", method=ALL, length_bin=ALL, statistic=self.kappa_statistic)

    @property
    def kappa_statistic(self) -> str:
        return "kappa" if self.scale.is_binary else "weighted_kappa"

    @cached_property
    def misordered_pairs(self) -> pd.DataFrame:
        """Where `method` is clearly better than `other_method`, but the `judge` ranks it lower."""
        rows = self.rows("differences", length_controlled=False)
        clear = where(rows, estimator="corrected", is_clear=True).query("estimate > 0")
        reversing = self.without_trials(where(rows, estimator="judge")).query("estimate < 0")
        keys = ["method", "other_method"]
        found = reversing[[*keys, "judge"]].merge(clear[[*keys, "estimate"]])
        return found.sort_values("judge", kind="stable")

    def in_order_of_rank(self, rows: pd.DataFrame) -> pd.DataFrame:
        """These rows by their method's corrected score, or else by its mean with the judges."""
        board = self.rows("leaderboard")
        corrected = where(board, estimator="corrected").set_index("method").estimate
        scores = pd.DataFrame({"own": corrected, "any": board.groupby("method").estimate.mean()})
        order = scores.sort_values(["own", "any"], ascending=False, kind="stable").index
        return rows.iloc[np.argsort(order.get_indexer(rows.method), kind="stable")]

    def without_trials(self, rows: pd.DataFrame) -> pd.DataFrame:
        """These rows without the judges that saw only labelled outputs, and so have no rate."""
        return rows[~rows.judge.isin(self.about["trials"])]

    @cached_property
    def length_bins(self) -> list[str]:
        """The names of those that hold any output."""
        if self.about["length_unit"] == "none":
            return []
        rows = self.rows("bias", method=ALL)
        return [
            name for name in self.about["length_bins"] if name in set(rows.length_bin[rows.n > 0])
        ]

    @property
    def sides(self) -> list[str]:
        """The groups that a summary shows: the two sides of the gap, or else everything."""
        return [self.baseline, self.pool] if self.about["has_gaps"] else [ALL]

    def headline(self, claim: str) -> pd.DataFrame:
        return where(self.headline_claims(), claim=claim)

    def headline_claims(self, model: str = ALL, task: str = ALL) -> pd.DataFrame:
        """The pooled claims. A rate is that of all methods, and a gap that of the pool."""
        if (key := ("headline claims", model, task)) not in self._selected:
            self._selected[key] = self._headline_of(self.rows("claims", model, task))
        return self._selected[key]

    def _headline_of(self, claims: pd.DataFrame) -> pd.DataFrame:
        if self.scale.is_pairwise:  # The win rate of a says little, since errors cancel in it.
            claims = claims[claims.claim != "rate_off"]
        if not self.about["has_gaps"]:
            is_about_one_system = claims.claim.isin(["rate_off", "stricter_on_short"])
            return claims[is_about_one_system & (claims.method == ALL)]
        headline = np.where(claims.claim == "rate_off", ALL, self.pool)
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

    def estimator_columns(self, form: Format | None = None) -> list[Column]:
        """A column of rates for each judge, and with labels for those alone and the correction."""
        form = form or self.words.number
        if not self.about["n_labelled"]:
            return self.judge_columns(estimate(form))
        words, columns = self.words, self.judge_columns(estimate(form))
        if not words.is_census:
            columns.append(Column(words.labels_alone, estimate(form), estimator="human"))
        return [
            *columns,
            Column(words.corrected, estimate(form, "corrected"), estimator="corrected"),
        ]

    def with_titles(self, rows: pd.DataFrame) -> pd.DataFrame:
        """These rows, each with its estimator's name for readers as its `title`."""
        titles = {"human": self.words.labels_alone, "corrected": self.words.corrected}
        if self.words.is_census:
            rows = rows[rows.estimator != "human"]
        return rows.assign(title=[titles.get(x.estimator, x.judge) for x in named_rows(rows)])

    def __getitem__(self, name: str) -> pd.DataFrame:
        """A result table with its internal columns, and without the rows of failed judges."""
        if name not in self._shown:
            table = self.analysis.table(name)
            if left_out := set(self.about["judges"]) - set(self.judges):
                named = table.filter(["judge", "other_judge"])
                table = table[~named.isin(left_out).any(axis=1)]
            # The report filters small tables many times, which is quicker on Python's own strings.
            table = table.astype(dict.fromkeys(table.select_dtypes("str"), object))
            self._shown[name] = self.with_the_pools_name(table)
        return self._shown[name]

    def with_the_pools_name(self, table: pd.DataFrame) -> pd.DataFrame:
        if "method" not in table:
            return table
        return table.assign(method=table["method"].mask(table["method"] == COMPRESSED, self.pool))

    @property
    def decided_by_other_target(self) -> pd.DataFrame:
        return self.with_the_pools_name(self.analysis.decided_by_other_target)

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

    def judges_named(self, judges: Collection[str], starts_sentence: bool = False) -> str:
        """These judges in words. They are called judges, since a method may have the same name."""
        everyone, named = len(self.judges), list(judges)
        if len(self.about["judges"]) == 1:
            text = "the judge"
        elif len(named) == everyone > 1 and not self.failed_judges:
            text = "both judges" if everyone == 2 else f"all {in_words(everyone)} judges"
        elif len(named) == everyone > MOST_JUDGES_NAMED:
            text = f"all {in_words(everyone)} judges that gave verdicts"
        elif len(named) > MOST_JUDGES_NAMED:
            text = f"{len(named)} of the {everyone} judges"
        else:
            text = f"the judge{'s' if len(named) > 1 else ''} {and_list(named)}"
        return capitalised(text) if starts_sentence else text

    def methods_whose_matched_gap_differs(self) -> list[str]:
        """Those whose gap changes notably on matched questions: corrected, or else by a judge."""
        if self.scale.is_pairwise:
            return []
        estimator = "corrected" if self.about["n_labelled"] else "judge"
        plain, matched = (
            self.rows(name, estimator=estimator, length_controlled=False)
            for name in ("gaps", "matched_gaps")
        )
        differs = (matched.estimate - plain.estimate).abs() >= NOTABLE_DIFFERENCE
        return list(matched[differs & matched.is_selected].method.unique())

    def without_a_pool_of_one(self, name: str) -> pd.DataFrame:
        """The pooled rows, less those of the pool if it only repeats a single method."""
        rows = self.rows(name)
        return rows[rows.method != self.pool] if len(self.about["compressed"]) < 2 else rows


def remembered(compute: Callable[[Tables], Result]) -> Callable[[Tables], Result]:
    """For what several parts of the report need, so that it is worked out once."""

    @wraps(compute)
    def once(tables: Tables) -> Result:
        if compute not in tables.remembered:
            tables.remembered[compute] = compute(tables)
        return tables.remembered[compute]

    return once


def where(table: pd.DataFrame, **equal: object) -> pd.DataFrame:
    """The rows whose columns have these values."""
    keep = np.ones(len(table), dtype=bool)
    for column, value in equal.items():
        keep &= table[column].to_numpy() == value
    return table.take(np.flatnonzero(keep))
