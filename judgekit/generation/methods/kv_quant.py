"""The offline round trip of arXiv 2608.30996: a finished cache is quantized and restored."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar, Literal

from pydantic import Field, field_validator

from judgekit.generation.methods.base import Quantization, Restored
from judgekit.generation.methods.rounding import round_trip

if TYPE_CHECKING:
    from torch import Tensor


class KVQuant(Quantization):
    axis: Literal["token", "channel"] = "token"
    group_size: int = Field(
        default=64, ge=0
    )  # 0 is the whole axis, which is the default at 8 bits.

    replay_only: ClassVar[str] = "it stores a finished cache, whereas kivi quantizes a growing one"

    @field_validator("group_size")
    @classmethod
    def _rounds_something(cls, group_size: int) -> int:
        if group_size in (1, 2):
            raise ValueError("should be 0 or at least 3, because a group's two ends are exact")
        return group_size

    def model_post_init(self, context: object) -> None:
        if self.bits == 8 and "group_size" not in self.model_fields_set:
            self.group_size = 0

    def round_keys(self, keys: Tensor) -> Restored:
        return round_trip(keys, self.bits, self.axis, self.group_size)

    def round_values(self, values: Tensor) -> Restored:
        return self.round_keys(values)
