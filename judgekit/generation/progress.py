"""How far a run has come, how fast it goes, and how long it has left."""

import time
from collections import Counter

from judgekit.generation.jobs import PREFILLED, TO_PREFILL, WRITTEN, Job
from judgekit.generation.planning import GenerationPlan
from judgekit.generation.setup import OutputSpec, Setup
from judgekit.progress import duration

_WORKING = {PREFILLED: "prefilling", WRITTEN: "writing"}  # The stage that makes each kind of token.


class RunProgress:
    """Counts a run's tokens and finished jobs, and says in words where it stands.

    The time left is reckoned in the tokens that the limits allow. A finished job counts with its
    whole allowance, and one that is under way with what it has written. So the estimate begins as
    an upper bound, and falls to the truth as jobs finish early.
    """

    def __init__(self, setup: Setup, plan: GenerationPlan, traces_only: bool) -> None:
        self.setup = setup
        traces = [each for each, todo in plan.todo.items() if setup.lacks_trace(each, todo)]
        outputs = [] if traces_only else [each for todo in plan.todo.values() for each in todo]
        self.totals = {"traces": len(traces), "outputs": len(outputs)}
        self.done = Counter[str]()
        self._allowed = sum(setup.decodings[each.task].max_trace_tokens for each in traces)
        self._allowed += sum(map(self._allowance, outputs))
        self._unused = 0  # Of that allowance, what finished jobs have left.
        self._tokens = Counter[str]()
        self._seconds = {PREFILLED: 0.0, WRITTEN: 0.0}  # Spent on each kind of token.
        self.begin("starting")

    def begin(self, stage: str) -> None:
        """Name a stage in which no tokens come for a while, such as loading the model."""
        self._stage, self._last_report = stage, time.monotonic()

    def count(self, tokens: Counter[str]) -> None:
        """Take a worker's report. The time since the last one went into these tokens."""
        kind = WRITTEN if tokens[WRITTEN] else PREFILLED
        now = time.monotonic()
        if self._stage in _WORKING.values():  # Loading is no part of the speed.
            self._seconds[kind] += now - self._last_report
        self._stage, self._last_report = _WORKING[kind], now
        self._tokens.update(tokens)

    def finish(self, job: Job) -> None:
        """Count a job that was stored."""
        used = sum(each.tokens for each in job.traces)
        used += sum(each.tokens for each in job.completions)
        if job.server:  # A server reports nothing until its trace is whole.
            self._stage = _WORKING[WRITTEN]
            self.count(Counter({WRITTEN: used}))
        if job.stage == "traces":
            self.done["traces"] += 1
            self._unused += job.decoding.max_trace_tokens - used
        elif job.output_ids:
            self.finish_outputs([self.setup.output_by_id[id] for id in job.output_ids], used)

    def finish_outputs(self, outputs: list[OutputSpec], used: int) -> None:
        self.done["outputs"] += len(outputs)
        self._unused += sum(map(self._allowance, outputs)) - used

    def state(self) -> str:
        """The stage, and its speed once that is known."""
        for kind, stage in _WORKING.items():
            if stage == self._stage and (speed := self._speed(kind)):
                return f"{stage} {speed:,.1f} tokens/s"
        return self._stage

    def line(self) -> str:
        """What a log file is told each minute."""
        counts = (f"{self.done[kind]:,} of {n:,} {kind}" for kind, n in self.totals.items() if n)
        return f"Generating: {self.state()}; {' and '.join(counts)} done; {self._time_left()}."

    def _speed(self, kind: str) -> float:
        return self._tokens[kind] / self._seconds[kind] if self._seconds[kind] else 0

    def _time_left(self) -> str:
        if writing := self._speed(WRITTEN):
            behind = max(1, self._tokens[WRITTEN] + self._unused)
            ahead = max(0, self._allowed - behind)
            if not self.done:
                return f"at this speed, at most {duration(ahead / writing)} of writing left"
            return f"about {duration(sum(self._seconds.values()) * ahead / behind)} left"
        if prefilling := self._speed(PREFILLED):
            ahead = max(0, self._tokens[TO_PREFILL] - self._tokens[PREFILLED])
            return f"about {duration(ahead / prefilling)} left in this prefill"
        return "the time left is not known yet"

    def _allowance(self, output: OutputSpec) -> int:
        """The most tokens that may be written for this output."""
        limits = self.setup.decodings[output.instance.task]
        if output.condition.stage == "end_to_end":
            return limits.max_trace_tokens + limits.max_answer_tokens
        return limits.max_answer_tokens
