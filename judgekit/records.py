"""The checked tables and the settings that pass from the readers to the statistics."""

from dataclasses import dataclass
from hashlib import blake2b
from typing import Literal, NamedTuple

import pandas as pd

ALL = "(all)"
COMPRESSED = "(compressed)"

# Ends the name of a method that compressed while the trace was being written.
END_TO_END = "+e2e"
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

    Names are categoricals with sorted categories, and labels are 1.0, 0.0 or NaN. Optional
    columns may be absent, except `kind` and `role`. In place of `id`, the last three tables have
    `row`: the output's position in `outputs`. Where `outputs` holds only some of its texts, it has
    `question_hash` and `context_hash`, and perhaps `question_key`, which is equal where the whole
    questions are. If some outputs of a question show the same text, they share a `text_code`.
    `outputs` is in order of id, and its `position` is each row's place in the user's file.
    `human` has `is_tune` in place of `split`. A score is on its own scale where there is a `cut`.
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


@dataclass(frozen=True)
class Settings:
    """Everything besides the tables that determines an audit's numbers."""

    baseline: str  # Empty if there is none, and so no gap.
    seed: int
    controls: tuple[str, ...]
    length_bins: int
    threshold: float
    margin: float
    annotator_error: float
    compressed: tuple[str, ...] | None
    cutoffs: tuple[int, ...]
    criterion: Literal["chain", "faithfulness"]
    target: Literal["new_questions", "these_outputs"]
    group_name: str | None = None  # What the report calls the pooled methods,
    baseline_name: str | None = None  # and the baseline.
    # How labels without a design were chosen. If it is unknown, they are tested for being random.
    labels_chosen: Literal["random", "by_verdict", "by_label"] | None = None

    @property
    def label_words(self) -> tuple[str, str]:
        """What the labels 1 and 0 are called."""
        is_chain = self.criterion == "chain"
        return ("valid", "invalid") if is_chain else ("supported", "unsupported")

    def pools(self, method: str) -> bool:
        """Whether `(compressed)` holds this method."""
        if not self.baseline:
            return False
        if self.compressed is not None:
            return method in self.compressed
        return method not in (self.baseline, *self.controls) and not method.endswith(END_TO_END)


def text_hash(text: str | None) -> int | None:
    """Equal for texts that differ only in outer spaces or line ends. None for a blank."""
    plain = (text or "").replace("\r\n", "\n").strip()
    # 48 bits, so that it stays exact among floats.
    return int.from_bytes(blake2b(plain.encode(), digest_size=6).digest()) if plain else None
