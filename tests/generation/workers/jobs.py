"""What the tests' workers do. A job is (what to do, its argument)."""

import os
import signal
import time
import warnings
from collections import Counter
from pathlib import Path

from judgekit.errors import InputError, InputWarning
from judgekit.generation.workers.interface import NOT_YET, Turn


def load():
    return work


def load_and_die():
    os.kill(os.getpid(), signal.SIGKILL)


def work(job, report):
    action, argument = job
    report(Counter(steps=1))
    if action == "die":
        with Path(argument).open("a") as attempts:
            attempts.write("x")
        load_and_die()
    if action == "die once" and not Path(argument).exists():
        time.sleep(0.6)
        report(Counter(steps=1))
        Path(argument).touch()
        time.sleep(1)
        load_and_die()
    if action == "meet":  # Ends only when two processes are in it.
        (Path(argument) / str(os.getpid())).touch()
        wait_until(lambda: len(list(Path(argument).iterdir())) >= 2)
    if action == "wait for":
        wait_until(lambda: report(Counter(steps=0)) or Path(argument).exists())
    if action == "refuse":
        raise InputError(argument)
    if action == "warn":
        warnings.warn(argument, InputWarning, stacklevel=1)
    report(Counter(steps=2))
    return {"argument": argument, "pid": os.getpid(), "parent": os.getppid()}


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


class Holding:
    """Holds up to four jobs, and finishes the oldest when it is full or is given none."""

    def __init__(self):
        self.held = {}

    def turn(self, jobs, report):
        self.held |= jobs
        if jobs and len(self.held) < 4:
            return Turn({}, True)
        company, number = len(self.held), next(iter(self.held))
        return Turn({number: work(self.held.pop(number), report) | {"company": company}}, True)


def in_stages(first, taken):
    """A job's second stage is ready once its first result is in `taken`."""
    yield from first
    sent = 0
    while True:
        ready = [job for job, _ in taken if job in first and job[0] == "echo"][sent:]
        sent += len(ready)
        yield from [("echo", f"after {job[1]}") for job in ready] or [NOT_YET]
