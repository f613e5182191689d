"""The claims that a judge overstates or understates the gap."""

import numpy as np

from judgekit.calibration.estimators.evidence import CORRECTED, Evidence
from judgekit.calibration.estimators.gaps import Gap
from judgekit.calibration.rows import UNDEFINED, Row, joined
from judgekit.calibration.stats.intervals import Interval, quotient

WRONG_SIGN = "the judge's gap has the wrong sign"
ERASED = "the judge's gap cannot be told from 0, but the corrected gap can"


def verdict_of(yes: bool, no: bool) -> str:
    return "yes" if yes else "no" if no else "undecided"


def distortion_rows(evidence: Evidence, gap: Gap, threshold: float, alpha: float) -> list[Row]:
    """By the ratio of the two gaps, with whichever is clear of 0 at the bottom."""
    gaps, correlation = gap.interval(alpha), gap.correlation_with_corrected
    corrected = Interval(*(np.full(len(part), part[CORRECTED]) for part in gaps))
    kept, shown = quotient(corrected, gaps, correlation), quotient(gaps, corrected, correlation)
    shrinkage = Interval(1 - kept.estimate, 1 - kept.high, 1 - kept.low)
    over, under = [], []
    for at, judge in enumerate(evidence.verdicts.judges):
        row: Row = {"judge": judge, **shrinkage.row(at), **gap.counts(CORRECTED)}
        is_comparable = gap.covers_the_cells[at] and not np.isnan(gaps.estimate[at])
        if not np.isnan(corrected.estimate[at]):
            row["note"] = joined(row["note"], gap.notes[at])
            if not is_comparable:
                row |= UNDEFINED
        too_large = verdict_of(row["low"] > threshold, row["high"] < threshold)
        too_small = verdict_of(row["high"] < -threshold, row["low"] > -threshold)
        is_clear = is_comparable and not np.isnan(shown.estimate[at])
        if is_clear and np.isnan(row["estimate"]):
            too_large = verdict_of(False, shown.high[at] * (1 - threshold) < 1)
            too_small = verdict_of(shown.high[at] * (1 + threshold) < 1, False)
            row |= {"note": joined(ERASED, row["note"]), "is_erased": too_small == "yes"}
        elif is_clear and shown.estimate[at] < 0:
            too_large, too_small = "no", "yes"
            row |= {"note": joined(WRONG_SIGN, row["note"]), "is_reversed": True}
        elif is_comparable and np.isnan(row["estimate"]) and not np.isnan(corrected.estimate[at]):
            row["note"] = joined("the judge's gap cannot be told from 0", row["note"])
        over.append(row | {"claim": "gap_overstated", "verdict": too_large})
        under.append(row | {"claim": "gap_understated", "verdict": too_small})
    return over + under
