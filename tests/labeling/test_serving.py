"""Installing, starting and stopping the embedded server."""

import json
import re
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import psutil
import pytest

import judgekit
from judgekit.labeling import embedded
from judgekit.labeling.client import is_reachable
from tests.labeling.helpers import ON_SERVER, command, drawn_study, need_server


def serving(study):
    line = [sys.executable, "-m", "judgekit", "label", "serve", "--port", "0"]
    return subprocess.Popen(line, cwd=study.folder, stdout=subprocess.PIPE, text=True)


@ON_SERVER
def test_serve_stops_cleanly_or_dies_with_judgekit_and_keeps_its_data(tmp_path):
    need_server()
    public = "https://label.example.org"
    study = drawn_study(tmp_path / "study", settings=f'[labeling]\npublic_url = "{public}"')
    assert not is_reachable(study.folder)
    said = []
    for ending, status in ((signal.SIGKILL, -9), (signal.SIGTERM, 0)):
        with serving(study) as process:
            try:
                _, link = (process.stdout.readline().split()[-1] for _ in range(2))
                (server,) = psutil.Process(process.pid).children()
                said.append((link, command(study, "label", "push")))
            finally:
                process.send_signal(ending)
        assert process.returncode == status and not is_reachable(study.folder)
        deadline = time.monotonic() + 30
        while server.is_running() and server.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline
            time.sleep(0.1)
    (link, first), (same_link, second) = said
    assert link == same_link and link.startswith(f"{public}/user/signup/?token=")
    assert "8 added" in first and "0 added, 8 already there" in second and public in second


@ON_SERVER
def test_the_server_is_private(server, host):
    data = host.folder / embedded.FOLDER
    assert data.stat().st_mode & 0o777 == 0o700
    assert (data / embedded.CREDENTIALS).stat().st_mode & 0o777 == 0o600
    credentials, log = json.loads((data / embedded.CREDENTIALS).read_text()), data / embedded.LOG
    assert not any(credentials[name] in log.read_text() for name in ("token", "password"))
    process = psutil.Process(server.process.pid)
    assert {found.laddr.ip for found in process.net_connections()} == {"127.0.0.1"}
    assert "PYTEST_VERSION" not in process.environ()
    with httpx.Client(base_url=server.url, trust_env=False, timeout=60) as stranger:
        stranger.get("/user/login/")
        form = {"email": "no@example.org", "password": "not invited at all"}
        form["csrfmiddlewaretoken"] = stranger.cookies["csrftoken"]
        assert stranger.post("/user/signup/", data=form).status_code == 403
    with host.label_serve() as again:
        assert (again.url, again.process) == (server.url, None)


def test_the_launcher_refuses_call_outs():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        connect = f"socket.socket().connect({listener.getsockname()})"
        guard = "launcher.refuse_call_outs()"
        opening = "import socket; from judgekit.labeling.server import launcher"
        free, guarded = (
            subprocess.run([sys.executable, "-c", "; ".join(lines)], capture_output=True, text=True)
            for lines in ((opening, connect), (opening, guard, connect))
        )
    assert free.returncode == 0 and "keeps this server from calling out" in guarded.stderr


def test_the_server_needs_no_package_but_django():
    """It runs in Label Studio's environment, where our requirements may be missing."""
    package = Path(embedded.__file__).with_name("server")
    sources = "".join(path.read_text() for path in package.glob("*.py"))
    imported = set(re.findall(r"^\s*(?:from|import) ([\w.]+)", sources, re.M))
    others = {
        name for name in imported if not name.startswith(("django", "judgekit.labeling.server."))
    }
    assert "judgekit.assets" in others
    # With -S, Python finds no installed package.
    line = [sys.executable, "-S", "-E", "-c", f"import {', '.join(others)}"]
    subprocess.run(line, cwd=package.parents[2], check=True)


def test_a_port_in_use_is_an_error(tmp_path):
    need_server()
    study = judgekit.Study.init(tmp_path)
    with (
        socket.create_server(("127.0.0.1", 0)) as taken,
        pytest.raises(judgekit.InputError, match="is in use"),
        study.label_serve(port=taken.getsockname()[1]),
    ):
        pass


def test_a_failed_install_is_one_message_and_does_not_count(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("UV_OFFLINE", "1")
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv"))
    embedded.home().mkdir(parents=True)
    (embedded.home() / "half-written").touch()
    with pytest.raises(judgekit.InputError, match="Fetching its packages failed"):
        embedded.install()
    assert not embedded.is_installed() and not (embedded.home() / "half-written").exists()


def test_two_installs_at_once_do_the_work_once(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    runs = []

    def slow_install():
        runs.append(time.sleep(0.3))
        embedded._python().parent.mkdir(parents=True)
        embedded._python().touch()
        (embedded.home() / embedded.DATABASE).touch()

    monkeypatch.setattr(embedded, "_install_afresh", slow_install)
    with ThreadPoolExecutor(2) as pool:
        homes = list(pool.map(lambda _: embedded.install(), range(2)))
    assert len(runs) == 1 and homes == [embedded.home()] * 2
