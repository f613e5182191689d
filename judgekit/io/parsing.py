"""Parse each kind of table, or one chunk of it, into typed columns."""

import re
from collections.abc import Collection, Mapping
from typing import Literal

import numpy as np
import pandas as pd

from judgekit.cells import as_key, as_text
from judgekit.errors import InputError, listed, quoted
from judgekit.io import values
from judgekit.io.nested import holds_an_object, path_to_text
from judgekit.io.ratings import check_guessed_raters, parse_ratings
from judgekit.io.schema import plain_name
from judgekit.io.table import RawTable
from judgekit.records import ALL, COMPRESSED, MAX_METHODS, TEXT_COLUMNS

# What stands in for the texts of a large table.
ABRIDGED_COLUMNS = ("text_state", "question_hash", "context_hash", "question_key")

# Users may add words for a right answer, but what they redefine for chains does not carry over.
_ANSWER_WORDS = {**values.LABEL_WORDS, "right": 1.0, "wrong": 0.0}


def parse_outputs(
    table: RawTable, words: Mapping[str, float]
) -> tuple[pd.DataFrame, Literal["tokens", "words"]]:
    parsed = {"id": table.frame["id"].array}
    for column, limit in (("method", MAX_METHODS), ("model", None), ("task", None)):
        if column == "method" or has_values(table, column):
            parsed[column] = names = values.parse_names(table, column, limit)
            reserved = names.categories.isin([ALL, COMPRESSED])[names.codes]
            table.refuse(reserved, column, "is reserved for pooled rows. Use another name.")
    for column in ("question_id", "seed", "stratum", "first_wave"):
        if has_values(table, column):
            parsed[column] = values.parse_keys(table, column)
    for column in TEXT_COLUMNS:
        if column in table.frame:
            refuse_objects(table, column)
            parsed[column] = as_text(table.frame[column]).array
    if has_values(table, "shown_hash"):
        parsed["shown_hash"] = as_text(table.frame["shown_hash"]).array
    for column in table.frame.columns.intersection(ABRIDGED_COLUMNS):
        parsed[column] = table.frame[column].array
    if "answer_correct" in table.frame:
        correct = values.parse_labels(table, "answer_correct", {**words, **_ANSWER_WORDS})
        if not np.isnan(correct).all():
            parsed["answer_correct"] = correct
    parsed["length"], unit = _lengths(table)

    return pd.DataFrame(parsed, copy=False), unit


def refuse_objects(table: RawTable, column: str) -> None:
    """Passages and references may be lists of texts, and a reference an object of SQuAD's."""
    cells = table.frame[column]
    if cells.dtype != object or pd.api.types.infer_dtype(cells) == "string":
        return
    is_object = [holds_an_object(cell, or_a_list=column == "output") for cell in cells]
    for at in np.flatnonzero(is_object):
        cell = cells.iloc[at]
        if column == "reference_answer" and {"answer_start", "aliases"} & set(map(str, cell)):
            continue
        path = table.headers[column] + path_to_text(cell)
        path = path.replace(".0.", ".*.", 1) if column == "context" else path
        remedy = f"Name the text in it, as in --column {column}={path}"
        cause = f"is an object or a list, and no text. {remedy}"
        table.refuse(np.arange(len(cells)) == at, column, f"{cause} (in Python, columns=).")


def has_values(table: RawTable, column: str) -> bool:
    if column not in table.frame:
        return False
    cells = table.frame[column]
    return any((as_text(part).str.strip() != "").any() for part in (cells.iloc[:1], cells))


def _lengths(table: RawTable) -> tuple[np.ndarray, Literal["tokens", "words"]]:
    if has_values(table, "length"):
        lengths = values.parse_counts(table, "length")
        cause = "is blank. Fill it in every row, or leave the column out to count words."
        table.refuse(np.isnan(lengths), "length", cause)
        return lengths, "tokens"
    if "output" not in table.frame:
        raise InputError(
            f"{table.source}: needs a column 'output', or a 'length' with values. To use one of "
            "another name, pass --column output=NAME or --column length=NAME (in Python, columns=)."
        )
    if "words" in table.frame:  # Counted before the texts were abridged.
        return table.frame["words"].fillna(0).to_numpy(), "words"
    return word_counts(as_text(table.frame["output"])), "words"


def word_counts(texts: pd.Series) -> np.ndarray:
    return np.array([_words_in(text) for text in texts], dtype=float)


def _words_in(text: str) -> int:
    if len(text) < 10**6:
        return len(text.split())
    return sum(1 for _ in re.finditer(r"\S+", text))  # A list of them would be 12 times as large.


def parse_human(table: RawTable, words: Mapping[str, float]) -> pd.DataFrame:
    annotators = values.parse_names(table, "annotator")
    labels = parse_ratings(table, annotators, words)
    check_guessed_raters(table, annotators, labels)
    return pd.DataFrame(
        {
            "annotator": annotators,
            "label": labels,
            "kind": values.parse_choice(table, "kind", ("human", "model")),
            "role": values.parse_choice(table, "role", ("annotator", "adjudicator", "recheck")),
            "is_tune": _is_tune(table),
        }
    )


def _is_tune(table: RawTable) -> np.ndarray:
    """Files also have a `split` that names a part of their data set, which must do no harm."""
    if "split" not in table.frame:
        return np.zeros(len(table.frame), dtype=bool)
    words = as_key(table.frame["split"]).str.lower()
    if len(others := words[~words.isin(["tune", "test", *values.BLANKS])].unique()):
        table.warnings.append(
            f"{table.source}: {table.headers['split']} has {listed(others, 3)}, which counts as "
            "test. Write tune for the labels on which a judge was tuned."
        )
    return (words == "tune").to_numpy()


def parse_design(table: RawTable) -> pd.DataFrame:
    probability = values.parse_shares(table, "probability")
    table.refuse(~(probability > 0), "probability", "must be above 0 for an output that was drawn.")
    strata = values.parse_names(table, "stratum")
    copies = np.ones(len(probability))
    if "copies" in table.frame:
        copies = np.nan_to_num(values.parse_counts(table, "copies"), nan=1)
        table.refuse(copies < 1, "copies", "must be 1 or more.")
    return pd.DataFrame({"stratum": strata, "probability": probability, "copies": copies})


def unused_mappings(columns: Mapping[str, str], tables: Collection[str]) -> list[str]:
    """A warning for each mapping that is meant for a table which is not being read."""
    return [
        f"--column {key}={theirs} has no effect: no {only} table is being read."
        for key, theirs in columns.items()
        if (only := key.rpartition(".")[0]) not in ("", *tables)
    ]


def check_mappings_used(columns: Mapping[str, str], raw: Mapping[str, RawTable]) -> None:
    """A misspelt mapping of an optional column would otherwise change the audit in silence."""
    for key, theirs in columns.items():
        only, _, column = key.rpartition(".")
        tables = [table for name, table in raw.items() if only in ("", name)]
        found = [plain_name(table.headers.get(column, "")) for table in tables]
        if tables and plain_name(theirs) not in found:
            sources = " or ".join(table.source for table in tables)
            raise InputError(f"No column {quoted(theirs)} to use as {column} in {sources}.")
