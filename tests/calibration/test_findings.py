"""The three main questions, what a finding must survive, and the advice about each judge."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import judgekit
from tests.helpers import audited, blocks, one, said, tables_of

FULL = [(900, "full", 1, 1), (100, "full", 0, 0)]


def claim(result, name, method="(compressed)", **keys):
    return one(result.claims, claim=name, method=method, **keys)


def small(*kinds):
    """The baseline, and a method of (count, verdict, label)."""
    return blocks(*FULL, *[(n, "small", *rest) for n, *rest in kinds])


def labelled_twice(data, disputed_every=None):
    outputs, verdicts, human = tables_of(data)
    is_disputed = human.index % disputed_every == 0 if disputed_every else False
    second = human.assign(annotator="b", label=human.label ^ is_disputed)
    return judgekit.audit(outputs, verdicts, pd.concat([human, second]), baseline="full")


@pytest.mark.parametrize(
    ("kinds", "gap_exists", "rate_off", "gap_off", "error"),
    [
        ([(900, 1, 1), (100, 0, 0)], "no", "no", "no", 0),
        ([(600, 1, 1), (400, 0, 0)], "yes", "no", "no", 0),
        ([(600, 1, 1), (300, 0, 1), (100, 0, 0)], "no", "yes", "yes", 0.3),
        ([(600, 1, 1), (300, 1, 0), (100, 0, 0)], "yes", "yes", "yes", -0.3),
        ([(7, 1, 1), (1, 0, 1), (1, 1, 0), (1, 0, 0)], "undecided", "no", "undecided", 0),
    ],
)
def test_the_three_questions(kinds, gap_exists, rate_off, gap_off, error):
    result = audited(small(*kinds))
    assert claim(result, "gap_exists").verdict == gap_exists
    assert claim(result, "rate_off", "(all)").verdict == rate_off
    assert claim(result, "gap_off").verdict == gap_off
    assert claim(result, "gap_off").estimate == pytest.approx(error)


def test_the_margin_decides_what_counts_as_no():
    data = small((900, 1, 1), (100, 0, 0))
    assert claim(audited(data, margin=0.01), "gap_exists").verdict == "undecided"


def test_a_finding_that_wrong_labels_could_explain_waits_for_double_labels():
    # A perfect judge and true rates of 10% and 60%, of which exactly 15% are mislabelled.
    data = blocks(
        *[(765, "full", 1, 1), (135, "full", 1, 0), (85, "full", 0, 0), (15, "full", 0, 1)],
        *[(340, "small", 1, 1), (60, "small", 1, 0), (510, "small", 0, 0), (90, "small", 0, 1)],
    )
    result = audited(data)
    row = claim(result, "gap_off")
    assert (row.verdict, row.provisional) == ("yes", True)
    assert "80 random outputs labelled twice" in row.note
    assert not claim(result, "gap_exists").provisional
    assert "a second person label 80" in said(result)
    moved = one(result.annotator_error, method="(compressed)", quantity="gap")
    assert moved.estimate == pytest.approx(0.35) and moved.high > 0.5 and not moved.is_measured

    careful = claim(labelled_twice(data), "gap_off")
    assert (careful.verdict, careful.provisional) == ("yes", False)


def test_measured_errors_of_annotators_are_not_held_against_a_perfect_judge():
    outputs, verdicts, truth = tables_of(small((400, 1, 1), (600, 0, 0)))
    slips = np.random.default_rng(0).random((2, len(truth))) < 0.15
    human = pd.concat(
        truth.assign(annotator=name, label=truth.label ^ own)
        for name, own in zip("ab", slips, strict=True)
    )
    row = claim(judgekit.audit(outputs, verdicts, human, baseline="full"), "gap_off")
    assert row.estimate > 0.12 and row.low < 0 and row.verdict == "undecided"


def test_intervals_widen_with_the_number_of_judges():
    outputs, verdicts, human = tables_of(small((500, 1, 1), (200, 0, 1), (200, 1, 0), (100, 0, 0)))
    six = pd.concat(verdicts.assign(judge=name) for name in "jklmno")
    alone, among = (
        claim(judgekit.audit(outputs, one, human, baseline="full"), "gap_off", judge="j")
        for one in (verdicts, six)
    )
    widening = norm.ppf(0.025 / 6) / norm.ppf(0.025)
    assert among.high - among.low == pytest.approx(widening * (alone.high - alone.low), rel=0.02)


@pytest.mark.parametrize(("waves", "provisional"), [(1, False), (2, True)])
def test_a_narrow_finding_is_provisional_after_a_later_wave(waves, provisional):
    outputs, verdicts, human = tables_of(small((865, 1, 1), (135, 0, 0)))
    design = human[["id"]].assign(stratum="s", probability=1.0, wave=1 + human.index % waves)
    row = claim(
        judgekit.audit(outputs, verdicts, human, design=design, baseline="full"), "gap_exists"
    )
    assert (row.verdict, row.provisional) == ("yes", provisional)


@pytest.mark.parametrize(("accepted", "other"), [("long", "short"), ("short", "long")])
def test_a_judge_that_accepts_every_output_of_some_length_is_not_cleared(accepted, other):
    length = np.tile(np.arange(1000), 2)
    valid = length % 2 == 0
    is_accepted = length >= 500 if accepted == "long" else length < 500
    data = {"method": np.repeat(["full", "small"], 1000), "length": length}
    result = audited(pd.DataFrame(data | {"verdict": valid | is_accepted, "label": valid}))
    row = claim(result, "stricter_on_short")
    assert row.verdict == ("yes" if accepted == "long" else "no")
    assert row.miss_high - row.miss_low > 0.005
    assert ("stricter on long outputs" in row.note) == (accepted == "short")
    assert f"The judge is stricter on {other} outputs" in said(result)


def test_judges_are_recommended_by_the_figure_that_they_give():
    rng = np.random.default_rng(0)
    method = np.repeat(["full", "small"], 2000)
    valid = rng.random(4000) > np.where(method == "full", 0.2, 0.5)
    outputs = pd.DataFrame({"id": range(4000), "method": method, "length": 100})
    verdicts = outputs[["id"]].assign(
        right=valid ^ (rng.random(4000) < 0.02),
        harsh=valid & ((method == "full") | (rng.random(4000) < 0.5)),
        coin=rng.random(4000) < 0.5,
    )
    human = outputs[["id"]].assign(annotator="a", label=valid).sample(600, random_state=0)
    result = judgekit.audit(outputs, verdicts, human, baseline="full", labels_chosen="random")
    value = result.judge_value.set_index("judge")
    assert value.recommendation.to_dict() == {
        "coin": "of no use",
        "harsh": "useful only with correction",
        "right": "usable as it is",
    }
    assert (
        value.labels_saved["right"] > value.labels_saved["harsh"] > 30 > value.labels_saved["coin"]
    )
    assert "The judge right can be used without correction" in said(result)
    widths = result.forecast.query("quantity == 'gap'").set_index("labels").width
    assert list(widths.index) == [600, 1200, 2400, 4000] and widths.is_monotonic_decreasing


def test_annotators_are_scored_against_each_other_as_a_judge_would_be():
    # The second annotator disputes a tenth of the labels. Cohen's kappa is then 0.8.
    data = blocks(
        *[(500, method, label, label) for method in ("full", "small") for label in (0, 1)]
    )
    scores = labelled_twice(data, disputed_every=10).annotator_agreement
    assert one(scores, annotator="(all)", statistic="kappa").estimate == pytest.approx(0.8)
    assert one(scores, annotator="(all)", statistic="miss_rate").estimate == pytest.approx(0.1)


def test_a_judge_that_hides_a_small_gap_is_not_usable_as_it_is():
    result = audited(small((2490, 1, 1), (210, 1, 0), (300, 0, 0)))
    assert claim(result, "gap_understated").verdict == "yes"
    assert result.judge_value.recommendation.item() == "useful only with correction"


def test_a_rate_from_some_tasks_is_not_compared_with_that_of_all():
    hard, easy = {"task": "hard"}, {"task": "easy"}
    kinds = [(200, 1, 1, hard), (200, 0, 0, hard), (360, None, 1, easy), (40, None, 0, easy)]
    data = blocks(*[(n, method, *rest) for method in ("full", "small") for n, *rest in kinds])
    result = audited(data)
    assert claim(result, "rate_off", "(all)").verdict == "undecided"
    assert claim(result, "rate_off", "(all)", task="hard").verdict == "no"


def test_more_readers_on_one_side_do_not_make_a_gap():
    outputs, verdicts, truth = tables_of(small((900, 1, 1), (100, 0, 0)))
    slips = np.random.default_rng(0).random((3, len(truth))) < 0.15
    human = pd.concat(
        truth.assign(annotator=name, label=truth.label ^ own)[: 2000 if name == "a" else 1000]
        for name, own in zip("abc", slips, strict=True)
    )
    row = claim(judgekit.audit(outputs, verdicts, human, baseline="full"), "gap_exists")
    assert row.estimate > 0.05 and row.verdict != "yes"
