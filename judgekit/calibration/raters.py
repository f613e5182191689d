"""Agreement among judges, and among annotators, which is the ceiling for any judge."""

from collections.abc import Callable, Iterator
from itertools import combinations, product

import numpy as np

from judgekit.calibration.agreement import ONE_CLASS
from judgekit.calibration.arrays import dot, ratio
from judgekit.calibration.buckets import Buckets
from judgekit.calibration.clusters import Clusters
from judgekit.calibration.coefficients import (
    agreement_coefficients,
    coincidences,
    krippendorff_alpha,
)
from judgekit.calibration.draws import CellCounts, posterior_limits
from judgekit.calibration.evidence import Evidence
from judgekit.calibration.intervals import Interval
from judgekit.calibration.population import MISSING, Cells, Group
from judgekit.calibration.rows import INTERVAL, Row
from judgekit.calibration.two_by_two import around, design_effect

JUDGE_PAIR_COLUMNS = ("method", "length_bin", "judge", "other_judge", "statistic", *INTERVAL)
ANNOTATOR_COLUMNS = ("method", "length_bin", "statistic", *INTERVAL)

# A design effect is settled long before this many outputs.
_ENOUGH_FOR_DESIGN_EFFECT = 10_000


def judge_pairs(
    evidence: Evidence, buckets: Buckets, seed: int
) -> Callable[[Cells], Iterator[Row]]:
    """Every pair of judges, on all outputs that both have judged."""
    judges, said = evidence.verdicts.judges, evidence.verdicts.said
    pairs = list(combinations(range(len(judges)), 2))
    if not pairs:
        return lambda cells: iter(())
    coded = [buckets.count((said[a] - MISSING) * 3 + said[b] - MISSING, 9) for a, b in pairs]
    counts = np.stack(coded, axis=-1).reshape(*coded[0].shape[:3], 3, 3, -1)[..., 1:, 1:, :]

    def inflation(cells: Cells, group: Group) -> np.ndarray:
        rows = evidence.population.domain(cells, group.methods).rows[:_ENOUGH_FOR_DESIGN_EFFECT]
        first, second = said[:, rows][np.array(pairs).T]
        both = ((first != MISSING) & (second != MISSING)).astype(float)
        return design_effect(first != second, both, Clusters.of(evidence.population.question[rows]))

    def rows_for(cells: Cells) -> Iterator[Row]:
        within = list(buckets.within(cells))
        by_group = {group: inflation(cells, group) for group in evidence.population.groups}
        tables = np.concatenate([bucket.total(counts) for bucket in within], axis=-1)
        effective = tables.reshape(4, -1) / np.concatenate([by_group[b.group] for b in within])
        cell_counts = CellCounts(effective, effective, np.ones(effective.shape))
        limits = posterior_limits(cell_counts, _coefficients, (1, -1, -1, 1), seed)
        interval = around(_coefficients(tables.reshape(4, -1)), *limits)
        for at, (bucket, (a, b)) in enumerate(product(within, pairs)):
            n = tables[..., at].sum()
            shared = bucket.key | {"judge": judges[a], "other_judge": judges[b], "n": n}
            reason = ONE_CLASS if n else "no output here has verdicts from both"
            yield from _rows(shared, ("kappa", "ac1", "raw_agreement"), interval, at, reason)

    return rows_for


def _coefficients(cells: np.ndarray) -> np.ndarray:
    return np.array(agreement_coefficients(cells.reshape(2, 2, *cells.shape[1:])))


def annotator_rows(evidence: Evidence, buckets: Buckets, seed: int, cells: Cells) -> Iterator[Row]:
    """Krippendorff's alpha on the outputs with two or more first labels, weighted by the design."""
    labels = evidence.sample.labels
    doubled = labels.first_votes.sum(axis=0) > 1
    votes, rows = labels.first_votes[:, doubled], labels.rows[doubled]
    matrices = coincidences(votes)
    # Each item's votes, shared out among: both valid, split, both invalid.
    parts = np.array([matrices[0, 0], 2 * matrices[0, 1], matrices[1, 1]])
    within = list(buckets.within(cells))
    members = [buckets.members(bucket, rows) for bucket in within]

    tallies = []
    for at in members:
        weight, n_votes = evidence.sample.weight[doubled][at], votes[:, at].sum(axis=0)
        mass, weighted = weight * n_votes, parts[:, at] * weight
        clusters = Clusters.of(evidence.population.question[rows[at]])
        inflation = design_effect(parts[1, at] / n_votes, mass, clusters)
        step = np.full(3, ratio(dot(mass, mass), mass.sum(), 1.0) * inflation)
        tallies.append([weighted.sum(axis=1), dot(weighted, mass) * inflation, step])

    counts = CellCounts(*np.moveaxis(np.array(tallies), 0, -1))
    estimate = _alpha(counts.total, np.array([votes[:, at].sum() for at in members]))
    interval = around(estimate, *posterior_limits(counts, _alpha, (1, -1, 1), seed))
    for table, bucket in enumerate(within):
        n = len(members[table])
        reason = ONE_CLASS if n else "no output here has two labels"
        shared = {**bucket.key, "n": n, "n_human": n}
        yield from _rows(shared, ("alpha", "raw_agreement"), interval, table, reason)


def _alpha(parts: np.ndarray, n_votes: np.ndarray | float = np.inf) -> np.ndarray:
    both_valid, split, both_invalid = parts
    table = np.array([[both_valid, split / 2], [split / 2, both_invalid]])
    return np.array([krippendorff_alpha(table, n_votes), 1 - ratio(split, parts.sum(axis=0))])


def _rows(
    shared: Row, statistics: tuple[str, ...], interval: Interval, at: int, undefined_because: str
) -> Iterator[Row]:
    for code, statistic in enumerate(statistics):
        row = shared | interval.row((code, at)) | {"statistic": statistic}
        yield row | {"note": undefined_because if np.isnan(row["estimate"]) else ""}
