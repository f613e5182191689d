"""Keep all of a study's outputs under one set of grading rules."""

import re

from judgekit.config import Config
from judgekit.errors import warn
from judgekit.grading import Grade, grade
from judgekit.report.wording import plural
from judgekit.store.database import Database, stamp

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


def regrade(
    db: Database, config: Config, import_grader: str | None = None, after_shards: bool = False
) -> None:
    """Runs inside the caller's write transaction. A shard does not say which release wrote it."""
    is_auto = (import_grader or config.importing.grader) == "auto"
    changes, outcomes = [], 0
    rows = db.execute(_GRADED_BY_ANOTHER_RELEASE, (stamp()[0], after_shards))
    for id, output, reference, asked_for, protocol, cut_off, *cells in rows:
        was = Grade(*cells)
        chooses_again = is_auto and was.grader == "contains" and _was_not_understood(reference)
        now = grade(
            output or "",
            reference,
            grader=asked_for or ("auto" if chooses_again else was.grader),
            cut_off=cut_off,
            unfinished_counts=protocol == "rag" if protocol else config.is_rag,
        )
        if now.f1 is None and now.grader == was.grader:
            now = now._replace(f1=was.f1)  # The user's own.
        ran_out_of_time = now.outcome == "no answer" and now.answer is not None
        if now != was and not ran_out_of_time:
            changes.append((now.outcome == "right", *now, id))
            outcomes += now.outcome != was.outcome
    db.executemany(_UPDATE, changes)
    if changes:
        count = plural(len(changes), "stored output")
        warn([f"This release grades {count} differently, {outcomes:,} with another outcome."])


def _was_not_understood(reference: str) -> bool:
    """Forms that `auto` took for plain text in release 0.1."""
    return bool(re.search(r"^\s*(?:\['|\{)| 00:00:00$|^\d\d?\.\d\d?\.\d{4}$", reference))
