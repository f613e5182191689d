"""The `math` grader: find the number or expression that a reply gives, and compare it.

Plain numbers are compared by `values.py`, and everything else by `symbolic.py`.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

from judgekit.grading import symbolic
from judgekit.grading.final import (
    LONGEST_ANSWER,
    TAIL,
    Final,
    Found,
    best_reading,
    boxes,
    first_clause,
    pick,
)
from judgekit.grading.symbolic import FUNCTIONS, as_interval, as_latex, bounded_variables, region_in
from judgekit.grading.values import (
    NUMBER,
    quantity,
    readings,
    same,
    shown,
    slashed,
    split_unit,
    tidy,
    unit_of,
    with_decimal_points,
)

# A dollar sign before a price opens no formula: "$5 and $6".
_FORMULA = r"\$\$?(?! )([^$]{1,300})(?<! )\$\$?(?!\d)|\\[(\[](.{1,300}?)\\[)\]]"
_DISPLAY = re.compile(r"\$\$ ([^$]{1,300}) \$\$")
_OPERAND = rf"(?:[\d(\\\u221a]|(?:[a-z]|pi|{FUNCTIONS})\b)[^\s=]{{0,80}}"
_OPERATOR = r" (?:[-+*/]|\\times|\\cdot) "
_BARE = rf"(?<![^\s=:])(-?{_OPERAND}(?:{_OPERATOR}{_OPERAND}){{0,20}})"
_TUPLE = r"([(\[]-?[\d./]{1,30}(?:, ?-?[\d./]{1,30}){1,10}[)\]])"
# A value in prose: a delimited formula, a tuple, or bare operands with operators between them.
_PIECE = re.compile(f"{_FORMULA}|{_TUPLE}|{_BARE}")
_EQUATION = re.compile(rf"{_FORMULA}|({_BARE} ?= ?-?{_OPERAND}(?:{_OPERATOR}{_OPERAND}){{0,20}})")
# Signs that undelimited text is an expression.
_ALGEBRA = re.compile(
    r"\\[a-z]{2}|[\^+*\u221a]|\w - \w|\d[a-z]-|\b[a-z]-\d|\b[a-z]/\d|\d[a-fijknp-rtu-z]\b|\d!"
    rf"|(?<![a-z])(?:pi\b|(?:{FUNCTIONS})\()"
)
# More signs of maths, which are safe in a reference with no words but not in a reply's prose.
_FORMULA_SIGNS = re.compile(
    r"[=<>\u2264\u2265\u2260\u00b1\u221e\u00b7\u00f7]|\d, ?-?\d|\b[a-z]!|\|.+\||^-[a-z(]"
    r"|[a-z]_[\d{a-z]"
    r"|(?<![A-Za-z])[a-z][-/][a-z(](?![A-Za-z])|(?:\d|\b[a-z]|\))\([-\da-z]|\)/|/\(|\d/\d*[a-z]"
    rf"|^[(\[{{]-?\w+(?:, ?-?\w+)+[)\]}}]$|\b(?:{FUNCTIONS}) ?(?:\d|[a-z]\b)|\d ?[xX] ?10\b"
    r"|^-?\d+(?:ab|bc|ac|xy|xz|yz|mn|pq)$|^[\u03b1-\u03c9]$"
)
# Three letters in a row that are a product of variables, and no word.
_PRODUCT = re.compile(r"(?<![A-Za-z])(?:abcd?|xyzw?|pqr|mgh|nRT)(?![A-Za-z])")
# References that can be text or maths, such as "n", "2h", "5 N", "3:4" and "O(n)".
_MAY_BE_MATHS = re.compile(r"-?[\d.]*[a-z]{1,2}|(?:-?[\d.]+ ?)?[A-Z]|\d+(?::\d+)+|[A-Z]\([a-z ]+\)")
# A mark that ends a sentence. In "5! ways", "5! = 120" and "$5!$" it is a factorial.
_EXCLAMATION = re.compile(
    r"(?<!\\) ?[!\uff01]+(?=[*\"]*(?:[ \t]*$|[ \t]+(?:[^\sa-z\d=+*/\\$<>(){}\u00d7\u00b7-]"
    r"|\([a-z]{3}|\d+ [a-z]{2}|(?:hope|let|good|great|well|i)\b)))|\uff01",
    re.M,
)
_SYMBOL_OF_A_UNIT = re.compile(r" (?:[kKMGT](?:B|W|J|V|N|Hz|Pa)|Hz|Pa|eV|[NJVWK])\Z")
# Three letters in a row make a word, unless they are a LaTeX command or a function's name.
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
_LINKS = ("is", "as", "be", "to", "of", "so", "get", "are")  # Words that lead up to a formula.
_NUMBER_WORDS = {
    word: str(value)
    for value, word in enumerate(
        ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
    )
}


def is_maths(reference: str) -> bool:
    """Whether `auto` should read this as maths. "F-16" and "$2.5 billion" are text."""
    bare = _bare(reference)
    if quantity(bare) or quantity(with_decimal_points(bare)):
        return not bare.endswith(("illion", "thousand")) and not re.fullmatch(r"\d+0s", bare)
    if re.fullmatch(rf"(?:{FUNCTIONS}) [a-z]", bare):
        return True
    if _CODE.match(bare) or re.fullmatch(r"[A-Za-z][a-z]{2,}[A-Za-z .'-]*", bare):
        return bare in ("infinity", "inf")
    if re.search(r"\\[A-Za-z{]|^\$.+\$$", reference.strip()):
        return True
    if as_interval(bare):
        return True
    if bare in ("n/a", "w/o", "y/n") or re.fullmatch(r"O\([a-z ]+\)", bare):
        return False
    bare = _PRODUCT.sub("x", bare)
    if not re.fullmatch(r"\d+ and \d+", bare):  # That is as often two years, or two chapters.
        bare = _CONJUNCTION.sub(", ", bare)
    signs = _ALGEBRA.search(bare) or _FORMULA_SIGNS.search(bare)
    has_a_value = re.search(r"[\da-z\u03b1-\u03c9\u221e]", bare)
    return bool(signs and has_a_value and not _WORD.search(bare))


def is_answered_in_maths(reference: str, final: Final) -> bool:
    """Whether a reference that could be text, such as `n` or `2h`, is answered by a formula.

    As text, `n` would be found in `n + 1`, and `ab` would differ from `ba`.
    """
    if not _MAY_BE_MATHS.fullmatch(_PRODUCT.sub("x", _bare(reference))):
        return False
    if not accepts(reference):
        return False
    answer = _bare(first_clause(final.marked)) if final.marked else _last_formula(final, reference)
    if not answer or _has_words(answer):
        return False
    is_reordered = answer != reference and sorted(answer) == sorted(reference)
    return (is_reordered and final.delimited) or bool(re.search(r"[-+*/^\\:]|\d[a-z]", answer))


def _has_words(text: str) -> bool:
    return bool(_WORD.search(_PRODUCT.sub("x", text)))


def accepts(reference: str) -> bool:
    """Whether the `math` grader can use this reference, when the user names that grader."""
    if len(reference) > LONGEST_ANSWER:
        return False
    bare = _bare(reference)
    return bool(is_maths(reference) or quantity(bare, any_word=True) or not _has_words(bare))


def find(final: Final, references: tuple[str, ...]) -> Found | None:
    """The value that a reply gives. If its notation is ambiguous, a right reading counts."""

    def is_right(answer: str) -> bool:
        try:
            return any(matches(answer, one) for one in references)
        except symbolic.Undecided:
            return False

    reference = references[0]
    possible = list(_readings(final, _bare(reference)))
    found = (_find(reading, reference) for reading in possible)
    return best_reading(found, is_right) if len(possible) > 1 else next(found)


def _readings(final: Final, reference: str) -> Iterator[Final]:
    """The ways to read a reply's commas and exclamation marks, the likeliest first."""
    finals = [final]
    is_in_a_formula = final.delimited and final.rule != "tag"
    if not is_in_a_formula and re.search("[!\uff01]", final.marked or final.passage[-TAIL:]):
        finals.insert(0, final.rewritten(lambda text: _EXCLAMATION.sub(".", text)))
    is_one_number = quantity(with_decimal_points(reference), any_word=True)
    has_parts = "," in reference and not quantity(reference, any_word=True)
    for each in finals:
        if has_parts:  # Then "3,6" is first of all a list.
            yield each
        if is_one_number or not has_parts or reference.startswith("["):
            yield from readings(each)


def _find(final: Final, reference: str) -> Found | None:
    """The value in one reading of a reply. The reference says what shape of value to look for."""
    if as_interval(reference) and (found := _find_region(final, reference)):
        return found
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
    if formula := _last_formula(final, reference):
        return Found(formula, final.rule if final.marked else "last value")
    return pick(final, _values)


def _find_region(final: Final, reference: str) -> Found | None:
    """An interval or an inequality, kept whole with any "and" or "or" between its parts."""
    if final.marked is None:
        lines = [line for line in final.passage[-2000:].splitlines() if re.search(r"\d", line)]
        region = region_in(lines[-1], is_marked=False) if lines else None
        return Found(region, "last value") if region else None
    if final.rule == "box" and (joined := _several_boxes(final.reply, _bare(reference))):
        return Found(joined, "box")
    if as_interval(marked := _bare(final.marked)):
        return Found(marked, final.rule)
    region = None if final.delimited else region_in(marked, is_marked=True)
    return Found(region, final.rule) if region else None


def _last_formula(final: Final, reference: str) -> str | None:
    """A formula in the reference's own variables that ends the answer, such as `4xy` or `a/b`.

    Without the reference, such letters could not be told from words.
    """
    bare = _bare(reference)
    variables = "".join(set(re.findall("[A-Za-z]", re.sub(r"\\[A-Za-z]+", "", as_latex(bare)))))
    if not variables or "=" in bare or quantity(bare, any_word=True) or split_unit(bare)[1]:
        return None
    text = first_clause(final.marked) if final.marked else final.passage[-LONGEST_ANSWER:]
    words = re.sub(r"\$|\\[()\[\]]", " ", tidy(text)).rstrip(". ").rpartition("=")[2].split()
    formula: list[str] = []
    for word in reversed(words):
        runs = re.findall(r"[^\W\d_]{2,}", re.sub(r"\\[A-Za-z]+", "", as_latex(word)))
        if word.endswith((".", ":")) or any(run.strip(variables) or run in _LINKS for run in runs):
            break
        formula.insert(0, word)
    is_all_of_it = final.marked is None or len(formula) == len(words)
    has_a_variable = re.search(f"[{variables}]", "".join(formula))
    return " ".join(formula) if is_all_of_it and has_a_variable else None


def is_equation(text: str) -> bool:
    """Whether this is a real equation, such as `x + y = 2`. `x = 5` only gives a value."""
    left, equals, right = text.partition("=")
    return bool(equals) and not (_is_a_name(left) and not re.search(r"(?<![\\a-z])[a-z]\b", right))


def _is_a_name(side: str) -> bool:
    """Whether one side of an equation only names something, as `x`, `a_1` and `f(2)` do."""
    return not re.search(
        r"[-+*^/]|\d ?[a-z\\]|\\frac|^\s*\d+\s*$", re.sub(r"\(.*\)|_\{.*?\}", "", side)
    )


def _last_equation(final: Final) -> Found | None:
    """The first equation in a marked answer, or else the last in the reply."""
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
    """Whether an answer equals the reference. Raises `Undecided` if that cannot be told.

    Intervals, times of day, numerals in a base and plain numbers each have a rule of their own.
    math-verify decides the rest.
    """
    given_region, wanted_region = as_interval(answer), as_interval(reference)
    if given_region and wanted_region:
        if len(bounded_variables(answer) | bounded_variables(reference)) > 1:
            return False
        return given_region == wanted_region or symbolic.equal(given_region, wanted_region)
    if quantity(_bare(answer), any_word=True):
        if wanted_region:
            return False
        reference = with_decimal_points(reference)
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
    """Whether an equation states a result, as `m + n = 7` and `9 * 2 = 18` do.

    `2x + 3y = 6` describes a line, and does not give the answer 6.
    """
    left, _, right = equation.partition("=")
    unknowns = re.sub(r"\\[A-Za-z]+|[A-Za-z]{3,}", "", left)
    if _is_a_name(left) or not re.search(r"[A-Za-z]", unknowns):
        return True
    return right.strip() != "0" and not re.search(r"\d ?[a-z]|[a-z] ?[-+] ?\d", unknowns)


def _bare(text: str) -> str:
    """The tidied text, without its full stop or the delimiters of a formula around it."""
    text = tidy(text[: 2 * LONGEST_ANSWER]).removesuffix(".").removesuffix("\u3002")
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
