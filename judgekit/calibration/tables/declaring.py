"""How a result table is declared: by a function that gives its rows, under its columns."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial, wraps
from inspect import cleandoc
from typing import TypeAlias

import pandas as pd

from judgekit.calibration.design.population import Cells, domain_cells_of
from judgekit.calibration.estimators.data import AuditData, shared
from judgekit.calibration.notes import MODEL_MARK, Row, joined, remarks_of
from judgekit.records import ALL

Rows: TypeAlias = Iterable[Row] | pd.DataFrame

ONLY_BINARY, NOT_PAIRS = ("binary",), ("binary", "grades")
ANY_SCALE = (*NOT_PAIRS, "pairwise")


@dataclass(frozen=True)
class ResultTable:
    """The function's name and docstring are the table's, in `AuditResult` and in the manual."""

    name: str
    description: str
    columns: list[str]
    internal: list[str]  # Further columns, which the report reads and users do not get.
    rows: Callable[[AuditData], Rows]
    needs_baseline: bool  # If so, it has no rows in an audit without one.
    scales: tuple[str, ...]  # The kinds of scale on which it has rows.
    rows_in: Callable[[AuditData, Cells], list[Row]] | None = None

    def pooled_rows(self, data: AuditData) -> list[Row]:
        """The rows that pool all models and tasks, without the cost of the others."""
        return (
            self.rows_in(data, data.population.all_cells) if self.rows_in else list(self.rows(data))
        )

    def computed(self, data: AuditData) -> pd.DataFrame:
        lacks_baseline = self.needs_baseline and not data.settings.baseline
        rows = [] if lacks_baseline or data.scale.kind not in self.scales else self.rows(data)
        rows = rows if isinstance(rows, pd.DataFrame) else list(rows)
        table = pd.DataFrame(rows, columns=self.columns + self.internal)
        for name in ("n", "n_human"):
            table[name] = table[name].fillna(0).astype(int)
        notes = [row.get("note", "") for row in rows] if isinstance(rows, list) else list(rows.note)
        if data.label_kind == "model":
            # The names `human` and `n_human` are fixed, so each row says whose labels they are.
            pairs = zip(notes, table["n_human"], strict=True)
            notes = [joined(MODEL_MARK, note) if n_human else note for note, n_human in pairs]
        remarks = pd.Series(map(remarks_of, notes), dtype=object)
        return table.assign(note=pd.array(notes, dtype="str"), remarks=remarks)


def whole_table(
    columns: str,
    internal: str = "",
    needs_baseline: bool = True,
    scales: tuple[str, ...] = ANY_SCALE,
) -> Callable[[Callable[[AuditData], Rows]], ResultTable]:
    """For a function whose rows name their own model and task."""

    def declare(rows: Callable[[AuditData], Rows]) -> ResultTable:
        names = f"model task {columns} n n_human note".split()
        description = cleandoc(rows.__doc__ or "")
        return ResultTable(
            rows.__name__, description, names, internal.split(), rows, needs_baseline, scales
        )

    return declare


def table_by_domain(
    columns: str,
    internal: str = "",
    needs_baseline: bool = True,
    scales: tuple[str, ...] = ANY_SCALE,
) -> Callable[[Callable[[AuditData, Cells], Iterable[Row]]], ResultTable]:
    """For a function that gives the rows of some cells: one model, one task, both, or all."""

    def declare(rows_in: Callable[[AuditData, Cells], Iterable[Row]]) -> ResultTable:
        once = shared(lambda data, cells: list(rows_in(data, cells)))

        @wraps(rows_in)
        def rows(data: AuditData) -> Rows:
            return _by_domain(data.population.domain_cells, partial(once, data))

        return replace(whole_table(columns, internal, needs_baseline, scales)(rows), rows_in=once)

    return declare


def rows_by_domain(table: pd.DataFrame, rows_for: Callable[[pd.DataFrame], Iterable[Row]]) -> Rows:
    """The same for the parts of a table that is not the population. They get a `cell` code."""
    names = {name: table.get(name, ALL) for name in ("model", "task")}
    domains = pd.DataFrame(names, table.index).groupby(["model", "task"])
    table = table.assign(cell=domains.ngroup())
    cells_by_domain = domain_cells_of(list(domains.size().index))
    return _by_domain(cells_by_domain, lambda cells: rows_for(table[table["cell"].isin(cells)]))


def _by_domain(
    domains: dict[tuple[str, str], Cells], rows_in: Callable[[Cells], Iterable[Row]]
) -> Iterator[Row]:
    once = cache(lambda cells: list(rows_in(cells)))  # Domains may have the same cells.
    for (model, task), cells in domains.items():
        yield from ({"model": model, "task": task} | row for row in once(cells))
