"""lm-evaluation-harness sample logs: a line of JSON for each document and filter."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import Any

from judgekit.errors import InputError, did_you_mean, listed, quoted
from judgekit.files.opening import UserFile
from judgekit.io.logs import common
from judgekit.io.logs.common import LogRecord, as_dict, as_list, text_of

ROW_WORD = "line"
Row = dict[str, Any]

# Overlap metrics such as F1 reach 0 and 1 too, without meaning wrong and right.
_CORRECTNESS = ("exact_match", "em", "math_verify", "acc", "accuracy", "pass@1", "pass_at_1")
_BINARY = {"1": 1, "1.0": 1, "true": 1, "0": 0, "0.0": 0, "false": 0}
_OPENING = re.compile(r'[\s\[]*\{\s*"doc_id":\s*\d+,\s*"doc":')
_FILE_NAME = re.compile(r"samples_(.+)_\d{4}-\d\d-\d\dT\d\d")
_LOG_PROBABILITY = re.compile(r"-\d+\.\d+(e-?\d+)?")


def detect(file: UserFile, first: dict[str, Any]) -> bool:
    if not first:  # It was cut short, which `read` will report.
        return bool(_OPENING.match(file.start_of_text(400)))
    return {"doc_id", "resps"} <= first.keys() and not common.is_table(first)


def read(file: UserFile, choose: str | None = None) -> Iterator[LogRecord]:
    wanted = _pick_lines(file, choose)
    named = _FILE_NAME.search(file.path.name)
    for number, row in _rows(file):
        if number not in wanted:
            continue
        texts = _responses(row, f"{file}, line {number}")
        shared = {**_question(row), "answer_correct": _correct(row)}
        if named:
            shared["task"] = named[1]
        for repeat, text in enumerate(texts):
            seed = {"seed": str(repeat)} if len(texts) > 1 else {}
            yield LogRecord(number, {**shared, **seed, "output": text}, [])


def _rows(file: UserFile) -> Iterator[tuple[int, Row]]:
    for number, line in enumerate(file.lines(), 1):
        where = f"{file}, line {number}"
        if not (line := line.lstrip("\ufeff").strip()):
            continue
        if line[0] == "[" or line == "{":
            raise InputError(
                f"{where}: expected one sample on each line, as lm-eval's --log_samples "
                "writes them. To convert a JSON list, use jq -c '.[]'."
            )
        row = common.json_object(line, where)
        if not text_of(row.get("doc_id")).strip():
            raise InputError(f"{where}: this sample has no 'doc_id'.")
        yield number, row


def _pick_lines(file: UserFile, choose: str | None) -> set[int]:
    """The numbers of the lines to read, one for each document.

    The log lists all documents under one filter and then under the next, so comparing the filters
    takes a pass over the whole file.
    """
    filters: dict[str, dict[str, tuple[int, int | None]]] = defaultdict(dict)
    for number, row in _rows(file):
        _responses(row, f"{file}, line {number}")  # Report a bad line before asking for a filter.
        seen, doc = filters[text_of(row.get("filter")) or "none"], text_of(row["doc_id"])
        if doc in seen:
            raise InputError(
                f"{file}, line {number}: document {quoted(doc)} is also on line {seen[doc][0]}. "
                "Import each run and each task from a file of its own."
            )
        seen[doc] = number, _correct(row)
    if not filters:
        return set()
    if choose is not None and choose not in filters:
        raise InputError(
            f"{file} has no filter {quoted(choose)}, only {listed(filters)}."
            + did_you_mean(choose, filters)
        )
    name = choose or next(iter(filters))
    chosen = filters[name]
    for other in filters.values():
        for doc, (number, correct) in other.items():
            if doc not in chosen:
                raise InputError(
                    f"{file}, line {number}: document {quoted(doc)} has no line for the filter "
                    f"{quoted(name)}. Was the log cut short?"
                )
            if choose is None and correct != chosen[doc][1]:
                raise InputError(
                    f"{file}, lines {chosen[doc][0]} and {number}: the filters {listed(filters)} "
                    "disagree on whether the answer is right. Pick one with --filter NAME "
                    "(in Python, filter=)."
                )
    return {number for number, _ in chosen.values()}


def _responses(row: Row, where: str) -> list[str]:
    requests = as_list(row.get("resps"))
    texts = as_list(requests[0]) if requests else []
    # A perplexity task logs a lone number as text, but has no generation settings.
    arguments = _arguments(row)
    rolling = len(arguments) == 1 and texts and _LOG_PROBABILITY.fullmatch(text_of(texts[0]))
    scored = any(isinstance(text, list | float) for text in texts)
    if rolling or scored or any(isinstance(request, float) for request in requests):
        raise InputError(
            f"{where}: this task was scored by log-likelihood, so the log has no text to judge. "
            "Run a task whose output_type is generate_until."
        )
    if len(requests) != 1 or not texts or not all(isinstance(text, str) for text in texts):
        raise InputError(
            f"{where}: expected the text of one request in 'resps', such as [[\"...\"]], "
            f"but found {quoted(row.get('resps'))}."
        )
    return list(map(text_of, texts))


def _arguments(row: Row) -> list[Any]:
    """The first request's prompt and settings. Older logs have lists where newer have objects."""
    arguments = row.get("arguments")
    if isinstance(arguments, dict):
        return [value for _, value in sorted(as_dict(arguments.get("gen_args_0")).items())]
    return [value for request in islice(as_list(arguments), 1) for value in as_list(request)]


def _correct(row: Row) -> int | None:
    if len(set(row["resps"][0])) > 1:
        return None  # The metric is about a vote among the repeats, or only one of them.
    values = {_BINARY.get(text_of(row[name]).lower()) for name in _CORRECTNESS if name in row}
    return values.pop() if len(values) == 1 else None


def _question(row: Row) -> dict[str, object]:
    """The document's id, question, context and reference answer."""
    doc = {key.lower(): value for key, value in as_dict(row.get("doc")).items()}

    def field(*names: str) -> str:
        return next((text_of(doc[name]) for name in names if isinstance(doc.get(name), str)), "")

    # The prompt may hold few-shot examples, but only it shows the choices as they were lettered.
    question = "" if doc.keys() & {"choices", "options"} else field("question", "problem", "query")
    target = row.get("target")
    if isinstance(target, str):
        # Newer logs print a list of answers. Text that the document holds was never a list.
        answers = None if target in doc.values() else common.printed_list(target)
        # GSM8K's target is a worked solution, with the answer after ####.
        target = target.rpartition("\n#### ")[2] if answers is None else answers
    return {
        "question_id": text_of(row["doc_id"]),
        "question": question or "".join(map(text_of, _arguments(row)[:1])),
        "context": field("context", "passage") if question else "",
        "reference_answer": common.reference(target),
    }
