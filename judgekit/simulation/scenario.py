"""What a simulated study is made of."""

from dataclasses import dataclass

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
