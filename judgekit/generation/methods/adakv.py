"""Ada-KV (Feng et al., arXiv 2407.11550): a layer's heads compete for its budget."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

from pydantic import Field

from judgekit.generation.methods.base import ONCE_ON_A_PROMPT
from judgekit.generation.methods.snapkv import SnapKV

if TYPE_CHECKING:
    from torch import Tensor

    from judgekit.generation.layer import Layer


class AdaKV(SnapKV):
    safeguard: float = Field(default=0.2, ge=0, lt=1)  # The share of the budget sure to each head.

    replay_only: ClassVar[str] = ONCE_ON_A_PROMPT

    def keep(self, layer: Layer) -> Tensor:
        scores = self.score(layer)
        assured = layer.top(scores, int(self.budget * self.safeguard))
        pooled = scores.masked_fill(assured, float("inf")).reshape(1, -1)
        return layer.top(pooled, self.budget * layer.heads).view_as(scores)
