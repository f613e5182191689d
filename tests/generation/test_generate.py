import json
import shutil
import subprocess
import sys

import pandas as pd
import pytest

from judgekit import InputError, InputWarning
from judgekit.context import Context
from judgekit.generation import running, stage
from judgekit.generation.engine.protocols import Protocols
from judgekit.generation.engine.versions import NEEDLES
from judgekit.generation.workers import Lost
from tests.generation.studies import (
    QUESTIONS,
    assert_same_work,
    judge_all,
    outputs_of,
    query,
    save_tiny_model,
    study_in,
)


def named(calls, name):
    return [job for called, job in calls if called == name]


def test_each_output_records_how_it_was_made(configured, calls):
    study = configured(methods=["full_kv", "knorm@4", "kivi@2bit", "no_think"], seeds=[0, 7])
    assert study.status()["next"] == "judgekit generate"
    done, outputs = study.generate(), outputs_of(study)

    assert done.outputs == len(outputs.groupby(["method", "question_id", "seed"])) == 48
    assert len(named(calls, "traces")) == 12
    assert (len(named(calls, "load")), len(named(calls, "replay"))) == (1, 12)
    assert set(outputs.model) == {"tiny"}
    assert [json.loads(text) for text in set(outputs.decoding)] == [
        {"temperature": 0.6, "top_p": 0.95, "top_k": 20}
        | {"max_trace_tokens": 16, "max_answer_tokens": 12}
    ]
    by_method = {
        name: rows.set_index(["question_id", "seed"]) for name, rows in outputs.groupby("method")
    }
    full, small = by_method["full_kv"].sort_index(), by_method["knorm@4"].sort_index()
    assert full.trace.equals(small.trace) and by_method["no_think"].trace.isna().all()
    assert (full.trace_text.xs("0", level="seed") != full.trace_text.xs("7", level="seed")).any()
    long = full.tokens_kept > 4
    assert long.any() and (small.tokens_kept[long] == 4).all()
    assert (small.cache_bytes[long] < full.cache_bytes[long]).all()
    assert "Nothing was compressed by 'kivi@2bit' on 'sums'" in repr(study.status())
    assert not study.status()["next"].startswith("judgekit generate")


def test_cut_offs_are_marked_graded_and_counted(configured):
    study = configured(seeds=[0, 1, 2])
    done, outputs = study.generate(), outputs_of(study)
    cut = outputs[outputs.stop_reason == "length"]
    assert {"length", "trace_length", "stop"} == set(outputs.stop_reason)
    assert (cut.length == 12).all()
    assert set(cut.answer_outcome) == {"no answer"}
    assert done.cut_off == (outputs.stop_reason != "stop").sum()
    note = f"{len(cut)} of 36 generated answers stopped at max_answer_tokens"
    assert note in repr(study.status())
    judge_all(study)
    with pytest.warns(InputWarning) as caught:
        table = study.audit().study_tables["generation"]
    assert any(note in str(warning.message) for warning in caught)
    assert table.answers_cut_off.sum() == len(cut)
    assert (table.peak_bytes > 0).all() and (table.batch_seconds > 0).all()


def test_a_rerun_and_the_status_load_no_torch(configured):
    study = configured()
    study.generate()
    script = (
        "import sys, judgekit; study = judgekit.Study(sys.argv[1]); study.status();"
        "print(study.generate().unchanged, 'torch' in sys.modules)"
    )
    said = subprocess.check_output([sys.executable, "-c", script, study.folder], text=True)
    assert said.split() == ["12", "False"]


def test_added_work_reuses_traces_and_equals_one_run(configured, calls, tmp_path, model):
    configured(task={"limit": 3}, batch_size=2).generate()
    calls.clear()
    settings = {"methods": ["full_kv", "knorm@4", "tova@4"]}
    study = configured(**settings)
    assert study.generate()[:4:3] == (12, 6)
    assert len(named(calls, "traces")) == 3
    assert sorted(len(job.methods) for job in named(calls, "replay")) == [1, 1, 1, 3, 3, 3]
    whole = study_in(tmp_path / "whole", model, **settings)
    whole.generate()
    assert_same_work(study, whole)


@pytest.mark.parametrize("fault", [KeyboardInterrupt, InputError("Too long.")])
def test_finished_questions_outlive_a_fault(configured, monkeypatch, fault):
    study, real = configured(batch_size=1), Protocols.lay_out

    def lay_out(protocols):
        job = protocols.job
        if job.stage == "replay" and job.prompt.user.startswith(QUESTIONS[2]["question"]):
            raise fault
        return real(protocols)

    with monkeypatch.context() as patch:
        patch.setattr(Protocols, "lay_out", lay_out)
        with pytest.raises((KeyboardInterrupt, InputError)) as caught:
            study.generate()
    kept = 4 if fault is KeyboardInterrupt else 10
    assert kept == 4 or "question 'q2' of 'sums', seed 0: Too long." in str(caught.value)
    assert len(outputs_of(study)) == kept
    assert study.generate().outputs == 12 - kept


def test_a_job_whose_worker_is_lost_is_named_and_spares_the_others(configured, monkeypatch):
    real = running.run_jobs

    def losing_one(*arguments):
        for job, result in real(*arguments):
            is_lost = job.stage == "replay" and job.instance_key[1] == "q1"
            yield job, Lost(3, "It was killed.") if is_lost else result

    monkeypatch.setattr(running, "run_jobs", losing_one)
    study = configured(task={"limit": 3})
    with pytest.raises(InputError, match=r"2 outputs of 6 .*'q1'.* lost 3 times\. It was killed"):
        study.generate()
    context = Context(study.folder)
    with context.open() as db:
        planned = stage.plan(context, db)
    assert (planned.done, [each.question.id for each in planned.todo]) == (4, ["q1"])


def test_questions_too_long_for_the_model_spare_the_others(configured):
    long = [{"id": f"long{n}", "question": "1 " * 3000} for n in range(13)]
    study = configured(questions=[*long, *QUESTIONS[:2]])
    with pytest.raises(InputError, match=r"26 outputs of 30 .* question 'long0'"):
        study.generate()
    assert set(outputs_of(study).question_id) == {"q0", "q1"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"temperature": 1.5}, "temperature was 0.6, and is now 1.5"),
        ({"dtype": "float16"}, "dtype was 'float32', and is now 'float16'"),
        ({"task": {"prompt": "math"}}, "the prompt's user was"),
        ({"options": {"streaming_llm": {"sinks": 1}}}, "sinks was 4, and is now 1"),
        (
            {"questions": [QUESTIONS[0] | {"question": "3 3"}, QUESTIONS[1]]},
            "question 'q0' of 'sums', seed 0 has changed",
        ),
    ],
)
def test_a_changed_setting_needs_replace(configured, tmp_path, model, change, message):
    usual = {"methods": ["full_kv", "streaming_llm@6"], "questions": QUESTIONS[:2]}
    study = configured(**usual)
    study.generate()
    judge_all(study)
    before = outputs_of(study)
    configured(**usual | change)
    with pytest.raises(InputError, match=message):
        study.generate()
    pd.testing.assert_frame_equal(outputs_of(study), before)
    assert study.status()["next"] == "judgekit generate --replace"

    study.generate(replace=True)
    fresh = study_in(tmp_path / "fresh", model, **usual | change)
    fresh.generate()
    assert_same_work(study, fresh)
    same_text = (outputs_of(study).text_hash == before.text_hash).sum()
    assert len(query(study, "SELECT * FROM current_verdicts")) == same_text
    assert len(query(study, "SELECT * FROM verdicts")) == 4


def test_a_task_has_its_own_limits(configured, tmp_path, model):
    limits = {"max_trace_tokens": 3, "max_answer_tokens": 2}
    study = configured(task=limits)
    path = study.folder / "study.toml"
    second = '}, {"name" = "long", "path" = "questions.jsonl"}]'
    path.write_text(path.read_text().replace("}]", second))
    study.generate()
    joined = "outputs o JOIN traces t ON t.key = trace GROUP BY task"
    longest = query(study, f"SELECT task, max(o.length), max(t.length) FROM {joined}")
    assert longest.to_numpy().tolist() == [["long", 12, 16], ["sums", 2, 3]]
    assert configured(**limits).generate()[:4:3] == (0, 12)


def test_protecting_the_closing_redoes_only_the_replays(configured, calls):
    methods = ["full_kv", "tova@4", "no_think", "knorm@4+e2e"]
    configured(methods=methods).generate()
    study = configured(methods=methods, protect_closing=True)
    with pytest.raises(
        InputError, match=r"12 outputs .* protect_closing was unset, and is now True"
    ):
        study.generate()
    before = outputs_of(study)
    assert study.generate(replace=True).outputs == 12 and len(named(calls, "traces")) == 6
    assert set(before.method[before.output != outputs_of(study).output]) == {"tova@4"}


def test_settings_without_effect_change_nothing(configured):
    configured(temperature=0).generate()
    study = configured(temperature=0.0, top_k=3, dtype="float32", device="cpu", batch_size=1)
    assert study.generate()[:4:3] == (0, 12)


def test_new_weights_under_an_old_name_are_noticed(configured, tmp_path, model, other_model):
    shutil.copytree(model, tmp_path / "study" / "weights")
    study = configured(model="weights")
    study.generate()
    shutil.rmtree(study.folder / "weights")
    assert study.generate().unchanged == 12  # A finished study travels without its model.
    shutil.copytree(other_model, study.folder / "weights")
    with pytest.raises(InputError, match="revision was"):
        study.generate()
    assert study.generate(replace=True).outputs == 12


def test_a_dropped_method_cannot_stay_beside_new_settings(configured):
    study = configured()
    study.generate()
    configured(methods=["full_kv"])
    assert "no longer asks for 6 generated outputs" in repr(study.status())
    configured(methods=["full_kv", "tova@4"], temperature=1).generate(replace=True)
    assert set(outputs_of(study).method) == {"full_kv", "tova@4"}

    judge_all(study)
    with pytest.raises(InputError, match="neither removed nor generated again"):
        configured(methods=["full_kv"]).generate(replace=True)
    assert len(query(study, "SELECT * FROM current_verdicts")) == 12


def test_checkpoints_and_end_to_end_methods(configured, other_model, tmp_path):
    methods = ["full_kv", "int4", "int4+e2e", "knorm@4+e2e"]
    study = configured(methods=methods, checkpoints={"int4": {"model": other_model}})
    study.generate()
    outputs = outputs_of(study)
    assert set(outputs.model) == {"tiny"}
    traces, texts = (
        outputs.pivot(index="question_id", columns="method", values=name)
        for name in ("trace_text", "output")
    )
    assert traces.int4.equals(traces.full_kv) and not texts.int4.equals(texts.full_kv)
    assert not traces["knorm@4+e2e"].equals(traces.full_kv)

    alone = study_in(tmp_path / "alone", other_model, methods=["full_kv"])
    alone.generate()
    own = outputs_of(alone).set_index("question_id").sort_index()
    assert traces["int4+e2e"].tolist() == own.trace_text.tolist()

    manifest = study.export(tmp_path / "export").read_text()
    conditions = {row["method"]: row for row in json.loads(manifest)["generation"]["conditions"]}
    assert conditions["int4"]["checkpoint"] == "other"
    assert conditions["int4"]["revision"] != conditions["full_kv"]["revision"]
    assert conditions["knorm@4+e2e"]["options"]["budget"] == 4
    assert str(tmp_path.parent) not in manifest


def test_one_method_runs_under_several_settings(configured):
    methods = ["full_kv", "kv_quant@8bit", "kv_quant@4bit", "kv_quant@4bit-g4"]
    options = {"kv_quant": {"axis": "channel"}, "kv_quant@4bit-g4": {"group_size": 4}}
    study = configured(methods=methods, options=options, task={"limit": 1, "grader": "none"})
    study.generate()
    sizes = outputs_of(study).set_index("method").cache_bytes
    assert sizes["kv_quant@4bit-g4"] > sizes["kv_quant@4bit"]
    context = Context(study.folder)
    with context.open() as db:
        page = repr(stage.report_sections(context, db))
    assert "quantization is simulated" in page
    for method, size in zip(methods[1:], (0, 64, 4), strict=True):
        assert f"{method}: axis channel, group_size {size}" in page


def test_heads_are_calibrated_once_or_read_from_a_file(configured, calls):
    configured(methods=["full_kv", "headkv@4"], task={"limit": 1}).generate()
    study = configured(methods=["full_kv", "headkv@4"], task={"limit": 2})
    study.generate()
    assert len(named(calls, "calibration")) == 1
    (study.folder / "heads.json").write_text("[[1, 0, 0, 0], [0, 0, 0, 5]]")
    configured(methods=["full_kv", "headkv@4"], task={"limit": 2}, head_scores="heads.json")
    with pytest.raises(InputError, match=r"2 outputs .* head_scores was '\w{32}'"):
        study.generate()
    assert study.generate(replace=True).outputs == 2
    assert len(named(calls, "calibration")) == 1


def test_a_users_method_is_found_in_the_studys_folder(configured):
    study = configured(
        methods=["full_kv", "knorm@4", "mine@4"], options={"mine": {"class": "mine:Mine"}}
    )
    (study.folder / "mine.py").write_text(
        "from judgekit.generation.methods import Eviction\n"
        "class Mine(Eviction):\n"
        "    def score(self, layer):\n"
        "        return -layer.keys.norm(dim=-1)\n"
    )
    study.generate()
    texts = outputs_of(study).pivot(index="question_id", columns="method", values="output")
    assert texts["mine@4"].equals(texts["knorm@4"]) and not texts["mine@4"].equals(texts.full_kv)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"methods": ["snapvk@4"]}, "Did you mean 'snapkv'"),
        ({"methods": ["full_kv", "full_kv"]}, "has 'full_kv' twice"),
        ({"options": {"snapkv@4": {"window": 2}}}, "not a family"),
        ({"methods": ["kv_quant@4bit-g8"]}, "has a tag, so it needs options"),
        ({"checkpoints": {"kivi": {"model": "x"}}}, "has a method's name"),
        ({"protocol": "rag"}, "line 1: the rag protocol needs passages"),
        ({"protocol": "rag", "perturb": ["end"]}, "cannot perturb"),
        ({"perturb": ["wrong_chain"]}, "two or more seeds"),
        ({"task": {"claim": "It is 3."}}, r"must have \$answer"),
        ({"protocol": "rag", "server": {"base_url": "http://127.0.0.1:1"}}, "is for traces"),
        ({"task": {"format": "gsm"}}, "Did you mean 'gsm8k'"),
        ({"task": {"grader": "choice"}}, "line 1: The 'choice' grader needs a letter"),
        ({"task": {"prompt": "mine.toml"}}, "Cannot read the prompt"),
        ({"task": {"path": "none.csv"}}, "Cannot read .*none.csv"),
    ],
)
def test_mistakes_are_found_before_the_model_loads(configured, calls, settings, message):
    with pytest.raises(InputError, match=message):
        configured(**settings).generate()
    assert not calls


def test_imported_lengths_in_words_are_not_mixed_with_tokens(configured):
    study = configured()
    study.import_outputs(pd.DataFrame({"id": ["a"], "method": "api", "output": "Two words"}))
    with pytest.raises(InputError, match="length in tokens"):
        study.generate()


def test_an_import_over_a_generated_output_drops_its_trace(configured):
    study = configured()
    study.generate()
    row = outputs_of(study)[["id", "method", "model", "task", "length"]][:1].assign(output="Mine")
    study.import_outputs(row, replace=True)
    assert outputs_of(study).trace.isna().sum() == 1
    with pytest.raises(InputError, match="an imported output has the id"):
        study.generate()


def test_under_rag_a_cut_off_answer_is_graded_on_what_it_has(configured):
    questions = [row | {"passages": ["1 2 3", "4 5"]} for row in QUESTIONS]
    study = configured(questions=questions, protocol="rag", methods=["full_kv", "kv_quant@2bit"])
    study.generate()
    cut = outputs_of(study).query("stop_reason == 'length'")
    contained = [row.reference_answer in row.output.split() for row in cut.itertuples()]
    assert any(contained) and cut.answer_correct.tolist() == contained
    assert "graded on what they had written" in repr(study.status())


def test_a_dropped_seed_cannot_keep_a_methods_old_options_or_weights(
    configured, model, other_model
):
    settings = {"methods": ["full_kv", "streaming_llm@6", "int4"], "task": {"limit": 1}}
    study = configured(seeds=[0, 1], checkpoints={"int4": {"model": model}}, **settings)
    study.generate()
    settings |= {"options": {"streaming_llm": {"sinks": 1}}}
    configured(checkpoints={"int4": {"model": other_model}}, **settings).generate(replace=True)
    assert outputs_of(study).query("seed == '1'").method.tolist() == ["full_kv"]


def test_new_needles_calibrate_again(configured, calls, monkeypatch):
    study = configured(methods=["full_kv", "headkv@4"], task={"limit": 1})
    study.generate()
    monkeypatch.setitem(NEEDLES, "needles", NEEDLES["needles"][::-1])
    with pytest.raises(InputError, match=r"1 output .* head_scores was"):
        study.generate()
    assert study.generate(replace=True).outputs == 1
    assert len(named(calls, "calibration")) == 2


def test_a_method_that_is_idle_on_one_task_is_named(configured):
    study = configured(task={"limit": 1, "name": "short"})
    study.import_traces(pd.DataFrame({"id": ["q0"], "trace": "1 2"}))
    study.generate()
    configured(task={"limit": 1, "name": "long"})
    study.import_traces(pd.DataFrame({"id": ["q0"], "trace": "1 2 3 4 5 6 7"}))
    study.generate()
    assert "Nothing was compressed by 'knorm@4' on 'short' with 'tiny':" in repr(study.status())


def test_only_traces_cut_for_the_answers_room_depend_on_its_limit(configured, calls, tmp_path):
    model = save_tiny_model(tmp_path / "short", seed=0, max_position_embeddings=100)
    settings = {"model": model, "methods": ["full_kv"], "max_trace_tokens": 500, "seeds": [0, 1]}
    study = configured(max_answer_tokens=2, **settings)
    study.generate()
    before = query(study, "SELECT * FROM traces")
    cut = before[before.stop_reason == "length"]
    assert 0 < len(cut) < len(before)
    calls.clear()
    configured(max_answer_tokens=6, **settings).generate(replace=True)
    assert len(named(calls, "traces")) == len(cut)
    after = query(study, "SELECT t.* FROM outputs JOIN traces t ON t.key = trace")
    assert set(after[after.stop_reason == "length"].length) == {cut.length.max() - 4}
    assert study.generate().outputs == 0


def test_a_model_that_thinks_unannounced_stops_the_run(configured, calls, tmp_path):
    model = save_tiny_model(tmp_path / "thinker", seed=0, word="</think>")
    study = configured(model=model)
    with pytest.raises(InputError, match=r"^\S+ wrote a think tag.*`thinks = true`"):
        study.generate()
    assert len(outputs_of(study)) < 12
    configured(model=model, thinks=False).generate()
    assert outputs_of(study).trace_text.str.contains("</think>").any()
    with pytest.raises(InputError, match="thinks was unset, and is now True"):
        configured(model=model, thinks=True).generate()
    study.generate(replace=True)
    assert not outputs_of(study).trace_text.str.contains("</think>").any()


def test_a_long_reader_costs_no_work(configured, calls, monkeypatch, read_for_long):
    study, real, readers = configured(), running.record_of, []

    def beside_a_reader(*arguments):
        readers.append(None if readers else read_for_long(study))
        return real(*arguments)

    monkeypatch.setattr(running, "record_of", beside_a_reader)
    assert study.generate().outputs == 12
    assert [name for name, _ in calls].count("replay") == 6
