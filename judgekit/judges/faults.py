"""What a server's error means for the item, and for the judge."""

import json
import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple

from judgekit.judges.records import JudgeStoppedError, Outcome, Reply

_QUOTA = re.compile(
    r"insufficient_quota|credit_balance_exhausted|billing_not_active|spend_limit_(exceeded|reached)"
    r"|credit balance is too low|billing_error|specified (\w+ )?api usage limits"
)
_BAD_KEY = re.compile(r"invalid_api_key|api key not valid|api_key_invalid|authentication_error")
_NO_MODEL = re.compile(r"model_not_found|not a valid model|deploymentnotfound|not_found_error")
_BAD_SETTING = re.compile(r"unsupported_value|unsupported_parameter|unknown_parameter")
_TOO_LONG = re.compile(
    r"context[ _](length|size|window)|exceed_context|prompt is too long|request_too_large"
    r"|string_above_max_length|maximum number of tokens"
)
_REFUSED = re.compile(r"content_filter|content_policy|invalid_prompt|moderation|was flagged")


class Fault(NamedTuple):
    """A failed exchange. The status is 0 when no response came."""

    status: int
    body: str
    retry_after: float | None = None
    unreachable: bool = False

    @property
    def is_temporary(self) -> bool:
        is_passing = self.status in (0, 408, 409, 429, 500) or self.status > 501
        return (is_passing or self.waits_for_credit) and self.outcome == "error"

    @property
    def waits_for_credit(self) -> bool:
        """OpenRouter holds credit for each request in flight, and frees it when that one ends."""
        is_passing = "in_flight_budget" in self.body or self.retry_after is not None
        return self.status == 402 and is_passing

    @property
    def may_be_charged(self) -> bool:
        """Whether the model may have written a reply that was lost on its way to us."""
        is_of_a_gateway = self.status in (408, 502, 504, 520, 524)
        return is_of_a_gateway or (self.status in (0, 200) and not self.unreachable)

    @property
    def outcome(self) -> Outcome:
        text = self.body.lower()
        if self.status == 429:  # One request may be larger than a whole minute's allowance.
            return "too_long" if "request too large" in text else "error"
        if self.status == 413 or _TOO_LONG.search(text):
            return "too_long"
        return "refused" if self.status in (400, 403) and _REFUSED.search(text) else "error"

    def reply(self) -> Reply:
        return Reply(self.outcome, f"HTTP {self.status}: {self.body}" if self.status else self.body)

    def stop_if_fatal(self) -> None:
        if self.outcome != "error" or self.waits_for_credit:
            return
        text = self.body.lower()
        if self.status == 402 or _QUOTA.search(text):
            raise JudgeStoppedError(f"its quota or credit is spent. {self.message}")
        if self.status == 401 or _BAD_KEY.search(text):
            # The server's own words are left out, because they often show part of the key.
            raise JudgeStoppedError("the server rejected its key. Check api_key_env.")
        if self.status == 403 and text.lstrip().startswith(("{", "[")):  # Not a firewall's page.
            raise JudgeStoppedError(f"its key may not use this model. {self.message}")
        if self.status == 404 or _NO_MODEL.search(text):
            raise JudgeStoppedError(
                f"the server does not know its model, or base_url is wrong. {self.message}"
            )
        if self.status == 400 and _BAD_SETTING.search(text):
            raise JudgeStoppedError(f"the server rejected one of its settings. {self.message}")

    @property
    def message(self) -> str:
        said: Any = self.body
        try:
            said = json.loads(self.body)
            said = (said[0] if isinstance(said, list) else said)["error"]
            said = said["message"]
        except (ValueError, LookupError, TypeError):
            pass
        return f"The server said: {' '.join(str(said).split())[:300]}"


def fault_within(response: Any, text: str) -> Fault | None:
    """A gateway such as OpenRouter sends its provider's error, and that status, under a 200."""
    choices = response.get("choices") or [{}]
    error = response.get("error") or choices[0].get("error")
    code = str(error.get("code")) if isinstance(error, dict) else ""
    return (
        Fault(int(code), text, retry_after({}, text)) if re.fullmatch(r"[45]\d\d", code) else None
    )


def retry_after(headers: Mapping[str, str], body: str = "") -> float | None:
    """In seconds. A header may give milliseconds, seconds or a date. Some use the body."""
    if delay := re.search(r'retryDelay\\*"\s*:\s*\\*"(\d+(?:\.\d+)?)s', body):
        return float(delay[1]) + 1  # It is rounded down.
    for name, scale in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"\d+(\.\d+)?", headers.get(name, "")):
            return float(headers[name]) * scale
    if passed_on := re.search(r'"retry-after"\s*:\s*"?(\d+(?:\.\d+)?)', body, re.I):
        return float(passed_on[1])
    try:
        return max(parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time(), 0)
    except (KeyError, ValueError):
        return None
