import ipaddress
import os
import signal
import socket
import subprocess
import sys

import psutil
import pytest
from pydantic import ValidationError

from judgekit.config.sections import ScaleConfig
from judgekit.errors import InputError
from judgekit.generation.workers import run_jobs
from judgekit.generation.workers.allocation import Machine, allocate
from tests.generation.workers.cluster import ON_RAY, ROOT
from tests.generation.workers.jobs import load, wait_until

SCRIPT = """
import sys
from judgekit.config.sections import ScaleConfig
from judgekit.generation.workers import run_jobs
from tests.generation.workers.jobs import load

jobs = [("echo", 1), ("wait for", sys.argv[2])]
try:
    for _ in run_jobs(load, jobs, ScaleConfig(workers=int(sys.argv[1]), gpus_per_worker=0)):
        print("ray" in sys.modules, flush=True)
except KeyboardInterrupt:
    print("interrupted", flush=True)
    sys.stdin.read()
"""


def script(workers, awaited):
    return subprocess.Popen(
        [sys.executable, "-c", SCRIPT, str(workers), awaited],
        cwd=ROOT,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # As in a terminal.
    )


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def is_loopback(host):
    address = ipaddress.ip_address(host)
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def test_one_worker_imports_no_ray(tmp_path):
    assert script(1, tmp_path).communicate()[0].split() == ["False", "False"]


def test_one_worker_is_this_process_and_takes_jobs_as_it_needs_them(tmp_path):
    (tmp_path / "beside_the_study.py").write_text("from tests.generation.workers.jobs import work")
    jobs, progress = (("echo", number) for number in range(5)), []
    scale = ScaleConfig(workers=1, gpus_per_worker=0)
    results = run_jobs(
        lambda: __import__("beside_the_study").work, jobs, scale, progress.append, tmp_path
    )
    assert next(results)[1]["pid"] == os.getpid()
    assert (next(jobs), progress) == (("echo", 1), [{"steps": 1}, {"steps": 2}])
    results.close()
    assert str(tmp_path) not in sys.path


def test_nothing_is_loaded_for_no_jobs():
    assert list(run_jobs(pytest.fail, [], ScaleConfig(workers=2))) == []


@ON_RAY
def test_a_local_ray_is_private_and_ctrl_c_leaves_no_process(tmp_path):
    with script(2, tmp_path / "never") as driver:
        try:
            assert driver.stdout.readline() == "True\n"
            children = psutil.Process(driver.pid).children(recursive=True)
            commands, hosts = [], set()
            for process in (psutil.Process(driver.pid), *children):
                if not is_gone(process):
                    commands += process.cmdline()
                    for link in process.net_connections():
                        hosts |= {end.ip for end in (link.laddr, link.raddr) if end}
            assert any(part.endswith("raylet") for part in commands)
            assert not any(part.endswith("dashboard.py") for part in commands)
            assert hosts
            assert [host for host in hosts if not is_loopback(host)] == []

            os.killpg(driver.pid, signal.SIGINT)
            assert driver.stdout.readline() == "interrupted\n"
            wait_until(lambda: all(map(is_gone, children)), 30)
            assert driver.poll() is None
        finally:
            driver.kill()


def test_an_unreachable_cluster_is_one_message():
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        scale = ScaleConfig(address=f"127.0.0.1:{not_listening.getsockname()[1]}")
        with pytest.raises(InputError, match=r"Cannot join the Ray cluster at 127.*refused"):
            next(run_jobs(load, [("echo", 1)], scale))


@pytest.mark.parametrize(
    ("machines", "settings", "expected"),
    [
        ([(16, 0)], {}, (1, 0, 16)),
        ([(16, 0)], {"workers": 4}, (4, 0, 4)),
        ([(16, 0), (16, 0)], {}, (2, 0, 16)),
        ([(16, 8)], {}, (8, 1, 2)),
        ([(16, 8)], {"gpus_per_worker": 3}, (2, 3, 8)),
        ([(16, 2)], {"gpus_per_worker": 0.4}, (4, 0.4, 4)),
        ([(4, 0), (16, 4), (16, 4)], {"workers": 2}, (2, 1, 8)),
    ],
)
def test_workers_fill_the_gpus(machines, settings, expected):
    assert allocate([Machine(*has) for has in machines], ScaleConfig(**settings), "") == expected


@pytest.mark.parametrize("settings", [{"workers": 3}, {"gpus_per_worker": 2}])
def test_workers_that_can_never_fit_are_refused(settings):
    with pytest.raises(InputError, match="the cluster has room for"):
        allocate([Machine(8, 1)] * 2, ScaleConfig(**settings), "the cluster")


@pytest.mark.parametrize(
    "settings",
    [{"address": "head"}, {"address": "ray://head:10001"}, {"gpus_per_worker": 1.5}],
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(ValidationError, match="must be"):
        ScaleConfig(**settings)
