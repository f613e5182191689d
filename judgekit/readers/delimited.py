"""CSV and TSV, whatever their separator."""

import csv
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from judgekit.errors import InputError
from judgekit.readers.schema import Schema
from judgekit.readers.table import HEADER_SEARCH_ROWS, RawTable, find_header, from_grid
from judgekit.spreadsheet import unguarded

SEPARATORS = (",", "\t", ";", "|")


def read_delimited(path: Path, encoding: str, schema: Schema) -> Iterator[RawTable]:
    # The default of 128 KB is shorter than a long chain of reasoning.
    csv.field_size_limit(2**31 - 1)
    separator = _find_separator(path, encoding, schema)
    quotes = separator != "\t" or _is_quoted(path, encoding)
    for table in from_grid(_rows(path, encoding, separator, quotes), str(path), schema):
        table.frame = table.frame.apply(unguarded) if len(table.frame) else table.frame
        yield table


def _is_quoted(path: Path, encoding: str) -> bool:
    """Many programs write TSV with no quoting, so that a quotation mark is only text."""
    try:
        deque(_rows(path, encoding, "\t", quotes=True), maxlen=0)
    except InputError:
        return False
    return True


def _find_separator(path: Path, encoding: str, schema: Schema) -> str:
    """The separator under which the header makes most sense."""

    def merit(separator: str) -> tuple[int, int]:
        rows: list[list[str]] = [[]]
        with path.open(encoding=encoding, newline="") as file, suppress(csv.Error):
            lines = islice(file, HEADER_SEARCH_ROWS)
            rows.extend(csv.reader(lines, delimiter=separator, skipinitialspace=True))
        header = rows[find_header(rows, schema)]
        return schema.fit(header), len(header)

    return max(SEPARATORS, key=merit)


def _rows(path: Path, encoding: str, separator: str, quotes: bool) -> Iterator[list[str]]:
    with path.open(encoding=encoding, newline="") as file:
        reader = csv.reader(
            file,
            delimiter=separator,
            quoting=csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE,
            skipinitialspace=True,
            strict=True,
        )
        done = 0
        try:
            for row in reader:
                done += 1
                yield row
        except csv.Error as error:
            raise InputError(
                f"{path}, row {done + 1}: a quoted value is not closed properly ({error}). "
                "Inside double quotes, a quotation mark is written twice."
            ) from None
