"""Draw a study's next wave and freeze it."""

import pandas as pd

from judgekit.records import Inputs, Settings
from judgekit.sampling import candidates_of, next_wave
from judgekit.store import tables
from judgekit.store.database import Database, stamp


def draw_wave(db: Database, inputs: Inputs, settings: Settings, n: int) -> pd.DataFrame:
    """Runs inside a write transaction."""
    row_of = pd.Index(inputs.outputs["id"]).get_indexer
    frame = pd.read_sql(
        "SELECT id, stratum, rank, wave FROM frame JOIN outputs ON key = frame.output "
        "LEFT JOIN draws ON draws.output = key",
        db,
        dtype={"id": "str", "stratum": "str", "rank": int, "wave": float},
    )
    frame = frame.set_axis(row_of(frame["id"])).sort_index()
    votes, by_people = _votes(inputs)
    frame = frame.assign(drawn=frame["wave"].notna(), invalid=votes.reindex(frame.index))

    # An output that a person labelled before any draw could reach it speaks for itself.
    candidates = candidates_of(inputs, settings)
    candidates = candidates.drop(index=by_people.difference(frame.index), errors="ignore")
    number, *last = db.execute(
        "SELECT number, n, seed FROM waves ORDER BY number DESC"
    ).fetchone() or [0]
    untouched = not frame.index[frame["wave"] == number].isin(votes.index).any()
    if not (last == [n, settings.seed] and untouched and candidates.index.isin(frame.index).all()):
        number += 1
        wave = next_wave(
            candidates, n, settings.seed, frame[["stratum", "rank", "drawn", "invalid"]], number
        )
        ids, key = inputs.outputs["id"], "(SELECT key FROM outputs WHERE id = ?)"
        db.execute(
            "INSERT INTO waves VALUES (?, ?, ?, ?, ?)", (number, int(n), settings.seed, *stamp())
        )
        entered = zip(
            ids[wave.entered.index].tolist(),
            wave.entered["stratum"].tolist(),
            wave.entered["rank"].tolist(),
            strict=True,
        )
        db.executemany(f"INSERT INTO frame VALUES ({key}, ?, ?, {number})", entered)
        db.executemany(
            f"INSERT INTO draws (output, wave) VALUES ({key}, {number})",
            zip(ids[wave.drawn].tolist()),
        )
    design = pd.concat(tables.chunks(db, "design"))
    return design[design["wave"] == number].reset_index(drop=True)


def _votes(inputs: Inputs) -> tuple[pd.Series, pd.Index]:
    """The invalid share of each seen output's labels, and the rows that people have labelled."""
    if inputs.human is None:
        return pd.Series(dtype=float), pd.Index([], dtype=int)
    people = inputs.human[inputs.human["kind"] == "human"]
    votes = 1 - (people if len(people) else inputs.human).groupby("row")["label"].mean()
    return votes, pd.Index(people.dropna(subset="label")["row"].unique())
