"""Nothing that is written for sharing names an annotator, unless the user asks for that."""

import json

import pandas as pd
import pytest
from typer.testing import CliRunner

import judgekit
from judgekit.cli import app

ZOE, ADAM = "zoe.quill@lab.example", "Adam Wexford"
SECRETS = (b"zoe", b"quill", b"adam", b"wexford", b"lab.example")


@pytest.fixture
def labels(data):
    first = data.human[:60].assign(annotator=ZOE, seconds=0.1, note="Wexford disagrees. Zoe")
    second = data.human[30:90].assign(annotator=ADAM, note="Ask boss@lab.example about step 2.")
    return pd.concat([first, second.assign(label=1 - second.label)])


@pytest.fixture
def labelled(study, labels, tmp_path):
    for name, own in labels.groupby("annotator", sort=False):
        own.to_csv(tmp_path / f"from {name}.csv")
        study.import_human(tmp_path / f"from {name}.csv")
    return study


def leaks(folder):
    files = [path for path in folder.rglob("*") if path.suffix not in ("", ".pdf")]
    assert len(files) > 8
    return [(x.name, one) for x in files for one in SECRETS if one in x.read_bytes().lower()]


def test_the_report_and_the_export_name_nobody(labelled, tmp_path):
    with pytest.warns(judgekit.InputWarning, match="'annotator-1' rushed 60 of 60"):
        result = labelled.audit()
    assert result.pseudonyms == {ZOE: "annotator-1", ADAM: "annotator-2"}
    assert leaks(result.save(tmp_path / "report").parent) == []
    assert leaks(labelled.export(tmp_path / "export").parent) == []
    notes = pd.read_csv(tmp_path / "export/human.csv").groupby("annotator").note.first()
    assert notes.tolist() == [
        "annotator-2 disagrees. annotator-1",
        "Ask (email address) about step 2.",
    ]


def test_names_are_written_on_request(labelled, tmp_path):
    with pytest.warns(judgekit.InputWarning, match=f"'{ZOE}' rushed"):
        assert ZOE in set(labelled.audit(names=True).sensitivity.setting)
    manifest = json.loads(labelled.export(tmp_path / "out", names=True).read_text())
    assert f"from {ADAM}.csv" in [one["file_name"] for one in manifest["imports"]]
    assert set(pd.read_csv(tmp_path / "out/human.csv").annotator) == {ZOE, ADAM}
    with pytest.raises(judgekit.InputError, match="contradict"):
        labelled.export(tmp_path / "other", names=True, anonymise=True)


def test_a_newcomer_or_a_correction_changes_no_pseudonym(labelled, labels):
    labelled.import_human(labels[:5].assign(annotator="aaron"))
    labelled.import_human(labels[:60].assign(label=1 - labels[:60].label))
    found = {row["annotator"]: row["pseudonym"] for row in labelled.status()["annotators"]}
    assert found == {ZOE: "annotator-1", ADAM: "annotator-2", "aaron": "annotator-3"}


@pytest.mark.parametrize("options", [{}, {"anonymise": True}, {"names": True}])
@pytest.mark.parametrize("file", ["human.csv", "human.parquet"])
def test_a_studys_own_export_adds_nobody(labelled, tmp_path, options, file):
    before = labelled.label_history()
    done = labelled.import_human(labelled.export(tmp_path / "out", **options).with_name(file))
    assert (done.added, done.changed, done.unchanged) == (0, 0, 120)
    pd.testing.assert_frame_equal(labelled.label_history(), before)


def test_other_labels_under_a_pseudonym_are_ours_only_when_confirmed(labelled, tmp_path):
    edited = pd.read_csv(labelled.export(tmp_path / "out").with_name("human.csv"))
    edited.loc[0, "label"] = 1 - edited.label[0]
    with pytest.raises(judgekit.InputError, match=f"'{ZOE}', who did not give 1 of .*--replace"):
        labelled.import_human(edited)
    assert labelled.import_human(edited, replace=True)[:2] == (0, 1)
    assert set(labelled.label_history().annotator) == {ZOE, ADAM}


@pytest.mark.filterwarnings("ignore::judgekit.InputWarning")
def test_an_audit_of_files_names_people_only_in_the_terminal(data, labels, tmp_path):
    repeated = pd.concat([labels, labels[:1], labels[:1].assign(annotator=ZOE.upper())])
    files = {"outputs": data.outputs, "verdicts": data.verdicts, "human": repeated}
    command = ["audit", "--baseline", "full_kv", "--out", str(tmp_path / "out")]
    for name, table in files.items():
        path = tmp_path / ("by-zoe.csv" if name == "human" else f"{name}.csv")
        table.to_csv(path)
        command += [f"--{name}", str(path)]
    ran = CliRunner().invoke(app, [*command, "--labels-chosen", "random"])
    assert f" is '{ADAM}'" in ran.output
    assert leaks(tmp_path / "out") == []
    warnings = json.loads((tmp_path / "out/audit.json").read_text())["about"]["warnings"]
    assert any("The file of labels" in text for text in warnings)
