"""Studies with many judges, methods and tasks get the figures that small ones would."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score

import judgekit
from judgekit.calibration.stats import logistic
from judgekit.calibration.stats import rank_tests as spearman
from tests.helpers import one


def study(methods, judges, questions, tasks=1):
    rng = np.random.default_rng(0)
    names = ["method", "task", "question_id"]
    index = pd.MultiIndex.from_product(map(range, (methods, tasks, questions)), names=names)
    outputs = index.to_frame(index=False).assign(answer_correct=1)
    outputs["length"] = rng.integers(10, 500, len(outputs))
    is_valid = rng.random(len(outputs)) < 0.6
    said = {f"j{k}": is_valid ^ (rng.random(len(outputs)) < 0.2) for k in range(judges)}
    gold = np.where(rng.random(len(outputs)) < 0.5, is_valid, np.nan)
    table = pd.concat([outputs, pd.DataFrame(said)], axis=1).assign(gold=gold)
    options = {"judge_columns": list(said), "human_columns": ["gold"], "labels_chosen": "random"}
    return table, judgekit.audit(table, baseline="0", **options)


def test_each_of_100_judges_gets_its_own_rate_and_each_pair_its_kappa():
    table, result = study(methods=2, judges=100, questions=40)
    rates = result.rates.query("method == '(all)' and task == '(all)' and estimator == 'judge'")
    assert rates.estimate.tolist() == pytest.approx(1 - table[rates.judge].mean().to_numpy())
    pair = one(
        result.judge_agreement, method="(all)", judge="j0", other_judge="j99", statistic="kappa"
    )
    assert pair.estimate == pytest.approx(cohen_kappa_score(table.j0, table.j99))


def test_the_matched_gap_counts_every_pair_of_300_methods():
    table, result = study(methods=300, judges=1, questions=4)
    keys = {"method": "(compressed)", "judge": "j0", "length_controlled": False}
    rejected = 1 - table.groupby(table.method > 0).j0.mean()
    assert one(result.matched_gaps, **keys).estimate == pytest.approx(rejected.diff().iloc[1])


def test_the_permutation_test_shuffles_all_of_300_methods():
    ranks = np.arange(300.0)
    assert spearman.permutation_p(ranks, ranks, seed=0) == 1 / (spearman.SHUFFLES + 1)
    assert spearman._orders(300, 0)[0].tolist() == ranks.tolist()


def test_sparse_features_give_the_figures_of_dense_ones(monkeypatch):
    dense = study(methods=2, judges=2, questions=8, tasks=6)[1]
    tables = dense.gaps, dense.claims
    monkeypatch.setattr(logistic, "_MOST_DENSE_COLUMNS", 3)
    sparse = study(methods=2, judges=2, questions=8, tasks=6)[1]
    pd.testing.assert_frame_equal(sparse.gaps, tables[0])
    pd.testing.assert_frame_equal(sparse.claims, tables[1])


def test_57_subjects_with_4_models_are_read():
    table, _ = study(methods=2, judges=1, questions=1, tasks=228)
    table = table.assign(model=table.task % 4, task=table.task // 4)
    result = judgekit.audit(table, judge_columns=["j0"], baseline="0")
    assert len(result.accuracy[["model", "task"]].drop_duplicates()) == 5 * 58
