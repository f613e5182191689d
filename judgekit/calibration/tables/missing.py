"""Missing verdicts and skipped labels: how many, and how far they could move a rate."""

from collections.abc import Iterator

import numpy as np

from judgekit.calibration.design.population import Cells
from judgekit.calibration.design.verdicts import MISSING, REJECTED
from judgekit.calibration.estimators.data import AuditData, shared
from judgekit.calibration.estimators.sample import Sample
from judgekit.calibration.rows import Row
from judgekit.calibration.stats.arrays import dot, ratio
from judgekit.calibration.tables.declaring import table_by_scope


@shared
def _with_skips(data: AuditData) -> Sample:
    return data.sample_with_skips(np.zeros(len(data.labels.skipped)))


@table_by_scope("method estimator judge missing low high")
def missing(data: AuditData, cells: Cells) -> Iterator[Row]:
    """Missing verdicts and skipped labels, with the rate if all were valid (`low`) or invalid."""
    evidence, population, with_skips = data.evidence, data.population, _with_skips(data)
    is_skip = np.isin(with_skips.labels.leader, population.leader[data.labels.skipped])
    for group in population.groups:
        rows = population.domain(cells, group.methods).rows
        said = evidence.verdicts.said.take(rows, axis=1)
        at = population.members(with_skips.labels.rows, cells, group.methods)
        absent = np.count_nonzero(said == MISSING, axis=1)
        least = ratio(np.count_nonzero(said == REJECTED, axis=1), len(rows))
        weight, skipped = with_skips.weight[at], is_skip[at]
        low = [*least, ratio(dot(weight, with_skips.labels.invalid[at]), weight.sum())]
        doubt = [*ratio(absent, len(rows)), ratio(weight[skipped].sum(), weight.sum())]
        counts = [(count, len(rows), 0) for count in absent]
        counts.append((skipped.sum(), len(at), with_skips.labels.count(at[~skipped])))
        for code, (count, n, n_human) in enumerate(counts):
            row = {"method": group.name, "missing": count, "n": n, "n_human": n_human}
            row |= {"low": float(low[code]), "high": float(low[code] + doubt[code])}
            row["note"] = "nothing to count" if np.isnan(low[code]) else ""
            yield row | evidence.estimators[code]
