"""The outputs' grades: reading, redoing and overriding them. Writers need a transaction."""

import json
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

from judgekit.degeneracy import UNFINISHED, Group
from judgekit.grading.graders import Grade
from judgekit.records import GUESSES
from judgekit.store.database import Database, records, stamp
from judgekit.store.staging import Stage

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


class Stored(NamedTuple):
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


def graded_by_another_release(db: Database, or_generated: bool) -> Iterator[Stored]:
    where = f"""answer_outcome IS NOT NULL AND answer_rule IS NOT '{OVERRIDE}'
        AND (coalesce(c.judgekit_version, i.judgekit_version) <> ? OR ? AND batch IS NOT NULL)"""
    return _stored(db, where, stamp()[0], or_generated)


def graded_by_their_file(db: Database) -> Iterator[Stored]:
    where = "answer_outcome IS NULL AND answer_correct IS NOT NULL AND reference_answer IS NOT NULL"
    return _stored(db, f"{where} AND (o.output IS NOT NULL OR length = 0)")


def _stored(db: Database, where: str, *parameters: object) -> Iterator[Stored]:
    for row in db.execute(f"{_TO_GRADE} WHERE {where} ORDER BY o.key", parameters):
        yield Stored._make([*row[:7], json.loads(row[7]), *row[8:13], Grade(*row[13:])])


def set_grades(db: Database, grades: Mapping[str, Grade]) -> None:
    sql = f"UPDATE outputs SET (answer_correct, {_GRADE}) = (?, ?, ?, ?, ?, ?) WHERE id = ?"
    db.executemany(sql, [(one.outcome == "right", *one, id) for id, one in grades.items()])


def mark_unfinished(db: Database, ids: Collection[str]) -> None:
    sql = f"UPDATE outputs SET degenerate = coalesce(degenerate, '{UNFINISHED}') WHERE id = ?"
    db.executemany(sql, zip(ids))


def override(db: Database, outcomes: Mapping[str, str]) -> None:
    sql = f"""UPDATE outputs SET (answer_correct, answer_outcome, answer_rule)
        = (?1 = 'right', ?1, '{OVERRIDE}') WHERE id = ?2"""
    db.executemany(sql, [(outcome, id) for id, outcome in outcomes.items()])


def listed_grades(db: Database, only_guesses: bool) -> list[dict[str, Any]]:
    return records(
        db,
        f"""SELECT id, method, answer_outcome AS outcome, answer_rule AS rule, final_answer,
            reference_answer, substr(output, -200) AS ending
        FROM outputs WHERE {IS_GUESS if only_guesses else "answer_outcome IS NOT NULL"}
        ORDER BY key""",
    )


def staged_thoughts(stage: Stage) -> dict[Group, Counter[str]]:
    """What `opened_in_the_prompt` needs, of the outputs that are being imported."""
    states = defaultdict[Group, Counter[str]](Counter)
    sql = f"""SELECT model, method, thought, count(*), total(is_marked) FROM {stage.name}
        WHERE thought IS NOT NULL GROUP BY model, method, thought"""
    for model, method, state, count, marked in stage.db.execute(sql):
        states[model, method].update({state: count, "marked": int(marked)})
    return states


def close_staged_thoughts(stage: Stage, groups: Collection[Group]) -> int:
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


def keep_overrides(stage: Stage) -> None:
    """Importing a file again does not undo them, unless the text has changed."""
    stage.db.execute(
        f"""UPDATE {stage.name} AS s SET (answer_correct, answer_outcome, answer_rule)
            = (o.answer_correct, o.answer_outcome, o.answer_rule)
        FROM outputs o
        WHERE (o.id, o.text_hash, o.answer_rule) = (s.id, s.text_hash, '{OVERRIDE}')"""
    )


def staged_counts(stage: Stage) -> list[dict[str, Any]]:
    """By method."""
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
