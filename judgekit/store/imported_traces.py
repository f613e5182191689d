"""Traces from a user's file, by task, question and seed."""

from typing import NamedTuple

from judgekit.store.database import Database
from judgekit.store.querying import value

Place = tuple[str, str, str]


class ImportedTrace(NamedTuple):
    row: int
    question_hash: str
    text_hash: str
    cut_off: bool


def imported_traces(db: Database) -> dict[Place, ImportedTrace]:
    names = "task, question_id, seed, rowid, question_hash, text_hash, cut_off"
    rows = db.execute(f"SELECT {names} FROM imported_traces")
    return {(task, question, seed): ImportedTrace(*rest) for task, question, seed, *rest in rows}


def imported_text(db: Database, trace: ImportedTrace) -> str:
    return value(db, "SELECT text FROM imported_traces WHERE rowid = ?", trace.row)


def put_trace(db: Database, place: Place, content: tuple[str, str, bool], text: str) -> None:
    """`content` is the question's hash, the text's hash, and whether the text was cut off."""
    row = (*place, *content, text)
    db.execute("REPLACE INTO imported_traces VALUES (?, ?, ?, ?, ?, ?, ?)", row)
