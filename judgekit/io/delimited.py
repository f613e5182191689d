"""CSV and TSV, whatever their separator."""

import csv
import io
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from judgekit.errors import InputError
from judgekit.files.opening import MAX_ROW_BYTES, MB, UserFile, too_large
from judgekit.files.spreadsheet import unguarded
from judgekit.io.schema import Schema
from judgekit.io.table import HEADER_SEARCH_ROWS, RawTable, find_header, from_grid

SEPARATORS = (",", "\t", ";", "|")


class _QuotingError(InputError):
    pass


def read_delimited(file: UserFile, schema: Schema) -> Iterator[RawTable]:
    separator = _find_separator(file, schema)
    quotes = separator != "\t" or _is_quoted(file)
    for table in from_grid(numbered_rows(file, separator, quotes), str(file), schema):
        table.frame = table.frame.apply(unguarded) if len(table.frame) else table.frame
        yield table


def numbered_rows(
    file: UserFile, separator: str, quotes: bool = True, skip: int = 0
) -> Iterator[tuple[int, list[str]]]:
    """`skip` lines come before the table."""
    # The default of 128 KB is shorter than a long chain of reasoning.
    csv.field_size_limit(MAX_ROW_BYTES)
    reader = csv.reader(
        islice(file.lines(newline=""), skip, None),
        delimiter=separator,
        quoting=csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    )
    number = skip
    try:
        for number, row in enumerate(reader, skip + 1):
            yield number, row
    except csv.Error as error:
        place = f"{file}, row {number + 1}"
        if "field limit" in str(error):
            remedy = "Or is a quotation mark not closed?"
            raise _QuotingError(too_large(place, MAX_ROW_BYTES, remedy)) from None
        raise _QuotingError(
            f"{place}: a quoted value is not closed properly ({error}). Inside double quotes, a "
            "quotation mark is written twice. Or was the file cut short?"
        ) from None


def _is_quoted(file: UserFile) -> bool:
    """Many programs write TSV with no quoting, so that a quotation mark is only text."""
    doubtful, has_true_line_break = None, False
    try:
        for number, row in numbered_rows(file, "\t"):
            for cell in row:
                if "\n" not in cell and "\r" not in cell:
                    continue
                if _holds_rows(cell, len(row)):
                    doubtful = doubtful or number
                else:
                    has_true_line_break = True
    except _QuotingError:
        return False
    if doubtful and not has_true_line_break:
        raise InputError(
            f"{file}, row {doubtful}: a value begins with a quotation mark, and the lines up to "
            "the next one look like rows of their own. They could be one text or several rows. "
            "Save the table as CSV or JSON Lines, which leave no doubt."
        )
    return True


def _holds_rows(cell: str, width: int) -> bool:
    """Each row that a stray quotation mark swallows brings its tabs. Indenting does not count.

    >>> _holds_rows("Well\\n2\\tfull\\tsix", 3), _holds_rows("if x:\\n\\t\\treturn", 3)
    (True, False)
    """
    first, *later = cell.replace("\r", "\n").split("\n")
    later = [line for line in later if line.strip()] or [""]
    tabs = first.count("\t") + sum(line.lstrip("\t").count("\t") for line in later)
    return tabs > (width - 1) * len(later) / 2


def _find_separator(file: UserFile, schema: Schema) -> str:
    """The separator under which the header makes most sense."""
    start = io.StringIO(file.start_of_text(MB // 8), newline="")
    lines = list(islice(start, HEADER_SEARCH_ROWS))

    def merit(separator: str) -> tuple[int, int, int]:
        rows: list[list[str]] = [[]]
        with suppress(csv.Error):
            rows.extend(csv.reader(lines, delimiter=separator, skipinitialspace=True))
        header = rows[find_header(rows, schema)]
        if not schema.fit(header):  # Then the widest row may be a table within somebody's text.
            return 0, len(rows[1]) if len(rows) > 1 else 0, len(header)
        return schema.fit(header), 0, len(header)

    return max(SEPARATORS, key=merit)
