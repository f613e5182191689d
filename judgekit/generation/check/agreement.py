"""Compare the engine with transformers, and each method with its reference implementation."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from transformers import AttentionInterface, GenerationConfig

from judgekit.generation.check import reference
from judgekit.generation.engine import kernels
from judgekit.generation.engine.cache import Cache
from judgekit.generation.engine.chat import PromptLayout
from judgekit.generation.engine.compression import KeptStates
from judgekit.generation.engine.model import Engine
from judgekit.generation.engine.network import ATTENTION, Network
from judgekit.generation.engine.passes import Watch, next_logits, run_prefill
from judgekit.generation.engine.rows import BatchRow
from judgekit.generation.engine.versions import NEEDLES
from judgekit.generation.jobs import Decoding, Job, Prompt
from judgekit.generation.methods.base import Eviction
from judgekit.generation.methods.layer import Layer
from judgekit.generation.methods.specs import MethodSpec, parse_method
from judgekit.options import END_TO_END

# Longer than a page and than KIVI's residual, and short enough for the references' loops.
SPAN, BUDGET, STEPS = 300, 96, 16
_PROMPT = Prompt("What do these notes describe?", 0)
_LEAST_SHARE = 0.97  # The references round in another order, which can tip a near tie.


class Finding(NamedTuple):
    """The outcome of one check."""

    name: str
    passed: bool
    detail: str


class Agreement:
    """The checks on a made-up trace. They compare logits, since one near tie changes a text."""

    def __init__(self, engine: Engine) -> None:
        self.engine, self.network = engine, engine.network
        layout = engine.chat.replay(_PROMPT, made_up_text(engine, SPAN))
        self.layout: PromptLayout = layout._replace(span=layout.span[:SPAN])
        self.written: list[int] = []
        self.tolerance = 1e-3 if engine.dtype == "float32" else 0.03

    @torch.inference_mode()
    def full_kv(self) -> Finding:
        """Compare Full-KV with `model.generate`.

        Call it first: it finds the tokens with which the other checks go on, and widens the
        tolerance to the model's own rounding error.
        """
        model, ids = self.network.model, self._ids()
        settings = GenerationConfig(max_new_tokens=STEPS, min_new_tokens=STEPS, do_sample=False)
        settings.update(pad_token_id=0, output_logits=True, return_dict_in_generate=True)
        settings.update(
            temperature=1.0, top_p=1.0, top_k=50
        )  # The model's own would draw a warning.
        with _attention(self.network, "sdpa"), kernels.without_cudnn():
            found = model.generate(
                ids, attention_mask=torch.ones_like(ids), generation_config=settings
            )
            self.written = found.sequences[0, ids.shape[1] : -1].tolist()
            theirs, at_once = torch.cat(found.logits).float().cpu(), self._without_a_cache()
        self.tolerance = max(self.tolerance, 3 * _distance(at_once, theirs))
        ours = self._logits(parse_method("full_kv"), None)
        same = int((ours.argmax(-1) == theirs.argmax(-1)).sum())
        detail = f"the next token of model.generate at {same} of {STEPS} steps"
        return self._finding("full_kv", True, detail, _distance(ours, theirs))

    @torch.inference_mode()
    def method(self, spec: MethodSpec) -> Finding:
        """Compare a method's choice with its reference, and its logits with an uncached model's."""
        if spec.budget:
            spec = replace(spec, settings=spec.settings | {"budget": BUDGET})
        layers, seen, shares = self.network.layers, dict[int, Any](), list[float]()
        rule = getattr(reference, spec.family, None) if spec.source is None else None

        def watch(row: BatchRow, layer: Layer, kept: KeptStates) -> None:
            span = kept.states[:, :, layer.start - row.first :]
            is_evicting = isinstance(row.method, Eviction)
            seen[layer.index] = row.method.keep(layer) if isinstance(row.method, Eviction) else span
            if rule and layer.index in (1, layers // 2, layers - 1):
                compare = self._same_tokens if is_evicting else _same_values
                shares.append(compare(rule, row.method.model_dump(), layer, seen[layer.index]))

        ours = self._logits(spec, watch)
        AttentionInterface.register("judgekit_check", self._masking(seen))
        with _attention(self.network, "judgekit_check"):
            distance = _distance(ours, self._without_a_cache())
        detail = "no reference to compare with"
        if shares:
            what = "values" if spec.bits else "kept tokens"
            detail = f"{min(shares):.1%} of {what} as in its reference"
        return self._finding(spec.name, min(shares, default=1) >= _LEAST_SHARE, detail, distance)

    def _finding(self, name: str, passed: bool, detail: str, distance: float) -> Finding:
        detail += f"; logits off by {distance:.1e} (limit {self.tolerance:.1e})"
        return Finding(name, passed and distance <= self.tolerance, detail)

    def _logits(self, spec: MethodSpec, watch: Watch | None) -> Tensor:
        """The engine's logits, as [steps, vocabulary]. A second row makes them share pages."""
        job = Job("replay", _PROMPT, Decoding(0, 1, 0, 1, STEPS), [parse_method("knorm@1"), spec])
        prefill = self.engine.protocols(job).answers(self.layout)
        row, cache = prefill.rows[1], Cache(self.network.heads)

        def watch_it(seen: BatchRow, layer: Layer, kept: KeptStates) -> None:
            if watch and seen is row:
                watch(row, layer, kept)

        run_prefill(self.network, cache, prefill, watch_it)
        for each in prefill.rows:
            each.tokens += self.written
        steps = range(len(self.written) + 1)
        return torch.stack([next_logits(self.network, cache)[0][1] for _ in steps]).cpu()

    def _ids(self) -> Tensor:
        tokens = [*self.layout.before, *self.layout.span, *self.layout.after, *self.written]
        return torch.tensor([tokens], device=self.network.device)

    def _without_a_cache(self) -> Tensor:
        logits = self.network.model(input_ids=self._ids(), use_cache=False).logits
        return logits[0, -len(self.written) - 1 :].float().cpu()

    def _masking(self, seen: dict[int, Tensor]) -> Any:
        """An attention in which later tokens see the span masked or rounded, as `seen` has it."""
        start, end = len(self.layout.before), len(self.layout.before + self.layout.span)

        def attention(module: Any, q: Tensor, k: Tensor, v: Tensor, *_: Any, **options: Any) -> Any:
            group, span, exact = q.shape[1] // k.shape[1], seen[module.layer_idx], torch.cat([k, v])
            changed = exact.clone()
            causal = k.new_ones(k.shape[1], k.shape[2], k.shape[2], dtype=torch.bool).tril()
            if span.dtype == torch.bool:
                causal[:, end:, start:end] = span[:, None]
            else:
                changed[:, :, start:end] = span
            outputs = []
            for asking, states in ((slice(end), exact), (slice(end, None), changed)):
                keys, values = states.float().repeat_interleave(group, 1)
                logits = q[0, :, asking].float() @ keys.mT * options["scaling"]
                logits[~causal[:, asking].repeat_interleave(group, 0)] = -torch.inf
                outputs.append(logits.softmax(-1) @ values)
            return torch.cat(outputs, 1).transpose(0, 1)[None].to(q.dtype), None

        return attention

    def _same_tokens(self, rule: Any, settings: dict, layer: Layer, kept: Tensor) -> float:
        """The share of the kept tokens that the reference keeps too."""
        states = (layer.queries, layer.all_keys, layer.all_values)
        queries, keys, values = (each.double().cpu().numpy() for each in states)
        queries = queries * layer.scaling * queries.shape[-1] ** 0.5
        scores = np.array(self.engine.head_scores or [[1.0]])
        scores = scores.repeat(len(queries) // scores.shape[1], 1)
        place = {"index": layer.index, "layers": layer.layers, "head_scores": scores}
        expected = torch.zeros(kept.shape, dtype=torch.bool)
        for head, tokens in enumerate(rule(queries, keys, values, layer.start, settings, **place)):
            expected[head, [token - layer.start for token in tokens]] = True
        return float((expected & kept.cpu()).sum() / max(int(expected.sum()), int(kept.sum())))


def _same_values(rule: Any, settings: dict, layer: Layer, span: Tensor) -> float:
    """The share of the rounded keys and values that are the reference's."""
    heads = zip(layer.keys.cpu().numpy(), layer.values.cpu().numpy(), strict=True)
    expected = torch.tensor(np.array([rule(*head, settings) for head in heads]))
    expected = expected.transpose(0, 1).to(span.dtype).float()
    return float(torch.isclose(span.float().cpu(), expected, rtol=0.01, atol=1e-4).float().mean())


def checked_methods(specs: Sequence[MethodSpec]) -> list[MethodSpec]:
    """The methods to check, in their form for replay: one for each family and set of options."""
    distinct: dict[str, MethodSpec] = {}
    for spec in specs:
        if spec.budget or spec.bits:
            settings = spec.settings | {"budget": None, "interval": None}
            key = repr([spec.family, sorted(settings.items())])
            distinct.setdefault(
                key, replace(spec, name=spec.name.removesuffix(END_TO_END), end_to_end=False)
            )
    return list(distinct.values())


def made_up_text(engine: Engine, tokens: int) -> str:
    text = engine.chat.text
    filler = text.encode(" ".join(NEEDLES["filler"]) + "\n")
    return text.decode((filler * (tokens // len(filler) + 1))[:tokens])


def _distance(found: Tensor, expected: Tensor) -> float:
    """The error as a share of the logits' spread.

    It is the median over steps, because rounding may send one token to another expert of a mixture.
    """
    found, expected = (each - each.mean(-1, keepdim=True) for each in (found, expected))
    return float(((found - expected).norm(dim=-1) / expected.norm(dim=-1)).median())


@contextmanager
def _attention(network: Network, name: str) -> Iterator[None]:
    network.decoder.set_attn_implementation(name)
    try:
        yield
    finally:
        network.decoder.set_attn_implementation(ATTENTION)
