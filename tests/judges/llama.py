"""SmolLM2-135M behind a real llama-server."""

import os
import socket
import subprocess
import time
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from judgekit.hashing import digest
from tests.helpers import program
from tests.judges import gguf_file

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def converted_model():
    """The model as a GGUF file. It is kept outside the checkout until the converter changes."""
    version = digest([MODEL, Path(gguf_file.__file__).read_text()])[:12]
    path = Path.home() / ".cache" / "judgekit" / f"gguf-{version}" / "smol.gguf"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_suffix(f".{os.getpid()}")
        gguf_file.write_gguf(MODEL, unfinished)
        unfinished.replace(path)
    return path


@pytest.fixture(scope="module")
def model_file():
    program("llama-server")
    return converted_model()


@contextmanager
def llama_server(model_file, folder, *more):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    flags = f"--host 127.0.0.1 --port {port} --ctx-size 2048 --parallel 1 --threads 1"
    command = [program("llama-server"), "--model", model_file, "--offline", *flags.split(), *more]
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log)
    try:
        for _ in range(600):
            assert process.poll() is None, (folder / "log").read_text()
            with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/health"):
                break
            time.sleep(0.2)
        yield f"http://127.0.0.1:{port}"
    finally:
        process.kill()
        process.wait()
