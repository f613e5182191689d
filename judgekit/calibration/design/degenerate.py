"""Which outputs are loops, empty, or thoughts that never end."""

from collections import Counter, defaultdict

import pandas as pd

from judgekit.degeneracy import (
    EMPTY,
    KINDS,
    MAX_READ,
    UNFINISHED,
    Group,
    opened_in_the_prompt,
    text_state,
)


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
