"""Files as other tools write them. Their content is made up."""

import json

import pandas as pd
import pytest

import judgekit
from tests.io.test_promptfoo_and_ragas import part, promptfoo, result
from tests.study.test_importing import exported, refused


def lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def test_rows_without_ids_pair_by_question_in_any_order(empty, tmp_path):
    rows = [{"question": f"Sum {n}?", "output": f"{n}", "reference_answer": "1"} for n in range(3)]
    done = empty.import_outputs(lines(tmp_path / "a.jsonl", rows), method="full_kv")
    assert "3 rows of 1 method" in done.understood[0] and "33.3% right" in done.understood[1]
    turned = lines(tmp_path / "b.jsonl", rows[::-1])
    assert empty.import_outputs(turned, method="full_kv").unchanged == 3
    assert empty.import_outputs(turned, method="small").added == 3
    ids = exported(empty, "outputs").set_index(["method", "question"]).id.str.split("/").str[1]
    assert ids["small"].to_dict() == ids["full_kv"].to_dict()


@pytest.mark.parametrize("suffix", ["jsonl", "parquet"])
def test_an_object_is_no_text_and_the_error_gives_its_path(empty, tmp_path, suffix):
    rows = [{"id": "a", "reply": {"role": "assistant", "parts": [{"text": "Four."}]}}]
    file = lines(tmp_path / f"a.{suffix}", rows)
    if suffix == "parquet":
        pd.DataFrame(rows).to_parquet(file)
    assert "probably do: --column output=reply" in refused(
        empty, "import_outputs", file, method="m"
    )
    message = refused(empty, "import_outputs", file, method="m", columns={"output": "reply"})
    assert "--column output=reply.parts.0.text" in message
    empty.import_outputs(file, method="m", columns={"output": "reply.parts.0.text"})
    assert exported(empty, "outputs").output.tolist() == ["Four."]


def test_an_audit_refuses_objects_too():
    outputs = pd.DataFrame({"id": ["a"], "method": "m", "output": [{"text": "Four."}]})
    with pytest.raises(judgekit.InputError, match=r"output=output\.text"):
        judgekit.audit(outputs, pd.DataFrame({"id": ["a"], "judge": "j", "label": 1}), baseline="m")


def test_longbench(empty, tmp_path):
    rows = [
        {"pred": " It was Bergen\nQuestion: Oslo?", "answers": [city], "length": 9100}
        for city in ("Bergen", "Oslo")
    ]
    empty.import_outputs(lines(tmp_path / "triviaqa.jsonl", rows), method="full_kv")
    empty.import_outputs(lines(tmp_path / "triviaqa.jsonl", rows[::-1]), method="small")
    outputs = exported(empty, "outputs")
    assert outputs.length.isna().all() and outputs.question_id.nunique() == 2
    assert outputs.answer_correct.tolist() == [1, 0, 0, 1]


def test_batches(empty, tmp_path):
    choice = {"message": {"content": "It is 4."}, "finish_reason": "stop"}
    openai = [
        {"custom_id": "q1", "response": {"status_code": 200, "body": {"choices": [choice]}}},
        {"custom_id": "q2", "response": None, "error": {"code": "batch_expired"}},
    ]
    blocks = [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": "Four."}]
    claude = [{"custom_id": "q1", "result": {"type": "succeeded", "message": {"content": blocks}}}]
    with pytest.warns(judgekit.InputWarning, match="1 requests failed, the first at line 2"):
        empty.import_outputs(lines(tmp_path / "a.jsonl", openai), method="a")
    empty.import_outputs(lines(tmp_path / "b.jsonl", claude), method="b")
    outputs = exported(empty, "outputs")
    assert outputs.id.tolist() == ["q1", "b/q1"] and set(outputs.question_id) == {"q1"}
    assert outputs.output[0] == "It is 4." and outputs.output[1].startswith("<think>")


def test_inspect_as_json(empty, tmp_path):
    sample = {"id": 1, "epoch": 1, "input": "2+2?", "target": "4", "messages": []}
    sample["output"] = {"choices": [{"message": {"content": "4"}, "stop_reason": "stop"}]}
    log = {"version": 2, "status": "success", "eval": {"task": "sums", "model": "mock/m"}}
    log["samples"] = [sample | {"scores": {"match": {"value": "C"}}}]
    (tmp_path / "log.json").write_text(json.dumps(log, indent=2))
    empty.import_outputs(tmp_path / "log.json", method="m")
    assert exported(empty, "verdicts")[["judge", "label"]].values.tolist() == [["match", 1]]


def test_ragas(empty, tmp_path):
    table = {"user_input": ["Who?", "When?"], "response": ["Ann does.", "On Monday."]}
    table |= {"retrieved_contexts": [["Ann runs it."], ["| a | b | c | d | e |\n|-|-|-|-|-|"]]}
    pd.DataFrame(table | {"faithfulness": [1.0, 0.5]}).to_csv(tmp_path / "r.csv", index=False)
    empty.import_outputs(tmp_path / "r.csv", method="m", cuts={"faithfulness": 1})
    assert exported(empty, "outputs").context[0] == "Ann runs it."
    assert exported(empty, "verdicts")[["label", "score"]].values.tolist() == [[1, 1], [0, 0.5]]


def test_promptfoo(empty, tmp_path):
    def row_of(provider, **fields):
        parts = [{"assertion": {"type": "llm-rubric"}, "pass": False, **fields}]
        row = {"provider": {"id": provider}, "vars": {"question": "Why?"}, "testIdx": 0}
        return row | {"response": {"output": "So."}, "gradingResult": {"componentResults": parts}}

    results = [row_of("a", reason="Thin."), row_of("b", reason="API error: 500")]
    (tmp_path / "p.json").write_text(json.dumps({"evalId": "e", "results": {"results": results}}))
    empty.import_outputs(tmp_path / "p.json")
    assert exported(empty, "outputs").method.tolist() == ["a", "b"]
    assert exported(empty, "verdicts").label.fillna(-1).tolist() == [0, -1]


def test_a_cut_is_on_the_scale_of_a_metric_where_lower_is_better(empty, tmp_path):
    table = {"user_input": ["Who?", "When?", "Why?"], "response": "Ann does."}
    path = tmp_path / "r.csv"
    pd.DataFrame(table | {"noise_sensitivity": [0, 0.25, 0.5]}).to_csv(path, index=False)
    with pytest.warns(judgekit.InputWarning, match="lowest score that is invalid"):
        empty.import_outputs(path, method="m")
    assert exported(empty, "verdicts").score.tolist() == [1, 0.75, 0.5]
    empty.import_outputs(path, method="m", cuts={"noise_sensitivity": 0.5})
    verdicts = exported(empty, "verdicts")
    assert verdicts[["label", "score"]].values.tolist() == [[1, 0], [1, 0.25], [0, 0.5]]


def test_a_workbooks_carriage_returns_are_decoded_before_grading(empty, tmp_path):
    texts = ["6 times 4_x000D_\nAnswer: 24_x000D_\nDone", "tile_x1024_y0512_x005F_x000D_"]
    table = {"id": ["a", "b"], "method": "m", "reference_answer": "24", "output": texts}
    pd.DataFrame(table).to_excel(tmp_path / "o.xlsx", index=False)
    empty.import_outputs(tmp_path / "o.xlsx")
    outputs = exported(empty, "outputs")
    assert outputs.output.tolist() == ["6 times 4\r\nAnswer: 24\r\nDone", "tile_x1024_y0512_x000D_"]
    assert outputs.answer_correct.tolist() == [1, 0]


def test_ratings_in_promptfoo_are_human_labels(empty, tmp_path):
    unrated = result(parts=[part()], vars={"question": "When?"})
    empty.import_outputs(promptfoo(tmp_path, result(parts=[part()]), unrated))
    rated = result(parts=[part(), part(False, "human", comment="Wrong city.")])
    for _ in range(2):
        done = empty.import_outputs(promptfoo(tmp_path, rated, unrated))
        assert (done.unchanged, done.verdicts_from_log) == (2, 0)
        assert done.understood[-1].endswith("kept as labels: 1.")
    assert set(exported(empty, "verdicts").judge) == {"llm-rubric"}
    assert exported(empty, "human")[["id", "label", "kind", "note"]].values.tolist() == [
        [exported(empty, "outputs").id[0], 0, "human", "Wrong city."]
    ]
