"""Compare expressions with math-verify, in a process of its own that ends if it takes too long.

math-verify's own limit is a signal, which only the main thread may use.
"""

import atexit
import json
import os
import sys
import threading
from functools import cache, lru_cache
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from typing import Any

from judgekit.grading.final import LONGEST_ANSWER
from judgekit.grading.notation import as_latex

SECONDS = 10.0
_LOCK = threading.Lock()


class Undecided(Exception):
    """The comparison failed, which says nothing about the answer."""


@lru_cache(maxsize=16_384)
def equal(answer: str, reference: str) -> bool:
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
    """One for each process, since a forked one must not share its parent's pipes."""
    command = [sys.executable, "-P", str(Path(__file__).with_name("checker.py"))]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
    checker = Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, text=True, env=environment)
    atexit.register(_end, checker)
    return checker


def _end(checker: Popen[str]) -> None:
    with checker:
        checker.kill()
