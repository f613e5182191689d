"""The five claims, each `yes`, `no` or `undecided`."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from judgekit.calibration.design.population import Cells, Group
from judgekit.calibration.estimators.data import AuditData
from judgekit.calibration.estimators.evidence import CORRECTED, Evidence
from judgekit.calibration.estimators.gaps import Gap
from judgekit.calibration.rows import Row, joined
from judgekit.calibration.stats.intervals import ALPHA
from judgekit.calibration.tables.declaring import table_by_scope
from judgekit.calibration.tables.distortion import distortion_rows, verdict_of
from judgekit.calibration.tables.gaps import Gaps, gaps_of
from judgekit.calibration.tables.sample_size import labels_needed
from judgekit.calibration.tables.strictness import stricter_rows
from judgekit.records import Settings

# While labels are due, a verdict is final only at this level: Haybittle (1971), British Journal of
# Radiology 44, 793-797.
EARLY_ALPHA = 0.001
ON_MATCHED = "on the questions that both sides got right, since all right answers could mislead"


@table_by_scope(
    "claim method judge estimate low high verdict miss_estimate miss_low miss_high labels_needed "
    "provisional",
    internal="is_erased is_reversed",
)
def claims(data: AuditData, cells: Cells) -> Iterator[Row]:
    """The five claims, each with the `verdict` `yes`, `no` or `undecided`.

    The `miss_` columns give the same contrast for misses. `labels_needed` is about how many more
    labels would settle an undecided claim. A `provisional` verdict could come from looking early.
    Without a baseline there is only `stricter_on_short`, for the method `(all)`.
    """
    population = data.population
    for group in population.rivals or [population.whole]:
        gaps = gaps_of(data, cells, group.methods) if population.has_baseline else None
        rows_at = partial(claim_rows, data.evidence, data.settings, cells, group, gaps)
        rows = stricter = list(rows_at(ALPHA))
        if data.labels_due and any(row["verdict"] != "undecided" for row in rows):
            stricter = list(rows_at(EARLY_ALPHA))
        for row, held in zip(rows, stricter, strict=True):
            is_provisional = row["verdict"] not in ("undecided", held["verdict"])
            yield {"is_erased": False, "is_reversed": False} | row | {"provisional": is_provisional}


def decided_by_other_target(data: AuditData, undecided: pd.DataFrame) -> pd.DataFrame:
    """Those of the pooled rows `undecided` that the other target decides, with its verdicts."""
    evidence, cells = data.evidence, data.population.all_cells
    other, rows = replace(evidence, is_finite=not evidence.is_finite), list[Row]()
    open_gaps = undecided[undecided["claim"].str.startswith("gap")]
    for group in data.population.rivals:
        if len(data.labels.rows) and group.name in set(open_gaps["method"]):
            gaps = gaps_of(data, cells, group.methods, other)
            rows += claim_rows(other, data.settings, cells, group, gaps)
    keys = ["claim", "method", "judge"]
    found = pd.DataFrame(rows, columns=[*keys, "verdict"], dtype="str").merge(open_gaps[keys])
    return found[found["verdict"] != "undecided"]


def claim_rows(
    evidence: Evidence,
    settings: Settings,
    cells: Cells,
    group: Group,
    gaps: Gaps | None,
    level: float = ALPHA,
) -> Iterator[Row]:
    population = evidence.population
    family = (
        1 if group in (population.compressed, population.whole) else len(population.other_methods)
    )
    alpha = level / family
    adjusted = f"interval adjusted for {family} methods" if family > 1 else ""
    rows = distortion_rows(evidence, gaps.plain, settings.threshold, alpha) if gaps else []
    for row in stricter_rows(evidence, cells, group, settings, alpha):
        rows.append(row | {"verdict": _beyond_zero(row, settings.margin)})
    controlled = None
    if gaps:
        controlled, last = _at_equal_length(gaps, settings.margin, alpha)
        rows.append(last)
    for row in rows:
        note = row["note"] if np.isnan(row["estimate"]) else joined(row["note"], adjusted)
        needed = labels_needed(row, settings, evidence, controlled)
        yield row | {"method": group.name, "note": note, "labels_needed": needed}


def _beyond_zero(row: Row, margin: float) -> str:
    return verdict_of(row["low"] > 0, row["high"] < margin)


def _at_equal_length(gaps: Gaps, margin: float, alpha: float) -> tuple[Gap, Row]:
    """Where the sides got different questions right, the verdict is that of the matched gap."""

    def row_of(gap: Gap) -> Row:
        row: Row = {"claim": "gap_at_equal_length", "judge": ""}
        row |= gap.interval(alpha).row(CORRECTED) | gap.counts(CORRECTED)
        return row | {"verdict": _beyond_zero(row, margin)}

    row = row_of(gaps.controlled)
    if gaps.matched is None or (matched := row_of(gaps.matched))["verdict"] == row["verdict"]:
        return gaps.controlled, row
    return gaps.matched, matched | {"note": joined(matched["note"], ON_MATCHED)}
