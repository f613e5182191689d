"""What several stages ask about a study's outputs."""

import json
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from judgekit.grading.graders import Grade
from judgekit.store.database import Database, stamp
from judgekit.store.querying import column, value

# The outputs that an audit is about: the right answers, or all if none is graded.
_NONE_IS_GRADED = "NOT EXISTS (SELECT 1 FROM outputs WHERE answer_correct IS NOT NULL)"
AUDITED = f"(answer_correct = 1 OR {_NONE_IS_GRADED})"
# An import does not record which outputs were cut off, so one with no answer is taken to be.
_GRADED_BY_ANOTHER_RELEASE = """SELECT o.id, o.output, reference_answer,
    json_extract(settings, '$.grader'), json_extract(settings, '$.protocol'),
    coalesce(stop_reason = 'length', answer_outcome = 'no answer'),
    answer_outcome, final_answer, grader, answer_f1
    FROM whole_outputs o LEFT JOIN imports i ON i.number = import LEFT JOIN generated USING (id)
    LEFT JOIN recipes ON recipes.key = recipe LEFT JOIN engine_calls c ON c.number = batch
    WHERE answer_outcome IS NOT NULL
    AND (coalesce(c.judgekit_version, i.judgekit_version) <> ? OR ? AND batch IS NOT NULL)"""
_UPDATE = """UPDATE outputs SET answer_correct = ?,
    answer_outcome = ?, final_answer = ?, grader = ?, answer_f1 = ? WHERE id = ?"""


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


def methods_of(db: Database, keys: list[int]) -> list[str]:
    sql = "SELECT method FROM outputs WHERE key IN (SELECT value FROM json_each(?))"
    return column(db, sql, json.dumps(keys))


def hash_of_text(db: Database, id: str) -> str | None:
    return value(db, "SELECT text_hash FROM outputs WHERE id = ?", id)


def stored_grade(db: Database, id: str) -> Grade:
    sql = "SELECT answer_outcome, final_answer, grader, answer_f1 FROM outputs WHERE id = ?"
    return Grade(*db.execute(sql, (id,)).fetchone())


def graded_by_another_release(db: Database, or_generated: bool) -> Iterable[Any]:
    return db.execute(_GRADED_BY_ANOTHER_RELEASE, (stamp()[0], or_generated))


def set_grades(db: Database, grades: Mapping[str, Grade]) -> None:
    db.executemany(_UPDATE, [(one.outcome == "right", *one, id) for id, one in grades.items()])


def count_judged_without_their_trace(db: Database) -> int:
    """Only of the study's own judges and queue is it known which text they saw."""
    return db.execute(
        """SELECT count(*) FROM outputs WHERE trace IS NULL AND key IN (
            SELECT output FROM current_verdicts WHERE import IS NULL
            UNION SELECT output FROM current_labels WHERE item IS NOT NULL
        ) AND thought_key IS NOT NULL"""
    ).fetchone()[0]
