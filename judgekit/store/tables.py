"""Read a study's tables in the form that an audit takes."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from judgekit.records import TEXT_COLUMNS
from judgekit.store.database import Database

# The columns of each exported table, with their types.
COLUMNS = {
    "outputs": {
        **dict.fromkeys(("id", "method", "model", "task", "question_id", "seed"), "str"),
        **{"length": "float64", "answer_correct": "Int64", "answer_outcome": "str"},
        **{"grader": "str", "answer_f1": "float64", "final_answer": "str"},
        **{"stratum": "str", "first_wave": "Int64"},
        **dict.fromkeys(TEXT_COLUMNS, "str"),
    },
    "verdicts": {
        "id": "str",
        "judge": "str",
        "label": "Int64",
        "score": "float64",
        "explanation": "str",
    },
    "human": {"id": "str", "annotator": "str", "label": "Int64", "kind": "str", "role": "str"},
    "design": {"id": "str", "stratum": "str", "probability": "float64", "wave": "Int64"},
}
_SOURCES = {
    "outputs": "outputs LEFT JOIN frame ON frame.output = key ORDER BY key",
    "verdicts": "current_verdicts ORDER BY output, judge",
    "human": "current_labels ORDER BY number",
    # A drawn output's probability is the drawn share of its stratum, over all waves.
    "design": """draws JOIN frame USING (output) JOIN outputs ON key = draws.output JOIN (
        SELECT stratum, 1.0 * count(position) / count(*) AS probability
        FROM frame LEFT JOIN draws USING (output) GROUP BY stratum
    ) USING (stratum) ORDER BY position""",
}
_CHUNK_ROWS = 5_000


def chunks(
    db: Database, table: str, instead: dict[str, str] | None = None
) -> Iterator[pd.DataFrame]:
    """One or more parts of a table. `instead` gives SQL to take the place of some columns."""
    types, sql = COLUMNS[table], {"output": "outputs.output"} | (instead or {})
    cursor = db.execute(
        f"SELECT {', '.join(sql.get(name, name) for name in types)} FROM {_SOURCES[table]}"
    )
    while True:
        rows = cursor.fetchmany(_CHUNK_ROWS)
        yield pd.DataFrame(rows, columns=list(types), dtype=object).astype(types)
        if len(rows) < _CHUNK_ROWS:
            return


def for_audit(db: Database) -> dict[str, pd.DataFrame]:
    """The four tables, with text only where an audit uses it: on the outputs that have labels."""
    labelled = "IN (SELECT output FROM labels)"
    instead = {name: f"iif(key {labelled}, outputs.{name}, NULL)" for name in TEXT_COLUMNS}
    if not db.execute("SELECT 1 FROM outputs WHERE question_id IS NOT NULL").fetchone():
        del instead["question"]  # It then tells which outputs belong together.
    instead |= {"explanation": f"iif(output {labelled}, explanation, NULL)", "final_answer": "NULL"}
    return {table: pd.concat(chunks(db, table, instead), ignore_index=True) for table in COLUMNS}


def length_unit(db: Database) -> Any:
    return (db.execute("SELECT length_unit FROM outputs LIMIT 1").fetchone() or [None])[0]


def records(db: Database, sql: str) -> list[dict[str, Any]]:
    cursor = db.execute(sql)
    return [
        dict(zip([name for name, *_ in cursor.description], row, strict=True)) for row in cursor
    ]


def label_history(db: Database) -> pd.DataFrame:
    return pd.read_sql(
        """SELECT id, annotator, label, l.kind, role, time, file_name,
            l.number IN (SELECT number FROM current_labels) AS current
        FROM labels l JOIN outputs ON key = l.output LEFT JOIN imports i ON i.number = l.import
        ORDER BY l.number""",
        db,
        dtype={"current": bool, "label": "Int64"},
    )
