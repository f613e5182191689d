"""ChunkKV (Liu et al., arXiv 2502.00299): runs of tokens are kept whole, by every head."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

from pydantic import Field

from judgekit.generation.methods.base import ONCE_ON_A_PROMPT
from judgekit.generation.methods.snapkv import SnapKV

if TYPE_CHECKING:
    from torch import Tensor

    from judgekit.generation.layer import Layer


class ChunkKV(SnapKV):
    chunk: int = Field(default=20, ge=2)

    replay_only: ClassVar[str] = ONCE_ON_A_PROMPT

    def score(self, layer: Layer) -> Tensor:
        """A token has its chunk's mean score. The last chunk to fit is cut to fill the budget."""
        votes = self.votes(layer).sum(0)
        whole = len(votes) - len(votes) % self.chunk
        for chunks in (votes[:whole].view(-1, self.chunk), votes[whole:]):
            chunks[:] = chunks.mean(-1, keepdim=True)
        return layer.always_keeping(votes.expand(layer.heads, -1), last=self.window)
