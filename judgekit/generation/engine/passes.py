"""The two forward passes: a prefill brings rows into the cache, and a step decodes them all.

Each row samples with random numbers of its own, whatever else is in the batch.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from judgekit.generation.engine import kernels
from judgekit.generation.engine.cache import Cache
from judgekit.generation.engine.compression import EndToEndRow, KeptStates, Queries, compress
from judgekit.generation.engine.network import Network, SharedPrefix, upload
from judgekit.generation.engine.rows import BatchRow, Prefill, shared_length
from judgekit.generation.jobs import Decoding
from judgekit.generation.methods.layer import AttentionInputs, Layer

# A function that is shown what each row keeps of each layer.
Watch = Callable[[BatchRow, Layer, KeptStates], None]
NOT_FINITE = -1


def run_prefill(
    network: Network,
    cache: Cache,
    prefill: Prefill,
    watch: Watch | None = None,
    prefix: SharedPrefix | None = None,
) -> None:
    """In one pass, read the prompt, compress it for each row, and feed the tokens that follow.

    Each layer is compressed as the pass reaches it, so the full cache is never whole in memory
    unless a row keeps it.
    """
    rows = prefill.rows
    length, shared = max(row.end for row in rows), shared_length(rows)
    for row in rows:
        row.first = shared if row.start else 0
        row.begin()
    cache.enter(rows)
    sizes = [length, *(row.fed for row in rows)]

    def visit(index: int, queries: Tensor, keys: Tensor, values: Tensor, scaling: float) -> list:
        asked, *fed_queries = queries.split(sizes, 1)
        states, *fed_states = torch.stack([keys, values]).split(sizes, 2)
        if shared:
            cache.put_shared(index, states[:, :, :shared])
        layers: dict[tuple[int, int], Layer] = {}  # Rows share what a layer has worked out.
        inputs = AttentionInputs(network.model, seed=prefill.job.prompt.seed, **network.inputs)
        outputs = []
        for row, its_queries, its_states in zip(rows, fed_queries, fed_states, strict=True):
            seen = states[:, :, : row.end]
            layer = Layer(
                asked[:, : row.end],
                seen[0],
                seen[1],
                min(row.start, row.end),
                index,
                network.layers,
                prefill.head_scores,
                scaling=scaling,
                tail=prefill.tail if row.end == len(prefill.tokens) else 0,
                inputs=inputs,
            )
            layer = layers.setdefault((row.start, row.end), layer)
            kept = compress(row, layer, seen)
            if watch:
                watch(row, layer, kept)
            _count_kept(row, kept)
            if row.fed:
                whole = torch.cat([seen[:, :, : row.first], kept.states, its_states], 2)
                kept = kept._replace(states=whole[:, :, row.first :])
                if index < network.layers - 1:
                    outputs.append(kernels.fed(its_queries, whole, _visible(row, kept), scaling))
            cache.put_own(index, row, kept.heads)
        return outputs

    fed = [(row.tokens[at], row.end + at) for row in rows for at in range(row.fed)]
    network.prefill(prefill.tokens[:length], visit, fed, prefix)
    for row in rows:
        row.tokens_held /= network.layers * network.heads


def _count_kept(row: BatchRow, kept: KeptStates) -> None:
    _, heads, tokens, channels = kept.states.shape
    count = heads * (row.first + tokens) - sum(kept.gaps)
    row.tokens_held += count
    row.cache_bytes += 2 * count * channels * kept.states.element_size() - kept.saved_bytes


def _visible(row: BatchRow, kept: KeptStates) -> Tensor | None:
    """A mask [heads, tokens] that hides each head's padding, or None if there is none."""
    if not any(kept.gaps):
        return None
    (gaps,) = upload(kept.states.device, np.array(kept.gaps))
    slots = torch.arange(-row.first, kept.states.shape[2], device=gaps.device)
    return (slots < 0) | (slots >= gaps[:, None])


def next_logits(network: Network, cache: Cache) -> tuple[Tensor, Queries]:
    """Feed each row its next token. Returns the logits, and the end-to-end rows' queries."""
    end_to_end = np.flatnonzero([isinstance(row, EndToEndRow) for row in cache.rows])
    noted: Queries = []

    def attend(index: int, queries: Tensor, keys: Tensor, values: Tensor, scaling: float) -> Tensor:
        if len(end_to_end):
            noted.append((queries.index_select(0, upload(queries.device, end_to_end)[0]), scaling))
        return cache.attend(index, queries, keys, values, scaling)

    tokens = [row.tokens[row.fed] for row in cache.rows]
    logits = network.step(tokens, [row.position for row in cache.rows], attend)
    for row in cache.rows:
        row.fed += 1
    return logits, noted


def next_tokens(logits: Tensor, cache: Cache, decoding: Decoding) -> list[int]:
    """Sample a token for each row, or give `NOT_FINITE` if its logits are not finite."""
    draws = torch.tensor([row.stream.draw for row in cache.rows])
    chosen = choose(logits, draws.to(logits.device, non_blocking=True), decoding)
    # The one transfer to the host in a step, which stopping needs.
    return chosen.where(logits.amax(-1).isfinite(), NOT_FINITE).tolist()


def choose(logits: Tensor, draws: Tensor, decoding: Decoding) -> Tensor:
    """Apply temperature, top-k and top-p in transformers' order, and invert the CDF at `draws`."""
    if decoding.temperature == 0:
        return logits.argmax(-1)
    best, tokens = logits.topk(min(decoding.top_k or logits.shape[-1], logits.shape[-1]))
    probabilities = ((best - best[:, :1]) / decoding.temperature).softmax(-1)
    in_nucleus = probabilities.cumsum(-1) - probabilities < decoding.top_p
    in_nucleus[:, 0] = True
    cumulative = (probabilities * in_nucleus).cumsum(-1)
    places = (cumulative < draws[:, None] * cumulative[:, -1:]).sum(-1, keepdim=True)
    return tokens.gather(-1, places)[:, 0]
