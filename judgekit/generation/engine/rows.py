"""The state of a job inside the batch: one prefill, and the rows that go on from it.

None of this holds keys or values, so work can leave the batch and be prefilled again later.
"""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

import numpy as np
from torch import Tensor

from judgekit.generation.jobs import Job, StopReason
from judgekit.generation.methods.base import Method

TRACE, ANSWER = 0, 1  # A seed gives each of them its own stream.


class TokenStream:
    """One text that is being written, with its own random numbers and its limit.

    The stop token is not among `tokens`.
    """

    def __init__(self, seed: int, part: int, limit: int, stops: Collection[int]) -> None:
        self.limit, self.stops = limit, stops
        self.tokens: list[int] = []
        self.stop_reason: StopReason | None = None
        self._random = np.random.default_rng([seed % 2**128, part])
        self.draw = self._random.random()  # A step that fails uses none up.

    def take(self, token: int) -> None:
        """Accept the token that was sampled with `draw`."""
        if token in self.stops:
            self.stop_reason = "stop"
            return
        self.tokens.append(token)
        self.draw = self._random.random()
        if len(self.tokens) >= self.limit:
            self.stop_reason = "length"


@dataclass(eq=False)
class BatchRow:
    """One sequence in the batch: what one method writes after the prefill."""

    name: str
    method: Method
    start: int  # The first token of the prefill that the method may compress.
    end: int  # How many tokens of the prefill it sees.
    tokens: list[int]  # All that follow the prefill, whether given or written.
    stream: TokenStream
    first: int = 0  # Its first own token. Those before are in pages that rows share.
    fed: int = 0  # How many of `tokens` are in the cache.
    tokens_held: float = 0  # Of the prefill, on average over layers and heads.
    cache_bytes: int = 0

    @property
    def position(self) -> int:
        """The position of the next token, which eviction does not change."""
        return self.end + self.fed

    @property
    def is_finished(self) -> bool:
        return self.stream.stop_reason is not None

    def begin(self) -> None:
        """Prepare for a prefill, which feeds all but the last token. A step feeds that one."""
        self.fed = len(self.tokens) - 1
        self.tokens_held = self.cache_bytes = 0

    def take(self, token: int) -> None:
        self.stream.take(token)
        if self.stream.stop_reason != "stop":
            self.tokens.append(token)


@dataclass(eq=False)
class Prefill:
    """A job's prompt, and the rows that go on from one pass over it."""

    job: Job
    tokens: list[int]
    rows: list[BatchRow]
    collect: Callable[[], None]  # Writes the results into the job, once every row is finished.
    tail: int = 0  # How many of the last tokens are protected from compression too.
    head_scores: Tensor | None = field(default=None, repr=False)
    most_other_rows: float = math.inf  # Set when it has run out of memory beside others.


def shared_length(rows: Sequence[BatchRow]) -> int:
    """How many of the first tokens two or more of these rows read uncompressed."""
    protected = [min(row.start, row.end) for row in rows if row.start]
    return min(protected) if len(protected) > 1 else 0
