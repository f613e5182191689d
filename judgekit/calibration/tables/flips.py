"""Chains and final answers that got worse or better than the baseline's on the same question."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from judgekit.calibration.design.population import Cells, Group, Population
from judgekit.calibration.estimators.data import AuditData, shared
from judgekit.calibration.estimators.evidence import CORRECTED, Evidence
from judgekit.calibration.notes import NOT_GRADED, Row, joined
from judgekit.calibration.stats.arrays import Clusters
from judgekit.calibration.stats.rank_tests import sign_test, weighted_sign_test
from judgekit.calibration.tables.declaring import ONLY_BINARY, table_by_domain, whole_table
from judgekit.ratings import INVALID, VALID

_WEIGHTED = {"worse_weighted": "worse", "better_weighted": "better", "p_weighted": "p_value"}

ONE_METHOD_EACH = "the pooled test takes one method for each question, in turn"
UNWEIGHTED = (
    "the labels' weights are unequal, so the plain counts speak of the labelled pairs alone, and "
    "only the weighted ones and their test speak of all pairs"
)
NO_WEIGHTED_TEST = (
    "no label stands for some of these outputs, so the counts speak of the labelled pairs alone, "
    "and there is no weighted test"
)


@table_by_domain(
    "method estimator judge worse better p_value worse_weighted better_weighted p_weighted",
    internal="is_weighted",
    scales=ONLY_BINARY,
)
def flips(data: AuditData, cells: Cells) -> Iterator[Row]:
    """Pairs of right answers whose chain got `worse` or `better` than the baseline's.

    The weighted counts and their test allow for the draw. There is no corrected estimator.
    """
    evidence, population = data.evidence, data.population
    partner, paired, change = chain_changes(data)
    for group in population.comparators:
        members = population.domain(cells, group.methods).rows
        for at, estimator in enumerate(evidence.estimators[:CORRECTED]):
            rows = members.compress(paired[at].take(members))
            row = _tested(population, rows, change[at].take(rows), len(group.methods))
            row |= {name: row[plain] for name, plain in _WEIGHTED.items()}
            if not len(rows):
                row["note"] = "no question has both outputs rated"
            elif estimator["estimator"] == "human":
                row |= _weighted(evidence, cells, group, rows, partner[rows], change[at].take(rows))
                row["n_human"] = len(
                    np.unique(population.representative[np.append(rows, partner[rows])])
                )
            yield {"method": group.name, "is_weighted": False} | estimator | row


@shared
def chain_changes(data: AuditData) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Compare each output with the baseline's, by each judge and then by the labels.

    Returns:
        Each output's partner; whether both are rated; and 1 where it is worse, or -1 where better.
    """
    partner = data.partners
    now = np.vstack([data.verdicts.value, data.labels.decided(len(data.population))])
    change = np.where(partner >= 0, now.take(partner, axis=1), np.nan) - now
    return partner, ~np.isnan(change), np.nan_to_num(change).astype(np.int8)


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
    if evidence.uncovered[methods][:, list(cells)].any() or sample.weights.bounds:
        return dict.fromkeys(_WEIGHTED, np.nan) | {"note": NO_WEIGHTED_TEST}
    labelled = sample.labels.rows
    weights = [sample.weight[population.members(labelled, cells, (code,))] for code in methods]
    if all(np.ptp(own) < 1e-6 for own in weights if len(own)):
        return {}
    weight = sample.weight[np.searchsorted(labelled, both)].prod(axis=0)
    net, whole = Clusters.of(population.question[rows]).total(np.stack([weight * change, weight]))
    heaviest = max(weights[0].max() * np.concatenate(weights[1:]).max(), whole.max())
    totals = weight[change > 0].sum(), weight[change < 0].sum(), weighted_sign_test(net, heaviest)
    return dict(zip(_WEIGHTED, totals, strict=True)) | {"note": UNWEIGHTED, "is_weighted": True}


@table_by_domain("method both_right both_wrong worse better p_value")
def answer_flips(data: AuditData, cells: Cells) -> Iterator[Row]:
    """Final answers that became wrong (`worse`) or right (`better`), against the baseline's."""
    (population, correct), partner = data.answers, data.graded_partners
    grades = np.zeros(len(population)) if correct is None else correct
    for group in population.comparators:
        members = population.domain(cells, group.methods).rows
        rows = members[(partner[members] >= 0) & (correct is not None)]
        now, before = grades[rows], grades[partner[rows]]
        row = _tested(population, rows, before - now, len(group.methods))
        if not len(rows):
            row["note"] = NOT_GRADED if correct is None else "no question has both answers"
        elif alone := len(members) - len(rows):
            row["note"] = joined(row["note"], f"{alone:,} outputs have no partner")
        row |= {"both_right": np.sum(now + before == 2), "both_wrong": np.sum(now + before == 0)}
        yield row | {"method": group.name}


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
    return row | {"p_value": p_value, "note": ONE_METHOD_EACH if methods > 1 else ""}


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


MAX_PAIRS = 5_000
BASES = ("judges", "one label", "labels")  # By how many of the two outputs have a label.
NO_TEXTS = "a text of this pair was not given, or was not read because the tables are large"


@whole_table(
    "method id baseline_id change basis judges parts_at question baseline_output output",
    scales=ONLY_BINARY,
)
def matched_examples(data: AuditData) -> pd.DataFrame:
    """Up to 5,000 pairs of right answers whose chain got `worse` or `better` than the baseline's.

    `basis` is `labels`, `one label` or `judges`. `judges` names those that see this change, which
    no label contradicts. The texts differ from the character `parts_at` on. Not in audit.json.
    """
    population, (partner, paired, changes) = data.population, chain_changes(data)
    label = data.labels.decided(len(population))
    rows = np.flatnonzero((paired & (changes != 0)).any(axis=0))
    seen = np.where(paired[:, rows], changes[:, rows], 0)
    now, before = label[rows], label[partner[rows]]
    labelled = np.count_nonzero(~np.isnan([now, before]), axis=0)
    change = np.where(labelled == 2, seen[-1], np.sign(seen[:-1].sum(axis=0)))
    better, worse = np.where(change > 0, [before, now], [now, before])
    stands = (change != 0) & (better != INVALID) & (worse != VALID)  # No label contradicts it.
    agreeing = seen[:-1] == change
    order = np.lexsort((-agreeing.sum(axis=0), -change, -labelled))
    at = order[stands[order]]
    # The two kinds of change share the limit, so that the rarer one is never crowded out.
    turn = pd.Series(at).groupby(change[at]).cumcount().to_numpy()
    at = at[np.sort(np.argsort(turn, kind="stable")[:MAX_PAIRS])]

    own, other = (_with_texts(data, some) for some in (rows[at], partner[rows[at]]))
    cells = np.array(population.cells).reshape(-1, 2)[population.cell[rows[at]]]
    judges, texts = np.array(data.verdicts.raters), zip(own.output, other.output, strict=True)
    return pd.DataFrame(
        {
            "model": cells[:, 0],
            "task": cells[:, 1],
            "method": own["method"].astype(str),
            "id": own["id"],
            "baseline_id": other["id"],
            "change": np.where(change[at] > 0, "worse", "better"),
            "basis": np.array(BASES)[labelled[at]],
            "judges": pd.array([", ".join(judges[one]) for one in agreeing[:, at].T], dtype="str"),
            "parts_at": np.array([_parting(*pair) for pair in texts], dtype=int),
            "question": own["question"],
            "baseline_output": other["output"],
            "output": own["output"],
            "n": 1,
            "n_human": labelled[at],
            "note": np.where((own.output == "") | (other.output == ""), NO_TEXTS, ""),
        }
    )


def _parting(first: str, second: str) -> int:
    differing = (at for at, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differing, min(len(first), len(second)))


def _with_texts(data: AuditData, rows: np.ndarray) -> pd.DataFrame:
    found = data.inputs.outputs.iloc[data.population.source[rows]].reset_index(drop=True)
    is_whole = np.isin(rows, data.labels.read) | ("text_state" not in found)
    for name in ("question", "output"):
        found[name] = pd.array(np.where(is_whole, found.get(name, ""), ""), dtype="str")
    return found
