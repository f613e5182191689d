"""Bring staged rows into the study. These run inside the caller's write transaction."""

import json
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any, NamedTuple

from judgekit.errors import InputError
from judgekit.records import (
    MAX_JUDGES,
    MAX_METHODS,
    MAX_MODEL_TASK_PAIRS,
    MEASURE_COLUMNS,
    PLACE_COLUMNS,
    TEXT_COLUMNS,
)
from judgekit.store import shared_texts
from judgekit.store.database import Database, records, value
from judgekit.store.grades import keep_overrides
from judgekit.store.outputs import kinds
from judgekit.store.staging import Stage

_STORED = "is already in the study, where"


class Merged(NamedTuple):
    added: int
    changed: int
    outdated: int = 0  # Verdicts and labels on a text that has now been replaced.


def output_stage(db: Database) -> Stage:
    measured = ("length_unit", "length", "answer_correct", *MEASURE_COLUMNS)
    derived = ("text_hash", "answer_outcome", "grader", "final_answer", "answer_rule", "degenerate")
    compared = PLACE_COLUMNS + TEXT_COLUMNS + measured
    return Stage(db, "new_outputs", ("id",), compared, derived, ("thought", "is_marked"))


def verdict_stage(db: Database) -> Stage:
    return Stage(
        db, "new_verdicts", ("id", "judge"), ("label", "score", "explanation", "cut", "in_prompt")
    )


def drop_staged_scores(stage: Stage, judges: Iterable[str]) -> None:
    sql = f"UPDATE {stage.name} SET score = NULL WHERE cut IS NULL AND judge IN "
    if names := list(judges):
        stage.db.execute(f"{sql} (SELECT value FROM json_each(?))", [json.dumps(names)])


def ungrade_if_mostly(stage: Stage, is_long_text: Callable[[str], bool]) -> bool:
    """Take back our grades of the staged outputs, if most were by containment of a long text.

    The few short references go too: an audit of their right answers alone would mislead.
    The token F1 stays, as it is a fair measure of a long answer.
    """
    stage.db.create_function("is_long_text", 1, lru_cache(maxsize=4096)(is_long_text))
    ours = "WHERE answer_outcome IS NOT NULL"
    sql = (
        f"SELECT avg(iif(grader = 'contains', is_long_text(reference_answer), 0)) FROM {stage.name}"
    )
    if (value(stage.db, f"{sql} {ours}") or 0) <= 0.5:
        return False
    stage.db.execute(
        f"""UPDATE {stage.name} SET answer_correct = NULL, answer_outcome = NULL, grader = NULL,
            final_answer = NULL, answer_rule = NULL {ours}"""
    )
    return True


def merge_outputs(stage: Stage, number: int, replace: bool) -> Merged:
    db, pairs = stage.db, f"FROM {stage.name} s JOIN whole_outputs old USING (id) WHERE true"
    keep_overrides(stage)
    filled = _fill_measures(stage)
    if not replace:
        remedy = (
            "To overwrite it pass --replace (in Python, replace=True). Verdicts and labels on a "
            "text that changes are then set aside."
        )
        stage.refuse_difference(f"{pairs} AND NOT {stage.corrects}", _STORED, remedy)
    was_in_a_draw = "old.key IN (SELECT output FROM frame)"
    moved = stage.first("0", f"{pairs} AND s.method <> old.method AND {was_in_a_draw}")
    stage.refuse(moved, "was in a draw under another method. Give it a new id.")
    rewritten = f"SELECT old.key {pairs} AND s.text_hash <> old.text_hash"
    views = ("current_verdicts", "current_labels")
    if stage.corrects != "false":
        _carry_over_ratings(stage)
    outdated = sum(count_rows(db, f"FROM {view} WHERE output IN ({rewritten})") for view in views)
    shared_texts.store_all(db, stage.name)
    # The SQL for each column of `outputs`, from a staged row.
    apart = ("question", "context", *stage.passing)
    values = {name: name for name in stage.columns if name not in apart}
    values |= {key: f"text_key({text})" for key, text in shared_texts.SHARED.items()}
    values["output"] = "after_thought(output)"
    names, staged = ", ".join(values), f"SELECT ?, {', '.join(values.values())} FROM {stage.name}"
    differing = f"SELECT id {pairs} AND {stage.differs}"
    # A generated output that is overwritten no longer continues its trace.
    db.execute(f"DELETE FROM generated WHERE id IN ({differing})")
    update = f"""UPDATE outputs SET (import, {names}) = ({staged} WHERE id = outputs.id),
        trace = NULL, stop_reason = NULL, tokens_kept = NULL WHERE id IN ({differing})"""
    changed = db.execute(update, [number]).rowcount
    insert = f"""INSERT INTO outputs (import, {names}) {staged}
        WHERE true ORDER BY rowid ON CONFLICT (id) DO NOTHING"""
    added = db.execute(insert, [number]).rowcount
    if changed:
        shared_texts.forget_unused(db)
    _check_outputs_fit_together(db, stage.source)
    return Merged(added, changed + filled, outdated)


def _carry_over_ratings(stage: Stage) -> None:
    """Raters elsewhere read the true text. Only the study's own saw the garbled one."""
    for table, is_imported in (("verdicts", "t.import IS NOT NULL"), ("labels", "t.item IS NULL")):
        stage.db.execute(
            f"""UPDATE OR IGNORE {table} AS t SET text_hash = s.text_hash
            FROM {stage.name} s JOIN whole_outputs old USING (id)
            WHERE (t.output, t.text_hash) = (old.key, old.text_hash)
                AND {is_imported} AND {stage.corrects}"""
        )


def _fill_measures(stage: Stage) -> int:
    """A file that differs only in measures that the study lacks overwrites nothing."""
    same = [f"s.{name} IS old.{name}" for name in stage.compared if name not in MEASURE_COLUMNS]
    same += [f"s.{name} IS coalesce(old.{name}, s.{name})" for name in MEASURE_COLUMNS]
    measures = ", ".join(MEASURE_COLUMNS)
    return stage.db.execute(
        f"""UPDATE outputs
        SET ({measures}) = (SELECT {measures} FROM {stage.name} WHERE id = outputs.id)
        WHERE id IN (SELECT id FROM {stage.name} s JOIN whole_outputs old USING (id)
            WHERE {stage.differs} AND {" AND ".join(same)})"""
    ).rowcount


def _check_outputs_fit_together(db: Database, source: str) -> None:
    present = kinds(db)
    models, tasks = {kind.model for kind in present}, {kind.task for kind in present}
    for name, found in (("model", models), ("task", tasks)):
        if None in found and len(found) > 1:
            raise InputError(
                f"{source}: the study would have outputs with a {name} and outputs without. "
                f"Give all of them one, in the file or with --{name}."
            )
    if len({kind.length_unit for kind in present}) > 1:
        raise InputError(
            f"{source}: the study would mix lengths in tokens with lengths in words. Give every "
            "file a length column, or set a tokenizer in study.toml and import with --replace."
        )
    _check_limit(source, len({kind.method for kind in present}), MAX_METHODS, "methods")
    cells = {(kind.model, kind.task) for kind in present}
    _check_limit(source, len(cells), MAX_MODEL_TASK_PAIRS, "pairs of model and task")


def merge_verdicts(stage: Stage, number: int, replace: bool) -> Merged:
    db = stage.db
    check_targets(stage, "verdicts", replace)
    ours = stage.first("0", f"FROM {stage.name} s WHERE judge IN (SELECT name FROM verdict_sets)")
    stage.refuse(ours, "names a set of verdicts that `judgekit judge` made. Rename the judge.")
    pairs = f"FROM {stage.name} s JOIN current_verdicts old USING (id, judge) WHERE true"
    if not replace:  # Filling in a missing verdict overwrites nothing.
        remedy = "To overwrite it pass --replace (in Python, replace=True), or rename the judge."
        stage.refuse_difference(f"{pairs} AND old.label IS NOT NULL", _STORED, remedy)
    changed = count_rows(db, f"{pairs} AND {stage.differs}")
    sql = f"""REPLACE INTO verdicts (output, judge, text_hash, import, {", ".join(stage.compared)})
        SELECT o.key, s.judge, o.text_hash, ?, s.{", s.".join(stage.compared)}"""
    written = db.execute(f"{sql} {news_sql(stage, 'verdicts')}", [number]).rowcount
    judges = count_rows(db, "FROM (SELECT DISTINCT judge FROM verdicts)")
    _check_limit(stage.source, judges, MAX_JUDGES, "judges")
    return Merged(written - changed, changed)


def imports(db: Database) -> list[dict[str, Any]]:
    return records(db, "SELECT * FROM imports")


def set_thinking(db: Database, number: int, marker: list[str]) -> None:
    db.execute("UPDATE imports SET thinking = ? WHERE number = ?", (json.dumps(marker), number))


def was_imported(db: Database, sha256: str | None) -> bool:
    return bool(value(db, "SELECT 1 FROM imports WHERE sha256 = ?", sha256))


def _same_voter(stage: Stage) -> str:
    return " AND ".join(["old.output = o.key", *(f"old.{key} = s.{key}" for key in stage.keys[1:])])


def news_sql(stage: Stage, table: str) -> str:
    """SQL: the staged rows `s` that the study does not already have, with their outputs `o`."""
    return (
        f"FROM {stage.name} s JOIN outputs o USING (id) WHERE NOT EXISTS "
        f"(SELECT 1 FROM current_{table} old WHERE {_same_voter(stage)} AND NOT {stage.differs})"
    )


def check_targets(stage: Stage, table: str, replace: bool) -> None:
    unknown = stage.first("0", f"FROM {stage.name} s WHERE id NOT IN (SELECT id FROM outputs)")
    stage.refuse(unknown, "is not among the study's outputs. Import those first.")
    if not replace:
        # Importing the old file again must not attach its opinions to a text that nobody saw.
        outdated = (
            f"SELECT 1 FROM {table} old WHERE {_same_voter(stage)} "
            f"AND old.text_hash <> o.text_hash AND NOT {stage.differs}"
        )
        stage.refuse(
            stage.first("0", f"{news_sql(stage, table)} AND EXISTS ({outdated})"),
            "repeats what was said of an earlier text of this output. If it is about the present "
            "text, pass --replace (in Python, replace=True).",
        )


def _check_limit(source: str, found: int, limit: int, noun: str) -> None:
    if found > limit:
        raise InputError(
            f"{source}: the study would have {found:,} {noun}, and the limit is {limit:,}."
        )


def count_rows(db: Database, rest: str) -> int:
    return db.execute(f"SELECT count(*) {rest}").fetchone()[0]
