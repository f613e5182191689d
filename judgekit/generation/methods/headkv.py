"""HeadKV (Fu et al., arXiv 2410.19258): heads that retrieve and reason get more tokens."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar, Literal

from pydantic import Field

from judgekit.generation.methods.base import ONCE_ON_A_PROMPT
from judgekit.generation.methods.snapkv import SnapKV

if TYPE_CHECKING:
    from torch import Tensor

    from judgekit.generation.layer import Layer


class HeadKV(SnapKV):
    window: int = Field(default=8, ge=0)
    kernel: int = Field(default=7, ge=1)
    pooling: Literal["mean", "max"] = "max"
    beta: float = Field(default=1.2, ge=1)  # Each head gives 1/beta of its budget to a pool.

    replay_only: ClassVar[str] = ONCE_ON_A_PROMPT

    def keep(self, layer: Layer) -> Tensor:
        shares = layer.head_shares
        scored = self.budget - self.window
        given = scored / self.beta
        exact = (scored - given + shares * given * shares.numel()).flatten()
        # Rounding the running total, not each head, spends exactly the budget.
        counts = exact.cumsum(0).round().diff(prepend=exact.new_zeros(1)).view_as(shares)
        return layer.top(self.score(layer), counts[layer.index].long() + self.window)
