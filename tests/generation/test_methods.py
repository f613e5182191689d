from itertools import combinations

import numpy as np
import pytest
import torch

from judgekit.generation.check import reference
from judgekit.generation.engine.compression import compress
from judgekit.generation.engine.rows import BatchRow
from judgekit.generation.methods import eviction
from judgekit.generation.methods.layer import Layer
from judgekit.generation.methods.quantization import round_trip
from judgekit.generation.methods.specs import build_method, parse_method
from tests.generation.common import EVICTING, HEAD_SCORES

START, LAYERS = 7, 3


def random_layer(span, index=0, seed=0, dtype=torch.float32):
    random = torch.Generator().manual_seed(seed)
    q, k, v = (torch.randn(heads, START + span, 8, generator=random) for heads in (6, 2, 2))
    scores = torch.tensor(HEAD_SCORES, dtype=torch.float64)
    return Layer(q.to(dtype), k.to(dtype), v.to(dtype), START, index, LAYERS, scores)


def held_by(method, layer):
    row = BatchRow("a method", method, START, START + layer.length, [], None)
    return compress(row, layer, torch.stack([layer.all_keys, layer.all_values]))


def kept_by(name, layer, **options):
    kept = build_method(parse_method(name, options)).keep(layer)
    return [set((head.nonzero()[:, 0] + START).tolist()) for head in kept]


@pytest.mark.parametrize(("span", "index"), [(45, 0), (90, 1), (131, 2)])
@pytest.mark.parametrize("family", EVICTING)
def test_a_method_keeps_what_its_papers_rule_keeps(family, span, index, monkeypatch):
    monkeypatch.setattr(eviction, "_SIMILARITIES_AT_ONCE", 2000)  # So that it takes several blocks.
    options = {
        "adakv": {"window": 4, "safeguard": 0.9},
        "chunkkv": {"window": 6, "chunk": 7},
        "rkv": {"importance": 0.02},
    }.get(family, {})
    spec, layer = parse_method(f"{family}@40", options), random_layer(span, index, seed=span)
    states = [x.double().numpy() for x in (layer.queries, layer.all_keys, layer.all_values)]
    expected = getattr(reference, family)(
        *states, START, spec.settings, index=index, layers=LAYERS, head_scores=np.array(HEAD_SCORES)
    )
    assert kept_by(spec.name, layer, **options) == expected


@pytest.mark.parametrize("family", EVICTING)
def test_any_budget_is_spent_exactly(family):
    for budget in (1, 2, 3, 5, 8, 9, 33, 64, 65):
        # Long enough for the largest share that a layer or a head can get.
        heads = [
            len(head)
            for index in range(LAYERS)
            for head in kept_by(f"{family}@{budget}", random_layer(4 * budget + 1, index))
        ]
        assert sum(heads) == budget * len(heads), budget


@pytest.mark.parametrize("family", EVICTING)
def test_a_trace_one_token_over_the_budget_works(family):
    for budget in (1, 2, 7, 20, 260):
        heads = kept_by(f"{family}@{budget}", random_layer(budget + 1, index=1))
        assert sum(map(len, heads)) <= 2 * budget


@pytest.mark.parametrize(("budget", "span"), [(16, 100), (256, 1024), (256, 1151)])
def test_no_method_turns_into_another(budget, span):
    layer = random_layer(span)
    kept = {family: kept_by(f"{family}@{budget}", layer) for family in EVICTING}
    assert [pair for pair in combinations(kept, 2) if kept[pair[0]] == kept[pair[1]]] == []


def test_scores_that_would_tie_in_bf16_do_not():
    layer = random_layer(600, dtype=torch.bfloat16)
    widened = [x.float() for x in (layer.queries, layer.all_keys, layer.all_values)]
    assert layer.all_keys[0].norm(dim=-1).unique().numel() < 300
    for family in ("knorm", "snapkv", "lagkv", "rkv"):
        in_fp32 = kept_by(f"{family}@100", Layer(*widened, START, 0, LAYERS))
        assert kept_by(f"{family}@100", layer) == in_fp32


def test_the_earlier_token_wins_a_tie():
    assert Layer.top(torch.zeros(1, 500), 3).nonzero()[:, 1].tolist() == [0, 1, 2]


@pytest.mark.parametrize("family", EVICTING)
def test_an_evicted_row_holds_only_what_it_kept(family):
    layer, method = random_layer(200), build_method(parse_method(f"{family}@20"))
    for head, (keys, values) in enumerate(held_by(method, layer).heads):
        tokens = [*range(START), *sorted(kept_by(f"{family}@20", layer)[head])]
        assert keys.equal(layer.all_keys[head, tokens])
        assert values.equal(layer.all_values[head, tokens])


@pytest.mark.parametrize("family", EVICTING)
def test_a_protected_tail_is_outside_the_budget_and_asks_the_questions(family):
    whole = random_layer(103)
    states = whole.queries, whole.all_keys, whole.all_values
    layer = Layer(*states, START, 0, LAYERS, whole._head_scores, tail=3)
    without = Layer(*(each[:, :-3] for each in states), START, 0, LAYERS, whole._head_scores)
    kept, usual = kept_by(f"{family}@20", layer), kept_by(f"{family}@20", without)
    assert sum(map(len, kept)) == sum(map(len, usual))
    if family != "chunkkv":  # Half of this budget is one chunk, which both may choose.
        assert (kept == usual) == (family in ("streaming_llm", "knorm", "lagkv"))
    for head, (keys, _) in enumerate(
        held_by(build_method(parse_method(f"{family}@20")), layer).heads
    ):
        assert keys[-3:].equal(whole.all_keys[head, -3:])


@pytest.mark.parametrize("span", [5, 8, 21, 32])
@pytest.mark.parametrize("bits", [2, 4])
def test_kivi_matches_its_streaming_algorithm(bits, span):
    spec = parse_method(f"kivi@{bits}bit", {"group_size": 4, "residual": 8})
    method, layer = build_method(spec), random_layer(span)
    held = held_by(method, layer).states
    for head in range(2):
        expected = reference.kivi(
            layer.keys[head].numpy(), layer.values[head].numpy(), spec.settings
        )
        np.testing.assert_allclose(held[:, head, START:], expected, atol=1e-5)
    assert held[0, :, :START].equal(layer.all_keys[:, :START])


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("axis", ["token", "channel"])
@pytest.mark.parametrize("group_size", [0, 16, 64])
def test_quantization_error_is_within_half_a_step(bits, axis, group_size):
    states = torch.randn(2, 150, 72, generator=torch.Generator().manual_seed(0))
    states[:, :, 3] *= 30  # An outlying channel, as keys have.
    restored, along = round_trip(states, bits, axis, group_size).states, 2 if axis == "token" else 1
    size = group_size or states.shape[along]
    worst = 0
    for exact, rounded in zip(states.split(size, along), restored.split(size, along), strict=True):
        step = (exact.amax(along, True) - exact.amin(along, True)) / (2**bits - 1)
        worst = max(worst, ((exact - rounded).abs() / step).max())
        assert (rounded.sort(along).values.diff(dim=along) > 0).sum(along).max() < 2**bits
    assert 0.49 < worst < 0.5001


def test_stored_bytes_count_each_groups_ends():
    states = torch.zeros(2, 10, 128, dtype=torch.bfloat16)
    assert round_trip(states, 4, "token", 64).stored_bytes == 20 * (64 + 2 * 4)
    assert round_trip(states, 8, "token", 0).stored_bytes == 20 * (128 + 4)
    assert round_trip(states, 2, "channel", 4).stored_bytes == 640 + 256 * 3 * 4
    assert round_trip(states, 2, "token", 0).states.equal(states)
