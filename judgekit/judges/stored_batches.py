"""The batches that were submitted to providers, and the requests that wait in them."""

import secrets
from collections.abc import Collection, Iterable
from typing import NamedTuple

from judgekit.store.database import Database, column, stamp, transaction, value


class Batch(NamedTuple):
    token: str
    size: int
    remote_id: str | None
    time: str
    rubric: str
    reading: str | None

    @property
    def bound(self) -> int | None:
        """The token limit that its requests carry to keep a limit on cost."""
        digits = self.token.partition("-")[2]
        return int(digits) if digits else None


def new_token(bound: int | None) -> str:
    """Our own name for a batch. It ends in the bound, which the run that collects it must know."""
    return secrets.token_hex(16) + (f"-{bound}" if bound else "")


def open_batches(db: Database, judge: str) -> list[Batch]:
    """Also those of the judge's earlier sets, which are paid for too."""
    sql = """SELECT token, size, remote_id, b.time, rubric, reading FROM request_batches b
        JOIN verdict_sets s ON s.key = verdict_set WHERE is_open AND judge = ?"""
    rows = db.execute(sql, [judge])
    return list(map(Batch._make, rows))


def add(db: Database, token: str, verdict_set: str, keys: Collection[str]) -> None:
    with transaction(db, write=True):
        row = (token, verdict_set, len(keys), stamp()[1])
        db.execute("INSERT INTO request_batches VALUES (?, ?, ?, NULL, 1, ?)", row)
        db.executemany("INSERT INTO batched VALUES (?, ?)", ((key, token) for key in keys))


def remote_ids(db: Database) -> set[str]:
    return set(column(db, "SELECT remote_id FROM request_batches"))


def count_waiting(db: Database) -> int:
    return value(db, "SELECT count(*) FROM batched")


def waiting_keys(db: Database) -> list[str]:
    return column(db, "SELECT key FROM batched")


def bytes_in(db: Database, token: str) -> int:
    """Of the prompts that still wait in a batch."""
    sql = """SELECT total((SELECT size FROM requests WHERE requests.key = batched.key))
        FROM batched WHERE batch = ?"""
    return int(value(db, sql, token))


def token_limit(db: Database, judge: str) -> int | None:
    return value(db, "SELECT min(batch_tokens) FROM verdict_sets WHERE judge = ?", judge)


def set_token_limit(db: Database, judge: str, tokens: int) -> None:
    db.execute("UPDATE verdict_sets SET batch_tokens = ? WHERE judge = ?", (tokens, judge))


def holds(db: Database, batch: Batch, key: str) -> bool:
    return bool(value(db, "SELECT 1 FROM batched WHERE key = ? AND batch = ?", key, batch.token))


def release(db: Database, keys: Iterable[str]) -> None:
    db.executemany("DELETE FROM batched WHERE key = ?", zip(keys))


def confirm(db: Database, token: str, remote_id: str) -> None:
    db.execute("UPDATE request_batches SET remote_id = ? WHERE token = ?", (remote_id, token))


def close(db: Database, token: str) -> None:
    with transaction(db, write=True):
        db.execute("DELETE FROM batched WHERE batch = ?", [token])
        db.execute("UPDATE request_batches SET is_open = 0 WHERE token = ?", [token])


def abandon_batches(db: Database) -> int:
    """Return the number of requests set free."""
    with transaction(db, write=True):
        db.execute("UPDATE request_batches SET is_open = 0")
        return db.execute("DELETE FROM batched").rowcount
