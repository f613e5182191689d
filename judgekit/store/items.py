"""The items that judges and people rate, on the scale that the study's rubric now has.

An item is an output. In a pairwise study it is an output together with its opponent, which is the
baseline's output for the same model, task, question and seed. An item has its output's key and id.

A rating is stored with the `text_hash` of its item, and counts only while the item still has that
hash. For a binary verdict it is the output's own hash. Otherwise it begins with the scale, as in
`1-5:9f3c`, and for a pair it holds the hashes of both outputs. A change of scale, of baseline or of
either text therefore sets a rating aside, and changing back restores it.

The view `items` is temporary, so that each command sees the study as its own study.toml has it.
"""

import pandas as pd

from judgekit.ratings import Scale
from judgekit.store.database import Database, column, value

# SQL: the scale of a row of `verdicts`, `labels` or `requests`, and whether that is the study's.
SCALE_OF = "coalesce(nullif(substr({0}.text_hash, 1, instr({0}.text_hash, ':') - 1), ''), 'binary')"
IS_ON_THE_SCALE = f"({SCALE_OF} = (SELECT scale FROM present))"
IS_PAIRWISE = "((SELECT scale FROM present) = 'pairwise')"

_HAS_TEXT = "({0}.output IS NOT NULL OR {0}.length = 0)"
_SINGLE_OUTPUTS = f"""SELECT key, id, method, NULL AS opponent, {{hash}} AS text_hash,
    {_HAS_TEXT.format("a")} AS has_text, context_key IS NOT NULL AS has_context FROM outputs a"""
_PAIRS = f"""SELECT a.key, a.id, a.method, opponent,
        'pairwise:' || a.text_hash || b.text_hash AS text_hash,
        {_HAS_TEXT.format("a")} AND {_HAS_TEXT.format("b")} AS has_text,
        coalesce(a.context_key, b.context_key) IS NOT NULL AS has_context
    FROM opponents JOIN outputs a ON a.key = item JOIN outputs b ON b.key = opponent"""
# Where the baseline answered one question several times, its answers take turns.
_OPPONENTS = """WITH asked AS (
        SELECT key, method, model, task, seed, coalesce(question_id, question_key) AS question
        FROM outputs
    ), placed AS MATERIALIZED (
        SELECT *, row_number() OVER (place ORDER BY key) - 1 AS turn, count(*) OVER place AS repeats
        FROM asked WINDOW place AS (PARTITION BY method, model, task, seed, question)
    )
    SELECT a.key, b.key FROM placed a JOIN placed b USING (question)
    WHERE a.method <> ?1 AND b.method = ?1 AND b.turn = a.turn % b.repeats
        AND (a.model, a.task, a.seed) IS (b.model, b.task, b.seed)"""


def define_items(db: Database, scale: Scale, baseline: str) -> None:
    """Make the view `items`, and have the views of current ratings follow it.

    Call it again after outputs have been added, since pairs are only formed here.
    """
    db.execute("CREATE TEMP TABLE IF NOT EXISTS present (scale TEXT PRIMARY KEY)")
    db.execute("REPLACE INTO present VALUES (?)", [scale.name])
    if scale.is_pairwise:
        db.execute("CREATE TEMP TABLE IF NOT EXISTS opponents (item INTEGER PRIMARY KEY, opponent)")
        db.execute("DELETE FROM opponents")
        db.execute(f"INSERT INTO opponents {_OPPONENTS}", [baseline])
    own_hash = "text_hash" if scale.is_binary else f"'{scale.name}:' || text_hash"
    items = _PAIRS if scale.is_pairwise else _SINGLE_OUTPUTS.format(hash=own_hash)
    db.execute(f"CREATE TEMP VIEW IF NOT EXISTS items AS {items}")
    # The file's own views hold the binary ratings. A temporary view of the same name hides each.
    for view in column(db, "SELECT sql FROM sqlite_master WHERE name GLOB 'current_*'"):
        temporary = view.replace("CREATE VIEW", "CREATE TEMP VIEW IF NOT EXISTS")
        db.execute(temporary.replace("JOIN outputs o", "JOIN items o"))


def scale_of(db: Database) -> Scale:
    """The scale on which this connection reads and writes ratings."""
    return Scale.named(value(db, "SELECT scale FROM present"))


def unpaired(db: Database, baseline: str) -> dict[str, int]:
    """By method, how many outputs of a pairwise study have no opponent."""
    sql = """SELECT method, count(*) FROM outputs
        WHERE method <> ? AND key NOT IN (SELECT key FROM items) GROUP BY method"""
    return dict(db.execute(sql, [baseline]))


def as_given(values: pd.Series, scale: Scale) -> pd.Series:
    """Stored ratings as users write them: 1 or 0, a grade, or a, b or tie.

    >>> as_given(pd.Series([0.75, None]), Scale.named("1-5")).tolist()
    [4.0, nan]
    """
    if scale.is_binary:
        return values.astype("Int64")
    numbers = values.astype(float)
    if scale.is_graded:
        return pd.Series(scale.score(numbers.to_numpy()).round(10), values.index)
    return numbers.map(scale.name_of, na_action="ignore").astype("str")
