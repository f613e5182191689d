"""A table as it was read, which remembers where each row came from.

Every file format ends in `from_frame` or `from_grid`, which pick out a schema's columns. Cells may
hold objects, as in JSON and Parquet. A dotted path such as `choices.0.text` reaches into them.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from judgekit.cells import as_key, as_text
from judgekit.errors import InputError, quoted
from judgekit.io.schema import Schema, plain_name

HEADER_SEARCH_ROWS = 50
CHUNK_ROWS = 20_000
CHUNK_CHARACTERS = 16_000_000

Item = TypeVar("Item")


@dataclass
class RawTable:
    """Unparsed cells under our column names, indexed by the row numbers that the user sees.

    Attributes:
        source: What messages call the file.
        frame: The cells.
        headers: From our name for each column to the file's.
        row_word: What messages call a row, such as `line` or `record`.
        warnings: Whatever reads or parses the table adds to these.
    """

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
        """The rows of this mask. The part shares the table's warnings."""
        return self if rows.all() else replace(self, frame=self.frame[rows])

    def has_values(self, column: str) -> bool:
        """Whether the table has this column, and any cell of it is filled in."""
        if column not in self.frame:
            return False
        cells = self.frame[column]
        # The first cell usually settles it, which saves a pass over a column of long texts.
        return any((as_text(part).str.strip() != "").any() for part in (cells.iloc[:1], cells))

    def has_any(self, columns: Iterable[str]) -> np.ndarray:
        """For each row, whether any of these columns is filled in."""
        return np.any([as_key(self.frame[name]) != "" for name in columns], axis=0)

    def place(self, position: int) -> str:
        """What messages call the row at this position, such as `row 12`."""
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
    """The schema's columns of a DataFrame, whose index gives the rows' numbers."""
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
    """The items in lists of bounded length and size. There is always at least one list."""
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
    """Each row's cells at these positions. A row that is wider than the header is refused."""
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


_LISTS = (list, tuple, np.ndarray)
_DEEPEST = 6


def with_paths(frame: pd.DataFrame, paths: Iterable[str]) -> pd.DataFrame:
    """With a column for each path, such as `choices.0.text`, that leads to something.

    >>> frame = pd.DataFrame({"a": [{"b": [{"c": 1}, {"c": 2}]}]})
    >>> with_paths(frame, ["a.b[-1].c", "a.b.*.c"]).iloc[0, 1:].tolist()
    [2, [1, 2]]
    """
    for path in paths:
        steps = re.sub(r"\[(-?\d+|\*)\]", r".\1", path).split(".")[1:]
        if steps and root(path) in frame and path not in frame:
            cells = [_followed(cell, steps) for cell in frame[root(path)]]
            if any(cell is not None for cell in cells):
                frame = frame.assign(**{path: pd.Series(cells, frame.index, dtype=object)})
    return frame


def root(path: str) -> str:
    """The column in which a dotted path begins."""
    return re.split(r"[.\[]", path)[0]


def _followed(value: Any, steps: list[str]) -> Any:
    """What these steps lead to within a value, or None. The step `*` takes every item."""
    for at, step in enumerate(steps):
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, _LISTS) and step == "*":
            return [_followed(item, steps[at + 1 :]) for item in value]
        elif isinstance(value, _LISTS) and re.fullmatch(r"-?\d+", step):
            value = value[int(step)] if -len(value) <= int(step) < len(value) else None
        else:
            return None
    return value


def holds_an_object(cell: Any, or_a_list: bool) -> bool:
    """Whether a cell is or contains an object, or with `or_a_list`, whether it is a list."""
    if isinstance(cell, _LISTS):
        return or_a_list or any(holds_an_object(item, False) for item in cell)
    return isinstance(cell, dict)


def path_to_text(cell: Any) -> str:
    """The steps to the longest text within it, or to one that is called a text.

    >>> path_to_text({"id": "a long id", "choices": [{"content": "4"}]})
    '.choices.0.content'
    """

    def leaves(value: Any, path: str) -> Iterator[tuple[bool, int, str]]:
        if isinstance(value, str):
            yield path.endswith(("content", "text")), len(value), path
        elif isinstance(value, (dict, *_LISTS)) and path.count(".") < _DEEPEST:
            for step, item in value.items() if isinstance(value, dict) else enumerate(value[:20]):
                yield from leaves(item, f"{path}.{step}")

    return max(leaves(cell, ""), default=(False, 0, ".FIELD"))[2]
