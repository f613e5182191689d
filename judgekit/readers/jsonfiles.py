"""JSON and JSON Lines, told apart by content because people mix up their endings."""

import json
import re
from collections.abc import Iterator
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from judgekit.errors import InputError, listed, quoted
from judgekit.readers.schema import Schema, plain_name
from judgekit.readers.table import RawTable, chunked, from_frame

_SPACE = re.compile(r"[\s\ufeff]*")


def read_json(path: Path, encoding: str, schema: Schema) -> Iterator[RawTable]:
    if _is_one_record_a_line(path, encoding):
        with path.open(encoding=encoding) as file:
            first = 1
            for lines in chunked(file, len):
                if documents := list(_documents("".join(lines), path, first)):
                    yield _table(documents, "line", path, schema)
                first += len(lines)
        return
    documents = list(_documents(path.read_text(encoding), path))
    if not documents:
        raise InputError(f"{path} is empty.")
    if len(documents) > 1:
        yield _table(documents, "line", path, schema)
    else:
        yield _table(
            list(enumerate(_records(documents[0][1], path, schema), 1)), "record", path, schema
        )


def _is_one_record_a_line(path: Path, encoding: str) -> bool:
    with path.open(encoding=encoding) as file:
        lines = list(islice(filter(str.strip, file), 2))
    try:
        return len(lines) == 2 and all(isinstance(json.loads(line), dict) for line in lines)
    except (RecursionError, ValueError):
        return False


def _table(documents: list[tuple[int, Any]], row_word: str, path: Path, schema: Schema) -> RawTable:
    spelling: dict[str, str] = {}
    first_spelling = cache(lambda key: spelling.setdefault(plain_name(key), key))
    columns: dict[str, list[Any]] = {}
    for position, (number, record) in enumerate(documents):
        if not isinstance(record, dict):
            raise InputError(
                f"{path}, {row_word} {number}: expected an object with the keys "
                f"{listed(schema.needed)}, but found {quoted(record)}."
            )
        # Records may spell a key differently. Two spellings in one record stay two columns.
        keys = list(map(first_spelling, record))
        for key, value in zip(
            keys if len(set(keys)) == len(keys) else record, record.values(), strict=True
        ):
            if key not in columns:
                columns[key] = [None] * len(documents)
            columns[key][position] = value
    frame = pd.DataFrame(
        columns or {name: [] for name in schema.needed if not documents},
        index=[number for number, _ in documents],
        dtype=object,
    )
    return from_frame(frame, str(path), schema, row_word)


def _documents(text: str, path: Path, first_line: int = 1) -> Iterator[tuple[int, Any]]:
    """Each top-level value, with the line on which it starts."""
    decoder = json.JSONDecoder(strict=False)
    line, counted, end = first_line, 0, 0
    while (space := _SPACE.match(text, end)) and (start := space.end()) < len(text):
        line, counted = line + text.count("\n", counted, start), start
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            failed = first_line + error.lineno - 1
            begun = f" in the value that begins on line {line}" if failed > line else ""
            raise InputError(
                f"{path}, line {failed}: not valid JSON{begun} ({error.msg}: "
                f"{quoted(text[error.pos : error.pos + 30])})."
            ) from None
        except (RecursionError, ValueError) as error:
            raise InputError(f"{path}, line {line}: cannot read this JSON ({error}).") from None
        yield line, value


def _records(document: Any, path: Path, schema: Schema) -> list[Any]:
    """The rows of a lone document: a list, a wrapped list, or one of pandas' layouts."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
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
        raise InputError(f"{path}: its columns do not all have the same length.") from None
    tables = {
        key: value
        for key, value in document.items()
        if isinstance(value, list) and value and isinstance(value[0], dict)
    }
    if schema.table in tables:
        return tables[schema.table]
    if len(tables) > 1:
        raise InputError(
            f"{path}: {listed(tables)} could each be the {schema.table} table. "
            f"Name the right one {quoted(schema.table)}."
        )
    return next(iter(tables.values()), [document])
