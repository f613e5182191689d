import json
from collections import Counter

import pandas as pd
import pytest

from judgekit import InputError, InputWarning
from judgekit.generation.tasks import load_prompt
from judgekit.grading import grade
from judgekit.io.tasks import format_named, formats, read_questions
from tests.generation.studies import outputs_of
from tests.helpers import SHARED, needs_shared


@pytest.fixture
def read(tmp_path):
    def read(format, rows, ending="jsonl", columns=(), **options):
        path, frame = tmp_path / f"task.{ending}", pd.DataFrame(rows)
        if ending == "jsonl":
            path.write_text("".join(json.dumps(row) + "\n" for row in rows))
        else:
            getattr(frame, "to_" + ending.replace("xlsx", "excel"))(path, index=False)
        found = read_questions([path], format_named(format), dict(columns), **options)
        return [question for _, question in found]

    return read


@pytest.mark.parametrize("ending", ["jsonl", "parquet", "csv", "xlsx"])
def test_a_plain_table_reads_the_same_in_every_format(read, ending):
    passages = [{"title": "Ann", "text": "Born in Oslo."}, {"title": "", "text": "B"}] * 2
    row = {"ID": "007", "Query": " Costs $5?", "answers": ["Oslo", "Oslø"], "passages": passages}
    if ending in ("csv", "xlsx"):
        row = {k: v if isinstance(v, str) else json.dumps(v) for k, v in row.items()}
    (question,) = read("table", [row], ending, passages=2)
    assert (question.id, question.text) == ("007", "Costs $5?")
    assert question.passages == ("Ann: Born in Oslo.", "B")
    assert grade("It is Oslø.", question.reference).outcome == "right"


def test_columns_can_be_named_and_questions_are_numbered(read):
    rows = [{"q": text, "question": "Not this", "answer": 0} for text in "abc"]
    questions = read("table", rows, columns={"question": "q"}, limit=2)
    assert [(q.id, q.text, q.reference) for q in questions] == [("0", "a", "0"), ("1", "b", "0")]


def test_maths_answers(read):
    assert read("aime", [{"problem": "?", "answer": "070"}], "csv")[0].reference == "70"
    assert read("aime", [{"problem": "?", "answer": "000"}], "csv")[0].reference == "0"
    assert read("gsm8k", [{"question": "?", "answer": "2*9\n#### 18"}])[0].reference == "18"


def test_gpqa_is_shuffled_by_seed_and_evenly(read):
    wrong = {f"Incorrect Answer {n}": f"wrong {n}" for n in (1, 2, 3)}
    row = {"Record ID": "r1", "Question": "Which?", "Correct Answer": "right\n", **wrong}
    (question,) = read("gpqa", [row], "csv")
    posed = [question.posed(seed) for seed in range(400)]
    assert all(f"\n{each.reference}) right" in each.text for each in posed)
    assert len({each.text for each in posed}) == 24
    assert min(Counter(each.reference for each in posed).values()) > 70
    assert question.posed(3) == posed[3]


@pytest.mark.parametrize(
    ("answer", "low", "high", "right", "wrong"),
    [
        ("25", "23.75", "26.25", "26.2 mL/min", "26.3"),
        ("-2", "-2", "-2", "-2", "2"),
        ("04/28/2009", "04/28/2009", "04/28/2009", "April 28, 2009", "04/29/2009"),
        (*["('34 weeks', '1 days')"] * 3, "34 weeks and 1 day", "34 weeks, 2 days"),
    ],
)
def test_medcalc_answers(read, answer, low, high, right, wrong):
    row = {"Patient Note": "A note.", "Question": "What?", "Ground Truth Answer": answer}
    (question,) = read("medcalc", [row | {"Lower Limit": low, "Upper Limit": high}], "csv")
    assert "A note." in question.text
    outcomes = [grade(f"Answer: {text}", question.reference).outcome for text in (right, wrong)]
    assert outcomes == ["right", "wrong"]


def test_rulers_input_is_split_into_documents_and_question(read):
    rule = "Answer the question based on the given documents. Only give me the answer."
    parts = [rule, "The following are given documents.", "Question: old?", rule, "Question: Who?"]
    text = "\n\n".join(parts)
    row = {"index": 4, "input": text + " Answer:", "outputs": ["Ann", "Bo"]}
    (question,) = read("ruler", [row])
    assert (question.id, question.text, question.passages) == ("4", "Who?", ("Question: old?",))
    assert grade("Bo", question.reference).outcome == "right"


@pytest.mark.parametrize(
    ("opening", "closing"),
    [
        (
            "<|start_header_id|>user<|end_header_id|>\n\n",
            "<|eot_id|><|start_header_id|>assistant\n",
        ),
        ("<|im_start|>user\n", "<|im_end|>\n<|im_start|>assistant\n<think>\n\n</think>\n\n"),
        ("[INST] ", " [/INST]"),
        ("A chat. USER: ", " ASSISTANT: "),
        ("User: hi\n\nAssistant: Hi.\n\nUser: ", "\n\nAssistant:"),
        ("<SPECIAL_11>User\n", "\n<SPECIAL_11>Assistant\n"),
        ("<start_of_turn>user\n", "<end_of_turn>\n<start_of_turn>model\n"),
        ("<\uff5cUser\uff5c>", "<\uff5cAssistant\uff5c><think>\n"),
    ],
)
def test_a_chat_template_around_rulers_input_is_left_out(read, opening, closing):
    asked = "Who is <b>The Assistant: 2</b>, if a < b | c > d?"
    rule = "Answer the question based on the given documents."
    text = f"{opening}{rule} The following are given documents. One. {rule} Question: {asked}"
    rows = [{"input": f"{text}{closing} Answer:"}]
    rows.append({"input": text + closing, "answer_prefix": " Answer:"})
    for row in rows:
        (question,) = read("ruler", [row | {"outputs": ["Ann"]}])
        assert (question.text, question.passages) == (asked, ("One.",))


def test_hotpotqa_keeps_supporting_passages_in_both_of_its_forms(read):
    titles, row = list("ABCD"), {"question": "?", "answer": "x"}
    makers = {"context": [[t, ["One.", " Two."]] for t in titles]}
    hubs = {"context": {"title": titles, "sentences": [["One.", " Two."]] * 4}}
    makers["supporting_facts"] = [["D", 0], ["D", 1], ["B", 0]]
    hubs["supporting_facts"] = {"title": ["D", "D", "B"], "sent_id": [0, 1, 0]}
    for count, wanted in ((1, "D"), (2, "BD"), (None, "ABD"), (9, "ABCD")):
        (question,) = read("hotpotqa", [row | makers], passages=count)
        assert sorted(question.passages) == [f"{title}: One. Two." for title in wanted]
        assert read("hotpotqa", [row | hubs], "parquet", passages=count) == [question]


def hotpot_rows(count, supporting=(4, 7)):
    return [
        {"question": f"{n} 1", "answer": "x", "supporting_facts": [[f"{k}", 0] for k in supporting]}
        | {"context": [[f"{k}", [f"{n} {k}"]] for k in range(10)]}
        for n in range(count)
    ]


def test_hotpotqas_distractor_is_as_often_in_each_place(read):
    questions = read("hotpotqa", hotpot_rows(300))
    places = Counter([text[0] for text in q.passages].index("0") for q in questions)
    assert len(places) == 3 and min(places.values()) > 75


@pytest.mark.parametrize("shard", [None, "1/1"])
def test_a_study_keeps_the_passages_that_it_began_with(configured, monkeypatch, shard):
    settings = {"protocol": "rag", "task": {"format": "hotpotqa"}, "questions": hotpot_rows(4)}
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(formats, "digest", str)
        configured(methods=["full_kv"], **settings).generate(shard=shard)
    study = configured(methods=["full_kv", "kv_quant@4bit"], **settings)
    added = study.generate(shard=shard)
    assert (added.outputs, added.unchanged) == (4, 4)
    if shard:
        assert study.import_shards(added.file).outputs == 8
    assert outputs_of(study).context.str.match(r"0: .*\n\n4: .*\n\n7: ").all()


def test_missing_evidence_is_warned_of(read):
    parts = {"query": "?", "answer": "x", "positive": [[text] for text in "abcd"]}
    for format, row in (
        ("hotpotqa", hotpot_rows(1, supporting=(4, 11))[0]),
        ("rgb", parts),
        ("rgb", parts | {"positive": [], "negative": ["n"]}),
    ):
        with pytest.warns(InputWarning, match="jsonl, .* 1: the passages lack .* 1 of 1 questions"):
            read(format, [row])


def test_rgb_gives_no_passage_twice(read):
    (question,) = read("rgb", [{"query": "?", "answer": "x", "positive": list("aabcd")}])
    assert sorted(question.passages) == list("abc")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (r'user = "$question in \boxed{}"', "control character"),
        (r'user = "$question 2 \times 3"', "control character"),
        ('user = "$context $question"', r"has \$context"),
        ('user = "$question"\nsystem = "${passages}"', r"`system` has \$passages"),
    ],
)
def test_a_prompt_that_is_not_what_was_meant_is_warned_of(tmp_path, text, message):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.warns(InputWarning, match=f"mine.toml: .*{message}"):
        load_prompt("mine.toml", tmp_path)


def test_rgb_needs_every_part_of_its_answer(read):
    row = {"query": "?", "answer": ["Ann", "Bo"], "positive": [["a1", "a2"], ["b1"]]}
    (question,) = read("rgb", [row | {"negative": ["n"]}], passages=2)
    assert sorted(question.passages) == ["a1", "b1"]
    assert "n" in read("rgb", [row | {"negative": ["n"]}], passages=4)[0].passages
    outcomes = [grade(text, question.reference).outcome for text in ("Ann", "Bo and Ann")]
    assert outcomes == ["wrong", "right"]


@pytest.mark.parametrize(
    ("format", "rows", "message"),
    [
        ("table", [{"qestion": "?"}] * 2, "no column 'question'.*Did you mean 'qestion'"),
        ("table", [{"id": 1, "question": t} for t in "ab"], "line 2: the id '1' is also"),
        ("table", [{"id": 1, "question": "a"}, {"question": "b"}], "line 2: its id is blank"),
        ("table", [{"question": "?", "passages": "['a' 'b']"}], "not valid JSON"),
        ("table", [{"question": "?", "passages": [3]}], "passage '3' is not text"),
        ("gsm8k", [{"question": "?", "answer": ""}], "its answer is blank"),
        ("ruler", [{"input": "Find it.", "outputs": ["7"]}], "Question:"),
        (
            "hotpotqa",
            [{"question": "?", "answer": "x", "context": "text", "supporting_facts": []}],
            "HotpotQA's form",
        ),
    ],
)
def test_bad_rows_are_named(read, format, rows, message):
    with pytest.raises(InputError, match=f"task.jsonl.*{message}"):
        read(format, rows)


@needs_shared
@pytest.mark.parametrize(
    ("file", "count"),
    [("gsm8k.jsonl", 200), ("medcalc.csv", 19), ("hotpotqa.json", 40), ("rgb.jsonl", 20)],
)
def test_the_makers_own_files_can_be_graded(file, count):
    format = format_named(file.partition(".")[0])
    questions = [q for _, q in read_questions([SHARED / "tasks" / file], format, {})]
    assert len(questions) == count
    for question in questions:
        answer = (
            question.reference.partition(" to ")[0] if "medcalc" in file else question.reference
        )
        answer = json.loads(answer)[0][0] if answer.startswith("[[") else answer
        assert (
            grade(f"Answer: {answer}", question.reference, grader=format.grader).outcome == "right"
        )
