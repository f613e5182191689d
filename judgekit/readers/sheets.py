"""Excel workbooks."""

import io
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from judgekit.errors import InputError, listed, quoted
from judgekit.readers.schema import Schema, plain_name
from judgekit.readers.table import HEADER_SEARCH_ROWS, RawTable, from_grid

Grid = list[list[Any]]


def read_workbook(path: Path, schema: Schema) -> Iterator[RawTable]:
    sheets = _load(path, computed=True)
    name = _choose_sheet(sheets, path, schema)
    source = f"{path}, sheet {quoted(name)}"
    # A formula that no spreadsheet has yet computed would pass for a blank.
    if any(cell is None for row in sheets[name] for cell in row):
        written = _load(path, computed=False)[name]
        for number, (row, formulas) in enumerate(zip(sheets[name], written, strict=True), 1):
            for value, formula in zip(row, formulas, strict=True):
                if value is None and formula is not None:
                    raise InputError(
                        f"{source}, row {number}: the formula {quoted(formula)} has no saved "
                        "value. Open the file in a spreadsheet and save it again."
                    )
    width = max(map(len, sheets[name]), default=0)
    return from_grid((row + [None] * (width - len(row)) for row in sheets[name]), source, schema)


def _load(path: Path, computed: bool) -> dict[str, Grid]:
    import openpyxl

    content = io.BytesIO(path.read_bytes())
    try:
        # openpyxl warns about styles and extensions that it drops, none of which hold data.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            book = openpyxl.load_workbook(content, read_only=True, data_only=computed)
            sheets = {}
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # Some programs record a wrong size, which hides rows.
                sheets[sheet.title] = [[_value(cell) for cell in row] for row in sheet.iter_rows()]
    except Exception as error:  # A damaged archive surfaces as almost any exception.
        raise InputError(f"{path} is not a readable .xlsx workbook ({error}).") from None
    return sheets


def _value(cell: Any) -> Any:
    if cell.value is None and cell.data_type == "str":
        return ""  # A formula whose computed value is empty text.
    digits = cell.number_format or ""
    if type(cell.value) is int and len(digits) > 1 and set(digits) == {"0"}:
        return str(cell.value).zfill(len(digits))  # The 007 that the user sees.
    return cell.value


def _choose_sheet(sheets: dict[str, Grid], path: Path, schema: Schema) -> str:
    if not sheets:
        raise InputError(f"{path} has no sheets.")
    fits = {
        name: max(map(schema.fit, rows[:HEADER_SEARCH_ROWS]), default=-1)
        for name, rows in sheets.items()
    }
    complete = [name for name, fit in fits.items() if fit == len(schema.needed)]
    named = [name for name in complete if plain_name(name) == schema.table]
    if len(complete) > 1 and not named:
        raise InputError(
            f"{path}: the sheets {listed(complete)} could each be the {schema.table} table. "
            f"Name the right one {quoted(schema.table)}, or put all rows on one sheet."
        )
    return named[0] if named else max(fits, key=fits.__getitem__)
