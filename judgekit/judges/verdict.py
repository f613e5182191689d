"""Read a verdict from a reply that ended normally. Anything doubtful is no verdict."""

import json
import re
from collections.abc import Collection, Iterator
from typing import Any

from judgekit.judges.records import Reply
from judgekit.rubrics import NO_FAILURE

# A verdict ends the reply, on lines of its own. Any other may be quoted from the judged text.
_OPENING = re.compile(r"(?:^|</think>)[ \t]*(?:```(?:json)?[ \t]*)?(?=\{)", re.M | re.I)
_CLOSING = re.compile(r"[ \t]*(?:```)?[ \t\r]*$", re.M)
_MENTION = re.compile(r"""["']valid["']\s*:\s*(\w*)""")


def read_verdict(text: str, failures: Collection[str]) -> Reply:
    """
    >>> read_verdict('```json\\n{"valid": false}\\n```', ()).valid
    False
    >>> read_verdict("Looks right.", ()).outcome
    'unparsed'
    """
    rest, found = _after_thinking(text), list[Reply]()
    for start, end, fields in reversed(list(_objects(rest))):
        if "valid" in fields and not rest[end:].strip("` \t\r\n"):
            found.append(verdict_of(fields, text, failures))
            rest = rest[:start]
    said = {str(reply.valid).lower() for reply in found}
    said.update(word.lower() for word in _MENTION.findall(rest))
    return found[0] if found and len(said) == 1 else Reply("unparsed", text)


def verdict_of(fields: dict[str, Any], raw: str, failures: Collection[str]) -> Reply:
    """A rejection needs no listed kind of failure, since none may fit. An acceptance has none."""
    valid, failure, explanation = map(fields.get, ("valid", "failure", "explanation"))
    names_a_failure = str(failure).lower() not in (NO_FAILURE, "")
    if type(valid) is not bool or (valid and names_a_failure):
        return Reply("unparsed", raw)
    known = failure if isinstance(failure, str) and failure in failures else None
    return Reply("ok", raw, valid, known, explanation if isinstance(explanation, str) else None)


def _after_thinking(text: str) -> str:
    """Without its opening tag, thinking counts as part of the reply, and may not conflict."""
    return text.partition("</think>")[2] if text.lstrip().startswith("<think>") else text


def _objects(text: str) -> Iterator[tuple[int, int, dict[str, Any]]]:
    decoder, end = json.JSONDecoder(strict=False, object_pairs_hook=_without_conflicts), 0
    for opening in _OPENING.finditer(text):
        if opening.end() < end:
            continue
        try:
            fields, end = decoder.raw_decode(text, opening.end())
        except (ValueError, RecursionError):
            continue
        if _CLOSING.match(text, end):
            yield opening.end(), end, fields


def _without_conflicts(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if any(key == "valid" and value is not fields[key] for key, value in pairs):
        fields["valid"] = None
    return fields
