"""The claims' rules, and the sensitivity table. Their error rates are in tests/analyses."""

import numpy as np
import pandas as pd
import pytest

import judgekit
from judgekit.simulation import Scenario, SimulatedJudge, simulate
from tests.helpers import audit_of, audited, blocks, one, tables_of

FULL = [(950, "full", 1, 1), (50, "full", 0, 0)]


def claim(result, name, method="(compressed)"):
    return one(result.claims, claim=name, method=method)


def check(result, name, setting, **keys):
    keys = {"quantity": "gap", "estimator": "corrected"} | keys
    return one(result.sensitivity, check=name, setting=setting, **keys)


@pytest.mark.parametrize(
    ("small", "shrinkage", "over", "under"),
    [
        ([(300, 0, 0), (250, 0, 1), (450, 1, 1)], 0.5, "yes", "no"),
        ([(300, 0, 0), (250, 1, 0), (450, 1, 1)], -1, "no", "yes"),
        ([(550, 0, 0), (450, 1, 1)], 0, "no", "no"),
        ([(450, 0, 0), (100, 0, 1), (450, 1, 1)], 0.2, "undecided", "no"),
        ([(55, 0, 0), (400, 1, 0), (545, 1, 1)], np.nan, "no", "yes"),
        ([(55, 0, 0), (5, 1, 0), (940, 1, 1)], np.nan, "undecided", "undecided"),
    ],
)
def test_over_and_understated_gaps(small, shrinkage, over, under):
    result = audited(blocks(*FULL, *[(n, "small", *rest) for n, *rest in small]))
    assert claim(result, "gap_overstated").estimate == pytest.approx(
        shrinkage, abs=1e-9, nan_ok=True
    )
    assert claim(result, "gap_overstated").verdict == over
    assert claim(result, "gap_understated").verdict == under


def test_the_threshold_and_the_margin_are_settable():
    data = blocks(*FULL, (300, "small", 0, 0), (250, "small", 0, 1), (450, "small", 1, 1))
    assert claim(audited(data, threshold=0.7), "gap_overstated").verdict == "no"
    level = blocks(*FULL, (950, "small", 1, 1), (50, "small", 0, 0))
    assert claim(audited(level), "gap_at_equal_length").verdict == "no"
    assert claim(audited(level, margin=0.01), "gap_at_equal_length").verdict == "undecided"


def test_an_effect_that_label_errors_could_explain_is_undecided():
    # A perfect judge, true rates of 4% and 65%, and exactly 5% of each class mislabelled.
    data = blocks(
        *[(1824, "full", 1, 1), (96, "full", 1, 0), (76, "full", 0, 0), (4, "full", 0, 1)],
        *[(665, "small", 1, 1), (35, "small", 1, 0), (1235, "small", 0, 0), (65, "small", 0, 1)],
    )
    row = claim(audited(data), "stricter_on_compressed")
    assert row.estimate == pytest.approx(65 / 730 - 4 / 1828)
    assert row.verdict == "undecided"
    assert "5.0% (assumed)" in row.note
    assert claim(audited(data, annotator_error=0), "stricter_on_compressed").verdict == "yes"


def test_the_annotators_error_rate_comes_from_double_labels():
    study = simulate(Scenario(questions=3000, labels=4000, double_labelled=1, annotator_error=0.08))
    errors = audit_of(study).about["label_error"]
    assert errors["rate"] == pytest.approx(0.08, abs=0.01)
    assert (errors["double_labels"], errors["assumed"]) == (4000, False)


def test_the_contrasts_estimate_the_planted_faults():
    judge = SimulatedJudge(
        false_alarm=0.03, false_alarm_on_compressed=0.23, false_alarm_on_short=0.33
    )
    result = audit_of(simulate(Scenario(judges=(judge,), questions=20_000, labels=40_000)))
    assert claim(result, "stricter_on_compressed").estimate == pytest.approx(0.2, abs=0.025)
    assert claim(result, "stricter_on_short").estimate == pytest.approx(0.3, abs=0.025)
    assert claim(result, "stricter_on_short").miss_estimate == pytest.approx(0, abs=0.02)


def test_misses_are_contrasted_beside_false_alarms():
    result = audited(
        blocks(*FULL, (300, "small", 0, 0), (100, "small", 1, 0), (600, "small", 1, 1))
    )
    assert claim(result, "stricter_on_compressed").miss_estimate == pytest.approx(0.25)


def test_single_methods_are_adjusted_for_their_number():
    rates = (("full_kv", 0.1), *((name, 0.4) for name in "abcde"))
    result = audit_of(simulate(Scenario(rates=rates, labels=1800)))
    for method, widening in (("(compressed)", 1), ("a", 2.576 / 1.96)):
        gap = one(result.gaps, method=method, estimator="corrected", length_controlled=True)
        row = claim(result, "gap_at_equal_length", method)
        assert (row.high - row.low) / (gap.high - gap.low) == pytest.approx(widening, rel=0.03)


def test_sensitivity_to_each_annotator():
    outputs, verdicts, human = tables_of(
        blocks((50, "full", 1, 1), (20, "small", 0, 0), (30, "small", 1, 1))
    )
    both = pd.concat([human, human.assign(annotator="lenient", label=1)])
    result = judgekit.audit(outputs, verdicts, both, baseline="full", names=True)
    assert check(result, "as reported", "").estimate == pytest.approx(0.2)
    assert check(result, "annotator alone", "a").estimate == pytest.approx(0.4)
    assert check(result, "annotator alone", "lenient").estimate == pytest.approx(0)


def test_worst_cases_for_missing_verdicts_and_skips():
    result = audited(
        blocks(
            (90, "full", 1, 1),
            (10, "full", None, "skip"),
            (30, "small", 0, 0),
            (50, "small", 1, 1),
            (20, "small", None, "skip"),
        )
    )
    for setting, expected in (("widest gap", 0.5), ("narrowest gap", 0.2)):
        by_judge = check(result, "missing verdicts", setting, estimator="judge")
        assert by_judge.estimate == pytest.approx(expected)
        assert check(result, "skipped labels", setting).estimate == pytest.approx(expected)
    skips = one(result.missing, method="small", estimator="human")
    assert (skips.missing, skips.low, skips.high) == pytest.approx((20, 0.3, 0.5))


def test_finer_bins_approach_the_length_controlled_gap():
    result = audit_of(
        simulate(Scenario(questions=5000, labels=10_000, length_effect=-3, length_ratio=0.5))
    )
    settings = [("length bins", f"{n} bins") for n in (2, 5, 10)] + [("as reported", "")]
    found = [check(result, *key, quantity="length_controlled_gap").estimate for key in settings]
    assert found == sorted(found, reverse=True)


def test_annotators_who_only_overlook_flaws_do_not_convict_a_perfect_judge():
    outputs, verdicts, _ = tables_of(
        blocks((960, "full", 1, 1), (40, "full", 0, 0), (350, "small", 1, 1), (650, "small", 0, 0))
    )
    overlooked = {"a": verdicts.index % 10 == 0, "b": verdicts.index // 10 % 10 == 0}
    human = pd.concat(
        verdicts.assign(annotator=name, label=verdicts.label | errors)
        for name, errors in overlooked.items()
    )
    row = claim(judgekit.audit(outputs, verdicts, human, baseline="full"), "stricter_on_compressed")
    assert row.estimate > 0.14 and row.verdict == "undecided"


def test_harshness_at_both_extremes_is_not_cleared():
    length = np.tile(np.arange(2000), 2)
    harsh = ((length < 500) | (length >= 1500)) & (length % 4 == 0)
    data = {"method": np.repeat(["full", "small"], 2000), "length": length, "verdict": ~harsh}
    row = claim(audited(pd.DataFrame(data).assign(label=1)), "stricter_on_short")
    assert row.estimate == pytest.approx(0, abs=0.01)
    assert row.verdict == "undecided" and "middling" in row.note


def test_small_holes_do_not_undo_the_headline():
    harsh = [(300, "small", 0, 0), (250, "small", 0, 1), (450, "small", 1, 1)]
    tiny = {"task": "tiny"}
    data = blocks(*FULL, *harsh, (2, "full", 1, 1, tiny), (1, "small", None, 1, tiny))
    assert claim(audited(data.fillna({"task": "main"})), "gap_overstated").verdict == "yes"
    half_labelled = blocks(*FULL, *harsh, (40, "other", 1, 1), (60, "other", 0, None))
    row = claim(audited(half_labelled, labels_chosen="by_verdict"), "stricter_on_compressed")
    assert row.estimate == pytest.approx(250 / 700) and "methods are left out" in row.note
