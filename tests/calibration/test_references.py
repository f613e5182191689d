"""Our statistics against published values and against other libraries."""

import krippendorff
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import cohen_kappa_score
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.inter_rater import cohens_kappa
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint

import judgekit
from judgekit.calibration.stats.agreement import (
    agreement_coefficients,
    coincidences,
    gamma_draws,
    krippendorff_alpha,
)
from judgekit.calibration.stats.intervals import Interval, quotient
from judgekit.calibration.stats.logistic import fit_logistic, held_out_logits
from judgekit.calibration.stats.rank_tests import mantel_haenszel
from judgekit.simulation import Scenario, simulate
from tests.helpers import audit_of, audited, blocks, gap, one


def test_kappa_and_ac1_of_gwets_example():
    kappa, ac1, raw = agreement_coefficients(np.array([[13, 0, 0], [0, 20, 7], [0, 4, 56]]))
    assert (kappa, ac1, raw) == pytest.approx((0.7964094, 0.8493305, 0.89), abs=1e-7)


def test_kappa_of_the_sas_example():
    table = np.array([[0, 4, 1], [0, 8, 0], [0, 1, 5]])
    assert agreement_coefficients(table)[0] == pytest.approx(0.4842, abs=1e-4)


def test_alpha_of_gwets_example():
    raters = np.array(
        [list(r) for r in ("123321412...", "1233224125.3", ".3332342251.", "12332441251.")]
    )
    votes = np.array([(raters == value).sum(axis=0) for value in "12345"])
    table = coincidences(votes).sum(axis=-1)
    assert krippendorff_alpha(table, table.sum()) == pytest.approx(0.74342, abs=1e-5)


def test_alpha_in_an_audit_equals_the_krippendorff_packages():
    study = simulate(Scenario(questions=100, labels=1000, double_labelled=0.6, annotator_error=0.1))
    wide = study.human.pivot(index="annotator", columns="id", values="label")
    expected = krippendorff.alpha(wide.to_numpy(dtype=float), level_of_measurement="nominal")
    row = one(audit_of(study).human_agreement, method="(all)", statistic="alpha")
    assert row.estimate == pytest.approx(expected)


def test_kappa_is_weighted_by_the_design():
    study = simulate(Scenario(oversample=True))
    data = study.human.merge(study.verdicts, on="id").merge(study.design).merge(study.outputs)
    data = data[data.method == "full_kv"]
    weighted = cohen_kappa_score(data.label_x, data.label_y, sample_weight=1 / data.probability)
    assert abs(weighted - cohen_kappa_score(data.label_x, data.label_y)) > 0.03
    row = one(audit_of(study).agreement, method="full_kv", statistic="kappa")
    assert row.estimate == pytest.approx(weighted)


def test_a_large_tables_kappa_interval_is_the_classical_one():
    result = audited(
        blocks((794, "full", 1, 1), (150, "full", 1, 0), (86, "full", 0, 1), (570, "full", 0, 0))
    )
    expected = cohens_kappa([[794, 150], [86, 570]])
    row = one(result.agreement, method="full", statistic="kappa")
    assert (row.low, row.high) == pytest.approx((expected.kappa_low, expected.kappa_upp), abs=0.003)


@pytest.mark.parametrize(
    ("events", "n"), [(0, 30), (1, 30), (4, 100), (15, 30), (30, 30), (650, 1000)]
)
def test_a_plain_proportion_is_close_to_jeffreys(events, n):
    result = audited(blocks((events, "full", 0, None), (n - events, "full", 1, None)))
    row = one(result.rates, method="full", judge="j")
    low, high = proportion_confint(events, n, method="jeffreys")
    assert row.estimate == pytest.approx(events / n)
    assert (row.low, row.high) == pytest.approx((low, high), abs=0.08 * (high - low))


def test_an_unpaired_gap_is_close_to_newcombes():
    result = audited(
        blocks(
            (8, "full", 0, None),
            (192, "full", 1, None),
            (130, "small", 0, None),
            (70, "small", 1, None),
        )
    )
    row, expected = (
        gap(result, judge="j"),
        confint_proportions_2indep(130, 200, 8, 200, method="newcomb"),
    )
    assert (row.low, row.high) == pytest.approx(expected, abs=0.005)


def test_flips_and_the_paired_gap_on_mcnemars_example():
    before, after = np.repeat([[1, 1, 0, 0], [1, 0, 1, 0]], [794, 150, 86, 570], axis=1)
    data = pd.DataFrame(
        {"method": np.repeat(["full", "small"], 1600), "verdict": [*before, *after]}
    )
    result = audited(data.assign(question_id=data.index % 1600, length=9, label=None))
    row = one(result.flips, method="small", judge="j")
    assert (row.worse, row.better, row.n) == (150, 86, 1600)
    assert row.p_value == pytest.approx(mcnemar([[794, 150], [86, 570]], exact=True).pvalue)
    # McNemar's 17.3559 is the square of the gap in standard errors.
    paired = gap(result, judge="j")
    assert (paired.estimate / ((paired.high - paired.low) / 3.92)) ** 2 == pytest.approx(
        17.3559, rel=0.02
    )


def test_mantel_haenszel_on_the_berkeley_admissions():
    # R: mantelhaen.test(UCBAdmissions, correct = FALSE).
    counts = [512, 313, 89, 19, 353, 207, 17, 8, 120, 205, 202, 391]
    counts += [138, 279, 131, 244, 53, 138, 94, 299, 22, 351, 24, 317]
    row = mantel_haenszel(np.reshape(counts, (6, 2, 2)).transpose(1, 2, 0))
    found = [row[name] for name in ("chi_square", "p_value", "odds_ratio", "low", "high")]
    assert found == pytest.approx([1.5246, 0.2169, 0.9047, 0.7719, 1.0603], abs=1e-4)


def test_the_binned_test_separates_final_correctness():
    right, wrong = {"answer_correct": 1}, {"answer_correct": 0}
    data = blocks(
        *[(10, "full", 0, None, right), (90, "full", 1, None, right), (8, "full", 0, None, wrong)],
        *[(2, "full", 1, None, wrong), (1, "small", 0, None, right), (9, "small", 1, None, right)],
        *[(80, "small", 0, None, wrong), (20, "small", 1, None, wrong)],
    )
    result = audited(data)
    row = one(result.binned_test, method="small", bins=3)
    assert (row.odds_ratio, row.p_value, row.strata) == pytest.approx((1, 1, 2))
    counts = one(result.binned_rates, method="small", length_bin="short", answer="wrong")
    assert (counts.rejected, counts.n) == (80, 100)


def test_logistic_fit_and_leave_one_out_match_scikit_learn():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((60, 4))
    y = (x[:, 0] + rng.standard_normal(60) > 0).astype(float)
    model, penalty = LogisticRegression(C=0.5, fit_intercept=False, tol=1e-10), np.full(4, 2.0)
    ours = fit_logistic(x, y, np.ones(60), penalty)
    assert ours == pytest.approx(model.fit(x, y).coef_[0], abs=1e-5)
    refitted = [
        model.fit(np.delete(x, i, 0), np.delete(y, i)).decision_function(x[[i]])[0]
        for i in range(60)
    ]
    assert held_out_logits(x, y, ours, penalty) == pytest.approx(refitted, abs=0.02)


@pytest.mark.parametrize("shape", [0.5, 0.8, 3.3, 50, 1e6])
def test_draws_have_gamma_quantiles(shape):
    drawn = gamma_draws(np.array([[2 * shape]]), np.array([[4 * shape]]), seed=0).ravel()
    chances = stats.gamma.cdf(np.sort(drawn), shape, scale=2)
    assert chances == pytest.approx((np.arange(len(drawn)) + 0.5) / len(drawn), abs=0.003)


@pytest.mark.parametrize(
    ("top", "bottom"), [(0.3, 0.5), (0.02, 0.3), (-0.3, 0.2), (0.3, -0.5), (0.1, 0.2)]
)
def test_the_quotient_of_symmetric_intervals_is_fiellers(top, bottom):
    def interval(centre, reach):
        return Interval(*np.array([[centre], [centre - reach], [centre + reach]]))

    found = quotient(interval(top, 0.1), interval(bottom, 0.05), np.array([0.4]))
    roots = np.roots([bottom**2 - 0.05**2, -2 * (top * bottom - 0.4 * 0.1 * 0.05), top**2 - 0.1**2])
    assert [*found.low, *found.high] == pytest.approx(sorted(roots), abs=1e-9)


def test_ppi_py_agrees_when_labels_are_plenty():
    from ppi_py import ppi_mean_ci

    study = simulate(Scenario(questions=20_000, labels=4000))
    data = study.outputs.query("method != 'full_kv' and answer_correct == 1").merge(study.verdicts)
    data = data.merge(study.human, on="id", how="left")
    known, rest = data.dropna(subset="label_y"), data[data.label_y.isna()]
    expected = ppi_mean_ci(
        *(1 - x.to_numpy() for x in (known.label_y, known.label_x, rest.label_x)), alpha=0.05
    )
    result = judgekit.audit(*study[:3], design=study.design, baseline="full_kv")
    row = one(result.rates, method="snapkv@256", estimator="corrected")
    assert (row.low, row.high) == pytest.approx(np.ravel(expected), abs=0.004)
