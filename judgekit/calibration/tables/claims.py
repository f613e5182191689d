"""The five claims, each `yes`, `no` or `undecided`."""

from collections.abc import Iterator

import numpy as np

from judgekit.calibration.design.population import Cells, Group
from judgekit.calibration.estimators.data import AuditData
from judgekit.calibration.estimators.evidence import CORRECTED, Evidence
from judgekit.calibration.estimators.gaps import Gap
from judgekit.calibration.rows import UNDEFINED, Row, joined
from judgekit.calibration.stats.intervals import ALPHA, Interval, quotient
from judgekit.calibration.tables.declaring import table_by_scope
from judgekit.calibration.tables.gaps import Gaps, gaps_of
from judgekit.calibration.tables.sample_size import labels_needed
from judgekit.calibration.tables.strictness import stricter_rows
from judgekit.records import Settings


@table_by_scope(
    "claim method judge estimate low high verdict miss_estimate miss_low miss_high labels_needed"
)
def claims(data: AuditData, cells: Cells) -> Iterator[Row]:
    """The five claims, each with the `verdict` `yes`, `no` or `undecided`.

    The `miss_` columns give the same contrast for misses. `labels_needed` is about how many more
    labels would settle an undecided claim.
    """
    for group in data.population.rivals:
        gaps = gaps_of(data, cells, group.methods)
        yield from claim_rows(data.evidence, data.settings, cells, group, gaps)


def claim_rows(
    evidence: Evidence, settings: Settings, cells: Cells, group: Group, gaps: Gaps
) -> Iterator[Row]:
    population = evidence.population
    family = 1 if group == population.compressed else len(population.other_methods)
    alpha = ALPHA / family
    adjusted = f"interval adjusted for {family} methods" if family > 1 else ""
    at_equal_length: Row = gaps.controlled.interval(alpha).row(CORRECTED)
    at_equal_length |= gaps.controlled.counts(CORRECTED)
    differences = list(stricter_rows(evidence, cells, group, settings, alpha))
    differences.append({"claim": "gap_at_equal_length", "judge": ""} | at_equal_length)
    rows = list(_size_of_gap(evidence, gaps.plain, settings.threshold, alpha))
    for row in differences:
        rows.append(row | {"verdict": _verdict(row["low"] > 0, row["high"] < settings.margin)})
    for row in rows:
        note = row["note"] if np.isnan(row["estimate"]) else joined(row["note"], adjusted)
        needed = labels_needed(row, settings, evidence, gaps.controlled)
        yield row | {"method": group.name, "note": note, "labels_needed": needed}


def _verdict(yes: bool, no: bool) -> str:
    return "yes" if yes else "no" if no else "undecided"


def _size_of_gap(evidence: Evidence, gap: Gap, threshold: float, alpha: float) -> Iterator[Row]:
    gaps = gap.interval(alpha)
    corrected = Interval(*(np.full(len(part), part[CORRECTED]) for part in gaps))
    kept = quotient(corrected, gaps, gap.correlation_with_corrected)
    shrinkage = Interval(1 - kept.estimate, 1 - kept.high, 1 - kept.low)
    rows = []
    for at, judge in enumerate(evidence.verdicts.judges):
        row: Row = {"judge": judge, **shrinkage.row(at), **gap.counts(CORRECTED)}
        if not np.isnan(corrected.estimate[at]):
            row["note"] = joined(row["note"], gap.notes[at])
            if not gap.covers_the_cells[at]:
                row |= UNDEFINED
            elif np.isnan(row["estimate"]):
                row["note"] = joined("the judge's gap cannot be told from 0", row["note"])
        rows.append(row)
    for row in rows:
        decided = _verdict(row["low"] > threshold, row["high"] < threshold)
        yield row | {"claim": "gap_overstated", "verdict": decided}
    for row in rows:
        decided = _verdict(row["high"] < -threshold, row["low"] > -threshold)
        yield row | {"claim": "gap_understated", "verdict": decided}
