"""Read a grade, or a choice between two outputs, from a word or from the reply to a user's prompt.

Every function returns a value from 0 to 1, or None if that is in doubt. `words` does the same for
binary verdicts.
"""

import re

from judgekit.judges.words import unanimous
from judgekit.ratings import Scale

_NUMBER = r"[-+]?\d+(?:\.\d+)?"
_GRADE = re.compile(
    rf"(?P<grade>{_NUMBER})(?: ?(?:/|out of) ?(?P<top>{_NUMBER}))?(?: (?:points?|stars?))?"
)
_CHOICE = re.compile(r"(?:(?:output|response|answer|assistant|model)[ _]?)?\(?([ab])\)?")
# MT-Bench writes a tie as [[C]], and Arena-Hard compares the two, as in [[A>>B]].
_CHOICES = dict.fromkeys(("a", "a>b", "a>>b"), 1.0) | dict.fromkeys(("b", "b>a", "b>>a"), 0.0)
_CHOICES |= dict.fromkeys(("tie", "a tie", "draw", "equal", "a=b"), 0.5)
_MARKED_TIE = "[[c]]"

_MARKUP = re.compile(r"\\(?:text\w*|math\w+)\b|\\[()\[\]]|^\s*```\w*|[*#$`\"'\u201c\u201d]", re.M)
# "Answer" and "result" are absent, because they often head the answer to the question itself.
_HEADING = r"(?:grade|score|rating|verdict|choice|winner|preference|decision|judge?ment)"
# A value counts only if its clause ends with it, so "3 or 4" and "3, maybe 4" give no grade.
_NO_OTHER_NUMBER = r"(?!\D{0,12}\d)"
_END_OF_CLAUSE = (
    rf"[.,;!:]?(?:$|\}})|[.!:] |(?:[,;] | [-\u2013\u2014] | \(){_NO_OTHER_NUMBER}| is better"
)
_AFTER_A_HEADING = rf"(?: \([^()\n]*\))?(?: ?[:=]| is:?| of)\s*([^\n]{{0,80}}?)(?={_END_OF_CLAUSE})"
_MARKED = rf"\[\[([^\[\]\n]+)\]\]|\[result\]:?\s*([^\n]+)$|<{_HEADING}>([^<]+)</"
# The places where a reply gives its rating, with the surest first.
_PLACES = [
    re.compile(pattern, re.M)
    for pattern in (
        rf"{_MARKED}|\b(?:final|overall|total) {_HEADING}{_AFTER_A_HEADING}",
        rf"(?:^[^\w\n]*(?:\d\. )?|[.!?,{{] ?)(?:(?:the|my) )?{_HEADING}{_AFTER_A_HEADING}",
        r"\\boxed\{+([^{}]+)\}+\.?\Z",
    )
]


def level_named(text: str, scale: Scale) -> float | None:
    """The value of a text that is a grade or a choice, and nothing else.

    A grade may be fractional. One that lies outside the scale, or is out of another top, has none.

    >>> grades = Scale.named("1-5")
    >>> [level_named(text, grades) for text in ("4.5", "4/5", "4/10", "6")]
    [0.875, 0.75, None, None]
    >>> level_named("Output B", Scale.named("pairwise"))
    0.0
    """
    plain = " ".join(text.casefold().split()).strip(" .![]")
    if scale.is_pairwise:
        side = _CHOICE.fullmatch(plain)
        return _CHOICES.get(side[1] if side else re.sub(r" ?([>=]) ?", r"\1", plain))
    found = _GRADE.fullmatch(plain.strip("()"))
    if not found or float(found["top"] or scale.best.name) != float(scale.best.name):
        return None
    value = scale.value_of(float(found["grade"]))
    return value if 0 <= value <= 1 else None


def read_level(answer: str, scale: Scale) -> float | None:
    """The rating that a reply marks, gives under a heading, or has alone on its first or last line.

    >>> grades = Scale.named("1-5")
    >>> read_level("Step 2 has 3 errors.\\n**Score:** 2/5", grades)
    0.25
    >>> read_level("Score: 3 or 4", grades) is None
    True
    """
    text = _MARKUP.sub("", answer).casefold().strip()
    text = re.sub(r"[ \t\r]+$", "", text, flags=re.M)
    if scale.is_pairwise:
        text = text.replace(_MARKED_TIE, "[[tie]]")
    for place in _PLACES:
        if stated := [next(filter(None, found.groups()), "") for found in place.finditer(text)]:
            return unanimous({level_named(one, scale) for one in stated})
    lines = text.splitlines()
    return unanimous({level_named(line, scale) for line in lines[:1] + lines[-1:]} - {None})


def read_level_by_pattern(answer: str, pattern: str, scale: Scale) -> float | None:
    """The rating on which all of a pattern's matches agree.

    A match speaks by its group `a`, `b` or `tie`, or else by being a grade or a choice.

    >>> read_level_by_pattern("The 2nd.", "(?P<a>1st)|(?P<b>2nd)", Scale.named("pairwise"))
    0.0
    """
    found = set()
    for match in re.finditer(pattern, answer, re.M):
        named = {name for name, part in match.groupdict().items() if part is not None}
        texts = named & {level.name for level in scale.levels}
        for text in texts or [next(filter(None, match.groups()), match[0])]:
            found.add(level_named(_MARKUP.sub("", text), scale))
    return unanimous(found)
