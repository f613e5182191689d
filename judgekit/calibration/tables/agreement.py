"""Each judge against the reference labels in every bucket: agreement, and the direction of bias."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from judgekit.calibration.design.buckets import Bucket
from judgekit.calibration.design.population import Cells
from judgekit.calibration.design.verdicts import ACCEPTED, MISSING, REJECTED
from judgekit.calibration.estimators.data import AuditData, shared
from judgekit.calibration.estimators.evidence import NO_LABELS_YET, Evidence
from judgekit.calibration.estimators.prediction_powered import MAX_UNCOVERED
from judgekit.calibration.rows import INTERVAL, UNDEFINED, Row, joined
from judgekit.calibration.stats.arrays import ratio
from judgekit.calibration.stats.clusters import Clusters
from judgekit.calibration.stats.intervals import Interval, envelope
from judgekit.calibration.stats.two_by_two import (
    STATISTICS,
    CrossTables,
    cross_tabulate,
    table_intervals,
)
from judgekit.calibration.tables.declaring import table_by_scope

LEAKED = "labels that this judge was tuned on are left out, and the rest may flatter it"
ONE_CLASS = "only one class occurs"
_UNDEFINED_BECAUSE = {
    "kappa": ONE_CLASS,
    "false_alarm_rate": "no output here is labelled {0}",
    "miss_rate": "no output here is labelled {1}",
}


@table_by_scope("method length_bin judge statistic estimate low high")
def agreement(data: AuditData, cells: Cells) -> Iterator[Row]:
    """Each judge against the labels, in every bucket.

    `statistic` is `kappa`, `ac1`, `raw_agreement`, `false_alarm_rate` or `miss_rate`.
    """
    return (row for row in _rows(data, cells) if row["statistic"] != "bias")


@table_by_scope("method length_bin judge estimate low high direction false_alarms misses")
def bias(data: AuditData, cells: Cells) -> Iterator[Row]:
    """A judge's rate less the labels' rate, in every bucket.

    `direction` is `stricter`, `more lenient` or `undetermined`. The two counts are unweighted.
    """
    for row in _rows(data, cells):
        if row["statistic"] == "bias":
            sure = "stricter" if row["low"] > 0 else "more lenient" if row["high"] < 0 else ""
            yield row | {"direction": sure or "undetermined"}


@shared
def _output_counts(data: AuditData) -> np.ndarray:
    """Cell, method and bin; all, left out as a group, left out selectively; verdict; judge."""
    sample, counts = data.evidence.sample, []
    for said in data.verdicts.said - MISSING:
        everyone = data.buckets.count(said, 3)
        uncovered = np.zeros((*everyone.shape, 2))
        if not sample.covers_all:
            codes = said * 2 + sample.weights.selective
            counted = data.buckets.count(codes, 6, sample.weights.uncovered)
            uncovered = counted.reshape(uncovered.shape)
        counts.append([everyone, uncovered[..., 0], uncovered[..., 1]])
    return np.transpose(counts, (2, 3, 4, 1, 5, 0))[..., 1:, :]


@shared
def _rows(data: AuditData, cells: Cells) -> list[Row]:
    buckets = list(data.buckets.within(cells))
    intervals: list[Interval] = []
    # The audit's own weights come last, so that the counts below are theirs.
    for weight in reversed(data.evidence.sample.weightings):
        parts, outputs = zip(*[_tabulated(data, one, weight) for one in buckets], strict=True)
        tables = CrossTables(*(np.concatenate(part, axis=-1) for part in zip(*parts, strict=True)))
        intervals.insert(0, table_intervals(tables, data.settings.seed))
    values = np.stack(envelope(intervals)).T.tolist()
    rows, sizes = [], np.concatenate(outputs).tolist()
    for table, (bucket, judge) in enumerate(product(buckets, data.verdicts.judges)):
        counted, (n_human, n, *left_out) = tables.counted[..., table], sizes[table]
        note, defined = (
            _note(data.evidence, counted.sum(), n, *left_out)
            if len(data.labels.rows)
            else (NO_LABELS_YET, False)
        )
        if data.tuning.has_leaked[data.verdicts.judges.index(judge)]:
            note = joined(LEAKED, note)
        common = bucket.key | {"judge": judge, "n": round(n), "n_human": round(n_human)}
        common |= {"false_alarms": counted[1, 0], "misses": counted[0, 1]}
        for statistic, interval in zip(STATISTICS, values[table], strict=True):
            row = common | {"statistic": statistic, "note": note}
            if defined and np.isnan(interval[0]):
                reason = _UNDEFINED_BECAUSE[statistic].format(*data.settings.label_words)
                row["note"] = joined(reason, note)
            figures = dict(zip(INTERVAL, interval, strict=True)) if defined else UNDEFINED
            rows.append(row | figures)
    return rows


def _tabulated(
    data: AuditData, bucket: Bucket, weights: np.ndarray
) -> tuple[CrossTables, np.ndarray]:
    """Each judge's table, and for each its labels and the last four arguments of `_note`."""
    at = data.buckets.members(bucket, data.labels.rows)
    rows, counts = data.labels.rows[at], bucket.total(_output_counts(data))
    said, described = data.evidence.tested[:, at], np.maximum(counts[0] - counts[1], 0)
    under, weight = np.array([said == ACCEPTED, said == REJECTED]), weights[at]
    clusters = Clusters.of(data.population.question[rows])
    tables = cross_tabulate(under, data.labels.invalid[at], weight, clusters, described)
    without_labels = described * ~tables.counted.any(axis=1)
    unseen = ratio(without_labels.sum(axis=0), described.sum(axis=0), 0.0)
    labelled = [data.labels.count(at[judged]) for judged in said != MISSING]
    return tables, np.vstack([labelled, counts.sum(axis=1), unseen]).T


def _note(
    evidence: Evidence,
    n_labelled: float,
    n: float,
    left_out: float,
    selected_out: float,
    unseen_share: float,
) -> tuple[str, bool]:
    """A bucket's note, and whether its figures are defined."""
    if not n_labelled:
        return "no labels in this bucket" if n else "no judged outputs in this bucket", False
    share = min((left_out + selected_out) / n, 1)
    if selected_out > MAX_UNCOVERED * n:
        return evidence.uncovered_note(share), False
    if unseen_share > 0.5:
        return "no label here is on an output with this judge's usual verdict", False
    return evidence.uncovered_note(share, ", and are left out") if share else "", True
