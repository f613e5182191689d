"""kvpress's scorer presses as methods, with kvpress installed as users are told to."""

import sys

import pytest
import torch
from transformers import DynamicCache

from judgekit import InputError
from judgekit.generation.engine.cache import Cache
from judgekit.generation.engine.passes import run_prefill
from judgekit.generation.methods import presses
from judgekit.generation.methods.specs import build_method, parse_method
from tests.downloads import KVPRESS
from tests.generation.common import GREEDY, PROMPT, TRACE, lay_out, specs


@pytest.fixture
def kvpress(monkeypatch):
    monkeypatch.syspath_prepend(KVPRESS)


def kept_by_kvpress(model, press, tokens, start, budget):
    """Its own `compress`, on transformers' own cache, with the question's scores raised."""
    score, inputs, cache, kept = press.score, [], DynamicCache(), []

    def protecting(*arguments):
        scores = score(*arguments)
        scores[..., :start] = scores.max() + 1
        return scores

    press.score, press.compression_ratio = protecting, 1 - (start + budget + 1e-3) / len(tokens)
    for layer in model.model.layers:
        layer.self_attn.rotary_emb = model.model.rotary_emb
        layer.self_attn.register_forward_pre_hook(
            lambda m, _, k: inputs.append((m, k)), with_kwargs=True
        )
    model(torch.tensor([tokens]), cache=cache)
    for (module, given), layer in zip(inputs, cache.layers, strict=True):
        keys, _ = press.compress(
            module, given["hidden_states"], layer.keys, layer.values, None, given
        )
        nearest = torch.cdist(keys[0].double(), layer.keys[0].double()).argmin(-1)
        kept.append(nearest.sort().values[:, start:] - start)
    return kept


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("KeyDiffPress", {}),
        ("CURPress", {"local_window_size": 8}),
        ("SnapKVPress", {"window_size": 8}),
        ("TOVAPress", {}),
        ("ExpectedAttentionPress", {}),
        ("NonCausalAttnPress", {"chunk_size": 32}),
    ],
)
@torch.inference_mode()
def test_a_press_keeps_what_it_keeps_in_kvpress(tiny, kvpress, name, options):
    (engine, model), spec, ours = tiny(), parse_method(f"{name}@20", options), []
    prefill = lay_out(engine, "replay", PROMPT, GREEDY, [spec, *specs("full_kv")], TRACE)

    def watch(row, layer, held):
        if row.name == spec.name:
            keys = held.states[0, :, layer.start - row.first :]
            ours.append(torch.cdist(keys.double(), layer.keys.double()).argmin(-1))

    run_prefill(engine.network, Cache(2), prefill, watch)
    press = presses._press_class(name)(**options)
    theirs = kept_by_kvpress(model, press, prefill.tokens, prefill.rows[0].start, 20)
    assert torch.stack(ours).equal(torch.stack(theirs))
    assert "kvpress" not in sys.modules


def test_a_random_press_follows_the_questions_seed(tiny, kvpress):
    engine, _ = tiny()
    methods = specs("RandomPress@9", "CompactorPress@20")
    first, again, other = (
        engine.replay(PROMPT._replace(seed=seed), TRACE, methods, GREEDY) for seed in (1, 1, 2)
    )
    assert first == again and first[0] != other[0]


def test_queries_that_kvpress_would_get_wrong_are_refused(tiny, kvpress):
    engine, _ = tiny("qwen3_moe")
    assert engine.replay(PROMPT, TRACE, specs("KeyDiffPress@9"), GREEDY)[0].tokens_kept == 9
    with pytest.raises(InputError, match="has the right queries only for"):
        engine.replay(PROMPT, TRACE, specs("TOVAPress@9"), GREEDY)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("KeydiffPress@9", {}, "Did you mean 'KeyDiffPress'"),
        ("KeyDiffPress@9+e2e", {}, "no end-to-end form"),
        ("CURPress@9", {"sinks": 1}, "no option 'sinks'.*'num_sinks'"),
        ("AdaKVPress@9", {}, "does not only score"),
        ("PyramidKVPress@9", {}, "does not only score"),
        ("ObservedAttentionPress@9", {}, "whole attention matrix"),
    ],
)
def test_a_press_that_cannot_be_used_is_named(kvpress, name, options, message):
    with pytest.raises(InputError, match=message):
        build_method(parse_method(name, options))


def test_without_kvpress_the_message_says_how_to_get_it():
    with pytest.raises(InputError, match="pip install --no-deps kvpress"):
        parse_method("KeyDiffPress@9")
