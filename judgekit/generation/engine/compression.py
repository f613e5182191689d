"""Apply a method to a row's cache: once in the prefill, or repeatedly as its trace grows."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from torch import Tensor

from judgekit.errors import InputError, quoted
from judgekit.generation.engine.cache import Cache
from judgekit.generation.engine.memory import is_out_of_memory
from judgekit.generation.engine.network import Network
from judgekit.generation.engine.rows import BatchRow, TokenStream
from judgekit.generation.jobs import without_traceback
from judgekit.generation.methods.base import Eviction, Quantization, Restored
from judgekit.generation.methods.layer import Layer
from judgekit.generation.methods.quantization import KIVI

# For each layer, one step's queries as [rows, heads, 1, channels], and its scaling.
Queries = list[tuple[Tensor, float]]


class KeptStates(NamedTuple):
    """What a row keeps of one layer. Heads that keep fewer tokens are padded at the front."""

    states: Tensor  # [2, heads, tokens, channels]
    gaps: list[int]  # The padding of each head.
    saved_bytes: int = 0  # By quantization.

    @property
    def heads(self) -> list[Tensor]:
        return [self.states[:, head, gap:] for head, gap in enumerate(self.gaps)]


def compress(row: BatchRow, layer: Layer, states: Tensor) -> KeptStates:
    """Apply the row's method to one layer. `states` are its keys and values, stacked."""
    own, no_gaps = states[:, :, row.first :], [0] * layer.heads
    start = layer.start - row.first
    if row.method.changes(layer.length):
        with _naming_failures(row.name):
            if isinstance(row.method, Eviction):
                return _evicted(row.method, layer, own, start)
            if isinstance(row.method, Quantization):
                own, saved = own.clone(), 0
                for side, due in enumerate(row.method.settled(layer.length)):
                    if due:
                        saved += _round_in_place(
                            row.method, side, own[side, :, start : start + due]
                        )
                return KeptStates(own, no_gaps, saved)
    return KeptStates(own, no_gaps)


def _round_in_place(method: Quantization, side: int, states: Tensor) -> int:
    """Round keys (side 0) or values in place. Returns the bytes that this would save."""
    restored = Restored(*(method.round_values if side else method.round_keys)(states))
    states[:] = restored.states
    return states.nbytes - int(restored.stored_bytes)


@contextmanager
def _naming_failures(name: str) -> Iterator[None]:
    """Report an exception as this method's failure, since it may be the user's own code."""
    try:
        yield
    except Exception as error:
        if is_out_of_memory(error):
            raise
        raise InputError(
            f"The method {quoted(name)} failed: {type(error).__name__}: {error}"
        ) from error


def _evicted(method: Eviction, layer: Layer, own: Tensor, start: int) -> KeptStates:
    """Gather the tokens that the method keeps. The span begins at `start` in `own`."""
    chosen = method.keep(layer)
    if chosen.dtype != torch.bool or chosen.shape != (layer.heads, layer.length):
        raise ValueError(
            f"it should choose among [{layer.heads} heads, {layer.length} tokens], but it gave "
            f"{list(chosen.shape)} of {chosen.dtype}"
        )
    kept = own.new_ones(own.shape[1:3], dtype=torch.uint8)
    kept[:, start : start + layer.length] = chosen
    counts = kept.sum(-1).tolist()
    tokens = kept.argsort(dim=-1, stable=True)[:, kept.shape[1] - max(counts) :]
    heads = torch.arange(layer.heads, device=own.device)[:, None]
    return KeptStates(own[:, heads, tokens], [max(counts) - count for count in counts])


@dataclass(eq=False, kw_only=True)
class EndToEndRow(BatchRow):
    """A row that writes its own trace, compresses its cache meanwhile, and then answers.

    Its `tokens` are the question's last token, the trace, the closing and the answer.
    """

    trace: TokenStream
    # From the finished trace and the positions used, to the closing tokens and the answer's stream.
    answer: Callable[[TokenStream, int], tuple[list[int], TokenStream]]
    _span_length: int = 0  # In the first layer.
    _mean_excess: float = 0  # The span's mean length over all layers, less that.
    saved_bytes: int = 0  # By quantization.
    _queries: deque[tuple[Queries, int]] = field(default_factory=deque)

    @property
    def is_finished(self) -> bool:
        return self.stream is not self.trace and super().is_finished

    def begin(self) -> None:
        """Start again. After preemption its tokens are fed step by step, to evict as before."""
        self._mean_excess = self.fed = self._span_length = self.saved_bytes = 0
        needed = self.method.queries_needed if isinstance(self.method, Eviction) else 0
        self._queries = deque(maxlen=needed)

    def take(self, token: int) -> None:
        super().take(token)
        if self.stream is self.trace and self.trace.stop_reason:
            closing, self.stream = self.answer(self.trace, self.start + len(self.trace.tokens))
            self.tokens += closing

    def count_step(self, queries: Queries, place: int) -> list[tuple[int, int, int]]:
        """Count the token that a step has fed. `place` is this row's index in `queries`.

        Returns what the token has pushed out of a quantization's residual: for keys (0) or values
        (1), the side, the first of the row's own tokens to round, and their number.
        """
        if not 1 < self.fed <= 1 + len(self.trace.tokens):
            return []
        self._span_length += 1
        self._queries.append((queries, place))
        if not isinstance(self.method, Quantization):
            return []
        with _naming_failures(self.name):
            before, now = map(self.method.settled, (self._span_length - 1, self._span_length))
            return [
                (side, self.start - self.first + done, due - done)
                for side, (done, due) in enumerate(zip(before, now, strict=True))
                if due > done
            ]

    def evict_if_due(self, network: Network, cache: Cache) -> None:
        """Evict at each interval and at the trace's end, where the cache's size is noted too."""
        method, written = self.method, len(self.trace.tokens)
        is_at_the_end = bool(self.trace.stop_reason) and self.fed == 1 + written
        if isinstance(method, Eviction) and self.fed <= 1 + written:
            is_due = self._span_length >= method.budget + method.interval
            if is_due or (is_at_the_end and method.changes(self._span_length)):
                self._evict(cache)
        if is_at_the_end:
            self.forget_queries()
            self.tokens_held = self.start + self._span_length + self._mean_excess
            self.cache_bytes = round(self.tokens_held * network.token_bytes) - self.saved_bytes

    def forget_queries(self) -> None:
        self._queries.clear()

    def _evict(self, cache: Cache) -> None:
        """Evict the span down to the budget in every layer, by the latest queries."""
        spans = []
        for index in range(layers := len(cache.own)):
            queries = torch.cat([step[index][0][place] for step, place in self._queries], 1)
            states, scaling = cache.whole(index, self), self._queries[0][0][index][1]
            layer = Layer(queries, states[0], states[1], self.start, index, layers, scaling=scaling)
            held = compress(self, layer, states)
            spans.append(self.first + held.states.shape[2] - self.start)
            with _naming_failures(self.name):
                if any(held.gaps):
                    raise ValueError("end to end, a layer's heads must keep equally many tokens")
            cache.replace_own(index, self, held.heads)
        self._span_length, self._mean_excess = spans[0], sum(spans) / layers - spans[0]


def compress_growing(
    network: Network, cache: Cache, queries: Queries
) -> dict[BatchRow, InputError]:
    """After a step, compress what is due in the end-to-end rows. Returns the rows that failed."""
    rows = [row for row in cache.rows if isinstance(row, EndToEndRow)]
    failures: dict[BatchRow, InputError] = {}

    @contextmanager
    def blaming(*suspects: BatchRow) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            failures.update(dict.fromkeys(suspects, without_traceback(error)))

    # KIVI rounds each head by itself, so one call takes all rows. A user's method may not.
    calls = defaultdict[tuple[object, int, int], dict[EndToEndRow, int]](dict)
    for place, row in enumerate(rows):
        with blaming(row):
            for side, first, count in row.count_step(queries, place):
                alike = repr(row.method) if type(row.method) is KIVI else row
                calls[alike, side, count][row] = first
    for (_, side, count), firsts in calls.items():
        with blaming(*firsts):
            _round_together(cache, firsts, side, count)
    for row in rows:
        with blaming(row):
            row.evict_if_due(network, cache)
    return failures


def _round_together(cache: Cache, firsts: dict[EndToEndRow, int], side: int, count: int) -> None:
    """Round `count` tokens of each of these rows, from its first on, in one call for a layer."""
    rows, places = list(firsts), {row: place for place, row in enumerate(cache.rows)}
    owners, method, saved = [places[row] for row in rows], rows[0].method, 0
    assert isinstance(method, Quantization)
    for pages in cache.own:
        slots = pages.slots(owners, list(firsts.values()), count)
        states = pages.flat[side, slots]
        with _naming_failures(rows[0].name):
            saved += _round_in_place(method, side, states) // len(rows)
        pages.flat[side, slots] = states
    for row in rows:
        row.saved_bytes += saved
