"""Degenerate outputs and doubtful grades, from import to report. The outputs are simulated."""

import pandas as pd
import pytest

import judgekit
from tests.study.test_importing import exported, refused

LOOP = "Wait, let me check that again. " * 9


def outputs(**texts):
    rows = [
        {"id": f"{method}{n}", "method": method, "question_id": n, "output": text}
        for method, own in texts.items()
        for n, text in enumerate(own)
    ]
    return pd.DataFrame(rows).assign(reference_answer="4")


@pytest.mark.parametrize("opened, right", [(None, 0), (False, 2)])
def test_a_thought_that_the_prompt_opened_must_be_closed(empty, opened, right):
    table = outputs(full_kv=["Hm.</think>4"] * 2, small=["It may be 4."] * 2)
    empty.import_outputs(table, thought_opened=opened)
    assert exported(empty, "outputs").answer_correct.sum() == 2 + right


def test_a_control_that_answers_outright_is_not_unfinished(empty):
    empty.import_outputs(outputs(full_kv=["Hm.</think>4"], no_think=["\\boxed{4}"]))
    assert set(empty.grades().outcome) == {"right"}


def test_own_markers(empty):
    config = 'baseline = "full_kv"\n[import]\nthinking = ["<r>", "</r>"]\n'
    (empty.folder / "study.toml").write_text(config)
    study = judgekit.Study(empty.folder)
    study.import_outputs(outputs(full_kv=["<r>The answer is 3.</r>4", "<r>The answer is 4."]))
    assert study.grades().outcome.tolist() == ["right", "no answer"]


def test_degenerate_outputs_are_counted_and_left_out_under_sensitivity(empty):
    fine = [f"Way {n}: \\boxed{{4}}" for n in range(40)]
    table = outputs(full_kv=fine, small=[f"{x} {LOOP}" for x in fine[:20]] + fine[20:39] + [""])
    labels = table[["id"]].assign(label=~table.output.str.contains("Wait"))
    empty.import_outputs(table)
    empty.import_verdicts(labels.assign(judge="j"))
    empty.import_human(labels.assign(annotator="simulated"))
    assert [row["loop"] for row in empty.status()["doubtful_outputs"]] == [0, 20]
    assert exported(empty, "outputs").degenerate.value_counts().to_dict() == {
        "loop": 20,
        "empty": 1,
    }
    result = empty.audit()
    counts = result.degenerate_outputs.set_index("method").loc["small"]
    assert (counts.loop, counts["empty"], counts.audited) == (20, 1, 20)
    gaps = result.sensitivity.query("quantity == 'gap'")
    without = gaps[gaps.check == "without degenerate outputs"]
    assert abs(without.estimate).max() < 0.01 and gaps.estimate.max() > 0.5
    report = result.save(empty.folder / "report").read_text(encoding="utf-8")
    assert "egenerate" in report


def test_guesses_are_warned_of_listed_and_overridden(empty):
    table = outputs(full_kv=["\\boxed{4}"] * 30, small=["It is 4.\nIt took 2 steps."] * 30)
    empty.import_outputs(table)
    assert "rests on a guess: 100% of 'small'" in str(empty.status())
    assert set(empty.grades(guessed=True).method) == {"small"}
    assert "no output 'x'" in refused(empty, "override_grades", {"small0": True, "x": True})
    assert empty.override_grades({"small0": True}) == 1
    assert empty.import_outputs(table).unchanged == 60
    row = exported(empty, "outputs").set_index("id").loc["small0"]
    assert (row.answer_correct, row.answer_rule) == (1, "override")
    assert len(empty.grades(guessed=True)) == 29


def test_where_a_file_grades_otherwise(empty):
    table = outputs(full_kv=["\\boxed{4.0}", "\\boxed{5}"]).assign(answer_correct=0)
    assert "--disagreeing" in empty.import_outputs(table).understood[-1]
    assert empty.grades(disagreeing=True).id.tolist() == ["full_kv0"]
    assert exported(empty, "outputs").answer_correct.tolist() == [0, 0]
