"""Rates and gaps: each method's figure on the audit's scale, and that less the baseline's."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from judgekit.calibration.design.labels import UNMEASURED_ERROR
from judgekit.calibration.design.population import Answers, Cells, Group, Methods
from judgekit.calibration.estimators.balance import Balance
from judgekit.calibration.estimators.data import AuditData, shared
from judgekit.calibration.estimators.evidence import CORRECTED, NO_OUTPUTS, Evidence, Measured
from judgekit.calibration.estimators.gaps import Gap, gap_in_win_rates, measure_gap
from judgekit.calibration.estimators.sample import Sample
from judgekit.calibration.estimators.shares import change
from judgekit.calibration.notes import INTERVAL, NOT_GRADED, UNDEFINED, Row
from judgekit.calibration.stats.arrays import dot, ratio
from judgekit.calibration.stats.intervals import Interval, Mean, combined, envelope, observed_mean
from judgekit.calibration.tables.declaring import NOT_PAIRS, ONLY_BINARY, table_by_domain
from judgekit.options import END_TO_END
from judgekit.ratings import VALID


@table_by_domain("method estimator judge estimate low high", needs_baseline=False)
def rates(data: AuditData, cells: Cells) -> Iterator[Row]:
    """The invalid share, or RWAC/correct: by each judge, by the labels alone, and corrected.

    On other scales a rate is the mean grade or the win rate, so that higher is better. For pairs,
    the rate of `(all)` is the win rate of a.
    """
    for group in data.population.groups:
        yield from measured_rows(data.evidence, group, data.evidence.mean_of(cells, group.methods))


@table_by_domain(
    "method quantity estimate low high error_rate is_measured",
    internal="is_near_label_error",
    needs_baseline=False,
    scales=ONLY_BINARY,
)
def annotator_error(data: AuditData, cells: Cells) -> Iterator[Row]:
    """How far annotator error could move each corrected `rate` and `gap`.

    `low` and `high` hold the true figure if a label is wrong at any rate up to `error_rate`. That
    is the most that the double labels allow, or 20% if it is not measured.
    """
    evidence, errors, population = data.evidence, data.annotator_error, data.population
    rate = max(errors.allowed, UNMEASURED_ERROR) if errors.assumed else errors.limit
    common = {"error_rate": rate, "is_measured": not errors.assumed, "is_near_label_error": False}
    for group in population.groups:
        measured = evidence.mean_of(cells, group.methods)
        variants = measured, evidence.without_label_errors(measured, rate)
        row: Row = envelope([one.rate.estimate.interval() for one in variants]).row(CORRECTED)
        at = population.members(data.labels.rows, cells, group.methods)
        from_errors_alone = _label_errors(data)[at].mean() if len(at) else 0
        row["is_near_label_error"] = 0 < row["estimate"] <= 2 * from_errors_alone
        row |= {"n": measured.n[CORRECTED], "n_human": len(measured.texts)}
        keys = {"method": group.name, "quantity": "rate", "note": measured.notes[CORRECTED]}
        yield common | keys | row
    for group in population.comparators:
        gap = _gap(data, data.within_cells, cells, group.methods, evidence)
        interval = envelope([gap.in_rates(), gap.without_label_errors(evidence, rate).in_rates()])
        keys = {"method": group.name, "quantity": "gap"}
        yield common | keys | interval.row(CORRECTED) | gap.counts(CORRECTED)


@shared
def _label_errors(data: AuditData) -> np.ndarray:
    """For each label on an output that most judges accept, the chance of being wrongly invalid."""
    (errors,) = data.evidence.label_process.errors(data.annotator_error.rate).wrongly_invalid
    return np.where(data.verdicts.majority(data.labels.rows) < 0, 0, errors)


@table_by_domain(
    "method estimator judge estimate low high", needs_baseline=False, scales=ONLY_BINARY
)
def rwac(data: AuditData, cells: Cells) -> Iterator[Row]:
    """Right answers with a wrong chain, as a share of all outputs."""
    for group in data.population.groups:
        measured = data.evidence.mean_of(cells, group.methods)
        graded = accuracy_row(data, cells, group)
        rows = measured_rows(data.evidence, group, measured)
        if (mean := accuracy_mean(data, cells, group)) is None:
            yield from (row | graded for row in rows)
        elif not graded["n_correct"]:
            yield from (row | graded | {"note": "no right answers"} for row in rows)
        else:
            interval = _product(mean, measured.rate)
            yield from (row | interval.row(at) | {"n": graded["n"]} for at, row in enumerate(rows))


@table_by_domain("method estimate low high n_correct", needs_baseline=False, scales=NOT_PAIRS)
def accuracy(data: AuditData, cells: Cells) -> Iterator[Row]:
    """The share of final answers that are right."""
    return (accuracy_row(data, cells, group) for group in data.population.groups)


def accuracy_row(data: AuditData, cells: Cells, group: Group) -> Row:
    population, correct = data.answers
    rows, mean = population.domain(cells, group.methods).rows, accuracy_mean(data, cells, group)
    row = {"method": group.name, "n": len(rows)}
    if correct is None or mean is None:
        note = NOT_GRADED if correct is None else NO_OUTPUTS
        return row | UNDEFINED | {"n_correct": np.nan, "note": note}
    return row | mean.estimate.interval().row(0) | {"n_correct": int(correct.take(rows).sum())}


def measured_rows(evidence: Evidence, group: Group, measured: Measured) -> Iterator[Row]:
    interval = measured.interval()
    for at, estimator in enumerate(evidence.estimators):
        counts = {"n": measured.n[at], "n_human": measured.n_labelled[at]}
        row: Row = {"method": group.name, "note": measured.notes[at]}
        yield row | estimator | counts | interval.row(at)


@shared
def accuracy_mean(data: AuditData, cells: Cells, group: Group) -> Mean | None:
    answers = data.answers
    graded = answers.population.domain(cells, group.methods)
    if answers.correct is None or not len(graded.rows):
        return None
    correct = graded.question_totals(answers.correct[:, None])
    sizes = graded.clusters.total(np.diff(graded.unit_bounds)[None])
    mean = observed_mean(correct, sizes, graded.clusters.questions)
    return mean.without_error() if data.evidence.is_finite else mean


def _product(accuracy: Mean, rate: Mean) -> Interval:
    """RWAC is accuracy times RWAC/correct, and each one's error is scaled by the other."""
    errors = combined(rate, accuracy, (accuracy.estimate.value, rate.estimate.value))
    value = accuracy.estimate.value * rate.estimate.value
    below, above = errors.margins(prior_share=1) + errors.uncovered
    return Interval(value, value - below, value + above).clipped(0, 1)


_COLUMNS = "method estimator judge length_controlled estimate low high overlap"
# Accuracies are taken to differ beyond this many standard errors of McNemar's test.
SELECTED_BEYOND = 2.0


class Gaps(NamedTuple):
    plain: Gap
    controlled: Gap
    # At equal length on the questions that both got right, if they got different ones right.
    matched: Gap | None = None


@table_by_domain(_COLUMNS)
def gaps(data: AuditData, cells: Cells) -> Iterator[Row]:
    """Each method's rate less the baseline's, plain and at equal length.

    `overlap` is the area that the two distributions of length share.
    """
    for group in data.population.comparators:
        yield from _gap_rows(data, group, gaps_of(data, cells, group.methods))


@table_by_domain(_COLUMNS, internal="is_selected", scales=NOT_PAIRS)
def matched_gaps(data: AuditData, cells: Cells) -> Iterator[Row]:
    """The same, on the questions that both sides got right."""
    for group in data.population.comparators:
        balances = data.matched, data.matched_at_equal_length
        plain, controlled = (
            _gap(data, one, cells, group.methods, data.evidence) for one in balances
        )
        selection = {"is_selected": _is_selected(data, cells, group.methods)}
        yield from (row | selection for row in _gap_rows(data, group, Gaps(plain, controlled)))


def _gap_rows(data: AuditData, group: Group, both: Gaps) -> Iterator[Row]:
    keys = {"method": group.name, "overlap": both.controlled.overlap}
    for gap, is_controlled in ((both.plain, False), (both.controlled, True)):
        for row in gap.rows(data.evidence):
            yield row | keys | {"length_controlled": is_controlled}


def gaps_of(
    data: AuditData, cells: Cells, methods: Methods, varied: Evidence | None = None
) -> Gaps:
    """A group's gaps. `varied` takes the place of the audit's own evidence."""

    def measured(balance: Balance) -> Gap:
        return _gap(data, balance, cells, methods, varied or data.evidence)

    matched = measured(data.matched_at_equal_length) if _is_selected(data, cells, methods) else None
    return Gaps(measured(data.within_cells), measured(data.at_equal_length), matched)


@shared
def _gap(
    data: AuditData, balance: Balance, cells: Cells, methods: Methods, evidence: Evidence
) -> Gap:
    if data.scale.is_pairwise:
        return gap_in_win_rates(evidence, cells, methods, balance is data.at_equal_length)
    return measure_gap(evidence, balance, cells, methods)


@shared
def _is_selected(data: AuditData, cells: Cells, methods: Methods) -> bool:
    """Whether one side is right less often, so that its right answers may be the easier ones."""
    (graded, correct), partner = data.answers, data.graded_partners
    if correct is None:
        return False
    rows = graded.domain(cells, methods).rows
    rows = rows[partner[rows] >= 0]
    change = correct[rows] - correct[partner[rows]]
    return bool(abs(change.sum()) > SELECTED_BEYOND * np.sqrt(np.count_nonzero(change)))


@shared
def _with_skips(data: AuditData) -> Sample:
    return data.sample_with_skips(np.full(len(data.labels.skipped), VALID))


@table_by_domain("method estimator judge missing low high", needs_baseline=False, scales=NOT_PAIRS)
def missing(data: AuditData, cells: Cells) -> Iterator[Row]:
    """Missing verdicts and skipped labels, with the least and greatest rate that they allow."""
    evidence, population, with_skips = data.evidence, data.population, _with_skips(data)
    is_skip = np.isin(
        with_skips.labels.representative, population.representative[data.labels.skipped]
    )
    for group in population.groups:
        rows = population.domain(cells, group.methods).rows
        verdicts = evidence.verdicts.value.take(rows, axis=1)
        at = population.members(with_skips.labels.rows, cells, group.methods)
        absent = np.count_nonzero(np.isnan(verdicts), axis=1)
        least = ratio(np.nansum(1 - verdicts, axis=1), len(rows))
        weight, skipped = with_skips.weight[at], is_skip[at]
        low = [*least, ratio(dot(weight, 1 - with_skips.labels.value[at]), weight.sum())]
        doubt = [*ratio(absent, len(rows)), ratio(weight[skipped].sum(), weight.sum())]
        counts = [(count, len(rows), 0) for count in absent]
        counts.append((skipped.sum(), len(at), with_skips.labels.count(at[~skipped])))
        for code, (count, n, n_human) in enumerate(counts):
            row = {"method": group.name, "missing": count, "n": n, "n_human": n_human}
            ends = np.array([low[code], low[code] + doubt[code]])
            if not data.scale.is_binary:
                ends = data.scale.score(1 - ends[::-1])
            row["low"], row["high"] = ends.tolist()
            row["note"] = "nothing to count" if np.isnan(low[code]) else ""
            yield row | evidence.estimators[code]


@table_by_domain("method replay quantity estimator judge estimate low high", scales=ONLY_BINARY)
def end_to_end(data: AuditData, cells: Cells) -> Iterator[Row]:
    """Each end-to-end method's `accuracy` and `rate`, less those of the same under `replay`."""
    singles = {group.name: group for group in data.population.single_methods}
    for name, group in singles.items():
        replayed = singles.get(name.removesuffix(END_TO_END), group)
        if replayed == group:
            continue
        keys = {"method": name, "replay": replayed.name, "estimator": "", "judge": ""}
        if data.answers.correct is not None:
            own, theirs = (_grades(data.answers, cells, side) for side in (group, replayed))
            found = change(own, theirs, "correct")
            note = "" if found["n_pairs"] else "no question has both answers"
            row = {"quantity": "accuracy", "n": 2 * found["n_pairs"], "note": note}
            yield keys | row | {part: found[f"change_{part}"] for part in INTERVAL}
        gap = measure_gap(data.evidence, data.within_cells, cells, group.methods, replayed)
        for row in gap.rows(data.evidence):
            yield keys | row | {"quantity": "rate"}


def _grades(answers: Answers, cells: Cells, group: Group) -> pd.DataFrame:
    population, rows = answers.population, answers.population.domain(cells, group.methods).rows
    columns = {"question": population.question, "cell": population.cell, "correct": answers.correct}
    return pd.DataFrame({name: np.asarray(values)[rows] for name, values in columns.items()})
