"""Inspect's logs: one JSON file, or as .eval a zip with one for each sample and epoch."""

import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from copy import copy
from typing import IO, Any
from zipfile import ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from xopen import xopen

from judgekit.errors import InputError, quoted, warn
from judgekit.files.opening import MAX_WHOLE_BYTES, ZIP_MARK, UserFile, too_large
from judgekit.io.logs import common
from judgekit.io.logs.common import LogRecord, as_dict, as_list, number_of, text_of

ROW_WORD = "sample"
Sample = dict[str, Any]

# A run that never finished has no header.json, only the record of its start.
_HEADERS = ("header.json", "_journal/start.json", "start.json")
_CUT_OFF = ("max_tokens", "model_length", "length")
_JSON_LOG = re.compile(r'\s*\{\s*(?:"(?:version|status)"\s*:\s*[^,]+,\s*){0,2}"eval"\s*:\s*\{')
_ATTACHMENT = "attachment://"
_ZSTD = 93  # Its number among the zip format's methods of compression.

_LABELS = {
    **dict.fromkeys(("c", "correct", "yes", "true", "pass"), 1),
    **dict.fromkeys(("i", "incorrect", "no", "false", "fail"), 0),
}
_NOT_JUDGED = ("grader_failed", "scoring_failed", "excluded")
# Older model graders give "I" when they cannot parse the judge's reply.
_UNPARSED = "Grade not found in model output"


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
        yield from _records(_task_and_model(file, log), lambda: samples)
        return
    with file.seekable() as stream:
        archive = _archive(file, stream)
        yield from _records(_read_header(file, archive), lambda: _members(file, archive))


def _records(
    run: dict[str, object], samples: Callable[[], Iterable[tuple[str, Sample]]]
) -> Iterator[LogRecord]:
    """`samples` is called twice, because a scorer's scale is only known from all its scores."""
    scorers = _scorers(_checked(samples()))
    for number, sample in enumerate(_checked(samples()), 1):
        scores = as_dict(sample.get("scores"))
        verdicts = [
            _verdict(name, as_dict(scores.get(name)), _error(sample), off_scale)
            for name, off_scale in scorers.items()
        ]
        yield LogRecord(number, run | _output(sample), verdicts)


def _archive(file: UserFile, stream: IO[bytes]) -> ZipFile:
    try:
        return ZipFile(stream)
    except Exception as error:  # A damaged archive surfaces as almost any exception.
        raise InputError(f"{file} is not a whole .eval log ({error}).") from None


def _member(archive: ZipFile, name: str, where: str) -> dict[str, Any]:
    return common.json_object(_member_bytes(archive, name, where), where)


def _member_bytes(archive: ZipFile, name: str, where: str) -> bytes:
    member = archive.getinfo(name)
    if member.file_size > MAX_WHOLE_BYTES:
        raise too_large(where, MAX_WHOLE_BYTES)
    try:
        with _opened(archive, member) as stream:
            content = stream.read(member.file_size)
        if zlib.crc32(content) != member.CRC:
            raise BadZipFile("its checksum is wrong")
    except Exception as error:  # Damage surfaces as almost any exception.
        raise InputError(f"{where}: cannot unpack it ({error}). The log is damaged.") from None
    return content


def _opened(archive: ZipFile, member: ZipInfo) -> IO[bytes]:
    if member.compress_type != _ZSTD:
        return archive.open(member)
    # zipfile, also as backports.zstd has it, stops after the first of a member's several frames.
    packed = copy(member)
    packed.compress_type, packed.file_size = ZIP_STORED, member.compress_size
    del packed.CRC
    return xopen(archive.open(packed), "rb", threads=0, format="zst")


def _read_header(file: UserFile, archive: ZipFile) -> dict[str, object]:
    if not (name := next((name for name in _HEADERS if name in archive.namelist()), None)):
        raise InputError(f"{file} is not an Inspect log: it has no header.json.")
    where = f"{file}, {name}"
    header = _member(archive, name, where)
    # The earliest logs keep their status elsewhere.
    return _task_and_model(file, header | {"status": "success"} if name == "start.json" else header)


def _task_and_model(file: UserFile, header: dict[str, Any]) -> dict[str, object]:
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
        # An empty reply, or one stopped by a limit, is an answer. A call that failed is not.
        answered = _choice(sample) or sample.get("limit")
        if (_error(sample) or not answered) and not _text(sample):
            cause = _error(sample) or text_of(as_dict(sample.get("output")).get("error"))
            raise InputError(
                f"{where}: this sample has no output{f' ({quoted(cause)})' if cause else ''}, "
                "and would count as a wrong answer. Run it again with inspect eval-retry, "
                "or remove it from the log."
            )
        yield sample


def _scorers(samples: Iterable[Sample]) -> dict[str, bool]:
    """Every scorer, and whether any of its values lies outside 0 to 1."""
    scorers: dict[str, bool] = {}
    for sample in samples:
        for name, score in as_dict(sample.get("scores")).items():
            scorers[name] = scorers.get(name) or _is_off_scale(score)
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


def _is_off_scale(score: object) -> bool:
    """Whether a score is outside 0 to 1. Its scorer then grades or counts, and 1 is no pass."""
    number = number_of(as_dict(score).get("value"))
    return number is not None and not 0 <= number <= 1


def _verdict(judge: str, score: dict[str, Any], error: str, off_scale: bool) -> dict[str, object]:
    value, explanation = score.get("value"), text_of(score.get("explanation"))
    unscored = (
        score.get("reason") in _NOT_JUDGED
        or as_dict(score.get("metadata")).get("unscored_reason")
        or explanation.startswith(_UNPARSED)
    )
    label = number = None
    if error:
        explanation = f"The sample failed: {error}"
    elif not (unscored or off_scale):
        number = number_of(value)
        label = _LABELS.get(text_of(value).strip().lower())
        if number is not None and number in (0, 1):
            label = int(number)
    return {"judge": text_of(judge), "label": label, "score": number, "explanation": explanation}
