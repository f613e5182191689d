"""The record that every log reader gives, and helpers for reading JSON of unknown shape."""

import ast
import json
import math
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from hashlib import sha256
from string import ascii_uppercase
from typing import Any, NamedTuple

from judgekit.errors import InputError, quoted, warn
from judgekit.files.opening import MAX_ROW_BYTES, MAX_WHOLE_BYTES, MB, UserFile, too_large
from judgekit.io.jsonfiles import is_list, json_values
from judgekit.thinking import THINK_CLOSE, THINK_OPEN

_STRING = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_STRING_LIST = re.compile(rf"\[\s*(?:(?:{_STRING})[\s,]*)*+\]")


class LogRecord(NamedTuple):
    """One output of a log, under the names of the outputs' columns, with its ratings."""

    number: int  # The line, row or sample that a message should name.
    output: dict[str, object]
    # Each has `judge`, `label` and `score`, where higher is better. If the log's own score is
    # better when lower, `inverted_from` holds it.
    verdicts: list[dict[str, object]]
    labels: Sequence[dict[str, object]] = ()  # Those that people gave.


def is_table(names: Iterable[str]) -> bool:
    """Whether these columns are those of an outputs table, which may keep a log's columns too."""
    return {"id", "method"} <= set(map(plain, names))


def plain(name: str) -> str:
    """A header without its letter case, spaces, hyphens and underscores."""
    return re.sub(r"[\s_\-\ufeff]+", "", name).casefold()


def json_object(text: str | bytes, where: str) -> dict[str, Any]:
    """Parse a text that must be a JSON object. An error names `where`."""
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


def number_of(value: Any) -> float | None:
    """A JSON number, or text that holds one. Anything else gives None, as does NaN."""
    try:
        number = float(value)
    except (OverflowError, TypeError, ValueError):
        return None
    return None if isinstance(value, bool) or math.isnan(number) else number


def reference(answers: object) -> str:
    """The reference answer to store: one answer as itself, and several as a JSON list.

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


def listed_texts(cell: str) -> list[str]:
    """The texts of a list in a cell, as JSON or as Python prints it. Anything else is one text."""
    try:
        found = json.loads(cell)
    except (RecursionError, ValueError):
        found = printed_list(cell)
    if isinstance(found, dict):
        found = found.get("text", list(found.values()))
    return list(map(text_of, found)) if isinstance(found, list) else [cell] if cell else []


def with_options(question: str, options: Iterable[object]) -> str:
    """The question followed by its options, lettered from A."""
    lettered = zip(ascii_uppercase, options, strict=False)
    listed = "\n".join(f"{letter}) {text_of(option)}" for letter, option in lettered)
    return "\n\n".join(filter(None, [question, listed]))


def with_thought(thought: str, reply: str) -> str:
    """The reply, after any reasoning in <think> tags."""
    return f"{THINK_OPEN}\n{thought}\n{THINK_CLOSE}\n\n{reply}" if thought else reply


def first_record(file: UserFile) -> dict[str, Any]:
    """The file's first JSON object, to tell a format by. Empty if it has none that can be read.

    It is read to its end, because its keys may come in any order, also after all of the samples.
    """
    for size in (MB, MAX_ROW_BYTES, MAX_WHOLE_BYTES):
        start = file.start_of_text(size).lstrip("[ \t\r\n\ufeff")
        if not start.startswith("{"):
            break
        with suppress(RecursionError, ValueError):
            return as_dict(json.JSONDecoder(strict=False).raw_decode(start)[0])
        if len(start) < size // 8:  # That was all of the file, in any encoding.
            break
    return {}


def json_records(file: UserFile, whole: bool = False) -> Iterator[tuple[int, dict[str, Any]]]:
    """The objects of JSON Lines or of a list, each with its number. `whole` allows a whole log."""
    word = json_row_word(file)
    for number, content, size in json_values(file):
        if size > MAX_ROW_BYTES and not whole:
            raise too_large(f"{file}, {word} {number}", MAX_ROW_BYTES)
        if not isinstance(content, dict):
            raise InputError(
                f"{file}, {word} {number}: expected an object, but found {quoted(content)}."
            )
        yield number, content


def json_row_word(file: UserFile) -> str:
    return "record" if is_list(file) else "line"


def question_id(*parts: object) -> str:
    """A hash of the parts' words, which ignores what spreadsheets do to spaces and line ends."""
    text = "\0".join(" ".join(text_of(part).split()) for part in parts)
    return sha256(unicodedata.normalize("NFC", text).encode()).hexdigest()[:16]


def numbered(name: str, repeats: Counter[str]) -> str:
    """The name itself the first time, and then with -2, -3 and so on."""
    repeats[name] += 1
    return name if repeats[name] == 1 else f"{name}-{repeats[name]}"


def warn_of_failed(file: UserFile, places: list[int], row_word: str) -> None:
    """Warn that the requests at these places failed, and are left out."""
    if places:
        warn(
            [
                f"{file}: {len(places):,} requests failed, the first at {row_word} {places[0]}. "
                "They are no answers, and are left out. Run them again, and import those too."
            ]
        )
