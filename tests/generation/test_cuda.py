"""In bf16 on a GPU. Rounding there depends on the kernel, so logits are compared, not texts."""

import pytest
import torch

from judgekit.generation.check.agreement import Agreement, checked_methods
from judgekit.generation.engine import kernels
from judgekit.generation.jobs import Prompt
from tests.generation.common import (
    EVICTING,
    GREEDY,
    HEAD_SCORES,
    PROMPT,
    SAMPLED,
    TRACE,
    DirectEngine,
    specs,
)
from tests.generation.tiny import TEMPLATES, save_tiny, thinks_of

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")

EVERY_METHOD = ["full_kv", "no_think", "kivi@2bit", "kv_quant@4bit", *(f"{f}@16" for f in EVICTING)]


def on_gpu(folder, architecture="qwen3", **changes):
    save_tiny(folder, architecture, **changes)
    engine = DirectEngine.load(folder, thinks=thinks_of(architecture))
    engine.head_scores = HEAD_SCORES
    engine.chat.trace_stops = engine.chat.answer_stops = set()
    return engine


def test_flash_attention_is_used_where_the_gpu_has_it():
    device = torch.device("cuda:0")
    expected = (
        kernels.by_flash if kernels.has_flash(device, torch.bfloat16) else kernels.by_products
    )
    assert kernels.page_kernel(device, torch.bfloat16, 128) is expected


@pytest.mark.parametrize("architecture", TEMPLATES)
def test_every_method_passes_the_check_in_bf16(tmp_path, architecture):
    engine = on_gpu(tmp_path, architecture)
    agreement = Agreement(engine)
    findings = [agreement.full_kv(), *map(agreement.method, checked_methods(specs(*EVERY_METHOD)))]
    assert [finding for finding in findings if not finding.passed] == []
    assert engine.dtype in ("bfloat16", "float16")


@pytest.mark.parametrize("architecture", TEMPLATES)
def test_every_protocol_runs_and_repeats(tmp_path, architecture):
    engine = on_gpu(tmp_path, architecture)

    def run():
        return (
            engine.replay(PROMPT, TRACE * 2, specs(*EVERY_METHOD), SAMPLED),
            engine.write_traces([PROMPT, Prompt("Why?", 2)], SAMPLED),
            engine.answer_from_passages(PROMPT, TRACE, specs("full_kv", "kv_quant@4bit"), GREEDY),
            engine.end_to_end(PROMPT, specs("rkv@16+e2e", "kivi@2bit+e2e"), SAMPLED),
            engine.calibrate_heads(),
        )

    first = run()
    assert [answer.tokens_kept for answer in first[0][4:]] == [16] * len(EVICTING)
    assert run() == first


def test_a_worker_cannot_take_more_than_its_share(tmp_path):
    DirectEngine.load(save_tiny(tmp_path), device="cuda:0", gpu_share=0.1)
    with pytest.raises(torch.OutOfMemoryError):
        torch.empty(torch.cuda.mem_get_info(0)[1] // 5, dtype=torch.uint8, device="cuda:0")


def test_32000_tokens_need_no_attention_matrix(tmp_path):
    engine = on_gpu(tmp_path, max_position_embeddings=40_000)
    torch.cuda.reset_peak_memory_stats()
    engine.replay(PROMPT, "ab" * 16_000, specs(*EVERY_METHOD), GREEDY)
    assert engine.peak_bytes() < 32_000**2 * 2  # One head's matrix in bf16.
