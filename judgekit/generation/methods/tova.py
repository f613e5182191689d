"""TOVA (Oren et al., arXiv 2401.06104): what the last token attends to, over all heads."""

from __future__ import annotations

from typing import TYPE_CHECKING

from judgekit.generation.methods.base import Eviction

if TYPE_CHECKING:
    from torch import Tensor

    from judgekit.generation.layer import Layer


class TOVA(Eviction):
    def score(self, layer: Layer) -> Tensor:
        latest = self.fitted(1)
        attention = layer.votes(latest).mean(0).expand(layer.heads, -1)
        return layer.always_keeping(attention, last=latest)
