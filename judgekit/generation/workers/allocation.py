"""How many workers there are, and the GPUs and threads that each one gets."""

from __future__ import annotations

import os
from importlib.util import find_spec
from typing import TYPE_CHECKING, NamedTuple

from judgekit.errors import InputError

if TYPE_CHECKING:  # Each worker imports this module, and the config would bring pandas.
    from judgekit.config.sections import ScaleConfig


class Machine(NamedTuple):
    cpus: int
    gpus: int


class Allocation(NamedTuple):
    workers: int
    gpus: float  # For each worker.
    threads: int


def local_allocation(scale: ScaleConfig) -> Allocation:
    """Allocate the workers of [scale] on this machine."""
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    gpus = 0 if scale.gpus_per_worker == 0 else visible_gpus()
    # Here workers may share a core, if there are to be more of them than cores.
    wanted = scale.workers or _workers_on_gpus(gpus, scale.gpus_per_worker or 1)
    return allocate([Machine(max(cpus or 1, wanted), gpus)], scale, "this machine")


def visible_gpus() -> int:
    if not find_spec("torch"):
        return 0
    import torch

    return torch.cuda.device_count()


def allocate(machines: list[Machine], scale: ScaleConfig, place: str) -> Allocation:
    """Allocate workers on these machines. Each takes one CPU, and its GPUs from one machine.

    >>> from judgekit.config.sections import ScaleConfig
    >>> allocate([Machine(32, 8), Machine(32, 3)], ScaleConfig(gpus_per_worker=2), "")
    Allocation(workers=5, gpus=2.0, threads=8)
    """
    gpus = scale.gpus_per_worker
    if gpus is None:
        gpus = 1 if any(machine.gpus for machine in machines) else 0
    rooms = [min(cpus, _workers_on_gpus(has, gpus)) if gpus else cpus for cpus, has in machines]
    usable = [machine for machine, room in zip(machines, rooms, strict=True) if room]
    workers = scale.workers or (sum(rooms) if gpus else len(usable))
    if not 0 < workers <= sum(rooms):
        has = "; ".join(f"{m.cpus} CPUs and {m.gpus} GPUs" for m in dict.fromkeys(machines))
        raise InputError(
            f"[scale] asks for {workers or 1} worker(s) with one CPU and {gpus:g} GPU(s) each, but "
            f"{place} has room for {sum(rooms)} ({len(machines)} machine(s), with {has}). "
            "Lower `workers` or `gpus_per_worker`."
        )
    most_on_one = -(-workers // len(usable)) if not gpus else min(workers, max(rooms))
    return Allocation(workers, gpus, max(1, min(m.cpus for m in usable) // most_on_one))


def _workers_on_gpus(gpus: int, each: float) -> int:
    return int(gpus // each) if each >= 1 else gpus * int(1 / each)
