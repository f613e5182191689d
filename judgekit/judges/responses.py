"""Take a hosted API's response apart: its error, or how it ended, its text and its tokens.

No SDK is needed, so a stored response can be read again wherever its study is opened.
"""

import json
import re
import time
from collections.abc import Collection, Mapping
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple

from judgekit.judges.reading import ReplyReader, RewriteReader
from judgekit.judges.records import JudgeReply, JudgeStoppedError, Outcome, Usage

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
    """A request that failed.

    Attributes:
        status: The HTTP status, or 0 when no response came.
        body: The response's text, or else the client's error.
        retry_after: The seconds that the server asks us to wait.
        unreachable: Whether no connection was made, so that nothing can have been charged.
    """

    status: int
    body: str
    retry_after: float | None = None
    unreachable: bool = False

    @property
    def is_temporary(self) -> bool:
        """Whether the same request may succeed later."""
        is_passing = self.status in (0, 408, 409, 429, 500) or self.status > 501
        return (is_passing or self.waits_for_credit) and self.outcome == "error"

    @property
    def waits_for_credit(self) -> bool:
        """Whether OpenRouter is holding the account's credit for other requests in flight."""
        is_passing = "in_flight_budget" in self.body or self.retry_after is not None
        return self.status == 402 and is_passing

    @property
    def may_be_charged(self) -> bool:
        """Whether the model may have written a reply that was lost on its way to us."""
        is_of_a_gateway = self.status in (408, 502, 504, 520, 524)
        return is_of_a_gateway or (self.status in (0, 200) and not self.unreachable)

    @property
    def outcome(self) -> Outcome:
        """The kind of failure under which this is stored."""
        text = self.body.lower()
        if self.status == 429:  # One request may be larger than a whole minute's allowance.
            return "too_long" if "request too large" in text else "error"
        if self.status == 413 or _TOO_LONG.search(text):
            return "too_long"
        return "refused" if self.status in (400, 403) and _REFUSED.search(text) else "error"

    def reply(self) -> JudgeReply:
        """The failed reply to store."""
        return JudgeReply(
            self.outcome, f"HTTP {self.status}: {self.body}" if self.status else self.body
        )

    def stop_if_fatal(self) -> None:
        """Raise `JudgeStoppedError` if every other request would fail in the same way."""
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
        """A sentence that quotes the server's own message."""
        message: Any = self.body
        try:
            message = json.loads(self.body)
            message = (message[0] if isinstance(message, list) else message)["error"]
            message = message["message"]
        except (ValueError, LookupError, TypeError):
            pass
        return f"The server said: {' '.join(str(message).split())[:300]}"


def fault_within(response: Any, text: str) -> Fault | None:
    """The provider's error that a gateway such as OpenRouter has sent under status 200, if any."""
    choices = response.get("choices") or [{}]
    error = response.get("error") or choices[0].get("error")
    code = str(error.get("code")) if isinstance(error, dict) else ""
    return (
        Fault(int(code), text, retry_after({}, text)) if re.fullmatch(r"[45]\d\d", code) else None
    )


def retry_after(headers: Mapping[str, str], body: str = "") -> float | None:
    """The seconds that a server asks us to wait, in a header or in the body."""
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


# Compatible servers have their own names for the same endings. The first match decides.
_ENDINGS: dict[Outcome, str] = {
    "truncated": r"length|max.*token|token.*limit|context|truncat|incomplete|unfinished",
    "refused": r"filter|refus|safety|sensitive|recitation|block|prohibited|guardrail|spii|moderat",
    "unparsed": r"schema_enforcement_failed",
    "error": r"error|fail|tool|function|pause|abort|cancel|interrupt|time_?out|deadline|resource",
    "ok": r"stop|eos|eot|^end|complete|finish|done|normal|success",
}


class _Parts(NamedTuple):
    outcome: Outcome | None  # `ok` is a normal ending, whatever was written. None is unknown.
    text: str
    usage: Usage


def read_response(
    provider: str, response: str, reader: ReplyReader, failures: Collection[str]
) -> JudgeReply | Fault:
    """Read a response's verdict and tokens, or the fault that it holds.

    A reply that did not end normally keeps the whole response as its raw text.
    """
    try:
        fields = json.loads(response)
        if fault := fault_within(fields, response):
            return fault
        outcome, text, usage = _message(fields) if provider == "anthropic" else _chat(fields)
    except (ValueError, LookupError, TypeError, AttributeError):
        return Fault(200, response)
    if outcome is None and _is_whole(text, reader, failures):
        outcome = "ok"
    reply = (
        reader.read(text, failures) if outcome == "ok" else JudgeReply(outcome or "error", response)
    )
    model = fields.get("model")
    return reply._replace(usage=usage, model=model if isinstance(model, str) else None)


def _is_whole(text: str, reader: ReplyReader, failures: Collection[str]) -> bool:
    """Whether a text gives a verdict, and shows by itself that it was not cut off."""
    if isinstance(reader, RewriteReader) or reader.read(text, failures).outcome != "ok":
        return False
    last_line = text.strip().splitlines()[-1].rstrip("*` ")
    ends_in_a_verdict = reader.read(last_line.rpartition(",")[2], failures).outcome == "ok"
    return reader.is_json or ends_in_a_verdict or last_line.endswith((".", "!", "}", "\u3002"))


def _outcome_of(ending: object) -> Outcome | None:
    name = str(ending).lower().partition(":")[0]
    return next((outcome for outcome, names in _ENDINGS.items() if re.search(names, name)), None)


def _chat(response: dict[str, Any]) -> _Parts:
    """The parts of a response of Chat Completions."""
    choice = response["choices"][0]
    message = choice.get("message") or {}
    outcome = _outcome_of(choice.get("finish_reason"))
    if message.get("refusal"):
        outcome = "refused"
    elif response.get("error") or choice.get("error") or len(response["choices"]) > 1:
        outcome = "error"
    text = message.get("content") or ""
    if isinstance(text, list):
        text = "".join(part["text"] for part in text if part["type"] == "text")
    if not str(text).strip():
        text = _misplaced_json(message.get("reasoning_content") or message.get("reasoning"))
    prompt = _count(response, "usage", "prompt_tokens")
    # Gemini counts its thinking in the total alone.
    all_output = _count(response, "usage", "total_tokens") - prompt
    usage = Usage(
        prompt,
        max(_count(response, "usage", "completion_tokens"), all_output),
        _count(response, "usage", "prompt_tokens_details", "cached_tokens"),
        _count(response, "usage", "prompt_tokens_details", "cache_write_tokens"),
    )
    return _Parts(outcome, str(text), usage)


def _message(response: dict[str, Any]) -> _Parts:
    """The parts of a response of Anthropic's Messages."""
    blocks = response["content"]
    text = "".join(block["text"] for block in blocks if block["type"] == "text")
    if not text.strip():
        text = _misplaced_json("".join(block.get("thinking", "") for block in blocks))
    read = _count(response, "usage", "cache_read_input_tokens")
    written = _count(response, "usage", "cache_creation_input_tokens")
    fresh = _count(response, "usage", "input_tokens")
    usage = Usage(fresh + read + written, _count(response, "usage", "output_tokens"), read, written)
    return _Parts(_outcome_of(response.get("stop_reason")), text, usage)


def _misplaced_json(reasoning: Any) -> str:
    """The reasoning field, if it is one JSON object and nothing else.

    A schema keeps a model from closing its thought, so some servers file the whole reply there.
    A thought that only holds an object is a draft, and gives no verdict.
    """
    try:
        return reasoning if isinstance(json.loads(reasoning, strict=False), dict) else ""
    except (ValueError, TypeError, RecursionError):
        return ""


def _count(fields: Any, *path: str) -> int:
    """A count of tokens, which compatible servers may leave out."""
    for name in path:
        fields = fields.get(name) if isinstance(fields, dict) else None
    return max(fields, 0) if type(fields) is int else 0
