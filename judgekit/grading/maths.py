"""Numbers and mathematical expressions."""

import re
from functools import lru_cache

from judgekit.grading import symbolic
from judgekit.grading.final import LONGEST_ANSWER, Final, pick
from judgekit.grading.numbers import (
    NUMBER,
    quantity,
    same,
    shown,
    slashed,
    split_unit,
    tidy,
    unit_of,
)

# A dollar sign before a price opens no formula: "$5 and $6".
_FORMULA = r"\$\$?(?! )([^$]{1,300})(?<! )\$\$?(?!\d)|\\[(\[](.{1,300}?)\\[)\]]"
_DISPLAY = re.compile(r"\$\$ ([^$]{1,300}) \$\$")
_OPERAND = r"(?:[\d(\\][^\s=]{0,80}|[a-z]\b[^\s=]{0,80})"
_OPERATOR = r" (?:[-+*/]|\\times|\\cdot) "
_BARE = rf"(?<![^\s=:])(-?{_OPERAND}(?:{_OPERATOR}{_OPERAND}){{0,20}})"
_TUPLE = r"([(\[]-?[\d./]{1,30}(?:, ?-?[\d./]{1,30}){1,10}[)\]])"
_PIECE = re.compile(f"{_FORMULA}|{_TUPLE}|{_BARE}")
_ALGEBRA = re.compile(r"\\[a-z]{2}|[\^+*]|\w - \w|\d[a-z]-|\b[a-z]-\d|\b[a-z]/\d|\d[xyzin]\b")
_SYMBOL_OF_A_UNIT = re.compile(r" (?:[kKMGT](?:B|W|J|V|N|Hz|Pa)|Hz|Pa|eV|[NJVWK])\Z")
_WORD = re.compile(r"(?<![\\A-Za-z])(?!(?:sin|cos|tan|log|exp|sqrt)\b)[A-Za-z]{3}")


def is_maths(reference: str) -> bool:
    """Whether `auto` should read this as maths. "F-16" and "$2.5 billion" are text."""
    bare = _bare(reference)
    if quantity(bare):
        return not bare.endswith(("illion", "thousand")) and not re.fullmatch(r"\d+0s", bare)
    if re.search(r"\\[A-Za-z{]|^\$.+\$$", reference.strip()):
        return True
    signs = _ALGEBRA.search(bare) or re.search(r"[=<>]|\d, ?-?\d", bare)
    return bool(signs and re.search(r"[\da-z]", bare) and not _WORD.search(bare))


def accepts(reference: str) -> bool:
    if len(reference) > LONGEST_ANSWER:
        return False
    bare = _bare(reference)
    return bool(is_maths(reference) or quantity(bare, any_word=True) or not _WORD.search(bare))


def find(final: Final) -> str | None:
    if final.marked is not None:
        bare = _bare(final.marked)
        if quantity(bare) or (final.delimited and not _WORD.search(bare)):
            return bare
        if final.delimited and ("\\" in bare or not re.search(r"\d", bare)):
            return bare
        if re.search(r"[\d\\]", bare) and not re.search(r"(?<![\\a-z])[a-z]{2}|\$|\. ", bare, re.I):
            return shown(found) if (found := NUMBER.match(bare)) and " (" in bare else bare
    return pick(final, _values)


@lru_cache(maxsize=65_536)  # Numeric answers repeat.
def matches(answer: str, reference: str) -> bool:
    answer, reference = _bare(answer), _bare(reference)
    if answer == reference:
        return True
    given = quantity(_bare(answer.rpartition("=")[2]), any_word=True)
    wanted = quantity(reference, any_word=True)
    if not given and (plain := quantity(reference)) and not plain.unit:
        given = quantity(_SYMBOL_OF_A_UNIT.sub("", answer))
    if given and wanted and not re.search(r"=.*[,;].*=", answer):
        return same(given, wanted)
    (left, left_unit), (right, right_unit) = split_unit(answer), split_unit(reference)
    if left_unit and right_unit:  # math-verify drops units without comparing them.
        return left_unit == right_unit and symbolic.equal(left, right)
    return symbolic.equal(answer, reference)


def _bare(text: str) -> str:
    text = tidy(text[: 2 * LONGEST_ANSWER]).removesuffix(".")
    for left, right in (("$$", "$$"), ("$", "$"), ("\\(", "\\)"), ("\\[", "\\]")):
        if text.startswith(left) and text.endswith(right):
            inner = text[len(left) : -len(right)]
            return text if right in inner else inner.strip()
    return text


def _values(line: str) -> list[str]:
    """Each expression or number in a line of prose, in order."""
    line = _DISPLAY.sub(r"$\1$", slashed(tidy(line)))
    numbers = [(found.start(), found) for found in NUMBER.finditer(line)]
    in_units = {at for _, found in numbers if unit_of(found) for at in range(*found.span("unit"))}
    values: dict[int, str] = {}
    covered: set[int] = set()
    for piece in _PIECE.finditer(line):
        content = piece[piece.lastindex or 0].rpartition("=")[2].strip().rstrip(".,;:")
        if piece.lastindex == 4:  # Undelimited, so it has to look like algebra.
            wanted = in_units.isdisjoint(range(*piece.span())) and bool(_ALGEBRA.search(content))
        else:
            wanted = bool(re.search(r"[\d\\+^]", content))
        if wanted:
            values[piece.start()] = content
            covered.update(range(*piece.span()))
    values |= {at: shown(found) for at, found in numbers if at not in covered}
    return [values[at] for at in sorted(values)]
