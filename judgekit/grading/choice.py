"""Multiple choice, answered by a letter."""

import re

from judgekit.grading.final import TAIL, Final, pick
from judgekit.grading.numbers import tidy

_ALONE = re.compile(r"[$(\[\"]{0,2}([A-Ja-j])[$)\]\".:]{0,3}")
_LEADING = re.compile(r"\(?([A-J])[).:] ")
# "A" and "I" are also words, so they count only where no word follows, bar "is" and the like.
_LETTER = re.compile(
    r"(?<![\w'\u00b0./-])([B-HJ]|[AI](?! (?!is\b|because\b|since\b|or\b|and\b)[a-z\d]))"
    r"(?![\w'\u2019-]|\.\w)"
)
_NAMED = re.compile(r"\(([A-J])\)|\b(?i:option|choice) ([A-J])\b")
_REJECTED = re.compile(
    r"\b(?:not|than) (?:option )?\(?[A-J]\b\)?|\(?\b[A-J]\)? is (?:wrong|incorrect|not)\b"
)
_HEDGE = re.compile(r"\(?[A-J]\)?(?:, | or | and |/)\(?[A-J]\)?\.?")


def letter(text: str) -> str | None:
    found = _ALONE.fullmatch(tidy(text[:100]))
    return found[1].upper() if found else None


def find(final: Final) -> str | None:
    text = final.marked or final.passage[-TAIL:]
    if alone := letter(text):
        return alone
    if _HEDGE.fullmatch(text):
        return None
    if "\n" not in text and (leading := _LEADING.match(tidy(text))):
        return leading[1]
    return pick(final, _letters)


def matches(answer: str, reference: str) -> bool:
    return answer == letter(reference)


def _letters(line: str) -> list[str]:
    line = _REJECTED.sub("", tidy(line))
    if leading := _LEADING.match(line):
        return [leading[1]]
    return [first or second for first, second in _NAMED.findall(line)] or _LETTER.findall(line)
