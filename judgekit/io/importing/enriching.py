"""What an import adds to an output: its grade, its length in tokens and the hash of its text."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from judgekit.degeneracy import degeneracy
from judgekit.errors import InputError, did_you_mean, listed, quoted
from judgekit.grading import GRADERS, Grade, grade
from judgekit.grading.final import names_an_answer
from judgekit.grading.graders import groups_of
from judgekit.grading.text import tokens
from judgekit.hashing import digest
from judgekit.io.measures import parse_measures
from judgekit.io.table import RawTable
from judgekit.records import TEXT_COLUMNS
from judgekit.thinking import Own, parts_of

CountTokens = Callable[[list[str]], list[int]]

_MOST_WORDS_OF_AN_ANSWER = 12


def check_grader(grader: str) -> None:
    if grader not in (choices := (*GRADERS, "none")):
        raise InputError(
            f"There is no grader {quoted(grader)}.{did_you_mean(grader, choices)} "
            f"Use one of {listed(choices)}."
        )


def is_long_text(reference: str) -> bool:
    """Whether it is prose, which a right answer would not repeat word for word.

    >>> is_long_text("Paris"), is_long_text("Yes, you can visit it. " * 3)
    (False, True)
    """
    shortest = [min(len(tokens(one)) for one in group) for group in groups_of(reference)]
    return max(shortest) > _MOST_WORDS_OF_AN_ANSWER


def token_counter(name: str) -> CountTokens:
    """`name` is a model on the Hugging Face hub, a tokenizer.json, or a folder that holds one."""
    from tokenizers import Tokenizer

    path = Path(name) / "tokenizer.json" if Path(name).is_dir() else Path(name)
    try:
        is_file = path.exists()
        tokenizer = Tokenizer.from_file(str(path)) if is_file else Tokenizer.from_pretrained(name)
    except Exception as error:  # The hub's client has many kinds of its own.
        raise InputError(
            f"Cannot load the tokenizer {quoted(name)}: {quoted(error, 200)}."
        ) from None
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return lambda texts: list(map(len, tokenizer.encode_batch(texts, add_special_tokens=False)))


def enriched(
    rows: pd.DataFrame,
    unit: str,
    table: RawTable,
    grader: str,
    count_tokens: CountTokens | None,
    is_rag: bool,
    own: Own,
) -> pd.DataFrame:
    rows = rows.assign(**{name: "" for name in TEXT_COLUMNS if name not in rows})
    has_text = (rows["output"] != "") | (rows["length"] == 0)  # An empty output is a text too.
    if count_tokens:
        rows.loc[has_text, "length"] = count_tokens(rows.loc[has_text, "output"].tolist())
        unit = "tokens"
    # Without the text itself, its length is the only sign that it has changed.
    texts = [rows[name].tolist() for name in TEXT_COLUMNS]
    seen = zip(*texts, rows["length"] * ~has_text, strict=True)
    hashes = list(map(digest, seen))
    correct = rows.get("answer_correct", np.nan)
    rows = rows.assign(length_unit=unit, text_hash=hashes, answer_correct=correct)
    rows = rows.join(_thoughts(rows["output"][has_text], own))
    if grader != "none":
        # Under rag a cut-off reply is graded on what it has, as generated ones are.
        graded = partial(grade, grader=grader, unfinished_counts=is_rag, thinking=own)
        rows = _graded(rows, has_text, table, graded)
    for name, given in parse_measures(table).astype(object).items():
        ours = rows[name].astype(object) if name in rows else given
        rows[name] = ours.where(ours.notna(), given)
    return rows


def _thoughts(outputs: pd.Series, own: Own) -> pd.DataFrame:
    found = []
    for text in outputs.tolist():
        parts = parts_of(text, own)
        found.append((degeneracy(text, parts), parts.state, names_an_answer(parts)))
    return pd.DataFrame(found, outputs.index, ["degenerate", "thought", "is_marked"], dtype=object)


def _graded(
    rows: pd.DataFrame, has_text: pd.Series, table: RawTable, grade: Callable[..., Grade]
) -> pd.DataFrame:
    has_reference = rows["reference_answer"].str.strip() != ""
    ungraded = rows[has_text & has_reference & rows["answer_correct"].isna()]
    cut_off = table.frame.reindex(columns=["cut_off"])["cut_off"].eq(True).to_numpy()
    grades = []
    texts = ungraded[["output", "reference_answer", "question"]]
    for at, output, reference, question in texts.itertuples(name=None):
        try:
            grades.append(grade(output, reference, cut_off=bool(cut_off[at]), question=question))
        except InputError as error:
            raise InputError(
                f"{table.source}, {table.place(at)}: {error} To leave answers ungraded, pass "
                "--grader none (in Python, grader='none')."
            ) from None
    columns = ["answer_outcome", "final_answer", "grader", "answer_f1", "answer_rule"]
    found = pd.DataFrame(list(map(tuple, grades)), ungraded.index, columns)
    correct = rows["answer_correct"].fillna((found["answer_outcome"] == "right").astype(float))
    return rows.assign(answer_correct=correct).join(found)
