"""Match each output with the baseline's on the same question."""

import numpy as np
import pandas as pd

from judgekit.calibration.design.population import Population


def seeds_of(outputs: pd.DataFrame, population: Population) -> np.ndarray:
    seeds = np.zeros(len(population), dtype=int)
    if "seed" in outputs:
        seeds += outputs["seed"].cat.codes.to_numpy()[population.source] + 1
    return seeds


def baseline_partners(population: Population, seeds: np.ndarray) -> np.ndarray:
    """For each output, the baseline's on the same question, model, task and seed, or -1.

    Where a method shares no seed with the baseline on some model and task, as an imported one
    that names none, it is paired without regard to seeds.
    """
    partner = _partners(population, seeds)
    if not seeds.any():
        return partner
    place = pd.factorize(seeds * len(population.cells) + population.cell)[0]
    is_baselines = np.bincount(place, population.is_baseline) > 0
    own = population.cell.astype(int) * len(population.methods) + population.method
    is_apart = (np.bincount(own, is_baselines.take(place)) == 0).take(own)
    if is_apart.any():
        partner = np.where(is_apart, _partners(population, np.zeros_like(seeds)), partner)
    return partner


def partners_within(subset: Population, whole: Population, partner: np.ndarray) -> np.ndarray:
    """The pairs of `whole` that have both their outputs in `subset`."""
    theirs = partner.take(whole.rows_of(subset.source))
    return np.where(theirs >= 0, subset.rows_of(whole.source.take(theirs)), -1)


def _partners(population: Population, seeds: np.ndarray) -> np.ndarray:
    key = pd.factorize(_units(population) * (seeds.max(initial=0) + 1) + seeds)[0]
    own = pd.Series(key * len(population.methods) + population.method)
    if np.bincount(own, minlength=1).max() > 1:  # Repeats are paired in the order of their ids.
        key = pd.factorize(key * len(key) + own.groupby(own).cumcount().to_numpy())[0]
    return _baseline_with(key, population)


def any_baseline_partners(population: Population, seeds: np.ndarray) -> np.ndarray:
    """The same, but an output whose seed the baseline lacks gets one of another seed."""
    exact = baseline_partners(population, seeds)
    loose = _baseline_with(pd.factorize(_units(population))[0], population)
    return np.where(exact >= 0, exact, loose)


def _units(population: Population) -> np.ndarray:
    return population.question.astype(int) * len(population.cells) + population.cell


def _baseline_with(key: np.ndarray, population: Population) -> np.ndarray:
    baseline = population.domain(population.all_cells, population.baseline.methods).rows
    lookup = np.full(len(key), -1)
    lookup[key[baseline]] = baseline
    return lookup[key]
