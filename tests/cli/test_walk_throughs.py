"""The commands of the manual's walk-throughs, as written."""

import json
import re
import shlex
import sys
from contextlib import chdir

import pandas as pd

import judgekit
from judgekit.simulation import Scenario, SimulatedJudge
from tests.helpers import ROOT, run
from tests.judges.server import Says, Server, user_text
from tests.study.test_run import fill_in


def blocks(page, language):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8").replace("\\\n", "")
    return re.findall(rf"```{language}\n(.*?)```", text, re.S)


def run_block(folder, block):
    for line in block.splitlines():
        program, *arguments = shlex.split(line, comments=True)
        done = run(folder, *arguments)
        assert (program, done.returncode) == ("judgekit", 0), (line, done.stderr)
    return done.stdout


def test_the_simulated_demo_finds_its_planted_fault_and_writes_what_it_audited(tmp_path):
    done = run(tmp_path, "demo", "--simulated")
    assert done.stdout.startswith("This study is simulated") and not done.stderr
    assert "overstated by harsh-on-compressed" in " ".join(done.stdout.split())
    folder = tmp_path / "judgekit-demo-simulated"
    *tables, design = (
        folder / f"simulated/{name}.csv" for name in ("outputs", "verdicts", "human", "design")
    )
    figures = ["estimate", "low", "high"]
    again = judgekit.audit(*tables, design=design, baseline="full_kv")
    pd.testing.assert_frame_equal(again.gaps[figures], pd.read_csv(folder / "gaps.csv")[figures])


def test_auditing_your_own_files(tmp_path, monkeypatch):
    # The walk-through saves five reports, so it practises on fewer methods and judges.
    smaller = Scenario(judges=(SimulatedJudge(scores=True),), questions=500, double_labelled=0.25)
    monkeypatch.setattr(sys.modules["judgekit.cli.audit"], "_scenario", lambda: smaller)
    for block in blocks("own-files.md", "sh"):
        run_block(tmp_path, block)
    about = json.loads((tmp_path / "judgekit-demo/audit.json").read_text())["about"]
    assert (about["label_kind"], about["n_labelled"]) == ("model", 200)
    gaps = {
        folder: (tmp_path / folder / "gaps.csv").read_text()
        for folder in ("audit", "mine/audit", "again")
    }
    assert gaps["audit"] != gaps["mine/audit"] == gaps["again"]
    status = json.loads(run(tmp_path / "mine", "status", "--json").stdout)
    assert [wave["drawn"] for wave in status["waves"]] == [400]
    (example,) = blocks("own-files.md", "python")
    with chdir(tmp_path):
        exec(example, {})


def test_a_whole_study(tmp_path):
    before, after = blocks("whole-study.md", "sh")
    init, first_run = before.splitlines()
    run_block(tmp_path, init)
    config = tmp_path / "small/study.toml"  # Real models are slow, so they are asked for less.
    smaller = config.read_text().replace("limit = 9", "limit = 2")
    config.write_text(smaller.replace("max_answer_tokens = 48", "max_answer_tokens = 20"))
    said = run_block(tmp_path, first_run)
    assert "Annotators are needed" in said and "to-label-1.xlsx" in said
    assert "The report so far" in said
    # These stand-in labels depend on nothing but length.
    fill_in(tmp_path / "small/to-label-1.xlsx", "simulated", lambda text: len(text) < 100)
    run_block(tmp_path, after)
    assert json.loads(run(tmp_path / "small", "run", "--json").stdout)["needs"] is None
    outputs, verdicts, human, design = (
        pd.read_parquet(tmp_path / f"small-export/{name}.parquet")
        for name in ("outputs", "verdicts", "human", "design")
    )
    assert len(outputs) == len(verdicts) == 6 and set(verdicts.label.dropna()) == {0, 1}
    assert set(human.id) == set(design.id)
    rates = pd.read_csv(tmp_path / "small/audit/rates.csv").query("method == 'full_kv'")
    assert rates.estimate.notna().all()


def test_mending_a_judge(tmp_path):
    (tmp_path / "exports").symlink_to(ROOT / "exports")
    before, after = blocks("mending.md", "sh")
    run_block(tmp_path, before)
    for name, text in zip(("first", "second"), blocks("mending.md", "text"), strict=True):
        (tmp_path / f"mend/{name}.txt").write_text(text)
    with Server() as server, (tmp_path / "mend/study.toml").open("a") as config:
        server.answer = lambda body: Says("Yes, so." if len(user_text(body)) % 3 else "No.")
        config.write(blocks("mending.md", "toml")[0].replace("http://127.0.0.1:8080", server.url))
        config.flush()
        said = " ".join(run_block(tmp_path, after).split())
    assert "73 labels are in the tune split" in said and "first was tried on labelled" in said
