"""Curves and rankings compare like with like."""

import numpy as np
import pandas as pd
import pytest

from analyses import evidence_data as data
from tests.helpers import audited, gap, one


def by_task(right_and_invalid):
    """200 questions a task, all labelled, with a judge that never errs."""
    rows = [
        {"method": method, "task": task, "question_id": f"{task}{number}", "length": 100}
        | {"answer_correct": int(number < right), "label": int(number >= invalid)}
        for method, tasks in right_and_invalid.items()
        for task, (right, invalid) in tasks.items()
        for number in range(200)
    ]
    return pd.DataFrame(rows).eval("verdict = label")


# On both tasks the rate rises as the budget falls, but the hard one loses its right answers.
FALLING = {
    "full": {"hard": (160, 64), "easy": (200, 4)},
    "a@64": {"hard": (100, 44), "easy": (200, 8)},
    "a@32": {"hard": (50, 24), "easy": (200, 12)},
    "a@16": {"hard": (20, 11), "easy": (200, 16)},
    "a@8": {"hard": (5, 3), "easy": (200, 20)},
}


def test_losing_the_hard_tasks_right_answers_does_not_look_like_valid_chains(tmp_path):
    result = audited(by_task(FALLING))
    plain = [one(result.rates, method=name, judge="j").estimate for name in FALLING]
    assert plain == sorted(plain, reverse=True)
    hard = 1 / sum(1 / tasks["hard"][0] for tasks in FALLING.values())
    for place, (method, tasks) in enumerate(FALLING.items(), 1):
        rates = [invalid / right for right, invalid in tasks.values()]
        for estimator in ("judge", "corrected"):
            assert one(result.ranks, method=method, estimator=estimator)["rank"] == place
            on_curve = one(result.curves, method=method, estimator=estimator).estimate
            assert on_curve == pytest.approx(np.average(rates, weights=[hard, 200 / 5]))
    assert one(result.rank_correlation, estimator="corrected").estimate == pytest.approx(1)
    assert "the same mix of models and tasks. The numbers" in result.save(tmp_path).read_text(
        "utf-8"
    )


def test_two_methods_differ_by_their_gap():
    outputs = by_task({name: FALLING[name] for name in ("full", "a@16")})
    # The judge turns the order round, so that the corrected difference is reported.
    result = audited(outputs.assign(verdict=outputs.verdict.where(outputs.method == "full", 1)))
    row, expected = one(result.rank_reversals), gap(result, "a@16", estimator="corrected")
    assert (row.estimate, row.low, row.high) == pytest.approx(
        (expected.estimate, expected.low, expected.high)
    )


def test_a_task_with_no_right_answers_of_some_method_counts_for_none():
    result = audited(by_task(FALLING | {"a@8": {"hard": (0, 0), "easy": (200, 20)}}))
    row = one(result.curves, method="full", judge="j")
    assert (
        row.estimate == pytest.approx(4 / 200) and "leave out 1 of 2" in row.note and row.n == 200
    )
    assert one(result.curves, method="full", quantity="accuracy").estimate == 0.9


def test_missing_verdicts_reverse_no_order():
    outputs = by_task(FALLING)
    hard = (outputs.task == "hard") & (outputs.method == "a@64")
    whole = one(audited(outputs).curves, method="a@64", judge="j").estimate
    fourth = outputs.question_id.str[4:].astype(int) % 4 == 0
    thinned = audited(outputs.assign(verdict=outputs.verdict.mask(hard & ~fourth)))
    assert one(thinned.curves, method="a@64", judge="j").estimate == pytest.approx(whole)
    result = audited(outputs.assign(verdict=outputs.verdict.mask(hard)))
    row = one(result.ranks, method="a@64", judge="j")
    assert np.isnan(row["rank"]) and "no verdicts for some" in row.note
    assert result.rank_reversals.empty


def test_a_judge_ranks_methods_that_have_no_labels(tmp_path):
    outputs = by_task(FALLING).query("task == 'easy'")
    result = audited(
        outputs.assign(label=outputs.label.where(outputs.method.isin(["a@8", "full"])))
    )
    assert one(result.ranks, method="a@8", judge="j")["rank"] == 5
    row = one(result.ranks, method="a@8", estimator="corrected")
    assert row["rank"] == 2 and "among the 2 of 5" in row.note
    assert "up 3" not in result.save(tmp_path).read_text("utf-8")


def test_other_questions_are_noted():
    outputs = by_task(FALLING).query("task == 'easy'")
    for kept, noted in ((outputs, False), (outputs[:-50], True)):
        result = audited(kept)
        for table in (result.curves, result.ranks, result.rank_correlation):
            assert set(table.note.str.contains("not all asked the same")) == {noted}


def test_more_repeats_of_one_task_are_noted():
    outputs = by_task(FALLING)
    more = pd.concat([outputs, outputs.query("method == 'a@8' and task == 'easy'")])
    for kept, noted in ((outputs, False), (more, True)):
        row = one(audited(kept).curves, method="a@8", quantity="accuracy")
        assert ("different mixes" in row.note) == noted


def test_fidelity_is_compared_where_every_method_was_perturbed():
    outputs = by_task(FALLING)
    runs = outputs[["method", "task", "question_id"]].assign(
        id=outputs.index, position="end", unchanged=outputs.task == "easy", adopted=0
    )
    curves = audited(outputs, perturbed=runs.query("method != 'a@8' or task == 'easy'")).curves
    rows = curves.query("quantity == 'fidelity' and task == '(all)'")
    assert rows.estimate.tolist() == [1] * 5 and rows.note.str.contains("was perturbed").all()


def test_ids_that_tasks_share_are_noted():
    outputs = data.crossed(method=["full", "a"], task=["x", "y"], question_id=range(4))
    outputs = outputs.assign(length=1, verdict=1, label=None)
    assert "4 question ids occur in several tasks" in " ".join(audited(outputs).about["notes"])
    apart = audited(outputs.assign(question_id=outputs.task + outputs.question_id.astype(str)))
    assert "several tasks" not in " ".join(apart.about["notes"])
