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
from judgekit.judges.hosted.api import Api, Body, given
from judgekit.judges.prices import BYTES_PER_TOKEN, LIMIT_NAMES
from judgekit.judges.prompt import reply_schema
from judgekit.judges.records import Case, JudgeStoppedError, QueueFullError

_ENDPOINT: Final = "/v1/chat/completions"
_OPENAIS_OWN = re.compile(r"(?:ft:)?(?:gpt-(\d+)(?:\.(\d+))?|o\d)")
_UNKNOWN_FIELD = re.compile(
    r"unsupported|not support|unknown|recogni[sz]e|extra|permitted|allowed here|unexpected|unused"
    r"|not allowed|both|same time|only one|deprecated",
    re.I,
)
_SHORTEST_CACHED_TOKENS = 1024
_NEVER_RUN = ("batch_expired", "batch_cancelled")


class OpenAiApi(Api):
    sdk = openai
    key_variable = "OPENAI_API_KEY"
    batch_limits = (50_000, 200_000_000)
    batches_carry_a_token = True

    def _client(self, **options: Any) -> Any:
        return openai.OpenAI(**options)

    def body(self, case: Case, dropped: Collection[str], bound: int | None = None) -> Body:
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
        # OpenAI refuses the older name. Ollama and DeepSeek ignore the newer, and say nothing.
        is_at_openai = host.endswith(("openai.com", "azure.com"))
        usual, other = LIMIT_NAMES[::-1] if own or is_at_openai else LIMIT_NAMES
        if judge.max_tokens is not None:
            body[other if usual in dropped else usual] = judge.max_tokens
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
        body |= judge.extra_body
        if bound is not None:
            if other in judge.extra_body:
                usual, other = other, usual
            # Another server may ignore either name, so it gets both until it objects.
            names = [name for name in (usual, other) if name not in dropped]
            if not names:
                raise JudgeStoppedError(
                    "its server takes no limit on tokens, so a limit on cost cannot be kept. "
                    "Use --limit in place of --max-cost."
                )
            body = {name: value for name, value in body.items() if name not in LIMIT_NAMES}
            takes_one = is_at_openai or "both_limits" in dropped
            body |= dict.fromkeys(names[:1] if takes_one else names, bound)
        return body

    def rejected_feature(self, fault: Fault, body: Body) -> str | None:
        if "response_format" in body and re.search(
            r"response_format|json_schema|structured output", fault.body, re.I
        ):
            return "schema"
        if "prompt_cache_options" in body and "prompt_cache" in fault.body:
            return "prompt_cache"
        # A limit that is merely too large must not be tried under a name that the server ignores.
        named = [name for name in LIMIT_NAMES if name in body and name in fault.body]
        if not (named and _UNKNOWN_FIELD.search(fault.message)):
            return None
        return min(named, key=fault.body.index)  # The other is named as the one to use instead.

    def send(self, body: Body) -> str:
        return self.client.chat.completions.with_raw_response.create(
            model=body["model"], messages=[], extra_body=body
        ).text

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
