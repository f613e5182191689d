"""Advice fits how the audit was run, and its commands work. All data are simulated."""

import json
import shlex

import numpy as np
import pandas as pd
import pytest

import judgekit
from analyses import scales
from judgekit.report.summary import in_brief, other_concerns
from judgekit.simulation import Scenario, SimulatedJudge, simulate
from tests.helpers import run

STUDY = simulate(Scenario(questions=200, labels=30, double_labelled=1, annotator_error=0.2))


def commands(result):
    answers = in_brief(result._tables) + other_concerns(result._tables)
    return [shlex.split(answer.command)[1:] for answer in answers if answer.command]


def next_step(result):
    return in_brief(result._tables)[-1].in_full


@pytest.mark.parametrize("scale", ["binary", "1-5", "pairwise"])
def test_a_file_without_labels_gets_a_draw_that_the_next_audit_takes(tmp_path, monkeypatch, scale):
    rng = np.random.default_rng(0)
    table = scales.graded(150, rng, (2, 4)).rename(columns={"method": "the system"})
    options = {"columns": {"method": "the system"}}
    if scale == "binary":
        table["human"], options["cuts"] = (table.human > 3).astype(int), 3
    if scale == "pairwise":
        table, options = scales.paired(300, rng, (0, 1), lambda a, b: 1), {}
    monkeypatch.chdir(tmp_path)
    table.drop(columns="human").to_csv("my results.csv", index=False)
    options |= {"judge_columns": ["judge"], "scale": scale}

    (command,) = commands(judgekit.audit("my results.csv", **options))
    assert run(tmp_path, *command).returncode == 0
    is_drawn = (table.index + 1).isin(pd.read_csv("design.csv").id)
    table.assign(human=table.human.where(is_drawn)).to_csv("my results.csv", index=False)
    result = judgekit.audit(
        "my results.csv", human_columns=["human"], design="design.csv", **options
    )
    assert (result.about["n_labelled"], result.about["n_due"]) == (200, 0)
    assert not commands(result)


def test_separate_files_and_labelled_frames_get_no_command_of_a_study(tmp_path):
    paths = [tmp_path / "outputs.csv", tmp_path / "verdicts.csv"]
    for table, path in zip(STUDY, paths, strict=False):
        table.to_csv(path, index=False)
    (command,) = commands(judgekit.audit(*paths, baseline="full_kv"))
    assert run(tmp_path, *command).returncode == 0
    labelled = judgekit.audit(*STUDY[:3], design=STUDY.design, baseline="full_kv")
    assert not commands(labelled) and "170 more right answers" in next_step(labelled)


def test_frames_without_labels_get_a_call_that_draws_a_design():
    one_table = scales.graded(150, np.random.default_rng(0), (2, 4)).drop(columns="human")
    reading = {"judge_columns": ["judge"], "cuts": 3, "columns": {"method": "system"}}
    for outputs, verdicts, options in [
        (STUDY.outputs, STUDY.verdicts, {"baseline": "full_kv"}),
        (one_table.rename(columns={"method": "system"}), None, reading),
    ]:
        call = in_brief(judgekit.audit(outputs, verdicts, **options)._tables)[-1].command
        names = {"judgekit": judgekit, "outputs": outputs, "verdicts": verdicts}
        exec(call, names)
        result = judgekit.audit(outputs, verdicts, design=names["design"], **options)
        assert result.about["n_due"] == 200


def test_a_studys_commands_run_and_follow_what_has_been_done(tmp_path):
    study = judgekit.Study.init(tmp_path)
    (tmp_path / "study.toml").write_text('baseline = "full_kv"\n')
    study.import_outputs(STUDY.outputs.assign(question="Why?", output="So " + STUDY.outputs.id))
    study.import_verdicts(STUDY.verdicts)
    assert commands(study.audit()) == [["sample", "-n", "200"]]
    drawn = json.loads(run(tmp_path, "sample", "-n", "200", "--json").stdout)

    assert commands(result := study.audit()) == [["status"]] and "200 drawn" in next_step(result)
    assert run(tmp_path, "status").returncode == 0
    ids, rng = [row["id"] for row in drawn], np.random.default_rng(0)
    truth = rng.random(200) < 0.5
    for name in ("x", "y"):
        label = truth ^ (rng.random(200) < 0.2)
        study.import_human(pd.DataFrame({"id": ids, "annotator": name, "label": label}))
    assert commands(result := study.audit()) == [["status"]] and "in dispute" in next_step(result)
    study.import_human(
        pd.DataFrame({"id": ids, "annotator": "z", "label": truth, "role": "adjudicator"})
    )
    assert "disputed" not in next_step(study.audit())


def test_a_failed_judge_is_not_blamed_on_the_labels():
    judges = (SimulatedJudge(name="broken"),)
    study = simulate(Scenario(judges=judges, questions=200, labels=200))
    verdicts = study.verdicts.assign(label=None)
    result = judgekit.audit(
        study.outputs, verdicts, study.human, design=study.design, baseline="full_kv"
    )
    said = " ".join(repr(result).split())
    assert "broken failed" in said and "too few" not in said and not commands(result)
    assert not result.claims.note.str.contains("too few outputs").any()
