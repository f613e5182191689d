"""One run of `judge`: plan the requests, then send them by each judge's own route."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial

from judgekit.config.judges import HOSTED
from judgekit.config.sections import ScaleConfig
from judgekit.errors import InputError, quoted
from judgekit.judges import batches, hosted
from judgekit.judges.budget import MOST_TOKENS, Budget, Hold, Meter
from judgekit.judges.function import Function, ask_function, find_function
from judgekit.judges.hosted.api import Api
from judgekit.judges.hosted.asking import Asker
from judgekit.judges.local.running import run_local
from judgekit.judges.outcome import Judged, forecast, outcome
from judgekit.judges.pacing import Pacer
from judgekit.judges.prices import price_of
from judgekit.judges.records import Case, JudgeStoppedError, Reply
from judgekit.judges.replies import Reading
from judgekit.judges.sets import VerdictSet, check_prompt, plan_requests, register
from judgekit.judges.stored_batches import open_batches
from judgekit.judges.stored_requests import Pending, count_judgeable, longest_reply
from judgekit.judges.threads import Lane, run_lanes
from judgekit.judges.work import Work
from judgekit.progress import progress_bars
from judgekit.report.wording import dollars, plural
from judgekit.store import tuning
from judgekit.store.database import Database, transaction

POLL_SECONDS = 30.0
HOSTED_CONCURRENCY = 8


@dataclass(frozen=True)
class Options:
    limit: int | None
    max_cost: float | None
    retry_failed: bool
    probes: int
    batch: bool
    wait: bool
    functions: Mapping[str, Function]
    labelled: bool

    def pending(self, db: Database, verdicts: VerdictSet) -> Pending:
        return Pending(db, verdicts.key, self.retry_failed, self.limit, self.labelled)


def dry_run(db: Database, sets: Sequence[VerdictSet], options: Options) -> Judged:
    """`db` is a copy of the study, because planning writes."""
    with transaction(db, write=True):
        works = _plan(db, sets, options)
    found = Judged(judges=list(map(forecast, works)), notes=_notes(works, options))
    found["notes"].append(
        "Nothing was sent. Tokens are estimated from the prompts' bytes, with 200 for a reply. "
        "A model that thinks first writes more, and a cached rubric costs less. For a judge with "
        "no max_tokens, the cost at most assumes 4,096 or twice its longest reply so far, and only "
        "--max-cost sets a firm limit."
    )
    return found


def run(db: Database, sets: Sequence[VerdictSet], options: Options, scale: ScaleConfig) -> Judged:
    with transaction(db, write=True):
        works = _plan(db, sets, options)
    with ExitStack() as stack:
        apis: dict[str, Api] = {}
        for work in works:
            judge = work.verdicts.judge
            has_batches = bool(open_batches(db, judge.name))
            if judge.provider in HOSTED and (has_batches or len(work.pending)):
                with _stopping(work):
                    apis[work.name] = api = hosted.connect(judge)
                    stack.callback(api.client.close)
                    batches.collect(work, api)
            if has_batches:  # What an expired batch never ran is pending again.
                work.pending = options.pending(db, work.verdicts)
        ready = [work for work in works if not work.stopped and len(work.pending)]
        _send(ready, apis, options, scale)
        if options.wait:
            _await_batches([work for work in works if work.name in apis], apis, options)
    unsent = replace(options, retry_failed=False, limit=None)
    left = {work.name: len(unsent.pending(db, work.verdicts)) for work in works}
    rows = [outcome(work, left[work.name], _in_batches(work)) for work in works]
    return Judged(judges=rows, notes=_notes(works, options) + _advice(works))


def _plan(db: Database, sets: Sequence[VerdictSet], options: Options) -> list[Work]:
    budget, works = Budget(options.max_cost), []
    if options.labelled and not tuning.counts(db)[0]:
        raise InputError("--labelled needs labels, and the study has none on a right answer.")
    for verdicts in sets:
        judgeable, _ = count_judgeable(db, verdicts.needs_context)
        if not judgeable:
            raise InputError(
                f"The study has no output with {_needs(verdicts)}. "
                "Run `judgekit generate` or `judgekit import outputs FILE`."
            )
        name = register(db, verdicts)
        reread = plan_requests(db, verdicts, options.probes, options.labelled)
        pending = options.pending(db, verdicts)
        if options.limit != 0 and (len(pending) or open_batches(db, verdicts.judge.name)):
            check_prompt(db, verdicts)
        price = price_of(verdicts.judge, options.batch)
        if price is None and options.max_cost is not None and len(pending):
            raise InputError(
                f"The price of {quoted(verdicts.judge.model)} is unknown, so a limit on cost "
                "cannot be kept. Give that judge input_price and output_price in study.toml."
            )
        meter = Meter(verdicts.judge, price, budget, longest_reply(db, verdicts.key))
        works.append(Work(db, verdicts, name, meter, pending, read_again=reread))
    return works


def _send(works: list[Work], apis: dict[str, Api], options: Options, scale: ScaleConfig) -> None:
    lanes, local = [], []
    with progress_bars() as add_bar:
        for work in works:
            judge, pacer = work.verdicts.judge, Pacer(work.verdicts.judge)
            with _stopping(work):
                if judge.provider in HOSTED and options.batch:
                    batches.submit(work, apis[work.name])
                    continue
                work.advance = add_bar(work.name, len(work.pending))
                if judge.provider in HOSTED:
                    ask = Asker(apis[work.name], pacer)
                    lanes.append(Lane(work, ask, pacer, judge.concurrency or HOSTED_CONCURRENCY))
                elif judge.provider == "python":
                    function = options.functions.get(judge.name) or find_function(
                        judge.model, work.verdicts.folder, work.verdicts.local_path
                    )
                    paced = partial(_ask_in_turn, function, Reading.of(judge), pacer)
                    lanes.append(Lane(work, paced, pacer, judge.concurrency or 1))
                else:
                    local.append(work)
        run_lanes(lanes)
        for work in local:  # One at a time, since each may need all of a device's memory.
            run_local(work, scale)


def _ask_in_turn(function: Function, reading: Reading, pacer: Pacer, case: Case, _: Hold) -> Reply:
    pacer.wait_turn(0)
    return ask_function(function, reading, case)


def _await_batches(works: list[Work], apis: dict[str, Api], options: Options) -> None:
    while True:
        for work in works:
            with _stopping(work):
                if not work.stopped:
                    batches.collect(work, apis[work.name])
        for work in works:
            with _stopping(work):
                if options.batch and _has_more_to_submit(work):
                    _submit_more(work, apis[work.name], options)
                while options.batch and work.waits_for_room and _has_more_to_submit(work):
                    _submit_more(work, apis[work.name], options)
        if not any(_in_batches(work) and not work.stopped for work in works):
            return
        time.sleep(POLL_SECONDS)


def _has_more_to_submit(work: Work) -> bool:
    """A batch that has ended leaves room in the queue, and the money that it did not use."""
    was_held_back = work.waits_for_room or work.out_of_budget or work.deferred
    return bool(was_held_back) and not (work.stopped or _in_batches(work))


def _submit_more(work: Work, api: Api, options: Options) -> None:
    work.waits_for_room, work.out_of_budget, work.deferred = False, False, 0
    left = options.limit and max(options.limit - work.outcomes.total(), 0)
    work.pending = replace(options, limit=left, retry_failed=False).pending(work.db, work.verdicts)
    batches.submit(work, api)


def _in_batches(work: Work) -> int:
    return sum(batch.size for batch in open_batches(work.db, work.verdicts.judge.name))


@contextmanager
def _stopping(work: Work) -> Iterator[None]:
    try:
        yield
    except JudgeStoppedError as error:
        work.stop(error)


def _needs(verdicts: VerdictSet) -> str:
    return "text and a context" if verdicts.needs_context else "text"


def _notes(works: list[Work], options: Options) -> list[str]:
    notes = [_trial_note(works[0].db)] if options.labelled else []
    for work in works:
        verdicts = work.verdicts
        if work.read_again:
            notes.append(f"Stored replies of {work.name} read again, free: {work.read_again:,}.")
        if work.remedy and not work.stopped:
            notes.append(f"No reply of {work.name} gave a verdict. {work.remedy}")
        if work.name != verdicts.judge.name and len(work.pending):
            notes.append(
                f"The study has other verdicts of {verdicts.judge.name}. They stay, and those "
                f"under its present settings go by the name {work.name}."
            )
        if work.meter.ignores_bounds and work.out_of_budget:
            notes.append(
                f"The server of {work.name} wrote more tokens than it was allowed, so each of its "
                f"requests needed room under the limit for a reply of {MOST_TOKENS:,} tokens."
            )
        _, lacking = count_judgeable(work.db, verdicts.needs_context)
        if lacking:
            outputs = plural(lacking, "output")
            notes.append(f"Not judged, for want of {_needs(verdicts)}: {outputs}.")
    return list(dict.fromkeys(notes))


def _trial_note(db: Database) -> str:
    labelled, tune = tuning.counts(db)
    if tune:
        return f"This was a trial on the {tune:,} tune labels. Next: judgekit compare A B"
    return (
        f"This was a trial on all {labelled:,} labelled outputs. Before you change a judge for "
        "what they show, set some apart with `judgekit label split`, or the audit will flatter it."
    )


def _advice(works: list[Work]) -> list[str]:
    budget = works[0].budget
    advice = {
        "The limit on cost was reached: what is left of it would not cover another request. "
        "Run this again to go on, with a higher limit if nothing was sent.": any(
            work.out_of_budget for work in works
        ),
        f"Some replies were lost or came with no count of tokens. They may have cost up to "
        f"{dollars(budget.unaccounted)} more, which counted against the limit.": budget.unaccounted
        > 0,
        "Batches take up to a day. `judgekit judge --collect` fetches those that have ended.": any(
            map(_in_batches, works)
        ),
        "The provider's queue has no room for all requests. --batch submits more when a batch has "
        "ended, and with --wait it goes on until all are done.": any(
            work.waits_for_room for work in works
        ),
        "Failed replies are stored, and give no verdict. --retry-failed sends them again.": any(
            work.outcomes.total() > work.outcomes["ok"] for work in works
        ),
    }
    return [text for text, applies in advice.items() if applies]
