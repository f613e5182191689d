"""Read a verdict from what a judge gave: a text, a Python value or a probability.

Every `Verdict` is made here. Anything doubtful gives none, and is stored as `unparsed`.
"""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from itertools import islice
from numbers import Real
from typing import Any, NamedTuple, Self

import json_repair
import numpy as np

from judgekit.config.judges import JudgeConfig, RewriterConfig
from judgekit.judges.records import JudgeReply, Verdict
from judgekit.judges.words import read_pattern, read_words
from judgekit.rubrics import NO_FAILURE
from judgekit.thinking import Own, after_thinking

# Raise it when replies would be read differently. The stored ones are then read again.
VERSION = 3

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
# The lines around the text in a prompt, which a rewriter may copy.
_FENCE = re.compile(r"^(?:<<< Output|>>>) [0-9a-f]{8}$", re.M)
_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff]")


class ReplyReader(NamedTuple):
    """How a judge's replies are read: by its own pattern or words, or else as our JSON.

    It is stored with each set of verdicts as a JSON list, so its fields must keep their order.
    """

    valid_words: Collection[str] = ()
    invalid_words: Collection[str] = ()
    pattern: str | None = None
    version: int = VERSION
    thinking: Own = ()

    @classmethod
    def of(cls, judge: JudgeConfig) -> "ReplyReader":
        """The reader that a judge's settings describe."""
        if isinstance(judge, RewriterConfig):
            return RewriteReader(thinking=judge.thinking or ())
        return cls(
            judge.valid_words, judge.invalid_words, judge.pattern, VERSION, judge.thinking or ()
        )

    @classmethod
    def from_json(cls, stored: str | None) -> Self:
        """The reader that is stored with a set of verdicts, or the default one if it has none."""
        return cls(*json.loads(stored or "[]"))

    @property
    def is_json(self) -> bool:
        """Whether replies are read as the JSON that our prompt asks for."""
        return not (self.pattern or self.valid_words)

    def read(self, text: str, failures: Collection[str]) -> JudgeReply:
        """Read a reply that ended normally. `failures` are the rubric's kinds of failure."""
        if self.is_json:
            return _reply(text, read_json(after_thinking(text, self.thinking), failures))
        answer = after_thinking(_INVISIBLE.sub("", text), self.thinking)
        words = dict.fromkeys(self.valid_words, True) | dict.fromkeys(self.invalid_words, False)
        if self.pattern:
            valid = read_pattern(answer, self.pattern, words)
        else:
            valid = read_words(answer, words)
        return _reply(text, None if valid is None else Verdict(valid, explanation=answer))


class RewriteReader(ReplyReader):
    """Reads the rewriter's replies. The rewrite takes the place of a verdict's explanation."""

    def read(self, text: str, failures: Collection[str]) -> JudgeReply:
        rewrite = _FENCE.sub("", after_thinking(text, self.thinking)).strip()
        return _reply(text, Verdict(explanation=rewrite) if re.search(r"\w", rewrite) else None)


def read_value(value: Any, failures: Collection[str]) -> JudgeReply:
    """Read what a user's function returned: True or False, or a dict of the reply's fields."""
    fields = dict(value) if isinstance(value, Mapping) else {"valid": value}
    fields = {str(key): x.item() if isinstance(x, np.generic) else x for key, x in fields.items()}
    verdict, score = _verdict_of(fields, failures), fields.get("score")
    if verdict and score is not None:
        is_probability = isinstance(score, Real) and 0 <= float(score) <= 1
        verdict = verdict._replace(score=float(score or 0)) if is_probability else None
    return _reply(json.dumps(fields, default=repr), verdict)


def read_score(score: float, threshold: float, explanation: str | None = None) -> Verdict:
    """The verdict of a local model whose probability of valid is `score`."""
    valid = score >= threshold
    return Verdict(valid, NO_FAILURE if valid else None, explanation, score)


def _reply(raw: str, verdict: Verdict | None) -> JudgeReply:
    return JudgeReply("ok", raw, verdict) if verdict else JudgeReply("unparsed", raw)


class _Object(NamedTuple):
    start: int
    end: int
    fields: dict[str, Any]


def read_json(answer: str, failures: Collection[str]) -> Verdict | None:
    """Read the object that our prompt asks for, however loosely a model wrote it.

    Every object, stray `valid` field and closing remark in the answer must give the same verdict.

    >>> read_json("Reply: {'explanation': 'It is \\\\(4\\\\).', 'valid': 'False'}", ()).valid
    False
    >>> read_json('{"explanation": "Fine.", "valid": tr', ()) is None
    True
    """
    objects = [one for one in islice(_objects(answer), MAX_OBJECTS) if "valid" in one.fields]
    # An object in the middle of a sentence is being quoted, perhaps from the judged text.
    if not objects or _SENTENCE_GOES_ON.match(answer, objects[-1].end):
        return None
    found = [_verdict_of(_in_our_spelling(one.fields), failures) for one in objects]
    ratings, place = {verdict.valid if verdict else None for verdict in found}, 0
    for one in objects:
        ratings.update(_mentioned(answer[place : one.start]))
        place = one.end
    ratings.update(_mentioned(answer[place:]))
    for grade in _GRADE_IN_PROSE.finditer(answer, place):
        ratings.add(bool(grade["good"]) != bool(grade["denied"]))
    return found[-1] if len(ratings) == 1 else None


def _verdict_of(fields: dict[str, Any], failures: Collection[str]) -> Verdict | None:
    """The verdict in a reply's fields. An acceptance that names a failure contradicts itself."""
    valid, explanation = fields.get("valid"), fields.get("explanation")
    failure = re.sub(r"[\s-]+", "_", str(fields.get("failure")).strip(" .").lower())
    if type(valid) is not bool or (valid and failure not in _NO_FAILURE):
        return None
    known = failure if failure in failures else None  # A rejection stands even if no kind fits.
    return Verdict(valid, known, explanation if isinstance(explanation, str) else None)


def _in_our_spelling(fields: dict[str, Any]) -> dict[str, Any]:
    """The fields, with a `valid` such as "yes" or 1 turned into True or False."""
    return fields | {"valid": _TRUTH.get(str(fields["valid"]).strip().lower())}


def _mentioned(text: str) -> set[bool | None]:
    """The values of every `valid:` in a text, with None for one that is unclear."""
    return {None if one["more"] else _TRUTH.get(one[1].lower()) for one in _MENTION.finditer(text)}


def _objects(text: str) -> Iterator[_Object]:
    """The JSON objects in a text, repaired if need be, and taken out of any wrapper."""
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
    """The index after the first brace that closes more than was opened since `start`."""
    depth = 0
    for brace in re.compile(r"[{}]").finditer(text, start):
        depth += 1 if brace[0] == "{" else -1
        if depth < 0:
            return brace.end()
    return None


def _repaired(text: str) -> dict[str, Any]:
    """The fields of broken JSON. A repair is a guess, so every `valid` in it must agree."""
    try:
        value = json_repair.loads(text, skip_json_loads=True)
    except (ValueError, RecursionError):
        value = None
    fields = _without_conflicts(list(value.items())) if isinstance(value, dict) else {}
    if "valid" in fields and _mentioned(text) != {_in_our_spelling(fields)["valid"]}:
        fields["valid"] = None
    return fields


def _without_conflicts(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """The fields under lower-case names. A `valid` that is given both ways becomes None."""
    fields = {key.lower(): value for key, value in pairs}
    if any(key.lower() == "valid" and value != fields["valid"] for key, value in pairs):
        fields["valid"] = None
    return fields
