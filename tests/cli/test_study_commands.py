"""The walk-through in docs/studies.md, as written."""

import json
import re
import shlex

from tests.cli.test_commands import ROOT, run


def test_the_walk_through(tmp_path):
    page = (ROOT / "docs/studies.md").read_text(encoding="utf-8").replace("\\\n", "")
    commands = re.findall(r"^judgekit (.*)", re.search(r"```sh\n(.*?)```", page, re.S)[1], re.M)
    for command in commands:
        done = run(tmp_path, *shlex.split(command, comments=True))
        assert done.returncode == 0, (command, done.stderr)
    gaps = [(tmp_path / folder / "gaps.csv").read_text() for folder in ("mine/audit", "again")]
    assert gaps[0] == gaps[1]
    status = json.loads(run(tmp_path / "mine", "status", "--json").stdout)
    assert [wave["drawn"] for wave in status["waves"]] == [400]


def test_outside_a_study(tmp_path):
    done = run(tmp_path, "audit")
    assert done.returncode == 2 and "is not a study" in done.stderr and done.stderr.count("\n") == 1
