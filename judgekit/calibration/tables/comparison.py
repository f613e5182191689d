"""Two judges side by side, on the tune labels if there are any."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from judgekit.calibration.design.verdicts import MISSING
from judgekit.calibration.estimators.data import AuditData
from judgekit.calibration.stats.clusters import Clusters
from judgekit.calibration.stats.paired_judges import COMPARED, paired_difference
from judgekit.errors import InputError, quoted


class Compared(NamedTuple):
    differences: pd.DataFrame  # statistic, first, second, estimate, low and high.
    changes: pd.DataFrame  # id, method, change and error.
    n: int
    is_of_tune: bool
    n_quoted: int
    n_unjudged: int


def compared(data: AuditData, first: str, second: str) -> Compared:
    """On the labels that both have judged, and that neither's prompt quotes."""
    tuning, labels = data.tuning, data.labels
    is_of_tune = bool(tuning.is_tune[labels.rows].any())
    if is_of_tune:
        labels = labels.without(~tuning.is_tune)
    codes = [data.verdicts.judges.index(name) for name in (first, second)]
    said = data.verdicts.said[codes][:, labels.rows]
    is_quoted = tuning.quoted[codes][:, labels.rows].any(axis=0)
    is_unjudged = (said == MISSING).any(axis=0) & ~is_quoted
    if not len(at := np.flatnonzero(~(is_quoted | is_unjudged))):
        raise InputError(
            f"No labelled output has verdicts from both {quoted(first)} and {quoted(second)}, "
            "apart from any that their prompts quote. Run `judgekit judge --labelled`."
        )
    rows, invalid, said = labels.rows[at], labels.invalid[at], said[:, at]
    weight, clusters = data.weights_of(labels)[at], Clusters.of(data.population.question[rows])
    own, difference = paired_difference(said, invalid, weight, clusters, data.settings.seed)
    figures = {"statistic": COMPARED, "first": own[0], "second": own[1]} | difference._asdict()

    changed = (said[0] != said[1]) & (invalid != 0.5)
    outputs = data.inputs.outputs.iloc[data.population.source[rows[changed]]]
    changes = (
        outputs[["id", "method"]]
        .astype("str")
        .assign(
            change=np.where(said[1] == invalid, "mended", "broken")[changed],
            error=np.where(invalid == 1, "miss", "false alarm")[changed],
        )
    )
    n_quoted, n_texts = labels.count(np.flatnonzero(is_quoted)), int(labels.is_leader.sum())
    counts = n_quoted, n_texts - n_quoted - labels.count(at)
    changes = changes.sort_values(["change", "error", "id"], ignore_index=True)
    return Compared(pd.DataFrame(figures), changes, labels.count(at), is_of_tune, *counts)
