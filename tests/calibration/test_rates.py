"""Rates, their weights and their denominators, on studies small enough to count."""

import numpy as np
import pandas as pd
import pytest

import judgekit
from judgekit.simulation import Scenario, SimulatedJudge, simulate
from tests.helpers import audit_of, audited, blocks, gap, one, tables_of

# A judge that rejects 100 of 1,000. Half of those are invalid, and 2 in 20 of the rest: 14% in all.
WITHIN_VERDICTS = {"labels_chosen": "by_verdict"}
BY_VERDICT = blocks(
    *[(10, "full", 0, 0), (10, "full", 0, 1), (80, "full", 0, None)],
    *[(2, "full", 1, 0), (18, "full", 1, 1), (880, "full", 1, None)],
)


def rate(result, method="full", estimator="corrected", **keys):
    return one(result.rates, method=method, estimator=estimator, **keys)


def width(row):
    return row.high - row.low


def test_with_everything_labelled_the_figures_are_the_plain_ones():
    right, wrong = {"answer_correct": 1}, {"answer_correct": 0}
    result = audited(
        blocks(
            *[(6, "full", 0, 0, right), (9, "full", 0, 1, right), (45, "full", 1, 1, right)],
            *[(20, "full", 0, 0, wrong), (5, "full", 0, 0, {"answer_correct": None})],
        )
    )
    assert (
        rate(result).estimate == rate(result, estimator="human").estimate == pytest.approx(6 / 60)
    )
    assert rate(result, estimator="judge")[["estimate", "n"]].tolist() == pytest.approx(
        [15 / 60, 60]
    )
    accuracy = one(result.accuracy, method="full")
    assert (accuracy.estimate, accuracy.n_correct, accuracy.n) == pytest.approx((0.75, 60, 80))
    rwac = one(result.rwac, method="full", estimator="corrected")
    assert (rwac.estimate, rwac.n) == pytest.approx((6 / 80, 80))
    assert "5 outputs with a blank answer_correct" in result.about["notes"][0]


def test_without_a_design_labels_are_weighted_by_verdict():
    result = audited(BY_VERDICT, **WITHIN_VERDICTS)
    assert rate(result, estimator="human").estimate == pytest.approx(0.14)
    assert rate(result).estimate == pytest.approx(0.14, abs=0.003)
    bias = one(result.bias, method="full")
    assert (bias.estimate, bias.false_alarms, bias.misses) == pytest.approx((-0.04, 10, 2))
    assert not result.about["has_design"]


def test_without_a_design_labels_are_weighted_by_length_and_any_judge():
    short, long = {"length": 10}, {"length": 900}
    data = blocks(
        (30, "full", 1, 0, short),
        (70, "full", 1, None, short),
        (5, "full", 1, 1, long),
        (195, "full", 1, None, long),
    )
    assert rate(audited(data, **WITHIN_VERDICTS), estimator="human").estimate == pytest.approx(
        1 / 3
    )
    outputs, verdicts, human = tables_of(BY_VERDICT)
    unrelated = verdicts.assign(judge="a", label=verdicts.index % 2)
    result = judgekit.audit(
        outputs, pd.concat([unrelated, verdicts]), human, baseline="full", **WITHIN_VERDICTS
    )
    assert rate(result, estimator="human").estimate == pytest.approx(0.14)


def test_a_half_answered_stratum_keeps_its_weight():
    outputs, verdicts, human = tables_of(BY_VERDICT)
    drawn = verdicts.iloc[np.r_[0:40, 100:120]]
    design = drawn.assign(stratum=drawn.label, probability=np.where(drawn.label, 20 / 900, 0.4))
    result = judgekit.audit(outputs, verdicts, human, design=design, baseline="full")
    assert rate(result, estimator="human").estimate == pytest.approx(0.14)
    assert result.about["n_due"] == 20


def test_labels_outside_the_design_stand_for_themselves():
    outputs, verdicts, human = tables_of(
        blocks((10, "full", 1, 1), (10, "full", 1, 0), (80, "full", 1, None))
    )
    design = human[:10].assign(stratum="s", probability=0.1)
    with pytest.warns(judgekit.InputWarning, match="does not list 10 of the labelled"):
        result = judgekit.audit(outputs, verdicts, human, design=design, baseline="full")
    assert rate(result, estimator="human").estimate == pytest.approx(0.1)


def test_a_design_for_another_population_gets_a_warning():
    outputs, verdicts, human = tables_of(BY_VERDICT)
    design = human.assign(stratum="s", probability=0.5)
    with pytest.warns(judgekit.InputWarning, match="imply 80 outputs, but the audit covers 1,000"):
        judgekit.audit(outputs, verdicts, human, design=design, baseline="full")


def test_a_method_without_labels_gets_no_corrected_rate():
    result = audited(pd.concat([BY_VERDICT, blocks((500, "small", 0, None))]), **WITHIN_VERDICTS)
    for row in (rate(result, "small"), gap(result, estimator="corrected"), rate(result, "(all)")):
        assert np.isnan(row.estimate)
        assert "no labels" in row.note
    assert rate(result, "small", "judge").estimate == 1


def test_a_small_unlabelled_method_widens_the_pool_by_its_worst_case():
    data = blocks(
        (400, "full", 0, 0), (540, "full", 1, 1), (10, "full", 1, None), (50, "small", 0, None)
    )
    row = rate(audited(data), "(all)")
    alone = rate(audited(data), "full")
    assert row.low < 0.4 - 0.025 and row.high > 0.45 + 0.025
    assert width(row) == pytest.approx(width(alone) + 0.05, abs=0.01)


@pytest.mark.parametrize("trait", ["verdict", "task"])
def test_labels_on_only_one_kind_of_output_say_nothing_of_the_other(trait):
    other = (1, None, {"task": "a"}) if trait == "verdict" else (0, None, {"task": "b"})
    first = {"task": "a"}
    result = audited(
        blocks(
            (30, "full", 0, 0, first),
            (10, "full", 0, 1, first),
            (60, "full", 0, None, first),
            (300, "full", *other),
        ),
        **WITHIN_VERDICTS,
    )
    assert np.isnan(rate(result).estimate)
    assert "75% of these outputs" in rate(result).note
    false_alarms = one(result.agreement, method="full", statistic="false_alarm_rate")
    assert np.isnan(false_alarms.estimate) == (trait == "verdict")


def test_a_missing_verdict_is_counted_and_never_becomes_a_label():
    outputs, verdicts, _ = tables_of(
        blocks((20, "full", 0, None), (70, "full", 1, None), (10, "full", None, None))
    )
    verdicts = verdicts.assign(score=0.99, label=verdicts.label.mask(verdicts.index >= 80))
    result = judgekit.audit(outputs, verdicts, baseline="full")
    assert rate(result, estimator="judge")[["estimate", "n"]].tolist() == pytest.approx([0.25, 80])
    missing = one(result.missing, method="full", judge="j")
    assert (missing.missing, missing.low, missing.high) == pytest.approx((20, 0.2, 0.4))


def test_without_labels_only_the_judges_figures_are_defined():
    result = judgekit.audit(*tables_of(BY_VERDICT)[:2], baseline="full")
    assert rate(result, estimator="judge").estimate == pytest.approx(0.1)
    assert rate(result).note == "no labels yet"
    assert set(result.claims.verdict) == {"undecided"}
    assert result.agreement.estimate.isna().all()


def test_copies_of_an_output_add_no_certainty():
    once = blocks((15, "full", 0, 0), (35, "full", 1, 1)).assign(question_id=range(50))
    single, repeated = audited(once), audited(pd.concat([once] * 5))
    assert width(rate(repeated)) == pytest.approx(width(rate(single)))
    kappas = [one(r.agreement, method="full", statistic="kappa") for r in (single, repeated)]
    assert width(kappas[1]) == pytest.approx(width(kappas[0]), rel=0.02)


def mean_width(judges, estimator="corrected"):
    scenario = Scenario(judges=judges, questions=4000, labels=800)
    results = [audit_of(simulate(scenario, seed)) for seed in range(4)]
    return np.mean([width(rate(result, "snapkv@256", estimator)) for result in results])


def test_every_judge_and_its_scores_help():
    poor = {"false_alarm": 0.2, "miss": 0.2}
    single = mean_width((SimulatedJudge(**poor),))
    assert single < 0.9 * mean_width((SimulatedJudge(**poor),), "human")
    assert mean_width((SimulatedJudge(**poor, scores=True),)) < 0.95 * single
    assert mean_width((SimulatedJudge(**poor), SimulatedJudge(name="z"))) < 0.8 * single


@pytest.mark.filterwarnings("ignore::judgekit.InputWarning")
def test_useless_judges_cost_little():
    coins = tuple(SimulatedJudge(name=name, false_alarm=0.5, miss=0.5) for name in "a")
    assert mean_width(coins) < 1.05 * mean_width(coins, "human")


def designed(data, drawn):
    """The audit of `data`, with the first rows of each stratum drawn, as many as `drawn` says."""
    outputs, verdicts, human = tables_of(data)
    design = outputs[outputs.groupby("stratum").cumcount() < outputs.stratum.map(drawn)]
    chances = pd.Series(drawn) / outputs.stratum.value_counts()
    design = design.assign(probability=design.stratum.map(chances))
    return judgekit.audit(outputs, verdicts, human, design=design, baseline="full")


@pytest.mark.parametrize(("hard", "defined"), [(300, False), (50, True)])
def test_a_stratum_that_nobody_answered_is_not_borrowed_for(hard, defined):
    easy = {"stratum": "easy"}
    data = blocks(
        (50, "full", 1, 1, easy),
        (950 - hard, "full", 1, None, easy),
        (hard, "full", 1, None, {"stratum": "hard"}),
    )
    row = rate(designed(data, {"easy": 50, "hard": 50}))
    assert f"{hard / 1000:.0%} of these outputs" in row.note
    assert row.high > 0.09 if defined else np.isnan(row.estimate)


def test_a_tiny_stratum_left_empty_by_chance_passes_to_the_same_verdict():
    data = blocks(
        *[(10, "full", 0, 0, {"stratum": "r"}), (190, "full", 0, None, {"stratum": "r"})],
        *[(1, "full", 1, 1, {"stratum": "a"}), (399, "full", 1, None, {"stratum": "a"})],
        (400, "full", 1, None, {"stratum": "b"}),
    )
    row = rate(designed(data, {"r": 20, "a": 1, "b": 1}), estimator="human")
    assert row.estimate == pytest.approx(0.2)


def test_a_task_that_has_only_oversampled_labels_gets_no_confident_figure():
    def part(n, verdict, label, task):
        return n, "full", verdict, label, {"task": task, "stratum": verdict}

    data = blocks(
        *[part(20, 0, 0, "a"), part(20, 0, 0, "b"), part(3, 1, 1, "a")],
        *[part(477, 1, None, "a"), part(480, 1, None, "b")],
    )
    result = designed(data, {0: 40, 1: 3})
    row = rate(result, estimator="human", task="b")
    assert np.isnan(row.estimate) or row.low < 0.04
    assert np.isnan(one(result.bias, method="full", task="b").estimate)
    assert any("very unequal weights" in note for note in result.about["notes"])


def test_unevenness_too_slight_for_one_method_is_seen_across_them():
    short, long = {"length": 10}, {"length": 900}
    data = blocks(
        *[
            kind
            for method in ("full", *"abcdefg")
            for kind in (
                *[(5, method, 1, 0, short), (25, method, 1, None, short)],
                *[(5, method, 1, 1, long), (65, method, 1, None, long)],
            )
        ]
    )
    assert rate(audited(data, **WITHIN_VERDICTS), "(all)", "human").estimate == pytest.approx(0.3)


def test_the_manuals_worked_example():
    labelled = [(69, "m", 1, 1), (1, "m", 1, 0), (11, "m", 0, 1), (19, "m", 0, 0)]
    data = blocks(*labelled, (630, "m", 1, None), (270, "m", 0, None))
    rates = judgekit.audit(*tables_of(data), labels_chosen="random").rates
    for estimator, expected in {"corrected": [20, 14, 26], "human": [20, 13, 29]}.items():
        row = one(rates, method="m", estimator=estimator)
        assert [round(100 * x) for x in (row.estimate, row.low, row.high)] == expected
