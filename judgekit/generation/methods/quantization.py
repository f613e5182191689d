"""The methods that quantize the cache. It is simulated: numbers are rounded and restored."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar, Literal, Self

from pydantic import Field, field_validator, model_validator

from judgekit.generation.methods.base import Quantization, Restored

if TYPE_CHECKING:
    from torch import Tensor


class KIVI(Quantization):
    """Keys by channel and values by token, with the latest exact (Liu et al., arXiv 2402.02750)."""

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


class KVQuant(Quantization):
    """Quantizes and restores a finished cache, as the offline round trip of arXiv 2608.30996."""

    axis: Literal["token", "channel"] = "token"
    # 0 is the whole axis, which is the default at 8 bits.
    group_size: int = Field(default=64, ge=0)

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


def round_trip(states: Tensor, bits: int, axis: str, group_size: int) -> Restored:
    """Round [heads, tokens, channels] by asymmetric min-max quantization, and restore it.

    By "token", a group is a run of one token's channels; by "channel", a run of one channel's
    tokens. A `group_size` of 0 is the whole run. The error is at most half of a group's step.
    """
    runs = (states if axis == "token" else states.mT).to(copy=True).float()
    length = runs.shape[-1]
    size = min(group_size or length, length)
    whole = length - length % size
    groups = 0
    for part in (runs[..., :whole].unflatten(-1, (-1, size)), runs[..., whole:]):
        if part.numel():
            low = part.amin(-1, keepdim=True)
            step = (part.amax(-1, keepdim=True) - low) / (2**bits - 1)
            part[:] = ((part - low) / step.clamp(min=1e-30)).round() * step + low
            groups += low.numel()
    # Each group also stores its two ends, in the cache's own type.
    stored_bytes = -(-states.numel() * bits // 8) + 2 * groups * states.element_size()
    return Restored((runs if axis == "token" else runs.mT).to(states.dtype), stored_bytes)
