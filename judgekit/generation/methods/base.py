"""What a method is: its settings, and a rule for one layer's cache.

The span is the part of the cache that a method may compress: the trace, or the passages. Methods
use only what tensors and `Layer` offer, so that parsing their names does not import torch.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

if TYPE_CHECKING:
    from torch import Tensor

    from judgekit.generation.methods.layer import Layer


class Method(BaseModel):
    """A way to treat the cache. Its fields are its options, which are stored with each output."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    replay_only: ClassVar[str] = ""  # Why it cannot compress while the trace is being written.

    def changes(self, length: int) -> bool:
        """Whether a span of this many tokens would differ from the full cache."""
        return False


class Eviction(Method):
    """Keeps `budget` tokens of the span for each head, on average.

    Override `score`, or `keep` if heads or layers get different numbers of tokens.
    """

    budget: int = Field(ge=1)
    interval: int = Field(default=128, ge=1)  # End to end, the new tokens between evictions.

    def model_post_init(self, context: object) -> None:
        self.interval = min(self.interval, self.budget)

    @property
    def queries_needed(self) -> int:
        """How many of the latest queries to hold on to while a trace is being written."""
        return max(1, getattr(self, "window", 1))

    def changes(self, length: int) -> bool:
        return length > self.budget

    def fitted(self, unscored: int) -> int:
        """Limit a number of always-kept tokens: if they would fill the budget, they get half."""
        return unscored if unscored < self.budget else self.budget // 2

    def score(self, layer: Layer) -> Tensor:
        """Score the span's tokens, as [heads, tokens]. The highest are kept."""
        raise NotImplementedError

    def keep(self, layer: Layer) -> Tensor:
        """Choose among the span's tokens: a mask [heads, tokens] that is true where kept."""
        return layer.top(self.score(layer), self.budget)


class Restored(NamedTuple):
    """Keys or values after rounding, and the bytes that they would take to store."""

    states: Tensor
    stored_bytes: int


class Quantization(Method):
    """Rounds keys and values, each [heads, tokens, channels], and restores them at once."""

    bits: int

    def changes(self, length: int) -> bool:
        return any(self.settled(length))

    def settled(self, length: int) -> tuple[int, int]:
        """How many of a span's first keys, and of its first values, are quantized."""
        return length, length

    def round_keys(self, keys: Tensor) -> Restored:
        raise NotImplementedError

    def round_values(self, values: Tensor) -> Restored:
        raise NotImplementedError


class FullKV(Method):
    """The whole cache, decoded by the same engine as the rest."""


class NoThink(Method):
    """The question alone, with an empty trace: a control for brevity."""

    replay_only: ClassVar[str] = "it writes no trace"
