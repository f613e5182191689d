"""JSON and JSON Lines, told apart by content because people mix up their endings."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import cache, partial
from itertools import chain, islice
from typing import IO, Any, NamedTuple

import ijson  # type: ignore[import-untyped]
import pandas as pd

from judgekit.errors import InputError, listed, quoted
from judgekit.files.opening import MAX_ROW_BYTES, MAX_WHOLE_BYTES, MB, UserFile, too_large
from judgekit.io.schema import Schema, plain_name
from judgekit.io.table import RawTable, chunked, from_frame

_SPACE = re.compile(r"[\s\ufeff]*")
_DECODER = json.JSONDecoder(strict=False)
# Python writes a missing number as NaN, which ijson refuses. A quotation mark that follows a
# character of a word can only end a string, so this never matches within one.
_NAN_OF_A_KEY = re.compile(r'"(?<=[\w)]"):\s*NaN')
_USE_LINES = "Give each row a line of its own (JSON Lines)."


class Value(NamedTuple):
    """One JSON value of a file."""

    number: int  # Its position if the file is a list, and otherwise the line on which it begins.
    content: Any
    size: int  # In characters.


def is_list(file: UserFile) -> bool:
    return file.start_of_text(MB).lstrip(" \t\r\n\ufeff").startswith("[")


def json_values(file: UserFile) -> Iterator[Value]:
    """The items of a JSON list, or else the values that follow one another, as in JSON Lines."""
    with file.text() as text:
        yield from _items(text, file) if is_list(file) else _lines(text, file)


def read_json(file: UserFile, schema: Schema) -> Iterator[RawTable]:
    """A table in chunks, from a list of records, JSON Lines, or one document that holds it."""
    values = json_values(file)
    if is_list(file):
        yield from _tables(values, "record", file, schema)
        return
    first_two = list(islice(values, 2))
    if not first_two:
        raise InputError(f"{file} is empty.")
    if len(first_two) == 2:
        yield from _tables(chain(first_two, values), "line", file, schema)
    else:
        records = _records(first_two[0].content, file, schema)
        yield from _tables(_numbered(records), "record", file, schema)


def _lines(text: IO[str], file: UserFile) -> Iterator[Value]:
    """Line by line, until a value does not end on its line. From there, the rest is read whole."""
    for number, line in enumerate(iter(partial(text.readline, MAX_WHOLE_BYTES + 1), ""), 1):
        if len(line) > MAX_WHOLE_BYTES:
            raise too_large(f"{file}, line {number}", MAX_WHOLE_BYTES, _USE_LINES)
        try:
            values = _decoded(line, number, file)
        except InputError as fault:
            rest = line + text.read(MAX_WHOLE_BYTES + 1 - len(line))
            if len(rest) > MAX_WHOLE_BYTES:
                raise InputError(
                    f"{fault} If the value goes on over several lines, the file is larger than "
                    f"the limit of {MAX_WHOLE_BYTES // MB} MB. {_USE_LINES}"
                ) from None
            values = _decoded(rest, number, file)
        yield from values


def _decoded(text: str, line: int, file: UserFile) -> list[Value]:
    """The values in a text that begins on this line of the file."""
    values, counted, end = [], 0, 0
    first_line = line
    while (start := _SPACE.match(text, end).end()) < len(text):  # type: ignore[union-attr]
        line, counted = line + text.count("\n", counted, start), start
        try:
            content, end = _DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            failed = first_line + text.count("\n", 0, min(error.pos, len(text) - 1))
            begun = f" in the value that begins on line {line}" if failed > line else ""
            raise InputError(
                f"{file}, line {failed}: not valid JSON{begun} ({error.msg}: "
                f"{quoted(text[error.pos : error.pos + 30])})."
            ) from None
        except (RecursionError, ValueError) as error:
            raise InputError(f"{file}, line {line}: cannot read this JSON ({error}).") from None
        values.append(Value(line, content, end - start))
    return values


def _items(text: IO[str], file: UserFile) -> Iterator[Value]:
    """Python's own parser takes all that Python writes, so only a large list is left to ijson."""
    blocks = iter(partial(text.read, MB), "")
    if sum(map(len, islice(blocks, MAX_WHOLE_BYTES // MB + 1))) > MAX_WHOLE_BYTES:
        return _streamed_items(file)
    whole, *others = _decoded(file.whole_text(), 1, file)
    if others:
        raise InputError(
            f"{file}, line {others[0].number}: not valid JSON (more follows the end of the list)."
        )
    return _numbered(whole.content)


def _streamed_items(file: UserFile) -> Iterator[Value]:
    """The items of a list that is too large to parse at once."""
    items = ijson.sendable_list()
    parser = ijson.items_coro(items, "item")
    number, line, unfinished = 0, 1, 0
    try:
        for block in _blocks(file):
            parser.send(_NAN_OF_A_KEY.sub('": null', block).encode())
            line += block.count("\n")
            unfinished = 0 if items else unfinished + len(block)
            if unfinished > MAX_ROW_BYTES:
                raise too_large(f"{file}, line {line}, record {number + 1}", MAX_ROW_BYTES)
            for item in items:
                # ijson gives fractions as Decimals. With floats, it refuses integers over 64 bits.
                encoded = json.dumps(item, default=float, ensure_ascii=False)
                number += 1
                yield Value(number, json.loads(encoded), len(encoded))
            items.clear()
        parser.close()
    except (ijson.JSONError, RecursionError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"{file}, record {number + len(items) + 1}: not valid JSON ({cause}). A list of over "
            f"{MAX_WHOLE_BYTES // MB} MB must keep to JSON's standard, which has no Infinity. "
            f"If Python wrote this one: {_USE_LINES}"
        ) from None


def _blocks(file: UserFile) -> Iterator[str]:
    """The text in blocks that end at a comma if there is one, so that a key stays with its NaN."""
    with file.text() as text:
        rest = text.read(1).lstrip("\ufeff")
        for block in iter(partial(text.read, MB), ""):
            end = block.rfind(",") + 1 or len(block)
            yield rest + block[:end]
            rest = block[end:]
        if rest:
            yield rest


def _numbered(records: Iterable[Any]) -> Iterator[Value]:
    return (Value(number, record, len(str(record))) for number, record in enumerate(records, 1))


def _tables(
    values: Iterable[Value], row_word: str, file: UserFile, schema: Schema
) -> Iterator[RawTable]:
    """Chunks of a table whose rows are these values, each of which must be an object."""
    spelling: dict[str, str] = {}
    first_spelling = cache(lambda key: spelling.setdefault(plain_name(key), key))
    columns: dict[str, list[Any]] = {}
    for chunk in chunked(values, lambda value: value.size):
        numbers = [value.number for value in chunk]
        # A key that all of one chunk leaves out is blank there, as it is in any other record.
        columns = {key: [None] * len(chunk) for key in columns}
        for position, (number, record, size) in enumerate(chunk):
            if size > MAX_ROW_BYTES:
                raise too_large(f"{file}, {row_word} {number}", MAX_ROW_BYTES)
            if not isinstance(record, dict):
                raise InputError(
                    f"{file}, {row_word} {number}: expected an object with the keys "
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
