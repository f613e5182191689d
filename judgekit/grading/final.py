"""Find the part of an output that gives its final answer, whatever kind of answer that is.

An answer is *marked* if the output points to it: with a box, an <answer> tag, "####" or a phrase
such as "the answer is". `final_part` leaves out thoughts and any question that the model invents
after answering, and takes the last mark. If there is none, it keeps the whole reply, provided
that the reply is finished. A grader then takes its own kind of value from that, often by `pick`.
"""

import re
from collections.abc import Callable, Iterable
from itertools import islice
from typing import NamedTuple

from judgekit.degeneracy import ends_in_a_loop
from judgekit.thinking import Parts

# Patterns see only this much of an output's end, which bounds their time on any text.
TAIL = 20_000
LONGEST_ANSWER = 500
_CONCLUSION = 400  # Characters at the end of a thought.
_LONGEST_REPLY = 2000  # Characters from an answer to the question that the model invents next.
_MOST_HEADINGS = 30  # A loop may repeat a question's heading thousands of times.
# In 3**2 the stars are a power. Bold text does not begin just after a digit or a variable.
_POWER = re.compile(r"\*\*(?:(?<=[\d)]\*\*)|(?<=\b[a-z]\*\*))(?=\(?-?\d)")
_BRACE = re.compile(r"\\(?:boxed|fbox) ?\{|\\[{}]|[{}]")
_TAG = re.compile(r"<answer>([^<]{1,500})</answer>", re.I)
# Not a Markdown heading, such as "#### Step 2" or "#### 1. Add them".
_HASHES = re.compile(r"(?<!\S)#### ?([-\u2212$\\(]{0,3}(?:\d|[A-J]\b)(?![.)] \w)[^\n]{0,40})")
# "The answer is based on the first passage" speaks of an answer, and gives none.
_REMARK = re.compile(
    r"(?:[a-z]+ly |also )?"
    r"(?:(?:correct|right|accurate|helpful|useful|clear|valid)(?: and\b|(?! \w))"
    r"|(?:[a-z]+ed|consistent|found|taken|drawn) (?:on|in|to|from|using|with)\b"
    r"|(?:supported|confirmed|backed) by\b"
    r"|(?:in|from) (?:the )?(?:\w+ )?(?:passage|document|text|context)s?\b)"
)
# "Answer" and "is" in other languages.
_ANSWER_ELSEWHERE = (
    r"\b(?:antwort|réponse|respuesta|resposta|risposta|antwoord|ответ|odpowiedź|cevap|jawaban"
    r"|đáp án)(?: correct[ae]| correta| corretta| finale?)?"
    r"|答案|答え|解答|正解|정답|उत्तर|คำตอบ|الإجابة"
)
_IS_ELSEWHERE = r"(?:ist|lautet|est|es|é|è|is|to|adalah|là|هي)\b|应?该?[是为為]|は|은|는|คือ|\u2014"
_PHRASE = re.compile(
    r"\banswer[*\"']{0,2}(?: (?:is|would be|should be|must be)\b(?! not\b):?| ?:)"
    r"|\bfinal answer\**(?=\n)|\bcorrect (?:option|choice) is\b:?"
    rf"|(?:{_ANSWER_ELSEWHERE})\**(?: ?[:\uff1a]| ?(?:{_IS_ELSEWHERE}) ?[:\uff1a]?)",
    re.I,
)
# The words that `_PHRASE` can begin with, which are much quicker to search for.
_CUE = re.compile(
    "answer|final(?= answer\\W*\\n)|correct(?= [oc])"
    "|antw|réponse|respu|respos|risposta|ответ|odpow|cevap|jawaban"
    "|đáp|答|解答|正解|정답|उत्तर|คำตอบ|الإجابة"
)
# What a box holds when the model repeats the prompt's "\boxed{your answer}".
_PLACEHOLDER = re.compile(
    r"(?:\\text\w*\{)?\s*(?:\.{3}|\\[lc]?dots|\?|(?:your )?answer|)\s*\}?", re.I
)
_HAS_A_VALUE = re.compile(r"[\d\\+^\u00bc-\u03c9\u2150-\u221e]|pi")
# The spaces, colons and stars between a phrase and its answer.
_LEAD = re.compile(r"(?:\s|\*\*(?=[\s:])|:)*")
_BOLD = re.compile(r"\*\*([^*\n]{1,200})\*\*(:?)")
# The end of a text that stops in mid-sentence, as in "12 +" or "then we add the".
_DANGLING = re.compile(
    r"(?:[,:=(\[{\\]|\s[-+*/\u00d7]|\\(?:times|cdot|frac)|\w \w+ \w+(?:\.\.\.|\u2026)"
    r"|\S \S+ (?:the|an?|and|or|but|so|then|because|if|which|is|are|of|to|by|with|we|equals))\Z"
)
# A title such as "Wait Until Dark" is an answer, though it reads like `_PLANNING`.
_TITLE = re.compile(r"[A-Z]\S*(?: (?:[A-Z]\S*|an?|the|of|in|on|to|for|and)){0,8} [A-Z][a-z]+\.?")
# An unfinished sentence about what to do next, as in "Now we multiply".
_PLANNING = re.compile(
    r"\b(?<!-)(?:wait|hmm|let me(?! know)|let's|(?:we|i) (?:still )?(?:need|must|have to)"
    r"|(?:now|next|then),? (?:we|i)(?! (?:get|have|find|obtain)\b))\b[^.!?\n=]{0,150}\Z",
    re.I,
)

# What begins the next question of a few-shot prompt, or the next turn of a chat.
_QUESTION_WORD = (
    "question|q|problem|exercise|example(?= \\d)|input(?=:[^\\n]*\\s+output:)|user"
    "|human|instruction|frage|aufgabe|problème|exercice|pregunta"
    "|problema|pergunta|questão|domanda|vraag|pytanie|soru|pertanyaan|soal|swali|câu hỏi|вопрос"
    "|задача|问题|問題|题目|問|问|質問|질문|문제|प्रश्न|প্রশ্ন|ప్రశ్న|คำถาม|โจทย์|السؤال|سؤال"
)
# The start of a next question. Each pattern begins with a fixed text, which keeps the search quick.
_NEXT_QUESTION = [
    re.compile(pattern)
    for pattern in (
        # A heading, such as "Q2:", "**Frage:**" or "### Problem".
        r"\n[ \t#*>\[<【]{0,8}+(?=[^\n]{1,24}[:\uff1a\]>】.)\n])"
        rf"(?i:(?:next |new )?(?:{_QUESTION_WORD}))(?: ?#?\d{{1,3}}[.)]?)?\** ?"
        r"(?:[:\uff1a\]>】]|(?=\r?\n)|(?<=\d[.)] )|(?<=\nQ)\. )",
        # A heading on the line of the answer, after its full stop.
        *(
            rf"{word}(?:(?<=[.!\u3002\d]{word})|(?<=[.!\u3002\d] {word}))[:\uff1a]"
            for word in ("Question", "Q", "Human", "User", "问题")
        ),
        r"<(?:\|im_start\|>|\|start_header_id\|>|start_of_turn>)user",
        r"\[INST\]",
        r"\nThe following are multiple[ -]choice questions",
        # With no heading, a question is a line of its own between one answer and the next.
        r"\n\n(?=[^\n]{25,600}+(?<=\?)\n{1,2}(?:(?:A|Answer|Solution):|(?:.+\n){0,12}#### ))",
    )
]
_END_OF_QUESTION = re.compile(r"(?<=[?\uff1f])|\n\W*(?:A|Answer|Solution|Options)\W*:")
# A line that leads up to a question, where a model that runs on has just finished an answer.
_LEAD_IN = re.compile(
    r"[:\uff1a]\W*$|^#+ \D*$|^\W*(?:sure|okay|certainly|of course|thought)\b"
    r"|^\W*step \d\D*$"
    r"|\b(?:let me(?! know)|let['\u2019]s|let us|i(?:['\u2019]ll| will)|we (?:need|are given)"
    r"|here(?: is|['\u2019]s)|step[ -]by[ -]step|to (?:solve|answer))\b",
    re.I,
)
_GIVEN = re.compile(r"(?im)^\W*(?:(?:given|known|facts|data|premises?)\W*(?::|$)|P\d?:)")
_SECOND_THOUGHTS = re.compile(
    r"\b(?:wait[,.!]|hmm|re-?read|misread|re-?check|double-check|my mistake|correction:"
    r"|i made an? (?:mistake|error)|(?:previous|earlier|first) answer"
    r"|is (?:that|this|it) (?:really )?(?:right|correct)|did i\b)",
    re.I,
)


class Final(NamedTuple):
    """The part of an output in which a grader looks for the answer."""

    marked: str | None  # What the output names as its answer: a box, or the rest of a line.
    passage: str  # The same with any lines that follow it; the whole reply if nothing is marked.
    rule: str = "whole reply"  # Or what marks it: box, tag, hashes or phrase.
    remark: str | None = None  # Unmarked, it may hold the value: "the answer is rounded to 12.5".
    reply: str = ""

    @property
    def delimited(self) -> bool:
        """A box or a tag holds the answer and nothing else."""
        return self.rule in ("box", "tag", "end of thought")

    def rewritten(self, rewrite: Callable[[str], str]) -> "Final":
        """A copy in which `rewrite` has changed each text that an answer is taken from."""
        return self._replace(
            marked=self.marked and rewrite(self.marked),
            passage=rewrite(self.passage[-TAIL:]),
            remark=self.remark and rewrite(self.remark),
        )


class Found(NamedTuple):
    """An answer, and the name of the rule that found it."""

    answer: str
    rule: str


def final_part(
    parts: Parts, cut_off: bool, unfinished_counts: bool = False, question: str = ""
) -> Final | None:
    """Where an output gives its answer, or None if it never reaches one.

    A reply that is cut off, breaks off or loops needs a marked answer, unless `unfinished_counts`.
    """
    for at, passage in enumerate(parts.passages):
        end = _start_of_run_on(passage, question)
        # After a thought that ends in a box, an unmarked value is mostly rambling.
        is_boxed = "\\boxed" in parts.thought[-_CONCLUSION:]
        if end is not None and (not is_boxed or _marked(passage[:end][-TAIL:])):
            parts = parts._replace(passages=[*parts.passages[:at], passage[:end].rstrip()])
            cut_off = False  # The token limit fell in the invented part.
            break
    # A model that starts to think again, or to ramble, has not taken back what it had answered.
    for passage in reversed(parts.passages):
        reply = _POWER.sub("^", passage) if "**" in passage else passage
        if marked := _marked(reply[-TAIL:]) or _before_the_tail(reply):
            return marked._replace(reply=reply)
    if not any(parts.passages) and len(parts.passages) < 2:
        return None
    reply = _POWER.sub("^", parts.passages[-1])
    tail = reply[-TAIL:]
    is_whole = unfinished_counts or not (cut_off or breaks_off(tail) or ends_in_a_loop(tail))
    # A compressed model often closes its thought with a final answer, and then falls apart.
    if not (is_whole and 0 < len(reply) <= LONGEST_ANSWER):
        for thought in (parts.last_thought, parts.thought):
            concluded = _marked(ending := thought.rstrip()[-_CONCLUSION:])
            if concluded and concluded.rule == "box":
                return concluded._replace(rule="end of thought", reply=ending)
    if not (reply and is_whole):
        return None
    remark = _marked(tail, remarks_count=True)
    return Final(None, reply, remark=remark.marked if remark else None, reply=reply)


def names_an_answer(parts: Parts) -> bool:
    """Whether an output with no sign of a thought ends in a marked answer."""
    return parts.state == "none" and _marked(parts.passages[0][-_CONCLUSION:]) is not None


def _start_of_run_on(reply: str, question: str) -> int | None:
    """Where a reply that has answered goes on to a question of its own invention, if it does.

    Base models do this under a few-shot prompt. A reply does not run on when it restates the real
    question, returns to it to correct itself, or splits it into smaller questions.
    """
    text = f"\n{reply}"  # A heading is sought after a line break.
    start, is_on_the_question = 0, True
    headings = [
        heading
        for pattern in _NEXT_QUESTION
        for heading in islice(pattern.finditer(text), _MOST_HEADINGS)
    ]
    for heading in sorted(headings, key=re.Match.start):
        end = heading.start()
        before = text[start:end].strip()
        after = text[heading.end() : heading.end() + _CONCLUSION]
        asked = _END_OF_QUESTION.split(after)[0]
        if heading[0].isspace() and not _marked(before[-100:]):
            continue  # A question without a heading counts only straight after a marked answer.
        if asked.strip()[:1].islower() and "?" not in asked:
            continue  # "Problem: that counts one twice" is a remark.
        if _restates(asked, question):
            start, is_on_the_question = heading.end() + len(asked), True
        elif not _has_answered(before, asked, question):
            # If the question is not known, an opening heading with no number is taken to quote it.
            start = heading.end() + len(asked)
            is_on_the_question = not (question or re.search(r"\d", heading[0]))
        elif is_on_the_question and not _SECOND_THOUGHTS.search(f"{before[-100:]} {after[:200]}"):
            return end - 1
    return None


def _has_answered(before: str, asked: str, question: str) -> bool:
    """Whether the text before a question's heading is an answer, and no introduction to one."""
    last_sentence = re.split(r"\n|(?<=[.!?]) ", before[-_CONCLUSION:])[-1]
    if _marked(before[-_LONGEST_REPLY:]):
        return bool(_marked(last_sentence)) or not _LEAD_IN.search(last_sentence)
    # Long reasoning poses questions to itself, and a list of what is given ends in one.
    if len(before) > _LONGEST_REPLY or _LEAD_IN.search(last_sentence) or _GIVEN.search(before):
        return False
    if len(before.split()) <= 3:
        return any(map(str.isalnum, before))
    if question:
        return not _restates(asked, f"{question} {before}", most_new=0.4)
    return bool(re.search(r"\d|[a-z,] \(?[A-Z]", before))  # A number, a name or an option.


def _restates(asked: str, question: str, most_new: float = 1 / 8) -> bool:
    """Whether `asked` is the question again: no new number or name, and few new words."""
    words = re.findall(r"\d+|[\u3040-\u9fff]|[^\W\d]{3,}", asked)
    known, numbers = question.casefold(), set(re.findall(r"\d+", question))
    new = [word for word in words if word.casefold() not in (numbers if word.isdigit() else known)]
    has_new_facts = any(word.isdigit() or (word.istitle() and word != words[0]) for word in new)
    return bool(words) and not has_new_facts and len(new) <= most_new * len(words)


def _before_the_tail(reply: str) -> Final | None:
    """The marked answer of a very long reply that answered early, and then rambled on."""
    if len(reply) <= TAIL:
        return None
    last = max(reply.rfind(word) for word in ("\\boxed", "nswer", "####"))
    return _marked(reply[max(last - TAIL // 2, 0) : last + TAIL // 10]) if last >= 0 else None


def pick(final: Final, read: Callable[[str], list[str]]) -> Found | None:
    """Choose among the values that `read` finds in a piece of text.

    The first value in a marked answer wins. Without a mark, a bold value in the last paragraph
    wins, and then the last value of all.
    """
    if final.marked is not None:
        # In "the answer is 9 * 2 = 18", the working comes first.
        result = first_clause(final.marked).rpartition("=")[2].rpartition("\u2248")[2]
        values = read(result) or read(final.marked)
        return Found(values[0], final.rule) if values else None
    if final.remark and (found := pick(Final(final.remark, final.remark, "phrase"), read)):
        return found
    tail = final.passage[-TAIL:]
    # Bold text higher up, or before a colon, is a heading or a step on the way.
    for bold, colon in reversed(_BOLD.findall(tail.rpartition("\n\n")[2])):
        heading = colon or bold.endswith(":") or re.match(r"(?i)step\b|\d+\. ", bold)
        if not heading and (values := read(bold)):
            return Found(values[-1], "bold")
    for line in reversed(tail.splitlines()):
        if _HAS_A_VALUE.search(line) and (values := read(line)):
            is_alone = len(values) == 1 and line == tail and len(line) < 200
            return Found(values[-1], "only value" if is_alone else "last value")
    return None


def boxes(text: str) -> list[tuple[int, str]]:
    """The end and the content of each closed, non-empty box."""
    found: list[tuple[int, str]] = []
    opened: list[int | None] = []
    if "\\boxed" not in text and "\\fbox" not in text:
        return found
    for brace in _BRACE.finditer(text):
        if brace[0] == "}" and opened:
            start = opened.pop()
            if start is not None and (content := text[start : brace.start()].strip()):
                found.append((brace.end(), content))
        elif brace[0] not in ("}", "\\{", "\\}"):
            opened.append(None if brace[0] == "{" else brace.end())
    return found


def all_marks(text: str) -> list[tuple[int, str, str]]:
    """The place, content and rule of every box, tag and answer phrase, in order."""
    marks = _delimited(text)
    for phrase in _phrases(text, 0):
        rest = text[phrase.end() : phrase.end() + LONGEST_ANSWER]
        lead = _LEAD.match(rest)
        marks.append((phrase.end(), rest[lead.end() if lead else 0 :].partition("\n")[0], "phrase"))
    return sorted(marks)


def _delimited(text: str) -> list[tuple[int, str, str]]:
    """The end, content and rule of every box, tag and `####` line."""
    # A box may hold another, and models also repeat the prompt's own "\boxed{...}".
    marks = [(end, content, "box") for end, content in boxes(text) if "\\boxed" not in content]
    marks = [mark for mark in marks if not _PLACEHOLDER.fullmatch(mark[1])]
    if "<" in text:
        tags = (tag for tag in _TAG.finditer(text) if "\\boxed" not in tag[1])
        marks += [(tag.end(), tag[1].strip(), "tag") for tag in tags]
    if "####" in text:
        marks += [(line.end(), line[1].strip(), "hashes") for line in _HASHES.finditer(text)]
    return marks


def _phrases(text: str, start: int) -> list[re.Match[str]]:
    """The answer phrases from `start` on. Their pattern is slow, so it is tried only at cues."""
    lower = text.lower()
    if len(lower) != len(text):
        return list(_PHRASE.finditer(text, start))
    cues = (_PHRASE.match(text, cue.start()) for cue in _CUE.finditer(lower, start))
    return list(filter(None, cues))


def _marked(text: str, remarks_count: bool = False) -> Final | None:
    """The last marked answer in a text.

    A phrase after the last box or tag wins only if it corrects it. A phrase that merely speaks
    of the answer is skipped, unless `remarks_count`.
    """
    end, content, rule = max(_delimited(text), default=(0, "", ""))
    for phrase in reversed(_phrases(text, end)):
        rest = text[phrase.end() :]
        lead = _LEAD.match(rest)
        rest = rest[lead.end() if lead else 0 :]
        line = rest.partition("\n")[0].strip()
        if line in ("$$", "\\["):
            line = " ".join(rest.split("\n")[:3])
        if not remarks_count and not phrase[0].endswith(":") and _REMARK.match(line):
            continue
        # After a box, "the answer is 4" is a correction, but "the answer is right" is a remark.
        clause = first_clause(line)
        corrects = len(clause.split()) <= 2 and re.search(r"[\dA-Z]", clause)
        # A bare "Answer:" may also head a whole worked solution.
        heads = not text[: phrase.start()].strip("#* ") and "\n" in rest and len(clause.split()) > 3
        is_whole = _TITLE.fullmatch(clause) or not breaks_off(clause)
        if (
            line
            and "\\boxed" not in clause
            and (corrects or not content)
            and not heads
            and is_whole
        ):
            return Final(line[:LONGEST_ANSWER], rest, "phrase")
    return Final(content, content, rule) if content else None


def first_clause(line: str) -> str:
    """A line up to its first stop, comma or explanation."""
    return re.split(r"[.;,] | (?:because|since|as|when)\b| \((?=[a-z]{2}|\d+ ?[-+*/])", line)[0]


def breaks_off(text: str) -> bool:
    """Whether a text visibly stops short: in an open brace, in mid-sentence or while planning."""
    end = text[-200:]
    _, box, after = text.rpartition("\\boxed")
    for piece in (after if box else "", text.rpartition("\n")[2].replace("\\{", "")):
        if piece.count("{") > piece.count("}"):
            return True
    return bool(_DANGLING.search(end[-60:]) or _PLANNING.search(end))


def best_reading(readings: Iterable[Found | None], is_right: Callable[[str], bool]) -> Found | None:
    """Of the ways to read an ambiguous answer, the one that is right, or else the first."""
    seen = []
    for found in filter(None, readings):
        if is_right(found.answer):
            return found
        seen.append(found)
    return seen[0] if seen else None
