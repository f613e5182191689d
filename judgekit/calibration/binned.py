"""The referee's test: are compressed outputs rejected more within bins of length and correctness?

Bins leave length partly uncontrolled, and the test takes outputs as independent, so no claim
rests on it.
"""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.special import chdtrc, ndtri

from judgekit.calibration.arrays import count_by
from judgekit.calibration.bins import LengthBins
from judgekit.calibration.intervals import ALPHA
from judgekit.calibration.population import MISSING, Cells, Verdicts
from judgekit.calibration.rates import Answers
from judgekit.calibration.rows import Row

BINNED_TEST_COLUMNS = (
    *("method", "judge", "bins", "odds_ratio", "low", "high", "chi_square", "p_value", "strata"),
)
BINNED_RATE_COLUMNS = ("method", "judge", "length_bin", "answer", "rejected", "estimate")

# Finer bins are used where they would hold this many outputs of the smaller side.
OUTPUTS_FOR_A_FINE_BIN = 10
FINE_BINS = 20


def binned_counts(answers: Answers, verdicts: Verdicts, bins: LengthBins) -> np.ndarray:
    """Judge by method by cell by answer (wrong first) by bin by verdict (rejected first)."""
    population = answers.population
    correct = (
        np.ones(len(population), dtype=bool) if answers.correct is None else answers.correct == 1
    )
    shape = (len(population.methods), len(population.cells), 2, len(bins.names))
    key = np.ravel_multi_index(
        (population.method, population.cell, correct, bins.of(population.length)), shape
    )
    counts = [count_by((key, int(np.prod(shape))), (said - MISSING, 3)) for said in verdicts.said]
    return np.reshape(counts, (-1, *shape, 3))[..., :0:-1]


def binned_tests(
    answers: Answers, judges: tuple[str, ...], coarse: np.ndarray, fine: np.ndarray
) -> Callable[[Cells], Iterator[Row]]:
    """One test on the display bins and, where counts allow, one on runs of the fine bins."""
    population = answers.population

    def rows_for(cells: Cells) -> Iterator[Row]:
        for group in population.rivals:
            for at, judge in enumerate(judges):
                on_coarse, on_fine = (
                    np.stack(
                        [
                            counts[at][np.ix_(side.methods, cells)].sum(axis=0)
                            for side in (group, population.baseline)
                        ]
                    )
                    for counts in (coarse, fine)
                )
                affordable = on_fine.sum(axis=(1, 2, 3, 4)).min() // (
                    OUTPUTS_FOR_A_FINE_BIN * len(cells)
                )
                finer = [k for k in (5, 10, FINE_BINS) if on_coarse.shape[3] < k <= affordable]
                merged = [
                    on_fine.reshape(2, len(cells), 2, k, -1, 2).sum(axis=4) for k in finer[-1:]
                ]
                for counts in (on_coarse, *merged):
                    key = {"method": group.name, "judge": judge, "bins": counts.shape[3]}
                    yield key | mantel_haenszel(np.moveaxis(counts.reshape(2, -1, 2), 1, 2))

    return rows_for


def mantel_haenszel(tables: np.ndarray) -> Row:
    """The Cochran-Mantel-Haenszel test, without continuity correction, of 2 x 2 x strata counts."""
    from statsmodels.stats.contingency_tables import StratifiedTable

    informative = tables.sum(axis=0).all(axis=0) & tables.sum(axis=1).all(axis=0)
    row = dict.fromkeys(("odds_ratio", "low", "high", "chi_square", "p_value"), np.nan)
    counts = {"n": tables.sum(), "strata": informative.sum()}
    if not informative.any():
        return row | counts | {"note": "no bin holds both sides and both verdicts"}
    tables = tables[..., informative].astype(float)
    stratified = StratifiedTable(tables)
    row["chi_square"] = stratified.test_null_odds(correction=False).statistic
    row["p_value"] = chdtrc(1, row["chi_square"])  # statsmodels' own rounds to 0 below 1e-16.
    if not ((tables[0, 0] * tables[1, 1]).any() and (tables[0, 1] * tables[1, 0]).any()):
        return row | counts | {"note": "the odds ratio is 0 or infinite"}
    factor = np.exp(ndtri(1 - ALPHA / 2) * stratified.logodds_pooled_se)
    odds = stratified.oddsratio_pooled
    return row | counts | {"odds_ratio": odds, "low": odds / factor, "high": odds * factor}


def binned_rates(
    answers: Answers, judges: tuple[str, ...], bins: LengthBins, counts: np.ndarray, cells: Cells
) -> Iterator[Row]:
    """The table behind the test."""
    kinds = {1: "(all)"} if answers.correct is None else {1: "right", 0: "wrong"}
    for group in answers.population.groups:
        totals = counts[:, list(group.methods)][:, :, list(cells)].sum(axis=(1, 2))
        for judge, by_answer in zip(judges, totals.tolist(), strict=True):
            for code, answer in kinds.items():
                for name, (rejected, accepted) in zip(bins.names, by_answer[code], strict=True):
                    n = rejected + accepted
                    yield {
                        **{"method": group.name, "judge": judge, "length_bin": name},
                        **{"answer": answer, "rejected": rejected, "n": n},
                        "estimate": rejected / n if n else np.nan,
                        "note": "" if n else "no judged outputs in this bucket",
                    }
