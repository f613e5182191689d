"""Read a reference: one answer, a worked solution, or a list."""

import ast
import json
import re
import warnings
from functools import lru_cache
from typing import Any

from judgekit.errors import InputError, quoted
from judgekit.grading.final import LONGEST_ANSWER, TAIL, Final, Found, boxes

# Every group is required, and any one member satisfies its group.
Groups = tuple[tuple[str, ...], ...]

_AFTER_HASHES = re.compile(r"(?:^|\s)####([^\n#]+)\Z")
_QUOTED = re.compile(r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")(?:\s+(?=['"]))?""")
_ARRAY = re.compile(r"array\((\[.*?\])(?:,\s*dtype=\w+)?\)", re.DOTALL)
_NUMERAL = r"-?\d+(?:\.\d+)?"
_BARE_LIST = re.compile(rf"(?<![\d.]){_NUMERAL}(?:(?:,? and |, ?){_NUMERAL})+")
_OUTPUT_LABEL = re.compile(r"(?i)\boutput(?: is)?[\s:*`]*$")
_BRACKETED = re.compile(r"\[(?:[^\[\]]|\[(?:[^\[\]]|\[[^\[\]]*\])*\])*\]")


def groups_of(reference: str) -> Groups:
    """
    >>> groups_of('["a", "b"]'), groups_of('[["a", "b"], "c"]')
    ((('a', 'b'),), (('a', 'b'), ('c',)))
    """
    items = None if is_sequence(reference) else _listed(reference.strip())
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


def is_sequence(reference: str) -> bool:
    """Whether a list is itself the answer, and its items are no alternatives.

    That is so of three or more numbers without quotation marks, and of truth values.

    >>> is_sequence("[3, 8, 1]"), is_sequence('["3", "8", "1"]'), is_sequence("[6, 7]")
    (True, False, False)
    """
    items = _literal(reference) or []
    leaves = _leaves(items)
    if not all(isinstance(leaf, int | float) for leaf in leaves):
        return False
    if all(isinstance(item, list) and len(item) == 1 for item in items):  # Required parts.
        return False
    return len(leaves) > 2 or any(isinstance(leaf, bool) for leaf in leaves)


def compare_lists(final: Final, reference: str) -> tuple[Found, bool] | None:
    """The list that a reply answers with, and whether it is the reference, item for item.

    None unless both are lists of the same kind, so that "Oslo [1, 2]" only cites its sources.
    """
    wanted = _literal(reference)
    is_marked, must_be_a_list = final.marked is not None, is_sequence(reference)
    if not wanted or not (must_be_a_list or _is_flat(wanted)):
        return None
    text = final.passage[: 4 * LONGEST_ANSWER] if is_marked else final.passage[-TAIL // 10 :]
    text = re.sub(r"\\(?:left|right|[,; ])", "", text).replace("\u2212", "-")
    lists = list(_BRACKETED.finditer(text))
    if must_be_a_list and not lists:
        lists = list(_BARE_LIST.finditer(text))
    # In "f([1, 2]) = [2, 1]" the working comes first.
    lists = [found for found in lists if not re.match(r"\)? ?=", text[found.end() :])]
    labelled = [found for found in lists if _OUTPUT_LABEL.search(text[: found.start()][-30:])]
    for found in lists if is_marked else reversed(labelled or lists):
        given = _literal(found[0] if "[" in found[0] else f"[{re.sub(',? and', ',', found[0])}]")
        if given is None or _has_text(given) != _has_text(wanted):
            continue
        rest = text[: found.start()].rpartition("=")[2] if is_marked else text[found.end() :]
        if must_be_a_list or (len(given) > 1 and not re.search(r"\d", rest)):
            return Found(found[0], final.rule if is_marked else "last value"), given == wanted
    return None


@lru_cache(maxsize=16_384)
def _literal(text: str) -> list | None:
    """A list as JSON or Python writes it."""
    if not (text := text.strip()).startswith("["):
        return None
    if re.fullmatch(rf"\[ *{_NUMERAL}(?: +{_NUMERAL})+ *\]", text):  # NumPy prints no commas.
        text = f"[{', '.join(text[1:-1].split())}]"
    try:
        found = json.loads(text)
    except (ValueError, RecursionError):
        try:
            with warnings.catch_warnings(action="ignore"):  # Of LaTeX's backslashes.
                found = ast.literal_eval(text)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return None
    return found if isinstance(found, list) else None


def _leaves(item: Any) -> list[Any]:
    if isinstance(item, list | tuple):
        return [leaf for part in item for leaf in _leaves(part)]
    return [item]


def _is_flat(items: list) -> bool:
    """Whether it has several items, and no inner list."""
    return len(items) > 1 and not any(isinstance(item, list) for item in items)


def _has_text(items: list) -> bool:
    return any(isinstance(leaf, str) for leaf in _leaves(items))
