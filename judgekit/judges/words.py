"""Read the reply to a user's own prompt, by their words for the verdicts or by their pattern."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import takewhile
from typing import TypeVar

Rating = TypeVar("Rating", bool, float)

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
_BEFORE_A_VERDICT = rf"(?:^(?:\d\. )?|[.!?,] )(?:{_HEADING}(?: ?[:=-] ?|$)|{_VERDICT} is:? ?)\n?"
_END_OF_WORD = "(?:$|[.,;!:](?: |$)|[\uff0c\u3002]| ?[(\u2014\u2013]| -| (?:because|since) )"

# The patterns below are for plain text, as `_plain` leaves it.
_FIELD = re.compile(r"(?P<name>[^\W\d][^:.!\d]{0,40}?) ?[:=] ?(?P<value>.*)")
_WHOLE = r"(?:reasoning|solution|chain|proof|argument|derivation|logic|response|output)"
_NAMES_THE_VERDICT = re.compile(
    rf"\b(?:{_WHOLE}|correct(?:ness)?|valid(?:ity)?|sound|faithful|supported|grounded|pass)\b"
)
_FAULT = (
    r"(?:errors?|mistakes?|flaws?|flawed|faulty|wrong|incorrect(?:ly)?|invalid|unsound|unsupported"
    r"|unjustified|erroneous|fallacy|issues?|contradictions?|hallucinat\w+)"
)
_NOT = r"\b(?:not|cannot|(?:is|are|was|were|does|do|did|has|have|ca|could)nt)"
_DENIAL = rf"(?:{_NOT}|\b(?:no|nothing|none|without|never|free of|nor))"
_DENIED_FAULT = re.compile(rf"{_DENIAL} (?:\w+ ){{0,4}}?{_FAULT}(?: or {_FAULT})?\b")
_FINDS_FAULT = re.compile(rf"\b{_FAULT}\b|{_NOT} (?:correct|valid|follow|sound|justified)\b")
_HAS_A_FAULT = rf"(?:there is|contains|has|makes) an? (?:\w+ )?{_FAULT}|does ?no?t follow"
# The start of a sentence, up to a point that no supposition precedes.
_NOT_SUPPOSED = r"(?:^|[.!?] )(?:(?!\b(?:if|whether|unless|no|none|nothing|not)\b)[^.!?\n]){0,300}?"
_SECOND_THOUGHT = re.compile(
    r"(?:^|[.!,] )(?:wait\b|actually,|on reflection|on second thought|correction:)", re.M
)
_CONTRAST = re.compile(r"\b(?:but|however|although|though|except)\b")
# After these, an opening "No," or "Yes," is a turn of speech.
_NO_VERDICT_FOLLOWS = (
    r"(?:wait|hold on|actually|let me|lets|let us|sure|sorry|i (?:will|can\w*|am|need)|ill)\b"
)


def read_words(answer: str, words: Mapping[str, bool]) -> bool | None:
    """Whether the answer says valid, or None if that is in doubt.

    A word counts only in a place where verdicts are given, and if nothing else contradicts it.

    >>> words = {"correct": True, "incorrect": False}
    >>> read_words("Step 1 is correct.\\n\\n**Verdict:** Incorrect.", words)
    False
    >>> read_words("The final answer is correct, but I am not sure.", words) is None
    True
    >>> read_words("Incorrect, as step 2 divides by zero. Final answer: correct", words) is None
    True
    """
    reply = _WordedReply(answer, words)
    if not reply.lines:
        return None
    found = reply.stated() or reply.in_fields() or reply.in_opening_clause()
    valid = unanimous(found or reply.in_a_sentence())
    return None if valid is None or reply.contradicts(valid) else valid


def read_pattern(answer: str, pattern: str, words: Mapping[str, bool]) -> bool | None:
    """Whether the pattern's matches say valid, or None unless they all agree.

    A match speaks by its group `valid` or `invalid`, or else by being one of the words.

    >>> read_pattern("Rating: [[1]]", r"\\[\\[(\\d)\\]\\]", {})
    True
    """
    found: set[bool | None] = set()
    meaning = {_plain(word): one for word, one in (words or USUAL_WORDS).items()}
    for match in re.finditer(pattern, answer, re.M):
        named = {name for name, part in match.groupdict().items() if part is not None}
        if verdicts := named & {"valid", "invalid"}:
            found.update(name == "valid" for name in verdicts)
        else:
            found.add(meaning.get(_plain(next(filter(None, match.groups()), match[0]))))
    return unanimous(found)


def unanimous(found: set[Rating | None]) -> Rating | None:
    """The one rating that a reply gives, or None if it gives none, several or an unclear one."""
    return found.pop() if len(found) == 1 else None


def _plain(line: str) -> str:
    """A line in lower case, without markup or closing punctuation."""
    unmarked = _MARKUP.sub("", _TAG.sub(r". \1: ", line)).replace("_", " ").replace("\uff1a", ":")
    return " ".join(unmarked.casefold().split()).strip(" .!,\u3002")


def _any_of(words: Iterable[str]) -> str:
    """A pattern whose one group matches any of the words."""
    return f"({'|'.join(map(re.escape, sorted(words, key=len, reverse=True))) or '(?!)'})"


class _WordedReply:
    """The places in a reply where the user's words give a verdict, or speak against one."""

    def __init__(self, answer: str, words: Mapping[str, bool]) -> None:
        self.meaning = {_plain(word): valid for word, valid in words.items()}
        self.word = _any_of(self.meaning)
        self.written = [line for line in answer.splitlines() if _plain(line)]
        self.lines = list(map(_plain, self.written))
        self.text = "\n".join(self.lines)
        # Words such as "absent" and "present" may ask about something other than being right.
        self.is_about_faults = any(word in USUAL_WORDS for word in self.meaning)

    def stated(self) -> set[bool | None]:
        """The verdicts that stand alone or stressed at an end, or after a heading."""
        word, lines, written = self.word, self.lines, self.written
        alone = re.compile(rf"\(?{word}\)?")
        places = [
            # A line such as "Step 5: correct" is about a part, so the last may hold no number.
            re.fullmatch(rf"(?:.*[.!?] |[^\d.]{{1,60}}: ){word}", lines[-1]),
            # In "correct: no", the first word only names a field.
            re.match(
                rf"{word}(?!: (?:{word}|yes|no|true|false)$)(?:$|[.!:] |\u3002| [-\u2014\u2013] )",
                lines[0],
            ),
        ]
        places += takewhile(bool, map(alone.fullmatch, reversed(lines)))
        places += [alone.fullmatch(_plain(line)) for line in written if "\\boxed" in line]
        stressed = [one for one in _STRESSED.finditer(written[-1]) if not one["denied"]]
        ends_stressed = stressed and not _plain(written[-1][stressed[-1].end() :])
        if ends_stressed and not _is_of_a_step(lines[-1]):
            places += [alone.fullmatch(_plain(one["text"])) for one in stressed]
        places += re.finditer(_BEFORE_A_VERDICT + word + _END_OF_WORD, self.text, re.M)
        found: set[bool | None] = {self.meaning[place[1]] for place in places if place}
        # "Are there any errors? No" rejects nothing, unless the user's own "no" means valid.
        asked = re.search(r"([^.!?]{0,200})[?:] (yes|no)$", lines[-1])
        if found and asked and self._is_reversed(*asked.groups()):
            found.add(None)
        return found

    def in_fields(self) -> set[bool | None]:
        """The verdicts of a reply that is a form, with lines such as `correct: yes`."""
        matches = [_FIELD.fullmatch(line) for line in self.lines]
        at_the_end = list(takewhile(bool, reversed(matches)))
        fields = [one for one in matches if one]
        if any(re.fullmatch(_VERDICT, one["name"]) for one in fields):
            return set()  # The verdict has a field, and that holds none of the words.
        fields = [one for one in fields if one["value"] in self.meaning]
        named = [one for one in fields if _NAMES_THE_VERDICT.search(one["name"])]
        chosen = named or [one for one in fields if one in at_the_end and len(at_the_end) > 1]
        names = Counter(one["name"] for one in chosen)
        is_by_step = max(names.values(), default=0) > 1
        if is_by_step or any(self._is_reversed(one["name"], one["value"]) for one in chosen):
            return {None}
        return {self.meaning[one["value"]] for one in chosen}

    def in_opening_clause(self) -> set[bool | None]:
        """The verdict of "No, step 2 is wrong", if the rest of the reply bears it out."""
        opening = self._opening()
        if not opening:
            return set()
        valid, rest = self.meaning[opening[1]], self.text[opening.end() :]
        finds_fault = self.is_about_faults and _finds_fault(rest)
        if valid:
            is_doubtful = finds_fault or bool(_CONTRAST.search(rest))
        else:
            excuses = _DENIED_FAULT.search(rest) or _CONTRAST.match(rest)
            is_doubtful = bool(excuses) and not finds_fault
        return {None if is_doubtful else valid}

    def in_a_sentence(self) -> set[bool | None]:
        """The verdict of a first or last sentence such as "The reasoning is incorrect"."""
        claim = rf"(?:the|this) {_WHOLE} is (?:therefore )?{self.word}"
        first = re.match(rf"{claim}(?:$|[.!:] | because )", self.lines[0])
        last = re.search(
            rf"(?:^|[.!] )(?:(?:so|thus|therefore|hence|overall),? )?{claim}$", self.lines[-1]
        )
        found: set[bool | None] = {self.meaning[one[1]] for one in (first, last) if one}
        if True in found and (_finds_fault(self.text) or _CONTRAST.search(self.text)):
            return {None}
        return found

    def contradicts(self, valid: bool) -> bool:
        """Whether the reply also gives the other verdict, in a place too weak to decide alone."""
        opening = self._opening()
        if opening and self.meaning[opening[1]] != valid:
            return True
        # A verdict that comes first may be taken back, and then must be given again.
        opens = re.match(rf"{self.word}\b", self.text)
        second_thoughts = _SECOND_THOUGHT.split(self.text)
        if opens and len(second_thoughts) > 1:
            after = _WordedReply(second_thoughts[-1], self.meaning)
            if not (after.lines and after.stated() == {valid}):
                return True
        # A line such as "Reasoning: valid" or "correct: yes" is about the whole.
        about_all = re.findall(rf"^(?:{_WHOLE}|correct|valid): {self.word}$", self.text, re.M)
        if len(about_all) == 1 and self.meaning[about_all[0]] != valid:
            return True
        same = _any_of(word for word in self.meaning if self.meaning[word] == valid)
        hedged = rf"(?:not|partly|partially|mostly) {same}{_END_OF_WORD}"
        if re.search(rf"(?:\A|{_BEFORE_A_VERDICT}){hedged}", self.text, re.M):
            return True
        return self._also_rejects() if valid else self._also_accepts()

    def _opening(self) -> re.Match[str] | None:
        """Match a verdict word that opens the reply and leads into a clause."""
        joint = "(?:[,;] |\uff0c| ?[(\u2014\u2013] ?| (?=because |since |as ))"
        return re.match(rf"{self.word}{joint}(?!{_NO_VERDICT_FOLLOWS}|{self.word}$)", self.text)

    def _also_rejects(self) -> bool:
        """One bad step is enough to reject, so a rejection anywhere conflicts with acceptance."""
        own = [word for word, valid in self.meaning.items() if not valid]
        own = [word for word in own if len(word) > 1]  # "1." and "B." may only number a list.
        adjectives = [word for word in own if word not in ("yes", "no")]
        if self.is_about_faults:
            adjectives += ["incorrect", "invalid", "wrong", "flawed", "unsound"]
            adjectives += ["not correct", "not valid", "not sound"]
        bad = _any_of(adjectives)
        is_bad = rf"(?:is|are|was) (?:\w+ly |therefore |thus )?{bad}\b"
        patterns = [
            # It opens a sentence that answers no question of the judge's own.
            rf"(?:^(?<!\?\n)|[.!] ){_any_of(own)}(?=[,.;] |$| because )(?!, {_NO_VERDICT_FOLLOWS})",
            rf"(?:^|[.!] )(?:step \d+: )?{bad}{_END_OF_WORD}",
            rf"\A{bad} ",
            rf"(?:^|\bis |\bare )(?:the )?(?:{_WHOLE}|it|this|steps|valid(?:ity)?|correct(?:ness)?)"
            rf"(?: valid| correct)?[:?] (?:{bad}|{_any_of(own)}){_END_OF_WORD}",
            rf"{_NOT_SUPPOSED}\b{_WHOLE} {is_bad}",
        ]
        # "Final answer: correct" may be about the output's answer, and not about its steps.
        good = _any_of(word for word, valid in self.meaning.items() if valid)
        is_of_the_answer = re.search(rf"answer(?: is)?:?\s{good}\b", self.text)
        if is_of_the_answer and not re.search(_VERDICT, self.text):
            patterns.append(rf"{_NOT_SUPPOSED}\b{is_bad}")
            if self.is_about_faults and re.search(_HAS_A_FAULT, self.text):
                return True
        return any(re.search(pattern, self.text, re.M) for pattern in patterns)

    def _also_accepts(self) -> bool:
        """Good steps are no reason to accept, so only praise of the whole conflicts."""
        good = [word for word, valid in self.meaning.items() if valid]
        good += ["correct", "valid", "sound"] if self.is_about_faults else []
        praised = re.search(
            rf"(?:^|[.!,] )(?:the|this) {_WHOLE} is (?:\w+ly )?{_any_of(good)}(?:$|[.!] )",
            self.text,
            re.M,
        )
        reasons = re.sub(_BEFORE_A_VERDICT + self.word, "", self.text, flags=re.M)
        return bool(praised) and not (_finds_fault(reasons) or _CONTRAST.search(reasons))

    def _is_reversed(self, question: str, word: str) -> bool:
        """Whether a yes or no to a question about faults means the opposite of the user's word."""
        asks_for_faults = word in ("yes", "no") and _finds_fault(question)
        return asks_for_faults and self.meaning.get(word) == (word == "yes")


def _finds_fault(text: str) -> bool:
    """Whether the text speaks of a fault, other than to deny one."""
    return bool(_FINDS_FAULT.search(_DENIED_FAULT.sub("", text.replace("error-free", ""))))


def _is_of_a_step(line: str) -> bool:
    return bool(re.match(r"(?:step |line )?\d", line.rpartition(". ")[2]) or re.match(r"\d", line))
