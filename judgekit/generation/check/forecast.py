"""Forecast what is left of a study, from a short run of its own questions on this hardware.

A pilot run estimates the lengths of traces and answers. Steps and prefills are then timed at the
sizes that the study's batches would have.
"""

import math
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest
from statistics import fmean
from typing import NamedTuple

import torch

from judgekit.errors import plural
from judgekit.generation.check.agreement import made_up_text
from judgekit.generation.engine import memory
from judgekit.generation.engine.batch import (
    ContinuousBatch,
    capacity,
    growth,
    held_lengths,
    working_tokens,
)
from judgekit.generation.engine.cache import Cache
from judgekit.generation.engine.compression import EndToEndRow, compress_growing
from judgekit.generation.engine.model import Engine
from judgekit.generation.engine.passes import next_logits, next_tokens, run_prefill
from judgekit.generation.engine.rows import BatchRow, Prefill, TokenStream
from judgekit.generation.jobs import Decoding, Job, TooLongError
from judgekit.generation.methods.base import Eviction, FullKV
from judgekit.generation.planning import GenerationPlan
from judgekit.generation.setup import Setup
from judgekit.generation.tasks import Instance, Task

_TIMED_STEPS = 3
_COMPRESSION_STEPS = 128  # The usual interval between evictions, and KIVI's residual.
_LONGEST_PREFILL_SECONDS = 4
PILOT_QUESTIONS = 8  # Of each task.
PILOT_SECONDS = 45  # For the traces, and again for the answers.


class LengthEstimate(NamedTuple):
    """The mean and the longest length to expect, in tokens."""

    mean: float
    longest: float
    finished: int  # The rows from which it is known. With none, it is a guess.


class CostEstimate(NamedTuple):
    """What one task's jobs of one stage would take."""

    seconds: float
    rows: int  # In a step.
    peak_bytes: float  # Beyond the weights.


def pilot(batch: ContinuousBatch, prefills: Sequence[Prefill], seconds: float) -> str:
    """Work on these prefills for at most so many seconds. Returns the speed, in words."""
    start, tokens = time.perf_counter(), 0
    waiting = list(prefills)
    while (waiting or not batch.is_empty) and time.perf_counter() - start < seconds:
        if waiting and batch.has_room and time.perf_counter() - start < seconds / 2:
            batch.add(waiting.pop(0))
        elif batch.is_empty:
            break
        else:
            tokens += batch.step()
    for prefill in prefills:
        if prefill.job.error:
            raise prefill.job.error
    spent = time.perf_counter() - start
    rows = sum(len(prefill.rows) for prefill in prefills if prefill not in waiting)
    return f"{tokens:,} tokens in {spent:.0f} s, {tokens / spent:,.1f} a second, in {rows} rows"


def length_of(streams: Sequence[TokenStream], limit: int) -> LengthEstimate:
    """Estimate lengths. Unfinished streams count as censored, under a constant hazard."""
    lengths = [len(stream.tokens) + 1 for stream in streams if stream.tokens or stream.stop_reason]
    finished = sum(stream.stop_reason is not None for stream in streams)
    if finished == len(lengths) > 0:
        mean = sum(lengths) / finished
    elif stopped := sum(stream.stop_reason == "stop" for stream in streams):
        unlimited = sum(lengths) / stopped
        mean = unlimited * (1 - math.exp(-limit / unlimited))
    else:
        mean = min(limit, max([limit / 4, *(2 * length for length in lengths)]))
    return LengthEstimate(mean, min(limit, max([2 * mean, *lengths])), finished)


@torch.inference_mode()
def cost_of(
    engine: Engine, prefill: Prefill, jobs: int, length: LengthEstimate, most_jobs: int | None
) -> CostEstimate:
    """The cost of so many `jobs` like this prefill's, whose rows each write `length` tokens."""
    network, rows = engine.network, prefill.rows
    shared, own = held_lengths(rows, written=round(length.mean / 2))
    held = shared + sum(own) + sum(growth(row.stream.limit, 0) for row in rows)
    room, working = capacity(network), working_tokens(network, rows)
    fitting = min((room - working) // held, memory.most_rows(network.device) // len(rows))
    together = int(max(1, min(fitting, jobs, most_jobs or jobs)))
    full, alone = _step_seconds(engine, shared, own, together), _step_seconds(engine, 0, own[:1], 1)
    # Once the queue is empty, the longest row goes on almost alone.
    decoding = jobs * length.mean / together * full + (length.longest - length.mean) * alone
    # Rows that begin together outgrow their mean, up to the room that there is.
    at_the_end = shared + sum(held_lengths(rows, round(length.mean))[1])
    peak = max(held + working, min(room, together * max(held, at_the_end) + working))
    seconds = decoding + jobs * _prefill_seconds(engine, prefill)
    if isinstance(rows[0], EndToEndRow):
        seconds += jobs * _compression_seconds(engine, prefill, length.mean)
    return CostEstimate(seconds, together * len(rows), peak * network.token_bytes)


def _step_seconds(engine: Engine, shared: int, own: Sequence[int], together: int) -> float:
    """Time a step on a cache of zeros, which costs as much to read as any and needs no prefill."""
    network = engine.network
    cache, stream = Cache(network.heads), TokenStream(0, 0, 1, ())
    for _ in range(together):
        rows = [BatchRow("", FullKV(), 0, shared + n, [], stream, shared) for n in own]
        cache.enter(rows)
        for index, layer in enumerate(network.decoder.layers):
            device = next(layer.parameters()).device
            zeros = torch.zeros(2, 1, 1, network.channels, dtype=network.model.dtype, device=device)
            if shared:
                cache.put_shared(index, zeros.expand(-1, network.heads, shared, -1))
            for row, length in zip(rows, own, strict=True):
                cache.put_own(index, row, [zeros[:, 0].expand(-1, length, -1)] * network.heads)
    times = []
    for step in range(_TIMED_STEPS):
        for place, row in enumerate(cache.rows):  # Different tokens reach different experts.
            row.tokens.append((place * _TIMED_STEPS + step) % network.config.vocab_size)
        start = time.perf_counter()
        next_tokens(next_logits(network, cache)[0], cache, Decoding(1, 0.95, 20, 1, 1))
        times.append(time.perf_counter() - start)
    return sorted(times)[len(times) // 2]


def _compression_seconds(engine: Engine, prefill: Prefill, length: float) -> float:
    """The time that one job's end-to-end rows spend on compressing as their traces grow."""
    rows, cache, seconds = [], Cache(engine.network.heads), 0.0
    for row in prefill.rows:
        assert isinstance(row, EndToEndRow)
        method, trace = row.method, TokenStream(0, 0, 0, ())
        if method.changes(round(length)):
            if isinstance(method, Eviction):  # A small budget is reached sooner.
                budget = min(method.budget, _COMPRESSION_STEPS)
                method = method.model_copy(update={"budget": budget})
            trace.tokens = [0] * 2 * _COMPRESSION_STEPS
            rows.append(replace(row, method=method, trace=trace, tokens=[0, *trace.tokens]))
    if not rows:
        return 0
    run_prefill(engine.network, cache, replace(prefill, rows=list(rows)))
    for step in range(1 + 2 * _COMPRESSION_STEPS):
        logits, queries = next_logits(engine.network, cache)
        logits[0, 0].item()  # Waits for the device.
        start = time.perf_counter()
        for failure in compress_growing(engine.network, cache, queries).values():
            raise failure
        seconds += time.perf_counter() - start if step > _COMPRESSION_STEPS else 0
    return seconds * length / _COMPRESSION_STEPS


def _prefill_seconds(engine: Engine, prefill: Prefill) -> float:
    """Time ever longer parts of the prefill, and extrapolate if the whole would take too long."""
    whole = max(row.end for row in prefill.rows)
    length, times = min(whole, 256), list[float]()
    while True:
        rows = [
            replace(row, start=row.start * length // whole, end=max(1, row.end * length // whole))
            for row in prefill.rows
        ]
        part = replace(prefill, tokens=prefill.tokens[:length], rows=rows, tail=0)
        cache = Cache(engine.network.heads)
        start = time.perf_counter()
        run_prefill(engine.network, cache, part)
        cache.own[-1].flat[0, 0, 0].item()  # Waits for the device.
        times.append(time.perf_counter() - start)
        del cache
        if length == whole:
            return times[-1]
        if times[-1] > _LONGEST_PREFILL_SECONDS and len(times) > 1:
            power = min(2, max(1, math.log2(times[-1] / times[-2])))
            return times[-1] * (whole / length) ** power
        length = min(whole, 2 * length)


class Forecast:
    """Runs the pilot on a few instances of each task, and reports what the plan would cost."""

    def __init__(self, setup: Setup, plan: GenerationPlan, engine: Engine) -> None:
        self.setup, self.plan, self.engine = setup, plan, engine
        self.stage = setup.config.protocol
        self.samples: dict[Task, list[Instance]] = {}
        self.too_long = 0
        for task in setup.tasks:
            instances = [instance for instance in plan.todo if instance.task is task]
            spread = instances[:: max(1, len(instances) // PILOT_QUESTIONS)][:PILOT_QUESTIONS]
            if fitting := list(filter(self._fits, spread)):
                self.samples[task] = fitting
            self.too_long += len(spread) - len(fitting)
        self.traces: dict[Task, LengthEstimate] = {}
        self.answers: dict[Task, LengthEstimate] = {}

    def lines(self) -> Iterator[str]:
        """Do the work, and yield the report line by line."""
        if self.too_long:
            count = plural(self.too_long, "sampled question")
            yield f"Too long for the model's positions, as `generate` will find too: {count}."
        if not self.samples:
            yield "Nothing is left that can be generated, so nothing was timed."
            return
        yield "A short run of the study's questions:"
        # The tasks take turns, so that each has its part of the time.
        turns = zip_longest(*self.samples.values())
        texts = {instance: instance.context for turn in turns for instance in turn if instance}
        if self.stage == "replay":
            yield from self._write_traces(texts)
        yield from self._write_answers(texts)
        yield "Forecast of what is left, for one worker like this:"
        costs = []
        for task in self.samples:
            yield f"  {task.name}: {self._lengths(task)}"
            for stage, jobs, cost in self._costs(task):
                costs.append(cost)
                size = f"{plural(jobs, 'job')}, {plural(cost.rows, 'row')} a step"
                yield f"    {stage}: {size}, {_time(cost.seconds)}"
        peak = self.engine.network.model.get_memory_footprint() + max(c.peak_bytes for c in costs)
        total = _time(sum(cost.seconds for cost in costs))
        yield f"  In all about {total}. The model and its work peak at about {peak / 1e9:.1f} GB."
        yield "  The time grows with the lengths, of which so short a run gives only a rough idea."
        if self.setup.config.server:
            yield "  The server's time for the traces is not included."

    def _write_traces(self, texts: dict[Instance, str]) -> Iterator[str]:
        """Run the pilot of the traces, and put them in `texts`. Unfinished ones serve too."""
        known = {instance: self.setup.trace_text(instance) for instance in texts}
        prefills = {
            each: self._lay_out("traces", each, "") for each in known if known[each] is None
        }
        if prefills:
            yield f"  traces: {self._pilot(prefills)}"
        for task, instances in self.samples.items():
            streams = [prefills[each].rows[0].stream for each in instances if each in prefills]
            if streams:
                self.traces[task] = length_of(streams, min(stream.limit for stream in streams))
            else:
                counts = [self.engine.chat.text.count(known[each] or "") for each in instances]
                self.traces[task] = LengthEstimate(fmean(counts), max(counts), len(counts))
        for instance in texts:
            written = prefills[instance].rows[0].stream.tokens if instance in prefills else []
            texts[instance] = known[instance] or self.engine.chat.text.decode(written)

    def _write_answers(self, texts: dict[Instance, str]) -> Iterator[str]:
        prefills = {each: self._lay_out(self.stage, each, text) for each, text in texts.items()}
        if all(prefill.rows for prefill in prefills.values()):
            yield f"  {self.stage}: {self._pilot(prefills)}"
        for task, instances in self.samples.items():
            streams = [row.stream for instance in instances for row in prefills[instance].rows]
            self.answers[task] = length_of(streams, self.setup.decodings[task].max_answer_tokens)

    def _pilot(self, prefills: dict[Instance, Prefill]) -> str:
        setup = self.setup
        batch = ContinuousBatch(self.engine.network, setup.sampling, setup.config.batch_size)
        return pilot(batch, list(prefills.values()), PILOT_SECONDS)

    def _fits(self, instance: Instance) -> bool:
        try:
            if self.stage == "rag":
                self._lay_out("rag", instance, instance.context)
            else:
                self._lay_out("traces", instance, "")
                self._lay_out("replay", instance, self.setup.trace_text(instance) or "")
        except TooLongError:
            return False
        return True

    def _costs(self, task: Task) -> Iterator[tuple[str, int, CostEstimate]]:
        """Each stage's number of jobs and their cost, by the task's instance of median length."""
        todo = {each: outputs for each, outputs in self.plan.todo.items() if each.task is task}
        missing = [output for outputs in todo.values() for output in outputs]
        kinds = {(each.condition.stage, each.instance, each.position) for each in missing}
        jobs = Counter(stage for stage, _, _ in kinds)
        if not self.setup.config.server:
            jobs["traces"] = sum(self.setup.lacks_trace(each, todo[each]) for each in todo)
        by_length = sorted(self.samples[task], key=lambda one: len(one.prompt.user + one.context))
        instance, answer = by_length[len(by_length) // 2], self.answers[task]
        trace = self.traces.get(task, LengthEstimate(0, 0, 0))
        both = LengthEstimate(trace.mean + answer.mean, trace.longest + answer.longest, 0)
        text = instance.context
        if self.stage != "rag":
            text = made_up_text(self.engine, int(0.99 * trace.mean))
        for stage, length in (("traces", trace), (self.stage, answer), ("end_to_end", both)):
            if count := jobs[stage]:
                asked = {output.condition.name for output in missing}
                prefill = self._lay_out(stage, instance, text, asked)
                most = self.setup.config.batch_size
                yield stage, count, cost_of(self.engine, prefill, count, length, most)

    def _lay_out(
        self, stage: str, instance: Instance, text: str, only: set[str] | None = None
    ) -> Prefill:
        """A job's prefill under all conditions, or `only` some. All use the study's own model."""
        conditions = [each for each in self.setup.conditions if each.stage == stage]
        specs = [each.spec for each in conditions if only is None or each.name in only]
        decoding = self.setup.decodings[instance.task]
        return self.engine.protocols(Job(stage, instance.prompt, decoding, specs, text)).lay_out()

    def _lengths(self, task: Task) -> str:
        parts = []
        for name, length in (("traces", self.traces.get(task)), ("answers", self.answers[task])):
            if length:
                basis = (
                    f"{length.finished} finished" if length.finished else "a guess: none finished"
                )
                parts.append(f"{name} of about {length.mean:,.0f} tokens ({basis})")
        return ", ".join(parts)


def _time(seconds: float) -> str:
    return f"{seconds / 3600:,.1f} hours" if seconds >= 3600 else f"{seconds / 60:.1f} minutes"
