"""The optional columns and tables, as people save them and get them wrong."""

import pandas as pd
import pytest

import judgekit

OUTPUTS = pd.DataFrame({"id": ["1", "2"], "method": ["f", "s"], "length": 1, "question_id": "q"})
VERDICTS = pd.DataFrame({"id": ["1", "2"], "judge": "j", "label": 1})
HEADERS = {
    "retrieval": "method,question_id,passage_id,rank\n",
    "relevance": "question_id,passage_id,relevance\n",
    "perturbed": "id,method,question_id,position,unchanged,adopted\n",
}


def audit(tmp_path, outputs=OUTPUTS, columns=None, **texts):
    for name, text in texts.items():
        (tmp_path / f"{name}.csv").write_text(text)
    files = {name: tmp_path / f"{name}.csv" for name in texts}
    return judgekit.audit(outputs, VERDICTS, baseline="f", columns=columns, **files)


def test_a_spreadsheets_tables_with_other_names(tmp_path):
    result = audit(
        tmp_path,
        columns={"passage_id": "Doc"},
        retrieval="Run 3\n\nMethod;Question ID;Doc;Rank\nf;q;7;1\n;;;\nf;q;007;2,0\n",
        relevance="question_id\tDoc\trelevance\nq\t007\tYes\nq\t7\tFALSE\n",
    )
    assert result.retrieval_metrics.query("metric == 'mrr'").estimate.item() == 0.5


def test_outcomes_as_a_spreadsheet_spells_them(tmp_path):
    rows = "a,f,q,end,1E+00,no\nb,f,r,end,FALSE,\n"
    table = audit(tmp_path, perturbed=HEADERS["perturbed"] + rows).perturbation[:2]
    assert (table.estimate.tolist(), table.n.tolist()) == ([0.5, 0], [2, 1])


@pytest.mark.parametrize(
    ("name", "rows", "message"),
    [
        ("retrieval", "f,q,a,1\nf,q,b,1", "row 3: rank '1' .*another passage"),
        ("retrieval", "f,q,a,1\nf,q,a,2", "row 3: .* is also at row 2"),
        ("retrieval", "f,q,a,0.83", "row 2: rank '0.83' is not a place"),
        ("retrieval", "f,q,a,", "row 2: rank is not a place"),
        ("retrieval", "f,,a,1", "row 2: question_id is blank"),
        ("retrieval", "(all),q,a,1", "is reserved"),
        ("relevance", "q,a,", "row 2: relevance is not a grade"),
        ("relevance", "q,a,-1", "row 2: relevance '-1'"),
        ("relevance", "q,a,1\nq,a,2", "row 3: .* Keep one of the two"),
        ("relevance", "", "has no rows"),
        ("perturbed", "p,f,q,end,perhaps,0", "row 2: unchanged 'perhaps'"),
        ("perturbed", "p,f,q,,1,0", "row 2: position is blank"),
    ],
)
def test_a_fault_is_named(tmp_path, name, rows, message):
    with pytest.raises(judgekit.InputError, match=f"{name}.csv.*{message}"):
        audit(tmp_path, **{name: HEADERS[name] + rows})


def test_a_measure_that_cannot_be_read_does_not_stop_an_audit(tmp_path):
    with pytest.warns(judgekit.InputWarning, match="answer_f1 '85' .* is not used"):
        result = audit(tmp_path, OUTPUTS.assign(answer_f1=85, cache_bytes=["1,024", "512"]))
    assert result.token_f1.empty and result.cache_size.share_of_baseline.tolist() == [1, 0.5]


@pytest.mark.parametrize("form", ["csv", "jsonl", "parquet"])
def test_decoding_settings_survive_each_format(tmp_path, form):
    outputs = OUTPUTS.assign(
        decoding=[{"top_p": 1.0, "sample": True}, {"top_p": 1, "sample": False}]
    )
    path = tmp_path / f"outputs.{form}"
    if form == "jsonl":
        outputs.to_json(path, orient="records", lines=True)
    else:
        getattr(outputs, f"to_{form}")(path, index=False)
    with pytest.warns(judgekit.InputWarning, match="'sample', such as 'false' against 'true'"):
        assert len(audit(tmp_path, path).mismatches) == 1
