"""Tables for people.

A table is described once, by its caption and its `Column`s. `described` fills that description from
a data frame, which gives a `DisplayTable`. The page, the LaTeX files and the terminal show that.
"""

import math
import textwrap
from collections import namedtuple
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache, partial
from itertools import groupby, pairwise
from typing import Any, NamedTuple, Self

import pandas as pd

from judgekit.calibration.notes import MODEL_MARK, in_general, joined
from judgekit.report.wording import UNDEFINED, aligned, and_list, points, says_nothing

MAX_REASONS = 4
Format = Callable[[float], str]
signed_points = partial(points, signed=True)

# The widths of characters in ems, rounded up from TeX's Computer Modern at 8 points.
_WIDTHS = {
    "ijl.,:;!'[]|": 0.3,
    " -_f": 0.39,
    "Irst()": 0.43,
    "0123456789acegoz/*?$\N{EN DASH}": 0.535,
    "bdhknpquvxy": 0.6,
    "MW\N{EM DASH}\N{HORIZONTAL ELLIPSIS}": 1.25,
    "m%#": 0.9,
}
_WIDTH_OF = {char: width for chars, width in _WIDTHS.items() for char in chars}
_OTHER_WIDTH, _WIDTH_BEYOND_ALPHABETS, _BETWEEN_COLUMNS = 0.83, 1.1, 0.75
# On paper, a cell's lines have at most this many characters, and a heading's as few as its words.
_LINE, _HEADING_LINE = 26, 10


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
    def is_empty(self) -> bool:
        """Whether it has no rows, or only undefined values and their counts of 0."""
        undefined = zeros = False
        for row in self.rows:
            for one in row[self.key_columns :]:
                text, _, _, style = Cell(one) if isinstance(one, str) else one
                if style == "undefined" or text == UNDEFINED:
                    undefined = True
                elif text == "0":
                    zeros = True
                elif text:
                    return False
        return undefined or not zeros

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

    def width(self, break_words: bool = False) -> float:
        """Its width on paper in ems, if it is not divided."""
        return sum(self._in_lines(_LINE, break_words)._widths())

    def for_paper(self, ems: float, break_words: bool = False, names: float = 1) -> list[Self]:
        """The table with its long texts in lines, in as many parts as it takes to be `ems` wide.

        Paper cannot scroll, and smaller type could not be read. So each part has the key columns
        and an even share of the others.

        Args:
            break_words: Whether a word may be broken if it is longer than a whole line.
            names: How much wider than in TeX's type the headings and the rows' names are set.
        """
        keys = self.key_columns
        line = _LINE
        table = self._in_lines(line, break_words)
        # Where the names of a row are long or many, they must leave room for a column of figures.
        while break_words and line > 4 and table._widest_part() > ems:
            line -= 2
            table = self._in_lines(line, break_words)
        widths, others = table._widths(names), range(keys, len(self.header))
        for count in range(1, len(others) + 1):
            ends = [math.ceil(len(others) * part / count) for part in range(count + 1)]
            parts = [[*range(keys), *others[start:end]] for start, end in pairwise(ends)]
            if count == len(others) or all(sum(widths[at] for at in x) <= ems for x in parts):
                return [table] if count == 1 else [table._with_columns(part) for part in parts]
        return [table]

    def _in_lines(self, line: int, break_words: bool) -> Self:
        """The same with line breaks in the texts that have over `line` characters."""

        def broken(cell: Cell) -> Cell:
            if len(cell.text) <= line and len(cell.detail) <= line:
                return cell
            text, detail = (_lines(one, line, line, break_words) for one in cell[:2])
            return cell._replace(text=text, detail=detail)

        def heading(text: str) -> str:
            return _lines(text, min(line, _HEADING_LINE), line, break_words)

        return replace(
            self,
            header=list(map(heading, self.header)),
            header_groups=[(_lines(x, line, line, break_words), n) for x, n in self.header_groups],
            rows=[list(map(broken, row)) for row in self.cells],
        )

    @property
    def groups(self) -> list[str]:
        """For each column, the heading of its group, which may be empty."""
        titles = [title for title, span in self.header_groups for _ in range(span)]
        return titles or [""] * len(self.header)

    def _widths(self, names: float = 1) -> list[float]:
        """Each column's width in ems. Any column may be the only one of its group in a part."""
        widths, cells = [], self.cells
        for at, headings in enumerate(zip(self.header, self.groups, strict=True)):
            body = max((_width(text) for row in cells for text in row[at][:2]), default=0)
            body *= names if at < self.key_columns else 1
            widths.append(max(body, names * max(map(_width, headings))) + _BETWEEN_COLUMNS)
        return widths

    def _widest_part(self) -> float:
        """The width of the key columns with the widest of the others."""
        widths = self._widths()
        return sum(widths[: self.key_columns]) + max(widths[self.key_columns :], default=0)

    def _with_columns(self, columns: list[int]) -> Self:
        return replace(
            self,
            header=[self.header[at] for at in columns],
            header_groups=_spans([self.groups[at] for at in columns]),
            rows=[[row[at] for at in columns] for row in self.rows],
        )


def _spans(groups: list[str]) -> list[tuple[str, int]]:
    """Each run of columns in one group, with its length. Nothing if no column has a group."""
    return [(title, len(list(run))) for title, run in groupby(groups)] if any(groups) else []


@lru_cache(maxsize=2**12)
def _lines(text: str, aim: int, most: int, break_words: bool) -> str:
    """The text in lines of `aim` characters. Only a word of over `most` may be broken."""
    lines = []
    for given in text.splitlines():
        for line in textwrap.wrap(given, aim, break_long_words=False, break_on_hyphens=False):
            lines += textwrap.wrap(line, most) if break_words else [line]
    return "\n".join(lines)


@lru_cache(maxsize=2**14)
def _width(text: str) -> float:
    """The width of the text's longest line, in ems."""

    def of(char: str) -> float:
        return _WIDTH_OF.get(char, _OTHER_WIDTH if char < "\u2e80" else _WIDTH_BEYOND_ALPHABETS)

    return max(sum(map(of, line)) for line in text.split("\n"))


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
    header = [*keys, *(column.heading for column in columns)]
    return DisplayTable(caption, header, rows, len(keys), _spans(groups), list(remarks))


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
