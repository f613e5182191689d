"""Questions, contexts and imported traces, each stored once however many outputs have it.

Read them through the view `whole_outputs`. Stored studies hold these keys, so the recipe is fixed.
"""

import sqlite3
from collections.abc import Mapping
from functools import lru_cache
from hashlib import blake2b
from typing import Any

from judgekit.degeneracy import UNFINISHED, degeneracy
from judgekit.records import text_hash
from judgekit.thinking import end_of_thought, parts_of

# Each key column of `outputs`, and the SQL for its text in a row that still has the whole texts.
SHARED = {"question_key": "question", "context_key": "context", "thought_key": "thought_of(output)"}


def text_key(text: str | None) -> bytes | None:
    return None if text is None else blake2b(text.encode(), digest_size=16).digest()


def thought_of(output: str | None) -> str | None:
    """The trace with which an output begins, if it has one.

    >>> thought_of("<think>2+2</think> 4"), after_thought("<think>2+2</think> 4"), thought_of("4")
    ('<think>2+2</think>', ' 4', None)
    """
    return (output[: end_of_thought(output)] or None) if output else None


def after_thought(output: str | None) -> str | None:
    return output and output[len(thought_of(output) or "") :]


def shown_hash(output: str | None, *others: object) -> str | None:
    """Equal for outputs that show the same thing. `others` are the keys of the other parts."""
    own = text_hash(output)
    if own is None:
        return None
    return blake2b(repr((own, others)).encode(), digest_size=8).hexdigest()


def degeneracy_of(output: str | None, stop_reason: str | None) -> str | None:
    """Of an output whose file is not known. A generated one's trace is stored apart."""
    if output is None:
        return None
    found = degeneracy(output, parts_of(output))
    return found or (UNFINISHED if stop_reason == "trace_length" else None)


def add_functions(db: sqlite3.Connection) -> None:
    """No view needs them, so any SQLite program can still read a study."""
    # Neighbouring rows mostly share their texts.
    db.create_function("text_key", 1, lru_cache(maxsize=4)(text_key), deterministic=True)
    db.create_function("shown_hash", -1, shown_hash, deterministic=True)
    db.create_function("degeneracy_of", 2, degeneracy_of, deterministic=True)
    db.create_function("thought_of", 1, thought_of, deterministic=True)
    db.create_function("after_thought", 1, after_thought, deterministic=True)


def stored_apart(db: sqlite3.Connection, row: Mapping[str, Any]) -> dict[str, Any]:
    """Store one output's shared texts, and return its row of `outputs`."""
    own = dict(row, output=after_thought(row["output"]))
    own["degenerate"] = degeneracy_of(row["output"], row["stop_reason"])
    texts = own.pop("question"), own.pop("context"), thought_of(row["output"])
    for column, text in zip(SHARED, texts, strict=True):
        own[column] = text_key(text)
        db.execute("INSERT OR IGNORE INTO texts VALUES (?, ?)", (own[column], text))
    return own


def store_all(db: sqlite3.Connection, table: str) -> None:
    """The shared texts of a table that has whole texts. NULL is no text, and is ignored."""
    for text in SHARED.values():
        db.execute(f"INSERT OR IGNORE INTO texts SELECT text_key({text}), {text} FROM {table}")


def forget_unused(db: sqlite3.Connection) -> None:
    used = " UNION ".join(f"SELECT {key} FROM outputs WHERE {key} IS NOT NULL" for key in SHARED)
    db.execute(f"DELETE FROM texts WHERE key NOT IN ({used})")
