"""Real models' shapes with no GPU: fake tensors, on two devices that torch tells apart."""

from contextlib import contextmanager
from unittest import mock

import torch
from accelerate.hooks import AlignDevicesHook, add_hook_to_module
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from transformers import AutoConfig, AutoModelForCausalLM

from judgekit.generation.engine import kernels, memory
from judgekit.generation.engine.model import Engine
from judgekit.generation.jobs import Decoding
from tests.generation.common import EVICTING, specs
from tests.generation.tiny import THINKS_UNLESS_TOLD, tiny_tokenizer

_QWEN3 = {"vocab_size": 151_936, "num_attention_heads": 32, "head_dim": 128}
_QWEN3 |= {"max_position_embeddings": 40_960}
_EXPERTS = {"num_experts": 128, "num_experts_per_tok": 8, "moe_intermediate_size": 768}
# The architecture, its sizes, its layers and the bytes of its weights in bf16.
MODELS = {
    "Qwen3-8B": (
        "qwen3",
        _QWEN3 | {"hidden_size": 4096, "intermediate_size": 12_288, "num_key_value_heads": 8},
        36,
        16.4e9,
    ),
    "Qwen3-30B-A3B": (
        "qwen3_moe",
        _QWEN3 | _EXPERTS | {"hidden_size": 2048, "num_key_value_heads": 4},
        48,
        61.1e9,
    ),
}
CARD_BYTES = 78 * 2**30  # What an 80 GB card leaves to torch.
PAPERS = Decoding(0.6, 0.95, 20, 32_000, 2048)
METHODS = specs("full_kv", "no_think", "kivi@2bit", *(f"{family}@256" for family in EVICTING))
_WAITING = ("item", "_local_scalar", "is_nonzero", "nonzero", "masked_select", "_unique", "equal")


class Counts(TorchDispatchMode):
    """Fake tensors have no values, so this also answers when the host asks for one."""

    def __init__(self):
        super().__init__()
        self.reset()

    def reset(self):
        self.operations = self.waits = 0
        self.attention = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        name, kwargs = operation.__name__, kwargs or {}
        tensors = [each for each in tree_leaves((args, kwargs)) if torch.is_tensor(each)]
        if operation.namespace == "prim":
            return operation(*args, **kwargs)
        if name.startswith(_WAITING) and tensors[0].device.type != "cpu":
            self.waits += 1
            return False
        result = operation(*args, **kwargs)
        self.operations += not operation.is_view
        if "attention" in name:
            self.attention.append((name, *(tuple(each.shape) for each in tensors[:2])))
        if "attention" in name or name.startswith(("linear", "mm", "bmm", "matmul", "index_")):
            floats = {each.dtype for each in tensors if each.is_floating_point()}
            assert len(floats) <= 1, (name, floats)
            assert len({each.device for each in tensors}) == 1, name
        if name.startswith(("to.", "_to_copy", "copy_")) and result.device.type == "cpu":
            self.waits += any(each.device.type != "cpu" for each in tensors)
        return result


@contextmanager
def fake_engine(name, layers=2, budget=256):
    """Yields the engine and its counts. The room is what the whole model leaves on one card."""
    architecture, sizes, all_layers, weights = MODELS[name]
    config = AutoConfig.for_model(architecture, num_hidden_layers=layers, **sizes)
    tokenizer, counts = tiny_tokenizer(THINKS_UNLESS_TOLD), Counts()

    def tolist(tensor):
        """Each row's next token, or each head's kept tokens, which differ as AdaKV's do."""
        counts.waits += 1
        is_prefill = bool(engine.network.inputs)
        return [budget + at % 2 if is_prefill else 5 for at in range(len(tensor))]

    usable = memory.GPU_SHARE * (CARD_BYTES - weights) / all_layers * layers / 2
    with (
        FakeTensorMode(allow_non_fake_inputs=True),
        mock.patch.object(FakeTensor, "tolist", tolist),
        mock.patch.object(memory, "usable_bytes", lambda *_: usable),
        mock.patch.object(kernels, "page_kernel", lambda *_: kernels.by_flash),
    ):
        engine = Engine(_placed(config), tokenizer, "fake")
        heads = range(config.num_attention_heads)
        engine.head_scores = [[1.0 + head for head in heads]] * layers
        engine._checked_head_scores = lambda: torch.tensor(engine.head_scores, dtype=torch.float64)
        with counts:
            yield engine, counts


def _placed(config):
    """As accelerate spreads a model: the later layers and the head on the second device."""
    with torch.device("meta"):
        model = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    body, half = model.model, config.num_hidden_layers // 2
    first = [body.embed_tokens, body.rotary_emb, *body.layers[:half]]
    for part in (*first, *body.layers[half:], body.norm, model.lm_head):
        device = torch.device("meta", int(part not in first))
        for module in part.modules():
            for held in (module._parameters, module._buffers):
                for name, old in held.items():
                    if old is not None:
                        held[name] = torch.empty(old.shape, dtype=old.dtype, device=device)
        hook = AlignDevicesHook(device)
        hook.init_hook = lambda module: module
        add_hook_to_module(part, hook)
    return model
