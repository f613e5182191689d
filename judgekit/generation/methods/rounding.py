"""Asymmetric min-max quantization, which KIVI and the offline round trip share."""

from __future__ import annotations

from typing import TYPE_CHECKING

from judgekit.generation.methods.base import Restored

if TYPE_CHECKING:
    from torch import Tensor


def round_trip(states: Tensor, bits: int, axis: str, group_size: int) -> Restored:
    """Round [heads, tokens, channels] to `bits`, and restore it.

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
