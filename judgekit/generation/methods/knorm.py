"""KNorm (Devoto et al., arXiv 2406.11430): the keys with the smallest norm."""

from __future__ import annotations

from typing import TYPE_CHECKING

from judgekit.generation.methods.base import Eviction

if TYPE_CHECKING:
    from torch import Tensor

    from judgekit.generation.layer import Layer


class KNorm(Eviction):
    def score(self, layer: Layer) -> Tensor:
        return -layer.keys.norm(dim=-1)
