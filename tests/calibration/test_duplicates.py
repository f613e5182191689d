"""Outputs with the same text: drawn once, labelled once, and cancelling in a gap."""

import numpy as np
import pandas as pd
import pytest

import judgekit
from analyses import targets, worlds
from judgekit.io import texts as io_texts
from judgekit.study import sampling as drawing
from tests.helpers import assert_same, gap, one

SMALL = targets.FIVE._replace(questions=150, labels=80)


@pytest.fixture(scope="module")
def tables():
    return worlds.study_of(SMALL, 0)


def texts_of(outputs, ids):
    return outputs.set_index("id").loc[list(ids), ["question_id", "output"]]


def corrected(result, method):
    return gap(result, method, estimator="corrected")


def study_of(folder, outputs, verdicts):
    study = judgekit.Study.init(folder, baseline="m0")
    study.import_outputs(outputs)
    study.import_verdicts(verdicts[verdicts.id.isin(outputs.id)])
    return study


def reveal(study, outputs, design):
    truth = outputs.merge(design[["id"]])
    study.import_human(truth[["id"]].assign(annotator="simulated", label=truth.is_valid))


def test_the_gap_of_a_mild_method_is_narrow():
    outputs, *rest = tables = worlds.study_of(targets.FIVE, 0)
    row = corrected(worlds.audited(*tables), "m1")
    unknown = corrected(worlds.audited(*worlds.study_of(targets.FIVE, 0, False)), "m1")
    assert row.high - row.low < 0.04 and row.high - row.low < unknown.high - unknown.low
    assert len(rest[2]) == 400 and not texts_of(outputs, rest[2].id).duplicated().any()


def test_a_designs_weights_are_those_of_outputs():
    """So that any other program may use them: each output is drawn with its probability."""
    outputs, verdicts = worlds.outputs_and_verdicts(SMALL, np.random.default_rng(0))
    designs = [judgekit.sample(outputs, verdicts, n=150, baseline="m0", seed=k) for k in range(12)]
    drawn = pd.concat(designs).merge(outputs)
    estimated = (1 / drawn.probability).groupby(drawn.method).sum() / len(designs)
    sizes = outputs.groupby("method").answer_correct.sum()
    assert estimated.to_numpy() == pytest.approx(sizes.to_numpy(), rel=0.15)


@pytest.mark.parametrize("target", targets.TARGETS)
def test_a_method_that_changes_nothing_has_no_gap(target):
    tables = worlds.study_of(worlds.World((0.3, 0.3), identical=1, questions=300, labels=40), 0)
    row = corrected(worlds.audited(*tables, target=target), "m1")
    assert row.estimate == pytest.approx(0) and row.n_human == 40
    assert (row.high > 0.002) == (target == "new_questions") and row.high < 0.02


def test_one_label_for_each_text_is_a_census(tables):
    outputs, verdicts, *_ = tables
    right = outputs[outputs.answer_correct]
    read = right.drop_duplicates(["question_id", "output"])
    labels = read[["id"]].assign(annotator="a", label=read.is_valid)
    result = worlds.audited(outputs, verdicts, labels, None, target="these_outputs")
    for method, own in right.groupby("method"):
        row = one(result.rates, method=method, estimator="corrected")
        assert [row.low, row.high] == pytest.approx([1 - own.is_valid.mean()] * 2)
    assert "picked them by eye" not in repr(result)


def test_a_method_is_not_corrected_by_the_texts_that_it_shares_alone(tables):
    outputs, verdicts, *_ = tables
    read = outputs[(outputs.method == "m0") & outputs.answer_correct][::2]
    labels = read[["id"]].assign(annotator="a", label=read.is_valid)
    result = worlds.audited(outputs, verdicts, labels, None)
    assert np.isnan(one(result.rates, method="m2", estimator="corrected").estimate)


@pytest.mark.parametrize("change", [{"context": "id"}, {"task": "method"}, {"output": None}])
def test_outputs_that_show_something_else_or_nothing_are_no_twins(tables, change):
    outputs, *rest = tables
    changed = outputs.assign(**{name: outputs.get(own, " ") for name, own in change.items()})
    about = worlds.audited(changed, *rest).about
    assert about["n_texts"] == about["n_audited"] > worlds.audited(*tables).about["n_texts"]


def test_a_large_file_finds_the_same_twins(tables, tmp_path, monkeypatch):
    outputs, *rest = tables
    outputs = outputs.assign(output="Line.\n" * 30 + outputs.output)
    saved = outputs.output.mask(outputs.method == "m1", outputs.output.str.replace("\n", "\r\n"))
    outputs.assign(output=saved).to_parquet(tmp_path / "outputs.parquet")
    expected = worlds.audited(outputs, *rest).gaps
    for limit in (io_texts.WHOLE_UP_TO_BYTES, 0):
        monkeypatch.setattr(io_texts, "WHOLE_UP_TO_BYTES", limit)
        found = worlds.audited(tmp_path / "outputs.parquet", *rest).gaps
        pd.testing.assert_frame_equal(found, expected)


def test_more_rows_than_texts_can_still_be_drawn(tables):
    outputs, verdicts, *_ = tables
    n = outputs.answer_correct.sum()
    with pytest.warns(judgekit.InputWarning, match="texts are new"):
        design = judgekit.sample(outputs, verdicts, n=n, baseline="m0")
    assert design.id.nunique() == n and set(design.probability) == {1}
    assert texts_of(outputs, design.id).duplicated().is_monotonic_increasing


def test_a_study_draws_each_text_once_whatever_its_trace_and_exports_that(tables, tmp_path):
    outputs, verdicts, _, design = tables
    thinking = outputs.assign(output="<think>" + outputs.id + "</think> " + outputs.output)
    study = study_of(tmp_path / "study", thinking, verdicts)
    pd.testing.assert_frame_equal(study.sample(80), design, check_dtype=False)
    reveal(study, outputs, design)
    reveal(study, outputs, second := study.sample(60))
    assert not texts_of(outputs, [*design.id, *second.id]).duplicated().any()
    folder = study.export(tmp_path / "export").parent
    files = [folder / f"{name}.parquet" for name in ("outputs", "verdicts", "human", "design")]
    assert_same(study.audit(), worlds.audited(*files))


def test_a_wave_that_knew_no_twins_is_continued_with_new_texts(tables, tmp_path, monkeypatch):
    outputs, verdicts, *_ = tables
    study, candidates_of = study_of(tmp_path, outputs, verdicts), drawing.candidates_of
    with monkeypatch.context() as earlier:
        earlier.setattr(
            drawing, "candidates_of", lambda *x: candidates_of(*x).assign(text=lambda t: t.index)
        )
        reveal(study, outputs, first := study.sample(150))
    assert texts_of(outputs, first.id).duplicated().any()
    second = study.sample(100)
    assert len(second) == 100
    assert not texts_of(outputs, [*first.id, *second.id]).duplicated()[150:].any()
    assert study.status()["waves"][1] == {"wave": 2, "drawn": 100, "labelled": 0, "waiting": 100}
    reveal(study, outputs, second)
    result = study.audit()
    assert not any("await" in note for note in result.about["notes"])
    truth = 1 - outputs[outputs.answer_correct & (outputs.method == "m0")].is_valid.mean()
    assert one(result.rates, method="m0", estimator="human").estimate == pytest.approx(
        truth, abs=0.05
    )


def test_a_later_method_needs_labels_only_where_it_differs(tables, tmp_path):
    outputs, verdicts, *_ = tables
    study = study_of(tmp_path, outputs[outputs.method != "m2"], verdicts)
    reveal(study, outputs, first := study.sample(80))
    study.import_outputs(outputs)
    study.import_verdicts(verdicts)
    assert np.isnan(corrected(study.audit(), "m2").estimate)
    reveal(study, outputs, second := study.sample(30))
    assert not texts_of(outputs, [*first.id, *second.id]).duplicated().any()
    assert corrected(study.audit(), "m2").note == ""
