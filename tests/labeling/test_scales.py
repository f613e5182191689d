"""Labelling grades and pairs, in sheets and in a browser. All outputs and labels are simulated."""

import json
from contextlib import closing

import pandas as pd
import pytest
from playwright.sync_api import expect
from sklearn.metrics import cohen_kappa_score

import judgekit
from judgekit.assets import asset
from tests.labeling.helpers import ON_SERVER, ON_SITE, Annotator, project_of, token_of, wait_for
from tests.study.scales import (
    better,
    configure,
    exported,
    outputs_of,
    rated,
    study_of,
    truth,
    worth,
)

LOCAL = {"name": "smol", "provider": "transformers", "model": "HuggingFaceTB/SmolLM2-135M-Instruct"}
PAIR_KEYS = {"a": "1", "b": "2", "tie": "3"}


def drawn(tmp_path, rubric, outputs, more=""):
    """A judge is always right, and every item is drawn."""
    study = study_of(tmp_path, rubric, outputs, more=more)
    study.import_verdicts(rated(right := truth(outputs, rubric), judge="j"))
    study.sample(len(right))
    return study


def sheet_of(study, name="sheet.csv", **options):
    path = study.label_sheet(study.folder / name, **options).path
    read = pd.read_csv if name.endswith("csv") else pd.read_excel
    return read(path, dtype=str, keep_default_na=False)


def labels(study):
    return exported(study, "human").set_index("id").label.to_dict()


@pytest.mark.parametrize("name", ["sheet.csv", "sheet.xlsx"])
def test_a_sheet_shuffles_each_pair_and_its_labels_are_turned_back(tmp_path, name):
    outputs = outputs_of(30)
    study = drawn(tmp_path / "1", "preference", outputs)
    sheet, twin = sheet_of(study, name), sheet_of(drawn(tmp_path / "2", "preference", outputs))
    assert list(sheet)[:4] == ["id", "question", "output_a", "output_b"] and "failure" not in sheet
    # The same seed and texts give the same queue in another order, but for a chance of 2 ** -60.
    assert sheet.question.tolist() == twin.question.tolist()
    assert sheet.output_a.tolist() != twin.output_a.tolist()
    assert sheet.output_a.isin(outputs.output[outputs.method == "base"]).nunique() == 2
    sheet = sheet.assign(annotator="anna", label=list(map(better, sheet.output_a, sheet.output_b)))
    with pytest.raises(judgekit.InputError, match="not the text that belongs"):
        study.import_human(sheet.assign(output_a=sheet.output_b, output_b=sheet.output_a))
    study.import_human(sheet)
    assert labels(study) == truth(outputs, "preference")
    assert study.label_history().choice.tolist() == study.label_history().label.tolist()


def test_a_table_of_ones_own_that_shows_the_baseline_first_is_refused(tmp_path):
    study = drawn(tmp_path, "preference", outputs_of(2))
    pairs = exported(study, "outputs").assign(annotator="anna", label="a")
    with pytest.raises(judgekit.InputError, match="is the baseline's output"):
        study.import_human(pairs[["id", "annotator", "label"]].assign(output_a=pairs.output_b))
    assert study.import_human(pairs[["id", "annotator", "label", "output_a"]]).added == 4


def test_grades_far_apart_are_adjudicated_and_those_far_from_the_judges_rechecked(tmp_path):
    outputs = outputs_of(4).assign(output=[f"Text {n} is worth 3." for n in range(12)])
    study = drawn(tmp_path, "quality", outputs, "labeling.overlap_share = 0")
    anna, ben = [3, 3, 3, 1, 5, 4, 2, 1, 3, 3, 3, 3], [3, 4, 5, 2, 5]
    study.import_human(rated(dict(zip(outputs.id, anna, strict=True)), annotator="anna"))
    study.import_human(rated(dict(zip(outputs.id, ben, strict=False)), annotator="ben"))
    work = study.status()["annotator_work"][0]
    kappa = cohen_kappa_score(anna[:5], ben, labels=range(1, 6), weights="quadratic")
    assert (work["shared"], work["agreement"], work["kappa"]) == (5, 0.4, round(kappa, 3))
    disputes = sheet_of(study, adjudicate=True)
    assert disputes.output.tolist() == [outputs.output[2]]
    rechecks = sheet_of(study, "again.csv", recheck=True)
    assert len(rechecks) == 2 and outputs.output[7] in set(rechecks.output)
    with pytest.raises(judgekit.InputError, match="outside the scale"):
        study.import_human(disputes.assign(annotator="cat", label="6"))
    study.import_human(disputes.assign(annotator="cat", label="4"))
    assert exported(study, "human").query("role == 'adjudicator'").label.tolist() == [4]


def test_a_pair_keeps_its_order_in_adjudication(tmp_path):
    study = drawn(tmp_path, "preference", outputs_of(15), "labeling.overlap_share = 1")
    sheet = sheet_of(study)
    study.import_human(sheet.assign(annotator="anna", label="a"))
    study.import_human(sheet.assign(annotator="ben", label="B"))
    disputes = sheet_of(study, "disputes.csv", adjudicate=True)
    assert sorted(disputes.output_a + disputes.output_b) == sorted(sheet.output_a + sheet.output_b)


def test_a_sheet_on_an_earlier_scale_is_refused(tmp_path):
    study = drawn(tmp_path, "quality", outputs_of(2))
    sheet = sheet_of(study).assign(annotator="anna", label="1")
    configure(study, "chain_validity")
    with pytest.raises(judgekit.InputError, match="was queued on the scale 1-5"):
        study.import_human(sheet)


def shown_texts(page):
    return page.locator(".jk-output, .jk-output_a, .jk-output_b").all_text_contents()


def rate(annotator, count):
    """Give the right label to this many items, by the keyboard."""
    page = annotator.page
    for _ in range(count):
        page.locator(".jk-output, .jk-output_b").wait_for()
        texts = shown_texts(page)
        if len(texts) == 2:
            left, right = (page.locator(f".jk-output_{side}").bounding_box() for side in "ab")
            assert left["y"] == right["y"] and left["x"] + left["width"] <= right["x"]
        annotator.type(PAIR_KEYS[better(*texts)] if len(texts) == 2 else str(worth(*texts)))
        expect(page.locator("input:checked")).to_have_count(1)
        annotator.type("Control+Enter")
        page.wait_for_function(
            "texts => !texts.every(text => document.body.innerText.includes(text))", arg=texts
        )


def begin(annotator, link, button):
    annotator.page.goto(link)
    annotator.page.get_by_role("button", name=button).click()


@ON_SITE
@pytest.mark.filterwarnings("ignore:.* rushed:judgekit.InputWarning")
@pytest.mark.parametrize(("rubric", "items"), [("quality", 6), ("preference", 4)])
def test_from_rubric_to_report(site, in_browser, tmp_path, monkeypatch, rubric, items):
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", token_of(site.host))
    outputs, more = outputs_of(2), f'labeling = {{ url = "{site.url}", overlap_share = 0 }}'
    study = study_of(tmp_path, rubric, outputs, LOCAL, more=more)
    assert study.run().needs == "labels"
    verdicts = exported(study, "verdicts")
    assert verdicts.label.count() == items
    if rubric == "quality":
        assert verdicts.label.between(1, 5).all() and (verdicts.label % 1 > 0).all()
    else:
        assert verdicts.swapped.isin(PAIR_KEYS).all()

    ann = in_browser(*site.sign_up("ann"))
    begin(ann, site.url, "Start labelling")
    rate(ann, items)
    for task in site.client.export(project_of(study.label_push())):
        assert set(task["data"]) == {"item", "given", "output", "raw"}
        assert not any(method in json.dumps(task["data"]) for method in outputs.method)

    ran = study.run()
    assert ran.needs is None and rubric in ran.report.read_text()
    right = pd.Series(truth(outputs, rubric))
    assert labels(study) == right.to_dict()
    scores = right.map({"a": 1, "tie": 0.5, "b": 0}) if rubric == "preference" else right
    expected = scores.groupby(lambda id: id.partition("/")[0]).mean()
    found = study.audit().leaderboard.query("estimator == 'human'").set_index("method").estimate
    assert found[expected.index].tolist() == pytest.approx(expected.tolist())


@ON_SITE
def test_a_grade_of_two_digits_and_cannot_tell(site, in_browser, tmp_path, monkeypatch):
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", token_of(site.host))
    study = drawn(tmp_path, "quality", outputs_of(1))
    wider = asset("prompts/rubrics/quality.v1.toml").read_text().replace('"1-5"', '"1-10"')
    (study.folder / "own.toml").write_text(wider.replace("[levels]", '[levels]\n10 = "<b>est"'))
    configure(study, "own.toml", more=f'labeling.url = "{site.url}"')
    ann = in_browser(*site.sign_up("ann"), study.label_push().link)
    expect(ann.page.locator("#labels")).to_contain_text("10. <b>est")
    ann.type("Control+Enter")
    expect(ann.page.locator("#state")).to_have_text("Choose a grade from 1 to 10 or cannot tell.")
    for keys in ("10", "37", "x"):
        ann.press(*keys, "Control+Enter")
    study.label_pull()
    assert study.label_history().choice.tolist() == ["10", "7", "cannot_tell"]


@ON_SERVER
@pytest.mark.parametrize("rubric", ["quality", "preference"])
def test_in_label_studios_own_editor(browser, server, host, person, tmp_path, monkeypatch, rubric):
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", token_of(host))
    outputs = outputs_of(1)
    study = drawn(tmp_path, rubric, outputs, f'labeling.url = "{server.url}"')
    with closing(Annotator(browser, server.url)) as dan:
        dan.sign_in_as(person("dan"))
        begin(dan, study.label_push().link, "Label All Tasks")
        rate(dan, 1)
        wait_for(lambda: study.label_pull().added, "the label")
    ((id, label),) = labels(study).items()
    assert label == truth(outputs, rubric)[id]
