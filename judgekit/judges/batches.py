"""Submit batches, find them again after a crash, and collect them."""

import json
import math
import re
import sys
import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from judgekit.config.judges import REWRITER
from judgekit.judges.asking import features_turned_off
from judgekit.judges.cost import BYTES_PER_TOKEN, deferred_if_cut, price_of
from judgekit.judges.hosted import Api, Body, FaultError
from judgekit.judges.reading import ReplyReader
from judgekit.judges.records import JudgeReply, JudgeStoppedError, QueueFullError
from judgekit.judges.responses import Fault
from judgekit.judges.storage import requests as stored
from judgekit.judges.storage.requests import Batch, store_replies
from judgekit.judges.work import Work
from judgekit.rubrics import Rubric
from judgekit.store.database import Database, transaction

SETTLE_SECONDS = 10.0  # For a batch that the server was still creating when we lost touch.
_CLOCK_SKEW = timedelta(hours=1)
_KEPT_FOR = timedelta(days=30)
_ENVELOPE_BYTES = 150  # Around each request in the batch.
_STORED_AT_ONCE = 500
_SHARE_OF_THE_QUEUE = 0.8  # Our count of tokens is an estimate.


def submit(work: Work, api: Api) -> None:
    """Submit a judge's pending requests, in as many batches as the provider's limits need.

    Each batch is recorded before it is sent, so that after a crash it is looked for and not paid
    for twice.
    """
    db = work.db
    for bodies, bound in _split(work, api):
        token = stored.new_token(bound)
        stored.add_batch(db, token, work.verdicts.key, bodies)
        try:
            with api.batch_faults():
                stored.confirm_batch(db, token, api.submit(bodies, token))
        except FaultError as error:
            fault = error.fault
            was_refused = 400 <= fault.status <= 501 and fault.status not in (408, 500)
            if not (fault.unreachable or was_refused):
                raise JudgeStoppedError(
                    f"it is not known whether its batch was created. {fault.message} Run this "
                    "again: it looks for the batch before it submits anything."
                ) from None
            if "token_limit_exceeded" in fault.body:
                _lower_the_limit(work, token, len(bodies), fault.message)
                _close(work, token)
                return
            _close(work, token)
            if fault.status in (404, 405, 501):
                raise JudgeStoppedError("its server has no batches. Leave out --batch.") from None
            fault.stop_if_fatal()
            raise JudgeStoppedError(f"its batch was not accepted. {fault.message}") from None


def collect(work: Work, api: Api) -> None:
    """Store the results of the judge's batches that have ended.

    Requests that a batch never ran, because it expired, become pending again.
    """
    for batch in stored.open_batches(work.db, work.verdicts.judge.name):
        try:
            with api.batch_faults():
                remote_id = batch.remote_id or _find_again(work.db, api, batch)
                if remote_id and (results := api.results(remote_id)) is not None:
                    _store(work, api, batch, results)
        except FaultError as error:
            age = datetime.now(UTC) - datetime.fromisoformat(batch.time)
            if error.fault.status == 404 and age > _KEPT_FOR:
                stored.close_batch(work.db, batch.token)
            elif error.fault.is_temporary and not error.fault.unreachable:
                print(f"{work.name}: a batch cannot be read just now.", file=sys.stderr)
            else:
                if error.fault.status != 404:
                    error.fault.stop_if_fatal()
                raise JudgeStoppedError(
                    f"its batch {batch.remote_id or batch.token} cannot be read. "
                    f"{error.fault.message} Use the provider, key and address that submitted it, "
                    "or give it up with --abandon-batches."
                ) from None


def _split(work: Work, api: Api) -> Iterator[tuple[dict[str, Body], int | None]]:
    """The requests of each batch by their keys, and the bound that all of them carry."""
    most_requests, most_bytes = api.batch_limits
    bodies: dict[str, Body] = {}
    bound: int | None = None
    # A batch cannot learn that its server objects to a token limit under two names.
    dropped = features_turned_off(api) | {"both_limits"}
    used, judge = 0, work.verdicts.judge.name
    waiting = sum(
        stored.bytes_in(work.db, one.token) for one in stored.open_batches(work.db, judge)
    )
    room = (stored.queue_limit(work.db, judge) or math.inf) * BYTES_PER_TOKEN
    for request in work.pending:
        work.waits_for_room = waiting > 0 and waiting + request.size > room
        if work.waits_for_room:
            break
        if refusal := work.refusal_of_length(request):
            work.record([(request, refusal)])
            continue
        if not (hold := work.hold(request, batch=True)):
            break
        if work.budget.limit is not None:
            work.batched[request.key] = hold, request.size
        case = work.verdicts.case(work.db, request.output, request.probe)
        body = api.body(case, dropped, hold.bound)
        size = len(json.dumps(body)) + _ENVELOPE_BYTES
        waiting += request.size
        is_full = len(bodies) == most_requests or used + size > most_bytes
        if bodies and (is_full or hold.bound != bound):
            yield bodies, bound
            bodies, used = {}, 0
        bodies[request.key], bound = body, hold.bound
        used += size
    if bodies:
        yield bodies, bound


def _close(work: Work, token: str) -> None:
    """End a batch that will charge no more, and free what is held for what it never ran."""
    stored.close_batch(work.db, token)
    for key in work.batched.keys() - stored.waiting_keys(work.db):
        hold, _ = work.batched.pop(key)
        work.budget.release(hold.dollars)


def _lower_the_limit(work: Work, token: str, size: int, message: str) -> None:
    """Make later batches smaller, after the provider's queue had no room for this one.

    They go under the limit that the server names. If this one already was under it, other batches
    fill the queue, and the size is halved.
    """
    tokens = stored.bytes_in(work.db, token) / BYTES_PER_TOKEN
    named = re.search(r"Limit: (\d[\d,]*)", message)
    room = _SHARE_OF_THE_QUEUE * int(named[1].replace(",", "")) if named else math.inf
    if size == 1:
        work.stop(f"the provider's queue has no room for even one request. {message}")
    else:
        stored.set_queue_limit(
            work.db, work.verdicts.judge.name, math.ceil(room if room < tokens else tokens / 2)
        )
    work.waits_for_room = True


def _find_again(db: Database, api: Api, batch: Batch) -> str | None:
    """Look for a batch whose creation was never confirmed, and return its id if that is certain.

    Anthropic's batches cannot carry our token, so they are known by the keys in their results.
    """
    since = datetime.fromisoformat(batch.time) - _CLOCK_SKEW
    known = stored.remote_ids(db)

    def candidates() -> list[str]:
        return [one for one in api.batches_like(batch.token, batch.size, since) if one not in known]

    if not candidates():
        time.sleep(SETTLE_SECONDS)
    may_be_running = False
    for candidate in candidates():
        if not api.batches_carry_a_token:
            results = api.results(candidate)
            may_be_running |= results is None
            first = next(results or iter(()), None)
            if first is None or not stored.batch_holds(db, batch, first[0]):
                continue
        stored.confirm_batch(db, batch.token, candidate)
        return candidate
    if not may_be_running:
        stored.close_batch(db, batch.token)
    return None


def _store(work: Work, api: Api, batch: Batch, results: Iterator[tuple[str, str | Fault]]) -> None:
    """Read and store a batch's results, charge them to the run, and close the batch."""
    db, failures = work.db, Rubric.model_validate_json(batch.rubric).failures
    price = price_of(api.judge, batch=True)
    reader = ReplyReader.from_json(batch.reading)  # The batch may belong to an earlier set.
    if work.name == REWRITER:
        reader = ReplyReader.of(api.judge)
    arrived: list[tuple[str, JudgeReply, float | None]] = []

    def flush() -> None:
        with transaction(db, write=True):
            store_replies(db, arrived)
            stored.release_from_batch(db, (key for key, *_ in arrived))
        for key, reply, cost in arrived:
            work.count(reply, cost)
            if key in work.batched:  # Otherwise it counted against an earlier run's limit.
                hold, size = work.batched.pop(key)
                work.meter.charge(reply, cost or 0, size, hold)
                work.budget.release(hold.dollars)
        arrived.clear()

    try:
        for key, response in results:
            if not stored.batch_holds(db, batch, key):
                continue
            reply = api.read(response, reader, failures) if isinstance(response, str) else response
            if isinstance(reply, Fault):
                reply = reply._replace(body=api.redacted(reply.body))
                try:
                    reply.stop_if_fatal()
                except JudgeStoppedError as error:  # The rest of the batch may hold verdicts.
                    work.stop(error)
                    continue
                reply = reply.reply()
            reply = deferred_if_cut(reply, batch.bound, api.judge)
            arrived.append((key, reply, price(reply.usage) if price else None))
            if len(arrived) == _STORED_AT_ONCE:
                flush()
    except QueueFullError as error:
        _lower_the_limit(work, batch.token, batch.size, api.redacted(str(error)))
    except JudgeStoppedError as error:
        work.stop(api.redacted(str(error)))
    flush()
    _close(work, batch.token)
