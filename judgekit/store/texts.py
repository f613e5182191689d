"""The outputs' texts: how they are stored, and what judges and annotators see of them.

Questions, contexts and imported traces are each stored once, however many outputs have them. Read
them through the view `whole_outputs`. Stored studies hold their keys, so `text_key` cannot change.
"""

import json
import sqlite3
from collections.abc import Mapping
from functools import lru_cache
from hashlib import blake2b
from typing import Any

from judgekit.degeneracy import UNFINISHED, degeneracy
from judgekit.records import Shown, text_hash
from judgekit.rubrics import ShownPair
from judgekit.thinking import THINK_CLOSE, THINK_OPEN, continuation, end_of_thought, parts_of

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
    """The kind of degeneracy of one output, judged without the other outputs of its file."""
    if output is None:
        return None
    found = degeneracy(output, parts_of(output))
    return found or (UNFINISHED if stop_reason == "trace_length" else None)


def add_functions(db: sqlite3.Connection) -> None:
    """Register the functions that our SQL calls. No view does, so any program can read a study."""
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
    """Store the shared texts of a staged table, whose rows still hold them whole."""
    for text in SHARED.values():
        db.execute(f"INSERT OR IGNORE INTO texts SELECT text_key({text}), {text} FROM {table}")


def forget_unused(db: sqlite3.Connection) -> None:
    """Delete the shared texts that no output has any more."""
    used = " UNION ".join(f"SELECT {key} FROM outputs WHERE {key} IS NOT NULL" for key in SHARED)
    db.execute(f"DELETE FROM texts WHERE key NOT IN ({used})")


def shown(
    db: sqlite3.Connection, item: int, text: str, is_swapped: bool = False
) -> Shown | ShownPair:
    """All that a judge or an annotator sees of an item. Nothing else may supply that text.

    Args:
        db: The study's file.
        item: The key of an output, or of a pair.
        text: `whole` to include the trace, or `continuation` to leave it out.
        is_swapped: Whether the baseline's output is output A of a pair.
    """
    own = shown_alone(db, item, text)
    (opponent,) = db.execute("SELECT max(opponent) FROM items WHERE key = ?", [item]).fetchone()
    if opponent is None:
        return own
    baseline = shown_alone(db, opponent, text)
    first, second = (baseline, own) if is_swapped else (own, baseline)
    # Two methods may have retrieved different passages. Their order must not tell which is whose.
    passages = "\n\n".join(sorted({own.context, baseline.context} - {""}))
    question = baseline.question or own.question
    reference = baseline.reference_answer or own.reference_answer
    return ShownPair(question, reference, passages, first.output, second.output)


def shown_alone(db: sqlite3.Connection, output: int, text: str) -> Shown:
    """The texts of one output, without its opponent."""
    *asked, written, is_generated, trace, own = db.execute(
        "SELECT question, reference_answer, context, output, trace IS NOT NULL, "
        "(SELECT text FROM traces WHERE traces.key = trace AND ?), "
        "(SELECT thinking FROM imports WHERE number = import) "
        "FROM whole_outputs WHERE key = ?",
        (text == "whole", output),
    ).fetchone()
    written = written or ""
    if trace is not None:
        written = f"{THINK_OPEN}\n{trace}\n{THINK_CLOSE}\n\n{written}"
    elif text == "continuation" and not is_generated:
        written = continuation(written, json.loads(own or "[]"))
    question, reference, context = (part or "" for part in asked)
    return Shown(question, reference, context, written)
