"""Run jobs on a model: in this process, or on many devices through Ray.

Generation and the local judges both use this, so it knows nothing of what a job is.

    interface   What a worker is, and the stand-ins for a job or a result that has not come
    allocation  How many workers there are, and the GPUs and threads of each
    connection  Starts a private Ray, or joins a cluster
    pool        Keeps Ray's actors busy, and replaces those that die

Ray is imported only for more than one worker, or for a cluster.
"""

from __future__ import annotations

import sys
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from judgekit.errors import require_extra
from judgekit.generation.workers.allocation import local_allocation
from judgekit.generation.workers.interface import (
    NOT_YET,
    BatchingWorker,
    LoadWorker,
    Lost,
    OnProgress,
    as_batching,
)

if TYPE_CHECKING:  # Each worker imports this module, and the config would bring pandas.
    from judgekit.config.sections import ScaleConfig

__all__ = ["NOT_YET", "Lost", "run_jobs"]


AnyJob = TypeVar("AnyJob")


def run_jobs(
    load: LoadWorker,
    jobs: Iterable[AnyJob],
    scale: ScaleConfig,
    on_progress: OnProgress | None = None,
    folder: Path | None = None,
) -> Generator[tuple[AnyJob, Any], None, None]:
    """Yield each job once with its result, or with `Lost`, in the order that they finish.

    An exception in a worker ends the run and is raised here. Closing the generator ends the
    workers, and one run must end before the next begins.

    Args:
        load: Each worker calls it once. It returns a function `work(job, report)`, or a
            `BatchingWorker`, which holds many jobs at once.
        jobs: Read in the calling thread, as workers come free. It may yield `NOT_YET`, which
            ends the run if no job is under way.
        scale: The study's [scale] table.
        on_progress: Gets, in the calling thread, what workers pass to `report`. A job that is
            done again does not count twice.
        folder: Workers can import the modules in it.

    >>> from judgekit.config.sections import ScaleConfig
    >>> list(run_jobs(lambda: lambda job, report: job * 2, [1, 2], ScaleConfig(workers=1)))
    [(1, 2), (2, 4)]
    """
    jobs = iter(jobs)
    if (first := next(jobs, NOT_YET)) is NOT_YET:
        return
    jobs = chain([first], jobs)
    folder = folder and Path(folder).resolve()
    allocation = None if scale.address else local_allocation(scale)
    with _importable(folder):
        if allocation and allocation.workers == 1:
            yield from _run_in_this_process(
                as_batching(load()), jobs, on_progress or (lambda units: None)
            )
            return
        require_extra("ray", "Running on a cluster, or on more than `[scale] workers = 1`,")
        from judgekit.generation.workers.connection import connected
        from judgekit.generation.workers.pool import ActorPool

        with connected(scale, allocation) as allocation:
            yield from ActorPool(load, scale, allocation, on_progress, folder).run(jobs)


def _run_in_this_process(
    worker: BatchingWorker, jobs: Iterator[AnyJob], report: OnProgress
) -> Iterator[tuple[AnyJob, Any]]:
    held: dict[int, AnyJob] = {}
    has_room = True
    for number in count():
        job = next(jobs, NOT_YET) if has_room or not held else NOT_YET
        new = {} if job is NOT_YET else {number: job}
        held |= new
        if not held:
            return
        finished, has_room = worker.turn(new, report)
        for done, result in finished.items():
            yield held.pop(done), result


@contextmanager
def _importable(folder: Path | None) -> Iterator[None]:
    if folder is None or str(folder) in sys.path:
        yield
        return
    sys.path.append(str(folder))  # Last, so that a user's `tokenizers.py` hides no library.
    try:
        yield
    finally:
        sys.path.remove(str(folder))
