"""The labels that have come back. Writers need a transaction."""

import json
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import pandas as pd

from judgekit.labeling.storage import Project
from judgekit.store.database import Database, record_import, records, stamp

_LABELS = """SELECT id, l.output, annotator, kind, l.role, label, choice, failure, note, seconds,
    words, l.round FROM current_labels l LEFT JOIN label_items i ON i.number = l.item
    ORDER BY l.number"""
_ROUNDS = """SELECT number, rubric, fingerprint, text, judgekit_version, time,
    (SELECT count(*) FROM label_items WHERE round = r.number AND role = 'annotator') AS items,
    (SELECT count(*) FROM label_items WHERE round = r.number AND wanted > 1) AS overlapping,
    (SELECT count(*) FROM current_labels WHERE round = r.number AND label IS NOT NULL) AS labels
    FROM label_rounds r"""


class Pulled(NamedTuple):
    """A label as a project has it."""

    item: int
    remote_task: int | None  # None once the task is known to be deleted.
    remote_annotation: int
    annotator: str
    choice: str
    failure: str | None
    note: str | None
    seconds: float | None


def pulled_labels(db: Database, project: Project) -> dict[Pulled, int]:
    """The project's labels that have not been withdrawn, with their numbers."""
    sql = f"SELECT number, {', '.join(Pulled._fields)} FROM labels"
    rows = db.execute(f"{sql} WHERE project = ? AND withdrawn IS NULL", [project.number])
    return {Pulled(*row): number for number, *row in rows}


def add_pulled(db: Database, project: Project, labels: Sequence[Pulled]) -> None:
    if not labels:
        return
    source = record_import(db, "human", f"Label Studio: {project.title}")
    db.executemany(
        f"""INSERT INTO labels (output, kind, role, text_hash, round, import, project, label,
            {", ".join(Pulled._fields)})
        SELECT output, 'human', role, text_hash, round, :source, :project,
            CASE :choice WHEN 'valid' THEN 1 WHEN 'invalid' THEN 0 END,
            {", ".join(f":{name}" for name in Pulled._fields)}
        FROM label_items WHERE number = :item""",
        [label._asdict() | {"source": source, "project": project.number} for label in labels],
    )


def detach_deleted_tasks(db: Database, project: Project, present: Sequence[int]) -> None:
    """The server reuses the id of its last task. Under it, a label would seem to be taken back."""
    sql = """UPDATE labels SET remote_task = NULL
        WHERE project = ? AND remote_task NOT IN (SELECT value FROM json_each(?))"""
    db.execute(sql, (project.number, json.dumps(present)))


def withdraw(db: Database, numbers: Iterable[int]) -> None:
    time = stamp()[1]
    rows = [(time, number) for number in numbers]
    db.executemany("UPDATE labels SET withdrawn = ? WHERE number = ?", rows)


def answered_elsewhere(db: Database, project: Project) -> set[tuple[int, str]]:
    """Someone who meets an item again, and skips it, has not taken their label back."""
    rows = db.execute(
        "SELECT i.number, annotator FROM labels JOIN label_items i USING (output, text_hash, role) "
        "WHERE project IS NOT ? AND kind = 'human' AND label IS NOT NULL AND withdrawn IS NULL",
        [project.number],
    )
    return set(rows)


def current(db: Database) -> pd.DataFrame:
    numbers = dict.fromkeys(("label", "seconds", "words", "round"), float)
    texts = dict.fromkeys(("id", "annotator", "kind", "role", "choice", "failure", "note"), "str")
    return pd.read_sql(_LABELS, db, dtype=numbers | texts)


def round_counts(db: Database) -> list[dict[str, Any]]:
    return records(db, _ROUNDS)


def label_history(db: Database) -> pd.DataFrame:
    return pd.read_sql(
        """SELECT id, annotator, label, l.kind, role, time, file_name,
            choice, failure, note, seconds, withdrawn,
            l.number IN (SELECT number FROM current_labels) AS current
        FROM labels l JOIN outputs ON key = l.output LEFT JOIN imports i ON i.number = l.import
        ORDER BY l.number""",
        db,
        dtype={"current": bool, "label": "Int64"},
    )
