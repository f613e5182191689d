"""The kernels for attention, and for a CPU's linear layers.

cuDNN's attention is never used, because it plans anew for every shape.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import cache, partial
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from judgekit.errors import warn
from judgekit.generation.engine.memory import is_out_of_memory, trim_heap

_MOST_PAGES = 65_535  # CUDA's limit on that side of a grid.
_FED_AT_ONCE = 256  # Bounds the mask that fed tokens need.
_LEAST_PACKED = 2**16  # Weights in a matrix. A smaller one gains nothing from packing.
_PACKED_FOR_ROWS = 32  # oneDNN chooses a layout for so many rows, which then serves any number.

# From queries [pages, queries, channels], keys and values [2, pages, slots, channels], each page's
# number of tokens and the scaling, to each page's output and the log of its softmax's denominator.
PageKernel = Callable[[Tensor, Tensor, Tensor, float], tuple[Tensor, Tensor]]


class PageAttention(NamedTuple):
    """Attention over single pages. `targets` names each page's row and key head."""

    targets: Tensor
    outputs: Tensor
    log_sums: Tensor


def without_cudnn() -> AbstractContextManager:
    return sdpa_kernel(
        [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
    )


def causal(queries: Tensor, keys: Tensor, values: Tensor, scaling: float) -> Tensor:
    """Causal attention for a prefill. All tensors are [heads, tokens, channels]."""
    # A view, not grouped heads, which some kernels answer with a full attention matrix.
    grouped = queries.unflatten(0, (len(keys), -1))
    keys, values = (states[:, None].expand(grouped.shape) for states in (keys, values))
    with without_cudnn():
        return functional.scaled_dot_product_attention(
            grouped, keys, values, is_causal=True, scale=scaling
        ).flatten(0, 1)


def causal_from(
    first: int, queries: Tensor, keys: Tensor, values: Tensor, scaling: float
) -> Tensor:
    """`causal` for the tokens from `first` on."""
    if 2 * first < queries.shape[1]:  # Attending from all tokens is cheaper than a mask.
        return causal(queries, keys, values, scaling)[:, first:]
    return fed(queries[:, first:], torch.stack([keys, values]), None, scaling)


def fed(queries: Tensor, states: Tensor, visible: Tensor | None, scaling: float) -> Tensor:
    """Attention of the tokens that are fed after compression, which are the last of `states`.

    `visible` [heads, tokens] hides the padding of heads that kept fewer tokens than others.
    """
    heads, length = states.shape[1:3]
    end, outputs = length - queries.shape[1], []
    slots = torch.arange(length, device=states.device)
    for part in queries.split(_FED_AT_ONCE, dim=1):
        first, end = end, end + part.shape[1]
        # The query heads that share a key head pass as extra queries, so no key is copied.
        mask = slots[:end] <= slots[first:end].repeat(len(part) // heads)[None, None, :, None]
        if visible is not None:
            mask = mask & visible[:, None, :end]
        grouped = part.reshape(1, heads, -1, part.shape[-1])
        keys, values = states[:, None, :, :end]
        with without_cudnn():
            output = functional.scaled_dot_product_attention(
                grouped, keys, values, mask, scale=scaling
            )
        outputs.append(output.reshape(part.shape))
    return torch.cat(outputs, 1)


def by_products(
    queries: Tensor, states: Tensor, filled: Tensor, scaling: float
) -> tuple[Tensor, Tensor]:
    """The page kernel for any device and type. A mask hides the empty end of a page."""
    keys, values = states
    mask = _masks(keys.shape[1], keys.device, keys.dtype).index_select(0, filled)
    logits = torch.baddbmm(mask, queries, keys.mT, alpha=scaling).float()
    weights = logits.softmax(-1)
    log_sums = logits.amax(-1).sub_(weights.amax(-1).log_())
    return torch.bmm(weights.to(values.dtype), values), log_sums


@cache
def _masks(slots: int, device: torch.device, dtype: torch.dtype) -> Tensor:
    """The additive mask of a page, for each number of tokens that it may hold."""
    return torch.full((slots + 1, slots), -torch.inf, device=device, dtype=dtype).triu()[:, None]


def by_flash(
    queries: Tensor, states: Tensor, filled: Tensor, scaling: float
) -> tuple[Tensor, Tensor]:
    """The page kernel by FlashAttention for unequal lengths, with each page as a sequence."""
    if len(queries) > _MOST_PAGES:
        parts = queries.split(_MOST_PAGES), states.split(_MOST_PAGES, 1), filled.split(_MOST_PAGES)
        done = [by_flash(q, s, f, scaling) for q, s, f in zip(*parts, strict=True)]
        return torch.cat([part[0] for part in done]), torch.cat([part[1] for part in done])
    pages, asking, channels = queries.shape
    slots = states.shape[2]
    bounds = torch.arange(pages + 1, dtype=torch.int32, device=queries.device)
    # torch's public form of this call is newer than the oldest torch that we allow.
    outputs, log_sums, *_ = torch.ops.aten._flash_attention_forward(
        queries.view(-1, 1, channels),
        states[0].view(-1, 1, channels),
        states[1].view(-1, 1, channels),
        cum_seq_q=bounds * asking,
        cum_seq_k=bounds * slots,
        max_q=asking,
        max_k=slots,
        dropout_p=0.0,
        is_causal=False,
        return_debug_mask=False,
        scale=scaling,
        seqused_k=filled.int(),
    )
    return outputs.view(queries.shape), log_sums.reshape(pages, asking)


def merged(parts: Sequence[PageAttention], count: int) -> Tensor:
    """Join the softmax over each target's pages, as in flash-decoding (Dao et al., 2023)."""
    targets, outputs, log_sums = (torch.cat(each) for each in zip(*parts, strict=True))
    group, channels = outputs.shape[1:]
    top = log_sums.new_full((count, group), -torch.inf)
    top.scatter_reduce_(0, targets[:, None].expand(-1, group), log_sums, "amax")
    weights = (log_sums - top.index_select(0, targets)).exp()[..., None]
    if weights.device.type != "cpu":
        weights = weights.double()  # A GPU adds in any order, which must not show in the result.
    totals = weights.new_zeros(count, group, 1).index_add_(0, targets, weights)
    sums = weights.new_zeros(count, group, channels).index_add_(0, targets, outputs * weights)
    return (sums / totals).to(outputs.dtype)


@cache
def page_kernel(device: torch.device, dtype: torch.dtype, channels: int) -> PageKernel:
    """Choose FlashAttention if the device has it and it agrees with `by_products` there."""
    if not has_flash(device, dtype):
        return by_products
    random = torch.Generator().manual_seed(0)
    queries = torch.randn(3, 4, channels, generator=random).to(device, dtype)
    states = torch.randn(2, 3, 256, channels, generator=random).to(device, dtype)
    filled = torch.tensor([256, 1, 77], device=device)
    expected = by_products(queries.float(), states.float(), filled, 0.1)
    try:
        found = by_flash(queries, states, filled, 0.1)
        torch.testing.assert_close(found, expected, atol=0.05, rtol=0, check_dtype=False)
    except (RuntimeError, AssertionError) as error:
        if is_out_of_memory(error):
            raise
        cause = str(error).strip().split("\n")[0]
        warn([f"Flash attention failed its test on {device}, so a slower kernel runs: {cause}"])
        return by_products
    return by_flash


def has_flash(device: torch.device, dtype: torch.dtype) -> bool:
    is_half = dtype in (torch.bfloat16, torch.float16)
    return is_half and device.type == "cuda" and torch.cuda.get_device_capability(device) >= (8, 0)


def pack_linear_layers(model: torch.nn.Module) -> None:
    """On an x86 CPU, replace each linear layer's weights by oneDNN's packed form of them.

    torch's own product packs the weights anew in every call, which at the few rows of a step takes
    longer than the arithmetic. These are the operators that torch.compile would use.
    """
    for layer in model.modules():
        if type(layer) is torch.nn.Linear and layer.weight.numel() >= _LEAST_PACKED:
            packed = torch.ops.mkldnn._reorder_linear_weight(layer.weight.data, _PACKED_FOR_ROWS)
            layer.weight = torch.nn.Parameter(packed, requires_grad=False)
            layer.forward = partial(_packed_product, packed, layer.bias)  # type: ignore[method-assign]
            trim_heap()  # Otherwise the weights would be in memory twice.
    for weights in model.parameters():
        if not weights.is_mkldnn:  # It may be a view of the model's file, and keep all that mapped.
            weights.data = weights.data.clone()
    trim_heap()


def _packed_product(weights: Tensor, bias: Tensor | None, inputs: Tensor) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(inputs, weights, bias, "none", [], "")
