"""Anthropic's Messages and their batches."""

import re
from collections.abc import Collection, Iterator
from datetime import datetime
from itertools import takewhile
from typing import Any

import anthropic

from judgekit.judges.faults import Fault
from judgekit.judges.hosted.api import Api, Body, given
from judgekit.judges.prices import DEFAULT_MAX_TOKENS
from judgekit.judges.prompt import reply_schema
from judgekit.judges.records import Case


class AnthropicApi(Api):
    sdk = anthropic
    key_variable = "ANTHROPIC_API_KEY"
    batch_limits = (100_000, 256_000_000)
    batches_carry_a_token = False

    def _client(self, **options: Any) -> Any:
        return anthropic.Anthropic(**options)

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
