"""The five claims, each `yes`, `no` or `undecided`."""

from collections.abc import Iterator

import numpy as np

from judgekit.calibration.evidence import Evidence
from judgekit.calibration.gaps import Gap
from judgekit.calibration.intervals import ALPHA, Interval, quotient
from judgekit.calibration.population import Cells, Group
from judgekit.calibration.rows import INTERVAL, Row, joined
from judgekit.calibration.settling import labels_needed
from judgekit.calibration.strictness import stricter_rows
from judgekit.records import Settings

CLAIM_COLUMNS = (
    *("claim", "method", "judge", *INTERVAL, "verdict"),
    *(f"miss_{name}" for name in INTERVAL),
    "labels_needed",
)


def claim_rows(
    evidence: Evidence, settings: Settings, cells: Cells, group: Group, gaps: tuple[Gap, Gap]
) -> Iterator[Row]:
    """The claims about one group, from its plain and its length-controlled gap."""
    population = evidence.population
    family = 1 if group == population.compressed else len(population.rivals) - 1
    alpha = ALPHA / family
    adjusted = f"interval adjusted for {family} methods" if family > 1 else ""
    differences = [
        *stricter_rows(evidence, cells, group, settings.margin, alpha),
        {"claim": "gap_at_equal_length", "judge": ""}
        | gaps[1].interval(alpha).row(-1)
        | gaps[1].counts(-1),
    ]
    for row in (
        *_size_of_gap(evidence, gaps[0], settings.threshold, alpha),
        *(_with_verdict(row, settings.margin) for row in differences),
    ):
        note = row["note"] if np.isnan(row["estimate"]) else joined(row["note"], adjusted)
        needed = labels_needed(row, settings, evidence, gaps[1])
        yield row | {"method": group.name, "note": note, "labels_needed": needed}


def verdict(yes: bool, no: bool) -> str:
    return "yes" if yes else "no" if no else "undecided"


def _size_of_gap(evidence: Evidence, gap: Gap, threshold: float, alpha: float) -> Iterator[Row]:
    gaps = gap.interval(alpha)
    corrected = Interval(*(np.full(len(part), part[-1]) for part in gaps))
    kept = quotient(corrected, gaps, gap.correlation_with_corrected)
    shrinkage = Interval(1 - kept.estimate, 1 - kept.high, 1 - kept.low)
    rows = []
    for at, judge in enumerate(evidence.verdicts.judges):
        row: Row = {"judge": judge, **shrinkage.row(at), **gap.counts(-1)}
        if not np.isnan(corrected.estimate[at]):
            row["note"] = joined(row["note"], gap.notes[at])
            if not gap.covers_the_cells[at]:
                row |= dict.fromkeys(INTERVAL, np.nan)
            elif np.isnan(row["estimate"]):
                row["note"] = joined("the judge's gap cannot be told from 0", row["note"])
        rows.append(row)
    for row in rows:
        decided = verdict(row["low"] > threshold, row["high"] < threshold)
        yield row | {"claim": "gap_overstated", "verdict": decided}
    for row in rows:
        decided = verdict(row["high"] < -threshold, row["low"] > -threshold)
        yield row | {"claim": "gap_understated", "verdict": decided}


def _with_verdict(row: Row, margin: float) -> Row:
    return row | {"verdict": verdict(row["low"] > 0, row["high"] < margin)}
