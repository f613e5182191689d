"""Chains and final answers that got worse or better than the baseline's on the same question."""

from collections.abc import Callable, Iterator

import numpy as np

from judgekit.calibration.clusters import Clusters
from judgekit.calibration.evidence import Evidence
from judgekit.calibration.paired_tests import sign_test, weighted_sign_test
from judgekit.calibration.population import MISSING, Cells, Group, Population
from judgekit.calibration.rates import NOT_GRADED, Answers
from judgekit.calibration.rows import Row, joined

_WEIGHTED = {"worse_weighted": "worse", "better_weighted": "better", "p_weighted": "p_value"}
FLIP_COLUMNS = ("method", "estimator", "judge", *_WEIGHTED.values(), *_WEIGHTED)
ANSWER_FLIP_COLUMNS = ("method", "both_right", "both_wrong", "worse", "better", "p_value")

ONE_METHOD_EACH = "the pooled test takes one method for each question, in turn"
UNWEIGHTED = (
    "the labels' weights are unequal, so the plain counts speak of the labelled pairs alone, and "
    "only the weighted ones and their test speak of all pairs"
)
NO_WEIGHTED_TEST = (
    "no label stands for some of these outputs, so the counts speak of the labelled pairs alone, "
    "and there is no weighted test"
)


def flips(evidence: Evidence, partner: np.ndarray) -> Callable[[Cells], Iterator[Row]]:
    population, labels = evidence.population, evidence.sample.labels
    by_labels = np.full(len(population), MISSING, dtype=np.int8)
    by_labels[labels.rows] = np.where(labels.invalid == 0.5, MISSING, labels.invalid)
    said = np.vstack([evidence.verdicts.said, by_labels])
    before = np.where(partner >= 0, said.take(partner, axis=1), MISSING)
    paired = (said != MISSING) & (before != MISSING)
    change = said - before

    def rows_for(cells: Cells) -> Iterator[Row]:
        for group in population.rivals:
            members = population.domain(cells, group.methods).rows
            for at, estimator in enumerate(evidence.estimators[:-1]):
                rows = members.compress(paired[at].take(members))
                row = _tested(population, rows, change[at].take(rows), len(group.methods))
                row |= {name: row[plain] for name, plain in _WEIGHTED.items()}
                if not len(rows):
                    row["note"] = "no question has both outputs rated"
                elif estimator["estimator"] == "human":
                    pairs = rows, partner[rows], change[at].take(rows)
                    row |= _weighted(evidence, cells, group, *pairs)
                    row["n_human"] = len(rows) + len(np.unique(partner[rows]))
                yield {"method": group.name, **estimator, **row}

    return rows_for


def _weighted(
    evidence: Evidence,
    cells: Cells,
    group: Group,
    rows: np.ndarray,
    partners: np.ndarray,
    change: np.ndarray,
) -> Row:
    """The test that allows for the draw, or nothing if each method's labels weigh the same.

    A draw favours some verdicts, differently for each method, so that it finds one kind of flip
    more often than the other. Outputs are drawn one by one, so a pair weighs the product of two.
    """
    population, sample = evidence.population, evidence.sample
    methods, both = [*population.baseline.methods, *group.methods], np.stack([rows, partners])
    if evidence.unreached[methods][:, list(cells)].any():
        return dict.fromkeys(_WEIGHTED, np.nan) | {"note": NO_WEIGHTED_TEST}
    labelled = sample.labels.rows
    weights = [sample.weight[population.members(labelled, cells, (code,))] for code in methods]
    if all(np.ptp(own) < 1e-6 for own in weights if len(own)):
        return {}
    weight = sample.weight[np.searchsorted(labelled, both)].prod(axis=0)
    net, whole = Clusters.of(population.question[rows]).total(np.stack([weight * change, weight]))
    heaviest = max(weights[0].max() * np.concatenate(weights[1:]).max(), whole.max())
    totals = weight[change > 0].sum(), weight[change < 0].sum(), weighted_sign_test(net, heaviest)
    return dict(zip(_WEIGHTED, totals, strict=True)) | {"note": UNWEIGHTED}


def answer_flips(answers: Answers, partner: np.ndarray) -> Callable[[Cells], Iterator[Row]]:
    population, correct = answers
    grades = np.zeros(len(population)) if correct is None else correct

    def rows_for(cells: Cells) -> Iterator[Row]:
        for group in population.rivals:
            members = population.domain(cells, group.methods).rows
            rows = members[(partner[members] >= 0) & (correct is not None)]
            now, before = grades[rows], grades[partner[rows]]
            row = _tested(population, rows, before - now, len(group.methods))
            if not len(rows):
                row["note"] = NOT_GRADED if correct is None else "no question has both answers"
            elif alone := len(members) - len(rows):
                row["note"] = joined(row["note"], f"{alone:,} outputs have no partner")
            kept = {"both_right": now + before == 2, "both_wrong": now + before == 0}
            yield {"method": group.name, **row, **{name: x.sum() for name, x in kept.items()}}

    return rows_for


def _tested(population: Population, rows: np.ndarray, change: np.ndarray, methods: int) -> Row:
    """`rows` have a partner, and `change` is 1 where they are worse than it and -1 where better."""
    row: Row = {"n": len(rows), "worse": np.sum(change > 0), "better": np.sum(change < 0)}
    if not len(rows):
        return row | {"p_value": np.nan, "note": ""}
    if methods > 1:
        change = change * _one_method_each(population, rows)
    moved = np.flatnonzero(change)
    net = Clusters.of(population.question[rows[moved]]).total(change[moved])
    p_value = sign_test(len(net[net > 0]), len(net[net < 0]))
    return row | {"p_value": p_value, "note": ONE_METHOD_EACH * (methods > 1)}


def _one_method_each(population: Population, rows: np.ndarray) -> np.ndarray:
    """A mask that keeps one method for each question, chosen without a look at the outcome.

    Several methods against one baseline output would not give a fair sign. Where flaws are rare,
    some one of many methods has a flaw far more often than the baseline does, by chance alone.
    """
    count, method = len(population.methods), population.method[rows].astype(np.int16)
    starts = Clusters.of(population.question[rows]).starts
    turn = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(rows)))
    present = np.flatnonzero(np.bincount(method, minlength=count))
    wait = (np.searchsorted(present, np.arange(count))[method] - turn) % len(present)
    return wait == np.minimum.reduceat(wait, starts)[turn]
