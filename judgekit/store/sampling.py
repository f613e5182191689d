"""The waves, the frame from which they drew, and the draws."""

from typing import Any

import pandas as pd

from judgekit.errors import InputError, quoted
from judgekit.store.database import Database, column, records, stamp

# The draws that are to be labelled. A wave's further ones repeat a text that had come up before.
ASKED = """(SELECT position, output, wave FROM (
    SELECT *, row_number() OVER (PARTITION BY wave ORDER BY position) AS turn FROM draws
) JOIN waves ON number = wave JOIN items ON key = output WHERE turn <= n)"""
_KEY = "(SELECT key FROM outputs WHERE id = ?)"


def frame(db: Database) -> pd.DataFrame:
    """Every output that a draw could reach. `wave` is blank for one that has not been drawn."""
    sql = """SELECT id, stratum, rank, wave FROM frame JOIN items ON key = frame.output
        LEFT JOIN draws ON draws.output = key"""
    return pd.read_sql(sql, db, dtype={"id": "str", "stratum": "str", "rank": int, "wave": float})


def waves(db: Database) -> list[dict[str, Any]]:
    return records(db, "SELECT number, n, seed, judgekit_version, time FROM waves ORDER BY number")


def check_same_items(db: Database, opponent: str | None) -> None:
    """Refuse to read a draw of single outputs as one of pairs, or pairs with another `opponent`."""

    def in_words(method: str | None) -> str:
        return "single outputs" if method is None else f"pairs with the baseline {quoted(method)}"

    for drawn in column(db, "SELECT opponent FROM waves WHERE opponent IS NOT ?", opponent):
        raise InputError(
            f"The study's sample was drawn among {in_words(drawn)}, but study.toml and its rubric "
            f"now ask for {in_words(opponent)}. Restore the rubric and the baseline. To rate the "
            "outputs in the new way too, import them into a new study."
        )


def add_wave(
    db: Database,
    number: int,
    n: int,
    seed: int,
    opponent: str | None,
    entered: pd.DataFrame,
    drawn: list[str],
) -> None:
    """Store a wave's draws.

    `opponent` is the baseline if pairs were drawn. `entered` has the id, stratum and rank of the
    outputs that are new to the frame.
    """
    db.execute("INSERT INTO waves VALUES (?, ?, ?, ?, ?, ?)", (number, n, seed, *stamp(), opponent))
    rows = entered[["id", "stratum", "rank"]].astype(object).itertuples(index=False)
    db.executemany(f"INSERT INTO frame VALUES ({_KEY}, ?, ?, {number})", rows)
    db.executemany(f"INSERT INTO draws (output, wave) VALUES ({_KEY}, {number})", zip(drawn))
