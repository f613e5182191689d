"""Merge an import's rows into the study, inside the caller's write transaction.

`merge_outputs`, `merge_verdicts`, `merge_labels` and `merge_sheet` each take the staged rows, the
import's number, and whether stored rows that differ may be replaced.
"""

import json
from typing import Any, NamedTuple

import pandas as pd

from judgekit.errors import InputError, quoted
from judgekit.records import (
    INPUT_TABLES,
    MAX_JUDGES,
    MAX_METHODS,
    MAX_MODEL_TASK_PAIRS,
    MEASURE_COLUMNS,
)
from judgekit.store import texts
from judgekit.store.database import Database, records, value
from judgekit.store.items import IS_ON_THE_SCALE
from judgekit.store.outputs import kinds
from judgekit.store.staging import StagedRows, keep_overrides, with_nulls
from judgekit.store.tables import pseudonyms

_STORED = "is already in the study, where"
# The rows that share these are added, kept or replaced together: a ranked list is one thing.
_EVIDENCE_KEYS = {
    "perturbed": ("id",),
    "retrieval": ("method", "task", "question_id"),
    "relevance": ("task", "question_id", "passage_id"),
}

Values = tuple[Any, ...]


class Merged(NamedTuple):
    """How many rows a merge added and changed."""

    added: int
    changed: int
    outdated: int = 0  # Verdicts and labels on a text that has now been replaced.


def merge_outputs(stage: StagedRows, number: int, replace: bool) -> Merged:
    """Add new outputs, and overwrite differing ones if `replace` allows it."""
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
    new_texts = f"SELECT old.key {pairs} AND s.text_hash <> old.text_hash"
    rewritten = f"SELECT key FROM items WHERE key IN ({new_texts}) OR opponent IN ({new_texts})"
    views = ("current_verdicts", "current_labels")
    if stage.corrects != "false":
        _carry_over_ratings(stage)
    outdated = sum(_count_rows(db, f"FROM {view} WHERE output IN ({rewritten})") for view in views)
    texts.store_all(db, stage.name)
    # The SQL for each column of `outputs`, from a staged row.
    apart = ("question", "context", *stage.passing)
    values = {name: name for name in stage.columns if name not in apart}
    values |= {key: f"text_key({text})" for key, text in texts.SHARED.items()}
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
        texts.forget_unused(db)
    _check_outputs_fit_together(db, stage.source)
    return Merged(added, changed + filled, outdated)


def _carry_over_ratings(stage: StagedRows) -> None:
    """Keep imported ratings of a corrected text. Only the study's own raters saw it garbled."""
    for table, is_imported in (("verdicts", "t.import IS NOT NULL"), ("labels", "t.item IS NULL")):
        for output in ("t.output", "(SELECT opponent FROM items WHERE key = t.output)"):
            stage.db.execute(
                f"""UPDATE OR IGNORE {table} AS t
                SET text_hash = replace(t.text_hash, old.text_hash, s.text_hash)
                FROM {stage.name} s JOIN whole_outputs old USING (id)
                WHERE old.key = {output} AND {is_imported} AND {stage.corrects}"""
            )


def _fill_measures(stage: StagedRows) -> int:
    """Add measures to the outputs that differ in nothing else, and return how many."""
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
    """Refuse an import after which the study's outputs could not be audited together."""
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


def merge_verdicts(stage: StagedRows, number: int, replace: bool) -> Merged:
    """Add new verdicts, fill in missing ones, and overwrite others if `replace` allows it."""
    db = stage.db
    _check_targets(stage, "verdicts", replace)
    ours = stage.first("0", f"FROM {stage.name} s WHERE judge IN (SELECT name FROM verdict_sets)")
    stage.refuse(ours, "names a set of verdicts that `judgekit judge` made. Rename the judge.")
    pairs = f"FROM {stage.name} s JOIN current_verdicts old USING (id, judge) WHERE true"
    if not replace:  # Filling in a missing verdict overwrites nothing.
        remedy = "To overwrite it pass --replace (in Python, replace=True), or rename the judge."
        overwrites = "coalesce(old.label, old.swapped) IS NOT NULL"
        stage.refuse_difference(f"{pairs} AND {overwrites}", _STORED, remedy)
    changed = _count_rows(db, f"{pairs} AND {stage.differs}")
    sql = f"""REPLACE INTO verdicts (output, judge, text_hash, import, {", ".join(stage.compared)})
        SELECT o.key, s.judge, o.text_hash, ?, s.{", s.".join(stage.compared)}"""
    written = db.execute(f"{sql} {_news_sql(stage, 'verdicts')}", [number]).rowcount
    judges = _count_rows(db, "FROM (SELECT DISTINCT judge FROM verdicts)")
    _check_limit(stage.source, judges, MAX_JUDGES, "judges")
    return Merged(written - changed, changed)


def merge_labels(stage: StagedRows, number: int, replace: bool) -> Merged:
    """Add new labels. A changed one is added after the old one, which stays as history."""
    _check_targets(stage, "labels", replace)
    keys = ", ".join(stage.keys)
    pairs = f"FROM {stage.name} s JOIN current_labels old USING ({keys})"
    changed = _count_rows(stage.db, f"{pairs} WHERE {stage.differs}")
    sql = """INSERT INTO labels (output, annotator, kind, role, text_hash, import, label)
        SELECT o.key, s.annotator, s.kind, s.role, o.text_hash, ?, s.label"""
    written = stage.db.execute(f"{sql} {_news_sql(stage, 'labels')}", [number]).rowcount
    stage.db.execute(
        f"""UPDATE labels AS l SET (failure, note, seconds, choice)
            = (s.failure, s.note, s.seconds, nullif(s.choice, ''))
        FROM {stage.name} s JOIN outputs o USING (id) WHERE l.import = ?
            AND (l.output, l.annotator, l.kind, l.role) = (o.key, s.annotator, s.kind, s.role)""",
        [number],
    )
    # A row that is the same but for its split has changed too.
    set_apart = stage.db.execute(
        f"""INSERT OR IGNORE INTO tuning
        SELECT key FROM {stage.name} JOIN outputs USING (id) WHERE is_tune"""
    ).rowcount
    return Merged(written - changed, changed if written else set_apart)


def merge_sheet(stage: StagedRows, number: int, replace: bool) -> Merged:
    """Add a sheet's labels, each for the text that its row showed, which may be outdated."""
    db = stage.db
    news = f"""FROM {stage.name} s JOIN label_items i ON i.token = s.id
        LEFT JOIN items o ON o.key = i.output
        LEFT JOIN labels old ON old.number = (
            SELECT max(number) FROM labels l WHERE l.withdrawn IS NULL AND l.item = i.number
                AND (l.output, l.annotator) = (i.output, s.annotator)
                AND (l.kind, l.role) = (s.kind, s.role)
        ) WHERE {stage.differs}"""
    total, changed, outdated = db.execute(
        f"SELECT count(*), count(old.number), total(o.text_hash IS NOT i.text_hash) {news}"
    ).fetchone()
    own = ("annotator", "kind", "role", *stage.compared)
    sql = f"""INSERT INTO labels (import, output, text_hash, item, round, {", ".join(own)})
        SELECT ?, i.output, i.text_hash, i.number, i.round, s.{", s.".join(own)} {news}"""
    db.execute(f"{sql} ORDER BY s.rowid", [number])
    return Merged(total - changed, changed, int(outdated))


def restore_names(stage: StagedRows, replace: bool) -> None:
    """Give staged labels from the study's own export their real names, so nobody counts twice.

    Another study's export has the same pseudonyms for other people. So a pseudonym is taken for
    our annotator only if they gave every one of its labels, or if `replace` confirms it.
    """
    db, known = stage.db, pseudonyms(stage.db)
    unfamiliar = f"""SELECT count(*), total(NOT EXISTS (
            SELECT 1 FROM labels l JOIN outputs o ON o.key = l.output
            WHERE o.id = s.id AND l.annotator = ? AND l.role = s.role AND l.label IS s.label
        )) FROM {stage.name} s WHERE s.annotator = ?"""
    real_names = {}
    for name, pseudonym in known.changed.items():
        staged, differing = db.execute(unfamiliar, (name, pseudonym)).fetchone()
        if not staged or (differing and pseudonym in known):
            continue
        if differing and not replace:
            raise InputError(
                f"{stage.source}: {quoted(pseudonym)} is this study's pseudonym for "
                f"{quoted(name)}, who did not give {differing:,.0f} of the {staged:,} labels under "
                "it. If they are the same person, pass --replace (in Python, replace=True). If the "
                "file is from another study, rename its annotators, or export it with --names."
            )
        real_names[pseudonym] = name
    db.execute(
        f"""UPDATE {stage.name} SET annotator = names.value
        FROM json_each(?) names WHERE names.key = annotator""",
        [json.dumps(real_names)],
    )


def merge_evidence(
    db: Database, name: str, rows: pd.DataFrame, source: str, replace: bool
) -> tuple[int, int, int]:
    """Merge a table of evidence, and count what was added, changed and unchanged."""
    keys = _EVIDENCE_KEYS[name]
    columns = [*keys, *(column for column in INPUT_TABLES[name].columns if column not in keys)]
    incoming: dict[Values, list[Values]] = {}
    for row in with_nulls(rows, columns).itertuples(index=False, name=None):
        incoming.setdefault(row[: len(keys)], []).append(row)

    same_key = f"FROM {name} WHERE {' AND '.join(f'{key} IS ?' for key in keys)}"
    insert = f"INSERT INTO {name} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
    added = changed = 0
    for key, new in incoming.items():
        old = db.execute(f"SELECT {', '.join(columns)} {same_key}", key).fetchall()
        if set(old) == set(new):
            continue
        if old and not replace:
            subject = ", ".join(f"{k} {quoted(v)}" for k, v in zip(keys, key, strict=True) if v)
            raise InputError(
                f"{source}: {subject} is already in the study, with other values. To overwrite "
                "it pass --replace (in Python, replace=True)."
            )
        db.execute(f"DELETE {same_key}", key)
        db.executemany(insert, new)
        added, changed = added + (not old), changed + bool(old)
    for column in ("model", "task"):
        mixed = f"SELECT count({column}) NOT IN (0, count(*)) FROM {name}"
        if column in columns and db.execute(mixed).fetchone()[0]:
            raise InputError(
                f"{source}: the study would have {name} rows with a {column} and rows without. "
                "Give all of them one."
            )
    return added, changed, len(incoming) - added - changed


def imports(db: Database) -> list[dict[str, Any]]:
    return records(db, "SELECT * FROM imports")


def set_thinking(db: Database, number: int, marker: list[str]) -> None:
    """Record the user's own markers of a thought, under which this import was read."""
    db.execute("UPDATE imports SET thinking = ? WHERE number = ?", (json.dumps(marker), number))


def was_imported(db: Database, sha256: str | None) -> bool:
    return bool(value(db, "SELECT 1 FROM imports WHERE sha256 = ?", sha256))


def _same_rating(stage: StagedRows) -> str:
    """SQL: the stored rating `old` is of the output `o`, by the rater of the staged row `s`."""
    return " AND ".join(["old.output = o.key", *(f"old.{key} = s.{key}" for key in stage.keys[1:])])


def _news_sql(stage: StagedRows, table: str) -> str:
    """SQL: the staged rows `s` that the study does not already have, with their outputs `o`."""
    return (
        f"FROM {stage.name} s JOIN items o USING (id) WHERE NOT EXISTS "
        f"(SELECT 1 FROM current_{table} old WHERE {_same_rating(stage)} AND NOT {stage.differs})"
    )


def _check_targets(stage: StagedRows, table: str, replace: bool) -> None:
    """Refuse ratings of an output that is unknown, or that were given to its earlier text."""
    unknown = stage.first("0", f"FROM {stage.name} s WHERE id NOT IN (SELECT id FROM outputs)")
    stage.refuse(unknown, "is not among the study's outputs. Import those first.")
    stage.refuse(
        stage.first("0", f"FROM {stage.name} s WHERE id NOT IN (SELECT id FROM items)"),
        "names no pair. A pair has the id of the output that is compared with the baseline's. So "
        "study.toml must name a baseline that has an output for the same model, task, question "
        "and seed.",
    )
    if not replace:
        # Importing the old file again must not attach its opinions to a text that nobody saw.
        outdated = (
            f"SELECT 1 FROM {table} old WHERE {_same_rating(stage)} "
            f"AND old.text_hash <> o.text_hash AND NOT {stage.differs} "
            f"AND {IS_ON_THE_SCALE.format('old')}"
        )
        stage.refuse(
            stage.first("0", f"{_news_sql(stage, table)} AND EXISTS ({outdated})"),
            "repeats what was said of an earlier text of this output. If it is about the present "
            "text, pass --replace (in Python, replace=True).",
        )


def _check_limit(source: str, found: int, limit: int, noun: str) -> None:
    if found > limit:
        raise InputError(
            f"{source}: the study would have {found:,} {noun}, and the limit is {limit:,}."
        )


def _count_rows(db: Database, rest: str) -> int:
    return db.execute(f"SELECT count(*) {rest}").fetchone()[0]
