import gc
import sqlite3
import threading

import pytest
from playwright.sync_api import sync_playwright

from judgekit.store import database
from tests.helpers import program


def pytest_collection():
    """Importing torch, transformers and scipy makes a million objects, and hardly any garbage."""
    gc.disable()


def pytest_collection_finish():
    """Otherwise every collection of garbage walks through all that was imported."""
    gc.freeze()
    gc.set_threshold(50_000)
    gc.enable()


@pytest.hookimpl(tryfirst=True)  # Older releases of xdist read the marks in this hook.
def pytest_collection_modifyitems(items):
    """Share the tests among workers by the file, so that a module's fixtures are made once.

    The groups that tests name themselves hold servers and take longest. They go first, so that no
    worker is left with one at the end.
    """
    items.sort(key=lambda item: not item.get_closest_marker("xdist_group"))
    for item in items:
        if not item.get_closest_marker("xdist_group"):
            item.add_marker(pytest.mark.xdist_group(f"{item.path.parent.name}.{item.path.stem}"))


@pytest.fixture(scope="module")
def browser():
    path = program("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def read_for_long(monkeypatch):
    """Starts a reader that holds a study many times longer than a quick command would wait."""
    monkeypatch.setattr(database, "WAIT_SECONDS", 0.05)
    monkeypatch.setattr(database, "TURN_SECONDS", 0.05)

    def start(study):
        path = study.folder / "study.sqlite"
        reader = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
        reader.execute("BEGIN")
        reader.execute("SELECT count(*) FROM outputs").fetchall()
        threading.Timer(3, reader.close).start()

    return start
