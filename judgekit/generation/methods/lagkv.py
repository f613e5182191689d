"""LagKV (Liang et al., arXiv 2504.04704): tokens that stand out against the next partition."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pydantic import Field

from judgekit.generation.methods.base import Eviction

if TYPE_CHECKING:
    from torch import Tensor

    from judgekit.generation.layer import Layer


class LagKV(Eviction):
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
        partitions = states[:, self.sinks :].unflatten(1, (-1, self.lag))
        low, high = partitions[:, 1:].amin(2, keepdim=True), partitions[:, 1:].amax(2, keepdim=True)
        scaled = (partitions[:, :-1] - low) / (high - low).clamp(min=1e-12)
        return scaled.std(-1).softmax(-1)
