"""Keys and values while decoding. Methods whose caches have one shape share a block."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

SPARE_TOKENS = 128  # A cache grows by this many tokens at a time.


class Held(NamedTuple):
    """One row's cache in one layer: [heads, tokens, channels].

    Heads that keep unequal numbers of tokens lie end to end in a single one, and `owners` says
    which head each token belongs to.
    """

    keys: Tensor
    values: Tensor
    owners: Tensor | None = None


class LayerCache:
    """Some rows' cache in one layer. Rows that are shorter than the rest are padded on the left."""

    def __init__(self, rows: Sequence[Held]) -> None:
        lengths = [row.keys.shape[1] for row in rows]
        heads, _, channels = rows[0].keys.shape
        self.length = max(lengths)
        size = (2, len(rows), heads, self.length + SPARE_TOKENS, channels)
        self.states = rows[0].keys.new_zeros(size)
        for place, row in enumerate(rows):
            filled = slice(self.length - lengths[place], self.length)
            self.states[0, place, :, filled], self.states[1, place, :, filled] = row[:2]
        self.padding = None
        if min(lengths) < self.length:
            self.padding = self.length - torch.tensor(lengths, device=self.states.device)

    def attend(self, queries: Tensor, states: Tensor) -> Tensor:
        """Queries are [rows, heads, query heads in each, new tokens, channels]."""
        self._append(states)
        # The query heads that share a key head pass as extra queries, so no key is copied.
        mask = self._mask(*queries.shape[2:4])
        return self._attention(queries.flatten(2, 3), mask).reshape(queries.shape)

    def select(self, places: list[int]) -> None:
        self.states = self.states[:, places]
        if self.padding is not None:
            self.padding = self.padding[places]

    def _append(self, states: Tensor) -> None:
        end = self.length + states.shape[3]
        if end > self.states.shape[3]:
            self.states = functional.pad(self.states, (0, 0, 0, end - self.length + SPARE_TOKENS))
        self.states[:, :, :, self.length : end] = states
        self.length = end

    def _attention(self, queries: Tensor, mask: Tensor | None) -> Tensor:
        keys, values = self.states[:, :, :, : self.length]
        return functional.scaled_dot_product_attention(queries, keys, values, mask)

    def _mask(self, group: int, new: int) -> Tensor | None:
        if new == 1 and self.padding is None:
            return None
        slots = torch.arange(self.length, device=self.states.device)
        mask = slots <= slots[-new:].repeat(group)[:, None]
        return mask if self.padding is None else mask & (slots >= self.padding.view(-1, 1, 1, 1))


class RaggedCache(LayerCache):
    """One row whose heads lie end to end. A mask shows each head its own tokens."""

    def __init__(self, row: Held, owners: Tensor) -> None:
        super().__init__([row])
        self.owners = owners

    def attend(self, queries: Tensor, states: Tensor) -> Tensor:
        _, heads, group, new, channels = queries.shape
        names = torch.arange(heads, device=queries.device, dtype=self.owners.dtype)
        self._append(states.transpose(2, 3).reshape(2, 1, 1, new * heads, channels))
        self.owners = torch.cat([self.owners, names.repeat(new)])
        mask = self.owners == names.repeat_interleave(group * new)[:, None]
        if new > 1:
            slots = torch.arange(self.length, device=queries.device)
            latest = slots[-new * heads :].view(new, heads)[:, -1]
            mask &= slots <= latest.repeat(heads * group)[:, None]
        return self._attention(queries.reshape(1, 1, -1, channels), mask).reshape(queries.shape)


class Block:
    """Rows that attend in one call. `rows` are their numbers in the caller's list."""

    def __init__(self, rows: list[int], caches: list[list[Held]], positions: list[int]) -> None:
        """Empties `caches` layer by layer, so that nothing is held twice."""
        self.rows = rows
        self.positions = positions  # Of each row's next token. Eviction does not change them.
        self.layers: list[LayerCache] = []
        while caches[0]:
            held = [cache.pop(0) for cache in caches]
            owners = held[0].owners
            self.layers.append(LayerCache(held) if owners is None else RaggedCache(held[0], owners))

    def attend(self, index: int, queries: Tensor, states: Tensor) -> Tensor:
        return self.layers[index].attend(queries, states)

    def advance(self, tokens: int) -> None:
        """Called when every layer has taken these tokens in."""
        self.positions = [position + tokens for position in self.positions]

    def select(self, places: list[int]) -> None:
        self.rows = [self.rows[place] for place in places]
        self.positions = [self.positions[place] for place in places]
        for layer in self.layers:
            layer.select(places)

    def retire(self) -> None:
        """Called when its rows have stopped while others go on."""
        self.layers.clear()


def blocks_by_shape(caches: dict[int, list[Held]], position: int) -> list[Block]:
    alike: dict[object, list[int]] = {}
    for row, cache in caches.items():
        is_ragged = any(held.owners is not None for held in cache)
        shape = row if is_ragged else tuple(held.keys.shape for held in cache)
        alike.setdefault(shape, []).append(row)
    groups = alike.values()
    return [Block(rows, [caches[row] for row in rows], [position] * len(rows)) for rows in groups]
