"""StreamingLLM (Xiao et al., arXiv 2309.17453): the first few tokens and the latest ones."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pydantic import Field

from judgekit.generation.methods.base import Eviction

if TYPE_CHECKING:
    from torch import Tensor

    from judgekit.generation.layer import Layer


class StreamingLLM(Eviction):
    sinks: int = Field(default=4, ge=0)

    def model_post_init(self, context: object) -> None:
        super().model_post_init(context)
        self.sinks = self.fitted(self.sinks)

    def score(self, layer: Layer) -> Tensor:
        recency = layer.all_keys.new_ones(layer.heads, layer.length).float().cumsum(-1)
        return layer.always_keeping(recency[:, self.sinks :], first=self.sinks)
