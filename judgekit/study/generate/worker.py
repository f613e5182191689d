"""Jobs for a loaded model. All of this may travel to another machine, and none sees the store."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from judgekit.errors import InputError
from judgekit.generation.names import MethodSpec
from judgekit.generation.records import Completion, Decoding, Prompt, Trace

Report = Callable[[int], None]
Scores = list[list[float]]


class Job(NamedTuple):
    number: int
    stage: str  # calibration, traces, replay, rag or end_to_end
    prompts: list[Prompt]
    methods: list[MethodSpec]
    text: str = ""  # The trace to replay, or the passages.
    head_scores: Scores | None = None


@dataclass
class Result:
    revision: str
    dtype: str
    hardware: str
    seconds: float = 0
    peak_bytes: int | None = None
    text_tokens: int = 0
    head_scores: Scores | None = None
    traces: list[Trace] = field(default_factory=list)
    completions: list[Completion] = field(default_factory=list)


class Worker:
    """In one process, the model stays loaded from one round of jobs to the next."""

    def __init__(self, model: str, decoding: Decoding, **loading: Any) -> None:
        self.model, self.decoding, self.loading = model, decoding, loading
        self.engine: Any = None

    def load(self) -> Callable[[Job, Report], Result | InputError]:
        from judgekit.generation.engine import Engine

        self.engine = self.engine or Engine.load(self.model, **self.loading)
        return self.work

    def work(self, job: Job, report: Report) -> Result | InputError:
        """A question that cannot be answered, say for its length, must not stop the others."""
        engine, start = self.engine, time.perf_counter()
        result = Result(engine.revision, engine.dtype, engine.hardware)
        try:
            self._run(job, result, report)
        except InputError as error:
            return type(error)(str(error))  # Without the traceback, which holds the caches.
        result.seconds, result.peak_bytes = time.perf_counter() - start, engine.peak_bytes()
        return result

    def _run(self, job: Job, result: Result, report: Report) -> None:
        engine, rest = self.engine, (job.methods, self.decoding, report)
        if job.head_scores:
            engine.head_scores = job.head_scores
        if job.stage == "calibration":
            result.head_scores = engine.calibrate_heads()
        elif job.stage == "traces":
            result.traces = engine.write_traces(job.prompts, self.decoding, report)
        elif job.stage == "replay":
            result.text_tokens = engine.count_tokens(job.text)
            result.completions = engine.replay(job.prompts[0], job.text, *rest)
        elif job.stage == "rag":
            result.completions = engine.answer_from_passages(job.prompts[0], job.text, *rest)
        else:
            for trace, completion in engine.end_to_end(job.prompts[0], *rest):
                result.traces.append(trace)
                result.completions.append(completion)
