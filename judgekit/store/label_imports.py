"""Bring staged labels into the study, inside the caller's write transaction."""

import json

from judgekit.errors import InputError, quoted
from judgekit.records import LABEL_DETAILS
from judgekit.store.database import Database
from judgekit.store.importing import Merged, check_targets, count_rows, news_sql
from judgekit.store.staging import Stage
from judgekit.store.tables import pseudonyms

_KEYS = ("id", "annotator", "kind", "role")


def label_stages(db: Database) -> tuple[Stage, Stage]:
    """For rows that have an output's id, and for those of a blind sheet."""
    plain = Stage(db, "new_labels", _KEYS, ("label",), (*LABEL_DETAILS, "choice", "is_tune"))
    return plain, Stage(db, "new_sheet", _KEYS, ("label", "choice", *LABEL_DETAILS))


def merge_labels(stage: Stage, number: int, replace: bool) -> Merged:
    """A changed label is added after the old one, which stays as history."""
    check_targets(stage, "labels", replace)
    keys = ", ".join(stage.keys)
    pairs = f"FROM {stage.name} s JOIN current_labels old USING ({keys})"
    changed = count_rows(stage.db, f"{pairs} WHERE {stage.differs}")
    sql = """INSERT INTO labels (output, annotator, kind, role, text_hash, import, label)
        SELECT o.key, s.annotator, s.kind, s.role, o.text_hash, ?, s.label"""
    written = stage.db.execute(f"{sql} {news_sql(stage, 'labels')}", [number]).rowcount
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


def merge_sheet(stage: Stage, number: int, replace: bool) -> Merged:
    """A label belongs to the text that its row showed, which need not be the present one."""
    db = stage.db
    news = f"""FROM {stage.name} s JOIN label_items i ON i.token = s.id
        JOIN outputs o ON o.key = i.output
        LEFT JOIN labels old ON old.number = (
            SELECT max(number) FROM labels l WHERE l.withdrawn IS NULL AND l.item = i.number
                AND (l.output, l.annotator) = (i.output, s.annotator)
                AND (l.kind, l.role) = (s.kind, s.role)
        ) WHERE {stage.differs}"""
    total, changed, outdated = db.execute(
        f"SELECT count(*), count(old.number), total(o.text_hash <> i.text_hash) {news}"
    ).fetchone()
    own = ("annotator", "kind", "role", *stage.compared)
    sql = f"""INSERT INTO labels (import, output, text_hash, item, round, {", ".join(own)})
        SELECT ?, i.output, i.text_hash, i.number, i.round, s.{", s.".join(own)} {news}"""
    db.execute(f"{sql} ORDER BY s.rowid", [number])
    return Merged(total - changed, changed, int(outdated))


def restore_names(stage: Stage, replace: bool) -> None:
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
