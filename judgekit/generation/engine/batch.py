"""Continuous batching: jobs join the batch as memory allows, and rows leave as they finish.

Work that must make room is preempted: it loses its cache, keeps its tokens, and is prefilled again
later. Memory is counted in tokens of cache, over all layers and heads.
"""

import math
import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from dataclasses import replace

import torch

from judgekit.errors import InputError, quoted
from judgekit.generation.engine import memory
from judgekit.generation.engine.cache import Cache
from judgekit.generation.engine.compression import EndToEndRow, KeptStates, compress_growing
from judgekit.generation.engine.network import Network, SharedPrefix
from judgekit.generation.engine.passes import NOT_FINITE, next_logits, next_tokens, run_prefill
from judgekit.generation.engine.rows import BatchRow, Prefill, shared_length
from judgekit.generation.jobs import (
    PREFILLED,
    TO_PREFILL,
    WRITTEN,
    Decoding,
    Job,
    TooLongError,
    without_traceback,
)
from judgekit.generation.methods.base import Eviction
from judgekit.generation.methods.layer import Layer


class ContinuousBatch:
    """The prefills whose rows are being decoded, and those that wait for memory.

    A job has one prefill, unless its rows do not fit together and are split among several.
    """

    def __init__(self, network: Network, decoding: Decoding, most_jobs: int | None = None):
        self.network, self.decoding = network, decoding
        self.most_jobs = most_jobs or math.inf
        self.capacity = capacity(network)
        self.cache = Cache(network.heads)
        self.prefix = SharedPrefix()
        self.on_tokens: Callable[[Counter[str]], None] = lambda tokens: None
        self.running: list[Prefill] = []
        self.waiting: deque[Prefill] = deque()
        self._finished: dict[Job, Prefill] = {}
        self._most_rows = self._row_limit = memory.most_rows(network.device)

    @property
    def is_empty(self) -> bool:
        return not (self.running or self.waiting)

    @property
    def has_room(self) -> bool:
        has_rows = len(self.cache.rows) < self._row_limit
        return has_rows and not self.waiting and len(self.running) < self.most_jobs

    def add(self, prefill: Prefill) -> None:
        """Queue a job's prefill, and run it at once if it fits."""
        if self.is_empty:
            self._row_limit = self._most_rows
        self.waiting.append(replace(prefill))  # A copy, which loses its rows as they finish.
        self._admit()

    def take_finished(self) -> list[Job]:
        """The jobs that have ended since the last call, each with its results or its error."""
        finished, self._finished = self._finished, {}
        for job, prefill in finished.items():
            try:
                if not job.error:
                    prefill.collect()
            except InputError as error:
                job.error = without_traceback(error)
        return list(finished)

    def step(self) -> int:
        """Decode one token of every running row. Returns the number of tokens written."""
        self._admit()
        if not self.running:
            return 0
        prefills, count, start = list(self.running), len(self.cache.rows), time.perf_counter()
        shares, written = [len(prefill.rows) / count for prefill in prefills], list[BatchRow]()
        if not _fits(lambda: self._step(written)):
            self._shrink(count)
        for prefill, share in zip(prefills, shares, strict=True):
            prefill.job.seconds += share * (time.perf_counter() - start)
        if written:
            self.on_tokens(Counter({WRITTEN: len(written)}))
        return len(written)

    def _step(self, written: list[BatchRow]) -> None:
        logits, queries = next_logits(self.network, self.cache)
        tokens = next_tokens(logits, self.cache, self.decoding)
        jobs = {row: prefill.job for prefill in self.running for row in prefill.rows}
        for row, token in zip(self.cache.rows, tokens, strict=True):
            try:
                if token == NOT_FINITE:
                    raise InputError("The model's logits are not finite. Try bfloat16 or float32.")
                if row.fed == len(row.tokens):
                    row.take(token)
                    written.append(row)
            except InputError as error:
                jobs[row].error = without_traceback(error)
        for row, failure in compress_growing(self.network, self.cache, queries).items():
            jobs[row].error = jobs[row].error or failure
        self._remove_finished()
        while self.cache.tokens > self.capacity and len(self.running) > 1:
            self._preempt(self.running[-1:])

    def _remove_finished(self) -> None:
        """Free the rows that have finished, and all rows of jobs that have failed."""
        prefills, gone = [*self.running, *self.waiting], set[BatchRow]()
        for prefill in prefills:
            gone |= {row for row in prefill.rows if row.is_finished or prefill.job.error}
        if not gone:
            return
        for prefill in prefills:
            prefill.rows = [row for row in prefill.rows if row not in gone]
        self.running = [prefill for prefill in self.running if prefill.rows]
        self.waiting = deque(prefill for prefill in self.waiting if prefill.rows)
        going = {prefill.job for prefill in prefills if prefill.rows}
        self._finished |= {prefill.job: prefill for prefill in prefills if prefill.job not in going}
        self._row_limit = min(self._most_rows, self._row_limit + len(gone))
        self.cache.remove(gone)

    def _preempt(self, prefills: Sequence[Prefill]) -> None:
        """Free these prefills' cache, and put them at the front of the queue."""
        self.running = [prefill for prefill in self.running if prefill not in prefills]
        self.waiting.extendleft(reversed(prefills))
        rows = {row for prefill in prefills for row in prefill.rows}
        for row in rows:
            if isinstance(row, EndToEndRow):
                row.forget_queries()
        self.cache.remove(rows)

    def _shrink(self, count: int) -> None:
        """Recover after a step of `count` rows ran out of memory.

        It may have stopped halfway through the layers, so every row is preempted. Half as many go
        on, and each that finishes then makes room for two.
        """
        prefills = self.running
        self.cache = Cache(self.network.heads)
        self._preempt(prefills)
        self.prefix.forget()
        memory.release()
        self.capacity = capacity(self.network)  # Other programs may have taken some.
        if count == 1 and prefills:
            self._give_up(prefills[0])
        else:
            self._remove_finished()
            self._row_limit = (count + 1) // 2

    def _admit(self) -> None:
        while self.waiting and self._may_join(prefill := self.waiting[0]):
            if len(prefill.rows) > self._row_limit:
                self._split(self._row_limit)
                continue
            start = time.perf_counter()
            self._try_prefill(prefill)
            prefill.job.seconds += time.perf_counter() - start

    def _try_prefill(self, prefill: Prefill) -> None:
        """Run the first waiting prefill. Out of memory, it waits, is split, or at last fails."""
        others = len(self.cache.rows)
        try:
            if _fits(lambda: self._prefill(prefill)):
                self.running.append(self.waiting.popleft())
                return
        except InputError as error:
            prefill.job.error = without_traceback(error)
        with torch.inference_mode():
            self.cache.remove(prefill.rows)  # Its pages are the last, so none has to move.
        self.prefix.forget()
        memory.release()
        if prefill.job.error:
            self._drop_failed()
        elif others:
            prefill.most_other_rows = others // 2
        elif len(prefill.rows) > 1:
            self._split((len(prefill.rows) + 1) // 2)
        else:
            self._give_up(prefill)

    def _prefill(self, prefill: Prefill) -> None:
        """Run a prefill, and report its tokens layer by layer, since one can take many minutes."""
        length, layers = max(row.end for row in prefill.rows), self.network.layers
        self.on_tokens(Counter({TO_PREFILL: length}))

        def report(row: BatchRow, layer: Layer, kept: KeptStates) -> None:
            if row is prefill.rows[0]:
                share = length * (layer.index + 1) // layers - length * layer.index // layers
                self.on_tokens(Counter({PREFILLED: share}))

        run_prefill(self.network, self.cache, prefill, report, self.prefix)

    def _split(self, count: int) -> None:
        """Divide the first waiting prefill in two, of which the first has `count` rows."""
        prefill = self.waiting.popleft()
        parts = (prefill.rows[count:], prefill.rows[:count])
        self.waiting.extendleft(
            replace(prefill, rows=rows, most_other_rows=math.inf) for rows in parts
        )

    def _give_up(self, prefill: Prefill) -> None:
        prefill.job.error = TooLongError(
            f"Out of memory on {quoted(prefill.rows[0].name)} for {prefill.job.prompt.opening}, "
            f"even with nothing else in the batch. Lower max_trace_tokens, {memory.MORE_MEMORY}."
        )
        self._drop_failed()

    def _drop_failed(self) -> None:
        count = len(self.cache.rows)
        if not _fits(self._remove_finished):
            self._shrink(max(2, count))

    def _may_join(self, prefill: Prefill) -> bool:
        rows = self.cache.rows
        if not rows:
            return True  # Only the attempt can show that it does not fit.
        if len(rows) > min(prefill.most_other_rows, self._row_limit - len(prefill.rows)):
            return False
        growing = sum(growth(r.stream.limit, len(r.stream.tokens)) for r in rows)
        needed = tokens_needed(self.network, prefill.rows)
        fits = self.cache.tokens + growing + needed <= self.capacity
        return fits and len(self.running) < self.most_jobs


def _fits(work: Callable[[], object]) -> bool:
    """Run the work, and say whether memory sufficed. Its tensors are free once this returns."""
    try:
        with torch.inference_mode():
            work()
    except (RuntimeError, MemoryError, OSError) as error:
        if not memory.is_out_of_memory(error):
            raise
        return False
    return True


def capacity(network: Network) -> float:
    """The tokens of cache that fit now. The device with the least room for its layers decides."""
    layers = Counter(next(layer.parameters()).device for layer in network.decoder.layers)
    for_a_layer = min(
        memory.usable_bytes(device, network.share) / count for device, count in layers.items()
    )
    return for_a_layer * network.layers / network.token_bytes


def tokens_needed(network: Network, rows: Sequence[BatchRow]) -> float:
    """The memory that these rows need in order to join a batch, in tokens of cache."""
    (shared, own), (own_page, shared_page) = held_lengths(rows), memory.page_sizes(network.device)
    ends = len(rows) * own_page + (shared_page if shared else 0)
    growing = sum(growth(row.stream.limit, len(row.stream.tokens)) for row in rows)
    return shared + sum(own) + ends + growing + working_tokens(network, rows)


def held_lengths(rows: Sequence[BatchRow], written: int = 0) -> tuple[int, list[int]]:
    """The tokens that these rows will share, and each one's own after `written` more."""
    shared, own = shared_length(rows), []
    for row in rows:
        span, later = row.end - row.start, len(row.tokens) + written
        if span < 0:  # End to end, the span is what the row writes.
            span, later = later, 0
        kept = min(span, row.method.budget) if isinstance(row.method, Eviction) else span
        own.append(max(0, row.start - shared) + kept + later)
    return shared, own


def working_tokens(network: Network, rows: Sequence[BatchRow]) -> float:
    """About how much memory the rows' prefill needs beside the cache, in tokens of cache."""
    passing = max(row.end for row in rows) + sum(len(row.tokens) for row in rows)
    config = network.config
    inner = config.intermediate_size
    if experts := getattr(config, "num_experts_per_tok", 0):
        inner = experts * (config.moe_intermediate_size + config.hidden_size)
    width = max(config.hidden_size, network.query_heads * network.channels)
    numbers = 3 * inner * min(passing, memory.mlp_tokens(network.device)) + 10 * width * passing
    return numbers * network.model.dtype.itemsize / network.token_bytes


def growth(limit: int, written: int) -> int:
    """The tokens to reserve for a row's growth. Most rows stop far short of their limit."""
    return min(limit - written, max(256, limit // 16))
