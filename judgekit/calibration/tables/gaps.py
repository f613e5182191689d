"""Each method's rate less the baseline's."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from judgekit.calibration.design.population import Cells, Group, Methods
from judgekit.calibration.estimators.balance import Balance
from judgekit.calibration.estimators.data import AuditData, shared
from judgekit.calibration.estimators.evidence import Evidence
from judgekit.calibration.estimators.gaps import Gap, measure_gap
from judgekit.calibration.rows import Row
from judgekit.calibration.tables.declaring import table_by_scope

_COLUMNS = "method estimator judge length_controlled estimate low high overlap"
# Accuracies are taken to differ beyond this many standard errors of McNemar's test.
SELECTED_BEYOND = 2.0


class Gaps(NamedTuple):
    plain: Gap
    controlled: Gap
    # At equal length on the questions that both got right, if they got different ones right.
    matched: Gap | None = None


@table_by_scope(_COLUMNS)
def gaps(data: AuditData, cells: Cells) -> Iterator[Row]:
    """Each method's rate less the baseline's, plain and at equal length.

    `overlap` is the area that the two distributions of length share.
    """
    for group in data.population.rivals:
        yield from _rows(data, group, gaps_of(data, cells, group.methods))


@table_by_scope(_COLUMNS, internal="is_selected")
def matched_gaps(data: AuditData, cells: Cells) -> Iterator[Row]:
    """The same, on the questions that both sides got right."""
    for group in data.population.rivals:
        balances = data.matched, data.matched_at_equal_length
        plain, controlled = (_gap(data, one, cells, group.methods) for one in balances)
        selection = {"is_selected": _is_selected(data, cells, group.methods)}
        yield from (row | selection for row in _rows(data, group, Gaps(plain, controlled)))


def _rows(data: AuditData, group: Group, both: Gaps) -> Iterator[Row]:
    keys = {"method": group.name, "overlap": both.controlled.overlap}
    for gap, is_controlled in ((both.plain, False), (both.controlled, True)):
        for row in gap.rows(data.evidence):
            yield row | keys | {"length_controlled": is_controlled}


def gaps_of(
    data: AuditData, cells: Cells, methods: Methods, varied: Evidence | None = None
) -> Gaps:
    """`varied` takes the place of the audit's own evidence."""

    def measured(balance: Balance) -> Gap:
        if varied is None or varied is data.evidence:
            return _gap(data, balance, cells, methods)
        return measure_gap(varied, balance, cells, methods)

    matched = measured(data.matched_at_equal_length) if _is_selected(data, cells, methods) else None
    return Gaps(measured(data.within_cells), measured(data.at_equal_length), matched)


@shared
def _gap(data: AuditData, balance: Balance, cells: Cells, methods: Methods) -> Gap:
    return measure_gap(data.evidence, balance, cells, methods)


@shared
def _is_selected(data: AuditData, cells: Cells, methods: Methods) -> bool:
    """Whether one side is right less often, so that its right answers may be the easier ones."""
    (graded, correct), partner = data.answers, data.graded_partners
    if correct is None:
        return False
    rows = graded.domain(cells, methods).rows
    rows = rows[partner[rows] >= 0]
    change = correct[rows] - correct[partner[rows]]
    return bool(abs(change.sum()) > SELECTED_BEYOND * np.sqrt(np.count_nonzero(change)))
