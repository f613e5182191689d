"""Run a transformers model with our own attention, through its attention interface."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from itertools import takewhile
from operator import eq
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import AttentionInterface

from judgekit.generation.engine import kernels, memory

ATTENTION = "judgekit"
_LONG_PREFILL = 4096  # Tokens.
_LONGEST_PREFIX = 1024  # Tokens. It bounds the memory that a shared prefix holds.
_LEAST_PREFIX_SHARE = 1 / 32  # Of a prefill. A shorter prefix saves less than joining it costs.

# Takes a layer's index, its queries, keys and values as [rows, heads, tokens, channels], and its
# scaling. Here queries and keys have had their norms and rotations, whatever the architecture.
Attend = Callable[[int, Tensor, Tensor, Tensor, float], Tensor]
# The same for the one row of a prefill. It returns the attention of the tokens that are fed.
Visit = Callable[[int, Tensor, Tensor, Tensor, float], Sequence[Tensor] | None]


class _LastLayerSeenError(Exception):
    """Ends a prefill, whose logits nobody needs."""


class SharedPrefix:
    """What attention was given for the tokens with which prompts begin, such as a system prompt.

    A token's states depend only on the tokens before it, so a prefill that begins like the last
    one takes those states from here. Queries and hidden states are held beside keys and values,
    because methods must see the same layer as after a whole prefill.
    """

    def __init__(self) -> None:
        self._last_prompt: Sequence[int] | None = None
        self._layers: dict[int, list[Tensor]] = {}  # Each tensor has its tokens on axis 1.
        self._held = self._reused = self._to_hold = 0  # In tokens.

    def begin(self, tokens: Sequence[int]) -> int:
        """Start a prefill. Returns how many of its first tokens need not pass through the model."""
        is_first = self._last_prompt is None
        common = common_length(tokens if is_first else self._last_prompt or (), tokens)
        common = min(common, _LONGEST_PREFIX, len(tokens) - 1)
        if common < _LEAST_PREFIX_SHARE * len(tokens):
            common = 0
        self._reused, self._to_hold = min(common, self._held), common
        self._last_prompt, self._held = tokens, 0  # A pass that fails leaves nothing to reuse.
        return self._reused

    def joined(self, index: int, tensors: list[Tensor]) -> list[Tensor]:
        """Put the prefix before a layer's new states, and hold what the next prompt may share."""
        held = self._layers.pop(index, [])
        if self._reused:
            pairs = zip(held, tensors, strict=True)
            tensors = [torch.cat([old[:, : self._reused], new], 1) for old, new in pairs]
        if self._to_hold:
            self._layers[index] = [each[:, : self._to_hold].clone() for each in tensors]
        return tensors

    def finish(self) -> None:
        """End a prefill. A later token's NaN spreads through masks, and must spoil no other job."""
        if self._layers and self._layers[max(self._layers)][0].isfinite().all():
            self._held = self._to_hold

    def forget(self) -> None:
        """Free what is held, and hold nothing in the next prefill, since memory is short."""
        self._last_prompt, self._layers, self._held = (), {}, 0


def common_length(first: Sequence[int], second: Sequence[int]) -> int:
    """The number of tokens with which both begin."""
    return sum(takewhile(bool, map(eq, first, second)))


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
        self,
        tokens: Sequence[int],
        visit: Visit,
        fed: Sequence[tuple[int, int]] = (),
        prefix: SharedPrefix | None = None,
    ) -> None:
        """Pass `tokens` through the model, and show `visit` each layer's queries, keys and values.

        What `visit` does not keep is freed at once. `fed` are more tokens, each with its position,
        whose attention `visit` computes and returns. Tokens that `prefix` holds are not computed
        again, but `visit` is shown them too.
        """
        length, reused = len(tokens), prefix.begin(tokens) if prefix else 0

        def attend(index: int, *layer: Any) -> Tensor:
            queries, keys, values = (states[0] for states in layer[:3])
            if prefix:
                given = [self.inputs["hidden_states"], *self.inputs["position_embeddings"]]
                queries, keys, values, hidden, *rotations = prefix.joined(
                    index, [queries, keys, values, *given]
                )
                self.inputs = {"hidden_states": hidden, "position_embeddings": tuple(rotations)}
            others = visit(index, queries, keys, values, layer[3]) or ()
            self.inputs = {}
            if index == self.layers - 1:
                raise _LastLayerSeenError
            prefilled = queries[:, :length], keys[:, :length], values[:, :length]
            parts = [kernels.causal_from(reused, *prefilled, layer[3]), *others]
            # Joined token by token, as the model wants it, so that it makes no second copy.
            return torch.cat([part.transpose(0, 1) for part in parts]).transpose(0, 1)[None]

        ids, positions = upload(
            self.device, *np.array([*zip(tokens, range(length), strict=True), *fed][reused:]).T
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
        if prefix:
            prefix.finish()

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
