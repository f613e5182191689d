"""A file as people really save it gives the same tables as a clean one."""

import json
import unicodedata
from io import StringIO

import numpy as np
import openpyxl
import pandas as pd
import pytest

import judgekit
from judgekit.files.opening import UserFile
from judgekit.io import jsonfiles, read_inputs

OUTPUTS = """id,method,length,answer_correct
007,full,1200,1
7,full,80,1
NA,None,35,0
None,None,410,1
é 1,None,12,1
"""
VERDICTS = """id,judge,label,score
007,j,1,0.9
7,j,0,0.125
NA,j,1,0.75
None,j,,
é 1,j,0,0.25
"""


def frame(text):
    return pd.read_csv(StringIO(text), dtype=str, keep_default_na=False)


def read(outputs=None, verdicts=None, **options):
    sources = {
        "outputs": frame(OUTPUTS) if outputs is None else outputs,
        "verdicts": frame(VERDICTS) if verdicts is None else verdicts,
    }
    defaults = {"methods": {}, "columns": {}, "labels": {}, "invert": ()}
    return read_inputs(sources, **defaults | options)


def assert_clean(inputs):
    assert inputs.outputs.id.tolist() == ["007", "7", "NA", "None", "é 1"]
    assert inputs.outputs.method.tolist() == ["full", "full", "None", "None", "None"]
    assert inputs.outputs.length.tolist() == [1200, 80, 35, 410, 12]
    assert inputs.outputs.answer_correct.tolist() == [1, 1, 0, 1, 1]
    assert inputs.verdicts.row.tolist() == [0, 1, 2, 3, 4]
    np.testing.assert_array_equal(inputs.verdicts.label, [1, 0, 1, np.nan, 0])
    np.testing.assert_array_equal(inputs.verdicts.score, [0.9, 0.125, 0.75, np.nan, 0.25])


def reheaded(text, change):
    header, rest = text.split("\n", 1)
    return f"{change(header)}\n{rest}"


def lines_of(text):
    return frame(text).to_json(orient="records", lines=True)


SAVED = {
    "clean.csv": str.encode,
    "excel-utf8.csv": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "old-mac.csv": lambda text: text.replace("\n", "\r").encode(),
    "european.csv": lambda text: text.replace(",", ";").replace(".", ",").encode(),
    "windows.csv": lambda text: text.encode("cp1252"),
    "unicode.txt": lambda text: text.replace(",", "\t").encode("utf-16"),
    "no-mark.tsv": lambda text: text.replace(",", "\t").encode("utf-16-le"),
    "pipes.txt": lambda text: text.replace(",", " | ").encode(),
    "title.csv": lambda text: f"sep=,\nLabels; by id, round 2\n\n{text}".encode(),
    "empty-rows.csv": lambda text: text.replace("\n", "\n\n,,,\n").encode(),
    "shouting.csv": lambda text: reheaded(text, lambda h: h.upper().replace("_", " ")).encode(),
    "joined.csv": lambda text: (text + "\ufeff" + text.split("\n")[0]).encode(),
    "indexed.csv": lambda text: frame(text).to_csv().encode(),
    "decomposed.csv": lambda text: unicodedata.normalize("NFD", text.replace(" ", "\xa0")).encode(),
    "grouped.csv": lambda text: text.replace("1200", '"1,200"').replace("0.9", "90%").encode(),
    "lines.jsonl": lambda text: lines_of(text).encode(),
    "lines.json": lambda text: lines_of(text).replace('"id"', '"ID"', 1).encode("utf-16"),
    "records.jsonl": lambda text: frame(text).to_json(orient="records", indent=2).encode(),
    "columns.json": lambda text: frame(text).to_json().encode(),
    "lists.json": lambda text: json.dumps(frame(text).to_dict("list")).encode(),
    "split.json": lambda text: frame(text).to_json(orient="split").encode(),
    "index.json": lambda text: frame(text).to_json(orient="index").encode(),
    "wrapped.json": lambda text: frame(text).to_json(orient="table").encode(),
    "table.parquet": lambda text: frame(text).set_index("id").to_parquet(),
}


@pytest.mark.parametrize("name", SAVED)
def test_saved_forms(name, tmp_path):
    paths = [tmp_path / f"{table}-{name}" for table in ("outputs", "verdicts")]
    for path, text in zip(paths, (OUTPUTS, VERDICTS), strict=True):
        path.write_bytes(SAVED[name](text))
    inputs = read(*paths)
    assert_clean(inputs)
    assert bool(inputs.warnings) == (name == "windows.csv")


def test_one_workbook_with_a_sheet_for_each_table(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes about the study"])
    for text in (OUTPUTS, VERDICTS):
        sheet = book.create_sheet()
        sheet.append(["Round 2"])
        sheet.append([])
        for line in text.splitlines():
            sheet.append([float(x) if x[:1].isdigit() else x or None for x in line.split(",")])
        sheet["A4"].number_format = "000"
    book.save(tmp_path / "study.xlsx")
    assert_clean(read(tmp_path / "study.xlsx", tmp_path / "study.xlsx"))


@pytest.mark.parametrize(
    "pair",
    [
        *[("TRUE", "False"), ("Yes", " no "), ("valid", "INVALID"), ("correct", "incorrect")],
        *[
            ("Supported", "unsupported"),
            ("1.0", "0,0"),
            ("1.00E+00", "0.0e+00"),
            (True, False),
            (1.0, 0),
        ],
    ],
)
def test_label_words(pair):
    verdicts = frame(VERDICTS).assign(label=[pair[0], pair[1], pair[0], None, pair[1]])
    assert_clean(read(verdicts=verdicts))


def test_users_own_columns_and_words():
    outputs = frame(OUTPUTS).rename(columns={"id": "Uid"}).assign(id=range(5))
    verdicts = frame(VERDICTS).rename(columns={"id": "uid"})
    verdicts = verdicts.assign(grade=["Good", "1", "good", "?", "1"], label="unrelated")
    columns, labels = (
        {"id": "uid", "verdicts.label": "grade"},
        {"good": 1, "1": "invalid", "?": None},
    )
    assert_clean(read(outputs, verdicts, columns=columns, labels=labels))


def test_inverting_turns_labels_and_scores():
    verdicts = read(invert=["j"]).verdicts
    np.testing.assert_array_equal(verdicts.label, [0, 1, 0, np.nan, 1])
    assert verdicts.score[1] == 0.875


def test_numeric_ids_match_whatever_their_type():
    outputs = pd.DataFrame({"id": [2**60 + 1, 2], "method": "full", "length": 5})
    verdicts = pd.DataFrame({"id": [2.0, None], "judge": ["j", None], "label": [1, None]})
    inputs = read(outputs, verdicts)
    assert inputs.outputs.id.tolist() == [str(2**60 + 1), "2"]
    assert inputs.verdicts.row.tolist() == [1]


@pytest.mark.parametrize(
    "text", ['"Hi," she said', "word " * 60_000, "lone \ud83d surrogate"], ids=len
)
def test_awkward_text_survives_and_its_words_are_counted(text, tmp_path):
    row = {"id": "007", "method": "full", "output": text}
    text = text.encode(errors="replace").decode()
    (tmp_path / "o.jsonl").write_text(json.dumps(row))
    (tmp_path / "o.tsv").write_text(f"id\tmethod\toutput\n007\tfull\t{text}\n")
    for name in ("o.jsonl", "o.tsv"):
        inputs = read(tmp_path / name, frame(VERDICTS)[:1])
        assert inputs.outputs.output.tolist() == [text]
        assert (inputs.outputs.length[0], inputs.length_unit) == (len(text.split()), "words")


def test_equal_repeats_count_once_with_a_warning():
    with pytest.warns(judgekit.InputWarning, match="5 repeated rows"):
        result = judgekit.audit(frame(OUTPUTS), pd.concat([frame(VERDICTS)] * 2), baseline="full")
    assert result.rates.n[0] == 2


def test_names_that_differ_in_case_get_a_warning():
    outputs = frame(OUTPUTS.replace("7,full,80", "7,Full,80"))
    assert "'Full', 'full' differ only in letter case" in read(outputs).warnings[0]


def json_values(tmp_path, text):
    (tmp_path / "t.json").write_text(text)
    return list(jsonfiles.json_values(UserFile(tmp_path / "t.json")))


@pytest.fixture
def streamed(monkeypatch):
    """Every list counts as large, and is read in blocks of 16 characters."""
    monkeypatch.setattr(jsonfiles, "MB", 16)
    monkeypatch.setattr(jsonfiles, "MAX_WHOLE_BYTES", 16)


@pytest.mark.parametrize("form", ["[{0}, {0}]", "{0}\n\n{0}\n", "{0}{0}"])
@pytest.mark.parametrize("indent", [None, 2])
def test_all_that_python_writes_as_json_is_read(tmp_path, form, indent):
    row = {"a": [float("nan"), -float("inf"), 0.1], "b": 2**70, "c": "\ude00 \ud83d é"}
    values = json_values(tmp_path, form.format(json.dumps(row, indent=indent)))
    assert [repr(value.content) for value in values] == [repr(row)] * 2


@pytest.mark.parametrize("indent", [None, 1])
def test_a_large_list_is_streamed(tmp_path, streamed, indent):
    rows = [
        {"t": 'é, "x": NaN, ' + "y" * n, "u": ": NaN", "big": 2**70, "share": 0.1, "gap": np.nan}
        for n in range(20)
    ]
    values = json_values(tmp_path, json.dumps(rows, indent=indent))
    assert [value.content for value in values] == [row | {"gap": None} for row in rows]
    assert [value.number for value in values] == list(range(1, 21))


@pytest.mark.parametrize("ending", ['{"a": Infinity}]', '{"a": "\\ude00"}]', '{"a": 1', "{]"])
def test_a_fault_in_a_large_list_names_its_record(tmp_path, streamed, ending):
    with pytest.raises(judgekit.InputError, match=r"t.json, record 3: not valid JSON.*JSON Lines"):
        json_values(tmp_path, '[{"a": 1}, {"a": 2}, ' + ending)
