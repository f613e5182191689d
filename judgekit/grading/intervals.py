"""Intervals, and the inequalities that describe them."""

import re

from judgekit.grading.notation import as_latex
from judgekit.grading.numbers import tidy

_BRACED = r"\{(?:[^{}]|\{[^{}]{0,40}\}){0,40}\}"
_TERM = rf"(?:\d{{1,30}}(?:\.\d{{1,30}})?(?!\d)|\\(?:[dt]?frac|sqrt|pi|infty|ln|log)|e\b|{_BRACED})"
_BOUND = rf"[-+]? ?{_TERM}(?: ?(?:[-+*/^] ?)?{_TERM}){{0,8}}"
_VARIABLE = r"(?:[A-Za-z](?:\([a-z]\))?|\\(?:theta|alpha|beta|lambda))"
_SIGN = "[<>\u2264\u2265\u2260]"
_SIGNS = {
    r"\\le(?:q|qslant)?(?![a-z])": "\u2264",
    r"\\ge(?:q|qslant)?(?![a-z])": "\u2265",
    r"\\neq?(?![a-z])|(?<= )!=": "\u2260",
    r"\\lt(?![a-z])": "<",
    r"\\gt(?![a-z])": ">",
    r"\\left|\\right|\$|\\[()\[\]]": "",
}
_FLIPPED = str.maketrans("<>\u2264\u2265", "><\u2265\u2264")
_INTERVAL = rf"[(\[] ?{_BOUND} ?, ?{_BOUND} ?[)\]]"
_INEQUALITY = re.compile(
    rf"(?:(?P<left>{_BOUND}) ?(?P<left_sign>{_SIGN}) ?)?(?P<variable>{_VARIABLE})"
    rf"(?: ?(?P<right_sign>{_SIGN}) ?(?P<right>{_BOUND}))?"
)
_PART = (
    rf"(?:(?:{_VARIABLE} ?\\in ?)?{_INTERVAL}|{_VARIABLE} ?{_SIGN} ?{_BOUND}"
    rf"|{_BOUND} ?{_SIGN} ?{_VARIABLE}(?: ?{_SIGN} ?{_BOUND})?)"
)
_JOINT = r" ?(?:,? ?(?:\bor\b|\band\b|\\cup|\\lor|\\vee|\\land|\\wedge)|,) ?"
# The look-arounds refuse a part of something longer, such as the "x > 3" of "2 + x > 3y".
_REGION = re.compile(
    rf"(?<![\w\\^/*+|.{{-])(?<![-+*/] ){_PART}(?:{_JOINT}{_PART}){{0,5}}"
    rf"(?![\w\\^(]|\.\d| ?(?:[-+*/]|{_SIGN}))"
)
_SET_BUILDER = re.compile(r"\\?\{ ?[a-z](?: ?\\in[^|:]{1,20}?)? ?(?:\||:|\\mid) ?(.*?) ?\\?\}")


def in_one_spelling(text: str) -> str:
    """LaTeX with one character for each sign of comparison, and no delimiters."""
    text = as_latex(tidy(text))
    for spellings, sign in _SIGNS.items():
        text = re.sub(spellings, sign, text)
    return " ".join(text.split())


def region_in(line: str, is_marked: bool) -> str | None:
    """The interval or inequality that is a line's answer: its first value if marked, else its last."""
    text = in_one_spelling(line)
    if not (regions := list(_REGION.finditer(text))):
        return None
    region = regions[0] if is_marked else regions[-1]
    rest = text[: region.start()] if is_marked else text[region.end() :]
    return None if re.search(r"\d", rest) else region[0]


def as_interval(text: str) -> str | None:
    r"""The text in interval notation. None unless it is wholly intervals, or bounds on one variable.

    >>> print(as_interval(r"x < 1 \text{ or } 5 \geq x > 3"))
    (-\infty, 1) \cup (3, 5]
    """
    text = in_one_spelling(text)
    if built := _SET_BUILDER.fullmatch(text):
        text = built[1]
    if not _REGION.fullmatch(text):
        return None
    parts = re.findall(_PART, text)
    inequalities = [found for part in parts if (found := _INEQUALITY.fullmatch(part))]
    if not inequalities:
        is_a_list_of_points = len(parts) > 1 and not re.search(r"or|\\cup|infty|\[|\]", text)
        return None if is_a_list_of_points else r" \cup ".join(re.findall(_INTERVAL, text))
    if len(inequalities) < len(parts) or len({one["variable"] for one in inequalities}) > 1:
        return None
    bounds = [_bounds(one) for one in inequalities]
    if re.search(r"and|wedge", text):  # All of them hold at once.
        bounds = [[bound for some in bounds for bound in some]]
    intervals = [_interval(some) for some in bounds]
    return r" \cup ".join(filter(None, intervals)) if all(intervals) else None


def bounded_variables(text: str) -> set[str]:
    """The variables that a text's inequalities are about."""
    found = _INEQUALITY.finditer(in_one_spelling(text))
    return {one["variable"] for one in found if one["left"] or one["right"]}


def _bounds(inequality: re.Match[str]) -> list[tuple[str, str]]:
    """Each sign and value, as they would stand to the right of the variable."""
    bounds = []
    if inequality["left"]:
        bounds.append((inequality["left_sign"].translate(_FLIPPED), inequality["left"].strip()))
    if inequality["right"]:
        bounds.append((inequality["right_sign"], inequality["right"].strip()))
    return bounds


def _interval(bounds: list[tuple[str, str]]) -> str | None:
    """None unless there is at most one bound on each side, or just one excluded value."""
    if len(bounds) == 1 and bounds[0][0] == "\u2260":
        return rf"(-\infty, {bounds[0][1]}) \cup ({bounds[0][1]}, \infty)"
    lower = [("(" if sign == ">" else "[") + value for sign, value in bounds if sign in ">\u2265"]
    upper = [value + (")" if sign == "<" else "]") for sign, value in bounds if sign in "<\u2264"]
    if max(len(lower), len(upper)) > 1 or len(lower) + len(upper) < len(bounds):
        return None
    return ", ".join((lower or [r"(-\infty"]) + (upper or [r"\infty)"]))
