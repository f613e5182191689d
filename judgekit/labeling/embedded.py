"""The study's own Label Studio: installing it, starting it and stopping it.

The pinned release is installed once for each user, in an environment of its own, because its
requirements clash with ours. It listens on loopback, and keeps its data in a private folder of the
study. While it runs, that folder is locked and holds its address, so other commands can find it.
"""

import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from http.client import HTTPConnection, HTTPException
from math import inf
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from filelock import FileLock, Timeout

from judgekit.errors import InputError, require_extra
from judgekit.files.writing import replacing
from judgekit.progress import progress_bars

VERSION = "1.23.2"
LOOPBACK = "127.0.0.1"
USUAL_PORT = 8080
START_SECONDS = 600
PREPARE_SECONDS = 1800  # For the empty database, which takes a minute or two.
SETTINGS_MODULE = "judgekit.labeling.server.settings"
# How long an item stays reserved for the person who has it open. Their page renews the hold, and
# browsers run the timers of a hidden tab only once a minute.
HOLD_SECONDS = 150

# The server's folder in a study, and the files in it.
FOLDER = "label-studio"
DATABASE, CREDENTIALS, LOG = "label_studio.sqlite3", "credentials.json", "server.log"
_ADDRESS, _LOCK, _ACCOUNTS = "address.txt", "running.lock", "accounts.json"
_TEMPORARY = "temporary"  # Follows the address of a server that ends with its command.

_LAUNCHER = Path(__file__).parent / "server" / "launcher.py"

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
    """The folder of the server's environment, in the user's cache."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache.absolute() / "judgekit" / f"label-studio-{VERSION}"


def is_installed() -> bool:
    """Whether an install has finished. Its last step is to put the empty database there."""
    return (home() / DATABASE).is_file() and _python().exists()


def install() -> Path:
    """Install the server unless that has been done, and return its `home`."""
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


def _launch(
    data: Path, arguments: list[str], settings: dict[str, str], log: Path
) -> subprocess.Popen:
    """Run a command of the server on the folder `data`, until its standard input is closed."""
    inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    with log.open("wb") as output:
        return subprocess.Popen(
            [_python(), "-I", "-u", _LAUNCHER, *arguments],
            env=inherited | _SETTINGS | settings | {"LABEL_STUDIO_BASE_DATA_DIR": str(data)},
            cwd=data,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,  # Ctrl+C is for judgekit, which then stops the server.
        )


def _end_of(log: Path) -> str:
    """The last lines of a log, on one line."""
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
        preparing = _launch(Path(scratch), ["version"], {}, log)
        _follow("Preparing its database", preparing, log, PREPARE_SECONDS)
        (Path(scratch) / DATABASE).replace(home() / DATABASE)


def _follow(step: str, process: subprocess.Popen, log: Path, seconds: float = inf) -> None:
    """Show the progress of one step of the install, and refuse to go on if it fails or hangs."""
    deadline = time.monotonic() + seconds
    print(f"{step}...", file=sys.stderr)
    with process, progress_bars() as add:
        advance = add("Seconds", None)
        try:
            while process.poll() is None:
                try:
                    process.wait(1)
                except subprocess.TimeoutExpired:
                    advance(1, _end_of(log)[-50:])
                    if time.monotonic() > deadline:
                        raise InputError(
                            f"Label Studio was not installed. {step} took more than "
                            f"{seconds / 60:g} minutes, and was stopped. (See {log}.)"
                        ) from None
        finally:
            process.kill()
    if process.returncode:
        raise InputError(
            f"Label Studio was not installed. {step} failed: {_end_of(log)} (See {log}.)"
        )


class Running(NamedTuple):
    """The address of a running server, and its owner's token."""

    url: str
    token: str
    is_lasting: bool  # It runs for annotators, and does not end with a command such as `pull`.
    process: subprocess.Popen | None  # None when another process started it.


def find(data: Path) -> Running | None:
    """The server that some judgekit has started on this folder. One that is starting is awaited."""
    while _is_locked(data):
        with suppress(FileNotFoundError):
            url, *marks = (data / _ADDRESS).read_text().split()
            return Running(url, _credentials(data)["token"], _TEMPORARY not in marks, None)
        time.sleep(0.2)
    return None


@contextmanager
def running(
    data: Path, port: int | None, public_url: str | None, is_lasting: bool
) -> Iterator[Running]:
    """Have the server on the folder `data` up for the length of the block.

    One that runs already is used, but a lasting one takes the place of one that will end with its
    command. Without a `port` it takes the usual one if that is free. Port 0 is any free one.
    """
    data, is_told = data.absolute(), False
    while True:
        found = find(data)
        if found and (found.is_lasting or not is_lasting):
            yield found
            return
        if found and not is_told:
            print("Waiting for another judgekit command to finish.", file=sys.stderr)
            is_told = True
        if not found and (lock := _claimed(data)):
            break
        time.sleep(0.2)
    with ExitStack() as stack:
        stack.callback(lock.release)
        port, credentials = _free_port(port), _credentials(data)
        print("Starting Label Studio...", file=sys.stderr)
        flags = ["--no-browser", "--enable-legacy-api-token", "--internal-host", LOOPBACK]
        settings = _settings(credentials, public_url) | {
            "JUDGEKIT_STUDY": data.resolve().parent.name
        }
        process = _launch(data, ["start", *flags, "--port", str(port)], settings, data / LOG)
        stack.callback(_stop, process, data)
        _await_health(process, port, data / LOG)
        url = f"http://{LOOPBACK}:{port}"
        _write_privately(data / _ADDRESS, url if is_lasting else f"{url} {_TEMPORARY}")
        yield Running(url, credentials["token"], is_lasting, process)


def _claimed(data: Path) -> FileLock | None:
    """Lock the folder and make it ready for a server, unless another process was quicker."""
    install()
    lock = FileLock(data / _LOCK, timeout=0)
    try:
        data.mkdir(mode=0o700, exist_ok=True)
        data.chmod(0o700)
        lock.acquire()
        (data / _ADDRESS).unlink(missing_ok=True)
        _prepare_folder(data)
    except Timeout:
        return None
    except OSError as error:
        lock.release()
        raise InputError(f"Cannot write to {data}: {error.strerror}.") from None
    return lock


def remember_accounts(data: Path, accounts: list[dict[str, Any]] | None) -> None:
    """Keep the accounts for `status`, which starts no server. A server without roles has none."""
    if accounts is None:
        (data / _ACCOUNTS).unlink(missing_ok=True)
        return
    data.mkdir(mode=0o700, exist_ok=True)
    with replacing(data / _ACCOUNTS) as draft:
        draft.write_text(json.dumps(accounts))


def remembered_accounts(data: Path) -> list[dict[str, Any]] | None:
    """The accounts as a command last saw them, if one has."""
    with suppress(OSError):
        return json.loads((data / _ACCOUNTS).read_text())
    return None


def drop_exports(data: Path) -> None:
    """Delete the server's copies of its exports, since each pull leaves a whole project there."""
    for path in (data / "export").glob("project-*.json"):
        with suppress(OSError):
            path.unlink()


def _is_locked(data: Path) -> bool:
    if not (data / CREDENTIALS).exists():
        return False
    try:
        with FileLock(data / _LOCK, timeout=0):
            return False
    except Timeout:
        return True


def _prepare_folder(data: Path) -> None:
    """Give the folder an empty database and an owner's login, unless it has them."""
    (data / ".gitignore").write_text("*\n")
    if not (data / DATABASE).exists():
        draft = shutil.copyfile(home() / DATABASE, data / "database.part")
        draft.replace(data / DATABASE)
    if not (data / CREDENTIALS).exists():
        # The server applies a password and a token only to an account that it has yet to make.
        owner = {
            "email": f"owner-{secrets.token_hex(3)}@judgekit.invalid",
            "password": secrets.token_urlsafe(18),
            "token": secrets.token_hex(20),
        }
        _write_privately(data / CREDENTIALS, json.dumps(owner, indent=2))


def _credentials(data: Path) -> dict[str, str]:
    try:
        found = json.loads((data / CREDENTIALS).read_text())
        return {name: found[name] for name in ("email", "password", "token")}
    except (KeyError, TypeError, ValueError):
        raise InputError(f"{data / CREDENTIALS} is damaged. Delete it to get new ones.") from None


def _write_privately(path: Path, text: str) -> None:
    """Write a file that only this user can read, and that nobody sees half written."""
    draft = path.with_suffix(".part")
    with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
        file.write(text)
    draft.replace(path)


def _settings(credentials: dict[str, str], public_url: str | None) -> dict[str, str]:
    settings = {
        "LABEL_STUDIO_USERNAME": credentials["email"],
        "LABEL_STUDIO_PASSWORD": credentials["password"],
        "LABEL_STUDIO_USER_TOKEN": credentials["token"],
        "ALLOWED_HOSTS": f"{LOOPBACK},localhost",
        "DJANGO_SETTINGS_MODULE": SETTINGS_MODULE,
        "TASK_LOCK_TTL": str(HOLD_SECONDS),
    }
    if public_url:
        public = urlsplit(public_url)
        settings["ALLOWED_HOSTS"] += f",{public.hostname}"
        settings["LABEL_STUDIO_HOST"] = public_url
        settings["CSRF_TRUSTED_ORIGINS"] = f"{public.scheme}://{public.netloc}"
        settings["SESSION_COOKIE_SECURE"] = str(int(public.scheme == "https"))
    return settings


def _free_port(wanted: int | None) -> int:
    for port in (USUAL_PORT, 0) if wanted is None else (wanted,):
        with suppress(OSError), socket.create_server((LOOPBACK, port)) as probe:
            return probe.getsockname()[1]
    raise InputError(
        f"Port {wanted} is in use or not allowed. Choose another with --port, or with `port` "
        "under [labeling]."
    )


def _await_health(process: subprocess.Popen, port: int, log: Path) -> None:
    deadline = time.monotonic() + START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        connection = HTTPConnection(LOOPBACK, port, timeout=60)
        try:
            connection.request("GET", "/health/")
            if connection.getresponse().status == 200:
                return
        except (HTTPException, OSError):
            pass
        finally:
            connection.close()
        time.sleep(0.2)
    raise InputError(f"Label Studio did not start: {_end_of(log)} (See {log}.)")


def _stop(process: subprocess.Popen, data: Path) -> None:
    (data / _ADDRESS).unlink(missing_ok=True)
    with process:  # Leaving this closes its input and waits for it.
        process.terminate()
