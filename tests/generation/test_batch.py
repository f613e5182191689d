"""Many questions in one batch: who joins, who makes room, and that no output depends on it."""

from dataclasses import replace

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from judgekit import InputError
from judgekit.generation.engine import batch as batching
from judgekit.generation.engine import kernels, memory
from judgekit.generation.engine.batch import ContinuousBatch
from judgekit.generation.engine.cache import Pages
from judgekit.generation.jobs import Prompt
from tests.generation.common import PROMPT, SAMPLED, TRACE, lay_out, specs

SHORT = replace(SAMPLED, max_trace_tokens=20, max_answer_tokens=8)
METHODS = specs("full_kv", "no_think", "adakv@9", "pyramidkv@12", "kv_quant@2bit")
LIVE = specs("tova@4+e2e") + specs("kivi@2bit+e2e", group_size=2, residual=4)


def stopping_engine(tiny):
    engine, _ = tiny()
    engine.chat.trace_stops = engine.chat.answer_stops = set(range(60, 66))
    return engine


@pytest.fixture
def engine(tiny, monkeypatch):
    monkeypatch.setattr(memory, "CPU_PAGES", (5, 16))
    return stopping_engine(tiny)


@pytest.fixture(scope="module")
def alone(tiny):
    """The results of the mixed jobs, each in a batch of its own."""
    engine = stopping_engine(tiny)
    return [engine.run([prefill], SHORT)[0] for prefill in mixed(engine)]


def mixed(engine, questions=2):
    prefills = []
    for number in range(questions):
        prompt = Prompt("Why? " * (1 + 3 * number), seed=number)
        prefills += [
            lay_out(engine, "traces", prompt, SHORT),
            lay_out(engine, "replay", prompt, SHORT, METHODS, TRACE[number:]),
            lay_out(engine, "rag", prompt, SHORT, METHODS[2:], TRACE[number:]),
            lay_out(engine, "end_to_end", prompt, SHORT, LIVE),
        ]
    return prefills


def traces(engine, count, tokens=20):
    engine.chat.trace_stops = set()
    decoding = replace(SAMPLED, max_trace_tokens=tokens)
    return [lay_out(engine, "traces", Prompt("Why?", seed), decoding) for seed in range(count)]


def failing(engine, rule):
    """`rule` takes the rows of each step so far. Returns that list."""
    steps = []

    def check(module, inputs):
        steps.append(len(inputs[0]))
        if rule(steps):
            raise torch.OutOfMemoryError("CUDA out of memory.")

    engine.network.model.lm_head.register_forward_pre_hook(check)
    return steps


@pytest.mark.parametrize("limit", ["none", "rows", "room", "a step fails", "steps keep failing"])
def test_an_output_is_the_same_in_any_batch(engine, alone, monkeypatch, limit):
    rules = {"a step fails": lambda s: len(s) in (5, 14), "steps keep failing": lambda s: s[-1] > 2}
    steps = failing(engine, rules.get(limit, lambda steps: False))
    if limit == "rows":
        monkeypatch.setattr(memory, "CPU_ROWS", 3)
    if limit == "room":  # Every job joins, and most must then make room.
        monkeypatch.setattr(batching, "capacity", lambda network: 400)
        monkeypatch.setattr(batching, "tokens_needed", lambda *_: -400)
    assert engine.run(mixed(engine), SHORT) == alone
    assert max(steps) == 3 if limit == "rows" else steps[0] > 5


def test_rows_are_refilled_as_they_finish(engine, monkeypatch):
    monkeypatch.setattr(memory, "CPU_ROWS", 3)
    steps = failing(engine, lambda steps: False)
    engine.run(traces(engine, 1, tokens=20) + traces(engine, 8, tokens=5), SAMPLED)
    assert steps == [3] * 20


def test_the_batch_follows_free_memory_and_stays_within_it(engine, monkeypatch):
    most = []
    for tokens in (300, 900):
        free = tokens * engine.network.token_bytes
        monkeypatch.setattr(memory, "usable_bytes", lambda *_, free=free: free)
        monkeypatch.setattr(batching, "growth", lambda limit, written: 10)  # Too hopeful.
        batch, rows = ContinuousBatch(engine.network, SAMPLED), []
        for prefill in traces(engine, 24, tokens=30):
            batch.add(prefill)
        while not batch.is_empty:
            batch.step()
            rows.append(len(batch.cache.rows))
            assert batch.cache.tokens <= tokens
        most.append(max(rows))
        assert len(batch.take_finished()) == 24
    assert 1 < 2 * most[0] <= most[1]


def test_out_of_memory_keeps_partial_traces_and_grows_back(engine):
    steps = failing(engine, lambda steps: len(steps) == 11)
    written = []
    engine.run(traces(engine, 8), SAMPLED, written.append)
    assert steps == [8] * 11 + [4] * 20 and sum(written) == 8 * 20
    steps.clear()
    batch = ContinuousBatch(engine.network, SAMPLED, most_jobs=8)
    for prefill in traces(engine, 24):
        batch.add(prefill)
    while not batch.is_empty:
        batch.step()
    assert steps[11] == 4 and steps[21] == 8


def test_a_question_that_never_fits_fails_alone_and_shrinks_nothing(engine, monkeypatch):
    real = kernels.causal_from

    def causal(first, queries, *rest):
        if queries.shape[1] > 200:
            raise MemoryError
        return real(first, queries, *rest)

    monkeypatch.setattr(kernels, "causal_from", causal)
    steps, batch = failing(engine, lambda steps: False), ContinuousBatch(engine.network, SAMPLED)
    long = lay_out(engine, "replay", PROMPT, SAMPLED, specs("full_kv", "knorm@9"), TRACE * 3)
    for prefill in (*traces(engine, 4, 5), long, *traces(engine, 6, 5)):
        batch.add(prefill)
    while not batch.is_empty:
        batch.step()
    assert steps == [4] * 5 + [6] * 5
    with pytest.raises(InputError, match=r"Out of memory on 'full_kv' for 'How.*gpus_per_worker"):
        raise long.job.error


def test_a_row_that_fits_no_step_is_an_error(engine):
    failing(engine, lambda steps: True)
    with pytest.raises(InputError, match="Out of memory on 'the trace'"):
        engine.run(traces(engine, 3), SAMPLED)


def test_a_row_is_not_blamed_for_a_failure_as_another_leaves(engine, monkeypatch):
    (expected,), real, faults = (
        engine.run(traces(engine, 1), SAMPLED),
        Pages.renumber,
        [MemoryError],
    )

    def renumber(*arguments):
        if faults:
            raise faults.pop()
        real(*arguments)

    monkeypatch.setattr(Pages, "renumber", renumber)
    assert engine.run(traces(engine, 1, 3) + traces(engine, 1), SAMPLED)[1] == expected
    assert not faults


def test_a_row_of_nans_spoils_no_other(engine):
    ((expected, _),) = engine.run(traces(engine, 1), SAMPLED)
    engine.network.decoder.embed_tokens.weight.data[-3] = torch.nan  # <|endoftext|>
    batch, (bad, good, later) = (
        ContinuousBatch(engine.network, SAMPLED),
        traces(engine, 2)[::-1] + traces(engine, 1),
    )
    bad.tokens[3] = len(engine.network.decoder.embed_tokens.weight) - 3
    for prefill in (bad, good, later):
        batch.add(prefill)
        batch.step()
    while not batch.is_empty:
        batch.step()
    assert len(batch.take_finished()) == 3 and "not finite" in str(bad.job.error)
    assert good.job.traces == later.job.traces == expected


def test_the_question_is_held_once(engine):
    batch, prompt = ContinuousBatch(engine.network, SAMPLED), Prompt("Why? " * 400, 0)
    batch.add(lay_out(engine, "replay", prompt, SAMPLED, METHODS, TRACE))
    assert len(batch.cache.rows) == 5 and 2000 < batch.cache.tokens < 2350


def passing(engine):
    """The list to which each prefill adds the number of tokens that pass through the model."""
    lengths = []

    def note(module, inputs):
        if inputs[0].shape[1] > 1:
            lengths.append(inputs[0].shape[1])

    engine.network.decoder.embed_tokens.register_forward_pre_hook(note)
    return lengths


@pytest.mark.parametrize("trace", ["Six legs.", TRACE * 3])  # Shorter than the prefix, and longer.
def test_a_system_prompt_is_computed_once_and_changes_no_output(engine, trace):
    system = "Think it through, and then think again. " * 3
    prompts = [Prompt(f"{n} hens?", n, system) for n in range(3)] + [Prompt("Why?", 3, "Be brief.")]
    methods = specs("full_kv", "snapkv@6", "kv_quant@2bit")

    def prefills():
        return [lay_out(engine, "replay", each, SHORT, methods, trace) for each in prompts * 2]

    lengths = passing(engine)
    alone = [engine.run([prefill], SHORT)[0] for prefill in prefills()]
    assert engine.run(prefills(), SHORT) == alone
    saved = [whole - part for whole, part in zip(lengths[:8], lengths[8:], strict=True)]
    shared = len(
        engine.chat.text.encode(f"<|im_start|>system\n{system}<|im_end|>\n<|im_start|>user\n")
    )
    assert (saved[0], saved[1], saved[2], saved[6]) == (0, shared, shared, shared)


def test_a_prefill_that_fails_leaves_no_half_of_a_prefix(engine, alone):
    faults = []

    def fail_once(module, inputs):
        faults.append(inputs)
        if len(faults) == 2:
            raise MemoryError

    engine.network.decoder.layers[1].register_forward_pre_hook(fail_once)
    assert engine.run(mixed(engine), SHORT) == alone


class Operations(TorchDispatchMode):
    count = 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        self.count += 1
        return operation(*args, **kwargs or {})


def test_kivi_rounds_any_number_of_rows_in_as_many_operations(engine, monkeypatch):
    monkeypatch.setattr(memory, "CPU_PAGES", (64, 64))
    engine.chat.trace_stops, counts = set(), set()
    for rows in (2, 12):
        batch = ContinuousBatch(engine.network, SHORT)
        for seed in range(rows):
            batch.add(lay_out(engine, "end_to_end", Prompt("?" * seed, seed), SHORT, LIVE[1:]))
        for _ in range(8):
            batch.step()
        with Operations() as operations:  # In this step, both keys and values are rounded.
            batch.step()
        assert all(row.saved_bytes for row in batch.cache.rows)
        counts.add(operations.count)
    assert len(counts) == 1


class Flash(TorchDispatchMode):
    """The CUDA kernel as torch.nn.attention.varlen documents it, one sequence at a time."""

    calls = 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        if operation is not torch.ops.aten._flash_attention_forward.default:
            return operation(*args, **kwargs or {})
        self.calls += 1
        q, k, v, q_bounds, k_bounds, max_q, max_k, _, is_causal, _ = args
        used = kwargs["seqused_k"]
        assert {x.dtype for x in (q_bounds, k_bounds, used)} == {torch.int32} and not is_causal
        assert (q_bounds[-1], k_bounds[-1], len(used) + 1) == (len(q), len(k), len(q_bounds))
        assert q_bounds.diff().max() <= max_q and 0 < used.min() <= used.max() <= max_k
        outputs, log_sums = [], []
        for at, (first, count) in enumerate(zip(k_bounds.tolist(), used.tolist(), strict=False)):
            logits = q[q_bounds[at] : q_bounds[at + 1], 0] @ k[first : first + count, 0].T
            outputs.append((logits * kwargs["scale"]).softmax(-1) @ v[first : first + count, 0])
            log_sums.append((logits * kwargs["scale"]).logsumexp(-1))
        return torch.cat(outputs)[:, None], torch.cat(log_sums)[None], *[torch.empty(0)] * 3


@pytest.fixture
def with_flash(monkeypatch):
    def switch_on():
        monkeypatch.setattr(kernels, "has_flash", lambda *_: True)
        kernels.page_kernel.cache_clear()

    yield switch_on
    kernels.page_kernel.cache_clear()


def test_the_flash_kernels_arguments_mean_what_we_take_them_to(tiny, monkeypatch, with_flash):
    engine, _ = tiny()
    expected = engine.replay(PROMPT, TRACE, METHODS, SHORT)
    with_flash()
    monkeypatch.setattr(kernels, "_MOST_PAGES", 7)
    with Flash() as flash:
        assert engine.replay(PROMPT, TRACE, METHODS, SHORT) == expected
    assert flash.calls > 8 * 3 * 2


def test_a_flash_kernel_that_fails_its_test_is_not_used(with_flash):
    with_flash()
    with pytest.warns(UserWarning, match="Flash attention failed its test on cpu"):
        assert kernels.page_kernel(torch.device("cpu"), torch.float32, 16) is kernels.by_products
