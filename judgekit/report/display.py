"""A table for people, before it becomes HTML or LaTeX."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, Self

import pandas as pd

from judgekit.calibration.notes import MODEL_MARK, in_general, joined
from judgekit.report.wording import UNDEFINED, and_list, points, says_nothing

MAX_REASONS = 4
Format = Callable[[float], str]
signed_points = partial(points, signed=True)


class Cell(NamedTuple):
    text: str
    detail: str = ""  # Set smaller, under the text.
    note: str = ""
    style: str = ""


@dataclass
class DisplayTable:
    caption: str
    header: list[str]
    rows: Sequence[Sequence[Cell | str]]
    key_columns: int = 1
    header_groups: list[tuple[str, int]] = field(default_factory=list)  # Titles and their spans.
    footnotes: list[str] = field(default_factory=list)
    latex_name: str | None = None

    def saved_as(self, name: str) -> Self:
        """Also written to latex/NAME.tex."""
        return replace(self, latex_name=name)

    @property
    def cells(self) -> list[list[Cell]]:
        return [[Cell(one) if isinstance(one, str) else one for one in row] for row in self.rows]

    @property
    def remarks(self) -> list[str]:
        """The footnotes, and why cells are undefined, which a printed page could not show."""
        notes = [cell.note for row in self.cells for cell in row if cell.style == "undefined"]
        reasons = list(dict.fromkeys(map(in_general, joined(*notes).remarks)))[:MAX_REASONS]
        if not reasons:
            return self.footnotes
        return [*self.footnotes, f"undefined ({UNDEFINED}): {'; '.join(reasons)}"]


def undefined_cell(row: Any) -> Cell:
    return Cell(UNDEFINED, note=joined(*row.remarks), style="undefined")


def estimate_cell(row: Any, form: Format = points, prefix: str = "", style: str = "") -> Cell:
    estimate, low, high = (getattr(row, prefix + name) for name in ("estimate", "low", "high"))
    if math.isnan(estimate):
        return undefined_cell(row)
    interval = f"[{form(low)}, {form(high)}]".replace("+", "")
    if getattr(form, "func", form) is points and says_nothing(low, high):
        interval = "too wide to tell"
    return Cell(form(estimate), interval, row.note, style)


def estimate_cells(rows: Iterable[Any], form: Format = points) -> list[Cell]:
    """Of several estimators, among which the corrected one stands out."""
    styles = {"corrected": "corrected"}
    return [estimate_cell(row, form, style=styles.get(row.estimator, "")) for row in rows]


def grouped(table: pd.DataFrame, *columns: str) -> Iterable[tuple[tuple[Any, ...], list[Any]]]:
    """Rows as named tuples, by key, in the table's own order."""
    groups: dict[tuple[Any, ...], list[Any]] = {}
    for row in table.itertuples():
        groups.setdefault(tuple(getattr(row, column) for column in columns), []).append(row)
    return groups.items()


def footnotes(table: pd.DataFrame, *columns: str) -> list[str]:
    """Each distinct remark once, with the rows that it is about unless it is about all."""
    values = {one: table[one].tolist() for one in columns}
    places: dict[str, list[int]] = {}
    for at, remarks in enumerate(table.remarks):
        for note in remarks:
            if note != MODEL_MARK:  # The banner and the headers say so.
                places.setdefault(note, []).append(at)
    found_notes = []
    for note, found in places.items():
        named = {one: list(dict.fromkeys(values[one][at] for at in found)) for one in columns}
        subjects = [and_list(own) for one, own in named.items() if len(own) < len(set(values[one]))]
        found_notes.append(f"for {', '.join(subjects)}: {note}" if subjects else note)
    return found_notes
