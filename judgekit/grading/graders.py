"""Pick a grader for a reference, and run it."""

from collections.abc import Callable
from functools import lru_cache
from typing import Literal, NamedTuple

from judgekit.errors import InputError, did_you_mean, listed, quoted, warn
from judgekit.grading import choice, dates, maths, ranges, text
from judgekit.grading.final import Final, Found, final_part
from judgekit.grading.intervals import as_interval
from judgekit.grading.references import Groups, compare_lists, groups_of, is_sequence
from judgekit.grading.symbolic import Undecided
from judgekit.thinking import Own, parts_of

GRADERS: tuple[str, ...] = ("auto", "math", "choice", "range", "date", "contains", "f1")


class Grade(NamedTuple):
    outcome: Literal["right", "wrong", "no answer"]
    answer: str | None
    grader: str
    f1: float | None
    rule: str | None = None  # What found the answer.


class _Grader(NamedTuple):
    needs: str
    accepts: Callable[[str], object]
    matches: Callable[[str, str], bool]


# In the order in which `auto` tries them.
_EXACT = {
    "choice": _Grader("a letter from A to J, or several", choice.letters, choice.matches),
    "date": _Grader("a date such as 2024-03-09", dates.whole_date, dates.matches),
    "range": _Grader("a range such as 12.3 to 14.5", ranges.limits, ranges.matches),
    "math": _Grader("a number or an expression", maths.accepts, maths.matches),
}
_OF_LISTS = ("math", "choice", "contains")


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
    if name == "choice":
        return choice.find(final, references[0], question)
    if name == "math":
        return maths.find(final, references)
    return dates.find(final) if name == "date" else ranges.find(final, references)


def _grade_exact(name: str, found: Found | None, references: tuple[str, ...]) -> Grade:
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
    if name == "choice" and len(groups[0]) > 1 and all(map(choice.letter, groups[0])):
        groups = ((", ".join(groups[0]), *groups[0]),)  # Naming all the right options is right.
    return name, groups


def _pick(groups: Groups) -> str:
    if len(groups) == 1:
        for name, grader in _EXACT.items():
            fits = {"math": maths.is_maths, "choice": choice.is_choice}.get(name, grader.accepts)
            if all(fits(one) and grader.accepts(one) for one in groups[0]):
                return name
    return "contains"


def _settled_by_the_reply(groups: Groups, final: Final, question: str) -> str:
    """The grader for a reference that is text by its form, but may be letters (`AC`) or maths (`n`)."""
    if len(groups) == 1 and len(groups[0]) == 1:
        if choice.is_answered_in_letters(groups[0][0], final, question):
            return "choice"
        if maths.is_answered_in_maths(groups[0][0], final):
            return "math"
    return "contains"
