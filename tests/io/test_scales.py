"""One reader and one store take judges' and people's ratings on any scale."""

import json

import numpy as np
import pandas as pd
import pytest

import judgekit
from judgekit.context import Context
from judgekit.io import read_inputs
from judgekit.io.importing import stage
from judgekit.ratings import BINARY, Scale
from judgekit.store.database import column
from tests.helpers import assert_same

GRADES = Scale.named("1-5")
OUTPUTS = pd.DataFrame({"id": list("wxyz"), "method": ["full_kv", "small"] * 2, "length": 5})


def ratings(cells):
    return OUTPUTS[["id"]].assign(judge="j", annotator="anna", label=cells)


def read(table, cells, scale, labels):
    sources = {"outputs": OUTPUTS, table: ratings(cells)}
    inputs = read_inputs(sources, methods={}, columns={}, labels=labels, invert=(), scale=scale)
    return getattr(inputs, table)["label"]


@pytest.mark.parametrize("table", ["verdicts", "human"])
@pytest.mark.parametrize(
    ("scale", "cells", "labels", "expected"),
    [
        (BINARY, ["1", "no", "Valid", "skip"], {}, [1, 0, 1, np.nan]),
        (GRADES, ["1", "2.0", "top", "NA"], {"top": 5}, [0, 0.25, 1, np.nan]),
        (Scale.named("pairwise"), ["A", "b", "tie", "draw"], {"draw": "tie"}, [1, 0, 0.5, 0.5]),
    ],
)
def test_a_rating_is_its_level_on_the_scale(table, scale, cells, labels, expected):
    np.testing.assert_array_equal(read(table, cells, scale, labels), expected)


@pytest.mark.parametrize("cell", ["0", "6", "yes"])
def test_a_label_outside_the_scale_is_refused(cell):
    with pytest.raises(judgekit.InputError, match=f"row 2: label '{cell}'.*(scale 1-5|1 to 5)"):
        read("human", ["1", "2", cell, "4"], GRADES, {})


def test_a_study_stores_grades_and_says_what_it_still_needs(tmp_path):
    (tmp_path / "study.toml").write_text('baseline = "full_kv"\nrubric.name = "quality"')
    study = Context(tmp_path)

    def needed():
        with study.open() as db:
            return stage.plan(study, db)

    assert needed() == ["outputs", "verdicts"]
    stage.run(study, "outputs", OUTPUTS[:1])
    assert needed() == ["outputs", "verdicts"]
    stage.run(study, "outputs", OUTPUTS)
    assert needed() == ["verdicts"]
    stage.run(study, "verdicts", ratings([1, 2, 4, 5]))
    assert needed() == []
    with study.open() as db:
        assert column(db, "SELECT label FROM verdicts ORDER BY output") == [0, 0.25, 0.75, 1]


def test_a_judges_grade_may_be_fractional_and_is_missing_outside_the_scale():
    sources = {"outputs": OUTPUTS, "verdicts": ratings(["4,5", "0.67", "7", "5"])}
    inputs = read_inputs(sources, methods={}, columns={}, labels={}, invert=["j"], scale=GRADES)
    np.testing.assert_array_equal(inputs.verdicts["label"], [0.125, np.nan, np.nan, 0])
    assert "2 grades outside the scale 1-5" in inputs.warnings[0]


@pytest.mark.parametrize("table", ["verdicts", "human"])
@pytest.mark.parametrize(
    ("cells", "flag"),
    [
        ([1, 5, 3, 4], "--scale 1-5"),
        ([0, 3, 2, 1], "--scale 0-3"),
        (list("abab"), "--scale pairwise"),
    ],
)
def test_labels_on_another_scale_get_a_message_that_names_it(table, cells, flag):
    with pytest.raises(judgekit.InputError, match=flag):
        read(table, cells, BINARY, {})


@pytest.mark.parametrize("cells", [[0.2, 0.9, 1, 1], [3, 7, 8, 10]])
def test_a_judge_on_another_scale_is_refused(cells):
    with pytest.raises(judgekit.InputError, match=r"'j' run from .* not on the scale 1-5"):
        judgekit.audit(pd.DataFrame({"j": cells * 5}), judge_columns=["j"], scale="1-5")


@pytest.mark.parametrize("name", ["5-1", "1-1", "likert", "1-5000", "0.5-2", None])
def test_an_unknown_scale_is_refused(name):
    with pytest.raises(
        judgekit.InputError, match="binary, pairwise, or the lowest and the highest"
    ):
        judgekit.audit(OUTPUTS, ratings(1), scale=name)


def conversation(reply):
    return [{"role": "user", "content": "Say it"}, {"role": "assistant", "content": reply}]


ARENA = pd.DataFrame(
    {
        "question_id": [1, 1, 2, 3],
        "model_a": ["x", "y", "z", "x"],
        "model_b": ["y", "z", "x", "z"],
        "conversation_a": [conversation("one two three")] * 4,
        "conversation_b": [conversation("one")] * 4,
        "winner": ["model_a", "model_b", "tie", "tie (bothbad)"],
        "gpt": ["A", "a", "b", None],
        "gpt_swapped": ["B", "a", "tie", "b"],
    }
)
AS_PAIRS = {"judge_columns": ["gpt"], "human_columns": ["winner"], "scale": "pairwise"}


def test_chatbot_arenas_columns_and_words(tmp_path):
    ARENA.to_json(path := tmp_path / "arena.jsonl", orient="records", lines=True)
    result = judgekit.audit(path, swapped={"gpt": "gpt_swapped"}, **AS_PAIRS)
    rates = result.rates.query("method == '(all)'").set_index("estimator").estimate
    assert rates.to_dict() == {"judge": 0.4375, "human": 0.5, "corrected": 0.5}
    assert result.about["methods"] == list("xyz") and result.about["n_labelled"] == 4
    assert result.lengths.query("method == '(all)'")[["p05", "p95"]].to_numpy().tolist() == [[1, 3]]


def test_pairs_in_separate_tables_give_the_same_as_in_one():
    table = ARENA.assign(id=list("pqrs"))
    verdicts = table.rename(columns={"gpt": "label", "gpt_swapped": "swapped"}).assign(judge="gpt")
    human = table.rename(columns={"winner": "label"}).assign(annotator="winner")
    separate = judgekit.audit(table, verdicts, human, scale="pairwise")
    assert_same(separate, judgekit.audit(table, swapped={"gpt": "gpt_swapped"}, **AS_PAIRS))


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (ARENA.drop(columns="model_b"), {}, "has the column 'model_a', but no 'method_b'"),
        (ARENA.assign(winner="x"), {}, "row 0: winner 'x' is not a known label. Use a, tie, b"),
        (ARENA, {"swapped": {"gtp": "gpt_swapped"}}, "names 'gtp'.*Did you mean 'gpt'"),
        (ARENA, {"swapped": {"gpt": "gpt"}}, "names 'gpt' twice"),
        (ARENA, {"swapped": {"gpt": "gpt_swapped"}, "scale": "1-5"}, "needs --scale pairwise"),
        (
            ARENA.assign(winner_model_a=[1, 0, 0, 0]),
            {"human_columns": ["winner_model_a"], "labels": {"1": "a", "0": "b"}},
            "marks only one of the three outcomes",
        ),
        (ARENA, {"cuts": 0.5}, "--cut makes binary verdicts"),
    ],
)
def test_faults_in_a_table_of_pairs(table, options, message):
    with pytest.raises(judgekit.InputError, match=message):
        judgekit.audit(table, **AS_PAIRS | options)


@pytest.mark.parametrize("table", ["verdicts", "human"])
@pytest.mark.parametrize(
    ("scale", "cells"),
    [
        ("0-100", ["0%", "25 %", "87,5%", "100/100"]),
        ("0-1", ["0%", "0.25", "87.5%", "1"]),
        ("1-5", ["1/5", "2 / 5", "4.5/5", "5 out of 5"]),
    ],
)
def test_a_grade_may_name_the_top_of_its_scale(table, scale, cells):
    np.testing.assert_allclose(read(table, cells, Scale.named(scale), {}), [0, 0.25, 0.875, 1])


@pytest.mark.parametrize("cell", ["80%", "4/5", "4/100"])
def test_a_grade_out_of_another_top_is_refused(cell):
    with pytest.raises(judgekit.InputError, match=f"row 2: label '{cell}' is not a known label"):
        read("verdicts", ["1", "2", cell, "4"], Scale.named("0-10"), {})


@pytest.mark.parametrize("column", ["j", "h"])
def test_shares_are_not_taken_for_the_worst_grades_of_a_long_scale(column):
    table = pd.DataFrame({"j": [20, 95] * 10, "h": 50}).assign(**{column: [0.2, 0.95] * 10})
    with pytest.raises(judgekit.InputError, match=rf"'{column}' run from 0\.2 to 0\.95"):
        judgekit.audit(table, judge_columns=["j"], human_columns=["h"], scale="0-100")


def test_a_judges_score_is_its_grade_beside_an_empty_column_of_labels():
    sources = {"outputs": OUTPUTS, "verdicts": ratings(None).assign(score=[1, 2, 4.5, 5])}
    inputs = read_inputs(sources, methods={}, columns={}, labels={}, invert=(), scale=GRADES)
    np.testing.assert_array_equal(inputs.verdicts["label"], [0, 0.25, 0.875, 1])


@pytest.mark.parametrize("written", [json.dumps, str, lambda turns: str(np.array(turns))])
def test_a_conversation_in_a_csv_file_gives_only_the_assistants_words(tmp_path, written):
    in_parts = conversation([{"type": "text", "text": "it's one"}])
    sides = {"conversation_a": conversation("one\ntwo three"), "conversation_b": in_parts}
    path = tmp_path / "arena.csv"
    ARENA.assign(**{name: written(turns) for name, turns in sides.items()}).to_csv(
        path, index_label="id"
    )
    pairwise = Scale.named("pairwise")
    inputs = read_inputs(
        {"outputs": path},
        methods={},
        columns={},
        labels={},
        invert=(),
        scale=pairwise,
    )
    assert inputs.outputs[["length", "opponent_length"]].to_numpy().tolist() == [[3, 2]] * 4


def test_an_inverted_judge_is_inverted_in_both_orders_however_its_name_is_spelled():
    result = judgekit.audit(ARENA, swapped={"gpt": "gpt_swapped"}, invert=["GPT"], **AS_PAIRS)
    assert result.rates.query("method == '(all)' and judge == 'gpt'").estimate.item() == 1 - 0.4375


@pytest.mark.parametrize("name", ["verdicts", "human"])
@pytest.mark.parametrize("is_wide", [False, True])
def test_a_rating_of_a_pair_in_the_other_order_is_refused(name, is_wide):
    pairs = ARENA.assign(id=list("pqrs"))
    rated = pairs[["id", "model_a", "model_b"]].assign(anna="a")
    if not is_wide:
        rated = rated.rename(columns={"anna": "label"}).assign(judge="j", annotator="anna")
    turned = rated.assign(model_a=list("xzzx"), model_b=list("yyxz"))
    tables = {"verdicts": rated, "human": rated, name: turned}
    with pytest.raises(judgekit.InputError, match=f"{name} table, row 1: model_a 'z' is the b"):
        judgekit.audit(pairs, **tables, scale="pairwise")


def test_a_table_whose_systems_were_not_found_says_how_to_name_them():
    table = pd.DataFrame({"system": list("xyxy"), "j": [1, 2, 3, 4]})
    result = judgekit.audit(table, judge_columns=["j"], scale="1-5")
    assert any("--column method=NAME" in note for note in result.about["notes"])
