"""Look up a study's outputs, and read and set their grades. Writers need a transaction."""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from judgekit.degeneracy import UNFINISHED
from judgekit.grading.graders import Grade
from judgekit.records import GUESSES
from judgekit.store.database import Database, column, records, stamp, value
from judgekit.store.items import IS_PAIRWISE

# The outputs that an audit is about: every pair, or the right answers, or all if none is graded.
_NONE_IS_GRADED = "NOT EXISTS (SELECT 1 FROM outputs WHERE answer_correct IS NOT NULL)"
AUDITED = (
    f"iif({IS_PAIRWISE}, id IN (SELECT id FROM items), answer_correct = 1 OR {_NONE_IS_GRADED})"
)


class OutputKind(NamedTuple):
    """A combination of method, model, task and unit of length that some outputs have."""

    method: str
    model: str | None
    task: str | None
    length_unit: str


def kinds(db: Database) -> list[OutputKind]:
    rows = db.execute(f"SELECT DISTINCT {', '.join(OutputKind._fields)} FROM outputs")
    return list(map(OutputKind._make, rows))


def has_method(db: Database, method: str) -> bool:
    return bool(value(db, "SELECT 1 FROM outputs WHERE method = ?", method))


def keys_by_id(db: Database, ids: Iterable[str]) -> dict[str, int]:
    """The key of each of these ids that the study has."""
    sql = "SELECT id, key FROM outputs WHERE id IN (SELECT value FROM json_each(?))"
    return dict(db.execute(sql, [json.dumps(list(ids))]))


def methods_by_id(db: Database, ids: Iterable[str]) -> dict[str, str]:
    sql = "SELECT id, method FROM outputs WHERE id IN (SELECT value FROM json_each(?))"
    return dict(db.execute(sql, [json.dumps(list(ids))]))


def methods_of(db: Database, keys: list[int]) -> list[str]:
    sql = "SELECT method FROM outputs WHERE key IN (SELECT value FROM json_each(?))"
    return column(db, sql, json.dumps(keys))


def methods_without_a_right_answer(db: Database) -> list[str]:
    """The methods that an audit would leave out, because only others have right answers."""
    return column(
        db,
        """SELECT method FROM outputs WHERE EXISTS (SELECT 1 FROM outputs WHERE answer_correct = 1)
        GROUP BY method HAVING total(answer_correct) = 0""",
    )


def hash_of_text(db: Database, id: str) -> str | None:
    return value(db, "SELECT text_hash FROM outputs WHERE id = ?", id)


def count_judged_without_their_trace(db: Database) -> int:
    """How many imported outputs hold a trace that the study's own raters did not see."""
    return db.execute(
        """SELECT count(*) FROM outputs WHERE trace IS NULL AND key IN (
            SELECT output FROM current_verdicts WHERE import IS NULL
            UNION SELECT output FROM current_labels WHERE item IS NOT NULL
        ) AND thought_key IS NOT NULL"""
    ).fetchone()[0]


OVERRIDE = "override"
IS_GUESS = f"answer_rule IN {GUESSES}"
_GRADE = "answer_outcome, final_answer, grader, answer_f1, answer_rule"
# An import does not record which outputs were cut off, so one with no answer is taken to be.
_TO_GRADE = f"""SELECT o.id, o.import, o.model, method, coalesce(o.output, ''), reference_answer,
    coalesce(question, ''), coalesce(thinking, '[]'), json_extract(settings, '$.grader'),
    json_extract(settings, '$.protocol'),
    coalesce(stop_reason = 'length', answer_outcome = 'no answer', 0), degenerate, answer_correct,
    {_GRADE}
    FROM whole_outputs o LEFT JOIN imports i ON i.number = import LEFT JOIN generated USING (id)
    LEFT JOIN recipes ON recipes.key = recipe LEFT JOIN engine_calls c ON c.number = batch"""


class StoredOutput(NamedTuple):
    """All that grading needs of an output."""

    id: str
    source: int | None  # Its import.
    model: str | None
    method: str
    output: str
    reference: str
    question: str
    thinking: list[str]
    asked_for: str | None  # The grader of its task, if it was generated.
    protocol: str | None
    cut_off: bool
    degenerate: str | None
    correct: int | None
    grade: Grade


def stored_grade(db: Database, id: str) -> Grade:
    return Grade(*db.execute(f"SELECT {_GRADE} FROM outputs WHERE id = ?", (id,)).fetchone())


def graded_by_another_release(db: Database, or_generated: bool) -> Iterator[StoredOutput]:
    """The outputs that are due to be graded again. One that the user overrode never is."""
    where = f"""answer_outcome IS NOT NULL AND answer_rule IS NOT '{OVERRIDE}'
        AND (coalesce(c.judgekit_version, i.judgekit_version) <> ? OR ? AND batch IS NOT NULL)"""
    return _stored(db, where, stamp()[0], or_generated)


def graded_by_their_file(db: Database) -> Iterator[StoredOutput]:
    """The outputs that came with their own `answer_correct`, and that we could grade too."""
    where = "answer_outcome IS NULL AND answer_correct IS NOT NULL AND reference_answer IS NOT NULL"
    return _stored(db, f"{where} AND (o.output IS NOT NULL OR length = 0)")


def _stored(db: Database, where: str, *parameters: object) -> Iterator[StoredOutput]:
    for row in db.execute(f"{_TO_GRADE} WHERE {where} ORDER BY o.key", parameters):
        yield StoredOutput._make([*row[:7], json.loads(row[7]), *row[8:13], Grade(*row[13:])])


def set_grades(db: Database, grades: Mapping[str, Grade]) -> None:
    sql = f"UPDATE outputs SET (answer_correct, {_GRADE}) = (?, ?, ?, ?, ?, ?) WHERE id = ?"
    db.executemany(sql, [(one.outcome == "right", *one, id) for id, one in grades.items()])


def mark_unfinished(db: Database, ids: Collection[str]) -> None:
    sql = f"UPDATE outputs SET degenerate = coalesce(degenerate, '{UNFINISHED}') WHERE id = ?"
    db.executemany(sql, zip(ids))


def override(db: Database, outcomes: Mapping[str, str]) -> None:
    """Set the user's own outcomes, by id, which no regrading changes."""
    sql = f"""UPDATE outputs SET (answer_correct, answer_outcome, answer_rule)
        = (?1 = 'right', ?1, '{OVERRIDE}') WHERE id = ?2"""
    db.executemany(sql, [(outcome, id) for id, outcome in outcomes.items()])


def listed_grades(db: Database, only_guesses: bool) -> list[dict[str, Any]]:
    """Each graded output's outcome, with the rule and the end of the text that it rests on."""
    return records(
        db,
        f"""SELECT id, method, answer_outcome AS outcome, answer_rule AS rule, final_answer,
            reference_answer, substr(output, -200) AS ending
        FROM outputs WHERE {IS_GUESS if only_guesses else "answer_outcome IS NOT NULL"}
        ORDER BY key""",
    )
