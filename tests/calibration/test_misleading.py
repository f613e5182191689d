"""Matched gaps, erased and reversed gaps, early looks, and what the first screen admits."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

import judgekit
from analyses import misleading
from judgekit.simulation import Scenario, simulate
from tests.helpers import audit_of, audited, blocks, gap, one, said, tables_of


def claim(result, name):
    return one(result.claims, claim=name, method="(compressed)")


def easy_ones_only():
    """`small` is right on the 600 easy questions alone, and there breaks 10 points more."""
    full = [(60, "full", 0, 0), (540, "full", 1, 1), (360, "full", 0, 0), (40, "full", 1, 1)]
    data = blocks(*full, (120, "small", 0, 0), (880, "small", 1, 1))
    question = np.tile(np.arange(1000), 2)
    return data.assign(
        question_id=question, answer_correct=(data.method == "full") | (question < 600)
    )


def test_the_matched_gap_is_on_the_questions_that_both_got_right(tmp_path):
    result = audited(easy_ones_only())
    assert gap(result, estimator="corrected").estimate == pytest.approx(0.2 - 0.42)
    matched = result.matched_gaps
    assert list(matched) == list(result.gaps)
    assert matched.estimate.to_numpy() == pytest.approx(0.1) and set(matched.n) == {1200}
    row = claim(result, "gap_at_equal_length")
    assert (row.verdict, row.estimate) == ("yes", pytest.approx(0.1))
    assert "+10.0 percentage points" in said(result) and "differ in accuracy" in repr(result)
    assert (result.save(tmp_path).parent / "latex/matched_gaps.tex").exists()


def test_pooled_pairs_count_the_baselines_output_once_for_each_method():
    scenario = Scenario(
        rates=(("full_kv", 0.1), ("a", 0.3), ("b", 0.6)), tasks=2, seeds=2, questions=60
    )
    study = simulate(scenario)
    right = study.outputs[study.outputs.answer_correct == 1].merge(study.verdicts)
    is_baseline = right.method == "full_kv"
    pairs = right[~is_baseline].merge(right[is_baseline], on=["task", "question_id", "seed"])
    keys = {"method": "(compressed)", "estimator": "judge", "length_controlled": False}
    row = one(audit_of(study).matched_gaps, **keys)
    assert row.estimate == pytest.approx((pairs.label_y - pairs.label_x).mean())
    assert row.n == len(pairs) + pairs.id_y.nunique()


def test_without_questions_nothing_is_matched():
    result = audited(easy_ones_only().drop(columns="question_id"))
    assert result.matched_gaps.estimate.isna().all()
    assert result.matched_gaps.note.str.contains("no question").all()
    assert "same questions" not in said(result)


@pytest.mark.parametrize("baseline", ["full", "small"])
@pytest.mark.parametrize(
    ("false_alarms", "word"), [(0, "reveal a gap"), (250, "reverses the sign")]
)
def test_an_erased_or_reversed_gap_is_understated(baseline, false_alarms, word):
    full = [(950 - false_alarms, "full", 1, 1), (false_alarms, "full", 0, 1), (50, "full", 0, 0)]
    data = blocks(*full, (50, "small", 0, 0), (450, "small", 1, 0), (500, "small", 1, 1))
    result = judgekit.audit(*tables_of(data), baseline=baseline)
    assert claim(result, "gap_understated").verdict == "yes"
    assert claim(result, "gap_overstated").verdict == "no"
    assert word in said(result) and "exaggerates" not in said(result)


@pytest.mark.filterwarnings("ignore::judgekit.InputWarning")
@pytest.mark.parametrize(("invalid", "is_provisional"), [(36, True), (70, False)])
def test_a_narrow_verdict_is_provisional_until_the_queue_is_finished(invalid, is_provisional):
    kinds = [(20, "full", 0, 0), (80, "full", 1, 1), (invalid, "small", 0, 0)]
    data = blocks(*kinds, (100 - invalid, "small", 1, 1), (1, "small", 1, 1))
    outputs, verdicts, human = tables_of(data)
    design = outputs[["id"]].assign(stratum="all", probability=1)
    for labels, expected in ((human[:-1], is_provisional), (human, False)):
        result = judgekit.audit(outputs, verdicts, labels, design=design, baseline="full")
        row = claim(result, "gap_at_equal_length")
        assert (row.verdict, row.provisional) == ("yes", expected)
        assert (
            bool(re.search("equal length, the gap[^?]*more labels are needed", said(result)))
            == expected
        )


def test_the_first_screen_admits_labels_without_a_design():
    study = simulate(Scenario(questions=200, labels=60))
    assert "assumed to be a random sample" in audit_of(study, design=None)._repr_html_()
    assert "assumed to be a random sample" not in said(audit_of(study))


@pytest.mark.parametrize("name", misleading.WORLDS)
def test_the_simulated_worlds_meet_their_targets(name):
    studies = 2 if name == "looking early" else 8
    counts = pd.concat(misleading.outcomes(name, seed) for seed in range(studies)).sum()
    for figure, (least, most) in misleading.TARGETS[name].items():
        assert binom.ppf(0.001, studies, least) <= counts[figure] <= binom.isf(0.001, studies, most)
