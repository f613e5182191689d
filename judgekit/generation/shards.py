"""Shards: parts of a study that run anywhere, each into a file of its own, and are then merged.

A shard file is JSON Lines: a header, and then one `JobRecord` for each finished job.
"""

import os
import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from pydantic import ValidationError

from judgekit.context import Context
from judgekit.errors import InputError, quoted, warn
from judgekit.files import writing
from judgekit.files.opening import PACKED, UserFile
from judgekit.generation import storage as stored
from judgekit.generation.planning import (
    change_of,
    check_fit,
    checked_plan,
    plan_for,
    resolve_conflict,
)
from judgekit.generation.running import Generated, GenerationRun, with_record
from judgekit.generation.setup import Setup
from judgekit.generation.storage import JobRecord, OutputRow
from judgekit.generation.tasks import Instance
from judgekit.io.importing.grading import regrade
from judgekit.io.sources import SHARD_HEADER, is_shard_file
from judgekit.records import WRONG_CHAIN
from judgekit.store.database import Database, transaction
from judgekit.store.outputs import hash_of_text

FOLDER = "shards"
ShardPath = str | os.PathLike[str]


class Shard(NamedTuple):
    """Part `number` of `of`, counted from 1."""

    number: int
    of: int

    def path(self, folder: Path) -> Path:
        return folder / FOLDER / f"{self.number}-of-{self.of}.jsonl"

    def instances(self, setup: Setup) -> list[Instance]:
        """This shard's instances. For wrong chains, a question's seeds must stay together."""
        together = len(setup.config.seeds) if WRONG_CHAIN in setup.config.perturb else 1
        numbered = enumerate(setup.instances)
        return [
            instance for at, instance in numbered if at // together % self.of == self.number - 1
        ]


def parse_shard(text: str) -> Shard:
    """Read the value of --shard.

    >>> parse_shard("2/8")
    Shard(number=2, of=8)
    """
    found = re.fullmatch(r"\s*([0-9]{1,6})\s*/\s*([0-9]{1,6})\s*", str(text))
    if not (found and 1 <= int(found[1]) <= int(found[2])):
        raise InputError(f"A shard is i/n, with i from 1 to n, such as 2/8. Not {quoted(text)}.")
    return Shard(int(found[1]), int(found[2]))


def run_shard(study: Context, shard: Shard, replace: bool, traces_only: bool) -> Generated:
    """Generate one shard's part into its file. It works on a copy of the study's database."""
    path = shard.path(study.folder)
    with study.alone(f"generate-{path.stem}"), study.copy() as db:
        setup = _setup_beside(study, db, [path] if path.exists() else [])
        checked_plan(setup, replace)
        with transaction(db, write=True):
            _resume(path, setup, replace)
        plan, instances = plan_for(setup), dict.fromkeys(shard.instances(setup))
        plan.todo = {each: plan.todo[each] for each in instances if each in plan.todo}
        asked = sum(output.instance in instances for output in setup.output_by_id.values())
        unmatched = sum(output.instance in instances for output in plan.unmatched)
        plan.done = asked - plan.missing - unmatched

        def append(record: JobRecord) -> None:
            writing.append(path, _as_line(record))

        return GenerationRun(setup, plan, traces_only, append).finish()._replace(file=str(path))


def import_shards(
    study: Context, files: ShardPath | Iterable[ShardPath], replace: bool
) -> Generated:
    """Merge shard files, or folders of them, into the study: wholly or not at all."""
    paths, counts, has_new = _shard_files(files), Generated(0, 0, 0, 0, 0), False
    with study.alone("generate"), study.open() as db:
        setup = _setup_beside(study, db, paths)
        with transaction(db, write=True):
            check_fit(setup)
            resolve_conflict(plan_for(setup), db, replace)
            merger = ShardMerger(setup)
            for place, record in (each for path in paths for each in _records(path)):
                if new := merger.add(place, record):
                    counts, has_new = with_record(counts, new), True
            if has_new:
                regrade(db, study.config, after_shards=True)
            missing = plan_for(setup).missing
    merger.warn_of_left_out()
    return counts._replace(unchanged=merger.unchanged, missing=missing)


def _setup_beside(study: Context, db: Database, paths: Sequence[Path]) -> Setup:
    """The study's setup, which takes account of the outputs in these shard files too."""

    def unmerged() -> Iterator[OutputRow]:
        return (row for path in paths for _, record in _records(path) for row in record.outputs)

    return Setup(study, db, may_download=True, unmerged=unmerged)


def _resume(path: Path, setup: Setup, replace: bool) -> None:
    """Load a shard's earlier work, and rewrite its file with the records that still apply.

    Reading refuses a file that is no shard, so only a shard is ever replaced.
    """
    merger = ShardMerger(setup)
    with writing.replacing(path) as draft, draft.open("wb") as file:
        file.write(SHARD_HEADER)
        for place, record in _records(path) if path.exists() else ():
            try:
                merger.add(place, record)
                file.write(_as_line(record))
            except InputError as error:
                if not replace:
                    raise InputError(f"{error} Pass --replace to drop such work.") from None


def _records(path: Path) -> Iterator[tuple[str, JobRecord]]:
    """Each record of a shard file, after its file and line. A torn last line is left out."""
    file = UserFile(path)
    if not file.start(1):
        raise InputError(f"{path} is empty. Copy it again, or run its shard again.")
    if not is_shard_file(file):
        raise InputError(f"{path} is not a file of `judgekit generate --shard`.")
    for number, line in enumerate(file.byte_lines(), 1):
        # Files may be joined end to end.
        if line.removeprefix(BOM_UTF8).strip() in (b"", SHARD_HEADER.strip()):
            continue
        try:
            yield f"{path}, line {number}", JobRecord.model_validate_json(line)
        except ValidationError:
            if line.endswith(b"\n"):
                raise InputError(f"{path}, line {number}: the record is damaged.") from None
            warn([f"{path} ends in half a record, which was left out."])


def _as_line(record: JobRecord) -> bytes:
    return record.model_dump_json().encode() + b"\n"


class ShardMerger:
    """Stores records that match the present settings. It runs inside a write transaction."""

    def __init__(self, setup: Setup) -> None:
        self.setup, self.db = setup, setup.db
        self.unchanged = self.left_out = 0
        self._diverged: set[Instance] = set()

    def add(self, place: str, record: JobRecord) -> JobRecord | None:
        """Store the part of the record that is new, and return that part, if there is any."""
        try:
            self.setup.pin(record.weights)
            head_scores = self.setup.pin_head_scores(record.head_scores)
        except InputError as error:
            raise InputError(f"{place}: {error}") from None
        self._check(place, record)
        rows = [*record.outputs, *record.perturbed]
        instances = {self.setup.output_by_id[row.id].instance for row in rows}
        keys = [trace.key for trace in record.traces]
        known = {key: stored.trace(self.db, *self.setup.storage_keys(key), key) for key in keys}
        is_same = all(known[trace.key] in (None, trace) for trace in record.traces)
        # Two machines may write different texts for one key. What was built on the second text
        # must not be attached to the first.
        if rows and not (is_same and instances.isdisjoint(self._diverged)):
            self._diverged |= instances
            self.left_out += len(rows)
            return None
        done = {r.id for r in rows if stored.work_key_of(self.db, r.id) == r.work}
        for row in record.outputs:
            if row.id in done and hash_of_text(self.db, row.id) != row.text_hash:
                self._diverged |= instances
        self.unchanged += len(done)
        new = {
            "traces": [trace for trace in record.traces if known[trace.key] is None],
            "outputs": [row for row in record.outputs if row.id not in done],
            "perturbed": [row for row in record.perturbed if row.id not in done],
            "head_scores": head_scores,
        }
        if not any(new.values()):
            return None
        stored.save(self.db, record := record.model_copy(update=new))
        return record

    def warn_of_left_out(self) -> None:
        if self.left_out:
            warn(
                [
                    f"{self.left_out:,} rows were left out, because the study already has another "
                    "text of the trace or the answer on which they were built."
                ]
            )

    def _check(self, place: str, record: JobRecord) -> None:
        for row in (*record.outputs, *record.perturbed):
            if not (output := self.setup.output_by_id.get(row.id)):
                raise InputError(
                    f"{place}: study.toml does not ask for {quoted(row.method)} on question "
                    f"{quoted(row.question_id)} of {quoted(row.task)}, seed {quoted(row.seed)}."
                )
            if row.work != self.setup.work_key(output):
                change = change_of(self.setup, output, record.recipes.get(row.recipe, {}))
                raise InputError(f"{place} was made with other settings: {change}.")


def _shard_files(files: ShardPath | Iterable[ShardPath]) -> list[Path]:
    paths = []
    for file in [files] if isinstance(files, str | os.PathLike) else files:
        path = Path(file).expanduser()
        # macOS leaves a hidden "._" file beside each that it copies.
        inside = (each for ending in ("", *PACKED) for each in path.glob(f"[!.]*.jsonl{ending}"))
        paths += sorted(inside) if path.is_dir() else [path]
    if not paths:
        raise InputError("There are no shard files to import.")
    return paths
