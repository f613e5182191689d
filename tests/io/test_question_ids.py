"""Ids that passed through pandas, R or a spreadsheet pair the same outputs."""

import pandas as pd
import pytest

import judgekit
from tests.helpers import assert_same, one


def tables(full, small, **more):
    outputs = pd.DataFrame({"question_id": [*full, *small], "length": 9, **more})
    outputs["method"] = ["full_kv"] * len(full) + ["small"] * len(small)
    outputs["id"] = range(len(outputs))
    return outputs, outputs.assign(judge="j", label=outputs.method == "full_kv")


def audited(full, small, **more):
    return judgekit.audit(*tables(full, small, **more), baseline="full_kv")


def pairs(result):
    return one(result.flips, method="small", judge="j").n


IDS = ["1", "2", "100000", "30"]


@pytest.mark.parametrize(
    "saved",
    [
        ["1.0", "2.0", "100000.0", "30.0"],
        ["1", "2", "1e+05", "30"],
        ["1,00", "2,00", "1.00E+05", "3.00E+01"],
    ],
)
def test_other_spellings_of_a_whole_number(saved):
    result = audited(IDS, saved, seed=["7"] * 4 + ["7.0"] * 4)
    assert pairs(result) == 4
    assert_same(result, audited(IDS, IDS, seed="7"))


def test_across_two_imports_and_the_retrieval_tables(tmp_path):
    study = judgekit.Study.init(tmp_path)
    outputs, verdicts = tables(IDS, [f"{id}.0" for id in IDS])
    for _, part in outputs.groupby("method"):
        study.import_outputs(part)
    study.import_verdicts(verdicts)
    study.import_retrieval(outputs.assign(passage_id="5.0", rank=1))
    study.import_relevance(pd.DataFrame({"question_id": IDS, "passage_id": "5", "relevance": 1}))
    result = study.audit()
    assert pairs(result) == 4
    assert set(result.retrieval_metrics.query("method == 'small'").n) == {4}


@pytest.mark.parametrize(
    ("mark", "ids", "more"),
    [
        *((mark, ["1", "2", "?"], {}) for mark in ("NaN", "nan", "<NA>", "#N/A", "NULL")),
        ("NA", ["a", "b", "?", "?"], {}),
        ("None", ["a", "b", "?"], {"question": list("ABCABD")}),
    ],
)
def test_a_missing_value_joins_nothing(mark, ids, more):
    marked, blank = ([id.replace("?", cell) for id in ids] for cell in (mark, ""))
    with pytest.warns(judgekit.InputWarning, match=f"row 2: question_id '{mark}'.*missing value"):
        result = audited(marked, marked, **more)
    assert pairs(result) == 2
    assert_same(result, audited(blank, blank, **more))


def test_a_question_that_is_really_called_na():
    regions = ["EU", "NA"]
    assert pairs(audited(regions, regions, question=list("ABAB"))) == 2
    with pytest.warns(judgekit.InputWarning, match="'NA'.* one question"):
        assert pairs(audited(regions, regions)) == 2


@pytest.mark.parametrize(
    ("full", "small", "more", "doubt", "paired"),
    [
        (["1", "1.1"], ["1.0", "1.1"], {}, "'1.0' is kept apart from '1'", 1),
        (["1", "1.0"], ["1", "1.0"], {"question": list("ABAB")}, "their questions differ", 2),
        (["007", "8"], ["7", "8"], {}, "'007' is kept apart from '7'", 1),
        (["1.23457E+15"], ["1.23457E+15"], {}, "rounded the question_id", 1),
    ],
)
def test_what_is_ambiguous_is_said(full, small, more, doubt, paired, tmp_path):
    with pytest.warns(judgekit.InputWarning, match=doubt):
        assert pairs(audited(full, small, **more)) == paired
    with pytest.warns(judgekit.InputWarning, match=doubt):
        judgekit.Study.init(tmp_path).import_outputs(tables(full, small, **more)[0])
