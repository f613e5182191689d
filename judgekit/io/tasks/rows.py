"""Rows of a table that may have no id, whose cells may hold lists."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from judgekit.cells import as_key
from judgekit.errors import InputError, did_you_mean, listed, quoted, warn
from judgekit.io.schema import Schema, plain_name
from judgekit.io.sources import TableLike, stream_table

Headers = Mapping[str, tuple[str, ...]]


class Row(NamedTuple):
    """One row, as text and as it was stored. A column that the file lacks reads as empty.

    A format raises ValueError for a bad row, and its caller names the row by `place`.
    """

    place: str
    texts: Mapping[str, str]
    cells: Mapping[str, Any]

    def text(self, column: str) -> str:
        return self.texts.get(column, "")

    def filled(self, column: str) -> str:
        if not self.text(column):
            raise ValueError(f"its {column} is blank")
        return self.text(column)

    def nested(self, column: str) -> Any:
        """The cell's list or object, which a CSV file or workbook holds as JSON. Or its text."""
        cell = self.cells.get(column)
        if isinstance(cell, list | tuple | dict | np.ndarray):
            return _plain(cell)
        text = self.text(column)
        if text.startswith(("[", '{"')):
            try:
                return json.loads(text)
            except (ValueError, RecursionError):
                if text.startswith(('["', "['", "[[", "[{")):
                    raise ValueError(
                        f"its {column} {quoted(text)} looks like a list, but is not valid JSON"
                    ) from None
        return text


def _plain(cell: Any) -> Any:
    if isinstance(cell, dict):
        return {key: _plain(value) for key, value in cell.items()}
    if isinstance(cell, list | tuple | np.ndarray):
        return [_plain(item) for item in cell]
    return cell.item() if isinstance(cell, np.generic) else cell


@dataclass(frozen=True)
class _Synonyms(Schema):
    """A schema in which each column may have any of several headers."""

    headers: Headers = field(default_factory=dict)
    remedy: str = ""

    def matches(self, header: Sequence[object]) -> dict[str, list[int]]:
        spelled = [plain_name(cell) for cell in header]
        found = {}
        for column, names in self.headers.items():
            for name in reversed(names):
                if positions := [at for at, cell in enumerate(spelled) if cell == plain_name(name)]:
                    found[column] = positions
        return found

    def locate(self, header: Sequence[object], where: str) -> dict[str, int]:
        names = [str(cell) for cell in header if cell not in (None, "")]
        for column in self.needed:
            if column not in self.matches(header):
                wanted = self.headers[column][0]
                raise InputError(
                    f"{where}: no column {quoted(wanted)}. Found {listed(names) or 'none'}."
                    f"{did_you_mean(wanted, names)} {self.remedy}"
                )
        return super().locate(header, where)


def read_rows(
    source: TableLike,
    table: str,
    needed: Headers,
    optional: Headers,
    renames: Mapping[str, str],
    remedy: str,
) -> Iterator[Row]:
    """A table's rows. A row whose first needed column is blank is refused.

    `remedy` ends the error for a missing column, and tells the user how to name another.
    """
    headers = {**needed, **optional}
    for column in renames.keys() - headers.keys():
        raise InputError(
            f"Cannot map the column {quoted(column)}: the columns here are {listed(headers)}."
        )
    headers |= {column: (theirs,) for column, theirs in renames.items()}
    schema = _Synonyms(table, tuple({**needed, **renames}), (), headers=headers, remedy=remedy)
    for chunk in stream_table(source, schema):
        warn(chunk.warnings)
        frame = chunk.frame
        texts = pd.DataFrame({name: as_key(frame[name]) for name in frame})
        rows = zip(texts.to_dict("records"), frame.to_dict("records"), strict=True)
        for at, (text, cells) in enumerate(rows):
            # Windows saves the line breaks inside a cell in its own way.
            text = {name: value.replace("\r\n", "\n") for name, value in text.items()}
            yield Row(f"{chunk.source}, {chunk.place(at)}", text, cells)
