"""Make a plan's jobs in order: traces come before answers, and answers before perturbed runs."""

from collections import deque
from collections.abc import Callable, Iterator

from judgekit.generation import storage as stored
from judgekit.generation.conditions import RequestedWeights
from judgekit.generation.jobs import Job, Prompt
from judgekit.generation.perturbation import perturbed, with_wrong_chain
from judgekit.generation.planning import GenerationPlan
from judgekit.generation.setup import OutputSpec, Setup
from judgekit.generation.tasks import Instance
from judgekit.generation.workers.interface import NOT_YET
from judgekit.grading.comparing import wrong_answer
from judgekit.records import WRONG_CHAIN
from judgekit.store.outputs import stored_grade


class Scheduler:
    """Makes each job once the stored results that it needs are there."""

    def __init__(
        self, setup: Setup, plan: GenerationPlan, on_skipped: Callable[[list[OutputSpec]], object]
    ) -> None:
        """`on_skipped` is told of runs that turn out to have no wrong chain to be given."""
        self.setup, self.on_skipped = setup, on_skipped
        self.unfinished = {output for outputs in plan.todo.values() for output in outputs}
        self._unsent = {instance: list(outputs) for instance, outputs in plan.todo.items()}
        self._traces_sent: set[Instance] = set()
        self._changed: deque[Instance] = deque()  # A result may have made more jobs ready.
        self._awaiting_scores: dict[Instance, None] = {}  # A set that keeps its order.

    def trace_jobs(self) -> Iterator[Job]:
        """Only the jobs that write the missing traces."""
        return (job for instance in self._unsent for job in self._trace_job(instance))

    def jobs(self, weights: RequestedWeights) -> Iterator[Job]:
        """All of one checkpoint's jobs, and `NOT_YET` whenever none is ready.

        Work that a result has made ready goes before the next instance's.
        """
        self._changed.clear()
        yield from self._calibration_job(weights)
        fresh = iter(self._unsent)
        while True:
            if instance := self._changed.popleft() if self._changed else next(fresh, None):
                if weights == self.setup.own:
                    yield from self._trace_job(instance)
                yield from self._answer_jobs(instance, weights)
            else:
                yield NOT_YET

    def note_stored(self, job: Job) -> None:
        """Let the jobs that waited for this one's results go ahead."""
        self.unfinished.difference_update(self.setup.output_by_id[id] for id in job.output_ids)
        if job.instance_key is None:
            self._changed += self._awaiting_scores
            return
        instance = self.setup.instance_by_key[job.instance_key]
        if WRONG_CHAIN in self.setup.config.perturb:
            self._changed += (
                each for each in self.setup.seeds_of(instance) if each in self._unsent
            )
        else:
            self._changed.append(instance)

    def _unsent_of(self, instance: Instance, weights: RequestedWeights) -> list[OutputSpec]:
        return [output for output in self._unsent[instance] if output.condition.weights == weights]

    def _calibration_job(self, weights: RequestedWeights) -> Iterator[Job]:
        outputs = (output for each in self._unsent for output in self._unsent_of(each, weights))
        is_needed = any(output.condition.spec.needs_head_scores for output in outputs)
        if is_needed and not self.setup.head_scores_for(weights):
            yield Job(
                "calibration", Prompt("", 0), self.setup.sampling, checkpoint=weights.checkpoint
            )

    def _trace_job(self, instance: Instance) -> Iterator[Job]:
        is_sent = instance in self._traces_sent
        if not is_sent and self.setup.lacks_trace(instance, self._unsent[instance]):
            self._traces_sent.add(instance)
            decoding = self.setup.decodings[instance.task]
            yield Job("traces", instance.prompt, decoding, instance_key=instance.key)

    def _answer_jobs(self, instance: Instance, weights: RequestedWeights) -> Iterator[Job]:
        """A job for each stage and position of the instance whose inputs are ready."""
        setup, groups = self.setup, dict[tuple[str, str | None], list[OutputSpec]]()
        unsent = self._unsent_of(instance, weights)
        for output in sorted(unsent, key=lambda output: output.position is not None):
            groups.setdefault((output.condition.stage, output.position), []).append(output)
        for (stage, position), outputs in groups.items():
            awaited = [output._replace(position=None) for output in outputs] if position else []
            awaited += setup.donors(instance) if position == WRONG_CHAIN else []
            if not self.unfinished.isdisjoint(awaited):
                continue
            text: str | None = instance.context if stage == "rag" else ""
            if any(output.condition.continues_the_trace for output in outputs):
                text = setup.trace_text(instance)
            methods = [output.condition.spec for output in outputs]
            needs_scores = any(method.needs_head_scores for method in methods)
            scores = setup.head_scores_for(weights) if needs_scores else None
            if needs_scores and not scores:
                self._awaiting_scores[instance] = None
                continue
            if text is None:
                continue
            self._unsent[instance] = [
                each for each in self._unsent[instance] if each not in outputs
            ]
            if not (planted := self._planted(instance, text, position)):
                self.unfinished.difference_update(outputs)
                self.on_skipped(outputs)
                continue
            text, injected_answer = planted
            yield Job(
                stage,
                instance.prompt,
                setup.decodings[instance.task],
                methods,
                text,
                scores,
                checkpoint=weights.checkpoint,
                instance_key=instance.key,
                output_ids=[setup.output_id(output) for output in outputs],
                injected_answer=injected_answer,
            )

    def _planted(
        self, instance: Instance, text: str, position: str | None
    ) -> tuple[str, str] | None:
        """The text to replay and the wrong answer in it, or None if there is no wrong chain."""
        if position is None:
            return text, ""
        if position != WRONG_CHAIN:
            answer = self._answer_to_inject(instance)
            return perturbed(text, answer, position, self.setup.claims[instance.task]), answer
        if not (found := self.setup.wrong_donor(instance)):
            return None
        donor, answer = found
        return with_wrong_chain(text, self.setup.trace_text(donor.instance) or ""), answer

    def _answer_to_inject(self, instance: Instance) -> str:
        """One wrong answer for every method and position of an instance, even if added later."""
        setup = self.setup
        done = [output for output in setup.outputs_of(instance) if output not in self.unfinished]
        done = [output for output in done if output.position != WRONG_CHAIN]
        for output in done:
            if output.position and (
                earlier := stored.injected_answer(setup.db, setup.output_id(output))
            ):
                return earlier
        replayed = [output for output in done if output.condition.continues_the_trace]
        replayed.sort(key=lambda output: output.condition.name != setup.baseline)
        avoided = [stored_grade(setup.db, setup.output_id(output)) for output in replayed]
        questions, seed = instance.task.questions, instance.prompt.seed
        others = (questions[(seed + at) % len(questions)].reference for at in range(len(questions)))
        reference, grader = instance.question.reference, instance.task.grader
        return wrong_answer(reference, grader, avoided, filter(None, others), seed)
