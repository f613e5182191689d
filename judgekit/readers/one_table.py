"""Take apart one table that holds the outputs, a column for each judge, and the labels."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np
import pandas as pd

from judgekit.errors import InputError, quoted
from judgekit.readers.cells import as_key
from judgekit.readers.parsing import has_values
from judgekit.readers.schema import Schema, plain_name
from judgekit.readers.sources import TableLike, open_table
from judgekit.readers.table import RawTable

ONLY_METHOD = "outputs"
_TOTAL = r"(?:grand )?(?:total|average):?"


class Raters(NamedTuple):
    """The names of their columns."""

    judges: Collection[str]
    humans: Collection[str]


@dataclass(frozen=True)
class _OneTable(Schema):
    has_key: ClassVar[bool] = False
    needs_a_text: ClassVar[bool] = False

    def advice(self, column: str) -> str:
        return ""


def taken_apart(source: TableLike, outputs: Schema, raters: Raters) -> dict[str, RawTable]:
    """The tables `outputs`, `verdicts` and perhaps `human`, which keep the file's row numbers."""
    judges = {f"judge {at}": name for at, name in enumerate(dict.fromkeys(raters.judges))}
    humans = {f"human {at}": name for at, name in enumerate(dict.fromkeys(raters.humans))}
    for name in humans.values():
        if plain_name(name) in map(plain_name, judges.values()):
            raise InputError(f"The column {quoted(name)} cannot be both a judge and the labels.")
    renames = {**outputs.renames, **judges, **humans}
    schema = _OneTable("outputs", (*judges, *humans), (*outputs.columns, "split"), renames)
    table = open_table(source, schema)
    table = table.part(np.any([as_key(table.frame[name]) != "" for name in table.frame], axis=0))
    table = _without_remarks(table, [*judges, *humans])
    _name_outputs(table)

    own = table.frame.drop(columns=[*judges, *humans, "split"], errors="ignore")
    found = {"outputs": replace(table, frame=own), "verdicts": _long(table, judges, "judge")}
    if humans:
        found["human"] = _long(table, humans, "annotator")
    return found


def _without_remarks(table: RawTable, raters: list[str]) -> RawTable:
    """With no ids to go by, a note or a row of totals would count as an output."""
    last = table.frame.tail(1).apply(as_key)
    for column in last if len(last) else ():
        if column != "output" and last[column].str.fullmatch(_TOTAL, case=False).all():
            is_last = np.arange(len(table.frame)) == len(table.frame) - 1
            table.refuse(is_last, column, "looks like a row of totals. Remove that row.")
    if "output" not in table.frame:
        return table
    is_output = np.any([as_key(table.frame[x]) != "" for x in (*raters, "output")], axis=0)
    if "id" not in table.frame and not is_output.all():
        table.warnings.append(
            f"{table.source}: rows with no output, verdict or label are left out "
            f"({np.sum(~is_output):,}), the first at {table.place(int(is_output.argmin()))}."
        )
        return table.part(is_output)
    return table


def _name_outputs(table: RawTable) -> None:
    frame = table.frame
    if not has_values(table, "method"):
        frame = frame.assign(method=ONLY_METHOD)
    if has_values(table, "id"):
        ids = as_key(frame["id"])
        table.refuse(ids == "", "id", "is blank. Fill it in, or leave the column out.")
        whole = as_key(frame["method"]) + "/" + ids.array
        if ids.duplicated().any() and not whole.duplicated().any():  # Then it names the question.
            frame = frame if "question_id" in frame else frame.assign(question_id=ids.array)
            ids = whole
    else:
        numbers = pd.Series(np.arange(1, len(frame) + 1)).astype("str")
        ids = numbers.str.zfill(len(str(len(frame))))
    table.frame = frame.assign(id=ids.array)
    table.headers = {name: name for name in table.frame} | table.headers


def _long(table: RawTable, columns: Mapping[str, str], rater: str) -> RawTable:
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
