"""Agreement among judges, and among annotators, which is the ceiling for any judge."""

from collections.abc import Iterator
from itertools import combinations, product

import numpy as np

from judgekit.calibration.design.buckets import Bucket
from judgekit.calibration.design.population import Cells, Group
from judgekit.calibration.design.verdicts import ACCEPTED, MISSING, REJECTED
from judgekit.calibration.estimators.data import AuditData
from judgekit.calibration.rows import Row
from judgekit.calibration.stats.arrays import dot, ratio
from judgekit.calibration.stats.clusters import Clusters
from judgekit.calibration.stats.coefficients import (
    agreement_coefficients,
    coincidences,
    krippendorff_alpha,
)
from judgekit.calibration.stats.intervals import Interval, envelope
from judgekit.calibration.stats.posteriors import CellCounts, posterior_limits
from judgekit.calibration.stats.two_by_two import around, design_effect
from judgekit.calibration.tables.agreement import ONE_CLASS
from judgekit.calibration.tables.declaring import table_by_scope
from judgekit.records import ALL

# A design effect is settled long before this many outputs.
_ENOUGH_FOR_DESIGN_EFFECT = 10_000
# Pairs grow with the square of the number of judges.
MAX_JUDGES_IN_EVERY_BUCKET = 20


@table_by_scope("method length_bin judge other_judge statistic estimate low high")
def judge_agreement(data: AuditData, cells: Cells) -> Iterator[Row]:
    """Every pair of judges, on all that both have judged: `kappa`, `ac1` and `raw_agreement`.

    With over 20 judges, it has only the rows that pool all models, tasks and lengths, for the
    baseline, `(compressed)` and `(all)`.
    """
    judges, population = data.verdicts.judges, data.population
    pairs = list(combinations(range(len(judges)), 2))
    within = list(data.buckets.within(cells))
    if len(judges) > MAX_JUDGES_IN_EVERY_BUCKET:
        pooled = population.baseline, population.compressed, population.whole
        within = [one for one in within if one.group in pooled and one.bin_name == ALL]
        if cells != population.all_cells:
            return
    if not pairs:
        return
    first, second = np.array(pairs).T

    def inflation(group: Group) -> np.ndarray:
        rows = population.domain(cells, group.methods).rows[:_ENOUGH_FOR_DESIGN_EFFECT]
        said, clusters = data.verdicts.said[:, rows], Clusters.of(population.question[rows])
        effects = []
        for judge, own in enumerate(said[:-1]):
            both = (own != MISSING) & (said[judge + 1 :] != MISSING)
            effects.append(design_effect(own != said[judge + 1 :], both.astype(float), clusters))
        return np.concatenate(effects)

    def pair_counts(bucket: Bucket) -> np.ndarray:
        """One judge's verdict, by the other's, by pair."""
        rows = population.domain(cells, bucket.group.methods).rows
        if bucket.bin_name != ALL:
            rows = rows[data.buckets.bin[rows] == bucket.bins[0]]
        codes, patterns = data.verdicts.patterns
        frequency = np.bincount(codes[rows])
        present = np.flatnonzero(frequency)
        gave = [(patterns[:, present] == verdict).astype(float) for verdict in (ACCEPTED, REJECTED)]
        counts = [[(one * frequency[present]) @ other.T for other in gave] for one in gave]
        return np.array(counts)[..., first, second]

    by_group = {group: inflation(group) for group in {bucket.group for bucket in within}}
    tables = np.concatenate([pair_counts(bucket) for bucket in within], axis=-1)
    effective = tables.reshape(4, -1) / np.concatenate([by_group[b.group] for b in within])
    cell_counts = CellCounts(effective, effective, np.ones(effective.shape))
    limits = posterior_limits(cell_counts, _coefficients, (1, -1, -1, 1), data.settings.seed)
    interval = around(_coefficients(tables.reshape(4, -1)), *limits)
    for at, (bucket, (a, b)) in enumerate(product(within, pairs)):
        n = tables[..., at].sum()
        common = bucket.key | {"judge": judges[a], "other_judge": judges[b], "n": n}
        reason = ONE_CLASS if n else "no output here has verdicts from both"
        yield from _rows(common, ("kappa", "ac1", "raw_agreement"), interval, at, reason)


def _coefficients(cells: np.ndarray) -> np.ndarray:
    return np.array(agreement_coefficients(cells.reshape(2, 2, *cells.shape[1:])))


@table_by_scope("method length_bin statistic estimate low high")
def human_agreement(data: AuditData, cells: Cells) -> Iterator[Row]:
    """Annotators against each other, which is the ceiling for a judge.

    Krippendorff's `alpha` and `raw_agreement`, on the outputs with two first labels or more.
    """
    evidence, buckets, labels, seed = data.evidence, data.buckets, data.labels, data.settings.seed
    # A text counts once, under the first output that was read for it.
    read = np.searchsorted(labels.rows, labels.read)
    doubled = np.sort(read[np.unique(labels.leader[read], return_index=True)[1]])
    doubled = doubled[labels.first_votes[:, doubled].sum(axis=0) > 1]
    votes, rows = labels.first_votes[:, doubled], labels.rows[doubled]
    matrices = coincidences(votes)
    # Each item's votes, shared out among: both valid, split, both invalid.
    parts = np.array([matrices[0, 0], 2 * matrices[0, 1], matrices[1, 1]])
    within = list(buckets.within(cells))
    members = [buckets.members(bucket, rows) for bucket in within]

    def interval_under(weights: np.ndarray) -> Interval:
        tallies = []
        for at in members:
            weight, n_votes = weights[doubled][at], votes[:, at].sum(axis=0)
            mass, weighted = weight * n_votes, parts[:, at] * weight
            clusters = Clusters.of(evidence.population.question[rows[at]])
            inflation = design_effect(parts[1, at] / n_votes, mass, clusters)
            step = np.full(3, ratio(dot(mass, mass), mass.sum(), 1.0) * inflation)
            tallies.append([weighted.sum(axis=1), dot(weighted, mass) * inflation, step])
        counts = CellCounts(*np.moveaxis(np.array(tallies), 0, -1))
        estimate = _alpha(counts.total, np.array([votes[:, at].sum() for at in members]))
        return around(estimate, *posterior_limits(counts, _alpha, (1, -1, 1), seed))

    interval = envelope([interval_under(weights) for weights in evidence.sample.weightings])
    for table, bucket in enumerate(within):
        n = len(members[table])
        reason = ONE_CLASS if n else "no output here has two labels"
        common = bucket.key | {"n": n, "n_human": n}
        yield from _rows(common, ("alpha", "raw_agreement"), interval, table, reason)


def _alpha(parts: np.ndarray, n_votes: np.ndarray | float = np.inf) -> np.ndarray:
    both_valid, split, both_invalid = parts
    table = np.array([[both_valid, split / 2], [split / 2, both_invalid]])
    return np.array([krippendorff_alpha(table, n_votes), 1 - ratio(split, parts.sum(axis=0))])


def _rows(
    common: Row, statistics: tuple[str, ...], interval: Interval, at: int, undefined_because: str
) -> Iterator[Row]:
    for code, statistic in enumerate(statistics):
        row = common | interval.row((code, at)) | {"statistic": statistic}
        yield row | {"note": undefined_because if np.isnan(row["estimate"]) else ""}
