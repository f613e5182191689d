"""The two conditions that compress nothing."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

from judgekit.generation.methods.base import Method

if TYPE_CHECKING:
    pass


class FullKV(Method):
    """The whole cache, decoded by the same engine as the rest."""


class NoThink(Method):
    """The question alone, with an empty trace: a control for brevity."""

    replay_only: ClassVar[str] = "it writes no trace"
