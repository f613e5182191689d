"""Only what judgekit wrote, and nobody has changed, is replaced or removed."""

import json
from functools import cache

import pytest

import judgekit
from judgekit.files import writing
from tests.helpers import run

plan_of = cache(lambda study: study.plan([4]))
WRITERS = {
    "accuracy.csv": lambda study, out, **flag: study.audit().save(out, **flag),
    "plan.csv": lambda study, out, **flag: plan_of(study).save(out, **flag),
    "human.csv": lambda study, out, **flag: study.export(out, **flag),
    "manifest.json": lambda study, out, **flag: study.export(out, **flag),
    "queue.csv": lambda study, out, **flag: study.label_sheet(out / "queue.csv", **flag),
    "queue.guide.txt": lambda study, out, **flag: study.label_sheet(out / "queue.csv", **flag),
    "queue.xlsx": lambda study, out, **flag: study.label_sheet(out / "queue.xlsx", **flag),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_users_file_or_a_changed_one_stops_everything(study, tmp_path, contents, name):
    out, write = tmp_path / "out", WRITERS[name]
    out.mkdir()
    (out / name).write_text("mine")
    for _ in ("the user's own", "ours, but changed"):
        before = contents(out)
        with pytest.raises(judgekit.InputError, match=rf"{name}.*--force"):
            write(study, out)
        assert contents(out) == before
        write(study, out, force=True)
        assert (out / name).read_bytes() != before[name]
        (out / name).write_bytes((out / name).read_bytes().replace(b"0.05", b"0.06") + b" ")


def test_files_of_the_user_with_names_that_we_might_have_written_stay(study, tmp_path):
    theirs = [tmp_path / "figures/perturbation.pdf", tmp_path / "latex/retrieval.tex"]
    for path in theirs:
        path.parent.mkdir()
        path.write_text("mine")
    study.audit().save(tmp_path, force=True)
    assert [path.read_text() for path in theirs] == ["mine", "mine"]


def test_a_file_that_is_no_longer_made_goes_only_if_it_is_unchanged(tmp_path, contents):
    writing.write_files(tmp_path, "other", {"c": b"3"})
    writing.write_files(tmp_path, "set", {"a": b"1", "sub/b": b"2", "d": b"4"})
    writing.write_files(tmp_path, "set", {"a": b"5", "sub/b": b"6"})
    (tmp_path / "sub/b").write_text("mine")
    with pytest.raises(judgekit.InputError, match="sub/b"):
        writing.write_files(tmp_path, "set", {"a": b"7"})
    found = contents(tmp_path)
    del found[writing.RECORD]
    assert found == {"a": b"5", "sub/b": b"mine", "c": b"3"}


def test_links_are_followed_and_a_folder_is_never_replaced(tmp_path):
    (tmp_path / "paper").mkdir()
    (tmp_path / "out").mkdir()
    (tmp_path / "out/figures").symlink_to(tmp_path / "paper")
    for content in (b"1", b"2"):
        writing.write_files(tmp_path / "out", "set", {"figures/a": content})
    assert [path.read_bytes() for path in (tmp_path / "paper").iterdir()] == [b"2"]
    with pytest.raises(judgekit.InputError, match="figures is not a regular file"):
        writing.write_files(tmp_path / "out", "set", {"figures": b""}, force=True)


def test_a_record_from_elsewhere_reaches_nothing_outside_its_folder(tmp_path):
    (tmp_path / "out").mkdir()
    (theirs := tmp_path / "theirs").write_text("mine")
    names = dict.fromkeys(["../theirs", str(theirs)], (writing.sha256(theirs),))
    (tmp_path / "out" / writing.RECORD).write_text(json.dumps({"set": names}))
    writing.write_files(tmp_path / "out", "set", {"a": b"1"})
    assert theirs.exists()


def test_an_edited_manifest_is_noticed_though_it_keeps_its_form(study, tmp_path):
    manifest = study.export(tmp_path / "out")
    assert not list(manifest.parent.glob(".*"))
    manifest.write_text(manifest.read_text().replace('"threshold": 0.2', '"threshold": 0.1'))
    with pytest.raises(judgekit.InputError, match=r"manifest\.json"):
        study.export(manifest.parent)


def test_the_demo_and_init_keep_a_users_files(tmp_path, contents):
    (tmp_path / "out/simulated").mkdir(parents=True)
    (tmp_path / "out/simulated/human.csv").write_text("mine")
    done = run(tmp_path, "demo", "--out", "out")
    assert done.returncode == 2 and "human.csv" in done.stderr and "--force" in done.stderr
    assert contents(tmp_path / "out") == {"simulated/human.csv": b"mine"}

    (questions := tmp_path / "questions.jsonl").write_text("mine")
    with pytest.warns(judgekit.InputWarning, match=r"questions\.jsonl.*--force"):
        judgekit.Study.init(tmp_path, template="laptop")
    assert questions.read_text() == "mine"
    judgekit.Study.init(tmp_path, template="laptop", force=True)
    assert questions.read_text() != "mine"
