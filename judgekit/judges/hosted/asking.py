"""Ask a hosted judge about one case, through whatever temporary faults come up."""

import re

from tenacity import (
    RetryCallState,
    Retrying,
    retry_if_result,
    stop_after_attempt,
    wait_exponential,
    wait_random,
)

from judgekit.judges.faults import Fault
from judgekit.judges.hosted.api import Api, FaultError
from judgekit.judges.hosted.cut_prompts import unless_cut
from judgekit.judges.pacing import Pacer
from judgekit.judges.prices import likely_usage, size_of
from judgekit.judges.records import Case, JudgeStoppedError, Reply
from judgekit.judges.replies import Reading

FIRST_WAIT, LONGEST_WAIT = 0.5, 30.0
LONGEST_RETRY_AFTER = 900.0


class Asker:
    """Safe to call from many threads."""

    def __init__(self, api: Api, pacer: Pacer) -> None:
        self._api, self._pacer = api, pacer
        self._dropped = features_turned_off(api)

    def __call__(self, case: Case) -> Reply:
        retrying = Retrying(
            retry=retry_if_result(lambda found: isinstance(found, Fault) and found.is_temporary),
            stop=stop_after_attempt(self._api.judge.retries + 1),
            wait=_wait,
            before_sleep=self._obey_retry_after,
            sleep=self._pacer.sleep,
            retry_error_callback=_result,
        )
        found = retrying(self._attempt, case)
        if not isinstance(found, Fault):
            return unless_cut(case, found, is_third_party=bool(self._api.judge.base_url))
        if found.unreachable:
            raise JudgeStoppedError(f"its server cannot be reached ({found.body}).")
        return found.reply()

    def _attempt(self, case: Case) -> Reply | Fault:
        found = self._exchange(case)
        if isinstance(found, Fault):
            found.stop_if_fatal()
        return found

    def _exchange(self, case: Case) -> Reply | Fault:
        api, dropped = self._api, set(self._dropped)
        body = api.body(case, dropped)
        self._pacer.wait_turn(sum(likely_usage(size_of(case))))
        try:
            with api.faults():
                return api.read(api.send(body), Reading.of(api.judge), case.failures)
        except FaultError as error:
            fault = error.fault
        if fault.status in (400, 422, 501) and fault.outcome == "error":
            feature = api.rejected_feature(fault, body)
            if feature == "schema" and api.judge.structured:
                raise JudgeStoppedError(f"the server has no structured output. {fault.message}")
            if feature and feature not in dropped:
                self._dropped = self._dropped | {feature}
                return self._exchange(case)
            for name in ("temperature", "effort", "max_tokens", *api.judge.extra_body):
                is_set = name in api.judge.model_fields_set or name in api.judge.extra_body
                if is_set and re.search(rf"(?<![a-z]){re.escape(name)}\b", fault.message):
                    raise JudgeStoppedError(f"the server rejected its {name}. {fault.message}")
        return fault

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


def features_turned_off(api: Api) -> frozenset[str]:
    return frozenset(["schema"] if api.judge.structured is False or api.judge.prompt else [])
