"""Undo what pandas, R and spreadsheets do to the ids by which outputs are paired.

A study stores ids as they came. They are mended for each audit, where the whole column can be seen.
"""

import re
from dataclasses import replace
from decimal import Decimal

import numpy as np
import pandas as pd

from judgekit.cells import as_key, distinct_text
from judgekit.errors import listed, quoted
from judgekit.io.table import RawTable

MISSING_MARKS = ("na", "n/a", "#n/a", "#na", "<na>", "nan", "-nan", "nat", "null", "none")

# 7.0 from pandas, 7,00 from a spreadsheet, 1e+05 from R. Without its sign, 1e05 may be a hash.
_FLOAT = r"-?\d{1,30}(?:\.0+|,00?|(?:[.,]\d{1,30})?[eE]\+\d\d?)"
_FRACTION = r"-?\d+[.,]\d*[1-9]\d*"
_NUMBER = r"-?\d+(?:[.,]\d+)?(?:[eE]\+\d+)?"
_ROUNDED = r"\d[.,]\d{1,5}E\+(?:1[1-9]|[2-9]\d)"  # As a spreadsheet saves 12 digits or more.
_ONE_OUTPUT = ("method", "model", "task", "seed")


def mend_ids(table: RawTable, needs_question: bool = False) -> None:
    """Change the table's ids in place.

    A question's id that is only a missing-value mark becomes blank. If the table's rows mean
    nothing without a question, such rows are left out.
    """
    for column in ("seed", "passage_id", "question_id"):
        if column not in table.frame or table.frame[column].dtype.kind in "iuf":
            continue
        codes, typed = distinct_text(table.frame[column])
        ids = _as_whole_numbers(table, column, codes, typed)
        if column == "question_id":
            ids = _without_marks(table, codes, ids)
            _warn_of_lost_digits(table, ids)
        if not ids.equals(typed):
            table.frame = table.frame.assign(**{column: ids.array.take(codes)})
            if needs_question:
                table.frame = table.frame[~((ids == "") & (typed != "")).to_numpy()[codes]]


def doubts_about_ids(table: RawTable) -> list[str]:
    """What `mend_ids` would warn of. The table stays as it is."""
    mend_ids(copy := replace(table, warnings=[]))
    return copy.warnings


def whole_number(text: str) -> str:
    """
    >>> [whole_number(text) for text in ("7.0", "1e+05", "1.5E+03", "007.0", "7.5")]
    ['7', '100000', '1500', '007', '7.5']
    """
    if not re.fullmatch(_FLOAT, text):
        return text
    if "+" not in text:
        return text.replace(",", ".").partition(".")[0]
    number = Decimal(text.replace(",", "."))
    return str(int(number)) if number == int(number) else text


def _as_whole_numbers(table: RawTable, column: str, codes: np.ndarray, ids: pd.Series) -> pd.Series:
    is_float = ids.str.fullmatch(_FLOAT) & ~ids.str.fullmatch(_ROUNDED)
    if not is_float.any():
        return ids
    whole = ids.mask(is_float, ids[is_float].map(whole_number))
    joins = ids[is_float & whole.isin(ids[~is_float])]
    # Beside 1.1 and 1.2, the id 1.0 is a name, such as a section's.
    are_names = ids.str.fullmatch(_FRACTION).any()
    if not (are_names or (column == "question_id" and _texts_differ(table, codes, ids, whole))):
        return whole
    if len(joins):
        table.warnings.append(
            f"{table.source}: the {column} {quoted(joins.iloc[0])} is kept apart from "
            f"{quoted(whole_number(joins.iloc[0]))}, because "
            f"{'other ids have decimals' if are_names else 'their questions differ'}. If they are "
            "one, write them alike."
        )
    return ids


def _texts_differ(table: RawTable, codes: np.ndarray, ids: pd.Series, whole: pd.Series) -> bool:
    """Whether every id that would be joined to another asks something else."""
    joined = whole.duplicated(keep=False).to_numpy()[codes]
    if "question" not in table.frame or not joined.any():
        return False
    spellings = {"typed": ids.array.take(codes[joined]), "whole": whole.array.take(codes[joined])}
    asked = pd.DataFrame(spellings).assign(text=_questions(table, joined).array).dropna()
    spellings = asked.groupby(["whole", "text"])["typed"].nunique()
    return bool(asked.groupby("whole")["typed"].nunique().max() > 1 and spellings.max() == 1)


def _without_marks(table: RawTable, codes: np.ndarray, ids: pd.Series) -> pd.Series:
    is_mark = ids.str.lower().isin(MISSING_MARKS)
    if not is_mark.any():
        return ids
    among_numbers = ids[~is_mark & (ids != "")].str.fullmatch(_NUMBER).all()
    repeats = _most_repeats(table, codes)
    usual = repeats[~is_mark & (ids != "")].max()
    for mark in ids[is_mark].unique():
        rows = (ids == mark).to_numpy()[codes]
        texts = _questions(table, rows).nunique() if "question" in table.frame else 0
        is_missing = among_numbers or texts > 1 or repeats[ids == mark].max() > usual
        subject = f"{table.source}, {table.place(int(rows.argmax()))}: question_id {quoted(mark)}"
        if is_missing:
            ids = ids.mask(ids == mark, "")
            table.warnings.append(
                f"{subject} is taken for a missing value, so the {rows.sum():,} rows that have it "
                "are paired with nothing. Give them their ids."
            )
        elif not texts and rows.sum() > 1:
            table.warnings.append(
                f"{subject} is taken for the name of one question, which {rows.sum():,} rows "
                "share. If it marks a missing value, leave those cells blank."
            )
    return ids


def _most_repeats(table: RawTable, codes: np.ndarray) -> pd.Series:
    """For each id, the most rows that one method has of it, under one model, task and seed."""
    keys = [distinct_text(table.frame[name])[0] for name in _ONE_OUTPUT if name in table.frame]
    return pd.Series(codes).groupby([codes, *keys]).size().groupby(level=0).max()


def _questions(table: RawTable, rows: np.ndarray) -> pd.Series:
    texts = as_key(table.frame.get("question_key", table.frame["question"])[rows])
    return texts.where(texts != "")


def _warn_of_lost_digits(table: RawTable, ids: pd.Series) -> None:
    if len(rounded := ids[ids.str.fullmatch(_ROUNDED)]):
        table.warnings.append(
            f"{table.source}: a spreadsheet seems to have rounded the question_id "
            f"{listed(rounded, 3)}, which can join different questions. Save that column as text."
        )
    if (is_padded := ids.str.fullmatch(r"0\d+")).any():
        padded = ids[is_padded]
        bare = padded.str.replace(r"^0+(\d)", r"\1", regex=True)
        if len(twins := padded[bare.isin(ids)]):
            table.warnings.append(
                f"{table.source}: the question_id {quoted(twins.iloc[0])} is kept apart from "
                f"{quoted(bare[twins.index[0]])}. If a spreadsheet dropped its zeros, write them "
                "alike."
            )
