"""What an audit of a scenario is trying to estimate.

The values come from true chances over a very large sample, by code that shares nothing with the
estimators. The sample is the same every time, and its error is about 0.001.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from judgekit.records import ALL, COMPRESSED
from judgekit.simulation.world import Scenario, large_sample, world_of

_LENGTH_SLICES = 200


def true_values(scenario: Scenario) -> pd.DataFrame:
    """What an audit of a simulated study estimates.

    The quantities are `rate`, `gap` and `length_controlled_gap`, as the annotators would label
    every output (`judge` is empty) or as a judge would; and each judge's `kappa`,
    `false_alarm_rate`, `miss_rate` and `bias` against the annotators.

    Args:
        scenario: The world.

    Returns:
        One `truth` for each `quantity`, `task`, `method`, `length_bin` and `judge`.
    """
    columns = ["quantity", "task", "method", "length_bin", "judge", "truth"]
    return pd.DataFrame(_rows(scenario), columns=columns)


def _rows(scenario: Scenario) -> Iterator[tuple[Any, ...]]:
    world, sample = world_of(scenario), large_sample(scenario)
    invalid, error = world.invalid_chance(sample), scenario.annotator_error
    chances = {("labelled", ""): invalid * (1 - error) + (1 - invalid) * error}
    for judge in scenario.judges:
        caught = invalid * (1 - judge.miss)
        false_alarm = (1 - invalid) * world.false_alarm_chance(judge, sample)
        chances["rejected", judge.name] = caught + false_alarm
        chances["both", judge.name] = caught * (1 - error) + false_alarm * error

    def quantile_codes(count: int) -> np.ndarray:
        edges = np.quantile(sample.length, np.arange(1, count) / count)
        return np.searchsorted(edges, sample.length)

    def totals(count: int) -> dict[tuple[str, str], np.ndarray]:
        shape = (len(scenario.rates), scenario.tasks, count)
        key = np.ravel_multi_index((sample.method, sample.task, quantile_codes(count)), shape)
        columns = {("n", ""): np.ones(len(key)), **chances}
        return {k: np.bincount(key, x, np.prod(shape)).reshape(shape) for k, x in columns.items()}

    by_bin, by_slice = totals(3), totals(_LENGTH_SLICES)
    everyone = list(range(len(scenario.rates)))
    groups = {name: [code] for code, name in enumerate(scenario.methods)}
    groups |= {COMPRESSED: everyone[1:], ALL: everyone}
    tasks = {name: [code] for code, name in enumerate(scenario.task_names)}
    bins = {ALL: [0, 1, 2], "short": [0], "medium": [1], "long": [2]}
    raters = [key for key in chances if key[0] != "both"]
    for task, codes in (tasks | {ALL: list(range(scenario.tasks))}).items():
        for method, members in groups.items():
            for length_bin, chosen in bins.items():
                sums = {k: x[np.ix_(members, codes, chosen)].sum() for k, x in by_bin.items()}
                for quantity, judge_name, value in _bucket_values(sums):
                    yield quantity, task, method, length_bin, judge_name, value
            for rater in raters if 0 not in members else ():
                sides = [
                    [by_slice[key][np.ix_(side, codes)].sum(axis=0) for key in (rater, ("n", ""))]
                    for side in (members, [0])
                ]
                plain = _gap(np.sum(sides, axis=-1))
                yield "gap", task, method, ALL, rater[1], plain
                yield "length_controlled_gap", task, method, ALL, rater[1], _gap(np.array(sides))


def _bucket_values(sums: dict[tuple[str, str], float]) -> Iterator[tuple[str, str, float]]:
    if not sums["n", ""]:
        return
    share = {key: total / sums["n", ""] for key, total in sums.items()}
    labelled = share["labelled", ""]
    yield "rate", "", labelled
    for kind, judge in share:
        if kind == "rejected":
            rejected, both = share[kind, judge], share["both", judge]
            by_chance = labelled + rejected - 2 * labelled * rejected
            yield "rate", judge, rejected
            yield "kappa", judge, 2 * (both - labelled * rejected) / by_chance
            yield "false_alarm_rate", judge, (rejected - both) / (1 - labelled)
            yield "miss_rate", judge, 1 - both / labelled
            yield "bias", judge, rejected - labelled


def _gap(sides: np.ndarray) -> float:
    """Mantel and Haenszel's risk difference, from each side's events and size in every stratum."""
    (events, size), (base_events, base_size) = sides
    total = np.maximum(size + base_size, 1)
    weight = (size * base_size / total).sum()
    return float(((events * base_size - base_events * size) / total).sum() / weight)
