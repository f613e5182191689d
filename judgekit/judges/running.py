"""Send each judge's requests by its own route: threads, batches or local devices.

Hosted judges and functions all run at once, each in a `WorkerPool` of threads. Only the calling
thread uses the store.
"""

import sys
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import partial
from importlib import import_module
from itertools import islice
from queue import Empty, SimpleQueue
from typing import Any

from judgekit.config.judges import HOSTED, JudgeConfig
from judgekit.config.sections import ScaleConfig
from judgekit.errors import InputError, require_extra
from judgekit.generation.workers import Lost, run_jobs
from judgekit.judges import batches, hosted
from judgekit.judges.asking import Asker, CancelledError, LostError, Pacer, wait_after_loss
from judgekit.judges.cost import Hold
from judgekit.judges.function import Function, ask_function, find_function
from judgekit.judges.hosted import Api
from judgekit.judges.reading import ReplyReader
from judgekit.judges.records import Case, JudgeReply, JudgeStoppedError
from judgekit.judges.storage.requests import Request
from judgekit.judges.work import JudgeOptions, Work
from judgekit.progress import progress_bars
from judgekit.ratings import Scale

POLL_SECONDS = 30.0
HOSTED_CONCURRENCY = 8
ALONE_SECONDS = 5.0  # How long a judge's other requests wait for its first.
GRACE_SECONDS = 20.0  # How long an interrupted run waits for the next reply in flight.
_LOCAL_MODULES = {
    "transformers": "judgekit.judges.local.causal",
    "nli": "judgekit.judges.local.nli",
}

Ask = Callable[[Case, Hold], JudgeReply]


def send_requests(works: list[Work], options: JudgeOptions, scale: ScaleConfig) -> None:
    """Collect the batches that have ended, send what is pending, and wait if asked to."""
    with ExitStack() as stack:
        apis: dict[str, Api] = {}
        for work in works:
            judge = work.verdicts.judge
            has_batches = bool(work.in_batches)
            if judge.provider in HOSTED and (has_batches or len(work.pending)):
                with work.stopping():
                    apis[work.name] = api = hosted.connect(judge)
                    stack.callback(api.client.close)
                    batches.collect(work, api)
            if has_batches:  # What an expired batch never ran is pending again.
                work.pending = options.pending(work.db, work.verdicts)
        ready = [work for work in works if not work.stopped and len(work.pending)]
        _send(ready, apis, options, scale)
        if options.wait:
            _await_batches([work for work in works if work.name in apis], apis, options)


def _send(
    works: list[Work], apis: dict[str, Api], options: JudgeOptions, scale: ScaleConfig
) -> None:
    pools, local = [], []
    with progress_bars() as add_bar:
        for work in works:
            judge, pacer = work.verdicts.judge, Pacer(work.verdicts.judge)
            with work.stopping():
                if judge.provider in HOSTED and options.batch:
                    batches.submit(work, apis[work.name])
                    continue
                work.advance = add_bar(work.name, len(work.pending), partial(_tokens_of, work))
                if judge.provider in HOSTED:
                    ask = Asker(apis[work.name], pacer)
                    pools.append(
                        WorkerPool(work, ask, pacer, judge.concurrency or HOSTED_CONCURRENCY)
                    )
                elif judge.provider == "python":
                    function = options.functions.get(judge.name) or find_function(
                        judge.model, work.verdicts.folder, work.verdicts.local_path
                    )
                    paced = partial(_ask_in_turn, function, work.verdicts.reader, pacer)
                    pools.append(WorkerPool(work, paced, pacer, judge.concurrency or 1))
                else:
                    local.append(work)
        run_pools(pools)
        for work in local:  # One at a time, since each may need all of a device's memory.
            run_local(work, scale)


def _tokens_of(work: Work) -> int:
    return work.input_tokens + work.output_tokens


def _ask_in_turn(
    function: Function, reader: ReplyReader, pacer: Pacer, case: Case, _: Hold
) -> JudgeReply:
    pacer.wait_turn(0)
    return ask_function(function, reader, case)


def _await_batches(works: list[Work], apis: dict[str, Api], options: JudgeOptions) -> None:
    """Collect batches until none is open, and submit what was held back as room comes free."""
    while True:
        for work in works:
            with work.stopping():
                if not work.stopped:
                    batches.collect(work, apis[work.name])
        for work in works:
            with work.stopping():
                if options.batch and _has_more_to_submit(work):
                    _submit_more(work, apis[work.name], options)
                while options.batch and work.waits_for_room and _has_more_to_submit(work):
                    _submit_more(work, apis[work.name], options)
        if not any(work.in_batches and not work.stopped for work in works):
            return
        time.sleep(POLL_SECONDS)


def _has_more_to_submit(work: Work) -> bool:
    """Whether requests were held back, and the batches that took their room or money have ended."""
    was_held_back = work.waits_for_room or work.out_of_budget or work.deferred
    return bool(was_held_back) and not (work.stopped or work.in_batches)


def _submit_more(work: Work, api: Api, options: JudgeOptions) -> None:
    work.waits_for_room, work.out_of_budget, work.deferred = False, False, 0
    left = options.limit and max(options.limit - work.outcomes.total(), 0)
    work.pending = replace(options, limit=left, retry_failed=False).pending(work.db, work.verdicts)
    batches.submit(work, api)


class WorkerPool:
    """One judge's requests in flight, each in a thread of its own.

    A request keeps its place until its reply is stored, so a kill loses only those in flight.
    """

    def __init__(self, work: Work, ask: Ask, pacer: Pacer, concurrency: int) -> None:
        self.work, self.ask, self.pacer, self.concurrency = work, ask, pacer, concurrency
        self.in_flight: dict[Request, Hold] = {}
        self.started = 0
        self.finished: list[tuple[Request, JudgeReply | BaseException]] = []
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
        if work.stopped or len(self.in_flight) >= (1 if is_first else self.concurrency):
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
            self.in_flight[request] = hold
        elif request.cut_at and work.budget.is_idle and (following := next(self._waiting, None)):
            self._ahead.appendleft(following)  # The money that is left may do for shorter replies.
            return True
        else:
            return False
        self._ahead.popleft()
        self.started += 1
        return True

    def store(self) -> None:
        """Store the replies that have arrived, and free their places and their money."""
        arrived, replies = self.finished[:], []
        for request, result in arrived:
            reply = self._after_loss(request, result) if isinstance(result, LostError) else result
            if isinstance(reply, JudgeReply):
                replies.append((request, reply))
        if replies:
            self.work.record(replies, self.in_flight)
        del self.finished[: len(arrived)]
        for request, _ in arrived:
            self.work.budget.release(self.in_flight.pop(request, Hold()).dollars)
        for request, reply in replies:
            if reply.outcome == "deferred":  # It goes first, or long replies would be left out.
                self._ahead.appendleft(request._replace(cut_at=reply.usage.output))
        for _, result in arrived:
            if isinstance(result, JudgeStoppedError):
                self.work.stop(result)
            elif not isinstance(result, JudgeReply | CancelledError | LostError):
                raise result
        if self.work.stopped:
            self.pacer.cancelled.set()

    def _after_loss(self, request: Request, lost: LostError) -> JudgeReply | None:
        """Count the most that a lost reply may have cost. Return its error, or send it again."""
        self.work.budget.unaccounted += self.in_flight[request].greatest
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


def run_pools(pools: Sequence[WorkerPool]) -> None:
    """Keep every pool busy until none can send more. A thread that ends wakes the loop."""
    wake: SimpleQueue[None] = SimpleQueue()
    try:
        while True:
            for pool in pools:
                pool.store()
            # Whichever judge is furthest behind goes first, so that they share a limit on cost.
            ready = list(pools)
            while ready:
                pool = min(ready, key=lambda one: one.started)
                if not pool.start_one(wake):
                    ready.remove(pool)
            if not any(pool.in_flight for pool in pools):
                return
            with suppress(Empty):
                wake.get(timeout=1)
    except BaseException:
        print("Storing the replies in flight. Ctrl-C again gives them up.", file=sys.stderr)
        _store_those_in_flight(pools, wake)
        raise


def _store_those_in_flight(pools: Sequence[WorkerPool], wake: SimpleQueue[None]) -> None:
    """Wait for the requests that were already sent, since they are paid for either way."""
    for pool in pools:
        pool.pacer.cancelled.set()
    while True:
        for pool in pools:
            pool.store()
        if not any(pool.in_flight for pool in pools):
            return
        try:
            wake.get(timeout=GRACE_SECONDS)
        except Empty:
            return


def run_local(work: Work, scale: ScaleConfig) -> None:
    """Run a judge that is a model on our own devices."""
    verdicts, judge = work.verdicts, work.verdicts.judge
    if verdicts.local_path:
        judge = judge.model_copy(update={"model": str(verdicts.local_path)})
    if judge.device:
        scale = ScaleConfig(workers=1, gpus_per_worker=0)
    jobs = ((one, verdicts.case(work.db, one.output, one.probe)) for one in work.pending)
    work.advance(0, "loading the model, then judging the first output")
    try:
        require_extra("generate", f"The provider {judge.provider}")
        with closing(run_jobs(partial(_load, judge, verdicts.scale), jobs, scale)) as results:
            for (request, _), reply in results:
                reply = JudgeReply("error", str(reply)) if isinstance(reply, Lost) else reply
                work.record([(request, reply)])
                if work.stopped:
                    return
    except (JudgeStoppedError, InputError) as error:
        work.stop(error)


def _load(judge: JudgeConfig, scale: Scale) -> Callable[[tuple[Request, Case], Any], JudgeReply]:
    """Load the model in a worker, and return the function that answers its jobs."""
    ask = import_module(_LOCAL_MODULES[judge.provider]).load(judge, scale)
    return lambda job, report: ask(job[1])
