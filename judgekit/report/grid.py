"""A table for people, before it becomes HTML or LaTeX."""

import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import pandas as pd

from judgekit.report.wording import UNDEFINED, points

MAX_REASONS = 4

Format = Callable[[float], str]
signed_points = partial(points, signed=True)


class Cell(NamedTuple):
    text: str
    detail: str = ""  # Set smaller, under the text.
    note: str = ""
    style: str = ""


@dataclass
class Grid:
    caption: str
    header: list[str]
    rows: list[list[Cell]]
    key_columns: int = 1
    header_groups: list[tuple[str, int]] = field(default_factory=list)  # Titles and their spans.
    footnotes: list[str] = field(default_factory=list)

    @property
    def remarks(self) -> list[str]:
        """The footnotes, and why cells are undefined, which a printed page could not show."""
        notes = [cell.note for row in self.rows for cell in row if cell.style == "undefined"]
        parts = (
            re.sub(r"^.*?\d+% of these", "too many of these", part)
            for note in notes
            for part in note.split("; ")
        )
        reasons = list(dict.fromkeys(filter(None, parts)))[:MAX_REASONS]
        return [
            *self.footnotes,
            *([f"undefined ({UNDEFINED}): {'; '.join(reasons)}"] * bool(reasons)),
        ]


def estimate_cell(row: Any, form: Format = points, prefix: str = "", style: str = "") -> Cell:
    estimate, low, high = (getattr(row, prefix + name) for name in ("estimate", "low", "high"))
    if math.isnan(estimate):
        return Cell(form(estimate), note=row.note, style="undefined")
    interval = f"[{form(low)}, {form(high)}]".replace("+", "")
    return Cell(form(estimate), interval, row.note, style)


def grouped(table: pd.DataFrame, *columns: str) -> Iterable[tuple[tuple[Any, ...], list[Any]]]:
    """Rows as named tuples, by key, in the table's own order."""
    groups: dict[tuple[Any, ...], list[Any]] = {}
    for row in table.itertuples():
        groups.setdefault(tuple(getattr(row, column) for column in columns), []).append(row)
    return groups.items()


def key_cells(*names: str) -> list[Cell]:
    return [Cell(name) for name in names]
