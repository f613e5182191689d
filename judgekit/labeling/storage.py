"""The blind queue and its projects. Writers need a transaction."""

import json
import secrets
from collections.abc import Iterable
from typing import NamedTuple

import pandas as pd

from judgekit.store.database import Database, column, stamp
from judgekit.store.outputs import AUDITED
from judgekit.store.sampling import ASKED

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


def items_by_token(db: Database) -> pd.DataFrame:
    sql = """SELECT token, role, round, number IN (SELECT item FROM label_uploads) AS is_pushed
        FROM label_items"""
    return pd.read_sql(sql, db, index_col="token")


def items_of(db: Database, project: Project) -> dict[str, tuple[int, bool]]:
    """By token, each item's number, and whether its text has been replaced."""
    sql = """SELECT token, number, i.text_hash <> o.text_hash FROM label_items i
        JOIN outputs o ON o.key = i.output WHERE round = ? AND role = ?"""
    rows = db.execute(sql, (project.round, project.role))
    return {token: (item, is_outdated) for token, item, is_outdated in rows}


def add_items(db: Database, round: int, role: str, new: Iterable[tuple[int, int, int]]) -> None:
    """Each is an output's key, the labels wanted, and its words. Tokens are random."""
    rows = [(f"jk-{secrets.token_hex(6)}", round, role, *rest, output) for output, *rest in new]
    cells = "NULL, ?, ?, ?, key, text_hash, ?, ?"
    db.executemany(f"INSERT INTO label_items SELECT {cells} FROM outputs WHERE key = ?", rows)


def drawn(db: Database) -> list[int]:
    return column(db, f"SELECT output FROM {ASKED} ORDER BY position")


def unanswered(db: Database) -> list[int]:
    """Drawn outputs with nothing but skips in the last round. On a server, only people count."""
    return column(
        db,
        f"""SELECT output FROM {ASKED} WHERE output NOT IN (
            SELECT output FROM current_labels WHERE choice IS NOT 'skip'
                AND (round IS NULL OR round = (SELECT max(number) FROM label_rounds))
                AND (kind = 'human' OR NOT EXISTS (SELECT 1 FROM label_projects)))""",
    )


def undecided(db: Database) -> set[int]:
    """Disputed outputs that no adjudicator has seen."""
    tried = column(db, "SELECT output FROM current_labels WHERE role = 'adjudicator'")
    return set(disputed(db)) - set(tried)


def disputed(db: Database, kind: str = "human") -> list[int]:
    """Outputs that one annotator calls valid and another invalid, and nobody has decided."""
    return column(
        db,
        """SELECT output FROM current_labels WHERE kind = ? AND label IS NOT NULL GROUP BY output
        HAVING min(label) < max(label) AND NOT max(role = 'adjudicator') ORDER BY output""",
        kind,
    )


def single_readings(db: Database, kind: str) -> dict[int, bool]:
    """The right answers that one annotator has read, and whether most judges say the opposite."""
    rows = db.execute(
        f"""SELECT output, coalesce((
            SELECT sum(iif(v.label = l.own, -1, 1)) FROM current_verdicts v
            WHERE v.output = l.output AND v.label IS NOT NULL
        ), 0) > 0 FROM (
            SELECT output, min(label) AS own FROM current_labels
            WHERE kind = ? AND label IS NOT NULL
            GROUP BY output HAVING count(*) = 1 AND min(role) = 'annotator'
        ) l WHERE EXISTS (SELECT 1 FROM outputs WHERE key = l.output AND {AUDITED})""",
        [kind],
    )
    return {output: bool(is_contradicted) for output, is_contradicted in rows}


def projects(db: Database) -> list[Project]:
    rows = db.execute(f"SELECT {', '.join(Project._fields)} FROM label_projects ORDER BY number")
    return [Project(*row) for row in rows]


def add_project(db: Database, round: int, role: str, title: str) -> Project:
    sql = "INSERT INTO label_projects (round, role, title) VALUES (?, ?, ?)"
    db.execute(sql, (round, role, title))
    return projects(db)[-1]


def update_project(db: Database, project: Project, **values: object) -> Project:
    columns = ", ".join(f"{name} = ?" for name in values)
    sql = f"UPDATE label_projects SET {columns} WHERE number = ?"
    db.execute(sql, (*values.values(), project.number))
    return next(found for found in projects(db) if found.number == project.number)


def set_uploads(db: Database, project: Project, tokens: Iterable[str]) -> None:
    """Record which items the project was last seen to hold."""
    db.execute("DELETE FROM label_uploads WHERE project = ?", [project.number])
    db.executemany(
        "INSERT INTO label_uploads SELECT ?, number FROM label_items WHERE token = ?",
        [(project.number, token) for token in set(tokens)],
    )


def uploaded(db: Database) -> set[int]:
    sql = "SELECT item FROM label_uploads JOIN label_projects ON number = project WHERE NOT gone"
    rows = db.execute(sql)
    return {item for (item,) in rows}
