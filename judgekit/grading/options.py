"""The parts of a multiple-choice question: its lettered options, and the letters that name them.

`choice.py` uses these to find which option a reply chooses.
"""

import re
from functools import lru_cache
from string import ascii_uppercase

from judgekit.grading.final import TAIL, Final
from judgekit.grading.values import tidy

# The label of an option in a question: "A.", "A)" or "(A)".
_LABEL = re.compile(r"(?:(?<!\S)|(?<=\\textbf\{))(?:\(([A-J])\)|([A-J])[).:\uff0e\u3001])")
# Turns the full-width letters and signs of Chinese and Japanese text into ASCII.
TO_ASCII = str.maketrans({chr(code): chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)})
_ALONE = re.compile(r"[$(\[\"{ ]{0,3}([A-Ja-j])[$)\]\"}.:!\u3002 ]{0,4}")
_SMALL_LABEL = re.compile(
    r"(?i:(?:option|choice) )?(?:\(([a-j])\)|([a-j])(?:[.):]| -(?= \d+$)))(?: (?=\S)|(?=\d))"
)
_SMALL_NAMED = re.compile(r"(?i:option|choice) \(?([b-hj]|a(?! [a-z]))\b")
# Several letters: "A, C", "(A) and (C)" or "AC".
_AND = r"(?:,? (?:and|und|et|y|e|и) | ?[,;&+/\u3001和与] ?| )"
_ONE_OF_A_SET = r"(?:(?i:options?|choices?) )?[(\[]?[A-J]\b[)\]]?"
SEVERAL_LETTERS = re.compile(
    rf"(?<![A-Za-z\d'])(?:{_ONE_OF_A_SET}(?:(?:{_AND}|(?<=\))){_ONE_OF_A_SET})+|[A-J]{{2,10}}\b)"
    r"(?<!, [AI](?= [a-z]))",
    re.A,
)


@lru_cache(maxsize=4096)
def options_in(question: str) -> dict[str, str]:
    """A question's options by letter, with their texts as `plain` gives them.

    They are the last run of labels from A on, since any before it belong to examples.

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
    """An option's text without markup, capitals or a leading article, for comparing."""
    spaced = re.sub(r"\\[()\[\]]|\\left|\\right|[$*\"]", "", tidy(text)).replace("dfrac", "frac")
    return re.sub(r"^(?:the|an?) ", "", spaced.casefold().strip(" .,;:!"))


def option_named(text: str, options: dict[str, str]) -> str | None:
    """The letter of the option that a text equals, or else of the only one that it mentions."""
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


def letter(text: str) -> str | None:
    """The capital letter of a text that is one option's letter and nothing else, such as "(b)"."""
    found = _ALONE.fullmatch(tidy(text[:100]).translate(TO_ASCII))
    return found[1].upper() if found else None


def letters(text: str) -> frozenset[str]:
    """The letters of a text that is nothing else, however they are joined.

    >>> sorted(letters("D and B")), sorted(letters("AC")), sorted(letters("A or C"))
    (['B', 'D'], ['A', 'C'], [])
    """
    if alone := letter(text):
        return frozenset(alone)
    text = re.sub("[\"']", "", without_markup(text[:100])).strip("[]. !\u3002")
    if re.fullmatch(r"[a-j](?:, ?[a-j])+", text):
        text = text.upper()
    found = re.findall(r"[A-J](?![a-z])", text) if SEVERAL_LETTERS.fullmatch(text) else []
    # Letters that run together are options only in order, unlike those of BAD or CIA.
    is_a_word = text.isalpha() and found != sorted(found)
    return frozenset() if is_a_word or len(set(found)) < len(found) else frozenset(found)


def is_choice(reference: str) -> bool:
    """Whether `auto` should read this as options' letters. `ABC` and `A&E` may be names."""
    is_set_apart = re.search(r"[,;\u3001\uff0c)]| and |^[A-J](?: [A-J])+$", reference)
    return bool(letter(reference) or (is_set_apart and letters(reference)))


def is_answered_in_letters(reference: str, final: Final, question: str) -> bool:
    """Whether the question or the reply shows that a reference such as `AC` names options."""
    if not (wanted := letters(reference)):
        return False
    return wanted <= options_in(question).keys() or bool(letters(final.marked or final.passage))


def small_letter(text: str, options: dict[str, str]) -> str | None:
    """The letter of "c. 12" or "option c".

    "(a) 12 and (b) 5" answers in parts, and names no option. If "c. 1900" is the whole text of
    an option, it names that one.
    """
    if label := _SMALL_LABEL.match(text):
        rest, name = text[label.end() :], (label[1] or label[2]).upper()
        has_parts = re.search(r"(?<!\w)\(?[a-j]\) |\(ii\)|[,;] [a-j]\. ", rest)
        if own := [key for key in options if options[key] == plain(text)]:
            return own[0]
        return None if has_parts or option_named(rest, options) not in (None, name) else name
    named = _SMALL_NAMED.match(text)
    return named[1].upper() if named else None


def without_markup(text: str) -> str:
    text = re.sub(r"\\(?:boxed|textbf|mathbf|text|[()\[\]])|[{}]", "", text)
    return tidy(text).translate(TO_ASCII)
