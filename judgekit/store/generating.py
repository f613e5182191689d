"""What one call to the engine adds to a study. A shard file holds the same records."""

import json
import sqlite3
from collections.abc import Collection, Iterable
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from judgekit.errors import InputError
from judgekit.store.database import Database, stamp
from judgekit.store.shared_texts import forget_unused, stored_apart


class _Row(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Resolved(_Row):
    checkpoint: str
    model: str
    asked_revision: str
    revision: str
    dtype: str


class Batch(_Row):
    stage: str
    hardware: str
    size: int
    tokens: int
    seconds: float
    peak_bytes: int | None


class TraceRow(_Row):
    key: str
    text: str
    length: int
    stop_reason: Literal["stop", "length"]
    is_imported: bool


class _Answer(_Row):
    id: str
    work: str
    recipe: str
    method: str
    model: str
    task: str
    question_id: str
    seed: str
    output: str
    final_answer: str | None


class OutputRow(_Answer):
    text_hash: str
    length: int
    length_unit: Literal["tokens"] = "tokens"
    answer_correct: bool | None
    answer_outcome: str | None
    grader: str | None
    answer_f1: float | None
    question: str
    reference_answer: str | None
    context: str | None
    trace: str | None
    stop_reason: Literal["stop", "length", "trace_length"]
    tokens_kept: float
    cache_bytes: int
    decoding: str


class PerturbedRow(_Answer):
    position: str
    unchanged: bool | None
    adopted: bool | None
    injected_answer: str


class Record(_Row):
    weights: Resolved
    batch: Batch
    head_scores: dict[str, list[list[float]]] = {}
    recipes: dict[str, dict[str, Any]] = {}
    traces: list[TraceRow] = []
    outputs: list[OutputRow] = []
    perturbed: list[PerturbedRow] = []


def save(db: Database, record: Record) -> None:
    """Runs inside the caller's write transaction. Rows take the place of any with their ids."""
    _insert(db, "REPLACE", "weights", record.weights.model_dump())
    version, time = stamp()
    timed = record.batch.model_dump() | {"judgekit_version": version, "time": time}
    batch = _insert(db, "INSERT", "engine_calls", timed)
    for key, scores in record.head_scores.items():
        _insert(db, "INSERT OR IGNORE", "head_scores", {"key": key, "scores": json.dumps(scores)})
    for key, recipe in record.recipes.items():
        _insert(db, "INSERT OR IGNORE", "recipes", {"key": key, "settings": json.dumps(recipe)})
    for trace in record.traces:
        _upsert(db, "traces", "key", trace.model_dump())
    for table, rows in (("outputs", record.outputs), ("perturbed", record.perturbed)):
        for row in rows:
            cells = row.model_dump(exclude={"work", "recipe"})
            _upsert(db, table, "id", stored_apart(db, cells) if table == "outputs" else cells)
            made = {"id": row.id, "work": row.work, "recipe": row.recipe, "batch": batch}
            _insert(db, "REPLACE", "generated", made)


def remove(db: Database, ids: Collection[str], remedy: str) -> None:
    """Outputs that were judged, drawn or labelled are never removed."""
    try:
        for table in ("outputs", "perturbed", "generated"):
            db.executemany(f"DELETE FROM {table} WHERE id = ?", [(each,) for each in ids])
    except sqlite3.IntegrityError:
        raise InputError(remedy) from None
    if ids:
        forget_unused(db)


def resolutions(db: Database) -> list[Resolved]:
    """The latest first."""
    names = list(Resolved.model_fields)
    rows = db.execute(f"SELECT {', '.join(names)} FROM weights ORDER BY rowid DESC")
    return [Resolved(**dict(zip(names, row, strict=True))) for row in rows]


def recipes(db: Database) -> dict[str, dict[str, Any]]:
    """Those that some output still has."""
    rows = db.execute(
        "SELECT key, settings FROM recipes WHERE key IN (SELECT recipe FROM generated) "
        "ORDER BY rowid"
    )
    return {key: json.loads(settings) for key, settings in rows}


def head_scores(db: Database) -> dict[str, list[list[float]]]:
    rows = db.execute("SELECT key, scores FROM head_scores")
    return {key: json.loads(scores) for key, scores in rows}


def trace(db: Database, *keys: str) -> TraceRow | None:
    """Under the first of these keys that has one."""
    names = list(TraceRow.model_fields)
    for key in keys:
        row = db.execute(f"SELECT {_joined(names)} FROM traces WHERE key = ?", (key,)).fetchone()
        if row:
            return TraceRow(**dict(zip(names, row, strict=True)))
    return None


def value(db: Database, sql: str, *parameters: object) -> Any:
    """The first cell of the first row, or None."""
    return (db.execute(sql, parameters).fetchone() or [None])[0]


def _insert(db: Database, verb: str, table: str, row: dict[str, Any], rest: str = "") -> int | None:
    marks = _joined("?" for _ in row)
    sql = f"{verb} INTO {table} ({_joined(row)}) VALUES ({marks}) {rest}"
    return db.execute(sql, list(row.values())).lastrowid


def _upsert(db: Database, table: str, key: str, row: dict[str, Any]) -> None:
    # Unlike REPLACE, this keeps the row to which verdicts, draws and labels point.
    updates = _joined(f"{name} = excluded.{name}" for name in row if name != key)
    _insert(db, "INSERT", table, row, f"ON CONFLICT ({key}) DO UPDATE SET {updates}")


def _joined(parts: Iterable[str]) -> str:
    return ", ".join(parts)
