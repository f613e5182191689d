"""Refuse labels that no longer stand beside their texts, as after one column was sorted alone."""

import re
from collections.abc import Callable
from functools import cache

import pandas as pd

from judgekit.cells import as_text
from judgekit.io.label_studio import TEXT_PART
from judgekit.io.table import RawTable
from judgekit.labeling import comparing, sheet
from judgekit.labeling import storage as stored
from judgekit.records import Shown
from judgekit.store import texts
from judgekit.store.database import Database
from judgekit.store.outputs import keys_by_id

_CAUSE = (
    "is not the text that belongs to this row's id. Was one column sorted without the others? Then "
    "the labels would land on the wrong outputs, so undo the sort. If only the text was edited, "
    "clear that cell."
)


def check_sheet(db: Database, table: RawTable) -> None:
    """`table` has the ids of the blind queue, which also say what each row showed."""
    if _text_columns(table):
        _check(table, sheet_texts(db, table.frame["id"].str.lower()), is_ours=True)


def check_own_table(db: Database, table: RawTable) -> None:
    """A user's own table may show an output in any form, so only another row's text is a fault."""
    if _text_columns(table):
        ids = table.frame["id"].tolist()
        keys = keys_by_id(db, ids)
        shown = [texts.shown(db, keys[id], "whole") if id in keys else None for id in ids]
        _check(table, shown, is_ours=False)


def sheet_texts(db: Database, tokens: pd.Series) -> list[Shown | None]:
    """None where the text has since been replaced, and the study has only the new one."""
    items = stored.unreplaced_items(db)
    return [texts.shown(db, *items[token]) if token in items else None for token in tokens]


def expected_cell(shown: Shown, column: str) -> str:
    name, number = re.fullmatch(r"(\D+?)(?:_(\d+))?", column).groups()  # type: ignore[union-attr]
    parts = sheet.cells_of(getattr(shown, name))
    return "".join(parts[int(number or 1) - 1 :][:1])


def _text_columns(table: RawTable) -> list[str]:
    return [column for column in table.frame if TEXT_PART.fullmatch(column)]


def _check(table: RawTable, shown: list[Shown | None], is_ours: bool) -> None:
    for column in _text_columns(table):
        own = [comparing.plain(expected_cell(one, column)) if one else None for one in shown]
        cells = map(comparing.plain, as_text(table.frame[column]))
        is_misplaced = _misplaced_among(set(filter(None, own)), is_ours)
        pairs = zip(cells, own, strict=True)
        faults = [
            bool(cell) and text is not None and is_misplaced(cell, text) for cell, text in pairs
        ]
        table.refuse(faults, column, _CAUSE)


def _misplaced_among(everyones: set[str], is_ours: bool) -> Callable[[str, str], bool]:
    @cache
    def is_misplaced(cell: str, text: str) -> bool:
        if comparing.is_same(cell, text):
            return False
        if not is_ours:
            return bool(text) and cell in everyones and cell not in text
        # A number may be what became of this text, and be another row's text as well.
        if cell in everyones and not comparing.became_a_number(cell, text):
            return True
        return not comparing.could_be_saved_from(cell, text)

    return is_misplaced
