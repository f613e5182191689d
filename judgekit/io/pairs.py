"""Read a table of pairs, and join a judge's verdicts on the two orders of each pair.

A pair is read as its output a, under the usual column names, with b as its `opponent`.
"""

import ast
import json
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from judgekit.cells import as_key
from judgekit.errors import InputError, did_you_mean, listed, quoted
from judgekit.io.ratings import as_spelled
from judgekit.io.schema import PAIR_COLUMNS, plain_name
from judgekit.io.table import RawTable
from judgekit.records import ONLY_METHOD


def as_outputs(chunks: Iterable[RawTable]) -> Iterator[RawTable]:
    """The chunks of a table of outputs, with the columns of any pairs under our inner names."""
    for chunk in chunks:
        if not chunk.frame.columns.isin(list(PAIR_COLUMNS)).any():
            yield chunk
            continue
        frame = chunk.frame.rename(columns=PAIR_COLUMNS)
        headers = {PAIR_COLUMNS.get(ours, ours): theirs for ours, theirs in chunk.headers.items()}
        for name in frame.columns.intersection(["output", "opponent_output"]):
            if plain_name(headers[name]).startswith("conversation"):
                frame[name] = frame[name].astype(object).map(_decoded)
            if frame[name].dtype == object:
                frame[name] = frame[name].map(_replies)
        yield replace(chunk, frame=frame, headers=headers)


def _decoded(cell: object) -> object:
    """A conversation that a CSV file or a workbook holds as JSON, or as pandas prints it."""
    if not (isinstance(cell, str) and cell.startswith("[{")):
        return cell
    with suppress(RecursionError, ValueError):
        return json.loads(cell)
    with suppress(MemoryError, RecursionError, SyntaxError, TypeError, ValueError):
        return ast.literal_eval(cell.replace("}\n {", "}, {"))  # NumPy prints no commas.
    return cell


def _replies(cell: object) -> object:
    """Chatbot Arena gives each side as a conversation, whose output is the assistant's turns.

    >>> _replies([{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}])
    'Hello'
    """
    is_list = isinstance(cell, list | np.ndarray)
    turns = list(cell) if is_list else []  # type: ignore[call-overload]
    if turns and all(isinstance(turn, dict) and "role" in turn for turn in turns):
        return "\n\n".join(_text(x.get("content")) for x in turns if x["role"] == "assistant")
    return cell


def _text(content: object) -> str:
    """A turn's content, which may be a list of parts."""
    if isinstance(content, list | np.ndarray):
        return "\n".join(map(_text, content))
    return str((content.get("text") if isinstance(content, dict) else content) or "")


def check_both_sides(table: RawTable) -> None:
    """Refuse a table that has a column for one side only, and name the systems if it has none."""
    names = {ours: theirs for theirs, ours in PAIR_COLUMNS.items()}
    for sides in zip(list(names)[::2], list(names)[1::2], strict=True):
        present = [side for side in sides if table.has_values(side)]
        if len(present) == 1:
            (absent,) = set(sides) - set(present)
            raise InputError(
                f"{table.source} has the column {quoted(table.headers[present[0]])}, but no "
                f"{quoted(names[absent])} with values. To use one of another name, pass --column "
                f"{names[absent]}=NAME (in Python, columns=)."
            )
    if not table.has_values("method"):
        table.frame = table.frame.assign(method=ONLY_METHOD, opponent=ONLY_METHOD)
        table.headers |= {"method": "method_a", "opponent": "method_b"}


def refuse_reversed(table: RawTable, method_b: np.ndarray | str | None) -> None:
    """Refuse ratings that call a the method that their pairs have as b."""
    (table,) = as_outputs([table])
    if {"method", "opponent"} <= set(table.frame):
        first, second = (as_key(table.frame[side]).to_numpy() for side in ("method", "opponent"))
        table.refuse(
            (first == method_b) & (first != second),
            "method",
            "is the b of the pair with this id, so the rating would count for the wrong side. "
            "In such rows, exchange the two methods, and the ratings a and b.",
        )


def inverted_in_both_orders(invert: Collection[str], swapped: Mapping[str, str]) -> list[str]:
    """The judges to invert, with the columns that hold their second order."""
    judges = as_spelled(invert, swapped)
    return [*invert, *(swapped[judge] for judge in judges if judge in swapped)]


def with_both_orders(
    verdicts: pd.DataFrame, swapped: Mapping[str, str], source: str
) -> pd.DataFrame:
    """Each judge's verdicts as `a_first` and `b_first`, with their mean as its `label`.

    Args:
        verdicts: In the order of judge and pair, perhaps with `b_first` already.
        swapped: For a judge, the name under which its verdicts with b first were read.
        source: What messages call the table.
    """
    judges = list(verdicts["judge"].cat.categories)
    spelled = as_spelled(list(swapped), judges), as_spelled(list(swapped.values()), judges)
    names = [*spelled[0], *spelled[1]]
    for name in names:
        if name not in judges:
            raise InputError(
                f"{source}: --swapped names {quoted(name)}, which is no judge or column of "
                f"verdicts.{did_you_mean(name, judges)} Found {listed(judges)}."
            )
        if names.count(name) > 1:
            raise InputError(
                f"--swapped names {quoted(name)} twice. Each judge needs its own column for the "
                "order in which b came first."
            )
    judge_of = dict(zip(spelled[1], spelled[0], strict=True))
    table = verdicts.assign(judge=verdicts["judge"].astype("str"))
    is_swapped = table["judge"].isin(judge_of)
    second = table.loc[is_swapped, ["judge", "row", "label"]].rename(columns={"label": "b_first"})
    second["judge"] = second["judge"].replace(judge_of)
    first = table[~is_swapped].rename(columns={"label": "a_first", "b_first": "given"})
    table = first.merge(second, how="outer", on=["judge", "row"], sort=True)
    if "given" in table:
        table["b_first"] = table["b_first"].fillna(table.pop("given"))
    if "explanation" in table:
        table["explanation"] = table["explanation"].fillna("")
    label = table[["a_first", "b_first"]].mean(axis=1)
    return table.assign(judge=pd.Categorical(table["judge"]), label=label)
