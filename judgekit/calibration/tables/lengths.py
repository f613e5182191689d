"""The spread of lengths under each method."""

from collections.abc import Iterator

import numpy as np

from judgekit.calibration.design.population import Cells
from judgekit.calibration.estimators.data import AuditData
from judgekit.calibration.estimators.evidence import NO_OUTPUTS
from judgekit.calibration.rows import Row
from judgekit.calibration.tables.declaring import table_by_scope

_PERCENTILES = {"p05": 5, "p25": 25, "median": 50, "p75": 75, "p95": 95}


@table_by_scope("method p05 p25 median p75 p95")
def lengths(data: AuditData, cells: Cells) -> Iterator[Row]:
    """Percentiles of length under each method."""
    population = data.population
    for group in population.groups:
        lengths = np.sort(population.length[population.domain(cells, group.methods).rows])
        places = np.array(list(_PERCENTILES.values())) / 100 * (len(lengths) - 1)
        values = np.full(len(places), np.nan)
        if len(lengths):
            values = np.interp(places, np.arange(len(lengths)), lengths)
        row: Row = dict(zip(_PERCENTILES, values, strict=True))
        note = "" if len(lengths) else NO_OUTPUTS
        yield row | {"method": group.name, "n": len(lengths), "note": note}
