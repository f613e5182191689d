"""The program that `symbolic` runs: math-verify, with lines of JSON in and out."""

import json
import os
import re
import sys
import threading
import time
from typing import Any

import math_verify  # type: ignore[import-untyped]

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
    """The limit is on processor time, so that a busy machine gives the same grades."""
    while time.process_time() < deadline:
        if done.wait(0.05):
            return
    print(json.dumps(None), flush=True)
    os._exit(0)


def _compare(answer: str, reference: str) -> bool | str:
    """Whether they are equal, or why that is not known."""
    try:
        wanted, given = _parse(reference, "the reference"), _parse(answer, "the answer")
        return bool(math_verify.verify(wanted, given, timeout_seconds=None, raise_on_error=True))
    except _Unreadable as error:
        return str(error)
    except Exception as error:
        return f"math-verify raised {type(error).__name__}"


def _parse(text: str, role: str) -> Any:
    # The parser works these out as it reads them, before their size can be checked.
    if re.search(r"(?:binom|choose|[Gg]amma).*(?:\d{5}|\^|!)|\d[eE][-+]?\d{5}", text):
        raise _Unreadable(f"{role} is too large to work out")
    text = re.sub(r"(?<![\\a-z])sqrt\(([^()]*)\)", r"\\sqrt{\1}", text)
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


if __name__ == "__main__":
    main()
