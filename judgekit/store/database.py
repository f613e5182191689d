"""Open the file, bring its format up to date, and turn its failures into messages."""

import sqlite3
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from judgekit.errors import InputError
from judgekit.files.writing import replacing
from judgekit.store import texts

FILE_NAME = "study.sqlite"
APPLICATION_ID = 0x4A4B4954  # "JKIT"
FORMAT = 6
# The files schema/N*.sql make format N of the one before, and are never edited once released. They
# are split at every semicolon, so their comments hold none. A study's user_version is its format.
_SCHEMA = Path(__file__).parent / "schema"
MIGRATIONS = [
    "".join(path.read_text() for path in sorted(_SCHEMA.glob(f"{number}[.-]*sql")))
    for number in range(1, FORMAT + 1)
]

WAIT_SECONDS = 30.0
# A waiting writer keeps new readers out, so a patient one tries in short turns and then steps back.
TURN_SECONDS, PAUSE_SECONDS = 0.5, 0.25
_TURNS_IN_SILENCE = 6

Database = sqlite3.Connection

_DAMAGED = "is damaged: it is empty, cut off or corrupt. Restore it from a copy."
_CAUSES = {
    "SQLITE_BUSY": "is in use by another process. Run this again when that has finished.",
    "SQLITE_FULL": "cannot grow or be copied, because its disk or the temporary folder is full.",
    "SQLITE_IOERR": "cannot be read or written. Is its disk, or the temporary folder, full?",
    "SQLITE_READONLY": "is read-only.",
    "SQLITE_CANTOPEN": "cannot be opened.",
    "SQLITE_NOTADB": "is damaged, or is not a judgekit study.",
    "SQLITE_CORRUPT": _DAMAGED,
}


class _Patient(sqlite3.Connection):
    """Waits for other processes without limit, since giving up would drop work that is paid for."""

    def execute(self, sql: str, parameters: Any = (), /) -> sqlite3.Cursor:
        turns = 0
        while True:
            try:
                return super().execute(sql, parameters)
            except sqlite3.OperationalError as error:
                if _family(error) != "SQLITE_BUSY":
                    raise
            turns += 1
            if turns == _TURNS_IN_SILENCE:
                print("Waiting for another process that is using the study.", file=sys.stderr)
            time.sleep(PAUSE_SECONDS)


Refresh = Callable[[Database], None]


@contextmanager
def opened(path: Path, patient: bool = False, refresh: Refresh | None = None) -> Iterator[Database]:
    """The study's file, in the present format.

    It keeps SQLite's rollback journal, because WAL fails on cluster file systems.

    Args:
        path: It is made if it is missing.
        patient: Wait for other processes as long as it takes.
        refresh: Brings up to date what was derived by rules that may have changed since.
    """
    with _explained(path):
        if not path.exists():
            _create(path)
        with closing(_connect(path, patient)) as db:
            _check(db, path)
            try:
                _migrate(db)
                if refresh:
                    refresh(db)
            except sqlite3.OperationalError as error:
                if _family(error) not in ("SQLITE_READONLY", "SQLITE_CANTOPEN"):
                    raise
            else:
                yield db
                return
        # An archived study of an older format is read through an upgraded copy.
        with copied(path, refresh) as copy:
            copy.execute("PRAGMA query_only = ON")
            yield copy


@contextmanager
def copied(path: Path, refresh: Refresh | None = None) -> Iterator[Database]:
    """A private copy in the temporary folder. The study is locked only while it is being made."""
    with _explained(path), closing(_connect("")) as copy:
        if path.exists():
            with closing(_connect(path, patient=True)) as db:
                _check(db, path)
                db.backup(copy)
        _migrate(copy)
        if refresh:
            refresh(copy)
        yield copy


@contextmanager
def transaction(db: Database, write: bool) -> Iterator[None]:
    """A writer takes the lock at once, so that what it reads cannot change under it."""
    if not write:
        db.execute("BEGIN")
    elif isinstance(db, _Patient):  # It does all its waiting here, where it holds no lock.
        db.execute("BEGIN EXCLUSIVE")
    else:
        db.execute("BEGIN IMMEDIATE")
    try:
        yield
        if db.in_transaction:
            db.execute("COMMIT")
    finally:
        if db.in_transaction:
            undo(db)


def undo(db: Database) -> None:
    """End the open transaction, and keep none of its changes."""
    db.execute("ROLLBACK")


def stamp() -> tuple[str, str]:
    """The version and time that a change records."""
    return _own_version(), datetime.now(UTC).isoformat(timespec="seconds")


@cache
def _own_version() -> str:
    """Looked up once, since that searches the installed packages and parses their metadata."""
    return version("judgekit-rwac")


def record_import(
    db: Database,
    kind: str,
    file_name: str | None,
    sha256: str | None = None,
    tokenizer: str | None = None,
) -> int:
    """Add an import to the study's list of them, and return its number."""
    return db.execute(
        "INSERT INTO imports (kind, file_name, sha256, tokenizer, judgekit_version, time) "
        "VALUES (?, ?, ?, ?, ?, ?) RETURNING number",
        (kind, file_name, sha256, tokenizer, *stamp()),
    ).fetchall()[0][0]


def format_of(db: Database) -> int:
    return db.execute("PRAGMA user_version").fetchone()[0]


def _connect(path: Path | str, patient: bool = False) -> Database:
    timeout, factory = (TURN_SECONDS, _Patient) if patient else (WAIT_SECONDS, sqlite3.Connection)
    db = sqlite3.connect(path, timeout=timeout, factory=factory, isolation_level=None)
    for setting in ("foreign_keys = ON", "cache_size = -32768", "temp_store = FILE"):
        db.execute(f"PRAGMA {setting}")
    texts.add_functions(db)
    return db


def _create(path: Path) -> None:
    """Make the file under another name first, so that one with no tables must be damaged."""
    with replacing(path) as draft:
        with closing(_connect(draft)) as db:
            _migrate(db)
        if path.exists():  # Another process was quicker.
            draft.unlink()
        else:  # A deleted study's journal would be played back into the new one.
            path.with_name(f"{path.name}-journal").unlink(missing_ok=True)


def _check(db: Database, path: Path) -> None:
    """Refuse a file that is damaged, is not a study, or has a newer format."""
    with transaction(db, write=False):
        has_tables = db.execute("SELECT 1 FROM sqlite_master").fetchone()
        ours = db.execute("PRAGMA application_id").fetchone()[0] == APPLICATION_ID
        found = format_of(db)
        # SQLite notices missing pages, but fills a last page that is cut short with zeros.
        is_cut = path.stat().st_size % db.execute("PRAGMA page_size").fetchone()[0]
    if is_cut or not has_tables:
        raise InputError(f"{path} {_DAMAGED} To start again with an empty study, delete it.")
    if not ours:
        raise InputError(f"{path} is not a judgekit study.")
    if found > len(MIGRATIONS):
        raise InputError(
            f"{path} has format {found}, and this judgekit reads up to {len(MIGRATIONS)}. "
            "Upgrade judgekit."
        )


def _migrate(db: Database) -> None:
    """Bring the file to the present format, in one transaction."""
    if format_of(db) == len(MIGRATIONS):
        return
    with transaction(db, write=True):
        found = format_of(db)
        for migration in MIGRATIONS[found:]:
            for statement in migration.split(";"):
                db.execute(statement)
        db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        db.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")
    if found:
        with suppress(sqlite3.OperationalError):  # If there is no room, the file stays as large.
            db.execute("VACUUM")


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    """Turn the failures of SQLite that a user can mend into messages."""
    try:
        yield
    except sqlite3.Error as error:
        if _family(error) not in _CAUSES:
            raise
        raise InputError(f"{path} {_CAUSES[_family(error)]} Nothing was changed.") from None


def _family(error: sqlite3.Error) -> str:
    """The primary result code's name, such as SQLITE_IOERR for SQLITE_IOERR_WRITE."""
    return "_".join(getattr(error, "sqlite_errorname", "").split("_")[:2])


def value(db: Database, sql: str, *parameters: object) -> Any:
    """The first cell of the first row, or None."""
    return (db.execute(sql, parameters).fetchone() or [None])[0]


def column(db: Database, sql: str, *parameters: object) -> list[Any]:
    """The cells of a query that has one column."""
    return [cell for (cell,) in db.execute(sql, parameters)]


def records(db: Database, sql: str, *parameters: object) -> list[dict[str, Any]]:
    """The rows of a query, as dicts by column name."""
    cursor = db.execute(sql, parameters)
    names = [name for name, *_ in cursor.description]
    return [dict(zip(names, row, strict=True)) for row in cursor]
