"""The rows of the agreement tables for grades and pairs, where a near miss counts for something."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pandas as pd

from judgekit.calibration.design.lengths import Bucket
from judgekit.calibration.design.population import Cells
from judgekit.calibration.estimators.data import AuditData, shared
from judgekit.calibration.estimators.prediction_powered import MAX_UNCOVERED
from judgekit.calibration.notes import LEAKED, NO_LABELS_YET, UNDEFINED, Row, joined
from judgekit.calibration.stats.arrays import Clusters
from judgekit.calibration.stats.intervals import Interval
from judgekit.calibration.stats.weighted_kappa import STATISTICS, Moments, bootstrap_interval
from judgekit.records import ALL

ONE_LEVEL = "every rating here is the same"
SORTED_PAIRS = "the same side won every pair, so kappa counts each pair in both orders"
_OF_AGREEMENT = ("weighted_kappa", "raw_agreement")


def against_labels(data: AuditData, cells: Cells, statistics: tuple[str, ...]) -> Iterator[Row]:
    """Each judge against the labels, in every bucket."""
    return (row for row in _against_labels(data, cells) if row["statistic"] in statistics)


@shared
def _against_labels(data: AuditData, cells: Cells) -> list[Row]:
    labels, sample, rows = data.labels, data.evidence.sample, list[Row]()
    of_a = labels.value[~data.population.is_mirror[labels.rows]]
    is_sorted = data.scale.is_pairwise and set(of_a) in ({0}, {1})
    for bucket in data.buckets.within(cells):
        outputs, at = data.buckets.rows(bucket), data.buckets.members(bucket, labels.rows)
        verdicts, (note, is_defined) = data.evidence.tested[:, at], _note(data, outputs, len(at))
        if is_defined:
            items = Moments.of(verdicts, labels.value[at], len(data.scale.levels))
            interval = _interval(data, items, sample.weight[at], labels.rows[at])
            if is_sorted:
                interval = _with_kappa_in_both_orders(data, interval, at)
                note = joined(note, SORTED_PAIRS)
        n_judged = np.count_nonzero(data.verdicts.is_rated.take(outputs, axis=1), axis=1)
        for code, judge in enumerate(data.verdicts.raters):
            n_human = labels.count(at[~np.isnan(verdicts[code])])
            common = bucket.key | {"judge": judge, "n": n_judged[code], "n_human": n_human}
            common["note"] = joined(LEAKED, note) if data.tuning.has_leaked[code] else note
            if is_defined and n_human:
                rows += _rows(data, common, interval, code, STATISTICS)
            else:
                reason = "no labelled output here has a verdict" if is_defined else common["note"]
                rows += [common | UNDEFINED | {"statistic": x, "note": reason} for x in STATISTICS]
    return rows


def _with_kappa_in_both_orders(data: AuditData, interval: Interval, at: np.ndarray) -> Interval:
    """If the better output is always a, kappa is 0 for any judge. So each pair is also reversed."""
    verdicts, labels = data.evidence.tested[:, at], data.labels.value[at]
    both = [np.hstack([ratings, 1 - ratings]) for ratings in (verdicts, labels)]
    items, twice = Moments.of(both[0], both[1], len(data.scale.levels)), np.tile(at, 2)
    mirrored = _interval(data, items, data.evidence.sample.weight[twice], data.labels.rows[twice])
    is_kappa = np.equal(STATISTICS, "weighted_kappa")[:, None]
    return Interval(*np.where(is_kappa, mirrored, interval))


def _note(data: AuditData, outputs: np.ndarray, n_labelled: int) -> tuple[str, bool]:
    """The note on a bucket, and whether its figures are defined."""
    if not n_labelled:
        return "no labels in this bucket" if len(data.labels.rows) else NO_LABELS_YET, False
    weights = data.evidence.sample.weights
    uncovered = weights.uncovered.take(outputs)
    share = min(float(uncovered.mean()), 1)
    if np.mean(uncovered * weights.selective.take(outputs)) > MAX_UNCOVERED:
        return data.evidence.uncovered_note(share), False
    return data.evidence.uncovered_note(share, ", and are left out") if share else "", True


def _interval(data: AuditData, items: Moments, weight: np.ndarray, rows: np.ndarray) -> Interval:
    clusters = Clusters.of_unsorted(data.population.question[rows])
    return bootstrap_interval(items, weight, clusters, len(data.scale.levels), data.settings.seed)


def _rows(
    data: AuditData, common: Row, interval: Interval, rater: int, statistics: tuple[str, ...]
) -> Iterator[Row]:
    for name in statistics:
        figures = interval.row((STATISTICS.index(name), rater))
        if name == "bias":
            figures = {part: data.scale.span * value for part, value in figures.items()}
        reason = ONE_LEVEL if np.isnan(figures["estimate"]) else ""
        yield common | figures | {"statistic": name, "note": joined(reason, common.get("note", ""))}


def among_judges(data: AuditData, cells: Cells) -> Iterator[Row]:
    """Every pair of judges, over all methods and lengths."""
    bucket = Bucket(cells, data.population.whole, ALL, None)
    outputs, judges = data.buckets.rows(bucket), data.verdicts.raters
    ratings = data.verdicts.value.take(outputs, axis=1)
    for first, second in combinations(range(len(judges)), 2) if len(outputs) else ():
        items = Moments.of(ratings[[first]], ratings[second], len(data.scale.levels))
        interval = _interval(data, items, np.ones(len(outputs)), outputs)
        common = {"judge": judges[first], "other_judge": judges[second], "n": items.one.sum()}
        yield from _rows(data, bucket.key | common, interval, 0, _OF_AGREEMENT)


def among_annotators(data: AuditData, cells: Cells) -> Iterator[Row]:
    """Krippendorff's interval alpha is quadratic kappa over ordered pairs of an item's votes."""
    votes = data.double_votes
    pairs = votes.merge(votes, on="text", suffixes=("", "_other"))
    pairs = pairs[pairs["annotator"] != pairs["annotator_other"]]
    texts = pairs["text"].to_numpy(int)
    ratings = pairs[["label", "label_other"]].to_numpy(float).T
    weight = _weight_of(data, texts) / pairs["n_others"].to_numpy(float)
    for bucket in data.buckets.within(cells):
        at = data.buckets.members(bucket, texts)
        n = len(np.unique(texts[at]))
        common = bucket.key | {"n": n, "n_human": n}
        if not n:
            common |= UNDEFINED | {"note": "no output here has two labels"}
            yield from (common | {"statistic": name} for name in ("alpha", "raw_agreement"))
            continue
        items = Moments.of(ratings[:1, at], ratings[1, at], len(data.scale.levels))
        interval = _interval(data, items, weight[at], texts[at])
        alpha, raw_agreement = _rows(data, common, interval, 0, _OF_AGREEMENT)
        n_votes = np.sum(1 / pairs["n_others"].to_numpy(float)[at])
        estimate = 1 - (1 - alpha["estimate"]) * (1 - 1 / n_votes)  # His correction for few votes.
        high = np.maximum(alpha["high"], estimate)
        yield alpha | {"statistic": "alpha", "estimate": estimate, "high": high}
        yield raw_agreement


def against_the_others(data: AuditData, common: Row, votes: pd.DataFrame) -> Iterator[Row]:
    """These `AuditData.double_votes`, each against the mean of the other annotators' votes."""
    texts, n_levels = votes["text"].to_numpy(int), len(data.scale.levels)
    items = Moments.of(votes["label"].to_numpy()[None], votes["others"].to_numpy(), n_levels)
    # A text weighs the same however many people labelled it.
    weight = _weight_of(data, texts) / votes.groupby("text")["label"].transform("size").to_numpy()
    return _rows(data, common, _interval(data, items, weight, texts), 0, _OF_AGREEMENT)


def _weight_of(data: AuditData, texts: np.ndarray) -> np.ndarray:
    return data.evidence.sample.weight[np.searchsorted(data.labels.rows, texts)]
