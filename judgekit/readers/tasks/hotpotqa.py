"""HotpotQA (Yang et al., 2018), as its makers give it and as the hub's Parquet files do."""

from judgekit.hashing import digest
from judgekit.readers.tasks.questions import Format, Question
from judgekit.readers.tasks.rows import Row
from judgekit.readers.tasks.values import as_passages, relevant_first, titled


def _read(row: Row, count: int | None) -> Question:
    context, facts = row.nested("passages"), row.nested("supporting_facts")
    try:
        if isinstance(context, dict):
            context = zip(context["title"], context["sentences"], strict=True)
        wanted = facts["title"] if isinstance(facts, dict) else [title for title, _ in facts]
        texts = {title: titled(title, "".join(sentences)) for title, sentences in context}
        relevant = [texts[title] for title in dict.fromkeys(wanted) if title in texts]
    except (KeyError, TypeError, ValueError):
        raise ValueError("its context or supporting_facts is not in HotpotQA's form") from None
    others = [text for text in texts.values() if text not in relevant]
    chosen = relevant_first(relevant, others, count)
    # In the file's order, the distractor would nearly always come first.
    return Question(
        row.text("question"),
        row.filled("answer"),
        tuple(sorted(as_passages(chosen), key=digest)),
        lacks_evidence=not set(wanted) <= set(texts),
        former_passages=tuple(as_passages([text for text in texts.values() if text in chosen])),
    )


FORMAT = Format(
    needed={
        "question": ("question",),
        "answer": ("answer",),
        "passages": ("context",),
        "supporting_facts": ("supporting_facts",),
    },
    optional={"id": ("_id",)},
    read=_read,
    grader="contains",
    prompt="plain",
    passages=3,
)
