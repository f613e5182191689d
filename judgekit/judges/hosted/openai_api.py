"""Chat Completions, at OpenAI or any compatible server, and OpenAI's batches."""

import json
import re
from collections.abc import Collection, Iterator
from datetime import datetime
from itertools import takewhile
from typing import Any, Final

import openai

from judgekit.hashing import digest
from judgekit.judges.faults import Fault
from judgekit.judges.hosted.api import Api, Body, Ending, count, given
from judgekit.judges.prices import BYTES_PER_TOKEN
from judgekit.judges.prompt import reply_schema
from judgekit.judges.records import Case, JudgeStoppedError, Outcome, QueueFullError, Usage

_ENDPOINT: Final = "/v1/chat/completions"
# Compatible servers have their own words for the same endings.
_OUTCOMES: dict[str, Outcome] = dict.fromkeys(
    ("stop", "eos", "eos_token", "end_turn", "stop_sequence"), "ok"
)
_OUTCOMES |= dict.fromkeys(("length", "model_length", "max_tokens"), "truncated")
_OUTCOMES["content_filter"] = "refused"
_OPENAIS_OWN = re.compile(r"(?:ft:)?(?:gpt-(\d+)(?:\.(\d+))?|o\d)")
_LIMITS = ("max_tokens", "max_completion_tokens")
_SHORTEST_CACHED_TOKENS = 1024
_NEVER_RUN = ("batch_expired", "batch_cancelled")


class OpenAiApi(Api):
    sdk = openai
    key_variable = "OPENAI_API_KEY"
    batch_limits = (50_000, 200_000_000)
    batches_carry_a_token = True

    def _client(self, **options: Any) -> Any:
        return openai.OpenAI(**options)

    def body(self, case: Case, dropped: Collection[str]) -> Body:
        judge, host = self.judge, self.client.base_url.host
        messages: list[Body] = [{"role": "user", "content": case.user}]
        if case.system:  # It comes first and never changes, which is what lets servers cache it.
            messages.insert(0, {"role": "system", "content": case.system})
        body = given(
            model=judge.model,
            messages=messages,
            temperature=judge.temperature,
            reasoning_effort=judge.effort,
        )
        own = _OPENAIS_OWN.match(judge.model)
        if judge.max_tokens is not None:
            # OpenAI refuses the older name. Ollama and DeepSeek ignore the newer, and say nothing.
            limits = _LIMITS[::-1] if own or host.endswith(("openai.com", "azure.com")) else _LIMITS
            body[limits[limits[0] in dropped]] = judge.max_tokens
        if "schema" not in dropped:
            schema = {"name": "verdict", "strict": True, "schema": reply_schema(case)}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        if host == "api.openai.com" and case.system:
            body["prompt_cache_key"] = digest(case.system)
        version = (int(own[1] or 0), int(own[2] or 0)) if own else (0, 0)
        if (5, 6) <= version < (35, 0) and "prompt_cache" not in dropped:  # Azure's 35 is 3.5.
            # Otherwise every whole prompt is written to the cache, at a surcharge, and never read.
            body["prompt_cache_options"] = {"mode": "explicit"}
            if len(case.system.encode()) >= BYTES_PER_TOKEN * _SHORTEST_CACHED_TOKENS:
                mark = {"prompt_cache_breakpoint": {"mode": "explicit"}}
                messages[0]["content"] = [{"type": "text", "text": case.system} | mark]
        return body | judge.extra_body

    def rejected_feature(self, fault: Fault, body: Body) -> str | None:
        if "response_format" in body and re.search(
            r"response_format|json_schema|structured output", fault.body, re.I
        ):
            return "schema"
        if "prompt_cache_options" in body and "prompt_cache" in fault.body:
            return "prompt_cache"
        # A limit that is merely too large must not be tried under a name that the server ignores.
        is_unknown = re.search(r"support|unknown|recogni[sz]e|extra|permitted", fault.body, re.I)
        named = [name for name in _LIMITS if name in body and name in fault.body]
        return named[0] if named and is_unknown else None

    def send(self, body: Body) -> str:
        return self.client.chat.completions.with_raw_response.create(
            model=body["model"], messages=[], extra_body=body
        ).text

    def ending(self, response: Body) -> Ending:
        choice = response["choices"][0]
        message = choice.get("message") or {}
        reason = str(choice.get("finish_reason")).lower().partition(":")[0]
        outcome = _OUTCOMES.get(reason, "error")
        if message.get("refusal"):
            outcome = "refused"
        elif response.get("error") or choice.get("error") or len(response["choices"]) > 1:
            outcome = "error"
        text = message.get("content") or ""
        if isinstance(text, list):
            text = "".join(part["text"] for part in text if part["type"] == "text")
        prompt = count(response, "usage", "prompt_tokens")
        # Gemini counts its thinking in the total alone.
        all_output = count(response, "usage", "total_tokens") - prompt
        usage = Usage(
            prompt,
            max(count(response, "usage", "completion_tokens"), all_output),
            count(response, "usage", "prompt_tokens_details", "cached_tokens"),
            count(response, "usage", "prompt_tokens_details", "cache_write_tokens"),
        )
        return Ending(outcome, str(text), usage)

    def submit(self, bodies: dict[str, Body], token: str) -> str:
        call = {"method": "POST", "url": _ENDPOINT}
        requests = ({"custom_id": key, **call, "body": body} for key, body in bodies.items())
        lines = b"".join(json.dumps(request).encode() + b"\n" for request in requests)
        file = self.client.files.create(file=("requests.jsonl", lines), purpose="batch")
        return self.client.batches.create(
            input_file_id=file.id,
            endpoint=_ENDPOINT,
            completion_window="24h",
            metadata={"judgekit": token},
        ).id

    def batches_like(self, token: str, size: int, since: datetime) -> list[str]:
        newest_first = self.client.batches.list(limit=100)
        recent = takewhile(lambda batch: batch.created_at >= since.timestamp(), newest_first)
        return [batch.id for batch in recent if (batch.metadata or {}).get("judgekit") == token]

    def results(self, batch: str) -> Iterator[tuple[str, str | Fault]] | None:
        found = self.client.batches.retrieve(batch)
        has_ended = found.status in ("completed", "expired", "cancelled", "failed")
        return self._lines(found) if has_ended else None

    def _lines(self, batch: Any) -> Iterator[tuple[str, str | Fault]]:
        for file in filter(None, (batch.output_file_id, batch.error_file_id)):
            with self.client.files.with_streaming_response.content(file) as content:
                for line in map(json.loads, filter(str.strip, _split_lines(content.iter_text()))):
                    if response := line.get("response"):
                        status, text = response["status_code"], json.dumps(response["body"])
                        yield line["custom_id"], text if status == 200 else Fault(status, text)
                    elif (line.get("error") or {}).get("code") not in _NEVER_RUN:
                        yield line["custom_id"], Fault(0, json.dumps(line))
        if batch.status == "failed":
            errors = (batch.errors and batch.errors.data) or []
            said = "; ".join(str(error.message) for error in errors[:3])
            if any(error.code == "token_limit_exceeded" for error in errors):
                raise QueueFullError(said)
            raise JudgeStoppedError(f"its batch failed. The server said: {said}")


def _split_lines(parts: Iterator[str]) -> Iterator[str]:
    """At line feeds only. The SDK also splits at characters that JSON strings may hold raw."""
    rest = ""
    for part in parts:
        *lines, rest = (rest + part).split("\n")
        yield from lines
    yield rest
