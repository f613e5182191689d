"""Read a verdict from what a judge gave: a text, a Python value or a probability.

Every `Verdict` is made here. Anything doubtful gives none, and is stored as `unparsed`.
"""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from functools import cache
from itertools import islice
from numbers import Real
from typing import Any, NamedTuple, Self

import json_repair
import numpy as np

from judgekit.config.judges import JudgeConfig, RewriterConfig
from judgekit.judges.levels import level_named, read_level, read_level_by_pattern
from judgekit.judges.records import JudgeReply, Verdict
from judgekit.judges.words import read_pattern, read_words
from judgekit.ratings import BINARY, Scale
from judgekit.rubrics import NO_FAILURE
from judgekit.thinking import Own, after_thinking

# Raise it when replies would be read differently. The stored ones are then read again.
VERSION = 3

MAX_OBJECTS = 50
# By the kind of scale, the field of a reply that holds the rating.
FIELDS = {"binary": "valid", "grades": "grade", "pairwise": "choice"}

_TRUTH = {"true": True, "yes": True, "1": True, "valid": True}
_TRUTH |= {"false": False, "no": False, "0": False, "invalid": False}
_NO_FAILURE = {NO_FAILURE, "", "null", "nil", "n/a", "na", "no", "no_failure", "false", "_", "[]"}
_WRAPPERS = {"verdict", "result", "response", "reply", "evaluation", "judgement", "judgment"}

_QUOTE = "[\"'\u201c\u201d\u2018\u2019]"
_OPENING = re.compile(rf"\{{\s*\\?{_QUOTE}?[A-Za-z_]+\\?{_QUOTE}?\s*:")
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

    Grades and choices need no words. A user's own prompt `is_free` to ask for them in any form.

    It is stored with each set of verdicts as a JSON list, so its fields must keep their order.
    """

    valid_words: Collection[str] = ()
    invalid_words: Collection[str] = ()
    pattern: str | None = None
    version: int = VERSION
    thinking: Own = ()
    scale: str = "binary"
    is_free: bool = False

    @classmethod
    def of(cls, judge: JudgeConfig, scale: str = "binary") -> "ReplyReader":
        """The reader that a judge's settings describe."""
        thinking = judge.thinking or ()
        if isinstance(judge, RewriterConfig):
            return RewriteReader(thinking=thinking)
        is_free = judge.writes_freely and scale != "binary"
        words = judge.valid_words, judge.invalid_words
        return cls(*words, judge.pattern, VERSION, thinking, scale, is_free)

    @property
    def stored(self) -> dict[str, Any]:
        """The fields by name. Studies hold the readers of binary verdicts without the last two."""
        unused = ("scale", "is_free") if self.scale == "binary" else ()
        return {name: value for name, value in self._asdict().items() if name not in unused}

    def to_json(self) -> str:
        return json.dumps(list(self.stored.values()))

    @classmethod
    def from_json(cls, stored: str | None) -> Self:
        """The reader that is stored with a set of verdicts, or the default one if it has none."""
        return cls(*json.loads(stored or "[]"))

    @property
    def is_json(self) -> bool:
        """Whether replies are read as the JSON that our prompt asks for."""
        return not (self.pattern or self.valid_words or self.is_free)

    def read(self, text: str, failures: Collection[str]) -> JudgeReply:
        """Read a reply that ended normally. `failures` are the rubric's kinds of failure."""
        scale = Scale.named(self.scale)
        if self.is_json:
            return _reply(text, read_json(after_thinking(text, self.thinking), failures, scale))
        answer = after_thinking(_INVISIBLE.sub("", text), self.thinking)
        label = self._in_own_words(answer, scale)
        return _reply(text, None if label is None else Verdict(label, explanation=answer))

    def _in_own_words(self, answer: str, scale: Scale) -> float | None:
        if scale.is_binary:
            words = dict.fromkeys(self.valid_words, True) | dict.fromkeys(self.invalid_words, False)
            if self.pattern:
                return read_pattern(answer, self.pattern, words)
            return read_words(answer, words)
        if self.pattern:
            return read_level_by_pattern(answer, self.pattern, scale)
        as_json = read_json(answer, (), scale)
        return as_json.label if as_json else read_level(answer, scale)


class RewriteReader(ReplyReader):
    """Reads the rewriter's replies. The rewrite takes the place of a verdict's explanation."""

    def read(self, text: str, failures: Collection[str]) -> JudgeReply:
        rewrite = _FENCE.sub("", after_thinking(text, self.thinking)).strip()
        return _reply(text, Verdict(explanation=rewrite) if re.search(r"\w", rewrite) else None)


def read_value(value: Any, failures: Collection[str], scale: Scale = BINARY) -> JudgeReply:
    """Read what a user's function returned: its rating, or a dict of the reply's fields."""
    fields = dict(value) if isinstance(value, Mapping) else {FIELDS[scale.kind]: value}
    fields = {str(key): x.item() if isinstance(x, np.generic) else x for key, x in fields.items()}
    verdict, score = _verdict_of(fields, failures, scale), fields.get("score")
    if verdict and score is not None and scale.is_binary:
        is_probability = isinstance(score, Real) and 0 <= float(score) <= 1
        verdict = verdict._replace(score=float(score or 0)) if is_probability else None
    return _reply(json.dumps(fields, default=repr), verdict)


def read_score(score: float, threshold: float, explanation: str | None = None) -> Verdict:
    """The verdict of a local model whose probability of valid is `score`."""
    valid = score >= threshold
    return Verdict(valid, NO_FAILURE if valid else None, explanation, score)


def read_odds(odds: Mapping[float, float], scale: Scale, threshold: float) -> Verdict:
    """The verdict of a local model that gives these `odds` to the values of the scale's levels.

    A grade is the expected one, and a choice the likeliest.

    >>> read_odds({0.0: 0.1, 0.5: 0.1, 1.0: 0.2}, Scale.named("1-3"), 0.5).label
    0.625
    """
    mean = sum(value * share for value, share in odds.items()) / sum(odds.values())
    if scale.is_binary:
        return read_score(mean, threshold)
    return Verdict(mean if scale.is_graded else max(odds, key=odds.__getitem__))


def _reply(raw: str, verdict: Verdict | None) -> JudgeReply:
    return JudgeReply("ok", raw, verdict) if verdict else JudgeReply("unparsed", raw)


class _Object(NamedTuple):
    start: int
    end: int
    fields: dict[str, Any]


def read_json(answer: str, failures: Collection[str], scale: Scale = BINARY) -> Verdict | None:
    """Read the object that our prompt asks for, however loosely a model wrote it.

    Every object, stray field and closing remark in the answer must give the same verdict.

    >>> read_json("Reply: {'explanation': 'It is \\\\(4\\\\).', 'valid': 'False'}", ()).label
    False
    >>> read_json('{"explanation": "Fine.", "valid": tr', ()) is None
    True
    """
    field = FIELDS[scale.kind]
    objects = [one for one in islice(_objects(answer, scale), MAX_OBJECTS) if field in one.fields]
    # An object in the middle of a sentence is being quoted, perhaps from the judged text.
    if not objects or _SENTENCE_GOES_ON.match(answer, objects[-1].end):
        return None
    found = [_verdict_of(_in_our_spelling(one.fields), failures, scale) for one in objects]
    ratings, place = {verdict.label if verdict else None for verdict in found}, 0
    for one in objects:
        ratings.update(_mentioned(answer[place : one.start], scale))
        place = one.end
    ratings.update(_mentioned(answer[place:], scale))
    if scale.is_binary:
        for grade in _GRADE_IN_PROSE.finditer(answer, place):
            ratings.add(bool(grade["good"]) != bool(grade["denied"]))
    elif (remarked := read_level(answer[place:], scale)) is not None:
        ratings.add(remarked)
    return found[-1] if len(ratings) == 1 else None


def _verdict_of(fields: dict[str, Any], failures: Collection[str], scale: Scale) -> Verdict | None:
    """The verdict in a reply's fields. An acceptance that names a failure contradicts itself."""
    rating, explanation = fields.get(FIELDS[scale.kind]), fields.get("explanation")
    explanation = explanation if isinstance(explanation, str) else None
    if not scale.is_binary:
        label = _value_of(rating, scale)
        return None if label is None else Verdict(label, explanation=explanation)
    failure = re.sub(r"[\s-]+", "_", str(fields.get("failure")).strip(" .").lower())
    if type(rating) is not bool or (rating and failure not in _NO_FAILURE):
        return None
    known = failure if failure in failures else None  # A rejection stands even if no kind fits.
    return Verdict(rating, known, explanation)


def _value_of(written: object, scale: Scale) -> float | None:
    """The rating that a field gives, or None if it gives none."""
    if scale.is_binary:
        return _TRUTH.get(str(written).strip().lower())
    return level_named(str(written), scale)


def _in_our_spelling(fields: dict[str, Any]) -> dict[str, Any]:
    """The fields, with a `valid` such as "yes" or 1 turned into True or False."""
    return fields | {"valid": _value_of(fields.get("valid"), BINARY)}


@cache
def _mention(scale: Scale) -> re.Pattern[str]:
    """Finds the rating's field. Its value must be whole and alone, so a repair makes none up."""
    field = FIELDS[scale.kind]
    value = r"-?\w*(?:\.\d+)?" if scale.is_graded else r"\w*"
    second_value = r"or\b|\||/(?![/*])" + (r"|to\b|[-,\u2013] ?\d" if scale.is_graded else "")
    return re.compile(
        rf"(?:{_QUOTE}{field}\\?{_QUOTE}|(?<=[{{,\n])[ \t]*{field})\s*:\s*"
        rf"\\?{_QUOTE}?({value})\\?{_QUOTE}?(?P<more>[ \t]*(?:{second_value}))?",
        re.I,
    )


def _mentioned(text: str, scale: Scale) -> set[float | None]:
    """The values of every such field as `valid:` in a text, with None for one that is unclear."""
    mentions = _mention(scale).finditer(text)
    return {None if one["more"] else _value_of(one[1], scale) for one in mentions}


def _objects(text: str, scale: Scale) -> Iterator[_Object]:
    """The JSON objects in a text, repaired if need be, and taken out of any wrapper."""
    decoder, end = json.JSONDecoder(strict=False, object_pairs_hook=_without_conflicts), 0
    for opening in islice(_OPENING.finditer(text), MAX_OBJECTS):
        if (start := opening.start()) < end:
            continue
        try:
            fields, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError):
            mention = _mention(scale).search(text, start)
            if not mention or (closing := _closing_brace(text, mention.end())) is None:
                return
            fields, end = _repaired(text[start:closing], scale), closing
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


def _repaired(text: str, scale: Scale) -> dict[str, Any]:
    """The fields of broken JSON. A repair is a guess, so every rating in it must agree."""
    try:
        value = json_repair.loads(text, skip_json_loads=True)
    except (ValueError, RecursionError):
        value = None
    fields = _without_conflicts(list(value.items())) if isinstance(value, dict) else {}
    field = FIELDS[scale.kind]
    if field in fields and _mentioned(text, scale) != {_value_of(fields[field], scale)}:
        fields[field] = None
    return fields


def _without_conflicts(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """The fields under lower-case names. A rating that is given in two ways becomes None."""
    fields = {key.lower(): value for key, value in pairs}
    for key, value in pairs:
        if key.lower() in FIELDS.values() and value != fields[key.lower()]:
            fields[key.lower()] = None
    return fields
