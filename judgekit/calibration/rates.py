"""Accuracy, RWAC/correct and RWAC."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from judgekit.calibration.evidence import NO_OUTPUTS, Evidence, Measured
from judgekit.calibration.intervals import Interval
from judgekit.calibration.means import Mean, combined, observed_mean
from judgekit.calibration.population import Cells, Group, Population
from judgekit.calibration.rows import INTERVAL, Row

RATE_COLUMNS = ("method", "estimator", "judge", *INTERVAL)
ACCURACY_COLUMNS = ("method", *INTERVAL, "n_correct")
NOT_GRADED = "the outputs have no answer_correct"


class Answers(NamedTuple):
    """The outputs whose final answer was graded. `correct` is None when there are no grades."""

    population: Population
    correct: np.ndarray | None


class Rates(NamedTuple):
    accuracy: list[Row]
    rwac_among_correct: list[Row]
    rwac: list[Row]


def rate_rows(evidence: Evidence, answers: Answers, cells: Cells) -> Rates:
    rates = Rates([], [], [])
    for group in evidence.population.groups:
        measured = evidence.plainly(cells, group.methods)
        shared = _described(evidence, group, measured)
        rates.rwac_among_correct.extend(measured_rows(evidence, group, measured))

        rows = answers.population.domain(cells, group.methods).rows
        accuracy = accuracy_mean(answers, cells, group)
        if answers.correct is None or accuracy is None:
            blank = dict.fromkeys(INTERVAL, np.nan) | {
                "n": len(rows),
                "note": NOT_GRADED if answers.correct is None else NO_OUTPUTS,
            }
            rates.accuracy.append({"method": group.name, "n_correct": np.nan, **blank})
            rates.rwac.extend(row | blank for row in shared)
            continue
        correct = answers.correct.take(rows)
        interval = accuracy.estimate.interval()
        counts = {"n": len(rows), "n_correct": int(correct.sum())}
        rates.accuracy.append({"method": group.name, **interval.row(0), **counts})
        if correct.any():
            of_all = (row | {"n": len(rows)} for row in shared)
            rates.rwac.extend(_with(list(of_all), _product(accuracy, measured.mean)))
        else:
            zero = interval.row(0) | {"n": len(rows), "note": "no right answers"}
            rates.rwac.extend(row | zero for row in shared)
    return rates


def measured_rows(evidence: Evidence, group: Group, measured: Measured) -> Iterator[Row]:
    return _with(_described(evidence, group, measured), measured.mean.estimate.interval())


def _described(evidence: Evidence, group: Group, measured: Measured) -> list[Row]:
    return [
        {"method": group.name, **estimator, "n": n, "n_human": n_labelled, "note": note}
        for estimator, n, n_labelled, note in zip(
            evidence.estimators, measured.n, measured.n_labelled, measured.notes, strict=True
        )
    ]


def accuracy_mean(answers: Answers, cells: Cells, group: Group) -> Mean | None:
    graded = answers.population.domain(cells, group.methods)
    if answers.correct is None or not len(graded.rows):
        return None
    correct = graded.question_totals(answers.correct[:, None])
    sizes = graded.clusters.total(np.diff(graded.unit_bounds)[None])
    return observed_mean(correct, sizes, graded.clusters.questions)


def _with(rows: list[Row], interval: Interval) -> Iterator[Row]:
    return (row | interval.row(at) for at, row in enumerate(rows))


def _product(accuracy: Mean, rate: Mean) -> Interval:
    """RWAC is accuracy times RWAC/correct, and each one's error is scaled by the other."""
    errors = combined(rate, accuracy, (accuracy.estimate.value, rate.estimate.value))
    value = accuracy.estimate.value * rate.estimate.value
    below, above = errors.reach(prior_share=1) + errors.unreached
    return Interval(value, value - below, value + above).clipped(0, 1)
