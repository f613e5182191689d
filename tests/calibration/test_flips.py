"""Flips of chains: pooling, and labels whose weights differ."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.contingency_tables import mcnemar

import judgekit
from analyses import evidence_data as data
from judgekit.calibration.stats.rank_tests import weighted_sign_test
from tests.helpers import audited, one


def test_the_pooled_test_takes_one_method_for_each_question():
    # On every question one of two methods is worse, and the same one never twice running.
    outputs = data.crossed(method=["full", "a", "b"], question_id=range(12)).assign(length=1)
    worse = outputs.method == np.where(outputs.question_id % 4 < 2, "a", "b")
    row = one(
        audited(outputs.assign(verdict=1 - worse, label=None)).flips,
        method="(compressed)",
        judge="j",
    )
    assert (row.worse, row.better, row.n) == (12, 0, 24)
    assert row.p_value == pytest.approx(stats.binomtest(6, 6).pvalue)


def test_equal_weights_give_mcnemars_exact_test():
    for worse, better in product((0, 1, 3, 24, 231), repeat=2):
        net = np.repeat([7.0, -7.0, 0.0], [worse, better, 5])
        exact = mcnemar([[0, worse], [better, 0]], exact=True).pvalue
        assert weighted_sign_test(net, heaviest=7) == pytest.approx(exact, rel=1e-9)


def test_unequal_weights_give_the_f_ratio_of_two_weighted_counts():
    # Worse: a total of 90 with variance 500. Better, with one more of 10: 16 and 120.
    net = np.array([10.0, *[5.0] * 16, -2, -4])
    tail = stats.f.sf(90 / 16, 2 * 16**2 / 120, 2 * 90**2 / 500)
    assert weighted_sign_test(net, 10) == weighted_sign_test(-net, 10) == pytest.approx(2 * tail)


def lopsided_draw(accepted_labelled=True):
    """40 chains get worse and 40 better. The judge sees the first, and the draw follows it."""
    outputs = data.crossed(method=["full", "small"], question_id=range(200)).assign(length=1)
    small, question = outputs.method == "small", outputs.question_id
    outputs["invalid"] = np.where(small, question < 40, question >= 160)
    rejected = small & outputs.invalid
    verdicts = pd.DataFrame({"id": outputs.id, "judge": "j", "label": 1 - rejected})
    design = pd.DataFrame({"id": outputs.id, "stratum": outputs.method + rejected.astype(str)})
    design["probability"] = np.where(small & ~rejected, 0.1, 1)
    design = design[(design.probability == 1) | (question % 10 == 0)]
    labelled = design.id if accepted_labelled else design.id[design.probability == 1]
    human = data.labels(outputs, labelled)
    return judgekit.audit(outputs, verdicts, human, design=design, baseline="full")


def test_the_weights_undo_a_draw_that_favours_one_kind_of_flip(tmp_path):
    result = lopsided_draw()
    row = one(result.flips, method="small", estimator="human")
    assert (row.worse, row.better) == (40, 4)
    assert (row.worse_weighted, row.better_weighted, row.p_weighted) == pytest.approx((40, 40, 1))
    assert row.p_value == pytest.approx(stats.binomtest(4, 44).pvalue)
    assert "weights are unequal" in row.note
    page = result.save(tmp_path).read_text(encoding="utf-8")
    assert "weighted: 40 and 40, p = 1" in page and "of 200 pairs, p &lt; 0.001" in page


def test_a_verdict_with_no_labels_leaves_no_weighted_test():
    row = one(lopsided_draw(accepted_labelled=False).flips, method="small", estimator="human")
    assert (row.worse, row.better) == (40, 0)
    assert np.isnan(row.p_weighted) and "no weighted test" in row.note


def test_with_everything_labelled_the_two_tests_are_one():
    rates = {"full": 0.1, "a": 0.2, "b": 0.3}
    outputs, verdicts = data.study(0.9, rates, np.random.default_rng(0), questions=60, seeds=2)
    flips = judgekit.audit(
        outputs, verdicts, data.labels(outputs, outputs.id), baseline="full"
    ).flips
    assert flips.p_weighted.equals(flips.p_value) and flips.p_value.min() < 0.05
    assert not flips.note.str.contains("weight").any()


def test_repeats_have_one_partner_in_both_tables():
    outputs = data.crossed(method=["full", "a"], question_id=range(10), repeat=[0, 1])
    is_full = outputs.method == "full"
    outputs = outputs.assign(length=1, verdict=is_full, label=None)
    for right, pairs in ((outputs.repeat == is_full, 0), (outputs.repeat == 1, 10)):
        result = audited(outputs.assign(answer_correct=right))
        assert one(result.flips, method="a", judge="j").n == pairs
        assert one(result.answer_flips, method="a").both_right == pairs


@pytest.mark.parametrize(("seeds", "alone"), [([None], 0), ([7], 0), ([0, 1, 2], 20)])
def test_a_method_with_other_seeds_is_still_paired(seeds, alone):
    outputs = pd.concat(
        data.crossed(method=[method], question_id=range(10), seed=own)
        for method, own in (("full", [0]), ("a", seeds))
    )
    verdict = outputs.method == "full"
    result = audited(outputs.assign(length=1, answer_correct=1, verdict=verdict, label=None))
    assert one(result.flips, method="a", judge="j").worse == 10
    assert one(result.answer_flips, method="a").note == "20 outputs have no partner" * bool(alone)


def test_each_task_is_paired_and_weighted_on_its_own_terms():
    outputs = data.crossed(method=["full", "a"], task=["x", "y"], question_id=range(30))
    is_full, is_x = outputs.method == "full", outputs.task == "x"
    seed = np.where(is_full | is_x, "0", "")
    flips = audited(outputs.assign(length=1, seed=seed, verdict=is_full, label=is_full[is_x])).flips
    assert one(flips, method="a", judge="j").worse == 60
    assert np.isnan(one(flips, method="a", estimator="human").p_weighted)
    assert one(flips, method="a", estimator="human", task="x").p_weighted < 1e-6
