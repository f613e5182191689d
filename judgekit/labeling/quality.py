"""Each annotator's pace, and agreement with the others."""

import math
from typing import Any

import numpy as np
import pandas as pd

# About four times the pace of ordinary reading.
FASTEST_WORDS_A_SECOND = 20
FLAGGED_SHARE, FLAGGED_LABELS = 0.2, 3


def is_rushed(labels: pd.DataFrame, least_seconds: float) -> pd.Series:
    """Only a valid label needs the whole output read: a failure may be in its first line."""
    reading = (labels["words"].fillna(0) / FASTEST_WORDS_A_SECOND).where(labels["label"] == 1, 0)
    return labels["label"].notna() & (labels["seconds"] < reading.clip(lower=least_seconds))


def annotator_work(labels: pd.DataFrame) -> list[dict[str, Any]]:
    """`labels` has output, annotator, kind, role, label, seconds and rushed."""
    rows = []
    answered = labels.dropna(subset="label")
    votes = answered.groupby(["output", "kind", "role"])["label"]
    answered = answered.assign(
        others=votes.transform("size") - 1, others_valid=votes.transform("sum") - answered["label"]
    )
    for (annotator, kind, role), own in answered.groupby(["annotator", "kind", "role"]):
        timed, rushed = own["seconds"].dropna(), int(own["rushed"].sum())
        shared = own[own["others"] > 0]
        kappa, agreement = _with_the_others(shared)
        is_flagged = rushed >= max(FLAGGED_LABELS, FLAGGED_SHARE * len(timed))
        rows.append(
            {
                "annotator": annotator,
                "kind": kind,
                "role": role,
                "labels": len(own),
                "median_seconds": _rounded(timed.median() if len(timed) else math.nan, 1),
                "rushed": rushed if len(timed) else None,
                "shared": len(shared),
                "agreement": _rounded(agreement, 3),
                "kappa": _rounded(kappa, 3),
                "flag": "rushed" if is_flagged else "",
            }
        )
    return rows


def _with_the_others(shared: pd.DataFrame) -> tuple[float, float]:
    """Kappa and raw agreement. An item counts once, however many others labelled it."""
    if shared.empty:
        return math.nan, math.nan
    own, theirs = shared["label"].to_numpy(), (shared["others_valid"] / shared["others"]).to_numpy()
    agreement = float(np.mean(own * theirs + (1 - own) * (1 - theirs)))
    if len({*own, *theirs}) == 1:  # Everyone always gave the one label.
        return math.nan, agreement
    from sklearn.metrics import cohen_kappa_score  # It takes a second to load.

    # Each item stands twice, for the others' shares of valid and of invalid.
    others, weights = np.repeat([1, 0], len(own)), np.concatenate([theirs, 1 - theirs])
    return float(cohen_kappa_score(np.tile(own, 2), others, sample_weight=weights)), agreement


def _rounded(value: float, digits: int) -> float | None:
    return None if math.isnan(value) else round(float(value), digits)
