"""The command line, in this process and, where that matters, in one of its own."""

import json
import os
import subprocess
import sys
import zipfile
from importlib.metadata import version
from pathlib import Path

import pytest

from tests.helpers import ROOT, run

FILES = ["--outputs", "o.csv", "--verdicts", "v.csv", "--out", "audit"]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "o.csv").write_text("uid,method,length\na,füll,5\nb,small,6\n", encoding="utf-8")
    (tmp_path / "v.csv").write_text("uid,judge,label\na,j,good\na,j,good\nb,j,bad\n")
    return tmp_path


def test_the_installed_command_survives_a_terminal_that_lacks_a_letter(folder):
    command = [Path(sys.executable).with_name("judgekit"), "init", "fłll"]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    assert "f?ll" in subprocess.check_output(command, cwd=folder, text=True, env=environment)


def test_the_version(tmp_path):
    assert run(tmp_path, "--version").stdout == f"judgekit {version('judgekit-rwac')}\n"


def test_the_help_of_audit_starts_with_what_most_people_need(tmp_path):
    text = run(tmp_path, "audit", "--help").stdout
    flags = ["--judge-column", "--baseline", "--outputs", "--encoding", "--margin", "--cutoff"]
    places = [text.index(f"{flag} ") for flag in flags]
    assert places == sorted(places) and text.index("Most audits need only these") < places[0]


def test_outside_a_study(tmp_path):
    done = run(tmp_path, "audit")
    assert done.returncode == 2 and "is not a study" in done.stderr and done.stderr.count("\n") == 1


def test_advice_says_how_to_reach_a_study_in_another_folder(tmp_path):
    run(tmp_path, "init", "my study")
    assert "add --study 'my study'" in run(tmp_path, "status", "--study", "my study").stdout
    assert "--study" not in run(tmp_path / "my study", "status").stdout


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


@pytest.mark.parametrize(
    ("code", "heavy"),
    [
        ("import judgekit.cli", {"pandas", "numpy", "matplotlib"}),
        (
            "import judgekit; judgekit.Study.init('.', template='laptop').status()",
            {"torch", "transformers", "ray", "openai", "anthropic", "label_studio_sdk"},
        ),
    ],
)
def test_starting_up_loads_no_heavy_library(tmp_path, code, heavy):
    command = [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"]
    assert not heavy & set(subprocess.check_output(command, text=True, cwd=tmp_path).split())


def test_a_one_file_audit_imports_little_of_judgekit(tmp_path):
    (tmp_path / "r.csv").write_text("output,gpt,gold\nOne.,1,1\nAnd two.,0,1\n")
    arguments = ["audit", "r.csv", "--judge-column", "gpt", "--human-column", "gold"]
    code = f"import sys, judgekit.cli as c; c.app({arguments}, standalone_mode=False)"
    command = [sys.executable, "-c", f"{code}; print('LOADED', *sys.modules)"]
    loaded = subprocess.check_output(command, text=True, cwd=tmp_path).split("LOADED")[1].split()
    assert len([name for name in loaded if name.startswith("judgekit")]) <= 105
    assert not {"judgekit.store", "judgekit.config", "judgekit.judges"} & set(loaded)


def test_the_wheel_holds_the_package_with_its_templates(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    names = zipfile.ZipFile(next(tmp_path.glob("judgekit_rwac-*.whl"))).namelist()
    sources = [path for path in (ROOT / "judgekit").rglob("*.*") if "__pycache__" not in path.parts]
    bundled = [
        *(path for name in ("prompts", "labeling") for path in (ROOT / name).rglob("*.*")),
        *(ROOT / "exports/real_study").iterdir(),
        ROOT / "analyses/real_study/questions.jsonl",
        ROOT / "analyses/thinking_study/word_problems.jsonl",
    ]
    assert {name for name in names if ".dist-info" not in name} == {
        *(path.relative_to(ROOT).as_posix() for path in sources),
        *(f"judgekit/bundled/{path.relative_to(ROOT).as_posix()}" for path in bundled),
    }
    assert sum(path.stat().st_size for path in (ROOT / "exports").rglob("*.*")) < 2_000_000
