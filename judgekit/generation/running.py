"""Send a plan's jobs to workers, and grade and store each one as it comes back."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import TYPE_CHECKING, Any, NamedTuple

from judgekit.errors import InputError, plural, require_extra, warn
from judgekit.generation import storage as stored
from judgekit.generation.conditions import RequestedWeights
from judgekit.generation.jobs import (
    Completion,
    Job,
    TooLongError,
    Trace,
    UnreachableError,
    WrongProtocolError,
)
from judgekit.generation.methods.specs import build_method
from judgekit.generation.planning import GenerationPlan
from judgekit.generation.progress import RunProgress
from judgekit.generation.scheduling import Scheduler
from judgekit.generation.setup import OutputSpec, Setup
from judgekit.generation.storage import (
    EngineCall,
    JobRecord,
    LoadedWeights,
    OutputRow,
    PerturbedRow,
    TraceRow,
)
from judgekit.generation.tasks import Instance
from judgekit.generation.workers import Lost, run_jobs
from judgekit.grading import Grade, grade
from judgekit.grading.comparing import gives, same_answer
from judgekit.hashing import digest
from judgekit.progress import Advance, progress_bars
from judgekit.store.database import transaction
from judgekit.store.outputs import stored_grade

if TYPE_CHECKING:
    from judgekit.generation.engine.model import EngineWorker

MAX_FAILURES_IN_A_ROW = 10


class Generated(NamedTuple):
    """What one call added, and how many outputs and perturbed runs the study had or still lacks."""

    outputs: int
    perturbed: int
    cut_off: int  # Of the new outputs, those whose answer or trace reached its token limit.
    unchanged: int
    missing: int
    file: str | None = None  # What a shard wrote.


def with_record(counts: Generated, record: JobRecord) -> Generated:
    """The counts, with what this record added."""
    return counts._replace(
        outputs=counts.outputs + len(record.outputs),
        perturbed=counts.perturbed + len(record.perturbed),
        cut_off=counts.cut_off + sum(row.stop_reason != "stop" for row in record.outputs),
    )


def worker_loader(setup: Setup, weights: RequestedWeights) -> Callable[[], EngineWorker]:
    """A function that loads these weights. It holds plain values, so Ray can send it anywhere."""
    config, sampling = setup.config, setup.sampling
    revision, dtype = setup.pinned(weights)
    gpu_share = min(1, setup.study.config.scale.gpus_per_worker or 1)

    def load() -> EngineWorker:
        from judgekit.generation.engine.model import Engine, EngineWorker

        engine = Engine.load(
            weights.source,
            revision=None if weights.is_folder else revision,
            dtype=dtype,
            device=config.device,
            thinks=config.thinks,
            gpu_share=gpu_share,
        )
        return EngineWorker(engine, sampling, config.batch_size)

    return load


def check_weights(setup: Setup, weights: RequestedWeights) -> None:
    """Refuse weights that could not be loaded here, without loading them."""
    from judgekit.generation.engine.loading import check_loadable

    revision, dtype = setup.pinned(weights)
    revision = None if weights.is_folder else revision
    check_loadable(weights.source, revision, setup.config.device, dtype)


class GenerationRun:
    """One run of a plan. A job that fails is reported at the end, and does not stop the others."""

    def __init__(
        self,
        setup: Setup,
        plan: GenerationPlan,
        traces_only: bool,
        on_record: Callable[[JobRecord], None] | None = None,
    ) -> None:
        """`on_record` gets each record just before it is stored."""
        self.setup, self.plan = setup, plan
        self.traces_only, self.on_record = traces_only, on_record
        self.scheduler = Scheduler(setup, plan, self._skip)
        self.progress = RunProgress(setup, plan, traces_only)
        self._counts = Generated(0, 0, 0, plan.done, plan.missing if traces_only else 0)
        self._failures: list[str] = []
        self._failures_in_a_row = 0
        self._bars: dict[str, Advance] = {}

    def finish(self) -> Generated:
        """Run every job, one checkpoint after another. Raises at the end if any has failed."""
        setup, todo = self.setup, self.plan.todo
        if not todo:
            return self._counts
        require_extra("generate", "Generating outputs")
        for condition in setup.conditions:
            build_method(condition.spec)  # A user's faulty method fails before the model loads.
        totals = self.progress.totals
        with progress_bars(self.progress.line) as add_bar:
            self._bars = {kind: add_bar(kind.title(), n) for kind, n in totals.items() if n}
            self._check_later_weights()
            if totals["traces"] and setup.config.server:
                self._run_on_server()
            if self.traces_only:
                self._run_on_workers(setup.own, self.scheduler.trace_jobs())
            else:
                for weights in setup.checkpoints.values():
                    self._run_on_workers(weights, self.scheduler.jobs(weights))
        if self._failures or (self.scheduler.unfinished and not self.traces_only):
            raise self._unfinished()
        return self._counts

    def _check_later_weights(self) -> None:
        """Refuse now any weights that would be loaded, and refused, only after other work."""
        setup, config = self.setup, self.setup.config
        if self.traces_only or setup.study.config.scale.address:  # Other machines may load them.
            return
        later = {output.condition.weights for each in self.plan.todo.values() for output in each}
        if not (config.server and self.progress.totals["traces"]):
            later.discard(setup.own)
        for weights in filter(later.__contains__, setup.checkpoints.values()):
            check_weights(setup, weights)

    def _run_on_server(self) -> None:
        from judgekit.generation.server import write_traces

        self._begin("waiting for the server")
        jobs = list(self.scheduler.trace_jobs())
        replays_here = not (self.traces_only or self.setup.study.config.scale.address)
        try:
            with closing(write_traces(self.setup, jobs, replays_here)) as finished:
                for job in finished:
                    self._take(job)
        except UnreachableError as error:
            # The server may have been stopped to free the GPU for the traces that it did write.
            if self.traces_only or not any(map(self.setup.stored_trace, self.plan.todo)):
                raise
            self._failures.append(str(error))
            warn([f"{error} The stored traces are replayed, and {len(jobs):,} stay missing."])

    def _run_on_workers(self, weights: RequestedWeights, jobs: Iterator[Job]) -> None:
        scale, folder = self.setup.study.config.scale, self.setup.study.folder
        if self.setup.config.device and not (scale.address or scale.workers):
            scale = scale.model_copy(update={"workers": 1, "gpus_per_worker": 0})
        load = worker_loader(self.setup, weights)
        self._begin(f"loading {weights.model}")
        with closing(run_jobs(load, jobs, scale, self._count_tokens, folder)) as results:
            for sent, returned in results:
                if isinstance(returned, Lost):
                    self._note_failure(sent, returned)
                else:
                    self._take(returned)
        if not scale.address:  # A local judge may need the model's memory next.
            from judgekit.generation.engine import memory

            memory.release()

    def _take(self, job: Job) -> None:
        """Store a job that has come back, or note its failure."""
        if job.error:
            self._note_failure(job, job.error)
            return
        record = record_of(self.setup, job)
        if self.on_record:
            self.on_record(record)
        with transaction(self.setup.db, write=True):
            stored.save(self.setup.db, record)
        self._counts = with_record(self._counts, record)
        self.scheduler.note_stored(job)
        self._failures_in_a_row = 0
        self.progress.finish(job)
        if job.stage == "traces":
            self._bars["traces"](1, "")
        elif job.output_ids:
            self._bars["outputs"](len(job.output_ids), "")
        self._show_state()

    def _note_failure(self, job: Job, failure: InputError | Lost) -> None:
        if isinstance(failure, WrongProtocolError):
            raise failure
        key = job.instance_key
        subject = self.setup.instance_by_key[key] if key else "the calibration of heads"
        self._failures.append(f"The first failure was at {subject}: {failure}")
        # Questions that are too long come first in every rerun, and would end it each time.
        self._failures_in_a_row += not isinstance(failure, TooLongError)
        if self._failures_in_a_row >= MAX_FAILURES_IN_A_ROW:
            raise self._unfinished()

    def _skip(self, outputs: list[OutputSpec]) -> None:
        self.progress.finish_outputs(outputs, used=0)
        self._bars["outputs"](len(outputs), "")

    def _begin(self, stage: str) -> None:
        self.progress.begin(stage)
        self._show_state()

    def _count_tokens(self, tokens: Counter[str]) -> None:
        self.progress.count(tokens)
        self._show_state()

    def _show_state(self) -> None:
        if advance := self._bars.get("outputs") or self._bars.get("traces"):
            advance(0, self.progress.state())

    def _unfinished(self) -> InputError:
        left = f"{plural(len(self.scheduler.unfinished), 'output')} of {self.plan.missing:,}"
        if self.traces_only:
            left = plural(self.progress.totals["traces"] - self.progress.done["traces"], "trace")
        return InputError(
            f"{left} could not be generated. "
            f"{self._failures[0]} What was finished is kept, and the next run does only the rest."
        )


def record_of(setup: Setup, job: Job) -> JobRecord:
    """Grade a finished job's answers, and put all that it made into rows for the store."""
    weights = setup.checkpoints[job.checkpoint]
    loaded = LoadedWeights(
        checkpoint=weights.checkpoint,
        model=weights.model,
        asked_revision=weights.revision or "",
        revision=job.revision,
        dtype=job.dtype,
    )
    setup.pin(loaded)
    outputs = [setup.output_by_id[id] for id in job.output_ids]
    call = EngineCall(
        stage="perturbed" if job.injected_answer else job.stage,
        hardware=job.hardware,
        size=max(1, len(outputs)),
        tokens=sum(each.tokens for each in job.traces)
        + sum(each.tokens for each in job.completions),
        seconds=job.seconds,
        peak_bytes=job.peak_bytes,
    )
    recipes = dict(setup.recipe(output.instance.task, output.condition) for output in outputs)
    record = JobRecord(weights=loaded, batch=call, recipes=recipes)
    if job.stage == "calibration":
        assert job.head_scores
        record.head_scores[setup.calibration_key(weights)] = job.head_scores
        setup.pin_head_scores(record.head_scores)
    if job.stage == "traces":
        assert job.instance_key
        key = setup.storage_key_of(setup.instance_by_key[job.instance_key], job.traces[0])
        record.traces.append(_trace_row(key, job.traces[0], is_imported=False, origin=job.server))
    for at, (output, completion) in enumerate(zip(outputs, job.completions, strict=True)):
        if output.position:
            record.perturbed.append(_perturbed_row(setup, output, completion, job.injected_answer))
            continue
        trace = None
        if output.condition.stage == "end_to_end":
            trace = _trace_row(setup.work_key(output), job.traces[at], is_imported=False)
        elif output.condition.continues_the_trace:
            trace = _replayed_trace(setup, output.instance, job.text, job.text_tokens)
        if trace and trace not in record.traces:
            record.traces.append(trace)
        record.outputs.append(_output_row(setup, output, completion, trace))
    return record


def _trace_row(key: str, trace: Trace, is_imported: bool, origin: str | None = None) -> TraceRow:
    return TraceRow(
        key=key,
        text=trace.text,
        length=trace.tokens,
        stop_reason=trace.stop_reason,
        is_imported=is_imported,
        origin=origin,
    )


def _replayed_trace(setup: Setup, instance: Instance, text: str, tokens: int) -> TraceRow:
    """The row of a replayed trace. An imported one gets it now, when its length is known."""
    if known := setup.stored_trace(instance):
        return known
    imported = setup.imported_trace(instance)
    assert imported  # The model's own traces are stored before they are replayed.
    trace = Trace(text, tokens, "length" if imported.cut_off else "stop")
    return _trace_row(setup.trace_key(instance), trace, is_imported=True)


def _graded(output: OutputSpec, completion: Completion) -> Grade | None:
    instance = output.instance
    if instance.task.grader == "none" or not instance.question.reference:
        return None
    return grade(
        completion.text,
        instance.question.reference,
        grader=instance.task.grader,
        cut_off=completion.stop_reason == "length",
        # A chain ends in its answer, but a reply from passages may give it anywhere.
        unfinished_counts=output.condition.stage == "rag",
        question=instance.question.text,
    )


def _common_columns(setup: Setup, output: OutputSpec, completion: Completion) -> dict[str, Any]:
    instance = output.instance
    return {
        "id": setup.output_id(output),
        "work": setup.work_key(output),
        "recipe": setup.recipe(instance.task, output.condition)[0],
        "method": output.condition.name,
        "model": setup.own.model,
        "task": instance.task.name,
        "question_id": instance.question.id,
        "seed": str(instance.seed),
        "output": completion.text,
    }


def _output_row(
    setup: Setup, output: OutputSpec, completion: Completion, trace: TraceRow | None
) -> OutputRow:
    instance, found = output.instance, _graded(output, completion)
    shown = [instance.question.text, instance.question.reference, instance.context, completion.text]
    is_after_cut = trace and trace.stop_reason == "length" and completion.stop_reason == "stop"
    return OutputRow(
        **_common_columns(setup, output, completion),
        text_hash=digest([*shown, trace and trace.text]),
        length=completion.tokens,
        answer_correct=found.outcome == "right" if found else None,
        answer_outcome=found.outcome if found else None,
        grader=found.grader if found else None,
        answer_f1=found.f1 if found else None,
        final_answer=found.answer if found else None,
        answer_rule=found.rule if found else None,
        question=instance.question.text,
        reference_answer=instance.question.reference or None,
        context=instance.context or None,
        trace=trace.key if trace else None,
        stop_reason="trace_length" if is_after_cut else completion.stop_reason,
        tokens_kept=completion.tokens_kept,
        cache_bytes=completion.cache_bytes,
        decoding=json.dumps(setup.decoding_settings[instance.task], sort_keys=True),
    )


def _perturbed_row(
    setup: Setup, output: OutputSpec, completion: Completion, injected: str
) -> PerturbedRow:
    """Compare a perturbed run's answer with the unperturbed one, and with the injected one."""
    before = stored_grade(setup.db, setup.output_id(output._replace(position=None)))
    after = _graded(output, completion)
    assert after and output.position  # Only graded questions are perturbed.
    return PerturbedRow(
        **_common_columns(setup, output, completion),
        position=output.position,
        unchanged=same_answer(before, after),
        # An answer that was the injected one all along cannot become it.
        adopted=None if gives(before, injected) else gives(after, injected),
        injected_answer=injected,
        final_answer=after.answer,
    )
