"""Traces from an OpenAI-compatible server, which is sent the prompt that the engine would use.

Only the model's tokenizer is loaded on this machine.
"""

import os
import time
from collections.abc import Generator, Sequence
from multiprocessing.pool import ThreadPool
from typing import Any

import httpx2
import openai

from judgekit.config.generation import ServerConfig
from judgekit.errors import InputError, listed, quoted
from judgekit.generation.engine.chat import Chat
from judgekit.generation.engine.hardware import placement_of
from judgekit.generation.engine.loading import describe_model
from judgekit.generation.engine.protocols import Protocols
from judgekit.generation.jobs import Decoding, Job, Prompt, TooLongError, Trace, UnreachableError
from judgekit.generation.setup import Setup
from judgekit.thinking import THINK_CLOSE

# Every tokenizer splits this in its own way.
_PROBE = Prompt("If 12,345.6789 naïve widgets cost €3.50 each, what is \\frac{x^2}{7}? 你好", 0)
_REFUSALS = (400, 413, 422)
_PATH_HINT = " Does base_url end in /v1?"


class RefusedError(InputError):
    """The server will not take this request, though it may take others."""


class TraceServer:
    """A client of /completions, so that the server's own chat template plays no part."""

    def __init__(self, config: ServerConfig, chat: Chat) -> None:
        self.config, self.chat = config, chat
        self._key = os.environ.get(config.api_key_env, "").strip() if config.api_key_env else ""
        if config.api_key_env and not (
            self._key and self._key.isascii() and self._key.isprintable()
        ):
            raise InputError(f"The server's key is not in the variable {config.api_key_env}.")
        self._client = openai.OpenAI(
            base_url=config.base_url, api_key=self._key or "none", timeout=config.timeout
        )
        self.model = config.model or self._only_model()
        self._adds_a_start = self._check_tokenizer()
        self._takes_tokens = self._try_tokens()

    def trace(self, prompt: Prompt, decoding: Decoding, limit: int) -> tuple[Trace, str]:
        """Write a trace. Returns it with its origin: the model and build that the server names."""
        tokens = self.chat.question(prompt)
        sent = tokens if self._takes_tokens else self.chat.text.spelled(tokens, self._adds_a_start)
        try:
            reply = self._complete(sent, limit, self._sampling(prompt, decoding))
        except RefusedError as error:
            if any(word in str(error).lower() for word in ("context", "length")):
                raise TooLongError(str(error)) from None
            raise
        choice, usage = reply["choices"][0], reply["usage"]
        if usage["prompt_tokens"] != len(tokens):
            raise InputError(
                f"The server read {usage['prompt_tokens']:,} tokens of a prompt that has "
                f"{len(tokens):,}, so it has cut or changed it."
            )
        ending, written = choice.get("finish_reason"), usage["completion_tokens"]
        if ending not in ("stop", "length"):
            raise InputError(f"The server ended the trace with {quoted(ending)}.")
        if ending == "length" and written < limit:
            raise TooLongError(
                f"The server's context ended the trace after {written:,} of {limit:,} tokens. "
                f"Start it with a context of at least {len(tokens) + limit:,} for each request."
            )
        text = choice["text"].partition(THINK_CLOSE)[0] if self.chat.thinks else choice["text"]
        self.chat.check_text(text)
        # Servers differ in whether they count the stop token.
        length = limit if ending == "length" else len(self.chat.text.encode(text))
        # A local server names its model by a path, which tells of the user's machine.
        name = str(reply.get("model") or self.model).replace("\\", "/")
        name = name.rstrip("/").rpartition("/")[2] if name[:1] in "/." or ":/" in name else name
        origin = " ".join(filter(None, [name, reply.get("system_fingerprint")]))
        return Trace(text.strip(), length, ending), self._redacted(origin)

    def _sampling(self, prompt: Prompt, decoding: Decoding) -> dict[str, Any]:
        """The sampling keys of vLLM, SGLang and llama.cpp, each of which ignores the others'."""
        sampling = {
            "temperature": decoding.temperature,
            "top_p": decoding.top_p,
            "top_k": decoding.top_k or -1,
            "seed": prompt.seed % 2**31,
            "stop_token_ids": sorted(self.chat.trace_stops),
            # Otherwise these would come from the server's defaults, or the model's.
            "min_p": 0,
            "presence_penalty": 0,
            "frequency_penalty": 0,
            "repetition_penalty": 1,
            "repeat_penalty": 1,
            "samplers": ["temperature", "top_k", "top_p"],
        }
        if self.chat.thinks:
            sampling |= {"stop": [THINK_CLOSE], "preserved_tokens": [THINK_CLOSE]}
        return sampling

    def _check_tokenizer(self) -> bool:
        """Refuse a server with another tokenizer. Returns whether it adds a start token."""
        tokens, counts = self.chat.question(_PROBE), []
        for adds_a_start in (False, True):
            reply = self._complete(self.chat.text.spelled(tokens, adds_a_start), 1, {})
            counts.append(reply["usage"]["prompt_tokens"])
            if counts[-1] == len(tokens):
                return adds_a_start
            if counts[0] != len(tokens) + 1:
                break
        # A server may add a start token that the template lacks. Only tokens get past that.
        if counts == [len(tokens) + 1] * 2 and self._try_tokens():
            return False
        raise InputError(
            f"The server's {quoted(self.model)} splits a prompt into {counts[0]} tokens, and the "
            f"study's model into {len(tokens)}. It must serve the same model, on /completions."
        )

    def _try_tokens(self) -> bool:
        """Whether the server takes a prompt as token ids."""
        tokens = self.chat.question(_PROBE)
        try:
            return self._complete(tokens, 1, {})["usage"]["prompt_tokens"] == len(tokens)
        except RefusedError:
            return False

    def _only_model(self) -> str:
        reply = self._call(self._client.get, "/models")
        names = [each["id"] for each in reply.get("data") or []]
        if len(names) != 1:
            raise InputError(
                f"The server has {listed(names) or 'no list of models'}. "
                "Name one with `model` under [generation.server]."
            )
        return names[0]

    def _complete(self, prompt: str | list[int], limit: int, more: dict[str, Any]) -> Any:
        body = {"model": self.model, "prompt": prompt, "max_tokens": limit} | more
        reply = self._call(self._client.post, "/completions", body=body)
        match reply:
            case {
                "choices": [{"text": str()}],
                "usage": {"prompt_tokens": int(), "completion_tokens": int()},
            }:
                return reply
        failure = self._error(f"gave no completion with its token counts: {reply}")
        raise InputError(f"{failure}{_PATH_HINT}")

    def _call(self, verb: Any, path: str, **options: Any) -> dict[str, Any]:
        try:
            return dict(verb(path, cast_to=httpx2.Response, **options).json())
        except openai.APIStatusError as error:
            kind = RefusedError if error.status_code in _REFUSALS else InputError
            hint = _PATH_HINT if error.status_code == 404 else ""
            failure = self._error(f"answered {error.status_code}: {error.response.text}")
            raise kind(f"{failure}{hint}") from None
        except openai.APIConnectionError as error:
            failure = self._error(f"did not answer: {error.__cause__ or error}")
            raise UnreachableError(str(failure)) from None
        except (ValueError, TypeError):
            raise self._error("answered with something other than a JSON object") from None

    def _error(self, what: str) -> InputError:
        said = " ".join(self._redacted(what).split())[:400].rstrip(".")
        return InputError(f"The server at {self.config.base_url} {said}.")

    def _redacted(self, text: str) -> str:
        return text.replace(self._key, "[key]") if len(self._key) > 3 else text


def write_traces(
    setup: Setup, jobs: Sequence[Job], replays_here: bool
) -> Generator[Job, None, None]:
    """Have the server write these jobs' traces, and yield each job as it finishes."""
    config = setup.config
    assert config.server
    revision, dtype = setup.pinned(setup.own)
    revision = None if setup.own.is_folder else revision
    model = describe_model(setup.own.source, revision, config.device, dtype, config.thinks)
    if not (dtype or replays_here or config.device) and placement_of(None) == "cpu":
        raise InputError(
            "Set `dtype` under [generation]: bfloat16 if a GPU will replay these traces (float16 "
            "for an AWQ checkpoint, or a GPU before Ampere), or float32 for a CPU. This machine "
            "has no GPU, so it cannot tell."
        )
    server = TraceServer(config.server, model.chat)

    def write(job: Job) -> Job:
        try:
            limit = Protocols(job, model.chat, model.positions).trace_limit()
            trace, job.server = server.trace(job.prompt, job.decoding, limit)
        except InputError as error:
            job.error = error
            return job
        job.traces, job.hardware = [trace], f"a server with {job.server}"
        job.revision, job.dtype = model.revision, model.dtype
        return job

    # Its threads are daemons, so Ctrl-C does not wait for long requests.
    with ThreadPool(min(config.server.concurrency, len(jobs))) as threads:
        last = time.perf_counter()
        for job in threads.imap_unordered(write, jobs):
            if not job.error:  # Requests overlap, and their seconds must add up.
                job.seconds, last = time.perf_counter() - last, time.perf_counter()
            yield job
