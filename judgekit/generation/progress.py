"""How far a run has come, how fast it goes, and how long it has left."""

import time
from collections import Counter

from judgekit.generation.jobs import PREFILLED, TO_PREFILL, WRITTEN, Job
from judgekit.generation.planning import GenerationPlan
from judgekit.generation.setup import OutputSpec, Setup
from judgekit.progress import duration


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
        self._written = self._unused = 0  # Tokens. The unused are those that finished jobs left.
        self._start: float | None = None  # When the first tokens came.
        self.begin("starting")

    def begin(self, stage: str) -> None:
        """Name a stage in which no tokens come for a while, such as loading the model."""
        self._stage, self._stage_start = stage, time.monotonic()
        self._stage_tokens = Counter[str]()

    def count(self, tokens: Counter[str]) -> None:
        """Take a worker's report."""
        stage = "writing" if tokens[WRITTEN] else "prefilling"
        if stage != self._stage:
            self.begin(stage)
        if self._start is None:
            self._start = time.monotonic()
        self._stage_tokens += tokens
        self._written += tokens[WRITTEN]

    def finish(self, job: Job) -> None:
        """Count a job that was stored."""
        used = sum(each.tokens for each in job.traces)
        used += sum(each.tokens for each in job.completions)
        if job.server:  # A server reports nothing until its trace is whole.
            self._start = self._stage_start
            self._written += used
        if job.stage == "traces":
            self.done["traces"] += 1
            self._unused += job.decoding.max_trace_tokens - used
        elif job.output_ids:
            self.finish_outputs([self.setup.output_by_id[id] for id in job.output_ids], used)

    def finish_outputs(self, outputs: list[OutputSpec], used: int) -> None:
        self.done["outputs"] += len(outputs)
        self._unused += sum(map(self._allowance, outputs)) - used

    def state(self) -> str:
        """The stage and its speed."""
        now, prefilled = time.monotonic(), self._stage_tokens[PREFILLED]
        seconds = max(now - self._stage_start, 1)
        if prefilled and self._stage == "prefilling":
            return f"prefilling {prefilled / seconds:,.1f} tokens/s"
        if self._written and self._start is not None and not self._stage.startswith("loading"):
            speed = f"{self._written / max(now - self._start, 1):,.1f} tokens/s"
            return f"writing {speed}" if self._stage == "writing" else f"{self._stage}, {speed}"
        return self._stage

    def line(self) -> str:
        """What a log file is told each minute."""
        counts = (f"{self.done[kind]:,} of {n:,} {kind}" for kind, n in self.totals.items() if n)
        return f"Generating: {self.state()}; {' and '.join(counts)} done; {self._time_left()}."

    def _time_left(self) -> str:
        now, prefilled = time.monotonic(), self._stage_tokens[PREFILLED]
        if self._written and self._start is not None:
            behind = self._written + self._unused
            seconds = (now - self._start) * max(0, self._allowed - behind) / max(1, behind)
            return f"{'about' if self.done else 'at this speed at most'} {duration(seconds)} left"
        if prefilled:
            share_left = max(0, self._stage_tokens[TO_PREFILL] / prefilled - 1)
            return f"about {duration((now - self._stage_start) * share_left)} left in this prefill"
        return "the time left is not known yet"

    def _allowance(self, output: OutputSpec) -> int:
        """The most tokens that may be written for this output."""
        limits = self.setup.decodings[output.instance.task]
        if output.condition.stage == "end_to_end":
            return limits.max_trace_tokens + limits.max_answer_tokens
        return limits.max_answer_tokens
