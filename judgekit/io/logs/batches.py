"""The results of OpenAI's and Anthropic's batches: a line of JSON for each request."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from judgekit.files.opening import UserFile
from judgekit.io.logs import common
from judgekit.io.logs.common import LogRecord, as_dict, as_list, text_of

ROW_WORD = "line"
_CUT_OFF = ("length", "max_tokens", "max_output_tokens", "model_context_window_exceeded")


class BatchReply(NamedTuple):
    thought: str
    text: str
    ending: object  # The provider's word for why the reply ended.


def detect(file: UserFile, first: dict[str, Any]) -> bool:
    response, result = as_dict(first.get("response")), as_dict(first.get("result"))
    has_outcome = "status_code" in response or "type" in result or bool(first.get("error"))
    return "custom_id" in first and has_outcome and not common.is_table(first)


def read(file: UserFile) -> Iterator[LogRecord]:
    failed = []
    for line, row in common.json_records(file):
        body = as_dict(as_dict(row.get("response")).get("body"))
        body = body or as_dict(as_dict(row.get("result")).get("message"))
        if body.get("error") or not (found := replies(body)):
            failed.append(line)
            continue
        name = text_of(row.get("custom_id"))
        for number, reply in enumerate(found):
            output = {
                "id": name,
                "question_id": name,
                "output": common.with_thought(reply.thought, reply.text),
                "cut_off": reply.ending in _CUT_OFF,
            }
            if len(found) > 1:
                output |= {"id": f"{name}/{number}", "seed": str(number)}
            yield LogRecord(line, dict(output), [])
    common.warn_of_failed(file, failed, common.json_row_word(file))


def replies(body: dict[str, Any]) -> list[BatchReply]:
    """The replies in the body of a response from Chat Completions, Responses or Messages."""
    if "choices" in body:
        found = []
        for choice in map(as_dict, as_list(body["choices"])):
            message = as_dict(choice.get("message"))
            thought = text_of(message.get("reasoning_content") or message.get("reasoning"))
            reply = message.get("content") or message.get("refusal") or choice.get("text")
            text = _joined(reply, "text") if isinstance(reply, list) else text_of(reply)
            found.append(BatchReply(thought, text, choice.get("finish_reason")))
        return found
    if "output" in body:
        items = [
            one for one in map(as_dict, as_list(body["output"])) if one.get("type") == "message"
        ]
        text = "".join(_joined(one.get("content"), "text") for one in items)
        return [BatchReply("", text, as_dict(body.get("incomplete_details")).get("reason"))]
    if "content" in body:
        thought, text = (_joined(body["content"], key) for key in ("thinking", "text"))
        return [BatchReply(thought, text, body.get("stop_reason"))]
    return []


def _joined(blocks: object, key: str) -> str:
    return "".join(text_of(as_dict(block).get(key)) for block in as_list(blocks))
