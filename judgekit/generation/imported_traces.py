"""Take traces from a file, to be replayed in place of the model's own."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from judgekit.context import Context
from judgekit.errors import InputError, listed, quoted, warn
from judgekit.generation import storage as stored
from judgekit.generation.jobs import InstanceKey
from judgekit.generation.setup import Setup
from judgekit.generation.storage import ImportedTrace
from judgekit.generation.tasks import Instance
from judgekit.hashing import digest
from judgekit.io import TableLike
from judgekit.io.ids import whole_number
from judgekit.io.tasks.rows import Row, read_rows
from judgekit.store.database import transaction
from judgekit.thinking import Own, parts_of

_NEEDED = {"trace": ("trace", "reasoning", "thinking")}
_OPTIONAL = {
    "question_id": ("question_id", "id"),
    "question": ("question",),
    "task": ("task",),
    "seed": ("seed",),
    "cut_off": ("cut_off",),
}
_REMEDY = "To use a column of another name, pass --column trace=NAME (in Python, columns=)."
_SHUFFLED = (
    "options are shuffled by seed, and a trace that saw another order would be graded against "
    "the wrong letter. So `question` must hold the whole text with its lettered options, as in "
    "the `question` column that `judgekit export` writes for that seed. For traces made elsewhere, "
    'give the task format = "table" instead, with each question as their model saw it and the '
    "right letter as its answer"
)
_SHEET_ERROR = re.compile(r"#(?:NAME\?|VALUE!|REF!|N/A|DIV/0!)")
_EXCEL_CELL = 32_767
_FLAGS = {"": False, "0": False, "false": False, "no": False, "1": True, "true": True, "yes": True}


class ImportedTraces(NamedTuple):
    """The counts of an import. `without` counts the instances whose trace the model will write."""

    added: int
    changed: int
    unchanged: int
    without: int


def import_traces(
    study: Context, source: TableLike, task: str | None, columns: Mapping[str, str], replace: bool
) -> ImportedTraces:
    """Store each row's trace for the question that it names: all of them, or none."""
    with study.alone("generate"), study.open() as db:
        return _import(Setup(study, db, may_download=True), source, task, columns, replace)


def _import(
    setup: Setup, source: TableLike, task: str | None, columns: Mapping[str, str], replace: bool
) -> ImportedTraces:
    db, own = setup.db, setup.study.config.importing.thinking or []
    if setup.config.protocol == "rag":
        raise InputError("The rag protocol has no traces.")
    finder, seen = _InstanceFinder(setup), dict[InstanceKey, tuple[str, str]]()
    counts = {"added": 0, "changed": 0, "unchanged": 0}
    with transaction(db, write=True):
        known = stored.imported_traces(db)
        for row in read_rows(source, "traces", _NEEDED, _OPTIONAL, columns, _REMEDY):
            try:
                instance, (text, is_cut_off) = finder.find(row, task), _reasoning(row, own)
                has_seed = bool(row.text("seed")) or instance.task.name in finder.shuffled
                key = instance.key if has_seed else (instance.task.name, instance.question.id, "")
                content = (instance.question_hash, digest(text), is_cut_off)
                if key in seen:
                    if seen[key][1] != digest(content):
                        raise ValueError(f"its question has another trace at {seen[key][0]}")
                    continue
                seen[key] = row.place, digest(content)
                outcome = _outcome(known.get(key), content, replace)
                if outcome != "unchanged":
                    stored.put_imported_trace(db, key, content, text)
                counts[outcome] += 1
            except ValueError as error:
                raise InputError(f"{row.place}: {error}.") from None
        if not seen:
            name = "The table of traces" if isinstance(source, pd.DataFrame) else source
            raise InputError(f"{name} has no rows.")
    setup.read_imported_traces()
    without = sum(not setup.find_imported(instance) for instance in setup.instances)
    return ImportedTraces(**counts, without=without)


def _outcome(old: ImportedTrace | None, content: tuple[str, str, bool], replace: bool) -> str:
    if old is None:
        return "added"
    if (old.question_hash, old.text_hash, old.cut_off) == content:
        return "unchanged"
    if not replace:
        raise ValueError(
            "the study has another imported trace for its question. To overwrite it pass "
            "--replace (in Python, replace=True)"
        )
    return "changed"


def _reasoning(row: Row, own: Own) -> tuple[str, bool]:
    """The row's trace, and whether it was cut off, as a think tag that is left open shows.

    Of a whole reply, only what is inside its think tags counts.
    """
    flag = row.text("cut_off").lower()
    if flag not in _FLAGS:
        raise ValueError(f"cut_off is {quoted(flag)}, and must be true or false")
    whole = row.text("trace")
    if isinstance(row.cells["trace"], list | dict | np.ndarray) or _SHEET_ERROR.fullmatch(whole):
        raise ValueError(f"its trace is {quoted(whole)}, and not text")
    parts = parts_of(whole, own)
    text = parts.passages[0] if parts.state == "none" else parts.thought
    if not text.strip():
        raise ValueError("its trace is empty between the think tags")
    if len(whole) == _EXCEL_CELL and parts.state in ("none", "open"):
        warn([f"{row.place}: the trace is just as long as Excel's limit, so it may have been cut."])
    return text.strip(), _FLAGS[flag] or parts.state == "open"


class _InstanceFinder:
    """Matches a row to an instance of the study, by its task, seed, and question's id or text."""

    def __init__(self, setup: Setup) -> None:
        self.tasks = [task.name for task in setup.tasks]
        self.shuffled = {t.name for t in setup.tasks if any(q.options for q in t.questions)}
        self.seeds = setup.config.seeds
        self.by_id: dict[tuple[str, str], list[Instance]] = {}
        self.by_text: dict[tuple[str, str], list[Instance]] = {}
        for instance in setup.instances:
            self.by_id.setdefault((instance.task.name, instance.question.id), []).append(instance)
            text = _squeezed(instance.question.text)
            self.by_text.setdefault((instance.task.name, text), []).append(instance)

    def find(self, row: Row, task: str | None) -> Instance:
        task = task or row.text("task") or (self.tasks[0] if len(self.tasks) == 1 else "")
        if task not in self.tasks:
            raise ValueError(
                f"its task is {quoted(task) if task else 'not given'}, and the study's are "
                f"{listed(self.tasks)}. Give it in a column `task`, or with --task"
            )
        seed = whole_number(row.text("seed"))
        if seed not in ("", *map(str, self.seeds)):
            raise ValueError(f"its seed {quoted(row.text('seed'))} is not among {self.seeds}")
        instances = self._of_question(row, task, seed)
        if len({instance.question.id for instance in instances}) > 1:
            raise ValueError("several questions have its text, so it needs a question_id")
        if task in self.shuffled and len(instances) > 1:
            raise ValueError("several seeds put its options in this order, so it needs a seed")
        return instances[0]

    def _of_question(self, row: Row, task: str, seed: str) -> list[Instance]:
        id, text = row.text("question_id"), _squeezed(row.text("question"))
        if not (id or text):
            raise ValueError("it needs a question_id or a question")
        if (task, id) not in self.by_id:
            id = whole_number(id)
        found = self.by_id.get((task, id), []) if id else self.by_text.get((task, text), [])
        instances = [instance for instance in found if seed in ("", str(instance.seed))]
        if task in self.shuffled and (instances or not id):
            if posed := [each for each in instances if _squeezed(each.question.text) in text]:
                return posed
            raise ValueError(f"it has no question of {quoted(task)} as posed here: {_SHUFFLED}")
        if not instances:
            raise ValueError(
                f"{quoted(id or text)} is not a question of {quoted(task)}, within its `limit`"
            )
        asked = _squeezed(instances[0].question.text)
        if text not in asked and asked not in text:
            raise ValueError(
                f"question {quoted(id)} is {quoted(asked)}, and not {quoted(text)}. A task "
                "without ids is numbered from 0"
            )
        return instances


def _squeezed(text: str) -> str:
    return " ".join(text.split())
