"""Parse perturbed runs, ranked lists and relevance labels."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from judgekit.cells import as_text
from judgekit.errors import InputError
from judgekit.io import parsing, values
from judgekit.io.keys import in_key_order
from judgekit.io.table import RawTable
from judgekit.records import ALL, COMPRESSED, MAX_METHODS, MAX_MODEL_TASK_PAIRS

MAX_POSITIONS = 20
# Beyond these, a number is surely something else, such as an id.
MAX_RANK, MAX_GRADE = 10**7, 1000


def _perturbed(table: RawTable) -> pd.DataFrame:
    parsed = _named(table, "method", "position", "question_id", "model", "task")
    parsed["id"] = table.frame["id"].array
    cause = "is not 1 or 0, yes or no, true or false, or a blank."
    for column in ("unchanged", "adopted"):
        parsed[column] = values.parse_labels(table, column, values.LABEL_WORDS, cause)
    if parsing.has_values(table, "seed"):
        parsed["seed"] = values.parse_keys(table, "seed")
    for column in table.frame.columns.intersection(["injected_answer", "final_answer", "output"]):
        parsed[column] = as_text(table.frame[column]).array
    return _unique(table, parsed, "id")


def _retrieval(table: RawTable) -> pd.DataFrame:
    parsed = _named(table, "method", "task", "question_id", "passage_id")
    parsed["rank"] = rank = values.parse_counts(table, "rank")
    is_rank = (rank == np.floor(rank)) & (rank <= MAX_RANK)
    table.refuse(~is_rank, "rank", "is not a place in the list, such as 1 for the first.")
    one_list = list(parsed.columns.intersection(["method", "task", "question_id"]))
    is_tied = parsed.duplicated([*one_list, "rank"]) & ~parsed.duplicated([*one_list, "passage_id"])
    cause = "is also that of another passage for this method and question. Give each its own."
    table.refuse(is_tied, "rank", cause)
    return _unique(table, parsed, *one_list, "passage_id")


def _relevance(table: RawTable) -> pd.DataFrame:
    parsed = _named(table, "task", "question_id", "passage_id")
    keys = list(parsed.columns)
    words = {"true": "1", "yes": "1", "relevant": "1", "false": "0", "no": "0", "irrelevant": "0"}
    text = as_text(table.frame["relevance"])
    table.frame["relevance"] = text.str.strip().str.lower().map(words).fillna(text)
    parsed["relevance"] = grade = values.parse_counts(table, "relevance")
    cause = f"is not a grade from 0 (irrelevant) to {MAX_GRADE:,}."
    table.refuse(~(grade <= MAX_GRADE), "relevance", cause)
    return _unique(table, parsed, *keys)


_PARSERS: dict[str, Callable[[RawTable], pd.DataFrame]] = {
    "perturbed": _perturbed,
    "retrieval": _retrieval,
    "relevance": _relevance,
}


def parse_evidence(name: str, table: RawTable) -> pd.DataFrame:
    """The whole table `perturbed`, `retrieval` or `relevance`, in the order of its keys."""
    if table.frame.empty:
        raise InputError(f"{table.source} has no rows.")
    return _PARSERS[name](table)


def _named(table: RawTable, *columns: str) -> pd.DataFrame:
    limits = {"method": MAX_METHODS, "position": MAX_POSITIONS}
    parsed = {}
    for column in columns:
        if column.endswith("_id"):
            parsed[column] = values.parse_keys(table, column)
            table.refuse(parsed[column].isna(), column, "is blank.")
        elif column in limits or parsing.has_values(table, column):
            limit = limits.get(column, MAX_MODEL_TASK_PAIRS)
            parsed[column] = names = values.parse_names(table, column, limit)
            reserved = names.isin([ALL, COMPRESSED])
            table.refuse(reserved, column, "is reserved for pooled rows. Use another name.")
    return pd.DataFrame(parsed)


def _unique(table: RawTable, parsed: pd.DataFrame, *keys: str) -> pd.DataFrame:
    return in_key_order(table, parsed, parsed.groupby(list(keys)).ngroup().to_numpy(), keys)
