"""Install the pinned server once for each user, apart from packages that it clashes with."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from filelock import FileLock, Timeout

from judgekit.errors import InputError, require_extra
from judgekit.progress import progress_bars

VERSION = "1.23.2"
DATABASE = "label_studio.sqlite3"

# The server gets none of the user's keys, and no stray HOST or DEBUG that it would obey.
_INHERITED = ["PATH", "HOME", "LANG", "LC_ALL", "TZ", "TMPDIR", "LD_LIBRARY_PATH"]
_INHERITED += ["SYSTEMROOT", "USERPROFILE", "APPDATA", "LOCALAPPDATA", "TEMP", "TMP"]  # Windows.
_SETTINGS = {
    "LATEST_VERSION_CHECK": "false",
    "COLLECT_ANALYTICS": "false",
    "SENTRY_DSN": "",
    "FRONTEND_SENTRY_DSN": "",
    "FEATURE_FLAGS_OFFLINE": "true",
    "DISABLE_SIGNUP_WITHOUT_LINK": "true",
    "LOCAL_FILES_SERVING_ENABLED": "false",
    "OPENBLAS_NUM_THREADS": "1",
}


def home() -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache.absolute() / "judgekit" / f"label-studio-{VERSION}"


def is_installed() -> bool:
    """The empty database is put there last, so an interrupted install has none."""
    return (home() / DATABASE).is_file() and _python().exists()


def install() -> Path:
    require_extra("label", "Label Studio")
    if is_installed():
        return home()
    try:
        home().parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(f"{home()}.lock")
        try:
            lock.acquire(timeout=0)
        except Timeout:
            print("Waiting for another process to install Label Studio.", file=sys.stderr)
            lock.acquire()
        try:
            if not is_installed():
                _install_afresh()
        finally:
            lock.release()
    except OSError as error:
        raise InputError(
            f"Cannot install Label Studio in {home()}: {error.strerror or error}. "
            "XDG_CACHE_HOME chooses another place."
        ) from None
    return home()


def launch(
    data: Path, arguments: list[str], settings: dict[str, str], log: Path
) -> subprocess.Popen:
    """Run a command of the server on the folder `data`, until its standard input is closed."""
    inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    with log.open("wb") as output:
        return subprocess.Popen(
            [_python(), "-I", "-u", Path(__file__).with_name("launcher.py"), *arguments],
            env=inherited | _SETTINGS | settings | {"LABEL_STUDIO_BASE_DATA_DIR": str(data)},
            cwd=data,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,  # Ctrl+C is for judgekit, which then stops the server.
        )


def last_words(log: Path) -> str:
    lines = log.read_text(encoding="utf-8", errors="replace").strip().splitlines()
    return " ".join(" ".join(lines[-3:]).split())[-400:]


def _python() -> Path:
    return home() / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def _its_python() -> str:
    """The server's pins fail on Python 3.14, so there uv finds an older one or fetches it."""
    return sys.executable if sys.version_info < (3, 14) else ">=3.11,<3.14"


def _install_afresh() -> None:
    from uv import find_uv_bin

    print(
        f"Installing Label Studio {VERSION} in {home()}. This happens once, needs about 1 GB, "
        "and takes a few minutes.",
        file=sys.stderr,
    )
    if home().exists():
        shutil.rmtree(home())
    log = Path(f"{home()}.log")

    def uv(*arguments: str | Path) -> subprocess.Popen:
        with log.open("wb") as output:
            command = [find_uv_bin(), *arguments]
            return subprocess.Popen(command, cwd=log.parent, stdout=output, stderr=output)

    _follow("Making its environment", uv("venv", "--python", _its_python(), home()), log)
    package = f"label-studio=={VERSION}"
    _follow("Fetching its packages", uv("pip", "install", "--python", _python(), package), log)
    # Migrating takes over a minute, so every study starts from a copy of this database.
    with tempfile.TemporaryDirectory(dir=home()) as scratch:
        _follow("Preparing its database", launch(Path(scratch), ["version"], {}, log), log)
        (Path(scratch) / DATABASE).replace(home() / DATABASE)


def _follow(step: str, process: subprocess.Popen, log: Path) -> None:
    print(f"{step}...", file=sys.stderr)
    with process, progress_bars() as add:
        advance = add("Seconds", None)
        try:
            while process.poll() is None:
                try:
                    process.wait(1)
                except subprocess.TimeoutExpired:
                    advance(1, last_words(log)[-50:])
        finally:
            process.kill()
    if process.returncode:
        raise InputError(
            f"Label Studio was not installed. {step} failed: {last_words(log)} (See {log}.)"
        )
