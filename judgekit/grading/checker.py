"""The program that `symbolic.py` runs in a second process, to compare expressions by math-verify.

It reads one line of JSON for each comparison: the answer, the reference and a limit in seconds.
It prints true or false, a text that says why it cannot tell, or null if it ran out of time.
"""

import json
import os
import re
import sys
import threading
import time
from typing import Any

import math_verify  # type: ignore[import-untyped]
import sympy  # type: ignore[import-untyped]

_LARGEST = 10_000  # Of an exponent or a factorial's argument, and of a power's digits.


class _Unreadable(Exception):
    pass


def main() -> None:
    for line in sys.stdin:
        answer, reference, seconds = json.loads(line)
        done = threading.Event()
        watch = threading.Thread(target=_watch, args=(time.process_time() + seconds, done))
        watch.start()
        found = _compare(answer, reference)
        done.set()
        watch.join()
        print(json.dumps(found), flush=True)


def _watch(deadline: float, done: threading.Event) -> None:
    """End the process at a deadline of processor time, so that a busy machine grades alike."""
    while time.process_time() < deadline:
        if done.wait(0.05):
            return
    print(json.dumps(None), flush=True)
    os._exit(0)


def _compare(answer: str, reference: str) -> bool | str:
    """Whether they are equal, or why that is not known."""
    try:
        wanted, given = _parse(reference, "the reference"), _parse(answer, "the answer")
        if _is_one_equation(wanted) and _is_one_equation(given):
            return _is_a_multiple(given.lhs - given.rhs, wanted.lhs - wanted.rhs)
        is_near = math_verify.verify(wanted, given, timeout_seconds=None, raise_on_error=True)
        return bool(is_near) and not _differ(given, wanted)
    except _Unreadable as error:
        return str(error)
    except Exception as error:
        return f"math-verify raised {type(error).__name__}"


def _is_one_equation(node: Any) -> bool:
    is_equation = isinstance(node, sympy.Eq)
    return is_equation and all(isinstance(x, sympy.Expr) and not x.is_Matrix for x in node.args)


def _is_a_multiple(first: Any, second: Any) -> bool:
    """Two equations say the same if one is a constant multiple of the other."""
    factor = sympy.simplify(
        sympy.nsimplify(first, rational=True) / sympy.nsimplify(second, rational=True)
    )
    return bool(factor.is_number and factor.is_finite and factor != 0)


def _differ(given: Any, wanted: Any) -> bool:
    """Check math-verify's match again, because it rounds and takes all tiny numbers for 0."""
    numbers = [_numbers(node) for node in (given, wanted)]
    if len(numbers[0]) != len(numbers[1]):
        return False
    return not all(any(_is_close(one, other) for other in numbers[1]) for one in numbers[0])


def _numbers(node: Any) -> list[Any]:
    """The entries of a number, a list, an interval or a matrix, or the value of a name."""
    if isinstance(node, sympy.Eq):
        return _numbers(node.rhs)
    if getattr(node, "is_Matrix", False):
        return [number for entry in node for number in _numbers(entry)]
    if isinstance(node, sympy.Expr):
        is_percent = node.has(sympy.UnevaluatedExpr)
        return [node] if node.is_number and not is_percent and node.is_finite is not False else []
    return [number for part in getattr(node, "args", ()) for number in _numbers(part)]


def _is_close(given: Any, wanted: Any) -> bool:
    """As for plain numbers: a decimal may stand for a value to six places, if that is not tiny."""
    exact = [
        x.xreplace({f: sympy.Rational(str(f)) for f in x.atoms(sympy.Float)})
        for x in (given, wanted)
    ]
    first, second = (x.doit().evalf(60) for x in exact)
    is_rounded = given.has(sympy.Float) != wanted.has(sympy.Float) and not exact[1].is_integer
    tolerance = min(5e-7, abs(second) / 10_000) if is_rounded else abs(second) * 1e-45
    return bool(abs(first - second) <= max(tolerance, 1e-100 if 0 in exact else 0))


def _parse(text: str, role: str) -> Any:
    # The parser works these out as it reads them, before their size can be checked.
    if re.search(r"(?:binom|choose|[Gg]amma).*(?:\d{5}|\^|!)|\d[eE][-+]?\d{5}", text):
        raise _Unreadable(f"{role} is too large to work out")
    # Only as one LaTeX formula: left to search, it takes the 2 out of 2\sqrt{3}.
    parsed = math_verify.parse(
        f"$\\boxed{{{text}}}$",
        [math_verify.LatexExtractionConfig(boxed_match_priority=0)],
        fallback_mode="no_fallback",
        extraction_mode="first_match",
        parsing_timeout=None,
        raise_on_error=True,
    )
    if not parsed:
        raise _Unreadable(f"math-verify cannot read {role}")
    if _too_large(parsed[0]):
        raise _Unreadable(f"{role} is too large to work out")
    return parsed[0]


def _too_large(node: Any) -> bool:
    """Whether an expression is too large to work out.

    This is checked first, because 9^9^9 is one call into C, which no time limit can interrupt.
    """
    parts: Any = list(node) if getattr(node, "is_Matrix", False) else getattr(node, "args", ())
    if any(map(_too_large, parts)):
        return True
    kind = type(node).__name__
    if kind not in ("Pow", "factorial", "factorial2", "binomial", "gamma"):
        return False
    if parts[-1].is_number and _size(parts[-1]) > _LARGEST:
        return True
    size = _size(node) if node.is_number else 0
    return bool(size and max(size, 1 / size) > 10**_LARGEST)


def _size(number: Any) -> Any:
    size = abs(number.evalf(5))
    return size if size.is_Float else 0


if __name__ == "__main__":
    main()
