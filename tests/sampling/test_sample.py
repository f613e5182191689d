"""judgekit.sample"""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom, chi2

import judgekit
from analyses.coverage import TWELVE
from judgekit.simulation import Scenario, SimulatedJudge, simulate
from tests.helpers import awkward_study


def drawn(study, n, **options):
    design = judgekit.sample(study.outputs, study.verdicts, n=n, baseline="full_kv", **options)
    return design.merge(study.outputs)


@pytest.mark.filterwarnings("ignore::judgekit.InputWarning")
@pytest.mark.parametrize("seed", range(16))
def test_exactly_n_right_answers_whose_weights_add_up(seed):
    outputs, verdicts, _, _ = awkward_study(seed)
    graded = "answer_correct" in outputs and outputs.answer_correct.notna().any()
    eligible = outputs[outputs.answer_correct == 1] if graded else outputs
    methods = eligible.method.nunique()
    for n in {methods, (methods + len(eligible)) // 2, len(eligible)} - {0}:
        design = judgekit.sample(outputs, verdicts if seed % 3 else None, n=n, baseline="full")
        assert len(design) == design.id.nunique() == n
        assert design.id.isin(eligible.id.astype(str)).all()
        if "output" not in outputs:  # With identical texts, that holds on average.
            assert (1 / design.probability).sum() == pytest.approx(len(eligible))
    with pytest.raises(judgekit.InputError, match=r"Cannot draw|No output has a right"):
        judgekit.sample(outputs, verdicts, n=len(eligible) + 1, baseline="full")


def test_the_stated_probabilities_are_the_true_ones():
    study, repeats = simulate(Scenario(questions=25, tasks=2)), 30
    draws = pd.concat(drawn(study, 24, seed=seed) for seed in range(repeats))
    seen = draws.groupby("id").probability.agg(["size", "first", "nunique"])
    assert len(seen) == study.outputs.answer_correct.sum() and (seen["nunique"] == 1).all()
    low, high = binom.interval(1 - 0.001 / len(seen), repeats, seen["first"])
    assert seen["size"].between(low, high).all()
    # Taken together, the counts show smaller errors than any one of them does.
    chance = seen["first"][seen["first"] < 1]
    scores = (seen["size"][chance.index] - repeats * chance) / binom.std(repeats, chance)
    assert (scores**2).sum() < chi2.isf(0.0001, len(scores))


def test_the_baseline_gets_most_and_disagreement_is_oversampled():
    judges = tuple(SimulatedJudge(name=name) for name in "ab")
    design = drawn(simulate(Scenario(rates=TWELVE, judges=judges, tasks=4, questions=250)), 400)
    counts = design.method.value_counts()
    assert 2 < counts.pop("full_kv") / counts.mean() < 4
    disputed = design.stratum.str.endswith("/ disputed")
    assert design.probability[disputed].mean() > 1.2 * design.probability[~disputed].mean()
    assert design.groupby("method").task.nunique().min() == 4


@pytest.mark.parametrize("seed", range(5))
def test_a_length_bin_that_is_rare_on_one_side_is_still_covered(seed):
    study = simulate(Scenario(length_ratio=0.35), seed)
    right = study.outputs[study.outputs.answer_correct == 1]
    edges = [0, *right.length.quantile([1 / 3, 2 / 3], interpolation="lower"), np.inf]
    available, got = (
        pd.crosstab(rows.method, pd.cut(rows.length, edges))
        for rows in (right, drawn(study, 120, seed=seed))
    )
    assert available.min(axis=None) < 40
    assert (got >= available.clip(upper=4)).all(axis=None)


def test_a_seed_repeats_the_draw_in_any_row_order_and_the_queue_is_mixed():
    study = simulate(Scenario(questions=200))
    first = drawn(study, 60)
    shuffled = type(study)(*(table.sample(frac=1, random_state=0) for table in study))
    pd.testing.assert_frame_equal(first, drawn(shuffled, 60))
    assert set(first.id) != set(drawn(study, 60, seed=1).id)
    assert (first.method != first.method.shift()).sum() > 15


@pytest.mark.parametrize(
    ("n", "expected"), [(1, "Draw at least 2"), (0, "n must be"), (2.5, "n must be")]
)
def test_impossible_budgets(n, expected):
    with pytest.raises(judgekit.InputError, match=expected):
        drawn(simulate(Scenario(questions=20)), n)
