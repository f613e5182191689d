"""The study's verbs, as Python methods."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

import pandas as pd

from judgekit import config
from judgekit.api import audit_inputs
from judgekit.errors import InputError, warn
from judgekit.readers import TableLike
from judgekit.readers.options import names_of
from judgekit.records import Inputs
from judgekit.report.plan import Plan
from judgekit.report.result import AuditResult
from judgekit.store import database, tables
from judgekit.study import (
    drawing,
    exporting,
    extra_imports,
    generating,
    importing,
    judging,
    labeling,
    running,
)
from judgekit.study.base import Folder
from judgekit.study.importing import Imported
from judgekit.study.planning import plan_for
from judgekit.study.regrading import regrade
from judgekit.study.snapshot import snapshot
from judgekit.study.status import Status, status_of

# Each has `status_part`, `report_sections` and `manifest_part`.
_STAGES = (generating, judging, labeling)


class Study(generating.Verbs, judging.Verbs, labeling.Verbs, extra_imports.Verbs):
    """Every method is safe to repeat. One that is interrupted loses nothing that it had stored."""

    @classmethod
    def init(cls, folder: Folder, *, baseline: str | None = None, template: str = "own") -> Self:
        """Start a study from a template: own, laptop, replay or rag. One that exists is kept.

        The baseline is `full_kv` unless given.
        """
        path = Path(folder).expanduser() / config.FILE_NAME
        files = config.template_files(template, baseline or "full_kv")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            if (
                template != "own"
                and path.exists()
                and path.read_bytes() != files[path.name].encode()
            ):
                warn([f"{path} exists, and was kept in place of the template's."])
            for name, text in files.items():
                if not (path.exists() or path.with_name(name).exists()):
                    draft = path.with_suffix(f".{os.getpid()}.part")
                    draft.write_bytes(text.encode())
                    draft.replace(path.with_name(name))
        except OSError as error:
            raise InputError(f"Cannot write {path}: {error.strerror}.") from None
        study = cls(path.parent)
        if baseline and names_of(baseline) != (study._settings().baseline,):
            raise InputError(f"{path} exists and has another baseline. Edit it there.")
        with study._open():
            return study

    def import_outputs(
        self,
        source: TableLike,
        *,
        method: str | None = None,
        task: str | None = None,
        model: str | None = None,
        format: str | None = None,
        filter: str | None = None,
        grader: str | None = None,
        tokenizer: str | None = None,
        columns: Mapping[str, str] | None = None,
        labels: Mapping[str, object] | None = None,
        replace: bool = False,
    ) -> Imported:
        """Add a table of outputs, or an evaluation log. docs/studies.md explains the options."""
        settings = self._config()
        chosen = settings.importing
        if tokenizer is None and chosen.tokenizer:
            beside = self.folder / chosen.tokenizer
            tokenizer = str(beside) if beside.exists() else chosen.tokenizer
        given = {"method": method, "task": task, "model": model}
        options = importing.Options(
            columns or {},
            labels or {},
            replace,
            constants={name: value for name, value in given.items() if value is not None},
            format=format,
            filter=filter,
            grader=grader or chosen.grader,
            tokenizer=tokenizer,
            is_rag=settings.is_rag,
        )
        with self._open() as db:
            with database.transaction(db, write=True):
                regrade(db, settings, options.grader)
            return importing.import_outputs(db, source, options)

    def import_verdicts(
        self,
        source: TableLike,
        *,
        columns: Mapping[str, str] | None = None,
        labels: Mapping[str, object] | None = None,
        invert: Collection[str] = (),
        replace: bool = False,
    ) -> Imported:
        """Add verdicts, in long form or with a column for each judge."""
        options = importing.Options(columns or {}, labels or {}, replace, invert=names_of(invert))
        with self._open() as db:
            return importing.import_verdicts(db, source, options)

    def sample(self, n: int, *, seed: int | None = None) -> pd.DataFrame:
        """Draw a wave of `n` outputs, and return its part of the design in labelling order.

        While the last wave has this size and seed and nobody has labelled it, it is returned again.
        """
        settings = self._settings(seed)
        with self._open() as db, database.transaction(db, write=True):
            return drawing.draw_wave(db, snapshot(self, db), settings, n)

    def plan(self, budgets: Sequence[int] | None = None, *, judge_error: float = 0.05) -> Plan:
        """The interval widths to expect from each total of labels, and what would settle claims."""
        return plan_for(self._snapshot(), self._settings(), budgets, judge_error)

    def audit(self) -> AuditResult:
        """Audit the study with the design of its draws. Nothing is written until `save`."""
        with self._open() as db, database.transaction(db, write=False):
            inputs = snapshot(self, db, for_report=True)
            sections = [part for stage in _STAGES for part in stage.report_sections(self, db)]
        if inputs.verdicts.empty:
            raise InputError("The study has no verdicts. Run `judgekit judge`, or import some.")
        return audit_inputs(inputs, self._audit_settings(), sections)

    def run(
        self,
        *,
        confirm: Callable[[str], bool] | None = None,
        max_cost: float | None = None,
        batch: bool = False,
    ) -> running.Ran:
        """Take the study as far as it can go, and write the report so far to its `audit` folder.

        Judges that charge run only if `confirm`, which is given the forecast, returns True.
        """
        with self._alone("run"):
            return running.run(self, confirm, max_cost, batch)

    def status(self) -> Status:
        """What each stage has, and the next command to run."""
        with self._open() as db, database.transaction(db, write=False):
            parts = [stage.status_part(self, db) for stage in _STAGES]
            return status_of(db, self._settings().baseline, *parts)

    def label_history(self) -> pd.DataFrame:
        """Every label ever imported, oldest first. `current` marks those that count."""
        with self._open() as db:
            return tables.label_history(db)

    def export(self, folder: Folder, *, anonymise: bool = False) -> Path:
        """Write the four tables and their manifest, and return the manifest's path."""
        # Controls that were never named need not be among the methods, as those named must be.
        settings: dict[str, Any] = asdict(self._audit_settings()) | {
            "controls": self._config().audit.controls
        }
        with self._open() as db, database.transaction(db, write=False):
            described = {"settings": settings}
            for stage in _STAGES:
                described |= stage.manifest_part(self, db)
            whole = self._config().rubric.text == "whole"
            return exporting.export(db, Path(folder).expanduser(), described, anonymise, whole)

    def _snapshot(self) -> Inputs:
        with self._open() as db, database.transaction(db, write=False):
            return snapshot(self, db)
