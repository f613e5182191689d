"""GPQA (Rein et al., 2023): one right option and three wrong ones."""

from judgekit.readers.tasks.questions import Format, Question
from judgekit.readers.tasks.rows import Row

_OPTIONS = {"answer": ("Correct Answer",)}
_OPTIONS |= {f"wrong_{number}": (f"Incorrect Answer {number}",) for number in (1, 2, 3)}


def _read(row: Row, count: int | None) -> Question:
    return Question(row.text("question"), "", options=tuple(map(row.filled, _OPTIONS)))


FORMAT = Format(
    needed={"question": ("Question",), **_OPTIONS},
    optional={"id": ("Record ID",)},
    read=_read,
    grader="choice",
    prompt="choice",
)
