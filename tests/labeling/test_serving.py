"""Installing, starting and stopping the embedded server."""

import json
import re
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import httpx
import psutil
import pytest

import judgekit
from judgekit.labeling import embedded, pushing
from judgekit.labeling.client import Client, is_reachable
from judgekit.labeling.server import launcher
from tests.helpers import program
from tests.labeling.helpers import (
    ON_SERVER,
    PASSWORD,
    STOCK_SETTINGS,
    Annotator,
    Person,
    command,
    configure,
    current,
    drawn_study,
    need_server,
    project_of,
    serving,
    wait_for,
)

# It stands for a pull that takes long, and ends only when it is killed.
SLOW_COMMAND = """
import time
from pathlib import Path
from judgekit.context import Context
from judgekit.labeling.client import ANY_PORT, reached
with reached(Context(Path.cwd()), ANY_PORT) as server:
    print(server.url, server.invite_link, flush=True)
    time.sleep(600)
"""


def python(study, *arguments):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, *arguments], cwd=study.folder, text=True, **pipes)


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def test_serve_waits_for_a_commands_server_and_each_ends_with_its_judgekit(tmp_path):
    need_server()
    public = "https://label.example.org"
    settings = f'[labeling]\npublic_url = "{public}"\noverlap_share = 0'
    study = drawn_study(tmp_path / "study", settings=settings)
    with ExitStack() as stack:
        slow = stack.enter_context(python(study, "-c", SLOW_COMMAND))
        stack.callback(slow.kill)
        _, link = slow.stdout.readline().split()
        (temporary,) = psutil.Process(slow.pid).children()
        serve = stack.enter_context(python(study, "-m", "judgekit", "label", "serve", "--port=0"))
        stack.callback(serve.terminate)
        first = command(study, "label", "push")
        assert "8 added" in first and "label serve" in first and public not in first
        assert "Waiting for another judgekit command" in serve.stderr.readline()

        slow.kill()
        wait_for(lambda: has_ended(temporary), "the server to end with its judgekit")
        running, invite = serve.stdout.readline(), serve.stdout.readline()
        assert "is running" in running and invite.split()[-1] == link
        (lasting,) = psutil.Process(serve.pid).children()
        second = command(study, "label", "push")
        assert "0 added, 8 already there" in second and public in second
    assert serve.returncode == 0 and has_ended(lasting) and not is_reachable(study.folder)
    assert link.startswith(f"{public}/user/signup/?token=")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def https_proxy(folder, port, server):
    """nginx, with the config that the docs give."""
    docs = Path(__file__).parents[2].joinpath("docs/labeling.md").read_text(encoding="utf-8")
    site = re.search(r"```nginx\n(.*?)```", docs, re.S)[1].replace("/etc/ssl", str(folder))
    site = site.replace("listen 443", f"listen 127.0.0.1:{port}")
    site = site.replace("http://127.0.0.1:8080", server.url)
    temporary = "".join(f"{x}_temp_path tmp;" for x in ("client_body", "proxy"))
    config = "daemon off; master_process off; pid pid; events {}"
    config += f"http {{ access_log off; {temporary} {site} }}"
    (folder / "nginx.conf").write_text(config)
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost"
    files = ["-keyout", "label.key", "-out", "label.crt"]
    if not (folder / "label.key").exists():
        subprocess.run([*request.split(), *files], cwd=folder, check=True, capture_output=True)
    line = [program("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
    with subprocess.Popen(line) as nginx:
        try:
            wait_for(lambda: is_listening(nginx), "nginx to listen")
            yield
        finally:
            nginx.terminate()


def is_listening(process):
    return any(one.status == "LISTEN" for one in psutil.Process(process.pid).net_connections())


def push_until_killed(study, server):
    """The server is killed while it has the second of three uploads in hand."""
    upload, sent = Client.upload, []

    def fatal(client, project, batch):
        sent.append(batch)
        if len(sent) != 2:
            return upload(client, project, batch)
        killer = threading.Timer(0.02, server.process.kill)
        killer.start()
        try:
            return upload(client, project, batch)
        finally:
            killer.join()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pushing, "BATCH_TASKS", 2)
        patch.setattr(Client, "upload", fatal)
        with pytest.raises(judgekit.InputError, match="safe to repeat"):
            study.label_push()
    assert study.status()["next"] == "judgekit label push"


def test_a_killed_server_goes_on_with_the_gate_behind_https_and_through_an_outage(
    browser, tmp_path
):
    """Each start is slow, so one study meets all of this. At first its server has no gate."""
    settings = "[labeling]\noverlap_share = 0"
    study = drawn_study(tmp_path / "study", n=9, settings=settings, draw=4)
    with serving(study, SETTINGS_MODULE=STOCK_SETTINGS) as server:
        project = project_of(study.label_push())
        ann = Person(server, "ann@example.org")
        ann.label(server.client.tasks(project)[0].id, "valid")
        token = ann.send("GET", "current-user/token")["token"]
        study.label_pull()
        study.sample(5)
        push_until_killed(study, server)

    port = free_port()
    public = f"https://127.0.0.1:{port}"
    configure(study, f'[labeling]\noverlap_share = 0\npublic_url = "{public}"')
    bob = Annotator(browser, public, ignore_https_errors=True)
    with serving(study) as server, closing(bob):
        pushed = study.label_push()
        assert (pushed.added, pushed.present) in ((3, 6), (1, 8))
        assert len(server.client.tasks(project)) == 9
        ann.http.base_url = server.url
        assert ann.next(project)["progress"]["done"] == 1
        old_token = {"Authorization": f"Token {token}"}
        assert ann.http.get("/api/projects/", headers=old_token).status_code == 403
        with https_proxy(tmp_path, port, server):
            bob.page.goto(server.invite_link)
            bob.send_form(email="bob@example.org", password=PASSWORD)
            bob.page.get_by_role("button", name="Start labelling").click()
            first = bob.output()
        bob.type("1", "n", "x", "Control+Enter")
        bob.page.get_by_text("Not saved. The server does not answer").wait_for()
        assert bob.output() == first
        with https_proxy(tmp_path, port, server):
            bob.press("Control+Enter")
        study.label_pull()
    expected = [("ann@example.org", 1, None), ("bob@example.org", 1, "x")]
    assert sorted(current(study, "annotator, label, note")) == expected and bob.strays == []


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


def test_on_windows_the_launcher_never_reads_its_input(monkeypatch):
    """The stand-ins answer as Python's own modules do there: a closed pipe is a broken one."""
    happened = []

    def peek(handle):
        happened.append(f"peek at {handle}")
        if len(happened) == 2:
            raise BrokenPipeError

    monkeypatch.setitem(sys.modules, "msvcrt", SimpleNamespace(get_osfhandle="file {}".format))
    monkeypatch.setitem(sys.modules, "_winapi", SimpleNamespace(PeekNamedPipe=peek))
    monkeypatch.setattr(launcher, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(launcher, "os", SimpleNamespace(_exit=happened.append))
    launcher.end_with_parent()
    assert happened == ["peek at file 0", "peek at file 0", 0]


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


def test_a_database_that_is_never_ready_ends_the_install(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    hanging = tmp_path / "launcher.py"
    hanging.write_text("import time; time.sleep(600)")
    uv = tmp_path / "uv"
    uv.write_text(f"#!/bin/sh\nmkdir -p '{embedded.home()}'")
    uv.chmod(0o700)
    monkeypatch.setattr("uv.find_uv_bin", lambda: uv)
    monkeypatch.setattr(embedded, "_python", lambda: Path(sys.executable))
    monkeypatch.setattr(embedded, "_LAUNCHER", hanging)
    monkeypatch.setattr(embedded, "PREPARE_SECONDS", 0)
    with pytest.raises(judgekit.InputError, match="Preparing its database took more than"):
        embedded.install()
    assert not embedded.is_installed()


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
