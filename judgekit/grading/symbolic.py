"""Expressions: write them as LaTeX, and have math-verify say whether two are equal.

math-verify runs in a second process (`checker.py`), which ends if a comparison takes too long.
Its own time limit is a signal, which only the main thread may use. An inequality is first
rewritten as an interval, so that the two can be compared.
"""

import atexit
import json
import os
import re
import sys
import threading
from functools import cache, lru_cache
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from typing import Any

from judgekit.grading.final import LONGEST_ANSWER
from judgekit.grading.values import tidy

SECONDS = 10.0
_LOCK = threading.Lock()

# Plain-text and Unicode notation, and the LaTeX for it.
_SIGNS = {
    "\u00b7": "\\cdot ",
    "\u22c5": "\\cdot ",
    "\u00f7": "\\div ",
    "\u00b1": "\\pm ",
    "\u221e": "\\infty ",
    "\u2264": "\\le ",
    "\u2265": "\\ge ",
    "\u2260": "\\ne ",
    "\u222a": "\\cup ",
    "\u2208": "\\in ",
    "\u03b8": "\\theta ",
    "\u03b1": "\\alpha ",
    "\u03b2": "\\beta ",
    "\u03bb": "\\lambda ",
    "\u221a": "sqrt",
    "\u00b0": "^\\circ ",
    "<=": "\\le ",
    ">=": "\\ge ",
    "**": "^",
}
FUNCTIONS = "sqrt|cbrt|exp|ln|log|(?:arc)?(?:sin|cos|tan)|cot|sec|csc"
_NAME = re.compile(rf"(?<![\\A-Za-z])({FUNCTIONS}|pi|theta|inf(?:inity)?)(?![A-Za-z])")
_CALLS = {"\\sqrt": "\\sqrt{", "\\cbrt": "\\sqrt[3]{", "\\exp": "e^{", "^": "^{"}
_CALL = re.compile(r"(\\sqrt|\\cbrt|\\exp|\^) ?\(")

# Intervals and inequalities. A bound is a constant, such as -3, \frac{1}{2} or 1 + \sqrt{2}.
_BRACED = r"\{(?:[^{}]|\{[^{}]{0,40}\}){0,40}\}"
_TERM = rf"(?:\d{{1,30}}(?:\.\d{{1,30}})?(?!\d)|\\(?:[dt]?frac|sqrt|pi|infty|ln|log)|e\b|{_BRACED})"
_BOUND = rf"[-+]? ?{_TERM}(?: ?(?:[-+*/^] ?)?{_TERM}){{0,8}}"
_VARIABLE = r"(?:[A-Za-z](?:\([a-z]\))?|\\(?:theta|alpha|beta|lambda))"
_SIGN = "[<>\u2264\u2265\u2260]"
_COMPARISONS = {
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


class Undecided(Exception):
    """The comparison failed, which says nothing about the answer."""


@lru_cache(maxsize=16_384)
def equal(answer: str, reference: str) -> bool:
    """Whether two expressions have the same value. Raises `Undecided` if that cannot be told."""
    if len(answer) > LONGEST_ANSWER:
        raise Undecided("it is too long")
    formulas = as_latex(answer), as_latex(reference)
    with _LOCK:
        if _checker(os.getpid()).poll() is not None:
            _checker.cache_clear()
        checker, found = _checker(os.getpid()), None
        try:
            print(json.dumps([*formulas, SECONDS]), file=checker.stdin, flush=True)
            found = json.loads(checker.stdout.readline() or '"math-verify stopped"')
        finally:
            if found is None:  # Also after Ctrl+C, or its late reply would answer the next call.
                _end(checker)
    if not isinstance(found, bool):
        raise Undecided(found or "math-verify ran out of time")
    return found


@cache
def _checker(parent: int) -> Any:
    """Start the checker. Each process has its own, since a fork must not share the pipes."""
    command = [sys.executable, "-P", str(Path(__file__).with_name("checker.py"))]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
    checker = Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, text=True, env=environment)
    atexit.register(_end, checker)
    return checker


def _end(checker: Popen[str]) -> None:
    with checker:
        checker.kill()


def as_latex(text: str) -> str:
    r"""Rewrite plain-text and Unicode mathematics as LaTeX.

    >>> print(as_latex("exp(2*(x+1)) - pi/sqrt(3) + 2^10"))
    e^{2*(x+1)} - \pi /\sqrt{3} + 2^{10}
    """
    for sign, command in _SIGNS.items():
        text = text.replace(sign, command)
    text = _NAME.sub(lambda name: "\\infty " if "inf" in name[1] else f"\\{name[1]} ", text)
    text = re.sub(r"(?<=[)\]]) ?U ?(?=[(\[])", r"\\cup ", text)
    # LaTeX reads 2^10 as 2^1 times 0, which nobody means.
    text = re.sub(r"(\^|\\sqrt) ?(-?\d+(?:\.\d+)?)", r"\1{\2}", text)
    while (call := _CALL.search(text)) and (end := _closing(text, call.end())):
        text = f"{text[: call.start()]}{_CALLS[call[1]]}{text[call.end() : end]}}}{text[end + 1 :]}"
    return text


def _closing(text: str, start: int) -> int | None:
    """The place of the parenthesis that closes the one just before `start`."""
    depth = 0
    for at in range(start, len(text)):
        depth += {"(": 1, ")": -1}.get(text[at], 0)
        if depth < 0:
            return at
    return None


def _in_one_spelling(text: str) -> str:
    """LaTeX with one character for each sign of comparison, and no delimiters."""
    text = as_latex(tidy(text))
    for spellings, sign in _COMPARISONS.items():
        text = re.sub(spellings, sign, text)
    return " ".join(text.split())


def region_in(line: str, is_marked: bool) -> str | None:
    """The interval or inequality that a line gives as its answer.

    It must be the first value in a marked answer, or the last in any other line.
    """
    text = _in_one_spelling(line)
    if not (regions := list(_REGION.finditer(text))):
        return None
    region = regions[0] if is_marked else regions[-1]
    rest = text[: region.start()] if is_marked else text[region.end() :]
    return None if re.search(r"\d", rest) else region[0]


def as_interval(text: str) -> str | None:
    r"""The text in interval notation. None unless it is all intervals, or bounds on one variable.

    >>> print(as_interval(r"x < 1 \text{ or } 5 \geq x > 3"))
    (-\infty, 1) \cup (3, 5]
    """
    text = _in_one_spelling(text)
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
    found = _INEQUALITY.finditer(_in_one_spelling(text))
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
