"""Files that expand far beyond their size are read, or refused, in a process that has 2 GB."""

import gzip
import json
import resource
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import judgekit
from judgekit.files.opening import MB
from judgekit.io import texts as io_texts
from tests.helpers import assert_same

# Each file is imported and audited. What is printed is its outputs, or the refusal.
READ = """
import json, sys, tempfile, pandas as pd, judgekit
def imported(path):
    with tempfile.TemporaryDirectory() as folder:
        return judgekit.Study.init(folder).import_outputs(path).added
def audited(path):
    verdicts = pd.DataFrame({"id": [1], "judge": "j", "label": 1})
    return judgekit.audit(path, verdicts, baseline="full_kv").about["n_outputs"]
def tried(verb, path):
    try:
        return verb(path)
    except judgekit.InputError as error:
        return str(error)
verbs = [globals()[name] for name in sys.argv[1].split()]
print(json.dumps([[tried(verb, path) for verb in verbs] for path in sys.argv[2:]]))
"""


def under_2_gb(*paths, verbs="imported audited"):
    done = subprocess.run(
        [sys.executable, "-c", READ, verbs, *paths],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9,) * 2),
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_a_workbook_with_something_in_its_far_corners(tmp_path):
    for name, value in (("formatted", None), ("filled", " ")):
        book = openpyxl.Workbook()
        book.active.append(["id", "method", "length"])
        book.active.append([1, "full_kv", 5])
        for corner in ("XFD1", "A1048576", "XFD1048576"):
            book.active[corner].number_format, book.active[corner].value = "0.00", value
        book.save(tmp_path / f"{name}.xlsx")
    assert under_2_gb(*sorted(tmp_path.iterdir())) == [[1, 1], [1, 1]]


def test_one_line_of_200_mb(tmp_path):
    starts = {
        "csv.gz": b"id,method,output\n1,full_kv,",
        "tsv.gz": b'id\tmethod\toutput\n1\tfull_kv\t"',
        "jsonl.gz": b'{"id": 1, "method": "full_kv", "output": "',
        "json.gz": b'[{"id": 1, "method": "full_kv", "output": "',
    }
    line = gzip.compress(b"word " * (MB // 5), 1) * 200
    for ending, start in starts.items():
        (tmp_path / f"line.{ending}").write_bytes(gzip.compress(start) + line)
    for refusals in under_2_gb(*tmp_path.iterdir()):
        assert all("line" in text and "limit of" in text and " MB" in text for text in refusals)


def write_parquet(path, context, **options):
    ids = range(len(context))
    columns = {"id": ids, "method": ["full_kv"] * len(ids), "length": ids, "context": context}
    pq.write_table(pa.table(columns), path, compression="zstd", store_schema=False, **options)
    assert path.stat().st_size < MB
    return path


def repeated(rows):
    return pa.DictionaryArray.from_arrays(np.zeros(rows, "int32"), ["x" * MB])


def test_highly_compressed_parquet(tmp_path):
    paths = [
        write_parquet(tmp_path / "a.parquet", repeated(800)),
        write_parquet(tmp_path / "b.parquet", repeated(20_000)),
        write_parquet(tmp_path / "c.parquet", ["", "x" * 20 * MB]),
        write_parquet(tmp_path / "d.parquet", [f"{n}" + "x" * MB for n in range(140)]),
    ]
    (many,), *refusals = under_2_gb(*paths, verbs="audited")
    assert many == 800
    for (refusal,), limit in zip(refusals, ("1 GB", "16 MB", "128 MB"), strict=True):
        assert f"limit of {limit}" in refusal


def test_a_long_list_on_one_line_and_a_row_just_within_the_limit(tmp_path):
    with gzip.open(tmp_path / "list.json.gz", "wt", 1) as file:
        for n in range(130):  # Just too large to be parsed at once.
            row = {"id": n, "method": "full_kv", "length": 1, "output": "x" * MB}
            file.write(("," if n else "[") + json.dumps(row))
        file.write("]")
    (tmp_path / "row.csv").write_text("id,method,output\n1,full_kv," + "word " * 3 * MB)
    assert under_2_gb(*sorted(tmp_path.iterdir())) == [[130, 130], [1, 1]]


@pytest.mark.filterwarnings("ignore::judgekit.InputWarning")
@pytest.mark.parametrize("dropped", [["length"], ["question_id"]])
def test_an_audit_without_the_unlabelled_texts_is_the_same(tmp_path, monkeypatch, dropped):
    rng, n = np.random.default_rng(0), 240
    preamble = "Read this with care. " * 10
    outputs = pd.DataFrame({"id": range(n), "method": ["full_kv", "small"] * (n // 2)})
    outputs = outputs.assign(question_id=outputs.id // 2, length=rng.integers(1, 99, n))
    outputs["question"] = preamble + outputs.question_id.astype(str)
    outputs["context"] = outputs.question + rng.choice(["", " ", "!"], n)
    outputs["output"] = [preamble + "so " * words for words in outputs.length]
    verdicts = outputs.assign(judge="j", label=rng.integers(2, size=n), explanation=outputs.output)
    human = outputs[["id"]][::3].assign(annotator="a", label=1)
    outputs = outputs.drop(columns=dropped)
    paths = [tmp_path / "outputs.csv", tmp_path / "verdicts.csv"]
    for path, table in zip(paths, (outputs, verdicts), strict=True):
        table.to_csv(path, index=False, quoting=1)
    monkeypatch.setattr("judgekit.io.table.CHUNK_ROWS", 50)
    monkeypatch.setattr(io_texts, "WHOLE_UP_TO_BYTES", 60_000)
    result = judgekit.audit(*paths, human, baseline="full_kv")
    whole = judgekit.audit(outputs, verdicts, human, baseline="full_kv")
    assert_same(result, whole, but=["matched_examples"])
    assert result.matched_examples.id.equals(whole.matched_examples.id)
    assert len(result.disagreements) and len(result.mismatches)

    pd.concat([outputs, outputs[1:2].assign(output=outputs.output[1] + "x")]).to_csv(paths[0])
    with pytest.raises(judgekit.InputError, match="row 242: id '1' is also at row 3"):
        judgekit.audit(*paths, human, baseline="full_kv")
