"""Keep a study's generated outputs under one set of grading rules."""

from judgekit.errors import warn
from judgekit.grading import Grade, grade
from judgekit.report.wording import plural
from judgekit.store.database import Database

_STORED = """SELECT id, output, reference_answer, stop_reason = 'length',
    json_extract(settings, '$.protocol') = 'rag', answer_outcome, final_answer, grader, answer_f1
    FROM outputs JOIN generated USING (id) JOIN recipes ON recipes.key = recipe
    WHERE grader IS NOT NULL"""
_UPDATE = """UPDATE outputs SET answer_correct = ?,
    answer_outcome = ?, final_answer = ?, grader = ?, answer_f1 = ? WHERE id = ?"""


def regrade(db: Database) -> None:
    """New outputs must not stand beside those of an earlier release's graders.

    Runs inside the caller's write transaction.
    """
    changes, outcomes = [], 0
    for id, output, reference, cut_off, is_rag, *cells in db.execute(_STORED):
        was = Grade(*cells)
        now = grade(output, reference, grader=was.grader, cut_off=cut_off, unfinished_counts=is_rag)
        ran_out_of_time = now.outcome == "no answer" and now.answer is not None
        if now != was and not ran_out_of_time:
            changes.append((now.outcome == "right", *now, id))
            outcomes += now.outcome != was.outcome
    db.executemany(_UPDATE, changes)
    if changes:
        count = plural(len(changes), "stored output")
        warn([f"This release grades {count} differently, {outcomes:,} with another outcome."])
