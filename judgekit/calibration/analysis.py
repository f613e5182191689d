"""One audit: what was audited, and each result table on request."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from judgekit.calibration.estimators.data import AuditData
from judgekit.calibration.estimators.evidence import CORRECTED
from judgekit.calibration.estimators.gaps import measure_gap
from judgekit.calibration.tables import TABLES
from judgekit.calibration.tables.checks import notes_for, warnings_for
from judgekit.calibration.tables.claims import decided_by_other_target
from judgekit.calibration.tables.disagreements import Compared, compared, labelled_outputs
from judgekit.calibration.tables.outputs import unfairness_warnings
from judgekit.calibration.tables.rankings import ranked_groups
from judgekit.options import AuditOptions
from judgekit.records import ALL, Inputs


class Analysis:
    """The statistics of one audit. The report reads everything from here."""

    def __init__(self, inputs: Inputs, settings: AuditOptions) -> None:
        self.settings, self._data = settings, AuditData(inputs, settings)
        self._tables: dict[str, pd.DataFrame] = {}

    def table(self, name: str) -> pd.DataFrame:
        """A result table, also with its internal columns and the `remarks` of each row's note."""
        if name not in self._tables:
            self._tables[name] = TABLES[name].computed(self._data)
        return self._tables[name]

    @cached_property
    def warnings(self) -> list[str]:
        unfair = unfairness_warnings(self.table("mismatches"), self.settings.baseline)
        return [*self._data.inputs.warnings, *warnings_for(self._data), *unfair]

    @cached_property
    def decided_by_other_target(self) -> pd.DataFrame:
        """`claim`, `method`, `judge` and `verdict`, of pooled claims that are undecided here."""
        claims = self.table("claims")
        is_open = (claims[["model", "task", "verdict"]] == [ALL, ALL, "undecided"]).all(axis=1)
        return decided_by_other_target(self._data, claims[is_open])

    def facts(self) -> dict[str, Any]:
        """What was audited, in plain values."""
        data, population = self._data, self._data.population
        labels, is_counted = data.labels, ~population.is_mirror
        missing = np.count_nonzero(~data.verdicts.is_rated & is_counted, axis=1)
        votes = data.votes.dropna(subset="label")
        votes = votes[is_counted[votes["row"].to_numpy(int)]]
        return {
            "n_outputs": int(np.sum(~data.everyone.is_mirror)),
            "n_audited": data.n_audited,
            "n_labels": len(votes),
            "n_annotators": votes["annotator"].nunique(),
            "n_labelled": data.count(labels.read),
            "n_labelled_texts": data.n_labelled_texts,
            "n_known": data.count(labels.rows),
            "n_texts": population.n_texts,
            "n_due": data.labels_due,
            "n_disputed": _open_disputes(data),
            "n_rechecked": data.count(labels.rows[labels.is_rechecked & labels.is_representative]),
            "n_adjudicated": data.count(np.intersect1d(_adjudicated(data), labels.rows)),
            "n_tied": data.n_tied,
            "n_tune": data.count(labels.read[data.tuning.is_tune[labels.read]]),
            "has_gaps": population.has_baseline and len(population.methods) > 1,
            "waves_labelled": data.waves_labelled,
            "label_kind": data.label_kind if len(data.labels.rows) else None,
            "graded": data.answers.correct is not None,
            "has_design": data.design is not None,
            "signs_of_selection": data.signs_of_selection,
            "methods": [group.name for group in population.single_methods],
            "compressed": [population.methods[code] for code in population.compressed.methods],
            "ranked": [group.name for group in ranked_groups(population)],
            "graders": sorted(data.inputs.outputs.get("grader", pd.Series()).dropna().unique()),
            "models": sorted({model for model, _ in population.cells} - {ALL}),
            "tasks": sorted({task for _, task in population.cells} - {ALL}),
            "judges": list(data.verdicts.raters),
            "n_missing": dict(zip(data.verdicts.raters, missing.tolist(), strict=True)),
            "trials": np.compress(data.tuning.is_pilot, data.verdicts.raters).tolist(),
            "length_unit": data.inputs.length_unit,
            "length_bins": list(data.bins.names),
            "length_edges": data.bins.edges.tolist(),
            "label_error": data.annotator_error._asdict(),
            "notes": list(notes_for(data)),
        }

    def compared(self, first: str, second: str) -> Compared:
        return compared(self._data, first, second)

    def labelled_outputs(self) -> pd.DataFrame:
        return labelled_outputs(self._data)

    def expected_labels(self) -> pd.Series:
        """By row of the input, each audited output's label or its probability of being valid."""
        return pd.Series(self._data.evidence.sample.expected_labels, self._data.population.source)

    def corrected_gap_widths(self) -> dict[str, float]:
        """By method, all that a plan needs of `gaps`, at a fraction of the cost."""
        data, widths = self._data, {}
        for group in data.population.comparators:
            cells = data.population.all_cells
            gap = measure_gap(data.evidence, data.within_cells, cells, group.methods)
            _, low, high = gap.in_rates()
            widths[group.name] = high[CORRECTED] - low[CORRECTED]
        return widths


def _open_disputes(data: AuditData) -> int:
    """The texts on which annotators are far apart, and which no adjudicator has decided."""
    votes = data.votes[data.votes["role"] != "adjudicator"]
    by_text = votes["label"].groupby(data.population.representative[votes["row"].to_numpy(int)])
    disputed = by_text.max().index[by_text.max() - by_text.min() > 0.25].to_numpy(int)
    return data.count(np.setdiff1d(disputed, _adjudicated(data)))


def _adjudicated(data: AuditData) -> np.ndarray:
    """The texts that an adjudicator has read, each by the output that stands in for it."""
    rows = data.votes.loc[data.votes["role"] == "adjudicator", "row"].to_numpy(int)
    return np.unique(data.population.representative[rows])
