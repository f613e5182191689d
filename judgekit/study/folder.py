"""The study's verbs, as Python methods."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

import pandas as pd

from judgekit import config
from judgekit.api import audit_inputs
from judgekit.errors import InputError, warn
from judgekit.readers import TableLike
from judgekit.readers.opening import with_encoding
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
from judgekit.study.planning import JUDGE_ERROR, plan_for
from judgekit.study.regrading import regrade
from judgekit.study.snapshot import snapshot
from judgekit.study.status import Status, status_of
from judgekit.writing import FORCE, replacing

# Each has `status_part`, `report_sections` and `manifest_part`.
_STAGES = (generating, judging, labeling)


class Study(generating.Verbs, judging.Verbs, labeling.Verbs, extra_imports.Verbs):
    """Every method is safe to repeat. One that is interrupted loses nothing that it had stored."""

    @classmethod
    def init(
        cls,
        folder: Folder,
        *,
        baseline: str | None = None,
        template: str = "own",
        force: bool = False,
    ) -> Self:
        """Start a study from a template: own, laptop, replay or rag.

        The baseline is `full_kv` unless given. A study that exists is kept. `force` replaces its
        study.toml, and the template's other files, but never what it has stored.
        """
        path = Path(folder).expanduser() / config.FILE_NAME
        is_new = not path.exists()
        for name, text in config.template_files(template, baseline or "full_kv").items():
            target = path.with_name(name)
            if force or (is_new and not target.exists()):
                with replacing(target) as draft:
                    draft.write_bytes(text.encode())
            elif template != "own" and target.is_file() and target.read_bytes() != text.encode():
                warn([f"{target} exists, and was kept. To take the template's, pass {FORCE}."])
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
        encoding: str | None = None,
    ) -> Imported:
        """Add a table of outputs, or an evaluation log. docs/studies.md explains the options."""
        settings = self._config()
        chosen = settings.importing
        flags = [name for name, flag in (("grader", grader), ("tokenizer", tokenizer)) if flag]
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
            flags=flags,
            is_rag=settings.is_rag,
        )
        with self._open() as db:
            with database.transaction(db, write=True):
                regrade(db, settings, options.grader)
            return importing.import_outputs(db, with_encoding(source, encoding), options)

    def import_verdicts(
        self,
        source: TableLike,
        *,
        columns: Mapping[str, str] | None = None,
        labels: Mapping[str, object] | None = None,
        invert: Collection[str] = (),
        replace: bool = False,
        encoding: str | None = None,
    ) -> Imported:
        """Add verdicts, in long form or with a column for each judge."""
        options = importing.Options(columns or {}, labels or {}, replace, invert=names_of(invert))
        with self._open() as db:
            return importing.import_verdicts(db, with_encoding(source, encoding), options)

    def sample(self, n: int, *, seed: int | None = None) -> pd.DataFrame:
        """Draw a wave of `n` outputs, and return its part of the design in labelling order.

        While the last wave has this size and seed and nobody has labelled it, it is returned again.
        """
        settings = self._settings(seed)
        with self._open() as db, database.transaction(db, write=True):
            return drawing.draw_wave(db, snapshot(self, db), settings, n)

    def plan(
        self, budgets: Sequence[int] | None = None, *, judge_error: float = JUDGE_ERROR
    ) -> Plan:
        """The interval widths to expect from each total of labels, and what would settle claims."""
        return plan_for(self._snapshot(), self._settings(), budgets, judge_error)

    def audit(self) -> AuditResult:
        """Audit the study with the design of its draws. Nothing is written until `save`."""
        with self._open() as db:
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
        force: bool = False,
    ) -> running.Ran:
        """Take the study as far as it can go, and write the report so far to its `audit` folder.

        Judges that charge run only if `confirm`, which is given the forecast, returns True.
        `force` replaces files of the report that were changed.
        """
        with self._alone("run"):
            return running.run(self, confirm, max_cost, batch, force)

    def status(self) -> Status:
        """What each stage has, and the next command to run."""
        with self._open() as db:
            parts = [stage.status_part(self, db) for stage in _STAGES]
            with database.transaction(db, write=False):
                return status_of(db, self._settings().baseline, *parts)

    def label_history(self) -> pd.DataFrame:
        """Every label ever imported, oldest first. `current` marks those that count."""
        with self._open() as db:
            return tables.label_history(db)

    def export(self, folder: Folder, *, anonymise: bool = False, force: bool = False) -> Path:
        """Write the four tables and their manifest, and return the manifest's path.

        Without `force`, a file that judgekit did not write, or that was changed since, stops this.
        """
        # Controls that were never named need not be among the methods, as those named must be.
        settings: dict[str, Any] = asdict(self._audit_settings()) | {
            "controls": self._config().audit.controls
        }
        with self._copy() as db:
            described = {"settings": settings}
            for stage in _STAGES:
                described |= stage.manifest_part(self, db)
            whole = self._config().rubric.text == "whole"
            path = Path(folder).expanduser()
            return exporting.export(db, path, described, anonymise, whole, force)

    def _snapshot(self) -> Inputs:
        with self._open() as db:
            return snapshot(self, db)
