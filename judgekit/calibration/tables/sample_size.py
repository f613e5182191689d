"""About how many more labels would settle an undecided claim."""

import math

import numpy as np

from judgekit.calibration.estimators.evidence import CORRECTED, JUDGES, Evidence
from judgekit.calibration.estimators.gaps import Gap
from judgekit.calibration.rows import Row
from judgekit.records import Settings


def labels_needed(
    row: Row, settings: Settings, evidence: Evidence, controlled: Gap | None
) -> float:
    """NaN if the claim is decided or has no estimate, or if labelling everything would not do.

    The estimate is taken to stay. The labels' part of the variance falls to 0 as all outputs
    get labelled, while the questions' part and the allowance for annotators' errors remain.
    """
    estimate, low, high = row["estimate"], row["low"], row["high"]
    if row["verdict"] != "undecided" or math.isnan(estimate):
        return math.nan
    lower, upper = {
        "gap_overstated": (settings.threshold,) * 2,
        "gap_understated": (-settings.threshold,) * 2,
    }.get(row["claim"], (0, settings.margin))
    centre = estimate - row.get("error_shift", 0)
    # The share of its present margin that a limit may keep, if it is to clear its threshold.
    for_yes = (centre - lower) / max(centre - low, 1e-9)
    keep = max(for_yes, (upper - estimate) / max(high - estimate, 1e-9))

    remaining = row["n_human"] / row["n"]
    if evidence.is_finite and row["claim"].startswith("gap"):
        remaining = 0
    elif controlled and row["claim"] == "gap_at_equal_length":
        # A judge's gap has only the questions' part.
        widths = np.ptp(controlled.interval(), axis=0)
        shares = widths[JUDGES] / widths[CORRECTED]
        remaining = np.max(shares[shares < 1] ** 2, initial=remaining)
    if keep <= 0 or keep**2 <= remaining or remaining >= 1:
        return math.nan
    n_labels, n_outputs = (
        np.count_nonzero(evidence.sample.labels.is_leader),
        evidence.population.n_texts,
    )
    labels_part = (keep**2 - remaining) / (1 - remaining)
    total = 1 / (labels_part * (1 / n_labels - 1 / n_outputs) + 1 / n_outputs)
    more = max(total - n_labels, 1)
    unit = 10 ** max(math.floor(math.log10(more)) - 1, 1)
    return float(min(math.ceil(more / unit) * unit, n_outputs - n_labels) or math.nan)
