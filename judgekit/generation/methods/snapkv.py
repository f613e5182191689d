"""SnapKV (Li et al., arXiv 2404.14469): what the last few tokens attend to, smoothed."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from pydantic import Field, field_validator

from judgekit.generation.methods.base import Eviction

if TYPE_CHECKING:
    from torch import Tensor

    from judgekit.generation.layer import Layer


class SnapKV(Eviction):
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
        """For each token before the window."""
        return layer.votes(self.window, self.kernel, self.pooling)

    def score(self, layer: Layer) -> Tensor:
        return layer.always_keeping(self.votes(layer), last=self.window)
