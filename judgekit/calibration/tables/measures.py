"""Token F1 and the stored size of the cache."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
import pandas as pd

from judgekit.calibration.estimators.data import AuditData
from judgekit.calibration.estimators.shares import CHANGE_COLUMNS, by_method, change, share
from judgekit.calibration.rows import Row
from judgekit.calibration.stats.arrays import ratio
from judgekit.calibration.tables.declaring import Rows, scoped_rows, whole_table
from judgekit.records import COMPRESSED


def _by_scope(
    data: AuditData, column: str, rows_for: Callable[[pd.DataFrame], Iterable[Row]]
) -> Rows:
    """`rows_for` gets one column of the outputs, beside their method and question."""
    outputs, population = data.inputs.outputs, data.everyone
    if column not in outputs:
        return []
    table = outputs[outputs.columns.intersection(["method", "model", "task", column])]
    return scoped_rows(table.take(population.source).assign(question=population.question), rows_for)


@whole_table(f"method estimate low high {CHANGE_COLUMNS} n_pairs")
def token_f1(data: AuditData) -> Rows:
    """Token F1 of the answers, and its change from the baseline on `n_pairs` questions."""
    settings = data.settings

    def rows_for(part: pd.DataFrame) -> Iterator[Row]:
        baseline = part[part["method"] == settings.baseline]
        for method, own in by_method(part, settings):
            row = {"method": method, **share(own, "answer_f1")}
            if method != settings.baseline:
                row |= change(own, baseline, "answer_f1")
            if method == COMPRESSED:  # A mean of several against one value has no fair sign.
                row |= dict.fromkeys(("worse", "better", "p_value"), np.nan)
            yield row

    return _by_scope(data, "answer_f1", rows_for)


@whole_table("method mean_bytes share_of_baseline")
def cache_size(data: AuditData) -> Rows:
    """The stored size of the cache, and its share of the baseline's on the same questions."""
    settings = data.settings

    def rows_for(part: pd.DataFrame) -> Iterator[Row]:
        sizes = {
            method: (own["cache_bytes"], own.groupby(["question", "cell"])["cache_bytes"].mean())
            for method, own in by_method(part, settings, pooled=False)
        }
        baseline = sizes[settings.baseline][1] if settings.baseline in sizes else np.nan
        for method, (each, by_question) in sizes.items():
            both = pd.DataFrame({"own": by_question, "baseline": baseline}).dropna().sum()
            relative = float(ratio(both["own"], both["baseline"]))
            note = "no question has the baseline's size too" if np.isnan(relative) else ""
            row = {"method": method, "mean_bytes": each.mean(), "share_of_baseline": relative}
            yield row | {"n": each.count(), "note": note if each.count() else "no size is recorded"}

    return _by_scope(data, "cache_bytes", rows_for)
