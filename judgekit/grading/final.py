"""Find the part of an output that gives its final answer."""

import re
from collections.abc import Callable
from typing import NamedTuple

# Patterns see only this much of an output's end, which bounds their time on any text.
TAIL = 20_000
LONGEST_ANSWER = 500

_THINK = re.compile(r"<(/?)think(?:ing)?>", re.I)
_END_TOKEN = re.compile(r"<\|(?:im_end|endoftext|eot_id|end)\|>|</s>|<eos>|<end_of_turn>")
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
_PHRASE = re.compile(
    r"\banswer[*\"']{0,2}(?: (?:is|would be|should be|must be)\b(?! not\b):?| ?:)"
    r"|\bfinal answer\**(?=\n)|\bcorrect (?:option|choice) is\b:?",
    re.I,
)
_LEAD = re.compile(r"(?:\s|\*\*(?=[\s:])|:)*")
_BOLD = re.compile(r"\*\*([^*\n]{1,200})\*\*(:?)")
_DANGLING = re.compile(
    r"(?:[,:=(\[{\\]|\s[-+*/\u00d7]|\\(?:times|cdot|frac)|\w \w+ \w+(?:\.\.\.|\u2026)"
    r"|\S \S+ (?:the|an?|and|or|but|so|then|because|if|which|is|are|of|to|by|with|we|equals))\Z"
)
_TITLE = re.compile(r"[A-Z]\S*(?: (?:[A-Z]\S*|an?|the|of|in|on|to|for|and)){0,8} [A-Z][a-z]+\.?")
_PLANNING = re.compile(
    r"\b(?:wait|hmm|let me(?! know)|let's|(?:we|i) (?:still )?(?:need|must|have to)"
    r"|(?:now|next|then),? (?:we|i)(?! (?:get|have|find|obtain)\b))\b[^.!?\n=]{0,150}\Z",
    re.I,
)


class Final(NamedTuple):
    marked: str | None  # What the output names as its answer: a box, or the rest of a line.
    passage: str  # The same with any lines that follow it; the whole reply if nothing is marked.
    delimited: bool = False  # A box or a tag holds the answer and nothing else.
    remark: str | None = None  # Unmarked, it may hold the value: "the answer is rounded to 12.5".


def final_part(output: str, cut_off: bool, unfinished_counts: bool = False) -> Final | None:
    """None if the output never reaches an answer."""
    reply = _END_TOKEN.sub("", _after_thinking(output)).strip()
    tail = reply[-TAIL:]
    if marked := _marked(tail):
        return marked
    if not reply or (not unfinished_counts and (cut_off or _breaks_off(tail))):
        return None
    remark = _marked(tail, remarks_count=True)
    return Final(None, reply, remark=remark.marked if remark else None)


def pick(final: Final, read: Callable[[str], list[str]]) -> str | None:
    """Of the values that `read` finds: the first marked one, a bold one, or else the last."""
    if final.marked is not None:
        # In "the answer is 9 * 2 = 18", the working comes first.
        result = _first_clause(final.marked).rpartition("=")[2].rpartition("\u2248")[2]
        return next(iter(read(result) or read(final.marked)), None)
    if final.remark and (value := pick(Final(final.remark, final.remark), read)):
        return value
    tail = final.passage[-TAIL:]
    # Bold text higher up, or before a colon, is a heading or a step on the way.
    for bold, colon in reversed(_BOLD.findall(tail.rpartition("\n\n")[2])):
        heading = colon or bold.endswith(":") or re.match(r"(?i)step\b|\d+\. ", bold)
        if not heading and (values := read(bold)):
            return values[-1]
    for line in reversed(tail.splitlines()):
        if values := read(line):
            return values[-1]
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


def _after_thinking(output: str) -> str:
    # The opening tag is often in the prompt, so a closing tag alone is enough.
    tags = list(_THINK.finditer(output))
    if not tags:
        return output
    return output[tags[-1].end() :] if tags[-1][1] else ""


def _marked(text: str, remarks_count: bool = False) -> Final | None:
    marks = [(end, content, True) for end, content in boxes(text)]
    marks += [(tag.end(), tag[1].strip(), True) for tag in _TAG.finditer(text)]
    marks += [(line.end(), line[1].strip(), False) for line in _HASHES.finditer(text)]
    end, content, delimited = max(marks, default=(0, "", False))
    for phrase in reversed(list(_PHRASE.finditer(text, end))):
        rest = text[phrase.end() :]
        lead = _LEAD.match(rest)
        rest = rest[lead.end() if lead else 0 :]
        line = rest.partition("\n")[0].strip()
        if line in ("$$", "\\["):
            line = " ".join(rest.split("\n")[:3])
        if not remarks_count and not phrase[0].endswith(":") and _REMARK.match(line):
            continue
        # After a box, "the answer is 4" is a correction, but "the answer is right" is a remark.
        clause = _first_clause(line)
        corrects = len(clause.split()) <= 2 and re.search(r"[\dA-Z]", clause)
        # A bare "Answer:" may also head a whole worked solution.
        heads = not text[: phrase.start()].strip("#* ") and "\n" in rest and len(clause.split()) > 3
        is_whole = _TITLE.fullmatch(clause) or not _breaks_off(clause)
        if line and (corrects or not content) and not heads and is_whole:
            return Final(line[:LONGEST_ANSWER], rest)
    return Final(content, content, delimited) if content else None


def _first_clause(line: str) -> str:
    return re.split(r"[.;,] | (?:because|since|as|when)\b| \((?=[a-z]{2}|\d+ ?[-+*/])", line)[0]


def _breaks_off(text: str) -> bool:
    end = text[-200:]
    _, box, after = text.rpartition("\\boxed")
    if box and after.count("{") > after.count("}"):
        return True
    return bool(_DANGLING.search(end[-60:]) or _PLANNING.search(end))
