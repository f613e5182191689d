"""Read and check the four tables of an audit."""

from collections.abc import Collection, Mapping
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from judgekit.errors import InputError, did_you_mean, listed, quoted
from judgekit.readers import values
from judgekit.readers.cells import as_text
from judgekit.readers.keys import in_key_order, output_rows
from judgekit.readers.schema import plain_name, schemas_with
from judgekit.readers.sources import TableLike, open_table
from judgekit.readers.table import RawTable
from judgekit.records import ALL, COMPRESSED, Inputs

MAX_METHODS = 100
MAX_JUDGES = 20
MAX_MODEL_TASK_PAIRS = 200
TEXT_COLUMNS = ("output", "question", "reference_answer", "context")
# Users may add words for a right answer, but what they redefine for chains does not carry over.
_ANSWER_WORDS = {**values.LABEL_WORDS, "right": 1.0, "wrong": 0.0}


def read_inputs(
    sources: Mapping[str, TableLike | None],
    *,
    methods: Mapping[str, Collection[str]],
    columns: Mapping[str, str],
    labels: Mapping[str, object],
    invert: Collection[str],
) -> Inputs:
    """Read `sources`, by table name. `methods` holds, by role, names that must be present."""
    schemas, words = schemas_with(columns), values.label_words(labels)
    raw = {
        name: open_table(source, schemas[name])
        for name, source in sources.items()
        if source is not None or name in ("outputs", "verdicts")
    }
    _check_mappings_used(columns, raw)
    outputs, length_unit = _outputs(raw["outputs"], words)
    for role, names in methods.items():
        _check_known(names, role, outputs["method"], raw["outputs"], "method")
    rows = {
        name: output_rows(table, outputs["id"], raw["outputs"].source)
        for name, table in raw.items()
        if name != "outputs"
    }
    return Inputs(
        outputs,
        _verdicts(raw["verdicts"], rows["verdicts"], words, invert),
        _human(raw["human"], rows["human"], words) if "human" in raw else None,
        _design(raw["design"], rows["design"]) if "design" in raw else None,
        length_unit,
        tuple(warning for table in raw.values() for warning in table.warnings),
    )


def _check_mappings_used(columns: Mapping[str, str], raw: Mapping[str, RawTable]) -> None:
    """A misspelt mapping of an optional column would otherwise change the audit in silence."""
    for key, theirs in columns.items():
        only, _, column = key.rpartition(".")
        tables = [table for name, table in raw.items() if only in ("", name)]
        found = [plain_name(table.headers.get(column, "")) for table in tables]
        if tables and plain_name(theirs) not in found:
            sources = " or ".join(table.source for table in tables)
            raise InputError(f"No column {quoted(theirs)} to use as {column} in {sources}.")


def _check_known(
    names: Collection[str], role: str, known: pd.Series, table: RawTable, column: str
) -> None:
    choices = list(known.cat.categories)
    for name in names:
        if name not in choices:
            raise InputError(
                f"{table.source}: no row has the {role} {quoted(name)} as its "
                f"{table.headers[column]}.{did_you_mean(name, choices)} Found {listed(choices)}."
            )


def _outputs(
    table: RawTable, words: Mapping[str, float]
) -> tuple[pd.DataFrame, Literal["tokens", "words"]]:
    if table.frame.empty:
        raise InputError(f"{table.source} has no rows.")
    parsed = {"id": table.frame["id"].array}
    for column, limit in (("method", MAX_METHODS), ("model", None), ("task", None)):
        if column == "method" or _has_values(table, column):
            parsed[column] = names = values.parse_names(table, column, limit)
            reserved = names.categories.isin([ALL, COMPRESSED])[names.codes]
            table.refuse(reserved, column, "is reserved for pooled rows. Use another name.")
    for column in ("question_id", "seed"):
        if _has_values(table, column):
            parsed[column] = values.parse_keys(table, column)
    for column in TEXT_COLUMNS:
        if column in table.frame:
            parsed[column] = as_text(table.frame[column]).array
    if "answer_correct" in table.frame:
        correct = values.parse_labels(table, "answer_correct", {**words, **_ANSWER_WORDS})
        if not np.isnan(correct).all():
            parsed["answer_correct"] = correct
    parsed["length"], unit = _lengths(table)

    outputs = pd.DataFrame(parsed, copy=False)
    scopes = list(outputs.columns.intersection(["model", "task"]))
    pairs = outputs.groupby(scopes).ngroups if scopes else 1
    if pairs > MAX_MODEL_TASK_PAIRS:
        raise InputError(
            f"{table.source}: {pairs:,} pairs of model and task, and the limit is "
            f"{MAX_MODEL_TASK_PAIRS}. An id of a single question belongs in question_id."
        )
    rank = np.asarray(pc.rank(pa.array(outputs["id"]), tiebreaker="dense")).astype(int)
    return in_key_order(table, outputs, rank, ("id",)), unit


def _has_values(table: RawTable, column: str) -> bool:
    if column not in table.frame:
        return False
    cells = table.frame[column]
    return any((as_text(part).str.strip() != "").any() for part in (cells.iloc[:1], cells))


def _lengths(table: RawTable) -> tuple[np.ndarray, Literal["tokens", "words"]]:
    if _has_values(table, "length"):
        lengths = values.parse_counts(table, "length")
        table.refuse(
            np.isnan(lengths),
            "length",
            "is blank. Fill it in every row, or leave the column out to count words.",
        )
        return lengths, "tokens"
    if not _has_values(table, "output"):
        raise InputError(
            f"{table.source}: needs a column 'output' or 'length' that has values. To use one of "
            "another name, pass --column output=NAME or --column length=NAME (in Python, columns=)."
        )
    counts = [len(text.split()) for text in as_text(table.frame["output"])]
    return np.array(counts, dtype=float), "words"


def _verdicts(
    table: RawTable, rows: np.ndarray, words: Mapping[str, float], invert: Collection[str]
) -> pd.DataFrame:
    if table.frame.empty:
        raise InputError(f"{table.source} has no rows.")
    judge = values.parse_names(table, "judge", MAX_JUDGES)
    label = values.parse_labels(table, "label", words)
    parsed = pd.DataFrame({"row": rows, "judge": judge, "label": label}, copy=False)
    if "score" in table.frame:
        parsed["score"] = values.parse_shares(table, "score")
    if "explanation" in table.frame:
        parsed["explanation"] = as_text(table.frame["explanation"]).array
    _check_known(invert, "inverted judge", parsed["judge"], table, "judge")
    key = judge.codes.astype(int) * (rows.max() + 1) + rows
    verdicts = in_key_order(table, parsed, key, ("id", "judge"))
    if invert:
        chosen = verdicts["judge"].isin(invert), verdicts.columns.intersection(["label", "score"])
        verdicts.loc[chosen] = 1 - verdicts.loc[chosen]
    return verdicts


def _human(table: RawTable, rows: np.ndarray, words: Mapping[str, float]) -> pd.DataFrame:
    parsed = pd.DataFrame(
        {
            "row": rows,
            "annotator": values.parse_names(table, "annotator"),
            "label": values.parse_labels(table, "label", words),
            "kind": values.parse_choice(table, "kind", ("human", "model")),
            "role": values.parse_choice(table, "role", ("annotator", "adjudicator")),
        }
    )
    key = parsed.groupby(["row", "annotator", "kind", "role"]).ngroup().to_numpy()
    return in_key_order(table, parsed, key, ("id", "annotator"))


def _design(table: RawTable, rows: np.ndarray) -> pd.DataFrame:
    if table.frame.empty:
        raise InputError(f"{table.source} has no rows.")
    probability = values.parse_shares(table, "probability")
    table.refuse(~(probability > 0), "probability", "must be above 0 for an output that was drawn.")
    stratum = values.parse_names(table, "stratum")
    parsed = pd.DataFrame({"row": rows, "stratum": stratum, "probability": probability})
    return in_key_order(table, parsed, rows, ("id",))
