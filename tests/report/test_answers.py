"""The sentences say what the tables say."""

import re

import pandas as pd
import pytest

import judgekit
from judgekit.report.reply import reply
from tests.helpers import audited, blocks, said, tables_of

FULL = [(950, "full", 1, 1), (50, "full", 0, 0)]


def summary(*kinds, **options):
    return said(audited(blocks(*FULL, *kinds), **options))


def test_a_harsh_judge():
    text = summary((300, "small", 0, 0), (250, "small", 0, 1), (450, "small", 1, 1))
    assert 'the baseline "full", the method small writes invalid outputs more often.' in text
    assert "The gap is 25.0 percentage points" in text
    assert "It exaggerates the gap, by 25.0 percentage points." in text
    assert "The labels confirm only 50% of the gap that the verdicts show" in text
    assert "rejects more outputs than the annotator does, by 12.5 percentage points" in text
    assert "j is not accurate enough" in text and "is good (kappa 0.66)" in text
    assert "The judge is stricter on small" in text


def test_a_gap_below_the_baseline_and_one_near_zero():
    text = summary((1000, "small", 1, 1))
    assert "invalid outputs less often. The gap is 5.0" in text
    assert "the gap between small and the baseline is \N{MINUS SIGN}5.0" in text
    near_zero = summary((945, "small", 1, 1), (55, "small", 0, 0))
    assert 'Any gap between small and the baseline "full" is under 10 percentage' in near_zero


def test_an_undefined_pool_points_to_the_methods_that_have_labels():
    text = summary((500, "small", 0, 0), (500, "unlabelled", 0, None))
    assert "no corrected gap, because 50% of these" in text and "There is one for small." in text


def with_invalid(method, length, share, n=400):
    """Outputs that the judge gets right, of which this share is invalid."""
    invalid, more = round(share * n), {"length": length}
    return [(invalid, method, 0, 0, more), (n - invalid, method, 1, 1, more)]


def test_length_is_blamed_where_short_outputs_are_worse_under_every_method():
    full = with_invalid("full", 50, 0.6, n=100) + with_invalid("full", 200, 0.1, n=900)
    small = with_invalid("small", 50, 0.6, n=900) + with_invalid("small", 200, 0.1, n=100)
    assert "Length may explain much of it" in said(audited(blocks(*full, *small)))


def test_a_method_that_differs_the_other_way_is_not_said_to_be_like_the_baseline():
    rates = {"full": 0.3, "better": 0.1, "worse": 0.9}
    kinds = [kind for name, rate in rates.items() for kind in with_invalid(name, 100, rate)]
    assert "only worse does significantly worse" in said(audited(blocks(*kinds)))


def test_length_is_not_blamed_if_only_the_harmless_method_has_the_baselines_lengths():
    alike = [
        kind for name in ("full", "mild") for n in (150, 200) for kind in with_invalid(name, n, 0.1)
    ]
    text = said(audited(blocks(*alike, *with_invalid("harsh", 20, 0.7, n=800))))
    assert "The gap is 30.0 percentage points" in text and "Length may explain" not in text
    assert (
        "cannot reliably measure the gap at equal length" in text
        and "mainly describes the method mild" in text
    )
    assert "only harsh does significantly worse" in text
    assert "the outputs of harsh differ greatly in length from those of the baseline" in text


def test_length_is_not_blamed_if_only_a_harmless_method_has_other_lengths():
    rates = {"full": 0.1, "harsh": 0.5}
    alike = [x for name in rates for n in (150, 200) for x in with_invalid(name, n, rates[name])]
    result = audited(blocks(*alike, *with_invalid("brief", 20, 0.1, n=800)))
    opening, *rest = reply(result._tables)
    assert "Length could explain" not in said(result) and "length" not in opening
    assert "Our estimate is +40.0" in " ".join(rest)


def test_a_method_outside_the_pool_is_said_to_be_left_out():
    rates = {"full": 0.2, "a": 0.4, "b": 0.4, "control": 0.01}
    data = blocks(*[kind for name in rates for kind in with_invalid(name, 100, rates[name])])
    assert "This comparison leaves out control." in said(audited(data, controls=["control"]))


def test_each_method_is_vouched_for_only_if_each_was_held_to_the_margin():
    data = blocks(*with_invalid("full", 100, 0.2), *with_invalid("other", 100, 0.2))
    assert "it estimates each method's" in said(judgekit.audit(*tables_of(data)))
    assert "it estimates the overall share" in said(audited(data, controls=["other"]))


def test_the_reply_claims_no_control_for_length_without_lengths():
    labels = [1, 1, 1, 0] * 100
    table = pd.DataFrame({"method": ["full", "small"] * 200, "j": labels, "human": labels})
    result = judgekit.audit(table, judge_columns=["j"], human_columns=["human"], baseline="full")
    text = " ".join(reply(result._tables))
    assert "more strictly than the baseline." in text and "length" not in text


def test_a_borderline_error_in_a_judges_rate_is_named():
    kinds = [(300, "m", 1, 1), (100, "m", 0, 0), (20, "m", 0, 1), (8, "m", 1, 0)]
    outputs, verdicts, human = tables_of(blocks(*kinds, (600, "m", 1, None), (200, "m", 0, None)))
    design = human[["id"]].assign(stratum="all", probability=len(human) / len(outputs), wave=1)
    text = said(judgekit.audit(outputs, verdicts, human, design=design))
    assert "The evidence is borderline on whether a judge's overall invalid rate is off" in text


def test_the_reply_shows_a_bias_by_length_that_mixing_the_methods_hides():
    """The judge rejects 20 points more of each method's shorter half, and more of `full`."""
    rejected = {("small", 50): 60, ("small", 100): 20, ("full", 100): 100, ("full", 200): 60}
    kinds = []
    for (method, length), n in rejected.items():
        more = {"length": length}
        kinds += [(n, method, 0, 1, more), (200 - n, method, 1, 1, more), (50, method, 0, 0, more)]
    text = " ".join(reply(audited(blocks(*kinds))._tables))
    assert re.search(r"more often than the longest quarter, by [2-4]\d\.\d percentage points", text)
    assert "we pooled all the methods" in text


def test_a_judge_that_understates_the_gap_is_said_to_show_a_share_of_it():
    """The labels give a gap of 40 percentage points, of which the judge sees 10."""
    full = [(900, "full", 1, 1), (100, "full", 0, 0)]
    small = [(500, "small", 1, 1), (200, "small", 0, 0), (300, "small", 1, 0)]
    result = audited(blocks(*full, *small))
    assert "The verdicts show only 25% of the gap that the labels show" in said(result)
    text = " ".join(reply(result._tables))
    assert "understates the gap, by 30.0 percentage points" in text and "exaggerate" not in text


def test_counts_tell_labels_from_labelled_outputs():
    outputs, verdicts, human = tables_of(blocks((60, "m", 1, 1), (40, "m", 0, 0)))
    twice = pd.concat([human, human[:30].assign(annotator="b")])
    assert "130 human labels, which cover all 100" in said(judgekit.audit(outputs, verdicts, twice))


def test_grades_are_told_on_the_users_scale_with_the_wrong_order_named():
    table = pd.DataFrame({"method": list("abc") * 50, "human": [4, 3, 2] * 50, "j": [4, 2, 3] * 50})
    options = {"judge_columns": ["j"], "human_columns": ["human"], "criterion": "wit"}
    text = said(judgekit.audit(table, scale="1-5", **options))
    assert 'The method "a" is clearly the best' in text and "highest mean grade, 4.00" in text
    assert "ranks c above b, although the labels clearly show the opposite" in text
    assert 'for "wit"' in text and not re.search("percent|valid|chain", text)


def test_two_reversals_of_one_method_are_told_together():
    grades = {"human": [5, 4, 3, 1] * 50, "j": [4, 3, 5, 1] * 50}
    table = pd.DataFrame({"method": list("abcd") * 50, **grades})
    text = said(judgekit.audit(table, scale="1-5", judge_columns=["j"], human_columns=["human"]))
    assert "ranks c above both a and b, although the labels clearly show the opposite" in text


@pytest.mark.parametrize(
    "rejected, expected",
    [
        ((300, 300), "According to both judges, the method small writes invalid outputs more"),
        (
            (110, 300),
            "x on its own puts the gap at +1.0 percentage points, which is not significant",
        ),
        ((110, 90), "The verdicts show no clear gap"),
        ((300, 10), "The judges disagree on whether"),
    ],
)
def test_without_labels_only_a_significant_gap_is_put_into_words(rejected, expected):
    """Each judge rejects 100 of the baseline's 1,000 outputs, and this many of the method's."""
    outputs, _, _ = tables_of(blocks((1000, "full", 1, 1), (1000, "small", 1, 1)))
    place, is_baseline = outputs.groupby("method").cumcount(), outputs.method == "full"
    verdicts = [
        outputs[["id"]].assign(judge=judge, label=place >= is_baseline.map({True: 100, False: n}))
        for judge, n in zip("xy", rejected, strict=True)
    ]
    assert expected in said(judgekit.audit(outputs, pd.concat(verdicts), baseline="full"))


def test_the_reply_names_a_wrong_order_where_there_is_a_baseline_too():
    table = pd.DataFrame({"method": list("abc") * 50, "human": [4, 3, 2] * 50, "j": [4, 2, 3] * 50})
    options = {"judge_columns": ["j"], "human_columns": ["human"], "baseline": "a"}
    assert "ranks c above b" in " ".join(
        reply(judgekit.audit(table, scale="1-5", **options)._tables)
    )


def test_a_fault_on_one_method_is_told_with_both_rates():
    """The judge's errors on the two methods cancel overall."""
    harsh = [(200, "a", 0, 0), (300, "a", 0, 1), (500, "a", 1, 1)]
    lenient = [(200, "b", 0, 0), (300, "b", 1, 0), (500, "b", 1, 1)]
    text = said(judgekit.audit(*tables_of(blocks(*harsh, *lenient))))
    assert "it rejects 20.0% of them, while the labels show 50.0% to be invalid" in text


def test_a_small_error_on_one_method_does_not_pass_for_harmless():
    harsh = [(100, "a", 0, 0), (45, "a", 0, 1), (355, "a", 1, 1)]
    lenient = [(55, "b", 0, 0), (45, "b", 1, 0), (400, "b", 1, 1)]
    text = said(judgekit.audit(*tables_of(blocks(*harsh, *lenient))))
    most = re.search(r"by about 9.0 percentage points and possibly by as much as (\d+)", text)[1]
    assert 10 < int(most) < 15


def with_two_judges(kinds, second):
    """One annotator's labels, the judge `j`, and a judge `k` whose verdicts are `second`'s."""
    outputs, verdicts, human = tables_of(blocks(*kinds))
    others = tables_of(blocks(*second))[1].assign(judge="k")
    return judgekit.audit(outputs, pd.concat([verdicts, others]), human)


def test_errors_in_the_labels_excuse_a_judge_by_its_direction_and_not_by_its_size():
    """Of the labels 30% reject. Random errors raise that share, so they excuse only leniency."""
    lenient = [(150, "m", 0, 0), (150, "m", 1, 0), (700, "m", 1, 1)]
    strict = [(300, "m", 0, 0), (80, "m", 0, 1), (620, "m", 1, 1)]
    result = with_two_judges(lenient, strict)
    text = " ".join(reply(result._tables))
    assert (
        "the judge k is biased" in text
        and "signs that the judge j is too lenient, but no proof" in text
    )
    assert "too large" not in text
    assert "whether the judge j is too lenient or the annotator is too strict" in said(result)


def test_the_reply_keeps_a_suspicion_against_a_judge_that_is_biased_in_another_way():
    truth = with_invalid("full", 100, 0.1, n=1500) + with_invalid("small", 100, 0.3, n=1500)
    outputs, verdicts, human = tables_of(blocks(*truth))
    position = pd.Series(range(len(verdicts)), verdicts.index)
    strict = verdicts.assign(label=verdicts.label.where(position % 2 == 0, 0))
    lenient = verdicts.assign(judge="k", label=verdicts.label.where(position % 20 == 0, 1))
    result = judgekit.audit(outputs, pd.concat([strict, lenient]), human, baseline="full")
    text = " ".join(reply(result._tables))
    assert "Both judges understate the gap" in text and "k rejects fewer outputs" in text


def test_the_reply_opens_with_each_judges_own_bias():
    """Half of the labels reject, which random errors would not change."""
    lenient = [(200, "m", 0, 0), (300, "m", 1, 0), (500, "m", 1, 1)]
    strict = [(500, "m", 0, 0), (300, "m", 0, 1), (200, "m", 1, 1)]
    opening, *_ = reply(with_two_judges(lenient, strict)._tables)
    assert "The judge j rejects fewer outputs" in opening
    assert "The judge k rejects more outputs" in opening


def test_the_reply_gives_both_of_a_judges_error_rates():
    kinds = [(900, "m", 1, 1), (100, "m", 0, 1), (60, "m", 0, 0), (40, "m", 1, 0)]
    text = " ".join(reply(judgekit.audit(*tables_of(blocks(*kinds)))._tables))
    assert "wrongly rejects 10% of the valid outputs, and wrongly accepts 40% of the" in text


def test_a_finding_that_skips_could_undo_is_flagged():
    text = summary(
        (60, "small", 0, 0),
        (40, "small", 1, 1),
        *[(400, "full", 1, "skip")],
        (400, "small", 1, "skip"),
        labels_chosen="random",
    )
    assert re.search("skipped labels, the answer would change[^.]*gap at equal length", text)


def test_a_notebook_gets_html():
    html = audited(pd.concat([blocks(*FULL), blocks((9, "<b>", 0, 0))]))._repr_html_()
    assert "<table>" in html and "<img" in html and "&lt;b&gt;" in html and "<b>" not in html
