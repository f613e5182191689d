"""Read the logs of evaluation tools, one output at a time."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from judgekit.errors import InputError, did_you_mean, listed, quoted
from judgekit.readers.logs import inspect_ai, kvpress, lm_eval
from judgekit.readers.logs.common import LogRecord

__all__ = ["LOG_FORMATS", "LogRecord", "detect_log", "read_log"]

_FORMATS = {"lm-eval": lm_eval, "inspect": inspect_ai, "kvpress": kvpress}
LOG_FORMATS: tuple[str, ...] = tuple(_FORMATS)


def detect_log(path: Path) -> str | None:
    """The format of a log, by its content. None for any other file, or an unreadable one."""
    with suppress(OSError):
        # Looking into a pipe would take its first rows from whoever reads it next.
        if path.is_file():
            return next((name for name, module in _FORMATS.items() if module.detect(path)), None)
    return None


def read_log(path: Path, log_format: str, *, choose: str | None = None) -> Iterator[LogRecord]:
    """A log's outputs, each with its verdicts. `choose` names one of lm-eval's filters."""
    if log_format not in _FORMATS:
        raise InputError(
            f"{quoted(log_format)} is not a log format. The formats are {listed(LOG_FORMATS)}."
            + did_you_mean(log_format, LOG_FORMATS)
        )
    if choose is not None and log_format != "lm-eval":
        raise InputError(f"--filter is for lm-eval logs, but {path} is read as {log_format}.")
    records = _FORMATS[log_format].read(path) if choose is None else lm_eval.read(path, choose)
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is a folder or a pipe. Name one saved log file.")
        if (first := next(records, None)) is None:
            raise InputError(f"{path} holds no outputs.")
        yield first
        yield from records
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None
