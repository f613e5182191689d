"""A run whose output goes to a file shows that it is alive, even inside one long call."""

import re
from collections import Counter
from itertools import count
from types import SimpleNamespace

import pytest

from judgekit import progress
from judgekit.context import Context
from judgekit.generation import progress as run_progress
from judgekit.generation.engine import loading, passes
from judgekit.generation.jobs import PREFILLED, TO_PREFILL, WRITTEN, Job, Trace
from judgekit.generation.planning import plan_for
from judgekit.generation.setup import Setup
from tests.generation.workers.jobs import wait_until


@pytest.fixture
def await_line(monkeypatch):
    """Waits until the heartbeat has printed a line of this pattern."""
    lines = []
    monkeypatch.setattr(progress, "LOG_SECONDS", 0.005)
    monkeypatch.setattr(progress, "print", lambda text, **_: lines.append(text), raising=False)
    return lambda pattern: wait_until(
        lambda: any(re.fullmatch(pattern, each) for each in lines), 30
    )


def test_every_stage_is_logged_while_it_holds_the_run_up(configured, monkeypatch, await_line):
    def hold_up(owner, name, pattern, when=lambda *_: True):
        real = getattr(owner, name)

        def held(*arguments):
            if when(*arguments):
                await_line(f"Generating: {pattern}")
                monkeypatch.setattr(owner, name, real)
            return real(*arguments)

        monkeypatch.setattr(owner, name, held)

    nothing, speed = "0 of 6 traces and 0 of 12 outputs done", r"[\d,.]+ tokens/s"
    hold_up(loading, "load_model", f"loading tiny; {nothing}; the time left is not known yet.")
    prefilling = f"prefilling {speed}; {nothing}; about .+ left in this prefill."
    hold_up(passes, "compress", prefilling, lambda row, layer, states: layer.index == 1)
    writing = f"writing {speed}; .+ done; .+ left."
    steps = count()
    hold_up(passes, "choose", writing, lambda *_: next(steps) == 2)
    assert configured().generate().outputs == 12
    await_line(f"Generating: {prefilling}")
    await_line(f"Generating: {writing}")


def test_the_time_left_begins_as_a_bound_and_learns_from_finished_jobs(configured, monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr(run_progress, "time", clock)
    study = Context(configured(max_trace_tokens=1000).folder)
    with study.open() as db:
        setup = Setup(study, db, may_download=False)
        run = run_progress.RunProgress(setup, plan_for(setup), traces_only=True)

    def after(seconds, tokens):
        clock.monotonic = lambda: seconds
        run.count(Counter(tokens))
        return run.line().removeprefix("Generating: ").split("; ")

    after(500, {TO_PREFILL: 800})  # The model has loaded.
    state, _, left = after(520, {PREFILLED: 200})
    assert (state, left) == ("prefilling 10.0 tokens/s", "about 60 seconds left in this prefill.")
    state, _, left = after(620, {WRITTEN: 200})  # Of 6,000 tokens that the limit allows.
    assert state == "writing 2.0 tokens/s" and "at most 48 minutes of writing left" in left
    trace = Trace("", 100, "stop")
    for instance in setup.instances[:2]:
        run.finish(Job("traces", instance.prompt, setup.sampling, traces=[trace]))
    assert run.line().endswith("2 of 6 traces done; about 4 minutes left.")


def test_each_unfinished_bar_is_logged_with_its_speed_and_time_left(await_line):
    with progress.progress_bars() as add:
        add("finished", 1)(1, "")
        advance = add("judge", 4, lambda: 500)
        advance(0, "loading the model")
        await_line("judge: 0 of 4 done; loading the model")
        advance(1, "")
        await_line(r"judge: 1 of 4 done; [\d.]+ tokens/s; about \d+ \w+ left")
