"""Draws in a study, what the audit makes of them, and the plan."""

import numpy as np
import pandas as pd
import pytest

import judgekit
from tests.helpers import gap, one


def reveal(study, data, design):
    study.import_human(data.human[data.human.id.isin(design.id)])


def test_status_leads_from_nothing_to_an_audit(empty, data):
    steps = [
        ("import outputs", lambda: empty.import_outputs(data.outputs)),
        ("import verdicts", lambda: empty.import_verdicts(data.verdicts)),
        ("sample", lambda: empty.sample(60)),
        ("label push", lambda: reveal(empty, data, empty.sample(60))),
        ("audit", empty.audit),
    ]
    for command, step in steps:
        assert f"Next: judgekit {command}" in repr(empty.status())
        step()
    assert empty.status()["waves"] == [{"wave": 1, "drawn": 60, "labelled": 60, "waiting": 0}]


def test_a_study_draws_what_the_function_draws_and_audits_with_it_unasked(study, data):
    design = study.sample(60)
    alone = judgekit.sample(data.outputs, data.verdicts, n=60, baseline="full_kv")
    pd.testing.assert_frame_equal(design, alone, check_dtype=False)
    reveal(study, data, design)
    labels = data.human[data.human.id.isin(design.id)]
    expected = judgekit.audit(data.outputs, data.verdicts, labels, design=alone, baseline="full_kv")
    pd.testing.assert_frame_equal(study.audit().gaps, expected.gaps)


def test_a_later_wave_adds_new_outputs_and_renews_the_probabilities(study, data):
    first = study.sample(60)
    pd.testing.assert_frame_equal(study.sample(60), first)
    reveal(study, data, first)
    second = study.sample(60)
    assert set(second.wave) == {2} and len({*first.id, *second.id}) == 120
    design = pd.read_csv(study.export(study.folder / "export").with_name("design.csv"))
    assert (1 / design.probability).sum() == pytest.approx(data.outputs.answer_correct.sum())


def test_a_later_wave_goes_where_the_judge_has_proved_wrong(empty):
    ids = pd.Series(range(3000)).astype(str)
    outputs = pd.DataFrame({"id": ids, "method": ["full_kv", "sound", "shaky"] * 1000, "length": 9})
    empty.import_outputs(outputs)
    empty.import_verdicts(pd.DataFrame({"id": ids, "judge": "j", "label": 1}))
    first = empty.sample(120).merge(outputs)
    empty.import_human(
        first.assign(annotator="a", label=(first.method != "shaky") | (first.index % 2 == 0))
    )
    counts = empty.sample(120).merge(outputs).method.value_counts()
    assert counts["shaky"] > 1.5 * counts["sound"]


def test_outputs_added_after_a_draw_are_not_covered_until_the_next(study, data):
    late = data.outputs.question_id.isin(data.outputs.question_id.unique()[::2])
    reveal(study, data, study.sample(90))
    again = data.outputs[late].assign(id="late-" + data.outputs.id, seed=1)
    study.import_outputs(again.assign(output="Text of " + again.id))
    row = gap(study.audit(), "severe", estimator="corrected")
    assert np.isnan(row.estimate) and "have no labels" in row.note
    assert "came after the last draw" in study.status()["notes"][0]

    wave = study.sample(90)
    assert wave.id.str.startswith("late-").mean() > 0.3
    study.import_human(wave.assign(annotator="b", label=1))
    assert gap(study.audit(), "severe", estimator="corrected").note == ""


def test_labels_from_before_a_draw_are_not_drawn_again(study, data):
    study.import_human(data.human[:100])
    assert not study.sample(300).id.isin(data.human.id[:100]).any()


def test_a_models_labels_keep_no_output_from_people(study, data):
    study.import_human(data.human.assign(kind="model"))
    assert len(study.sample(60)) == 60


def test_skips_are_shown_by_method_with_their_bounds(study, data):
    design = study.sample(90).merge(data.outputs).merge(data.human)
    skipped = design.index.isin(design[design.method == "mild"].index[:4])
    study.import_human(design.assign(label=design.label.mask(skipped)))
    assert {row["method"]: row["skipped"] for row in study.status()["methods"]} == {
        "full_kv": 0,
        "mild": 4,
        "severe": 0,
    }
    row = one(study.audit().missing, method="mild", estimator="human")
    assert row.missing == 4 and row.high - row.low > 0.05


def test_a_plan_before_judges_before_labels_and_after(empty, data, tmp_path):
    def widths(plan):
        return plan.widths.query("method == 'severe'").width.tolist()

    empty.import_outputs(data.outputs)
    unaided = empty.plan([60])
    empty.import_verdicts(data.verdicts)
    plan = empty.plan([200, 60])
    assert widths(unaided)[0] > widths(plan)[0] > widths(plan)[1]
    assert plan.claims.empty and plan.save(tmp_path).read_bytes().startswith(b"\x89PNG")
    reveal(empty, data, empty.sample(100))
    after = empty.plan([200])
    assert "the 100 labels so far" in after.basis
    pooled = empty.audit().claims.query("task == '(all)' and method == '(compressed)'")
    assert set(pooled.verdict[pooled.claim.isin(["gap_exists", "gap_off"])]) <= {"yes", "no"}
    assert after.claims.empty
    config = empty.folder / "study.toml"
    config.write_text(config.read_text().replace("\n[audit]\n", "\n[audit]\nmargin = 0.01\n"))
    assert "Undecided claim" in repr(empty.plan([200]))
    with pytest.raises(judgekit.InputError, match="A budget must be"):
        empty.plan([10**6])
