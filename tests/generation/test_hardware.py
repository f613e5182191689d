"""What is decided by the hardware. The GPUs here are made-up answers of torch.cuda's functions."""

import weakref
from types import SimpleNamespace

import pytest
import torch

from judgekit import InputWarning
from judgekit.generation.engine import cache, hardware, loading, memory
from tests.generation.common import DirectEngine
from tests.generation.tiny import save_tiny, tiny_model

GPU = torch.device("cuda:0")
T4, A100, H100 = (7, 5), (8, 0), (9, 0)


@pytest.fixture
def with_gpu(monkeypatch):
    def pretend(capability):
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda gpu: capability)
        return [GPU]

    return pretend


@pytest.fixture
def with_cpu(monkeypatch, tmp_path):
    def pretend(line):
        (tmp_path / "cpuinfo").write_text(f"processor\t: 0\n{line}\n")
        monkeypatch.setattr(hardware, "_CPU_LISTING", tmp_path / "cpuinfo")

    return pretend


def test_a_gpu_gets_a_type_that_it_can_attend_with(with_gpu):
    found = [hardware.default_dtype(with_gpu(card), 8e9) for card in (T4, A100, H100)]
    assert found == [torch.float16, torch.bfloat16, torch.bfloat16]
    (warning,) = hardware.unsuitable_dtype(with_gpu(T4), torch.bfloat16)
    assert 'dtype = "float16"' in warning


@pytest.mark.parametrize(
    ("line", "parameters", "expected"),
    [
        ("flags\t: avx2 avx512_bf16", 3e9, torch.bfloat16),
        ("Features\t: asimd bf16", 3e9, torch.bfloat16),
        ("flags\t: avx2 avx512_bf16", 1.7e9, torch.float32),
        ("flags\t: avx2 avx512f", 3e9, torch.float32),
    ],
)
def test_a_cpu_gets_bfloat16_only_if_it_has_it_and_needs_it(with_cpu, line, parameters, expected):
    with_cpu(line)
    assert hardware.default_dtype([], parameters) == expected


def test_bfloat16_on_a_cpu_that_lacks_it_is_warned_of(with_cpu, tmp_path):
    with_cpu("flags\t: avx2")
    with pytest.warns(InputWarning, match="six times slower"):
        DirectEngine.load(save_tiny(tmp_path / "tiny"), device="cpu", dtype="bfloat16")


def test_awq_gets_float16_on_any_gpu(with_gpu):
    with_gpu(H100)
    config = tiny_model("qwen3")[0].config
    assert loading._precision(config, None, "cuda:0", True) == torch.bfloat16
    config.quantization_config = {"quant_method": "awq"}
    assert loading._precision(config, None, "cuda:0", True) == torch.float16


@pytest.mark.parametrize(
    ("card", "dtype", "has_experts", "expected"),
    [
        (H100, torch.bfloat16, True, []),
        (A100, torch.bfloat16, False, []),
        (A100, torch.bfloat16, True, ["experts"]),
        (H100, torch.float16, True, ["experts"]),
        (T4, torch.float16, False, ["FlashAttention"]),
        (T4, torch.bfloat16, False, ["no fused attention", "FlashAttention"]),
    ],
)
def test_slow_paths_are_named(with_gpu, card, dtype, has_experts, expected):
    found = hardware.slow_paths(with_gpu(card), dtype, has_experts)
    assert all(words in sentence for words, sentence in zip(expected, found, strict=True))


def test_workers_that_share_a_gpu_are_each_held_to_their_share(monkeypatch):
    figures = {"mem_get_info": (60e9, 80e9), "memory_reserved": 12e9, "memory_allocated": 10e9}
    for name, figure in figures.items():
        monkeypatch.setattr(torch.cuda, name, lambda device, figure=figure: figure)
    limits = []
    monkeypatch.setattr(torch.cuda, "set_per_process_memory_fraction", lambda *a: limits.append(a))
    assert [memory.usable_bytes(GPU, share) for share in (1, 0.5)] == [0.8 * 62e9, 0.8 * 30e9]
    assert limits == [(0.9, GPU), (0.5, GPU)]


class Allocator:
    """As CUDA's caching allocator: a freed block stays reserved, and serves no larger tensor."""

    def __init__(self):
        self.used = self.peak = 0
        self.idle = []

    def empty(self, like, pages):
        tensor = like.new_empty(2, pages, *like.shape[2:])
        block = min((size for size in self.idle if size >= tensor.nbytes), default=None)
        if block:
            self.idle.remove(block)
        self.used += block or tensor.nbytes
        self.peak = max(self.peak, self.reserved())
        weakref.finalize(tensor, self.free, block or tensor.nbytes)
        return tensor

    def free(self, block):
        self.used -= block
        self.idle.append(block)

    def reserved(self, device=None):
        return self.used + sum(self.idle)


def test_a_growing_cache_reserves_little_more_than_it_uses(monkeypatch):
    allocator = Allocator()
    monkeypatch.setattr(cache, "_empty", allocator.empty)
    monkeypatch.setattr(torch.cuda, "memory_allocated", lambda device: allocator.used)
    monkeypatch.setattr(torch.cuda, "memory_reserved", allocator.reserved)
    monkeypatch.setattr(torch.cuda, "empty_cache", allocator.idle.clear)
    states = torch.empty(2, 256 * 40, 128, dtype=torch.bfloat16, device="meta")
    layers = [cache.Pages(states, 256) for _ in range(36)]
    for owner in range(30):
        for pages in layers:
            pages.add(owner, [states], grows=False)
    assert allocator.used > 5e9 and allocator.peak < 1.2 * allocator.used


VERSION_2 = {"memory.max": 9000, "memory.current": 5000, "memory.stat": "file 900\nfile_mapped 500"}
VERSION_1 = {"memory.limit_in_bytes": 9000, "memory.usage_in_bytes": 5000}
VERSION_1["memory.stat"] = "total_cache 900\ntotal_mapped_file 500"


@pytest.mark.parametrize(
    ("own", "groups", "left"),
    [
        ("0::/job/step", {"job": VERSION_2, "job/step": VERSION_2 | {"memory.max": "max"}}, 4400),
        ("0::/hidden/by/a/container", {".": VERSION_2}, 4400),
        ("5:cpu:/other\n4:memory:/job\n0::/", {"memory/job": VERSION_1}, 4400),
        ("0::/job", {"job": VERSION_2 | {"memory.max": 10**9}}, 80_000),
        ("0::/", {}, 80_000),
    ],
)
def test_a_cgroups_limit_bounds_the_batch(monkeypatch, tmp_path, own, groups, left):
    (tmp_path / "own").write_text(own + "\n")
    for group, files in groups.items():
        (tmp_path / group).mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            (tmp_path / group / name).write_text(f"{content}\n")
    monkeypatch.setattr(memory, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    monkeypatch.setattr(memory.psutil, "virtual_memory", lambda: SimpleNamespace(available=80_000))
    assert memory.usable_bytes(torch.device("cpu"), 1) == left / 4
