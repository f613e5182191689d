"""An export gives the same numbers, and its text comes back unchanged."""

import hashlib
import json
import re
from pathlib import Path

import pandas as pd
import pytest

import judgekit
from judgekit.records import INPUT_TABLES
from judgekit.store import tables
from tests.helpers import assert_same

FILES = ("outputs.jsonl", "verdicts.csv", "human.csv", "design.csv")
AWKWARD = ["=1+1", "'=1+1", "-2", "@x", "+y", 'a,"b";\r\nc', "007", "NA", "é 字"]


@pytest.mark.parametrize("in_words", [False, True])
def test_an_audit_of_the_export_equals_the_studys(empty, data, tmp_path, monkeypatch, in_words):
    monkeypatch.setattr(tables, "_CHUNK_ROWS", 240)
    (empty.folder / "study.toml").write_text(
        'baseline = "full_kv"\n[audit]\nmargin = 0.1\nseed = 4'
    )
    outputs = data.outputs.drop(columns=["length"] * in_words)
    empty.import_outputs(outputs[:-30])
    empty.import_verdicts(data.verdicts[data.verdicts.id.isin(outputs.id[:-30])])
    empty.import_human(data.human[data.human.id.isin(empty.sample(90).id[:70])])
    empty.import_outputs(outputs)

    manifest = json.loads(empty.export(tmp_path / "out").read_text())
    for names in (FILES, [f"{Path(name).stem}.parquet" for name in FILES]):
        *three, design = (tmp_path / "out" / name for name in names)
        again = judgekit.audit(*three, design=design, **manifest["settings"])
        assert_same(again, empty.audit())
        assert again.about == empty.audit().about
    for name, digest in manifest["sha256"].items():
        assert hashlib.sha256((tmp_path / "out" / name).read_bytes()).hexdigest() == digest
    assert [wave["seed"] for wave in manifest["waves"]] == [4]


def test_text_cannot_run_and_comes_back_unchanged(empty, tmp_path):
    rows = pd.DataFrame({"id": AWKWARD, "output": AWKWARD, "method": "full_kv", "label": 1})
    empty.import_outputs(rows)
    empty.import_verdicts(
        rows.assign(judge="=j", explanation=[f"{text} " for text in [*AWKWARD[:-1], "  =a"]])
    )
    empty.import_human(rows.assign(annotator="-a"))
    first = empty.export(tmp_path / "first").parent
    for name in FILES[1:3]:
        assert (
            not pd.read_csv(first / name, dtype=str).stack().dropna().str.match(r"\s*[=+@-]").any()
        )

    other = judgekit.Study.init(tmp_path / "other")
    for name in FILES[:3]:
        getattr(other, f"import_{Path(name).stem}")(first / name)
    second = other.export(tmp_path / "second").parent
    assert all((first / name).read_bytes() == (second / name).read_bytes() for name in FILES)
    assert pd.read_parquet(second / "human.parquet").id.tolist() == AWKWARD


def test_anonymising_leaves_no_name(study, data, tmp_path):
    data.human.assign(annotator=data.human.index % 2).replace(
        {"annotator": {0: "secret-x", 1: "secret-y"}}
    ).to_csv(tmp_path / "secret.csv")
    study.import_human(tmp_path / "secret.csv")
    folder = study.export(tmp_path / "out", anonymise=True).parent
    assert not any(b"secret" in path.read_bytes() for path in folder.iterdir())
    assert set(pd.read_parquet(folder / "human.parquet").annotator) == {
        "annotator-1",
        "annotator-2",
    }


def test_a_users_own_files_are_not_overwritten(study, tmp_path):
    (tmp_path / "human.csv").write_text("mine")
    with pytest.raises(judgekit.InputError, match=r"human\.csv.*--force"):
        study.export(tmp_path)
    assert (tmp_path / "human.csv").read_text() == "mine"


def test_the_dictionary_has_every_column():
    text = (Path(__file__).parents[2] / "exports/README.md").read_text(encoding="utf-8")
    for table, declared in INPUT_TABLES.items():
        section = text.split(f"## {table}.")[1].split("\n## ")[0]
        keys = "".join(re.findall(r"^\|([^|]*)", section, re.M))
        assert set(re.findall(r"`(\w+)`", keys)) == set(declared.columns)
