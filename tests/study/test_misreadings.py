"""Importing a file again in the right encoding replaces what the wrong one stored."""

import pandas as pd
import pytest

import judgekit

pytestmark = pytest.mark.filterwarnings("ignore::judgekit.InputWarning")

READINGS = [
    ("Мария Петрова", "cp1251", "cp1252"),
    ("Ayşe Çağla", "cp1254", "cp1252"),
    ("王小明", "gb18030", "koi8-r"),
    ("voilà Renée", "utf-8", "cp1252"),  # It is misread with a space that does not break.
]


def write(path, encoding, **columns):
    pd.DataFrame(columns).to_csv(path, index=False, encoding=encoding)
    return path


def exported(study):
    folder = study.export(study.folder / "export", force=True).parent
    outputs = pd.read_json(folder / "outputs.jsonl", lines=True)
    return outputs, pd.read_csv(folder / "verdicts.csv")


@pytest.fixture
def two(empty):
    empty.import_outputs(pd.DataFrame({"id": ["a", "b"], "method": "full_kv", "length": 1}))
    return empty


@pytest.mark.parametrize(("name", "right", "wrong"), READINGS)
def test_raters_and_their_notes(two, tmp_path, name, right, wrong):
    rows = {"id": ["a", "b"], "label": [1, 0]}
    human = write(tmp_path / "h.csv", right, **rows, annotator=name, note=f"{name}!")
    verdicts = write(tmp_path / "v.csv", right, **rows, judge=name, explanation=f"{name}?")
    for verb, file in ((two.import_human, human), (two.import_verdicts, verdicts)):
        verb(file, encoding=wrong)
        assert verb(file, encoding=right)[:3] == (0, 2, 0)
        assert verb(file, encoding=right)[:3] == (0, 0, 2)
    history = two.label_history()
    assert history[["annotator", "note"]].values.tolist() == [[name, f"{name}!"]] * 2
    assert exported(two)[1][["judge", "explanation"]].values.tolist() == [[name, f"{name}?"]] * 2


def test_a_study_that_has_both_spellings_and_a_changed_label(two, tmp_path):
    rows = {"id": ["a", "b"], "annotator": "Мария", "judge": "Мария"}
    first = write(tmp_path / "first.csv", "cp1251", **rows, label=[1, 1])
    later = write(tmp_path / "later.csv", "cp1251", **rows, label=[1, 0])
    two.import_human(first, encoding="cp1252")
    two.import_verdicts(first, encoding="cp1252")
    for verb in (two.import_human, two.import_verdicts):
        verb(later, encoding="cp1251")
        verb(later, encoding="cp1251")
    history = two.label_history()
    assert set(history.annotator) == {"Мария"} and history.label.tolist() == [1, 1, 1, 0]
    assert history.current.tolist() == [False, False, True, True]
    assert exported(two)[1].label.tolist() == [1, 0]


def test_a_guess_does_not_overrule_an_earlier_import(two, tmp_path):
    file = write(tmp_path / "h.csv", "utf-8", id=["a"], annotator="Renée", label=1)
    two.import_human(file, encoding="cp1252")
    with pytest.raises(judgekit.InputError, match=r"another encoding.*--encoding"):
        two.import_human(file)
    assert len(two.label_history()) == 1


@pytest.mark.parametrize("has_ids", [True, False])
@pytest.mark.parametrize("was_doubled", [True, False])
def test_outputs_keep_their_draws_and_imported_ratings(empty, tmp_path, has_ids, was_doubled):
    columns = {
        "method": ["full_kv", "сжатие"] * 2,
        "question": ["Сколько?", "Сколько?", "Где?", "Где?"],
        "output": ["да", "нет", "здесь", "plain"],
        "reference_answer": "да",
    }
    ids = {"id": [f"ответ{at}" for at in range(4)]} if has_ids else {}
    file = write(tmp_path / "o.csv", "cp1251", **columns, **ids)
    empty.import_outputs(file, encoding="cp1252", grader="none")
    stored = exported(empty)[0][["id"]]
    empty.import_verdicts(stored.assign(judge="j", label=[1, 0, 1, 0]))
    if was_doubled:
        empty.import_outputs(pd.DataFrame(columns | ids), grader="none")
    else:
        empty.sample(4)
    empty.import_human(stored.assign(annotator="anna", label=1))

    assert empty.import_outputs(file, encoding="cp1251", grader="none").added == 0
    outputs, verdicts = exported(empty)
    assert outputs[["method", "question", "output"]].to_dict("list") == {
        name: columns[name] for name in ("method", "question", "output")
    }
    assert verdicts.id.tolist() == outputs.id.tolist() and verdicts.label.tolist() == [1, 0, 1, 0]
    assert empty.label_history().current.sum() == 4
    assert empty.import_outputs(file, encoding="cp1251", grader="none")[:3] == (0, 0, 4)


def test_the_studys_own_judge_saw_the_garbled_text(empty, tmp_path):
    file = write(tmp_path / "o.csv", "cp1251", id=["a", "b"], method="full_kv", output=["да", "ok"])
    empty.import_outputs(file, encoding="cp1252")
    empty.judge(functions={"own": lambda shown: True})
    assert empty.import_outputs(file, encoding="cp1251")[:4] == (0, 1, 1, 1)
    write(file, "cp1251", id=["a"], method="full_kv", output=["нет"])
    with pytest.raises(judgekit.InputError, match="--replace"):
        empty.import_outputs(file, encoding="cp1251")


def test_ranked_lists(two, tmp_path):
    file = write(
        tmp_path / "r.csv", "cp1251", method=["сжатие"], question_id=1, passage_id="я", rank=1
    )
    two.import_retrieval(file, encoding="cp1252")
    assert two.import_retrieval(file, encoding="cp1251")[:3] == (0, 1, 0)
    stored = pd.read_parquet(two.export(tmp_path / "export").parent / "retrieval.parquet")
    assert stored[["method", "passage_id"]].values.tolist() == [["сжатие", "я"]]
