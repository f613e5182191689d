"""What the log readers share."""

import ast
import json
import re
import warnings
from collections.abc import Iterable
from typing import Any, NamedTuple

from judgekit.errors import InputError, quoted

_STRING = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_STRING_LIST = re.compile(rf"\[\s*(?:(?:{_STRING})[\s,]*)*+\]")


class LogRecord(NamedTuple):
    number: int  # The line, row or sample that a message should name.
    output: dict[str, object]
    verdicts: list[dict[str, object]]


def is_table(names: Iterable[str]) -> bool:
    """Whether these columns are those of an outputs table, which may keep a log's columns too."""
    return {"id", "method"} <= set(map(plain, names))


def plain(name: str) -> str:
    return re.sub(r"[\s_\-\ufeff]+", "", name).casefold()


def json_object(text: str | bytes, where: str) -> dict[str, Any]:
    try:
        value = json.loads(text, strict=False)
    except (RecursionError, ValueError) as error:
        cause = error.msg if isinstance(error, json.JSONDecodeError) else error
        raise InputError(f"{where}: not valid JSON ({cause}). Was the log cut short?") from None
    if not isinstance(value, dict):
        raise InputError(f"{where}: expected a JSON object, but found {quoted(value)}.")
    return value


def as_dict(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def text_of(value: object) -> str:
    """A JSON value as text that can be stored: a lone surrogate is replaced."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if value is None:
        return ""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text.encode("utf-8", "replace").decode()


def reference(answers: object) -> str:
    """One answer as itself, and several as a JSON list.

    >>> reference(["a", "a"]), reference(["a", 2])
    ('a', '["a", "2"]')
    """
    texts = (text_of(answer).strip() for answer in (as_list(answers) or [answers]) if answer != [])
    distinct = list(dict.fromkeys(filter(None, texts)))
    return text_of(distinct) if len(distinct) > 1 else "".join(distinct)


def printed_list(text: str) -> list[str] | None:
    """The strings of a list as Python or NumPy prints it. Any other text gives None.

    NumPy prints no commas, so `literal_eval` on the whole list would join its items.

    >>> printed_list("['a' 'b']"), printed_list("[0, 1]")
    (['a', 'b'], None)
    """
    if not _STRING_LIST.fullmatch(text.strip()):
        return None
    try:
        # An unknown escape, as in LaTeX, keeps its backslash.
        with warnings.catch_warnings(action="ignore"):
            return [ast.literal_eval(item) for item in re.findall(_STRING, text)]
    except (SyntaxError, ValueError):
        return None
