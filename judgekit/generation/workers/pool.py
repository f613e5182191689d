"""Ray's actors, and the pool that keeps them busy and replaces those that die."""

from __future__ import annotations

import math
import os
import sys
import time
import traceback
import warnings
from collections import Counter, deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import ray
from ray import cloudpickle
from ray.exceptions import RayError, RayTaskError

from judgekit.errors import InputError, InputWarning, warn
from judgekit.generation.workers.allocation import Allocation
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

REPORT_SECONDS = 0.5
_LOADING_SECONDS = 30  # For so long, the first worker leaves jobs to those that are still loading.


class WorkerError(Exception):
    """Holds a worker's traceback, as the cause of the exception that it raised."""


class ActorReply(NamedTuple):
    """An actor's result or exception, with its warnings and its units of progress.

    We pickle it ourselves, because Ray would wrap an exception in a class of its own, and would
    make arrays read-only.
    """

    value: bytes
    trace: str | None  # Set if the value is an exception.
    warnings: list[str]
    units: Counter[str]

    def unpack(self) -> Any:
        """Repeat the actor's warnings here, and return its value or raise its exception."""
        warn(self.warnings)
        value = cloudpickle.loads(self.value)
        if self.trace:
            raise value from WorkerError(f"\n{self.trace}")
        return value


class WorkerActor:
    """Holds one loaded worker in a process of Ray's."""

    work: BatchingWorker

    def __init__(self, folder: Path | None, threads: str, progress: Any) -> None:
        os.environ["OMP_NUM_THREADS"] = threads  # Before `load` imports torch.
        if folder:
            sys.path.append(str(folder))
        self.progress, self.units = progress, Counter[str]()

    def placed(self) -> None:
        """Returns once the cluster has found room for this worker."""

    def load(self, load: bytes) -> ActorReply:
        return self._reply(lambda: setattr(self, "work", as_batching(cloudpickle.loads(load)())))

    def turn(self, number: int | None, jobs: bytes) -> ActorReply:
        """Work for a moment. Progress counts under `number`, which is the new job's, if any."""
        self.units, sent = Counter(), time.monotonic()

        def report(units: Counter[str]) -> None:
            nonlocal sent
            self.units += units
            if self.progress and number is not None and time.monotonic() - sent > REPORT_SECONDS:
                sent = time.monotonic()
                self.progress.put.remote(number, self.units)

        return self._reply(lambda: self.work.turn(cloudpickle.loads(jobs), report))

    def _reply(self, call: Callable[[], Any]) -> ActorReply:
        with warnings.catch_warnings(record=True) as caught:
            try:
                value, trace = cloudpickle.dumps(call()), None
            except Exception as error:
                value, trace = _pickled(error), traceback.format_exc()
        ours = [str(each.message) for each in caught if each.category is InputWarning]
        return ActorReply(value, trace, ours, self.units)


class ProgressActor:
    """Holds the progress of running jobs, since a busy worker cannot be asked."""

    def __init__(self) -> None:
        self.units: dict[int, Counter[str]] = {}

    def put(self, number: int, units: Counter[str]) -> None:
        self.units[number] = units

    def take(self) -> dict[int, Counter[str]]:
        taken, self.units = self.units, {}
        return taken


def _pickled(error: Exception) -> bytes:
    try:
        cloudpickle.loads(pickled := cloudpickle.dumps(error))
    except Exception:  # Some exceptions hold a lock, or cannot be built from their `args`.
        return cloudpickle.dumps(RuntimeError(f"{type(error).__name__}: {error}"))
    return pickled


@dataclass
class PendingJob:
    """A job without a result yet, and what has happened to it so far."""

    number: int
    job: Any
    attempts: int = 0  # Those that killed a worker which held no other job.
    most_jobs: float = math.inf  # The most jobs that its worker may hold.
    units: Counter[str] = field(default_factory=Counter)  # The progress passed on so far.


@dataclass(eq=False)
class WorkerSlot:
    """A worker, and what we are waiting for it to do."""

    actor: Any
    failed_starts: int
    stage: Literal["placing", "loading", "working"] = "placing"
    jobs: dict[int, PendingJob] = field(default_factory=dict)
    newest: PendingJob | None = None  # What this turn brought.
    has_room: bool = True

    def accepts(self, pending: PendingJob) -> bool:
        most = min(each.most_jobs for each in (pending, *self.jobs.values()))
        return not self.jobs or (self.has_room and len(self.jobs) < most)


class ActorPool:
    """Hands jobs to actors, and gives those of an actor that dies to the others."""

    def __init__(
        self,
        load: LoadWorker,
        scale: ScaleConfig,
        allocation: Allocation,
        on_progress: OnProgress | None,
        folder: Path | None,
    ) -> None:
        self.load, self.scale, self.allocation = cloudpickle.dumps(load), scale, allocation
        self.on_progress, self.folder = on_progress, folder
        self.waiting: deque[PendingJob] = deque()
        self.unfinished: dict[int, PendingJob] = {}
        self.busy: dict[Any, WorkerSlot] = {}
        self.idle: list[WorkerSlot] = []
        self.actors: list[Any] = []
        self.progress: Any = None
        self.progress_asked: Any = None
        self.last_asked = self.last_placed = time.monotonic()
        self.first_loaded = math.inf
        self.numbers, self.started = count(), 0

    def run(self, jobs: Iterator[Any]) -> Iterator[tuple[Any, Any]]:
        """Yield each job with its result, and kill the actors at the end."""
        try:
            if self.on_progress:
                self.progress = self._actor(ProgressActor, num_cpus=0, max_restarts=-1)
            self._take(jobs)
            while self.unfinished:
                ready, _ = ray.wait(list(self.busy), timeout=REPORT_SECONDS)
                finished = self._handle_reply(ready[0]) if ready else []
                try:  # Workers get their next job before the caller takes its time over these.
                    self._take(jobs)
                except Exception:
                    yield from finished
                    raise
                yield from finished
                if finished:  # They may have made more jobs ready.
                    self._take(jobs)
                self._pass_on_progress()
                self._check_timeout()
        finally:
            if ray.is_initialized():  # At exit Ray may go first, and `kill` would start another.
                for actor in self.actors:
                    ray.kill(actor)

    def _take(self, jobs: Iterator[Any]) -> None:
        """Read as many jobs as there are free workers, start workers, and hand the jobs out."""
        occupied = sum(bool(slot.jobs) for slot in self.busy.values())
        occupied += sum(bool(slot.jobs) and not slot.has_room for slot in self.idle)
        while len(self.waiting) < self.allocation.workers - occupied:
            if (job := next(jobs, NOT_YET)) is NOT_YET:
                break
            self.waiting.append(pending := PendingJob(next(self.numbers), job))
            self.unfinished[pending.number] = pending
        while self.started < min(self.allocation.workers, len(self.unfinished)):
            self.started += 1
            self._start_worker(failed_starts=0)
        for slot in sorted(self.idle, key=lambda slot: len(slot.jobs)):
            self._hand_out(slot)

    def _hand_out(self, slot: WorkerSlot) -> None:
        """Give an idle worker its next turn, with a new job if it can take one."""
        is_early = time.monotonic() < self.first_loaded + _LOADING_SECONDS
        others_load = is_early and any(each.stage == "loading" for each in self.busy.values())
        number, new, slot.newest = None, {}, None
        if self.waiting and slot.accepts(self.waiting[0]) and not (slot.jobs and others_load):
            slot.newest = pending = self.waiting.popleft()
            number, new = pending.number, {pending.number: pending.job}
            slot.jobs[number] = pending
        if slot.jobs:
            slot.stage = "working"
            self.idle.remove(slot)
            self.busy[slot.actor.turn.remote(number, cloudpickle.dumps(new))] = slot

    def _actor(self, kind: type, *arguments: Any, **options: Any) -> Any:
        self.actors.append(ray.remote(kind).options(**options).remote(*arguments))
        return self.actors[-1]

    def _start_worker(self, failed_starts: int) -> None:
        threads = os.environ.get("OMP_NUM_THREADS", str(self.allocation.threads))
        actor = self._actor(
            WorkerActor,
            self.folder,
            threads,
            self.progress,
            num_cpus=1,
            num_gpus=self.allocation.gpus,
            scheduling_strategy="DEFAULT" if self.allocation.gpus else "SPREAD",
        )
        self.busy[actor.placed.remote()] = WorkerSlot(actor, failed_starts)
        self.last_placed = time.monotonic()

    def _handle_reply(self, reference: Any) -> list[tuple[Any, Any]]:
        """Act on a finished call to an actor. Returns the jobs that it ended, with results."""
        slot = self.busy.pop(reference)
        try:
            reply = ray.get(reference)
        except RayTaskError:
            raise
        except RayError as error:
            return self._replace(slot, _reason(error))
        if slot.stage == "placing":
            slot.stage = "loading"
            self.busy[slot.actor.load.remote(self.load)] = slot
            return []
        turn = reply.unpack()
        self.idle.append(slot)
        if slot.stage == "loading":
            self.first_loaded = min(self.first_loaded, time.monotonic())
            return []
        self._advance(slot.newest or PendingJob(-1, None), reply.units)
        slot.has_room = turn.has_room
        for number in turn.finished:
            del slot.jobs[number]
        return [(self.unfinished.pop(n).job, result) for n, result in turn.finished.items()]

    def _replace(self, slot: WorkerSlot, reason: str) -> list[tuple[Any, Any]]:
        """Replace a dead worker, and queue its jobs again. Returns a job that is given up."""
        ray.kill(slot.actor)  # It may only be out of reach, and still hold its GPUs.
        self.actors.remove(slot.actor)
        if not (jobs := list(slot.jobs.values())):
            if slot.failed_starts < self.scale.retries:
                self._start_worker(slot.failed_starts + 1)
            elif not self.busy and not self.idle:
                raise InputError(
                    "Every worker died before it had loaded the model. Check that the model fits "
                    f"in memory, and that each machine has the same judgekit. {reason}"
                )
            return []
        self._start_worker(failed_starts=0)
        # Any of several jobs may be to blame. Halving the jobs on a worker finds which.
        for pending in jobs:
            pending.most_jobs = (len(jobs) + 1) // 2
            pending.attempts += len(jobs) == 1
        if len(jobs) == 1 and jobs[0].attempts > self.scale.retries:
            return [(self.unfinished.pop(jobs[0].number).job, Lost(jobs[0].attempts, reason))]
        self.waiting.extendleft(reversed(jobs))
        return []

    def _pass_on_progress(self) -> None:
        """Fetch progress without waiting, since its actor's machine may have been lost."""
        if self.progress_asked and ray.wait([self.progress_asked], timeout=0)[0]:
            with suppress(RayError):
                for number, units in ray.get(self.progress_asked).items():
                    if number in self.unfinished:
                        self._advance(self.unfinished[number], units)
            self.progress_asked = None
        if self.progress and not self.progress_asked and time.monotonic() > self.last_asked + 0.25:
            self.progress_asked, self.last_asked = self.progress.take.remote(), time.monotonic()

    def _advance(self, pending: PendingJob, units: Counter[str]) -> None:
        if self.on_progress and (new := units - pending.units):
            self.on_progress(new)
            pending.units += new

    def _check_timeout(self) -> None:
        """Stop if the cluster has had no room for any worker for `timeout` seconds."""
        if self.idle or any(slot.stage != "placing" for slot in self.busy.values()):
            self.last_placed = time.monotonic()
        elif (
            self.unfinished
            and time.monotonic() - self.last_placed > self.scale.timeout
            and not ray.wait(list(self.busy), timeout=0)[0]
        ):
            raise InputError(
                f"For {self.scale.timeout:g} s, Ray has had no room for a worker with one CPU and "
                f"{self.allocation.gpus:g} GPU(s). Its machines are lost or in use. Run this again "
                "when one is free, or raise `timeout` under [scale]."
            )


def _reason(error: RayError) -> str:
    """Ray's own account, without its lines of ids."""
    lines = [line for line in str(error).splitlines() if line and not line.startswith("\t")]
    return f"Ray says: {' '.join(lines)[:600]}"
