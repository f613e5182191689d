"""Assemble result tables, which all have the same frame around their own columns."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any

import pandas as pd

from judgekit.calibration.population import Cells, Population

Row = dict[str, Any]
INTERVAL = ("estimate", "low", "high")


def tabulate(
    population: Population, rows_for: Callable[[Cells], Iterable[Row]], columns: Sequence[str]
) -> pd.DataFrame:
    """Rows for every model and task, and pooled. Scopes with the same cells are computed once."""
    once = cache(lambda cells: list(rows_for(cells)))
    rows = [
        {"model": model, "task": task, **row}
        for (model, task), cells in population.scopes.items()
        for row in once(cells)
    ]
    return framed(rows, columns)


def framed(rows: Iterable[Row], columns: Sequence[str]) -> pd.DataFrame:
    table = pd.DataFrame(rows, columns=["model", "task", *columns, "n", "n_human", "note"])
    counts = {name: table[name].fillna(0).astype(int) for name in ("n", "n_human")}
    return table.assign(**counts, note=table["note"].astype("str").fillna(""))


def joined(*notes: str) -> str:
    """One note from several, without blanks or repeats."""
    parts = (part for note in notes for part in note.split("; ") if part)
    return "; ".join(dict.fromkeys(parts))
