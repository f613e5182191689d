"""Keep Ray's actors busy, one job each, and replace those that die."""

import os
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, Literal

import ray
from ray import cloudpickle
from ray.exceptions import RayError, RayTaskError

from judgekit.config.scale import ScaleConfig
from judgekit.errors import InputError
from judgekit.workers.actors import REPORT_SECONDS, Tally, Worker
from judgekit.workers.layout import Layout
from judgekit.workers.records import Load, Lost, Report


@dataclass
class Ticket:
    number: int
    job: Any
    attempts: int = 0
    units: int = 0  # The progress passed on so far.


@dataclass
class Slot:
    """A worker, and what we are waiting for it to do."""

    actor: Any
    failed_starts: int
    stage: Literal["placing", "loading", "working"] = "placing"
    ticket: Ticket | None = None


class Pool:
    def __init__(
        self,
        load: Load,
        scale: ScaleConfig,
        layout: Layout,
        on_progress: Report | None,
        folder: Path | None,
    ) -> None:
        self.load, self.scale, self.layout = cloudpickle.dumps(load), scale, layout
        self.on_progress, self.folder = on_progress, folder
        self.waiting: deque[Ticket] = deque()
        self.unfinished: dict[int, Ticket] = {}
        self.busy: dict[Any, Slot] = {}
        self.idle: list[Slot] = []
        self.actors: list[Any] = []
        self.tally: Any = None
        self.tallied: Any = None
        self.last_tallied = self.last_placed = time.monotonic()

    def run(self, jobs: Iterator[Any]) -> Iterator[tuple[Any, Any]]:
        tickets = (Ticket(number, job) for number, job in enumerate(jobs))
        try:
            if self.on_progress:
                self.tally = self._actor(Tally, num_cpus=0, max_restarts=-1)
            self._take(tickets)
            for _ in self.waiting:  # No more workers than jobs.
                self._start_worker(failed_starts=0)
            while self.unfinished:
                ready, _ = ray.wait(list(self.busy), timeout=REPORT_SECONDS)
                finished = self._step(ready[0]) if ready else None
                try:  # Workers get their next job before the caller takes its time over this one.
                    self._take(tickets)
                    self._hand_out()
                except Exception:
                    if finished:
                        yield finished
                    raise
                if finished:
                    yield finished
                self._pass_on_progress()
                self._check_room()
        finally:
            if ray.is_initialized():  # At exit Ray may go first, and `kill` would start another.
                for actor in self.actors:
                    ray.kill(actor)

    def _take(self, tickets: Iterator[Ticket]) -> None:
        for ticket in islice(tickets, self.layout.workers - len(self.unfinished)):
            self.unfinished[ticket.number] = ticket
            self.waiting.append(ticket)

    def _hand_out(self) -> None:
        while self.idle and self.waiting:
            slot, ticket = self.idle.pop(), self.waiting.popleft()
            slot.stage, slot.ticket = "working", ticket
            ticket.attempts += 1
            self.busy[slot.actor.run.remote(ticket.number, cloudpickle.dumps(ticket.job))] = slot

    def _actor(self, kind: type, *arguments: Any, **options: Any) -> Any:
        self.actors.append(ray.remote(kind).options(**options).remote(*arguments))
        return self.actors[-1]

    def _start_worker(self, failed_starts: int) -> None:
        threads = os.environ.get("OMP_NUM_THREADS", str(self.layout.threads))
        actor = self._actor(
            Worker,
            self.folder,
            threads,
            self.tally,
            num_cpus=1,
            num_gpus=self.layout.gpus,
            scheduling_strategy="DEFAULT" if self.layout.gpus else "SPREAD",
        )
        self.busy[actor.placed.remote()] = Slot(actor, failed_starts)
        self.last_placed = time.monotonic()

    def _step(self, reference: Any) -> tuple[Any, Any] | None:
        slot = self.busy.pop(reference)
        try:
            answer = ray.get(reference)
        except RayTaskError:
            raise
        except RayError as error:
            return self._replace(slot, _reason(error))
        if slot.stage == "placing":
            slot.stage = "loading"
            self.busy[slot.actor.load.remote(self.load)] = slot
            return None
        result = answer.opened()
        self.idle.append(slot)
        if slot.ticket is None:
            return None
        self._advance(slot.ticket, answer.units)
        return self.unfinished.pop(slot.ticket.number).job, result

    def _replace(self, slot: Slot, reason: str) -> tuple[Any, Lost] | None:
        ray.kill(slot.actor)  # It may only be out of reach, and still hold its GPUs.
        self.actors.remove(slot.actor)
        if (ticket := slot.ticket) is None:
            if slot.failed_starts < self.scale.retries:
                self._start_worker(slot.failed_starts + 1)
            elif not self.busy and not self.idle:
                raise InputError(
                    "Every worker died before it had loaded the model. Check that the model fits "
                    f"in memory, and that each machine has the same judgekit. {reason}"
                )
            return None
        self._start_worker(failed_starts=0)
        if ticket.attempts <= self.scale.retries:
            self.waiting.appendleft(ticket)
            return None
        return self.unfinished.pop(ticket.number).job, Lost(ticket.attempts, reason)

    def _pass_on_progress(self) -> None:
        """Never waits: the tally's machine may be the one that was lost."""
        if self.tallied and ray.wait([self.tallied], timeout=0)[0]:
            with suppress(RayError):
                for number, units in ray.get(self.tallied).items():
                    if number in self.unfinished:
                        self._advance(self.unfinished[number], units)
            self.tallied = None
        if self.tally and not self.tallied and time.monotonic() > self.last_tallied + 0.25:
            self.tallied, self.last_tallied = self.tally.take.remote(), time.monotonic()

    def _advance(self, ticket: Ticket, units: int) -> None:
        if self.on_progress and units > ticket.units:
            self.on_progress(units - ticket.units)
            ticket.units = units

    def _check_room(self) -> None:
        if self.idle or any(slot.stage != "placing" for slot in self.busy.values()):
            self.last_placed = time.monotonic()
        elif (
            self.unfinished
            and time.monotonic() - self.last_placed > self.scale.timeout
            and not ray.wait(list(self.busy), timeout=0)[0]
        ):
            raise InputError(
                f"For {self.scale.timeout:g} s, Ray has had no room for a worker with one CPU and "
                f"{self.layout.gpus:g} GPU(s). Its machines are lost or in use. Run this again "
                "when one is free, or raise `timeout` under [scale]."
            )


def _reason(error: RayError) -> str:
    """Ray's own account, without its lines of ids."""
    lines = [line for line in str(error).splitlines() if line and not line.startswith("\t")]
    return f"Ray says: {' '.join(lines)[:600]}"
