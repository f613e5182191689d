"""Count what a study holds."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from judgekit.store.database import Database, records, value
from judgekit.store.items import IS_ON_THE_SCALE, SCALE_OF
from judgekit.store.outputs import AUDITED, IS_GUESS
from judgekit.store.sampling import ASKED
from judgekit.store.tables import pseudonyms

_LABELLED = "IN (SELECT output FROM current_labels WHERE label IS NOT NULL)"
_SEEN = "IN (SELECT output FROM current_labels)"
_BLANK = "SELECT output FROM current_labels GROUP BY output HAVING count(label) = 0"
_UNTOLD = f"IN ({_BLANK} AND max(choice IS 'cannot_tell'))"
_SKIPPED = f"IN ({_BLANK} AND NOT max(choice IS 'cannot_tell'))"

_QUERIES = {
    "methods": f"""SELECT method, count(*) AS outputs,
        count(answer_correct) AS graded, coalesce(sum(answer_correct), 0) AS correct,
        sum(answer_outcome IS 'no answer') AS no_answer,
        sum(key IN (SELECT output FROM {ASKED})) AS drawn, sum(key {_LABELLED}) AS labelled,
        sum(key {_UNTOLD}) AS cannot_tell, sum(key {_SKIPPED}) AS skipped,
        coalesce(sum({AUDITED} AND key NOT IN (SELECT output FROM frame)
            AND NOT key {_LABELLED}), 0) AS in_no_draw
        FROM outputs GROUP BY method""",
    "doubtful_outputs": f"""SELECT method, sum(degenerate IS 'loop') AS loop,
        sum(degenerate IS 'empty') AS empty,
        sum(degenerate IS 'unfinished_thought') AS unfinished_thought,
        count(*) FILTER (WHERE {IS_GUESS}) AS guessed_grades FROM outputs
        WHERE EXISTS (SELECT 1 FROM outputs WHERE degenerate IS NOT NULL OR {IS_GUESS})
        GROUP BY method""",
    "judges": """SELECT judge, count(coalesce(label, swapped)) AS verdicts,
        (SELECT count(*) FROM items) - count(coalesce(label, swapped)) AS missing
        FROM current_verdicts GROUP BY judge""",
    "waves": f"""SELECT wave, count(*) AS drawn, sum(output {_LABELLED}) AS labelled,
        sum(output {_UNTOLD}) AS cannot_tell, sum(output {_SKIPPED}) AS skipped,
        sum(NOT output {_SEEN}) AS waiting FROM {ASKED} GROUP BY wave""",
    "annotators": """SELECT annotator, kind, count(label) AS labels,
        sum(choice IS 'cannot_tell') AS cannot_tell,
        sum(label IS NULL AND choice IS NOT 'cannot_tell') AS skipped
        FROM current_labels GROUP BY annotator, kind""",
}
_OUTDATED = """SELECT count(*) FROM (
    SELECT DISTINCT t.output, {rater} FROM {table} t
    JOIN items o ON o.key = t.output AND o.text_hash <> t.text_hash AND {on_the_scale}
    EXCEPT SELECT output, {rater} FROM current_{table})"""


def counts(db: Database) -> dict[str, list[dict[str, Any]]]:
    """The tables of `judgekit status`: counts by method, judge, wave and annotator."""
    found = {name: records(db, sql) for name, sql in _QUERIES.items()}
    shared_as = pseudonyms(db)
    for row in found["annotators"]:
        row["pseudonym"] = shared_as.get(row["annotator"], row["annotator"])
    if not any(wave["cannot_tell"] or wave["skipped"] for wave in found["waves"]):
        for wave in found["waves"]:  # Its other counts then add up by themselves.
            del wave["cannot_tell"], wave["skipped"]
    return found


def count_outdated(db: Database) -> dict[str, int]:
    """Verdicts and labels whose text has been replaced."""
    outdated = partial(_OUTDATED.format, on_the_scale=IS_ON_THE_SCALE.format("t"))
    return {
        "verdict": value(db, outdated(table="verdicts", rater="judge")),
        "label": value(db, outdated(table="labels", rater="annotator")),
    }


def count_on_other_scales(db: Database) -> dict[str, int]:
    """By scale, the verdicts and labels that were given under a rubric with another scale."""
    return dict(
        db.execute(
            f"""SELECT {SCALE_OF.format("t")}, count(label) FROM (
                SELECT text_hash, label FROM verdicts UNION ALL SELECT text_hash, label FROM labels
            ) t WHERE NOT {IS_ON_THE_SCALE.format("t")} GROUP BY 1"""
        )
    )


def count_late(status: Mapping[str, Any]) -> int:
    """The outputs that came after the last draw."""
    return sum(row["in_no_draw"] for row in status["methods"]) if status["waves"] else 0
