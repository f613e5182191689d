"""What every verb of a study needs: its config, its file and its rubric."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from judgekit.config import FILE_NAME, Config, load_config
from judgekit.errors import InputError
from judgekit.pseudonyms import Pseudonyms
from judgekit.readers.options import checked_settings
from judgekit.records import Settings
from judgekit.rubrics import Rubric, load_rubric
from judgekit.store import database, judging, labels


@dataclass
class Context:
    """Made anew for each call of a method of `Study`, so that the call reads the config once."""

    folder: Path
    real_names: bool = False  # Whether what is written for sharing may name the annotators.

    @cached_property
    def config(self) -> Config:
        return load_config(self.folder / FILE_NAME)

    def settings(self, **instead: Any) -> Settings:
        """Those of study.toml, but for any that is given here and is not None."""
        options: dict[str, Any] = self.config.audit.model_dump(exclude_none=True)
        try:
            settings = checked_settings(self.config.baseline, **options)
        except InputError as error:
            raise InputError(f"{self.folder / FILE_NAME}: {error}") from None
        given = {name: value for name, value in instead.items() if value is not None}
        return checked_settings(self.config.baseline, **options | given) if given else settings

    def open(self, patient: bool = False) -> AbstractContextManager[database.Database]:
        """A verb that brings in paid or slow work is `patient`: it outwaits any other process."""
        return judging.opened(self.folder / database.FILE_NAME, patient)

    def copy(self) -> AbstractContextManager[database.Database]:
        """For work that is slow and stores nothing, and so must not hold up a running job."""
        return judging.copied(self.folder / database.FILE_NAME)

    def audit_settings(self, **instead: Any) -> Settings:
        """With the rubric's criterion, which only the report's wording needs."""
        return replace(self.settings(**instead), criterion=self.rubric().kind)

    def pseudonyms(self, db: database.Database) -> Pseudonyms:
        return Pseudonyms() if self.real_names else labels.pseudonyms(db)

    def rubric(self, name: str | None = None) -> Rubric:
        return load_rubric(name or self.config.rubric_name, self.folder)

    @contextmanager
    def alone(self, verb: str) -> Iterator[None]:
        """Two runs of one slow verb would do, and pay for, the same work twice."""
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
