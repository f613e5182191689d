"""Draw one study's four tables from a scenario."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, ndtri

from judgekit.simulation.world import Outputs, Scenario, World, draw_outputs, world_of


class SimulatedStudy(NamedTuple):
    outputs: pd.DataFrame
    verdicts: pd.DataFrame
    human: pd.DataFrame
    design: pd.DataFrame


def simulate(scenario: Scenario, seed: int = 0) -> SimulatedStudy:
    """New questions, outputs, verdicts and labels, in the form that `audit` reads.

    Args:
        scenario: The world, which the seed does not change.
        seed: For the draw from it.

    Returns:
        The tables `outputs`, `verdicts`, `human` and `design`.
    """
    rng, world = np.random.default_rng([seed, 1]), world_of(scenario)
    outputs = draw_outputs(scenario, scenario.questions, scenario.seeds, rng)
    ids = "simulated-" + pd.Series(np.arange(len(outputs.question))).astype(str)
    invalid = rng.random(len(ids)) < world.invalid_chance(outputs)
    verdicts = _verdicts(scenario, world, outputs, invalid, rng)
    design = _design(scenario, outputs, verdicts[0]["label"].to_numpy() == 0, rng)

    first = design.index.to_numpy()
    second = rng.permutation(first)[: round(scenario.double_labelled * len(first))]
    rows = np.concatenate([first, second])
    erred = rng.random(len(rows)) < scenario.annotator_error
    human = {
        "id": ids.array[rows],
        "annotator": np.repeat(["simulated-a", "simulated-b"], [len(first), len(second)]),
        "label": (invalid[rows] == erred).astype(int),
    }
    table = {
        "id": ids,
        "question_id": "q" + pd.Series(outputs.question).astype(str),
        "task": pd.Index(scenario.task_names)[outputs.task],
        "method": pd.Index(scenario.methods)[outputs.method],
        "seed": outputs.seed,
        "length": outputs.length,
        "answer_correct": outputs.correct.astype(int),
    }
    judged = pd.concat([part.assign(id=ids) for part in verdicts], ignore_index=True)
    design = design.assign(id=ids.array[first]).reset_index(drop=True)
    return SimulatedStudy(pd.DataFrame(table), judged, pd.DataFrame(human), design)


def _verdicts(
    scenario: Scenario,
    world: World,
    outputs: Outputs,
    invalid: np.ndarray,
    rng: np.random.Generator,
) -> list[pd.DataFrame]:
    # Some questions and outputs mislead every judge, so errors are not independent.
    by_question = rng.standard_normal(outputs.question.max() + 1)[outputs.question]
    misleading = 0.48 * by_question + 0.36 * rng.standard_normal(len(invalid))
    tables = []
    for judge in scenario.judges:
        error_chance = np.where(invalid, judge.miss, world.false_alarm_chance(judge, outputs))
        clarity = misleading + 0.8 * rng.standard_normal(len(invalid)) - ndtri(error_chance)
        score = expit(2 * np.where(invalid, -clarity, clarity))
        score[rng.random(len(score)) < judge.missing] = np.nan
        table = pd.DataFrame({"judge": judge.name, "label": score.round()})
        tables.append(table.assign(score=score) if judge.scores else table)
    return tables


def _design(
    scenario: Scenario, outputs: Outputs, rejected: np.ndarray, rng: np.random.Generator
) -> pd.DataFrame:
    """A stratified random sample of right answers, indexed by row."""
    parts = []
    budgets = map(len, np.array_split(np.arange(scenario.labels), len(scenario.rates)))
    for code, (method, budget) in enumerate(zip(scenario.methods, budgets, strict=True)):
        eligible = outputs.correct & (outputs.method == code)
        strata = {method: eligible}
        if scenario.oversample:
            strata = {
                f"{method} rejected": eligible & rejected,
                f"{method} accepted": eligible & ~rejected,
            }
        # The smaller stratum draws first, and leaves what it cannot use to the larger.
        for done, name in enumerate(sorted(strata, key=lambda name: strata[name].sum())):
            members = np.flatnonzero(strata[name])
            drawn = rng.permutation(members)[: budget // (len(strata) - done)]
            budget -= len(drawn)
            probability = len(drawn) / max(len(members), 1)
            parts.append(pd.DataFrame({"stratum": name, "probability": probability}, index=drawn))
    return pd.concat(parts)
