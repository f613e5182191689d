"""Divide the candidates into as many strata as a budget can fill."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from judgekit.calibration.sampling.allocation import label_variance
from judgekit.calibration.sampling.candidates import BINS

# A verdict that would get fewer labels than this joins another of its method.
MIN_FOR_A_VERDICT = 1.5
# Texts of like importance get strata of their own if they would get this many.
MIN_FOR_A_WEIGHT = 4
# A stratum is split by length, or by model and task, if every part would get this many.
MIN_FOR_A_PART = 8
# The most labels that a rare length bin is guaranteed, for the baseline and for the compressed.
MAX_FOR_A_RARE_BIN = 8


class Strata(NamedTuple):
    names: pd.Series  # For each candidate.
    minimum: dict[str, int]  # For the strata that exist to cover a rare length bin.


def stratify(candidates: pd.DataFrame, budget: float) -> Strata:
    """`candidates` has one row for each text, with its `importance`."""
    table = candidates.assign(name=candidates["method"] + " / " + candidates["verdict"])
    table["expected"] = _expected_labels(table, budget)
    table["method"] += _weight_classes(table)
    table["name"] = table["method"] + " / " + table["verdict"]
    table["name"] = table["name"].map(_merged_verdicts(table))
    for covariate in ("bin", "cell"):
        by_part = table.groupby(["name", covariate])["expected"].sum()
        parts = by_part.groupby("name").agg(["min", "size"])
        can_split = (parts["min"] >= MIN_FOR_A_PART) & (parts["size"] > 1)
        split = table["name"].isin(parts.index[can_split])
        table["name"] = table["name"].mask(split, table["name"] + " / " + table[covariate])

    minimum = {}
    wanted = int(np.clip(budget // 30, 1, MAX_FOR_A_RARE_BIN))
    spare = budget - table["name"].nunique()
    for (side, length_bin), rare in table.groupby(["side", "bin"]):
        if side == "control" or rare["expected"].sum() >= 1.5 * wanted + 1:
            continue
        lacking = wanted
        sizes = rare["name"].value_counts().sort_index()
        for name, size in sizes.sort_values(ascending=False, kind="stable").items():
            if not 0 < (taken := min(size, lacking)) <= spare:
                break
            part = name if size == (table["name"] == name).sum() else f"{name} / {length_bin}"
            table.loc[rare.index[rare["name"] == name], "name"] = part
            minimum[part] = taken
            lacking, spare = lacking - taken, spare - taken + (part == name)
    return Strata(table["name"], minimum)


def _expected_labels(table: pd.DataFrame, budget: float) -> pd.Series:
    """Each text's share of Neyman's allocation."""
    spread = np.sqrt(
        label_variance(table.groupby("name")["probability"].transform("mean").to_numpy())
    )
    share = spread * table["importance"]
    return budget * share / share.sum()


def _weight_classes(table: pd.DataFrame) -> pd.Series:
    """An ending for the method's name, if duplicates make some of its texts count for more."""
    names = pd.Series("", table.index)
    for _, own in table.groupby("method"):
        level = (2 * np.log2(own["importance"] / own["importance"].median())).round()
        expected = own["expected"].groupby(level).sum()
        large = expected.index[expected >= MIN_FOR_A_WEIGHT].to_numpy()
        if len(large) > 1:
            nearest = np.abs(level.to_numpy()[:, None] - large).argmin(axis=1)
            names[own.index] = [f", weight {place + 1}" for place in nearest]
    return names


def _merged_verdicts(table: pd.DataFrame) -> dict[str, str]:
    """A new name for each stratum: a thin one joins the one that is most like it."""
    strata = table.groupby(["method", "verdict"]).agg({"expected": "sum", "probability": "mean"})
    renamed = {}
    for method, own in strata.groupby("method"):
        own = own.droplevel("method")
        is_largest = own.index == own["expected"].idxmax()
        large = own[(own["expected"] >= MIN_FOR_A_VERDICT) | is_largest]
        home = {
            verdict: verdict
            if verdict in large.index
            else (large["probability"] - probability).abs().idxmin()
            for verdict, probability in own["probability"].items()
        }
        for verdict in home:
            together = " or ".join(other for other in home if home[other] == home[verdict])
            renamed[f"{method} / {verdict}"] = f"{method} / {together}"
    return renamed


def spread_order(
    candidates: pd.DataFrame, strata: pd.Series, rng: np.random.Generator
) -> pd.Series:
    """Each candidate's rank in its stratum.

    The stratum is lined up by verdict, length bin, task and length, and visited in van der Corput's
    order from a random start. So any first k are spread evenly over those, and every output is
    among them with probability exactly k over the stratum's size.
    """
    lined_up = candidates.assign(
        stratum=strata, bin=candidates["bin"].map(BINS.index), tie=rng.random(len(candidates))
    ).sort_values(["stratum", "verdict", "bin", "cell", "length", "tie"])
    sizes = lined_up.groupby("stratum", sort=False).size()
    ranks = [np.roll(_van_der_corput_ranks(size), rng.integers(size)) for size in sizes]
    return pd.Series(np.concatenate(ranks), lined_up.index).loc[candidates.index]


def _van_der_corput_ranks(size: int) -> np.ndarray:
    """When each place is visited: the start, the middle, the quarters, and so on.

    >>> _van_der_corput_ranks(8).tolist()
    [0, 4, 2, 6, 1, 5, 3, 7]
    """
    points = np.zeros(1)
    while len(points) < size:
        points = np.concatenate([points, points + 0.5 / len(points)])
    first_visit = np.unique((points * size).astype(int), return_index=True)[1]
    return first_visit.argsort().argsort()
