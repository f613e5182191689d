"""Each method's rate less the baseline's."""

from collections.abc import Iterator
from typing import NamedTuple

from judgekit.calibration.design.population import Cells, Methods
from judgekit.calibration.estimators.data import AuditData, shared
from judgekit.calibration.estimators.evidence import Evidence
from judgekit.calibration.estimators.gaps import Gap, measure_gap
from judgekit.calibration.rows import Row
from judgekit.calibration.tables.declaring import table_by_scope


class Gaps(NamedTuple):
    plain: Gap
    controlled: Gap


@table_by_scope("method estimator judge length_controlled estimate low high overlap")
def gaps(data: AuditData, cells: Cells) -> Iterator[Row]:
    """Each method's rate less the baseline's, plain and at equal length.

    `overlap` is the area that the two distributions of length share.
    """
    for group in data.population.rivals:
        both = gaps_of(data, cells, group.methods)
        keys = {"method": group.name, "overlap": both.controlled.overlap}
        for gap, is_controlled in ((both.plain, False), (both.controlled, True)):
            for row in gap.rows(data.evidence):
                yield row | keys | {"length_controlled": is_controlled}


@shared
def gaps_of(data: AuditData, cells: Cells, methods: Methods) -> Gaps:
    return measure_gaps(data, data.evidence, cells, methods)


def measure_gaps(data: AuditData, evidence: Evidence, cells: Cells, methods: Methods) -> Gaps:
    return Gaps(
        measure_gap(evidence, data.within_cells, cells, methods),
        measure_gap(evidence, data.at_equal_length, cells, methods),
    )
