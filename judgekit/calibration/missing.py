"""Missing verdicts and skipped labels: how many, and how far they could move a rate."""

from collections.abc import Iterator

import numpy as np

from judgekit.calibration.arrays import dot, ratio
from judgekit.calibration.evidence import Evidence
from judgekit.calibration.population import MISSING, REJECTED, Cells
from judgekit.calibration.rows import Row
from judgekit.calibration.sample import Sample

MISSING_COLUMNS = ("method", "estimator", "judge", "missing", "low", "high")


def missing_rows(evidence: Evidence, with_skips: Sample, cells: Cells) -> Iterator[Row]:
    """The rate if all that is missing were valid (`low`) or invalid (`high`). No sampling error.

    `with_skips` is the sample in which every skipped output counts as labelled valid.
    """
    population = evidence.population
    is_skip = np.isin(with_skips.labels.rows, evidence.sample.labels.skipped)
    for group in population.groups:
        rows = population.domain(cells, group.methods).rows
        said = evidence.verdicts.said.take(rows, axis=1)
        at = population.members(with_skips.labels.rows, cells, group.methods)
        absent = np.count_nonzero(said == MISSING, axis=1)
        least = ratio(np.count_nonzero(said == REJECTED, axis=1), len(rows))
        weight, skipped = with_skips.weight[at], is_skip[at]
        low = [*least, ratio(dot(weight, with_skips.labels.invalid[at]), weight.sum())]
        doubt = [*ratio(absent, len(rows)), ratio(weight[skipped].sum(), weight.sum())]
        for code, estimator in enumerate(evidence.estimators[:-1]):
            by_labels = estimator["estimator"] == "human"
            yield {
                "method": group.name,
                **estimator,
                "missing": skipped.sum() if by_labels else absent[code],
                "low": float(low[code]),
                "high": float(low[code] + doubt[code]),
                "n": len(at) if by_labels else len(rows),
                "n_human": np.sum(~skipped) if by_labels else 0,
                "note": "nothing to count" if np.isnan(low[code]) else "",
            }
