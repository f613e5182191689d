"""Hold incoming rows in a temporary table, so that a file of any size is checked first.

Until `importing` merges them, staged rows can be changed and counted without touching the study.
"""

import json
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import pandas as pd

from judgekit.degeneracy import UNFINISHED, Group
from judgekit.errors import InputError, quoted
from judgekit.records import LABEL_DETAILS, MEASURE_COLUMNS, PLACE_COLUMNS, TEXT_COLUMNS
from judgekit.store.database import Database, records, value
from judgekit.store.items import scale_of
from judgekit.store.outputs import IS_GUESS, OVERRIDE

_LABEL_KEYS = ("id", "annotator", "kind", "role")


@dataclass
class StagedRows:
    """A temporary table of incoming rows, each with its `place` in the file.

    SQL here and in `importing` calls a staged row `s`, and the row that it is compared with `old`.

    Attributes:
        db, name: The connection, and the table's name.
        keys: The columns that identify a row.
        source, row_word: What messages call the file and one of its rows.
    """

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
        """Stage rows that are indexed by their numbers in the file. Blank text becomes NULL."""
        cells = with_nulls(rows, self.columns)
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
        self.db.execute(
            f"CREATE INDEX IF NOT EXISTS temp.{self.name}_by_key ON {self.name} ({keys})"
        )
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
        """The first staged row that the SQL `rest` selects, with further `columns`, or None."""
        cursor = self.db.execute(f"SELECT s.*, {columns} {rest} ORDER BY s.rowid LIMIT 1")
        cursor.row_factory = sqlite3.Row
        return cursor.fetchone()

    def refuse(self, row: Any, cause: str) -> None:
        """Raise an error that names this row from `first`, unless it is None."""
        if row is not None:
            subject = ", ".join(f"{key} {quoted(row[key])}" for key in self.keys[:2])
            raise InputError(f"{self.source}, {self.row_word} {row['place']}: {subject} {cause}")

    def refuse_difference(self, pairs: str, where: str, remedy: str, old_place: str = "0") -> None:
        """Raise an error for the first staged row that differs from its counterpart.

        Args:
            pairs: SQL that joins the staged rows `s` with others, `old`, and ends in a WHERE.
            where: The words that say where the other row is.
            remedy: The sentence that ends the message.
            old_place: SQL for the other row's place in the file, if it has one.
        """
        olds = ", ".join(f"old.{name} AS old_{name}" for name in self.compared)
        row = self.first(f"{old_place} AS old_place, {olds}", f"{pairs} AND {self.differs}")
        if row is not None:
            name = next(name for name in self.compared if row[name] != row[f"old_{name}"])
            was, now = (self._shown(name, row[column]) for column in (f"old_{name}", name))
            found = where.format(row_word=self.row_word, old_place=row["old_place"])
            self.refuse(row, f"{found} its {name} is {was} and not {now}. {remedy}")

    def _shown(self, column: str, cell: Any) -> str:
        """A cell as the user wrote it."""
        if cell is None:
            return "blank"
        if column in ("label", "swapped") and not (scale := scale_of(self.db)).is_binary:
            return quoted(scale.name_of(cell))
        return quoted(f"{cell:g}" if isinstance(cell, float) else cell)


def with_nulls(rows: pd.DataFrame, columns: Iterable[str]) -> pd.DataFrame:
    """These columns as SQLite takes them, with None for a blank or a column that is absent."""
    cells = rows.reindex(columns=list(columns)).astype(object)
    return cells.where(cells.notna() & (cells != ""), None)


def output_stage(db: Database) -> StagedRows:
    measured = ("length_unit", "length", "answer_correct", *MEASURE_COLUMNS)
    derived = ("text_hash", "answer_outcome", "grader", "final_answer", "answer_rule", "degenerate")
    compared = PLACE_COLUMNS + TEXT_COLUMNS + measured
    return StagedRows(db, "new_outputs", ("id",), compared, derived, ("thought", "is_marked"))


def verdict_stage(db: Database) -> StagedRows:
    compared = ("label", "swapped", "score", "explanation", "cut", "in_prompt")
    return StagedRows(db, "new_verdicts", ("id", "judge"), compared)


def label_stages(db: Database) -> tuple[StagedRows, StagedRows]:
    """Two tables for labels: those that have an output's id, and those of a blind sheet."""
    plain = StagedRows(
        db, "new_labels", _LABEL_KEYS, ("label",), (*LABEL_DETAILS, "choice", "is_tune")
    )
    return plain, StagedRows(db, "new_sheet", _LABEL_KEYS, ("label", "choice", *LABEL_DETAILS))


def staged_thoughts(stage: StagedRows) -> dict[Group, Counter[str]]:
    """What `opened_in_the_prompt` needs, of the outputs that are being imported."""
    states = defaultdict[Group, Counter[str]](Counter)
    sql = f"""SELECT model, method, thought, count(*), total(is_marked) FROM {stage.name}
        WHERE thought IS NOT NULL GROUP BY model, method, thought"""
    for model, method, state, count, marked in stage.db.execute(sql):
        states[model, method].update({state: count, "marked": int(marked)})
    return states


def close_staged_thoughts(stage: StagedRows, groups: Collection[Group]) -> int:
    """In these groups, an output that closes no thought has no answer. Returns how many."""
    where = "model IS ? AND method = ? AND thought = 'none' AND degenerate IS NOT 'empty'"
    stage.db.executemany(
        f"""UPDATE {stage.name} SET answer_correct = 0, answer_outcome = 'no answer',
            final_answer = NULL, answer_rule = NULL,
            answer_f1 = iif(grader IN ('contains', 'f1'), 0, answer_f1)
        WHERE answer_outcome IS NOT NULL AND {where}""",
        list(groups),
    )
    sql = f"UPDATE {stage.name} SET degenerate = coalesce(degenerate, '{UNFINISHED}') WHERE {where}"
    return max(stage.db.executemany(sql, list(groups)).rowcount, 0)


def keep_overrides(stage: StagedRows) -> None:
    """Copy the user's own grades to the staged outputs whose text has not changed."""
    stage.db.execute(
        f"""UPDATE {stage.name} AS s SET (answer_correct, answer_outcome, answer_rule)
            = (o.answer_correct, o.answer_outcome, o.answer_rule)
        FROM outputs o
        WHERE (o.id, o.text_hash, o.answer_rule) = (s.id, s.text_hash, '{OVERRIDE}')"""
    )


def staged_counts(stage: StagedRows) -> list[dict[str, Any]]:
    """By method, how many staged outputs there are, and how they were graded."""
    return records(
        stage.db,
        f"""SELECT method, count(*) AS outputs, count(answer_correct) AS graded,
            total(answer_correct) AS correct, total(answer_outcome = 'no answer') AS no_answer,
            total({IS_GUESS}) AS guessed, count(degenerate) AS degenerate,
            total(answer_outcome IS NULL AND answer_correct IS NOT NULL
                AND reference_answer IS NOT NULL) AS graded_by_the_file,
            group_concat(DISTINCT iif(answer_outcome IS NULL, NULL, grader)) AS graders
        FROM {stage.name} GROUP BY method""",
    )


def drop_staged_scores(stage: StagedRows, judges: Iterable[str]) -> None:
    """Drop these judges' scores that have no cut. Some chunk showed them to be no probabilities."""
    sql = f"UPDATE {stage.name} SET score = NULL WHERE cut IS NULL AND judge IN "
    if names := list(judges):
        stage.db.execute(f"{sql} (SELECT value FROM json_each(?))", [json.dumps(names)])


def join_orders(stage: StagedRows, judge: str, column: str) -> None:
    """Make the verdicts that were read under the name `column` the judge's with b shown first."""
    stage.seal()
    for sql in (
        f"""UPDATE {stage.name} AS s SET swapped = second.label FROM {stage.name} second
            WHERE (s.judge, second.judge, s.id) = (?1, ?2, second.id)""",
        f"""DELETE FROM {stage.name} WHERE judge = ?2
            AND id IN (SELECT id FROM {stage.name} WHERE judge = ?1)""",
        f"UPDATE {stage.name} SET (judge, label, swapped) = (?1, NULL, label) WHERE judge = ?2",
    ):
        stage.db.execute(sql, (judge, column))


def ungrade_if_mostly(stage: StagedRows, is_long_text: Callable[[str], bool]) -> bool:
    """Take back our grades of the staged outputs, if most were by containment of a long text.

    The few short references go too: an audit of their right answers alone would mislead.
    The token F1 stays, as it is a fair measure of a long answer.
    """
    stage.db.create_function("is_long_text", 1, lru_cache(maxsize=4096)(is_long_text))
    ours = "WHERE answer_outcome IS NOT NULL"
    sql = (
        f"SELECT avg(iif(grader = 'contains', is_long_text(reference_answer), 0)) FROM {stage.name}"
    )
    if (value(stage.db, f"{sql} {ours}") or 0) <= 0.5:
        return False
    stage.db.execute(
        f"""UPDATE {stage.name} SET answer_correct = NULL, answer_outcome = NULL, grader = NULL,
            final_answer = NULL, answer_rule = NULL {ours}"""
    )
    return True
