"""Compare expressions with math-verify, under a time limit that holds in any thread."""

import inspect
import logging
import re
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from types import FrameType
from typing import Any

from judgekit.grading.final import LONGEST_ANSWER

SECONDS = 10.0
_LARGEST = 10_000  # Of an exponent or a factorial's argument, and of a power's digits.
_LOCK = threading.Lock()  # The LaTeX parser shares its tables between calls.


class Undecided(Exception):
    """The comparison failed, which says nothing about the answer."""


class _OutOfTime(BaseException):
    """Not an Exception, which SymPy and math-verify would swallow."""


@lru_cache(maxsize=16_384)
def equal(answer: str, reference: str) -> bool:
    if len(answer) > LONGEST_ANSWER:
        raise Undecided("it is too long")
    with _LOCK:
        library = _library()
        try:
            with _time_limit():
                wanted, given = _parse(reference, "the reference"), _parse(answer, "the answer")
                return library.verify(wanted, given, timeout_seconds=None, raise_on_error=True)
        except _OutOfTime:
            raise Undecided("math-verify ran out of time") from None
        except Undecided:
            raise
        except Exception as error:
            raise Undecided(f"math-verify raised {type(error).__name__}") from error


@cache
def _library() -> Any:
    import math_verify  # type: ignore[import-untyped]

    # It warns that its own timeouts are off; `_time_limit` stands in for them.
    for name in ("math_verify.parser", "math_verify.grader"):
        logging.getLogger(name).addFilter(lambda log: "Timeout is disabled" not in str(log.msg))
    return math_verify


def _parse(text: str, role: str) -> Any:
    # The parser works these out as it reads them, before their size can be checked.
    if re.search(r"(?:binom|choose|[Gg]amma).*(?:\d{5}|\^|!)|\d[eE][-+]?\d{5}", text):
        raise Undecided(f"{role} is too large to work out")
    library = _library()
    text = re.sub(r"(?<![\\a-z])sqrt\(([^()]*)\)", r"\\sqrt{\1}", text)
    # Only as one LaTeX formula: left to search, it takes the 2 out of 2\sqrt{3}.
    parsed = library.parse(
        f"$\\boxed{{{text}}}$",
        [library.LatexExtractionConfig(boxed_match_priority=0)],
        fallback_mode="no_fallback",
        extraction_mode="first_match",
        parsing_timeout=None,
        raise_on_error=True,
    )
    if not parsed:
        raise Undecided(f"math-verify cannot read {role}")
    if _too_large(parsed[0]):
        raise Undecided(f"{role} is too large to work out")
    return parsed[0]


def _too_large(node: Any) -> bool:
    """A power such as 9^9^9 is one call into C, which no time limit can interrupt."""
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


@contextmanager
def _time_limit() -> Iterator[None]:
    """math-verify's own limit is a signal, which only the main thread may use.

    This one counts the thread's processor time, so a busy machine gives the same grades.
    """
    deadline, steps = time.thread_time() + SECONDS, 0

    def check(frame: FrameType, event: str, argument: object) -> Any:
        nonlocal steps
        steps += 1
        # An exception in a generator that is being closed would be dropped, and the limit too.
        if steps >= 1000 and not frame.f_code.co_flags & inspect.CO_GENERATOR:
            steps = 0
            if time.thread_time() > deadline:
                raise _OutOfTime
        return check  # Trace lines too: SymPy has long loops that call nothing.

    previous = sys.gettrace()
    sys.settrace(check)
    try:
        yield
    finally:
        sys.settrace(previous)
