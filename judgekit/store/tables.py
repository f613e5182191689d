"""Read a study's tables in the form that an audit takes."""

import re
from collections.abc import Iterator
from typing import Any

import pandas as pd

from judgekit.pseudonyms import Pseudonyms
from judgekit.records import EVIDENCE_TABLES, INPUT_TABLES, TEXT_COLUMNS, text_hash
from judgekit.store import tuning
from judgekit.store.database import Database, value
from judgekit.store.items import as_given, scale_of

_SOURCES = {
    "outputs": "whole_outputs outputs LEFT JOIN frame ON frame.output = key ORDER BY key",
    "verdicts": "current_verdicts ORDER BY output, judge",
    "human": "current_labels ORDER BY number",
    # As `judgekit.calibration.sampling.design_of` has it. Duplicates share a rank.
    "design": """draws JOIN frame USING (output) JOIN items ON key = draws.output JOIN (
        SELECT stratum, rank, count(*) AS copies,
            1.0 * sum(count(position) > 0) OVER own / count(*) OVER own
                * (1.0 * count(position) / count(*)) AS probability
        FROM frame LEFT JOIN draws USING (output) GROUP BY stratum, rank
        WINDOW own AS (PARTITION BY stratum)
    ) USING (stratum, rank) ORDER BY position""",
    "perturbed": "perturbed ORDER BY id",
    "retrieval": "retrieval ORDER BY method, task, question_id, rank",
    "relevance": "relevance ORDER BY task, question_id, passage_id",
}
_PAIRS = """(SELECT key AS pair, opponent FROM items) JOIN whole_outputs outputs ON key = pair
    LEFT JOIN frame ON frame.output = key ORDER BY key"""
# A table of pairs has the first columns once, and the others for each side, as in `method_a`.
_OF_A_PAIR = (
    "id",
    "model",
    "task",
    "question_id",
    "seed",
    "stratum",
    "first_wave",
    "question",
    "reference_answer",
    "context",
)
_OF_A_SIDE = ("method", "length", "output")
_OF_THE_OPPONENT = "(SELECT {} FROM whole_outputs outputs WHERE outputs.key = opponent)"
_OF_THE_TRACE = "(SELECT traces.{} FROM traces WHERE traces.key = outputs.trace)"
_SHOWN_HASH = """(SELECT shown_hash(own.output, question_key, context_key, own.reference_answer, {})
    FROM main.outputs own WHERE own.key = outputs.key)"""
_OUTPUT_SQL = {
    # An imported output is shown without its thought.
    "shown_hash": _SHOWN_HASH.format("iif(own.trace IS NULL, NULL, thought_key)"),
    "output": "outputs.output",
    # Some releases stored no F1 for an imported output with no answer.
    "answer_f1": "coalesce(answer_f1, "
    "iif(answer_outcome = 'no answer' AND grader IN ('contains', 'f1'), 0, NULL))",
    "trace": _OF_THE_TRACE.format("text"),
    "trace_length": _OF_THE_TRACE.format("length"),
}
_COMPUTED = {
    "outputs": _OUTPUT_SQL,
    "human": {
        "split": f"iif(output IN ({tuning.TUNE}), 'tune', NULL)",
        "is_skip": "label IS NULL AND choice IS NOT 'cannot_tell'",
    },
}
# What differs when judges see the trace too.
_IF_WHOLE = {
    "length": f"outputs.length + coalesce({_OUTPUT_SQL['trace_length']}, 0)",
    "shown_hash": _SHOWN_HASH.format("thought_key, own.trace"),
}
_RATINGS = ("label", "swapped")
_CHUNK_ROWS = 5_000
_CHUNK_ROWS_WITH_TRACES = 250  # A trace can be 100 KB.


def for_export(db: Database, table: str, whole: bool) -> Iterator[pd.DataFrame]:
    """A table in chunks, as it is exported. `whole` says that raters saw the trace too."""
    instead = dict(_IF_WHOLE) if whole else {}
    if length_unit(db) == "words":  # That column means tokens. Words are counted again.
        instead["length"] = "NULL"
    return chunks(db, table, instead)


def chunks(
    db: Database, table: str, instead: dict[str, str] | None = None
) -> Iterator[pd.DataFrame]:
    """One or more parts of a table. `instead` gives SQL to take the place of some columns."""
    scale, source, types = scale_of(db), _SOURCES[table], INPUT_TABLES[table].types
    sql = _COMPUTED.get(table, {}) | (instead or {})
    if table == "verdicts":
        sql["in_prompt"] = tuning.in_prompt_sql(db)
    with_traces = sql.get("trace") == _OUTPUT_SQL["trace"] and has_rows(db, "traces")
    size = _CHUNK_ROWS_WITH_TRACES if with_traces else _CHUNK_ROWS
    cells = {name: sql.get(name, name) for name in types}
    if scale.is_pairwise and table == "outputs":
        source, cells = _PAIRS, _pair_columns(cells)
        types = {name: types[re.sub(r"_[ab]$", "", name)] for name in cells}
    if scale.is_pairwise and table == "verdicts":
        cells["swapped"] = "swapped"
    cursor = db.execute(f"SELECT {', '.join(cells.values())} FROM {source}")
    while True:
        rows = pd.DataFrame(cursor.fetchmany(size), columns=list(cells), dtype=object)
        ratings = {name: as_given(rows[name], scale) for name in _RATINGS if name in cells}
        others = {name: kind for name, kind in types.items() if name not in ratings}
        yield rows.astype(others).assign(**ratings)
        if len(rows) < size:
            return


def _pair_columns(of_an_output: dict[str, str]) -> dict[str, str]:
    """The SQL for each column of the table of pairs, in which b is the baseline's output."""
    columns = {name: of_an_output[name] for name in _OF_A_PAIR}
    for name in _OF_A_SIDE:
        columns[f"{name}_a"] = of_an_output[name]
        columns[f"{name}_b"] = _OF_THE_OPPONENT.format(of_an_output[name])
    return columns


def has_rows(db: Database, table: str) -> bool:
    return db.execute(f"SELECT 1 FROM {table}").fetchone() is not None


def for_audit(db: Database, whole: bool = False, evidence: bool = True) -> dict[str, pd.DataFrame]:
    """The tables, in a large study with text only on the outputs that have labels."""
    labelled = "IN (SELECT output FROM labels)"
    item = "pair" if scale_of(db).is_pairwise else "key"
    instead = {name: f"iif({item} {labelled}, outputs.{name}, NULL)" for name in TEXT_COLUMNS}
    if not db.execute("SELECT 1 FROM outputs WHERE question_id IS NOT NULL").fetchone():
        del instead["question"]  # It then tells which outputs belong together.
    if evidence and _has_little_text(db):  # Then unlabelled outputs can be set side by side too.
        instead = {name: instead[name] for name in ("context", "reference_answer")}
    instead |= {"explanation": f"iif(output {labelled}, explanation, NULL)", "final_answer": "NULL"}
    instead |= {"trace": "NULL", "trace_length": "NULL"}
    instead |= _IF_WHOLE if whole else {}
    textless = dict.fromkeys(("injected_answer", "final_answer", "output"), "NULL")
    parts = {
        name: chunks(db, name, instead) for name in INPUT_TABLES if name not in EVIDENCE_TABLES
    }
    if evidence:
        parts |= {name: chunks(db, name, textless) for name in EVIDENCE_TABLES}
    return {name: pd.concat(own, ignore_index=True) for name, own in parts.items()}


def _has_little_text(db: Database) -> bool:
    """Whether all the outputs' texts and questions fit in memory with ease."""
    sql = "SELECT count(*), total(length(output) + coalesce(length(question), 0)) FROM"
    rows, size = db.execute(
        f"{sql} (SELECT output, question FROM whole_outputs LIMIT 50001)"
    ).fetchone()
    return rows <= 50_000 and size < 30_000_000


def text_hashes(db: Database) -> pd.DataFrame:
    """Enough to tell whether two outputs had the same question and passages."""
    db.create_function("hash_of", 1, text_hash, deterministic=True)
    return pd.read_sql(
        """WITH hashes AS MATERIALIZED (SELECT key, hash_of(text) AS hash FROM texts)
        SELECT id, question.hash AS question_hash, context.hash AS context_hash FROM outputs
        LEFT JOIN hashes question ON question.key = question_key
        LEFT JOIN hashes context ON context.key = context_key""",
        db,
        dtype={"id": "str", "question_hash": float, "context_hash": float},
    )


def length_unit(db: Database) -> Any:
    return value(db, "SELECT length_unit FROM outputs LIMIT 1")


def pseudonyms(db: Database) -> Pseudonyms:
    """The annotators' pseudonyms, in the order of their first labels, which never changes."""
    sql = "SELECT annotator, kind FROM labels GROUP BY annotator, kind ORDER BY min(number)"
    return Pseudonyms.in_order(db.execute(sql))
