"""Whether a cell of a returned sheet still shows its text, after what spreadsheets do to cells."""

import math
import re
import unicodedata

# Programs cut long cells, the oldest at 255 characters.
_SHORTEST_CUT = 250
_LONGEST_VALUE = 40
_ERROR = re.compile(r"#[A-Z/0]+[!?]?|Err:\d+|#+")
_FORMULA = re.compile(r"[=+\-@]")
_VALUE = re.compile(r"[\W\d]*(?:[^\W\d]{1,9}[\W\d]*){0,2}")  # Such as 2-Jan, 1:30 PM or WAHR.


def plain(text: str) -> str:
    """Without the differences that come of saving: spaces, line ends, escapes, an apostrophe.

    >>> plain("'=1 +_x000D_\\n 1 ") == plain("=1 + 1")
    True
    """
    text = text.replace("_x005F_", "_").replace("_x000D_", " ")
    return " ".join(unicodedata.normalize("NFC", text).split()).lstrip("' ")


def is_same(cell: str, text: str) -> bool:
    """Both are `plain`. A number may be written in another way."""
    if cell == text:
        return True
    one, other = _number(cell), _number(text)
    return one is not None and other is not None and math.isclose(one, other, rel_tol=1e-5)


def became_a_number(cell: str, text: str) -> bool:
    """As $5 and 1,200 do, in whose place a spreadsheet may save 5 and 1200."""
    digits = re.sub(r"\D", "", text)
    return _may_become_a_value(text) and cell.isdigit() and cell == digits


def could_be_saved_from(cell: str, text: str) -> bool:
    """Both are `plain`. This is lenient, so ask first whether the cell is another row's text.

    >>> could_be_saved_from("caf? is ?3", "café is \u22123"), could_be_saved_from("2-Jan", "1/2")
    (True, True)
    >>> could_be_saved_from("It is 6.", "It is 5."), could_be_saved_from("6", "5")
    (False, False)
    """
    if _FORMULA.match(text) and _ERROR.fullmatch(cell):
        return True
    if _may_become_a_value(text) and _VALUE.fullmatch(cell):
        return True
    seen = _skeleton(cell)
    # An encoding that lacks a letter writes ? for it, or drops its accent.
    return any(
        own == seen or (len(cell) >= _SHORTEST_CUT and own.startswith(seen))
        for own in (_skeleton(text), _skeleton(unicodedata.normalize("NFKD", text)))
    )


def _skeleton(text: str) -> str:
    """What every encoding keeps."""
    return re.sub(r"[^0-9A-Za-z]+", "", text).lower()


def _may_become_a_value(text: str) -> bool:
    """A date, a time, a sum, a truth value or a formula, which is then saved in another form."""
    if len(text) > _LONGEST_VALUE or _number(text) is not None:
        return False
    is_dated = re.search(r"\d", text) and _VALUE.fullmatch(text) and not text.endswith(".")
    return bool(is_dated or _FORMULA.match(text)) or text.lower() in ("true", "false")


def _number(text: str) -> float | None:
    if len(text) > _LONGEST_VALUE or not re.fullmatch(r"[-+]?[\d.,]+(?:[eE][-+]?\d+)?%?", text):
        return None
    # 1,200 and 1.200 each mean two things, and a spreadsheet picks one by its locale.
    if re.fullmatch(r"[-+]?[1-9]\d{0,2}(?:[.,]\d{3})+%?", text):
        return None
    try:
        return float(text.replace(",", ".").replace("%", "e-2"))
    except ValueError:
        return None
