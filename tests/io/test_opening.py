"""Encodings, packed files and stray quotation marks: read rightly, or refused with the line."""

import bz2
import csv
import gzip
import io
import json
import lzma
import random

import pandas as pd
import pyarrow as pa
import pytest

import judgekit
from judgekit.files import opening
from judgekit.files.opening import UserFile
from judgekit.io import jsonfiles
from judgekit.io.schema import schemas_with
from judgekit.io.sources import open_table
from tests.helpers import run
from tests.io.test_formats import OUTPUTS, SAVED, VERDICTS, assert_clean, frame, read
from tests.io.test_logs import doc, inspect, kvpress, lm_eval, outputs, sample

MINUS = "The answer is \N{MINUS SIGN}42."
PACKERS = {
    ".gz": gzip.compress,
    ".bz2": bz2.compress,
    ".xz": lzma.compress,
    ".zst": lambda data: pa.compress(data, "zstd", asbytes=True),
}


def table_of(*texts):
    rows = io.StringIO()
    csv.writer(rows).writerows(
        [["id", "method", "output"], *([n, "m", t] for n, t in enumerate(texts))]
    )
    return rows.getvalue()


def opened(tmp_path, content, encoding=None, name="outputs.csv"):
    (tmp_path / name).write_bytes(content)
    return open_table(UserFile(tmp_path / name, encoding), schemas_with({})["outputs"])


def test_a_stray_byte_is_refused_with_its_line_once_the_encoding_is_settled(tmp_path):
    content = table_of(*[MINUS] * 10_000, "caf# it is").encode().replace(b"#", b"\xe9")
    with pytest.raises(judgekit.InputError, match=r"outputs\.csv, line 10002: .*--encoding"):
        opened(tmp_path, content)


def test_json_is_unicode_unless_an_encoding_is_named(tmp_path):
    text = json.dumps([{"id": 1, "method": "m", "output": "Ответ верный"}], ensure_ascii=False)
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"):
        table = opened(tmp_path, text.encode(encoding), name="outputs.txt")
        assert (table.frame.output.item(), table.warnings) == ("Ответ верный", [])
    with pytest.raises(judgekit.InputError, match=r"line 1: .*not text in utf-8"):
        opened(tmp_path, text.encode("cp1251"))
    assert opened(tmp_path, text.encode("cp1251"), "cp1251").frame.output.item() == "Ответ верный"


def test_utf8_far_into_one_line(tmp_path):
    text = "plain " * 100_000 + MINUS
    assert opened(tmp_path, table_of(text).encode()).frame.output.item() == text


@pytest.mark.parametrize("filler", [0, 30_000])
@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        *[(name, MINUS) for name in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")],
        ("utf-32", MINUS),
        ("utf-8", '\0\x1b[0m ~{abcd~} +AGE- <meta charset="windows-1252">'),
        ("utf-8", '<meta charset="windows-1252"> é'),
        *[("cp1252", text) for text in ("é", "Müller", "½ £5 “so”")],
    ],
)
def test_encodings_that_need_no_flag(tmp_path, encoding, text, filler):
    table = opened(tmp_path, table_of(*["Plain."] * filler, text).encode(encoding))
    assert table.frame.output.iloc[-1] == text
    assert len(table.warnings) == (not encoding.startswith("utf"))


@pytest.mark.parametrize(("copies", "filler"), [(1, 0), (1, 2000), (500, 0)])
@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1251", "Ответ верный, потому что сумма равна пяти."),
        ("koi8-r", "Сначала сложим числа, а потом разделим на два."),  # noqa: RUF001
        ("cp1253", "Η απάντηση είναι σωστή, επειδή το άθροισμα είναι πέντε."),  # noqa: RUF001
        ("cp1250", "Odpowiedź jest błędna, ponieważ suma wynosi pięć."),
        ("cp1254", "Cevap yanlış, çünkü sayıların toplamı beş değildir."),  # noqa: RUF001
        ("cp1252", "La réponse est fausse, car la deuxième étape divise par zéro."),
        ("cp1252", "Die Lösung ist falsch, weil die Größe für fünf gewählt wurde."),
        ("gb18030", "答案是四十二。因为我们先把两个数相加。再除以二。"),
        ("big5", "答案是四十二。因為我們先把兩個數相加。再除以二。"),
        ("cp932", "答えは四十二です。なぜなら、二つの数を足すからです。"),
        ("cp949", "정답은 사십이입니다. 두 수를 먼저 더하기 때문입니다."),
    ],
)
def test_other_encodings_are_read_and_named(tmp_path, encoding, text, copies, filler):
    table = opened(tmp_path, table_of(*["Plain."] * filler, *[text] * copies).encode(encoding))
    assert table.frame.output.iloc[-1] == text
    (warning,) = table.warnings
    assert "was read as" in warning and text[:4] not in warning


def test_a_named_encoding_is_obeyed(tmp_path):
    russian = table_of("Ответ 42")
    table = opened(tmp_path, russian.encode("cp1251"), "windows-1251")
    assert (table.frame.output.item(), table.warnings) == ("Ответ 42", [])
    assert opened(tmp_path, b'\xef\xbb\xbf"id",method,output\n1,m,a', "UTF8").frame.id.item() == "1"
    assert "garbles" in opened(tmp_path, table_of("é").encode(), "latin-1").warnings[0]
    for name, expected in (("utf-8", "line 2"), ("utf-16", "line 1"), ("zip", "no encoding 'zip'")):
        with pytest.raises(judgekit.InputError, match=expected):
            opened(tmp_path, russian.encode("cp1251"), name)


def test_the_flag_of_an_audit_and_an_import(tmp_path):
    (tmp_path / "o.csv").write_text("id,method,length\nя,full_kv,5\n", "utf-8")
    (tmp_path / "v.csv").write_text("id,judge,label\nя,судья,1\n", "cp1251")
    tables = ["--outputs", "o.csv", "--verdicts", "v.csv", "--baseline", "full_kv", "--out", "a"]
    done = run(tmp_path, "audit", *tables, "--encoding", "verdicts=cp1251", "--json")
    assert (json.loads(done.stdout)["about"]["judges"], done.stderr) == (["судья"], "")
    study = judgekit.Study.init(tmp_path)
    study.import_outputs(tmp_path / "o.csv")
    assert run(tmp_path, "import", "verdicts", "v.csv", "--encoding", "cp1251").returncode == 0
    assert study.status()["judges"][0]["judge"] == "судья"


def as_workbook(text):
    frame(text).to_excel(content := io.BytesIO(), index=False)
    return content.getvalue()


@pytest.mark.parametrize("ending", PACKERS)
@pytest.mark.parametrize(
    "name", ["clean.csv", "unicode.txt", "lines.jsonl", "split.json", "table.parquet", "book.xlsx"]
)
def test_packed_tables(tmp_path, name, ending):
    paths = [tmp_path / f"{table}-{name}{ending}" for table in ("outputs", "verdicts")]
    for path, text in zip(paths, (OUTPUTS, VERDICTS), strict=True):
        path.write_bytes(PACKERS[ending](SAVED.get(name, as_workbook)(text)))
    assert_clean(read(*paths))


@pytest.mark.parametrize("ending", PACKERS)
def test_packed_logs(tmp_path, ending):
    for path in (kvpress(tmp_path), lm_eval(tmp_path, doc()), inspect(tmp_path, sample())):
        (packed := path.with_name(path.name + ending)).write_bytes(
            PACKERS[ending](path.read_bytes())
        )
        assert outputs(packed) == outputs(path)


@pytest.mark.parametrize("ending", PACKERS)
def test_a_packed_file_that_is_damaged_too_large_or_only_named_so(tmp_path, ending, monkeypatch):
    plain = table_of(*map(str, range(5000))).encode()
    packed, name = PACKERS[ending](plain), f"outputs.csv{ending}"
    assert len(opened(tmp_path, plain, name=name).frame) == 5000
    for damaged in (packed[:-40], packed[:8], packed[:12] + b"\xff" * 40 + packed[52:]):
        with pytest.raises(judgekit.InputError, match=name):
            opened(tmp_path, damaged, name=name)
    monkeypatch.setattr(opening, "MAX_FILE_BYTES", len(plain) - 1)
    with pytest.raises(judgekit.InputError, match=r"once unpacked.*limit"):
        opened(tmp_path, packed, name=name)


@pytest.mark.parametrize(
    "rows",
    [
        '1\tm\t"Well, it is 5\n2\tm\tsix\n3\tm\tIt is 12"\n4\tm\tok',
        '1\tm\t"Well\r\n\r\n2\tm\r\n3\tm\t12"',
        '1\t"m\tone\n2\tm"\ttwo',
    ],
)
def test_rows_between_two_stray_quotation_marks_are_not_lost(tmp_path, rows):
    with pytest.raises(judgekit.InputError, match=r"row 2: .*quotation mark"):
        opened(tmp_path, f"id\tmethod\toutput\n{rows}\n".encode())


@pytest.mark.parametrize(
    "texts",
    [
        ["if x:\n\t\treturn 1\n\tpass"],
        ["Table:\nx\t1\ny\t2"],
        ['He said "so"\nand left', "a\nb\tc\td"],
    ],
)
def test_a_tsv_that_is_really_quoted(tmp_path, texts):
    table = pd.DataFrame({"id": range(len(texts)), "method": "m", "output": texts})
    content = table.to_csv(sep="\t", index=False).encode()
    assert opened(tmp_path, content).frame.output.tolist() == texts


def test_json_is_read_alike_wherever_its_blocks_end(tmp_path, monkeypatch):
    rng = random.Random(0)
    texts = ['a"\\\n', "\U0001f600é", "x" * 50, "", "]}, "]
    records = [
        {"id": n, "method": "m", "output": rng.choice(texts), "more": [-1e-5, None, True]}
        for n in range(40)
    ]
    lines = "\n".join(map(json.dumps, records))
    for size in (1, 2, 7, 64):
        monkeypatch.setattr(jsonfiles, "MB", size)
        for content in (json.dumps(records), json.dumps(records, indent=1), lines):
            found = opened(tmp_path, content.encode(), name="o.json").frame
            assert found.output.tolist() == [record["output"] for record in records]
        with pytest.raises(judgekit.InputError, match="line 31: not valid JSON"):
            opened(tmp_path, lines.replace('"id": 30', "id: 30").encode())
    for cut in (json.dumps(records)[:-1], json.dumps(records) * 2):
        with pytest.raises(judgekit.InputError, match="not valid JSON"):
            opened(tmp_path, cut.encode())
