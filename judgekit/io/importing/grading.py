"""Grade and measure the outputs of an import, and keep stored ones under the present rules."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from judgekit.config import Config
from judgekit.degeneracy import Group, degeneracy, opened_in_the_prompt
from judgekit.errors import InputError, did_you_mean, listed, plural, quoted, warn
from judgekit.grading import GRADERS, Grade, grade, grader_for
from judgekit.grading.final import names_an_answer
from judgekit.grading.graders import groups_of
from judgekit.grading.text import tokens
from judgekit.grading.values import quantity
from judgekit.hashing import digest
from judgekit.io.parsing import parse_measures
from judgekit.io.table import RawTable
from judgekit.records import TEXT_COLUMNS
from judgekit.store.database import Database
from judgekit.store.outputs import (
    StoredOutput,
    graded_by_another_release,
    mark_unfinished,
    set_grades,
)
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
    """Parsed outputs with all else that the study stores: hash, degeneracy, grade and measures.

    Args:
        rows, unit: From `parse_outputs`.
        table: The chunk that they came from.
        grader: For the outputs that have a reference and no `answer_correct`, or `none`.
        count_tokens: If it is given, the lengths are counted with it.
        is_rag: Whether the study's protocol is retrieval-augmented generation.
        own: The user's own markers of a thought.
    """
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
    """Each output's degeneracy, the state of its thought, and whether it marks an answer."""
    found = []
    for text in outputs.tolist():
        parts = parts_of(text, own)
        found.append((degeneracy(text, parts), parts.state, names_an_answer(parts)))
    return pd.DataFrame(found, outputs.index, ["degenerate", "thought", "is_marked"], dtype=object)


def _graded(
    rows: pd.DataFrame, has_text: pd.Series, table: RawTable, grade_one: Callable[..., Grade]
) -> pd.DataFrame:
    """The rows with grades for those that have a text and a reference, and no grade yet."""
    has_reference = rows["reference_answer"].str.strip() != ""
    ungraded = rows[has_text & has_reference & rows["answer_correct"].isna()]
    cut_off = table.frame.reindex(columns=["cut_off"])["cut_off"].eq(True).to_numpy()
    grades = []
    texts = ungraded[["output", "reference_answer", "question"]]
    for at, output, reference, question in texts.itertuples(name=None):
        try:
            grades.append(
                grade_one(output, reference, cut_off=bool(cut_off[at]), question=question)
            )
        except InputError as error:
            raise InputError(
                f"{table.source}, {table.place(at)}: {error} To leave answers ungraded, pass "
                "--grader none (in Python, grader='none')."
            ) from None
    columns = ["answer_outcome", "final_answer", "grader", "answer_f1", "answer_rule"]
    found = pd.DataFrame(list(map(tuple, grades)), ungraded.index, columns)
    correct = rows["answer_correct"].fillna((found["answer_outcome"] == "right").astype(float))
    return rows.assign(answer_correct=correct).join(found)


def regrade(
    db: Database, config: Config, import_grader: str | None = None, after_shards: bool = False
) -> None:
    """Grade again what another release graded, inside the caller's write transaction.

    Args:
        db, config: The study's.
        import_grader: The grader of the present import, in place of the config's.
        after_shards: Regrade all generated outputs too, as a shard does not name its release.
    """
    is_auto = (import_grader or config.importing.grader) == "auto"
    changes, differing, outcomes = {}, 0, 0
    unfinished = _unfinished(graded_by_another_release(db, or_generated=after_shards))
    for one in graded_by_another_release(db, or_generated=after_shards):
        was = one.grade
        chooses_again = is_auto and _was_not_understood(one.reference, was.grader)
        now = grade(
            "" if one.id in unfinished else one.output,
            one.reference,
            grader=one.asked_for or ("auto" if chooses_again else was.grader),
            cut_off=one.cut_off,
            unfinished_counts=one.protocol == "rag" if one.protocol else config.is_rag,
            question=one.question,
        )
        if now.f1 is None and now.grader == was.grader:
            now = now._replace(f1=was.f1)  # The user's own.
        ran_out_of_time = now.outcome == "no answer" and now.answer is not None
        if now != was and not ran_out_of_time:
            changes[one.id] = now
            outcomes += now.outcome != was.outcome
            differing += now[:4] != was[:4]
    set_grades(db, changes)
    mark_unfinished(db, unfinished)
    if differing:
        count = plural(differing, "stored output")
        warn([f"This release grades {count} differently, {outcomes:,} with another outcome."])


def _unfinished(outputs: Iterable[StoredOutput]) -> set[str]:
    """The imported outputs that never close a thought which, by their file, the prompt opened."""
    files = defaultdict[int, dict[Group, Counter[str]]](lambda: defaultdict(Counter))
    unmarked = []
    for one in outputs:
        if one.source is not None and one.asked_for is None:
            parts, group = parts_of(one.output), (one.model, one.method)
            files[one.source][group].update({parts.state: 1, "marked": names_an_answer(parts)})
            if parts.state == "none" and one.output.strip():
                unmarked.append((one.id, one.source, group))
    opened = {source: opened_in_the_prompt(states) for source, states in files.items()}
    return {id for id, source, group in unmarked if group in opened[source]}


def _was_not_understood(reference: str, grader: str) -> bool:
    """Whether `auto` once chose `grader` for this form of reference, and now chooses better."""
    now = grader_for(reference, "auto")
    if grader == "math":  # A code, or a word in \\text{}.
        return now == "contains" and bool(re.search(r"\\|\d", reference))
    has_several_letters = now == "choice" and len(reference) > 1
    is_formula = now == "math" and not quantity(reference)
    forms = r"^\s*(?:\['|\{)| 00:00:00$|^\d\d?\.\d\d?\.\d{4}$|^\d+[a-z]$|\bpi\b"
    is_new = has_several_letters or is_formula or bool(re.search(forms, reference))
    return grader == "contains" and is_new
