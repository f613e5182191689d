"""JSON and JSON Lines, told apart by content because people mix up their endings."""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain
from typing import Any

import pandas as pd

from judgekit.errors import InputError, listed, quoted
from judgekit.readers.json_stream import JsonStream, Value
from judgekit.readers.opening import MAX_ROW_BYTES, MAX_WHOLE_BYTES, UserFile, too_large
from judgekit.readers.schema import Schema, plain_name
from judgekit.readers.table import RawTable, chunked, from_frame


def read_json(file: UserFile, schema: Schema) -> Iterator[RawTable]:
    with file.text() as text:
        stream = JsonStream(text, str(file))
        if not (opening := stream.next_character()):
            raise InputError(f"{file} is empty.")
        if opening == "[":
            yield from _tables(stream.items(MAX_ROW_BYTES), "record", file, schema)
            return
        first = stream.value(MAX_WHOLE_BYTES)
        if stream.next_character():
            later = (stream.value(MAX_ROW_BYTES) for _ in iter(stream.next_character, ""))
            yield from _tables(chain([first], later), "line", file, schema)
        else:
            records = _records(first.content, file, schema)
            values = (Value(first.line, record, len(str(record))) for record in records)
            yield from _tables(values, "record", file, schema)


def _tables(
    values: Iterable[Value], row_word: str, file: UserFile, schema: Schema
) -> Iterator[RawTable]:
    spelling: dict[str, str] = {}
    first_spelling = cache(lambda key: spelling.setdefault(plain_name(key), key))
    columns: dict[str, list[Any]] = {}
    for chunk in chunked(enumerate(values, 1), lambda pair: pair[1].size):
        numbers = [value.line if row_word == "line" else count for count, value in chunk]
        # A key that all of one chunk leaves out is blank there, as it is in any other record.
        columns = {key: [None] * len(chunk) for key in columns}
        for position, (_, (_, record, size)) in enumerate(chunk):
            if size > MAX_ROW_BYTES:
                raise too_large(f"{file}, {row_word} {numbers[position]}", MAX_ROW_BYTES)
            if not isinstance(record, dict):
                raise InputError(
                    f"{file}, {row_word} {numbers[position]}: expected an object with the keys "
                    f"{listed(schema.needed)}, but found {quoted(record)}."
                )
            # Records may spell a key differently. Two spellings in one record stay two columns.
            keys = list(map(first_spelling, record))
            names = keys if len(set(keys)) == len(keys) else record
            for key, value in zip(names, record.values(), strict=True):
                if key not in columns:
                    columns[key] = [None] * len(chunk)
                columns[key][position] = value
        cells = columns if chunk else {name: [] for name in schema.needed}
        frame = pd.DataFrame(cells, index=numbers, dtype=object)
        yield from_frame(frame, str(file), schema, row_word)


def _records(document: Any, file: UserFile, schema: Schema) -> list[Any]:
    """The rows of a lone document: itself, a wrapped list, or one of pandas' layouts."""
    if not isinstance(document, dict):
        return [document]
    values = list(document.values())
    if values and all(isinstance(value, dict) for value in values):
        if not schema.fit(list(document)):
            return values
        return pd.DataFrame(document, dtype=object).to_dict("records")
    try:
        if schema.fit(list(document)):
            by_column = all(isinstance(value, list) for value in values)
            rows = zip(*values, strict=True) if by_column else [values]
            return [dict(zip(document, row, strict=True)) for row in rows]
        if {"columns", "data"} <= document.keys():
            names = [str(name) for name in document["columns"]]
            return [dict(zip(names, row, strict=True)) for row in document["data"]]
    except (TypeError, ValueError):
        raise InputError(f"{file}: its columns do not all have the same length.") from None
    lists = {key: value for key, value in document.items() if isinstance(value, list) and value}
    tables = {key: value for key, value in lists.items() if isinstance(value[0], dict)}
    if schema.table in tables:
        return tables[schema.table]
    if len(tables) > 1:
        raise InputError(
            f"{file}: {listed(tables)} could each be the {schema.table} table. "
            f"Name the right one {quoted(schema.table)}."
        )
    return next(iter(tables.values()), [document])
