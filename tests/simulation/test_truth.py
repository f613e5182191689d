"""The simulator's studies have the truth that it states."""

import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score

import judgekit
from judgekit.simulation import Scenario, SimulatedJudge, simulate, true_values


def test_counts_in_a_large_study_match_the_true_values():
    judge = SimulatedJudge(false_alarm=0.03, false_alarm_on_compressed=0.35, miss=0.2)
    scenario = Scenario(
        judges=(judge,), tasks=2, questions=30_000, labels=10**6, annotator_error=0.05
    )
    study = simulate(scenario)
    data = study.outputs.merge(study.human).merge(study.verdicts, on="id")
    truth = true_values(scenario).query("task == '(all)' and length_bin == '(all)'")
    truth = truth.set_index(["quantity", "method", "judge"]).truth
    for method, rows in data.groupby("method"):
        counted = {
            ("rate", ""): 1 - rows.label_x.mean(),
            ("rate", "judge"): 1 - rows.label_y.mean(),
            ("kappa", "judge"): cohen_kappa_score(rows.label_x, rows.label_y),
            ("false_alarm_rate", "judge"): 1 - rows.label_y[rows.label_x == 1].mean(),
        }
        for (quantity, rater), value in counted.items():
            assert value == pytest.approx(truth[quantity, method, rater], abs=0.02), quantity
    assert truth["rate", "full_kv", ""] == pytest.approx(0.04 * 0.95 + 0.96 * 0.05, abs=1e-5)


def test_the_design_is_what_was_drawn_and_a_seed_repeats_it():
    scenario = Scenario(oversample=True, labels=60)
    study = simulate(scenario, 3)
    assert study.design.stratum.value_counts().tolist() == [15] * 4
    assert (1 / study.design.probability).sum() == pytest.approx(study.outputs.answer_correct.sum())
    pd.testing.assert_frame_equal(study.human, simulate(scenario, 3).human)


def test_an_impossible_scenario_is_refused():
    with pytest.raises(judgekit.InputError, match="between 0 and 1"):
        Scenario(rates=(("a", 4), ("b", 65)))
