"""Exports of projects that users built themselves."""

import json

import pandas as pd
import pytest

import judgekit
from tests.helpers import SHARED, needs_shared
from tests.labeling.helpers import current, drawn_study, outputs, result

pytestmark = pytest.mark.filterwarnings("ignore::judgekit.InputWarning")


def study_of(folder, ids):
    study = judgekit.Study.init(folder / "study")
    study.import_outputs(pd.DataFrame({"id": ids, "method": "full_kv", "output": "text"}))
    return study


def task(number, data, *annotations):
    entries = [
        {"id": 10 * number + at, "completed_by": 3, "updated_by": 3, "lead_time": 4.5} | entry
        for at, entry in enumerate(annotations)
    ]
    return {"id": number, "data": data, "annotations": entries}


def saved(folder, records, name="export.json"):
    path = folder / name
    if name.endswith("csv"):
        pd.DataFrame(records).to_csv(path, index=False)
    else:
        path.write_text(json.dumps(records))
    return path


@needs_shared
@pytest.mark.parametrize("name", ["export.json", "snapshot.json", "export_min.json", "export.csv"])
def test_real_exports(tmp_path, name):
    study = study_of(tmp_path, [f"i{n}" for n in range(7)])
    study.import_human(SHARED / "label-studio" / name)
    expected = [("i0", "3", 1), ("i0", "4", 0), ("i1", "4", 1)]
    # Only the full forms tell of skips, and that a colleague overwrote the label of i4.
    is_full = name in ("export.json", "snapshot.json")
    expected += [("i1", "3", None), ("i2", "3", None)] if is_full else [("i4", "3", 0)]
    assert set(current(study)) == set(expected)
    assert current(study, "note, seconds")[1] == ('a, "b"\nc', 1.5)
    assert study.import_human(SHARED / "label-studio" / name).added == 0


def test_the_full_form_says_what_it_sets_aside(tmp_path):
    study, valid, invalid = study_of(tmp_path, [1, 2]), result("valid"), result("invalid")
    tasks = [
        task(1, {"id": 2}, {"result": valid}, {"result": invalid}),
        task(2, {"id": 1}, {"result": valid, "updated_by": 4}, {"result": [], "completed_by": 3}),
    ]
    with pytest.warns(judgekit.InputWarning, match=r"again \(1\).*overwrote \(1\).*choice \(1\)"):
        study.import_human(saved(tmp_path, tasks))
    assert current(study) == [("2", "3", 0)]


@pytest.mark.parametrize("name", ["min.json", "export.csv"])
def test_task_numbers_never_pass_for_ids(tmp_path, name):
    study = study_of(tmp_path, [1, 2])
    row = {"id": 1, "uid": 2, "annotator": 3, "annotation_id": 7, "lead_time": 2, "grade": "good"}
    path = saved(tmp_path, [row | {"is_right": 0}], name)
    for columns in ({}, {"id": "id"}):
        with pytest.raises(judgekit.InputError, match="task number"):
            study.import_human(path, columns=columns)
    with pytest.raises(judgekit.InputError, match="--column label=NAME"):
        study.import_human(path, columns={"id": "uid"})
    with pytest.raises(judgekit.InputError, match="grade 'good' is not a known label"):
        study.import_human(path, columns={"id": "uid", "label": "grade"})
    study.import_human(path, columns={"id": "uid", "label": "grade"}, labels={"good": "valid"})
    assert current(study) == [("2", "3", 1)]


@pytest.mark.parametrize(
    ("tasks", "message"),
    [
        ([task(1, {"item": "a"})], "no annotations"),
        ([{"id": 1, "data": "a", "annotations": []}], "record 1: this is not a task"),
        ([task(1, {"item": "a", "twin": "b"}, {"result": result("valid")})], "--column id=NAME"),
        (
            [task(n, {"item": item}, {"result": result("valid")}) for n, item in enumerate("az")],
            "record 2: id 'z'.* is not among",
        ),
    ],
)
def test_faulty_exports(tmp_path, tasks, message):
    with pytest.raises(judgekit.InputError, match=message):
        study_of(tmp_path, ["a", "b"]).import_human(saved(tmp_path, tasks))


def test_an_export_with_a_taxonomy_and_a_missing_annotator(tmp_path):
    study = judgekit.Study.init(tmp_path / "study")
    study.import_outputs(
        pd.DataFrame({"id": ["a", "b"], "method": "full_kv", "output": ["1", "2"]})
    )

    def task(number, item, path, **author):
        part = {"from_name": "verdict", "type": "taxonomy", "value": {"taxonomy": [path]}}
        annotation = {"id": number, "result": [part], **author}
        return {"id": number, "data": {"item": item}, "annotations": [annotation]}

    tasks = [task(1, "a", ["valid"]), task(2, "b", ["read", "invalid"], completed_by=3)]
    (tmp_path / "export.json").write_text(json.dumps(tasks))
    with pytest.warns(judgekit.InputWarning, match="name no annotator"):
        study.import_human(tmp_path / "export.json")
    assert current(study) == [("a", "unknown", 1), ("b", "3", 0)]


def test_status_and_export_tell_cannot_tell_from_a_skip(tmp_path):
    study = drawn_study(tmp_path / "study", n=4)
    labels = pd.DataFrame({"id": outputs(3).id, "label": ["invalid", "cannot tell", "skip"]})
    study.import_human(labels.assign(annotator="a", note="=By Ann", seconds=40))
    (wave,) = study.status()["waves"]
    assert [wave[x] for x in ("labelled", "cannot_tell", "skipped", "waiting")] == [1] * 4
    human = study.export(tmp_path / "named", names=True).with_name("human.csv")
    rows = pd.read_csv(human)[["note", "seconds", "is_skip"]].to_numpy().tolist()
    assert rows == [["'=By Ann", 40, 0], ["'=By Ann", 40, 0], ["'=By Ann", 40, 1]]
    hidden = study.export(tmp_path / "anonymous", anonymise=True).with_name("human.parquet")
    assert pd.read_parquet(hidden).note.isna().all()
    again = drawn_study(tmp_path / "again", n=4)
    again.import_human(human)
    assert again.status()["annotators"] == study.status()["annotators"]
