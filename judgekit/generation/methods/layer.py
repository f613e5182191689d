"""One layer's cache as an eviction method sees it. Whatever it returns is in fp32."""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional


class AttentionInputs(NamedTuple):
    """What kvpress's presses need beside keys and values. Only a prefill has it."""

    model: Any
    hidden_states: Tensor
    position_embeddings: tuple[Tensor, ...]
    seed: int


class Layer:
    """One layer's queries, keys and values, as attention got them (after norms and rotation).

    A method chooses among the tokens of the span. That lies between the first `start` tokens and
    the last `tail`, which are protected from compression.
    """

    def __init__(
        self,
        queries: Tensor,
        keys: Tensor,
        values: Tensor,
        start: int,
        index: int,
        layers: int,
        head_scores: Tensor | None = None,
        *,
        scaling: float | None = None,
        tail: int = 0,
        inputs: AttentionInputs | None = None,
    ) -> None:
        self.queries = queries  # [query heads, the latest tokens, channels]
        self.all_keys, self.all_values = keys, values  # [heads, tokens, channels]
        self.start = start
        self.index, self.layers = index, layers
        self.heads, self.length = keys.shape[0], keys.shape[1] - start - tail
        self.scaling = scaling or keys.shape[-1] ** -0.5
        self.inputs = inputs
        self._head_scores = head_scores
        self._attention: dict[int, Tensor] = {}

    @property
    def keys(self) -> Tensor:
        """The span's keys. They are a copy, so that no method can change what another one sees."""
        return self.all_keys.narrow(1, self.start, self.length).to(torch.float32, copy=True)

    @property
    def values(self) -> Tensor:
        return self.all_values.narrow(1, self.start, self.length).to(torch.float32, copy=True)

    @property
    def head_shares(self) -> Tensor:
        """HeadKV's scores as [layers, heads], summing to 1. Grouped query heads add up."""
        if self._head_scores is None:
            raise RuntimeError("Set engine.head_scores before using headkv.")
        grouped = self._head_scores.view(self.layers, self.heads, -1).sum(-1)
        return grouped / grouped.sum()

    def logits(self, window: int) -> Tensor:
        """The attention logits of the last `window` queries, causally masked.

        Their shape is [key heads, query heads for each, window, all tokens].
        """
        if not 0 < window <= (held := self.queries.shape[1]):
            raise ValueError(f"it asks for the last {window} queries, and {held} are held")
        queries = self.queries[:, -window:].float() * self.scaling
        logits = queries.reshape(self.heads, -1, queries.shape[-1]) @ self.all_keys.float().mT
        logits = logits.unflatten(1, (-1, window))
        future = logits.new_ones(window, window, dtype=torch.bool).triu(1)
        logits[..., -window:].masked_fill_(future, -torch.inf)
        return logits

    def votes(self, window: int, kernel: int = 1, pooling: str = "mean") -> Tensor:
        """The mean attention of the last `window` queries to the span before them, smoothed."""
        asking = max(1, window)
        if asking not in self._attention:
            self._attention[asking] = self.logits(asking).softmax(-1).mean(2)
        before = self._attention[asking][..., : self.start + self.length - window]
        return self.smoothed(before, kernel, pooling).mean(1)[:, self.start :]

    @staticmethod
    def smoothed(scores: Tensor, kernel: int, pooling: str) -> Tensor:
        pool = functional.avg_pool1d if pooling == "mean" else functional.max_pool1d
        return pool(scores, kernel, stride=1, padding=kernel // 2)

    @staticmethod
    def always_keeping(scores: Tensor, first: int = 0, last: int = 0) -> Tensor:
        """Pad the scores with infinite ones for the `first` and the `last` tokens."""
        return functional.pad(scores, (first, last), value=torch.inf)

    @staticmethod
    def top(scores: Tensor, count: int | Tensor) -> Tensor:
        """A mask of each head's best `count`, which may differ by head. The earlier wins a tie."""
        if scores.isnan().any():
            raise ValueError("a score is NaN")
        order = scores.argsort(dim=-1, descending=True, stable=True)
        ranks = torch.arange(scores.shape[-1], device=scores.device)
        chosen = ranks < torch.as_tensor(count, device=scores.device).reshape(-1, 1)
        mask = torch.empty_like(order, dtype=torch.bool)
        return mask.scatter_(-1, order, chosen.expand_as(order))
