"""Decide which job can run next: traces come before answers, and those before perturbed runs."""

from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

from judgekit.grading.comparing import wrong_answer
from judgekit.store import generating as stored
from judgekit.store.database import Database
from judgekit.store.grades import stored_grade
from judgekit.study.generate.conditions import Weights
from judgekit.study.generate.perturbing import perturbed
from judgekit.study.generate.setup import Item, Setup
from judgekit.study.generate.stored_work import stored_trace, trace_text
from judgekit.study.generate.tasks import Unit
from judgekit.study.generate.worker import Job


class Order(NamedTuple):
    """A job, with what the coordinator needs to make sense of its result."""

    job: Job
    weights: Weights
    units: list[Unit]
    items: list[Item]
    injected: str = ""


class Scheduler:
    def __init__(self, setup: Setup, db: Database, todo: dict[Unit, list[Item]]) -> None:
        self.setup, self.db = setup, db
        self.unsent = {unit: list(items) for unit, items in todo.items()}
        self.unfinished = {item for items in todo.values() for item in items}
        self.orders: dict[int, Order] = {}
        self._numbers = count()
        self._traces_sent: set[Unit] = set()
        self._alone: set[Unit] = set()
        self._calibrations_sent: set[Weights] = set()

    def lacks_trace(self, unit: Unit) -> bool:
        is_needed = any(item.condition.continues_the_trace for item in self.unsent[unit])
        setup = self.setup
        return is_needed and not (setup.imported_trace(unit) or stored_trace(setup, self.db, unit))

    def retry_alone(self, units: list[Unit]) -> None:
        """One bad question fails the traces of its whole batch."""
        self._traces_sent.difference_update(units)
        self._alone.update(units)

    def jobs(self, weights: Weights) -> Iterator[Job]:
        """One round. It looks at the store as it goes, and leaves what is still not ready."""
        yield from self._calibration(weights)
        units, size = list(self.unsent), self.setup.config.batch_size
        waiting: list[Unit] = []
        for start in range(0, len(units), size):
            batch = units[start : start + size]
            if weights == self.setup.own:
                yield from self._traces(batch)
            waiting += batch
            for unit in waiting:
                yield from self._answers(unit, weights)
            # A unit that waits for long is left to the next round.
            waiting = [unit for unit in waiting if self._mine(unit, weights)][-64 * size :]

    def _order(self, order: Order) -> Job:
        self.orders[order.job.number] = order
        return order.job

    def _mine(self, unit: Unit, weights: Weights) -> list[Item]:
        return [item for item in self.unsent[unit] if item.condition.weights == weights]

    def _calibration(self, weights: Weights) -> Iterator[Job]:
        items = (item for unit in self.unsent for item in self._mine(unit, weights))
        is_needed = any(item.condition.spec.needs_head_scores for item in items)
        is_missing = is_needed and not self.setup.head_scores_for(weights)
        if is_missing and weights not in self._calibrations_sent:
            self._calibrations_sent.add(weights)
            job = Job(next(self._numbers), "calibration", [], [])
            yield self._order(Order(job, weights, [], []))

    def _traces(self, units: list[Unit]) -> Iterator[Job]:
        units = [unit for unit in units if unit not in self._traces_sent and self.lacks_trace(unit)]
        self._traces_sent.update(units)
        together = [unit for unit in units if unit not in self._alone]
        apart = [[unit] for unit in units if unit in self._alone]
        for batch in filter(None, [together, *apart]):
            job = Job(next(self._numbers), "traces", [unit.prompt for unit in batch], [])
            yield self._order(Order(job, self.setup.own, batch, []))

    def _answers(self, unit: Unit, weights: Weights) -> Iterator[Job]:
        groups: dict[tuple[str, str | None], list[Item]] = {}
        for item in sorted(self._mine(unit, weights), key=lambda item: item.position is not None):
            groups.setdefault((item.condition.stage, item.position), []).append(item)
        for (stage, position), items in groups.items():
            if position:
                plain = {Item(unit, item.condition) for item in items}
                if not plain.isdisjoint(self.unfinished):
                    continue
            text: str | None = unit.context if stage == "rag" else ""
            if any(item.condition.continues_the_trace for item in items):
                text = trace_text(self.setup, self.db, unit)
            methods = [item.condition.spec for item in items]
            needs_scores = any(method.needs_head_scores for method in methods)
            scores = self.setup.head_scores_for(weights) if needs_scores else None
            if text is None or (needs_scores and not scores):
                continue
            injected = self._injected(unit) if position else ""
            text = perturbed(text, injected, position) if position else text
            self.unsent[unit] = [item for item in self.unsent[unit] if item not in items]
            job = Job(next(self._numbers), stage, [unit.prompt], methods, text, scores)
            yield self._order(Order(job, weights, [unit], items, injected))

    def _injected(self, unit: Unit) -> str:
        """Every method and position of a unit gets the same wrong answer, even if added later."""
        done = [item for item in self.setup.items(unit) if item not in self.unfinished]
        for item in done:
            if item.position and (earlier := stored.injected_answer(self.db, self.setup.id(item))):
                return earlier
        replayed = [item for item in done if item.condition.continues_the_trace]
        replayed.sort(key=lambda item: item.condition.name != self.setup.baseline)
        avoided = [stored_grade(self.db, self.setup.id(item)) for item in replayed]
        questions, seed = unit.task.questions, unit.prompt.seed
        others = (questions[(seed + at) % len(questions)].reference for at in range(len(questions)))
        reference, grader = unit.question.reference, unit.task.grader
        return wrong_answer(reference, grader, avoided, filter(None, others), seed)
