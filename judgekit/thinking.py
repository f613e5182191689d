"""Where a model's thought ends, and its answer begins."""

import re

# What opens a thought, and what closes it.
MARKERS = (
    ("<think>", "</think>"),
    ("<thinking>", "</thinking>"),
    ("<thought>", "</thought>"),
    ("<seed:think>", "</seed:think>"),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
    ("<|START_THINKING|>", "<|END_THINKING|>"),
    ("<|channel>thought", "<channel|>"),
    ("<|channel|>analysis<|message|>", "<|channel|>final<|message|>"),
)
_CLOSING = "|".join(re.escape(closing) for _, closing in MARKERS)
# Between other words of a line, or in quotation marks, a marker is only being spoken of.
_REAL_CLOSING = re.compile(
    rf"""(?<![ \t`"'])(?:{_CLOSING})|(?:{_CLOSING})(?=[ \t]*(?:[\r\n{{]|$))"""
)
_END_OF_TURN = re.compile(
    r"(?:\s*(?:<\|(?:im_end|eot_id|end|return|endoftext)\|>|<end_of_turn>|<turn\|>|</s>))+$"
)


def after_thinking(text: str) -> str:
    """The answer, which is empty if a thought never ends. The prompt may have opened the thought.

    >>> after_thinking("[THINK]Hm.[/THINK] Yes"), after_thinking("Hm.</think>No<|im_end|>")
    ('Yes', 'No')
    >>> after_thinking("<think>Hm"), after_thinking("It has a </think> tag.")
    ('', 'It has a </think> tag.')
    """
    text = text.strip()
    text = text[:-200] + _END_OF_TURN.sub("", text[-200:])
    for opening, closing in MARKERS:
        if text.startswith(opening):
            return text.partition(closing)[2].strip()
    closed = _REAL_CLOSING.search(text)
    return text[closed.end() :].strip() if closed else text
