"""A device's memory: how much is free, when it has run out, and the sizes that suit it."""

import ctypes
import errno
import gc
import math
import platform
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath

import psutil
import torch

# Each worker sees only its own GPUs, so more visible ones would only make more workers.
MORE_MEMORY = "use a smaller model, or raise gpus_per_worker under [scale], with `device` unset"

# The rest of a GPU is for spare pages and a step's own tensors. A CPU's memory is shared with
# other programs, and Linux ends a process that takes too much, with no error that could be caught.
GPU_SHARE, CPU_SHARE = 0.8, 0.25
# More rows than these no longer make a token cheaper.
GPU_ROWS, CPU_ROWS = 512, 48
# The tokens in a page of a row's own, and in a shared page. A CPU pays for a page's empty end,
# and a GPU for the number of pages.
GPU_PAGES, CPU_PAGES = (256, 1024), (64, 64)
GPU_MLP_TOKENS, CPU_MLP_TOKENS = 8192, 512  # A prefill passes the MLP in parts of this size.
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # Options of mallopt.
# What torch may hold of a GPU without using it: this many bytes, or this share of what it uses.
_IDLE_BYTES, _IDLE_SHARE = 2**29, 1 / 16

_OWN_CGROUPS, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# By the controller's name, for versions 2 and 1: the files of the limit and of the usage, and
# memory.stat's names for cached files and for the mapped ones among them.
_CGROUP_NAMES = {
    "": ("memory.max", "memory.current", "file", "file_mapped"),
    "memory": (
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        "total_cache",
        "total_mapped_file",
    ),
}


def is_out_of_memory(error: BaseException) -> bool:
    """Whether memory ran out. The CPU's allocator says so with a plain RuntimeError."""
    if isinstance(error, OSError):
        return error.errno == errno.ENOMEM
    signs = ("out of memory", "can't allocate memory", "not enough memory", "alloc_failed")
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or (
        isinstance(error, RuntimeError) and any(sign in str(error).lower() for sign in signs)
    )


def release() -> None:
    """Give back what only reference cycles and torch's cache still hold."""
    gc.collect()
    torch.cuda.empty_cache()


@contextmanager
def off_the_heap() -> Iterator[None]:
    """Have glibc map large tensors separately, as a long prefill would fragment its heap."""
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    set_option = ctypes.CDLL(None).mallopt
    set_option(_MMAP_THRESHOLD, 4 << 20)
    try:
        yield
    finally:  # Where glibc's own adjustment, which this has ended, would have put them.
        set_option(_MMAP_THRESHOLD, 32 << 20)
        set_option(_TRIM_THRESHOLD, 64 << 20)


def trim_heap() -> None:
    """Have glibc give freed memory back. It would keep what other threads had allocated."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def usable_bytes(device: torch.device, share: float) -> float:
    """The bytes that a cache may take now. `share` is this worker's fraction of a GPU."""
    if device.type != "cuda":
        return CPU_SHARE * min(psutil.virtual_memory().available, _left_in_cgroups())
    return GPU_SHARE * (hold_to_share(device, share) - torch.cuda.memory_allocated(device))


def hold_to_share(gpu: torch.device, share: float) -> float:
    """Limit torch to this worker's share of the GPU, and to what is free. Returns the limit.

    At the limit, torch frees what it holds idle and then reports a lack of memory, from which the
    batch recovers. Without one it would take another worker's share, and under Windows spill into
    system memory.
    """
    free, total = torch.cuda.mem_get_info(gpu)
    limit = min(free + torch.cuda.memory_reserved(gpu), share * total)
    torch.cuda.set_per_process_memory_fraction(limit / total, gpu)
    return limit


def release_idle(gpu: torch.device) -> None:
    """Give back the blocks that torch holds idle, once they are many.

    A tensor that grows leaves behind a block that is too small for the next, so they would pile up.
    """
    used = torch.cuda.memory_allocated(gpu)
    if torch.cuda.memory_reserved(gpu) - used > max(_IDLE_BYTES, _IDLE_SHARE * used):
        torch.cuda.empty_cache()


def _left_in_cgroups() -> float:
    """The bytes that Slurm, a container or systemd still allows, or infinity without a limit."""
    left = math.inf
    for line in _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else []:
        _, controller, path = line.split(":", 2)
        if controller not in _CGROUP_NAMES:
            continue
        own = PurePosixPath(path.lstrip("/"))
        for group in (own, *own.parents):  # A job's limit is on a group above its step's.
            with suppress(OSError, ValueError):  # The group is hidden, or its limit is "max".
                folder = _CGROUPS / controller / group
                left = min(left, _left_in(folder, *_CGROUP_NAMES[controller]))
    return left


def _left_in(group: Path, limit: str, usage: str, cached: str, mapped: str) -> int:
    """The kernel drops cached files to make room, but mapped ones may be the model's weights."""
    left = int((group / limit).read_text()) - int((group / usage).read_text())
    counts = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
    return max(0, left + int(counts.get(cached, 0)) - int(counts.get(mapped, 0)))


def most_rows(device: torch.device) -> int:
    return CPU_ROWS if device.type == "cpu" else GPU_ROWS


def page_sizes(device: torch.device) -> tuple[int, int]:
    """The tokens in a page of one row, and in a page that rows share."""
    return CPU_PAGES if device.type == "cpu" else GPU_PAGES


def mlp_tokens(device: torch.device) -> int:
    return CPU_MLP_TOKENS if device.type == "cpu" else GPU_MLP_TOKENS
