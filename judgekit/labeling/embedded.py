"""The study's own Label Studio, on loopback, with its data in a private folder."""

import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from filelock import FileLock, Timeout

from judgekit.errors import InputError
from judgekit.labeling import install

LOOPBACK = "127.0.0.1"
FOLDER = "label-studio"
CREDENTIALS = "credentials.json"
LOG = "server.log"
USUAL_PORT = 8080
START_SECONDS = 600
SETTINGS_MODULE = "judgekit.labeling.server.settings"
HOLD_SECONDS = 150  # Browsers run the timers of a hidden tab only once a minute.

_ADDRESS, _LOCK = "address.txt", "running.lock"


class Running(NamedTuple):
    url: str
    token: str
    process: subprocess.Popen | None  # None when another process started it.


def find(data: Path) -> Running | None:
    """The server that some judgekit has started on this folder. One that is starting is awaited."""
    while _is_locked(data):
        with suppress(FileNotFoundError):
            return Running((data / _ADDRESS).read_text(), _credentials(data)["token"], None)
        time.sleep(0.2)
    return None


@contextmanager
def started(data: Path, port: int | None, public_url: str | None) -> Iterator[Running]:
    """Without a `port` it takes the usual one if that is free. Port 0 is any free one."""
    install.install()
    data = data.absolute()
    with ExitStack() as stack:
        try:
            data.mkdir(mode=0o700, exist_ok=True)
            data.chmod(0o700)
            stack.enter_context(FileLock(data / _LOCK, timeout=1))
            (data / _ADDRESS).unlink(missing_ok=True)
            _furnish(data)
        except Timeout:
            raise InputError(f"Label Studio is already running on {data}.") from None
        except OSError as error:
            raise InputError(f"Cannot write to {data}: {error.strerror}.") from None
        port, credentials = _free_port(port), _credentials(data)
        print("Starting Label Studio...", file=sys.stderr)
        flags = ["--no-browser", "--enable-legacy-api-token", "--internal-host", LOOPBACK]
        settings = _settings(credentials, public_url)
        process = install.launch(data, ["start", *flags, "--port", str(port)], settings, data / LOG)
        stack.callback(_stop, process, data)
        _await_health(process, port, data / LOG)
        url = f"http://{LOOPBACK}:{port}"
        _write_privately(data / _ADDRESS, url)
        yield Running(url, credentials["token"], process)


def drop_exports(data: Path) -> None:
    """The server keeps a copy of every export, which for each pull is a whole project."""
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


def _furnish(data: Path) -> None:
    (data / ".gitignore").write_text("*\n")
    if not (data / install.DATABASE).exists():
        draft = shutil.copyfile(install.home() / install.DATABASE, data / "database.part")
        draft.replace(data / install.DATABASE)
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
    raise InputError(f"Label Studio did not start: {install.last_words(log)} (See {log}.)")


def _stop(process: subprocess.Popen, data: Path) -> None:
    (data / _ADDRESS).unlink(missing_ok=True)
    with process:  # Leaving this closes its input and waits for it.
        process.terminate()
