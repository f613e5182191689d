"""Read a reference, pick the grader for it, and grade an output with that grader.

A reference is one answer, a worked solution or a list. `grade` shows the whole path from an output
to its grade.
"""

import ast
import json
import re
import warnings
from collections.abc import Callable
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from judgekit.errors import InputError, did_you_mean, listed, quoted, warn
from judgekit.grading import choice, maths, options, text, values
from judgekit.grading.final import LONGEST_ANSWER, TAIL, Final, Found, boxes, final_part
from judgekit.grading.symbolic import Undecided, as_interval
from judgekit.grading.text import Groups
from judgekit.thinking import Own, parts_of

GRADERS: tuple[str, ...] = ("auto", "math", "choice", "range", "date", "contains", "f1")
# The graders under which a reply that is a list is compared with the reference item by item.
_OF_LISTS = ("math", "choice", "contains")
_AFTER_HASHES = re.compile(r"(?:^|\s)####([^\n#]+)\Z")
_QUOTED = re.compile(r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")(?:\s+(?=['"]))?""")
_ARRAY = re.compile(r"array\((\[.*?\])(?:,\s*dtype=\w+)?\)", re.DOTALL)
_NUMERAL = r"-?\d+(?:\.\d+)?"
_BARE_LIST = re.compile(rf"(?<![\d.]){_NUMERAL}(?:(?:,? and |, ?){_NUMERAL})+")
_OUTPUT_LABEL = re.compile(r"(?i)\boutput(?: is)?[\s:*`]*$")
_BRACKETED = re.compile(r"\[(?:[^\[\]]|\[(?:[^\[\]]|\[[^\[\]]*\])*\])*\]")


class Grade(NamedTuple):
    """An output's outcome, the answer that was found in it, and how it was graded."""

    outcome: Literal["right", "wrong", "no answer"]
    answer: str | None
    grader: str
    f1: float | None
    rule: str | None = None  # What found the answer.


class _Grader(NamedTuple):
    """A grader of exact answers: which references it can use, and how it compares with one."""

    needs: str
    accepts: Callable[[str], object]
    matches: Callable[[str, str], bool]


# In the order in which `auto` tries them.
_EXACT = {
    "choice": _Grader("a letter from A to J, or several", options.letters, choice.matches),
    "date": _Grader("a date such as 2024-03-09", values.whole_date, values.same_date),
    "range": _Grader("a range such as 12.3 to 14.5", values.limits, values.is_in_range),
    "math": _Grader("a number or an expression", maths.accepts, maths.matches),
}


def grade(
    output: str,
    reference: str,
    *,
    grader: str = "auto",
    cut_off: bool = False,
    unfinished_counts: bool = False,
    question: str = "",
    thinking: Own = (),
) -> Grade:
    """Grade one output. `cut_off` says that it stopped at a token limit.

    A reply that breaks off before a marked answer has none, unless `unfinished_counts`. The
    `question` may list options, and `thinking` is the user's own marker.

    >>> grade("That makes **18** after 2 days.", "18")
    Grade(outcome='right', answer='18', grader='math', f1=None, rule='bold')
    """
    name, groups = _prepare(reference, grader)
    final = final_part(parts_of(output, thinking), cut_off, unfinished_counts, question)
    if final and grader == "auto" and name == "contains":
        name = _settled_by_the_reply(groups, final, question)
    lists = compare_lists(final, reference) if final and name in _OF_LISTS else None
    if name in _EXACT:
        if lists and (lists[1] or name == "math"):
            found, is_same = lists
            return Grade("right" if is_same else "wrong", found.answer, name, None, found.rule)
        return _grade_exact(name, final and _find(name, final, groups[0], question), groups[0])
    answer, contained, f1 = text.compare(final, groups) if final else (None, False, 0.0)
    if answer is None:  # Leaving out its F1 would flatter the methods that give no answer.
        return Grade("no answer", None, name, 0.0)
    if lists:
        contained = lists[1]
    right = contained if name == "contains" else f1 >= text.LEAST_F1
    return Grade("right" if right else "wrong", answer, name, f1, final and final.rule)


def grader_for(reference: str, grader: str) -> str:
    """The grader that `grade` would use. Raises if it cannot use this reference."""
    return _prepare(reference, grader)[0]


def _find(name: str, final: Final, references: tuple[str, ...], question: str) -> Found | None:
    """The answer in a reply, of the kind that the named grader compares."""
    if name == "choice":
        return choice.find(final, references[0], question)
    if name == "math":
        return maths.find(final, references)
    return values.find_date(final) if name == "date" else values.find_number(final, references)


def _grade_exact(name: str, found: Found | None, references: tuple[str, ...]) -> Grade:
    """An answer is right if it matches any of the references, which are alternatives."""
    if found is None:
        return Grade("no answer", None, name, None)
    (answer, rule), cause = found, None
    for reference in references:
        try:
            if _EXACT[name].matches(answer, reference):
                return Grade("right", answer, name, None, rule)
        except Undecided as error:
            cause = error
    if cause is None:
        return Grade("wrong", answer, name, None, rule)
    # The message names no answer, so that Python shows it once and not for every row.
    warn([f"A maths answer could not be checked ({cause}). It is graded 'no answer'."])
    return Grade("no answer", answer, name, None, rule)


@lru_cache(maxsize=16_384)  # A study repeats each reference for every method and seed.
def _prepare(reference: str, grader: str) -> tuple[str, Groups]:
    """The grader's name and the reference's answers. Raises if the two do not fit each other."""
    if grader not in GRADERS:
        raise InputError(
            f"There is no grader {quoted(grader)}.{did_you_mean(str(grader), GRADERS)}"
            f" The graders are {listed(GRADERS)}."
        )
    groups = groups_of(reference)
    name = _pick(groups) if grader == "auto" else grader
    if name in _EXACT and len(groups) > 1:
        raise InputError(
            f"The reference {quoted(reference)} has several required parts, which the"
            f" {quoted(name)} grader cannot check. Use 'contains' or 'f1'."
        )
    needs, accepts = _EXACT[name][:2] if name in _EXACT else ("a word or a number", text.tokens)
    for group in groups:
        for one in group:
            if not (accepts(one) or (name == "math" and is_sequence(one))):
                raise InputError(
                    f"The {quoted(name)} grader needs {needs} as its reference, not {quoted(one)}."
                )
    if name == "math" and len(groups[0]) == 2 and as_interval(reference):
        groups = ((reference, *groups[0]),)  # [0, 1] is also a closed interval.
    if name == "choice" and len(groups[0]) > 1 and all(map(options.letter, groups[0])):
        groups = ((", ".join(groups[0]), *groups[0]),)  # Naming all the right options is right.
    return name, groups


def _pick(groups: Groups) -> str:
    """The grader that `auto` takes: the first whose form every alternative has."""
    if len(groups) == 1:
        for name, grader in _EXACT.items():
            fits = {"math": maths.is_maths, "choice": options.is_choice}.get(name, grader.accepts)
            if all(fits(one) and grader.accepts(one) for one in groups[0]):
                return name
    return "contains"


def _settled_by_the_reply(groups: Groups, final: Final, question: str) -> str:
    """The grader for a reference that looks like text, but may be letters (`AC`) or maths (`n`)."""
    if len(groups) == 1 and len(groups[0]) == 1:
        if options.is_answered_in_letters(groups[0][0], final, question):
            return "choice"
        if maths.is_answered_in_maths(groups[0][0], final):
            return "math"
    return "contains"


def groups_of(reference: str) -> Groups:
    """A reference's answers, in groups that are all required.

    A flat list is one group of alternatives. In a list with an inner list, each item is a group.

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
    """The items of a reference that is a list, or an object of SQuAD's or TriviaQA's."""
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
    """Read a list or an object as pandas saves it. NumPy's arrays have no commas.

    Text that only looks like one, such as [0, 1) or a title in brackets, gives None.
    """
    if "'" not in reference:
        return None
    text = _QUOTED.sub(lambda one: one[1] if one[0] == one[1] else f"{one[1]},", reference)
    try:
        as_json = json.dumps(ast.literal_eval(_ARRAY.sub(r"\1", text)))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None
    return json.loads(as_json, parse_int=str, parse_float=str)


def _answer_of(reference: str) -> str:
    """The marked answer of a worked solution, as in GSM8K and MATH, or else the whole text."""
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
