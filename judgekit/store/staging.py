"""Hold incoming rows in a temporary table, so that a file of any size is checked first."""

import sqlite3
from dataclasses import dataclass
from typing import Any

import pandas as pd

from judgekit.errors import InputError, quoted
from judgekit.store.database import Database


@dataclass
class Stage:
    db: Database
    name: str
    keys: tuple[str, ...]
    compared: tuple[str, ...]  # Two rows with one key are the same if these are.
    derived: tuple[str, ...] = ()
    passing: tuple[str, ...] = ()  # Columns that are needed on the way, and are not stored.
    source: str = ""
    row_word: str = "row"
    # SQL: the stored row `old` is the staged row `s`, as it was read in another encoding.
    corrects: str = "false"

    def __post_init__(self) -> None:
        self.columns = (*self.keys, *self.compared, *self.derived, *self.passing)
        # The type lets the planner use the indexes on both sides of a join.
        typed = [f"{key} TEXT" for key in self.keys] + list(self.columns[len(self.keys) :])
        self.db.execute(f"CREATE TEMP TABLE {self.name} (place, {', '.join(typed)})")

    def add(self, rows: pd.DataFrame) -> None:
        """`rows` is indexed by each row's number in its file. Blank text is stored as NULL."""
        cells = rows.reindex(columns=list(self.columns)).astype(object)
        cells = cells.where(cells.notna() & (cells != ""), None)
        if not pd.api.types.is_integer_dtype(cells.index):
            cells.index = cells.index.to_flat_index().map(str)
        marks = ", ".join("?" * (len(self.columns) + 1))
        self.db.execute("BEGIN")
        sql = f"INSERT INTO {self.name} VALUES ({marks})"
        self.db.executemany(sql, cells.itertuples(name=None))
        self.db.execute("COMMIT")

    @property
    def is_empty(self) -> bool:
        return self.db.execute(f"SELECT 1 FROM {self.name}").fetchone() is None

    def seal(self) -> int:
        """Refuse rows that conflict, drop equal repeats, and return how many rows are left."""
        keys = ", ".join(self.keys)
        self.db.execute(f"CREATE INDEX temp.{self.name}_by_key ON {self.name} ({keys})")
        later = f"FROM {self.name} s JOIN {self.name} old USING ({keys}) WHERE s.rowid > old.rowid"
        self.refuse_difference(
            later, "is also at {row_word} {old_place}, where", "Keep one of the two.", "old.place"
        )
        self.db.execute(f"DELETE FROM {self.name} WHERE rowid IN (SELECT s.rowid {later})")
        return self.db.execute(f"SELECT count(*) FROM {self.name}").fetchone()[0]

    @property
    def differs(self) -> str:
        """SQL: the staged row `s` is not the same as the row `old`."""
        return "(" + " OR ".join(f"s.{name} IS NOT old.{name}" for name in self.compared) + ")"

    def first(self, columns: str, rest: str) -> Any:
        cursor = self.db.execute(f"SELECT s.*, {columns} {rest} ORDER BY s.rowid LIMIT 1")
        cursor.row_factory = sqlite3.Row
        return cursor.fetchone()

    def refuse(self, row: Any, cause: str) -> None:
        if row is not None:
            subject = ", ".join(f"{key} {quoted(row[key])}" for key in self.keys[:2])
            raise InputError(f"{self.source}, {self.row_word} {row['place']}: {subject} {cause}")

    def refuse_difference(self, pairs: str, where: str, remedy: str, old_place: str = "0") -> None:
        """`pairs` is SQL that joins the staged rows `s` with others, `old`, and ends in a WHERE."""
        olds = ", ".join(f"old.{name} AS old_{name}" for name in self.compared)
        row = self.first(f"{old_place} AS old_place, {olds}", f"{pairs} AND {self.differs}")
        if row is not None:
            name = next(name for name in self.compared if row[name] != row[f"old_{name}"])
            was, now = (_shown(row[column]) for column in (f"old_{name}", name))
            found = where.format(row_word=self.row_word, old_place=row["old_place"])
            self.refuse(row, f"{found} its {name} is {was} and not {now}. {remedy}")


def _shown(value: object) -> str:
    return "blank" if value is None else quoted(f"{value:g}" if isinstance(value, float) else value)
