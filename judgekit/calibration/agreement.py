"""Each judge against the reference labels in every bucket: agreement, and the direction of bias."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from judgekit.calibration.arrays import ratio
from judgekit.calibration.buckets import Buckets
from judgekit.calibration.clusters import Clusters
from judgekit.calibration.correction import MAX_UNREACHED
from judgekit.calibration.evidence import NO_LABELS_YET, Evidence, unreached_note
from judgekit.calibration.population import MISSING, Cells
from judgekit.calibration.rows import INTERVAL, Row, joined
from judgekit.calibration.two_by_two import STATISTICS, Tables, cross_tabulate, table_intervals

AGREEMENT_COLUMNS = ("method", "length_bin", "judge", "statistic", *INTERVAL)
BIAS_COLUMNS = ("method", "length_bin", "judge", *INTERVAL, "direction", "false_alarms", "misses")

ONE_CLASS = "only one class occurs"
_UNDEFINED_BECAUSE = {
    "kappa": ONE_CLASS,
    "false_alarm_rate": "no output here is labelled valid",
    "miss_rate": "no output here is labelled invalid",
}


class JudgesAgainstLabels:
    def __init__(self, evidence: Evidence, buckets: Buckets, seed: int) -> None:
        self._evidence, self._buckets, self._seed = evidence, buckets, seed
        sample, counts = evidence.sample, []
        for said in evidence.verdicts.said - MISSING:
            everyone = buckets.count(said, 3)
            unreached = np.zeros((*everyone.shape, 2))
            if not sample.reaches_all:
                codes = said * 2 + sample.weights.selective
                unreached = buckets.count(codes, 6, sample.weights.unreached).reshape(
                    unreached.shape
                )
            counts.append([everyone, unreached[..., 0], unreached[..., 1]])
        # Cell, method and bin; all, left out as a group, left out selectively; verdict; judge.
        self._counts = np.transpose(counts, (2, 3, 4, 1, 5, 0))[..., 1:, :]
        self._rows: dict[Cells, list[Row]] = {}

    def agreement_rows(self, cells: Cells) -> Iterator[Row]:
        return (row for row in self._all_rows(cells) if row["statistic"] != "bias")

    def bias_rows(self, cells: Cells) -> Iterator[Row]:
        for row in self._all_rows(cells):
            if row["statistic"] == "bias":
                sure = "stricter" if row["low"] > 0 else "more lenient" if row["high"] < 0 else ""
                yield row | {"direction": sure or "undetermined"}

    def _all_rows(self, cells: Cells) -> list[Row]:
        if cells not in self._rows:
            self._rows[cells] = list(self._compute(cells))
        return self._rows[cells]

    def _compute(self, cells: Cells) -> Iterator[Row]:
        evidence, labels = self._evidence, self._evidence.sample.labels
        buckets = list(self._buckets.within(cells))
        parts, outputs = [], []
        for bucket in buckets:
            at = self._buckets.members(bucket, labels.rows)
            rows, counts = labels.rows[at], bucket.total(self._counts)
            clusters = Clusters.of(evidence.population.question[rows])
            said, weight = evidence.verdicts.said[:, rows], evidence.sample.weight[at]
            described = np.maximum(counts[0] - counts[1], 0)
            parts.append(cross_tabulate(said, labels.invalid[at], weight, clusters, described))
            unseen = ratio(
                (described * ~parts[-1].counted.any(axis=1)).sum(axis=0), described.sum(axis=0), 0.0
            )
            outputs.extend(np.vstack([counts.sum(axis=1), unseen]).T.tolist())
        tables = Tables(*(np.concatenate(part, axis=-1) for part in zip(*parts, strict=True)))
        values = np.stack(table_intervals(tables, self._seed)).T.tolist()

        for table, (bucket, judge) in enumerate(product(buckets, evidence.verdicts.judges)):
            counted, n = tables.counted[..., table], round(outputs[table][0])
            note, defined = self._note(counted.sum(), *outputs[table])
            shared = bucket.key | {"judge": judge, "n": n, "n_human": round(counted.sum())}
            shared |= {"false_alarms": counted[1, 0], "misses": counted[0, 1]}
            for statistic, interval in zip(STATISTICS, values[table], strict=True):
                row = shared | {"statistic": statistic, "note": note}
                if defined and np.isnan(interval[0]):
                    row["note"] = joined(_UNDEFINED_BECAUSE[statistic], note)
                yield row | dict(zip(INTERVAL, interval if defined else [np.nan] * 3, strict=True))

    def _note(
        self, n_labelled: float, n: float, left_out: float, selected_out: float, unseen_share: float
    ) -> tuple[str, bool]:
        """A bucket's note, and whether its figures are defined."""
        if not len(self._evidence.sample.labels.rows):
            return NO_LABELS_YET, False
        if not n_labelled:
            return "no labels in this bucket" if n else "no judged outputs in this bucket", False
        unreached = unreached_note(min((left_out + selected_out) / n, 1))
        if selected_out > MAX_UNREACHED * n:
            return unreached, False
        if unseen_share > 0.5:
            return "no label here is on an output with this judge's usual verdict", False
        return f"{unreached}, and are left out" if left_out + selected_out else "", True
