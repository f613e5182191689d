"""The lettered options in a question's text."""

import re
from functools import lru_cache
from string import ascii_uppercase

from judgekit.grading.final import TAIL
from judgekit.grading.numbers import tidy

_LABEL = re.compile(r"(?:(?<!\S)|(?<=\\textbf\{))(?:\(([A-J])\)|([A-J])[).:\uff0e\u3001])")


@lru_cache(maxsize=4096)
def options_in(question: str) -> dict[str, str]:
    """The last run of labels from A on, with their texts as `plain` gives them.

    >>> options_in("Which? A. Oslo B. Bergen C. $2$")
    {'A': 'oslo', 'B': 'bergen', 'C': '2'}
    """
    text, run, best = question[-TAIL:], list[re.Match[str]](), list[re.Match[str]]()
    labels = list(_LABEL.finditer(text))
    # Where options have a line each, "than Lake A." within one is no label.
    on_lines = [
        label for label in labels if "\n" in text[max(label.start() - 3, 0) : label.start()]
    ]
    for label in on_lines if len(on_lines) > 2 else labels:
        letter = label[1] or label[2]
        if letter == "A" and (len(run) != 1 or text[label.start() - 1] == "\n"):
            run = [label]
        elif run and letter == ascii_uppercase[len(run)]:
            best = run = [*run, label]
    ends = [label.start() for label in best[1:]] + [len(text)]
    texts = (text[label.end() : end].strip() for label, end in zip(best, ends, strict=False))
    return dict(
        zip(ascii_uppercase, (plain(one.partition("\n")[0]) for one in texts), strict=False)
    )


def plain(text: str) -> str:
    spaced = re.sub(r"\\[()\[\]]|\\left|\\right|[$*\"]", "", tidy(text)).replace("dfrac", "frac")
    return re.sub(r"^(?:the|an?) ", "", spaced.casefold().strip(" .,;:!"))


def option_named(text: str, options: dict[str, str]) -> str | None:
    """The letter of the one option whose text this is, or that it alone holds."""
    given = plain(text)
    same = [key for key, own in options.items() if own.replace(" ", "") == given.replace(" ", "")]
    if same or not given:
        return same[0] if len(same) == 1 and given else None
    held = {
        key: own
        for key, own in options.items()
        if own
        and own in given
        and re.search(rf"(?<![\w.\-/^{{]){re.escape(own)}(?![\w/^}}]|[.,]\d)", given)
    }
    # "Acute renal failure" also holds the option "renal failure".
    whole = [key for key, own in held.items() if sum(own in other for other in held.values()) == 1]
    is_denied = whole and re.search(rf"\bnot (?:\w+ )?{re.escape(held[whole[0]])}", given)
    return whole[0] if len(whole) == 1 and not is_denied else None
