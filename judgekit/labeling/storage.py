"""The rounds, queues and projects of a study, and the labels that have come back.

A caller that writes more than one row holds a transaction.
"""

import json
import secrets
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import pandas as pd

from judgekit.ratings import Scale
from judgekit.rubrics import Rubric
from judgekit.store.database import Database, column, record_import, records, stamp
from judgekit.store.items import SCALE_OF, as_given, scale_of
from judgekit.store.outputs import AUDITED
from judgekit.store.sampling import ASKED

TOKEN_PATTERN = "jk-[0-9a-f]{12}"  # An item's id, which tells annotators nothing.
# Two labels disagree if they are more than this share of the scale apart, as the audit has it.
FAR_APART = 0.25 + 1e-9

_LABELS = """SELECT id, l.output, annotator, kind, l.role, label, choice, failure, note, seconds,
    words, l.round FROM current_labels l LEFT JOIN label_items i ON i.number = l.item
    ORDER BY l.number"""
_ROUNDS = """SELECT number, rubric, fingerprint, text, judgekit_version, time,
    (SELECT count(*) FROM label_items WHERE round = r.number AND role = 'annotator') AS items,
    (SELECT count(*) FROM label_items WHERE round = r.number AND wanted > 1) AS overlapping,
    (SELECT count(*) FROM current_labels WHERE round = r.number AND label IS NOT NULL) AS labels
    FROM label_rounds r"""


class Round(NamedTuple):
    """Labelling under one rubric. A restart with another rubric begins the next round.

    Attributes:
        number: From 1.
        rubric, fingerprint: The rubric's title, and the hash of its content.
        text: The setting `text` under [rubric], which says what part of an output is shown.
        failures: The kinds of failure that annotators may name.
        scale: The name of the rubric's scale.
    """

    number: int
    rubric: str
    fingerprint: str
    text: str
    failures: tuple[str, ...]
    scale: str


class Item(NamedTuple):
    """An output in a queue.

    Attributes:
        number: Its place among all items.
        token: The random id under which annotators get it.
        output: The output's key.
        wanted: How many people should label it.
        is_swapped: Whether people see a pair's b as output A. This never leaves the study.
        answers: How many have done so. "Cannot tell" is an answer, and a skip is none.
    """

    number: int
    token: str
    output: int
    wanted: int
    is_swapped: bool
    answers: int  # Labels that count, and cannot-tells, but no skips.

    @property
    def lacking(self) -> int:
        return max(self.wanted - self.answers, 0)


class Project(NamedTuple):
    """A project of Label Studio, which holds the queue of one role in one round.

    Attributes:
        remote_id, remote_created: Its id and time of creation on the server, once they are known.
        gone: Whether it was missing from the server when it was last looked for.
        pending_token, pending_until: The last item of an upload that may still arrive, and the
            time until which it may.
        pulled: When its labels were last pulled.
        set_aside: As JSON, how many annotations that pull could not use, by cause.
    """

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


class PulledLabel(NamedTuple):
    """An annotation of a project. Its `choice` is one of `page.choices_of`, or "skip".

    For a pair, the choice names the pair's own a or b, wherever that was shown.
    """

    item: int
    remote_task: int | None  # None once the task is known to be deleted.
    remote_annotation: int
    annotator: str
    choice: str
    failure: str | None
    note: str | None
    seconds: float | None


def rounds(db: Database) -> list[Round]:
    rows = records(db, f"SELECT {', '.join(Round._fields)} FROM label_rounds")
    for row in rows:
        row["failures"] = tuple(json.loads(row["failures"]))
    return [Round(**row) for row in rows]


def add_round(db: Database, rubric: Rubric, text: str) -> Round:
    failures, scale = json.dumps(list(rubric.failures)), rubric.rating_scale.name
    db.execute(
        "INSERT INTO label_rounds VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
        (rubric.title, rubric.fingerprint, text, failures, *stamp(), scale),
    )
    return rounds(db)[-1]


def items(db: Database, round: int, role: str, kind: str = "human") -> list[Item]:
    """A queue in order, with the answers of this `kind`, less items whose text was replaced."""
    rows = db.execute(
        """SELECT i.number, token, i.output, wanted, is_swapped, (
            SELECT count(*) FROM current_labels l
            WHERE l.output = i.output AND l.role = i.role AND l.kind = ?
                AND coalesce(l.round, i.round) = i.round AND l.choice IS NOT 'skip'
                AND (l.label IS NOT NULL OR l.choice IS NOT NULL)
        ) FROM label_items i JOIN items o ON o.key = i.output AND o.text_hash = i.text_hash
        WHERE i.round = ? AND i.role = ? ORDER BY i.number""",
        (kind, round, role),
    )
    return [Item(*row) for row in rows]


def unreplaced_items(db: Database) -> dict[str, tuple[int, str, bool]]:
    """By token, what `texts.shown` needs for each item whose text the study still has."""
    rows = db.execute(
        """SELECT token, i.output, text, is_swapped
        FROM label_items i JOIN label_rounds r ON r.number = round
        JOIN items o ON o.key = i.output AND o.text_hash = i.text_hash"""
    )
    return {token: (output, text, is_swapped) for token, output, text, is_swapped in rows}


def items_by_token(db: Database) -> pd.DataFrame:
    """The `role`, `round`, `is_swapped` and `is_pushed` of every item, indexed by its token."""
    sql = """SELECT token, role, round, is_swapped,
        number IN (SELECT item FROM label_uploads) AS is_pushed FROM label_items"""
    return pd.read_sql(sql, db, index_col="token")


def items_of(db: Database, project: Project) -> dict[str, tuple[int, bool]]:
    """By token, each item's number, and whether its text has been replaced."""
    sql = """SELECT token, number, i.text_hash IS NOT o.text_hash FROM label_items i
        LEFT JOIN items o ON o.key = i.output WHERE round = ? AND role = ?"""
    rows = db.execute(sql, (project.round, project.role))
    return {token: (item, is_outdated) for token, item, is_outdated in rows}


def swapped_items(db: Database) -> set[int]:
    """The numbers of the items that show a pair's b first."""
    return set(column(db, "SELECT number FROM label_items WHERE is_swapped"))


def add_items(db: Database, round: int, role: str, new: Iterable[tuple[int, int, int]]) -> None:
    """Append items. Each is an output's key, the labels wanted, and its length in words.

    A pair's order comes from no seed, so nobody can work it out. It is the same in every queue,
    since the server knows by the text who has read a pair before.
    """
    is_pairwise = scale_of(db).is_pairwise
    for output, wanted, words in new:
        token, coin = f"jk-{secrets.token_hex(6)}", is_pairwise and secrets.randbelow(2)
        db.execute(
            """INSERT INTO label_items SELECT NULL, ?, ?, ?, key, text_hash, ?, ?, coalesce((
                SELECT is_swapped FROM label_items i
                WHERE (i.output, i.text_hash) = (key, items.text_hash)
            ), ?) FROM items WHERE key = ?""",
            (token, round, role, wanted, words, coin, output),
        )


def drawn(db: Database) -> list[int]:
    """The keys of the outputs that were drawn for labelling, in the order of the draw."""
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
    return set(disputed(db)) - seen_in(db, "adjudicator")


def seen_in(db: Database, role: str) -> set[int]:
    """The outputs that have been answered or skipped in this role."""
    sql = "SELECT output FROM current_labels WHERE role = ?"
    return set(column(db, sql, role))


def readers(db: Database) -> defaultdict[int, set[str]]:
    """By output, the people who have answered it in any role. A skip is no answer."""
    rows = db.execute(
        """SELECT output, annotator FROM current_labels WHERE kind = 'human'
        AND choice IS NOT 'skip' AND (label IS NOT NULL OR choice IS NOT NULL)"""
    )
    found = defaultdict(set)
    for output, annotator in rows:
        found[output].add(annotator)
    return found


def skippers(db: Database) -> defaultdict[int, set[str]]:
    """By output, the people who have skipped it in the last round's queue for annotators."""
    rows = db.execute(
        """SELECT output, annotator FROM current_labels WHERE choice = 'skip' AND role = 'annotator'
        AND round = (SELECT max(number) FROM label_rounds)"""
    )
    found = defaultdict(set)
    for output, annotator in rows:
        found[output].add(annotator)
    return found


def disputed(db: Database, kind: str = "human") -> list[int]:
    """Outputs whose labels are far apart, as valid and invalid are, and nobody has decided."""
    return column(
        db,
        """SELECT output FROM current_labels WHERE kind = ? AND label IS NOT NULL GROUP BY output
        HAVING max(label) - min(label) > ? AND NOT max(role = 'adjudicator') ORDER BY output""",
        kind,
        FAR_APART,
    )


def single_labels(db: Database, kind: str) -> dict[int, bool]:
    """For each audited output with just one annotator's label, whether most judges disagree.

    A judge that is only one level away, as a tie is from a win, casts no doubt on a label.
    """
    steps = len(scale_of(db).levels) - 1
    tolerance = max(FAR_APART, 1 / steps + 1e-9) if steps > 1 else FAR_APART
    rows = db.execute(
        f"""SELECT output, coalesce((
            SELECT sum(iif(abs(rating - l.own) > ?, 1, -1)) FROM (
                SELECT coalesce((label + swapped) / 2, label, swapped) AS rating
                FROM current_verdicts v WHERE v.output = l.output
            ) WHERE rating IS NOT NULL
        ), 0) > 0 FROM (
            SELECT output, min(label) AS own FROM current_labels
            WHERE kind = ? AND label IS NOT NULL
            GROUP BY output HAVING count(*) = 1 AND min(role) = 'annotator'
        ) l WHERE EXISTS (SELECT 1 FROM outputs WHERE key = l.output AND {AUDITED})""",
        [tolerance, kind],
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
    """Set these columns, and return the project as it then is."""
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
    """The numbers of the items that were last seen in a project on the server."""
    sql = "SELECT item FROM label_uploads JOIN label_projects ON number = project WHERE NOT gone"
    return set(column(db, sql))


def pulled_labels(db: Database, project: Project) -> dict[PulledLabel, int]:
    """The project's labels that have not been withdrawn, with their numbers."""
    sql = f"SELECT number, {', '.join(PulledLabel._fields)} FROM labels"
    rows = db.execute(f"{sql} WHERE project = ? AND withdrawn IS NULL", [project.number])
    return {PulledLabel(*row): number for number, *row in rows}


def add_pulled(db: Database, project: Project, labels: Sequence[PulledLabel], scale: Scale) -> None:
    """Store these labels as one import. A choice that is no level of the scale gets no value."""
    if not labels:
        return
    source = record_import(db, "human", f"Label Studio: {project.title}")
    values = {level.name: level.value for level in scale.levels}
    shared = {"source": source, "project": project.number}
    db.executemany(
        f"""INSERT INTO labels (output, kind, role, text_hash, round, import, project, label,
            {", ".join(PulledLabel._fields)})
        SELECT output, 'human', role, text_hash, round, :source, :project, :value,
            {", ".join(f":{name}" for name in PulledLabel._fields)}
        FROM label_items WHERE number = :item""",
        [label._asdict() | shared | {"value": values.get(label.choice)} for label in labels],
    )


def detach_deleted_tasks(db: Database, project: Project, present: Sequence[int]) -> None:
    """Forget the task of each label whose task is not among the `present` ones.

    The server gives a deleted task's id to a new task, on which the label would seem to be deleted.
    """
    sql = """UPDATE labels SET remote_task = NULL
        WHERE project = ? AND remote_task NOT IN (SELECT value FROM json_each(?))"""
    db.execute(sql, (project.number, json.dumps(present)))


def withdraw(db: Database, numbers: Iterable[int]) -> None:
    """Stop counting these labels. They stay in the history."""
    time = stamp()[1]
    rows = [(time, number) for number in numbers]
    db.executemany("UPDATE labels SET withdrawn = ? WHERE number = ?", rows)


def answered_elsewhere(db: Database, project: Project) -> set[tuple[int, str]]:
    """The item and annotator of each label that came from a file, or from another project."""
    rows = db.execute(
        "SELECT i.number, annotator FROM labels JOIN label_items i USING (output, text_hash, role) "
        "WHERE project IS NOT ? AND kind = 'human' AND label IS NOT NULL AND withdrawn IS NULL",
        [project.number],
    )
    return set(rows)


def current_labels(db: Database) -> pd.DataFrame:
    """The labels and skips that count, with their details and their outputs' words."""
    numbers = dict.fromkeys(("label", "seconds", "words", "round"), float)
    texts = dict.fromkeys(("id", "annotator", "kind", "role", "choice", "failure", "note"), "str")
    return pd.read_sql(_LABELS, db, dtype=numbers | texts)


def round_counts(db: Database) -> list[dict[str, Any]]:
    """Each round's rubric, with its numbers of items and labels."""
    return records(db, _ROUNDS)


def label_history(db: Database) -> pd.DataFrame:
    """Every label that was ever imported, oldest first. `current` marks those that count."""
    found = pd.read_sql(
        f"""SELECT id, annotator, label, l.kind, role, time, file_name,
            choice, failure, note, seconds, withdrawn,
            l.number IN (SELECT number FROM current_labels) AS current,
            {SCALE_OF.format("l")} AS scale
        FROM labels l JOIN outputs ON key = l.output LEFT JOIN imports i ON i.number = l.import
        ORDER BY l.number""",
        db,
        dtype={"current": bool, "label": float},
    )
    by_scale = [as_given(own, Scale.named(str(x))) for x, own in found.groupby("scale")["label"]]
    return found.assign(label=pd.concat(by_scale)) if by_scale else found
