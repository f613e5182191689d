"""PyramidKV (Cai et al., arXiv 2406.02069): budgets fall in equal steps from the first layer."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

from pydantic import Field

from judgekit.generation.methods.base import ONCE_ON_A_PROMPT
from judgekit.generation.methods.snapkv import SnapKV

if TYPE_CHECKING:
    from torch import Tensor

    from judgekit.generation.layer import Layer


class PyramidKV(SnapKV):
    beta: float = Field(default=20.0, gt=1)  # The last layer gets 1/beta of the mean, window aside.

    replay_only: ClassVar[str] = ONCE_ON_A_PROMPT

    def keep(self, layer: Layer) -> Tensor:
        mean = self.budget - self.window
        # A short span flattens the pyramid until its base fits, so that the mean is kept.
        reach = min(mean - mean / self.beta, layer.length - self.budget)
        height = 1 - 2 * layer.index / (layer.layers - 1) if layer.layers > 1 else 0
        return layer.top(self.score(layer), self.budget + round(reach * height))
