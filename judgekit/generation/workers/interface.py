"""What a worker is, and what stands in for a job or a result that has not come."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, runtime_checkable

OnProgress = Callable[[Counter[str]], None]  # Takes the units of each kind that were just done.
DoJob = Callable[[Any, OnProgress], Any]

NOT_YET: Any = object()  # Among the jobs: none is ready until another result has been taken.


class Turn(NamedTuple):
    """What a worker reports after working for a moment."""

    finished: dict[int, Any]  # Results, by the job's number.
    has_room: bool  # For one more job.


@runtime_checkable
class BatchingWorker(Protocol):
    """A worker that holds many jobs at once."""

    def turn(self, jobs: dict[int, Any], report: OnProgress) -> Turn:
        """Take on these jobs, if there are any, and work for a moment."""


LoadWorker = Callable[[], DoJob | BatchingWorker]


@dataclass(frozen=True)
class _OneByOne:
    """A plain function as a worker that finishes each job in the turn that brings it."""

    work: DoJob

    def turn(self, jobs: dict[int, Any], report: OnProgress) -> Turn:
        return Turn({number: self.work(job, report) for number, job in jobs.items()}, True)


def as_batching(loaded: DoJob | BatchingWorker) -> BatchingWorker:
    return loaded if isinstance(loaded, BatchingWorker) else _OneByOne(loaded)


@dataclass(frozen=True)
class Lost:
    """The result of a job whose worker died at every attempt."""

    attempts: int
    reason: str

    def __str__(self) -> str:
        times = "once" if self.attempts == 1 else f"{self.attempts} times"
        return f"The worker was lost {times}. {self.reason}"
