"""The five claims, each `yes`, `no` or `undecided`."""

from collections.abc import Iterator

import numpy as np

from judgekit.calibration import contrasts
from judgekit.calibration.evidence import NO_LABELS_YET, Evidence, unreached_note
from judgekit.calibration.gaps import Gap
from judgekit.calibration.intervals import ALPHA, Interval, quotient
from judgekit.calibration.population import Cells, Group
from judgekit.calibration.reference import SlipRate
from judgekit.calibration.rows import INTERVAL, Row, joined
from judgekit.calibration.weights import NO_LABELS_WITH_VERDICT
from judgekit.records import Settings

CLAIM_COLUMNS = (
    *("claim", "method", "judge", *INTERVAL, "verdict"),
    *(f"miss_{name}" for name in INTERVAL),
)


def claim_rows(
    evidence: Evidence, settings: Settings, cells: Cells, group: Group, gaps: tuple[Gap, Gap]
) -> Iterator[Row]:
    """The claims about one group, from its plain and its length-controlled gap."""
    population = evidence.population
    family = 1 if group == population.compressed else len(population.rivals) - 1
    alpha = ALPHA / family
    adjusted = f"interval adjusted for {family} methods" if family > 1 else ""
    for row in (
        *_size_of_gap(evidence, gaps[0], settings.threshold, alpha),
        *_unequal_treatment(evidence, cells, group, settings.margin, alpha),
        _gap_at_equal_length(gaps[1], settings.margin, alpha),
    ):
        note = row["note"] if np.isnan(row["estimate"]) else joined(row["note"], adjusted)
        yield row | {"method": group.name, "note": note}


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
            if not gap.covers_every_cell[at]:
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


def _gap_at_equal_length(gap: Gap, margin: float, alpha: float) -> Row:
    row: Row = {"claim": "gap_at_equal_length", "judge": "", **gap.interval(alpha).row(-1)}
    return row | gap.counts(-1) | {"verdict": verdict(row["low"] > 0, row["high"] < margin)}


def _unequal_treatment(
    evidence: Evidence, cells: Cells, group: Group, margin: float, alpha: float
) -> Iterator[Row]:
    population, sample = evidence.population, evidence.sample
    both = group.methods + population.baseline.methods
    for claim, methods in (
        ("stricter_on_compressed", both),
        ("stricter_on_short", both if group == population.compressed else group.methods),
    ):
        counts = population.length_counts[np.ix_(methods, cells)].sum(axis=(0, 1))
        at, n = population.members(sample.labels.rows, cells, methods), counts.sum()
        if claim == "stricter_on_compressed":
            split = contrasts.compressed_against_baseline(evidence, at)
            lacking = "too few outputs labelled valid have a like one on the other side"
        else:
            split = contrasts.short_against_long(evidence, at, counts)
            lacking = "too few outputs labelled valid differ in length within a method"
        false_alarms = contrasts.error_contrast(evidence, at, split, misses=False)
        misses = contrasts.error_contrast(evidence, at, split, misses=True)
        plain, allowing = false_alarms.allowing_for_slips(alpha, sample.slips.allowed)
        beside = misses.allowing_for_slips(alpha, sample.slips.allowed)[1]
        vanishing = false_alarms.vanishing_slip(alpha, plain.low > 0)

        reach = sample.weights.reach[
            sample.unreached[population.members(sample.unreached, cells, methods)]
        ]
        left_out = unreached_note(len(reach) / n) if len(reach) else ""
        for code, judge in enumerate(evidence.verdicts.judges):
            row: Row = {"claim": claim, "judge": judge, "n": n}
            row |= allowing.row(code) | beside.row(code, "miss_")
            if (reach == NO_LABELS_WITH_VERDICT).any():
                # Error rates need labels under both verdicts.
                row |= {name: np.nan for name in row if name.endswith(INTERVAL)}
                note = ""
            elif np.isnan(row["estimate"]):
                note = lacking
            else:
                note = _slip_note(sample.slips, vanishing[code])
                if np.isnan(row["miss_estimate"]):
                    note = joined(note, "too few outputs labelled invalid to contrast misses")
            yield row | {
                "verdict": verdict(row["low"] > 0, row["high"] < margin),
                "n_human": false_alarms.n_labelled[code],
                "note": joined(note, left_out) if len(sample.labels.rows) else NO_LABELS_YET,
            }


def _slip_note(slips: SlipRate, vanishing: float) -> str:
    basis = "assumed" if slips.assumed else f"from {slips.double_labels} double labels"
    note = f"allows for label errors up to {slips.allowed:.1%} ({basis})"
    if np.isnan(vanishing):
        return note
    return f"{note}; the finding vanishes at a label error rate of {vanishing:.1%}"
