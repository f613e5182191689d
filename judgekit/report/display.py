"""Tables for people.

A table is described once, by its caption and its `Column`s. `described` fills that description from
a data frame, which gives a `DisplayTable`. The page, the LaTeX files and the terminal show that.
"""

import math
from collections import namedtuple
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import groupby
from typing import Any, NamedTuple, Self

import pandas as pd

from judgekit.calibration.notes import MODEL_MARK, in_general, joined
from judgekit.report.wording import UNDEFINED, aligned, and_list, points, says_nothing

MAX_REASONS = 4
Format = Callable[[float], str]
signed_points = partial(points, signed=True)


class Cell(NamedTuple):
    """One cell of a table.

    Attributes:
        detail: Stands under the text in smaller type, as an interval does.
        note: Appears when the reader points at the cell.
        style: Its class in report.css.
    """

    text: str
    detail: str = ""
    note: str = ""
    style: str = ""


@dataclass
class DisplayTable:
    """A table whose cells are formatted.

    Attributes:
        key_columns: How many of the first columns name a row.
        header_groups: Headings above the header, each with the number of columns that it spans.
        latex_name: If given, the table is also written to latex/NAME.tex.
    """

    caption: str
    header: list[str]
    rows: Sequence[Sequence[Cell | str]]
    key_columns: int = 1
    header_groups: list[tuple[str, int]] = field(default_factory=list)
    footnotes: list[str] = field(default_factory=list)
    latex_name: str | None = None

    def saved_as(self, name: str) -> Self:
        """Also written to latex/NAME.tex."""
        return replace(self, latex_name=name)

    @property
    def cells(self) -> list[list[Cell]]:
        """The rows, with each plain string made a `Cell`."""
        return [[Cell(one) if isinstance(one, str) else one for one in row] for row in self.rows]

    @property
    def remarks(self) -> list[str]:
        """The footnotes, and why cells are undefined, which a printed page could not show."""
        notes = [cell.note for row in self.cells for cell in row if cell.style == "undefined"]
        reasons = list(dict.fromkeys(map(in_general, joined(*notes).remarks)))[:MAX_REASONS]
        if not reasons:
            return self.footnotes
        return [*self.footnotes, f"undefined ({UNDEFINED}): {'; '.join(reasons)}"]

    def as_text(self) -> str:
        """The table for a terminal, with only the main text of each cell."""
        return aligned([self.header, *([cell.text for cell in row] for row in self.cells)])


def undefined_cell(row: Any) -> Cell:
    """A dash, with the row's reason as its note."""
    return Cell(UNDEFINED, note=joined(*row.remarks), style="undefined")


def estimate_cell(row: Any, form: Format = points, prefix: str = "", style: str = "") -> Cell:
    """A row's `estimate` above its interval from `low` to `high`. The names may have a prefix."""
    estimate, low, high = (getattr(row, prefix + name) for name in ("estimate", "low", "high"))
    if math.isnan(estimate):
        return undefined_cell(row)
    interval = f"[{form(low)}, {form(high)}]".replace("+", "")
    if getattr(form, "func", form) is points and says_nothing(low, high):
        interval = "too wide to tell"
    return Cell(form(estimate), interval, row.note, style)


def estimate(form: Format = points, style: str = "") -> Callable[[Any], Cell]:
    """The source of a column that shows an estimate with its interval."""
    return partial(estimate_cell, form=form, style=style)


class Column:
    """One column of a table's description.

    Args:
        heading: What stands above it.
        source: The name of the field that it shows, or a function from a row to a cell.
        form: Turns the field's value into text.
        group: A heading above several neighbouring columns.
        where: If a line is made of several rows, the values that pick this column's row. The
            column shows the first row that has them, and is empty if none does.
    """

    def __init__(
        self,
        heading: str,
        source: str | Callable[[Any], Cell | str],
        form: Callable[[Any], str] = str,
        group: str = "",
        **where: Any,
    ) -> None:
        self.heading, self.group, self.where = heading, group, where
        self._source, self._form = source, form

    def cell(self, line: Sequence[Any]) -> Cell | str:
        """This column's cell in the line that is made of these rows."""
        for row in line:
            if all(getattr(row, name) == value for name, value in self.where.items()):
                if isinstance(self._source, str):
                    return self._form(getattr(row, self._source))
                return self._source(row)
        return ""


def described(
    data: pd.DataFrame,
    caption: str,
    keys: Mapping[str, str],
    columns: Sequence[Column],
    remarks: Sequence[str] = (),
    line_by: Sequence[str] = (),
) -> DisplayTable:
    """Make a table for people from a result table and its description.

    Args:
        data: Each row makes a line. If columns pick their rows, those with the same keys do.
        caption: What the table shows.
        keys: The headings of the columns that name a line, each with its field.
        columns: The other columns.
        remarks: The footnotes.
        line_by: The fields that tell lines apart, if two could be shown with the same keys.

    >>> data = pd.DataFrame({"method": "a", "judge": ["x", "y"], "rate": [0.1, 0.25]})
    >>> columns = [Column(f"By {name}", "rate", points, judge=name) for name in "yx"]
    >>> print(described(data, "Rates.", {"Method": "method"}, columns).as_text())
    Method  By y  By x
    a       25.0  10.0
    """
    if any(column.where for column in columns):
        lines = [line for _, line in grouped(data, *(line_by or keys.values()))]
    else:
        lines = [[row] for row in named_rows(data)]
    rows = []
    for line in lines:
        names = [getattr(line[0], name) for name in keys.values()]
        rows.append([*names, *(column.cell(line) for column in columns)])
    groups = [""] * len(keys) + [column.group for column in columns]
    spans = [(title, len(list(run))) for title, run in groupby(groups)] if any(groups) else []
    header = [*keys, *(column.heading for column in columns)]
    return DisplayTable(caption, header, rows, len(keys), spans, list(remarks))


def named_rows(table: pd.DataFrame) -> list[Any]:
    """The rows as named tuples. On small tables this is many times as quick as `itertuples`."""
    return list(map(_row_type(*table.columns)._make, table.to_numpy(dtype=object).tolist()))


@cache
def _row_type(*fields: str) -> Any:
    return namedtuple("Row", fields, rename=True)


def grouped(table: pd.DataFrame, *columns: str) -> Iterable[tuple[tuple[Any, ...], list[Any]]]:
    """Rows as named tuples, by key, in the table's own order."""
    groups: dict[tuple[Any, ...], list[Any]] = {}
    for row in named_rows(table):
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
