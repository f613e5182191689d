"""Refuse labels that no longer stand beside their texts, as after one column was sorted alone.

A returned cell is compared with the text that was written to it. The comparison allows for what
spreadsheets do on saving to spaces, numbers, dates, formulas, long cells and accents.
"""

import math
import re
import unicodedata
from collections.abc import Callable
from functools import cache

from judgekit.cells import as_text
from judgekit.io.label_studio import TEXT_PART
from judgekit.io.table import RawTable
from judgekit.labeling import storage as stored
from judgekit.labeling.sheets import cells_of
from judgekit.records import Shown
from judgekit.rubrics import ShownPair
from judgekit.store import texts
from judgekit.store.database import Database
from judgekit.store.outputs import keys_by_id

_CAUSE = (
    "is not the text that belongs to this row's id. Was one column sorted without the others? Then "
    "the labels would land on the wrong outputs, so undo the sort. If only the text was edited, "
    "clear that cell."
)
_OTHER_ORDER = (
    "is the baseline's output, which this study calls b. Put the outputs and the labels in that "
    "order, or use `judgekit label sheet`, which shuffles the pairs and remembers how."
)

# Programs cut long cells, the oldest at 255 characters.
_SHORTEST_CUT = 250
_LONGEST_VALUE = 40
_ERROR = re.compile(r"#[A-Z/0]+[!?]?|Err:\d+|#+")
_FORMULA = re.compile(r"[=+\-@]")
_VALUE = re.compile(r"[\W\d]*(?:[^\W\d]{1,9}[\W\d]*){0,2}")  # Such as 2-Jan, 1:30 PM or WAHR.


def check_sheet(db: Database, table: RawTable) -> None:
    """Check the rows of a sheet that judgekit wrote, whose tokens tell what each row showed."""
    if _text_columns(table):
        # An item whose text has been replaced is not checked, as the study has only the new one.
        items, tokens = stored.unreplaced_items(db), table.frame["id"].str.lower()
        shown = [texts.shown(db, *items[token]) if token in items else None for token in tokens]
        _check(table, shown, is_ours=True)


def check_own_table(db: Database, table: RawTable) -> None:
    """A user's own table may show an output in any form, so only another row's text is a fault."""
    if _text_columns(table):
        ids = table.frame["id"].tolist()
        keys = keys_by_id(db, ids)
        shown = [texts.shown(db, keys[id], "whole") if id in keys else None for id in ids]
        _check(table, shown, is_ours=False)
        if "output_a" in table.frame:
            firsts = map(_plain, as_text(table.frame["output_a"]))
            table.refuse(list(map(_shows_b_first, firsts, shown)), "output_a", _OTHER_ORDER)


def _shows_b_first(cell: str, shown: Shown | ShownPair | None) -> bool:
    if not (cell and isinstance(shown, ShownPair)):
        return False
    return _plain(shown.output_b) == cell != _plain(shown.output_a)


def _expected_cell(shown: Shown | ShownPair, column: str) -> str:
    """What a sheet has in a column such as `output` or `output_2`."""
    name, number = re.fullmatch(r"(\D+?)(?:_(\d+))?", column).groups()  # type: ignore[union-attr]
    parts = cells_of(getattr(shown, name, ""))
    return "".join(parts[int(number or 1) - 1 :][:1])


def _text_columns(table: RawTable) -> list[str]:
    return [column for column in table.frame if TEXT_PART.fullmatch(column)]


def _check(table: RawTable, shown: list[Shown | ShownPair | None], is_ours: bool) -> None:
    for column in _text_columns(table):
        own = [_plain(_expected_cell(one, column)) if one else None for one in shown]
        cells = map(_plain, as_text(table.frame[column]))
        is_misplaced = _misplaced_among(set(filter(None, own)), is_ours)
        pairs = zip(cells, own, strict=True)
        faults = [
            bool(cell) and text is not None and is_misplaced(cell, text) for cell, text in pairs
        ]
        table.refuse(faults, column, _CAUSE)


def _misplaced_among(all_texts: set[str], is_ours: bool) -> Callable[[str, str], bool]:
    """A test of whether a cell has lost its row's text, given all the texts of its column."""

    @cache
    def is_misplaced(cell: str, text: str) -> bool:
        if _is_same(cell, text):
            return False
        if not is_ours:
            return bool(text) and cell in all_texts and cell not in text
        # A number may be what became of this text, and be another row's text as well.
        if cell in all_texts and not _became_a_number(cell, text):
            return True
        return not _could_be_saved_from(cell, text)

    return is_misplaced


def _plain(text: str) -> str:
    """Without the differences that come of saving: spaces, line ends, escapes, an apostrophe.

    >>> _plain("'=1 +_x000D_\\n 1 ") == _plain("=1 + 1")
    True
    """
    text = text.replace("_x005F_", "_").replace("_x000D_", " ")
    return " ".join(unicodedata.normalize("NFC", text).split()).lstrip("' ")


def _is_same(cell: str, text: str) -> bool:
    """Whether two `_plain` texts are equal, or are one number written in two ways."""
    if cell == text:
        return True
    one, other = _number(cell), _number(text)
    return one is not None and other is not None and math.isclose(one, other, rel_tol=1e-5)


def _became_a_number(cell: str, text: str) -> bool:
    """Whether the cell has just the text's digits, as when $5 or 1,200 is saved as 5 or 1200."""
    digits = re.sub(r"\D", "", text)
    return _may_become_a_value(text) and cell.isdigit() and cell == digits


def _could_be_saved_from(cell: str, text: str) -> bool:
    """Both are `_plain`. This is lenient, so ask first whether the cell is another row's text.

    >>> _could_be_saved_from("caf? is ?3", "café is \u22123"), _could_be_saved_from("2-Jan", "1/2")
    (True, True)
    >>> _could_be_saved_from("It is 6.", "It is 5."), _could_be_saved_from("6", "5")
    (False, False)
    """
    if _FORMULA.match(text) and _ERROR.fullmatch(cell):
        return True
    if _may_become_a_value(text) and _VALUE.fullmatch(cell):
        return True
    seen = _alphanumeric(cell)
    # An encoding that lacks a letter writes ? for it, or drops its accent.
    return any(
        own == seen or (len(cell) >= _SHORTEST_CUT and own.startswith(seen))
        for own in (_alphanumeric(text), _alphanumeric(unicodedata.normalize("NFKD", text)))
    )


def _alphanumeric(text: str) -> str:
    """The ASCII letters and digits, which every encoding keeps."""
    return re.sub(r"[^0-9A-Za-z]+", "", text).lower()


def _may_become_a_value(text: str) -> bool:
    """Whether a spreadsheet may take this for a date, time, amount, truth value or formula."""
    if len(text) > _LONGEST_VALUE or _number(text) is not None:
        return False
    is_dated = re.search(r"\d", text) and _VALUE.fullmatch(text) and not text.endswith(".")
    return bool(is_dated or _FORMULA.match(text)) or text.lower() in ("true", "false")


def _number(text: str) -> float | None:
    """The number that this text is, unless it is none or is ambiguous."""
    if len(text) > _LONGEST_VALUE or not re.fullmatch(r"[-+]?[\d.,]+(?:[eE][-+]?\d+)?%?", text):
        return None
    # 1,200 and 1.200 each mean two things, and a spreadsheet picks one by its locale.
    if re.fullmatch(r"[-+]?[1-9]\d{0,2}(?:[.,]\d{3})+%?", text):
        return None
    try:
        return float(text.replace(",", ".").replace("%", "e-2"))
    except ValueError:
        return None
