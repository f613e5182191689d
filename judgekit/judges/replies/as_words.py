"""Read the reply to a user's own prompt, by their words for the verdicts or by their pattern."""

import re
from collections.abc import Iterator, Mapping
from itertools import takewhile

from judgekit.judges.records import Reply
from judgekit.thinking import Own, after_thinking

# What a pattern's match means, if the judge has no words of its own.
USUAL_WORDS = dict.fromkeys(("true", "yes", "valid", "correct", "supported", "pass", "1"), True)
USUAL_WORDS |= dict.fromkeys(("false", "no", "invalid", "incorrect", "wrong"), False)
USUAL_WORDS |= dict.fromkeys(("unsupported", "fail", "0"), False)

_TAG = re.compile(r"<(verdict|answer|judge?ment|result|decision)>", re.I)
_MARKUP = re.compile(
    r"\\(?:boxed|fbox|text\w*|math\w+)\b|\\[()\[\],; ]|</?[a-z_]+>|^\s*```\w*|^\s*[-+>] "
    "|[*#$`{}\\[\\]\"'\u201c\u201d\u2018\u2019\u2705\u274c\u2714\u2713\u2717\ufe0f]"
)
_STRESSED = re.compile(
    r"(?P<denied>(?:\bnot|n't) (?:\w+ )?)?"
    r"(?P<text>\*\*[^*]+\*\*|\\boxed\s*\{(?:[^{}]|\{[^{}]*\})*\}|\[\[[^\[\]]+\]\])"
)
_VERDICT = r"(?:(?:the|my|final|overall) ){0,3}(?:verdict|judge?ment|decision)"
_HEADING = (
    rf"(?:{_VERDICT}|(?:(?:final|overall) ){{0,2}}"
    r"(?:answer|conclusion|result|label|grade|assessment|evaluation|rating|response))"
)
_END_OF_WORD = "(?:$|[.,;!:](?: |$)| ?[(\u2014\u2013]| -)"


def read_words(text: str, words: Mapping[str, bool], own: Own = ()) -> Reply:
    """A word counts where a verdict stands: alone or stressed at an end, or after a heading.

    >>> words = {"correct": True, "incorrect": False}
    >>> read_words("Step 1 is correct.\\n\\n**Verdict:** Incorrect.", words).valid
    False
    >>> read_words("The final answer is correct, but I am not sure.", words).outcome
    'unparsed'
    """
    answer, meaning = after_thinking(text, own), {_plain(word): one for word, one in words.items()}
    word = f"({'|'.join(map(re.escape, sorted(meaning, key=len, reverse=True)))})"
    return _reply(text, answer, {meaning[one] for one in _stated(answer, word)})


def read_pattern(text: str, pattern: str, words: Mapping[str, bool], own: Own = ()) -> Reply:
    """Every match must agree. It is the group `valid` or `invalid`, or else one of the words.

    >>> read_pattern("Rating: [[1]]", r"\\[\\[(\\d)\\]\\]", {}).valid
    True
    """
    answer, said = after_thinking(text, own), set[bool | None]()
    meaning = {_plain(word): one for word, one in (words or USUAL_WORDS).items()}
    for match in re.finditer(pattern, answer, re.M):
        named = {name for name, part in match.groupdict().items() if part is not None}
        if verdicts := named & {"valid", "invalid"}:
            said.update(name == "valid" for name in verdicts)
        else:
            said.add(meaning.get(_plain(next(filter(None, match.groups()), match[0]))))
    return _reply(text, answer, said)


def _reply(raw: str, answer: str, said: set[bool | None]) -> Reply:
    if said not in ({True}, {False}):
        return Reply("unparsed", raw)
    return Reply("ok", raw, said.pop(), explanation=answer)


def _plain(line: str) -> str:
    unmarked = _MARKUP.sub("", _TAG.sub(r". \1: ", line)).replace("_", " ").replace("\uff1a", ":")
    return " ".join(unmarked.casefold().split()).strip(" .!,\u3002")


def _stated(answer: str, word: str) -> Iterator[str]:
    """`word` is a pattern whose one group matches any of the words."""
    written = [line for line in answer.splitlines() if _plain(line)]
    if not (lines := list(map(_plain, written))):
        return
    alone = re.compile(rf"\(?{word}\)?")
    places = [
        # A line such as "Step 5: correct" is about a part, so the last line may hold no number.
        re.fullmatch(rf"(?:.*[.!?] |[^\d.]{{1,60}}: ){word}", lines[-1]),
        re.match(rf"{word}(?:$|[.!:] | [-\u2014\u2013] )", lines[0]),
    ]
    places += takewhile(bool, map(alone.fullmatch, reversed(lines)))
    places += [alone.fullmatch(_plain(line)) for line in written if "\\boxed" in line]
    stressed = [one for one in _STRESSED.finditer(written[-1]) if not one["denied"]]
    if stressed and not _plain(written[-1][stressed[-1].end() :]) and not _is_of_a_step(lines[-1]):
        places += [alone.fullmatch(_plain(one["text"])) for one in stressed]
    heading = rf"(?:^(?:\d\. )?|[.!?,] )(?:{_HEADING}(?: ?[:=-] ?|$)|{_VERDICT} is:? ?)\n?"
    places += re.finditer(heading + word + _END_OF_WORD, "\n".join(lines), re.M)
    yield from (place[1] for place in places if place)


def _is_of_a_step(line: str) -> bool:
    return bool(re.match(r"(?:step |line )?\d", line.rpartition(". ")[2]) or re.match(r"\d", line))
