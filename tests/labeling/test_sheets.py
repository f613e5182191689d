"""Labelling without a server, and what the status and the report say of it."""

import json

import openpyxl
import pandas as pd
import pytest
from openpyxl.utils.escape import unescape

import judgekit
from judgekit.assets import asset
from judgekit.context import Context
from tests.helpers import one
from tests.labeling.helpers import (
    JUDGE,
    METHODS,
    WITH_TRACES,
    case_in,
    command,
    configure,
    current,
    drawn_study,
    is_valid,
    outputs,
    sql,
)

pytestmark = WITH_TRACES


@pytest.fixture
def study(tmp_path):
    return drawn_study(tmp_path / "study")


def read(path):
    reader = pd.read_excel if path.suffix == ".xlsx" else pd.read_csv
    return reader(path, dtype=str, keep_default_na=False)


def sheet_of(study, name="queue.csv", **options):
    return read(study.label_sheet(study.folder / name, **options).path)


def filled(sheet, annotator, is_right=True):
    says_valid = [is_valid(case_in(text)) == is_right for text in sheet["output"]]
    return sheet.assign(
        annotator=annotator, label=["valid" if v else "invalid" for v in says_valid]
    )


@pytest.mark.parametrize("name", ["queue.csv", "queue.xlsx"])
def test_a_sheet_is_blind_in_order_and_comes_back(study, name):
    sheet, path = sheet_of(study, name), study.folder / name
    assert sheet.equals(sheet_of(study, name))
    assert not any(word in sheet.to_csv() for word in (*METHODS, JUDGE, "own-id", "Hm."))
    order = sql(
        study, "SELECT o.output FROM draws d JOIN outputs o ON key = d.output ORDER BY position"
    )
    assert [case_in(text) for text in sheet["output"]] == [case_in(text) for (text,) in order]
    assert sorted(sheet["labels_wanted"]) == ["1"] * 6 + ["2"] * 2
    with pytest.raises(judgekit.InputError, match="no row has a label yet"):
        study.import_human(path)

    done = filled(sheet, "ann")
    done.to_csv(path, index=False) if name.endswith("csv") else done.to_excel(path, index=False)
    assert study.import_human(path)[:3] == (8, 0, 0) and study.import_human(path)[:3] == (0, 0, 8)
    assert current(study) == [(f"own-id-{case}", "ann", is_valid(case)) for case in range(8)]
    with pytest.raises(judgekit.InputError, match="may hold somebody's work"):
        study.label_sheet(path)
    assert sheet_of(study, "rest.csv")["labels_wanted"].tolist() == ["1", "1"]


def test_unfilled_rows_are_no_skips_and_details_are_kept(study):
    sheet = sheet_of(study).assign(annotator="ann", seconds="")
    sheet.loc[0, ["label", "failure", "note", "seconds"]] = ["Invalid", "Wrong setup", "odd", "7,5"]
    sheet.loc[1:2, "label"] = ["can't tell", "skip"]
    assert study.import_human(sheet).added == 3
    assert sql(study, "SELECT label, choice, failure, note, seconds FROM labels") == [
        (0, "invalid", "wrong_setup", "odd", 7.5),
        (None, "cannot_tell", None, None, None),
        (None, "skip", None, None, None),
    ]
    assert study.status()["waves"][0]["waiting"] == 5
    assert sheet.loc[2, "id"] in sheet_of(study, "rest.csv")["id"].tolist()
    sheet.loc[0, "failure"] = "contradiction"
    assert study.import_human(sheet)[:3] == (0, 1, 2)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"id": "jk-000000000000"}, "row 3: id 'jk-000000000000' is not in this study's queue"),
        ({"annotator": ""}, "row 3: annotator is blank.*--annotator"),
        ({"label": "fine"}, "row 3: label 'fine' is not a known label"),
        ({"label": "invalid", "failure": "typo"}, "row 3: failure 'typo' is not one of"),
        ({"label": "valid", "failure": "contradiction"}, "the label is not invalid"),
        ({"label": "", "failure": "contradiction"}, "is blank, but a failure is named"),
    ],
)
def test_a_faulty_row_imports_nothing(study, tmp_path, cells, message):
    sheet = filled(sheet_of(study), "ann")
    sheet.loc[1, list(cells)] = list(cells.values())
    sheet.to_csv(tmp_path / "ann.csv", index=False)
    with pytest.raises(judgekit.InputError, match=message):
        study.import_human(tmp_path / "ann.csv")
    assert current(study) == []


def test_a_models_labels_say_so_and_leave_the_queue_to_people(study):
    path = study.folder / "model.csv"
    printed = command(study, "label", "sheet", "--out", "model.csv")
    assert 'asked: "Is the reasoning in the output valid?"' in printed and "[rubric]" in printed
    filled(read(path), "")[["id", "label"]].to_csv(path, index=False)
    said = command(study, "import", "human", "model.csv", "--annotator", "m", "--kind", "model")
    assert "8 added" in said and set(current(study, "annotator, kind")) == {("m", "model")}
    assert len(sheet_of(study)) == 8
    rest = filled(sheet_of(study, "rest.csv", kind="model"), "other")
    with pytest.raises(judgekit.InputError, match="is not the human"):
        study.import_human(rest, kind="human")
    assert study.import_human(rest).added == 2 and set(current(study, "kind")) == {("model",)}


def test_adjudication_by_sheet(study):
    sheet = sheet_of(study)
    with pytest.raises(judgekit.InputError, match="No disagreement is open"):
        sheet_of(study, "second.csv", adjudicate=True)
    study.import_human(filled(sheet, "ann", is_right=False))
    study.import_human(filled(sheet, "bob"))
    assert "disagree on 8 outputs" in str(study.status())
    second = sheet_of(study, "second.csv", adjudicate=True)
    assert len(second) == 8 and not set(second["id"]) & set(sheet["id"])
    assert second["output"].tolist() != sorted(second["output"])
    study.import_human(filled(second, "bob"))
    assert "'bob' adjudicated 8 outputs" in study.status()["notes"][-1]
    with pytest.warns(judgekit.InputWarning, match="labelled themselves"):
        result = study.audit()
    assert one(result.rates, method=METHODS[1], estimator="human").estimate == pytest.approx(0.75)
    assert result.study_tables["annotator_work"]["agreement"].dropna().tolist() == [0, 0]


def test_text_survives_a_workbook(tmp_path):
    texts = ["=1+1", "_x0041_ \x07", "long \U0001f600" * 9000, "007"]
    study = drawn_study(tmp_path / "study", table=outputs(4).assign(output=texts))
    sheet = sheet_of(study, "queue.xlsx")
    whole = sheet.filter(like="output").sum(axis=1).map(unescape)  # As Excel reads it.
    assert set(whole) == {texts[0], "_x0041_ ⟨U+0007⟩", *texts[2:]}
    book = openpyxl.load_workbook(study.folder / "queue.xlsx")
    assert not any(cell.data_type == "f" for row in book["queue"] for cell in row)
    assert Context(study.folder).rubric().criterion in "\n".join(
        cell.value or "" for cell in book["guide"]["A"]
    )
    assert "'=1+1" in sheet_of(study)["output"].tolist()


def test_a_sheets_label_belongs_to_the_text_that_it_showed(study):
    sheet = filled(sheet_of(study), "ann")
    study.import_outputs(outputs(1).assign(output="Case 0. Rewritten."), replace=True)
    assert study.import_human(sheet).outdated == 1 and len(current(study)) == 7
    assert "Case 0. Rewritten." in sheet_of(study, "rest.csv")["output"].tolist()


@pytest.mark.parametrize("change", ['text = "whole"', 'name = "own.toml"'])
def test_a_changed_rubric_is_warned_of_until_the_sample_is_labelled_again(study, change):
    old = filled(sheet_of(study), "ann", is_right=False)
    study.import_human(old)
    rubric = asset("prompts/rubrics/chain_validity.v1.toml").read_text()
    (study.folder / "own.toml").write_text(rubric.replace("do not count", "count"))
    configure(study, f"[rubric]\n{change}")
    assert any("differ from the study's" in note for note in study.status()["notes"])
    with pytest.warns(judgekit.InputWarning, match="differ from the study's"):
        study.audit()
    with pytest.raises(judgekit.InputError, match="--restart"):
        sheet_of(study, "again.csv")
    study.import_human(filled(sheet_of(study, "again.csv", restart=True), "bob"))
    assert set(current(study, "annotator")) == {("bob",)} and len(study.label_history()) == 16
    assert study.status()["notes"] == []
    standing = current(study)
    study.import_human(old.assign(annotator="bob"))  # An old sheet that comes in late.
    assert current(study) == standing


def test_pace_and_agreement(tmp_path):
    from sklearn.metrics import cohen_kappa_score

    table = outputs(16)
    study = drawn_study(tmp_path / "study", table=table.assign(output=table.output + " so" * 200))
    ann = filled(sheet_of(study), "ann").assign(seconds=60)
    bob = ann.assign(annotator="bob", label=["valid"] * 4 + ann["label"].tolist()[4:], seconds=5)
    study.import_human(pd.concat([ann, bob]))
    status = study.status()
    slow, quick = status["annotator_work"]
    assert (slow["median_seconds"], slow["rushed"], slow["flag"]) == (60, 0, "")
    assert (quick["rushed"], quick["flag"]) == ((bob.label == "valid").sum(), "rushed")
    assert slow["kappa"] == pytest.approx(cohen_kappa_score(ann.label, bob.label), abs=1e-3)
    assert slow["agreement"] == pytest.approx((ann.label == bob.label).mean(), abs=1e-3)
    assert slow["agreement"] < 1 and any("'bob' rushed" in note for note in status["notes"])
    json.dumps(status, allow_nan=False)
    with pytest.warns(judgekit.InputWarning, match="'bob' rushed"):
        report = study.audit(names=True).save(tmp_path / "audit")
    assert "Pace and agreement" in report.read_text(encoding="utf-8")
    assert pd.read_csv(report.with_name("label_details.csv"))["seconds"].sum() == 16 * 65


def test_an_anonymised_export_names_nobody(study, tmp_path):
    sheet = filled(sheet_of(study), "Quillon").assign(note="Quillon was here")
    sheet.to_csv(tmp_path / "Quillon.csv", index=False)
    study.import_human(tmp_path / "Quillon.csv")
    manifest = study.export(tmp_path / "out", anonymise=True)
    assert not any(b"Quillon" in path.read_bytes() for path in manifest.parent.iterdir())
    (round,) = json.loads(manifest.read_text())["labeling"]["rounds"]
    assert (round["fingerprint"], round["labels"]) == (
        Context(study.folder).rubric().fingerprint,
        8,
    )


def test_there_must_be_a_draw_with_text(tmp_path):
    with pytest.raises(judgekit.InputError, match="Nothing has been drawn"):
        judgekit.Study.init(tmp_path / "empty").label_sheet(tmp_path / "queue.csv")
    bare = drawn_study(tmp_path / "bare", table=outputs(8).drop(columns="output"))
    with pytest.raises(judgekit.InputError, match="no text to show"):
        bare.label_sheet(tmp_path / "queue.csv")
