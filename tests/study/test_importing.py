"""An import is all or nothing, can be repeated, and loses nothing."""

import json

import pandas as pd
import pytest
from tokenizers import Tokenizer, models, pre_tokenizers

import judgekit
from judgekit.io import table
from tests.helpers import SHARED, needs_shared

TWO = pd.DataFrame({"id": ["007", "b"], "method": ["full_kv", "x"], "output": ["one two", "three"]})
VERDICT = pd.DataFrame({"id": ["007"], "judge": "j", "label": 1})
LABEL = pd.DataFrame({"id": ["007"], "annotator": "a", "label": 1})


def stored(study):
    return (study.folder / "study.sqlite").read_bytes()


def exported(study, name):
    return pd.read_parquet(study.export(study.folder / "export").with_name(f"{name}.parquet"))


def refused(study, action, *arguments, **options):
    before = stored(study)
    with pytest.raises(judgekit.InputError) as caught:
        getattr(study, action)(*arguments, **options)
    assert stored(study) == before
    return str(caught.value)


def test_repeating_an_import_changes_no_byte(study, data):
    study.import_human(data.human)
    before = stored(study)
    for action, rows in zip(("outputs", "verdicts", "human"), data, strict=False):
        done = getattr(study, f"import_{action}")(rows.sample(frac=1, random_state=0))
        assert (done.added, done.changed, done.unchanged) == (0, 0, len(rows))
    assert stored(study) == before


@pytest.mark.parametrize("ending", ["csv", "jsonl", "parquet"])
def test_a_fault_in_a_late_chunk_imports_nothing(empty, data, tmp_path, monkeypatch, ending):
    monkeypatch.setattr(table, "CHUNK_ROWS", 100)
    monkeypatch.setattr("judgekit.io.parquet.CHUNK_ROWS", 100)
    path = tmp_path / f"outputs.{ending}"
    write = {
        "csv": lambda rows: rows.to_csv(path, index=False),
        "jsonl": lambda rows: rows.to_json(path, orient="records", lines=True),
        "parquet": lambda rows: rows.to_parquet(path, index=False),
    }[ending]
    write(pd.concat([data.outputs, data.outputs[:1].assign(task="other")]))
    last, first = {"csv": ("row 722", "row 2"), "jsonl": ("line 721", "line 1")}.get(
        ending, ("row 721", "row 1")
    )
    message = refused(empty, "import_outputs", path)
    assert (
        f"{path}, {last}: id 'simulated-0' is also at {first}, where its task is 'task1'" in message
    )
    write(pd.concat([data.outputs, data.outputs[:1]]))
    assert empty.import_outputs(path).added == 720


def test_a_changed_text_never_keeps_its_verdicts_and_labels(empty):
    empty.import_outputs(TWO)
    empty.import_verdicts(VERDICT)
    empty.import_human(LABEL)
    rewritten = TWO.assign(output=["one 2", "three"])
    assert "its output is 'one two' and not 'one 2'" in refused(empty, "import_outputs", rewritten)
    done = empty.import_outputs(rewritten, replace=True)
    assert (done.changed, done.unchanged, done.outdated) == (1, 1, 2)
    status = empty.status()
    assert status["judges"] == status["annotators"] == [] and len(status["notes"]) == 2

    assert "an earlier text" in refused(empty, "import_verdicts", VERDICT)
    assert "an earlier text" in refused(empty, "import_human", LABEL)
    empty.import_outputs(TWO, replace=True)
    assert len(exported(empty, "verdicts")) == len(exported(empty, "human")) == 1


def test_without_text_a_changed_length_is_a_changed_text(empty):
    lengths = TWO.drop(columns="output").assign(length=5)
    empty.import_outputs(lengths)
    empty.import_verdicts(VERDICT)
    assert empty.import_outputs(lengths.assign(question_id="q"), replace=True).outdated == 0
    assert empty.import_outputs(lengths.assign(length=6), replace=True).outdated == 1


def test_labels_keep_their_history(empty):
    empty.import_outputs(TWO)
    empty.import_human(LABEL)
    assert empty.import_human(LABEL.assign(label=0)).changed == 1
    history = empty.label_history()
    assert history[["label", "current"]].to_numpy().tolist() == [[1, False], [0, True]]
    assert exported(empty, "human").label.tolist() == [0]


def test_a_verdict_is_filled_in_freely_and_overwritten_only_on_request(empty):
    empty.import_outputs(TWO)
    empty.import_verdicts(VERDICT.assign(label=None))
    assert empty.import_verdicts(VERDICT).changed == 1
    assert "its label is '1' and not '0'" in refused(
        empty, "import_verdicts", VERDICT.assign(label=0)
    )
    assert empty.import_verdicts(VERDICT, invert=["j"], replace=True).changed == 1
    assert exported(empty, "verdicts").label.tolist() == [0]


@pytest.mark.parametrize(
    ("action", "rows", "expected"),
    [
        ("import_verdicts", VERDICT.assign(id="7"), "row 0: id '7', judge 'j' is not among"),
        ("import_human", LABEL.assign(label="fine"), "label 'fine' is not a known label"),
        (
            "import_outputs",
            TWO.assign(id=["c", "d"], task="t"),
            "outputs with a task and outputs without",
        ),
        ("import_outputs", TWO.assign(id=["c", "d"], length=3), "mix lengths in tokens"),
        ("import_outputs", TWO[:0], "has no rows"),
        (
            "import_human",
            pd.DataFrame({"id": ["b"], "rater": "x", "grade": 1}),
            "'rater' was read as one",
        ),
    ],
)
def test_refusals(empty, action, rows, expected):
    empty.import_outputs(TWO)
    assert expected in refused(empty, action, rows)


def test_wide_form_equals_long_form(empty, data, tmp_path):
    empty.import_outputs(data.outputs)
    long = data.verdicts.dropna(subset="label")[["id", "judge", "label"]]
    wide = long.pivot(index="id", columns="judge", values="label").reset_index()
    wide.assign(method="ignored", Remarks="so is this").to_csv(tmp_path / "wide.csv")
    assert empty.import_verdicts(tmp_path / "wide.csv").added == len(long)
    assert empty.import_verdicts(long).unchanged == len(long)
    assert empty.import_human(wide.assign(kind="model")).added == len(long)
    assert {row["kind"] for row in empty.status()["annotators"]} == {"model"}
    direct = [judgekit.audit(data.outputs, rows, baseline="full_kv").rates for rows in (wide, long)]
    pd.testing.assert_frame_equal(*direct)


def test_answers_are_graded_where_they_have_a_reference_and_no_grade(empty):
    rows = pd.DataFrame({"id": range(5), "reference_answer": ["4", "4", "4", "4", None]})
    rows["output"] = [r"\boxed{4}", r"\boxed{5}", "", r"\boxed{5}", "4"]
    empty.import_outputs(rows.assign(answer_correct=[None, None, None, 1, None]), method="full_kv")
    found = exported(empty, "outputs")
    assert found.answer_correct.tolist() == [1, 0, 0, 1, pd.NA]
    assert found.answer_outcome.fillna("").tolist() == ["right", "wrong", "no answer", "", ""]
    assert empty.status()["methods"][0]["no_answer"] == 1
    assert "Did you mean 'math'?" in refused(empty, "import_outputs", rows, grader="maths")


def test_lengths_come_from_the_tokenizer_in_the_config(empty):
    tokenizer = Tokenizer(models.WordLevel({"?": 0}, unk_token="?"))
    tokenizer.pre_tokenizer = pre_tokenizers.Split("e", "isolated")
    tokenizer.enable_truncation(2)
    tokenizer.save(str(empty.folder / "pieces.json"))
    (empty.folder / "study.toml").write_text(
        'baseline = "full_kv"\n[import]\ntokenizer = "pieces.json"'
    )
    empty.import_outputs(TWO.assign(length=99))
    assert exported(empty, "outputs").length.tolist() == [3, 3]
    manifest = json.loads((empty.folder / "export/manifest.json").read_text())
    assert (manifest["imports"][0]["tokenizer"], manifest["length_unit"]) == (
        "pieces.json",
        "tokens",
    )
    assert "Cannot load the tokenizer" in refused(
        empty, "import_outputs", TWO, tokenizer=str(empty.folder)
    )


@needs_shared
@pytest.mark.parametrize(
    "name",
    [
        "inspect_log_read_sample.eval",
        "inspect_mmlu.eval",
        "kvpress_predictions.csv",
        "lm_eval_samples_math_perturbed.jsonl",
    ],
)
def test_real_logs_pair_across_methods(empty, name):
    path = SHARED / "logs" / name
    assert "Pass --method" in refused(empty, "import_outputs", path)
    first, second = (empty.import_outputs(path, method=method) for method in ("full_kv", "x"))
    assert first.added == second.added > 0
    assert bool(first.verdicts_from_log) == name.endswith(".eval")
    assert empty.import_outputs(path, method="x").unchanged == first.added
    assert (exported(empty, "outputs").groupby("question_id").method.nunique() == 2).all()


def test_ruler_lists_are_alternatives_only_in_its_qa_tasks(empty, tmp_path):
    rows = [
        f"{task},Which?,['ant' 'bee'],{said},9"
        for task, said in (("qa_1", "ant"), ("cwe", "ant"), ("vt", "bee ant"))
    ]
    path = tmp_path / "predictions.csv"
    path.write_text("\n".join(["task,question,answer,predicted_answer,max_new_tokens", *rows]))
    empty.import_outputs(path, method="full_kv")
    assert exported(empty, "outputs").answer_correct.tolist() == [1, 0, 1]


def test_an_empty_output_is_a_text_but_an_absent_one_is_not(empty, tmp_path, monkeypatch):
    monkeypatch.setattr(table, "CHUNK_ROWS", 1)
    (tmp_path / "words.csv").write_text("id,output,reference_answer\na,4,4\nb,,4\n")
    empty.import_outputs(tmp_path / "words.csv", method="full_kv")
    assert exported(empty, "outputs").answer_outcome.tolist() == ["right", "no answer"]
    rows = pd.DataFrame(
        {"id": ["a", "b"], "output": ["4", ""], "length": 7, "reference_answer": "4"}
    )
    empty.import_outputs(rows.set_axis([(1, 2), (3, 4)]), method="full_kv", replace=True)
    assert exported(empty, "outputs").answer_correct.tolist() == [1, pd.NA]
