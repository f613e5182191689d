"""The task formats: how one row of each public data set becomes a question.

To add a format, write a function that reads a row, describe its columns in a `Format`, and name
that in `FORMATS`.
"""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, zip_longest
from string import ascii_uppercase
from typing import Any, Self

from judgekit.errors import quoted
from judgekit.hashing import digest
from judgekit.io.tasks.rows import Row


@dataclass(frozen=True)
class Question:
    """A question to generate from, before any prompt is put around it."""

    text: str
    reference: str  # Empty if the answer is not to be graded.
    passages: tuple[str, ...] = ()
    options: tuple[str, ...] = ()  # The right one comes first, until the question is posed.
    id: str = ""
    lacks_evidence: bool = False  # Some passage that the answer needs is not among `passages`.
    # The passages in the order that older studies used. A study with such outputs keeps that order.
    former_passages: tuple[str, ...] = ()

    def posed(self, seed: int) -> Self:
        """With its options, if any, lettered in an order that the seed decides.

        >>> Question("2+2?", "", options=("4", "5")).posed(seed=0).text.count(") ")
        2
        """
        if not self.options:
            return self
        order = sorted(range(len(self.options)), key=lambda at: digest([self.id, seed, at]))
        lines = (f"{ascii_uppercase[to]}) {self.options[at]}" for to, at in enumerate(order))
        text = "\n".join([self.text, "", *lines])
        return replace(self, text=text, reference=ascii_uppercase[order.index(0)], options=())


@dataclass(frozen=True)
class Format:
    """How to read a data set, and the grader and prompt that suit it.

    `needed` and `optional` map our name for a column to its possible headers, the preferred first.
    """

    needed: Mapping[str, tuple[str, ...]]  # The first is `question`.
    read: Callable[[Row, int | None], Question]  # Also takes the number of passages.
    grader: str
    prompt: str
    optional: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    passages: int | None = None  # How many, unless the task says. None is all.


def _read_table(row: Row, count: int | None) -> Question:
    """A plain table of questions, with answers and ranked passages if it has them."""
    # As text, "[0, 1)" and "007" stay as they were typed.
    answer = row.text("answer")
    if not isinstance(row.cells.get("answer"), str):
        answer = as_reference(row.nested("answer"))
    passages = as_passages(row.nested("passages"))[:count]
    return Question(row.text("question"), answer, tuple(passages))


_TABLE = Format(
    needed={"question": ("question", "query", "problem")},
    optional={
        "answer": ("reference_answer", "answer", "answers"),
        "passages": ("passages", "context", "contexts", "passage"),
    },
    read=_read_table,
    grader="auto",
    prompt="plain",
)


def _read_gsm8k(row: Row, count: int | None) -> Question:
    """GSM8K (Cobbe et al., 2021): the answer ends a worked solution, after ####."""
    return Question(row.text("question"), row.filled("answer").rpartition("####")[2].strip())


_GSM8K = Format({"question": ("question",), "answer": ("answer",)}, _read_gsm8k, "math", "math")


def _read_aime(row: Row, count: int | None) -> Question:
    """AIME: the answer is a whole number, which some copies pad with zeros."""
    return Question(row.text("question"), re.sub(r"^0+(?=\d)", "", row.filled("answer")))


_AIME = Format(
    {"question": ("problem", "question"), "answer": ("answer",)}, _read_aime, "math", "math"
)


_GPQA_OPTIONS = {"answer": ("Correct Answer",)}
_GPQA_OPTIONS |= {f"wrong_{number}": (f"Incorrect Answer {number}",) for number in (1, 2, 3)}


def _read_gpqa(row: Row, count: int | None) -> Question:
    """GPQA (Rein et al., 2023): one right option and three wrong ones."""
    return Question(row.text("question"), "", options=tuple(map(row.filled, _GPQA_OPTIONS)))


_GPQA = Format(
    needed={"question": ("Question",), **_GPQA_OPTIONS},
    optional={"id": ("Record ID",)},
    read=_read_gpqa,
    grader="choice",
    prompt="choice",
)


_NUMBER = re.compile(r"[-+]?\d*\.?\d+(?:[eE][-+]?\d{1,2})?")
_GESTATIONAL_AGE = re.compile(r"\W*(\d+) weeks?\W+(\d+) days?\W*")


def _read_medcalc(row: Row, count: int | None) -> Question:
    """MedCalc-Bench (Khandekar et al., 2024): a number between two limits, a date, or an age."""
    text = f"Patient note:\n{row.filled('note')}\n\n{row.text('question')}"
    answer, low, high = row.filled("answer"), row.text("low"), row.text("high")
    if age := _GESTATIONAL_AGE.fullmatch(answer):
        answer = json.dumps(_spellings(*map(int, age.groups())))
    elif low != high:
        if not (_NUMBER.fullmatch(low) and _NUMBER.fullmatch(high)):
            raise ValueError("its two limits differ, but are not both numbers with a decimal point")
        answer = f"{low} to {high}"
    return Question(text, answer)


def _spellings(weeks: int, days: int) -> list[str]:
    """The ways to write a gestational age, each of which counts as right."""
    return [
        f"{weeks} week{first}{between} {days} day{second}"
        for between in (",", " and")
        for first in (["s", ""] if weeks == 1 else ["s"])
        for second in (["s", ""] if days == 1 else ["s"])
    ]


_MEDCALC = Format(
    needed={
        "question": ("Question",),
        "note": ("Patient Note",),
        "answer": ("Ground Truth Answer",),
        "low": ("Lower Limit",),
        "high": ("Upper Limit",),
    },
    optional={"id": ("Row Number",)},
    read=_read_medcalc,
    grader="auto",
    prompt="medcalc",
)


_RULER_OPENING = "The following are given documents."
_RULER_INSTRUCTION = "Answer the question based on the given documents."
# RULER wraps its input in a model's chat template. This finds where that ends the user's turn.
_END_OF_TURN = re.compile(
    r"""
    <\|[^<>\s]+> | <[^<>\s]+\|> | <\uff5c[^<>\s]+>                 # Like <|eot_id|>.
    | </s> | <end_of_turn> | <(?:SPECIAL|extra_id)_\d+> | \[/INST\]
    | \s(?:ASSISTANT|Assistant):\s*$
    """,
    re.VERBOSE,
)


def _read_ruler(row: Row, count: int | None) -> Question:
    """RULER's QA tasks (Hsieh et al., 2024): documents and a question in one text."""
    before, mark, question = row.text("question").rpartition("Question:")
    if not (mark and before.strip()):
        raise ValueError('its input does not have documents followed by "Question:"')
    # RULER's instruction forbids any reasoning, which would leave nothing to judge.
    documents = before.split(_RULER_OPENING, 1)[-1].rsplit(_RULER_INSTRUCTION, 1)[0].strip()
    question = question.strip().removesuffix(row.text("answer_prefix") or "Answer:").strip()
    question = _END_OF_TURN.split(question, maxsplit=1)[0].strip()
    row.filled("answer")
    return Question(question, as_reference(row.nested("answer")), (documents or before.strip(),))


_RULER = Format(
    needed={"question": ("input",), "answer": ("outputs",)},
    optional={"id": ("index",), "answer_prefix": ("answer_prefix",)},
    read=_read_ruler,
    grader="contains",
    prompt="plain",
)


def _read_hotpotqa(row: Row, count: int | None) -> Question:
    """HotpotQA (Yang et al., 2018), as its makers give it and as the hub's Parquet files do."""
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


_HOTPOTQA = Format(
    needed={
        "question": ("question",),
        "answer": ("answer",),
        "passages": ("context",),
        "supporting_facts": ("supporting_facts",),
    },
    optional={"id": ("_id",)},
    read=_read_hotpotqa,
    grader="contains",
    prompt="plain",
    passages=3,
)


def _read_rgb(row: Row, count: int | None) -> Question:
    """RGB (Chen et al., 2024): relevant and irrelevant passages, and answers of several parts."""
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


_RGB = Format(
    needed={"question": ("query",), "answer": ("answer",), "positive": ("positive",)},
    optional={"negative": ("negative",)},
    read=_read_rgb,
    grader="contains",
    prompt="plain",
    passages=3,
)


FORMATS = {
    "table": _TABLE,
    "gsm8k": _GSM8K,
    "aime": _AIME,
    "gpqa": _GPQA,
    "medcalc": _MEDCALC,
    "ruler": _RULER,
    "hotpotqa": _HOTPOTQA,
    "rgb": _RGB,
}


def as_reference(answer: Any) -> str:
    """A list becomes JSON, which the graders read as alternatives.

    >>> as_reference(["Oslo"]), as_reference(["7", "seven"])
    ('Oslo', '["7", "seven"]')
    """
    if isinstance(answer, list) and len(answer) == 1 and isinstance(answer[0], str):
        return answer[0]
    return answer if isinstance(answer, str) else json.dumps(answer, ensure_ascii=False)


def as_passages(passages: Any) -> list[str]:
    """One text, or a list of texts or of objects with `text` and perhaps `title`."""
    texts = []
    for passage in passages if isinstance(passages, list) else [passages]:
        if isinstance(passage, dict) and isinstance(passage.get("text"), str):
            passage = titled(passage.get("title") or "", passage["text"])
        if not isinstance(passage, str):
            raise ValueError(f"the passage {quoted(passage)} is not text, and has no `text`")
        texts.append(passage.encode(errors="replace").decode().strip())
    return list(filter(None, texts))


def titled(title: str, text: str) -> str:
    return f"{title}: {text}" if title else text


def relevant_first(relevant: Sequence[str], others: Sequence[str], count: int | None) -> list[str]:
    """The first `count` passages, with distractors only in the places that relevant ones leave."""
    return [*relevant, *others][:count]
