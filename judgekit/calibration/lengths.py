"""The spread of lengths under each method."""

from collections.abc import Iterator

import numpy as np

from judgekit.calibration.evidence import NO_OUTPUTS
from judgekit.calibration.population import Cells, Population
from judgekit.calibration.rows import Row

_PERCENTILES = {"p05": 5, "p25": 25, "median": 50, "p75": 75, "p95": 95}
LENGTH_COLUMNS = ("method", *_PERCENTILES)


def length_rows(population: Population, cells: Cells) -> Iterator[Row]:
    for group in population.groups:
        lengths = np.sort(population.length[population.domain(cells, group.methods).rows])
        places = np.array(list(_PERCENTILES.values())) / 100 * (len(lengths) - 1)
        values = np.full(len(places), np.nan)
        if len(lengths):
            values = np.interp(places, np.arange(len(lengths)), lengths)
        row: Row = dict(zip(_PERCENTILES, values, strict=True))
        note = "" if len(lengths) else NO_OUTPUTS
        yield row | {"method": group.name, "n": len(lengths), "note": note}
