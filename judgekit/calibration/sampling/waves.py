"""Draw a wave: fix strata and orders for outputs that have none, then take more from each."""

from numbers import Integral
from typing import NamedTuple

import numpy as np
import pandas as pd

from judgekit.calibration.sampling.allocation import allocate, gap_loads, importance
from judgekit.calibration.sampling.candidates import candidates_of
from judgekit.calibration.sampling.strata import spread_order, stratify
from judgekit.errors import InputError, check_range, warn
from judgekit.options import AuditOptions
from judgekit.records import Inputs

# A stratum's own labels count against this many of the expectation from all strata like it. Leaning
# harder on them would give fewer labels to strata that look clean by luck, and so bias estimates.
PRIOR_LABELS = 10


class Wave(NamedTuple):
    """Duplicates that enter the frame share a place in it, which is a stratum and a rank."""

    entered: pd.DataFrame  # `stratum` and `rank` of the outputs that were in no earlier frame.
    # Rows, in the order in which to label them. Any after the first n need no label of their own.
    drawn: np.ndarray


def first_design(inputs: Inputs, settings: AuditOptions, n: int) -> pd.DataFrame:
    """`design_of` a first wave, with `id` and `row`, in the order in which to label."""
    wave = next_wave(candidates_of(inputs, settings), n, settings.seed)
    design = design_of(wave.entered, wave.drawn).rename_axis("row").reset_index()
    return design.assign(id=inputs.outputs["id"].array[wave.drawn])


def design_of(frame: pd.DataFrame, drawn: np.ndarray) -> pd.DataFrame:
    """A drawn output's probability is the drawn share of its stratum's places, over all waves,
    times the drawn share of the `copies` in its place.
    """
    frame = frame.assign(place=_places(frame))
    own = frame.loc[drawn]
    places = own.groupby("stratum")["place"].nunique() / frame.groupby("stratum")["place"].nunique()
    copies = own["place"].map(frame["place"].value_counts())
    within = own["place"].map(own["place"].value_counts()) / copies
    probability = own["stratum"].map(places) * within
    return pd.DataFrame({"stratum": own["stratum"], "probability": probability, "copies": copies})


def _places(frame: pd.DataFrame) -> np.ndarray:
    return frame.groupby(["stratum", "rank"], sort=False).ngroup().to_numpy()


def next_wave(
    candidates: pd.DataFrame, n: int, seed: int, frame: pd.DataFrame | None = None, number: int = 1
) -> Wave:
    """`frame` holds earlier waves by row: `stratum`, `rank`, `drawn`, and `label` if known."""
    check_range("n", n, Integral, 1, 10**9)
    rng = np.random.default_rng([seed, number])
    if frame is None:
        frame = pd.DataFrame({"stratum": [], "rank": [], "drawn": [], "label": []}).astype(
            {"stratum": str, "drawn": bool}
        )
    fresh = candidates.drop(index=frame.index, errors="ignore")
    if n > (available := len(fresh) + int((~frame["drawn"]).sum())):
        raise InputError(f"Cannot draw {n:,} outputs: only {available:,} are left to choose from.")

    framed = frame[["stratum", "rank"]].join(candidates["text"], how="inner")
    framed = framed.drop_duplicates("text").set_index("text")
    minimum: dict[str, int] = {}
    if len(new := fresh[~fresh["text"].isin(framed.index)]):
        representatives = new.assign(importance=pd.Series(importance(candidates), candidates.index))
        representatives = _representatives(representatives, "text")
        names, minimum = stratify(
            representatives, n * min(1, 2 * len(new) / (len(new) + len(frame)))
        )
        suffix = f" / from wave {number}" if number > 1 else ""
        minimum = {name + suffix: least for name, least in minimum.items()}
        places = pd.DataFrame(
            {"stratum": names + suffix, "rank": spread_order(representatives, names, rng)}
        )
        framed = pd.concat([framed, places.set_axis(representatives["text"])])
    entered = framed.loc[fresh["text"]].set_axis(fresh.index)
    whole = pd.concat([frame, entered.assign(drawn=False)]).join(candidates)
    return Wave(entered, _draw(whole.assign(place=_places(whole)), minimum, n, rng))


def _representatives(outputs: pd.DataFrame, by: str) -> pd.DataFrame:
    """One of each set of duplicates, which is the baseline's if it has one."""
    in_turn = outputs.iloc[np.argsort((outputs["side"] != "baseline").to_numpy(), kind="stable")]
    return outputs[~in_turn[by].duplicated().loc[outputs.index]]


def _draw(
    whole: pd.DataFrame, minimum: dict[str, int], n: int, rng: np.random.Generator
) -> np.ndarray:
    """Go on down the strata's orders until `n` new texts have come up.

    In a stored frame, duplicates may have places of their own, so a text may come up again.
    """
    # An output that has stopped being a right answer stays in its stratum, but is no candidate.
    of_stratum = whole.groupby("stratum")[["method", "side"]].transform("first")
    whole = whole.fillna({"text": whole.index.to_series(), "probability": 1})
    stratum = pd.factorize(whole["stratum"], sort=True)[0]
    methods = whole[["method", "side"]].fillna(of_stratum).fillna("")
    loads = gap_loads(methods, whole["place"].to_numpy(), stratum)

    by_place = whole.groupby("place").agg({"drawn": "any", "label": "first"})
    places = (
        _representatives(whole, "place").drop(columns=by_place.columns).join(by_place, on="place")
    )
    picks = whole.sample(frac=1, random_state=rng) if len(places) < len(whole) else whole
    picks = picks.drop_duplicates("place").rename_axis("row").reset_index().set_index("place")
    seen, chosen = whole.loc[whole["drawn"], "text"], picks[:0]
    is_new = np.zeros(0, dtype=bool)
    while wanted := min(n - is_new.sum(), (~places["drawn"]).sum()):
        strata = _summary(places)
        strata["minimum"] = [minimum.get(name, 1) for name in strata.index]
        totals = pd.Series(allocate(strata, loads, wanted), strata.index)
        is_next = ~places["drawn"] & (places["rank"] < places["stratum"].map(totals))
        places["drawn"] |= is_next
        chosen = pd.concat([chosen, picks.loc[places.loc[is_next, "place"]]])
        is_new = (~chosen["text"].isin(seen) & ~chosen["text"].duplicated()).to_numpy()

    rows = chosen["row"].to_numpy(dtype=int)
    drawn = np.concatenate([rng.permutation(rows[is_new]), rows[~is_new]])
    if is_new.sum() < n:
        warn([f"Only {is_new.sum():,} of these {n:,} texts are new. The last ones repeat them."])
        spare = whole.index[~whole["drawn"]].difference(pd.Index(drawn)).to_numpy(dtype=int)
        drawn = np.concatenate([drawn, rng.permutation(spare)[: max(n - len(drawn), 0)]])
    return drawn


def _summary(whole: pd.DataFrame) -> pd.DataFrame:
    """What `allocate` needs of each stratum, with its probability updated by the labels so far."""
    whole = whole.assign(is_baseline=whole["side"] == "baseline")
    whole["residual"] = whole["label"] - whole["probability"]
    alike = whole.groupby(["is_baseline", "verdict"], dropna=False)["residual"]
    whole["probability"] += alike.transform("sum") / (alike.transform("count") + PRIOR_LABELS)
    strata = whole.groupby("stratum").agg(
        size=("rank", "size"),
        drawn=("drawn", "sum"),
        probability=("probability", "mean"),
        valid=("label", "sum"),
        labelled=("label", "count"),
    )
    expected = strata["probability"].clip(0, 1) * PRIOR_LABELS + strata["valid"]
    probability = expected / (strata["labelled"] + PRIOR_LABELS)
    return strata.assign(probability=probability)
