"""promptfoo's results, as JSON or JSON Lines. Each kind of assertion becomes a judge."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from judgekit.readers.logs import common
from judgekit.readers.logs.common import LogRecord, as_dict, as_list, text_of
from judgekit.readers.opening import UserFile

ROW_WORD = "result"
Result = dict[str, Any]

_OPENING = re.compile(r'\s*\{\s*(?:"evalId"\s*:|"results"\s*:\s*\{\s*"version")')
_REFERENCES = ("reference_answer", "reference", "expected", "ground_truth")


def detect(file: UserFile) -> bool:
    is_whole = _OPENING.match(file.start_of_text(200))
    return bool(is_whole) or {"promptIdx", "testIdx"} <= common.first_record(file).keys()


def read(file: UserFile) -> Iterator[LogRecord]:
    if {"promptIdx", "testIdx"} <= common.first_record(file).keys():
        results = [row for _, row in common.json_records(file)]
    else:
        whole = as_dict(common.json_object(file.whole_text(), str(file)).get("results"))
        results = list(map(as_dict, as_list(whole.get("results"))))
    # It writes results as they finish, so repeats are numbered in the order of their tests.
    ordered = sorted(enumerate(results, 1), key=lambda pair: float(pair[1].get("testIdx") or 0))
    columns, repeats, failed = _columns(results), Counter[tuple[str, str]](), []
    for number, result in ordered:
        response, variables = as_dict(result.get("response")), as_dict(result.get("vars"))
        if not isinstance(response.get("output"), str):
            failed.append(number)
            continue
        prompt, column = text_of(as_dict(result.get("prompt")).get("raw")), columns[_column(result)]
        question = common.question_id(sorted(variables.items()) or result.get("testIdx"))
        repeats[column, question] += 1
        output: dict[str, object] = {
            "system": column,
            "question_id": question,
            "seed": str(repeats[column, question]),
            "question": text_of(variables.get("question") or variables.get("query") or prompt),
            "context": text_of(variables.get("context")),
            "reference_answer": next(
                (text_of(variables[x]) for x in _REFERENCES if x in variables), ""
            ),
            "output": text_of(response["output"]),
            "cut_off": response.get("finishReason") == "length",
        }
        yield LogRecord(number, output, _verdicts(as_dict(result.get("gradingResult"))))
    common.warn_of_failed(file, sorted(failed), ROW_WORD)


def _column(result: Result) -> tuple[str, str]:
    provider, prompt = as_dict(result.get("provider")), as_dict(result.get("prompt"))
    return text_of(provider.get("label") or provider.get("id")), text_of(prompt.get("label"))


def _columns(results: list[Result]) -> dict[tuple[str, str], str]:
    """A name for each pair of provider and prompt."""
    pairs = list(map(_column, sorted(results, key=lambda one: float(one.get("promptIdx") or 0))))
    prompts = list(dict.fromkeys(prompt for _, prompt in pairs))
    if len(prompts) == 1:
        return {pair: pair[0] for pair in pairs}
    return {pair: f"{pair[0]} prompt {prompts.index(pair[1]) + 1}" for pair in pairs}


def _verdicts(grading: dict[str, Any]) -> list[dict[str, object]]:
    by_name: dict[str, list[dict[str, Any]]] = {}
    for part in map(as_dict, as_list(grading.get("componentResults"))):
        assertion = as_dict(part.get("assertion"))
        if name := text_of(assertion.get("metric") or assertion.get("type")):
            by_name.setdefault(name, []).append(part)
    verdicts: list[dict[str, object]] = []
    for name, parts in by_name.items():
        # A grader that broke down says "fail" too.
        has_failed = any(as_dict(part.get("metadata")).get("graderError") for part in parts)
        has_failed |= any(
            re.match("Could not extract JSON|API (call )?error", text_of(part.get("reason")))
            for part in parts
        )
        label = None if has_failed else int(all(part.get("pass") is True for part in parts))
        score = parts[0].get("score") if len(parts) == 1 and not has_failed else None
        score = score if isinstance(score, int | float) and 0 <= score <= 1 else None
        reasons = "\n".join(text_of(part.get("reason")) for part in parts)
        verdicts.append({"judge": name, "label": label, "score": score, "explanation": reasons})
    return verdicts
