"""The stage's SQL. This file has the sets of verdicts, and `requests` has their requests.

A set has a request for each output, sample and probe. Replies are stored by the request's content
key, so identical prompts share one. A verdict is copied from its replies into `verdicts`, beside
the imported ones. The rewriter has sets too, whose replies are texts and never become verdicts.

Every command imports this file, so it must import no SDK and no torch.
"""

import json
from collections.abc import Iterable
from typing import Any

import pandas as pd

from judgekit.config.judges import HOSTED, REWRITER
from judgekit.io.ids import whole_number
from judgekit.judges.reading import FIELDS, VERSION, ReplyReader
from judgekit.judges.records import FAILURES, JudgeReply
from judgekit.judges.responses import read_response
from judgekit.judges.storage.requests import (
    DECIDED_LABELS,
    FOR_THE_GAP,
    IS_ASKING,
    LABEL_OF_A,
    OF_THE_REWRITER,
    answered,
    correct_reply,
    drop_orphaned_probes,
)
from judgekit.rubrics import Rubric
from judgekit.store.database import Database, column, records, stamp, transaction, value
from judgekit.store.items import IS_ON_THE_SCALE, as_given, scale_of
from judgekit.store.outputs import AUDITED

_REPLIES = """current_requests r JOIN replies USING (key)
    JOIN verdict_sets s ON s.key = r.verdict_set"""


def keys_by_name(db: Database) -> dict[str, str]:
    """Every set's content key, by its name."""
    return dict(db.execute("SELECT name, key FROM verdict_sets"))


def name_of(db: Database, verdict_set: str) -> str | None:
    """The name of the set with this key, if it is stored."""
    return value(db, "SELECT name FROM verdict_sets WHERE key = ?", verdict_set)


def judges_with_verdicts(db: Database, on_any_scale: bool = True) -> list[str]:
    """The names that have verdicts, whether judged here or imported."""
    where = "true" if on_any_scale else IS_ON_THE_SCALE.format("verdicts")
    return column(db, f"SELECT DISTINCT judge FROM verdicts WHERE {where} ORDER BY judge")


def names_with_requests(db: Database) -> list[str]:
    """The names of the judges' sets that are not set aside."""
    sql = "SELECT name FROM verdict_sets WHERE key IN (SELECT verdict_set FROM requests)"
    return [name for name in column(db, sql) if name != REWRITER]


def add_set(
    db: Database,
    key: str,
    name: str,
    judge: str,
    settings: dict[str, Any],
    rubric: Rubric,
    system: str,
) -> None:
    """Store a new set, with all that is needed to put its prompts together again."""
    row = (key, name, judge, json.dumps(settings), rubric.model_dump_json(), system, *stamp())
    db.execute("INSERT INTO verdict_sets VALUES (?, ?, ?, ?, ?, ?, ?, ?, NULL, NULL)", row)


def use_rewriter(
    db: Database, key: str, settings: dict[str, Any], rubric: Rubric, prompt: str
) -> None:
    """Make this the rewriter's one set in use. Any earlier one is set aside, under another name."""
    if REWRITER in keys_by_name(db) and name_of(db, key) != REWRITER:
        drop_verdicts(db, REWRITER)
        db.execute("UPDATE verdict_sets SET name = name || '~' || key WHERE name = ?", [REWRITER])
    if name_of(db, key) is None:
        add_set(db, key, REWRITER, REWRITER, settings, rubric, prompt)
    db.execute("UPDATE verdict_sets SET name = ? WHERE key = ?", (REWRITER, key))


def stored_median_words(db: Database, text: str) -> int | None:
    """The outputs' median length, as it was when this part of them was first rewritten."""
    sql = """SELECT json_extract(settings, '$.median_words') FROM verdict_sets
        WHERE judge = ? AND json_extract(settings, '$.text') = ?"""
    return value(db, sql, REWRITER, text)


def prompt_of(db: Database, name: str) -> tuple[dict[str, Any], Rubric, str]:
    """A set's settings, rubric and prompt."""
    sql = "SELECT settings, rubric, system_prompt FROM verdict_sets WHERE name = ?"
    settings, rubric, system = db.execute(sql, [name]).fetchone()
    return json.loads(settings), Rubric.model_validate_json(rubric), system


def reading_of(db: Database, verdict_set: str) -> str | None:
    """The `ReplyReader`, as JSON, by which the set's replies were last read."""
    return value(db, "SELECT reading FROM verdict_sets WHERE key = ?", verdict_set)


def read_again(db: Database, verdict_set: str, reader: ReplyReader, keys: Iterable[str]) -> int:
    """Apply a way of reading to the stored replies with these keys, and return how many it read."""
    settings, rubric, _ = prompt_of(db, name_of(db, verdict_set) or "")
    provider, has_own_prompt = settings["provider"], settings["rubric"] != rubric.title
    db.execute("UPDATE verdict_sets SET reading = ? WHERE key = ?", (reader.to_json(), verdict_set))
    if not (provider in HOSTED or has_own_prompt):
        return 0  # Probabilities and Python values are read once and for all.
    number, field = 0, json.dumps(FIELDS[rubric.rating_scale.kind])
    for key in keys:
        stored = db.execute("SELECT outcome, raw FROM replies WHERE key = ?", [key]).fetchone()
        outcome, raw = stored or (None, "")
        if provider == "python" and raw.startswith('{"') and field in raw:
            continue  # The function returned a value, not a text.
        if outcome == "unparsed" or (outcome == "ok" and has_own_prompt):
            correct_reply(db, key, reader.read(raw, rubric.failures))
            number += 1
        elif outcome == "error" and provider in HOSTED:  # It holds the whole response.
            reply = read_response(provider, raw, reader, rubric.failures)
            if isinstance(reply, JudgeReply) and reply.outcome != "error":
                correct_reply(db, key, reply)
                number += 1
    return number


def apply_present_rules(db: Database) -> None:
    """Read again the stored replies that were read by older rules.

    Each set is read by its own words, since study.toml may no longer have its judge.
    """
    outdated = f"""SELECT key, reading FROM verdict_sets
        WHERE judge <> '{REWRITER}'
        AND coalesce(json_extract(reading, '$[3]'), 0) < ?"""  # The fourth field is the version.
    if not db.execute(outdated, [VERSION]).fetchall():
        return
    with transaction(db, write=True):
        for key, fields in db.execute(outdated, [VERSION]).fetchall():
            reader = ReplyReader.from_json(fields)._replace(version=VERSION)
            read_again(db, key, reader, answered(db, key))


def drop_verdicts(db: Database, name: str) -> None:
    """Delete a set's verdicts and requests, but not its replies."""
    db.execute("DELETE FROM requests WHERE verdict_set = ?", [keys_by_name(db)[name]])
    db.execute("DELETE FROM verdicts WHERE judge = ?", [name])
    drop_orphaned_probes(db)


def forget_unanswered_sets(db: Database, judge: str) -> None:
    """Delete a judge's sets that got no reply, so that a mistyped model costs it no name."""
    unanswered = db.execute(
        """SELECT key FROM verdict_sets s WHERE judge = ?
        AND NOT EXISTS (SELECT 1 FROM requests JOIN replies USING (key) WHERE verdict_set = s.key)
        AND NOT EXISTS (SELECT 1 FROM request_batches WHERE verdict_set = s.key AND is_open)""",
        [judge],
    ).fetchall()
    for table in ("requests", "request_batches"):
        db.executemany(f"DELETE FROM {table} WHERE verdict_set = ?", unanswered)
    db.executemany("DELETE FROM verdict_sets WHERE key = ?", unanswered)


def replies(db: Database, only_failed: bool = False) -> pd.DataFrame:
    """The replies about the outputs' present texts, with their probes."""
    where = "outcome NOT IN ('ok', 'deferred')" if only_failed else "true"
    found = pd.read_sql(
        f"""SELECT id, method, name AS judge, probe, outcome, {LABEL_OF_A} AS label, score, failure,
            explanation, raw, model, attempts
        FROM {_REPLIES} WHERE {where} ORDER BY name, probe, output""",
        db,
        dtype={"label": float, "score": float, "attempts": int, "raw": "str", "id": "str"},
    )
    return found.assign(label=as_given(found["label"], scale_of(db)))


def failure_counts(db: Database) -> list[dict[str, Any]]:
    """Count each kind of failure by method, for the judges that have any."""
    kinds = ", ".join(f"sum(outcome = '{kind}') AS {kind}" for kind in FAILURES)
    rows = records(
        db,
        f"""SELECT name AS judge, method, count(*) AS replies, {kinds}
        FROM {_REPLIES} WHERE {IS_ASKING} AND outcome <> 'deferred' GROUP BY name, method""",
    )
    failing = {row["judge"] for row in rows if any(row[kind] for kind in FAILURES)}
    return [row for row in rows if row["judge"] in failing]


def sets_in_use(db: Database) -> list[dict[str, Any]]:
    """Each set's settings, with its cost and the models that its replies name."""
    found = records(
        db,
        f"""SELECT s.*, count(*) = count(cost) AS is_priced, total(cost) AS cost,
            count(*) AS replies, json_group_array(DISTINCT model) AS served
        FROM (
            SELECT DISTINCT verdict_set, key FROM requests r WHERE {IS_ON_THE_SCALE.format("r")}
        ) r JOIN replies USING (key)
        JOIN verdict_sets s ON s.key = r.verdict_set GROUP BY s.key ORDER BY name""",
    )
    return [
        row
        | {name: json.loads(row[name]) for name in ("settings", "rubric")}
        | {"served": sorted(filter(None, json.loads(row["served"])))}
        | {"cost": row["cost"] if row["is_priced"] else None}
        for row in found
    ]


def probe_pairs(db: Database) -> pd.DataFrame:
    """Each probe beside the real verdict on the same output. A label is blank after a failure."""
    pairs = pd.read_sql(
        f"""SELECT name AS judge, probe, r.method, r.key AS request, v.label AS before,
            replies.label AS after, coalesce(o.question_id, o.question, r.key) AS question
        FROM {_REPLIES} JOIN whole_outputs o ON o.key = r.output
        LEFT JOIN verdicts v ON (v.output, v.judge, v.text_hash) = (r.output, name, r.text_hash)
        WHERE NOT {IS_ASKING} AND probe <> 'uniform' AND name <> '{REWRITER}'
            AND outcome <> 'deferred' ORDER BY name, probe, r.output""",
        db,
        dtype={"before": float, "after": float},
    )
    return pairs.assign(question=pairs["question"].map(whole_number))


def rewritten_pairs(db: Database) -> pd.DataFrame:
    """Like `probe_pairs` for `uniform`, with `output`, `rewrite`, `label` and `is_random`.

    `after` is also blank if the rewrite failed. `before` is the judge's first reply, because a
    majority of several samples would be less noisy than the one reply about the rewrite.
    """
    pairs = pd.read_sql(
        f"""WITH rewrites AS (
            SELECT output, text_hash, method, key, outcome, explanation AS rewrite,
                max(probe = '{FOR_THE_GAP}') AS is_random
            FROM current_requests JOIN replies USING (key)
            WHERE {OF_THE_REWRITER} AND outcome <> 'deferred' GROUP BY output
        ), probed AS (SELECT DISTINCT verdict_set FROM requests WHERE probe = 'uniform')
        SELECT name AS judge, 'uniform' AS probe, w.method, plain.key AS request, is_random,
            earlier.label AS before, later.label AS after, decided.label, w.output, rewrite,
            coalesce(o.question_id, o.question, plain.key) AS question
        FROM rewrites w JOIN whole_outputs o ON o.key = w.output JOIN verdict_sets s
        JOIN requests plain ON (plain.verdict_set, plain.probe, plain.output, plain.text_hash)
            = (s.key, '', w.output, w.text_hash)
        LEFT JOIN requests r ON (r.verdict_set, r.probe, r.output, r.text_hash)
            = (s.key, 'uniform', w.output, w.text_hash)
        LEFT JOIN replies earlier ON earlier.key = plain.key
        LEFT JOIN replies later ON later.key = r.key
        LEFT JOIN ({DECIDED_LABELS}) decided ON decided.output = w.output
        WHERE (w.outcome <> 'ok' OR later.outcome <> 'deferred') AND {AUDITED}
            AND (s.key IN probed OR NOT EXISTS (SELECT 1 FROM probed))
        ORDER BY name, w.output""",
        db,
        dtype={"before": float, "after": float, "label": float, "is_random": bool},
    )
    return pairs.assign(question=pairs["question"].map(whole_number))
