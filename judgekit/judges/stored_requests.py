"""What a set of verdicts still needs, and the storing of replies."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from judgekit.judges.records import Reply
from judgekit.store.database import Database, column, stamp, value
from judgekit.store.outputs import AUDITED
from judgekit.store.tuning import FOR_TRYING

_PAGE = 500
# The first asking has the probe "", and further ones "#2", "#3" and so on. None is a probe.
IS_ASKING = "(probe = '' OR probe GLOB '#*')"
# A verdict waits for all of its askings. It is their majority, and their share of valid its score.
_COPY_VERDICTS = f"""REPLACE INTO verdicts (output, judge, text_hash, label, score, explanation)
    SELECT r.output, s.name, r.text_hash, avg(label) >= 0.5,
        iif(count(*) = 1, max(score), avg(label)),
        iif(avg(label) >= 0.5,
            max(iif(label, explanation, NULL)), max(iif(label, NULL, explanation)))
    FROM requests r LEFT JOIN replies USING (key) JOIN verdict_sets s ON s.key = r.verdict_set
    WHERE {IS_ASKING} AND {{}}
    GROUP BY r.verdict_set, r.output, r.text_hash
    HAVING count(nullif(outcome, 'deferred')) = count(*)"""


class Request(NamedTuple):
    key: str
    output: int
    probe: str
    size: int
    cut_at: int = 0  # The tokens of its replies that were deferred.


def count_judgeable(db: Database, needs_context: bool) -> tuple[int, int]:
    """How many outputs have the texts that a rubric needs, and how many lack them."""
    has_texts = _judgeable(needs_context)
    sql = f"SELECT count(*) FILTER (WHERE {has_texts}), count(*) FILTER (WHERE NOT {has_texts})"
    return db.execute(f"{sql} FROM outputs").fetchone()


def judgeable_outputs(db: Database, needs_context: bool) -> list[int]:
    return column(db, f"SELECT key FROM outputs WHERE {_judgeable(needs_context)}")


def lacks_verdicts(db: Database, name: str | None, needs_context: bool) -> bool:
    sql = f"""SELECT 1 FROM outputs WHERE {_judgeable(needs_context)} AND NOT EXISTS (
        SELECT 1 FROM verdicts v
        WHERE (v.output, v.judge, v.text_hash) = (key, ?, outputs.text_hash))"""
    return bool(value(db, sql, name))


def without_request(
    db: Database, verdict_set: str, needs_context: bool, probe: str, probes: int, labelled: bool
) -> Iterable[tuple[int, str]]:
    """Outputs' keys and text hashes. Unless `probes` is 0, among so many of the audited ones."""
    outputs = f"SELECT key, text_hash FROM outputs WHERE {_judgeable(needs_context)}"
    if labelled:
        outputs += f" AND key IN ({FOR_TRYING})"
    if probes:  # The order of a hash is a random one, and the same for every judge.
        outputs += f" AND {AUDITED} ORDER BY text_hash LIMIT {int(probes)}"
    return db.execute(
        f"""SELECT * FROM ({outputs}) o WHERE NOT EXISTS (SELECT 1 FROM requests r
        WHERE (verdict_set, probe, r.output, r.text_hash) = (?, ?, o.key, o.text_hash))""",
        (verdict_set, probe),
    )


def add_request(db: Database, verdict_set: str, request: Request, text_hash: str) -> None:
    row = (verdict_set, request.probe, request.output, text_hash, request.key, request.size)
    db.execute("INSERT INTO requests VALUES (?, ?, ?, ?, ?, ?)", row)


def reuse_replies(db: Database, verdict_set: str) -> None:
    """Give their verdicts to the requests that were answered before."""
    db.execute(
        _COPY_VERDICTS.format(
            """s.key = ? AND NOT EXISTS (SELECT 1 FROM verdicts v
            WHERE (v.output, v.judge, v.text_hash) = (r.output, s.name, r.text_hash))"""
        ),
        [verdict_set],
    )


def answered(db: Database, verdict_set: str) -> list[str]:
    """The keys of the set's requests that have a reply."""
    sql = "SELECT DISTINCT key FROM requests JOIN replies USING (key) WHERE verdict_set = ?"
    return column(db, sql, verdict_set)


def correct_reply(db: Database, key: str, reply: Reply) -> None:
    """Store what a reply was found to say when it was read again, if that has changed."""
    fields = "(outcome, label, failure, explanation, raw)"
    texts = _storable(reply.explanation), _storable(reply.raw)
    values = (reply.outcome, reply.valid, reply.failure, *texts)
    changed = db.execute(
        f"""UPDATE replies SET {fields} = (?, ?, ?, ?, ?)
        WHERE key = ? AND {fields} IS NOT (?, ?, ?, ?, ?)""",
        (*values, key, *values),
    )
    if changed.rowcount:
        _copy_verdicts_of(db, key)


def longest_reply(db: Database, verdict_set: str) -> int:
    """In tokens."""
    sql = """SELECT max(output_tokens / attempts) FROM requests JOIN replies USING (key)
        WHERE verdict_set = ? AND outcome <> 'deferred' """
    return value(db, sql, verdict_set) or 0


def _copy_verdicts_of(db: Database, key: str) -> None:
    sharing = (
        "(r.verdict_set, r.output) IN (SELECT verdict_set, output FROM requests WHERE key = ?)"
    )
    db.execute(_COPY_VERDICTS.format(sharing), [key])


class Pending:
    """The requests to send, in random order, so that an unfinished set is a random sample."""

    def __init__(
        self, db: Database, verdict_set: str, retry_failed: bool, limit: int | None, labelled: bool
    ) -> None:
        self._db, self._table = db, f"pending_{verdict_set}"
        among = f"output IN ({FOR_TRYING})" if labelled else "true"
        db.execute(f"DROP TABLE IF EXISTS temp.{self._table}")
        db.execute(
            f"""CREATE TEMP TABLE {self._table} AS
            SELECT key, output, probe, size, iif(outcome = 'deferred', output_tokens, 0) AS cut_at
            FROM current_requests LEFT JOIN replies USING (key)
            WHERE verdict_set = ?
                AND (outcome IS NULL OR outcome = 'deferred' OR ? AND outcome <> 'ok')
                AND key NOT IN (SELECT key FROM batched) AND {among}
            GROUP BY key ORDER BY NOT {IS_ASKING}, attempts, min(text_hash) LIMIT ?""",
            (verdict_set, retry_failed, -1 if limit is None else limit),
        )

    def __len__(self) -> int:
        return self._db.execute(f"SELECT count(*) FROM {self._table}").fetchone()[0]

    def __iter__(self) -> Iterator[Request]:
        for start in range(0, len(self), _PAGE):
            page = self._db.execute(
                f"SELECT * FROM {self._table} WHERE rowid > ? LIMIT ?", (start, _PAGE)
            ).fetchall()
            yield from map(Request._make, page)


def store_replies(db: Database, replies: Iterable[tuple[str, Reply, float | None]]) -> None:
    """Each comes with its key and cost. A failure is a blank verdict, and never replaces one."""
    time = stamp()[1]
    for key, reply, cost in replies:
        db.execute(
            """INSERT INTO replies VALUES (?, ?, ?, ?, ?, ?, 1, ?, ?, ?, ?, ?, ?)
            ON CONFLICT DO UPDATE SET
                (outcome, label, score, failure, model, time, explanation, raw) = (
                    excluded.outcome, excluded.label, excluded.score, excluded.failure,
                    excluded.model, excluded.time, excluded.explanation, excluded.raw),
                attempts = attempts + 1, cost = cost + excluded.cost,
                input_tokens = input_tokens + excluded.input_tokens,
                output_tokens = output_tokens + excluded.output_tokens
            WHERE outcome <> 'ok' """,
            (
                key,
                reply.outcome,
                reply.valid,
                reply.score,
                reply.failure,
                _storable(reply.model),
                reply.usage.input,
                reply.usage.output,
                cost,
                time,
                _storable(reply.explanation),
                _storable(reply.raw),
            ),
        )
        _copy_verdicts_of(db, key)


def _storable(text: str | None) -> str | None:
    """JSON can spell half of a surrogate pair, which UTF-8 cannot."""
    return text and text.encode(errors="replace").decode()


def _judgeable(needs_context: bool) -> str:
    has_text = "(outputs.output IS NOT NULL OR length = 0)"
    return f"({has_text} AND context_key IS NOT NULL)" if needs_context else has_text
