"""Compare two outputs' answers with each other, and make up an answer that is wrong.

Perturbed runs need both: they put a wrong answer into a trace, and see whether the reply follows.
"""

from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta
from decimal import Decimal
from itertools import chain, count, islice
from math import ceil

from judgekit.grading import choice, maths, options, text, values
from judgekit.grading.graders import Grade, grade, grader_for, groups_of
from judgekit.grading.symbolic import Undecided
from judgekit.grading.values import quantity

TEXT_GRADERS = ("contains", "f1")
_CANDIDATES = 50


def same_answer(first: Grade, second: Grade) -> bool | None:
    """Whether two outputs give the same answer.

    None if the first has no answer, or if the two cannot be compared.

    >>> same_answer(grade("It is 0.5.", "3"), grade("So 1/2.", "3"))
    True
    """
    if first.outcome == "no answer" or first.answer is None:
        return None
    if second.outcome != first.outcome or second.answer is None:
        return False
    return first.outcome == "right" or _equal(second.answer, first.answer, first.grader)


def gives(found: Grade, wrong: str) -> bool | None:
    """Whether an output's answer is this wrong one. None if the two cannot be compared."""
    if found.outcome != "wrong" or found.answer is None:
        return False
    if found.grader in TEXT_GRADERS:
        return grade(f"Answer: {found.answer}", wrong, grader="contains").outcome == "right"
    return _equal(found.answer, wrong, found.grader)


def wrong_answer(
    reference: str, grader: str, avoided: Sequence[Grade], others: Iterable[str], seed: int
) -> str:
    """Make up an answer that is graded wrong, and that differs from the answers in `avoided`.

    If it cannot differ from them all, the earlier ones matter most. For free text it is taken from
    `others`, the references of other questions.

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
    """Whether two answers are the same by a grader's rule. None if they cannot be compared."""
    if grader in TEXT_GRADERS:
        # One reply may say in a sentence what the other says in a word.
        spaced = [f" {' '.join(text.tokens(one))} " for one in (answer, other)]
        shorter, longer = sorted(spaced, key=len)
        return shorter in longer
    if grader == "range":  # Units are ignored, as in grading.
        left, right = quantity(answer), quantity(other)
        return bool(left and right and left.value == right.value)
    if grader == "choice":
        return choice.matches(answer, other)
    if grader == "date":
        return values.same_date(answer, other)
    try:
        return maths.matches(answer, other)
    except Undecided:
        return None


def _candidates(answer: str, grader: str, others: Iterable[str], seed: int) -> Iterator[str]:
    """Answers of the same kind as the right one, most of which are wrong."""
    steps = count(1 + seed % 5)
    if grader == "choice":
        last = max(options.letters(answer) or "A")
        letters = "ABCDEFGHIJ"[: max(4, ord(last) - ord("A") + 1)]
        return (letters[(seed + step) % len(letters)] for step in range(len(letters)))
    if grader == "date" and (day := values.whole_date(answer)):
        return (f"{day - timedelta(days=7 * step):%m/%d/%Y}" for step in steps)
    if grader == "range" and (limits := values.limits(answer)):
        high, width = limits[1], limits[1] - limits[0] or 1
        beyond = (high + step * width for step in steps)
        return (f"{Decimal(f'{float(value):.4g}'):f}" for value in beyond)
    if grader == "math":
        number = quantity(answer, any_word=True)
        whole = ceil(number.value) if number else 0
        return (str(whole + step * max(1, abs(whole) // 20)) for step in steps)
    if (words := text.tokens(answer)) in (["yes"], ["no"]):
        return iter(["no" if words == ["yes"] else "yes"])
    borrowed = (groups_of(other)[0][0] for other in others)
    unlike = (each for each in borrowed if text.tokens(each) not in (["yes"], ["no"], []))
    return chain(islice(unlike, _CANDIDATES - 2), ["unknown", "nobody"])
