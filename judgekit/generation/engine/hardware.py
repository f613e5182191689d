"""The devices that a model runs on, the type that suits them, and where they are slow."""

import platform
from pathlib import Path
from typing import Any

import torch

from judgekit.errors import InputError, listed, quoted

_DTYPES = {"float32": "fp32", "bfloat16": "bf16", "float16": "fp16"}
# On a CPU, float32 keeps an output the same in any batch. Above this many parameters, its memory
# and time count for more.
_LARGE_MODEL = 2e9
_AMPERE = 8  # The first major compute capability with FlashAttention, and with bfloat16 attention.
_FUSED_EXPERTS = (9, 10)  # Hopper and datacentre Blackwell.
_CPU_LISTING = Path("/proc/cpuinfo")


def placement_of(device: str | None) -> str:
    """transformers' `device_map` for the user's `device`."""
    if device in (None, "auto"):
        return "auto" if torch.cuda.is_available() else "cpu"
    kind, _, number = str(device).partition(":")
    if device != "cpu" and not (kind == "cuda" and (number or "0").isdecimal()):
        raise InputError(f"device should be 'cpu', 'cuda' or like 'cuda:1', not {quoted(device)}.")
    if kind == "cuda" and int(number or 0) >= (count := torch.cuda.device_count()):
        raise InputError(f"device is {quoted(device)}, but torch sees {count} GPUs.")
    return "auto" if device == "cuda" else str(device)


def gpus_in(placement: str) -> list[torch.device]:
    """The GPUs that a model with this placement may be put on."""
    if placement == "auto":
        return [torch.device("cuda", number) for number in range(torch.cuda.device_count())]
    return [] if placement == "cpu" else [torch.device(placement)]


def gpus_of(model: Any) -> list[torch.device]:
    devices = {parameter.device for parameter in model.parameters()}
    return sorted((device for device in devices if device.type == "cuda"), key=str)


def hardware_of(model: Any) -> str:
    if names := [torch.cuda.get_device_name(gpu) for gpu in gpus_of(model)]:
        return ", ".join(f"{names.count(name)} x {name}" for name in dict.fromkeys(names))
    cpu = _cpu_fact("model name") or platform.processor() or platform.machine()
    return f"{cpu} ({model.device.type.upper()}, threads: {torch.get_num_threads()})"


def named_dtype(name: str) -> torch.dtype:
    for full, short in _DTYPES.items():
        if name in (full, short):
            return getattr(torch, full)
    raise InputError(f"dtype should be one of {listed(_DTYPES)}, not {quoted(name)}.")


def default_dtype(gpus: list[torch.device], parameters: int) -> torch.dtype:
    """The type in which these GPUs, or without any the CPU, run a model of this size well."""
    if gpus:
        return torch.float16 if _predates_ampere(gpus) else torch.bfloat16
    return torch.bfloat16 if parameters > _LARGE_MODEL and cpu_has_bfloat16() else torch.float32


def cpu_has_bfloat16() -> bool:
    """Whether the CPU multiplies bfloat16 itself. Only Linux tells, so elsewhere it is denied."""
    flags = _cpu_fact("flags") or _cpu_fact("Features")  # Of x86, and of Arm.
    return not {"avx512_bf16", "amx_bf16", "bf16"}.isdisjoint(flags.split())


def can_pack(dtype: torch.dtype) -> bool:
    """Whether oneDNN has fast products in this type on this CPU."""
    is_x86 = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    has_type = dtype == torch.float32 or (dtype == torch.bfloat16 and cpu_has_bfloat16())
    return is_x86 and has_type and torch.backends.mkldnn.is_available()


def unsuitable_dtype(gpus: list[torch.device], dtype: torch.dtype) -> list[str]:
    """A warning, if another type would be several times as fast here."""
    remedy = "under [generation]. Outputs that the study already has would then be generated again."
    if dtype == torch.bfloat16 and _predates_ampere(gpus):
        return [
            "This GPU has no fused attention in bfloat16, so a long prompt is slow and may run out "
            f'of memory. Set dtype = "float16" {remedy}'
        ]
    if dtype == torch.bfloat16 and not gpus and not cpu_has_bfloat16():
        return [
            "This CPU is not known to have bfloat16 instructions, without which bfloat16 is about "
            f'six times slower than float32. If memory allows, set dtype = "float32" {remedy}'
        ]
    return []


def slow_paths(gpus: list[torch.device], dtype: torch.dtype, has_experts: bool) -> list[str]:
    """A sentence on each way in which a model will run below its best on this hardware."""
    found = unsuitable_dtype(gpus, dtype)
    if gpus and (_predates_ampere(gpus) or dtype == torch.float32):
        found.append(
            "FlashAttention needs an Ampere GPU or later, and bfloat16 or float16. Steps attend by "
            "plain matrix products instead."
        )
    are_fused = all(_generation(gpu) in _FUSED_EXPERTS for gpu in gpus) and dtype == torch.bfloat16
    if gpus and has_experts and not are_fused:
        found.append(
            "torch fuses a mixture's experts only in bfloat16 on Hopper or datacentre Blackwell. "
            "Here a step of many rows waits for the GPU twice in every layer."
        )
    return found


def _generation(gpu: torch.device) -> int:
    return torch.cuda.get_device_capability(gpu)[0]


def _predates_ampere(gpus: list[torch.device]) -> bool:
    return any(_generation(gpu) < _AMPERE for gpu in gpus)


def _cpu_fact(name: str) -> str:
    """What Linux lists under this name for the CPU, or "" if nothing."""
    for line in _CPU_LISTING.read_text().splitlines() if _CPU_LISTING.exists() else []:
        key, _, fact = line.partition(":")
        if key.strip() == name:
            return fact.strip()
    return ""
