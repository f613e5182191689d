"""Find the labelled texts that a prompt quotes, wholly or in part, however it lays them out."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

RUN = 8  # Words in a row.
ENOUGH_RUNS = 5  # As in an excerpt of twelve words.
COMMON_FROM = 3  # A run that the answers to so many questions share is a stock phrase.

_WORD = re.compile(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+")


class Labelled(NamedTuple):
    key: int
    question: str
    output: str
    is_tune: bool


def quoted_outputs(prompts: Mapping[str, str], texts: Sequence[Labelled]) -> set[tuple[str, int]]:
    """Pairs of a prompt's name and an output's key.

    >>> texts = [Labelled(1, "Who runs it?", "Ann.", False), Labelled(2, "Whose?", "Ann.", False)]
    >>> quoted_outputs({"j": "Q: Who runs it?\\nA: Ann\\nThat is invalid."}, texts)
    {('j', 1)}
    """
    found: set[tuple[str, int]] = set()
    spelled = {text: _spelled(text.output) for text in texts} if prompts else {}
    runs = {text: _runs(words) for text, words in spelled.items()}
    for name, written in prompts.items():
        prompt = _spelled(written)
        in_prompt = _runs(prompt)
        shared = {text: own & in_prompt for text, own in runs.items()}
        askers = {(run, text.question or text.key) for text, own in shared.items() for run in own}
        stock = {run for run, n in Counter(run for run, _ in askers).items() if n >= COMMON_FROM}
        # What a test output has in common with a quoted tune output was not taken from it.
        of_tune = {run for text, own in shared.items() if text.is_tune for run in own}
        for text, own in shared.items():
            if size := len(runs[text]):
                own = own if text.is_tune else own - of_tune
                is_quoted = len(own) == size or len(own - stock) >= min(ENOUGH_RUNS, size / 2)
            else:  # So short a text could stand in any prompt, unless its question does too.
                parts = spelled[text], _spelled(text.question)
                is_quoted = all(part.strip() and part in prompt for part in parts)
            if is_quoted:
                found.add((name, text.key))
    return found


def _spelled(text: str) -> str:
    """Its words, with a space around each. A prompt may hold a text as JSON does."""
    plain = re.sub(r"\\+[nt]", " ", text)
    return f" {' '.join(_WORD.findall(plain.casefold()))} "


def _runs(spelled: str) -> set[str]:
    words = spelled.split()
    return {" ".join(words[at : at + RUN]) for at in range(len(words) - RUN + 1)}
