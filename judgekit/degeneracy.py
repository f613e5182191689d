"""Outputs that are no proper reply: loops, empty replies, and thoughts that never end."""

import string
import zlib
from collections import Counter, defaultdict
from collections.abc import Mapping

import pandas as pd

from judgekit.thinking import Parts, parts_of

LOOP, EMPTY, UNFINISHED = KINDS = ("loop", "empty", "unfinished_thought")

Group = tuple[str | None, str]

# For an audit of tables, reading more texts would take longer than all else. A study has no limit.
MAX_READ = 200_000
_LEAST_CLOSED = 0.04  # Fewer are stray markers.
REPEATS = 4
SHORTEST_LOOP = 150  # Characters.
# Prose and mathematics compress to a third or more, and a loop with small variations to far less.
_WINDOW, _LEAST_RATIO = 1500, 0.2
_NO_WORDS = (string.punctuation + string.whitespace).encode()
_PROBE, _LONGEST_PERIOD = 30, 4000


def degeneracy(text: str, parts: Parts) -> str | None:
    """One of `KINDS`, or None."""
    if ends_in_a_loop(text):
        return LOOP
    if parts.state == "open":
        return UNFINISHED
    return None if any(parts.passages) else EMPTY


def text_state(text: str) -> str:
    """All that an audit needs of a text: its kind, its thought's state, and if it ends in a box."""
    parts = parts_of(text)
    is_marked = parts.state == "none" and "\\boxed" in text[-200:]
    return f"{degeneracy(text, parts) or ''}:{parts.state}:{'marked' if is_marked else ''}"


def ends_in_a_loop(text: str) -> bool:
    """
    >>> ends_in_a_loop("So" + " and then it is 4," * 12 + " and th"), ends_in_a_loop("4, 4, 4, 4")
    (True, False)
    """
    if len(text) < SHORTEST_LOOP:
        return False
    probe, end = text[-_PROBE:], len(text) - 1
    # The probe may also recur within one period, so a few of its earlier places are tried.
    for _ in range(8):
        if (at := text.rfind(probe, max(end - _LONGEST_PERIOD, 0), end)) < 0:
            break
        period, end = len(text) - _PROBE - at, at + _PROBE - 1
        span = max(REPEATS * period, SHORTEST_LOOP)
        if span <= len(text) and text[-span:-period] == text[period - span :]:
            return True
    if len(text) < _WINDOW:
        return False
    tail = text[-_WINDOW:].encode(errors="replace")
    if len(tail.translate(None, _NO_WORDS)) < _WINDOW / 20:  # Nothing but signs and spaces.
        return True
    return len(zlib.compress(tail, 1, wbits=12)) < _LEAST_RATIO * len(tail)


def opened_in_the_prompt(states: Mapping[Group, Counter[str]]) -> set[Group]:
    """The groups of one file whose prompts opened a thought.

    A group is a model and a method, with its outputs counted by `Parts.state`, and under
    "marked" those with no marker that name an answer. What one method shows holds for the model's
    others, whose thoughts may never end, unless they answer outright, as a control does.
    """

    def closes(counts: Counter[str]) -> bool:
        total = counts.total() - counts["marked"]
        return counts["unopened"] >= max(_LEAST_CLOSED * total, counts["closed"], 1)

    models = {model for (model, _), counts in states.items() if closes(counts)}
    return {
        group
        for group, counts in states.items()
        if group[0] in models and (closes(counts) or 2 * counts["marked"] <= counts["none"])
    }


def degenerate_kinds(outputs: pd.DataFrame) -> pd.Series | None:
    """As given, or else from the texts. None where those were not all read."""
    if "degenerate" in outputs:
        return outputs["degenerate"]
    if "output" not in outputs or len(outputs) > MAX_READ:
        return None
    read = outputs["text_state"] if "text_state" in outputs else map(text_state, outputs["output"])
    models = outputs["model"].tolist() if "model" in outputs else [None] * len(outputs)
    groups = list(zip(models, outputs["method"].tolist(), strict=True))
    states, found = defaultdict[Group, Counter[str]](Counter), []
    for group, one, length in zip(groups, read, outputs["length"], strict=True):
        kind, state, marked = one.split(":")
        states[group][state] += 1
        states[group]["marked"] += bool(marked)
        found.append((kind, state, length))
    opened = opened_in_the_prompt(states)

    def kind_of(group: Group, kind: str, state: str, length: float) -> str | None:
        if kind == EMPTY and state == "none" and length:  # Its text was only left out of the table.
            return None
        return kind or (UNFINISHED if group in opened and state == "none" else None)

    kinds = [kind_of(group, *one) for group, one in zip(groups, found, strict=True)]
    return pd.Series(pd.Categorical(kinds, KINDS))
