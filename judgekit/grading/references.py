"""Read a reference: one answer, a worked solution, or a JSON list."""

import json
import re

from judgekit.errors import InputError, quoted
from judgekit.grading.final import boxes

# Every group is required, and any one member satisfies its group.
Groups = tuple[tuple[str, ...], ...]

_AFTER_HASHES = re.compile(r"(?:^|\s)####([^\n#]+)\Z")


def groups_of(reference: str) -> Groups:
    """
    >>> groups_of('["a", "b"]'), groups_of('[["a", "b"], "c"]')
    ((('a', 'b'),), (('a', 'b'), ('c',)))
    """
    items = _json_list(reference.strip())
    if items is None:
        items = [reference]
    if not any(isinstance(item, list) for item in items):
        items = [items]
    groups = []
    for item in items:
        members = item if isinstance(item, list) else [item]
        if not all(isinstance(member, str) for member in members):
            raise InputError(
                f"The reference {quoted(reference)} may hold only text, numbers and lists of them."
            )
        answers = tuple(filter(None, map(_answer_of, members)))
        if not answers:
            raise InputError(f"The reference {quoted(reference)} is empty or has an empty part.")
        groups.append(answers)
    return tuple(groups)


def _json_list(reference: str) -> list | None:
    if not reference.startswith("["):
        return None
    try:
        return json.loads(reference, parse_int=str, parse_float=str)
    except (ValueError, RecursionError):
        return None  # An interval such as [0, 1), or a title in brackets.


def _answer_of(reference: str) -> str:
    """GSM8K and MATH give a whole solution, with the answer marked."""
    reference = reference.strip()
    if found := _AFTER_HASHES.search(reference):
        return found[1].strip()
    boxed = boxes(reference)
    return boxed[-1][1] if boxed else reference
