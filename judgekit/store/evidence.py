"""Bring perturbed runs, ranked lists and relevance labels into a study."""

from typing import Any

import pandas as pd

from judgekit.errors import InputError, quoted
from judgekit.records import INPUT_TABLES
from judgekit.store.database import Database

# The rows that share these are added, kept or replaced together: a ranked list is one thing.
_KEYS = {
    "perturbed": ("id",),
    "retrieval": ("method", "task", "question_id"),
    "relevance": ("task", "question_id", "passage_id"),
}

Values = tuple[Any, ...]


def merge(
    db: Database, name: str, rows: pd.DataFrame, source: str, replace: bool
) -> tuple[int, int, int]:
    """How many were added, changed and unchanged. Runs inside a write transaction."""
    keys = _KEYS[name]
    columns = [*keys, *(column for column in INPUT_TABLES[name].columns if column not in keys)]
    cells = rows.reindex(columns=columns).astype(object)
    cells = cells.where(cells.notna() & (cells != ""), None)
    incoming: dict[Values, list[Values]] = {}
    for row in cells.itertuples(index=False, name=None):
        incoming.setdefault(row[: len(keys)], []).append(row)

    same_key = f"FROM {name} WHERE {' AND '.join(f'{key} IS ?' for key in keys)}"
    insert = f"INSERT INTO {name} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
    added = changed = 0
    for key, new in incoming.items():
        old = db.execute(f"SELECT {', '.join(columns)} {same_key}", key).fetchall()
        if set(old) == set(new):
            continue
        if old and not replace:
            subject = ", ".join(f"{k} {quoted(v)}" for k, v in zip(keys, key, strict=True) if v)
            raise InputError(
                f"{source}: {subject} is already in the study, with other values. To overwrite "
                "it pass --replace (in Python, replace=True)."
            )
        db.execute(f"DELETE {same_key}", key)
        db.executemany(insert, new)
        added, changed = added + (not old), changed + bool(old)
    for column in ("model", "task"):
        mixed = f"SELECT count({column}) NOT IN (0, count(*)) FROM {name}"
        if column in columns and db.execute(mixed).fetchone()[0]:
            raise InputError(
                f"{source}: the study would have {name} rows with a {column} and rows without. "
                "Give all of them one."
            )
    return added, changed, len(incoming) - added - changed
