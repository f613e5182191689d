"""Rows of a result, and the notes that say why a figure is undefined or needs care."""

from typing import Any, Self

import numpy as np

Row = dict[str, Any]
INTERVAL = ("estimate", "low", "high")
UNDEFINED: Row = dict.fromkeys(INTERVAL, np.nan)

MODEL_MARK = "model-labelled"
NO_LABELS_YET = "no labels yet"
NO_OUTPUTS = "no outputs to count"
NOT_GRADED = "the outputs have no answer_correct"
ONE_CLASS = "only one class occurs"
LEAKED = "labels that this judge was tuned on are left out, and the rest may flatter it"


class Remark(str):
    """A remark that quotes a figure. `general` says the same of many rows, without the figure."""

    general: str

    def __new__(cls, text: str, general: str = "") -> Self:
        remark = super().__new__(cls, text)
        remark.general = general or text
        return remark


class Note(str):
    """Several remarks as one text. It keeps them apart too, so that nothing has to parse it."""

    remarks: tuple[str, ...]


def joined(*notes: str) -> Note:
    """One note from several, without blanks or repeats.

    >>> joined("a", joined("", "b", "a")), joined("a", "b").remarks
    ('a; b', ('a', 'b'))
    """
    remarks = tuple(dict.fromkeys(remark for note in notes for remark in remarks_of(note)))
    whole = Note("; ".join(remarks))
    whole.remarks = remarks
    return whole


def remarks_of(note: str) -> tuple[str, ...]:
    if isinstance(note, Note):
        return note.remarks
    return (note,) if note else ()


def in_general(remark: str) -> str:
    return remark.general if isinstance(remark, Remark) else remark
