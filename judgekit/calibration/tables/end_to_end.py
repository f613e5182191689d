"""Methods that compressed while the trace was written, against their twins under replay."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from judgekit.calibration.design.population import Answers, Cells, Group
from judgekit.calibration.estimators.balance import Balance, WithinBins
from judgekit.calibration.estimators.data import AuditData, shared
from judgekit.calibration.estimators.evidence import Evidence
from judgekit.calibration.estimators.gaps import measure_gap
from judgekit.calibration.estimators.shares import change
from judgekit.calibration.rows import INTERVAL, Row
from judgekit.calibration.tables.declaring import table_by_scope
from judgekit.records import END_TO_END


@table_by_scope("method replay quantity estimator judge estimate low high")
def end_to_end(data: AuditData, cells: Cells) -> Iterator[Row]:
    """Each end-to-end method's `accuracy` and `rate`, less those of its twin under `replay`."""
    singles = {group.name: group for group in data.population.single_methods}
    for name, group in singles.items():
        twin = singles.get(name.removesuffix(END_TO_END), group)
        if twin == group:
            continue
        keys = {"method": name, "replay": twin.name, "estimator": "", "judge": ""}
        if data.answers.correct is not None:
            own, theirs = (_grades(data.answers, cells, side) for side in (group, twin))
            found = change(own, theirs, "correct")
            note = "" if found["n_pairs"] else "no question has both answers"
            row = {"quantity": "accuracy", "n": 2 * found["n_pairs"], "note": note}
            yield keys | row | {part: found[f"change_{part}"] for part in INTERVAL}
        evidence, balance = _against(data, twin)
        for row in measure_gap(evidence, balance, cells, group.methods, "replay").rows(evidence):
            yield keys | row | {"quantity": "rate"}


@shared
def _against(data: AuditData, twin: Group) -> tuple[Evidence, Balance]:
    """A difference of rates is a gap with the twin as the baseline."""
    population = replace(data.population, baseline=twin)
    balance = WithinBins(population, np.zeros(len(population), dtype=np.int8), 1)
    return replace(data.evidence, population=population), balance


def _grades(answers: Answers, cells: Cells, group: Group) -> pd.DataFrame:
    population, rows = answers.population, answers.population.domain(cells, group.methods).rows
    columns = {"question": population.question, "cell": population.cell, "correct": answers.correct}
    return pd.DataFrame({name: np.asarray(values)[rows] for name, values in columns.items()})
