"""A device's memory: how much is free, when it has run out, and the sizes that suit it."""

import ctypes
import errno
import gc
import platform
from collections.abc import Iterator
from contextlib import contextmanager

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


def usable_bytes(device: torch.device, share: float) -> float:
    """The bytes that a cache may take now. `share` is this worker's fraction of a GPU."""
    if device.type != "cuda":
        return CPU_SHARE * psutil.virtual_memory().available
    free, total = torch.cuda.mem_get_info(device)
    ours = min(free + torch.cuda.memory_reserved(device), share * total)
    return GPU_SHARE * (ours - torch.cuda.memory_allocated(device))


def most_rows(device: torch.device) -> int:
    return CPU_ROWS if device.type == "cpu" else GPU_ROWS


def page_sizes(device: torch.device) -> tuple[int, int]:
    """The tokens in a page of one row, and in a page that rows share."""
    return CPU_PAGES if device.type == "cpu" else GPU_PAGES


def mlp_tokens(device: torch.device) -> int:
    return CPU_MLP_TOKENS if device.type == "cpu" else GPU_MLP_TOKENS
