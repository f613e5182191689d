"""The tables that pass between the stages: their columns, their limits, and their checked form."""

from dataclasses import dataclass
from hashlib import blake2b
from typing import Literal, NamedTuple

import pandas as pd

ALL = "(all)"
COMPRESSED = "(compressed)"
ONLY_METHOD = "outputs"  # The method of a table that names none.

WRONG_CHAIN = "wrong_chain"  # The perturbation that plants another seed's chain, and no claim.

# The rules of grading that take a value which the reply itself never called its answer.
GUESSES = ("bold", "last value", "end of thought")

MAX_METHODS = 500
MAX_JUDGES = 100
MAX_MODEL_TASK_PAIRS = 2_000


class Shown(NamedTuple):
    """All that a judge or an annotator may see of an output. What is absent is empty."""

    question: str
    reference_answer: str
    context: str
    output: str


@dataclass(frozen=True)
class Inputs:
    """The four tables after checking.

    Names are categoricals with sorted categories, and labels are values from 0 to 1, or NaN.
    Optional columns may be absent, except `kind` and `role`. In place of `id`, the last three
    tables have `row`: the output's position in `outputs`. Where `outputs` holds only some of its
    texts, it has `question_hash` and `context_hash`, and perhaps `question_key`, which is equal
    where the whole questions are. Outputs of a question that show one text share a `text_code`.
    `outputs` is in order of id, and its `position` is each row's place in the user's file.
    `human` has `is_tune` in place of `split`. A score is on its own scale where there is a `cut`.

    On the pairwise scale a row of `outputs` is a pair's output a. Its b is in `opponent`,
    `opponent_length` and `opponent_output`. A verdict is the mean of `a_first` and `b_first`.
    """

    outputs: pd.DataFrame
    verdicts: pd.DataFrame
    human: pd.DataFrame | None
    design: pd.DataFrame | None
    length_unit: Literal["tokens", "words", "none"]
    warnings: tuple[str, ...]
    perturbed: pd.DataFrame | None = None
    retrieval: pd.DataFrame | None = None
    relevance: pd.DataFrame | None = None


def text_hash(text: str | None) -> int | None:
    """Equal for texts that differ only in outer spaces or line ends. None for a blank."""
    plain = (text or "").replace("\r\n", "\n").strip()
    # 48 bits, so that it stays exact among floats.
    return int.from_bytes(blake2b(plain.encode(), digest_size=6).digest()) if plain else None


PLACE_COLUMNS = ("method", "model", "task", "question_id", "seed")
TEXT_COLUMNS = ("question", "reference_answer", "context", "output")
MEASURE_COLUMNS = ("answer_f1", "decoding", "cache_bytes")

LABEL_DETAILS = ("failure", "note", "seconds")

_WHOLE = ("label", "answer_correct", "unchanged", "adopted", "rank", "wave", "first_wave")
_COUNTS = ("cache_bytes", "trace_length", "copies", "in_prompt", "is_skip")
_REAL = (
    "length",
    "answer_f1",
    "tokens_kept",
    "score",
    "cut",
    "probability",
    "relevance",
    "seconds",
)


@dataclass(frozen=True)
class Table:
    columns: tuple[str, ...]  # In the order of an export.
    needed: tuple[str, ...]  # In a user's file. No row may leave the first one blank.
    not_read: tuple[str, ...] = ()
    rater: str | None = None  # In wide form, each value of this column heads a column of labels.

    @property
    def optional(self) -> tuple[str, ...]:
        return tuple(name for name in self.columns if name not in self.needed + self.not_read)

    @property
    def types(self) -> dict[str, str]:
        types = dict.fromkeys(_WHOLE + _COUNTS, "Int64") | dict.fromkeys(_REAL, "float64")
        return {name: types.get(name, "str") for name in self.columns}


_GRADE = ("answer_correct", "answer_outcome", "grader", "answer_f1", "final_answer")
_DRAW = ("stratum", "first_wave")
_GENERATION = ("decoding", "cache_bytes", "stop_reason", "tokens_kept", "trace", "trace_length")
_OF_A_LABEL = ("failure", "note", "seconds", "is_skip")
_PERTURBATION = ("position", "unchanged", "adopted", "injected_answer", "final_answer", "output")

INPUT_TABLES = {
    "outputs": Table(
        (
            "id",
            *PLACE_COLUMNS,
            "length",
            *_GRADE,
            *_DRAW,
            *TEXT_COLUMNS,
            *_GENERATION,
            "shown_hash",
            "answer_rule",
            "degenerate",
        ),
        needed=("id", "method"),
        not_read=(
            "answer_outcome",
            "final_answer",
            "stop_reason",
            "tokens_kept",
            "trace",
            "trace_length",
        ),
    ),
    "verdicts": Table(
        ("id", "judge", "label", "score", "explanation", "cut", "in_prompt"),
        needed=("id", "judge", "label"),
        rater="judge",
    ),
    "human": Table(
        ("id", "annotator", "label", "kind", "role", "split", *_OF_A_LABEL),
        needed=("id", "annotator", "label"),
        not_read=("seconds", "is_skip"),
        rater="annotator",
    ),
    "design": Table(
        ("id", "stratum", "probability", "wave", "copies"),
        needed=("id", "stratum", "probability"),
    ),
    "perturbed": Table(
        ("id", *PLACE_COLUMNS, *_PERTURBATION),
        needed=("id", "method", "question_id", "position", "unchanged", "adopted"),
    ),
    "retrieval": Table(
        ("method", "task", "question_id", "passage_id", "rank"),
        needed=("question_id", "method", "passage_id", "rank"),
    ),
    "relevance": Table(
        ("task", "question_id", "passage_id", "relevance"),
        needed=("question_id", "passage_id", "relevance"),
    ),
}
# Only some audits have these. Their rows belong to no output.
EVIDENCE_TABLES = ("perturbed", "retrieval", "relevance")
