"""What the two APIs have in common: the key, the SDKs' errors, and the shape of an answer."""

import json
import os
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import datetime
from types import ModuleType
from typing import Any, ClassVar

import httpx2

from judgekit.config.judges import JudgeConfig
from judgekit.judges.faults import Fault, retry_after
from judgekit.judges.prices import is_on_this_machine
from judgekit.judges.records import Case, JudgeStoppedError, Reply
from judgekit.judges.replies import Reading
from judgekit.judges.replies.responses import read_response

Body = dict[str, Any]
_NO_KEY = "no-key"
_SHORTEST_SECRET = 8  # Local servers are given words such as "x", which are no secret.


class FaultError(Exception):
    def __init__(self, fault: Fault) -> None:
        self.fault = fault


class Api(ABC):
    """The SDKs' own retries are off: they repeat a spent quota, and could create a batch twice."""

    sdk: ModuleType
    key_variable: ClassVar[str]
    batch_limits: ClassVar[tuple[int, int]]  # Requests and bytes.
    batches_carry_a_token: ClassVar[bool]

    def __init__(self, judge: JudgeConfig) -> None:
        self.judge = judge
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
    def rejected_feature(self, fault: Fault, body: Body) -> str | None: ...

    @abstractmethod
    def send(self, body: Body) -> str:
        """The response's text, which the SDKs' own parsing could turn into a false verdict."""

    @abstractmethod
    def submit(self, bodies: dict[str, Body], token: str) -> str:
        """Create a batch, and return its id."""

    @abstractmethod
    def batches_like(self, token: str, size: int, since: datetime) -> list[str]:
        """The batches that could be the one whose creation was never confirmed."""

    @abstractmethod
    def results(self, batch: str) -> Iterator[tuple[str, str | Fault]] | None:
        """Each finished request's key and response. None while the batch is running."""

    def read(self, response: str, reading: Reading, failures: Collection[str]) -> Reply | Fault:
        return read_response(self.judge.provider, self.redacted(response), reading, failures)

    @contextmanager
    def faults(self) -> Iterator[None]:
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
        """Under status 200, the SDKs pass on a page of HTML or an error as if it were the batch."""
        try:
            with self.faults():
                yield
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise FaultError(Fault(200, f"something that is no batch ({error!r}).")) from None

    def redacted(self, text: str) -> str:
        return text.replace(self._key, "[key]") if len(self._key) >= _SHORTEST_SECRET else text

    def _find_key(self) -> str:
        """The provider's usual key goes to another server only if the config names it."""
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
    return {name: value for name, value in options.items() if value is not None}
