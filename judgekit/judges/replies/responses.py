"""Take a hosted API's response apart: how it ended, its text and its tokens.

No SDK is needed, so a stored response can be read again wherever its study is opened.
"""

import json
import re
from collections.abc import Collection
from typing import Any, NamedTuple

from judgekit.judges.faults import Fault, fault_within
from judgekit.judges.records import Outcome, Reply, Usage
from judgekit.judges.replies import Reading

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
    provider: str, response: str, reading: Reading, failures: Collection[str]
) -> Reply | Fault:
    """A reply that did not end normally keeps the whole response as its raw text."""
    try:
        fields = json.loads(response)
        if fault := fault_within(fields, response):
            return fault
        outcome, text, usage = _message(fields) if provider == "anthropic" else _chat(fields)
    except (ValueError, LookupError, TypeError, AttributeError):
        return Fault(200, response)
    if outcome is None and _is_whole(text, reading, failures):
        outcome = "ok"
    reply = reading.read(text, failures) if outcome == "ok" else Reply(outcome or "error", response)
    model = fields.get("model")
    return reply._replace(usage=usage, model=model if isinstance(model, str) else None)


def _is_whole(text: str, reading: Reading, failures: Collection[str]) -> bool:
    """Whether a text gives a verdict, and shows by itself that it was not cut off."""
    if reading.read(text, failures).outcome != "ok":
        return False
    last_line = text.strip().splitlines()[-1].rstrip("*` ")
    ends_in_a_verdict = reading.read(last_line.rpartition(",")[2], failures).outcome == "ok"
    return reading.is_json or ends_in_a_verdict or last_line.endswith((".", "!", "}", "\u3002"))


def _outcome_of(ending: object) -> Outcome | None:
    name = str(ending).lower().partition(":")[0]
    return next((outcome for outcome, names in _ENDINGS.items() if re.search(names, name)), None)


def _chat(response: dict[str, Any]) -> _Parts:
    """Of Chat Completions."""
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
    """Of Anthropic's Messages."""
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
