"""KIVI (Liu et al., arXiv 2402.02750): keys by channel, values by token, the latest exact."""

from __future__ import annotations

from typing import TYPE_CHECKING, Self

from pydantic import Field, model_validator

from judgekit.generation.methods.base import Quantization, Restored
from judgekit.generation.methods.rounding import round_trip

if TYPE_CHECKING:
    from torch import Tensor


class KIVI(Quantization):
    group_size: int = Field(default=32, ge=2)
    residual: int = Field(default=128, ge=2)

    @model_validator(mode="after")
    def _residual_is_whole_groups(self) -> Self:
        if self.residual % self.group_size:
            raise ValueError("`residual` should be a multiple of `group_size`")
        return self

    def settled(self, length: int) -> tuple[int, int]:
        """Keys leave the residual all together when it is full, and values one at a time."""
        return length - length % self.residual, max(0, length - self.residual)

    def round_keys(self, keys: Tensor) -> Restored:
        return round_trip(keys, self.bits, "channel", self.group_size)

    def round_values(self, values: Tensor) -> Restored:
        return round_trip(values, self.bits, "token", self.group_size)
