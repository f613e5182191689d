"""Notice a server that dropped part of a long prompt and said nothing.

Only long outputs are hit, so verdicts on such prompts would make a length bias of their own.
"""

import re

from judgekit.judges.prices import size_of
from judgekit.judges.records import Case, Reply

# No usual tokenizer joins two of these pieces. Chinese and Japanese take a token for two signs.
_PIECE = re.compile(
    r"[\u3040-\u9fff]{1,2}|[^\r\n\w]?[^\W\d\u3040-\u9fff]+|\d{1,3}| ?[^\s\w]+[\r\n]*"
)
_SMALLEST_WINDOW = 1024
# Ollama keeps a whole window, or four tokens and the last half of the rest.
_OLLAMA_KEEPS = {2**power + extra for power in range(11, 19) for extra in (0, 2)}


def unless_cut(case: Case, reply: Reply, is_third_party: bool) -> Reply:
    """The reply, or `too_long` if the server read less than was sent."""
    read = reply.usage.input
    is_too_few = _SMALLEST_WINDOW <= read < 0.9 * len(_PIECE.findall(f"{case.system} {case.user}"))
    fills_a_window = is_third_party and read in _OLLAMA_KEEPS and size_of(case) >= 2 * read
    if not (is_too_few or fills_a_window):
        return reply
    cause = (
        f"The server read only {read:,} tokens of the prompt. Give it a longer context (for "
        "Ollama, OLLAMA_CONTEXT_LENGTH), and retry. It replied: "
    )
    return Reply("too_long", cause + reply.raw, usage=reply.usage, model=reply.model)
