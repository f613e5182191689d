"""What a set of verdicts still needs, and the storing of replies."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from judgekit.hashing import digest
from judgekit.judges.prices import size_of
from judgekit.judges.probes import EDITS
from judgekit.judges.records import Reply
from judgekit.store.database import Database, stamp
from judgekit.study.judging.sets import VerdictSet
from judgekit.study.status import AUDITED

_PAGE = 500
_COPY_VERDICTS = """REPLACE INTO verdicts (output, judge, text_hash, label, score, explanation)
    SELECT r.output, s.name, r.text_hash, label, score, explanation
    FROM requests r JOIN replies USING (key) JOIN verdict_sets s ON s.key = r.verdict_set
    WHERE probe = '' AND """


class Request(NamedTuple):
    key: str
    output: int
    probe: str
    size: int


def judgeable(verdicts: VerdictSet) -> str:
    """SQL for the rows of `outputs` that have the texts which this rubric needs."""
    passages = " AND context_key IS NOT NULL" * (verdicts.rubric.kind == "faithfulness")
    return f"((outputs.output IS NOT NULL OR length = 0){passages})"


def plan_requests(db: Database, verdicts: VerdictSet, probes: int) -> None:
    """Give every output its request, and `probes` of the audited ones their probes too."""
    everything = f"SELECT key, text_hash FROM outputs WHERE {judgeable(verdicts)}"
    # The order of a hash is a random one, and the same for every judge.
    sample = f"{everything} AND {AUDITED} ORDER BY text_hash LIMIT {int(probes)}"
    for probe in ("", *(EDITS if probes else ())):
        missing = db.execute(
            f"""SELECT * FROM ({sample if probe else everything}) o WHERE NOT EXISTS (
            SELECT 1 FROM requests r WHERE (verdict_set, probe, r.output, r.text_hash)
                = (?, ?, o.key, o.text_hash))""",
            (verdicts.key, probe),
        )
        for output, text_hash in missing:
            case = verdicts.case(db, output, probe)
            if probe == "stripped" and case == verdicts.case(db, output, ""):
                continue
            key = digest([verdicts.key, probe, case.user])
            db.execute(
                "INSERT INTO requests VALUES (?, ?, ?, ?, ?, ?)",
                (verdicts.key, probe, output, text_hash, key, size_of(case)),
            )
    db.execute(
        f"""{_COPY_VERDICTS} s.key = ? AND NOT EXISTS (SELECT 1 FROM verdicts v
        WHERE (v.output, v.judge, v.text_hash) = (r.output, s.name, r.text_hash))""",
        [verdicts.key],
    )


class Pending:
    """The requests to send, in random order, so that an unfinished set is a random sample."""

    def __init__(
        self, db: Database, verdicts: VerdictSet, retry_failed: bool, limit: int | None
    ) -> None:
        self._db, self._table = db, f"pending_{verdicts.key}"
        db.execute(f"DROP TABLE IF EXISTS temp.{self._table}")
        db.execute(
            f"""CREATE TEMP TABLE {self._table} AS
            SELECT key, output, probe, size FROM current_requests LEFT JOIN replies USING (key)
            WHERE verdict_set = ? AND (outcome IS NULL OR ? AND outcome <> 'ok')
                AND key NOT IN (SELECT key FROM batched)
            GROUP BY key ORDER BY probe <> '', attempts, min(text_hash) LIMIT ?""",
            (verdicts.key, retry_failed, -1 if limit is None else limit),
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
                *(key, reply.outcome, reply.valid, reply.score, reply.failure),
                *(_storable(reply.model), reply.usage.input, reply.usage.output, cost, time),
                *(_storable(reply.explanation), _storable(reply.raw)),
            ),
        )
        db.execute(f"{_COPY_VERDICTS} r.key = ?", [key])


def _storable(text: str | None) -> str | None:
    """JSON can spell half of a surrogate pair, which UTF-8 cannot."""
    return text and text.encode(errors="replace").decode()
