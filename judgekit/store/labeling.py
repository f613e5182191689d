"""The blind queue, its projects, and the labels that come back. Writers need a transaction."""

import json
import secrets
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from judgekit.store.database import Database, record_import, stamp

TOKEN_PATTERN = "jk-[0-9a-f]{12}"


class Round(NamedTuple):
    number: int
    rubric: str
    fingerprint: str
    text: str
    failures: tuple[str, ...]


class Item(NamedTuple):
    number: int
    token: str
    output: int
    wanted: int
    answers: int  # Labels that count, and cannot-tells, but no skips.

    @property
    def lacking(self) -> int:
        return max(self.wanted - self.answers, 0)


class Project(NamedTuple):
    number: int
    round: int
    role: str
    title: str
    remote_id: int | None
    remote_created: float | None
    gone: bool
    pending_token: str | None
    pending_until: float | None
    pulled: str | None
    set_aside: str


def rounds(db: Database) -> list[Round]:
    rows = db.execute("SELECT number, rubric, fingerprint, text, failures FROM label_rounds")
    return [Round._make([*row, tuple(json.loads(failures))]) for *row, failures in rows]


def add_round(db: Database, rubric: str, fingerprint: str, text: str, failures: list[str]) -> Round:
    db.execute(
        "INSERT INTO label_rounds VALUES (NULL, ?, ?, ?, ?, ?, ?)",
        (rubric, fingerprint, text, json.dumps(failures), *stamp()),
    )
    return rounds(db)[-1]


def items(db: Database, round: int, role: str, kind: str = "human") -> list[Item]:
    """The queue in order, without items whose text has been replaced."""
    rows = db.execute(
        """SELECT i.number, token, i.output, wanted, (
            SELECT count(*) FROM current_labels l
            WHERE l.output = i.output AND l.role = i.role AND l.kind = ?
                AND coalesce(l.round, i.round) = i.round AND l.choice IS NOT 'skip'
                AND (l.label IS NOT NULL OR l.choice IS NOT NULL)
        ) FROM label_items i JOIN outputs o ON o.key = i.output AND o.text_hash = i.text_hash
        WHERE i.round = ? AND i.role = ? ORDER BY i.number""",
        (kind, round, role),
    )
    return [Item(*row) for row in rows]


def unreplaced_items(db: Database) -> dict[str, tuple[int, str]]:
    """By token, the output and the text setting of each item whose text the study still has."""
    rows = db.execute(
        """SELECT token, i.output, text FROM label_items i JOIN label_rounds r ON r.number = round
        JOIN outputs o ON o.key = i.output AND o.text_hash = i.text_hash"""
    )
    return {token: (output, text) for token, output, text in rows}


def add_items(db: Database, round: int, role: str, new: Iterable[tuple[int, int, int]]) -> None:
    """Each is an output's key, the labels wanted, and its words. Tokens are random."""
    db.executemany(
        "INSERT INTO label_items SELECT NULL, ?, ?, ?, key, text_hash, ?, ? FROM outputs "
        "WHERE key = ?",
        [(f"jk-{secrets.token_hex(6)}", round, role, *rest, output) for output, *rest in new],
    )


def drawn(db: Database) -> list[int]:
    return [output for (output,) in db.execute("SELECT output FROM draws ORDER BY position")]


def unanswered(db: Database) -> list[int]:
    """Drawn outputs with nothing but skips in the last round. On a server, only people count."""
    rows = db.execute(
        """SELECT output FROM draws WHERE output NOT IN (
            SELECT output FROM current_labels WHERE choice IS NOT 'skip'
                AND (round IS NULL OR round = (SELECT max(number) FROM label_rounds))
                AND (kind = 'human' OR NOT EXISTS (SELECT 1 FROM label_projects)))"""
    )
    return [output for (output,) in rows]


def undecided(db: Database) -> set[int]:
    """Disputed outputs that no adjudicator has seen."""
    tried = db.execute("SELECT output FROM current_labels WHERE role = 'adjudicator'")
    return set(disputed(db)) - {output for (output,) in tried}


def disputed(db: Database, kind: str = "human") -> list[int]:
    """Outputs that one annotator calls valid and another invalid, and nobody has decided."""
    rows = db.execute(
        """SELECT output FROM current_labels WHERE kind = ? AND label IS NOT NULL GROUP BY output
        HAVING min(label) < max(label) AND NOT max(role = 'adjudicator') ORDER BY output""",
        [kind],
    )
    return [output for (output,) in rows]


def projects(db: Database) -> list[Project]:
    rows = db.execute(f"SELECT {', '.join(Project._fields)} FROM label_projects ORDER BY number")
    return [Project(*row) for row in rows]


def add_project(db: Database, round: int, role: str, title: str) -> Project:
    db.execute(
        "INSERT INTO label_projects (round, role, title) VALUES (?, ?, ?)", (round, role, title)
    )
    return projects(db)[-1]


def update_project(db: Database, project: Project, **values: object) -> Project:
    columns = ", ".join(f"{name} = ?" for name in values)
    db.execute(
        f"UPDATE label_projects SET {columns} WHERE number = ?", (*values.values(), project.number)
    )
    return next(found for found in projects(db) if found.number == project.number)


def set_uploads(db: Database, project: Project, tokens: Iterable[str]) -> None:
    """Record which items the project was last seen to hold."""
    db.execute("DELETE FROM label_uploads WHERE project = ?", [project.number])
    db.executemany(
        "INSERT INTO label_uploads SELECT ?, number FROM label_items WHERE token = ?",
        [(project.number, token) for token in set(tokens)],
    )


def uploaded(db: Database) -> set[int]:
    rows = db.execute(
        "SELECT item FROM label_uploads JOIN label_projects ON number = project WHERE NOT gone"
    )
    return {item for (item,) in rows}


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
    rows = db.execute(
        f"SELECT number, {', '.join(Pulled._fields)} FROM labels "
        "WHERE project = ? AND withdrawn IS NULL",
        [project.number],
    )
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
    db.execute(
        "UPDATE labels SET remote_task = NULL "
        "WHERE project = ? AND remote_task NOT IN (SELECT value FROM json_each(?))",
        (project.number, json.dumps(present)),
    )


def withdraw(db: Database, numbers: Iterable[int]) -> None:
    time = stamp()[1]
    db.executemany(
        "UPDATE labels SET withdrawn = ? WHERE number = ?", [(time, number) for number in numbers]
    )
