"""Chains that got worse or better, on questions that a method and the baseline both got right."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from scipy.special import bdtr

from judgekit.calibration.clusters import Clusters
from judgekit.calibration.evidence import Evidence
from judgekit.calibration.population import MISSING, Cells, Population
from judgekit.calibration.rows import Row

FLIP_COLUMNS = ("method", "estimator", "judge", "worse", "better", "p_value")


def flips(evidence: Evidence, seeds: np.ndarray) -> Callable[[Cells], Iterator[Row]]:
    population, labels = evidence.population, evidence.sample.labels
    partner = _baseline_partners(population, seeds)
    by_labels = np.full(len(population), MISSING, dtype=np.int8)
    by_labels[labels.rows] = np.where(labels.invalid == 0.5, MISSING, labels.invalid)
    said = np.vstack([evidence.verdicts.said, by_labels])
    before = np.where(partner >= 0, said.take(partner, axis=1), MISSING)
    paired = (said != MISSING) & (before != MISSING)
    change = (said - before) * paired

    def rows_for(cells: Cells) -> Iterator[Row]:
        for group in population.rivals:
            rows = population.domain(cells, group.methods).rows
            changes, pairs = change.take(rows, axis=1), paired.take(rows, axis=1).sum(axis=1)
            for at, estimator in enumerate(evidence.estimators[:-1]):
                row: Row = {"method": group.name, **estimator, "n": pairs[at], "p_value": np.nan}
                row["worse"], row["better"] = (np.count_nonzero(changes[at] == x) for x in (1, -1))
                row["n_human"] = 2 * pairs[at] if estimator["estimator"] == "human" else 0
                if not pairs[at]:
                    row["note"] = "no question has both outputs rated"
                elif len(group.methods) > 1:
                    row["note"] = "no test, because the pooled methods share one baseline output"
                else:
                    moved = np.flatnonzero(changes[at])
                    net = Clusters.of(population.question[rows[moved]]).total(changes[at, moved])
                    row["p_value"] = sign_test(len(net[net > 0]), len(net[net < 0]))
                yield row

    return rows_for


def sign_test(worse: int, better: int) -> float:
    """Two-sided and exact. With one pair for each question, this is McNemar's exact test.

    >>> sign_test(6, 0)
    0.03125
    """
    return float(min(1, 2 * bdtr(min(worse, better), worse + better, 0.5)))


def _baseline_partners(population: Population, seeds: np.ndarray) -> np.ndarray:
    """For each output, the baseline's on the same question, model, task and seed, or -1."""
    key = population.question.astype(int) * len(population.cells) + population.cell
    key = pd.factorize(key * (seeds.max(initial=0) + 1) + seeds)[0]
    own = pd.Series(key * len(population.methods) + population.method)
    if np.bincount(own, minlength=1).max() > 1:  # Repeats are paired in the order of their ids.
        key = pd.factorize(key * len(key) + own.groupby(own).cumcount().to_numpy())[0]
    baseline = population.domain(population.all_cells, population.baseline.methods).rows
    lookup = np.full(len(key), -1)
    lookup[key[baseline]] = baseline
    return lookup[key]
