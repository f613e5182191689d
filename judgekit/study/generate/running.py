"""Run the jobs of a plan, and store each result as it comes."""

import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from judgekit.config.scale import ScaleConfig
from judgekit.errors import InputError, require_extra
from judgekit.generation.names import build_method
from judgekit.generation.records import TooLongError, WrongProtocolError
from judgekit.progress import Advance, progress_bars
from judgekit.report.wording import plural
from judgekit.store.database import Database
from judgekit.store.engine_rows import Record
from judgekit.study.generate.conditions import Weights
from judgekit.study.generate.planning import Plan
from judgekit.study.generate.recording import record_of
from judgekit.study.generate.scheduling import Order, Scheduler
from judgekit.study.generate.setup import Setup
from judgekit.study.generate.worker import Result, Worker
from judgekit.workers import run_jobs

MAX_FAILURES_IN_A_ROW = 10


class Run:
    def __init__(self, setup: Setup, db: Database, plan: Plan, keep: Callable[[Record], None]):
        self.setup, self.db, self.plan, self.keep = setup, db, plan, keep
        self.scheduler = Scheduler(setup, db, plan.todo)
        self._failures: list[str] = []
        self._in_a_row = self._tokens = 0
        self._start = time.monotonic()
        self._bars: dict[str, Advance] = {}

    def finish(self, scale: ScaleConfig, folder: Path) -> None:
        require_extra("generate", "Generating outputs")
        for condition in self.setup.conditions:
            build_method(condition.spec)
        totals = {
            "Traces": sum(map(self.scheduler.lacks_trace, self.plan.todo)),
            "Outputs": self.plan.missing,
        }
        with progress_bars() as add_bar:
            self._bars = {title: add_bar(title, total) for title, total in totals.items() if total}
            for weights in self.setup.all_weights:
                self._rounds(weights, scale, folder)
        if self.scheduler.unfinished:
            raise self._unfinished()

    def _rounds(self, weights: Weights, scale: ScaleConfig, folder: Path) -> None:
        """On many workers, a job may become ready only after its round has sent the last one."""
        revision, dtype = self.setup.pinned(weights)
        worker = Worker(
            weights.source,
            self.setup.decoding,
            revision=None if weights.is_folder else revision,
            dtype=dtype,
            device=self.setup.config.device,
            thinks=self.setup.config.thinks,
        )
        if self.setup.config.device and not (scale.address or scale.workers):
            scale = scale.model_copy(update={"workers": 1, "gpus_per_worker": 0})
        had_work = True
        while had_work:
            had_work, jobs = False, self.scheduler.jobs(weights)
            with closing(run_jobs(worker.load, jobs, scale, self._count, folder)) as results:
                for job, result in results:
                    had_work = True
                    self._take(self.scheduler.orders.pop(job.number), result)

    def _take(self, order: Order, result: object) -> None:
        if isinstance(result, Result):
            self.keep(record_of(self.setup, self.db, order, result))
            self.scheduler.unfinished.difference_update(order.items)
            self._in_a_row = 0
            if order.job.stage == "traces":
                self._bars["Traces"](len(order.units), "")
            self._bars["Outputs"](len(order.items), self._speed())
        elif isinstance(result, WrongProtocolError):
            raise result
        elif isinstance(result, InputError) and len(order.units) > 1:
            self.scheduler.retry_alone(order.units)
        else:
            subject = order.units[0] if order.units else "the calibration of heads"
            self._failures.append(f"The first failure was at {subject}: {result}")
            # Questions that are too long come first in every rerun, and would end it each time.
            self._in_a_row += not isinstance(result, TooLongError)
            if self._in_a_row >= MAX_FAILURES_IN_A_ROW:
                raise self._unfinished()

    def _count(self, tokens: int) -> None:
        if not self._tokens:  # The time that the model took to load is no part of its speed.
            self._start = time.monotonic()
        self._tokens += tokens
        self._bars["Outputs"](0, self._speed())

    def _speed(self) -> str:
        seconds = time.monotonic() - self._start
        return f"{self._tokens / seconds:,.1f} tokens/s" if seconds > 1 else ""

    def _unfinished(self) -> InputError:
        left = len(self.scheduler.unfinished)
        return InputError(
            f"{plural(left, 'output')} of {self.plan.missing:,} could not be generated. "
            f"{self._failures[0]} What was finished is kept, and the next run does only the rest."
        )
