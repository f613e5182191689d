"""The values that pass between the stage's files: a case, its reply, and the verdict in that."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

# `deferred` is no failure of the judge: something that we sent, such as a token limit to bound the
# cost, kept it from answering. The reply is stored for its cost, and the request is still pending.
Outcome = Literal["ok", "refused", "truncated", "unparsed", "error", "too_long", "deferred"]
FAILURES = ("refused", "truncated", "unparsed", "error", "too_long")


@dataclass(frozen=True)
class Case:
    """An output or a pair as a judge sees it: the texts alone, and as a prompt's two messages."""

    question: str
    reference_answer: str
    context: str
    output: str  # Empty for a pair.
    system: str  # The same for every case of a judge. Empty with a user's own prompt.
    user: str
    failures: tuple[str, ...]  # The rubric's kinds of failure, without `none`.
    scale: str = "binary"
    output_a: str = ""  # A pair's outputs, in the order in which this case shows them.
    output_b: str = ""


class Usage(NamedTuple):
    """The tokens of one request and its reply."""

    input: int = 0  # With the cached tokens.
    output: int = 0  # With any thinking.
    cache_read: int = 0
    cache_write: int = 0


class Verdict(NamedTuple):
    """What a judge decided about one output. It is blank when the reply gave no decision.

    Attributes:
        label: Its rating from 0 to 1. True means valid, and for a pair 1 means that the output
            which was shown first is better.
        failure: The rubric's kind of failure, if the judge named one.
        explanation: The judge's reasons.
        score: The probability of valid, if the judge gives one.
    """

    label: float | None = None
    failure: str | None = None
    explanation: str | None = None
    score: float | None = None


class JudgeReply(NamedTuple):
    """What came of one request.

    Attributes:
        outcome: `ok`, one of `FAILURES`, or `deferred`.
        raw: What came back, or what went wrong.
        verdict: It is blank unless the outcome is `ok`.
        usage: The tokens that were counted.
        model: The model as the server names it, or a local model's revision.
    """

    outcome: Outcome
    raw: str
    verdict: Verdict = Verdict()
    usage: Usage = Usage()
    model: str | None = None


class JudgeStoppedError(Exception):
    """No further request to this judge can succeed. The message says why."""


class QueueFullError(Exception):
    """A batch had more tokens than the account may have waiting. The message is the server's."""
