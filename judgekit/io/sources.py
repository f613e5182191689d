"""Open a DataFrame, or a file of any supported format."""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import TypeAlias

import pandas as pd

from judgekit.cells import as_key
from judgekit.errors import InputError, listed, quoted, warn
from judgekit.files.opening import (
    MAX_FILE_BYTES,
    PARQUET_MARK,
    ZIP_MARK,
    UserFile,
    too_large,
    with_encoding,
)
from judgekit.io.delimited import read_delimited
from judgekit.io.jsonfiles import read_json
from judgekit.io.parquet import read_parquet
from judgekit.io.schema import WIDE, Schema
from judgekit.io.sheets import read_workbook
from judgekit.io.table import RawTable, from_frame

TableLike: TypeAlias = pd.DataFrame | str | os.PathLike[str]
Encodings: TypeAlias = str | Mapping[str, str] | None


def with_encodings(
    sources: Mapping[str, TableLike | None], encodings: Encodings
) -> dict[str, TableLike | None]:
    """One encoding is for all the tables that are text files. A mapping gives it by table."""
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
    """The whole of `stream_table`."""
    return joined(stream_table(source, schema))


def joined(chunks: Iterable[RawTable]) -> RawTable:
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
        table = from_frame(_with_named_index(source), name, schema, "row")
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
    """In the terminal alone: a warning would also put the annotators' names into the report."""
    names = [header for column, header in table.headers.items() if column.startswith(WIDE)]
    if names and not schema.rater_columns:
        print(f"{table.source}: taking {listed(names, 100)} for {schema.rater}s.", file=sys.stderr)


def _tidied(table: RawTable, schema: Schema) -> RawTable:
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
    start = file.start(4)
    if file.path.stat().st_size > MAX_FILE_BYTES:
        raise too_large(str(file), MAX_FILE_BYTES, "Give `length` in place of the text columns.")
    if start == b"\xd0\xcf\x11\xe0":
        raise InputError(
            f"{file} is an .xls or a locked workbook. Save it as CSV, TSV, JSON, Parquet or .xlsx."
        )
    if start == ZIP_MARK:
        return read_workbook(file, schema)
    if start == PARQUET_MARK:
        return read_parquet(file, schema)
    if file.is_json:
        return read_json(file, schema)
    return read_delimited(file, schema)
