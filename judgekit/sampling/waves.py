"""Draw a wave: fix strata and orders for outputs that have none, then take more from each."""

from numbers import Integral
from typing import NamedTuple

import numpy as np
import pandas as pd

from judgekit.errors import InputError, check_range
from judgekit.records import Inputs, Settings
from judgekit.sampling.allocation import allocate
from judgekit.sampling.candidates import candidates_of
from judgekit.sampling.order import spread_order
from judgekit.sampling.strata import stratify

# A stratum's own labels count against this many of the expectation from all strata like it. Leaning
# harder on them would give fewer labels to strata that look clean by luck, and so bias estimates.
PRIOR_LABELS = 10


class Wave(NamedTuple):
    entered: pd.DataFrame  # `stratum` and `rank` of the outputs that were in no earlier frame.
    drawn: np.ndarray  # Rows, in the order in which to label them.


def first_design(inputs: Inputs, settings: Settings, n: int) -> pd.DataFrame:
    """`id`, `row`, `stratum` and `probability`, in the order in which to label."""
    wave = next_wave(candidates_of(inputs, settings), n, settings.seed)
    design = design_of(wave.entered["stratum"], wave.drawn).rename_axis("row").reset_index()
    return design.assign(id=inputs.outputs["id"].array[wave.drawn])[["id", *design.columns]]


def design_of(strata: pd.Series, drawn: np.ndarray) -> pd.DataFrame:
    """A drawn output's probability is the drawn share of its stratum, over all waves."""
    own = strata.loc[drawn]
    probability = own.map(own.value_counts() / strata.value_counts())
    return pd.DataFrame({"stratum": own, "probability": probability})


def next_wave(
    candidates: pd.DataFrame, n: int, seed: int, frame: pd.DataFrame | None = None, number: int = 1
) -> Wave:
    """`frame` holds earlier waves by row: `stratum`, `rank`, `drawn`, and `invalid` if known."""
    check_range("n", n, Integral, 1, 10**9)
    rng = np.random.default_rng([seed, number])
    if frame is None:
        frame = pd.DataFrame({"stratum": [], "rank": [], "drawn": [], "invalid": []}).astype(
            {"stratum": str, "drawn": bool}
        )
    fresh = candidates.drop(index=frame.index, errors="ignore")
    if n > (available := len(fresh) + int((~frame["drawn"]).sum())):
        raise InputError(f"Cannot draw {n:,} outputs: only {available:,} are left to choose from.")

    entered, minimum = frame[["stratum", "rank"]][:0], dict[str, int]()
    if len(fresh):
        names, minimum = stratify(fresh, n * min(1, 2 * len(fresh) / (len(fresh) + len(frame))))
        suffix = f" / from wave {number}" if number > 1 else ""
        minimum = {name + suffix: least for name, least in minimum.items()}
        entered = pd.DataFrame({"stratum": names + suffix, "rank": spread_order(fresh, names, rng)})
    whole = pd.concat([frame, entered.assign(drawn=False)]).join(candidates)

    strata = _summary(whole)
    strata["minimum"] = [minimum.get(name, 1) for name in strata.index]
    totals = pd.Series(allocate(strata, n), strata.index)
    chosen = whole.index[~whole["drawn"] & (whole["rank"] < whole["stratum"].map(totals))]
    return Wave(entered, rng.permutation(chosen.to_numpy(dtype=int)))


def _summary(whole: pd.DataFrame) -> pd.DataFrame:
    """What `allocate` needs of each stratum, with its chance updated by the labels so far."""
    # An output that has stopped being a right answer stays in its stratum, and has no traits.
    whole = whole.assign(is_baseline=whole["side"] == "baseline", chance=whole["chance"].fillna(0))
    whole["residual"] = whole["invalid"] - whole["chance"]
    alike = whole.groupby(["is_baseline", "verdict"], dropna=False)["residual"]
    whole["chance"] += alike.transform("sum") / (alike.transform("count") + PRIOR_LABELS)
    strata = whole.groupby("stratum").agg(
        method=("method", "first"),
        is_baseline=("is_baseline", "any"),
        size=("rank", "size"),
        drawn=("drawn", "sum"),
        chance=("chance", "mean"),
        invalid=("invalid", "sum"),
        labelled=("invalid", "count"),
    )
    expected = strata["chance"].clip(0, 1) * PRIOR_LABELS + strata["invalid"]
    chance = expected / (strata["labelled"] + PRIOR_LABELS)
    return strata.assign(chance=chance, method=strata["method"].fillna(""))
