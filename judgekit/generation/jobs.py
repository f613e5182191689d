"""The job, which is the one piece of generation work, and the plain values in it."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from judgekit.errors import InputError, quoted
from judgekit.generation.methods.specs import MethodSpec

StopReason = Literal["stop", "length"]
HeadScores = list[list[float]]  # For each head of each layer.
InstanceKey = tuple[str, str, str]  # The task's name, the question's id, and the seed, as stored.
TO_PREFILL, PREFILLED, WRITTEN = "to prefill", "prefilled", "written"  # Tokens that workers count.


class TooLongError(InputError):
    """One question does not fit in the model's positions or in memory. The others may."""


class UnreachableError(InputError):
    """The server that writes the traces does not answer."""


class WrongProtocolError(InputError):
    """A reasoning model was prompted as an instruct model, so no output of it can be trusted."""


@dataclass(frozen=True)
class Decoding:
    """How tokens are sampled, and how many may be written."""

    temperature: float  # 0 is greedy.
    top_p: float
    top_k: int  # 0 is no limit.
    max_trace_tokens: int
    max_answer_tokens: int
    protect_closing: bool = False  # In replay, what closes the trace is prefilled with it.


class Prompt(NamedTuple):
    """What the model is asked. `seed` alone decides the sampling, so it must vary by question."""

    user: str
    seed: int
    system: str | None = None

    @property
    def opening(self) -> str:
        """Its first words, by which messages name it."""
        return quoted(self.user, 40)


class Trace(NamedTuple):
    """The reasoning without its think tags."""

    text: str
    tokens: int
    stop_reason: StopReason


class Completion(NamedTuple):
    """One method's answer, and the size of the cache from which it came."""

    text: str
    tokens: int
    stop_reason: StopReason
    tokens_kept: float  # Of the compressed span, on average over layers and heads.
    cache_bytes: int  # What the prefilled cache would take to store, scales included.


@dataclass(eq=False)
class Job:
    """One piece of work for the model. A worker fills in its results and returns it.

    It may travel to another machine, so it holds plain values and names the study's objects by
    their keys. Its `stage` says what is to be done:

        calibration  Measure HeadKV's `head_scores`
        traces       Write one trace with the full cache
        replay       Compress the trace in `text` by each method, and answer
        rag          Compress the passages in `text` by each method, and answer
        end_to_end   Let each method write a trace of its own, and answer
    """

    stage: str
    prompt: Prompt
    decoding: Decoding
    methods: list[MethodSpec] = field(default_factory=list)
    text: str = ""
    head_scores: HeadScores | None = None

    # Where its results belong in the study. The engine reads none of these.
    checkpoint: str = ""  # Empty for the study's own model.
    instance_key: InstanceKey | None = None
    output_ids: list[str] = field(default_factory=list)  # One for each method.
    injected_answer: str = ""  # The wrong answer that is planted in `text`.

    # Its results.
    error: InputError | None = None
    traces: list[Trace] = field(default_factory=list)
    completions: list[Completion] = field(default_factory=list)  # One for each method.
    text_tokens: int = 0  # The length of the trace that was replayed.

    # What did the work, and what it cost.
    revision: str = ""
    dtype: str = ""
    hardware: str = ""
    server: str | None = None
    seconds: float = 0  # Its prefills, and its rows' share of each step.
    peak_bytes: int | None = None


def without_traceback(error: InputError) -> InputError:
    """A copy of the error to keep in a job. The original's traceback would keep tensors alive."""
    return type(error)(str(error))
