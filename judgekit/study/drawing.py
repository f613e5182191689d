"""Draw a study's next wave and freeze it."""

import pandas as pd

from judgekit.calibration.sampling import candidates_of, next_wave
from judgekit.errors import warn
from judgekit.readers.inputs import methods_left_out
from judgekit.records import Inputs, Settings
from judgekit.store import sampling, tables
from judgekit.store.database import Database


def draw_wave(db: Database, inputs: Inputs, settings: Settings, n: int) -> pd.DataFrame:
    """Runs inside a write transaction."""
    warn(methods_left_out(inputs))
    row_of = pd.Index(inputs.outputs["id"]).get_indexer
    frame = sampling.frame(db)
    frame = frame.set_axis(row_of(frame["id"])).sort_index()
    votes, by_people = _votes(inputs)
    frame = frame.assign(drawn=frame["wave"].notna(), label=votes.reindex(frame.index))

    # An output that a person labelled before any draw could reach it speaks for its text.
    candidates = candidates_of(inputs, settings)
    known = candidates["text"].reindex(by_people.difference(frame.index))
    candidates = candidates[~candidates["text"].isin(known) | candidates.index.isin(frame.index)]
    last = (sampling.waves(db) or [{"number": 0, "n": None, "seed": None}])[-1]
    number, is_same = last["number"], (last["n"], last["seed"]) == (n, settings.seed)
    untouched = not frame.index[frame["wave"] == number].isin(votes.index).any()
    if not (is_same and untouched and candidates.index.isin(frame.index).all()):
        number += 1
        earlier = frame[["stratum", "rank", "drawn", "label"]]
        wave = next_wave(candidates, n, settings.seed, earlier, number)
        ids = inputs.outputs["id"]
        entered = wave.entered.assign(id=ids[wave.entered.index])
        sampling.add_wave(db, number, int(n), settings.seed, entered, ids[wave.drawn].tolist())
    design = pd.concat(tables.chunks(db, "design"))
    return design[design["wave"] == number].head(n).reset_index(drop=True)


def _votes(inputs: Inputs) -> tuple[pd.Series, pd.Index]:
    """The mean of each seen output's labels, and the rows that people have labelled."""
    if inputs.human is None:
        return pd.Series(dtype=float), pd.Index([], dtype=int)
    people = inputs.human[inputs.human["kind"] == "human"]
    votes = (people if len(people) else inputs.human).groupby("row")["label"].mean()
    return votes, pd.Index(people.dropna(subset="label")["row"].unique())
