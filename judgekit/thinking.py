"""Where a model's thought ends and its answer begins, for every reader of models' text."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Literal, NamedTuple

# A user's own marker: what opens a thought and what closes it. Or nothing.
Own = Sequence[str]

THINK_OPEN, THINK_CLOSE = "<think>", "</think>"  # Those that judgekit writes itself.
_TAGS = ("think", "thinking", "thought", "seed:think", "mm:think", "longcat_think")
MARKERS = (
    *((f"<{tag}>", f"</{tag}>") for tag in _TAGS),
    ("[THINK]", "[/THINK]"),  # Magistral
    ("◁think▷", "◁/think▷"),  # Kimi
    ("<|begin_of_thought|>", "<|end_of_thought|>"),  # OpenThinker
    ("<|START_THINKING|>", "<|END_THINKING|>"),  # Command
    ("<|inner_prefix|>", "<|inner_suffix|>"),  # Apertus
    ("<|channel>thought", "<channel|>"),  # Gemma
    ("<unused94>thought", "<unused95>"),  # MedGemma
    ("<|channel|>analysis<|message|>", "<|channel|>final<|message|>"),  # gpt-oss
)
# These are plain words, so they count only in a text that begins with the first.
_IN_WORDS = (
    ("analysis", "assistantfinal"),  # gpt-oss, decoded without its special tokens
    ("Here is my thought process:", "Here is my response:"),  # Granite
    ("Here are my reasoning steps:", "[BEGIN FINAL RESPONSE]"),  # Apriel
)
_TURN_TOKEN = re.compile(
    r"<\|(?:im_end|eot_id|eom_id|eot|end|return|endoftext|end_of_text|endofturn|eos|user"
    r"|(?:begin|end)_of_solution|(?:START|END)_RESPONSE|END_OF_TURN_TOKEN|assistant_end)\|>"
    r"|<\|start\|>assistant|<\uff5c(?:end\u2581of\u2581sentence|\u2581pad\u2581)\uff5c>"
    r"|<(?:end_of_turn|turn\||eos|pad|seed:eos)>|(?<!<s>)</s>(?=\s*(?:<|$))|\[END FINAL RESPONSE\]"
)
_SPOKEN_OF = re.compile(r"""[ \t`"']\0(?![ \t]*(?:[\r\n{]|$))""")


class Parts(NamedTuple):
    """`passages` are what stands outside thoughts, from the end of the first one on."""

    thought: str
    passages: list[str]
    # `unopened`: the prompt must have opened the first thought. `open`: it never ends.
    state: Literal["none", "closed", "unopened", "open"]
    last_thought: str = ""  # The last that was closed.


def parts_of(text: str, own: Own = ()) -> Parts:
    """
    >>> parts_of("[THINK]Hm.[/THINK] 4<|im_end|>")[:3]
    ('Hm.', ['4'], 'closed')
    >>> parts_of("Hm.</think>4<think>Or").passages, parts_of("<think>Hm").state
    (['4', ''], 'open')
    """
    if not (marks := _marks(text, own)):
        return Parts("", [without_turn_tokens(text).strip()], "none")
    first_end = next((at for at, mark in enumerate(marks) if mark["closing"]), len(marks))
    start = marks[0].start() if first_end else 0
    for mark in marks[:first_end]:  # A prompt and its model may both have opened it.
        if not text[start : mark.start()].strip():
            start = mark.end()
    thought = text[start : marks[first_end].start() if first_end < len(marks) else None]
    thought = without_turn_tokens(thought).strip()
    if first_end == len(marks):
        return Parts(thought, [], "open")
    ends = [mark.start() for mark in marks[first_end + 1 :]] + [len(text)]
    passages = [
        without_turn_tokens(text[mark.end() : end]).strip() if mark["closing"] else ""
        for mark, end in zip(marks[first_end:], ends, strict=True)
    ]
    later = pairwise(marks[first_end:])
    thoughts = [text[a.end() : b.start()] for a, b in later if b["closing"] and not a["closing"]]
    last = next((one for one in reversed(thoughts) if one.strip()), thought)
    return Parts(thought, passages, "closed" if first_end else "unopened", last)


def end_of_thought(text: str, own: Own = ()) -> int:
    """Just after the marker that closes the first thought, or 0."""
    return next((mark.end() for mark in _marks(text, own) if mark["closing"]), 0)


def continuation(output: str, own: Own = ()) -> str:
    """What follows the first thought, or all of an output that closes none.

    >>> continuation("<think>2+2</think> It is 4.</s>"), continuation(" No trace.")
    ('It is 4.', ' No trace.')
    """
    end = end_of_thought(output, own)
    return without_turn_tokens(output[end:]).lstrip() if end else without_turn_tokens(output)


def after_thinking(reply: str, own: Own = ()) -> str:
    """The same for a judge, which may also speak of markers. A thought with no end leaves nothing.

    >>> after_thinking("Hm.</think>No"), after_thinking("It has a </think> tag.")
    ('No', 'It has a </think> tag.')
    """
    reply = reply.strip()
    marks = _marks(reply, own)
    is_opened = bool(marks) and marks[0].start() == 0 and not marks[0]["closing"]
    for mark in marks:
        around = f"{reply[: mark.start()][-1:]}\0{reply[mark.end() : mark.end() + 80]}"
        if mark["closing"] and (is_opened or not _SPOKEN_OF.match(around)):
            return without_turn_tokens(reply[mark.end() :]).strip()
    return "" if is_opened else without_turn_tokens(reply).strip()


def without_turn_tokens(text: str) -> str:
    return _TURN_TOKEN.sub("", text) if "<" in text or "[END" in text else text


def _marks(text: str, own: Own) -> list[re.Match[str]]:
    start = text[:60].lstrip()
    # "analysis" runs straight into the thought, as no English word would.
    in_words = tuple(
        pair
        for pair in _IN_WORDS
        if start.startswith(pair[0]) and (pair[1] in text or re.match("analysis[A-Z]|Here", start))
    )
    if not (own or in_words or "<" in text or "THINK]" in text or "◁" in text):
        return []
    return list(_pattern(tuple(own), in_words).finditer(text))


@lru_cache
def _pattern(own: tuple[str, ...], in_words: tuple[tuple[str, str], ...]) -> re.Pattern[str]:
    pairs = [own, *MARKERS] if own else MARKERS
    openings = [re.escape(opening) for opening, _ in pairs if opening]
    openings += [rf"\A\s*{re.escape(opening)}" for opening, _ in in_words]
    closings = [re.escape(closing) for _, closing in (*pairs, *in_words)]
    # The look ahead lets the search skip to the few characters that can begin a marker.
    first = re.escape("".join({one[0] for pair in (*pairs, *in_words) for one in pair if one}))
    lead = "" if in_words else f"(?=[{first}])"
    return re.compile(f"{lead}(?:(?P<closing>{'|'.join(closings)})|{'|'.join(openings)})")
