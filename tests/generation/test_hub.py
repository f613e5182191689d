"""The real hub client, against a stand-in on loopback."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants

from judgekit import InputError
from tests.generation.studies import outputs_of

COMMIT = "a" * 40
FILES = {
    "README.md": "Sums",
    "main/train-00000-of-00001.jsonl": '{"question": "9"}',
    "main/test-00000-of-00002.jsonl": '{"question": "1"}',
    "main/test-00001-of-00002.jsonl": '{"question": "2"}',
}


@pytest.fixture
def asked(monkeypatch, tmp_path):
    paths = []

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            paths.append(path := self.path.partition("?")[0])
            body = FILES.get(path.removeprefix(f"/datasets/org/sums/resolve/{COMMIT}/"))
            if path == "/api/datasets/org/sums":
                files = [{"rfilename": name} for name in FILES]
                body = json.dumps({"id": "org/sums", "sha": COMMIT, "siblings": files})
            data = (body or "").encode()
            self.send_response(200 if body else 404)
            self.send_header("Content-Length", str(len(data)))
            self.send_header("ETag", hashlib.sha1(data).hexdigest())
            self.send_header("X-Repo-Commit", COMMIT)
            self.end_headers()
            self.wfile.write(data * (self.command == "GET"))

        do_HEAD = do_GET

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        # The client derives both from HF_ENDPOINT when it is imported.
        url = f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, url)
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield paths
        server.shutdown()


def from_hub(configured, keys):
    study = configured()
    path = study.folder / "study.toml"
    path.write_text(path.read_text().replace('"path" = "questions.jsonl"', keys))
    return study


def test_the_test_split_is_downloaded_once_and_not_by_status(configured, asked):
    study = from_hub(configured, 'hub = "org/sums"')
    assert study.status()["next"] == "judgekit generate"
    assert not asked
    study.generate()
    questions = outputs_of(study).groupby("question_id").question.first()
    assert questions.to_dict() == {"0": "1", "1": "2"}
    asked.clear()
    assert study.generate().unchanged == 4
    assert not asked


def test_a_path_chooses_the_files(configured, asked):
    study = from_hub(configured, 'hub = "org/sums", path = "*train*"')
    study.generate()
    assert set(outputs_of(study).question) == {"9"}
    with pytest.raises(InputError, match=r"It has 'main/test-00000"):
        from_hub(configured, 'hub = "org/sums", path = "dev.csv"').generate()
    with pytest.raises(InputError, match="Cannot download the data set 'org/none'"):
        from_hub(configured, 'hub = "org/none"').generate()
