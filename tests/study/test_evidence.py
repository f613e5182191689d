"""A study, its export and its tables give the same evidence."""

import json

import pandas as pd
import pytest

import judgekit
from analyses import evidence_data
from judgekit.context import Context
from judgekit.records import EVIDENCE_TABLES
from tests.helpers import assert_same, one, run


@pytest.fixture
def given():
    return evidence_data.everything(questions=24)


def configure(study, text):
    (study.folder / "study.toml").write_text(f'baseline = "full_kv"\n{text}')


def fill(study, given):
    for name in ("outputs", "verdicts", "human", *EVIDENCE_TABLES):
        getattr(study, f"import_{name}")(given[name])


def of_export(manifest):
    paths = {path.stem: path for path in manifest.parent.iterdir() if path.suffix != ".parquet"}
    del paths["manifest"]
    return judgekit.audit(**paths, **json.loads(manifest.read_text())["settings"])


@pytest.mark.filterwarnings("ignore:Not a fair comparison")
def test_tables_study_and_export_agree(empty, given, tmp_path):
    outputs = given["outputs"]
    unlabelled = outputs.index[~outputs.id.isin(given["human"].id) & (outputs.method == "no_think")]
    outputs.loc[unlabelled[0], ["context", "question", "decoding"]] = "Other"
    pool = ["kv_quant@2bit", "kv_quant@4bit", "kv_quant@8bit"]
    configure(
        empty, f'[rubric]\nname = "faithfulness"\n[audit]\ncompressed = {pool}\ncutoffs = [2]'
    )
    fill(empty, given)
    result = empty.audit()
    assert {"question", "passages", "decoding.top_k"} <= set(result.mismatches.difference)
    assert len(result.token_f1) and len(result.cache_size) and len(result.perturbation)
    from_tables = judgekit.audit(**given, compressed=pool, cutoffs=[2], criterion="faithfulness")
    for other in (from_tables, of_export(empty.export(tmp_path / "out"))):
        assert_same(other, result)
        assert other.about["settings"] == result.about["settings"]
        assert set(other.about["warnings"]) <= set(result.about["warnings"])


def test_imports_are_safe_to_repeat_and_replace_whole_lists(empty, given):
    lists = given["retrieval"]
    assert empty.import_retrieval(lists)[:3] == (48, 0, 0)
    assert empty.import_retrieval(lists[::-1])[:3] == (0, 0, 48)
    shorter = lists.query("question_id == 0 and rank < 3")
    with pytest.raises(judgekit.InputError, match="question_id '0' is already in the study"):
        empty.import_retrieval(shorter)
    with pytest.raises(judgekit.InputError, match="with a task and rows without"):
        empty.import_retrieval(shorter.assign(task="t"))
    assert empty.import_retrieval(shorter, replace=True)[:3] == (0, 2, 0)
    for name in ("perturbed", "relevance"):
        add = getattr(empty, f"import_{name}")
        assert add(given[name]).added == add(given[name]).unchanged == len(given[name])
    with Context(empty.folder).open() as db:
        assert db.execute("SELECT count(*) FROM retrieval").fetchone() == (len(lists) - 20,)


def test_an_export_neither_overwrites_a_users_table_nor_keeps_anothers(study, given, tmp_path):
    folder = study.export(tmp_path / "out").parent
    (folder / "retrieval.csv").write_text("mine")
    study.export(folder)
    other = judgekit.Study.init(tmp_path / "other")
    fill(other, given)
    with pytest.raises(judgekit.InputError, match=r"retrieval\.csv.*--force"):
        other.export(folder)
    assert (folder / "retrieval.csv").read_text() == "mine"
    (folder / "retrieval.csv").unlink()
    other.export(folder)
    study.export(folder)
    assert not any(path.stem in EVIDENCE_TABLES for path in folder.iterdir())


@pytest.mark.parametrize(("text", "length"), [("continuation", 10), ("whole", 510)])
def test_the_length_is_that_of_the_judged_text(empty, tmp_path, text, length):
    configure(empty, f'[rubric]\ntext = "{text}"')
    outputs = pd.DataFrame({"id": ["a", "b"], "method": ["full_kv", "no_think"], "length": 10})
    empty.import_outputs(outputs)
    empty.import_verdicts(outputs.assign(judge="j", label=1))
    with Context(empty.folder).open() as db:
        db.execute("INSERT INTO traces (key, text, length) VALUES ('t', 'Let me see.', 500)")
        db.execute("UPDATE outputs SET trace = 't', tokens_kept = 2.5 WHERE id = 'a'")
    manifest = empty.export(tmp_path / "out")
    for result in (empty.audit(), of_export(manifest)):
        assert result.lengths["median"].tolist()[:2] == [length, 10]
    row = pd.read_parquet(manifest.with_name("outputs.parquet")).iloc[0]
    assert (row.trace, row.trace_length, row.tokens_kept) == ("Let me see.", 500, 2.5)


def test_a_length_that_counts_an_unseen_trace_is_warned_of(empty):
    outputs = pd.DataFrame({"id": ["a"], "method": "full_kv", "output": "<think>Hm</think> 4"})
    empty.import_outputs(outputs)
    empty.import_verdicts(outputs.assign(judge="j", label=1))
    empty.import_human(outputs.assign(annotator="a", label=1))
    assert empty.audit().about["warnings"] == []  # What others' judges saw is not known.
    with Context(empty.folder).open() as db:
        db.execute("UPDATE verdicts SET import = NULL")
    with pytest.warns(judgekit.InputWarning, match="1 imported outputs hold a trace"):
        empty.audit()
    configure(empty, '[rubric]\ntext = "whole"')
    assert empty.audit().about["warnings"] == []


def test_the_commands(empty, given, tmp_path):
    for name in ("outputs", "verdicts", "relevance", "perturbed"):
        getattr(empty, f"import_{name}")(given[name])
    given["retrieval"].to_csv(tmp_path / "lists.csv")
    assert (
        "48 added"
        in run(tmp_path, "import", "retrieval", "lists.csv", "--study", empty.folder).stdout
    )
    empty.export(tmp_path / "e")
    flags = [f"--{name}=e/{name}.parquet" for name in ("outputs", "verdicts", *EVIDENCE_TABLES[1:])]
    flags += ["--settings=e/manifest.json", "--compressed=kivi@2bit", "--cutoff=2"]
    done = run(tmp_path, "audit", *flags, "--out=audit", "--json")
    assert "Pass it with --perturbed" in done.stderr
    saved = json.loads(done.stdout)
    assert saved["about"]["compressed"] == ["kivi@2bit"]
    row = one(
        pd.DataFrame(saved["tables"]["retrieval_metrics"]), method="full_kv", metric="recall@2"
    )
    best = given["retrieval"].query("method == 'full_kv' and passage_id < 2")
    assert row.estimate == pytest.approx((best["rank"] <= 2).mean())


def test_a_measure_can_be_added_later_and_corrected_with_replace(empty, tmp_path):
    outputs = pd.DataFrame({"id": ["a", "b"], "method": ["full_kv", "x"], "length": 3})
    empty.import_outputs(outputs)
    assert empty.import_outputs(outputs.assign(answer_f1=0.5, cache_bytes=8)).changed == 2
    corrected = outputs.assign(answer_f1=[0.5, 1], cache_bytes=8)
    with pytest.raises(judgekit.InputError, match="answer_f1"):
        empty.import_outputs(corrected)
    assert empty.import_outputs(corrected, replace=True).changed == 1
    exported = pd.read_parquet(empty.export(tmp_path / "out").with_name("outputs.parquet"))
    assert exported.answer_f1.tolist() == [0.5, 1]


def test_other_passages_are_noticed_without_question_ids(empty):
    outputs = pd.DataFrame({"id": ["a", "b"], "method": ["full_kv", "x"], "context": ["p", "q"]})
    empty.import_outputs(outputs.assign(question="Why?", output="So."))
    empty.import_verdicts(outputs[["id"]].assign(judge="j", label=1))
    with pytest.warns(judgekit.InputWarning, match="passages"):
        assert len(empty.audit().mismatches) == 1
