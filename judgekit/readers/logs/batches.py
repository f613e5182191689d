"""The results of OpenAI's and Anthropic's batches: a line of JSON for each request."""

from collections.abc import Iterator
from typing import Any

from judgekit.readers.logs import common
from judgekit.readers.logs.common import LogRecord, as_dict, as_list, text_of
from judgekit.readers.opening import UserFile

ROW_WORD = "line"
_CUT_OFF = ("length", "max_tokens", "max_output_tokens", "model_context_window_exceeded")


def detect(file: UserFile) -> bool:
    row = common.first_record(file)
    has_envelope = "status_code" in as_dict(row.get("response")) or "type" in as_dict(
        row.get("result")
    )
    return (
        "custom_id" in row and not common.is_table(row) and (has_envelope or bool(row.get("error")))
    )


def read(file: UserFile) -> Iterator[LogRecord]:
    failed = []
    for line, row in common.json_records(file):
        body = as_dict(as_dict(row.get("response")).get("body"))
        body = body or as_dict(as_dict(row.get("result")).get("message"))
        if body.get("error") or not (replies := _replies(body)):
            failed.append(line)
            continue
        name = text_of(row.get("custom_id"))
        for number, (text, ending) in enumerate(replies):
            output = {
                "id": name,
                "question_id": name,
                "output": text,
                "cut_off": ending in _CUT_OFF,
            }
            if len(replies) > 1:
                output |= {"id": f"{name}/{number}", "seed": str(number)}
            yield LogRecord(line, dict(output), [])
    common.warn_of_failed(file, failed, ROW_WORD)


def _replies(body: dict[str, Any]) -> list[tuple[str, object]]:
    """Each one's text and how it ended, from Chat Completions, Responses or Messages."""
    if "choices" in body:
        found = []
        for choice in map(as_dict, as_list(body["choices"])):
            message = as_dict(choice.get("message"))
            thought = text_of(message.get("reasoning_content") or message.get("reasoning"))
            reply = message.get("content") or message.get("refusal") or choice.get("text")
            text = _joined(reply, "text") if isinstance(reply, list) else text_of(reply)
            found.append((common.with_thought(thought, text), choice.get("finish_reason")))
        return found
    if "output" in body:
        items = [
            one for one in map(as_dict, as_list(body["output"])) if one.get("type") == "message"
        ]
        text = "".join(_joined(one.get("content"), "text") for one in items)
        return [(text, as_dict(body.get("incomplete_details")).get("reason"))]
    if "content" in body:
        thought, text = (_joined(body["content"], key) for key in ("thinking", "text"))
        return [(common.with_thought(thought, text), body.get("stop_reason"))]
    return []


def _joined(blocks: object, key: str) -> str:
    return "".join(text_of(as_dict(block).get(key)) for block in as_list(blocks))
