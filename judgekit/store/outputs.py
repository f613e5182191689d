"""What several stages ask about a study's outputs."""

import json
from collections.abc import Iterable
from typing import NamedTuple

from judgekit.store.database import Database, column, value

# The outputs that an audit is about: the right answers, or all if none is graded.
_NONE_IS_GRADED = "NOT EXISTS (SELECT 1 FROM outputs WHERE answer_correct IS NOT NULL)"
AUDITED = f"(answer_correct = 1 OR {_NONE_IS_GRADED})"


class Kind(NamedTuple):
    method: str
    model: str | None
    task: str | None
    length_unit: str


def kinds(db: Database) -> list[Kind]:
    rows = db.execute(f"SELECT DISTINCT {', '.join(Kind._fields)} FROM outputs")
    return list(map(Kind._make, rows))


def keys_by_id(db: Database, ids: Iterable[str]) -> dict[str, int]:
    """Of those ids that the study has."""
    sql = "SELECT id, key FROM outputs WHERE id IN (SELECT value FROM json_each(?))"
    return dict(db.execute(sql, [json.dumps(list(ids))]))


def methods_by_id(db: Database, ids: Iterable[str]) -> dict[str, str]:
    sql = "SELECT id, method FROM outputs WHERE id IN (SELECT value FROM json_each(?))"
    return dict(db.execute(sql, [json.dumps(list(ids))]))


def methods_of(db: Database, keys: list[int]) -> list[str]:
    sql = "SELECT method FROM outputs WHERE key IN (SELECT value FROM json_each(?))"
    return column(db, sql, json.dumps(keys))


def methods_without_a_right_answer(db: Database) -> list[str]:
    """Of a study in which other methods have one, so that an audit would go ahead without these."""
    return column(
        db,
        """SELECT method FROM outputs WHERE EXISTS (SELECT 1 FROM outputs WHERE answer_correct = 1)
        GROUP BY method HAVING total(answer_correct) = 0""",
    )


def hash_of_text(db: Database, id: str) -> str | None:
    return value(db, "SELECT text_hash FROM outputs WHERE id = ?", id)


def count_judged_without_their_trace(db: Database) -> int:
    """Only of the study's own judges and queue is it known which text they saw."""
    return db.execute(
        """SELECT count(*) FROM outputs WHERE trace IS NULL AND key IN (
            SELECT output FROM current_verdicts WHERE import IS NULL
            UNION SELECT output FROM current_labels WHERE item IS NOT NULL
        ) AND thought_key IS NOT NULL"""
    ).fetchone()[0]
