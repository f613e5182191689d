"""Ask a hosted judge about one case, within its rate limits and through temporary faults."""

import math
import re
import threading
import time

from tenacity import (
    RetryCallState,
    Retrying,
    retry_if_result,
    stop_after_attempt,
    wait_exponential,
    wait_random,
)

from judgekit.config.judges import JudgeConfig
from judgekit.judges.cost import Hold, deferred_if_cut, likely_usage, own_token_limit, size_of
from judgekit.judges.hosted import Api, FaultError
from judgekit.judges.reading import ReplyReader
from judgekit.judges.records import Case, JudgeReply, JudgeStoppedError
from judgekit.judges.responses import Fault


class CancelledError(Exception):
    """The run ended before this request was sent."""


class Pacer:
    """Keeps all of one judge's threads within its rate limits.

    Requests are spread evenly, since providers enforce a minute's limit over shorter spans. A token
    bucket, such as pyrate-limiter's, admits no request that is larger than its burst, so it cannot
    spread prompts of any size evenly. Nor can a server's Retry-After hold it back.
    """

    def __init__(self, judge: JudgeConfig) -> None:
        self._judge = judge
        self._next = 0.0
        self._lock = threading.Lock()
        self.cancelled = threading.Event()

    def wait_turn(self, tokens: int) -> None:
        """Wait until a request of about so many tokens may be sent."""
        limits = ((1, self._judge.requests_per_minute), (tokens, self._judge.tokens_per_minute))
        gap = max((60 * used / limit for used, limit in limits if limit), default=0.0)
        while True:
            with self._lock:
                wait = self._next - time.monotonic()
                if wait <= 0:
                    self._next = time.monotonic() + gap
            self.sleep(wait)
            if wait <= 0:
                return

    def hold(self, seconds: float) -> None:
        """Hold back all of the judge's requests, as a server's Retry-After asks."""
        with self._lock:
            self._next = max(self._next, time.monotonic() + seconds)

    def sleep(self, seconds: float) -> None:
        """Sleep, or raise `CancelledError` as soon as the run ends."""
        if self.cancelled.wait(max(seconds, 0)):
            raise CancelledError


FIRST_WAIT, LONGEST_WAIT = 0.5, 30.0
LONGEST_RETRY_AFTER = 900.0
_LEAST_AFTER_HALVING = 512
_NAMES_A_LIMIT = re.compile(r"max\w*[_ ]?tokens", re.I)
_TOO_LARGE = re.compile(
    r"too (?:large|high|big)|at most|exceed(?:s|ed)|not exceed|range|between|less than|maximum"
    r"|up to|<=|\d > \d",
    re.I,
)


class LostError(FaultError):
    """A reply may have been charged and lost, so another try needs money of its own."""


class Asker:
    """Asks one hosted judge, and learns what its server rejects. Many threads may call it."""

    def __init__(self, api: Api, pacer: Pacer) -> None:
        self._api, self._pacer = api, pacer
        self._dropped = features_turned_off(api)
        self._too_many_tokens = math.inf  # The server has said that its model cannot write so many.
        self._schema_works = False

    def __call__(self, case: Case, hold: Hold) -> JudgeReply:
        """Get a reply, trying again after temporary faults.

        The money in `hold` pays for one reply only. If it holds any, a fault that may have been
        charged raises `LostError` and is not tried again here.
        """
        retrying = Retrying(
            retry=retry_if_result(lambda found: isinstance(found, Fault) and found.is_temporary),
            stop=stop_after_attempt(self._api.judge.retries + 1),
            wait=_wait,
            before_sleep=self._obey_retry_after,
            sleep=self._pacer.sleep,
            retry_error_callback=_result,
        )
        found = retrying(self._attempt, case, hold)
        if not isinstance(found, Fault):
            return unless_cut(case, found, is_third_party=bool(self._api.judge.base_url))
        if found.unreachable:
            raise JudgeStoppedError(f"its server cannot be reached ({found.body}).")
        if found.waits_for_credit:
            raise JudgeStoppedError(
                f"its credit does not cover the requests in flight. {found.message} "
                "Add credit, or lower its concurrency."
            )
        return found.reply()

    def _attempt(self, case: Case, hold: Hold) -> JudgeReply | Fault:
        found = self._exchange(case, hold.bound)
        if isinstance(found, Fault):
            found.stop_if_fatal()
            if hold.dollars and found.may_be_charged:
                raise LostError(found)
        return found

    def _exchange(self, case: Case, bound: int | None) -> JudgeReply | Fault:
        """Send the request, and again without any optional feature that the server rejects."""
        api, dropped = self._api, set(self._dropped)
        if bound is not None and bound >= self._too_many_tokens:
            bound = None
        body = api.body(case, dropped, bound)
        self._pacer.wait_turn(sum(likely_usage(size_of(case))))
        try:
            with api.faults():
                response = api.send(body)
        except FaultError as error:
            fault = error.fault
        else:
            found = api.read(response, ReplyReader.of(api.judge, case.scale), case.failures)
            if isinstance(found, Fault):
                return found
            if "schema" not in dropped:
                found = self._unless_schema_hid_it(found, response)
            return deferred_if_cut(found, bound, api.judge)
        is_rejection = fault.status in (400, 422, 501) and fault.outcome == "error"
        if is_rejection and (feature := api.rejected_feature(fault, body)):
            if feature == "schema" and api.judge.structured:
                raise JudgeStoppedError(f"the server has no structured output. {fault.message}")
            if feature not in dropped:
                self._dropped = self._dropped | {feature}
                return self._exchange(case, bound)
        if bound is not None and (answer := self._with_another_bound(case, bound, fault)):
            return answer
        if is_rejection:
            for name in ("temperature", "effort", "max_tokens", *api.judge.extra_body):
                is_set = name in api.judge.model_fields_set or name in api.judge.extra_body
                if is_set and re.search(rf"(?<![a-z]){re.escape(name)}\b", fault.message):
                    raise JudgeStoppedError(f"the server rejected its {name}. {fault.message}")
            if bound is not None and _NAMES_A_LIMIT.search(fault.body):
                raise JudgeStoppedError(
                    f"the server rejected the limit of {bound:,} tokens that keeps it within "
                    f"--max-cost. {fault.message} Raise --max-cost, or set max_tokens."
                )
        return fault

    def _with_another_bound(
        self, case: Case, bound: int, fault: Fault
    ) -> JudgeReply | Fault | None:
        """Ask again if our own bound may be what the server refused."""
        if own_token_limit(self._api.judge):
            return None
        if fault.status in (413, 429):  # The bound counts against a minute's allowance of tokens.
            if fault.outcome != "too_long" or bound // 2 < _LEAST_AFTER_HALVING:
                return None
            found = self._exchange(case, bound // 2)
            # The account allows no more room, so asking again would end in the same way.
            if isinstance(found, JudgeReply) and found.outcome == "deferred":
                return found._replace(outcome="truncated")
            return found
        if fault.status not in (400, 422):
            return None
        # If the model or its context has no room for so many tokens, it needs no bound of ours.
        if fault.outcome == "too_long":
            return self._exchange(case, None)
        if _NAMES_A_LIMIT.search(fault.body) and _TOO_LARGE.search(fault.message):
            self._too_many_tokens = min(self._too_many_tokens, bound)
            return self._exchange(case, None)
        return None

    def _unless_schema_hid_it(self, reply: JudgeReply, response: str) -> JudgeReply:
        """Give up the schema if it leaves a thinking model with a thought and no answer."""
        self._schema_works |= reply.outcome == "ok"
        only_thought = not reply.raw and re.search(r'"reasoning(_content)?":\s*"[^"]', response)
        if not only_thought or self._schema_works or self._api.judge.structured:
            return reply
        self._dropped = self._dropped | {"schema"}
        return reply._replace(outcome="deferred", raw=response)

    def _obey_retry_after(self, state: RetryCallState) -> None:
        seconds = _result(state).retry_after or 0
        if seconds > LONGEST_RETRY_AFTER:
            raise JudgeStoppedError(
                f"the server asks for a wait of {seconds / 60:,.0f} minutes. "
                "Run this again after that."
            )
        self._pacer.hold(seconds)


def _result(state: RetryCallState) -> Fault:
    assert state.outcome
    return state.outcome.result()


def _wait(state: RetryCallState) -> float:
    if _result(state).retry_after is not None:
        return 0  # The pacer then holds back the whole judge.
    backoff = wait_exponential(FIRST_WAIT, LONGEST_WAIT) + wait_random(0, FIRST_WAIT)
    return backoff(state)


def wait_after_loss(fault: Fault, losses: int) -> float:
    """In seconds, before a request whose reply was lost so many times is sent again."""
    backoff = min(FIRST_WAIT * 2 ** (losses - 1), LONGEST_WAIT)
    return min(fault.retry_after or backoff, LONGEST_RETRY_AFTER)


def features_turned_off(api: Api) -> frozenset[str]:
    """The optional features of a request that the judge's own settings rule out."""
    has_no_schema = api.judge.structured is False or api.judge.writes_freely
    return frozenset(["schema"] if has_no_schema else [])


# No usual tokenizer joins two of these pieces. Chinese and Japanese take a token for two signs.
_PIECE = re.compile(
    r"[\u3040-\u9fff]{1,2}|[^\r\n\w]?[^\W\d\u3040-\u9fff]+|\d{1,3}| ?[^\s\w]+[\r\n]*"
)
_SMALLEST_WINDOW = 1024
# Ollama keeps a whole window, or four tokens and the last half of the rest.
_OLLAMA_KEEPS = {2**power + extra for power in range(11, 19) for extra in (0, 2)}


def unless_cut(case: Case, reply: JudgeReply, is_third_party: bool) -> JudgeReply:
    """The reply, or `too_long` if the server silently read less of the prompt than was sent.

    Only long outputs are cut, so verdicts on such prompts would make a length bias of their own.
    """
    read = reply.usage.input
    is_too_few = _SMALLEST_WINDOW <= read < 0.9 * len(_PIECE.findall(f"{case.system} {case.user}"))
    fills_a_window = is_third_party and read in _OLLAMA_KEEPS and size_of(case) >= 2 * read
    if not (is_too_few or fills_a_window):
        return reply
    cause = (
        f"The server read only {read:,} tokens of the prompt. Give it a longer context (for "
        "Ollama, OLLAMA_CONTEXT_LENGTH), and retry. It replied: "
    )
    return JudgeReply("too_long", cause + reply.raw, usage=reply.usage, model=reply.model)
