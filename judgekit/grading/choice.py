"""Find which option a reply to a multiple-choice question chooses.

A reply often names several letters, so they are tried from the surest to the least sure:

1. a marked answer, such as a box or "the answer is B";
2. a choice in words, such as "I pick B" or "B is correct";
3. a letter that opens the reply;
4. a guess: a bold letter, or else the last that is mentioned.

What the reply says about the options that it does not choose, its rivals, is read last.
"""

import re
from collections.abc import Iterator
from itertools import takewhile

from judgekit.grading.final import LONGEST_ANSWER, TAIL, Final, Found, all_marks, first_clause
from judgekit.grading.options import (
    SEVERAL_LETTERS,
    TO_ASCII,
    letter,
    letters,
    option_named,
    options_in,
    small_letter,
    without_markup,
)
from judgekit.grading.values import tidy

# Stands for a reply that names two letters, or refuses them all. It ends the search.
_HEDGED = "?"
# "A" and "I" are also words, so they count only where no word follows, bar "is" and the like.
_LETTER = (
    r"(?<![A-Za-z\d'\u00b0./*^_\\=+~-])(?<![\d=+*/-] )(?<!\\mathrm\{)"
    r"([B-HJ]|[AI](?! (?!is\b|because\b|since\b|or\b|and\b)[a-z\d]))"
    r"(?![A-Za-z\d'\u2019_^*/(]|[.-]\w| ?[=+<>])"
)
# A letter at the start of a text, perhaps after words such as "clearly option".
_LEADING = re.compile(
    rf"(?i:(?:therefore|thus|clearly|likely|probably|the|option|choice|letter|la|die|选项?),? ?)*"
    rf"[$(\[\"]* ?(?:([A-J])(?=[)\]]|[.:,] | [-\u2013\u2014(])|{_LETTER})"
)
# A letter that can only be an option, as in "(B)" or "option B".
_NAMED = re.compile(
    r"(?<![A-Za-z])\(([A-J])\)|\b(?i:option|choice|opción|opção|вариант) \(?([A-J])\b"
    r"|选项?择? ?([A-J])(?![A-Za-z])|([A-J]) ?(?:选?项|が正|입니다)"
)
# Words that a chosen letter follows.
_CHOSEN = re.compile(
    r"(?:\b(?:answer|option|choice)\b[^.\n]{0,60}? (?:is|would be)|\b(?:choose|select|pick|go with)"
    r"|\b(?:correspond(?:s|ing) to|match(?:es|ing))(?= (?:answer )?(?:option|choice))(?: answer)?"
    r"|\b(?:it(?:['\u2019]s| is| must be| has to be)|this is(?= option)"
    r"|(?:that|this|which) leaves|i['\u2019]d say)"
    r"(?= (?:option |choice )?\(?(?-i:[A-J]\)?(?:[.,:!]|$| because| since)|[a-j]\) ))"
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
    r"\(?\b[A-J]\)?(?:(?:,? or |,? and |, ?| ?& ?|/|或|和|\u3001)(?:option )?\(?[A-J]\b\)?)+"
    r"(?! [a-z]{3})"
)
_LISTED = re.compile(r"\(?\b[A-J]\)?(?:(?:,? or |,? and |, ?|/)\(?[A-J]\b\)?)+")
# A line that begins with a label, as in "- **B.** a blocked valve".
_ITEM = re.compile(r"[\s*\u2022#>-]*(?:\d\. )?\**(?:Option |Choice )?\(?([A-J])(?:[).:]|\*\*)")
_NONE = re.compile(r"\bnone of (?:the|these) (?:\w+ )?(?:option|choice|answer)s", re.I)

# Signs that a sentence is about a rival: "if it leaked, the answer would be A".
_CONDITIONAL = re.compile(
    r"\b(?:would|could|might)\b.*\b(?:if|had|were|unless|only)\b"
    r"|\b(?:if|had|were|unless|otherwise|without)\b.*\b(?:would|could|might)\b",
    re.I,
)
# "A common wrong answer is A", "some might choose A".
_DISOWNED = re.compile(
    r"\b(?:wrong|incorrect|tempting|common|popular|naive|mistaken|trap|(?:second|next)[ -]best)"
    r" (?:answer|option|choice)\b"
    r"|(?:\b(?:might|may|could|often|some|many|students|people|tempt\w+ to|not|never)|n['\u2019]t)"
    r" (?:choose|select|pick|go with|think|say|assume|believe|argue)\b"
    r"|\bonly if\b|\bis a (?:trap|distractor)\b"
    r"|\bis (?:correct|right) only\b|\bonly (?:correct|right)\b(?! (?:answer|option|choice|one))",
    re.I,
)
_CORRECTING = re.compile(
    r"\b(?:wait|actually|on (?:second thought|reflection)|i had to|correction|closest)\b", re.I
)
_CONCLUDING = re.compile(
    r"\W*(?:so|thus|therefore|hence|overall|in (?:conclusion|short|summary))\b", re.I
)
_THE_OTHERS = re.compile(
    r"\b(?:(?:other|remaining|incorrect|wrong) (?:answer )?(?:options|choices|answers)"
    r"|the (?:others|rest|alternatives|distractors)|why not|(?:by|in) contrast)\b",
    re.I,
)
_AGAINST = re.compile(
    r"\b(?:wrong|incorrect|false|not|cannot|never|fails?|ignores?|tempting|distractors?|trap"
    r"|ruled out|excluded|eliminated|unlikely|less|too|confuses|misses|overlooks)\b|n['\u2019]t",
    re.I,
)
_CONTRAST = re.compile(r";|,? (?=(?:while|whereas|unlike|although)\b)")
# A sentence whose subject is an option describes it, and seldom chooses it.
_DESCRIBING = re.compile(
    r"\W*(?:(?:As for|While|Whereas|However,|But|And|while|whereas|although) )?"
    r"(?:(?i:option|choice|answer)s? \(?[A-J]\b|\([A-J]\)|[B-HJ] [a-z]|A (?:is|and|would|has)\b)"
)
_REJECTED_AFTER = re.compile(
    r"(?:\([A-J]\)|\b(?:[Oo]ption|[Cc]hoice) [A-J]\b)[^,;]{0,40}?"
    r"(?:\b(?:wrong|incorrect|not|cannot|fails?|tempting|would|ruled out|unlikely)\b|n['\u2019]t)"
)
_PRAISE = re.compile(r"\b(?:fits|matches|best|most|correct(?:ly)?|right|true|works|explains)\b")
_OPENING = re.compile(
    r"(?:Option |Choice )?\(?([A-J])\)?(?:$|[.!]$|,? (?:because|since)\b| [-\u2014] )"
)

# Questions with several right options.
_SET_CUE = re.compile(
    r"\b(?:answers|(?:correct|right|true|valid) (?:options|choices|statements|ones))"
    r"\**(?: are\b:?|:)\**|\b(?:choose|select|pick)\b|[故应]选",
    re.I,
)
_BETWEEN_BOXES = re.compile(r"\}(?<=\{([A-J])\})[$ ]*(?:,|,? ?and)[$ ]*\\boxed\{(?=(?!\1)[A-J]\})")
_SET_APPROVED = re.compile(r" (?:are|is) (?:both |all |the )?(?:correct|right|true)\b")
_BOLD = re.compile(r"\*\*([^\n]{1,200}?)\*\*")
_CALLED_RIGHT = re.compile(r"(?<!not )\b[Cc]orrect\b|[✓✅]")
_END_OF_SENTENCE = re.compile(r"[.!?]\**\s|[\n\u3002]")
_SENTENCE = re.compile(
    r"(?<=[a-z\d)][.!?]) |(?<=[a-z)*]\*[.!?]) |"
    r"(?<=\b[A-J]\.) (?=(?:If|Had|Some|Many|Option|The|A) )|"
    r"(?<=[a-z] [A-J]\.) (?=[A-Z(])|[\n\u3002]"
)


def find(final: Final, reference: str, question: str) -> Found | None:
    """The letter that a reply chooses, or its letters if the reference has several."""
    reply = final.reply[-TAIL:].translate(TO_ASCII)
    reply, joined_boxes = _BETWEEN_BOXES.subn(", ", reply)
    if len(letters(reference)) > 1 and (found := _find_set(reply)):
        return found
    if (
        final.marked
        and not joined_boxes
        and (alone := letter(final.marked))
        and (final.delimited or (alone in final.marked and not _ends_in_an_aside(reply)))
    ):
        return Found(alone, final.rule)
    options = options_in(question)
    for found in _candidates(final, reply, options):
        # A letter beyond the options is a symbol, such as F for a force.
        if found.answer == _HEDGED or not options or found.answer in options:
            return None if found.answer == _HEDGED else found
    return None


def matches(answer: str, reference: str) -> bool:
    """Whether an answer has exactly the reference's letters, in any order."""
    return bool(letters(answer)) and letters(answer) == letters(reference)


def _find_set(reply: str) -> Found | None:
    """The letters of a reply to a question that may have several right options."""
    if whole := letters(reply):
        return Found(", ".join(sorted(whole)), "only value")
    statements = [
        (at, reply[at : at + LONGEST_ANSWER] if rule == "phrase" else content, rule)
        for at, content, rule in all_marks(reply)
    ]
    for cue in _SET_CUE.finditer(reply):
        statements.append((cue.end(), reply[cue.end() : cue.end() + LONGEST_ANSWER], "phrase"))
    for at, content, rule in sorted(statements, reverse=True)[:50]:
        is_hypothetical = rule == "phrase" and _is_hypothetical(reply, at)
        if not is_hypothetical and (stated := _leading_set(content)):
            return Found(", ".join(sorted(stated)), rule)
    text = without_markup(reply[-2000:])
    chosen = {"".join(approved) for approved in _APPROVED.findall(text)} | _approved_items(reply)
    sets = list(SEVERAL_LETTERS.finditer(text))
    for found in sets:
        if _SET_APPROVED.match(text, found.end()):
            chosen |= letters(found[0])
    if chosen:
        return Found(", ".join(sorted(chosen)), "phrase")
    opening = _END_OF_SENTENCE.split(reply[:LONGEST_ANSWER])[0]
    if len(first := _leading_set(opening)) > 1 and not _AGAINST.search(opening):
        return Found(", ".join(sorted(first)), "last value")
    sets = [found for found in sets if "," in found[0] or "and" in found[0]]
    if sets and not _AGAINST.search(text[max(sets[-1].start() - 20, 0) :]):
        last = letters(sets[-1][0])
        return Found(", ".join(sorted(last)), "last value") if last else None
    return None


def _leading_set(text: str) -> frozenset[str]:
    """The letters that a text begins with: bare, each before its option's text, or one a line."""
    lines = text.lstrip(":* \n").partition("\n\n")[0].splitlines() or [""]
    line = re.sub(r"(?i)^(?:both|only) ", "", without_markup(lines[0]).lstrip("[ "))
    if (whole := letters(line)) and (len(whole) > 1 or len(lines) == 1):
        return whole
    if found := SEVERAL_LETTERS.match(line):
        is_hedged = re.match(r",? or \(?[A-J]\b", line[found.end() :])
        return frozenset() if is_hedged else letters(found[0])
    if not (first := _ITEM.match(line)):
        alone = _stated(line, {})
        return frozenset(alone if alone and alone != _HEDGED else "")
    if re.search(r"\bor \(?[A-J]\b", line):
        return frozenset()
    in_line = re.findall(r"(?:[,;]|\band) \(?([A-J])[).:] ", line)
    items = takewhile(
        bool, (_ITEM.match(f"{each}.") for each in lines[1:] if not _AGAINST.search(each))
    )
    return frozenset([first[1], *in_line, *(item[1] for item in items if item)])


def _approved_items(reply: str) -> set[str]:
    """The letters of the lines that go through the options and call theirs right."""
    items = ((line, _ITEM.match(line)) for line in reply.splitlines())
    return {item[1] for line, item in items if item and _CALLED_RIGHT.search(line)}


def _ends_in_an_aside(reply: str) -> bool:
    """Whether the last marked answer is about a rival, as in "a common wrong answer is A"."""
    marks = all_marks(reply)
    return bool(marks) and _is_hypothetical(reply, marks[-1][0])


def _is_hypothetical(reply: str, at: int) -> bool:
    """Whether the sentence around this place speaks of an answer that the reply does not give."""
    before = _END_OF_SENTENCE.split(reply[max(at - 300, 0) : at])[-1]
    return _speaks_of_a_rival(before + _END_OF_SENTENCE.split(reply[at : at + 300])[0])


def _speaks_of_a_rival(sentence: str) -> bool:
    """Whether a sentence names an answer only to suppose it or to disown it."""
    if _CONCLUDING.match(sentence) or _CORRECTING.search(sentence):
        return False
    claim = re.split(r"\b(?:because|since|which)\b", sentence[:600])[0]
    if not (plain_claim := re.search(r"(?i)\b(?:answer is|i choose|is correct)\b", sentence)):
        return bool(_CONDITIONAL.search(claim) or _DISOWNED.search(claim))
    # In "some would pick A, but the answer is B", only what follows the "but" counts.
    turns = list(re.finditer(r"\b(?:but|however|so|thus)\b", sentence[: plain_claim.start()]))
    return bool(_DISOWNED.search(claim, turns[-1].end() if turns else 0))


def _candidates(final: Final, reply: str, options: dict[str, str]) -> Iterator[Found]:
    """Every letter that the reply may have chosen, the surest first."""
    if alone := letter(reply):
        yield Found(alone, "only value")
    marks = all_marks(reply)[-50:] or ([(0, final.marked, final.rule)] if final.marked else [])
    asides = [mark for mark in marks if mark[2] == "phrase" and _is_hypothetical(reply, mark[0])]
    yield from _marked_choices([mark for mark in marks if mark not in asides], options)
    lines = _without_a_survey(reply.splitlines())
    sentences = [tidy(one) for one in _SENTENCE.split("\n".join(lines)) if one.strip()][-200:]
    own = [sentence for sentence in sentences if not _speaks_of_a_rival(sentence)]
    yield from _stated_choices(own, options)
    rule = "only value" if len(lines) == 1 else "last value"
    if lines and _ITEM.match(lines[0]) and (stated := _leading(tidy(lines[0]))):
        yield Found(stated, rule)
    if sentences and (opening := _OPENING.match(sentences[0])):
        yield Found(opening[1], rule)
    if len(re.findall(r"(?m)^\W*[a-j](?:[.):][ \d]| - )", reply)) == 1:
        for line in lines[:1] + [last for last in lines[-1:] if len(last) < 100]:
            if small := small_letter(tidy(line), options):
                yield Found(small, rule)
    # The choice is sought first in what is left when the talk of its rivals is taken out.
    without_rivals, is_all = _without_rivals(lines), len(sentences) == 1
    yield from _guesses(without_rivals, options, is_all, named_only=True)
    yield from _marked_choices(asides, options)
    yield from _stated_choices([one for one in sentences if one not in own], options)
    yield from _guesses(without_rivals, options, is_all)
    yield from _guesses("\n".join(lines), options, is_all)


def _marked_choices(marks: list[tuple[int, str, str]], options: dict[str, str]) -> Iterator[Found]:
    """The options that marked answers name by letter or by text, from the last to the first."""
    for _, content, rule in reversed(marks):
        if stated := _stated(content, options):
            yield Found(stated, rule)
        elif not _NONE.search(content) and (named := option_named(first_clause(content), options)):
            yield Found(named, "option text")


def _stated_choices(sentences: list[str], options: dict[str, str]) -> Iterator[Found]:
    """Choices made in words, such as "I pick B" and "B is correct", from the last to the first."""
    for sentence in reversed(sentences):
        for cue in reversed(list(_CHOSEN.finditer(sentence))):
            rest = sentence[cue.end() :]
            if stated := _leading(rest) or small_letter(rest, options):
                yield Found(stated, "phrase")
        for approved in reversed(_APPROVED.findall(sentence)):
            yield Found("".join(approved), "phrase")
        if _NONE.search(sentence) and not option_named(sentence, options):
            yield Found(_HEDGED, "")


def _without_rivals(lines: list[str]) -> str:
    """A reply without the clauses that reject an option, or that only describe one."""
    kept, is_among_rivals = [], False
    for sentence in _SENTENCE.split("\n".join(lines))[-200:]:
        if _CONCLUDING.match(sentence) or _CORRECTING.search(sentence):
            kept.append(sentence)
            is_among_rivals = False
            continue
        for clause in _CONTRAST.split(sentence):
            if others := _THE_OTHERS.search(clause):
                kept.append("" if is_among_rivals else clause[: others.start()])
                is_among_rivals = True
            words = clause.replace("*", "")
            if _DESCRIBING.match(words):
                is_a_rival = bool(_AGAINST.search(words) or not _PRAISE.search(words))
            else:
                is_a_rival = bool(_REJECTED_AFTER.search(words))
            if not (is_among_rivals or is_a_rival or _speaks_of_a_rival(words)):
                kept.append(clause)
    return "\n".join(kept)


def _guesses(
    text: str, options: dict[str, str], is_all: bool, named_only: bool = False
) -> Iterator[Found]:
    """Bold letters, and then the last that are mentioned. `is_all` says that it is one sentence.

    With `named_only`, a mention is a label such as "(B)", and no bare letter or option's text.
    """
    for bold in reversed(_BOLD.findall(text)):
        if stated := letter(bold) or _named(tidy(bold)) or _labelled(bold, options):
            yield Found(stated, "bold")
    sentences = [tidy(one) for one in _SENTENCE.split(text) if one.strip()][-200:]
    rule = "only value" if is_all else "last value"
    for back, sentence in enumerate(reversed(sentences)):
        kept = _REJECTED.sub("", _LISTED.sub("", sentence))
        if named := _named(kept) or (_ITEM.match(kept) and _leading(kept)):
            yield Found(named, rule)
        if back >= 2:
            continue
        by_text, bare = option_named(sentence, options), re.findall(_LETTER, kept)
        if named_only and (by_text or bare):
            return
        if by_text:
            yield Found(by_text, "option text" if is_all else rule)
        yield from (Found(one, rule) for one in reversed(bare))


def _stated(content: str, options: dict[str, str]) -> str | None:
    """The letter in a marked answer."""
    text = without_markup(content)
    named = _named(_REJECTED.sub("", first_clause(text)))
    return letter(text) or _leading(text) or named or small_letter(text, options)


def _labelled(text: str, options: dict[str, str]) -> str | None:
    """The letter of a text such as "B. a blocked valve"."""
    return _stated(text, options) if _ITEM.match(text) else small_letter(text, options)


def _leading(text: str) -> str | None:
    """The letter that a text begins with, or `_HEDGED` if it goes on as in "A or B"."""
    if not (found := _LEADING.match(text)):
        return None
    is_hedged = _SEVERAL.match(text, found.start(found.lastindex or 0))
    return _HEDGED if is_hedged else found[1] or found[2]


def _named(text: str) -> str | None:
    """The last letter in a text that is written as an option, such as "(B)"."""
    names = _NAMED.findall(text)
    return "".join(names[-1]) if names else None


def _without_a_survey(lines: list[str]) -> list[str]:
    """Leave out the lines that go through the options one by one, since they choose none.

    One of them is kept if it alone is called correct, or if it stands out of order.
    """
    items = [(line, item[1]) for line in lines if (item := _ITEM.match(line))]
    if len({name for _, name in items}) < 2:
        return lines
    right = {name for line, name in items if _CALLED_RIGHT.search(line)}
    kept = [line for line in lines if not _ITEM.match(line)]
    names = [name for _, name in items]
    # A letter that stands out of the alphabet's order is the choice, before or after the survey.
    if names[-1] <= names[-2] and not _REJECTED.search(items[-1][0].replace("*", "")):
        return [*kept, items[-1][0]]
    if len(right) == 1:
        return [f"{right.pop()} is correct.", *kept]
    return [items[0][0], *kept] if names[0] > names[1] and items[0][0] == lines[0] else kept
