"""Run an earlier release, taken from this repository's history."""

import io
import os
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import pytest

COMMITS = {"0.2.0": "d22dd02", "0.3.0": "56703a3"}


def unpack_release(version, folder):
    """False if the checkout has no history."""
    command = ["git", "archive", COMMITS[version]]
    found = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True)
    if not found.returncode:
        with tarfile.open(fileobj=io.BytesIO(found.stdout)) as archive:
            archive.extractall(folder, filter="data")
    return not found.returncode


def run_in_release(version, folder, code):
    with tempfile.TemporaryDirectory() as source:
        if not unpack_release(version, source):
            pytest.skip(f"this checkout's history does not reach release {version}")
        code = f"import judgekit\nassert judgekit.__file__.startswith({source!r})\n{code}"
        environment = os.environ | {"PYTHONPATH": source}
        subprocess.run([sys.executable, "-c", code], cwd=folder, env=environment, check=True)
