"""Generated outputs with their traces, recipes and weights, and the traces that users import.

A recipe is the settings that one task's outputs under one method share. A work key is the hash of
all that determines one output. Shard files hold `JobRecord`s as JSON, so their fields are a stored
format, as the tables' columns are.
"""

import json
import sqlite3
from collections.abc import Collection, Iterable
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict

from judgekit.errors import InputError
from judgekit.store.database import Database, column, records, stamp, value
from judgekit.store.texts import forget_unused, stored_apart

TracePlace = tuple[str, str, str]  # The task, the question's id, and the seed or "" for any.

_BY_METHOD = """SELECT model, method, count(*) AS n,
    sum(o.stop_reason = 'length') AS answers_cut_off,
    coalesce(sum(t.stop_reason = 'length'), 0) AS traces_cut_off,
    coalesce(sum(is_imported), 0) AS traces_imported,
    avg(t.length) AS trace_tokens, avg(o.length) AS answer_tokens,
    avg(tokens_kept) AS tokens_kept, avg(cache_bytes) AS cache_bytes,
    avg(seconds) AS batch_seconds, avg(size) AS batch_size, max(peak_bytes) AS peak_bytes,
    group_concat(DISTINCT hardware) AS hardware
    FROM outputs o JOIN generated USING (id) JOIN engine_calls ON number = batch
    LEFT JOIN traces t ON t.key = trace GROUP BY model, method ORDER BY min(o.key)"""
_BY_STAGE = """SELECT stage, hardware, count(*) AS batches, sum(tokens) AS tokens,
    sum(seconds) AS seconds, sum(tokens) / sum(seconds) AS tokens_per_second,
    max(peak_bytes) AS peak_bytes FROM engine_calls
    GROUP BY stage, hardware ORDER BY min(number)"""
# Methods whose cache was as large as the uncompressed one at every question of a task.
_IDLE = """WITH own AS (
        SELECT model, task, question_id, seed, method, cache_bytes,
            json_extract(settings, '$.family') AS family, method LIKE '%+e2e' AS end_to_end
        FROM outputs JOIN generated USING (id) JOIN recipes ON recipes.key = recipe
        WHERE json_extract(settings, '$.checkpoint') = ''
    ) SELECT model, task, own.method
    FROM own JOIN own whole USING (model, task, question_id, seed, end_to_end)
    WHERE whole.family = 'full_kv' AND own.family NOT IN ('full_kv', 'no_think')
    GROUP BY model, task, own.method HAVING min(own.cache_bytes = whole.cache_bytes)"""


class _StoredRow(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class LoadedWeights(_StoredRow):
    """The revision and type in which a checkpoint was really loaded."""

    checkpoint: str
    model: str
    asked_revision: str
    revision: str
    dtype: str


class EngineCall(_StoredRow):
    """What one job cost. `size` is its number of outputs."""

    stage: str
    hardware: str
    size: int
    tokens: int
    seconds: float
    peak_bytes: int | None


class TraceRow(_StoredRow):
    key: str
    text: str
    length: int
    stop_reason: Literal["stop", "length"]
    is_imported: bool
    origin: str | None = None


class _AnswerRow(_StoredRow):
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


class OutputRow(_AnswerRow):
    text_hash: str
    length: int
    length_unit: Literal["tokens"] = "tokens"
    answer_correct: bool | None
    answer_outcome: str | None
    grader: str | None
    answer_f1: float | None
    answer_rule: str | None = None
    question: str
    reference_answer: str | None
    context: str | None
    trace: str | None
    stop_reason: Literal["stop", "length", "trace_length"]
    tokens_kept: float
    cache_bytes: int
    decoding: str


class PerturbedRow(_AnswerRow):
    """An answer after a wrong answer was planted in the trace. It is never judged or drawn."""

    position: str
    unchanged: bool | None
    adopted: bool | None
    injected_answer: str


class JobRecord(_StoredRow):
    """All that one finished job adds to a study."""

    weights: LoadedWeights
    batch: EngineCall
    head_scores: dict[str, list[list[float]]] = {}
    recipes: dict[str, dict[str, Any]] = {}
    traces: list[TraceRow] = []
    outputs: list[OutputRow] = []
    perturbed: list[PerturbedRow] = []


class ImportedTrace(NamedTuple):
    """A trace from a user's file, without its text, which `imported_text` fetches by `row`."""

    row: int
    question_hash: str
    text_hash: str
    cut_off: bool


def save(db: Database, record: JobRecord) -> None:
    """Store a record, inside the caller's write transaction. Rows replace any with their ids."""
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
    """Delete these outputs, or raise `remedy` if one of them was judged, drawn or labelled."""
    try:
        for table in ("outputs", "perturbed", "generated"):
            db.executemany(f"DELETE FROM {table} WHERE id = ?", [(each,) for each in ids])
    except sqlite3.IntegrityError:
        raise InputError(remedy) from None
    if ids:
        forget_unused(db)


def loaded_weights(db: Database) -> list[LoadedWeights]:
    """The weights that the study has used, the latest first."""
    names = list(LoadedWeights.model_fields)
    rows = db.execute(f"SELECT {', '.join(names)} FROM weights ORDER BY rowid DESC")
    return [LoadedWeights(**dict(zip(names, row, strict=True))) for row in rows]


def recipes(db: Database) -> dict[str, dict[str, Any]]:
    """By key, the recipes that some output still has."""
    in_use = "key IN (SELECT recipe FROM generated)"
    rows = db.execute(f"SELECT key, settings FROM recipes WHERE {in_use} ORDER BY rowid")
    return {key: json.loads(settings) for key, settings in rows}


def head_scores(db: Database) -> dict[str, list[list[float]]]:
    rows = db.execute("SELECT key, scores FROM head_scores")
    return {key: json.loads(scores) for key, scores in rows}


def trace(db: Database, *keys: str) -> TraceRow | None:
    """The trace under the first of these keys that has one."""
    names = list(TraceRow.model_fields)
    for key in keys:
        row = db.execute(f"SELECT {_joined(names)} FROM traces WHERE key = ?", (key,)).fetchone()
        if row:
            return TraceRow(**dict(zip(names, row, strict=True)))
    return None


def work_keys(db: Database) -> dict[str, tuple[str, str]]:
    """By id, each generated output's work key and recipe key."""
    rows = db.execute("SELECT id, work, recipe FROM generated")
    return {id: (work, recipe) for id, work, recipe in rows}


def work_key_of(db: Database, id: str) -> str | None:
    return value(db, "SELECT work FROM generated WHERE id = ?", id)


def places(db: Database) -> list[Any]:
    """The id, model, task, question, seed and position of all that may have been generated."""
    return db.execute(
        """SELECT id, model, task, question_id, seed, NULL FROM outputs WHERE id GLOB 'g*'
        UNION ALL SELECT id, model, task, question_id, seed, position FROM perturbed"""
    ).fetchall()


def output_ids(db: Database) -> set[str]:
    """The ids that have the form of a generated output's, whether or not they were imported."""
    return set(column(db, "SELECT id FROM outputs WHERE id GLOB 'g*'"))


def contexts(db: Database, task: str) -> dict[str, str | None]:
    """The passages of a task's generated outputs, by question."""
    sql = "SELECT question_id, context FROM whole_outputs JOIN generated USING (id) WHERE task = ?"
    return dict(db.execute(sql, [task]))


def injected_answer(db: Database, id: str) -> str | None:
    return value(db, "SELECT injected_answer FROM perturbed WHERE id = ?", id)


def means_by_method(db: Database) -> list[dict[str, Any]]:
    return records(db, _BY_METHOD)


def totals_by_stage(db: Database) -> list[dict[str, Any]]:
    return records(db, _BY_STAGE)


def served_traces(db: Database) -> dict[str, int]:
    """How many of the outputs' traces each server wrote."""
    in_use = "origin IS NOT NULL AND key IN (SELECT trace FROM outputs)"
    return dict(db.execute(f"SELECT origin, count(*) FROM traces WHERE {in_use} GROUP BY origin"))


def idle_methods(db: Database) -> list[tuple[str, str, str]]:
    """The model, task and method wherever a method compressed nothing on any question."""
    return db.execute(_IDLE).fetchall()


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


def imported_traces(db: Database) -> dict[TracePlace, ImportedTrace]:
    names = "task, question_id, seed, rowid, question_hash, text_hash, cut_off"
    rows = db.execute(f"SELECT {names} FROM imported_traces")
    return {(task, question, seed): ImportedTrace(*rest) for task, question, seed, *rest in rows}


def imported_text(db: Database, trace: ImportedTrace) -> str:
    return value(db, "SELECT text FROM imported_traces WHERE rowid = ?", trace.row)


def put_imported_trace(
    db: Database, place: TracePlace, content: tuple[str, str, bool], text: str
) -> None:
    """Store a trace. `content` is the question's hash, the text's hash, and its cut-off flag."""
    row = (*place, *content, text)
    db.execute("REPLACE INTO imported_traces VALUES (?, ?, ?, ?, ?, ?, ?)", row)
