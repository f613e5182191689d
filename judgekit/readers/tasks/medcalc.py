"""MedCalc-Bench (Khandekar et al., 2024): a number between two limits, a date, or an age."""

import json
import re

from judgekit.readers.tasks.questions import Format, Question
from judgekit.readers.tasks.rows import Row

_NUMBER = re.compile(r"[-+]?\d*\.?\d+(?:[eE][-+]?\d{1,2})?")
_GESTATIONAL_AGE = re.compile(r"\W*(\d+) weeks?\W+(\d+) days?\W*")


def _read(row: Row, count: int | None) -> Question:
    text = f"Patient note:\n{row.filled('note')}\n\n{row.text('question')}"
    answer, low, high = row.filled("answer"), row.text("low"), row.text("high")
    if age := _GESTATIONAL_AGE.fullmatch(answer):
        answer = json.dumps(_spellings(*map(int, age.groups())))
    elif low != high:
        if not (_NUMBER.fullmatch(low) and _NUMBER.fullmatch(high)):
            raise ValueError("its two limits differ, but are not both numbers with a decimal point")
        answer = f"{low} to {high}"
    return Question(text, answer)


def _spellings(weeks: int, days: int) -> list[str]:
    return [
        f"{weeks} week{first}{between} {days} day{second}"
        for between in (",", " and")
        for first in (["s", ""] if weeks == 1 else ["s"])
        for second in (["s", ""] if days == 1 else ["s"])
    ]


FORMAT = Format(
    needed={
        "question": ("Question",),
        "note": ("Patient Note",),
        "answer": ("Ground Truth Answer",),
        "low": ("Lower Limit",),
        "high": ("Upper Limit",),
    },
    optional={"id": ("Row Number",)},
    read=_read,
    grader="auto",
    prompt="medcalc",
)
