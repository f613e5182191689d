"""promptfoo's results, as JSON or JSON Lines.

Each column of promptfoo's table, which is a provider with a prompt, becomes a method. Each metric
or type of assertion becomes a judge, and a thumb up or down in its viewer becomes a human label.
"""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from judgekit.errors import InputError, quoted, warn
from judgekit.files.opening import UserFile
from judgekit.io.logs import batches, common
from judgekit.io.logs.common import LogRecord, as_dict, as_list, text_of

ROW_WORD = "result"
Result = dict[str, Any]

ANNOTATOR = "promptfoo rater"  # The log does not say who gave a rating.
_HUMAN = "human"  # The type of assertion under which the viewer saves a rating.
_OPENING = re.compile(r'\s*\{\s*(?:"evalId"\s*:|"results"\s*:\s*\{\s*"version")')
_REFERENCES = ("reference_answer", "reference", "expected", "ground_truth")

# Only some assertions flag a grader's failure. The rest give one of promptfoo's own messages as
# their reason: either that the request failed, or that the grader's reply could not be used.
_REQUEST_FAILED = re.compile(
    r"API (?:call |response )?error(?=:| \d{3}\b)|Rate limit exceeded(?=:)"
    r"|Malformed response data(?=:)|Could not perform remote grading(?=:)"
    r"|(?:No output|No embedding|Embedding not found|Unknown error fetching \w+)\Z"
)
_REPLY_UNUSABLE = re.compile(
    r"Could not extract JSON from [\w-]+ response|Error parsing output: "
    r"|(?:Model grader|[\w-]+) produced (?:a )?malformed response(?::|\. We| - output)"
    r"|Factuality checker output did not match expected format: "
    r"|Invalid (?:select-best verdict|similarity score|category value): "
    r"|LLM-proposed evaluation (?:steps|result) |LLM does not propose any evaluation step"
)

_THINKING, _REASONING = "Thinking: ", "Reasoning: "
_SIGNED_THOUGHT = re.compile(
    r"(?:Thinking: (?P<thought>.*?)\nSignature: \S*|Redacted Thinking: \S+)(?:\n\n|\Z)", re.DOTALL
)


class _Column(NamedTuple):
    """A column of promptfoo's table. One provider may fill several, with different settings."""

    position: int
    provider: str
    prompt: str


def detect(file: UserFile, first: dict[str, Any]) -> bool:
    if not first:  # It was cut short or is too large, which `read` will report.
        return bool(_OPENING.match(file.start_of_text(200)))
    if "evalId" in first and isinstance(first.get("results"), dict):
        return True
    return _is_result(first) or any(map(_is_result, _results_in(first)))


def read(file: UserFile) -> Iterator[LogRecord]:
    results = _read_results(file)
    columns, tests = {}, {}
    for number, result in results.items():
        where = f"{file}, result {number}"
        columns[number], tests[number] = _column(result, where), _index(result, "testIdx", where)
    methods = _method_names(set(columns.values()))
    repeats = Counter[tuple[str, str]]()
    failed, estimated = [], []
    # promptfoo writes results as they finish, so repeats are numbered in the order of their tests.
    for number in sorted(results, key=tests.__getitem__):
        result, method = results[number], methods[columns[number]]
        response = as_dict(result.get("response"))
        if response.get("output") is None or (response.get("error") and not response["output"]):
            failed.append(number)
            continue
        if response["output"] == "[output stripped]":
            raise InputError(
                f"{file}, result {number}: promptfoo left the output out of this file. Export the "
                "results again without PROMPTFOO_STRIP_RESPONSE_OUTPUT."
            )
        text, is_estimated = _with_marked_thought(text_of(response["output"]), response)
        if is_estimated:
            estimated.append(number)
        output = _question(result)
        repeat = method, text_of(output["question_id"])
        repeats[repeat] += 1
        output |= {
            "system": method,
            "seed": str(repeats[repeat]),
            "output": text,
            "cut_off": response.get("finishReason") in ("length", "max_tokens"),
        }
        assertions = _assertion_results(as_dict(result.get("gradingResult")))
        ratings = assertions.pop(_HUMAN, [])
        verdicts = [_verdict(name, parts, text) for name, parts in assertions.items()]
        yield LogRecord(number, output, verdicts, _human_labels(ratings))
    common.warn_of_failed(file, sorted(failed), ROW_WORD)
    if estimated:
        warn(
            [
                f"{file}: in {len(estimated):,} outputs, the first at result {min(estimated)}, "
                'promptfoo does not mark where "Thinking: ..." ends, so the start of the answer '
                "was estimated. For exact answers, run the provider with showThinking: false."
            ]
        )


def _is_result(value: object) -> bool:
    keys = as_dict(value).keys()
    return {"promptIdx", "testIdx"} <= keys or {"provider", "prompt", "vars", "success"} <= keys


def _results_in(document: dict[str, Any]) -> list[Any]:
    """The command wraps the summary of a run in `results`, and the Node library does not."""
    results = document.get("results")
    return as_list(results.get("results") if isinstance(results, dict) else results)


def _read_results(file: UserFile) -> dict[int, Result]:
    """The results by their number in the file."""
    values: list[Any] = []
    for _, record in common.json_records(file, whole=True):
        values += _results_in(record) if "results" in record else [record]
    for number, value in enumerate(values, 1):
        if not as_dict(value).keys() & {"response", "error", "provider"}:
            raise InputError(
                f"{file}, result {number}: expected one of promptfoo's results, with 'provider' "
                f"and 'response', but found {quoted(value)}."
            )
    return dict(enumerate(values, 1))


def _index(result: Result, key: str, where: str) -> int:
    """Early releases of promptfoo write no indexes."""
    text = text_of(result.get(key)).strip() or "0"
    if not re.fullmatch("[0-9]{1,18}", text):
        raise InputError(f"{where}: {key} {quoted(text)} is not a whole number of 0 or more.")
    return int(text)


def _column(result: Result, where: str) -> _Column:
    provider, prompt = as_dict(result.get("provider")), as_dict(result.get("prompt"))
    return _Column(
        _index(result, "promptIdx", where),
        text_of(provider.get("label") or provider.get("id")),
        text_of(prompt.get("label") or prompt.get("display")),
    )


def _method_names(columns: set[_Column]) -> dict[_Column, str]:
    """The provider's name, with the prompt's and the column's number where they are needed."""
    prompts = list(dict.fromkeys(column.prompt for column in sorted(columns)))
    alike = Counter((column.provider, column.prompt) for column in columns)
    names = {}
    for column in columns:
        names[column] = column.provider
        if len(prompts) > 1:
            names[column] += f" prompt {prompts.index(column.prompt) + 1}"
        if alike[column.provider, column.prompt] > 1:
            names[column] += f" column {column.position + 1}"
    return names


def _question(result: Result) -> dict[str, object]:
    variables = as_dict(result.get("vars") or as_dict(result.get("testCase")).get("vars"))
    prompt = as_dict(result.get("prompt")).get("raw")
    references = (variables[name] for name in _REFERENCES if name in variables)
    return {
        "question_id": common.question_id(sorted(variables.items()) or result.get("testIdx")),
        "question": text_of(variables.get("question") or variables.get("query") or prompt),
        "context": text_of(variables.get("context")),
        "reference_answer": text_of(next(references, "")),
    }


def _with_marked_thought(text: str, response: dict[str, Any]) -> tuple[str, bool]:
    """The output with its reasoning in <think>, and whether the reasoning's end was estimated.

    promptfoo's providers put reasoning before the answer in three ways:

    - Anthropic's: "Thinking: ...", a line "Signature: ...", and a blank line.
    - OpenAI's Responses: "Reasoning: ..." and a line break. The raw response is kept too.
    - Chat Completions: "Thinking: ..." and a blank line, though either part may have its own.
    """
    thoughts, end = [], 0
    while signed := _SIGNED_THOUGHT.match(text, end):
        thoughts.append(signed["thought"] or "")
        end = signed.end()
    if end:
        return common.with_thought("\n\n".join(thoughts).strip(), text[end:]), False
    for reply in batches.replies(as_dict(response.get("raw")))[:1]:
        if text.startswith((_THINKING, _REASONING)) and text.endswith(reply.text):
            thought = text.removesuffix(reply.text).partition(": ")[2]
            return common.with_thought(thought.strip(), reply.text), False
    if not (text.startswith(_THINKING) and "\n\n" in text):
        return text, False
    text = text.removeprefix(_THINKING)
    breaks = list(re.finditer(r"\n{2,}", text))
    chosen = _end_of_thought(breaks, len(text), as_dict(response.get("tokenUsage")))
    is_estimated = len(breaks) > 1 and chosen.end() < len(text)
    return common.with_thought(text[: chosen.start()].strip(), text[chosen.end() :]), is_estimated


def _end_of_thought(
    breaks: list[re.Match[str]], length: int, usage: dict[str, Any]
) -> re.Match[str]:
    """Which of the blank lines in a text of this length is the one that promptfoo put there."""
    if breaks[-1].end() == length:  # The model stopped before its answer.
        return breaks[-1]
    # Many servers keep the line breaks that stood around </think>, which widen the gap.
    candidates = [found for found in breaks if len(found[0]) > 2] or breaks
    thought = as_dict(usage.get("completionDetails")).get("reasoning")
    total = usage.get("completion")
    if not (isinstance(thought, int) and isinstance(total, int) and thought > 0 and total > 0):
        return candidates[0]  # So that no part of the answer is hidden from a judge.
    if thought > total:  # This provider counts the reasoning apart from the completion.
        total += thought
    return min(candidates, key=lambda found: abs(found.start() / length - thought / total))


def _assertion_results(grading: dict[str, Any]) -> dict[str, list[dict[str, Any]]]:
    """The results of an output's assertions, by metric or else by type."""
    parts = list(map(as_dict, as_list(grading.get("componentResults")))) or [grading]
    by_name: dict[str, list[dict[str, Any]]] = {}
    parent, last_child = None, -1
    for position, part in enumerate(parts):
        assertion = as_dict(part.get("assertion"))
        # A result's own parts are listed after it, under its assertion. Its verdict sums them up.
        if position <= last_child and assertion == parent:
            continue
        if children := as_list(part.get("componentResults")):
            parent, last_child = assertion, position + len(children)
        kind = text_of(assertion.get("type"))
        if name := kind if kind == _HUMAN else text_of(assertion.get("metric")) or kind:
            # A judge's metric may have any name, and must not pass for a person's rating.
            name = f"{name} ({kind})" if name == _HUMAN != kind else name
            by_name.setdefault(name, []).append(part)
    return by_name


def _verdict(judge: str, parts: list[dict[str, Any]], output: str) -> dict[str, object]:
    """An output is valid if it passed all of this judge's assertions."""
    label = score = None
    if not any(_grader_failed(part, output) for part in parts):
        label = int(all(part["pass"] for part in parts))
        score = common.number_of(parts[0].get("score")) if len(parts) == 1 else None
    return {
        "judge": judge,
        "label": label,
        "score": score if score is not None and 0 <= score <= 1 else None,
        "explanation": "\n".join(text_of(part.get("reason")) for part in parts),
    }


def _grader_failed(part: dict[str, Any], output: str) -> bool:
    """promptfoo records a grader that broke down as an assertion that did not pass."""
    metadata, reason = as_dict(part.get("metadata")), text_of(part.get("reason"))
    if metadata.get("graderError") or not isinstance(part.get("pass"), bool):
        return True
    is_inverse = text_of(as_dict(part.get("assertion")).get("type")).startswith("not-")
    # The prompt is only kept once the grader's reply has been read.
    if "renderedGradingPrompt" in metadata or (part["pass"] and not is_inverse):
        return False
    if _REPLY_UNUSABLE.match(reason):
        return True
    # A grader may use the same words when it speaks of an output that is itself an error message.
    message = _REQUEST_FAILED.match(reason)
    if message is None:
        return False
    if tokens := as_dict(part.get("tokensUsed")):
        return not tokens.get("completion") or message.end() == len(reason)
    return message[0].casefold() not in output.casefold()


def _human_labels(ratings: list[dict[str, Any]]) -> list[dict[str, object]]:
    """The last rating counts, as it does in the viewer."""
    return [
        {
            "annotator": ANNOTATOR,
            "label": int(rating["pass"]),
            "note": text_of(rating.get("comment")),
        }
        for rating in ratings[-1:]
        if isinstance(rating.get("pass"), bool)
    ]
