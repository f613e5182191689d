"""Bad input gets one message that names the file, the row and the cause."""

import openpyxl
import pandas as pd
import pytest

import judgekit
from judgekit.io import sources

GOOD = {
    "outputs": "id,method,length\n007,full_kv,5\nb,snapkv@256,6\n",
    "verdicts": "id,judge,label\n007,j,1\nb,j,0\n",
    "human": "id,annotator,label\n007,a,1\n",
    "design": None,
}


def refusal(tmp_path, options=None, **changed):
    paths = {}
    for table, content in (GOOD | changed).items():
        if isinstance(content, str | bytes):
            path = tmp_path / f"{table}.csv"
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
            content = path
        paths[table] = content
    with pytest.raises(judgekit.InputError) as caught:
        judgekit.audit(**paths, **{"baseline": "full_kv"} | (options or {}))
    return str(caught.value)


@pytest.mark.parametrize(
    ("table", "content", "expected"),
    [
        ("verdicts", "Title\n\nid,judge,label\nb,j,1\n\nzz,j,0", "row 6: id 'zz' is not among"),
        ("human", "id,annotator,label\n7,a,1", "They have '007'"),
        ("verdicts", "id,judge,Label\nb,j,maybe", "row 2: Label 'maybe' is not a known label"),
        ("verdicts", "id,judge,label\nb,j,0.7", "row 2: label '0.7' is not a known label"),
        ("verdicts", "id,judge,label\nb,j,1\nb,j,0", "row 3: id 'b', judge 'j' is also at row 2"),
        ("verdicts", "id,judge,label\nb,j,\nb,j,0", "its label is '' and not '0'"),
        ("human", "id,annotator,label\nb,a,1\nb,a,no", "its label is '1' and not 'no'"),
        ("outputs", "id,method,length\nb,full_kv,5\nb,x,5", "its method is 'full_kv' and not 'x'"),
        ("outputs", "id,method,length\nb,full_kv,5\n,x,5", "row 3: id is blank"),
        ("outputs", "id,method,length\nb,(all),5", "row 2: method '(all)' is reserved"),
        ("outputs", "id,method,length\nb,full_kv,-5", "row 2: length '-5' is not a count"),
        ("outputs", "id,method,length\nb,full_kv,1.200", "row 2: length '1.200' is ambiguous"),
        ("outputs", "id,method,length\nb,full_kv,5\nc,x,", "row 3: length is blank"),
        ("outputs", "id,method,length,task\nb,full_kv,5,t\nc,x,5,", "row 3: task is blank"),
        ("outputs", "id,method,text\nb,full_kv,hi", "needs a column 'output', or a 'length'"),
        ("outputs", "id,method,output\nb,full_kv,", "every output is empty"),
        ("outputs", "id,method,output\nb,full_kv,hi, you", "row 2: 4 cells under a header of 3"),
        (
            "outputs",
            'id,method,output\nb,full_kv,"hi\nc,x,d',
            "row 2: a quoted value is not closed",
        ),
        ("outputs", "id,method,length\n", "has no rows"),
        ("verdicts", "id,judges,label\nb,j,1", "no column 'judge'. Found 'id', 'judges', 'label'"),
        ("verdicts", "id,judge,label,Label\nb,j,1,0", "'label', 'Label' could each be"),
        ("verdicts", "id,judge,label,score\nb,j,,85", "row 2: score '85' is not a known label"),
        ("verdicts", "", "is empty"),
        ("verdicts", b'{"id": "b",\n"judge": "\x81\x8d"}', "line 2: these bytes are not text"),
        ("verdicts", '{"id": "b", "judge": "j", "label": 1}\n{"id": ', "line 2: not valid JSON"),
        ("verdicts", '[{"id": "b", "judge": "j", "label": 1}, 5]', "record 2: expected an object"),
        ("verdicts", b"PK\x03\x04 cut short", "not a readable .xlsx"),
        ("verdicts", b"PAR1 cut short", "not a readable Parquet"),
        ("verdicts", b"\xd0\xcf\x11\xe0", "is an .xls"),
        ("human", "id,annotator,label,kind\nb,a,1,robot", "row 2: kind 'robot' is neither"),
        ("design", "id,stratum,probability\nb,s,0", "row 2: probability '0' must be above 0"),
    ],
)
def test_bad_files(tmp_path, table, content, expected):
    message = refusal(tmp_path, **{table: content})
    assert message.startswith(str(tmp_path / f"{table}.csv"))
    assert expected in message


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"baseline": "fullkv"}, "baseline 'fullkv' as its method. Did you mean 'full_kv'?"),
        ({"controls": ["snapkv"]}, "Did you mean 'snapkv@256'?"),
        ({"invert": "k"}, "inverted judge 'k'"),
        ({"columns": {"lable": "x"}}, "Did you mean 'label'?"),
        ({"columns": {"answer_correct": "ok"}}, "No column 'ok' to use as answer_correct"),
        ({"labels": {"good": "great"}}, "'good' cannot mean 'great'"),
        ({"threshold": 20}, "threshold must be a number from 0 to 1, not 20"),
        ({"length_bins": 2.5}, "length_bins must be a whole number"),
    ],
)
def test_bad_options(tmp_path, options, expected):
    assert expected in refusal(tmp_path, options)


def test_absent_files_and_wrong_types(tmp_path):
    assert "No such file" in refusal(tmp_path, human=tmp_path / "absent.csv")
    assert "not a regular file" in refusal(tmp_path, human=tmp_path)
    assert "not list" in refusal(tmp_path, human=[1])


def test_a_dataframes_row_is_named_by_its_index(tmp_path):
    human = pd.DataFrame({"id": ["b"], "annotator": "a", "label": 2}, index=[41])
    assert refusal(tmp_path, human=human).startswith("The human table, pandas index 41: ")


def test_limits(tmp_path, monkeypatch):
    many = pd.DataFrame({"id": range(2001), "method": "full_kv", "length": 1})
    assert "the limit is 500" in refusal(tmp_path, outputs=many.assign(method=many.id))
    assert "the limit is 2,000" in refusal(tmp_path, outputs=many.assign(task=many.id))
    judges = pd.DataFrame({"id": "b", "judge": range(101), "label": 1})
    assert "the limit is 100" in refusal(tmp_path, verdicts=judges)
    monkeypatch.setattr(sources, "MAX_FILE_BYTES", 10)
    assert "larger than the limit" in refusal(tmp_path)


def test_workbooks_that_could_be_misread(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "labels.xlsx"
    for row in (["id", "annotator", "label"], ["b", "a", "=1-1"]):
        book.active.append(row)
    book.save(path)
    assert "row 2: the formula '=1-1' has no saved value" in refusal(tmp_path, human=path)
    book.copy_worksheet(book.active)
    book.save(path)
    assert "could each be the human table" in refusal(tmp_path, human=path)
