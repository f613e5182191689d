"""A table as it was read, which remembers where each row came from."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from judgekit.cells import as_key, as_text
from judgekit.errors import InputError, quoted
from judgekit.io.nested import with_paths
from judgekit.io.schema import Schema, plain_name

HEADER_SEARCH_ROWS = 50
CHUNK_ROWS = 20_000
CHUNK_CHARACTERS = 16_000_000

Item = TypeVar("Item")


@dataclass
class RawTable:
    """Columns under judgekit's names, indexed by the number that the user sees for each row."""

    source: str
    frame: pd.DataFrame
    headers: dict[str, str]
    row_word: str = "row"
    warnings: list[str] = field(default_factory=list)
    wide_by: str | None = None  # The column that holds a wide table's headers, if we chose them.
    named_by: str | None = None  # The same, where the user named the columns of labels.
    unscored: set[str] = field(default_factory=set)  # Judges whose scores were left out.
    label_words: set[str] = field(default_factory=set)  # Those that its labels were given in.

    def part(self, rows: np.ndarray) -> "RawTable":
        return self if rows.all() else replace(self, frame=self.frame[rows])

    def has_any(self, columns: Iterable[str]) -> np.ndarray:
        """For each row, whether any of these columns is filled in."""
        return np.any([as_key(self.frame[name]) != "" for name in columns], axis=0)

    def place(self, position: int) -> str:
        return f"{self.row_word} {self.frame.index[position]}"

    def refuse(self, bad: Any, column: str, cause: str) -> None:
        """Raise for the first row of the mask `bad`, if there is one."""
        positions = np.flatnonzero(bad)
        if not len(positions):
            return
        value = as_text(self.frame[column].iloc[positions[:1]]).iloc[0]
        subject = f"{self.headers[column]} {quoted(value)}" if value else self.headers[column]
        if self.named_by and column == "label":
            subject = f"{self.frame[self.named_by].iloc[positions[0]]} {quoted(value)}"
        if self.wide_by and column == "label":
            rater = quoted(self.frame[self.wide_by].iloc[positions[0]])
            subject = (
                f"there is no {self.wide_by} or label column, so the column {rater} was read as "
                f"one {self.wide_by}'s labels. But {quoted(value)}"
            )
            option = "judge" if self.wide_by == "judge" else "human"
            cause += f" To choose the columns, name each with --{option}-column."
        more = f" ({len(positions):,} rows have this fault.)" if len(positions) > 1 else ""
        raise InputError(f"{self.source}, {self.place(positions[0])}: {subject} {cause}{more}")


def from_frame(frame: pd.DataFrame, source: str, schema: Schema, row_word: str) -> RawTable:
    frame = with_paths(frame, schema.renames.values())
    positions = schema.locate(list(frame.columns), source)
    chosen = frame.iloc[:, list(positions.values())].set_axis(list(positions), axis=1)
    headers = {column: str(frame.columns[at]).strip() for column, at in positions.items()}
    return RawTable(source, chosen, headers, row_word)


def find_header(rows: Sequence[Sequence[object]], schema: Schema) -> int:
    """The row that names most of the needed columns; failing that, the first of the widest."""

    def merit(at: int) -> tuple[int, int]:
        fit = schema.fit(rows[at])
        return fit, 0 if fit >= schema.perfect_fit else sum(map(_filled, rows[at]))

    return max(range(len(rows)), key=merit)


def from_grid(
    rows: Iterable[tuple[int, Sequence[object]]], source: str, schema: Schema
) -> Iterator[RawTable]:
    """Read numbered rows of cells in chunks, with perhaps a title above the header."""
    remaining, top, size = iter(rows), [], 0
    for number, row in islice(remaining, HEADER_SEARCH_ROWS):
        top.append((number, row))
        if (size := size + characters_in(row) + len(row)) > CHUNK_CHARACTERS:
            break
    if not any(_filled(cell) for _, row in top for cell in row):
        raise InputError(f"{source} is empty.")
    start = find_header([row for _, row in top], schema)
    number, header = top[start]
    positions = schema.locate(header, f"{source}, row {number}")
    headers = {column: str(header[at]).strip() for column, at in positions.items()}

    body = _chosen_cells(chain(top[start + 1 :], remaining), len(header), positions, source)
    for chunk in chunked(body, lambda pair: characters_in(pair[1]) + len(positions)):
        by_column = {column: [row[at] for _, row in chunk] for at, column in enumerate(positions)}
        cells = {name: as_text(pd.Series(own, dtype=object)) for name, own in by_column.items()}
        frame = pd.DataFrame(cells).set_axis(pd.Index([number for number, _ in chunk], dtype=int))
        # Files that were joined end to end repeat their header.
        key = schema.key if schema.key in frame else next(iter(positions))
        repeated = frame[frame[key].str.strip("\ufeff ") == headers[key]]
        for column in positions:
            repeated = repeated[repeated[column].map(plain_name) == plain_name(headers[column])]
        yield RawTable(source, frame.drop(index=repeated.index), dict(headers))


def characters_in(row: Iterable[object]) -> int:
    return sum(len(cell) for cell in row if type(cell) is str)


def chunked(items: Iterable[Item], characters: Callable[[Item], int]) -> Iterator[list[Item]]:
    """Lists of bounded size, and at least one of them."""
    chunk: list[Item] = []
    size = 0
    for item in items:
        if len(chunk) >= CHUNK_ROWS or size >= CHUNK_CHARACTERS:
            yield chunk
            chunk, size = [], 0
        chunk.append(item)
        size += characters(item)
    yield chunk


def _chosen_cells(
    rows: Iterable[tuple[int, Sequence[object]]], width: int, positions: dict[str, int], source: str
) -> Iterator[tuple[int, list[object]]]:
    chosen = list(positions.values())
    for number, row in rows:
        if len(row) > width and any(map(_filled, row[width:])):
            raise InputError(
                f"{source}, row {number}: {len(row)} cells under a header of {width}. "
                "A value that holds the separator needs double quotes around it."
            )
        if row:
            yield number, [row[at] if at < len(row) else "" for at in chosen]


def _filled(cell: object) -> bool:
    return cell is not None and bool(str(cell).strip())
