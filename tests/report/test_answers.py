"""The sentences say what the tables say."""

import re

import pandas as pd

import judgekit
from judgekit.report.reply import reply
from tests.helpers import audited, blocks, said, tables_of

FULL = [(950, "full", 1, 1), (50, "full", 0, 0)]


def summary(*kinds, **options):
    return said(audited(blocks(*FULL, *kinds), **options))


def test_a_harsh_judge():
    text = summary((300, "small", 0, 0), (250, "small", 0, 1), (450, "small", 1, 1))
    assert 'small writes invalid outputs more often than the baseline "full".' in text
    assert "The gap is 25.0 percentage points" in text
    assert "It exaggerates the gap, by 25.0 percentage points." in text
    assert "The labels confirm only 50% of the gap that the verdicts show" in text
    assert "rejects more outputs than the annotator does, by 12.5 percentage points" in text
    assert "j is not accurate enough" in text and "is good (kappa 0.66)" in text
    assert "The judge is stricter on small" in text


def test_a_gap_below_the_baseline_and_one_near_zero():
    text = summary((1000, "small", 1, 1))
    assert 'less often than the baseline "full". The gap is 5.0' in text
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
    assert "For harsh we cannot separate" in text and "rests mostly on mild" in text
    assert "only harsh does significantly worse" in text
    assert "the outputs of harsh differ greatly in length from the baseline's" in text


def test_the_reply_shows_a_bias_by_length_that_mixing_the_methods_hides():
    """The judge rejects 20 points more of each method's shorter half, and more of `full`."""
    rejected = {("small", 50): 60, ("small", 100): 20, ("full", 100): 100, ("full", 200): 60}
    kinds = []
    for (method, length), n in rejected.items():
        more = {"length": length}
        kinds += [(n, method, 0, 1, more), (200 - n, method, 1, 1, more), (50, method, 0, 0, more)]
    text = " ".join(reply(audited(blocks(*kinds))._tables))
    assert re.search(r"more often than the longest quarter, by [2-4]\d\.\d percentage points", text)
    assert "with all methods pooled" in text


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
