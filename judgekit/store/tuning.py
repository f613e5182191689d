"""The labels on which judges may be tuned, and the labelled texts that prompts could quote."""

from collections.abc import Iterable

import pandas as pd

from judgekit.store.database import Database, value
from judgekit.store.outputs import AUDITED
from judgekit.store.quoting import Labelled, quoted_outputs

# Once an output has been tuned on, no later import or label makes it a test again.
TUNE = "SELECT output FROM tuning"
_LABELLED = f"""SELECT key FROM outputs WHERE {AUDITED}
    AND key IN (SELECT output FROM current_labels WHERE label IS NOT NULL)"""
FOR_TRYING = f"{_LABELLED} AND (key IN ({TUNE}) OR NOT EXISTS ({_LABELLED} AND key IN ({TUNE})))"


def counts(db: Database) -> tuple[int, int]:
    """The labelled outputs, and those among them that are for tuning."""
    among_tune = f"{_LABELLED} AND key IN ({TUNE})"
    labelled, tune = (value(db, f"SELECT count(*) FROM ({x})") for x in (_LABELLED, among_tune))
    return labelled, tune


def labelled_outputs(db: Database) -> pd.DataFrame:
    """`key`, `is_tune`, and the `stratum`, which is the method for one that was not drawn."""
    return pd.read_sql(
        f"""SELECT key, key IN ({TUNE}) AS is_tune, coalesce(stratum, method) AS stratum
        FROM outputs LEFT JOIN frame ON frame.output = key
        WHERE key IN ({_LABELLED}) ORDER BY id""",
        db,
        dtype={"is_tune": bool},
    )


def set_apart(db: Database, outputs: Iterable[int]) -> None:
    db.executemany("INSERT OR IGNORE INTO tuning VALUES (?)", zip(outputs))


def in_prompt_sql(db: Database) -> str:
    """SQL for a verdict: 1 if its judge's prompt quotes its output, and that has a label."""
    # An entailment model reads no prompt.
    sql = "SELECT name, system_prompt FROM verdict_sets WHERE json_extract(settings, ?) <> 'nli'"
    prompts = dict(db.execute(sql, ["$.provider"]))
    texts = db.execute(
        f"""SELECT key, coalesce((SELECT text FROM texts WHERE texts.key = question_key), ''),
            coalesce(output, ''), key IN ({TUNE}) FROM outputs WHERE key IN ({_LABELLED})"""
    )
    if not (quoted := quoted_outputs(prompts, list(map(Labelled._make, texts)))):
        return "in_prompt"
    db.create_function("is_quoted", 2, lambda *verdict: verdict in quoted)
    return "iif(is_quoted(judge, output), 1, in_prompt)"
