"""Excel workbooks, row by row. Cells that only have a format take no room.

openpyxl reads them, because python-calamine gives a blank for an error or a formula that was never
computed, drops the zeros of a formatted 007, and refuses a sheet with one far-off cell.
"""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import takewhile
from typing import IO, Any
from zipfile import ZipFile

from judgekit.errors import InputError, listed, quoted
from judgekit.files.opening import MAX_ROW_BYTES, MB, UserFile, too_large
from judgekit.io.schema import Schema, plain_name
from judgekit.io.table import HEADER_SEARCH_ROWS, RawTable, characters_in, from_grid

# The texts of all its sheets are held in memory together.
MAX_WORKBOOK_BYTES = 512 * MB
# A workbook holds a character that XML cannot, such as a carriage return, as _x000D_, and openpyxl
# leaves that as it is. Other codes are the user's own text, as in the id tile_x1024_y0512.
_ESCAPE = re.compile(r"_x((?i:00[01][0-9A-F]|005F|007F|FFF[EF]|D[89A-F][0-9A-F]{2}))_")

Rows = Iterator[tuple[int, list[Any]]]


def read_workbook(file: UserFile, schema: Schema) -> Iterator[RawTable]:
    """The sheet that fits the schema, in chunks."""
    with file.seekable() as stream:
        computed = load_workbook(stream, file, computed=True)
        tops = {sheet.title: _top(sheet, file) for sheet in computed.worksheets}
        name = _choose_sheet(tops, file, schema)
        source, width = f"{file}, sheet {quoted(name)}", max(map(len, tops[name]), default=0)
        written = load_workbook(stream, file, computed=False)
        rows = _checked(computed[name], written[name], width, file, source)
        yield from from_grid(rows, source, schema)


def load_workbook(stream: IO[bytes], file: UserFile, computed: bool) -> Any:
    """An openpyxl workbook, with the formulas' saved values if `computed`, or else their text."""
    import openpyxl

    with _reading(file):
        size = sum(member.file_size for member in ZipFile(stream).infolist())
    if size > MAX_WORKBOOK_BYTES:
        raise too_large(f"{file}, once unpacked", MAX_WORKBOOK_BYTES, "Save it as CSV or Parquet.")
    with _reading(file):
        return openpyxl.load_workbook(stream, read_only=True, data_only=computed)


def rows_of(sheet: Any, file: UserFile, width: int | None = None) -> Rows:
    """The values of the rows that have cells, up to `width` of them."""
    sheet.reset_dimensions()  # Some programs record a wrong size, which hides rows.
    present = (pair for pair in enumerate(sheet.iter_rows(), 1) if pair[1])
    while True:
        with _reading(file):
            number, cells = next(present, (0, ()))
        if not number:
            return
        yield number, [_value(cell) for cell in cells[:width]]


@contextmanager
def _reading(file: UserFile) -> Iterator[None]:
    try:
        # openpyxl warns about styles and extensions that it drops, none of which hold data.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            yield
    except MemoryError:
        raise
    except Exception as error:  # A damaged archive surfaces as almost any exception.
        raise InputError(f"{file} is not a readable .xlsx workbook ({error}).") from None


def _top(sheet: Any, file: UserFile) -> list[list[Any]]:
    """The rows among which the header is, without the blanks at their ends."""
    top = []
    for _, row in takewhile(lambda pair: pair[0] <= HEADER_SEARCH_ROWS, rows_of(sheet, file)):
        while row and row[-1] is None:
            row.pop()
        top.append(row)
    return top


def _checked(computed: Any, written: Any, width: int, file: UserFile, source: str) -> Rows:
    """The sheet's rows, refusing one that is too large or has a formula without a value."""
    pairs = zip(rows_of(computed, file, width), rows_of(written, file, width), strict=True)
    for (number, row), (_, formulas) in pairs:
        if characters_in(row) > MAX_ROW_BYTES:
            raise too_large(f"{source}, row {number}", MAX_ROW_BYTES)
        for value, formula in zip(row, formulas, strict=True):
            # A formula that no spreadsheet has yet computed would pass for a blank.
            if value is None and formula is not None:
                raise InputError(
                    f"{source}, row {number}: the formula {quoted(formula)} has no saved "
                    "value. Open the file in a spreadsheet and save it again."
                )
        yield number, row + [None] * (width - len(row))


def _value(cell: Any) -> Any:
    if cell.value is None:
        return "" if cell.data_type == "str" else None  # A formula whose value is empty text.
    if isinstance(cell.value, str):
        return _unescaped(cell.value)
    digits = cell.number_format or ""
    if type(cell.value) is int and len(digits) > 1 and set(digits) == {"0"}:
        return str(cell.value).zfill(len(digits))  # The 007 that the user sees.
    return cell.value


def _unescaped(text: str) -> str:
    """The text that a spreadsheet shows for a cell.

    >>> _unescaped("a_x000D_b _x005F_x000D_ _xD83D__xDE00_")
    'a\\rb _x000D_ 😀'
    """
    if "_x" not in text:
        return text
    decoded = _ESCAPE.sub(lambda code: chr(int(code[1], 16)), text)
    # The codes are units of UTF-16, so two of them may make one character.
    return decoded.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _choose_sheet(tops: dict[str, list[list[Any]]], file: UserFile, schema: Schema) -> str:
    """The sheet whose header fits best. Of several that fit, one must be named for the table."""
    if not tops:
        raise InputError(f"{file} has no sheets.")
    fits = {name: max(map(schema.fit, rows), default=-1) for name, rows in tops.items()}
    complete = [name for name, fit in fits.items() if fit >= schema.perfect_fit]
    named = [name for name in complete if plain_name(name) == schema.table]
    if len(complete) > 1 and not named:
        raise InputError(
            f"{file}: the sheets {listed(complete)} could each be the {schema.table} table. "
            f"Name the right one {quoted(schema.table)}, or put all rows on one sheet."
        )
    return named[0] if named else max(fits, key=fits.__getitem__)
