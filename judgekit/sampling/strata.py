"""Divide the candidates into as many strata as a budget can fill."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from judgekit.sampling.allocation import doubt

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
    for trait in ("bin", "cell"):
        by_part = table.groupby(["name", trait])["expected"].sum()
        parts = by_part.groupby("name").agg(["min", "size"])
        can_split = (parts["min"] >= MIN_FOR_A_PART) & (parts["size"] > 1)
        split = table["name"].isin(parts.index[can_split])
        table["name"] = table["name"].mask(split, table["name"] + " / " + table[trait])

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
    spread = np.sqrt(doubt(table.groupby("name")["chance"].transform("mean").to_numpy()))
    share = spread * table["importance"]
    return budget * share / share.sum()


def _weight_classes(table: pd.DataFrame) -> pd.Series:
    """An ending for the method's name, if twins make some of its texts count more than others."""
    names = pd.Series("", table.index)
    for _, own in table.groupby("method"):
        level = (2 * np.log2(own["importance"] / own["importance"].median())).round()
        expected = own["expected"].groupby(level).sum()
        roomy = expected.index[expected >= MIN_FOR_A_WEIGHT].to_numpy()
        if len(roomy) > 1:
            nearest = np.abs(level.to_numpy()[:, None] - roomy).argmin(axis=1)
            names[own.index] = [f", weight {place + 1}" for place in nearest]
    return names


def _merged_verdicts(table: pd.DataFrame) -> dict[str, str]:
    """A new name for each stratum: a thin one joins the one that is most like it."""
    strata = table.groupby(["method", "verdict"]).agg({"expected": "sum", "chance": "mean"})
    renamed = {}
    for method, own in strata.groupby("method"):
        own = own.droplevel("method")
        is_largest = own.index == own["expected"].idxmax()
        roomy = own[(own["expected"] >= MIN_FOR_A_VERDICT) | is_largest]
        home = {
            verdict: verdict
            if verdict in roomy.index
            else (roomy["chance"] - chance).abs().idxmin()
            for verdict, chance in own["chance"].items()
        }
        for verdict in home:
            together = " or ".join(other for other in home if home[other] == home[verdict])
            renamed[f"{method} / {verdict}"] = f"{method} / {together}"
    return renamed
