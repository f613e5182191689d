"""RGB (Chen et al., 2024): relevant and irrelevant passages, and answers of several parts."""

from itertools import chain, zip_longest

from judgekit.hashing import digest
from judgekit.readers.tasks.questions import Format, Question
from judgekit.readers.tasks.rows import Row
from judgekit.readers.tasks.values import as_passages, as_reference, relevant_first


def _read(row: Row, count: int | None) -> Question:
    row.filled("answer")
    answer, positive = row.nested("answer"), row.nested("positive")
    if isinstance(answer, list):  # Here a flat list holds required parts, and not alternatives.
        answer = [part if isinstance(part, list) else [part] for part in answer]
    parts = 1
    if positive and all(isinstance(group, list) for group in positive):
        # Each part of the answer has its own passages, so they take turns.
        parts = len(positive)
        positive = list(filter(None, chain.from_iterable(zip_longest(*positive))))
    ranked = relevant_first(as_passages(positive), as_passages(row.nested("negative")), None)
    chosen = list(dict.fromkeys(ranked))[:count]
    return Question(
        row.text("question"),
        as_reference(answer),
        tuple(sorted(chosen, key=digest)),
        lacks_evidence=not positive or parts > (count or parts),
        former_passages=tuple(sorted(ranked[:count], key=digest)),
    )


FORMAT = Format(
    needed={"question": ("query",), "answer": ("answer",), "positive": ("positive",)},
    optional={"negative": ("negative",)},
    read=_read,
    grader="contains",
    prompt="plain",
    passages=3,
)
