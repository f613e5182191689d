"""Accuracy, the rate and fidelity against the budget that a method's name carries."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from judgekit.calibration.design.population import Cells
from judgekit.calibration.estimators.data import AuditData
from judgekit.calibration.estimators.shares import share
from judgekit.calibration.estimators.standardisation import Standardisation
from judgekit.calibration.rows import Row, joined
from judgekit.calibration.tables.declaring import table_by_scope
from judgekit.calibration.tables.rates import accuracy_row, measured_rows
from judgekit.records import END_TO_END

PERTURBED_ALIKE = "fidelity is from the tasks and positions at which every method was perturbed"
_NAME = re.compile(r"(?i)(.+?)@([1-9][0-9]{0,8})([-_ ]?bits?)?((?![,/]\d)(?:[^\w.%]|_).*|)")


class Budget(NamedTuple):
    family: str
    unit: str
    budget: int


def budget_of(method: str) -> Budget | None:
    """What follows the budget makes another family. A ratio could be what is kept or dropped.

    >>> budget_of("snapkv@256"), budget_of("kv_quant@4bit-g32")[:2], budget_of("snapkv@0.5")
    (Budget(family='snapkv', unit='tokens', budget=256), ('kv_quant-g32', 'bits'), None)
    """
    found = _NAME.fullmatch(method)
    if not found or method.endswith(END_TO_END):
        return None
    family, size, bits, rest = found.groups()
    return Budget(family + rest, "bits" if bits else "tokens", int(size))


def on_curves(methods: Iterable[str]) -> dict[str, dict[str, Budget]]:
    """The methods of each unit in which some family has two budgets or more."""
    budgets = {method: found for method in methods if (found := budget_of(method))}
    families = [found[:2] for found in set(budgets.values())]
    ordered = sorted(budgets.items(), key=lambda item: item[1])
    return {
        unit: {method: found for method, found in ordered if found.unit == unit}
        for unit in ("tokens", "bits")
        if any(families.count(family) > 1 for family in families if family[1] == unit)
    }


@table_by_scope("family unit budget method quantity estimator judge estimate low high")
def curves(data: AuditData, cells: Cells) -> Iterator[Row]:
    """`accuracy`, `rate` and `fidelity`, by family and by budget in `tokens` or `bits`.

    The baseline and the controls have no budget, and are there for reference.
    """
    everyone, settings = data.everyone, data.settings
    groups = {group.name: group for group in everyone.single_methods}
    for unit, budgets in on_curves(everyone.methods).items():
        compared = list(dict.fromkeys([settings.baseline, *budgets]))
        standardised = Standardisation(data, cells, [groups[name] for name in compared])
        common = standardised.cells
        places = {
            name: {"family": name, "unit": unit, "budget": np.nan}
            for name in (settings.baseline, *settings.controls)
            if not budget_of(name) and everyone.shared_cells(common, [name])[0] == common
        } | {method: found._asdict() for method, found in budgets.items()}
        shown = [groups[name] for name in places if name in groups]
        by_group = (measured_rows(data.evidence, one, standardised.measure(one)) for one in shown)
        rates = [row for own in by_group for row in own]
        for quantity, rows, note in (
            ("accuracy", [accuracy_row(data, common, group) for group in shown], standardised.note),
            ("rate", rates, standardised.rate_note),
            ("fidelity", _fidelity(data, common, compared), standardised.note),
        ):
            for method, place in places.items():
                for row in (row for row in rows if row["method"] == method):
                    keys = {"quantity": quantity, "note": joined(row.get("note", ""), note)}
                    yield {"estimator": "", "judge": ""} | row | place | keys


def _fidelity(data: AuditData, cells: Cells, compared: list[str]) -> list[Row]:
    runs = data.inputs.perturbed
    if runs is None:
        return []
    pairs = pd.DataFrame([data.everyone.cells[cell] for cell in cells], columns=["model", "task"])
    named = [name for name in pairs if name in runs and name in data.inputs.outputs]
    if named:
        runs = runs.merge(pairs[named].drop_duplicates())
    elif len(cells) < len(data.everyone.cells):
        return []  # Nothing tells which runs belong to these cells.
    # Like must meet like here too: a method may have been perturbed on the easy task alone.
    keys = [*runs.columns.intersection(["model", "task"]), "position"]
    method = runs["method"].where(runs["method"].isin(compared))
    is_shared = method.groupby([runs[key] for key in keys]).transform("nunique") == method.nunique()
    note = "" if is_shared.all() else PERTURBED_ALIKE
    runs = runs.assign(question=runs["question_id"].cat.codes)[is_shared]
    rows = [{"method": name, **share(own, "unchanged")} for name, own in runs.groupby("method")]
    return [row | {"note": joined(row["note"], note)} for row in rows]
