"""Keep every hosted judge and function busy at once. Only the calling thread uses the store."""

import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue

from judgekit.judges.pacing import CancelledError, Pacer
from judgekit.judges.records import Case, JudgeStoppedError, Reply
from judgekit.store.requests import Request
from judgekit.study.judge.work import Work

Ask = Callable[[Case], Reply]
ALONE_SECONDS, GRACE_SECONDS = 5.0, 20.0


class Lane:
    """A request keeps its place until its reply is stored, so a kill loses only those in flight."""

    def __init__(self, work: Work, ask: Ask, pacer: Pacer, concurrency: int) -> None:
        self.work, self.ask, self.pacer, self.concurrency = work, ask, pacer, concurrency
        self.flying: dict[Request, float] = {}  # With the dollars held for each.
        self.finished: list[tuple[Request, Reply | BaseException]] = []
        self._alone_until = time.monotonic() + ALONE_SECONDS
        self._waiting = iter(work.pending)
        self._next = next(self._waiting, None)

    def fill(self, wake: SimpleQueue[None]) -> None:
        work = self.work
        # The first request goes alone. It finds a bad key, and writes the rubric to the cache.
        # Under a limit on cost it also shows how long the model thinks, so it is waited for.
        is_awaited = work.budget.limit is not None or time.monotonic() < self._alone_until
        is_first = not work.outcomes and is_awaited
        places = 1 if is_first else self.concurrency
        while self._next and len(self.flying) < places and not work.stopped:
            request = self._next
            if refusal := work.refusal_of_length(request):
                work.record([(request, refusal)])
            else:
                dollars = work.greatest_cost(request)
                work.out_of_budget = not work.budget.hold(dollars)
                if work.out_of_budget:
                    return
                case = work.verdicts.case(work.db, request.output, request.probe)
                threading.Thread(target=self._send, args=(request, case, wake), daemon=True).start()
                self.flying[request] = dollars
            self._next = next(self._waiting, None)

    def store(self) -> None:
        arrived = self.finished[:]
        if replies := [(request, reply) for request, reply in arrived if isinstance(reply, Reply)]:
            self.work.record(replies)
        del self.finished[: len(arrived)]
        for request, _ in arrived:
            self.work.budget.committed -= self.flying.pop(request, 0)
        for _, result in arrived:
            if isinstance(result, JudgeStoppedError):
                self.work.stop(result)
            elif not isinstance(result, Reply | CancelledError):
                raise result
        if self.work.stopped:
            self.pacer.cancelled.set()

    def _send(self, request: Request, case: Case, wake: SimpleQueue[None]) -> None:
        try:
            self.finished.append((request, self.ask(case)))
        except BaseException as error:  # It is raised, or explained, in the calling thread.
            self.finished.append((request, error))
        wake.put(None)


def run_lanes(lanes: Sequence[Lane]) -> None:
    wake: SimpleQueue[None] = SimpleQueue()
    try:
        while True:
            for lane in lanes:
                lane.store()
            for lane in lanes:
                lane.fill(wake)
            if not any(lane.flying for lane in lanes):
                return
            with suppress(Empty):
                wake.get(timeout=1)
    except BaseException:
        print("Storing the replies in flight. Ctrl-C again gives them up.", file=sys.stderr)
        _land(lanes, wake)
        raise


def _land(lanes: Sequence[Lane], wake: SimpleQueue[None]) -> None:
    """Requests in flight are paid for, whether or not we wait for them."""
    for lane in lanes:
        lane.pacer.cancelled.set()
    while True:
        for lane in lanes:
            lane.store()
        if not any(lane.flying for lane in lanes):
            return
        try:
            wake.get(timeout=GRACE_SECONDS)
        except Empty:
            return
