"""Gaps, and what must not be able to make one."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

from judgekit.calibration.stats.intervals import combined, observed_mean
from tests.helpers import audited, blocks, gap, one


def at_rate(method, n, invalid, **columns):
    return blocks((invalid, method, 0, 0, columns), (n - invalid, method, 1, 1, columns))


@pytest.mark.parametrize("column", ["task", "model"])
def test_a_different_mix_makes_no_gap(column):
    easy, hard = {column: "easy"}, {column: "hard"}
    parts = [at_rate("full", 200, 20, **easy), at_rate("full", 20, 10, **hard)]
    parts += [at_rate("small", 20, 2, **easy), at_rate("small", 200, 100, **hard)]
    result = audited(pd.concat([*parts, at_rate("small", 50, 50, **{column: "unshared"})]))
    for estimator in ("judge", "human", "corrected"):
        assert gap(result, estimator=estimator).estimate == pytest.approx(0, abs=1e-12)
    assert "1 of 3 model-task pairs are left out" in gap(result, judge="j").note
    assert np.isnan(gap(result, judge="j", **{column: "unshared"}).estimate)


def test_missing_verdicts_in_one_task_make_no_gap():
    parts = [
        at_rate(m, 100, k, task=t) for m in ("full", "small") for t, k in (("a", 10), ("b", 50))
    ]
    parts[3].loc[parts[3].index % 10 > 0, "verdict"] = None
    assert gap(audited(pd.concat(parts)), judge="j").estimate == pytest.approx(0, abs=1e-12)


def test_length_alone_makes_a_plain_gap_but_no_controlled_one():
    rng, n = np.random.default_rng(0), 40_000
    log_length = rng.normal(np.repeat([6.0, 5.0], n), 0.6)
    valid = (rng.random(2 * n) < 1 / (1 + np.exp(-3 * (log_length - 5)))).astype(int)
    columns = {"length": np.exp(log_length).round(), "verdict": valid, "label": valid}
    result = audited(pd.DataFrame({"method": np.repeat(["full", "small"], n), **columns}))
    assert gap(result, judge="j").estimate > 0.35
    controlled = gap(result, controlled=True, estimator="corrected")
    assert abs(controlled.estimate) < 0.012
    assert controlled.overlap == pytest.approx(0.405, abs=0.01)  # Twice the normal tail at 1/1.2.
    assert one(result.claims, method="small", claim="gap_at_equal_length").verdict == "no"
    # This is why no claim rests on the binned test.
    assert one(result.binned_test, method="small", bins=3).p_value < 1e-6
    assert set(result.binned_test.bins) == {3, 20}


def test_without_overlap_the_controlled_gap_is_undefined():
    data = pd.concat([at_rate("small", 100, 60), at_rate("full", 100, 5)])
    result = audited(data.assign(length=[*range(100), *range(97, 197)]))
    row = gap(result, controlled=True, estimator="corrected")
    assert np.isnan(row.estimate) and "overlap too little" in row.note and row.overlap < 0.05
    assert gap(result, estimator="corrected").estimate == pytest.approx(0.55)


def test_controls_are_compared_but_not_pooled():
    data = pd.concat(
        [at_rate("full", 50, 0), at_rate("small", 50, 10), at_rate("no_think", 50, 50)]
    )
    assert gap(audited(data), "(compressed)", judge="j").estimate == pytest.approx(0.2)
    assert gap(audited(data), "no_think", judge="j").estimate == pytest.approx(1)
    assert gap(audited(data, controls=[]), "(compressed)", judge="j").estimate == pytest.approx(0.6)


def test_identical_paired_outputs_still_leave_doubt():
    data = pd.concat([at_rate("full", 50, 25), at_rate("small", 50, 25)])
    row = gap(audited(data.assign(question_id=data.index)), judge="j")
    assert row.estimate == pytest.approx(0) and 0.04 < row.high < 0.1


@pytest.mark.parametrize("sizes", [(1, 2), (1, 3), (2, 2), (2, 5), (3, 20)])
def test_a_handful_of_outputs_seldom_shows_a_gap_that_is_not_there(sizes):
    """Exactly, over every outcome, at the true rate that is worst."""

    def mean(invalid, n, first_question):
        values = (np.arange(n) < invalid)[None].astype(float)
        return observed_mean(values, np.ones((1, n)), first_question + np.arange(n))

    mine, theirs = (
        [mean(invalid, n, 100 * side) for invalid in range(n + 1)] for side, n in enumerate(sizes)
    )
    limits = np.array([[combined(a, b).interval()[1:] for b in theirs] for a in mine])
    excludes_zero = limits.prod(axis=(2, 3)) > 0
    for rate in np.linspace(0.02, 0.98, 25):
        first, second = (binom.pmf(np.arange(n + 1), n, rate) for n in sizes)
        assert first @ excludes_zero @ second <= 0.05


def test_flips_pair_by_seed_and_test_by_question():
    data = pd.concat([at_rate("full", 18, 0), at_rate("small", 18, 18)])
    result = audited(data.assign(question_id=data.index // 3, seed=data.index % 3))
    row = one(result.flips, method="small", estimator="human")
    assert (row.worse, row.better, row.p_value) == pytest.approx((18, 0, 2 / 2**6))


@pytest.mark.parametrize("jitter", [1, 1500])
def test_outputs_piled_at_the_token_limit_make_no_controlled_gap(jitter):
    rng, n = np.random.default_rng(0), 3000
    cut_off = rng.random(2 * n) < np.repeat([0.04, 0.3], n)
    usual = np.exp(rng.normal(np.repeat([8.0, 7.0], n), 0.6)).round()
    length = np.where(cut_off, 32_000 + rng.integers(jitter, size=2 * n), usual)
    data = {"method": np.repeat(["full", "small"], n), "length": length, "verdict": ~cut_off}
    result = audited(pd.DataFrame(data).assign(label=None))
    assert gap(result, controlled=True, judge="j").estimate == pytest.approx(0, abs=0.005)
