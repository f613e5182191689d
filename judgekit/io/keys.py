"""Check that rows are unique, and that their ids are the outputs' own."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from judgekit.cells import as_text
from judgekit.errors import InputError, quoted
from judgekit.io.table import RawTable


def output_rows(table: RawTable, ids: pd.Series, outputs_source: str) -> np.ndarray:
    """The position among the outputs of each row's id."""
    rows = _positions(pa.array(table.frame["id"]), pa.array(ids))
    if (rows < 0).any():
        hint = _near_miss(table.frame["id"].iloc[np.argmax(rows < 0)], ids)
        table.refuse(rows < 0, "id", f"is not among the outputs ({outputs_source}).{hint}")
    return rows


def _positions(wanted: pa.Array, known: pa.Array) -> np.ndarray:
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
                _refuse(table, [earlier[conflicts[0]], later[conflicts[0]]], column, named_by)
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


def _refuse(table: RawTable, pair: list[int], column: str, named_by: tuple[str, ...]) -> None:
    rows = table.frame.iloc[pair].apply(as_text)
    subject = ", ".join(f"{name} {quoted(rows[name].iloc[0])}" for name in named_by)
    raise InputError(
        f"{table.source}, {table.place(pair[1])}: {subject} is also at {table.place(pair[0])}, "
        f"where its {table.headers[column]} is {quoted(rows[column].iloc[0])} and not "
        f"{quoted(rows[column].iloc[1])}. Keep one of the two."
    )
