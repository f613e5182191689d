"""The SQL for requests: which are pending, which wait in batches, and storing their replies."""

import secrets
from collections.abc import Collection, Iterable, Iterator
from datetime import UTC, datetime
from typing import Any, NamedTuple

from judgekit.config.judges import REWRITER
from judgekit.judges.records import JudgeReply
from judgekit.store.database import Database, column, stamp, transaction, value
from judgekit.store.items import SCALE_OF
from judgekit.store.outputs import AUDITED
from judgekit.store.tuning import FOR_TRYING

_PAGE = 500
_IS_AUDITED = f"key IN (SELECT key FROM outputs WHERE {AUDITED})"
# The column `probe` is "" for the first time that an output is asked about, and "#2", "#3" and so
# on for further samples. Any other value names a probe, whose reply is no part of the verdict.
IS_ASKING = "(probe = '' OR probe GLOB '#*')"
# The same for a pair that is shown with b first, as in "#1 swapped".
SWAPPED = " swapped"
_IS_SWAPPED = f"probe GLOB '*{SWAPPED}'"
# A reply's label is about the output that was shown first. This one is about the pair's a.
LABEL_OF_A = f"iif({_IS_SWAPPED}, 1 - label, label)"


def _combined(mean: str) -> str:
    """SQL for the verdict of several samples: their majority, or on a graded scale their mean."""
    return f"""CASE {SCALE_OF.format("r")} WHEN 'binary' THEN {mean} >= 0.5
        WHEN 'pairwise' THEN 0.5 + 0.5 * (({mean} > 0.5) - ({mean} < 0.5)) ELSE {mean} END"""


# A verdict is written once all of its samples are in, in both orders for a pair. With several
# samples, a binary one's score is the share that say valid.
_COPY_VERDICTS = f"""REPLACE INTO verdicts
        (output, judge, text_hash, label, swapped, score, explanation)
    SELECT r.output, s.name, r.text_hash,
        {_combined(f"avg(label) FILTER (WHERE NOT {_IS_SWAPPED})")},
        {_combined(f"avg({LABEL_OF_A}) FILTER (WHERE {_IS_SWAPPED})")},
        iif(count(*) > 1 AND {SCALE_OF.format("r")} = 'binary', avg(label), max(score)),
        CASE WHEN {SCALE_OF.format("r")} <> 'binary' THEN max(iif(probe = '', explanation, NULL))
            WHEN avg(label) >= 0.5 THEN max(iif(label, explanation, NULL))
            ELSE max(iif(label, NULL, explanation)) END
    FROM requests r LEFT JOIN replies USING (key) JOIN verdict_sets s ON s.key = r.verdict_set
    WHERE {IS_ASKING} AND {{}}
    GROUP BY r.verdict_set, r.output, r.text_hash
    HAVING count(nullif(outcome, 'deferred')) = count(*)"""
_SHARE_THE_REPLY = (
    "(r.verdict_set, r.output) IN (SELECT verdict_set, output FROM requests WHERE key = ?)"
)


class Request(NamedTuple):
    """One prompt to send.

    Attributes:
        key: The content key, under which its reply is stored.
        output: The output's key.
        probe: The name of a probe, or else "" or the number of a further sample.
        size: The prompt's bytes.
        cut_at: The tokens after which our bound cut off its earlier replies, or 0.
    """

    key: str
    output: int
    probe: str
    size: int
    cut_at: int = 0


def count_judgeable(db: Database, needs_context: bool) -> tuple[int, int]:
    """How many outputs have the texts that a rubric needs, and how many lack them."""
    has_texts = _judgeable(needs_context)
    sql = f"SELECT count(*) FILTER (WHERE {has_texts}), count(*) FILTER (WHERE NOT {has_texts})"
    return db.execute(f"{sql} FROM items").fetchone()


def judgeable_outputs(db: Database, needs_context: bool) -> list[int]:
    """The keys of the outputs that have the texts that a rubric needs."""
    return column(db, f"SELECT key FROM items WHERE {_judgeable(needs_context)}")


def lacks_verdicts(db: Database, name: str | None, needs_context: bool) -> bool:
    """Whether an output that could be judged has no verdict under this name."""
    sql = f"""SELECT 1 FROM items WHERE {_judgeable(needs_context)} AND NOT EXISTS (
        SELECT 1 FROM verdicts v
        WHERE (v.output, v.judge, v.text_hash) = (key, ?, items.text_hash))"""
    return bool(value(db, sql, name))


def without_request(
    db: Database, verdict_set: str, needs_context: bool, probe: str, probes: int, labelled: bool
) -> Iterable[tuple[int, str]]:
    """The key and text hash of each output for which the set has no request with this probe.

    If `probes` is not 0, only so many of the audited outputs are considered. With `labelled`, only
    those on which judges may be tried are.
    """
    outputs = f"SELECT key, text_hash FROM items WHERE {_judgeable(needs_context)}"
    if labelled:
        outputs += f" AND key IN ({FOR_TRYING})"
    if probes:  # The order of a hash is a random one, and the same for every judge.
        outputs += f" AND {_IS_AUDITED} ORDER BY text_hash LIMIT {int(probes)}"
    return db.execute(
        f"""SELECT * FROM ({outputs}) o WHERE NOT EXISTS (SELECT 1 FROM requests r
        WHERE (verdict_set, probe, r.output, r.text_hash) = (?, ?, o.key, o.text_hash))""",
        (verdict_set, probe),
    )


def add_request(db: Database, verdict_set: str, request: Request, text_hash: str) -> bool:
    """Store a request, with the hash of the text that it is about, and say whether it is new."""
    row = (verdict_set, request.probe, request.output, text_hash, request.key, request.size)
    sql = "INSERT OR IGNORE INTO requests VALUES (?, ?, ?, ?, ?, ?)"
    return bool(db.execute(sql, row).rowcount)


# In the rewriter's requests, the column `probe` says why an output is rewritten: as part of the
# random sample, or because it has a label.
FOR_THE_GAP, FOR_THE_CHECK = "rewrite", "rewrite_labelled"
OF_THE_REWRITER = f"verdict_set = (SELECT key FROM verdict_sets WHERE name = '{REWRITER}')"
# Each output's label: its adjudicator's, or else the majority's, and NULL for a tie. A model's
# labels count only in a study that has none from people.
DECIDED_LABELS = """SELECT output, round(nullif(
        coalesce(avg(label) FILTER (WHERE role = 'adjudicator'), avg(label)), 0.5)) AS label
    FROM current_labels
    WHERE kind = 'human' OR NOT EXISTS (SELECT 1 FROM labels WHERE kind = 'human')
    GROUP BY output"""


class Rewrite(NamedTuple):
    """The rewriter's request for one output, and whether it has succeeded."""

    key: str
    output: int
    text_hash: str
    is_written: bool


def sample_for_rewriting(
    db: Database, size: int, label: int | None = None
) -> list[tuple[int, str]]:
    """The keys and text hashes of random audited outputs, perhaps only of those with one label."""
    outputs = f"SELECT key, text_hash FROM items WHERE {_judgeable(False)} AND {_IS_AUDITED}"
    if label is not None:
        outputs += f" AND key IN (SELECT output FROM ({DECIDED_LABELS}) WHERE label = {int(label)})"
    return db.execute(f"{outputs} ORDER BY text_hash LIMIT ?", [size]).fetchall()


def narrow_rewrite_sample(db: Database, outputs: Collection[int]) -> None:
    """Take all other outputs out of the rewriter's random sample."""
    in_sample = f"{OF_THE_REWRITER} AND probe = '{FOR_THE_GAP}'"
    others = set(column(db, f"SELECT output FROM requests WHERE {in_sample}")).difference(outputs)
    db.executemany(f"DELETE FROM requests WHERE {in_sample} AND output = ?", zip(others))
    drop_orphaned_probes(db)


def drop_orphaned_probes(db: Database) -> None:
    """Delete the judges' requests about rewrites that are no longer in use. Replies stay."""
    db.execute(
        f"""DELETE FROM requests WHERE probe = 'uniform' AND (output, text_hash) NOT IN (
        SELECT output, text_hash FROM requests WHERE {OF_THE_REWRITER})"""
    )


def rewrites_to_judge(db: Database, verdict_set: str, needs_context: bool) -> list[Rewrite]:
    """The rewrites, written or not, for which a judge's set has no request yet."""
    rows = db.execute(
        f"""SELECT DISTINCT key, output, text_hash, outcome IS 'ok'
        FROM current_requests LEFT JOIN replies USING (key) WHERE {OF_THE_REWRITER}
        AND output IN (SELECT key FROM items WHERE {_judgeable(needs_context)})
        AND output NOT IN (
            SELECT output FROM current_requests WHERE verdict_set = ? AND probe = 'uniform')""",
        [verdict_set],
    )
    return list(map(Rewrite._make, rows))


def rewrite_of(db: Database, output: int) -> str:
    """The rewritten text of an output."""
    sql = f"""SELECT explanation FROM current_requests JOIN replies USING (key)
        WHERE {OF_THE_REWRITER} AND output = ?"""
    return value(db, sql, output)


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


def longest_reply(db: Database, verdict_set: str) -> int:
    """The tokens of the set's longest reply, or 0."""
    sql = """SELECT max(output_tokens / attempts) FROM requests JOIN replies USING (key)
        WHERE verdict_set = ? AND outcome <> 'deferred' """
    return value(db, sql, verdict_set) or 0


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


def store_replies(db: Database, replies: Iterable[tuple[str, JudgeReply, float | None]]) -> None:
    """Store replies, each with its request's key and its cost, and the verdicts that they complete.

    A failure is stored as a blank verdict. A later reply replaces a failure, but never a verdict.
    """
    time = datetime.now(UTC).isoformat(timespec="seconds")  # `stamp` is too slow for every reply.
    for key, reply, cost in replies:
        db.execute(
            """INSERT INTO replies VALUES (:key, :outcome, :label, :score, :failure, :model, 1,
                :input_tokens, :output_tokens, :cost, :time, :explanation, :raw)
            ON CONFLICT DO UPDATE SET
                (outcome, label, score, failure, model, time, explanation, raw) = (
                    :outcome, :label, :score, :failure, :model, :time, :explanation, :raw),
                attempts = attempts + 1, cost = cost + :cost,
                input_tokens = input_tokens + :input_tokens,
                output_tokens = output_tokens + :output_tokens
            WHERE outcome <> 'ok' """,
            _columns(reply) | {"key": key, "cost": cost, "time": time},
        )
        db.execute(_COPY_VERDICTS.format(_SHARE_THE_REPLY), [key])


def correct_reply(db: Database, key: str, reply: JudgeReply) -> None:
    """Store what a reply was found to say when it was read again, if that has changed."""
    columns = "(outcome, label, failure, explanation, raw)"
    values = "(:outcome, :label, :failure, :explanation, :raw)"
    changed = db.execute(
        f"UPDATE replies SET {columns} = {values} WHERE key = :key AND {columns} IS NOT {values}",
        _columns(reply) | {"key": key},
    )
    if changed.rowcount:
        db.execute(_COPY_VERDICTS.format(_SHARE_THE_REPLY), [key])


def _columns(reply: JudgeReply) -> dict[str, Any]:
    """A reply and its verdict as the columns of the table `replies`."""
    return {
        "outcome": reply.outcome,
        "label": reply.verdict.label,
        "score": reply.verdict.score,
        "failure": reply.verdict.failure,
        "explanation": _storable(reply.verdict.explanation),
        "raw": _storable(reply.raw),
        "model": _storable(reply.model),
        "input_tokens": reply.usage.input,
        "output_tokens": reply.usage.output,
    }


def _storable(text: str | None) -> str | None:
    """The text without lone surrogates, which JSON can spell and UTF-8 cannot."""
    return text and text.encode(errors="replace").decode()


def _judgeable(needs_context: bool) -> str:
    return "(has_text AND has_context)" if needs_context else "has_text"


class Batch(NamedTuple):
    """A batch that was submitted.

    Attributes:
        token: Our own name for it.
        size: The number of its requests.
        remote_id: The provider's name for it, once its creation is confirmed.
        time: When it was submitted.
        rubric: The rubric of its set, as JSON.
        reading: The `ReplyReader` of its set, as JSON.
    """

    token: str
    size: int
    remote_id: str | None
    time: str
    rubric: str
    reading: str | None

    @property
    def bound(self) -> int | None:
        """The token limit that its requests carry to keep a limit on cost."""
        digits = self.token.partition("-")[2]
        return int(digits) if digits else None


def new_token(bound: int | None) -> str:
    """Our own name for a batch. It ends in the bound, which the run that collects it must know."""
    return secrets.token_hex(16) + (f"-{bound}" if bound else "")


def open_batches(db: Database, judge: str) -> list[Batch]:
    """A judge's uncollected batches, with those of its earlier sets, which are paid for too."""
    sql = """SELECT token, size, remote_id, b.time, rubric, reading FROM request_batches b
        JOIN verdict_sets s ON s.key = verdict_set WHERE is_open AND judge = ?"""
    rows = db.execute(sql, [judge])
    return list(map(Batch._make, rows))


def add_batch(db: Database, token: str, verdict_set: str, keys: Collection[str]) -> None:
    """Record a batch that is about to be submitted, so that its requests are no longer pending."""
    with transaction(db, write=True):
        row = (token, verdict_set, len(keys), stamp()[1])
        db.execute("INSERT INTO request_batches VALUES (?, ?, ?, NULL, 1, ?)", row)
        db.executemany("INSERT INTO batched VALUES (?, ?)", ((key, token) for key in keys))


def remote_ids(db: Database) -> set[str]:
    """The providers' names for all batches that the study knows."""
    return set(column(db, "SELECT remote_id FROM request_batches"))


def count_waiting(db: Database) -> int:
    """How many requests wait in batches."""
    return value(db, "SELECT count(*) FROM batched")


def waiting_keys(db: Database) -> list[str]:
    """The keys of the requests that wait in batches."""
    return column(db, "SELECT key FROM batched")


def bytes_in(db: Database, token: str) -> int:
    """The size of the prompts that still wait in a batch."""
    sql = """SELECT total((SELECT size FROM requests WHERE requests.key = batched.key))
        FROM batched WHERE batch = ?"""
    return int(value(db, sql, token))


def queue_limit(db: Database, judge: str) -> int | None:
    """How many tokens the judge may have waiting in batches, if its provider has objected."""
    return value(db, "SELECT min(batch_tokens) FROM verdict_sets WHERE judge = ?", judge)


def set_queue_limit(db: Database, judge: str, tokens: int) -> None:
    db.execute("UPDATE verdict_sets SET batch_tokens = ? WHERE judge = ?", (tokens, judge))


def batch_holds(db: Database, batch: Batch, key: str) -> bool:
    """Whether the request still waits in this batch."""
    return bool(value(db, "SELECT 1 FROM batched WHERE key = ? AND batch = ?", key, batch.token))


def release_from_batch(db: Database, keys: Iterable[str]) -> None:
    """Record that these requests no longer wait in a batch."""
    db.executemany("DELETE FROM batched WHERE key = ?", zip(keys))


def confirm_batch(db: Database, token: str, remote_id: str) -> None:
    """Record the provider's name for a batch."""
    db.execute("UPDATE request_batches SET remote_id = ? WHERE token = ?", (remote_id, token))


def close_batch(db: Database, token: str) -> None:
    """End a batch. Any request that still waits in it is pending again."""
    with transaction(db, write=True):
        db.execute("DELETE FROM batched WHERE batch = ?", [token])
        db.execute("UPDATE request_batches SET is_open = 0 WHERE token = ?", [token])


def abandon_batches(db: Database) -> int:
    """Close every batch uncollected, and return how many requests were waiting in them."""
    with transaction(db, write=True):
        db.execute("UPDATE request_batches SET is_open = 0")
        return db.execute("DELETE FROM batched").rowcount
