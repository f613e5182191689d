"""The one way to put files on disk: finished aside, and never over somebody's work.

Each folder has a hidden record of the files that judgekit wrote there, by kind of result and with
their SHA-256. Only a file that still has its recorded hash is replaced or removed.
"""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from judgekit.errors import InputError, listed

RECORD = ".judgekit-files.json"
FORCE = "--force (in Python, force=True)"
_DRAFTS = ".judgekit-draft-"

# By kind and name. A file has two hashes only while it is being replaced.
Record = dict[str, dict[str, list[str]]]
# Names the unchanged files of a set that lists its own hashes, as an export's manifest does.
Recogniser = Callable[[Path], Iterable[str]]


class Drafts:
    """One set of files, such as an audit, that takes the place of the folder's earlier set."""

    def __init__(
        self, folder: Path, kind: str, force: bool, recognise: Recogniser | None, stack: ExitStack
    ) -> None:
        self._folder, self._kind, self._force, self._recognise = folder, kind, force, recognise
        self._stack = stack
        self._scratch: dict[Path, Path] = {}
        self._drafts: dict[str, Path] = {}

    def path(self, name: str) -> Path:
        """Where to write the file that will have this name in the folder."""
        self._drafts[name] = self._aside(name, str(len(self._drafts)))
        return self._drafts[name]

    def check(self) -> dict[str, str]:
        """Refuse if a file is in the way. Return the hash of each that is to be replaced or go."""
        record = _record_with(self._folder, self._kind, self._recognise)
        present, foreign = {}, []
        for name in dict.fromkeys([*self._drafts, *record[self._kind]]):
            path = self._folder / name
            if not path.exists():
                continue
            if not path.is_file():
                raise InputError(f"{path} is not a regular file. Move it, or choose another --out.")
            present[name] = sha256(path)
            is_ours = any(present[name] in files.get(name, ()) for files in record.values())
            is_same = name in self._drafts and present[name] == sha256(self._drafts[name])
            if not (is_ours or is_same):
                foreign.append(name)
        if foreign and not self._force:
            others = f" So do {listed(foreign[1:])}." if len(foreign) > 1 else ""
            raise InputError(
                f"{self._folder / foreign[0]} may hold somebody's work: judgekit did not write it, "
                f"or it has been changed since.{others} Nothing was written. Choose another --out, "
                f"or pass {FORCE} to give up what is there."
            )
        return present

    def commit(self, keep_record: bool) -> None:
        """Move the drafts into place. All that needs space on the disk is done before any move."""
        for draft in self._drafts.values():
            _sync(draft)
        new = {name: sha256(draft) for name, draft in self._drafts.items()}
        old = self.check()
        # Under this record, a run after a kill among the moves knows the files of both sets.
        either = {name: [one[name] for one in (old, new) if name in one] for name in old | new}
        interim = self._draft_record("interim", either)
        kept = {name: [digest] for name, digest in new.items() if keep_record}
        final = self._draft_record("final", kept)
        for name in new:
            self._target(name).parent.mkdir(parents=True, exist_ok=True)
        earlier = {name: self._keep(name, number) for number, name in enumerate(old)}
        interim.replace(self._target(RECORD))
        try:
            for name, draft in self._drafts.items():
                draft.replace(self._target(name))
            for name in old.keys() - new.keys():
                (self._folder / name).unlink()
        except BaseException:  # Ctrl-C, or a file that Windows holds open.
            self._put_back(earlier)
            raise
        final.replace(self._target(RECORD))
        if not _read_record(self._folder):
            self._target(RECORD).unlink()

    def _keep(self, name: str, number: int) -> Path:
        """Keep a hard link to a file that is about to go, if the file system has such links."""
        kept = self._aside(name, f"earlier-{number}")
        with suppress(OSError):
            kept.hardlink_to(self._target(name))
        return kept

    def _put_back(self, earlier: dict[str, Path]) -> None:
        """Undo the moves so far, as far as the earlier files were kept."""
        for name in [*self._drafts, *earlier]:
            with suppress(OSError):
                if name in earlier:
                    earlier[name].replace(self._target(name))
                else:
                    self._target(name).unlink()

    def _target(self, name: str) -> Path:
        """A file's real place, through any link, as when `figures` leads to a paper's folder."""
        return (self._folder / name).resolve()

    def _aside(self, name: str, draft_name: str) -> Path:
        """A place for a draft. It is near its target, as moves are atomic only within a disk."""
        near = next(parent for parent in self._target(name).parents if parent.exists())
        if near not in self._scratch:
            self._scratch[near] = self._stack.enter_context(_scratch_in(near))
        return self._scratch[near] / draft_name

    def _draft_record(self, draft_name: str, files: dict[str, list[str]]) -> Path:
        """Draft the folder's record as it is with these files as this set."""
        draft = self._aside(RECORD, draft_name)
        record = _read_record(self._folder) | {self._kind: files}
        record = {kind: files for kind, files in record.items() if files}
        draft.write_text(json.dumps(record, indent=1, sort_keys=True) + "\n")
        _sync(draft)
        return draft


@contextmanager
def writing(
    folder: Path,
    kind: str,
    *,
    force: bool = False,
    recognise: Recogniser | None = None,
    keep_record: bool = True,
) -> Iterator[Drafts]:
    """Write a set of files. They are moved into place, in order, if the block raises no error.

    Args:
        kind: The set's name in the folder's record, such as "audit".
        force: Also replace files that judgekit did not write, or that were changed since.
        recognise: For a set that lists its own hashes, names the files that still have them.
        keep_record: Whether the folder's record keeps the set. Such a set does not need it.
    """
    with _explained(folder), ExitStack() as stack:
        folder.mkdir(parents=True, exist_ok=True)
        drafts = Drafts(folder, kind, force, recognise, stack)
        yield drafts
        drafts.commit(keep_record)


def write_files(
    folder: Path, kind: str, files: Mapping[str, bytes | Iterable[bytes]], *, force: bool = False
) -> None:
    """Write a set of files, given by name. A large one may come in pieces, to save memory."""
    with writing(folder, kind, force=force) as drafts:
        for name, content in files.items():
            with drafts.path(name).open("wb", buffering=2**20) as file:
                file.writelines([content] if isinstance(content, bytes) else content)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft of one file that is meant to change later, and so is not recorded.

    The caller has made sure that nothing is lost with what is there.
    """
    with _explained(path):
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        with _scratch_in(target.parent) as scratch:
            yield (draft := scratch / "draft")
            if draft.exists():
                _sync(draft)
                draft.replace(target)


def is_unchanged(path: Path, kind: str) -> bool:
    """Whether judgekit wrote this file, and nobody has changed it since."""
    return sha256(path) in _read_record(path.parent).get(kind, {}).get(path.name, ())


def append(path: Path, content: bytes) -> None:
    """Add to the end of a file, and wait until that is on the disk."""
    with _explained(path), path.open("ab") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def sha256(path: Path) -> str:
    """The hash of a file's content."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _record_with(folder: Path, kind: str, recognise: Recogniser | None) -> Record:
    record = _read_record(folder)
    if kind not in record:
        found = recognise(folder) if recognise else ()
        record[kind] = {name: [sha256(folder / name)] for name in found}
    return record


def _read_record(folder: Path) -> Record:
    """The folder's record. A damaged one counts as empty, and names outside it are ignored."""
    try:
        return {
            kind: {name: list(hashes) for name, hashes in files.items() if _is_inside(name)}
            for kind, files in json.loads((folder / RECORD).read_bytes()).items()
        }
    except (AttributeError, FileNotFoundError, TypeError, ValueError):
        return {}


def _is_inside(name: str) -> bool:
    return not Path(name).anchor and ".." not in Path(name).parts


@contextmanager
def _scratch_in(folder: Path) -> Iterator[Path]:
    """A locked folder for drafts. Unlocked ones were left by a killed writer, and are removed."""
    for mark in folder.glob(f"{_DRAFTS}*/in-use"):
        with suppress(OSError, NotImplementedError), FileLock(mark.with_name("lock"), timeout=0):
            shutil.rmtree(mark.parent)
    with tempfile.TemporaryDirectory(dir=folder, prefix=_DRAFTS) as name, ExitStack() as stack:
        with suppress(NotImplementedError):  # Some file systems have no locks.
            stack.enter_context(FileLock(Path(name) / "lock"))
            (Path(name) / "in-use").touch()
        yield Path(name)


def _sync(path: Path) -> None:
    """A full disk may show only now, and a power cut must not leave a moved file empty."""
    with path.open("r+b") as file:
        os.fsync(file.fileno())


@contextmanager
def _explained(place: Path) -> Iterator[None]:
    """Turn a failure of the file system into a message for the user."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write to {place}: {error.strerror or error}.") from None
