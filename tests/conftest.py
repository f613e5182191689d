import gc
import sqlite3
import threading

import pytest
from playwright.sync_api import sync_playwright

from judgekit.store import database
from tests.helpers import program


def pytest_collection_finish():
    """Otherwise every collection of garbage walks through all of torch, transformers and scipy."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="module")
def browser():
    path = program("chromium", "chromium-browser", "google-chrome")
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
