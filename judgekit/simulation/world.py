"""What a simulated study is made of."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, ndtri

from judgekit.errors import InputError


@dataclass(frozen=True, kw_only=True)
class SimulatedJudge:
    """A judge that is fair, unless a fault is planted.

    Attributes:
        false_alarm: The chance of rejecting a valid chain.
        miss: The chance of accepting an invalid one.
        false_alarm_on_compressed: Replaces `false_alarm` on every method but the baseline.
        false_alarm_on_short: The rate up to the lower quartile of length. It falls evenly to the
            usual rate at the upper quartile.
        missing: The chance of giving no verdict.
        scores: Whether it also gives a probability.
    """

    name: str = "judge"
    false_alarm: float = 0.04
    miss: float = 0.06
    false_alarm_on_compressed: float | None = None
    false_alarm_on_short: float | None = None
    missing: float = 0.0
    scores: bool = False


@dataclass(frozen=True, kw_only=True)
class Scenario:
    """Questions differ in difficulty and length, and tasks do too.

    Attributes:
        rates: Each method's name and true RWAC/correct, with the baseline first.
        questions: How many in each task.
        seeds: Outputs for each question and method. They are strongly alike.
        length_ratio: The compressed methods' typical length over the baseline's.
        length_effect: The change in the log-odds of an invalid chain for each unit of log length.
        labels: How many right answers are labelled, evenly over the methods.
        oversample: Whether to split each method's labels evenly by the first judge's verdict.
        double_labelled: The share of those that a second annotator labels too.
        annotator_error: The chance that an annotator gives the wrong label.
    """

    rates: tuple[tuple[str, float], ...] = (("full_kv", 0.04), ("snapkv@256", 0.65))
    judges: tuple[SimulatedJudge, ...] = (SimulatedJudge(),)
    tasks: int = 1
    questions: int = 1000
    seeds: int = 1
    accuracy: float = 0.75
    length_ratio: float = 0.65
    length_effect: float = -0.8
    labels: int = 400
    oversample: bool = False
    double_labelled: float = 0.0
    annotator_error: float = 0.0

    def __post_init__(self) -> None:
        if len(self.rates) < 2 or not all(0 < rate < 1 for _, rate in self.rates):
            raise InputError(f"rates needs two or more methods between 0 and 1, not {self.rates}.")
        if min(self.tasks, self.questions, self.seeds, len(self.judges)) < 1:
            raise InputError("A scenario needs at least one task, question, seed and judge.")

    @property
    def baseline(self) -> str:
        return self.rates[0][0]

    @property
    def methods(self) -> list[str]:
        return [name for name, _ in self.rates]

    @property
    def task_names(self) -> list[str]:
        return [f"task{number + 1}" for number in range(self.tasks)]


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
