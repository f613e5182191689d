import pytest

from judgekit.judges import asking, batches, running
from tests.judges.server import Server


@pytest.fixture
def server(monkeypatch, tmp_path):
    monkeypatch.setattr(asking, "FIRST_WAIT", 0.001)
    monkeypatch.setattr(batches, "SETTLE_SECONDS", 0)
    monkeypatch.setattr(running, "POLL_SECONDS", 0.01)
    # The server speaks plain HTTP, and each client would parse the system's certificates.
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))
    with Server() as server:
        yield server
