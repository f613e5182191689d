"""Read the JSON object that our prompt asks for, as servers with no schema let models write it."""

import json
import re
from collections.abc import Collection, Iterator
from itertools import islice
from typing import Any, NamedTuple

import json_repair

from judgekit.judges.records import Reply
from judgekit.rubrics import NO_FAILURE
from judgekit.thinking import Own, after_thinking

MAX_OBJECTS = 50

_TRUTH = {"true": True, "yes": True, "1": True, "valid": True}
_TRUTH |= {"false": False, "no": False, "0": False, "invalid": False}
_NO_FAILURE = {NO_FAILURE, "", "null", "nil", "n/a", "na", "no", "no_failure", "false", "_", "[]"}
_WRAPPERS = {"verdict", "result", "response", "reply", "evaluation", "judgement", "judgment"}

_QUOTE = "[\"'\u201c\u201d\u2018\u2019]"
_OPENING = re.compile(rf"\{{\s*\\?{_QUOTE}?[A-Za-z_]+\\?{_QUOTE}?\s*:")
# The value counts only if it is whole and stands alone, so a repair cannot make one up.
_MENTION = re.compile(
    rf"(?:{_QUOTE}valid\\?{_QUOTE}|(?<=[{{,\n])[ \t]*valid)\s*:\s*\\?{_QUOTE}?(\w*)\\?{_QUOTE}?"
    r"(?P<more>[ \t]*(?:or\b|\||/(?![/*])))?",
    re.I,
)
_SENTENCE_GOES_ON = re.compile(r"[ \t]*(?:`?[,;](?!\s*[{\]])|`?[ \t][a-z])")
_GRADE_IN_PROSE = re.compile(
    r"\b(?:it|this|that|chain|reasoning|output|solution|response)(?: is|'s)(?: \w+ly| therefore)?"
    r"(?P<denied> not)? (?:(?P<good>valid|correct|sound)|invalid|incorrect|wrong|flawed)\b",
    re.I,
)


class _Object(NamedTuple):
    start: int
    end: int
    fields: dict[str, Any]


def read_json(text: str, failures: Collection[str], own: Own = ()) -> Reply:
    """
    >>> read_json("Reply: {'explanation': 'It is \\\\(4\\\\).', 'valid': 'False'}", ()).valid
    False
    >>> read_json('{"explanation": "Fine.", "valid": tr', ()).outcome
    'unparsed'
    """
    answer, unparsed = after_thinking(text, own), Reply("unparsed", text)
    objects = [one for one in islice(_objects(answer), MAX_OBJECTS) if "valid" in one.fields]
    # An object in the middle of a sentence is being quoted, perhaps from the judged text.
    if not objects or _SENTENCE_GOES_ON.match(answer, objects[-1].end):
        return unparsed
    found = [verdict_of(_in_our_spelling(one.fields), text, failures) for one in objects]
    said, place = {reply.valid for reply in found}, 0
    for one in objects:
        said.update(_mentioned(answer[place : one.start]))
        place = one.end
    said.update(_mentioned(answer[place:]))
    for grade in _GRADE_IN_PROSE.finditer(answer, place):
        said.add(bool(grade["good"]) != bool(grade["denied"]))
    return found[-1] if len(said) == 1 else unparsed


def verdict_of(fields: dict[str, Any], raw: str, failures: Collection[str]) -> Reply:
    """A rejection needs no listed kind of failure, since none may fit. An acceptance has none."""
    valid, explanation = fields.get("valid"), fields.get("explanation")
    failure = re.sub(r"[\s-]+", "_", str(fields.get("failure")).strip(" .").lower())
    if type(valid) is not bool or (valid and failure not in _NO_FAILURE):
        return Reply("unparsed", raw)
    known = failure if failure in failures else None
    return Reply("ok", raw, valid, known, explanation if isinstance(explanation, str) else None)


def _in_our_spelling(fields: dict[str, Any]) -> dict[str, Any]:
    return fields | {"valid": _TRUTH.get(str(fields["valid"]).strip().lower())}


def _mentioned(text: str) -> set[bool | None]:
    return {None if one["more"] else _TRUTH.get(one[1].lower()) for one in _MENTION.finditer(text)}


def _objects(text: str) -> Iterator[_Object]:
    decoder, end = json.JSONDecoder(strict=False, object_pairs_hook=_without_conflicts), 0
    for opening in islice(_OPENING.finditer(text), MAX_OBJECTS):
        if (start := opening.start()) < end:
            continue
        try:
            fields, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError):
            mention = _MENTION.search(text, start)
            if not mention or (closing := _closing_brace(text, mention.end())) is None:
                return
            fields, end = _repaired(text[start:closing]), closing
        inner = [value for key, value in fields.items() if key in _WRAPPERS]
        is_wrapped = len(fields) == len(inner) == 1 and isinstance(inner[0], dict)
        yield _Object(start, end, inner[0] if is_wrapped else fields)


def _closing_brace(text: str, start: int) -> int | None:
    """Just after the first that closes more than was opened, as LaTeX's never do."""
    depth = 0
    for brace in re.compile(r"[{}]").finditer(text, start):
        depth += 1 if brace[0] == "{" else -1
        if depth < 0:
            return brace.end()
    return None


def _repaired(text: str) -> dict[str, Any]:
    """Where the strings end is in doubt, so every `valid` in the text must say the same."""
    try:
        value = json_repair.loads(text, skip_json_loads=True)
    except (ValueError, RecursionError):
        value = None
    fields = _without_conflicts(list(value.items())) if isinstance(value, dict) else {}
    if "valid" in fields and _mentioned(text) != {_in_our_spelling(fields)["valid"]}:
        fields["valid"] = None
    return fields


def _without_conflicts(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = {key.lower(): value for key, value in pairs}
    if any(key.lower() == "valid" and value != fields["valid"] for key, value in pairs):
        fields["valid"] = None
    return fields
