"""Matched answers, fairness, retrieval, perturbation, budgets, rankings and end to end."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import label_ranking_average_precision_score, ndcg_score, recall_score
from statsmodels.api import OLS
from statsmodels.stats.contingency_tables import mcnemar

import judgekit
from analyses import evidence as checks
from analyses import evidence_data as data
from judgekit.calibration.stats import rank_tests as spearman
from judgekit.calibration.tables.rankings import budget_of
from tests.helpers import assert_same, audited, blocks, gap, one


def rng(seed=0):
    return np.random.default_rng(seed)


def with_extras(**tables):
    return checks.audit(*checks.placeholder(), **tables)


@pytest.fixture(scope="module")
def given():
    return data.everything()


@pytest.fixture(scope="module")
def result(given):
    return judgekit.audit(**given)


def test_answer_flips_are_mcnemars_table(given, result):
    grades = given["outputs"].pivot(index="question_id", columns="method", values="answer_correct")
    table = pd.crosstab(grades["full_kv"], grades["snapkv@512"]).to_numpy()
    row = one(result.answer_flips, method="snapkv@512")
    assert [row.both_wrong, row.better, row.worse, row.both_right] == table.ravel().tolist()
    assert row.p_value == pytest.approx(mcnemar(table, exact=True).pvalue)


def test_token_f1_and_size_are_the_plain_means(given, result):
    outputs = given["outputs"]
    f1 = outputs.pivot(index="question_id", columns="method", values="answer_f1")
    row, differences = one(result.token_f1, method="kivi@2bit"), f1["kivi@2bit"] - f1["full_kv"]
    assert row.estimate == pytest.approx(f1["kivi@2bit"].mean())
    assert row.change_estimate == pytest.approx(differences.mean())
    worse, moved = int((differences < 0).sum()), int((differences != 0).sum())
    assert row.p_value == pytest.approx(stats.binomtest(worse, moved).pvalue)
    size = one(result.cache_size, method="kv_quant@4bit")
    assert (size.mean_bytes, size.share_of_baseline) == (4 * 574_500, 0.25)


def test_the_sign_test_of_f1_compares_equally_many_repeats():
    # Each side scores 0 a fifth of the time, so a mean of three is usually below the baseline's 1.
    outputs = data.crossed(method=["full", "a"], question_id=range(500), seed=range(3))
    outputs["answer_f1"] = (rng().random(len(outputs)) < 0.8).astype(float)
    outputs = outputs.query("method == 'a' or seed == 0").assign(length=1, verdict=1, label=None)
    row = one(audited(outputs).token_f1, method="a")
    first = outputs.query("seed == 0").pivot(
        index="question_id", columns="method", values="answer_f1"
    )
    assert (row.worse, row.better) == ((first.a < first.full).sum(), (first.a > first.full).sum())
    means = outputs.groupby("method").answer_f1.mean()
    assert row.change_estimate == pytest.approx(means["a"] - means["full"])


def pair(**differing):
    outputs = data.crossed(method=["full", "small"], question_id=range(3)).assign(
        length=1, verdict=1, label=None, decoding='{"temperature": 1, "top_k": 20}'
    )
    outputs["question"] = outputs["context"] = "Text\n" + outputs.question_id.astype(str)
    for column, value in differing.items():
        outputs.loc[4, column] = value
    return outputs


@pytest.mark.parametrize(
    ("differing", "message"),
    [
        ({"question": "Other"}, "1 of 3 paired outputs of 'small' differ from 'full' in their que"),
        ({"context": "Other"}, "their passages, such as 'o000004' against 'o000001'"),
        ({"decoding": '{"temperature": 0, "top_k": 20}'}, "'temperature', such as '0' against '1'"),
        ({"decoding": "{'temperature': 1}"}, "'top_k', such as 'not given' against '20'"),
    ],
)
def test_an_unfair_pair_is_named(differing, message):
    with pytest.warns(judgekit.InputWarning, match=message) as caught:
        assert audited(pair(**differing)).mismatches.pairs.tolist() == [1]
    assert len(caught) == 1


def test_blanks_line_ends_and_the_spelling_of_settings_are_no_difference():
    same = pair(question=" Text\r\n1\n", context="", decoding='{"top_k":20.0,"temperature":1.0}')
    assert audited(same).mismatches.empty


def test_other_seeds_are_still_compared():
    with pytest.warns(judgekit.InputWarning, match="their question"):
        audited(pair(question="Other").assign(seed=[0, 0, 0, 1, 1, 1]))


def test_other_passages_are_expected_where_retrieval_is_given():
    lists, relevance = data.retrieval({"full": 0, "small": 1}, rng(), questions=3)
    assert audited(pair(context="Other"), retrieval=lists, relevance=relevance).mismatches.empty


def test_retrieval_metrics_agree_with_scikit_learn_and_scipy():
    lists, relevance = data.retrieval(checks.NOISE, rng(), questions=3000)
    table = with_extras(retrieval=lists, relevance=relevance).retrieval_metrics
    gains = relevance.relevance.to_numpy().reshape(-1, 12)
    ranks = {name: own["rank"].to_numpy().reshape(-1, 12) for name, own in lists.groupby("method")}
    for k in (1, 3, 10):
        ndcg, recall = (one(table, method="m02", metric=f"{x}@{k}") for x in ("ndcg", "recall"))
        assert ndcg.estimate == pytest.approx(
            ndcg_score(gains, -ranks["m02"], k=k, ignore_ties=True)
        )
        found = ranks["m02"] <= k
        assert recall.estimate == pytest.approx(recall_score(gains > 0, found, average="samples"))
    mine, theirs = (1 / ranks[name][:, :2].min(axis=1) for name in ("m02", "base"))
    row, paired = one(table, method="m02", metric="mrr"), stats.ttest_rel(mine, theirs)
    assert [row.change_low, row.change_high] == pytest.approx(
        paired.confidence_interval(), abs=5e-4
    )

    # With one relevant passage, MRR is scikit-learn's label ranking average precision.
    lists, best = lists.query("question_id < 50"), relevance.assign(relevance=gains.ravel() == 2)
    row = one(
        with_extras(retrieval=lists, relevance=best).retrieval_metrics, method="m02", metric="mrr"
    )
    expected = label_ranking_average_precision_score(gains[:50] == 2, -ranks["m02"][:50])
    assert row.estimate == pytest.approx(expected)


def test_ranks_from_zero_unretrieved_passages_and_questions_without_an_answer():
    lists = pd.DataFrame(
        [("base", "q", "x", 0), ("base", "q", "a", 2), ("base", "r", "x", 0), ("m01", "q", "x", 1)],
        columns=["method", "question_id", "passage_id", "rank"],
    )
    relevance = pd.DataFrame({"question_id": "q", "passage_id": ["a", "b"], "relevance": [1, 3]})
    table = with_extras(retrieval=lists, relevance=relevance, cutoffs=[5]).retrieval_metrics
    ndcg = 0.5 / (3 + 1 / np.log2(3))
    assert table.estimate.tolist() == pytest.approx([1 / 2, 1 / 3, ndcg, 0, 0, 0])
    assert "no relevant passage" in table.note[0] and "shorter than k" in table.note[0]
    assert "no list from this method" in table.note[3] and set(table.n) == {1}


def test_retrieval_tables_that_cannot_meet_are_warned_of():
    lists, relevance = data.retrieval({"full": 0, "small": 1}, rng(), questions=3)
    for options, message in (
        (
            {"relevance": relevance.assign(passage_id="p" + relevance.passage_id.astype(str))},
            "share",
        ),
        ({}, "no relevance table"),
        ({"relevance": relevance.assign(task=relevance.passage_id % 2)}, "no task to tell"),
    ):
        with pytest.warns(judgekit.InputWarning, match=message):
            audited(pair(), retrieval=lists, **options)
    twice = pd.concat([lists.assign(task=task) for task in "xy"])
    with pytest.warns(judgekit.InputWarning, match="the same labels serve all"):
        audited(pair(), retrieval=twice, relevance=relevance)
    result = audited(pair(), retrieval=lists.query("question_id > 0"), relevance=relevance)
    assert "1 question with labels but no list" in " ".join(result.about["notes"])


def test_perturbation_intervals_are_cluster_robust():
    runs = data.perturbed({"base": 0.6}, rng(), questions=2000, seeds=2)
    table = with_extras(perturbed=runs).perturbation
    for statistic, column in (("fidelity", "unchanged"), ("bias_rate", "adopted")):
        fit = OLS(runs[column], np.ones(len(runs))).fit(
            "pinv", "cluster", {"groups": runs.question_id}
        )
        row = one(table, method="base", position="(all)", statistic=statistic)
        assert [row.low, row.high] == pytest.approx(fit.conf_int().iloc[0].tolist(), abs=6e-4)
    at_end = one(table, method="base", position="end", statistic="fidelity").estimate
    assert at_end == pytest.approx(runs.query("position == 'end'").unchanged.mean())


def test_the_extra_tables_change_no_rate(given, result):
    plain = judgekit.audit(given["outputs"], given["verdicts"], given["human"], baseline="full_kv")
    pd.testing.assert_frame_equal(plain.rates, result.rates, check_exact=True)
    assert plain.perturbation.empty and plain.retrieval_metrics.empty


def test_row_order_changes_no_digit(given, result):
    shuffled = {
        name: value if name == "baseline" else value.sample(frac=1, random_state=1)
        for name, value in given.items()
    }
    assert_same(judgekit.audit(**shuffled), result)


@pytest.mark.parametrize(
    ("name", "budget"),
    [
        ("kv_quant@4bit", ("kv_quant", "bits", 4)),
        ("kv@4_bit", ("kv", "bits", 4)),
        *((name, None) for name in ("a@1,024", "a@1/4")),
        ("snapkv@256:w8", ("snapkv:w8", "tokens", 256)),
        *((name, None) for name in ("full_kv", "a@0.5", "a@50%", "a@4k", "a@256+e2e", "a@0")),
    ],
)
def test_budgets_are_read_from_names(name, budget):
    assert budget_of(name) == budget


def test_curves_repeat_the_tables_in_the_order_of_budgets(result):
    snapkv = result.curves.query("family == 'snapkv'")
    assert snapkv.query("quantity == 'accuracy'").budget.tolist() == [256, 512, 1024]
    for keys, source in (
        ({"estimator": "corrected"}, one(result.rates, method="snapkv@512", estimator="corrected")),
        (
            {"quantity": "fidelity"},
            one(result.perturbation, method="snapkv@512", position="(all)", statistic="fidelity"),
        ),
    ):
        row = one(snapkv, budget=512, **keys)
        assert (row.estimate, row.low, row.high) == (source.estimate, source.low, source.high)


def test_a_budget_that_ran_on_the_easy_task_alone_does_not_look_better():
    kinds = [(10, name, 0, None, {"task": "hard"}) for name in ("full", "a@8")]
    kinds += [(10, name, 1, None, {"task": "easy"}) for name in ("full", "a@8", "a@16")]
    result = audited(blocks(*kinds))
    for table, column, value in ((result.curves, "estimate", 0), (result.ranks, "rank", 1)):
        for method in ("a@8", "a@16"):
            row = one(table, method=method, judge="j")
            assert row[column] == value and "the 1 of 2 model-task pairs" in row.note
    assert one(result.curves, method="a@8", judge="j", task="hard").estimate == 1


def test_the_rank_correlation_is_scipys(result):
    ranked = result.about["ranked"]
    assert "full_kv" in ranked and not {"no_think", "snapkv@256+e2e"} & set(ranked)
    accuracy = result.accuracy.set_index("method").estimate[ranked]
    rates = result.rates.query("estimator == 'corrected'").set_index("method").estimate[ranked]
    row = one(result.rank_correlation, estimator="corrected")
    assert row.estimate == pytest.approx(stats.spearmanr(accuracy, 1 - rates).statistic)
    assert 0 < row.low <= row.estimate <= row.high and row.methods == 11


@pytest.mark.parametrize(("count", "within"), [(6, 1e-12), (11, 0.02)])
def test_the_permutation_test_is_scipys(count, within):
    first = rng(1).integers(5, size=count).astype(float)  # With ties.
    second = stats.rankdata(first + 3 * rng(2).standard_normal(count))
    reference = stats.permutation_test(
        (stats.rankdata(first),),
        lambda x, axis: np.abs(stats.pearsonr(x, second, axis=axis).statistic),
        permutation_type="pairings",
        alternative="greater",
        n_resamples=20_000,
        rng=0,
    )
    assert spearman.permutation_p(first, second, 0) == pytest.approx(reference.pvalue, abs=within)


def test_a_planted_reversal_is_found_and_no_other(result):
    places = result.ranks.query("method == 'kv_quant@8bit'").set_index("estimator")["rank"]
    assert places["judge"] == 11 and places["corrected"] <= 3
    clear = result.rank_reversals.query("verdict == 'beyond noise'")
    assert set(clear.other_method) == {"kv_quant@8bit"} and (clear.low > 0).all()
    assert "within noise" in set(result.rank_reversals.verdict)


def test_end_to_end_is_kept_apart_and_compared_with_its_twin(given, result):
    assert "snapkv@256+e2e" not in {*result.about["compressed"], *result.curves.method}
    outputs = given["outputs"].drop(columns="context")
    twin = judgekit.audit(outputs, given["verdicts"], given["human"], baseline="snapkv@256")
    # The model behind the correction knows which method is the baseline.
    for estimator, within in (("judge", 1e-9), ("human", 1e-9), ("corrected", 0.01)):
        expected = gap(twin, "snapkv@256+e2e", estimator=estimator)
        row = one(result.end_to_end, estimator=estimator)
        assert (row.estimate, row.low) == pytest.approx(
            (expected.estimate, expected.low), abs=within
        )
    accuracy = result.accuracy.set_index("method").estimate
    change = accuracy["snapkv@256+e2e"] - accuracy["snapkv@256"]
    assert one(result.end_to_end, quantity="accuracy").estimate == pytest.approx(change)


def test_the_pool_can_be_chosen(given):
    chosen = ["kv_quant@2bit", "kv_quant@4bit"]
    result = judgekit.audit(**given, compressed=chosen)
    right = given["outputs"].merge(given["verdicts"]).query("answer_correct == 1")
    pooled = one(result.rates, method="(compressed)", judge="j").estimate
    assert pooled == pytest.approx(1 - right[right.method.isin(chosen)].label.mean())
    assert result.about["ranked"] == ["full_kv", *chosen]
    assert (
        one(result.perturbation, method="(compressed)", position="end", statistic="fidelity").n
        == 100
    )
    for names, message in (
        (["kv_quant@3bit"], "no row has the compressed method"),
        (["full_kv"], "cannot hold the baseline"),
        ([], "must name a method"),
    ):
        with pytest.raises(judgekit.InputError, match=message):
            judgekit.audit(**given, compressed=names)


def test_the_sampler_covers_the_rare_lengths_of_the_chosen_pool():
    outputs = data.crossed(method=["full", "a", "b"], question_id=range(300))
    outputs["length"] = np.where(outputs.method == "b", 1, 100 + outputs.question_id)
    outputs.loc[(outputs.method == "a") & (outputs.question_id < 5), "length"] = 1
    rare = set(outputs.query("method == 'a' and length == 1").id.astype(str))
    for pool, least, most in ((None, 0, 2), (["a"], 4, 5)):
        drawn = judgekit.sample(outputs, n=120, baseline="full", compressed=pool)
        assert least <= len(rare & set(drawn.id)) <= most


@pytest.mark.parametrize("name", [name for name in checks.CHECKS if name != "human_flips"])
def test_intervals_cover_and_tests_keep_their_level(name):
    """Loose limits for 8 studies. `python -m analyses.evidence` has the close ones."""
    found = checks.summary(pd.concat(checks.one_study([name], seed) for seed in range(8)))
    for (check, measure), value in found.items():
        if check.startswith("Not used"):
            assert value > 0.5
        elif measure == checks.REJECTS:
            assert value <= 3 / 8, check
        elif measure == checks.COVERS:
            assert value >= 5 / 8, check
        else:
            assert value < 1.6, check
