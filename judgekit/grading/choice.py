"""Multiple choice, answered by a letter or by an option's text."""

import re
from collections.abc import Iterator

from judgekit.grading.final import TAIL, Final, Found, all_marks, first_clause
from judgekit.grading.numbers import tidy
from judgekit.grading.options import option_named, options_in

_HEDGED = "?"
_WIDE = str.maketrans({chr(code): chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)})
_ALONE = re.compile(r"[$(\[\"{ ]{0,3}([A-Ja-j])[$)\]\"}.:\u3002 ]{0,4}")
# "A" and "I" are also words, so they count only where no word follows, bar "is" and the like.
_LETTER = (
    r"(?<![A-Za-z\d'\u00b0./*^_\\=+~-])(?<![\d=+*/-] )(?<!\\mathrm\{)"
    r"([B-HJ]|[AI](?! (?!is\b|because\b|since\b|or\b|and\b)[a-z\d]))"
    r"(?![A-Za-z\d'\u2019_^*/(]|[.-]\w| ?[=+<>])"
)
_LEADING = re.compile(
    rf"(?i:(?:therefore|thus|clearly|likely|probably|the|option|choice|letter|la|die|选项?),? ?)*"
    rf"[$(\[\"]* ?(?:([A-J])(?=[)\]]|[.:,] | [-\u2013\u2014(])|{_LETTER})"
)
_NAMED = re.compile(
    r"(?<![A-Za-z])\(([A-J])\)|\b(?i:option|choice|opción|opção|вариант) \(?([A-J])\b"
    r"|选项?择? ?([A-J])(?![A-Za-z])|([A-J]) ?(?:选?项|が正|입니다)"
)
_CHOSEN = re.compile(
    r"(?:\b(?:answer|option|choice)\b[^.\n]{0,60}? (?:is|would be)|\b(?:choose|select|pick|go with)"
    r"|\b(?:correspond(?:s|ing) to|match(?:es|ing))(?= (?:answer )?(?:option|choice))(?: answer)?"
    r"|(?:故|应|所以|因此|本题)选择?):? ?",
    re.I,
)
_APPROVED = re.compile(
    r"\(?\b([A-J])\)? is (?:the )?(?:correct|right|best)\b|([A-J])项?(?:是对的|是?正确)"
)
_REJECTED = re.compile(
    r"\b(?:not|than|unlike|nor|out|eliminates?) (?:option |choice )?\(?[A-J]\b\)?"
    r"|\(?\b[A-J]\)? (?:is|are|does|would) (?:wrong|incorrect|false|less|not)\b"
    r"|[A-J]项?[^,\u3002]{0,6}[不错]"
)
_SEVERAL = re.compile(
    r"\(?\b[A-J]\)?(?:(?:,? or |,? and |, ?|/|或|和)(?:option )?\(?[A-J]\b\)?)+(?! [a-z]{3})"
)
_LISTED = re.compile(r"\(?\b[A-J]\)?(?:(?:,? or |,? and |, ?|/)\(?[A-J]\b\)?)+")
_ITEM = re.compile(r"[\s*\u2022#>-]*(?:\d\. )?\**(?:Option |Choice )?\(?([A-J])(?:[).:]|\*\*)")
_NONE = re.compile(r"\bnone of (?:the|these) (?:\w+ )?(?:option|choice|answer)s", re.I)
_BOLD = re.compile(r"\*\*([^\n]{1,200}?)\*\*")
_SENTENCE = re.compile(r"(?<=[a-z\d)][.!?]) |[\n\u3002]")


def letter(text: str) -> str | None:
    found = _ALONE.fullmatch(tidy(text[:100]).translate(_WIDE))
    return found[1].upper() if found else None


def find(final: Final, question: str) -> Found | None:
    """The last statement that names a letter, or failing all of those a guess."""
    if (
        final.marked
        and (alone := letter(final.marked))
        and (final.delimited or alone in final.marked)
    ):
        return Found(alone, final.rule)
    reply, options = final.reply[-TAIL:].translate(_WIDE), options_in(question)
    for found in _candidates(final, reply, options):
        # A letter beyond the options is a symbol, such as F for a force.
        if found.answer == _HEDGED or not options or found.answer in options:
            return None if found.answer == _HEDGED else found
    return None


def matches(answer: str, reference: str) -> bool:
    return answer == letter(reference)


def _candidates(final: Final, reply: str, options: dict[str, str]) -> Iterator[Found]:
    if alone := letter(reply):
        yield Found(alone, "only value")
    marks = all_marks(reply) or ([(0, final.marked, final.rule)] if final.marked else [])
    for _, content, rule in reversed(marks[-50:]):
        if stated := _stated(content):
            yield Found(stated, rule)
        elif not _NONE.search(content) and (named := option_named(first_clause(content), options)):
            yield Found(named, "option text")
    lines = _without_a_survey(reply.splitlines())
    sentences = [tidy(one) for one in _SENTENCE.split("\n".join(lines)) if one.strip()][-200:]
    for sentence in reversed(sentences):
        for cue in reversed(list(_CHOSEN.finditer(sentence))):
            if stated := _leading(sentence[cue.end() :]):
                yield Found(stated, "phrase")
        for approved in reversed(_APPROVED.findall(sentence)):
            yield Found("".join(approved), "phrase")
        if _NONE.search(sentence) and not option_named(sentence, options):
            yield Found(_HEDGED, "")
    if lines and _ITEM.match(lines[0]) and (stated := _leading(tidy(lines[0]))):
        yield Found(stated, "only value" if len(lines) == 1 else "last value")
    for bold in reversed(_BOLD.findall("\n".join(lines))):
        if stated := letter(bold) or _named(tidy(bold)) or (_ITEM.match(bold) and _stated(bold)):
            yield Found(stated, "bold")
    yield from _guesses(sentences, options)


def _guesses(sentences: list[str], options: dict[str, str]) -> Iterator[Found]:
    rule = "only value" if len(sentences) == 1 else "last value"
    for back, sentence in enumerate(reversed(sentences)):
        kept = _REJECTED.sub("", _LISTED.sub("", sentence))
        if named := _named(kept) or (_ITEM.match(kept) and _leading(kept)):
            yield Found(named, rule)
        if back < 2 and (named := option_named(sentence, options)):
            yield Found(named, "option text" if len(sentences) == 1 else rule)
        if back < 2:
            yield from (Found(one, rule) for one in reversed(re.findall(_LETTER, kept)))


def _stated(content: str) -> str | None:
    text = tidy(re.sub(r"\\(?:boxed|textbf|mathbf|text|[()\[\]])|[{}]", "", content))
    return letter(text) or _leading(text) or _named(_REJECTED.sub("", first_clause(text)))


def _leading(text: str) -> str | None:
    if not (found := _LEADING.match(text)):
        return None
    is_hedged = _SEVERAL.match(text, found.start(found.lastindex or 0))
    return _HEDGED if is_hedged else found[1] or found[2]


def _named(text: str) -> str | None:
    names = _NAMED.findall(text)
    return "".join(names[-1]) if names else None


def _without_a_survey(lines: list[str]) -> list[str]:
    """Lines that go through the options choose none, unless just one is called right."""
    items = [(line, item[1]) for line in lines if (item := _ITEM.match(line))]
    if len({name for _, name in items}) < 2:
        return lines
    right = {name for line, name in items if re.search(r"(?<!not )\b[Cc]orrect\b|[✓✅]", line)}
    kept = [line for line in lines if not _ITEM.match(line)]
    names = [name for _, name in items]
    # A letter that stands out of the alphabet's order is the choice, before or after the survey.
    if names[-1] <= names[-2]:
        return [*kept, items[-1][0]]
    if len(right) == 1:
        return [f"{right.pop()} is correct.", *kept]
    return [items[0][0], *kept] if names[0] > names[1] and items[0][0] == lines[0] else kept
