"""Grades, pairs and leaderboards, against outside references and simulated truth."""

import krippendorff
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import binom, false_discovery_control, norm, studentized_range, ttest_1samp
from sklearn.metrics import cohen_kappa_score
from statsmodels.regression.linear_model import WLS

import judgekit
from analyses import scales
from judgekit.calibration.stats.rank_tests import tukey_level
from tests.helpers import SHARED, audited, blocks, needs_shared, one

VALUE = {"a": 1, "tie": 0.5, "b": 0}


def audit(table, scale, **options):
    raters = {"judge_columns": ["judge"], "human_columns": list(table.filter(regex="^human"))}
    return judgekit.audit(table, scale=scale, **raters | options)


def corrected(table, **keys):
    return one(table, estimator="corrected", **keys)


@pytest.fixture(scope="module")
def grades():
    table = scales.graded(60, np.random.default_rng(0), (2.0, 3.0, 3.1))
    return table.assign(judge=table.judge.round())


@pytest.fixture(scope="module")
def pairs():
    return scales.paired(600, np.random.default_rng(0), (-1, 0, 1), lambda a, b: 5 if a == 0 else 1)


def test_with_every_output_labelled_grades_give_plain_means_and_scikit_learns_kappa(grades):
    result = audit(grades, "1-5", baseline="m0")
    means = grades.groupby("method")[["human", "judge"]].mean()
    for method, own in grades.groupby("method"):
        assert corrected(result.leaderboard, method=method).estimate == pytest.approx(
            means.human[method]
        )
        by_judge = one(result.leaderboard, method=method, judge="judge")
        assert by_judge.estimate == pytest.approx(means.judge[method])
        kappa = cohen_kappa_score(own.judge, own.human, weights="quadratic", labels=range(1, 6))
        assert one(
            result.agreement, method=method, statistic="weighted_kappa"
        ).estimate == pytest.approx(kappa)
        assert one(result.bias, method=method).estimate == pytest.approx(
            (own.judge - own.human).mean()
        )
    keys = {"method": "m1", "length_controlled": False}
    lead = means.human["m1"] - means.human["m0"]
    assert corrected(result.gaps, **keys).estimate == pytest.approx(lead)
    assert corrected(result.differences, other_method="m0", **keys).estimate == pytest.approx(lead)
    assert one(result.bias, method="(all)").direction == "more lenient"


def test_a_judge_whose_grades_run_the_other_way_is_noticed(grades):
    with pytest.warns(judgekit.InputWarning, match="'judge' looks inverted"):
        audit(grades.assign(judge=6 - grades.judge), "1-5")


def test_bias_by_length_is_split_at_each_methods_median(grades):
    is_long = grades.length > grades.groupby("method").length.transform("median")
    error = grades.judge - grades.human
    row = one(audit(grades, "1-5").claims, claim="stricter_on_short")
    assert row.estimate == pytest.approx(error[is_long].mean() - error[~is_long].mean())


@pytest.mark.parametrize(("offset", "verdict"), [(0.0, "no"), (0.5, "yes")])
def test_the_margin_is_a_tenth_of_the_scale(grades, offset, verdict):
    table = grades.assign(human=10 * grades.human, judge=10 * (grades.human + offset))
    row = one(audit(table, "0-100").claims, claim="rate_off", method="(all)")
    assert (row.estimate, row.verdict) == (pytest.approx(10 * offset), verdict)


def test_annotators_grades_are_averaged_and_compared_by_interval_alpha(grades):
    second = grades.judge.mask(np.arange(len(grades)) % 3 == 0)
    third = grades.human.shift().mask(np.arange(len(grades)) % 2 == 0)
    table = grades.assign(human2=second, human3=third)
    result, votes = audit(table, "1-5"), table.filter(like="human")
    assert corrected(result.rates, method="(all)").estimate == pytest.approx(
        votes.mean(axis=1).mean()
    )
    alpha = krippendorff.alpha(votes.to_numpy().T, level_of_measurement="interval")
    assert one(result.human_agreement, method="(all)", statistic="alpha").estimate == pytest.approx(
        alpha
    )
    assert (result.about["n_labels"], result.about["n_labelled"]) == (votes.count().sum(), 180)


def both_sides(pairs, column):
    value = pairs[column].map(VALUE)
    x = np.tanh(
        (pairs.length_a - pairs.length_b) / np.sqrt(((pairs.length_a - pairs.length_b) ** 2).mean())
    )
    a = pd.DataFrame({"method": pairs.method_a, "other": pairs.method_b, "y": value, "x": x})
    return pd.concat(
        [a, pd.DataFrame({"method": a.other, "other": a.method, "y": 1 - a.y, "x": -x})]
    )


def test_a_win_rate_gives_every_opponent_the_same_weight(pairs):
    with_blanks = pairs.assign(
        judge=pairs.judge.mask((pairs.method_a == "m0") & (pairs.length_a > 150))
    )
    result = audit(with_blanks, "pairwise")
    for column, keys in (("human", {"estimator": "corrected"}), ("judge", {"judge": "judge"})):
        sides = both_sides(with_blanks, column)
        expected = sides.groupby(["method", "other"]).y.mean().groupby("method").mean()
        for method, rate in expected.items():
            assert one(result.leaderboard, method=method, **keys).estimate == pytest.approx(rate)
    assert sides[sides.method == "m1"].y.mean() > expected["m1"] + 0.05
    assert (
        result.about["n_outputs"]
        == one(result.bias, method="(all)").n_human + with_blanks.judge.isna().sum()
    )


def test_pairs_have_scikit_learns_kappa_and_a_regressions_win_rate_at_equal_length(pairs):
    result, codes = audit(pairs, "pairwise"), pairs[["judge", "human"]].map(lambda x: 2 * VALUE[x])
    kappa = cohen_kappa_score(codes.judge, codes.human, weights="quadratic")
    assert one(
        result.agreement, method="(all)", statistic="weighted_kappa"
    ).estimate == pytest.approx(kappa)
    own = both_sides(pairs, "judge").query("method == 'm1'")
    weight = 1 / own.groupby("other").y.transform("size")
    fit = WLS(own.y, pd.get_dummies(own.other, dtype=float).assign(x=own.x), weight).fit()
    row = one(result.win_rates_at_equal_length, method="m1", judge="judge")
    assert row.estimate == pytest.approx(fit.params[["m0", "m2"]].mean())
    assert one(result.claims, claim="stricter_on_short").verdict == "yes"


def test_the_order_within_a_pair_changes_no_score(pairs):
    labelled = pairs.assign(human=pairs.human.mask(pairs.index % 4 > 0))
    turned = labelled.rename(
        columns=lambda name: (
            name[:-1] + "ba"[name[-1] == "b"] if name[-2:] in ("_a", "_b") else name
        )
    )
    turned[["judge", "human"]] = turned[["judge", "human"]].replace({"a": "b", "b": "a"})
    first, second = (
        audit(one, "pairwise", labels_chosen="random").leaderboard for one in (labelled, turned)
    )
    pd.testing.assert_frame_equal(first, second, atol=1e-6)


def meetings(*results):
    """A table of pairs from (a, b, a's wins, b's wins)."""
    rows = [(a, b, winner) for a, b, *wins in results for winner in "a" * wins[0] + "b" * wins[1]]
    table = pd.DataFrame(rows, columns=["model_a", "model_b", "human"])
    return table.assign(judge=table.human)


def test_systems_that_never_met_are_compared_through_their_opponents():
    # These are the odds of the strengths 0, log 3, log 9 and log 27.
    result = audit(
        meetings(("w", "x", 100, 300), ("x", "y", 10, 30), ("y", "z", 100, 300)), "pairwise"
    )
    strengths = np.log([1, 3, 9, 27])
    expected = (expit(np.subtract.outer(strengths, strengths)).sum(axis=1) - 0.5) / 3
    for estimator in ("judge", "corrected"):
        rows = result.leaderboard[result.leaderboard.estimator == estimator]
        np.testing.assert_allclose(rows.estimate, expected, atol=0.003)
    assert "Bradley-Terry" in rows.note.iloc[0]
    apart = audit(meetings(("w", "x", 30, 10), ("y", "z", 1, 1)), "pairwise").leaderboard
    assert corrected(apart, method="w").estimate == pytest.approx(0.75)
    assert np.isnan((row := corrected(apart, method="y")).estimate) and "never meets" in row.note


def test_a_few_meetings_do_not_weigh_as_much_as_a_thousand():
    results = ("x", "y", 750, 250), ("y", "z", 750, 250), ("x", "z", 7, 1)
    row = corrected(audit(meetings(*results), "pairwise").leaderboard, method="x")
    assert row.high - row.low < 0.06 and row.worst_rank == 1


ROUND_ROBIN = meetings(("x", "y", 200, 200), ("x", "z", 80, 320), ("y", "z", 80, 320))


def test_labels_on_one_matchup_do_not_correct_another():
    table = ROUND_ROBIN.sample(frac=1, random_state=0, ignore_index=True)
    table["human"] = table.human.where((table.model_b == "y") & (table.index % 2 == 0))
    row = corrected(audit(table, "pairwise", labels_chosen="random").leaderboard, method="x")
    assert np.isnan(row.estimate) and "have no labels" in row.note


def test_a_judge_that_lacks_a_matchup_has_no_win_rate_and_no_fault():
    table = ROUND_ROBIN.assign(judge=ROUND_ROBIN.judge.mask(ROUND_ROBIN.model_b == "y"))
    result = audit(table, "pairwise", baseline="z")
    assert np.isnan(one(result.leaderboard, method="x", judge="judge").estimate)
    assert not result.claims.query("judge == 'judge' and verdict == 'yes'").size


def test_win_rates_give_every_matchup_the_same_mix_of_tasks():
    easy = meetings(("x", "base", 720, 180), ("y", "base", 80, 20)).assign(task="easy")
    hard = meetings(("x", "base", 20, 80), ("y", "base", 180, 720)).assign(task="hard")
    board = audit(pd.concat([easy, hard], ignore_index=True), "pairwise").leaderboard
    assert [corrected(board, method=name).estimate for name in "xy"] == pytest.approx([0.5, 0.5])


def test_a_liking_for_the_longer_system_is_no_bias_by_length():
    table = pd.concat([meetings(("x", "y", 1, 1))] * 200, ignore_index=True).assign(judge="a")
    table = table.assign(length_a=np.where(table.index % 10 < 8, 200, 50), length_b=100)
    result = audit(table, "pairwise")
    assert one(result.claims, claim="stricter_on_short").estimate == pytest.approx(0)
    assert one(result.judge_value).recommendation != "usable as it is"


def test_repeated_rows_of_one_pair_narrow_nothing():
    table = meetings(("x", "y", 24, 16))
    table = table.assign(output_a=[f"a{at}" for at in table.index], output_b="b")
    once, often = (
        corrected(
            audit(pd.concat([table] * n, ignore_index=True), "pairwise").leaderboard, method="x"
        )
        for n in (1, 5)
    )
    assert often.low == pytest.approx(once.low)


def test_errors_on_single_methods_that_cancel_do_not_make_a_judge_usable():
    right = [(500, "full", 1, 1), (500, "full", 0, 0)]
    harsh = [(250, "a", 1, 1), (250, "a", 0, 1), (500, "a", 0, 0)]
    kind = [(500, "b", 1, 1), (250, "b", 1, 0), (250, "b", 0, 0)]
    result = audited(blocks(*right, *harsh, *kind))
    assert one(result.judge_value).recommendation == "useful only with correction"
    assert "is too strict on outputs written by a" in " ".join(repr(result).split())


def test_win_rates_are_against_a_common_opponent_if_there_is_one():
    result = audit(
        meetings(("x", "base", 75, 25), ("base", "y", 60, 40)), "pairwise", baseline="base"
    )
    rows = result.leaderboard.query("estimator == 'corrected'").set_index("method")
    assert rows.estimate.to_dict() == pytest.approx({"base": 0.5, "x": 0.75, "y": 0.4})
    assert corrected(result.gaps, method="x", length_controlled=False).estimate == pytest.approx(
        0.25
    )


@pytest.mark.parametrize("target", ["new_questions", "these_outputs"])
def test_the_difference_of_two_systems_is_twice_as_uncertain_as_a_win_rate(target):
    table = meetings(("x", "y", 600, 400)).assign(judge="tie")
    table["human"] = table.human.mask(table.index % 4 > 0)
    result = audit(table, "pairwise", target=target, labels_chosen="random")
    rate = corrected(result.leaderboard, method="x")
    lead = corrected(result.differences, method="x", other_method="y")
    assert lead.high - lead.low == pytest.approx(2 * (rate.high - rate.low), rel=0.03)


def test_position_bias_and_flips_need_no_labels_or_systems():
    table = pd.DataFrame({"ab": list("aaaab") * 20, "ba": ["a", "b", "b", "tie", "b"] * 20})
    result = judgekit.audit(table, judge_columns=["ab"], swapped={"ab": "ba"}, scale="pairwise")
    row = one(result.position_bias, judge="ab")
    assert (row.estimate, row.flip_rate, row.n) == (pytest.approx(0.25), 0.6, 100)
    assert result.leaderboard.empty and result.about["judges"] == ["ab"]


@pytest.mark.parametrize("n_means", [3, 11, 60])
def test_tukeys_level(n_means):
    z = studentized_range.ppf(0.95, n_means, np.inf) / np.sqrt(2)
    assert tukey_level(n_means) == pytest.approx(2 * norm.sf(z), rel=0.002)


def test_the_binary_leaderboard_is_of_the_valid_share_with_ranges_of_ranks():
    shares = {"full": 90, "close": 88, "bad": 30}
    kinds = [(n if v else 100 - n, name, v, v) for name, n in shares.items() for v in (0, 1)]
    result = audited(blocks(*kinds, (50, "unlabelled", 1, None)))
    rows = result.leaderboard.query("estimator == 'corrected'").set_index("method")
    ranks = rows[["estimate", "rank", "best_rank", "worst_rank"]].dropna().round(6)
    expected = {"full": [0.9, 1, 1, 3], "close": [0.88, 2, 1, 3], "bad": [0.3, 3, 3, 4]}
    assert ranks.T.to_dict("list") == expected
    for controlled in (False, True):
        keys = {"method": "bad", "length_controlled": controlled}
        gap, lead = (
            corrected(result.gaps, **keys),
            corrected(result.differences, other_method="full", **keys),
        )
        assert [-gap.high, -gap.low] == pytest.approx([lead.low, lead.high]) and lead.is_clear


def annotated(seed, judge_noise, centre=3):
    rng = np.random.default_rng(seed)
    quality = rng.normal(centre, 1.6, 120)
    noise = {"judge": judge_noise, "human1": 0.5, "human2": 0.6, "human3": 0.9, "human4": 1.2}
    return pd.DataFrame(
        {name: (quality + rng.normal(0, sd, 120)).clip(1, 5).round() for name, sd in noise.items()}
    )


@pytest.mark.parametrize(("noise", "verdict"), [(0.2, "pass"), (0.8, "pass"), (2.5, "fail")])
def test_the_alt_test_by_its_definition(noise, verdict):
    table, p_values, advantages = annotated(1, noise), [], []
    people = table.filter(like="human")
    for name, own in people.items():
        others = people.drop(columns=name)
        of_judge, of_person = ((others.sub(x, axis=0) ** 2).sum(axis=1) for x in (table.judge, own))
        lead = 1.0 * (of_person <= of_judge) - (of_judge <= of_person)
        p_values.append(ttest_1samp(lead, 0.2, alternative="less").pvalue)
        advantages.append((of_judge <= of_person).mean())
    row = one(audit(table, "1-5").replacement)
    assert row.winning_rate == np.mean(false_discovery_control(p_values, method="by") <= 0.05)
    assert (row.advantage_probability, row.verdict) == (pytest.approx(np.mean(advantages)), verdict)


def test_the_alt_test_is_uninformative_if_a_constant_passes_or_annotators_are_few():
    row = one(audit(annotated(2, 0.2, centre=8), "1-5").replacement)
    assert (row.verdict, row.winning_rate) == ("uninformative", 1) and "always" in row.note
    row = one(audit(annotated(2, 0.2).drop(columns=["human3", "human4"]), "1-5").replacement)
    assert np.isnan(row.winning_rate) and "needs 3 annotators" in row.note


@pytest.mark.parametrize("name", ["grades near the ceiling", "pairs that meet unevenly"])
def test_intervals_cover(name, monkeypatch):
    monkeypatch.setattr(scales, "TRUTH_QUESTIONS", 8_000)
    studies, subject = 10, (name, None, scales.truth_of(name))
    found = scales.summary(pd.concat(scales.one_study(subject, seed) for seed in range(studies)))
    ours = found.xs("corrected", level="estimator")
    assert ours.coverage.min() >= binom.ppf(0.001, studies, scales.KAPPA_TARGET) / studies
    assert (ours.defined == 1).all()
    assert ours.width["score"] < found.width["score", "human"]


@pytest.mark.parametrize("scale", ["1-5", "pairwise"])
def test_a_drawn_sample_corrects_a_biased_judge_without_a_baseline(scale):
    rng = np.random.default_rng(3)
    table = (
        scales.graded(300, rng, (2.5, 3.5))
        if scale == "1-5"
        else scales.paired(900, rng, (0, 1, 2), lambda a, b: 1)
    )
    table["id"] = np.arange(len(table))
    design = judgekit.sample(table, n=200, scale=scale, judge_columns=["judge"])
    drawn = table.assign(human=table.human.where(table.id.astype(str).isin(design.id)))
    truth = audit(table, scale).leaderboard.query("estimator == 'corrected'")
    result = audit(drawn, scale, design=design)
    found = result.leaderboard.query("estimator == 'corrected'")
    assert ((found.low < truth.estimate) & (truth.estimate < found.high)).all()
    assert (result.about["n_labelled"], result.about["n_due"]) == (200, 0)


@pytest.mark.parametrize("scale", ["1-5", "pairwise"])
def test_labels_on_a_judges_worst_ratings_are_not_taken_for_random(grades, pairs, scale):
    table, worst = (
        (grades, grades.judge < 3) if scale == "1-5" else (pairs, pairs.judge != pairs.human)
    )
    with pytest.warns(judgekit.InputWarning, match="do not look like a random sample"):
        result = audit(table.assign(human=table.human.where(worst)), scale)
    assert (
        result.leaderboard.query("estimator == 'corrected' and method == 'm2'")
        .estimate.isna()
        .all()
    )


@needs_shared
def test_llmbars_position_figures():
    swapped = {"j_ChatGPT_ab": "j_ChatGPT_ba"}
    options = {"judge_columns": list(swapped), "swapped": swapped, "scale": "pairwise"}
    row = one(judgekit.audit(SHARED / "llmbar/llmbar.csv", **options).position_bias)
    assert (round(0.5 + row.estimate, 3), round(row.flip_rate, 3)) == (0.647, 0.341)


@needs_shared
def test_always_valid_passes_the_alt_test_on_mtrag():
    files = (SHARED / "mtrag" / name for name in ("outputs.jsonl", "verdicts.csv", "human.csv"))
    assert one(judgekit.audit(*files).replacement).verdict == "uninformative"


@pytest.mark.parametrize(("first", "second"), [("tie", "tie"), ("a", "b")])
def test_a_judge_that_never_decides_does_not_make_labels_look_picked(pairs, first, second):
    table = pairs.assign(judge=first, second=second, human=pairs.human.where(pairs.index % 3 == 0))
    board = audit(table, "pairwise", swapped={"judge": "second"}).leaderboard
    whole = corrected(audit(pairs, "pairwise").leaderboard, method="m2").estimate
    assert (row := corrected(board, method="m2")).low < whole < row.high


def test_a_pair_counts_once_and_not_for_a_system_that_meets_itself():
    table = meetings(("x", "y", 30, 10), ("y", "z", 10, 10), ("z", "x", 5, 25), ("x", "x", 50, 0))
    table["judge"] = table.judge.mask(table.model_a == table.model_b, "b")
    result = audit(table, "pairwise", baseline="x")
    plain = {"length_controlled": False}
    rows = [
        corrected(result.leaderboard, method="x"),
        one(result.bias, method="x"),
        corrected(result.rates, method="(compressed)"),
        corrected(result.gaps, method="y", **plain),
        corrected(result.differences, method="y", other_method="z", **plain),
        one(result.bias, method="(all)"),
    ]
    assert [(row.n, row.n_human) for row in rows] == [(n, n) for n in (70, 70, 90, 90, 90, 140)]
    assert one(result.bias, method="x").estimate == 0


def test_systems_that_never_meet_leave_the_baselines_group_ranked():
    table = meetings(("w", "x", 30, 10), ("y", "z", 5, 15), ("v", "v", 50, 50))
    assert corrected(audit(table, "pairwise").leaderboard, method="w").estimate == 0.75
    result = audit(table, "pairwise", baseline="y")
    assert any("no win rate for 'v', 'w', 'x'" in note for note in result.about["notes"])
    assert corrected(result.gaps, method="z", length_controlled=False).estimate == pytest.approx(
        0.25
    )


def test_kappa_credits_a_good_judge_although_the_better_output_is_always_a():
    table = meetings(("x", "y", 45, 5), ("y", "x", 45, 5)).assign(human="a")
    agreement = audit(table, "pairwise").agreement
    kappa = one(agreement, method="(all)", statistic="weighted_kappa")
    assert kappa.estimate == pytest.approx(0.8) and 0.6 < kappa.low < 0.7
    assert one(agreement, method="(all)", statistic="raw_agreement").estimate == pytest.approx(0.9)
    assert one(agreement, method="x", statistic="weighted_kappa").estimate == pytest.approx(0.8)


def test_a_second_order_that_names_positions_is_noticed():
    table = meetings(("x", "y", 30, 10))
    table["second"], both = table.judge.map({"a": "b", "b": "a"}), {"judge": "second"}
    with pytest.warns(judgekit.InputWarning, match="'judge' with b shown first tend to be the opp"):
        audit(table, "pairwise", swapped=both)
    result = audit(table, "pairwise", swapped=both, invert=["second"])
    assert one(result.leaderboard, method="x", judge="judge").estimate == 0.75
