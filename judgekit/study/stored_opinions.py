"""All that a study holds about single outputs."""

from typing import Any

import pandas as pd

from judgekit.judges.storage.requests import IS_ASKING
from judgekit.store.database import Database, column, records, value
from judgekit.store.items import as_given, scale_of
from judgekit.store.tuning import TUNE


def outputs_of_question(db: Database, question: str) -> list[int]:
    """By its id or its text."""
    sql = """SELECT key FROM outputs WHERE question_id = ?1 OR question_key = text_key(?1)
        ORDER BY task, model, method, seed"""
    return column(db, sql, question)


def outputs_beside(db: Database, output: int) -> list[int]:
    """Those of the same question, with itself."""
    sql = """SELECT o.key FROM outputs o, outputs own WHERE own.key = ? AND o.task IS own.task
        AND (o.key = own.key OR coalesce(o.question_id = own.question_id,
            o.question_key = own.question_key))
        ORDER BY o.model, o.method, o.seed"""
    return column(db, sql, output)


def described(db: Database, output: int) -> dict[str, Any]:
    (found,) = records(
        db,
        f"""SELECT id, method, model, task, question_id, seed, length, length_unit, answer_correct,
            answer_outcome, final_answer, answer_rule, degenerate,
            iif(key IN ({TUNE}), 'tune', NULL) AS split FROM outputs WHERE key = ?""",
        output,
    )
    scale, swapped = scale_of(db), ""
    if scale.is_pairwise:
        sql = "SELECT b.id FROM items JOIN outputs b ON b.key = opponent WHERE items.key = ?"
        found["opponent"], swapped = value(db, sql, output), "v.swapped,"
    found["verdicts"] = records(
        db,
        f"""SELECT v.judge, v.label, {swapped} v.score, v.explanation, outcome, failure, raw
        FROM current_verdicts v LEFT JOIN verdict_sets s ON s.name = v.judge
        LEFT JOIN replies ON replies.key = (
            SELECT key FROM requests r JOIN replies own USING (key)
            WHERE (verdict_set, r.output, r.text_hash) = (s.key, v.output, v.text_hash)
                AND {IS_ASKING} AND own.label IS v.label
        ) WHERE v.output = ? ORDER BY v.judge""",
        output,
    )
    found["labels"] = records(
        db,
        """SELECT annotator, kind, role, label, choice, failure, note FROM current_labels
        WHERE output = ? ORDER BY number""",
        output,
    )
    for rating in found["verdicts"] + found["labels"]:
        for name in ("label", "swapped"):
            if rating.get(name) is not None:
                rating[name] = as_given(pd.Series([rating[name]]), scale).tolist()[0]
    return found
