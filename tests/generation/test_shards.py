import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from judgekit import InputError, InputWarning
from judgekit.cli import app
from judgekit.generation.engine.model import Engine
from tests.generation.studies import assert_same_work, outputs_of, study_in

SETTINGS = {"methods": ["full_kv", "headkv@4", "knorm@4+e2e"], "perturb": ["end"], "seeds": [0, 1]}
SETTINGS |= {"task": {"limit": 3}}


def run(study, *words):
    result = CliRunner().invoke(app, [*map(str, words), "--study", str(study.folder), "--json"])
    assert result.exit_code == 0, result.exception
    return json.loads(result.stdout)


def test_shards_merge_into_what_one_process_makes(configured, tmp_path, model):
    study = configured(**SETTINGS)
    files = [run(study, "generate", "--shard", f"{n}/3")["file"] for n in (1, 2, 3)]
    assert not (study.folder / "study.sqlite").exists()
    assert run(study, "import", "shard", files[0])["missing"] == 20
    assert run(study, "import", "shard", study.folder / "shards")["outputs"] == 12
    assert run(study, "import", "shard", *files)["unchanged"] == 30
    assert study.generate().outputs == 0

    whole = study_in(tmp_path / "whole", model, **SETTINGS)
    whole.generate()
    assert_same_work(study, whole)


def test_a_shard_reads_the_store_and_never_writes_it(configured, calls):
    configured().generate()
    study = configured(methods=["full_kv", "knorm@4", "tova@4"])
    before = (study.folder / "study.sqlite").read_bytes()
    calls.clear()
    done = study.generate(shard="2/2")
    assert (done.outputs, done.unchanged) == (3, 6)
    assert "traces" not in dict(calls)
    assert (study.folder / "study.sqlite").read_bytes() == before
    assert study.import_shards(done.file).missing == 3


def test_a_killed_shard_goes_on_from_its_last_whole_record(configured):
    study = configured()
    study.generate(shard="1/1")
    path = study.folder / "shards" / "1-of-1.jsonl"
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.warns(InputWarning, match="half a record"):
        assert study.generate(shard="1/1")[:4:3] == (2, 10)
    assert study.import_shards(path).outputs == 12


def test_a_shard_of_other_settings_is_refused_whole(configured):
    path = configured().generate(shard="1/2").file
    study = configured(max_answer_tokens=5)
    good = study.generate(shard="2/2").file
    with pytest.raises(InputError, match=r"line \d .* max_answer_tokens was 12, and is now 5"):
        study.import_shards([good, path])
    assert outputs_of(study).empty
    with pytest.raises(InputError, match="--replace"):
        study.generate(shard="1/2")
    study.generate(shard="1/2", replace=True)
    assert study.import_shards([good, path]).missing == 0


def test_answers_never_join_a_trace_that_they_did_not_see(configured):
    study = configured(task={"limit": 1})
    path = study.folder / study.generate(shard="1/1").file
    header, *lines = path.read_text().splitlines()
    records = [json.loads(line) for line in lines]
    for record in records:
        record["traces"][0]["text"] += " 1"
    path.write_text("\n".join([header, *map(json.dumps, records)]) + "\n")
    configured(task={"limit": 1}, methods=["full_kv"]).generate()
    configured(task={"limit": 1})
    with pytest.warns(InputWarning, match="left out"):
        assert study.import_shards(path).missing == 1


def test_bad_shards_are_explained(configured, tmp_path):
    study, path = configured(), tmp_path / "file.jsonl"
    for shard in ("0/2", "3/2", "2"):
        with pytest.raises(InputError, match="from 1 to n"):
            study.generate(shard=shard)
    for text, message in [
        ("", "is empty"),
        ("id\n", "not a file of"),
        ('{"judgekit_shard": 1}\n{}\n', "line 2"),
    ]:
        path.write_text(text)
        with pytest.raises(InputError, match=message):
            study.import_shards(path)


def test_shards_with_different_calibrations_do_not_merge(configured, monkeypatch):
    study = configured(methods=["full_kv", "headkv@4"], task={"limit": 2})
    first = study.generate(shard="1/2").file
    monkeypatch.setattr(Engine, "calibrate_heads", lambda _: [[1.0, 0, 0, 0], [0, 0, 0, 5.0]])
    second = study.generate(shard="2/2").file
    with pytest.raises(InputError, match=r"2-of-2.* other scores"):
        study.import_shards([first, second])
    study.import_shards(first)
    study.generate(shard="2/2", replace=True)
    assert study.import_shards(second).missing == 0


def test_what_copying_leaves_behind_does_no_harm(configured):
    study = configured(task={"limit": 1})
    path = Path(study.generate(shard="1/1").file)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes())
    path.with_name(f"._{path.name}").write_bytes(b"\0\5")
    assert study.import_shards(path.parent).outputs == 2
