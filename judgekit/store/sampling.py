"""The waves, the frame from which they drew, and the draws."""

from typing import Any

import pandas as pd

from judgekit.store.database import Database, records, stamp

# The draws that are to be labelled. A wave's further ones repeat a text that had come up before.
ASKED = """(SELECT position, output, wave FROM (
    SELECT *, row_number() OVER (PARTITION BY wave ORDER BY position) AS turn FROM draws
) JOIN waves ON number = wave WHERE turn <= n)"""
_KEY = "(SELECT key FROM outputs WHERE id = ?)"


def frame(db: Database) -> pd.DataFrame:
    """Every output that a draw could reach. `wave` is blank for one that has not been drawn."""
    sql = """SELECT id, stratum, rank, wave FROM frame JOIN outputs ON key = frame.output
        LEFT JOIN draws ON draws.output = key"""
    return pd.read_sql(sql, db, dtype={"id": "str", "stratum": "str", "rank": int, "wave": float})


def waves(db: Database) -> list[dict[str, Any]]:
    return records(db, "SELECT * FROM waves ORDER BY number")


def add_wave(
    db: Database, number: int, n: int, seed: int, entered: pd.DataFrame, drawn: list[str]
) -> None:
    """Store a wave's draws. `entered` has the id, stratum and rank of outputs new to the frame."""
    db.execute("INSERT INTO waves VALUES (?, ?, ?, ?, ?)", (number, n, seed, *stamp()))
    rows = entered[["id", "stratum", "rank"]].astype(object).itertuples(index=False)
    db.executemany(f"INSERT INTO frame VALUES ({_KEY}, ?, ?, {number})", rows)
    db.executemany(f"INSERT INTO draws (output, wave) VALUES ({_KEY}, {number})", zip(drawn))
