"""Mend the ids by which rows are linked, and check that the rows are unique.

pandas, R and spreadsheets change ids: 7 becomes 7.0, and a blank becomes NA. A study stores ids as
they came. They are mended for each audit, where the whole column can be seen.
"""

import re
from dataclasses import replace
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from judgekit.cells import as_key, as_text, distinct_text
from judgekit.errors import InputError, listed, quoted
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
    """The whole number that a program wrote as a float. Any other text stays as it is.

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
    """The distinct ids with 7.0 as 7, unless that would join ids that are meant to differ."""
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
    """The distinct ids with a blank for each mark, such as NA, that means a missing value."""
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
    """The question of each of these rows, or NaN where it is blank."""
    texts = as_key(table.frame.get("question_key", table.frame["question"])[rows])
    return texts.where(texts != "")


def _warn_of_lost_digits(table: RawTable, ids: pd.Series) -> None:
    """Warn of ids that a spreadsheet rounded or stripped of zeros, which cannot be mended."""
    if len(rounded := ids[ids.str.fullmatch(_ROUNDED)]):
        table.warnings.append(
            f"{table.source}: a spreadsheet seems to have rounded the question_id "
            f"{listed(rounded, 3)}, which can join different questions. Save that column as text."
        )
    if (is_padded := ids.str.fullmatch(r"0\d+")).any():
        padded = ids[is_padded]
        bare = padded.str.replace(r"^0+(\d)", r"\1", regex=True)
        if len(alike := padded[bare.isin(ids)]):
            table.warnings.append(
                f"{table.source}: the question_id {quoted(alike.iloc[0])} is kept apart from "
                f"{quoted(bare[alike.index[0]])}. If a spreadsheet dropped its zeros, write them "
                "alike."
            )


def output_rows(table: RawTable, ids: pd.Series, outputs_source: str) -> np.ndarray:
    """The position among the outputs of each row's id."""
    rows = _positions(pa.array(table.frame["id"]), pa.array(ids))
    if (rows < 0).any():
        hint = _near_miss(table.frame["id"].iloc[np.argmax(rows < 0)], ids)
        table.refuse(rows < 0, "id", f"is not among the outputs ({outputs_source}).{hint}")
    return rows


def _positions(wanted: pa.Array, known: pa.Array) -> np.ndarray:
    """The position in `known` of each wanted id, or -1."""
    # Verdicts mostly list the outputs in one order for every judge. Comparing beats hashing.
    first, *others = (wanted.slice(at, len(known)) for at in range(0, len(wanted) or 1, len(known)))
    if others and all(part.equals(first) for part in others):
        return np.tile(_positions(first, known), 1 + len(others))
    candidates = np.arange(len(known))
    if len(wanted) < len(known) / 2:  # Hashing the smaller side is many times quicker.
        candidates = np.flatnonzero(pc.is_in(known, value_set=wanted))
        known = known.take(candidates)
    return np.append(candidates, -1)[pc.index_in(wanted, value_set=known).fill_null(-1)]


def _near_miss(unknown: str, ids: pd.Series) -> str:
    """A hint, if a known id differs from this one only as a spreadsheet would change it."""

    def bare(texts: pd.Series) -> pd.Series:
        return texts.str.lower().str.lstrip("0").str.removesuffix(".0")

    alike = ids[bare(ids) == bare(pd.Series([unknown])).iloc[0]]
    if alike.empty:
        return ""
    return f" They have {quoted(alike.iloc[0])}: did a spreadsheet change it?"


def in_key_order(
    table: RawTable, parsed: pd.DataFrame, key: np.ndarray, named_by: tuple[str, ...]
) -> pd.DataFrame:
    """Sort by `key`, keep one of each set of equal rows, and refuse those that conflict.

    The order is why a result does not depend, even in its last digit, on the order of rows.
    """
    order = _sorting_order(key)
    repeats = np.flatnonzero(np.diff(key[order]) == 0)
    if len(repeats):
        earlier, later = order[repeats], order[repeats + 1]
        for column in parsed.columns.intersection(list(table.headers)):
            one, other = parsed[column].array[earlier], parsed[column].array[later]
            conflicts = np.flatnonzero((one != other) & ~(pd.isna(one) & pd.isna(other)))
            if len(conflicts):
                _refuse_conflict(
                    table, [earlier[conflicts[0]], later[conflicts[0]]], column, named_by
                )
        table.warnings.append(
            f"{table.source}: {len(repeats):,} repeated rows (the first at "
            f"{table.place(later.min())}) were counted once."
        )
        order = np.delete(order, repeats + 1)
    return parsed.take(order).reset_index(drop=True)


def _sorting_order(key: np.ndarray) -> np.ndarray:
    """A stable argsort. Keys are mostly unique and dense, and then no sorting is needed."""
    if len(key) and key.max() < 4 * len(key):
        slots = np.full(key.max() + 1, -1)
        slots[key] = np.arange(len(key))
        order = slots[slots >= 0]
        if len(order) == len(key):
            return order
    return np.argsort(key, kind="stable")


def _refuse_conflict(
    table: RawTable, pair: list[int], column: str, named_by: tuple[str, ...]
) -> None:
    """Raise an error for two rows that have one key and differ in this column."""
    rows = table.frame.iloc[pair].apply(as_text)
    subject = ", ".join(f"{name} {quoted(rows[name].iloc[0])}" for name in named_by)
    raise InputError(
        f"{table.source}, {table.place(pair[1])}: {subject} is also at {table.place(pair[0])}, "
        f"where its {table.headers[column]} is {quoted(rows[column].iloc[0])} and not "
        f"{quoted(rows[column].iloc[1])}. Keep one of the two."
    )
