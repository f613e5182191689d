"""Compare two outputs' answers with each other, and make up one that is wrong."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta
from decimal import Decimal
from itertools import chain, count, islice
from math import ceil

from judgekit.grading import choice, dates, maths, ranges, text
from judgekit.grading.graders import Grade, grade, grader_for
from judgekit.grading.numbers import quantity
from judgekit.grading.references import groups_of
from judgekit.grading.symbolic import Undecided

TEXT_GRADERS = ("contains", "f1")
_CANDIDATES = 50


def same_answer(first: Grade, second: Grade) -> bool | None:
    """Whether `second` keeps the answer of `first`. None if that has none, or nobody can tell.

    >>> same_answer(grade("It is 0.5.", "3"), grade("So 1/2.", "3"))
    True
    """
    if first.outcome == "no answer" or first.answer is None:
        return None
    if second.outcome != first.outcome or second.answer is None:
        return False
    return first.outcome == "right" or _equal(second.answer, first.answer, first.grader)


def gives(found: Grade, wrong: str) -> bool | None:
    """Whether an output's answer is this wrong one. None if nobody can tell."""
    if found.outcome != "wrong" or found.answer is None:
        return False
    if found.grader in TEXT_GRADERS:
        return grade(f"Answer: {found.answer}", wrong, grader="contains").outcome == "right"
    return _equal(found.answer, wrong, found.grader)


def wrong_answer(
    reference: str, grader: str, avoided: Sequence[Grade], others: Iterable[str], seed: int
) -> str:
    """An answer that is graded wrong, and is none of `avoided`, of which the first matter most.

    For free text it is taken from `others`, the references of other questions.

    >>> wrong_answer("18", "math", [grade("19", "18")], [], seed=0)
    '20'
    """
    name = grader_for(reference, grader)
    candidates = _candidates(groups_of(reference)[0][0], name, others, seed)
    wrong = (
        each
        for each in islice(candidates, _CANDIDATES)
        if grade(f"Answer: {each}", reference, grader=name).outcome == "wrong"
    )
    best: tuple[list[bool], str] = ([True] * (len(avoided) + 1), "unknown")
    for each in wrong:
        taken = [bool(gives(found, each)) for found in avoided]
        if not any(taken):
            return each
        if taken < best[0]:
            best = taken, each
    return best[1]


def _equal(answer: str, other: str, grader: str) -> bool | None:
    if grader in TEXT_GRADERS:
        # One reply may say in a sentence what the other says in a word.
        spaced = [f" {' '.join(text.tokens(one))} " for one in (answer, other)]
        shorter, longer = sorted(spaced, key=len)
        return shorter in longer
    if grader == "range":  # Units are ignored, as in grading.
        left, right = quantity(answer), quantity(other)
        return bool(left and right and left.value == right.value)
    try:
        return {"choice": choice, "date": dates, "math": maths}[grader].matches(answer, other)
    except Undecided:
        return None


def _candidates(answer: str, grader: str, others: Iterable[str], seed: int) -> Iterator[str]:
    steps = count(1 + seed % 5)
    if grader == "choice":
        last = max(choice.letters(answer) or "A")
        letters = "ABCDEFGHIJ"[: max(4, ord(last) - ord("A") + 1)]
        return (letters[(seed + step) % len(letters)] for step in range(len(letters)))
    if grader == "date" and (day := dates.whole_date(answer)):
        return (f"{day - timedelta(days=7 * step):%m/%d/%Y}" for step in steps)
    if grader == "range" and (limits := ranges.limits(answer)):
        high, width = limits[1], limits[1] - limits[0] or 1
        values = (high + step * width for step in steps)
        return (f"{Decimal(f'{float(value):.4g}'):f}" for value in values)
    if grader == "math":
        number = quantity(answer, any_word=True)
        whole = ceil(number.value) if number else 0
        return (str(whole + step * max(1, abs(whole) // 20)) for step in steps)
    if (words := text.tokens(answer)) in (["yes"], ["no"]):
        return iter(["no" if words == ["yes"] else "yes"])
    borrowed = (groups_of(other)[0][0] for other in others)
    unlike = (each for each in borrowed if text.tokens(each) not in (["yes"], ["no"], []))
    return chain(islice(unlike, _CANDIDATES - 2), ["unknown", "nobody"])
