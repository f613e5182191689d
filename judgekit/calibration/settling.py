"""About how many more labels would settle an undecided claim."""

import math

import numpy as np

from judgekit.calibration.gaps import Gap
from judgekit.calibration.rows import Row
from judgekit.records import Settings


def labels_needed(row: Row, settings: Settings, n_labels: int, controlled: Gap) -> float:
    """NaN if the claim is decided or has no estimate, or if labelling everything would not do.

    The estimate is taken to stay. The labels' part of the variance falls as one over their
    number, while the questions' part and the allowance for annotators' slips remain.
    """
    estimate, low, high = row["estimate"], row["low"], row["high"]
    if row["verdict"] != "undecided" or math.isnan(estimate):
        return math.nan
    lower, upper = {
        "gap_overstated": (settings.threshold,) * 2,
        "gap_understated": (-settings.threshold,) * 2,
    }.get(row["claim"], (0, settings.margin))
    centre = estimate - row.get("slip_shift", 0)
    # The share of its present reach that a limit may keep, if it is to clear its threshold.
    keep = max(
        (centre - lower) / max(centre - low, 1e-9), (upper - estimate) / max(high - estimate, 1e-9)
    )

    remaining = row["n_human"] / row["n"]
    if row["claim"] == "gap_at_equal_length":
        # A judge's gap has only the questions' part.
        widths = np.ptp(controlled.interval(), axis=0)
        remaining = max([remaining, *(x**2 for x in widths[:-2] / widths[-1] if x < 1)])
    if keep <= 0 or keep**2 <= remaining:
        return math.nan
    more = max(n_labels * ((1 - remaining) / (keep**2 - remaining) - 1), 1)
    unit = 10 ** max(math.floor(math.log10(more)) - 1, 1)
    return float(math.ceil(more / unit) * unit)
