"""Correct what an earlier import stored when it read a file in the wrong encoding.

A study does not record encodings. But a misreading can be repeated: a value of the file is turned
back into bytes, and read in every other encoding. What the study holds in one of those spellings,
and the file does not, is respelled in place. So every row keeps its key, its draws and its history.
These functions run inside the caller's write transaction, before the file's rows are merged.
"""

import json
import sqlite3
import unicodedata
from collections.abc import Collection, Iterable
from contextlib import suppress
from encodings.aliases import aliases
from itertools import islice
from typing import NamedTuple

import pandas as pd

from judgekit.errors import InputError, quoted
from judgekit.records import PLACE_COLUMNS, TEXT_COLUMNS
from judgekit.store.database import Database, column, value
from judgekit.store.staging import StagedRows
from judgekit.store.texts import forget_unused

_ENCODINGS = sorted({*aliases.values(), "cp720", "cp737", "cp874", "koi8_t", "koi8_u"})
_VALUES_TO_TRY = 40  # Of each column, to find the encodings in which the file was misread.
_BEYOND_ASCII = "length(CAST({0} AS BLOB)) > length({0})"

# For each stage, its table and the columns that are respelled.
_RESPELLED = {
    "new_outputs": ("outputs", ("id", *PLACE_COLUMNS)),
    "new_verdicts": ("verdicts", ("judge", "explanation")),
    "new_labels": ("labels", ("annotator", "failure", "note")),
    "new_sheet": ("labels", ("annotator", "failure", "note")),
}


class Correction(NamedTuple):
    """A file that is being imported again."""

    source: str
    encoding: str  # In which it is read now.
    is_asked_for: bool  # Otherwise that encoding is a guess, and the earlier one may be right.

    def misread(self, text: str, encodings: Iterable[str]) -> dict[str, str]:
        """By encoding, what becomes of the text's bytes in those that change it."""
        found = {}
        for encoding in encodings:
            # Python also has codecs that are not for text, or not for this system.
            with suppress(UnicodeError, LookupError):
                found[encoding] = text.encode(self.encoding.removesuffix("-sig")).decode(encoding)
        return {encoding: garbled for encoding, garbled in found.items() if garbled != text}


def had_file(db: Database, kind: str, name: str | None, sha256: str | None) -> bool:
    """A file of the same name may have grown since."""
    sql = "SELECT 1 FROM imports WHERE kind = ? AND (file_name = ? OR sha256 = ?)"
    return bool(value(db, sql, kind, name, sha256))


def correct(stage: StagedRows, correction: Correction) -> int:
    """Respell names, ids and notes, and mark the outputs whose texts the merge is to replace.

    Returns the most rows that were respelled in one column.
    """
    db, (table, columns) = stage.db, _RESPELLED[stage.name]
    changed, encodings = 0, set[str]()
    for name in columns:
        sql = f"SELECT DISTINCT {name} FROM {stage.name} WHERE {_BEYOND_ASCII.format(name)}"
        spellings = _right_spellings(db, table, name, column(db, sql), correction)
        if table == "outputs" and name == "id":
            _rename_outputs(db, spellings, correction)
            changed = max(changed, len(spellings))
        else:
            changed = max(changed, _respell(db, table, name, spellings))
    if table != "outputs":
        return changed
    for name in TEXT_COLUMNS:
        sql = f"SELECT {name} FROM {stage.name} WHERE {_BEYOND_ASCII.format(name)} LIMIT ?"
        texts = column(db, sql, _VALUES_TO_TRY)
        encodings |= _encodings_used(db, "whole_outputs", name, texts, correction)
    if encodings:
        _mark_garbled_outputs(stage, encodings, correction)
    return changed


def correct_evidence(db: Database, table: str, rows: pd.DataFrame, correction: Correction) -> int:
    """As `correct`, for perturbed runs, ranked lists and relevance labels."""
    changed = 0
    for name in rows.columns.intersection(
        column(db, "SELECT name FROM pragma_table_info(?)", table)
    ):
        texts = [one for one in rows[name].unique() if isinstance(one, str) and not one.isascii()]
        spellings = _right_spellings(db, table, name, texts, correction)
        changed = max(changed, _respell(db, table, name, spellings))
    return changed


def _stored_forms(garbled: str) -> set[str]:
    """A text is stored as it is, and a name as `judgekit.cells.as_key` leaves it."""
    return {garbled, unicodedata.normalize("NFC", garbled).replace("\xa0", " ").strip(" ")}


def _held(db: Database, table: str, name: str, texts: Iterable[str]) -> list[str]:
    """Those of `texts` that the study has in this column."""
    sql = f"SELECT DISTINCT {name} FROM {table} WHERE {name} IN (SELECT value FROM json_each(?))"
    return column(db, sql, json.dumps(list(texts)))


def _encodings_used(
    db: Database, table: str, name: str, texts: Collection[str], correction: Correction
) -> set[str]:
    """Those in which some of the file's `texts` were stored in this column."""
    true_texts = set(texts)
    origins: dict[str, list[tuple[str, str]]] = {}
    for text in islice(texts, _VALUES_TO_TRY):
        for encoding, garbled in correction.misread(text, _ENCODINGS).items():
            for form in _stored_forms(garbled) - true_texts:
                origins.setdefault(form, []).append((encoding, text))
    held = _held(db, table, name, origins) if origins else []
    if held and not correction.is_asked_for:
        raise InputError(
            f"{correction.source} was imported before in another encoding: the study has the "
            f"{name} {quoted(held[0], 40)}, which now reads {quoted(origins[held[0]][0][1], 40)}. "
            "Name the right encoding with --encoding (in Python, encoding=). This time the file "
            f"was read as {correction.encoding}."
        )
    return {encoding for form in held for encoding, _ in origins[form]}


def _right_spellings(
    db: Database, table: str, name: str, texts: Collection[str], correction: Correction
) -> dict[str, str]:
    """For each garbled value in a column of the study, the file's text that it stands for."""
    if not (encodings := _encodings_used(db, table, name, texts, correction)):
        return {}
    right = {
        form: text
        for text in texts
        for garbled in correction.misread(text, encodings).values()
        for form in _stored_forms(garbled)
    }
    return {form: right[form] for form in _held(db, table, name, right.keys() - set(texts))}


def _respell(db: Database, table: str, name: str, spellings: dict[str, str]) -> int:
    """Replace the garbled values of a column by the right ones, and count the rows."""
    if not spellings:
        return 0
    db.create_function("respelled", 1, spellings.get)
    garbled = f"WHERE respelled({name}) IS NOT NULL"
    changed = db.execute(f"UPDATE OR IGNORE {table} SET {name} = respelled({name}) {garbled}")
    # What is left would repeat a verdict or a run that the study has in the right spelling too.
    return changed.rowcount + db.execute(f"DELETE FROM {table} {garbled}").rowcount


def _mark_garbled_outputs(
    stage: StagedRows, encodings: Collection[str], correction: Correction
) -> None:
    """Let the merge overwrite texts that differ only by a misreading, and mend their ids."""

    def is_garbled(stored: str | None, staged: str | None) -> bool:
        if stored == staged or not (stored and staged):
            return False
        return stored in correction.misread(staged, encodings).values()

    db = stage.db
    db.create_function("is_garbled", 2, is_garbled)
    tests = {name: f"is_garbled(old.{name}, s.{name})" for name in TEXT_COLUMNS}
    each = " AND ".join(f"(old.{name} IS s.{name} OR {test})" for name, test in tests.items())
    stage.corrects = f"({each} AND ({' OR '.join(tests.values())}))"

    # An id that we made holds a hash of the question, and so differs where that was garbled.
    place = ", ".join(PLACE_COLUMNS)
    by_question: dict[tuple[str, ...], list[str]] = {}
    for id, *where, question in db.execute(
        f"""SELECT id, {place}, question FROM whole_outputs WHERE question_id IS NULL
            AND {_BEYOND_ASCII.format("question")} AND id NOT IN (SELECT id FROM {stage.name})
        ORDER BY key"""
    ):
        by_question.setdefault((*where, question), []).append(id)
    new_ids = {}
    sql = (
        f"SELECT id, {place}, question FROM {stage.name} WHERE question IS NOT NULL ORDER BY rowid"
    )
    for id, *where, question in db.execute(sql) if by_question else ():
        for garbled in set(correction.misread(question, encodings).values()):
            if old_ids := by_question.get((*where, garbled)):
                new_ids[old_ids.pop(0)] = id
    _rename_outputs(db, new_ids, correction)


def _rename_outputs(db: Database, new_ids: dict[str, str], correction: Correction) -> None:
    """Give outputs their right ids. If both exist, the garbled copy hands over its ratings."""
    has_deleted = False
    for garbled, right in new_ids.items():
        if db.execute(
            "UPDATE OR IGNORE outputs SET id = ? WHERE id = ?", (right, garbled)
        ).rowcount:
            continue
        sql = "SELECT key, text_hash FROM outputs WHERE id = ?"
        key, garbled_hash = db.execute(sql, [garbled]).fetchone()
        for table in ("verdicts", "labels"):
            db.execute(
                f"""UPDATE OR IGNORE {table} AS t SET (output, text_hash) = (
                    SELECT key, replace(t.text_hash, ?, text_hash) FROM outputs WHERE id = ?
                ) WHERE output = ?""",
                (garbled_hash, right, key),
            )
        db.execute("DELETE FROM verdicts WHERE output = ?", [key])
        try:
            db.execute("DELETE FROM outputs WHERE key = ?", [key])
        except sqlite3.IntegrityError:
            raise InputError(
                f"{correction.source}: the study has the output {quoted(right)} a second time as "
                f"{quoted(garbled)}, from an import in another encoding. That copy was in a draw "
                "or was judged, and cannot be removed. Import the files into a new study."
            ) from None
        has_deleted = True
    if has_deleted:
        forget_unused(db)
