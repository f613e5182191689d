"""Tables that could be meant in two ways get a question, on every path that reads them."""

import warnings

import numpy as np
import pandas as pd
import pytest

import judgekit
from judgekit.io import read_inputs
from judgekit.io import texts as io_texts
from judgekit.io.one_table import Raters
from tests.helpers import assert_same, run

pytestmark = pytest.mark.filterwarnings("ignore::judgekit.InputWarning")

JUDGE_PATHS = ["one file", "long", "wide", "study"]


def outputs_of(n):
    return pd.DataFrame({"id": [f"o{at:04d}" for at in range(n)], "method": "full_kv", "length": 5})


def saved(folder, name, table):
    table.to_csv(folder / name, index=False)
    return folder / name


def read(outputs, verdicts=None, human=None, raters=None, labels=None, cuts=None, invert=()):
    tables = {"outputs": outputs, "verdicts": verdicts, "human": human}
    options = {"labels": labels or {}, "cuts": cuts, "invert": invert, "raters": raters}
    return read_inputs(tables, methods={}, columns={}, **options)


def study_with(folder, outputs):
    study = judgekit.Study.init(folder / f"study{len(list(folder.iterdir()))}")
    study.import_outputs(outputs)
    return study


def verdicts_by(path, folder, cells, **options):
    """The labels that a judge named GPT gives with these cells."""
    outputs = outputs_of(len(cells))
    wide = outputs[["id"]].assign(GPT=cells)
    long = saved(folder, "long.csv", outputs[["id"]].assign(judge="GPT", label=cells))
    if path == "study":
        study = study_with(folder, outputs)
        study.import_verdicts(long, **options)
        export = study.export(study.folder / "export").parent
        return pd.read_csv(export / "verdicts.csv").label.fillna(-1).tolist()
    if path == "one file":
        inputs = read(saved(folder, "one.csv", wide), raters=Raters(["gpt"], ()), **options)
    else:
        inputs = read(outputs, long if path == "long" else saved(folder, "w.csv", wide), **options)
    return inputs.verdicts.label.fillna(-1).tolist()


def labels_by(path, folder, cells, **options):
    outputs = outputs_of(len(cells))
    long = saved(folder, "long.csv", outputs[["id"]].assign(annotator="anna", label=cells))
    if path == "study":
        study = study_with(folder, outputs)
        study.import_human(long, **options)
        return study.label_history().label.fillna(-1).tolist()
    if path == "one file":
        file = saved(folder, "one.csv", outputs.assign(gpt="valid", gold=cells))
        inputs = read(file, raters=Raters(["gpt"], ["gold"]), **options)
    else:
        inputs = read(outputs, human=long, **options)
    return inputs.human.label.fillna(-1).tolist()


@pytest.mark.parametrize("path", ["one file", "long", "study"])
@pytest.mark.parametrize(
    ("cells", "labels", "word", "meaning", "expected"),
    [
        ("none none minor major", {"minor": 0, "major": 0}, "none", 1, [1, 1, 0, 0]),
        ("None minor major", {"minor": 1, "major": 0}, "none", 1, [1, 1, 0]),
        ("no minor major", {"minor": 0, "major": 0}, "no", 1, [1, 0, 0]),
        ("+ + - -", {"+": 1}, "-", 0, [1, 1, 0, 0]),
        ("+ - --", {"+": 1, "--": 0}, "-", 0, [1, 0, 0]),
        ("x - x", {"x": 0}, "-", 1, [0, 1, 0]),
        ("1 - 1", {}, "-", None, [1, -1, 1]),
        ("1 1 2 5", {"2": 0, "5": 1}, "1", 0, [0, 0, 0, 1]),
        ("1.0 2.0 3.0", {2: 0, 3: 1}, "1", 0, [0, 0, 1]),
        ("-1 0 1", {"-1": 0}, "0", None, [0, -1, 1]),
        ("yes no", {"yes": 0}, "no", 1, [0, 1]),
        ("yes no pass", {}, "pass", None, [1, 0, -1]),
    ],
)
def test_a_word_of_ours_among_the_users(tmp_path, path, cells, labels, word, meaning, expected):
    for reading in (labels_by, verdicts_by):
        with pytest.raises(judgekit.InputError, match=rf"row \d: .* --label {word}=valid"):
            reading(path, tmp_path, cells.split(), labels=labels)
        assert reading(path, tmp_path, cells.split(), labels=labels | {word: meaning}) == expected


@pytest.mark.parametrize(
    ("cells", "labels", "expected"),
    [
        ("1 0 - none NA", {}, [1, 0, -1, -1, -1]),
        ("good bad - N/A", {"good": 1, "bad": 0}, [1, 0, -1, -1]),
        ("1 0 9", {"9": None}, [1, 0, -1]),
        ("1 0 0.5", {"0.5": 0}, [1, 0, 0]),
        ("1 -1", {"-1": 0}, [1, 0]),
        ("yes no partly", {"partly": 0}, [1, 0, 0]),
        ("PASS FAIL Passed failed", {}, [1, 0, 1, 0]),
    ],
)
def test_plain_vocabularies_need_no_question(tmp_path, cells, labels, expected):
    assert verdicts_by("long", tmp_path, cells.split(), labels=labels) == expected


def test_a_judge_of_ones_and_zeros_beside_graded_labels():
    table = pd.DataFrame({"gpt": [1, 0, 1], "gold": [1, 2, 5]})
    options = {"raters": Raters(["gpt"], ["gold"]), "labels": {1: 0, 2: 0, 5: 1}}
    with pytest.raises(judgekit.InputError, match="--cut JUDGE=1"):
        read(table, **options)
    inputs = read(table, **options, cuts={"gpt": 1})
    assert (inputs.verdicts.label.tolist(), inputs.human.label.tolist()) == ([1, 0, 1], [0, 0, 1])


@pytest.mark.parametrize("path", JUDGE_PATHS)
def test_percents_and_cuts(tmp_path, path):
    def cut(cells, least, **options):
        return verdicts_by(path, tmp_path, cells.split(), cuts={"gpt": least}, **options)

    assert cut("10% 57% 95%", 57) == cut("10% 57% 95%", 0.57) == cut("0 57 95%", 57) == [0, 1, 1]
    assert cut("4.5 2 5", 4, invert=["gpt"]) == [0, 1, 0]
    for cells, least in (("0.1 0.95", 50), ("10 95", 0.5), ("10% 0.9", 50), ("10% 90", 0.5)):
        with pytest.raises(judgekit.InputError, match=r"(?=.*0 to 100)(?=.*0 to 1\b)"):
            cut(cells, least)
    with pytest.raises(judgekit.InputError, match="--cut GPT=50"):
        verdicts_by(path, tmp_path, ["10%", "90%"])


def test_labels_beside_scores_on_another_scale(tmp_path, monkeypatch):
    outputs = outputs_of(4)
    table = outputs[["id"]].assign(judge="ls", label=[0, 0, 1, 1], score=[1, 1, 5, 4])
    file = saved(tmp_path, "v.csv", table)
    verdicts = read(outputs, file).verdicts
    assert verdicts.label.tolist() == [0, 0, 1, 1] and verdicts.score.isna().all()
    assert read(outputs, file, cuts={"ls": 5}).verdicts.label.tolist() == [0, 0, 1, 0]
    monkeypatch.setattr("judgekit.io.table.CHUNK_ROWS", 2)
    study = study_with(tmp_path, outputs)
    study.import_verdicts(file)
    stored = pd.read_csv(study.export(tmp_path / "export").parent / "verdicts.csv")
    assert stored.label.tolist() == [0, 0, 1, 1] and stored.score.isna().all()


def test_a_sample_takes_the_same_options():
    outputs = outputs_of(40)
    wide = outputs[["id"]].assign(Pct=["10%", "95%"] * 20, needs_review=0)
    options = {"n": 20, "baseline": "full_kv"}
    drawn = judgekit.sample(outputs, wide, judge_columns=["pct"], cuts={"pct": 50}, **options)
    plain = outputs[["id"]].assign(Pct=[0, 1] * 20)
    assert drawn.equals(judgekit.sample(outputs, plain, **options))
    with pytest.raises(judgekit.InputError, match="--label -=valid"):
        judgekit.sample(outputs, plain.assign(Pct=["+", "-"] * 20), labels={"+": 1}, **options)


def annotators(n, count=2, seed=0):
    rng = np.random.default_rng(seed)
    truth = rng.random(n) < 0.7
    own = {name: truth ^ (rng.random(n) < 0.1) for name in ("anna", "ben", "cy")[:count]}
    return outputs_of(n)[["id"]].assign(**own), rng


@pytest.mark.parametrize(
    ("n", "stray"),
    [
        (6, lambda table, rng: {"needs_review": 0, "confident": 0, "anna": 1, "ben": 1}),
        (6, lambda table, rng: {"x": 0, "y": 0, "anna": 1, "ben": 1}),
        (3, lambda table, rng: {"isLong": 1}),
        (20, lambda table, rng: {"error": ~table.anna}),
        (200, lambda table, rng: {"english": 1}),
        (200, lambda table, rng: {"batch": rng.integers(2, size=200)}),
    ],
)
def test_a_stray_column_is_not_counted_unasked(tmp_path, n, stray):
    table, rng = annotators(n)
    file = saved(tmp_path, "labels.csv", table.assign(**stray(table, rng)))
    study = study_with(tmp_path, outputs_of(n))
    verdicts = outputs_of(n)[["id"]].assign(judge="j", label=1)
    with pytest.raises(judgekit.InputError, match="--human-column anna"):
        study.import_human(file)
    with pytest.raises(judgekit.InputError, match="--human-column anna"):
        judgekit.audit(outputs_of(n), verdicts, file)
    assert study.import_human(file, human_columns=["Anna", "ben"]).added == 2 * n
    human = read(outputs_of(n), verdicts, file, Raters((), ["anna", "ben"])).human
    assert set(human.annotator) == set(study.label_history().annotator) == {"anna", "ben"}


@pytest.mark.parametrize("n", [3, 10, 100, 1000])
def test_ordinary_annotators_are_taken_and_named(n, capsys):
    for seed in range(10):
        table, _ = annotators(n, 2 + seed % 2, seed)
        assert len(read(outputs_of(n), human=table).human) == n * (table.shape[1] - 1)
    assert "taking 'anna', 'ben' for annotators" in capsys.readouterr().err


def test_the_commands_name_the_raters(tmp_path):
    table = annotators(12)[0].assign(flag=0, label="text", gpt=1)
    saved(tmp_path, "all.csv", table)
    judgekit.Study.init(tmp_path).import_outputs(outputs_of(12))
    for kind, flag in (("verdicts", "--judge-column=gpt"), ("human", "--human-column=anna")):
        assert "12 added" in run(tmp_path, "import", kind, "all.csv", flag).stdout
    with pytest.raises(judgekit.InputError, match=r"no columns are named 'ana'.*mean 'anna'"):
        judgekit.Study(tmp_path).import_human(table, human_columns=["ana"])
    named = {"judge_columns": ["gpt"], "human_columns": ["anna"]}
    assert judgekit.audit(outputs_of(12), table, table, **named).about["judges"] == ["gpt"]


def test_systems_in_a_model_column(tmp_path):
    table = pd.DataFrame({"id": [1, 1, 2, 2], "Model": list("abab"), "length": 5, "gpt": 1})
    with pytest.raises(judgekit.InputError, match="--column method=Model"):
        judgekit.audit(table, judge_columns=["gpt"], baseline="a")
    result = judgekit.audit(table, judge_columns=["gpt"], baseline="a", columns={"method": "Model"})
    assert set(result.rates.method) >= {"a", "b"}
    table = table.assign(id=range(4))
    study = judgekit.Study.init(tmp_path, baseline="a")
    for outputs in (table, table.assign(method="m")):
        with pytest.raises(judgekit.InputError, match="--column method=Model"):
            judgekit.sample(outputs, n=2, baseline="a")
    assert "--column method=model" in study.import_outputs(table, method="m").understood[-1]


def test_long_references_do_not_grade_methods_away(tmp_path):
    reference = "Yes, you can visit the law library, which has guides for those who want to argue."
    outputs = pd.DataFrame({"method": ["full_kv", "small"] * 10, "question_id": np.arange(20) // 2})
    outputs = outputs.assign(reference_answer=reference, output=[reference, "You may go."] * 10)
    study = judgekit.Study.init(tmp_path)
    assert "not used for grading" in study.import_outputs(outputs).understood[1]
    with warnings.catch_warnings(action="error"):
        assert set(study.sample(12).id.str.split("/").str[0]) == {"full_kv", "small"}

    study = judgekit.Study.init(tmp_path / "graded")
    said = "No output of 'small' is graded right"
    assert said in study.import_outputs(outputs, grader="contains").understood[-1]
    assert said in " ".join(study.status()["notes"])
    with pytest.warns(judgekit.InputWarning, match=said):
        study.sample(4)


@pytest.mark.parametrize("ids", ["own", "of questions", "none"])
@pytest.mark.parametrize("labels_apart", [False, True])
def test_one_large_file_keeps_only_its_labelled_texts(tmp_path, monkeypatch, ids, labels_apart):
    rng, n = np.random.default_rng(0), 120
    table = pd.DataFrame({"method": ["a", "b"] * (n // 2), "gpt": rng.integers(2, size=n)})
    table["output"] = ["A text that goes on. " * 10 + "so " * at for at in rng.permutation(n)]
    table["gold"] = np.where(table.index % 3, "NA", rng.choice(["1", "0"], n))
    names = [f"{at + 1:03d}" for at in table.index]
    if ids == "own":
        table["id"] = names
    elif ids == "of questions":
        table["id"] = table.index // 2
        names = table.method + "/" + table.id.astype(str)
    human = pd.DataFrame({"id": names, "gold": table.gold})[::3] if labels_apart else None
    monkeypatch.setattr("judgekit.io.table.CHUNK_ROWS", 50)
    monkeypatch.setattr(io_texts, "WHOLE_UP_TO_BYTES", 10_000)
    file = saved(tmp_path, "one.csv", table)
    inputs = read(file, human=human, raters=Raters(["gpt"], ["gold"]))
    is_whole = inputs.outputs.output.isin(table.output)
    assert set(np.flatnonzero(is_whole)) == set(inputs.human.dropna().row) and is_whole.sum() == 40
    if ids == "none" and not labels_apart:
        options = {"judge_columns": ["gpt"], "human_columns": ["gold"], "baseline": "a"}
        results = (judgekit.audit(source, **options) for source in (file, table))
        assert_same(*results, but=["matched_examples"])
