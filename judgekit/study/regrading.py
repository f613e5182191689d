"""Keep all of a study's outputs under one set of grading rules."""

import re

from judgekit.config import Config
from judgekit.errors import warn
from judgekit.grading import Grade, grade
from judgekit.report.wording import plural
from judgekit.store.database import Database
from judgekit.store.outputs import graded_by_another_release, set_grades


def regrade(
    db: Database, config: Config, import_grader: str | None = None, after_shards: bool = False
) -> None:
    """Runs inside the caller's write transaction. A shard does not say which release wrote it."""
    is_auto = (import_grader or config.importing.grader) == "auto"
    changes, outcomes = {}, 0
    rows = graded_by_another_release(db, or_generated=after_shards)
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
            changes[id] = now
            outcomes += now.outcome != was.outcome
    set_grades(db, changes)
    if changes:
        count = plural(len(changes), "stored output")
        warn([f"This release grades {count} differently, {outcomes:,} with another outcome."])


def _was_not_understood(reference: str) -> bool:
    """Forms that `auto` took for plain text in release 0.1."""
    return bool(re.search(r"^\s*(?:\['|\{)| 00:00:00$|^\d\d?\.\d\d?\.\d{4}$", reference))
