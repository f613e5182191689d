"""Read and check the tables of an audit."""

import shlex
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from judgekit.cells import as_text
from judgekit.errors import InputError, did_you_mean, listed, quoted
from judgekit.io import parsing, values
from judgekit.io.abridging import abridged
from judgekit.io.degenerate import given_kinds
from judgekit.io.evidence import parse_evidence
from judgekit.io.keys import in_key_order, output_rows
from judgekit.io.measures import parse_measures
from judgekit.io.one_table import ONLY_METHOD, Raters, taken_apart
from judgekit.io.question_ids import mend_ids
from judgekit.io.schema import Schema, schemas_with
from judgekit.io.sources import TableLike, joined, open_table, stream_table
from judgekit.io.table import RawTable
from judgekit.io.twins import with_text_codes
from judgekit.io.verdicts import Cuts, as_spelled, cut_warnings, parse_verdicts
from judgekit.records import EVIDENCE_TABLES, MAX_MODEL_TASK_PAIRS, Inputs

_NO_VERDICTS = pd.DataFrame(
    {"judge": pd.Categorical([]), "label": [], "row": np.zeros(0, dtype=int)}
)


def read_inputs(
    sources: Mapping[str, TableLike | None],
    *,
    methods: Mapping[str, Collection[str]],
    columns: Mapping[str, str],
    labels: Mapping[str, object],
    invert: Collection[str],
    cuts: Cuts = None,
    raters: Raters | None = None,
) -> Inputs:
    """Read `sources`, by table name. `methods` holds, by role, names that must be present.

    `raters` are columns of the verdicts' and the labels' tables. Where no such table is given,
    they are columns of the outputs' table.
    """
    if sources["outputs"] is None:
        raise InputError("outputs must be a DataFrame or a path, not None.")
    raters = raters or Raters((), ())
    schemas = schemas_with(columns, verdicts=raters.judges, human=raters.humans)
    words = values.label_words(labels)
    given = {name: one for name, one in sources.items() if one is not None}
    is_one_table = bool(raters.judges) and "verdicts" not in given
    raw = _opened(given, schemas, raters if is_one_table else None)
    parsing.check_mappings_used(columns, raw)
    lacks_length = is_one_table and _give_equal_lengths(raw["outputs"])
    for name, table in raw.items():
        mend_ids(table, needs_question=name in EVIDENCE_TABLES)
    outputs, length_unit = _outputs(raw["outputs"], words, methods)
    linked = [name for name in raw if name not in ("outputs", *EVIDENCE_TABLES)]
    rows = {name: output_rows(raw[name], outputs["id"], raw["outputs"].source) for name in linked}
    evidence = {name: parse_evidence(name, raw[name]) for name in EVIDENCE_TABLES if name in raw}
    verdicts = _NO_VERDICTS
    if "verdicts" in raw:
        verdicts = _verdicts(raw["verdicts"], rows["verdicts"], words, invert, cuts)
    human = _human(raw["human"], rows["human"], words) if "human" in raw else None
    design = _design(raw["design"], rows["design"]) if "design" in raw else None
    warnings = (
        *(warning for table in raw.values() for warning in table.warnings),
        *parsing.unused_mappings(columns, raw),
        *cut_warnings(verdicts, cuts),
        *values.unused_labels(labels, set().union(*(one.label_words for one in raw.values()))),
    )
    inputs = Inputs(outputs, verdicts, human, design, length_unit, warnings, **evidence)
    return replace(inputs, length_unit="none") if lacks_length else inputs


def _give_equal_lengths(table: RawTable) -> bool:
    """If the table has neither texts nor lengths, which all but the claims on length can spare."""
    if parsing.has_values(table, "output") or parsing.has_values(table, "length"):
        return False
    table.frame, table.headers["length"] = table.frame.assign(length=1), "length"
    return True


def _opened(
    sources: Mapping[str, TableLike], schemas: Mapping[str, Schema], among_outputs: Raters | None
) -> dict[str, RawTable]:
    """The labels are read first, because they decide which texts of a large file are kept."""
    human = open_table(sources["human"], schemas["human"]) if "human" in sources else None
    labelled = human.frame["id"] if human else pd.Series([], dtype=str)
    tables = {}
    for name, source in sources.items():
        if human and name == "human":
            tables[name] = human
        elif among_outputs and name == "outputs":
            raters = among_outputs._replace(humans=()) if human else among_outputs
            tables |= taken_apart(source, schemas[name], raters, labelled)
        elif name in ("outputs", "verdicts") and not isinstance(source, pd.DataFrame):
            chunks = stream_table(source, schemas[name])
            tables[name] = joined(abridged(chunks, lambda chunk: chunk.frame["id"].isin(labelled)))
        else:
            tables[name] = open_table(source, schemas[name])
    return tables


def methods_left_out(inputs: Inputs) -> list[str]:
    """A warning if a draw, which is among the right answers, cannot reach some methods."""
    if "answer_correct" not in inputs.outputs:
        return []
    is_right = inputs.outputs["answer_correct"] == 1
    has_one = is_right.groupby(inputs.outputs["method"], observed=True).any()
    return no_right_answers(list(has_one.index[~has_one])) if has_one.any() else []


def no_right_answers(methods: Collection[str]) -> list[str]:
    if not methods:
        return []
    return [
        f"No output of {listed(methods)} is graded right, and only right answers are drawn and "
        "audited. To audit all outputs, leave out answer_correct, and import every file of "
        "outputs with --grader none --replace."
    ]


def _check_methods(
    methods: Mapping[str, Collection[str]], outputs: pd.DataFrame, table: RawTable
) -> None:
    """The systems to compare are often in a column `model`, which to us only groups methods."""
    present = set(outputs["method"].cat.categories)
    for role, names in methods.items():
        for name in set(names) - present:
            for column in outputs.columns.intersection(["model", "task"]):
                if name in outputs[column].cat.categories:
                    header = table.headers[column]
                    raise InputError(
                        f"{table.source}: the {role} {quoted(name)} is in the column "
                        f"{quoted(header)}, and is no method. To compare the values of that "
                        f"column, read the file with --column method={shlex.quote(header)} (in "
                        f"Python, columns={{'method': {header!r}}})."
                    )
            if present == {ONLY_METHOD}:
                raise InputError(
                    f"{table.source} has no column 'method' in which to find the {role} "
                    f"{quoted(name)}. Name the column that holds it with --column method=NAME "
                    "(in Python, columns=)."
                )
        _check_known(names, role, outputs["method"], table, "method")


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
    table: RawTable, words: Mapping[str, float], methods: Mapping[str, Collection[str]]
) -> tuple[pd.DataFrame, Literal["tokens", "words"]]:
    if table.frame.empty:
        raise InputError(f"{table.source} has no rows.")
    outputs, unit = parsing.parse_outputs(table, words)
    _check_methods(methods, outputs, table)
    if unit == "words" and not outputs["length"].any():
        raise InputError(f"{table.source}: every output is empty, and there is no length.")
    outputs = outputs.assign(position=np.arange(len(outputs)), **parse_measures(table))
    if (kinds := given_kinds(table)) is not None:
        outputs["degenerate"] = kinds
    scopes = list(outputs.columns.intersection(["model", "task"]))
    pairs = outputs.groupby(scopes).ngroups if scopes else 1
    if pairs > MAX_MODEL_TASK_PAIRS:
        raise InputError(
            f"{table.source}: {pairs:,} pairs of model and task, and the limit is "
            f"{MAX_MODEL_TASK_PAIRS:,}. An id of a single question belongs in question_id."
        )
    rank = np.asarray(pc.rank(pa.array(outputs["id"]), tiebreaker="dense")).astype(int)
    return with_text_codes(in_key_order(table, outputs, rank, ("id",))), unit


def _verdicts(
    table: RawTable,
    rows: np.ndarray,
    words: Mapping[str, float],
    invert: Collection[str],
    cuts: Cuts,
) -> pd.DataFrame:
    if table.frame.empty:
        raise InputError(f"{table.source} has no rows.")
    parsed = parse_verdicts(table, words, invert, cuts).assign(row=rows)
    judges = parsed["judge"].cat.categories
    _check_known(as_spelled(invert, judges), "inverted judge", parsed["judge"], table, "judge")
    if isinstance(cuts, Mapping):
        _check_known(as_spelled(cuts, judges), "judge with a cut", parsed["judge"], table, "judge")
    key = parsed["judge"].cat.codes.to_numpy().astype(int) * (rows.max() + 1) + rows
    return in_key_order(table, parsed, key, ("id", "judge"))


def _human(table: RawTable, rows: np.ndarray, words: Mapping[str, float]) -> pd.DataFrame:
    parsed = parsing.parse_human(table, words).assign(row=rows)
    for name in table.frame.columns.intersection(["failure", "note"]):
        parsed[name] = as_text(table.frame[name]).array
    key = parsed.groupby(["row", "annotator", "kind", "role"]).ngroup().to_numpy()
    return in_key_order(table, parsed, key, ("id", "annotator"))


def _design(table: RawTable, rows: np.ndarray) -> pd.DataFrame | None:
    """A design with no rows is what a study exports before its first draw."""
    parsed = parsing.parse_design(table).assign(row=rows)
    return in_key_order(table, parsed, rows, ("id",)) if len(rows) else None
