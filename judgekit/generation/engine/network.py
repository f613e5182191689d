"""Run a transformers model with our own attention, through its attention interface."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import AttentionInterface

from judgekit.generation.engine import kernels, memory

ATTENTION = "judgekit"
_LONG_PREFILL = 4096  # Tokens.

# Takes a layer's index, its queries, keys and values as [rows, heads, tokens, channels], and its
# scaling. Here queries and keys have had their norms and rotations, whatever the architecture.
Attend = Callable[[int, Tensor, Tensor, Tensor, float], Tensor]
# The same for the one row of a prefill. It returns the attention of the tokens that are fed.
Visit = Callable[[int, Tensor, Tensor, Tensor, float], Sequence[Tensor] | None]


class _LastLayerSeenError(Exception):
    """Ends a prefill, whose logits nobody needs."""


class Network:
    """A model's two forward passes. The caller supplies the attention, and holds the cache."""

    def __init__(self, model: Any) -> None:
        AttentionInterface.register(ATTENTION, _dispatch)
        self.model, self.decoder = model.eval(), model.get_decoder()
        self.decoder.set_attn_implementation(ATTENTION)
        self.config = config = model.config.get_text_config()
        self.layers: int = config.num_hidden_layers
        self.query_heads: int = config.num_attention_heads
        self.heads: int = config.num_key_value_heads
        self.channels: int = (
            getattr(config, "head_dim", None) or config.hidden_size // self.query_heads
        )
        self.token_bytes: int = 2 * self.layers * self.heads * self.channels * model.dtype.itemsize
        self.device: torch.device = self.decoder.device
        self.share = 1.0  # Of its GPU, which other workers may use too.
        self.inputs: dict[str, Any] = {}  # In a prefill, those of the present attention layer.
        for layer in self.decoder.layers:
            layer.mlp.forward = partial(_in_parts, layer.mlp.forward)

    def prefill(
        self, tokens: Sequence[int], visit: Visit, fed: Sequence[tuple[int, int]] = ()
    ) -> None:
        """Pass `tokens` through the model, and show `visit` each layer's queries, keys and values.

        What `visit` does not keep is freed at once. `fed` are more tokens, each with its position,
        whose attention `visit` computes and returns.
        """
        length = len(tokens)

        def attend(index: int, *layer: Any) -> Tensor:
            queries, keys, values = (states[0] for states in layer[:3])
            others = visit(index, queries, keys, values, layer[3]) or ()
            self.inputs = {}
            if index == self.layers - 1:
                raise _LastLayerSeenError
            prefilled = queries[:, :length], keys[:, :length], values[:, :length]
            parts = [kernels.causal(*prefilled, layer[3]), *others]
            # Joined token by token, as the model wants it, so that it makes no second copy.
            return torch.cat([part.transpose(0, 1) for part in parts]).transpose(0, 1)[None]

        ids, positions = upload(
            self.device, *np.array([*zip(tokens, range(length), strict=True), *fed]).T
        )
        with ExitStack() as stack, suppress(_LastLayerSeenError):
            stack.callback(setattr, self, "inputs", {})
            if length > _LONG_PREFILL and self.device.type == "cpu":
                stack.enter_context(memory.off_the_heap())
            for layer in self.decoder.layers:
                stack.enter_context(
                    layer.self_attn.register_forward_pre_hook(self._keep_inputs, with_kwargs=True)
                )
            self._forward(ids[None], positions[None], attend)

    def step(self, tokens: Sequence[int], positions: Sequence[int], attend: Attend) -> Tensor:
        """Give each row one token. Returns the logits of each row's next."""
        ids, places = upload(self.device, np.array(tokens), np.array(positions))
        hidden = self._forward(ids[:, None], places[:, None], attend)[:, 0]
        return self.model.get_output_embeddings()(hidden).float()

    def _forward(self, ids: Tensor, positions: Tensor, attend: Attend) -> Tensor:
        output = self.decoder(input_ids=ids, position_ids=positions, use_cache=False, attend=attend)
        return output.last_hidden_state

    def _keep_inputs(self, module: Any, arguments: tuple, keywords: dict[str, Any]) -> None:
        wanted = ("hidden_states", "position_embeddings")
        self.inputs = {name: keywords[name] for name in wanted}


def _in_parts(mlp: Callable[[Tensor], Tensor], hidden: Tensor) -> Tensor:
    """Run the MLP on a few tokens at a time, because its tensors are a prefill's largest."""
    size = memory.mlp_tokens(hidden.device)
    if hidden.shape[1] <= size:
        return mlp(hidden)
    return torch.cat([mlp(part) for part in hidden.split(size, 1)], 1)


def _dispatch(
    module: Any, queries: Tensor, keys: Tensor, values: Tensor, *_: Any, **options: Any
) -> tuple[Tensor, None]:
    """The function that transformers calls for attention. It hands over to this pass's own."""
    output = options["attend"](module.layer_idx, queries, keys, values, options["scaling"])
    return output.transpose(1, 2), None


def upload(device: torch.device, *arrays: np.ndarray) -> list[Tensor]:
    """Copy arrays of integers to the device, in one transfer for which the host does not wait."""
    joined = torch.from_numpy(np.concatenate([array.ravel() for array in arrays], dtype=np.int64))
    if device.type == "cuda":
        joined = joined.pin_memory()
    parts = joined.to(device, non_blocking=True).split([array.size for array in arrays])
    return [part.view(array.shape) for part, array in zip(parts, arrays, strict=True)]
