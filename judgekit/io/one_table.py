"""Take apart one table that holds the outputs, a column for each judge, and the labels."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np
import pandas as pd

from judgekit.cells import as_key
from judgekit.errors import InputError, quoted
from judgekit.io.pairs import as_outputs, check_both_sides
from judgekit.io.schema import Schema, plain_name
from judgekit.io.sources import TableLike, joined, stream_table
from judgekit.io.table import RawTable
from judgekit.io.texts import abridged
from judgekit.io.values import BLANKS
from judgekit.records import ONLY_METHOD

_TOTAL = r"(?:grand )?(?:total|average):?"


class Raters(NamedTuple):
    """The headers of the judges' and of the annotators' columns."""

    judges: Collection[str]
    humans: Collection[str]


@dataclass(frozen=True)
class _OneTable(Schema):
    """A table that needs only its raters' columns."""

    has_key: ClassVar[bool] = False
    needs_a_text: ClassVar[bool] = False

    def advice(self, column: str) -> str:
        return ""


def taken_apart(
    source: TableLike, outputs: Schema, raters: Raters, labelled: pd.Series
) -> dict[str, RawTable]:
    """The tables `outputs`, `verdicts` and perhaps `human`, which keep the file's row numbers.

    `labelled` holds the ids that have labels in a table of their own.
    """
    judges = {f"judge {at}": name for at, name in enumerate(dict.fromkeys(raters.judges))}
    humans = {f"human {at}": name for at, name in enumerate(dict.fromkeys(raters.humans))}
    for name in humans.values():
        if plain_name(name) in map(plain_name, judges.values()):
            raise InputError(f"The column {quoted(name)} cannot be both a judge and the labels.")
    renames = {**outputs.renames, **judges, **humans}
    schema = _OneTable("outputs", (*judges, *humans), (*outputs.columns, "split"), renames)
    if isinstance(source, pd.DataFrame):
        table = joined(as_outputs(stream_table(source, schema)))
    else:
        finder = _LabelFinder([*judges], [*humans], labelled)
        table = joined(abridged(as_outputs(stream_table(source, schema)), finder.is_labelled))
    table = _without_remarks(table, [*judges, *humans])
    if "method_a" in outputs.columns:
        check_both_sides(table)
    _name_outputs(table)

    own = table.frame.drop(columns=[*judges, *humans, "split"], errors="ignore")
    found = {"outputs": replace(table, frame=own), "verdicts": _long(table, judges, "judge")}
    if humans:
        found["human"] = _long(table, humans, "annotator")
    return found


class _LabelFinder:
    """Finds the labelled rows of each chunk, before `_name_outputs` has seen all the ids."""

    def __init__(self, judges: list[str], humans: list[str], labelled: pd.Series) -> None:
        self.raters, self.humans = judges + humans, humans
        self.ids, self.rows_so_far = labelled, 0
        self.numbers = pd.to_numeric(labelled, errors="coerce").dropna()

    def is_labelled(self, chunk: RawTable) -> np.ndarray:
        frame = chunk.frame
        if self.humans:
            return np.any([_holds_a_label(frame[name]) for name in self.humans], axis=0)
        if chunk.has_values("id"):
            ids = as_key(frame["id"])
            whole = _with_methods(frame, ids)
            return ids.isin(self.ids).to_numpy() | whole.isin(self.ids).to_numpy()
        is_output = np.ones(len(frame), dtype=bool)
        if "output" in frame and "id" not in frame:
            is_output = chunk.has_any([*self.raters, "output"])
        numbers = self.rows_so_far + np.cumsum(is_output)
        self.rows_so_far += int(is_output.sum())
        return np.isin(numbers, self.numbers)


def _with_methods(frame: pd.DataFrame, ids: pd.Series) -> pd.Series:
    """Each id after its method, or after both methods of its pair."""
    for column in ("opponent", "method"):
        if column in frame:
            ids = as_key(frame[column]) + "/" + ids.array
    return ids


def _holds_a_label(cells: pd.Series) -> pd.Series:
    """R writes NA in every row that nobody labelled. `none` and `-` may be the user's labels."""
    return ~as_key(cells).str.lower().isin(set(BLANKS) - {"none", "-"})


def _without_remarks(table: RawTable, raters: list[str]) -> RawTable:
    """Leave out rows of notes, and refuse a row of totals. Either would count as an output."""
    last = table.frame.tail(1).apply(as_key)
    for column in last if len(last) else ():
        if column != "output" and last[column].str.fullmatch(_TOTAL, case=False).all():
            is_last = np.arange(len(table.frame)) == len(table.frame) - 1
            table.refuse(is_last, column, "looks like a row of totals. Remove that row.")
    if "output" not in table.frame:
        return table
    is_output = table.has_any([*raters, "output"])
    if "id" not in table.frame and not is_output.all():
        table.warnings.append(
            f"{table.source}: rows with no output, verdict or label are left out "
            f"({np.sum(~is_output):,}), the first at {table.place(int(is_output.argmin()))}."
        )
        return table.part(is_output)
    return table


def _name_outputs(table: RawTable) -> None:
    """Give each row a method and a unique id, where the table lacks them."""
    frame = table.frame
    if not table.has_values("method"):
        frame = frame.assign(method=ONLY_METHOD)
    if table.has_values("id"):
        ids = as_key(frame["id"])
        table.refuse(ids == "", "id", "is blank. Fill it in, or leave the column out.")
        whole = _with_methods(frame, ids)
        if ids.duplicated().any() and not whole.duplicated().any():  # Then it names the question.
            frame = frame if "question_id" in frame else frame.assign(question_id=ids.array)
            ids = whole
    else:
        numbers = pd.Series(np.arange(1, len(frame) + 1)).astype("str")
        ids = numbers.str.zfill(len(str(len(frame))))
    table.frame = frame.assign(id=ids.array)
    table.headers = {name: name for name in table.frame} | table.headers


def _long(table: RawTable, columns: Mapping[str, str], rater: str) -> RawTable:
    """The ratings in these columns, as a table with a row for each rating."""
    shared = table.frame[["id"]]
    # Most files' `split` names a part of their data set.
    if "split" in table.frame and (as_key(table.frame["split"]).str.lower() == "tune").any():
        shared = table.frame[["id", "split"]]
    long = pd.concat(
        shared.assign(**{rater: table.headers[column]}, label=as_key(table.frame[column]).array)
        for column in columns
    )
    if rater == "annotator":
        long = long[long["label"] != ""]  # Nobody was asked. A judge's blank is a missing verdict.
    headers = {name: table.headers.get(name, name) for name in long}
    return RawTable(table.source, long, headers, table.row_word, named_by=rater)
