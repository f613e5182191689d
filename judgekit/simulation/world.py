"""The process that makes outputs, with the true chances of an invalid chain and a rejection."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, ndtri

from judgekit.simulation.scenario import Scenario, SimulatedJudge

TYPICAL_LENGTH = 400
# Outputs of each method from which intercepts and true values are computed.
LARGE_SAMPLE = 400_000


class Outputs(NamedTuple):
    question: np.ndarray
    task: np.ndarray
    method: np.ndarray
    seed: np.ndarray
    length: np.ndarray
    correct: np.ndarray
    risk: np.ndarray  # The log-odds of an invalid chain, before the method's intercept.


class World(NamedTuple):
    intercepts: np.ndarray
    length_quartiles: np.ndarray

    def invalid_chance(self, outputs: Outputs) -> np.ndarray:
        return expit(self.intercepts[outputs.method] + outputs.risk)

    def false_alarm_chance(self, judge: SimulatedJudge, outputs: Outputs) -> np.ndarray:
        chance = np.full(len(outputs.length), judge.false_alarm)
        if judge.false_alarm_on_compressed is not None:
            chance[outputs.method > 0] = judge.false_alarm_on_compressed
        if judge.false_alarm_on_short is not None:
            shortness = np.interp(outputs.length, self.length_quartiles, [1, 0.5, 0])
            chance += shortness * (judge.false_alarm_on_short - judge.false_alarm)
        return np.clip(chance, 0, 1)


def draw_outputs(
    scenario: Scenario, questions: int, seeds: int, rng: np.random.Generator
) -> Outputs:
    shape = (scenario.tasks * questions, len(scenario.rates), seeds)
    question, method, seed = np.indices(shape).reshape(3, -1)
    task = question // questions
    task_effect = task - (scenario.tasks - 1) / 2
    task_effect /= max(scenario.tasks - 1, 1)

    def effect(of_question: float, of_method: float, of_seed: float) -> np.ndarray:
        parts = (of_question, (shape[0], 1, 1)), (of_method, (*shape[:2], 1)), (of_seed, shape)
        return np.ravel(sum(spread * rng.standard_normal(size) for spread, size in parts))

    log_length = 0.8 * task_effect + np.log(scenario.length_ratio) * (method > 0)
    log_length += effect(0.35, 0.25, 0.25)
    return Outputs(
        question=question,
        task=task,
        method=method,
        seed=seed,
        length=np.ceil(TYPICAL_LENGTH * np.exp(log_length)).astype(int),
        correct=effect(0.8, 0.48, 0.36) < ndtri(scenario.accuracy),
        risk=task_effect + scenario.length_effect * log_length + effect(1.2, 1.2, 0.0),
    )


def large_sample(scenario: Scenario) -> Outputs:
    """The right answers among very many questions."""
    questions = min(LARGE_SAMPLE, 5 * LARGE_SAMPLE // len(scenario.rates)) // scenario.tasks
    outputs = draw_outputs(scenario, questions, 1, np.random.default_rng(0))
    return Outputs(*(column[outputs.correct] for column in outputs))


@lru_cache(maxsize=32)
def world_of(scenario: Scenario) -> World:
    sample = large_sample(scenario)

    def intercept(method: int, rate: float) -> float:
        risk = sample.risk[sample.method == method]
        return brentq(lambda value: expit(value + risk).mean() - rate, -40, 40, xtol=1e-6)

    intercepts = [intercept(method, rate) for method, (_, rate) in enumerate(scenario.rates)]
    return World(np.array(intercepts), np.percentile(sample.length, [25, 50, 75]))
