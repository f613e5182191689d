"""A scorer press of kvpress as a method. kvpress scores the whole prefill, as it does itself."""

from __future__ import annotations

import dataclasses
import re
import sys
from contextlib import ExitStack
from functools import cache
from importlib import import_module, metadata
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from judgekit.errors import InputError, did_you_mean, listed, quoted
from judgekit.generation.methods.base import Eviction
from judgekit.hashing import digest

if TYPE_CHECKING:
    from torch import Tensor

    from judgekit.generation.methods.layer import Layer

# kvpress works out a layer's queries again, and knows only these models' norms and rotations.
_KNOWN_QUERIES = ("llama", "mistral", "qwen2", "qwen3", "phi3")
_INSTALL = "pip install --no-deps kvpress"  # Its own pins would downgrade transformers.


def is_press(family: str) -> bool:
    return bool(re.fullmatch(r"[A-Z]\w*Press", family))


def kvpress_version(name: str) -> str:
    try:
        return metadata.version("kvpress")
    except metadata.PackageNotFoundError:
        raise InputError(f"{quoted(name)} is a press of kvpress. Run: {_INSTALL}") from None


class Press(Eviction):
    """Keeps the tokens of the span that the press named `press` scores highest."""

    press: str
    kvpress: str  # Its version.
    arguments: dict[str, Any]

    replay_only: ClassVar[str] = "a press scores a finished prefill"
    _instance: Any = None

    def load(self) -> None:
        """Import the press and construct it, or say why it cannot be used."""
        if (found := kvpress_version(self.press)) != self.kvpress:
            raise InputError(f"This machine has kvpress {found}, and the study's {self.kvpress}.")
        kind = _press_class(self.press)
        known = [
            f.name for f in dataclasses.fields(kind) if f.init and f.name != "compression_ratio"
        ]
        for key in self.arguments.keys() - known:
            choice = f"Its options are {listed(known)}." if known else "It has none."
            raise InputError(f"{self.press} has no option {quoted(key)}. {choice}")
        try:
            self._instance = kind(**self.arguments)
        except (TypeError, ValueError, AssertionError) as error:
            raise InputError(f"{self.press} refused its options: {error}") from None

    def keep(self, layer: Layer) -> Tensor:
        """Presses give their latest tokens one top score, so here the later token wins a tie."""
        return layer.top(self.score(layer).flip(-1), self.budget).flip(-1)

    def score(self, layer: Layer) -> Tensor:
        import torch

        assert layer.inputs
        model, press, keys = layer.inputs.model, self._instance, layer.all_keys
        decoder, length = model.get_decoder(), keys.shape[1]
        module = decoder.layers[layer.index].self_attn
        hidden = layer.inputs.hidden_states[:, :length]
        rotations = tuple(each[:, :length] for each in layer.inputs.position_embeddings)
        press.compression_ratio = (layer.length - self.budget) / length
        if layer.index == 0:
            press.post_init_from_model(model)
        with ExitStack() as stack:
            if model.config.get_text_config().model_type not in _KNOWN_QUERIES:
                stack.enter_context(module.q_proj.register_forward_pre_hook(_refuse_queries))
            vars(module)["rotary_emb"] = decoder.rotary_emb
            # Some presses draw random numbers, which must follow from the question's seed.
            stack.enter_context(torch.random.fork_rng([keys.device] if keys.is_cuda else []))
            torch.manual_seed(int(digest([layer.inputs.seed, layer.index])[:15], 16))
            states = keys[None].clone(), layer.all_values[None].clone()
            inputs = {"hidden_states": hidden, "position_embeddings": rotations}
            scores = press.score(module, hidden, *states, None, inputs)
        return scores[0].narrow(1, layer.start, layer.length).float()


def _refuse_queries(*_: object) -> None:
    raise ValueError(f"kvpress has the right queries only for {listed(_KNOWN_QUERIES)}")


@cache
def _press_class(name: str) -> type:
    """Import a press. kvpress's __init__ is skipped, because it patches transformers."""
    spec = find_spec("kvpress")
    assert spec and spec.origin
    homes = {
        found: path.stem
        for path in Path(spec.origin).with_name("presses").glob("*.py")
        for found in re.findall(r"^class (\w+Press)\(", path.read_text(encoding="utf-8"), re.M)
    }
    if name not in homes:
        raise InputError(f"kvpress has no {quoted(name)}.{did_you_mean(name, homes)}")
    is_imported = "kvpress" in sys.modules
    sys.modules.setdefault("kvpress", module_from_spec(spec))
    try:
        kind = getattr(import_module(f"kvpress.presses.{homes[name]}"), name)
        scorer = import_module("kvpress.presses.scorer_press").ScorerPress
    except ImportError as error:
        raise InputError(f"kvpress cannot load {name}: {error}.") from None
    finally:
        if not is_imported:
            del sys.modules["kvpress"]
    if kind is scorer or not issubclass(kind, scorer) or kind.compress is not scorer.compress:
        raise InputError(f"{name} does not only score tokens, so it cannot be used as a method.")
    if name == "ObservedAttentionPress":
        raise InputError(f"{name} needs the whole attention matrix, which is never made.")
    return kind
