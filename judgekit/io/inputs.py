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
from judgekit.io.ids import in_key_order, mend_ids, output_rows
from judgekit.io.one_table import Raters, taken_apart
from judgekit.io.pairs import (
    as_outputs,
    check_both_sides,
    inverted_in_both_orders,
    refuse_reversed,
    with_both_orders,
)
from judgekit.io.ratings import Cuts, as_spelled, cut_warnings
from judgekit.io.schema import Schema, plain_name, schemas_with
from judgekit.io.sources import TableLike, joined, open_table, stream_table
from judgekit.io.table import RawTable
from judgekit.io.texts import abridged, with_text_codes
from judgekit.ratings import BINARY, Scale
from judgekit.records import EVIDENCE_TABLES, MAX_MODEL_TASK_PAIRS, ONLY_METHOD, Inputs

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
    scale: Scale = BINARY,
    swapped: Mapping[str, str] | None = None,
) -> Inputs:
    """Read the tables of an audit, and check them against each other.

    Args:
        sources: By table name, a DataFrame, a path or None.
        methods: By role, such as `baseline`, the methods that must be present.
        columns, labels, invert, cuts, swapped: As in `judgekit.audit`.
        raters: Columns of the verdicts' and the labels' tables. Where no such table is given, they
            are columns of the outputs' table.
        scale: The levels that judges and people could give.
    """
    if sources["outputs"] is None:
        raise InputError("outputs must be a DataFrame or a path, not None.")
    raters = raters or Raters((), ())
    swapped = swapped or {}
    if swapped and not scale.is_pairwise:
        raise InputError(
            "--swapped is for pairs, so it needs --scale pairwise (in Python, scale=)."
        )
    if raters.judges and swapped:
        columns_of_judges = (*raters.judges, *swapped.values())
        raters = raters._replace(
            judges=list({plain_name(x): x for x in columns_of_judges}.values())
        )
    schemas = schemas_with(columns, scale.is_pairwise, verdicts=raters.judges, human=raters.humans)
    words = values.label_words(labels, scale)
    given = {name: one for name, one in sources.items() if one is not None}
    is_one_table = bool(raters.judges) and "verdicts" not in given
    raw = _opened(given, schemas, raters if is_one_table else None)
    parsing.check_mappings_used(columns, raw)
    if scale.is_pairwise:
        invert = inverted_in_both_orders(invert, swapped)
        check_both_sides(raw["outputs"])
    lacks_length = (is_one_table or scale.is_pairwise) and _give_equal_lengths(raw["outputs"])
    for name, table in raw.items():
        mend_ids(table, needs_question=name in EVIDENCE_TABLES)
    outputs, length_unit = _outputs(raw["outputs"], words, methods)
    linked = [name for name in raw if name not in ("outputs", *EVIDENCE_TABLES)]
    rows = {name: output_rows(raw[name], outputs["id"], raw["outputs"].source) for name in linked}
    if scale.is_pairwise:
        for name in rows:
            refuse_reversed(raw[name], outputs["opponent"].to_numpy()[rows[name]])
    evidence = {
        name: parsing.parse_evidence(name, raw[name]) for name in EVIDENCE_TABLES if name in raw
    }
    verdicts = _NO_VERDICTS
    if "verdicts" in raw:
        verdicts = _verdicts(raw["verdicts"], rows["verdicts"], words, scale, invert, cuts)
        if scale.is_pairwise:
            verdicts = with_both_orders(verdicts, swapped, raw["verdicts"].source)
    human = _human(raw["human"], rows["human"], words, scale) if "human" in raw else None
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
    """Give every output the length 1 if there are no texts or lengths, and say whether so."""
    if table.has_values("output") or table.has_values("length"):
        return False
    names = ["length", "opponent_length"] if "opponent" in table.frame else ["length"]
    table.frame = table.frame.assign(**dict.fromkeys(names, 1))
    table.headers |= {name: name for name in names}
    return True


def _opened(
    sources: Mapping[str, TableLike], schemas: Mapping[str, Schema], among_outputs: Raters | None
) -> dict[str, RawTable]:
    """Open each table. The labels come first, as they decide which texts of a large one stay."""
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
            chunks = as_outputs(stream_table(source, schemas[name]))
            tables[name] = joined(abridged(chunks, lambda chunk: chunk.frame["id"].isin(labelled)))
        else:
            tables[name] = joined(as_outputs(stream_table(source, schemas[name])))
    return tables


def methods_left_out(inputs: Inputs) -> list[str]:
    """A warning if a draw, which is among the right answers, cannot reach some methods."""
    if "answer_correct" not in inputs.outputs:
        return []
    is_right = inputs.outputs["answer_correct"] == 1
    has_one = is_right.groupby(inputs.outputs["method"], observed=True).any()
    return no_right_answers(list(has_one.index[~has_one])) if has_one.any() else []


def no_right_answers(methods: Collection[str]) -> list[str]:
    """The warning that an audit leaves out these methods, if there are any."""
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
    """Refuse a named method that is absent, with a hint if it is a `model` or `task` instead."""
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
    """Refuse a name from the options that is not among a column's `known` values."""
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
    """The outputs in the order of their ids, and the unit of their lengths."""
    if table.frame.empty:
        raise InputError(f"{table.source} has no rows.")
    outputs, unit = parsing.parse_outputs(table, words)
    _check_methods(methods, outputs, table)
    if unit == "words" and not outputs["length"].any():
        raise InputError(f"{table.source}: every output is empty, and there is no length.")
    outputs = outputs.assign(position=np.arange(len(outputs)), **parsing.parse_measures(table))
    if (kinds := parsing.given_kinds(table)) is not None:
        outputs["degenerate"] = kinds
    domains = list(outputs.columns.intersection(["model", "task"]))
    pairs = outputs.groupby(domains).ngroups if domains else 1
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
    scale: Scale,
    invert: Collection[str],
    cuts: Cuts,
) -> pd.DataFrame:
    """The verdicts in the order of judge and output. `rows` gives each one's output."""
    if table.frame.empty:
        raise InputError(f"{table.source} has no rows.")
    parsed = parsing.parse_verdicts(table, words, scale, invert, cuts).assign(row=rows)
    judges = parsed["judge"].cat.categories
    _check_known(as_spelled(invert, judges), "inverted judge", parsed["judge"], table, "judge")
    if isinstance(cuts, Mapping):
        _check_known(as_spelled(cuts, judges), "judge with a cut", parsed["judge"], table, "judge")
    key = parsed["judge"].cat.codes.to_numpy().astype(int) * (rows.max() + 1) + rows
    return in_key_order(table, parsed, key, ("id", "judge"))


def _human(
    table: RawTable, rows: np.ndarray, words: Mapping[str, float], scale: Scale
) -> pd.DataFrame:
    """The labels in the order of output and annotator. `rows` gives each one's output."""
    parsed = parsing.parse_human(table, words, scale).assign(row=rows)
    for name in table.frame.columns.intersection(["failure", "note"]):
        parsed[name] = as_text(table.frame[name]).array
    key = parsed.groupby(["row", "annotator", "kind", "role"]).ngroup().to_numpy()
    return in_key_order(table, parsed, key, ("id", "annotator"))


def _design(table: RawTable, rows: np.ndarray) -> pd.DataFrame | None:
    """The design, or None if it has no rows, as when a study exports before its first draw."""
    parsed = parsing.parse_design(table).assign(row=rows)
    return in_key_order(table, parsed, rows, ("id",)) if len(rows) else None
