"""Keep every hosted judge and function busy at once. Only the calling thread uses the store."""

import sys
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import islice
from queue import Empty, SimpleQueue

from judgekit.judges.budget import Hold
from judgekit.judges.hosted.asking import LostError, wait_after_loss
from judgekit.judges.pacing import CancelledError, Pacer
from judgekit.judges.records import Case, JudgeStoppedError, Reply
from judgekit.judges.stored_requests import Request
from judgekit.judges.work import Work

Ask = Callable[[Case, Hold], Reply]
ALONE_SECONDS, GRACE_SECONDS = 5.0, 20.0


class Lane:
    """A request keeps its place until its reply is stored, so a kill loses only those in flight."""

    def __init__(self, work: Work, ask: Ask, pacer: Pacer, concurrency: int) -> None:
        self.work, self.ask, self.pacer, self.concurrency = work, ask, pacer, concurrency
        self.flying: dict[Request, Hold] = {}
        self.started = 0
        self.finished: list[tuple[Request, Reply | BaseException]] = []
        self._alone_until = time.monotonic() + ALONE_SECONDS
        self._waiting = iter(work.pending)
        self._ahead: deque[Request] = deque()  # Those to send before the next that is waiting.
        self._losses = Counter[str]()

    def start_one(self, wake: SimpleQueue[None]) -> bool:
        """Send the next request if there is a place and money for it, and say whether there was."""
        work = self.work
        # The first request goes alone. It finds a bad key, and writes the rubric to the cache.
        # Under a limit on cost it also shows what the server charges for, so it is waited for.
        is_awaited = work.budget.limit is not None or time.monotonic() < self._alone_until
        is_first = not work.outcomes and is_awaited
        if work.stopped or len(self.flying) >= (1 if is_first else self.concurrency):
            return False
        if not self._ahead:
            self._ahead.extend(islice(self._waiting, 1))
        if not self._ahead:
            return False
        request = self._ahead[0]
        if refusal := work.refusal_of_length(request):
            work.record([(request, refusal)])
        elif hold := work.hold(request):
            case = work.verdicts.case(work.db, request.output, request.probe)
            threading.Thread(
                target=self._send, args=(request, case, hold, wake), daemon=True
            ).start()
            self.flying[request] = hold
        elif request.cut_at and work.budget.is_idle and (following := next(self._waiting, None)):
            self._ahead.appendleft(following)  # The money that is left may do for shorter replies.
            return True
        else:
            return False
        self._ahead.popleft()
        self.started += 1
        return True

    def store(self) -> None:
        arrived, replies = self.finished[:], []
        for request, result in arrived:
            reply = self._after_loss(request, result) if isinstance(result, LostError) else result
            if isinstance(reply, Reply):
                replies.append((request, reply))
        if replies:
            self.work.record(replies, self.flying)
        del self.finished[: len(arrived)]
        for request, _ in arrived:
            self.work.budget.release(self.flying.pop(request, Hold()).dollars)
        for request, reply in replies:
            if reply.outcome == "deferred":  # It goes first, or long replies would be left out.
                self._ahead.appendleft(request._replace(cut_at=reply.usage.output))
        for _, result in arrived:
            if isinstance(result, JudgeStoppedError):
                self.work.stop(result)
            elif not isinstance(result, Reply | CancelledError | LostError):
                raise result
        if self.work.stopped:
            self.pacer.cancelled.set()

    def _after_loss(self, request: Request, lost: LostError) -> Reply | None:
        """Count the most that a lost reply may have cost. Return its error, or send it again."""
        self.work.budget.unaccounted += self.flying[request].greatest
        self._losses[request.key] += 1
        losses, fault = self._losses[request.key], lost.fault
        if not fault.is_temporary or losses > self.work.verdicts.judge.retries:
            return fault.reply()
        self.pacer.hold(wait_after_loss(fault, losses))
        self._ahead.appendleft(request)
        return None

    def _send(self, request: Request, case: Case, hold: Hold, wake: SimpleQueue[None]) -> None:
        try:
            self.finished.append((request, self.ask(case, hold)))
        except BaseException as error:  # It is raised, or explained, in the calling thread.
            self.finished.append((request, error))
        wake.put(None)


def run_lanes(lanes: Sequence[Lane]) -> None:
    wake: SimpleQueue[None] = SimpleQueue()
    try:
        while True:
            for lane in lanes:
                lane.store()
            # Whichever judge is furthest behind goes first, so that they share a limit on cost.
            ready = list(lanes)
            while ready:
                lane = min(ready, key=lambda one: one.started)
                if not lane.start_one(wake):
                    ready.remove(lane)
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
