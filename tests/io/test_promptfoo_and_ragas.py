"""Logs in the shapes that promptfoo 0.121 and ragas 0.1 to 0.4 write. Their content is made up."""

import json
import random

import pandas as pd
import pytest

from judgekit.errors import InputError, InputWarning
from judgekit.io.logs import detect_log, read_log
from tests.io.test_logs import HEADER, doc, sample

NO_TOKENS = {"tokensUsed": {"total": 0, "completion": 0}}
TOKENS = {"tokensUsed": {"total": 35, "completion": 30}}


def records(path):
    return list(read_log(path, detect_log(path)))


def part(passed=True, kind="llm-rubric", **more):
    return {"pass": passed, "score": int(passed), "reason": "r", "assertion": {"type": kind}} | more


def result(output="Oslo", parts=(), response=(), **more):
    return {
        "promptIdx": 0,
        "testIdx": 0,
        "provider": {"id": "openai:small", "label": ""},
        "prompt": {"raw": "Q: Where?", "label": "Q: {{question}}"},
        "vars": {"question": "Where?"},
        "response": {"output": output, **dict(response)},
        "success": True,
        "gradingResult": {"componentResults": list(parts)},
    } | more


def whole(*results):
    return {"evalId": "e", "results": {"version": 3, "results": list(results)}}


def promptfoo(folder, *results):
    path = folder / "results.json"
    path.write_text(json.dumps(whole(*results)))
    return path


@pytest.mark.parametrize("value", [{"city": "Oslo"}, ["é", 1], {}, [], 0, 2.5, False])
def test_an_output_that_is_a_json_value_is_its_text(tmp_path, value):
    (record,) = records(promptfoo(tmp_path, result(value)))
    assert record.output["output"] == json.dumps(value, ensure_ascii=False)


def test_only_failed_requests_are_left_out(tmp_path):
    failed = [result(None), result("", response={"error": "API error: 500"})]
    with pytest.warns(InputWarning, match="2 requests failed, the first at result 2"):
        (record,) = records(promptfoo(tmp_path, result(""), *failed))
    assert record.output["output"] == ""


def test_a_persons_rating_is_a_label_and_no_verdict(tmp_path):
    rating = part(False, "human", comment="Wrong city.")
    named_human = part(assertion={"type": "llm-rubric", "metric": "human"})
    first, second, third = records(
        promptfoo(
            tmp_path,
            result(parts=[part(), rating]),
            result(parts=[named_human]),
            result(gradingResult=part(True, "human")),
        )
    )
    assert [(one["judge"], one["label"]) for one in first.verdicts] == [("llm-rubric", 1)]
    assert [(one["label"], one["note"]) for one in first.labels] == [(0, "Wrong city.")]
    assert [one["judge"] for one in second.verdicts] == ["human (llm-rubric)"] and not second.labels
    assert [one["label"] for one in third.labels] == [1] and not third.verdicts


@pytest.mark.parametrize(
    ("columns", "methods"),
    [
        (["a p", "b p"], ["a", "b"]),
        (["a p", "a p", "b p"], ["a column 1", "a column 2", "b"]),
        (["a p", "a q", "a p"], ["a prompt 1 column 1", "a prompt 2", "a prompt 1 column 3"]),
    ],
)
def test_each_column_is_a_method_and_repeats_are_seeds(tmp_path, columns, methods):
    results = [
        result(provider={"id": provider}, prompt={"label": prompt}, promptIdx=at, testIdx=repeat)
        for repeat in (0, 1)
        for at, (provider, prompt) in enumerate(map(str.split, columns))
    ]
    found = records(promptfoo(tmp_path, *results[::-1]))
    assert sorted((one.output["system"], one.output["seed"]) for one in found) == [
        (method, seed) for method in sorted(methods) for seed in "12"
    ]


@pytest.mark.parametrize(
    ("reason", "more", "label"),
    [
        ("API error text was returned to the user instead of an answer.", {}, 0),
        ("API errors are not handled.", {}, 0),
        ("API error: that is all that it says.", TOKENS, 0),
        ("API error: that is all.", {"metadata": {"renderedGradingPrompt": "[]"}}, 0),
        ("Could not extract JSON, since the output is prose.", {}, 0),
        ("No output was given for the second question.", {}, 0),
        ("Anything at all", {"metadata": {"graderError": True}}, None),
        ("API error: 400 Bad Request\n{}", NO_TOKENS, None),
        ("API call error: Error: Request failed after 4 retries", {}, None),
        ("API error: 500", {"pass": True, "assertion": {"type": "not-llm-rubric"}}, None),
        ("No output", TOKENS, None),
        ("Could not extract JSON from llm-rubric response", TOKENS, None),
        ("Model grader produced a malformed response:\nI cannot say", TOKENS, None),
        ("Factuality checker output did not match expected format: Hm", TOKENS, None),
        ("Could not perform remote grading: Error: fetch failed", {}, None),
    ],
)
def test_a_graders_own_failure_is_no_verdict(tmp_path, reason, more, label):
    (record,) = records(promptfoo(tmp_path, result(parts=[part(False, reason=reason) | more])))
    assert record.verdicts[0]["label"] == label


def test_a_reason_that_quotes_the_output_is_a_verdict(tmp_path):
    parts = [part(False, reason="API error 500 is no answer.")]
    (record,) = records(promptfoo(tmp_path, result("API error 500", parts)))
    assert record.verdicts[0]["label"] == 0


def test_an_assertions_own_parts_do_not_overrule_it(tmp_path):
    children = [part(False, "python"), part(True, "python")]
    parts = [part(True, "python", componentResults=children), *children, part(False)]
    (record,) = records(promptfoo(tmp_path, result(parts=parts)))
    assert [one["label"] for one in record.verdicts] == [1, 0]


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (result(promptIdx="n/a"), "promptIdx 'n/a' is not a whole number"),
        (result(testIdx=[1]), "testIdx '.1.' is not a whole number"),
        (result(testIdx=float("nan")), "testIdx 'NaN' is not a whole number"),
        (result(promptIdx=-1), "promptIdx '-1' is not a whole number"),
        (result("[output stripped]"), "promptfoo left the output out"),
        ("text", "expected one of promptfoo's results"),
    ],
)
def test_a_bad_result_is_named(tmp_path, bad, message):
    with pytest.raises(InputError, match=f"results.json, result 2: {message}"):
        records(promptfoo(tmp_path, result(), bad))


RAW = {"raw": {"output": [{"type": "message", "content": [{"text": "4.\n\nDone."}]}]}}


@pytest.mark.parametrize(
    ("text", "response", "thought", "answer"),
    [
        ("Thinking: Is it 5?\n\n4.", {}, "Is it 5?", "4."),
        ("Thinking: 5?\n\nNo.\n\n", {}, "5?\n\nNo.", ""),
        ("Thinking: 5?\n\nNo.\nSignature: Eq==\n\n4.\n\nDone.", {}, "5?\n\nNo.", "4.\n\nDone."),
        ("Thinking: 5?\nSignature: Eq\n\nRedacted Thinking: Zm\n\n4.", {}, "5?", "4."),
        ("Reasoning: 5?\n\nNo.\n4.\n\nDone.", RAW, "5?\n\nNo.", "4.\n\nDone."),
        ("Reasoning: 2 and 2.\n\n4.", {}, None, None),
        ("Thinking: a verb.", {}, None, None),
        ("Thinking about it,\n\n4.", {}, None, None),
    ],
)
def test_reasoning_before_the_answer_is_thought(tmp_path, text, response, thought, answer):
    (record,) = records(promptfoo(tmp_path, result(text, response=response)))
    expected = text if thought is None else f"<think>\n{thought}\n</think>\n\n{answer}"
    assert record.output["output"] == expected


@pytest.mark.parametrize(
    ("gap", "tokens", "answer"),
    [
        ("\n\n\n", (None, None), "It is 4.\n\nDone."),
        ("\n\n", (22, 30), "It is 4.\n\nDone."),
        ("\n\n", (22, 8), "It is 4.\n\nDone."),
        ("\n\n", (None, None), "No, surely it is not.\n\nIt is 4.\n\nDone."),
    ],
)
def test_the_end_of_a_thought_among_several_blank_lines(tmp_path, gap, tokens, answer):
    text = f"Thinking: Maybe it is 5, or so.\n\nNo, surely it is not.{gap}It is 4.\n\nDone."
    usage = {"completionDetails": {"reasoning": tokens[0]}, "completion": tokens[1]}
    with pytest.warns(InputWarning, match="showThinking: false"):
        (record,) = records(promptfoo(tmp_path, result(text, response={"tokenUsage": usage})))
    assert record.output["output"].partition("</think>\n\n")[2] == answer


def reordered(value, order):
    if isinstance(value, dict):
        return {key: reordered(value[key], order) for key in order(list(value))}
    return [reordered(item, order) for item in value] if isinstance(value, list) else value


LONG = "word " * 300_000  # Longer than the first part of a file that is looked at.
LOGS = [
    ("promptfoo", whole(result(LONG, [part()]))),
    ("promptfoo", whole(result(LONG))["results"]),
    ("promptfoo", result(LONG)),
    ("inspect", {"version": 2, **HEADER, "samples": [sample(content=LONG)]}),
    ("lm-eval", doc(resps=[[LONG]])),
    ("longbench", {"pred": LONG, "answers": ["2"], "all_classes": None, "length": 9}),
    (
        "batch",
        {"custom_id": "q", "result": {"type": "ok", "message": {"content": [{"text": LONG}]}}},
    ),
    ("ragas", {"user_input": {"0": "Who?"}, "response": {"0": LONG}, "own": {"0": 1}}),
]


@pytest.mark.parametrize(("log_format", "log"), LOGS, ids=[name for name, _ in LOGS])
def test_the_order_of_keys_never_matters(tmp_path, log_format, log):
    path, rng = tmp_path / "log.json", random.Random(0)
    path.write_text(json.dumps(log))
    expected = list(read_log(path, log_format))
    assert expected[0].output["output"].split() == LONG.split()
    for order in (reversed, sorted, lambda keys: rng.sample(keys, len(keys))):
        path.write_text(json.dumps(reordered(log, order)))
        assert detect_log(path) == log_format
        assert records(path) == expected


@pytest.mark.parametrize("extra", [{"evalId": "e"}, {"eval": {}, "status": "done"}])
def test_a_table_with_a_key_of_a_log_is_a_table(tmp_path, extra):
    path = tmp_path / "outputs.jsonl"
    path.write_text(json.dumps(extra | {"id": "a", "method": "m", "output": "4"}))
    assert detect_log(path) is None


def ragas(folder, names=("user_input", "response", "retrieved_contexts"), **metrics):
    texts = dict(zip(names, (["Where?", "When?"], "In Leck.", "['A mill.']"), strict=True))
    pd.DataFrame(texts | metrics).to_csv(folder / "ragas.csv", index=False)
    return folder / "ragas.csv"


@pytest.mark.parametrize(
    "names", [("user_input", "response", "retrieved_contexts"), ("question", "answer", "contexts")]
)
@pytest.mark.parametrize(
    "metric",
    [
        "noise_sensitivity",
        "noise_sensitivity_relevant",
        "noise_sensitivity(mode=irrelevant)",
        "Noise Sensitivity",
        "harmfulness",
        "maliciousness",
    ],
)
def test_where_lower_is_better_0_is_valid(tmp_path, names, metric):
    found = records(ragas(tmp_path, names, **{metric: [0.0, 1.0]}))
    assert [(one.verdicts[0]["label"], one.verdicts[0]["score"]) for one in found] == [
        (1, 1),
        (0, 0),
    ]


def test_cosines_are_scores_and_the_worst_grade_is_no_pass(tmp_path):
    path = ragas(
        tmp_path,
        answer_relevancy=[-0.02, 0.9],
        semantic_similarity=[1.0000000002, 0.5],
        domain_specific_rubrics=[1, 1],
    )
    scores = {one["judge"]: one["score"] for one in records(path)[0].verdicts}
    assert scores == {"answer_relevancy": 0, "semantic_similarity": 1}


@pytest.mark.parametrize("row", ["Mean,,,0.5", ",,,0.5", ",,,-"])
def test_a_row_of_means_is_no_output(tmp_path, row):
    path = ragas(tmp_path, faithfulness=[0, 1])
    path.write_text(f"{path.read_text()}Why?,,[],0\n")
    assert len(records(path)) == 3
    path.write_text(f"{path.read_text()}{row}\n")
    with pytest.raises(InputError, match=r"row 5: .*a total or a note"):
        records(path)
