"""Open a DataFrame, or a file of any supported format, as a `RawTable`.

A file's format is told by its content. CSV and TSV are read here, whatever their separator.
"""

import csv
import io
import os
import sys
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import TypeAlias

import pandas as pd

from judgekit.cells import as_key
from judgekit.errors import InputError, listed, quoted, warn
from judgekit.files.opening import (
    MAX_FILE_BYTES,
    MAX_ROW_BYTES,
    MB,
    PARQUET_MARK,
    ZIP_MARK,
    UserFile,
    too_large,
    with_encoding,
)
from judgekit.files.spreadsheet import unguarded
from judgekit.io.schema import WIDE, Schema
from judgekit.io.table import HEADER_SEARCH_ROWS, RawTable, find_header, from_frame, from_grid

TableLike: TypeAlias = pd.DataFrame | str | os.PathLike[str]
Encodings: TypeAlias = str | Mapping[str, str] | None

SEPARATORS = (",", "\t", ";", "|")
# The first line of a file from `judgekit generate --shard`.
SHARD_HEADER = b'{"judgekit_shard": 1}\n'


def with_encodings(
    sources: Mapping[str, TableLike | None], encodings: Encodings
) -> dict[str, TableLike | None]:
    """The sources with their encodings: one for all text files, or a mapping by table."""
    if not isinstance(encodings, Mapping):
        texts = [name for name, one in sources.items() if encodings and _is_text_file(one)]
        encodings = dict.fromkeys(texts or ["outputs"], encodings) if encodings else {}
    for name in encodings:
        if name not in sources:
            raise InputError(
                f"There is no table {quoted(name)} to give an encoding. Use {listed(sources)}."
            )
        if sources[name] is None:
            warn([f"--encoding has no effect on the {name} table, which is not being read."])
    given = {name: one for name, one in sources.items() if one is not None}
    return dict(sources) | {name: with_encoding(given[name], encodings.get(name)) for name in given}


def _is_text_file(source: TableLike | None) -> bool:
    return isinstance(source, str | os.PathLike) and UserFile.of(source).is_text


def open_table(source: TableLike, schema: Schema) -> RawTable:
    """Read a whole table at once."""
    return joined(stream_table(source, schema))


def joined(chunks: Iterable[RawTable]) -> RawTable:
    """One table from its chunks."""
    table, *rest = chunks
    if rest:
        table.frame = pd.concat([table.frame, *(chunk.frame for chunk in rest)])
        for chunk in rest:
            table.headers |= chunk.headers
    return table


def stream_table(source: TableLike, schema: Schema) -> Iterator[RawTable]:
    """The table's known columns in long form, without empty rows, in one or more chunks."""
    if isinstance(source, pd.DataFrame):
        name = f"The {schema.table} table"
        frame = _with_named_index(source)
        # After a filter or a sort, a row's index is no longer its position.
        is_in_order = frame.index.equals(pd.RangeIndex(len(frame)))
        table = from_frame(frame, name, schema, "row" if is_in_order else "pandas index")
        _say_who_the_raters_are(table, schema)
        yield _tidied(table, schema)
    elif isinstance(source, str | os.PathLike):
        file = UserFile.of(source)
        try:
            for number, chunk in enumerate(_read_file(file, schema)):
                if number == 0:
                    chunk.warnings += file.warnings
                    _say_who_the_raters_are(chunk, schema)
                yield _tidied(chunk, schema)
        except MemoryError:
            raise InputError(f"Reading {file} passed this machine's limit of memory.") from None
    else:
        raise InputError(
            f"{schema.table} must be a DataFrame or a path, not {type(source).__name__}."
        )


def _say_who_the_raters_are(table: RawTable, schema: Schema) -> None:
    """Print the columns taken for raters. A warning would put their names into the report."""
    names = [header for column, header in table.headers.items() if column.startswith(WIDE)]
    if names and not schema.rater_columns:
        print(f"{table.source}: taking {listed(names, 100)} for {schema.rater}s.", file=sys.stderr)


def _tidied(table: RawTable, schema: Schema) -> RawTable:
    """Drop empty rows, refuse a row without its key, and turn a wide table into long form."""
    if not schema.has_key and ("id" not in table.frame or schema.key != "id"):
        return table.part(table.has_any(table.frame))
    table.frame = table.frame.assign(**{schema.key: as_key(table.frame[schema.key])})
    no_id = (table.frame[schema.key] == "").to_numpy()
    if no_id.any():
        empty = no_id.copy()
        for column in table.frame:
            empty[no_id] &= (as_key(table.frame[column][no_id]) == "").to_numpy()
        table.refuse(no_id & ~empty, schema.key, "is blank.")
        table.frame = table.frame[~empty]
    raters = [column for column in table.frame if column.startswith(WIDE)]
    if raters and schema.rater:
        shared, parts = table.frame.drop(columns=raters), []
        for column in raters:
            labels = as_key(table.frame[column]).array
            own = shared.assign(**{schema.rater: table.headers[column]}, label=labels)
            parts.append(own[labels != ""])  # An empty cell means that this rater was not asked.
        table.frame = pd.concat(parts)
        if schema.rater_columns:
            table.named_by = schema.rater
        else:
            table.wide_by = schema.rater
        table.headers |= {schema.rater: schema.rater, "label": "label"}
    return table


def _with_named_index(frame: pd.DataFrame) -> pd.DataFrame:
    """A named index is a column like any other."""
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return frame.reset_index(level=levels) if levels else frame


def _read_file(file: UserFile, schema: Schema) -> Iterator[RawTable]:
    """Choose the reader by the file's first bytes. Each is imported only when it is needed."""
    start = file.start(4)
    if file.path.stat().st_size > MAX_FILE_BYTES:
        raise too_large(str(file), MAX_FILE_BYTES, "Give `length` in place of the text columns.")
    if start == b"\xd0\xcf\x11\xe0":
        raise InputError(
            f"{file} is an .xls or a locked workbook. Save it as CSV, TSV, JSON, Parquet or .xlsx."
        )
    if start == ZIP_MARK:
        from judgekit.io.sheets import read_workbook

        return read_workbook(file, schema)
    if start == PARQUET_MARK:
        from judgekit.io.parquet import read_parquet

        return read_parquet(file, schema)
    if file.is_json:
        from judgekit.io.jsonfiles import read_json

        return read_json(file, schema)
    return _read_delimited(file, schema)


def is_shard_file(source: object) -> bool:
    """Whether this is a file from `judgekit generate --shard`, and so is no table."""
    if not isinstance(source, str | os.PathLike) or not (file := UserFile.of(source)).is_regular:
        return False
    return (
        file.start(100).removeprefix(BOM_UTF8).partition(b"\n")[0].strip() == SHARD_HEADER.strip()
    )


class _QuotingError(InputError):
    """A quoted value is not closed, which in TSV may only mean that nothing is quoted."""

    pass


def _read_delimited(file: UserFile, schema: Schema) -> Iterator[RawTable]:
    separator = _find_separator(file, schema)
    quotes = separator != "\t" or _is_quoted(file)
    for table in from_grid(numbered_rows(file, separator, quotes), str(file), schema):
        table.frame = table.frame.apply(unguarded) if len(table.frame) else table.frame
        yield table


def numbered_rows(
    file: UserFile, separator: str, quotes: bool = True, skip: int = 0
) -> Iterator[tuple[int, list[str]]]:
    """The rows of a delimited file with their numbers, after its first `skip` lines."""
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
