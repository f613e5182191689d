"""The README and the guides run as written, and print the figures that they show."""

import io
import json
import re
import shlex
import shutil
from contextlib import chdir, redirect_stdout

import pandas as pd
import pytest

import judgekit
from tests.helpers import ROOT, run
from tests.study.test_run import fill_in

BLOCK = re.compile(r'^```(\w+)(?: title="(.*?)")?\n(.*?)^```', re.S | re.M)


def figures(text):
    return re.findall(r"(?<![\w.])[-+]?\d+(?:[.,]\d+)*", text)


class Reader:
    """Follows a page from top to bottom.

    It runs `sh` and `python` blocks, adds a block that has a title to the file of that name, and
    checks a `text` block against what was last printed.

    Attributes:
        before: For a command, what the page's prose tells its reader to do first.
        checks_figures: False where a test has made the example smaller.
    """

    def __init__(self, folder, demo, before=None, checks_figures=True):
        self.folder, self.demo = folder, demo
        self.before, self.checks_figures = before or {}, checks_figures
        self.printed = ""

    def follow(self, page):
        text = (ROOT / page).read_text(encoding="utf-8").replace("\\\n", "")
        for language, title, block in BLOCK.findall(text):
            if title:
                with (self.folder / title).open("a", encoding="utf-8") as file:
                    file.write(block)
            elif language == "sh":
                self.printed = "".join(map(self.type, block.splitlines()))
            elif language == "python":
                with chdir(self.folder), redirect_stdout(io.StringIO()) as printed:
                    exec(block, {})
                self.printed = printed.getvalue()
            elif language == "text" and self.checks_figures:
                remaining = iter(figures(self.printed))  # They must come in the same order.
                assert figures(block), block
                assert all(figure in remaining for figure in figures(block)), self.printed

    def type(self, line):
        if steps := self.before.get(line):
            steps.pop(0)(self.folder)
        match shlex.split(line, comments=True):
            case ["pip", "install", "."]:  # .ci/installs tries this.
                pass
            case ["cd", folder]:
                self.folder /= folder
            case ["cat", name]:
                return (self.folder / name).read_text(encoding="utf-8")
            case ["judgekit", "demo"]:  # Every page begins with it, so it is run only once.
                shutil.copytree(self.demo, self.folder / self.demo.name)
            case ["judgekit", *arguments]:
                done = run(self.folder, *arguments)
                assert done.returncode == 0, (line, done.stderr)
                return done.stdout
            case _:
                pytest.fail(f"The test cannot run: {line}")
        return ""


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    assert run(folder, "demo").returncode == 0
    return folder / "judgekit-demo"


def test_the_demo_says_that_its_labels_are_a_models(demo):
    about = json.loads((demo / "audit.json").read_text())["about"]
    assert (about["label_kind"], about["n_labelled"]) == ("model", 200)


def test_the_simulated_demo_finds_its_planted_fault_and_writes_what_it_audited(tmp_path):
    done = run(tmp_path, "demo", "--simulated")
    assert done.stdout.startswith("This study is simulated") and not done.stderr
    folder = tmp_path / "judgekit-demo-simulated"
    found = pd.read_csv(folder / "claims.csv").query("verdict == 'yes'")
    assert "harsh-on-compressed" in set(found.query("claim == 'gap_overstated'").judge)
    *tables, design = (
        folder / f"simulated/{name}.csv" for name in ("outputs", "verdicts", "human", "design")
    )
    columns = ["estimate", "low", "high"]
    again = judgekit.audit(*tables, design=design, baseline="full_kv")
    pd.testing.assert_frame_equal(again.gaps[columns], pd.read_csv(folder / "gaps.csv")[columns])


@pytest.mark.parametrize(
    "page", ["README.md", "docs/audit.md", "docs/referee.md", "docs/judges.md"]
)
def test_a_guide_that_needs_only_typing(page, demo, tmp_path):
    Reader(tmp_path, demo).follow(page)


def test_getting_labels(demo, tmp_path):
    def every_step_is_right(output):
        sums = re.findall(r"(\d+) \+ (\d+) = (\d+)", output)
        return all(int(a) + int(b) == int(total) for a, b, total in sums)

    def label(study):
        fill_in(study / "queue.xlsx", "simulated", every_step_is_right)

    Reader(tmp_path, demo, {"judgekit import human queue.xlsx": [label]}).follow("docs/labeling.md")


def test_a_compression_study(demo, tmp_path):
    def ask_for_less(study):  # Real models are slow.
        config = study / "study.toml"
        smaller = config.read_text().replace("limit = 9", "limit = 2")
        config.write_text(smaller.replace("max_answer_tokens = 48", "max_answer_tokens = 20"))

    def label(study):  # These stand-in labels depend on nothing but length.
        fill_in(study / "to-label-1.xlsx", "simulated", lambda text: len(text) < 100)

    before = {"judgekit run": [ask_for_less, label]}
    Reader(tmp_path, demo, before, checks_figures=False).follow("docs/generation.md")
    study = tmp_path / "small"
    assert json.loads(run(study, "run", "--json").stdout)["needs"] is None
    outputs, verdicts, human, design = (
        pd.read_parquet(study / f"shared/{name}.parquet")
        for name in ("outputs", "verdicts", "human", "design")
    )
    assert len(outputs) == len(verdicts) == 6 and set(verdicts.label.dropna()) == {0, 1}
    assert set(human.id) == set(design.id)
    rates = pd.read_csv(study / "audit/rates.csv").query("method == 'full_kv'")
    assert rates.estimate.notna().all()
