"""Calendar dates, however they are written."""

import re
from datetime import date

from judgekit.grading.final import Final, pick
from judgekit.grading.numbers import tidy

# Not from `calendar`, whose names follow the locale.
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = (
    r"(jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_DAY = r"(\d\d?)(?:st|nd|rd|th)?"
_DATE = re.compile(
    r"\b(?:(\d{4})[-/](\d\d?)[-/](\d\d?)|(\d\d?)[-/.](\d\d?)[-/.](\d{4})"
    rf"|{_MONTH} {_DAY},? (\d{{4}})|{_DAY} (?:of )?{_MONTH},? (\d{{4}}))(?!\d)",
    re.I | re.A,
)


def whole_date(text: str) -> date | None:
    found = _DATE.fullmatch(tidy(text).removesuffix(" 00:00:00"))  # As a spreadsheet gives it.
    return _date(found) if found else None


def find(final: Final) -> str | None:
    return pick(final, lambda line: [m[0] for m in _DATE.finditer(tidy(line)) if _date(m)])


def matches(answer: str, reference: str) -> bool:
    return whole_date(answer) == whole_date(reference)


def _date(found: re.Match[str]) -> date | None:
    first, second, third = filter(None, found.groups())
    if found[1]:
        year, month, day = first, second, third
    elif first.isdigit() and (second.isalpha() or int(first) > 12 or _is_european(found)):
        day, month, year = first, second, third
    else:  # 03/04/2020 is in March, as MedCalc-Bench writes it.
        month, day, year = first, second, third
    number = int(month) if month.isdigit() else _MONTHS.index(month[:3].lower()) + 1
    try:
        return date(int(year), number, int(day))
    except ValueError:
        return None


def _is_european(found: re.Match[str]) -> bool:
    """04.03.2020 is in March too."""
    return "." in found[0] and int(found[5]) <= 12
