"""The intervals and notes of the two `stricter_*` claims."""

from collections.abc import Iterator

import numpy as np

from judgekit.calibration.design.annotator_error import AnnotatorError
from judgekit.calibration.design.population import Cells, Group, Methods
from judgekit.calibration.estimators.contrasts import (
    compressed_against_baseline,
    error_contrast,
    short_against_long,
)
from judgekit.calibration.estimators.evidence import NO_LABELS_YET, Evidence
from judgekit.calibration.rows import Row, joined
from judgekit.records import Settings

# Error rates need labels under both verdicts, so a method is left out if more than this share of
# its outputs has a verdict or a stratum without any.
MAX_SELECTED_OUT = 0.02

_TOO_FEW = {
    "stricter_on_compressed": "too few outputs labelled {valid} have a like one on the other side",
    "stricter_on_short": "too few outputs labelled {valid} differ in length within a method",
}


def stricter_rows(
    evidence: Evidence, cells: Cells, group: Group, settings: Settings, alpha: float
) -> Iterator[Row]:
    population = evidence.population
    if not population.has_baseline:
        yield from _rows(evidence, "stricter_on_short", cells, group.methods, settings, alpha)
        return
    both = group.methods + population.baseline.methods
    yield from _rows(evidence, "stricter_on_compressed", cells, both, settings, alpha)
    within = both if group == population.compressed else group.methods
    yield from _rows(evidence, "stricter_on_short", cells, within, settings, alpha)


def _rows(
    evidence: Evidence, claim: str, cells: Cells, methods: Methods, settings: Settings, alpha: float
) -> Iterator[Row]:
    population, errors = evidence.population, evidence.sample.annotator_error
    margin, (valid, invalid) = settings.margin, settings.label_words
    by_length = population.length_counts[np.ix_(methods, cells)].sum(axis=1)
    uncovered = evidence.uncovered[np.ix_(methods, cells)].sum(axis=1)
    sizes, lengths = by_length.sum(axis=1), by_length.sum(axis=0)
    usable = uncovered[:, 1] <= MAX_SELECTED_OUT * sizes
    at = population.members(evidence.sample.labels.rows, cells, tuple(np.compress(usable, methods)))
    left_out = ""
    if uncovered.any():
        outcome = "" if usable.all() else ", so their methods are left out"
        left_out = evidence.uncovered_note(min(uncovered.sum() / sizes.sum(), 1), outcome)

    on_short = claim == "stricter_on_short"
    if on_short:
        split = short_against_long(evidence, at, lengths)
    else:
        split = compressed_against_baseline(evidence, at)
    false_alarms, misses = (error_contrast(evidence, at, split, misses=x) for x in (False, True))
    plain, allowing = false_alarms.allowing_for_errors(alpha, errors.allowed)
    beside = misses.allowing_for_errors(alpha, errors.allowed_for_misses)[1]
    vanishing = false_alarms.vanishing_error_rate(alpha, plain.low > 0)

    # Harshness at both extremes cancels in the contrast, and must not pass for a `no`.
    both_ends = (allowing.high < margin) & on_short
    if both_ends.any():
        to_median = short_against_long(evidence, at, lengths, middle_for_long=True)
        against_middle = error_contrast(evidence, at, to_median, misses=False).interval(alpha)
        both_ends &= (against_middle.low > 0) & (against_middle.high >= margin)
        allowing = allowing._replace(high=np.where(both_ends, against_middle.high, allowing.high))

    for code, judge in enumerate(evidence.verdicts.judges):
        row: Row = {"claim": claim, "judge": judge, "n": sizes.sum()}
        row |= allowing.row(code) | beside.row(code, "miss_")
        notes = [_error_note(errors, vanishing[code])]
        if np.isnan(row["estimate"]):
            notes = [_TOO_FEW[claim].format(valid=valid) if usable.all() else ""]
        elif np.isnan(row["miss_estimate"]):
            notes.append(f"too few outputs labelled {invalid} to contrast misses")
        if both_ends[code]:
            notes.append("short outputs draw more false alarms than middling ones")
        note = joined(*notes, left_out) if len(evidence.sample.labels.rows) else NO_LABELS_YET
        row["error_shift"] = plain.low[code] - allowing.low[code]
        yield row | {"n_human": false_alarms.n_labelled[code], "note": note}


def _error_note(errors: AnnotatorError, vanishing: float) -> str:
    basis = "assumed" if errors.assumed else f"from {errors.double_labels} double labels"
    note = f"allows for label errors up to {errors.allowed:.1%} ({basis})"
    if np.isnan(vanishing):
        return note
    return joined(note, f"the finding vanishes at a label error rate of {vanishing:.1%}")
