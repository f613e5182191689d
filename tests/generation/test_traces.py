import pandas as pd
import pytest

from judgekit import InputError, InputWarning
from tests.generation.studies import outputs_of, query


def test_imported_traces_are_replayed_and_the_rest_written(configured, calls):
    study = configured(task={"limit": 3}, seeds=[0, 1])
    table = pd.DataFrame(
        {
            "question_id": ["q0", "q1", ""],
            "question": ["", "", "1  2 8"],
            "seed": ["", "0", "1"],
            "trace": ["<think>\n1 2 3\n</think>\n\nSo 4.", "5 6", "<think>7 8 9 10"],
        }
    )
    assert study.import_traces(table) == (3, 0, 0, 2)
    assert study.import_traces(table) == (0, 0, 3, 2)
    study.generate()
    assert [name for name, _ in calls].count("traces") == 2
    traces = outputs_of(study).groupby(["question_id", "seed"]).trace_text.first()
    assert traces[:4].tolist() == ["1 2 3", "1 2 3", "5 6", "7 8 9 10"]
    stored = query(study, "SELECT length, stop_reason FROM traces WHERE is_imported ORDER BY 1")
    assert stored.to_numpy().tolist() == [[2, "stop"], [3, "stop"], [4, "length"]]


def test_a_new_trace_replaces_nothing_unasked(configured):
    study = configured(task={"limit": 1})
    study.import_traces(pd.DataFrame({"id": ["q0"], "trace": "1 2"}))
    study.generate()
    other = pd.DataFrame({"id": ["q0"], "trace": "3 4"})
    with pytest.raises(InputError, match="--replace"):
        study.import_traces(other)
    assert study.import_traces(other, replace=True).changed == 1
    with pytest.raises(InputError, match="trace of question 'q0'"):
        study.generate()
    study.generate(replace=True)
    assert set(outputs_of(study).trace_text) == {"3 4"}

    configured(questions=[{"id": "q0", "question": "9 9"}])
    with pytest.raises(InputError, match="another text of that question"):
        study.generate(replace=True)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"id": "q9"}, "'q9' is not a question of 'sums'"),
        ({"question": "4 4 4"}, "question 'q1' is '1 2 8', and not '4 4 4'"),
        ({"id": "q0"}, "another trace at .*row 2"),
        ({"seed": "5"}, "seed '5' is not among"),
        ({"task": "other"}, "its task is 'other'"),
        ({"trace": ""}, "trace is blank"),
        ({"trace": "#NAME?"}, "and not text"),
        ({"cut_off": "maybe"}, "true or false"),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_imported(configured, tmp_path, row, message):
    study, path = configured(), tmp_path / "traces.csv"
    rows = [{"id": "q0", "trace": "1"}, {"id": "q1", "trace": "2"} | row]
    pd.DataFrame(rows).to_csv(path, index=False)
    with pytest.raises(InputError, match=f"traces.csv, row 3: .*{message}"):
        study.import_traces(path)
    assert query(study, "SELECT * FROM imported_traces").empty


def test_a_dropped_method_cannot_stay_on_an_old_trace(configured):
    methods, task = ["full_kv", "no_think", "knorm@4", "knorm@4+e2e"], {"limit": 2}
    configured(methods=methods, task=task, perturb=["end"]).generate()
    study = configured(methods=["full_kv"], task=task)
    assert study.generate().outputs == 0
    study.import_traces(pd.DataFrame({"id": ["q0"], "trace": "1 2"}))
    study.generate(replace=True)
    kept = outputs_of(study).groupby("question_id").method.agg(set)
    assert kept.to_dict() == {"q0": {*methods} - {"knorm@4"}, "q1": {*methods}}
    assert query(study, "SELECT * FROM perturbed").question_id.tolist() == ["q1", "q1"]


def test_a_shuffled_question_must_be_given_as_it_was_posed(configured):
    wrong = {f"Incorrect Answer {n}": str(n) for n in (1, 2, 3)}
    row = {"Record ID": "r", "Question": "Which?", "Correct Answer": "4", **wrong}
    study = configured(questions=[row], task={"format": "gpqa"}, seeds=[0, 1])
    study.generate()
    posed = outputs_of(study).groupby("seed").question.first()
    assert posed["0"] != posed["1"]

    def imported(**given):
        return study.import_traces(pd.DataFrame([{"trace": "1 2", **given}]))

    for given in ({"id": "r"}, {"id": "r", "question": "Which?"}, {"question": "Which?"}):
        with pytest.raises(InputError, match=r'shuffled by seed.*format = "table"'):
            imported(seed=0, **given)
    with pytest.raises(InputError, match="shuffled by seed"):
        imported(id="r", seed=1, question=posed["0"])
    assert imported(id="r", seed=1, question=posed["1"]) == (1, 0, 0, 1)
    assert imported(question=posed["1"]) == (0, 0, 1, 1)


def test_all_that_is_inside_the_tags_is_kept(configured):
    study = configured()
    texts = [
        "<think>1 <think> 2</think>3",
        "<thinking>4</thinking>5",
        "<think>\n<think>6",
        "7" * 32_767,
    ]
    with pytest.warns(InputWarning, match="Excel's limit"):
        study.import_traces(pd.DataFrame({"id": ["q0", "q1", "q2", "q3"], "trace": texts}))
    stored = query(study, "SELECT text, cut_off FROM imported_traces ORDER BY question_id")
    assert stored[:3].to_numpy().tolist() == [["1 <think> 2", 0], ["4", 0], ["6", 1]]
