"""The methods that evict tokens from the cache. Those from SnapKV on build on its scores.

docs/methods.md lists their options, and where they differ from kvpress.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar, Literal

from pydantic import Field, field_validator

from judgekit.generation.methods.base import Eviction

if TYPE_CHECKING:
    from torch import Tensor

    from judgekit.generation.methods.layer import Layer

_ONCE_ON_A_PROMPT = "its paper defines one selection from a finished prompt"
_SIMILARITIES_AT_ONCE = 1 << 24


class StreamingLLM(Eviction):
    """Keeps the first few tokens and the latest ones (Xiao et al., arXiv 2309.17453)."""

    sinks: int = Field(default=4, ge=0)

    def model_post_init(self, context: object) -> None:
        super().model_post_init(context)
        self.sinks = self.fitted(self.sinks)

    def score(self, layer: Layer) -> Tensor:
        recency = layer.all_keys.new_ones(layer.heads, layer.length).float().cumsum(-1)
        return layer.always_keeping(recency[:, self.sinks :], first=self.sinks)


class KNorm(Eviction):
    """Keeps the keys with the smallest norm (Devoto et al., arXiv 2406.11430)."""

    def score(self, layer: Layer) -> Tensor:
        return -layer.keys.norm(dim=-1)


class TOVA(Eviction):
    """Keeps what the last token attends to, over all heads (Oren et al., arXiv 2401.06104)."""

    def score(self, layer: Layer) -> Tensor:
        latest = self.fitted(1)
        attention = layer.votes(latest).mean(0).expand(layer.heads, -1)
        return layer.always_keeping(attention, last=latest)


class LagKV(Eviction):
    """Keeps tokens that stand out against the next partition (Liang et al., arXiv 2504.04704)."""

    sinks: int = Field(default=4, ge=0)
    lag: int = Field(default=128, ge=1)

    def model_post_init(self, context: object) -> None:
        super().model_post_init(context)
        # The last whole partition and what follows it have no successor, so they are all kept.
        if self.sinks + 2 * self.lag - 1 >= self.budget:
            self.sinks = min(self.sinks, self.budget // 4)
            self.lag = min(self.lag, max(2, self.budget // 4)) if self.budget >= 4 else 1

    def score(self, layer: Layer) -> Tensor:
        end = layer.length - (layer.length - self.sinks) % self.lag
        spread = self._spread(layer.keys[:, :end]) + self._spread(layer.values[:, :end])
        # Ranks, so that every partition keeps the same number of tokens.
        ranks = spread.argsort(dim=-1, stable=True).argsort(dim=-1).flatten(1).float()
        return layer.always_keeping(ranks, first=self.sinks, last=layer.length - end + self.lag)

    def _spread(self, states: Tensor) -> Tensor:
        """Each token's spread over channels, after scaling by the next partition's range."""
        partitions = states[:, self.sinks :].unflatten(1, (-1, self.lag))
        low, high = partitions[:, 1:].amin(2, keepdim=True), partitions[:, 1:].amax(2, keepdim=True)
        scaled = (partitions[:, :-1] - low) / (high - low).clamp(min=1e-12)
        return scaled.std(-1).softmax(-1)


class SnapKV(Eviction):
    """Keeps what the last few tokens attend to, smoothed (Li et al., arXiv 2404.14469)."""

    window: int = Field(default=64, ge=0)
    kernel: int = Field(default=5, ge=1)
    pooling: Literal["mean", "max"] = "mean"

    @field_validator("kernel")
    @classmethod
    def _has_a_middle(cls, kernel: int) -> int:
        if kernel % 2 == 0:
            raise ValueError("should be odd")
        return kernel

    def model_post_init(self, context: object) -> None:
        super().model_post_init(context)
        self.window = self.fitted(self.window)

    def votes(self, layer: Layer) -> Tensor:
        """The window's mean attention to each earlier token of the span, as [heads, tokens]."""
        return layer.votes(self.window, self.kernel, self.pooling)

    def score(self, layer: Layer) -> Tensor:
        return layer.always_keeping(self.votes(layer), last=self.window)


class AdaKV(SnapKV):
    """A layer's heads compete for its budget (Feng et al., arXiv 2407.11550)."""

    safeguard: float = Field(default=0.2, ge=0, lt=1)  # The share of the budget sure to each head.

    replay_only: ClassVar[str] = _ONCE_ON_A_PROMPT

    def keep(self, layer: Layer) -> Tensor:
        scores = self.score(layer)
        assured = layer.top(scores, int(self.budget * self.safeguard))
        pooled = scores.masked_fill(assured, float("inf")).reshape(1, -1)
        return layer.top(pooled, self.budget * layer.heads).view_as(scores)


class HeadKV(SnapKV):
    """Heads that retrieve and reason get more tokens (Fu et al., arXiv 2410.19258)."""

    window: int = Field(default=8, ge=0)
    kernel: int = Field(default=7, ge=1)
    pooling: Literal["mean", "max"] = "max"
    beta: float = Field(default=1.2, ge=1)  # Each head gives 1/beta of its budget to a pool.

    replay_only: ClassVar[str] = _ONCE_ON_A_PROMPT

    def keep(self, layer: Layer) -> Tensor:
        shares = layer.head_shares
        scored = self.budget - self.window
        given = scored / self.beta
        exact = (scored - given + shares * given * shares.numel()).flatten()
        # Rounding the running total, not each head, spends exactly the budget.
        counts = exact.cumsum(0).round().diff(prepend=exact.new_zeros(1)).view_as(shares)
        return layer.top(self.score(layer), counts[layer.index].long() + self.window)


class PyramidKV(SnapKV):
    """Budgets fall in equal steps from the first layer (Cai et al., arXiv 2406.02069)."""

    beta: float = Field(default=20.0, gt=1)  # The last layer gets 1/beta of the mean, window aside.

    replay_only: ClassVar[str] = _ONCE_ON_A_PROMPT

    def keep(self, layer: Layer) -> Tensor:
        mean = self.budget - self.window
        # A short span flattens the pyramid until its base fits, so that the mean is kept.
        reach = min(mean - mean / self.beta, layer.length - self.budget)
        height = 1 - 2 * layer.index / (layer.layers - 1) if layer.layers > 1 else 0
        return layer.top(self.score(layer), self.budget + round(reach * height))


class ChunkKV(SnapKV):
    """Every head keeps the same whole runs of tokens (Liu et al., arXiv 2502.00299)."""

    chunk: int = Field(default=20, ge=2)

    replay_only: ClassVar[str] = _ONCE_ON_A_PROMPT

    def score(self, layer: Layer) -> Tensor:
        """A token has its chunk's mean score. The last chunk to fit is cut to fill the budget."""
        votes = self.votes(layer).sum(0)
        whole = len(votes) - len(votes) % self.chunk
        for chunks in (votes[:whole].view(-1, self.chunk), votes[whole:]):
            chunks[:] = chunks.mean(-1, keepdim=True)
        return layer.always_keeping(votes.expand(layer.heads, -1), last=self.window)


class RKV(SnapKV):
    """Scores attention, less the redundancy among keys (Cai et al., arXiv 2505.24133)."""

    window: int = Field(default=8, ge=0)
    kernel: int = Field(default=7, ge=1)
    pooling: Literal["mean", "max"] = "max"
    importance: float = Field(default=0.1, ge=0, lt=1)  # The paper's lambda.
    threshold: float = Field(default=0.5, ge=0, le=1)  # The cosine above which keys are alike.

    def score(self, layer: Layer) -> Tensor:
        scored = layer.length - self.window
        logits = layer.logits(max(1, self.window))[..., layer.start : layer.start + scored]
        attention = layer.smoothed(logits.amax(1).softmax(-1).mean(1), self.kernel, self.pooling)
        redundancy = self._redundancy(layer.keys)[:, :scored]
        mixed = self.importance * attention - (1 - self.importance) * redundancy
        return layer.always_keeping(mixed, last=self.window)

    def _redundancy(self, keys: Tensor) -> Tensor:
        """Each key's mean cosine similarity to the others, as a softmax over the keys.

        As in the authors' code, a key does not count against the latest key that is similar to it.
        """
        heads, length, _ = keys.shape
        units = keys / (keys.norm(dim=-1, keepdim=True) + 1e-8)
        order = keys.new_ones(length).cumsum(0)
        total = keys.new_zeros(heads, length)
        step = max(1, _SIMILARITIES_AT_ONCE // (heads * length))
        for first in range(0, length, step):
            cosines = units[:, first : first + step] @ units.mT
            cosines.diagonal(first, 1, 2).zero_()
            latest = ((cosines > self.threshold) * order).amax(-1, keepdim=True)
            total += cosines.masked_fill_(order == latest, 0).sum(1)
        return (total / length).softmax(-1)
