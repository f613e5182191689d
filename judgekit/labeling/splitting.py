"""Set some labels apart, at random, for tuning judges."""

import numpy as np
import pandas as pd

from judgekit.errors import InputError
from judgekit.store import tuning
from judgekit.store.database import Database


def split(db: Database, share: float, seed: int) -> dict[str, int]:
    """Bring the tune split up to `share` of the labelled outputs, and return both splits' sizes."""
    outputs = tuning.labelled_outputs(db)
    if outputs.empty:
        raise InputError("There are no labels to split. Have a sample labelled first.")
    tuning.set_apart(db, chosen_for_tuning(outputs, share, seed))
    labelled, tune = tuning.counts(db)
    return {"tune": tune, "test": labelled - tune}


def chosen_for_tuning(outputs: pd.DataFrame, share: float, seed: int) -> list[int]:
    """The outputs to add to the tune split, evenly over strata. Each stratum keeps one for test."""
    due = max(round(share * len(outputs)) - outputs["is_tune"].sum(), 0)
    # The stream differs from the sampler's, and from that of an earlier split.
    rng = np.random.default_rng([seed, len(outputs), 1])
    tests = outputs[~outputs["is_tune"]].sample(frac=1, random_state=rng)
    by_stratum, start = tests.groupby("stratum"), rng.random(len(tests))
    # Systematic sampling: a stratum's labels take evenly spaced places from 0 to 1.
    rank, size = by_stratum.cumcount(), by_stratum["key"].transform("size")
    tests = tests.assign(place=(rank + start[by_stratum.ngroup()]) / size)[rank < size - 1]
    return tests.nsmallest(due, "place")["key"].tolist()
