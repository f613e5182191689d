"""Accuracy, RWAC/correct and RWAC."""

from collections.abc import Iterator

import numpy as np

from judgekit.calibration.design.population import Cells, Group
from judgekit.calibration.estimators.data import AuditData, shared
from judgekit.calibration.estimators.evidence import NO_OUTPUTS, Evidence, Measured
from judgekit.calibration.rows import UNDEFINED, Row
from judgekit.calibration.stats.intervals import Interval
from judgekit.calibration.stats.means import Mean, combined, exact, observed_mean
from judgekit.calibration.tables.declaring import table_by_scope

NOT_GRADED = "the outputs have no answer_correct"


@table_by_scope("method estimator judge estimate low high", internal="is_near_label_error")
def rates(data: AuditData, cells: Cells) -> Iterator[Row]:
    """RWAC/correct: by each judge, by the labels alone, and corrected."""
    for group in data.population.groups:
        at = data.population.members(data.labels.rows, cells, group.methods)
        error = _label_errors(data)[at].mean() if len(at) else 0
        for row in measured_rows(data.evidence, group, data.evidence.plainly(cells, group.methods)):
            is_near = row["estimator"] != "judge" and 0 < row["estimate"] <= 2 * error
            yield row | {"is_near_label_error": is_near}


@shared
def _label_errors(data: AuditData) -> np.ndarray:
    """For each label that most judges would accept, the chance of wrongly ending as invalid."""
    chances = data.evidence.readings.errors(np.array([[data.annotator_error.rate]]))[1, 0]
    return np.where(data.verdicts.majority(data.labels.rows) > 0, 0, chances)


@table_by_scope("method estimator judge estimate low high")
def rwac(data: AuditData, cells: Cells) -> Iterator[Row]:
    """Right answers with a wrong chain, as a share of all outputs."""
    for group in data.population.groups:
        measured = data.evidence.plainly(cells, group.methods)
        graded = accuracy_row(data, cells, group)
        rows = measured_rows(data.evidence, group, measured)
        if (mean := accuracy_mean(data, cells, group)) is None:
            yield from (row | graded for row in rows)
        elif not graded["n_correct"]:
            yield from (row | graded | {"note": "no right answers"} for row in rows)
        else:
            interval = _product(mean, measured.mean)
            yield from (row | interval.row(at) | {"n": graded["n"]} for at, row in enumerate(rows))


@table_by_scope("method estimate low high n_correct")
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
    interval = measured.mean.estimate.interval()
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
    return exact(mean) if data.evidence.is_finite else mean


def _product(accuracy: Mean, rate: Mean) -> Interval:
    """RWAC is accuracy times RWAC/correct, and each one's error is scaled by the other."""
    errors = combined(rate, accuracy, (accuracy.estimate.value, rate.estimate.value))
    value = accuracy.estimate.value * rate.estimate.value
    below, above = errors.margins(prior_share=1) + errors.uncovered
    return Interval(value, value - below, value + above).clipped(0, 1)
