"""Read a reference: one answer, a worked solution, or a list."""

import ast
import json
import re
from typing import Any

from judgekit.errors import InputError, quoted
from judgekit.grading.final import boxes

# Every group is required, and any one member satisfies its group.
Groups = tuple[tuple[str, ...], ...]

_AFTER_HASHES = re.compile(r"(?:^|\s)####([^\n#]+)\Z")
_QUOTED = re.compile(r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")(?:\s+(?=['"]))?""")
_ARRAY = re.compile(r"array\((\[.*?\])(?:,\s*dtype=\w+)?\)", re.DOTALL)


def groups_of(reference: str) -> Groups:
    """
    >>> groups_of('["a", "b"]'), groups_of('[["a", "b"], "c"]')
    ((('a', 'b'),), (('a', 'b'), ('c',)))
    """
    items = _listed(reference.strip())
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


def _listed(reference: str) -> list | None:
    """A list, or the answers in an object of SQuAD's or TriviaQA's."""
    if not reference.startswith(("[", '{"', "{'")):
        return None
    try:
        found = json.loads(reference, parse_int=str, parse_float=str)
        if isinstance(found, list):
            return found
    except (ValueError, RecursionError):
        found = _as_python_prints_it(reference)
    if isinstance(found, dict) and "answer_start" in found:
        found = [found["text"]] if isinstance(found.get("text"), str) else found.get("text")
    elif isinstance(found, dict) and isinstance(found.get("aliases"), list):
        found = [found.get("value"), *found["aliases"]]
    return found if isinstance(found, list) and _holds_only_words(found) else None


def _holds_only_words(item: Any) -> bool:
    if isinstance(item, list):
        return bool(item) and all(map(_holds_only_words, item))
    return isinstance(item, str) and any(map(str.isalnum, item))


def _as_python_prints_it(reference: str) -> Any:
    """pandas saves lists so, and arrays with no commas. None for [0, 1) or a title in brackets."""
    if "'" not in reference:
        return None
    text = _QUOTED.sub(lambda one: one[1] if one[0] == one[1] else f"{one[1]},", reference)
    try:
        as_json = json.dumps(ast.literal_eval(_ARRAY.sub(r"\1", text)))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None
    return json.loads(as_json, parse_int=str, parse_float=str)


def _answer_of(reference: str) -> str:
    """GSM8K and MATH give a whole solution, with the answer marked."""
    reference = reference.strip()
    if found := _AFTER_HASHES.search(reference):
        return found[1].strip()
    boxed = boxes(reference)
    return boxed[-1][1] if boxed else reference
