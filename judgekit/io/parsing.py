"""Parse each kind of table, or one chunk of it, into typed columns.

The kinds are outputs, verdicts, human labels, the design, and three tables of further evidence:
perturbed runs, ranked lists and relevance labels.
"""

import ast
import json
import re
from collections.abc import Collection, Mapping
from typing import Literal

import numpy as np
import pandas as pd

from judgekit.cells import as_key, as_text, distinct_text
from judgekit.degeneracy import KINDS
from judgekit.errors import InputError, listed, quoted
from judgekit.io import values
from judgekit.io.ids import in_key_order
from judgekit.io.ratings import Cuts, as_spelled, parse_ratings
from judgekit.io.schema import PAIR_COLUMNS, plain_name
from judgekit.io.table import RawTable, holds_an_object, path_to_text
from judgekit.ratings import BINARY, Scale
from judgekit.records import ALL, COMPRESSED, MAX_METHODS, MAX_MODEL_TASK_PAIRS, TEXT_COLUMNS

# What stands in for the texts of a large table.
ABRIDGED_COLUMNS = ("text_state", "question_hash", "context_hash", "question_key")

# Users may add words for a right answer, but what they redefine for chains does not carry over.
_ANSWER_WORDS = {**values.LABEL_WORDS, "right": 1.0, "wrong": 0.0}

MAX_POSITIONS = 20
# Beyond these, a number is surely something else, such as an id.
MAX_RANK, MAX_GRADE = 10**7, 1000
_LONGEST_LITERAL = 10_000


def parse_outputs(
    table: RawTable, words: Mapping[str, float]
) -> tuple[pd.DataFrame, Literal["tokens", "words"]]:
    """The outputs' columns, and the unit of their lengths."""
    parsed = {"id": table.frame["id"].array}
    for column, limit in (("method", MAX_METHODS), ("model", None), ("task", None)):
        if column == "method" or table.has_values(column):
            parsed[column] = _group_names(table, column, limit)
    for column in ("question_id", "seed", "stratum", "first_wave"):
        if table.has_values(column):
            parsed[column] = values.parse_keys(table, column)
    for column in (*TEXT_COLUMNS, "opponent_output"):
        if column in table.frame:
            refuse_objects(table, column)
            parsed[column] = as_text(table.frame[column]).array
    if table.has_values("shown_hash"):
        parsed["shown_hash"] = as_text(table.frame["shown_hash"]).array
    for column in table.frame.columns.intersection(ABRIDGED_COLUMNS):
        parsed[column] = table.frame[column].array
    if "answer_correct" in table.frame:
        correct = values.parse_labels(table, "answer_correct", {**words, **_ANSWER_WORDS})
        if not np.isnan(correct).all():
            parsed["answer_correct"] = correct
    parsed["length"], unit = _lengths(table)
    if "opponent" in table.frame:
        parsed["opponent_length"], _ = _lengths(table, "opponent_")
        opponent = _group_names(table, "opponent", MAX_METHODS)
        methods = parsed["method"].categories.union(opponent.categories)
        parsed["method"] = parsed["method"].set_categories(methods)
        parsed["opponent"] = opponent.set_categories(methods)
    return pd.DataFrame(parsed, copy=False), unit


def _group_names(table: RawTable, column: str, limit: int | None) -> pd.Categorical:
    """Names by which results are grouped, which must differ from those of the pooled rows."""
    names = values.parse_names(table, column, limit)
    reserved = names.categories.isin([ALL, COMPRESSED])[names.codes]
    table.refuse(reserved, column, "is reserved for pooled rows. Use another name.")
    return names


def refuse_objects(table: RawTable, column: str) -> None:
    """Refuse a cell that holds an object where a text belongs, and suggest a path to its text.

    Passages and references may be lists of texts, and a reference may be an object of SQuAD's.
    """
    cells = table.frame[column]
    if cells.dtype != object or pd.api.types.infer_dtype(cells) == "string":
        return
    is_object = [holds_an_object(cell, or_a_list=column.endswith("output")) for cell in cells]
    for at in np.flatnonzero(is_object):
        cell = cells.iloc[at]
        if column == "reference_answer" and {"answer_start", "aliases"} & set(map(str, cell)):
            continue
        path = table.headers[column] + path_to_text(cell)
        path = path.replace(".0.", ".*.", 1) if column == "context" else path
        remedy = f"Name the text in it, as in --column {column}={path}"
        cause = f"is an object or a list, and no text. {remedy}"
        table.refuse(np.arange(len(cells)) == at, column, f"{cause} (in Python, columns=).")


def _lengths(table: RawTable, side: str = "") -> tuple[np.ndarray, Literal["tokens", "words"]]:
    """The column `length`, which is in tokens, or else the words of each output.

    `side` begins the names of the columns of a pair's second output.
    """
    length, output, words = (side + name for name in ("length", "output", "words"))
    if table.has_values(length):
        lengths = values.parse_counts(table, length)
        cause = "is blank. Fill it in every row, or leave the column out to count words."
        table.refuse(np.isnan(lengths), length, cause)
        return lengths, "tokens"
    if output not in table.frame:
        raise InputError(
            f"{table.source}: needs a column 'output', or a 'length' with values. To use one of "
            "another name, pass --column output=NAME or --column length=NAME (in Python, columns=)."
        )
    if words in table.frame:  # Counted before the texts were abridged.
        return table.frame[words].fillna(0).to_numpy(), "words"
    return word_counts(as_text(table.frame[output])), "words"


def word_counts(texts: pd.Series) -> np.ndarray:
    return np.array([_words_in(text) for text in texts], dtype=float)


def _words_in(text: str) -> int:
    if len(text) < 10**6:
        return len(text.split())
    return sum(1 for _ in re.finditer(r"\S+", text))  # A list of them would be 12 times as large.


def parse_measures(table: RawTable) -> pd.DataFrame:
    """The outputs' optional measures. No rate needs them, so a bad one only gives a warning."""
    parsers = {
        "answer_f1": values.parse_shares,
        "cache_bytes": values.parse_counts,
        "grader": values.parse_keys,
        "answer_rule": values.parse_keys,
        "decoding": _parse_decoding,
    }
    parsed = pd.DataFrame(index=pd.RangeIndex(len(table.frame)))
    for column, parse in parsers.items():
        if table.has_values(column):
            try:
                parsed[column] = parse(table, column)
            except InputError as error:
                table.warnings.append(f"{error} That column is not used.")
    return parsed.dropna(axis=1, how="all")


def _parse_decoding(table: RawTable, column: str) -> pd.Categorical:
    codes, texts = distinct_text(table.frame[column])
    return pd.Categorical([_as_object(text) for text in texts]).take(codes)


def _as_object(text: str) -> str | None:
    """JSON with sorted keys. pandas writes a dict as Python does, and people write a word.

    >>> _as_object("{'top_p': 1, 'sample': False}"), _as_object("greedy")
    ('{"sample": false, "top_p": 1}', '{"decoding": "greedy"}')
    """
    if text.lower() in values.BLANKS:
        return None
    parsers = (json.loads, ast.literal_eval) if len(text) <= _LONGEST_LITERAL else (json.loads,)
    for parse in parsers:
        try:
            if isinstance(found := parse(text), dict):
                given = {str(key): value for key, value in found.items() if value is not None}
                return json.dumps(given, sort_keys=True) if given else None
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    return json.dumps({"decoding": text})


def given_kinds(table: RawTable) -> pd.Categorical | None:
    """The column `degenerate`, unless it is a column of the user's that means something else."""
    if "degenerate" not in table.frame:
        return None
    words = as_key(table.frame["degenerate"]).str.lower()
    if not words.isin([*KINDS, *values.BLANKS]).all():
        return None
    return pd.Categorical(words.where(words.isin(KINDS)), KINDS)


def parse_verdicts(
    table: RawTable,
    words: Mapping[str, float],
    scale: Scale,
    invert: Collection[str] = (),
    cuts: Cuts = None,
) -> pd.DataFrame:
    """Judges' ratings, with any `explanation`, and whether the output was `in_prompt`."""
    parsed = parse_ratings(table, "judge", scale, words, invert, cuts)
    if table.has_values("swapped"):
        second = values.parse_labels(table, "swapped", words, scale)
        is_inverted = parsed["judge"].isin(as_spelled(invert, parsed["judge"].cat.categories))
        parsed["b_first"] = np.where(is_inverted, 1 - second, second)
    if "explanation" in table.frame:
        parsed["explanation"] = as_text(table.frame["explanation"]).array
    if table.has_values("in_prompt"):
        parsed["in_prompt"] = values.parse_labels(table, "in_prompt", {})
    return parsed


def parse_human(table: RawTable, words: Mapping[str, float], scale: Scale = BINARY) -> pd.DataFrame:
    """People's ratings, with each one's `kind` and `role`, and whether it `is_tune`."""
    return parse_ratings(table, "annotator", scale, words).assign(
        kind=values.parse_choice(table, "kind", ("human", "model")),
        role=values.parse_choice(table, "role", ("annotator", "adjudicator", "recheck")),
        is_tune=_is_tune(table),
    )


def _is_tune(table: RawTable) -> np.ndarray:
    """Whether each label is for tuning. A `split` that names a part of a data set means test."""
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
    """Each drawn output's stratum, its probability of being drawn, and its text's copies."""
    probability = values.parse_shares(table, "probability")
    table.refuse(~(probability > 0), "probability", "must be above 0 for an output that was drawn.")
    strata = values.parse_names(table, "stratum")
    copies = np.ones(len(probability))
    if "copies" in table.frame:
        copies = np.nan_to_num(values.parse_counts(table, "copies"), nan=1)
        table.refuse(copies < 1, "copies", "must be 1 or more.")
    design = pd.DataFrame({"stratum": strata, "probability": probability, "copies": copies})
    if "wave" in table.frame:
        design["wave"] = as_key(table.frame["wave"]).replace("", None).array
    return design


def parse_evidence(name: str, table: RawTable) -> pd.DataFrame:
    """The whole table `perturbed`, `retrieval` or `relevance`, in the order of its keys."""
    if table.frame.empty:
        raise InputError(f"{table.source} has no rows.")
    return {"perturbed": _perturbed, "retrieval": _retrieval, "relevance": _relevance}[name](table)


def _perturbed(table: RawTable) -> pd.DataFrame:
    """Runs whose trace claimed a wrong answer, and whether each adopted it."""
    parsed = _named(table, "method", "position", "question_id", "model", "task")
    parsed["id"] = table.frame["id"].array
    cause = "is not 1 or 0, yes or no, true or false, or a blank."
    for column in ("unchanged", "adopted"):
        parsed[column] = values.parse_labels(table, column, {}, cause=cause)
    if table.has_values("seed"):
        parsed["seed"] = values.parse_keys(table, "seed")
    for column in table.frame.columns.intersection(["injected_answer", "final_answer", "output"]):
        parsed[column] = as_text(table.frame[column]).array
    return _unique(table, parsed, "id")


def _retrieval(table: RawTable) -> pd.DataFrame:
    """A row for each passage in each method's ranked list for a question."""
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
    """A row for each passage's grade of relevance to a question."""
    parsed = _named(table, "task", "question_id", "passage_id")
    keys = list(parsed.columns)
    words = {"true": "1", "yes": "1", "relevant": "1", "false": "0", "no": "0", "irrelevant": "0"}
    text = as_text(table.frame["relevance"])
    table.frame["relevance"] = text.str.strip().str.lower().map(words).fillna(text)
    parsed["relevance"] = grade = values.parse_counts(table, "relevance")
    cause = f"is not a grade from 0 (irrelevant) to {MAX_GRADE:,}."
    table.refuse(~(grade <= MAX_GRADE), "relevance", cause)
    return _unique(table, parsed, *keys)


def _named(table: RawTable, *columns: str) -> pd.DataFrame:
    """These columns of ids and names. An optional one without values is left out."""
    limits = {"method": MAX_METHODS, "position": MAX_POSITIONS}
    parsed = {}
    for column in columns:
        if column.endswith("_id"):
            parsed[column] = values.parse_keys(table, column)
            table.refuse(parsed[column].isna(), column, "is blank.")
        elif column in limits or table.has_values(column):
            parsed[column] = _group_names(table, column, limits.get(column, MAX_MODEL_TASK_PAIRS))
    return pd.DataFrame(parsed)


def _unique(table: RawTable, parsed: pd.DataFrame, *keys: str) -> pd.DataFrame:
    return in_key_order(table, parsed, parsed.groupby(list(keys)).ngroup().to_numpy(), keys)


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
        ours = PAIR_COLUMNS.get(column, column)
        found = [plain_name(x.headers.get(ours, x.headers.get(column, ""))) for x in tables]
        if tables and plain_name(theirs) not in found:
            sources = " or ".join(table.source for table in tables)
            raise InputError(f"No column {quoted(theirs)} to use as {column} in {sources}.")
