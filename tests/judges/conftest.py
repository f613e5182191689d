import pytest

from judgekit.judges import asking, batches, running
from tests.judges.server import Server


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(asking, "FIRST_WAIT", 0.001)
    monkeypatch.setattr(batches, "SETTLE_SECONDS", 0)
    monkeypatch.setattr(running, "POLL_SECONDS", 0.01)
    with Server() as server:
        yield server
