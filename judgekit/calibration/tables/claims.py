"""The five claims, each `yes`, `no` or `undecided`.

Two ask whether a judge distorts the gap, two whether it is stricter on some outputs, and one
whether the gap remains at equal length. docs/statistics.md has the rule for each.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from judgekit.calibration.design.labels import AnnotatorError
from judgekit.calibration.design.population import Cells, Group, Methods
from judgekit.calibration.estimators.data import AuditData
from judgekit.calibration.estimators.error_rates import (
    compressed_against_baseline,
    error_contrast,
    short_against_long,
)
from judgekit.calibration.estimators.evidence import CORRECTED, JUDGES, NO_LABELS_YET, Evidence
from judgekit.calibration.estimators.gaps import Gap
from judgekit.calibration.notes import UNDEFINED, Row, joined
from judgekit.calibration.stats.intervals import ALPHA, Interval, quotient
from judgekit.calibration.tables.declaring import table_by_domain
from judgekit.calibration.tables.rates import Gaps, gaps_of
from judgekit.options import AuditOptions

# While labels are due, a verdict is final only at this level: Haybittle (1971), British Journal of
# Radiology 44, 793-797.
EARLY_ALPHA = 0.001
ON_MATCHED = "on the questions that both sides got right, since all right answers could mislead"


@table_by_domain(
    "claim method judge estimate low high verdict miss_estimate miss_low miss_high labels_needed "
    "provisional",
    internal="is_erased is_reversed",
    needs_baseline=False,
)
def claims(data: AuditData, cells: Cells) -> Iterator[Row]:
    """The five claims, each with the `verdict` `yes`, `no` or `undecided`.

    The `miss_` columns give the same contrast for misses. `labels_needed` is about how many more
    labels would settle an undecided claim. A `provisional` verdict could come from looking early.
    Without a baseline there is only `stricter_on_short`, for the method `(all)`.
    """
    population = data.population
    for group in population.comparators or [population.whole]:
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
    for group in data.population.comparators:
        if len(data.labels.rows) and group.name in set(open_gaps["method"]):
            gaps = gaps_of(data, cells, group.methods, other)
            rows += claim_rows(other, data.settings, cells, group, gaps)
    keys = ["claim", "method", "judge"]
    found = pd.DataFrame(rows, columns=[*keys, "verdict"], dtype="str").merge(open_gaps[keys])
    return found[found["verdict"] != "undecided"]


def claim_rows(
    evidence: Evidence,
    settings: AuditOptions,
    cells: Cells,
    group: Group,
    gaps: Gaps | None,
    level: float = ALPHA,
) -> Iterator[Row]:
    """All claims about one group of methods in some cells, tested at this `level`."""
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
        row |= gap.in_rates(alpha).row(CORRECTED) | gap.counts(CORRECTED)
        return row | {"verdict": _beyond_zero(row, margin)}

    row = row_of(gaps.controlled)
    if gaps.matched is None or (matched := row_of(gaps.matched))["verdict"] == row["verdict"]:
        return gaps.controlled, row
    return gaps.matched, matched | {"note": joined(matched["note"], ON_MATCHED)}


WRONG_SIGN = "the judge's gap has the wrong sign"
ERASED = "the judge's gap cannot be told from 0, but the corrected gap can"


def verdict_of(yes: bool, no: bool) -> str:
    return "yes" if yes else "no" if no else "undecided"


def distortion_rows(evidence: Evidence, gap: Gap, threshold: float, alpha: float) -> list[Row]:
    """Whether each judge overstates or understates the gap, from the ratio of its gap and ours.

    The ratio needs a denominator that is clear of 0. That is the judge's gap if possible, and
    otherwise the corrected one.
    """
    gaps, correlation = gap.in_rates(alpha), gap.correlation_with_corrected
    corrected = Interval(*(np.full(len(part), part[CORRECTED]) for part in gaps))
    kept, shown = quotient(corrected, gaps, correlation), quotient(gaps, corrected, correlation)
    shrinkage = Interval(1 - kept.estimate, 1 - kept.high, 1 - kept.low)
    over, under = [], []
    for at, judge in enumerate(evidence.verdicts.raters):
        row: Row = {"judge": judge, **shrinkage.row(at), **gap.counts(CORRECTED)}
        is_comparable = gap.is_comparable[at] and not np.isnan(gaps.estimate[at])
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


# Error rates need labels under both verdicts, so a method is left out if more than this share of
# its outputs has a verdict or a stratum without any.
MAX_SELECTED_OUT = 0.02

_TOO_FEW = {
    "stricter_on_compressed": "too few outputs labelled {valid} have a like one on the other side",
    "stricter_on_short": "too few outputs labelled {valid} differ in length within a method",
}


def stricter_rows(
    evidence: Evidence, cells: Cells, group: Group, settings: AuditOptions, alpha: float
) -> Iterator[Row]:
    """The two `stricter_*` claims for each judge, as yet without verdicts."""
    population = evidence.population
    if not population.has_baseline:
        yield from _contrast_rows(
            evidence, "stricter_on_short", cells, group.methods, settings, alpha
        )
        return
    both = group.methods + population.baseline.methods
    yield from _contrast_rows(evidence, "stricter_on_compressed", cells, both, settings, alpha)
    within = both if group == population.compressed else group.methods
    yield from _contrast_rows(evidence, "stricter_on_short", cells, within, settings, alpha)


def _contrast_rows(
    evidence: Evidence,
    claim: str,
    cells: Cells,
    methods: Methods,
    settings: AuditOptions,
    alpha: float,
) -> Iterator[Row]:
    population, errors = evidence.population, evidence.sample.annotator_error
    margin, valid, invalid = settings.margin, settings.scale.best.name, settings.scale.worst.name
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

    for code, judge in enumerate(evidence.verdicts.raters):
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


def labels_needed(
    row: Row, settings: AuditOptions, evidence: Evidence, controlled: Gap | None
) -> float:
    """About how many more labels would settle an undecided claim.

    It is NaN if the claim is decided or has no estimate, or if labelling everything would not do.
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
        widths = np.ptp(controlled.in_rates(), axis=0)
        shares = widths[JUDGES] / widths[CORRECTED]
        remaining = np.max(shares[shares < 1] ** 2, initial=remaining)
    if keep <= 0 or keep**2 <= remaining or remaining >= 1:
        return math.nan
    n_labels, n_outputs = (
        np.count_nonzero(evidence.sample.labels.is_representative),
        evidence.population.n_texts,
    )
    labels_part = (keep**2 - remaining) / (1 - remaining)
    total = 1 / (labels_part * (1 / n_labels - 1 / n_outputs) + 1 / n_outputs)
    more = max(total - n_labels, 1)
    unit = 10 ** max(math.floor(math.log10(more)) - 1, 1)
    return float(min(math.ceil(more / unit) * unit, n_outputs - n_labels) or math.nan)
