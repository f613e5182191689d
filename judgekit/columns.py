"""Each table's columns, listed once for the readers, the store and the export."""

from dataclasses import dataclass

PLACE_COLUMNS = ("method", "model", "task", "question_id", "seed")
TEXT_COLUMNS = ("question", "reference_answer", "context", "output")
MEASURE_COLUMNS = ("answer_f1", "decoding", "cache_bytes")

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
        not_read=("wave",),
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
