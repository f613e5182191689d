"""Start a private Ray on this machine, or join a cluster."""

import logging
import os
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from math import ceil
from typing import Any
from unittest.mock import patch

import ray
from ray._private import node, ray_constants, worker

from judgekit.config.sections import ScaleConfig
from judgekit.errors import InputError
from judgekit.generation.workers.allocation import Allocation, Machine, allocate

CONNECT_SECONDS = 10
OBJECT_STORE_BYTES = 500_000_000  # Only jobs and results pass through it.

# What workers print stays in Ray's logs, because our stdout is for results. The hook would
# upload the current folder under `uv run`.
_OPTIONS: dict[str, Any] = {
    "log_to_driver": False,
    "logging_level": logging.ERROR,
    "_skip_env_hook": True,
}


@contextmanager
def connected(scale: ScaleConfig, local: Allocation | None) -> Iterator[Allocation]:
    """Start a Ray for the `local` allocation, or without one join the cluster of [scale].

    A Ray that the caller's program has started is used as it is, and left running.
    """
    with ExitStack() as stack:
        if not ray.is_initialized():
            if threading.current_thread() is threading.main_thread():  # Ray replaces this handler.
                stack.callback(signal.signal, signal.SIGTERM, signal.getsignal(signal.SIGTERM))
            stack.enter_context(patch.object(worker, "print_to_stdstream", _print_to_stderr))
            if local:
                stack.enter_context(private_ray())
            stack.callback(ray.shutdown, wait_for_processes=True)
            if local:
                _start(local)
                yield local
                return
            _join(str(scale.address))
        resources = [entry["Resources"] for entry in ray.nodes() if entry["Alive"]]
        machines = [Machine(int(has.get("CPU", 0)), int(has.get("GPU", 0))) for has in resources]
        yield allocate(machines, scale, "the Ray cluster")


@contextmanager
def private_ray() -> Iterator[None]:
    """Any Ray that starts in here listens on loopback only, and calls nobody."""
    settings = {"RAY_USAGE_STATS_ENABLED": "0", ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR: "0"}
    before = {name: os.environ.get(name) for name in settings}
    os.environ.update(settings)
    try:
        # With the dashboard and usage reports both off, Ray still starts the dashboard's process,
        # which asks three cloud metadata services where it is. No option prevents that.
        with (
            patch.object(node.Node, "start_api_server"),
            patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
        ):
            yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


def _print_to_stderr(notice: dict[str, Any], *_: Any, **__: Any) -> None:
    """Print Ray's notices on stderr. On stdout they would break the output of --json."""
    for line in notice["lines"]:
        print(f"Ray: {line.partition('. ')[0]}", file=sys.stderr)


def _start(allocation: Allocation) -> None:
    per_gpu = int(1 / allocation.gpus) if 0 < allocation.gpus < 1 else None
    try:
        ray.init(
            address="local",
            num_cpus=allocation.workers,
            num_gpus=ceil(
                allocation.workers / per_gpu if per_gpu else allocation.workers * allocation.gpus
            ),
            object_store_memory=OBJECT_STORE_BYTES,
            include_dashboard=False,
            **_OPTIONS,
        )
    except Exception as error:  # Ray raises a bare Exception when it is too slow to start.
        raise InputError(
            f"Ray did not start on this machine: {str(error)[:300]} "
            "Try again, or set `workers = 1` under [scale] to do without it."
        ) from error


def _join(address: str) -> None:
    try:
        if address != "auto":  # Ray itself would keep trying for many minutes.
            host, _, port = address.rpartition(":")
            socket.create_connection((host.strip("[]"), int(port)), CONNECT_SECONDS).close()
        with patch.object(ray_constants, "NUM_REDIS_GET_RETRIES", 1):  # A try can take 40 s.
            ray.init(address=address, **_OPTIONS)
    except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        cause = " ".join(str(error.__cause__ or error).split())
        cause = cause.partition(" Last connection error: Traceback")[0][:400].rstrip(".")
        raise InputError(
            f"Cannot join the Ray cluster at {address}: {cause}. Check `address` under [scale], "
            "and run judgekit on one of the cluster's machines."
        ) from None
