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
from judgekit.judges.prompt import reply_schema
from judgekit.judges.records import Case, JudgeStoppedError, Outcome, Usage

_ENDPOINT: Final = "/v1/chat/completions"
_OUTCOMES: dict[str, Outcome] = {"stop": "ok", "length": "truncated", "content_filter": "refused"}
_NEVER_RUN = ("batch_expired", "batch_cancelled")


class OpenAiApi(Api):
    sdk = openai
    key_variable = "OPENAI_API_KEY"
    batch_limits = (50_000, 200_000_000)
    batches_carry_a_token = True

    def _client(self, **options: Any) -> Any:
        return openai.OpenAI(**options)

    def body(self, case: Case, dropped: Collection[str]) -> Body:
        judge = self.judge
        limit = "max_tokens" if "max_completion_tokens" in dropped else "max_completion_tokens"
        body = given(
            model=judge.model,
            # The rubric comes first and never changes, which is what lets servers cache it.
            messages=[
                {"role": "system", "content": case.system},
                {"role": "user", "content": case.user},
            ],
            temperature=judge.temperature,
            reasoning_effort=judge.effort,
        )
        if judge.max_tokens is not None:
            body[limit] = judge.max_tokens
        if "schema" not in dropped:
            schema = {"name": "verdict", "strict": True, "schema": reply_schema(case)}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        if self.client.base_url.host == "api.openai.com":
            body["prompt_cache_key"] = digest(case.system)
        return body | judge.extra_body

    def rejected_feature(self, fault: Fault, body: Body) -> str | None:
        if "response_format" in body and re.search(
            r"response_format|json_schema|structured output", fault.body, re.I
        ):
            return "schema"
        name = "max_completion_tokens"
        return name if name in body and name in fault.body else None

    def send(self, body: Body) -> str:
        return self.client.chat.completions.with_raw_response.create(
            model=body["model"], messages=[], extra_body=body
        ).text

    def ending(self, response: Body) -> Ending:
        choice = response["choices"][0]
        message = choice.get("message") or {}
        outcome = _OUTCOMES.get(choice.get("finish_reason"), "error")
        if message.get("refusal"):
            outcome = "refused"
        elif response.get("error") or choice.get("error") or len(response["choices"]) > 1:
            outcome = "error"
        text = message.get("content") or ""
        if isinstance(text, list):
            text = "".join(part["text"] for part in text if part["type"] == "text")
        usage = Usage(
            count(response, "usage", "prompt_tokens"),
            count(response, "usage", "completion_tokens"),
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
            errors = [error.message for error in (batch.errors and batch.errors.data) or ()]
            raise JudgeStoppedError(f"its batch failed. The server said: {'; '.join(errors[:3])}")


def _split_lines(parts: Iterator[str]) -> Iterator[str]:
    """At line feeds only. The SDK also splits at characters that JSON strings may hold raw."""
    rest = ""
    for part in parts:
        *lines, rest = (rest + part).split("\n")
        yield from lines
    yield rest
