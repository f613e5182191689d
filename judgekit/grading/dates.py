"""Calendar dates, however they are written."""

import re
from datetime import date

from dateutil import parser

from judgekit.grading.final import Final, Found, pick
from judgekit.grading.numbers import tidy

# This only finds a whole date in a sentence. dateutil would take any number for part of one.
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_DATE = re.compile(
    r"\b(?:\d{4}[-/]\d\d?[-/]\d\d?|(?P<figures>\d\d?[-/.]\d\d?[-/.]\d{4})"
    rf"|{_MONTH} {_DAY},? \d{{4}}|{_DAY} (?:of )?{_MONTH},? \d{{4}})(?!\d)",
    re.I | re.A,
)


def whole_date(text: str) -> date | None:
    found = _DATE.fullmatch(tidy(text).removesuffix(" 00:00:00"))  # As a spreadsheet gives it.
    return _date(found) if found else None


def find(final: Final) -> Found | None:
    return pick(final, lambda line: [m[0] for m in _DATE.finditer(tidy(line)) if _date(m)])


def matches(answer: str, reference: str) -> bool:
    return whole_date(answer) == whole_date(reference)


def _date(found: re.Match[str]) -> date | None:
    """03/04/2020 is in March, as MedCalc-Bench writes it, and so is the European 04.03.2020."""
    try:
        return parser.parse(found[0], dayfirst="." in (found["figures"] or "")).date()
    except (OverflowError, ValueError):
        return None
