"""Labels that came without a design, and may not be a random sample."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

import judgekit
from analyses import selection
from analyses.worlds import audited, outputs_and_verdicts, readings
from tests.helpers import assert_same, blocks, one

COLUMNS = {"judge_columns": ["verdict"], "human_columns": ["label"]}


def study(case, seed=0):
    (world, choose), rng = selection.CASES[case], np.random.default_rng(seed)
    outputs, verdicts = outputs_and_verdicts(world, rng)
    labels = readings(world, outputs, choose(outputs, world.labels, rng).id, rng)
    return outputs.drop(columns="output"), verdicts, labels, None


@pytest.fixture(scope="module")
def balanced():
    """The judge rejects 10% of the 1,250 valid outputs and 80% of the 250 invalid ones."""
    kinds = [(45, 1, 1), (5, 0, 1), (10, 1, 0), (40, 0, 0), (1120, 1, None), (280, 0, None)]
    table = blocks(*[(count, "full", verdict, label) for count, verdict, label in kinds])
    return table.sample(frac=1, random_state=0)


def test_balanced_labels_get_a_question_and_no_figure(balanced):
    with pytest.warns(judgekit.InputWarning, match="rejects 45% .* about 22%.*--labels-chosen"):
        result = judgekit.audit(balanced, **COLUMNS)
    assert result.rates.query("estimator != 'judge'").estimate.isna().all()
    assert result.agreement.estimate.isna().all()
    assert "do not look like a random sample" in repr(result)


def test_by_label_recovers_the_rate_and_the_judges_agreement(balanced):
    result = judgekit.audit(balanced, labels_chosen="by_label", **COLUMNS)
    rate = one(result.rates, method="(all)", estimator="corrected")
    assert rate.estimate == pytest.approx(250 / 1500)
    assert np.isnan(one(result.rates, method="(all)", estimator="human").estimate)
    figures = result.agreement.query("method == '(all)' and length_bin == '(all)'")
    figures = figures.set_index("statistic").estimate
    assert figures[["false_alarm_rate", "miss_rate"]].tolist() == pytest.approx([0.1, 0.2])
    assert figures["raw_agreement"] == pytest.approx((1125 + 200) / 1500)


def test_by_label_gives_no_figure_with_a_judge_that_guesses(balanced):
    guesses = np.random.default_rng(0).integers(2, size=len(balanced))
    result = judgekit.audit(balanced.assign(verdict=guesses), labels_chosen="by_label", **COLUMNS)
    rate = one(result.rates, method="(all)", estimator="corrected")
    assert np.isnan(rate.estimate)
    assert "cannot show that the judges tell" in rate.note


@pytest.mark.parametrize(
    ("case", "seen"),
    [
        ("the first questions", "not spread evenly through the file"),
        ("only invalid outputs", "where a random sample would show"),
        ("only disagreements", "labels contradict the judge"),
    ],
)
def test_badly_chosen_labels_decide_nothing(case, seen):
    result = audited(*study(case))
    assert [seen in text for text in result.about["warnings"]] == [True]
    assert result.gaps.query("estimator != 'judge'").estimate.isna().all()
    assert set(result.claims.verdict) == {"undecided"}


def test_the_users_word_settles_it_and_order_changes_no_figure():
    outputs, verdicts, labels, _ = study("the first questions")
    as_told = audited(outputs, verdicts, labels, None, labels_chosen="random")
    assert as_told.gaps.estimate.notna().all()
    assert_same(as_told, audited(outputs.sample(frac=1, random_state=0), verdicts, labels, None))


def test_labels_may_be_uneven_across_the_tasks_and_lengths_of_a_sorted_file():
    outputs, verdicts, _, _ = study("random")
    outputs = outputs.assign(task=outputs.question_id // 500).sort_values(["task", "length"])
    weights = (1 + 4 * outputs.task) * (1 + 3 * (outputs.length > outputs.length.quantile(2 / 3)))
    chosen = outputs.sample(150, weights=weights, random_state=0)
    labels = chosen[["id"]].assign(annotator="a", label=chosen.is_valid)
    assert audited(outputs, verdicts, labels, None).about["signs_of_selection"] == []


def test_random_samples_are_seldom_stopped_and_by_label_covers():
    studies = 12
    cases = [name for name in selection.CASES if "random" in name]
    stopped = sum(selection.outcomes(x, seed).stopped[0] for x in cases for seed in range(5))
    assert stopped <= binom.ppf(0.999, 5 * len(cases), 0.01)
    found = pd.concat(selection.outcomes("balanced", seed) for seed in range(studies))
    assert found.sum().min() >= binom.ppf(0.001, studies, 0.93)


def test_an_unknown_way_of_choosing_is_refused(balanced):
    with pytest.raises(judgekit.InputError, match="'random', 'by_verdict', 'by_label', not 'eye'"):
        judgekit.audit(balanced, labels_chosen="eye", **COLUMNS)
