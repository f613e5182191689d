import csv
import json
import struct
import zipfile
import zlib

import pyarrow as pa
import pytest

from judgekit.errors import InputError, InputWarning
from judgekit.io.logs import LOG_FORMATS, detect_log, read_log
from tests.helpers import SHARED, needs_shared

HEADER = {"status": "success", "eval": {"task": "sums", "model": "tiny"}}
COLUMNS = ["predicted_answer", "question", "answer", "task", "max_new_tokens"]
ROWS = [["é\n1", "Who?", "['a' \"b's\"\n 'a']", "qa", 9], ["NA", "Where?", "[0, 1]", "qa", 9]]


def outputs(path, **options):
    return [record.output for record in read_log(path, detect_log(path), **options)]


def doc(doc_id=0, **more):
    return {
        "doc_id": doc_id,
        "doc": {"question": "1 + 1?"},
        "target": "Add them.\n#### 2",
        "arguments": {"gen_args_0": {"arg_0": "Q: 1 + 1?", "arg_1": {"until": []}}},
        "resps": [["It is 2."]],
        "filter": "strict",
        "exact_match": 1.0,
    } | more


def lm_eval(folder, *rows, encoding="utf-8"):
    path = folder / "samples_my_task_2025-01-02T03-04-05.678.jsonl"
    path.write_text("".join(json.dumps(row) + "\r\n\r\n" for row in rows), encoding)
    return path


def kvpress(folder, rows=ROWS, columns=COLUMNS, encoding="utf-8", separator=","):
    path = folder / "predictions.csv"
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=separator).writerows([columns, *rows])
    return path


def sample(name=1, content="2", stop="stop", **more):
    return {
        "id": name,
        "epoch": 1,
        "input": "1 + 1?",
        "target": "2",
        "output": {"choices": [{"message": {"content": content}, "stop_reason": stop}]},
        "scores": {"match": {"value": "C"}},
    } | more


def inspect(folder, *samples, zstd=False, header=HEADER):
    """Written by hand, because zipfile cannot write zstd. Such members get two frames."""
    members = [(f"samples/{one['id']}_epoch_{one['epoch']}.json", one) for one in samples]
    body = directory = b""
    for name, value in [*members, ("header.json", header)]:
        data = json.dumps(value).encode()
        frames = (pa.compress(part, "zstd", asbytes=True) for part in (data[:9], data[9:]))
        packed = b"".join(frames) if zstd else zlib.compress(data, wbits=-15)
        sizes = zlib.crc32(data), len(packed), len(data), len(name)
        shared = struct.pack("<H2xH4x3IH2x", 20, 93 if zstd else 8, *sizes)
        directory += b"PK\1\2\0\0" + shared + struct.pack("<10xI", len(body)) + name.encode()
        body += b"PK\3\4" + shared + name.encode() + packed
    count = len(members) + 1
    end = b"PK\5\6" + struct.pack("<4x2H2I2x", count, count, len(directory), len(body))
    path = folder / "run.eval"
    path.write_bytes(body + directory + end)
    return path


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_lm_eval(tmp_path, encoding):
    assert outputs(lm_eval(tmp_path, doc(), encoding=encoding)) == [
        {
            "question_id": "0",
            "task": "my_task",
            "question": "1 + 1?",
            "context": "",
            "reference_answer": "2",
            "output": "It is 2.",
            "answer_correct": 1,
        }
    ]


def test_filters_need_a_choice_only_when_they_disagree(tmp_path):
    assert len(outputs(lm_eval(tmp_path, doc(), doc(filter="loose")))) == 1
    path = lm_eval(tmp_path, doc(exact_match=0), doc(filter="loose"))
    with pytest.raises(InputError, match=r"'strict', 'loose' disagree.*--filter"):
        outputs(path)
    assert [row["answer_correct"] for row in outputs(path, choose="loose")] == [1]
    with pytest.raises(InputError, match="Did you mean 'loose'"):
        outputs(path, choose="lose")
    with pytest.raises(InputError, match="no line for the filter 'loose'"):
        outputs(lm_eval(tmp_path, doc(), doc(1), doc(filter="loose")), choose="loose")


@pytest.mark.parametrize("metrics", [{"exact_match": 0.5}, {"math_verify": 0}, {"acc": None}])
def test_unclear_metrics_give_no_correctness(tmp_path, metrics):
    assert outputs(lm_eval(tmp_path, doc(**metrics)))[0]["answer_correct"] is None


def test_repeats_prompts_and_printed_lists(tmp_path):
    rows = outputs(lm_eval(tmp_path, doc(resps=[["2", "3"]], doc={}, target="['2', 'two']")))
    assert [(row["seed"], row["answer_correct"]) for row in rows] == [("0", None), ("1", None)]
    assert (rows[0]["question"], rows[0]["reference_answer"]) == ("Q: 1 + 1?", '["2", "two"]')


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (doc(1, resps=[[["-1.5", "False"]], [["-0.2", "True"]]]), "log-likelihood"),
        (doc(1, resps=[["-81.5"]], arguments=[["Some text"]]), "log-likelihood"),
        (doc(1, resps=[[None]]), "expected the text"),
        (doc(None), "no 'doc_id'"),
        (doc(0), "also on line 1"),
    ],
)
def test_bad_lm_eval_rows(tmp_path, row, message):
    with pytest.raises(InputError, match=f"line 3: .*{message}"):
        outputs(lm_eval(tmp_path, doc(), row))


@pytest.mark.parametrize("zstd", [False, True])
def test_inspect_epochs_and_reruns(tmp_path, zstd):
    again = sample(content="3", stop="max_tokens", epoch=2)
    first, second = outputs(inspect(tmp_path, sample(), sample(epoch=2), again, zstd=zstd))
    assert first == HEADER["eval"] | {
        "question_id": "1",
        "seed": "1",
        "question": "1 + 1?",
        "reference_answer": "2",
        "output": "2",
        "cut_off": False,
    }
    assert second == first | {"seed": "2", "output": "3", "cut_off": True}


def test_inspect_reasoning_attachments_and_choices(tmp_path):
    content = [
        {"type": "reasoning", "reasoning": "attachment://k"},
        {"type": "reasoning", "reasoning": "cipher", "redacted": True},
        {"type": "text", "text": "B"},
    ]
    one = sample(content=content, attachments={"k": "Hm."}, choices=["1", "2"])
    (row,) = outputs(inspect(tmp_path, one))
    assert row["output"] == "<think>\nHm.\n</think>\n\nB"
    assert row["question"] == "1 + 1?\n\nA) 1\nB) 2"


@pytest.mark.parametrize(
    ("scores", "labels"),
    [
        ([{"value": value} for value in ("C", "I", True, "no", 1.0, "0")], [1, 0, 1, 0, 1, 0]),
        ([{"value": value} for value in ("P", "N", 0.7, float("nan"), [1], {"a": 1})], [None] * 6),
        ([{"value": 1}, {"value": 5}], [None, None]),
        ([{"value": "I", "reason": "grader_failed"}, None], [None, None]),
        ([{"value": "I", "explanation": "Grade not found in model output: hm"}], [None]),
    ],
)
def test_only_clear_scores_are_labels(tmp_path, scores, labels):
    path = inspect(tmp_path, *(sample(at, scores={"j": score}) for at, score in enumerate(scores)))
    assert [record.verdicts[0]["label"] for record in read_log(path, "inspect")] == labels


def test_failed_samples_and_runs(tmp_path):
    error = {"message": "Timed out"}
    with pytest.raises(InputError, match=r"sample 2 .*no output \('Timed out'\)"):
        outputs(inspect(tmp_path, sample(), sample(2, output={"choices": []}, error=error)))
    (record,) = read_log(inspect(tmp_path, sample(error=error)), "inspect")
    assert record.verdicts[0]["label"] is None
    assert outputs(inspect(tmp_path, sample(content="")))[0]["output"] == ""
    with pytest.warns(InputWarning, match="cancelled"):
        outputs(inspect(tmp_path, sample(), header=HEADER | {"status": "cancelled"}))


@pytest.mark.parametrize(
    ("encoding", "separator"), [("utf-8", ","), ("utf-8-sig", ";"), ("utf-16", "\t")]
)
def test_kvpress(tmp_path, encoding, separator):
    columns = [name.upper() for name in COLUMNS]
    rows = outputs(kvpress(tmp_path, [[], *ROWS, [""] * 5], columns, encoding, separator))
    assert [row["output"] for row in rows] == ["é\n1", "NA"]
    assert [row["reference_answer"] for row in rows] == ['["a", "b\'s"]', "[0, 1]"]


def test_kvpress_ids_follow_content_and_keep_repeats_apart(tmp_path):
    first, second = (row["question_id"] for row in outputs(kvpress(tmp_path)))
    other = [["other", *row[1:]][::-1] for row in (ROWS[1], ROWS[0], ROWS[0])]
    ids = [row["question_id"] for row in outputs(kvpress(tmp_path, other, COLUMNS[::-1]))]
    assert ids == [second, first, f"{first}-2"]


@pytest.mark.parametrize(
    "row", [["x", "Who?"], ["x", "Who?", "['a' 'b", "qa", 9], ["Total", "", "", "", 18], COLUMNS]
)
def test_bad_kvpress_rows(tmp_path, row):
    with pytest.raises(InputError, match="row 4: "):
        outputs(kvpress(tmp_path, [*ROWS, row]))


def test_other_files_are_no_logs(tmp_path):
    with zipfile.ZipFile(tmp_path / "book.xlsx", "w") as book:
        book.writestr("xl/workbook.xml", "")
    (tmp_path / "empty").touch()
    kvpress(tmp_path, [], ["ID", "method", *COLUMNS])
    lm_eval(tmp_path, doc(id="a", method="full"))
    for path in [*tmp_path.iterdir(), tmp_path, tmp_path / "absent"]:
        assert detect_log(path) is None


@pytest.mark.parametrize("log_format", [*LOG_FORMATS, "other"])
@pytest.mark.parametrize("name", ["empty", "absent", "."])
def test_nothing_to_read(tmp_path, log_format, name):
    (tmp_path / "empty").touch()
    with pytest.raises(InputError):
        list(read_log(tmp_path / name, log_format))


@pytest.mark.filterwarnings("ignore::judgekit.InputWarning")
@pytest.mark.parametrize(
    "write",
    [
        kvpress,
        lambda folder: lm_eval(folder, doc()),
        lambda folder: inspect(folder, sample()),
        lambda folder: inspect(folder, sample(), zstd=True),
    ],
)
def test_damage_raises_only_input_errors(tmp_path, write):
    path = write(tmp_path)
    data, log_format = path.read_bytes(), detect_log(path)
    for at in range(len(data)):
        for damaged in (data[:at], data[:at] + b"\xff" + data[at + 1 :]):
            path.write_bytes(damaged)
            try:
                detect_log(path)
                list(read_log(path, log_format))
            except InputError as error:
                assert path.name in str(error)


@needs_shared
@pytest.mark.parametrize(
    ("name", "count", "labels"),
    [
        ("lm_eval_samples_math_perturbed.jsonl", 10, []),
        ("inspect_log_read_sample.eval", 1, [1]),
        ("inspect_mmlu.eval", 1, [0]),
        ("kvpress_predictions.csv", 13, []),
    ],
)
def test_real_logs(name, count, labels):
    path = SHARED / "logs" / name
    records = list(read_log(path, detect_log(path)))
    assert len({(one.output.get("task"), one.output["question_id"]) for one in records}) == count
    for key in ("output", "question", "reference_answer"):
        assert all(one.output[key] for one in records)
    assert [verdict["label"] for one in records for verdict in one.verdicts] == labels
