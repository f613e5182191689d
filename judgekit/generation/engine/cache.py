"""The paged keys and values of every row in a batch, and attention over them.

A page holds some tokens of one head of one owner, so heads, rows and layers may each have their own
length. A question's protected tokens are held once, in pages that its rows share. A layer attends
in two calls, however many rows there are: one over the rows' own pages, and one over the shared
pages.
"""

import math
import mmap
from collections.abc import Collection, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from judgekit.generation.engine import kernels
from judgekit.generation.engine.memory import page_sizes, release_idle
from judgekit.generation.engine.network import upload
from judgekit.generation.engine.rows import BatchRow

_OWNER, _HEAD, _FIRST, _FILLED = range(4)


class Pages:
    """One layer's pages, side by side in one tensor [2, pages, tokens in a page, channels].

    The table has each page's owner, head, first token and number of tokens. It stays on the host,
    so that no step waits for the device to learn where things are.
    """

    def __init__(self, like: Tensor, size: int) -> None:
        """Pages of `size` tokens, with the device, type and channels of the tensor `like`."""
        self.size = size
        self.states = like.new_empty(2, 0, size, like.shape[-1])
        self._table = np.empty((4, 0), dtype=np.int64)
        self._ready = 0  # The pages before this one exist on the device, and hold no garbage.

    def __len__(self) -> int:
        return self._table.shape[1]

    @property
    def owners(self) -> np.ndarray:
        return self._table[_OWNER]

    @property
    def heads(self) -> np.ndarray:
        return self._table[_HEAD]

    @property
    def filled(self) -> np.ndarray:
        return self._table[_FILLED]

    @property
    def flat(self) -> Tensor:
        """The pages joined end to end, as [2, slots, channels]."""
        return self.states.flatten(1, 2)

    def add(self, owner: int, heads: Sequence[Tensor], grows: bool) -> None:
        """Store each head's [2, tokens, channels]. If it `grows`, its last page always has room."""
        places, entries = [], [self._table]
        for head, states in enumerate(heads):
            places.append(sum(entry.shape[1] for entry in entries) * self.size)
            firsts = np.arange(0, states.shape[1] + grows, self.size)
            filled = np.minimum(states.shape[1] - firsts, self.size)
            entries.append(np.stack(np.broadcast_arrays(owner, head, firsts, filled)))
        self._table = np.concatenate(entries, axis=1)
        self.allocate()
        for place, states in zip(places, heads, strict=True):
            self.flat[:, place : place + states.shape[1]] = states

    def advance(self) -> None:
        """Count one more token for every head, and open a page after each that it fills."""
        is_filling = self.filled == self.size - 1
        self._table[_FILLED] += self.filled < self.size
        if is_filling.any():
            opened = self._table[:, is_filling]
            opened[_FIRST] += self.size
            opened[_FILLED] = 0
            self._table = np.concatenate([self._table, opened], axis=1)

    def renumber(self, numbers: np.ndarray) -> None:
        """Owner i becomes numbers[i]. The pages of those that become -1 are freed."""
        self._table[_OWNER] = numbers[self.owners]
        count = int((self.owners >= 0).sum())
        holes = np.flatnonzero(self.owners[:count] < 0)
        if len(holes):
            self.allocate()
            moved = count + np.flatnonzero(self.owners[count:] >= 0)
            self._table[:, holes] = self._table[:, moved]
            to, source = upload(self.states.device, holes, moved)
            self.states.index_copy_(1, to, self.states.index_select(1, source))
        self._table, self._ready = self._table[:, :count], min(self._ready, count)

    def slots(self, owners: Sequence[int], firsts: Sequence[int], count: int) -> Tensor:
        """Where each owner's `count` tokens from its first on are in `flat`.

        The result is [owners x heads, count].
        """
        heads = self.heads.max() + 1
        targets = self.owners * heads + self.heads
        in_order = np.lexsort((self._table[_FIRST], targets))
        wanted = np.array(owners)[:, None] * heads + np.arange(heads)
        first_pages = np.searchsorted(targets[in_order], wanted)[:, :, None]
        tokens = np.array(firsts)[:, None, None] + np.arange(count)
        slots = in_order[first_pages + tokens // self.size] * self.size + tokens % self.size
        return upload(self.states.device, slots.reshape(wanted.size, count))[0]

    def whole(self, owner: int) -> Tensor:
        """An owner's states, [2, heads, tokens, channels]. Its heads must be equally long."""
        length = self.filled[(self.owners == owner) & (self.heads == 0)].sum()
        return self.flat[:, self.slots([owner], [0], length)]

    def allocate(self) -> None:
        """Bring the tensor into line with the table, with some pages to spare."""
        # On a CPU, spare pages cost nothing until they are written.
        spare = 512 + len(self) if self.states.device.type == "cpu" else 16 + len(self) // 16
        if not len(self) <= self.states.shape[1] <= len(self) + 3 * spare:
            states = _empty(self.states, len(self) + spare)
            states[:, : self._ready] = self.states[:, : self._ready]
            self.states = states
            if states.device.type != "cpu":
                release_idle(states.device)
        if self._ready < len(self):
            self.states[:, self._ready : len(self)] = 0  # A masked NaN would still spread.
            self._ready = len(self)


def _empty(like: Tensor, pages: int) -> Tensor:
    shape = (2, pages, *like.shape[2:])
    if like.device.type != "cpu":
        return like.new_empty(shape)
    # On the heap, it would pin the holes that a prefill's large tensors leave around it.
    mapped = mmap.mmap(-1, math.prod(shape) * like.element_size(), access=mmap.ACCESS_COPY)
    return torch.frombuffer(mapped, dtype=like.dtype).view(shape)


class Cache:
    """The pages of all layers, and which rows own or share them."""

    def __init__(self, heads: int) -> None:
        self.heads = heads
        self.rows: list[BatchRow] = []  # A row owns pages by its place here,
        self.sharers: list[list[BatchRow]] = []  # and so does each set of rows that share some.
        self.own: list[Pages] = []
        self.shared: list[Pages] = []
        self._readers = np.empty((0, 0), dtype=np.int64)

    @property
    def tokens(self) -> float:
        """What the pages in use could hold, in tokens of all layers and heads."""
        slots = sum(len(pages) * pages.size for pages in self.own + self.shared)
        return slots / self.heads / max(1, len(self.own))

    def enter(self, rows: Sequence[BatchRow]) -> None:
        """Add rows, whose pages then follow layer by layer through `put_shared` and `put_own`."""
        self.rows += rows
        if sharing := [row for row in rows if row.first]:
            self.sharers.append(sharing)
        self._find_readers()

    def put_shared(self, index: int, states: Tensor) -> None:
        """Store the tokens, [2, heads, tokens, channels], that the latest rows share."""
        self._open(index, states)
        self.shared[index].add(len(self.sharers) - 1, states.unbind(1), grows=False)

    def put_own(self, index: int, row: BatchRow, heads: Sequence[Tensor]) -> None:
        self._open(index, heads[0])
        self.own[index].add(self.rows.index(row), heads, grows=True)

    def whole(self, index: int, row: BatchRow) -> Tensor:
        """A row's keys and values, [2, heads, tokens, channels]. Its heads must be equally long."""
        held = [(self.shared[index], at) for at, rows in enumerate(self.sharers) if row in rows]
        held.append((self.own[index], self.rows.index(row)))
        return torch.cat([pages.whole(owner) for pages, owner in held], 2)

    def replace_own(self, index: int, row: BatchRow, heads: Sequence[Tensor]) -> None:
        numbers = np.arange(len(self.rows))
        numbers[self.rows.index(row)] = -1
        self.own[index].renumber(numbers)
        self.put_own(index, row, heads)

    def remove(self, rows: Collection[BatchRow]) -> None:
        sharers = [[row for row in each if row not in rows] for each in self.sharers]
        own_numbers = _new_numbers([row not in rows for row in self.rows])
        shared_numbers = _new_numbers(list(map(bool, sharers)))
        self.rows = [row for row in self.rows if row not in rows]
        self.sharers = list(filter(None, sharers))
        self._find_readers()
        if not self.rows:
            self.own, self.shared = [], []
        for own, shared in zip(self.own, self.shared, strict=True):
            own.renumber(own_numbers)
            shared.renumber(shared_numbers)

    def attend(
        self, index: int, queries: Tensor, keys: Tensor, values: Tensor, scaling: float
    ) -> Tensor:
        """Store one new token of each row, and attend. All are [rows, heads, 1, channels]."""
        own, shared = self.own[index], self.shared[index]
        count, channels = len(self.rows) * self.heads, keys.shape[-1]
        own.allocate()
        shared.allocate()
        # A target is one key head of one row. An extra one takes the place of absent readers.
        targets = own.owners * self.heads + own.heads
        readers = np.minimum(
            self._readers[shared.owners] * self.heads + shared.heads[:, None], count
        )
        is_open = own.filled < own.size
        free = np.empty(count, dtype=np.int64)
        free[targets[is_open]] = np.flatnonzero(is_open) * own.size + own.filled[is_open]
        slots, *tables = upload(
            keys.device, free, targets, own.filled + is_open, readers, shared.filled
        )
        for side, states in enumerate((keys, values)):
            own.flat[side].index_copy_(0, slots, states.reshape(count, channels))
        asking = functional.pad(queries.reshape(count, -1, channels), (0, 0, 0, 0, 0, 1))
        parts = [_attend_to_pages(own, asking, tables[0], tables[1], scaling)]
        if len(shared):
            parts.append(_attend_to_pages(shared, asking, tables[2].flatten(), tables[3], scaling))
        own.advance()
        return kernels.merged(parts, count + 1)[:count].view(queries.shape)

    def _open(self, index: int, like: Tensor) -> None:
        if index == len(self.own):
            own, shared = page_sizes(like.device)
            self.own.append(Pages(like, own))
            self.shared.append(Pages(like, shared))

    def _find_readers(self) -> None:
        """List the rows that read each set of shared pages, padded with an absent row."""
        places = {row: place for place, row in enumerate(self.rows)}
        most = max(map(len, self.sharers), default=0)
        self._readers = np.full((len(self.sharers), most), len(self.rows))
        for readers, rows in zip(self._readers, self.sharers, strict=True):
            readers[: len(rows)] = [places[row] for row in rows]


def _attend_to_pages(
    pages: Pages, queries: Tensor, targets: Tensor, filled: Tensor, scaling: float
) -> kernels.PageAttention:
    group, channels = queries.shape[1:]
    kernel = kernels.page_kernel(queries.device, queries.dtype, channels)
    asking = queries.index_select(0, targets).view(len(pages), -1, channels)
    outputs, log_sums = kernel(asking, pages.states[:, : len(pages)], filled, scaling)
    return kernels.PageAttention(
        targets, outputs.view(-1, group, channels), log_sums.view(-1, group)
    )


def _new_numbers(stays: list[bool]) -> np.ndarray:
    """Number the owners that stay from 0, and give -1 to the others."""
    return np.where(stays, np.cumsum(stays, dtype=np.int64) - 1, -1)
