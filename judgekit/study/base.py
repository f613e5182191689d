"""What every verb of a study needs: its config, its file and its rubric."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from judgekit import config
from judgekit.errors import InputError
from judgekit.readers.options import checked_settings
from judgekit.records import Settings
from judgekit.rubrics import Rubric, load_rubric
from judgekit.store import database

Folder = str | os.PathLike[str]


class StudyBase:
    def __init__(self, folder: Folder = ".") -> None:
        self.folder = Path(folder).expanduser()
        if not (self.folder / config.FILE_NAME).is_file():
            raise InputError(
                f"{self.folder.resolve()} is not a study: it has no {config.FILE_NAME}. "
                "Pass --study DIR, or start one with `judgekit init DIR`."
            )
        self._settings()

    def __repr__(self) -> str:
        return f"Study({str(self.folder)!r})"

    def _config(self) -> config.Config:
        return config.load_config(self.folder / config.FILE_NAME)

    def _settings(self, seed: int | None = None) -> Settings:
        found = self._config()
        options: dict[str, Any] = found.audit.model_dump(exclude_none=True)
        try:
            settings = checked_settings(found.baseline, **options)
        except InputError as error:
            raise InputError(f"{self.folder / config.FILE_NAME}: {error}") from None
        return (
            settings
            if seed is None
            else checked_settings(found.baseline, **{**options, "seed": seed})
        )

    def _open(self, patient: bool = False) -> AbstractContextManager[database.Database]:
        """A verb that brings in paid or slow work is `patient`: it outwaits any other process."""
        return database.opened(self.folder / database.FILE_NAME, patient)

    def _copy(self) -> AbstractContextManager[database.Database]:
        """For work that is slow and stores nothing, and so must not hold up a running job."""
        return database.copied(self.folder / database.FILE_NAME)

    def _audit_settings(self) -> Settings:
        """With the rubric's criterion, which only the report's wording needs."""
        return replace(self._settings(), criterion=self._rubric().kind)

    def _rubric(self, name: str | None = None) -> Rubric:
        return load_rubric(name or self._config().rubric_name, self.folder)

    @contextmanager
    def _alone(self, verb: str) -> Iterator[None]:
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
