"""Inspect's logs: one JSON file, or as .eval a zip with one for each sample and epoch."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import IO, Any
from zipfile import ZipFile

from judgekit.errors import InputError, quoted, warn
from judgekit.readers.logs import common, inspect_scores
from judgekit.readers.logs.archive import read_member
from judgekit.readers.logs.common import LogRecord, as_dict, as_list, text_of
from judgekit.readers.opening import ZIP_MARK, UserFile

ROW_WORD = "sample"
Sample = dict[str, Any]

# A run that never finished has only its start.
_HEADERS = ("header.json", "_journal/start.json", "start.json")
_CUT_OFF = ("max_tokens", "model_length", "length")
_JSON_LOG = re.compile(r'\s*\{\s*(?:"(?:version|status)"\s*:\s*[^,]+,\s*){0,2}"eval"\s*:\s*\{')
_ATTACHMENT = "attachment://"


def detect(file: UserFile, first: dict[str, Any]) -> bool:
    if first:
        is_log = isinstance(first.get("eval"), dict) and not common.is_table(first)
        return is_log and bool(first.keys() & {"samples", "status", "version", "plan"})
    if not (start := file.start(64)).startswith(ZIP_MARK):
        # A JSON log that was cut short or is too large, which `read` will report.
        return file.is_text and bool(_JSON_LOG.match(file.start_of_text(400)))
    # The first member's name still tells when a log was cut short and has no directory.
    if start[30:].startswith(tuple(name.encode() for name in _HEADERS)):
        return True
    with file.seekable() as stream, suppress(InputError):
        return not set(_HEADERS).isdisjoint(_archive(file, stream).namelist())
    return False


def read(file: UserFile) -> Iterator[LogRecord]:
    if not file.start(4).startswith(ZIP_MARK):
        log = common.json_object(file.whole_text(), str(file))
        samples = [
            (f"{file}, sample {n}", as_dict(x))
            for n, x in enumerate(as_list(log.get("samples")), 1)
        ]
        yield from _records(_facts(file, log), lambda: samples)
        return
    with file.seekable() as stream:
        archive = _archive(file, stream)
        yield from _records(_run(file, archive), lambda: _members(file, archive))


def _records(
    run: dict[str, object], samples: Callable[[], Iterable[tuple[str, Sample]]]
) -> Iterator[LogRecord]:
    scorers = _survey(_checked(samples()))
    for number, sample in enumerate(_checked(samples()), 1):
        scores = as_dict(sample.get("scores"))
        verdicts = [
            inspect_scores.verdict(name, as_dict(scores.get(name)), _error(sample), off_scale)
            for name, off_scale in scorers.items()
        ]
        yield LogRecord(number, run | _output(sample), verdicts)


def _archive(file: UserFile, stream: IO[bytes]) -> ZipFile:
    try:
        return ZipFile(stream)
    except Exception as error:  # A damaged archive surfaces as almost any exception.
        raise InputError(f"{file} is not a whole .eval log ({error}).") from None


def _member(archive: ZipFile, name: str, where: str) -> dict[str, Any]:
    return common.json_object(read_member(archive, name, where), where)


def _run(file: UserFile, archive: ZipFile) -> dict[str, object]:
    if not (name := next((name for name in _HEADERS if name in archive.namelist()), None)):
        raise InputError(f"{file} is not an Inspect log: it has no header.json.")
    where = f"{file}, {name}"
    header = _member(archive, name, where)
    # The earliest logs keep their status elsewhere.
    return _facts(file, header | {"status": "success"} if name == "start.json" else header)


def _facts(file: UserFile, header: dict[str, Any]) -> dict[str, object]:
    if (status := header.get("status", "started")) != "success":
        warn([f"{file}: the run's status is {quoted(status)}, so samples may be missing."])
    return {key: text_of(as_dict(header.get("eval")).get(key)) for key in ("task", "model")}


def _members(file: UserFile, archive: ZipFile) -> Iterator[tuple[str, Sample]]:
    # A sample that was run again is stored twice, and its name leads to the later copy.
    names = dict.fromkeys(name for name in archive.namelist() if name.startswith("samples/"))
    for number, name in enumerate((name for name in names if not name.endswith("/")), 1):
        where = f"{file}, sample {number} ({quoted(name)})"
        yield where, _member(archive, name, where)


def _checked(samples: Iterable[tuple[str, Sample]]) -> Iterator[Sample]:
    for where, sample in samples:
        if not text_of(sample.get("id")):
            raise InputError(f"{where}: this sample has no 'id'.")
        # A model that wrote nothing, or ran into a limit, did answer. A failed call did not.
        answered = _choice(sample) or sample.get("limit")
        if (_error(sample) or not answered) and not _text(sample):
            cause = _error(sample) or text_of(as_dict(sample.get("output")).get("error"))
            raise InputError(
                f"{where}: this sample has no output{f' ({quoted(cause)})' if cause else ''}, "
                "and would count as a wrong answer. Run it again with inspect eval-retry, "
                "or remove it from the log."
            )
        yield sample


def _survey(samples: Iterable[Sample]) -> dict[str, bool]:
    """Every scorer, and whether any of its values lies outside 0 to 1."""
    scorers: dict[str, bool] = {}
    for sample in samples:
        for name, score in as_dict(sample.get("scores")).items():
            scorers[name] = scorers.get(name) or inspect_scores.is_off_scale(score)
    return scorers


def _output(sample: Sample) -> dict[str, object]:
    return {
        "question_id": text_of(sample["id"]),
        "seed": text_of(sample.get("epoch", 1)),
        "question": _question(sample),
        "reference_answer": common.reference(sample.get("target")),
        "output": _text(sample),
        "cut_off": _choice(sample).get("stop_reason") in _CUT_OFF or bool(sample.get("limit")),
    }


def _error(sample: Sample) -> str:
    error = sample.get("error")
    return text_of(as_dict(error).get("message") or error or None)


def _choice(sample: Sample) -> dict[str, Any]:
    choices = as_list(as_dict(sample.get("output")).get("choices"))
    return as_dict(choices[0]) if choices else {}


def _text(sample: Sample) -> str:
    """The reply, after any reasoning that the provider disclosed."""
    message = as_dict(_choice(sample).get("message"))
    # Older logs have no completion, and a solver may have set one that differs from the message.
    reply = _content(as_dict(sample.get("output")).get("completion"), sample)
    reply = reply or _content(message.get("content"), sample)
    thoughts = [message.get("reasoning")] + [
        part.get("summary") if part.get("redacted") else part.get("reasoning")
        for part in map(as_dict, as_list(message.get("content")))
    ]
    reasoning = "\n".join(_content(thought, sample) for thought in thoughts if thought)
    return common.with_thought(reasoning, reply)


def _question(sample: Sample) -> str:
    posed = sample.get("input")
    messages = [as_dict(message) for message in as_list(posed)] or [{"content": posed}]
    turns = [
        (f"{text_of(message.get('role'))}: " if len(messages) > 1 else "")
        + _content(message.get("content"), sample)
        for message in messages
    ]
    return common.with_options("\n\n".join(filter(None, turns)), as_list(sample.get("choices")))


def _content(content: object, sample: Sample) -> str:
    """The text of a message, without its images. Long text may be stored as an attachment."""
    if isinstance(content, list):
        parts = (part for part in map(as_dict, content) if part.get("type") == "text")
        return "\n".join(_content(text_of(part.get("text")), sample) for part in parts)
    text = text_of(content)
    if text.startswith(_ATTACHMENT):
        return text_of(as_dict(sample.get("attachments")).get(text[len(_ATTACHMENT) :], text))
    return text
