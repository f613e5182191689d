"""Lengths under each method, and the referee's test within bins of length and correctness.

Bins leave length partly uncontrolled, and that test takes outputs as independent, so no claim
rests on it.
"""

from collections.abc import Iterator
from itertools import product

import numpy as np

from judgekit.calibration.design.lengths import length_bins
from judgekit.calibration.design.population import Cells
from judgekit.calibration.estimators.data import AuditData, shared
from judgekit.calibration.notes import NO_OUTPUTS, Row
from judgekit.calibration.stats.rank_tests import mantel_haenszel
from judgekit.calibration.tables.declaring import table_by_domain
from judgekit.ratings import INVALID, VALID
from judgekit.records import ALL

# Finer bins are used where they would hold this many outputs of the smaller side.
OUTPUTS_FOR_A_FINE_BIN = 10
FINE_BINS = 20


@shared
def _counts(data: AuditData, n_bins: int) -> np.ndarray:
    """Judge by method by cell by answer (wrong first) by bin by verdict (rejected first)."""
    answers, verdicts = data.answers, data.graded_verdicts
    bins = length_bins(data.population, n_bins)
    population = answers.population
    correct = np.full(len(population), True) if answers.correct is None else answers.correct == 1
    shape = (len(population.methods), len(population.cells), 2, len(bins.names))
    codes = population.method, population.cell, correct, bins.of(population.length)
    key = np.ravel_multi_index(codes, shape)
    counts = [
        [np.bincount(key[own == level], minlength=np.prod(shape)) for level in (INVALID, VALID)]
        for own in verdicts.value
    ]
    return np.moveaxis(np.array(counts), 1, -1).reshape(-1, *shape, 2)


@table_by_domain("method judge bins odds_ratio low high chi_square p_value strata")
def binned_test(data: AuditData, cells: Cells) -> Iterator[Row]:
    """The Cochran-Mantel-Haenszel test of a judge's verdicts, by length and final correctness."""
    population, n_bins = data.answers.population, data.settings.length_bins
    for group, (at, judge) in product(population.comparators, enumerate(data.verdicts.raters)):
        sides = [np.ix_(side.methods, cells) for side in (group, population.baseline)]
        coarse, fine = (
            np.stack([_counts(data, count)[at][side].sum(axis=0) for side in sides])
            for count in (n_bins, FINE_BINS)
        )
        # One test on the display bins and, where counts allow, one on runs of the fine bins.
        affordable = fine.sum(axis=(1, 2, 3, 4)).min() // (OUTPUTS_FOR_A_FINE_BIN * len(cells))
        finer = [k for k in (5, 10, FINE_BINS) if n_bins < k <= affordable]
        merged = [fine.reshape(2, len(cells), 2, k, -1, 2).sum(axis=4) for k in finer[-1:]]
        for counts in (coarse, *merged):
            key = {"method": group.name, "judge": judge, "bins": counts.shape[3]}
            yield key | mantel_haenszel(np.moveaxis(counts.reshape(2, -1, 2), 1, 2))


@table_by_domain("method judge length_bin answer rejected estimate", needs_baseline=False)
def binned_rates(data: AuditData, cells: Cells) -> Iterator[Row]:
    """The counts behind `binned_test`. `answer` is `right` or `wrong`."""
    kinds = {1: ALL} if data.answers.correct is None else {1: "right", 0: "wrong"}
    counts = _counts(data, data.settings.length_bins)
    for group in data.population.groups:
        totals = counts[:, np.array(group.methods, int)[:, None], list(cells)].sum(axis=(1, 2))
        for judge, by_answer in zip(data.verdicts.raters, totals.tolist(), strict=True):
            for code, answer in kinds.items():
                by_bin = zip(data.bins.names, by_answer[code], strict=True)
                for name, (rejected, accepted) in by_bin:
                    n = rejected + accepted
                    row: Row = {"method": group.name, "judge": judge, "length_bin": name}
                    row["answer"] = answer
                    row |= {"rejected": rejected, "n": n, "estimate": rejected / n if n else np.nan}
                    yield row | {"note": "" if n else "no judged outputs in this bucket"}


_PERCENTILES = {"p05": 5, "p25": 25, "median": 50, "p75": 75, "p95": 95}


@table_by_domain("method p05 p25 median p75 p95", needs_baseline=False)
def lengths(data: AuditData, cells: Cells) -> Iterator[Row]:
    """Percentiles of length under each method."""
    population = data.population
    for group in population.groups:
        lengths = np.sort(population.length[population.domain(cells, group.methods).rows])
        places = np.array(list(_PERCENTILES.values())) / 100 * (len(lengths) - 1)
        values = np.full(len(places), np.nan)
        if len(lengths):
            values = np.interp(places, np.arange(len(lengths)), lengths)
        row: Row = dict(zip(_PERCENTILES, values, strict=True))
        note = "" if len(lengths) else NO_OUTPUTS
        yield row | {"method": group.name, "n": len(lengths), "note": note}
