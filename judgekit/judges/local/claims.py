"""Prepare text for an entailment model: an output as claims, and passages as premises."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import pairwise

_SOURCE = r"(?:passage|document|doc|source|context|text)s?"
_NUMBERS = r"\d{1,3}(?:\s?[,\u2013-]\s?\d{1,3})*"
_CITATION = re.compile(
    rf" ?(?:\[\^?(?:{_SOURCE}:? ?)?{_NUMBERS}\]|\({_SOURCE}:? ?{_NUMBERS}\))", re.IGNORECASE
)
_LINK = re.compile(r"\[([^\[\]]{1,200})\]\(https?://[^\s)]{1,500}\)")
# No passage says what the passages say.
_ATTRIBUTION = re.compile(
    rf"^(?:according to|based on) (?:the )?(?:provided |given )?(?:{_SOURCE}|information)"
    r"(?: provided| given| \d+)?, ",
    re.IGNORECASE,
)
_ANSWER = re.compile(r"^(?:(?:so|thus|therefore),? )?(?:the )?(?:final )?answer(?: is:?|:) ", re.I)
_MARKER = re.compile(r"(?:[-*+•]|\d{1,2}[.)]|\(?[a-z]\)) +(?=\S)")
_HEADING = re.compile(r"#{1,6} +(.*)")
_VERB = re.compile(
    r"\b(?:is|are|was|were|has|have|had|do|does|did|can|cannot|could|will|would|should|may|must"
    r"|[a-z]+n['\u2019]t|[a-z]{2,}ed)\b"
)


def claims_of(output: str, question: str) -> list[str]:
    """Each sentence, without citations and markup. A fragment is joined to what introduces it.

    >>> claims_of("1894 [2]. It has two parts:\\n1. a gate\\n2. a basin", "When did it open?")
    ['It open in 1894.', 'It has two parts: a gate', 'It has two parts: a basin']
    """
    claims: list[str] = []
    lead_in, is_lead_in_scored = "", True
    for line, is_item in _lines(output):
        if is_lead_in_scored and not is_item:
            lead_in = ""
        for place, sentence in enumerate(split_sentences(line)):
            sentence = _ATTRIBUTION.sub("", sentence)
            if sentence.endswith(":"):
                lead_in = sentence if is_lead_in_scored else f"{lead_in} {sentence}"
                is_lead_in_scored = False
                continue
            opening = _ANSWER.match(sentence if is_lead_in_scored else f"{lead_in} {sentence}")
            if opening:
                rest = opening.string[opening.end() :]
                sentence = statement(question, rest) if _is_fragment(rest) else rest
                lead_in, is_lead_in_scored = "", True
            elif not is_lead_in_scored or (lead_in and place == 0 and _is_fragment(sentence)):
                sentence, is_lead_in_scored = f"{lead_in} {sentence}", True
            elif _is_fragment(sentence) and (is_item or not claims):
                sentence = statement(question, sentence)
            elif len(sentence.split()) < 3 and claims:
                sentence = f"{claims.pop()} {sentence}"
            claims.append(sentence)
    if not is_lead_in_scored:
        claims.append(lead_in)
    # A question back to the user claims nothing.
    return list(dict.fromkeys([claim for claim in claims if not claim.endswith("?")] or claims))


def _is_fragment(sentence: str) -> bool:
    words = sentence.split()
    is_yes_or_no = len(words) <= 4 and words[0].lower().rstrip(",.!") in ("yes", "no")
    return is_yes_or_no or (len(words) <= 6 and not _VERB.search(sentence))


def _lines(output: str) -> Iterator[tuple[str, bool]]:
    """Each paragraph or list item, and whether it is an item. A heading becomes a lead-in."""
    held, held_is_item = "", False
    for raw in [*output.splitlines(), ""]:
        line = " ".join(raw.split())
        if heading := _HEADING.match(line):
            line = heading[1].rstrip(":") + ":"
        marker = _MARKER.match(line)
        line = _LINK.sub(r"\1", line[marker.end() if marker else 0 :])
        line = re.sub(r"\*\*|`", "", _CITATION.sub("", line)).strip()
        if held and not marker and line[:1].islower() and held[-1] not in ".!?:":
            held += f" {line}"  # A wrapped line.
            continue
        if any(letter.isalnum() for letter in held):
            yield held, held_is_item
        held, held_is_item = line, bool(marker)


_DO = "do|does|did"
_AUXILIARY = f"{_DO}|is|are|was|were|has|have|had|can|could|will|would|should"
_PREPOSITION = "in|on|at|to|for|from|by|of|with|during"

# The first pattern that fits the question gives the statement.
_RULES = [
    (rf"how (?:many|much) (?P<thing>.*?) ?\b(?:{_DO}) (?P<rest>.+)", "{rest} {answer} {thing}"),
    (r"how (?:many|much) (?P<rest>.+)", "{answer} {rest}"),
    (r"how \w+ (?P<verb>is|are|was|were) (?P<rest>.+)", "{rest} {verb} {answer}"),
    (rf"(?:when|where|what year) (?:{_AUXILIARY}) (?P<rest>.+)", "{rest} {place}{answer}"),
    (rf"(?:why|how(?: \w+)?) (?:{_AUXILIARY}) (?P<rest>.+)", "{rest} {answer}"),
    (
        rf"(?P<link>{_PREPOSITION}) (?:what|which|whom) .*?\b(?:{_AUXILIARY}) (?P<rest>.+)",
        "{rest} {link} {answer}",
    ),
    (rf"(?:who|whom|what|which) (?:\S+ ){{0,3}}?(?:{_DO}) (?P<rest>.+)", "{rest} {answer}"),
    (rf"(?:what|which) (?:\S+ ){{1,2}}?(?P<rest>(?:{_AUXILIARY}|\w+ed) .+)", "{answer} {rest}"),
    (r"(?:who|what|which) (?P<rest>.+)", "{answer} {rest}"),
    (r"(?P<start>.+) (?:what|how many|how much)\b(?P<rest>.*)", "{start} {answer}{rest}"),
    (r"(?P<start>.+) (?:which|whom|who|where|when)\b(?P<rest>.*)", "{start} {answer}{rest}"),
]


def statement(question: str, answer: str) -> str:
    """Make a statement of a question and its bare answer.

    Entailment models were trained on statements, and find almost no support for `Who built it?
    Holt.` They forgive rough grammar, so the answer simply takes the place of the question word.

    >>> statement("Who designed the lock?", "Maria Holt.")
    'Maria Holt designed the lock.'
    >>> statement("When did the lock open?", "1894")
    'The lock open in 1894.'
    """
    asked, bare = " ".join(question.split()).rstrip("? "), answer.rstrip(".!")
    first_word = bare.split()[0].lower().rstrip(",") if bare.strip() else ""
    polar = re.fullmatch(rf"(?:{_AUXILIARY}) (.+)", asked, re.IGNORECASE)
    if polar and first_word in ("yes", "no"):
        return _sentence(polar[1] if first_word == "yes" else f"it is not true that {polar[1]}")
    has_link = re.search(rf"^(?:{_PREPOSITION}) ", bare, re.IGNORECASE) or re.search(
        rf" (?:{_PREPOSITION})$", asked
    )
    for pattern, form in _RULES:
        if parts := re.fullmatch(pattern, asked, re.IGNORECASE):
            place = "" if has_link else "in "
            return _sentence(form.format(answer=bare, place=place, **parts.groupdict()))
    return f"{question.strip()} {answer}".strip()


def _sentence(words: str) -> str:
    return f"{words[:1].upper()}{words[1:].rstrip('. ')}."


_TITLES = """mr mrs ms dr prof sr st mt ft gen col lt sgt capt rev hon gov sen rep pres
vs v cf e.g i.e viz approx ca"""
_BEFORE_A_NUMBER = """no nos fig figs eq sec art vol ch p pp est
jan feb mar apr jun jul aug sep sept oct nov dec"""
# After `U.S.`, `Inc.` or an initial, only a word like these shows that a sentence has begun.
_OPENERS = """a an the this that these those it its he she they we you i his her their there
in on at as if but however also for when while after"""
_MAY_END = "inc ltd co corp jr bros al dept univ ave ph.d"

_STOP = re.compile(
    r"""(?<![.!?…])[.!?…]++["'\u201d\u2019)*_]*+(?:\ ?\[[\d,\s-]{1,20}\])*+\s++"""
    r"|[\u3002\uff01\uff1f]++\s*+"
)
_LAST_WORD = re.compile(r"[\w.]*$")
_NEXT_WORD = re.compile(r"\W{0,3}(\w{0,30})(\.?)")


def sentence_ends(text: str) -> list[int]:
    """The index after each sentence and its trailing space.

    >>> split_sentences("Dr. Li paid $3.50 in the U.S. on Jan. 5. It was cheap! Was it?")
    ['Dr. Li paid $3.50 in the U.S. on Jan. 5.', 'It was cheap!', 'Was it?']
    """
    ends = [stop.end() for stop in _STOP.finditer(text) if _is_an_end(text, stop)]
    return ends if len(text) in ends else [*ends, len(text)]


def split_sentences(text: str) -> list[str]:
    """The sentences of English prose, as models and web pages write it."""
    ends = sentence_ends(text)
    parts = (text[start:end].strip() for start, end in zip([0, *ends], ends, strict=False))
    return [part for part in parts if part]


def _is_an_end(text: str, stop: re.Match[str]) -> bool:
    before = _LAST_WORD.findall(text[max(0, stop.start() - 12) : stop.start()])[0]
    after, dot = _NEXT_WORD.findall(text[stop.end() : stop.end() + 40])[0]
    is_abbreviation = re.fullmatch(r"([^\W\d]\.)*[^\W\d]", before)
    word = before.lower()
    if stop[0].strip() != ".":
        return not after.islower()
    if word in _TITLES.split():
        return False
    if word in _BEFORE_A_NUMBER.split() and after[:1].isdigit():
        return False
    if is_abbreviation or word in _MAY_END.split():
        is_initial = len(after) == 1 and dot
        return after.istitle() and after.lower() in _OPENERS.split() and not is_initial
    return word != "etc" or not after.islower()


def breaks_of(text: str, token_ends: list[int]) -> list[int]:
    """The numbers of the tokens with which a sentence or a line begins."""
    places = {*sentence_ends(text), *(gap.end() for gap in re.finditer(r"\n+", text))}
    return sorted({bisect_right(token_ends, place) for place in places})


def premises(length: int, breaks: list[int], size: int) -> list[range]:
    """Full windows, for claims that draw on several sentences, and each sentence alone.

    Models trained on one-sentence premises often miss even a quotation inside a long one.
    """
    edges = sorted({0, *breaks, length})
    alone = [range(start, end) for start, end in pairwise(edges) if 2 < end - start <= size]
    return [*alone, *windows(length, breaks, size)]


def windows(length: int, breaks: list[int], size: int) -> list[range]:
    """Cover `length` tokens with overlapping windows of at most `size`.

    Every run of up to a quarter of `size` lies whole in some window. Windows begin and end at
    breaks where there are any near.

    >>> windows(30, [0, 7, 14, 22], 16)
    [range(0, 14), range(7, 22), range(14, 30)]
    """
    found, start, quarter = [], 0, size // 4
    while start + size < length:
        end = _last_break(breaks, start + size - quarter, start + size)
        found.append(range(start, end))
        start = _last_break(breaks, end - 2 * quarter, end - quarter)
    return [*found, range(start, length)]


def _last_break(breaks: list[int], least: int, most: int) -> int:
    near = breaks[bisect_left(breaks, least) : bisect_right(breaks, most)]
    return near[-1] if near else most
