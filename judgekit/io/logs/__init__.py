"""Read the logs of evaluation tools, one output at a time.

To add a tool, write a module beside this one and name it in `LOG_FORMATS`. It needs:

- `detect(file, first)`: whether the file is that tool's log. `first` is the file's first JSON
  object, and is empty if there is none.
- `read(file)`: a `LogRecord` for each output.
- `ROW_WORD`: what messages call one record, such as "line" or "sample".
"""

import os
from collections.abc import Iterator

from judgekit.errors import InputError, did_you_mean, listed, quoted, warn
from judgekit.files.opening import UserFile
from judgekit.io.logs import batches, inspect_ai, kvpress, lm_eval, longbench, promptfoo, ragas
from judgekit.io.logs.common import LogRecord, first_record, json_row_word

__all__ = ["LOG_FORMATS", "LogRecord", "detect_log", "read_log", "row_word"]

LOG_FORMATS = {
    "lm-eval": lm_eval,
    "inspect": inspect_ai,
    "kvpress": kvpress,
    "longbench": longbench,
    "batch": batches,
    "promptfoo": promptfoo,
    "ragas": ragas,
}


def detect_log(source: os.PathLike[str]) -> str | None:
    """The format of a log, by its content. None for any other file."""
    if not (file := UserFile.of(source)).is_regular:
        return None
    if not file.is_text:
        return "inspect" if inspect_ai.detect(file, {}) else None
    first = first_record(file)
    return next((name for name, module in LOG_FORMATS.items() if module.detect(file, first)), None)


def row_word(file: UserFile, log_format: str) -> str:
    """What messages call one record of this log, such as a line or a sample."""
    word = LOG_FORMATS[log_format].ROW_WORD
    return json_row_word(file) if word == "line" else word


def read_log(
    source: os.PathLike[str], log_format: str, *, choose: str | None = None
) -> Iterator[LogRecord]:
    """A log's outputs, each with its verdicts. `choose` names one of lm-eval's filters."""
    file = UserFile.of(source)
    if log_format not in LOG_FORMATS:
        raise InputError(
            f"{quoted(log_format)} is not a log format. The formats are {listed(LOG_FORMATS)}."
            + did_you_mean(log_format, LOG_FORMATS)
        )
    if choose is not None and log_format != "lm-eval":
        raise InputError(f"--filter is for lm-eval logs, but {file} is read as {log_format}.")
    records = LOG_FORMATS[log_format].read(file) if choose is None else lm_eval.read(file, choose)
    if (first := next(records, None)) is None:
        raise InputError(f"{file} holds no outputs.")
    warn(file.warnings)
    yield first
    yield from records
