"""Agreement: of each judge with the labels, of judges with each other, and among annotators."""

from collections.abc import Iterator
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from judgekit.calibration.design.lengths import Bucket
from judgekit.calibration.design.population import Cells, Group
from judgekit.calibration.estimators.data import AuditData, shared
from judgekit.calibration.estimators.prediction_powered import MAX_UNCOVERED
from judgekit.calibration.notes import LEAKED, NO_LABELS_YET, ONE_CLASS, UNDEFINED, Row, joined
from judgekit.calibration.stats.agreement import (
    AGREEMENT,
    ALPHA_AMONG_RATERS,
    BIAS,
    CellCounts,
    Confusion,
    CrossTables,
    Statistic,
    around,
    coincidences,
    confusion_interval,
    cross_tabulate,
    design_effect,
    posterior_interval,
)
from judgekit.calibration.stats.arrays import Clusters, dot, ratio
from judgekit.calibration.stats.intervals import Interval, envelope
from judgekit.calibration.tables import weighted_agreement
from judgekit.calibration.tables.declaring import table_by_domain, whole_table
from judgekit.ratings import INVALID, VALID
from judgekit.records import ALL

# Pairs grow with the square of the number of judges.
MAX_JUDGES_IN_EVERY_BUCKET = 20

# A design effect is settled long before this many outputs.
_ENOUGH_FOR_DESIGN_EFFECT = 10_000
_SYMMETRIC = ("kappa", "ac1", "raw_agreement")
_UNDEFINED_BECAUSE = {
    "kappa": ONE_CLASS,
    "false_alarm_rate": "no output here is labelled {valid}",
    "miss_rate": "no output here is labelled {invalid}",
}


@table_by_domain("method length_bin judge statistic estimate low high", needs_baseline=False)
def agreement(data: AuditData, cells: Cells) -> Iterator[Row]:
    """Each judge against the labels, in every bucket.

    `statistic` is `kappa`, `ac1`, `raw_agreement`, `false_alarm_rate` or `miss_rate`. For grades
    and pairs it is `weighted_kappa`, with quadratic weights, or `raw_agreement`.
    """
    if not data.scale.is_binary:
        return weighted_agreement.against_labels(data, cells, ("weighted_kappa", "raw_agreement"))
    return _against_labels(data, cells, AGREEMENT)


@table_by_domain(
    "method length_bin judge estimate low high direction false_alarms misses", needs_baseline=False
)
def bias(data: AuditData, cells: Cells) -> Iterator[Row]:
    """A judge's rate less the labels' rate, in every bucket.

    `direction` is `stricter`, `more lenient` or `undetermined`. The two counts are unweighted,
    and only binary verdicts have them.
    """
    if data.scale.is_binary:
        rows, higher, lower = _against_labels(data, cells, BIAS), "stricter", "more lenient"
    else:
        rows = weighted_agreement.against_labels(data, cells, ("bias",))
        higher, lower = "more lenient", "stricter"
    for row in rows:
        sure = higher if row["low"] > 0 else lower if row["high"] < 0 else ""
        yield row | {"direction": sure or "undetermined"}


class _VerdictCounts(NamedTuple):
    """A bucket's outputs. Each part has those accepted and those rejected, by judge."""

    judged: np.ndarray
    left_out: np.ndarray  # Uncovered with their whole method, task or length bin.
    selected_out: np.ndarray  # Uncovered because of their verdict or their stratum.

    @property
    def described(self) -> np.ndarray:
        """The outputs of which the bucket's figures speak."""
        return np.maximum(self.judged - self.left_out, 0)


class _Tabulated(NamedTuple):
    """A confusion table for each bucket and judge."""

    rows: list[Row]  # Each one's keys, counts and note, and whether its figures are defined.
    tables: list[CrossTables]  # All of them, under each of the sample's `weightings`.


def _against_labels(data: AuditData, cells: Cells, statistic: Statistic) -> Iterator[Row]:
    rows, tables = _tabulated(data, cells)
    interval = envelope([confusion_interval(one, statistic, data.settings.seed) for one in tables])
    invalid, valid = (level.name for level in data.scale.levels)
    for table, common in enumerate(rows):
        for code, name in enumerate(statistic.names):
            figures = interval.row((code, table)) if common["is_defined"] else UNDEFINED
            row: Row = common | figures | {"statistic": name}
            if common["is_defined"] and np.isnan(row["estimate"]):
                reason = _UNDEFINED_BECAUSE[name].format(valid=valid, invalid=invalid)
                row["note"] = joined(reason, row["note"])
            yield row


@shared
def _tabulated(data: AuditData, cells: Cells) -> _Tabulated:
    labels, weightings = data.labels, data.evidence.sample.weightings
    rows, by_bucket = [], []
    for bucket in data.buckets.within(cells):
        at, counts = data.buckets.members(bucket, labels.rows), _verdict_counts(data, bucket)
        verdicts, label = data.evidence.tested[:, at], labels.value[at]
        clusters = Clusters.of(data.population.question[labels.rows[at]])
        tables = [
            cross_tabulate(verdicts, label, x[at], clusters, counts.described) for x in weightings
        ]
        by_bucket.append(tables)
        for code, judge in enumerate(data.verdicts.raters):
            labelled = Confusion(*tables[0].unweighted[:, code])
            own = _VerdictCounts(*(part[:, code] for part in counts))
            note, is_defined = _note(data, labelled, own)
            row = {
                "judge": judge,
                "n": round(own.judged.sum()),
                "n_human": labels.count(at[~np.isnan(verdicts[code])]),
                "false_alarms": labelled.wrongly_rejected,
                "misses": labelled.wrongly_accepted,
                "note": joined(LEAKED, note) if data.tuning.has_leaked[code] else note,
                "is_defined": is_defined,
            }
            rows.append(bucket.key | row)
    return _Tabulated(rows, [CrossTables.side_by_side(x) for x in zip(*by_bucket, strict=True)])


def _verdict_counts(data: AuditData, bucket: Bucket) -> _VerdictCounts:
    rows, weights = data.buckets.rows(bucket), data.evidence.sample.weights
    uncovered, selective = weights.uncovered.take(rows), weights.selective.take(rows)
    pattern, patterns = data.verdicts.patterns.of_item.take(rows), data.verdicts.patterns.value

    def count(amounts: np.ndarray | None) -> np.ndarray:
        by_pattern = np.bincount(pattern, amounts)
        present = np.flatnonzero(by_pattern)
        gave = np.array([patterns[:, present] == level for level in (VALID, INVALID)])
        return gave @ by_pattern[present].astype(float)

    return _VerdictCounts(count(None), count(uncovered * ~selective), count(uncovered * selective))


def _note(data: AuditData, labelled: Confusion, counts: _VerdictCounts) -> tuple[str, bool]:
    """The note on one judge in one bucket, and whether its figures are defined."""
    n, left_out, selected_out = (part.sum() for part in counts)
    if not len(data.labels.rows):
        return NO_LABELS_YET, False
    if not labelled.total:
        return "no labels in this bucket" if n else "no judged outputs in this bucket", False
    share = min((left_out + selected_out) / n, 1)
    if selected_out > MAX_UNCOVERED * n:
        return data.evidence.uncovered_note(share), False
    verdict_has_labels = labelled.table.any(axis=1)
    if counts.described[~verdict_has_labels].sum() > counts.described.sum() / 2:
        return "no label here is on an output with this judge's usual verdict", False
    return data.evidence.uncovered_note(share, ", and are left out") if share else "", True


@table_by_domain(
    "method length_bin judge other_judge statistic estimate low high", needs_baseline=False
)
def judge_agreement(data: AuditData, cells: Cells) -> Iterator[Row]:
    """Every pair of judges, on all that both have judged: `kappa`, `ac1` and `raw_agreement`.

    With over 20 judges, it has only the rows that pool all models, tasks and lengths, for the
    baseline, `(compressed)` and `(all)`. Grades and pairs have `weighted_kappa` and
    `raw_agreement`, over all methods and lengths.
    """
    if not data.scale.is_binary:
        yield from weighted_agreement.among_judges(data, cells)
        return
    judges, population = data.verdicts.raters, data.population
    buckets = list(data.buckets.within(cells))
    if len(judges) > MAX_JUDGES_IN_EVERY_BUCKET:
        if cells != population.all_cells:
            return
        pooled = population.baseline, population.compressed, population.whole
        buckets = [one for one in buckets if one.group in pooled and one.bin is None]
    if len(judges) < 2:
        return

    groups = {bucket.group for bucket in buckets}
    inflation = {group: _pair_design_effects(data, cells, group) for group in groups}
    counts = np.concatenate([_pair_counts(data, bucket) for bucket in buckets], axis=-1)
    effective = counts / np.concatenate([inflation[bucket.group] for bucket in buckets])
    cell_counts = CellCounts(effective, effective, np.ones(effective.shape))
    posterior = posterior_interval(cell_counts, AGREEMENT, data.settings.seed)
    interval = around(AGREEMENT.of(counts), posterior)
    for at, (bucket, (judge, other)) in enumerate(product(buckets, combinations(judges, 2))):
        n = counts[:, at].sum()
        common = bucket.key | {"judge": judge, "other_judge": other, "n": n}
        reason = ONE_CLASS if n else "no output here has verdicts from both"
        yield from _statistic_rows(common, _SYMMETRIC, interval, at, reason)


def _pair_counts(data: AuditData, bucket: Bucket) -> np.ndarray:
    """The cells of a `Confusion` for each pair of judges, with the second in the labels' place."""
    patterns = data.verdicts.patterns
    frequency = np.bincount(patterns.of_item[data.buckets.rows(bucket)])
    present = np.flatnonzero(frequency)
    gave = [(patterns.value[:, present] == level).astype(float) for level in (VALID, INVALID)]
    counts = np.array([(one * frequency[present]) @ other.T for one in gave for other in gave])
    first, second = np.triu_indices(len(data.verdicts.raters), 1)
    return counts[:, first, second]


def _pair_design_effects(data: AuditData, cells: Cells, group: Group) -> np.ndarray:
    rows = data.population.domain(cells, group.methods).rows[:_ENOUGH_FOR_DESIGN_EFFECT]
    value, is_rated = data.verdicts.value[:, rows], data.verdicts.is_rated[:, rows]
    clusters, effects = Clusters.of(data.population.question[rows]), []
    for judge in range(len(value) - 1):
        later = slice(judge + 1, None)
        both = (is_rated[judge] & is_rated[later]).astype(float)
        effects.append(design_effect(value[judge] != value[later], both, clusters))
    return np.concatenate(effects)


@table_by_domain("method length_bin statistic estimate low high", needs_baseline=False)
def human_agreement(data: AuditData, cells: Cells) -> Iterator[Row]:
    """Single annotators against each other.

    Krippendorff's `alpha` and `raw_agreement`, on the outputs with two first labels or more. For
    grades and pairs, alpha is that of an interval scale.
    """
    if not data.scale.is_binary:
        yield from weighted_agreement.among_annotators(data, cells)
        return
    labels, buckets = data.labels, list(data.buckets.within(cells))
    # A text counts once, under the first output that was read for it.
    read = np.searchsorted(labels.rows, labels.read)
    doubled = np.sort(read[np.unique(labels.representative[read], return_index=True)[1]])
    doubled = doubled[labels.first_votes[:, doubled].sum(axis=0) > 1]
    members = [doubled[data.buckets.members(one, labels.rows[doubled])] for one in buckets]

    weightings = data.evidence.sample.weightings
    interval = envelope([_alpha_interval(data, members, weight) for weight in weightings])
    for table, (bucket, at) in enumerate(zip(buckets, members, strict=True)):
        reason = ONE_CLASS if len(at) else "no output here has two labels"
        common = bucket.key | {"n": len(at), "n_human": len(at)}
        yield from _statistic_rows(common, ALPHA_AMONG_RATERS.names, interval, table, reason)


def _alpha_interval(data: AuditData, members: list[np.ndarray], weight: np.ndarray) -> Interval:
    """`members` has the positions of each bucket's labels."""
    by_bucket, n_votes = [], []
    for at in members:
        votes = data.labels.first_votes[:, at]
        (both_valid, split), (_, both_invalid) = coincidences(votes)
        weighted = np.array([both_valid, 2 * split, both_invalid]) * weight[at]
        mass = weight[at] * votes.sum(axis=0)
        clusters = Clusters.of(data.population.question[data.labels.rows[at]])
        inflation = design_effect(2 * split / votes.sum(axis=0), mass, clusters)
        pseudo_count = np.full(3, ratio(dot(mass, mass), mass.sum(), 1.0) * inflation)
        by_bucket.append(
            CellCounts(weighted.sum(axis=1), dot(weighted, mass) * inflation, pseudo_count)
        )
        n_votes.append(votes.sum())
    counts = CellCounts(*np.stack(by_bucket, axis=-1))
    posterior = posterior_interval(counts, ALPHA_AMONG_RATERS, data.settings.seed)
    alpha, raw_agreement = posterior.estimate
    alpha = 1 - (1 - alpha) * (1 - ratio(1.0, n_votes))  # Krippendorff's correction for few votes.
    return around(np.array([alpha, raw_agreement]), posterior)


@whole_table("annotator statistic estimate low high", needs_baseline=False)
def annotator_agreement(data: AuditData) -> Iterator[Row]:
    """Annotators scored as the judges are: each against the other annotators together.

    It has the statistics of `agreement`, on the outputs with two first labels or more. The
    annotator `(all)` pools everyone. The test is harder than a judge's, because the others are
    fewer than all, and so give a noisier consensus. Pooled rows only.
    """
    labels, population, votes = data.labels, data.population, data.double_votes
    votes = votes[~population.is_mirror[votes["text"].to_numpy(int)]]
    if votes.empty:
        return
    for annotator, own in [(ALL, votes), *votes.groupby("annotator", observed=True)]:
        common = {"model": ALL, "task": ALL, "annotator": annotator, "n": len(own)}
        common["n_human"] = own["text"].nunique()
        if not data.scale.is_binary:
            yield from weighted_agreement.against_the_others(data, common, own)
            continue
        texts = own["text"].to_numpy()
        at, clusters = (
            np.searchsorted(labels.rows, texts),
            Clusters.of_unsorted(population.question[texts]),
        )
        rating, others = own["label"].to_numpy()[None], (1 + np.sign(own["others"] - 0.5)) / 2
        # A text weighs the same however many people labelled it.
        share = 1 / own.groupby("text")["label"].transform("size").to_numpy()
        tables = [
            cross_tabulate(
                rating, others.to_numpy(), weight[at] * share, clusters, np.zeros((2, 1))
            )
            for weight in data.evidence.sample.weightings
        ]
        interval = envelope([confusion_interval(x, AGREEMENT, data.settings.seed) for x in tables])
        yield from _statistic_rows(common, AGREEMENT.names, interval, 0, ONE_CLASS)


def _statistic_rows(
    common: Row, statistics: tuple[str, ...], interval: Interval, at: int, undefined_because: str
) -> Iterator[Row]:
    for code, statistic in enumerate(statistics):
        row = common | interval.row((code, at)) | {"statistic": statistic}
        yield row | {"note": undefined_because if np.isnan(row["estimate"]) else ""}
