"""The sentences say what the tables say."""

import re

import pandas as pd

from tests.helpers import audited, blocks

FULL = [(950, "full", 1, 1), (50, "full", 0, 0)]


def summary(*kinds, **options):
    return " ".join(repr(audited(blocks(*FULL, *kinds), **options)).split())


def test_a_harsh_judge():
    text = summary((300, "small", 0, 0), (250, "small", 0, 1), (450, "small", 1, 1))
    assert "the invalid rate of small is 25.0 points above that of full" in text
    assert "The judge j puts it at +50.0 points" in text
    assert "overstated by j (correction shrinks it 50%)" in text
    assert "rate off? Yes. It is too high for j (by 12.5 points)" in text
    assert "gap off? Yes. It is too high for j (by 25.0 points)" in text
    assert "j is useful only with correction" in text and " j 0.66 " in text
    assert "rejected more often at equal length by j (35.7 points" in text


def test_a_gap_below_the_baseline_and_one_near_zero():
    assert "5.0 points below" in summary((1000, "small", 1, 1))
    assert "cannot be told from 0" in summary((945, "small", 1, 1), (55, "small", 0, 0))


def test_a_clear_gap_below_the_baseline_is_not_flatly_denied():
    assert re.search(
        r"equal length\? No: .*baseline's rate is the higher", summary((1000, "small", 1, 1))
    )


def test_an_undefined_pool_points_to_the_methods_that_have_labels():
    text = summary((500, "small", 0, 0), (500, "unlabelled", 0, None))
    assert re.search(r"undefined\D*50%", text)
    assert "It is defined for small." in text


def test_a_finding_that_skips_could_undo_is_flagged():
    text = summary(
        (60, "small", 0, 0),
        (40, "small", 1, 1),
        *[(400, "full", 1, "skip")],
        (400, "small", 1, "skip"),
        labels_chosen="random",
    )
    assert re.search('"Gap at equal length"[^.]*change[^.]*skipped labels', text)


def test_a_notebook_gets_html():
    html = audited(pd.concat([blocks(*FULL), blocks((9, "<b>", 0, 0))]))._repr_html_()
    assert "<table>" in html and "<img" in html and "&lt;b&gt;" in html and "<b>" not in html
