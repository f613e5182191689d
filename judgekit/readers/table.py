"""A table as it was read, which remembers where each row came from."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any

import numpy as np
import pandas as pd

from judgekit.errors import InputError, quoted
from judgekit.readers.cells import as_text
from judgekit.readers.schema import Schema, plain_name

HEADER_SEARCH_ROWS = 50
CHUNK_ROWS = 50_000


@dataclass
class RawTable:
    """Columns under judgekit's names, indexed by the number that the user sees for each row."""

    source: str
    frame: pd.DataFrame
    headers: dict[str, str]
    row_word: str = "row"
    warnings: list[str] = field(default_factory=list)

    def place(self, position: int) -> str:
        return f"{self.row_word} {self.frame.index[position]}"

    def refuse(self, bad: Any, column: str, cause: str) -> None:
        """Raise for the first row of the mask `bad`, if there is one."""
        positions = np.flatnonzero(bad)
        if not len(positions):
            return
        value = as_text(self.frame[column].iloc[positions[:1]]).iloc[0]
        subject = f"{self.headers[column]} {quoted(value)}" if value else self.headers[column]
        more = f" ({len(positions):,} rows have this fault.)" if len(positions) > 1 else ""
        raise InputError(f"{self.source}, {self.place(positions[0])}: {subject} {cause}{more}")


def from_frame(frame: pd.DataFrame, source: str, schema: Schema, row_word: str) -> RawTable:
    positions = schema.locate(list(frame.columns), source)
    chosen = frame.iloc[:, list(positions.values())].set_axis(list(positions), axis=1)
    headers = {column: str(frame.columns[at]).strip() for column, at in positions.items()}
    return RawTable(source, chosen, headers, row_word)


def find_header(rows: Sequence[Sequence[object]], schema: Schema) -> int:
    """The row that names most of the needed columns; failing that, the first of the widest."""

    def merit(at: int) -> tuple[int, int]:
        fit = schema.fit(rows[at])
        return fit, 0 if fit == len(schema.needed) else sum(map(_filled, rows[at]))

    return max(range(len(rows)), key=merit)


def from_grid(rows: Iterable[Sequence[object]], source: str, schema: Schema) -> RawTable:
    """Read rows of cells, which may have a title above the header."""
    remaining = iter(rows)
    top = list(islice(remaining, HEADER_SEARCH_ROWS))
    if not any(_filled(cell) for row in top for cell in row):
        raise InputError(f"{source} is empty.")
    start = find_header(top, schema)
    header = top[start]
    positions = schema.locate(header, f"{source}, row {start + 1}")
    headers = {column: str(header[at]).strip() for column, at in positions.items()}

    body = _full_rows(chain(top[start + 1 :], remaining), header, source, start + 2)
    chunks = [pd.DataFrame({column: as_text(pd.Series([])) for column in positions})]
    while chunk := list(islice(body, CHUNK_ROWS)):
        cells = {
            column: as_text(pd.Series([row[at] for row in chunk], dtype=object))
            for column, at in positions.items()
        }
        chunks.append(pd.DataFrame(cells))
    frame = pd.concat(chunks, ignore_index=True)
    frame.index += start + 2

    # Files that were joined end to end repeat their header.
    repeated = frame[frame["id"].str.strip("\ufeff ") == headers["id"]]
    for column in schema.needed:
        repeated = repeated[repeated[column].map(plain_name) == plain_name(headers[column])]
    return RawTable(source, frame.drop(index=repeated.index), headers)


def _full_rows(
    rows: Iterable[Sequence[object]], header: Sequence[object], source: str, first_number: int
) -> Iterable[Sequence[object]]:
    width = len(header)
    for number, row in enumerate(rows, first_number):
        if len(row) > width and any(map(_filled, row[width:])):
            raise InputError(
                f"{source}, row {number}: {len(row)} cells under a header of {width}. "
                "A value that holds the separator needs double quotes around it."
            )
        yield row if len(row) >= width else [*row, *[""] * (width - len(row))]


def _filled(cell: object) -> bool:
    return cell is not None and bool(str(cell).strip())
