"""Each annotator's pace and agreement with the others, and the report's section on labelling."""

import math
from typing import Any

import numpy as np
import pandas as pd

from judgekit.ratings import Scale
from judgekit.report.blocks import Block, Section
from judgekit.report.display import Cell, DisplayTable
from judgekit.report.wording import UNDEFINED
from judgekit.store.items import as_given

# About four times the pace of ordinary reading.
FASTEST_WORDS_A_SECOND = 20
# An annotator is flagged who rushed at least this share of their labels, and this many.
FLAGGED_SHARE, FLAGGED_LABELS = 0.2, 3

_CAVEAT = "These figures describe the labelled items as they are, without the sample's weights."


def is_rushed(labels: pd.DataFrame, least_seconds: float, scale: Scale) -> pd.Series:
    """Which labels were given too quickly.

    A label needs the whole text read, unless it is invalid: a failure may be in the first line.
    """
    is_rejected = (labels["label"] == scale.worst.value) & scale.is_binary
    reading = (labels["words"].fillna(0) / FASTEST_WORDS_A_SECOND).mask(is_rejected, 0)
    return labels["label"].notna() & (labels["seconds"] < reading.clip(lower=least_seconds))


def annotator_work(labels: pd.DataFrame, scale: Scale) -> list[dict[str, Any]]:
    """A row for each annotator and role, from `storage.current_labels` with a column `rushed`."""
    rows = []
    answered = labels.dropna(subset="label")
    answered = answered.assign(level=(answered["label"] * (len(scale.levels) - 1)).round())
    votes = answered[["output", "kind", "role", "annotator", "level"]]
    pairs = votes.merge(votes, on=["output", "kind", "role"], suffixes=("", "_of_other"))
    pairs = pairs[pairs["annotator"] != pairs["annotator_of_other"]]
    with_others = dict(iter(pairs.groupby(["annotator", "kind", "role"])))
    for (annotator, kind, role), own in answered.groupby(["annotator", "kind", "role"]):
        timed, rushed = own["seconds"].dropna(), int(own["rushed"].sum())
        shared = with_others.get((annotator, kind, role), pairs[:0])
        kappa, agreement = _with_the_others(shared, scale)
        is_flagged = rushed >= max(FLAGGED_LABELS, FLAGGED_SHARE * len(timed))
        rows.append(
            {
                "annotator": annotator,
                "kind": kind,
                "role": role,
                "labels": len(own),
                "median_seconds": _rounded(timed.median() if len(timed) else math.nan, 1),
                "rushed": rushed if len(timed) else None,
                "shared": shared["output"].nunique(),
                "agreement": _rounded(agreement, 3),
                "kappa": _rounded(kappa, 3),
                "flag": "rushed" if is_flagged else "",
            }
        )
    return rows


def _with_the_others(shared: pd.DataFrame, scale: Scale) -> tuple[float, float]:
    """Kappa and raw agreement, from a row for each label that another gave to one of these items.

    An item counts once, however many others labelled it. Kappa has quadratic weights, which make
    no difference on a binary scale.
    """
    if shared.empty:
        return math.nan, math.nan
    own, theirs = shared["level"].astype(int), shared["level_of_other"].astype(int)
    weights = 1 / shared.groupby("output")["level"].transform("size")
    agreement = float(np.average(own == theirs, weights=weights))
    if len({*own, *theirs}) == 1:  # Everyone always gave the one label.
        return math.nan, agreement
    from sklearn.metrics import cohen_kappa_score  # It takes a second to load.

    levels = np.arange(len(scale.levels))
    kappa = cohen_kappa_score(
        own, theirs, labels=levels, weights="quadratic", sample_weight=weights
    )
    return float(kappa), agreement


def _rounded(value: float, digits: int) -> float | None:
    return None if math.isnan(value) else round(float(value), digits)


def section(
    labels: pd.DataFrame,
    progress: list[dict[str, Any]],
    work: list[dict[str, Any]],
    rushed_seconds: float,
    scale: Scale,
    warnings: list[str],
) -> Section:
    """The section, with tables of the queues' progress, the annotators' work and the failures."""
    named = labels.groupby(["kind", "failure"]).size().rename("labels").reset_index()
    failures = named[["failure", "kind", "labels"]].to_dict("records")
    label, kappa = ("valid", "kappa") if scale.is_binary else ("given", "weighted kappa")
    if not scale.is_binary:
        labels = labels.assign(label=as_given(labels["label"], scale))
    rushed = (
        f"Rushed: under {rushed_seconds:g} seconds, or {label} at over "
        f"{FASTEST_WORDS_A_SECOND} words of output a second. Rushed labels still count. "
        f"Agreement and {kappa} are with the others, on the shared items."
    )
    blocks: list[Block] = [_CAVEAT, _table("Progress", progress, 1)]
    blocks += [
        _table("Pace and agreement", work, 3, rushed),
        _table("Kinds of failure", failures, 2),
    ]
    tables = {
        "label_queues": pd.DataFrame(progress),
        "annotator_work": pd.DataFrame(work),
        "label_details": labels.drop(columns=["output", "round"]),
    }
    filled = {name: table for name, table in tables.items() if len(table)}
    return Section("labelling", "Labelling", blocks, tables=filled, warnings=warnings)


def _table(caption: str, rows: list[dict[str, Any]], keys: int, *footnotes: str) -> DisplayTable:
    """A table for display, whose first `keys` columns name a row."""

    def cell(value: object) -> Cell:
        text = f"{value:,}" if type(value) is int else str(value)
        return Cell(UNDEFINED if value is None else text)

    header = [name.replace("_", " ").capitalize() for row in rows[:1] for name in row]
    cells = [[cell(value) for value in row.values()] for row in rows]
    return DisplayTable(caption, header, cells, keys, footnotes=list(footnotes))
