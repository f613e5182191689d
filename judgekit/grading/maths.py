"""Numbers and mathematical expressions."""

import re
from functools import lru_cache

from judgekit.grading import symbolic
from judgekit.grading.final import LONGEST_ANSWER, Final, Found, boxes, pick
from judgekit.grading.notation import FUNCTIONS, as_latex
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
_OPERAND = rf"(?:[\d(\\\u221a]|(?:[a-z]|pi|{FUNCTIONS})\b)[^\s=]{{0,80}}"
_OPERATOR = r" (?:[-+*/]|\\times|\\cdot) "
_BARE = rf"(?<![^\s=:])(-?{_OPERAND}(?:{_OPERATOR}{_OPERAND}){{0,20}})"
_TUPLE = r"([(\[]-?[\d./]{1,30}(?:, ?-?[\d./]{1,30}){1,10}[)\]])"
_PIECE = re.compile(f"{_FORMULA}|{_TUPLE}|{_BARE}")
_EQUATION = re.compile(rf"{_FORMULA}|({_BARE} ?= ?-?{_OPERAND}(?:{_OPERATOR}{_OPERAND}){{0,20}})")
_ALGEBRA = re.compile(
    r"\\[a-z]{2}|[\^+*\u221a]|\w - \w|\d[a-z]-|\b[a-z]-\d|\b[a-z]/\d|\d[a-fijknp-rtu-z]\b"
    rf"|(?<![a-z])(?:pi\b|(?:{FUNCTIONS})\()"
)
_SYMBOL_OF_A_UNIT = re.compile(r" (?:[kKMGT](?:B|W|J|V|N|Hz|Pa)|Hz|Pa|eV|[NJVWK])\Z")
_WORD = re.compile(rf"(?<![\\A-Za-z])(?!(?:{FUNCTIONS}|inf|infinity)\b)[A-Za-z]{{3}}")
# A UUID, a hash or a serial number: letters and digits take turns, or long groups have dashes.
_CODE = re.compile(
    r"(?=[A-Za-z\d-]{6,}$).*(?:[A-Za-z]\d\d.*[A-Za-z]|\d[A-Za-z]+\d+[A-Za-z]|\w{3}-\w{3,}-\w{3})"
)
_CLOCK = re.compile(r"0?(\d{1,2}:[0-5]\d(?::[0-5]\d)?)(?: ?([ap])\.? ?m\.?)?", re.I)
_IN_A_BASE = re.compile(r"([\dA-F]+)(?:_\{? ?(\d+)\}?)?")
_CONJUNCTION = re.compile(r",? (?:and|or) ")
# What may stand between two boxes that are one answer.
_JOINT = re.compile(r"(?:[\s$,;]|\\[()\[\]]|\\q?quad|\\text|[{}]|and|or|[a-z](?:_\d)? ?=)+")
_NUMBER_WORDS = {
    word: str(value)
    for value, word in enumerate(
        ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
    )
}


def is_maths(reference: str) -> bool:
    """Whether `auto` should read this as maths. "F-16" and "$2.5 billion" are text."""
    bare = _bare(reference)
    if quantity(bare):
        return not bare.endswith(("illion", "thousand")) and not re.fullmatch(r"\d+0s", bare)
    if _CODE.match(bare) or re.fullmatch(r"[A-Za-z][a-z]{2,}[A-Za-z .'-]*", bare):
        return bare in ("infinity", "inf")
    if re.search(r"\\[A-Za-z{]|^\$.+\$$", reference.strip()):
        return True
    signs = _ALGEBRA.search(bare) or re.search(r"[=<>]|\d, ?-?\d", bare)
    return bool(signs and re.search(r"[\da-z]", bare) and not _WORD.search(bare))


def accepts(reference: str) -> bool:
    if len(reference) > LONGEST_ANSWER:
        return False
    bare = _bare(reference)
    return bool(is_maths(reference) or quantity(bare, any_word=True) or not _WORD.search(bare))


def find(final: Final, reference: str) -> Found | None:
    if final.rule == "box" and (joined := _several_boxes(final.reply, _bare(reference))):
        return Found(joined, "box")
    wants_an_equation = is_equation(_bare(reference))
    if final.marked is not None:
        bare = _bare(final.marked)
        bare = _NUMBER_WORDS.get(bare.lower(), bare)
        listed = _CONJUNCTION.sub(", ", bare)
        is_formula = not re.search(r"(?<![\\a-z])[a-z]{2}|\$|\. ", as_latex(listed), re.I)
        if quantity(bare) or _CLOCK.fullmatch(bare):
            return Found(bare, final.rule)
        if final.delimited and not _WORD.search(listed):
            return Found(listed, final.rule)
        if final.delimited and ("\\" in bare or not re.search(r"\d", bare)):
            return Found(listed, final.rule)
        if is_formula and re.search(r"[\d\\]", as_latex(bare)):
            is_explained = (number := NUMBER.match(bare)) and bare[number.end() :].startswith(" (")
            return Found(shown(number) if number and is_explained else listed, final.rule)
    if wants_an_equation and (found := _last_equation(final)):
        return found
    return pick(final, _values)


def is_equation(text: str) -> bool:
    """One that says more than the value of a name, as `x = 5` does."""
    left, equals, right = text.partition("=")
    return bool(equals) and not (_is_a_name(left) and not re.search(r"(?<![\\a-z])[a-z]\b", right))


def _is_a_name(side: str) -> bool:
    return not re.search(
        r"[-+*^/]|\d ?[a-z\\]|\\frac|^\s*\d+\s*$", re.sub(r"\(.*\)|_\{.*?\}", "", side)
    )


def _last_equation(final: Final) -> Found | None:
    text = tidy(final.marked or final.passage[-2000:])
    found = [piece[piece.lastindex or 0] for piece in _EQUATION.finditer(text)]
    equations = [one.strip().rstrip(".,;") for one in found if "=" in one]
    rule = final.rule if final.marked else "last value"
    return Found(equations[0 if final.marked else -1], rule) if equations else None


def _several_boxes(reply: str, reference: str) -> str | None:
    """The last boxes as one answer, if they are joined as one or the reference has parts."""
    tail = reply[-2000:]
    if tail.count("\\boxed") < 2 or not (found := boxes(tail)):
        return None
    parts = reference.count(", ") + len(re.findall(r",(?! |\d{3}\b)", reference)) + 1
    parts *= 2 if "\\pm" in reference else 1
    chosen = [_bare(found[-1][1])]
    for (end, content), (later_end, _) in zip(found[-2::-1], found[::-1], strict=False):
        between = tail[end : tail.rfind("\\boxed", end, later_end)]
        is_joined = _JOINT.fullmatch(between) and re.search(",|and|or", between)
        is_wanted = len(chosen) < parts and len(between) < 200 and "," not in chosen[-1]
        if _bare(content) in chosen or not (is_joined or is_wanted):
            break
        chosen.insert(0, _bare(content))
    if len(chosen) < 2 or (parts == 1 and not _CONJUNCTION.search(tidy(between).join("  "))):
        return None
    is_tuple = parts > 1 and re.fullmatch(r"(?:\\left)?\([^()]*\)", reference)
    return f"({', '.join(chosen)})" if is_tuple else ", ".join(chosen)


@lru_cache(maxsize=65_536)  # Numeric answers repeat.
def matches(answer: str, reference: str) -> bool:
    answer, reference = _bare(answer), _CONJUNCTION.sub(", ", _bare(reference))
    if answer.replace(" ", "") == reference.replace(" ", "") and not re.search(r"\d \d", answer):
        return True
    if (
        clock := _CLOCK.fullmatch(reference)
    ) and ":" in answer:  # Not the ratio that it looks like.
        given_time = _CLOCK.fullmatch(answer)
        halves = {one[2].lower() for one in (clock, given_time) if one and one[2]}
        return bool(given_time and given_time[1] == clock[1] and len(halves) < 2)
    if "_" in answer + reference and all(
        digits := list(map(_IN_A_BASE.fullmatch, (answer, reference)))
    ):
        numerals, bases = ({one[part] for one in digits if one} - {None} for part in (1, 2))
        return len(numerals) == 1 and len(bases) == 1
    if is_equation(reference) and "=" not in answer and not _is_a_name(reference.partition("=")[0]):
        return False
    if "=" not in reference and answer.count("=") == 1 and not _names_a_value(answer):
        return False
    if reference.count("=") == 1 and "=" not in answer and not is_equation(reference):
        reference = _bare(reference.partition("=")[2])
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


def _names_a_value(equation: str) -> bool:
    """`m + n = 7` and `9 * 2 = 18` give a value. `2x + 3y = 6` is no way to say 6."""
    left, _, right = equation.partition("=")
    unknowns = re.sub(r"\\[A-Za-z]+|[A-Za-z]{3,}", "", left)
    if _is_a_name(left) or not re.search(r"[A-Za-z]", unknowns):
        return True
    return right.strip() != "0" and not re.search(r"\d ?[a-z]|[a-z] ?[-+] ?\d", unknowns)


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
