"""The installed command, in a process of its own."""

import json
import os
import re
import shlex
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
FILES = ["--outputs", "o.csv", "--verdicts", "v.csv", "--out", "audit"]


def run(folder, *arguments, **environment):
    command = [Path(sys.executable).with_name("judgekit"), *arguments]
    return subprocess.run(
        command, cwd=folder, capture_output=True, text=True, env=os.environ | environment
    )


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "o.csv").write_text("uid,method,length\na,füll,5\nb,small,6\n", encoding="utf-8")
    (tmp_path / "v.csv").write_text("uid,judge,label\na,j,good\na,j,good\nb,j,bad\n")
    return tmp_path


def test_the_readmes_commands_repeat_the_demo(tmp_path):
    demo = run(tmp_path, "demo")
    assert (demo.returncode, demo.stderr) == (0, "")
    assert demo.stdout.startswith("This study is simulated")
    assert "overstated by harsh-on-compressed" in " ".join(demo.stdout.split())

    readme = (ROOT / "README.md").read_text(encoding="utf-8").replace("\\\n", "")
    audit = run(tmp_path, *shlex.split(re.search(r"^judgekit (audit .*)", readme, re.M)[1]))
    assert (audit.returncode, audit.stderr) == (0, "")
    for name in ("gaps.csv", "claims.csv"):
        assert (tmp_path / "audit" / name).read_text() == (
            tmp_path / "judgekit-demo" / name
        ).read_text()
    example = re.search(r"```python\n(.*?)```", readme, re.S)[1]
    subprocess.run([sys.executable, "-c", example], cwd=tmp_path, check=True, capture_output=True)


def test_flags_json_and_warnings(folder):
    mappings = ["--column", "id=uid", "--label", "good=valid", "--label", "bad=0"]
    done = run(
        folder, "audit", *FILES, "--baseline", "füll", *mappings, "--json", "--margin", "0.1"
    )
    assert done.returncode == 0
    assert done.stderr.startswith("Warning: v.csv: 1 repeated rows")
    printed = json.loads(done.stdout)
    assert printed["about"]["settings"]["margin"] == 0.1
    assert printed["tables"]["gaps"][0]["estimate"] == 1
    plain = run(folder, "audit", *FILES, "--baseline", "füll", *mappings, PYTHONIOENCODING="ascii")
    assert plain.returncode == 0 and "report.html" in plain.stdout


@pytest.mark.parametrize(
    ("more", "expected"),
    [
        ([], "Error: o.csv, row 1: no column 'id'"),
        (["--column", "uid"], "Error: --column takes two names joined by ="),
        (["--human", "audit/rates.csv"], "Error: The audit would overwrite its own input"),
    ],
)
def test_a_mistake_is_one_message_and_writes_nothing(folder, more, expected):
    done = run(folder, "audit", *FILES, "--baseline", "füll", *more)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith(expected) and done.stderr.count("\n") == 1
    assert not (folder / "audit").exists()


def test_starting_up_loads_no_heavy_library():
    code = "import sys, judgekit.cli; print(*{'pandas', 'numpy', 'matplotlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


def test_the_wheel_holds_the_package_with_its_templates(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    names = zipfile.ZipFile(next(tmp_path.glob("judgekit_rwac-*.whl"))).namelist()
    sources = [path for path in (ROOT / "judgekit").rglob("*.*") if "__pycache__" not in path.parts]
    assert {name for name in names if ".dist-info" not in name} == {
        path.relative_to(ROOT).as_posix() for path in sources
    }
