"""Take traces from a file, to be replayed in place of the model's own."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from judgekit.errors import InputError, listed, quoted, warn
from judgekit.hashing import digest
from judgekit.readers import TableLike
from judgekit.readers.question_ids import whole_number
from judgekit.readers.tasks.rows import Row, read_rows
from judgekit.store.database import Database, transaction
from judgekit.store.imported_traces import ImportedTrace, imported_traces, put_trace
from judgekit.study.generate.setup import Setup
from judgekit.study.generate.tasks import Unit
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
    """`without` counts the questions, once for each seed, whose trace the model will write."""

    added: int
    changed: int
    unchanged: int
    without: int


def import_traces(
    setup: Setup,
    db: Database,
    source: TableLike,
    task: str | None,
    columns: Mapping[str, str],
    replace: bool,
    own: Own,
) -> ImportedTraces:
    if setup.config.protocol == "rag":
        raise InputError("The rag protocol has no traces.")
    finder, seen = _Finder(setup), dict[tuple[str, str, str], tuple[str, str]]()
    counts = {"added": 0, "changed": 0, "unchanged": 0}
    with transaction(db, write=True):
        stored = imported_traces(db)
        for row in read_rows(source, "traces", _NEEDED, _OPTIONAL, columns, _REMEDY):
            try:
                unit, (text, is_cut_off) = finder.unit(row, task), _reasoning(row, own)
                has_seed = bool(row.text("seed")) or unit.task.name in finder.shuffled
                key = (unit.task.name, unit.question.id, str(unit.seed) if has_seed else "")
                content = (unit.question_hash, digest(text), is_cut_off)
                if key in seen:
                    if seen[key][1] != digest(content):
                        raise ValueError(f"its question has another trace at {seen[key][0]}")
                    continue
                seen[key] = row.place, digest(content)
                outcome = _outcome(stored.get(key), content, replace)
                if outcome != "unchanged":
                    put_trace(db, key, content, text)
                counts[outcome] += 1
            except ValueError as error:
                raise InputError(f"{row.place}: {error}.") from None
        if not seen:
            name = "The table of traces" if isinstance(source, pd.DataFrame) else source
            raise InputError(f"{name} has no rows.")
    setup.read_imported_traces(db)
    return ImportedTraces(**counts, without=sum(not setup.has_imported(u) for u in setup.units))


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
    """Of a whole reply, only what is inside its think tags. A tag left open marks a cut."""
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


class _Finder:
    def __init__(self, setup: Setup) -> None:
        self.tasks = [task.name for task in setup.tasks]
        self.shuffled = {t.name for t in setup.tasks if any(q.options for q in t.questions)}
        self.seeds = setup.config.seeds
        self.by_id: dict[tuple[str, str], list[Unit]] = {}
        self.by_text: dict[tuple[str, str], list[Unit]] = {}
        for unit in setup.units:
            self.by_id.setdefault((unit.task.name, unit.question.id), []).append(unit)
            text = _squeezed(unit.question.text)
            self.by_text.setdefault((unit.task.name, text), []).append(unit)

    def unit(self, row: Row, task: str | None) -> Unit:
        task = task or row.text("task") or (self.tasks[0] if len(self.tasks) == 1 else "")
        if task not in self.tasks:
            raise ValueError(
                f"its task is {quoted(task) if task else 'not given'}, and the study's are "
                f"{listed(self.tasks)}. Give it in a column `task`, or with --task"
            )
        seed = whole_number(row.text("seed"))
        if seed not in ("", *map(str, self.seeds)):
            raise ValueError(f"its seed {quoted(row.text('seed'))} is not among {self.seeds}")
        units = self._of_question(row, task, seed)
        if len({unit.question.id for unit in units}) > 1:
            raise ValueError("several questions have its text, so it needs a question_id")
        if task in self.shuffled and len(units) > 1:
            raise ValueError("several seeds put its options in this order, so it needs a seed")
        return units[0]

    def _of_question(self, row: Row, task: str, seed: str) -> list[Unit]:
        id, text = row.text("question_id"), _squeezed(row.text("question"))
        if not (id or text):
            raise ValueError("it needs a question_id or a question")
        if (task, id) not in self.by_id:
            id = whole_number(id)
        found = self.by_id.get((task, id), []) if id else self.by_text.get((task, text), [])
        units = [unit for unit in found if seed in ("", str(unit.seed))]
        if task in self.shuffled and (units or not id):
            if posed := [unit for unit in units if _squeezed(unit.question.text) in text]:
                return posed
            raise ValueError(f"it has no question of {quoted(task)} as posed here: {_SHUFFLED}")
        if not units:
            raise ValueError(
                f"{quoted(id or text)} is not a question of {quoted(task)}, within its `limit`"
            )
        asked = _squeezed(units[0].question.text)
        if text not in asked and asked not in text:
            raise ValueError(
                f"question {quoted(id)} is {quoted(asked)}, and not {quoted(text)}. A task "
                "without ids is numbered from 0"
            )
        return units


def _squeezed(text: str) -> str:
    return " ".join(text.split())
