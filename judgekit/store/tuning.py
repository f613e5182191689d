"""The labels on which judges may be tuned, and the labelled texts that prompts could quote."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from judgekit.store.database import Database, value
from judgekit.store.outputs import AUDITED

# Once an output has been tuned on, no later import or label makes it a test again.
TUNE = "SELECT output FROM tuning"
_LABELLED = f"""SELECT key FROM outputs WHERE {AUDITED}
    AND key IN (SELECT output FROM current_labels WHERE label IS NOT NULL)"""
FOR_TRYING = f"{_LABELLED} AND (key IN ({TUNE}) OR NOT EXISTS ({_LABELLED} AND key IN ({TUNE})))"


def counts(db: Database) -> tuple[int, int]:
    """How many outputs are labelled, and how many of those are for tuning."""
    among_tune = f"{_LABELLED} AND key IN ({TUNE})"
    labelled, tune = (value(db, f"SELECT count(*) FROM ({x})") for x in (_LABELLED, among_tune))
    return labelled, tune


def labelled_outputs(db: Database) -> pd.DataFrame:
    """Each labelled output's `key`, `is_tune` and `stratum` (its method if it was not drawn)."""
    return pd.read_sql(
        f"""SELECT key, key IN ({TUNE}) AS is_tune, coalesce(stratum, method) AS stratum
        FROM outputs LEFT JOIN frame ON frame.output = key
        WHERE key IN ({_LABELLED}) ORDER BY id""",
        db,
        dtype={"is_tune": bool},
    )


def set_apart(db: Database, outputs: Iterable[int]) -> None:
    """Mark outputs as being for tuning, for good."""
    db.executemany("INSERT OR IGNORE INTO tuning VALUES (?)", zip(outputs))


def in_prompt_sql(db: Database) -> str:
    """SQL for a verdict: 1 if its judge's prompt quotes its output, and that has a label."""
    # An entailment model reads no prompt.
    sql = "SELECT name, system_prompt FROM verdict_sets WHERE json_extract(settings, ?) <> 'nli'"
    prompts = dict(db.execute(sql, ["$.provider"]))
    texts = db.execute(
        f"""SELECT key, coalesce((SELECT text FROM texts WHERE texts.key = question_key), ''),
            coalesce(output, ''), key IN ({TUNE}) FROM outputs WHERE key IN ({_LABELLED})"""
    )
    if not (quoted := quoted_outputs(prompts, list(map(LabelledText._make, texts)))):
        return "in_prompt"
    db.create_function("is_quoted", 2, lambda *verdict: verdict in quoted)
    return "iif(is_quoted(judge, output), 1, in_prompt)"


RUN = 8  # Words in a row.
ENOUGH_RUNS = 5  # As in an excerpt of twelve words.
COMMON_FROM = 3  # A run that the answers to so many questions share is a stock phrase.

_WORD = re.compile(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+")


class LabelledText(NamedTuple):
    """A labelled output, with what is needed to find it in a prompt."""

    key: int
    question: str
    output: str
    is_tune: bool


def quoted_outputs(
    prompts: Mapping[str, str], texts: Sequence[LabelledText]
) -> set[tuple[str, int]]:
    """Find the outputs that prompts quote, wholly or in part and in any layout.

    Each is returned as a pair of the prompt's name and the output's key.

    >>> texts = [LabelledText(1, "Who runs it?", "Ann.", False)]
    >>> texts += [LabelledText(2, "Whose?", "Ann.", False)]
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
    """Every run of `RUN` words in a row."""
    words = spelled.split()
    return {" ".join(words[at : at + RUN]) for at in range(len(words) - RUN + 1)}
