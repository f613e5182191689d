"""What every stage is given, and what it gives back to describe itself.

A stage's package has a module `stage`, whose functions take a `Context` first: `plan` says what the
stage would do, `run` does it, and `status` says what it has. `report_sections` and `manifest_part`
give its part of the report and of an export.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout

from judgekit.config import FILE_NAME, USUAL_BASELINE, Config, load_config
from judgekit.errors import InputError
from judgekit.options import AuditOptions
from judgekit.pseudonyms import Pseudonyms
from judgekit.ratings import Scale
from judgekit.rubrics import Rubric, load_rubric
from judgekit.store import database, items, outputs, sampling, tables


class StatusPart(NamedTuple):
    """What one stage adds. A table's first column is a name, and an empty table is not shown."""

    tables: dict[str, list[dict[str, Any]]]
    notes: list[str]
    due: str | None  # The command that this stage is waiting for.


@dataclass
class Context:
    """A study's folder, with its config, its file and its rubric.

    It is made anew for each call of a method of `Study`, so that the call reads the config once.

    Attributes:
        folder: It holds study.toml.
        real_names: Whether what is written for sharing may name the annotators.
        refresh: Is called whenever the study's file is opened.
    """

    folder: Path
    real_names: bool = False
    refresh: database.Refresh | None = None
    _has_usual_baseline: bool = field(default=False, init=False)

    @cached_property
    def config(self) -> Config:
        return load_config(self.folder / FILE_NAME)

    @property
    def baseline(self) -> str:
        """That of study.toml, or else full_kv if the opened study has it. It may be empty."""
        if self.config.baseline is not None:
            return self.config.baseline
        pools_methods = self.config.audit.model_dump()["compressed"]
        return USUAL_BASELINE if self._has_usual_baseline or pools_methods else ""

    @property
    def scale(self) -> Scale:
        return self.rubric().rating_scale

    def settings(self, **instead: Any) -> AuditOptions:
        """Those of study.toml, but for any that is given here and is not None."""
        options: dict[str, Any] = self.config.audit.model_dump(exclude_none=True)
        try:
            settings = AuditOptions(baseline=self.baseline, **options)
        except InputError as error:
            raise InputError(f"{self.folder / FILE_NAME}: {error}") from None
        given = {name: value for name, value in instead.items() if value is not None}
        return replace(settings, **given)

    def open(self, patient: bool = False) -> AbstractContextManager[database.Database]:
        """A command that brings in paid or slow work is `patient`, and outwaits any other."""
        return database.opened(self.folder / database.FILE_NAME, patient, self.prepare)

    def copy(self) -> AbstractContextManager[database.Database]:
        """For work that is slow and stores nothing, and so must not hold up a running job."""
        return database.copied(self.folder / database.FILE_NAME, self.prepare)

    def prepare(self, db: database.Database) -> None:
        """Have an open file show the items and ratings that the rubric and the baseline ask for."""
        if self.config.baseline is None:
            self._has_usual_baseline = outputs.has_method(db, USUAL_BASELINE)
        baseline = self.settings().baseline
        sampling.check_same_items(db, baseline if self.scale.is_pairwise else None)
        items.define_items(db, self.scale, baseline)
        if self.refresh:
            self.refresh(db)

    def audit_settings(self, **instead: Any) -> AuditOptions:
        """With the rubric's scale, and its words for what is rated."""
        return self.settings(scale=self.scale.name, criterion=self.rubric().subject, **instead)

    def pseudonyms(self, db: database.Database) -> Pseudonyms:
        return Pseudonyms() if self.real_names else tables.pseudonyms(db)

    def rubric(self, name: str | None = None) -> Rubric:
        """The study's own, or the one that a judge names."""
        return load_rubric(name, self.folder) if name else self._rubric

    @cached_property
    def _rubric(self) -> Rubric:
        return load_rubric(self.config.rubric_name, self.folder)

    @contextmanager
    def alone(self, verb: str) -> Iterator[None]:
        """Two runs of one slow command would do, and pay for, the same work twice."""
        lock = FileLock(self.folder / f".{verb}.lock", timeout=0)
        try:
            lock.acquire()
        except Timeout:
            raise InputError(f"`judgekit {verb}` is already running in {self.folder}.") from None
        except OSError as error:
            raise InputError(f"Cannot write to {self.folder}: {error.strerror}.") from None
        try:
            yield
        finally:
            lock.release()
