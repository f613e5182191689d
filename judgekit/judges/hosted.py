"""The providers' HTTP APIs: requests, batches and errors.

A new provider is a subclass of `Api`, named in `connect`. No SDK is imported until a judge
connects.
"""

import json
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import datetime
from importlib import import_module
from itertools import takewhile
from typing import Any, ClassVar, Final

import httpx2

from judgekit.config.judges import JudgeConfig
from judgekit.hashing import digest
from judgekit.judges.cost import (
    BYTES_PER_TOKEN,
    DEFAULT_MAX_TOKENS,
    LIMIT_NAMES,
    is_on_this_machine,
)
from judgekit.judges.prompts import reply_schema
from judgekit.judges.reading import ReplyReader
from judgekit.judges.records import Case, JudgeReply, JudgeStoppedError, QueueFullError
from judgekit.judges.responses import Fault, read_response, retry_after

Body = dict[str, Any]
_NO_KEY = "no-key"
_SHORTEST_SECRET = 8  # Local servers are given words such as "x", which are no secret.


class FaultError(Exception):
    """Carries a `Fault` out of a call to an SDK."""

    def __init__(self, fault: Fault) -> None:
        self.fault = fault


class Api(ABC):
    """One judge's connection to its provider.

    The SDKs' own retries are off, because they repeat a request whose quota is spent, and could
    create a batch twice.
    """

    key_variable: ClassVar[str]
    batch_limits: ClassVar[tuple[int, int]]  # Requests and bytes.
    batches_carry_a_token: ClassVar[bool]

    def __init__(self, judge: JudgeConfig) -> None:
        self.judge = judge
        self.sdk = import_module(judge.provider)  # An SDK is slow to import.
        self._key = self._find_key()
        self.client: Any = self._client(
            api_key=self._key, base_url=judge.base_url, timeout=judge.timeout, max_retries=0
        )

    @abstractmethod
    def _client(self, **options: Any) -> Any: ...

    @abstractmethod
    def body(self, case: Case, dropped: Collection[str], bound: int | None = None) -> Body:
        """The request, less the optional features that this server has rejected.

        `bound` is the most tokens that the reply may have under a limit on cost.
        """

    @abstractmethod
    def rejected_feature(self, fault: Fault, body: Body) -> str | None:
        """The optional feature of `body` that the fault complains of, if there is one."""

    @abstractmethod
    def send(self, body: Body) -> str:
        """Send one request, and return the response's text.

        We parse it ourselves, since the SDKs' lenient parsing could give a false verdict.
        """

    @abstractmethod
    def submit(self, bodies: dict[str, Body], token: str) -> str:
        """Create a batch, and return its id."""

    @abstractmethod
    def batches_like(self, token: str, size: int, since: datetime) -> list[str]:
        """The batches that could be the one whose creation was never confirmed."""

    @abstractmethod
    def results(self, batch: str) -> Iterator[tuple[str, str | Fault]] | None:
        """Each finished request's key and response. None while the batch is running."""

    def read(
        self, response: str, reader: ReplyReader, failures: Collection[str]
    ) -> JudgeReply | Fault:
        """Read a response, with the key taken out of it."""
        return read_response(self.judge.provider, self.redacted(response), reader, failures)

    @contextmanager
    def faults(self) -> Iterator[None]:
        """Turn the SDK's errors into `FaultError`."""
        try:
            yield
        except self.sdk.APIStatusError as error:
            text = self.redacted(error.response.text)
            wait = retry_after(error.response.headers, text)
            raise FaultError(Fault(error.status_code, text, wait)) from None
        except (self.sdk.APIConnectionError, httpx2.HTTPError, json.JSONDecodeError) as error:
            cause = error.__cause__ if isinstance(error, self.sdk.APIConnectionError) else error
            unreachable = isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout)
            text = self.redacted(f"{type(cause or error).__name__}: {cause or error}")
            raise FaultError(Fault(0, text, unreachable=unreachable)) from None

    @contextmanager
    def batch_faults(self) -> Iterator[None]:
        """Like `faults`, and also for an error page that comes under status 200 as a batch."""
        try:
            with self.faults():
                yield
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise FaultError(Fault(200, f"something that is no batch ({error!r}).")) from None

    def redacted(self, text: str) -> str:
        """The text without the key."""
        return text.replace(self._key, "[key]") if len(self._key) >= _SHORTEST_SECRET else text

    def _find_key(self) -> str:
        """Read the key. The usual one goes to another server only if study.toml names it."""
        judge = self.judge
        if judge.base_url and not judge.api_key_env:
            return _NO_KEY
        variable = judge.api_key_env or self.key_variable
        key = os.environ.get(variable, "").strip()
        if not key and not is_on_this_machine(judge.base_url):
            raise JudgeStoppedError(f"it has no key. Set the environment variable {variable}.")
        if not (key.isascii() and key.isprintable()):
            raise JudgeStoppedError(f"the key in {variable} has characters that no key has.")
        return key or _NO_KEY


def given(**options: Any) -> Body:
    """The options that are not None."""
    return {name: value for name, value in options.items() if value is not None}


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
    """Chat Completions, at OpenAI or any compatible server, and OpenAI's batches."""

    key_variable = "OPENAI_API_KEY"
    batch_limits = (50_000, 200_000_000)
    batches_carry_a_token = True

    def _client(self, **options: Any) -> Any:
        return self.sdk.OpenAI(**options)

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
            message = "; ".join(str(error.message) for error in errors[:3])
            if any(error.code == "token_limit_exceeded" for error in errors):
                raise QueueFullError(message)
            raise JudgeStoppedError(f"its batch failed. The server said: {message}")


def _split_lines(parts: Iterator[str]) -> Iterator[str]:
    """Split at line feeds only. The SDK also splits at characters that JSON strings may hold."""
    rest = ""
    for part in parts:
        *lines, rest = (rest + part).split("\n")
        yield from lines
    yield rest


class AnthropicApi(Api):
    """Anthropic's Messages and their batches."""

    key_variable = "ANTHROPIC_API_KEY"
    batch_limits = (100_000, 256_000_000)
    batches_carry_a_token = False

    def _client(self, **options: Any) -> Any:
        return self.sdk.Anthropic(**options)

    def body(self, case: Case, dropped: Collection[str], bound: int | None = None) -> Body:
        judge = self.judge
        schema = {"type": "json_schema", "schema": reply_schema(case)}
        output = given(format=None if "schema" in dropped else schema, effort=judge.effort)
        rubric = {"type": "text", "text": case.system, "cache_control": {"type": "ephemeral"}}
        body = given(
            model=judge.model,
            max_tokens=judge.max_tokens or DEFAULT_MAX_TOKENS,
            system=[rubric] if case.system else None,
            messages=[{"role": "user", "content": case.user}],
            output_config=output or None,
            temperature=judge.temperature,
        )
        return body | judge.extra_body | given(max_tokens=bound)

    def rejected_feature(self, fault: Fault, body: Body) -> str | None:
        named = re.search(r"output_config|output.format|structured output", fault.body, re.I)
        return "schema" if named and "format" in body.get("output_config", {}) else None

    def send(self, body: Body) -> str:
        response = self.client.messages.with_raw_response.create(
            model=body["model"], max_tokens=body["max_tokens"], messages=[], extra_body=body
        )
        return response.http_response.text

    def submit(self, bodies: dict[str, Body], token: str) -> str:
        requests = [{"custom_id": key, "params": body} for key, body in bodies.items()]
        batches = self.client.messages.batches
        return batches.create(requests=[], extra_body={"requests": requests}).id

    def batches_like(self, token: str, size: int, since: datetime) -> list[str]:
        newest_first = self.client.messages.batches.list(limit=100)
        recent = takewhile(lambda batch: batch.created_at >= since, newest_first)
        return [one.id for one in recent if sum(one.request_counts.to_dict().values()) == size]

    def results(self, batch: str) -> Iterator[tuple[str, str | Fault]] | None:
        has_ended = self.client.messages.batches.retrieve(batch).processing_status == "ended"
        return self._lines(batch) if has_ended else None

    def _lines(self, batch: str) -> Iterator[tuple[str, str | Fault]]:
        for line in self.client.messages.batches.results(batch):
            if line.result.type == "succeeded":
                yield line.custom_id, line.result.message.to_json(indent=None, warnings=False)
            elif line.result.type == "errored":
                text = line.result.error.to_json(indent=None, warnings=False)
                yield line.custom_id, Fault(400 if "invalid_request_error" in text else 500, text)


def connect(judge: JudgeConfig) -> Api:
    """Make the judge's client, or raise `JudgeStoppedError` if it has no key."""
    return AnthropicApi(judge) if judge.provider == "anthropic" else OpenAiApi(judge)
