"""Graded and pairwise studies, and studies without a baseline: the store, imports and exports."""

import json
from pathlib import Path

import pandas as pd
import pytest

import judgekit
from judgekit.assets import asset
from judgekit.rubrics import load_rubric
from tests.study.scales import configure, exported, outputs_of, rated, study_of, truth

OUTPUTS = outputs_of(20)


def judged(tmp_path, rubric, **settings):
    study = study_of(tmp_path, rubric, OUTPUTS, **settings)
    study.import_verdicts(rated(truth(OUTPUTS, rubric), judge="j"))
    return study


def counted(study):
    return sum(row["verdicts"] for row in study.status()["judges"])


@pytest.mark.parametrize(
    ("rubric", "baseline"), [("quality", "base"), ("quality", ""), ("preference", "base")]
)
def test_an_export_with_its_settings_gives_the_same_audit(tmp_path, rubric, baseline):
    study, right = judged(tmp_path, rubric, baseline=baseline), truth(OUTPUTS, rubric)
    drawn = study.sample(24)
    study.import_human(rated({id: right[id] for id in drawn.id}, annotator="anna"))
    manifest = study.export(tmp_path / "out")
    settings = json.loads(manifest.read_text())["settings"]
    assert (settings["criterion"], settings["baseline"]) == (rubric, baseline)
    files = ("outputs.jsonl", "verdicts.csv", "human.csv", "design.csv")
    outputs, verdicts, human, design = map(manifest.with_name, files)
    again = judgekit.audit(outputs, verdicts, human=human, design=design, **settings)
    ours = study.audit()
    assert ours.about["n_labelled"] == 24 and set(ours.leaderboard.method) >= {"fair", "poor"}
    for table in ("leaderboard", "differences", "agreement"):
        pd.testing.assert_frame_equal(getattr(again, table), getattr(ours, table))
    labels = pd.read_csv(human).set_index("id").label
    assert labels.to_dict() == {id: right[id] for id in drawn.id}
    assert study.label_history().label.tolist() == labels.tolist()


@pytest.mark.parametrize(
    ("rubric", "baseline"), [("quality", "base"), ("quality", ""), ("preference", "base")]
)
def test_a_plan_narrows_with_more_labels(tmp_path, rubric, baseline):
    plan = judged(tmp_path, rubric, baseline=baseline).plan([12, 36])
    few, many = plan.widths.query("method == 'poor'").width
    assert 0 < many < few


def test_the_baseline_is_full_kv_only_if_the_study_has_it(tmp_path):
    study = judgekit.Study.init(tmp_path)
    study.import_outputs(OUTPUTS)
    study.import_verdicts(rated(dict.fromkeys(OUTPUTS.id, 1), judge="j"))
    status = study.status()
    assert (status["baseline"], status["notes"]) == (None, []) and "sample" in status["next"]
    assert len(study.sample(9)) == 9 and not study.audit().about["has_gaps"]
    study.import_outputs(OUTPUTS[:2].assign(id=["x", "y"], method="full_kv"))
    assert study.status()["baseline"] == "full_kv"
    (tmp_path / "study.toml").write_text('baseline = ""')
    assert study.status()["baseline"] is None


def test_a_change_of_scale_sets_ratings_aside_and_changing_back_restores_them(tmp_path):
    study = judged(tmp_path, "quality")
    study.import_human(rated({"fair/1": 5}, annotator="anna"))
    wider = asset("prompts/rubrics/quality.v1.toml").read_text().replace('"1-5"', '"1-9"')
    (study.folder / "wider.toml").write_text(wider.replace("[levels]", '[levels]\n9 = "Best."'))
    for other in ("chain_validity", "preference", "wider.toml"):
        configure(study, other)
        status = study.status()
        assert not (status["judges"] or status["annotators"])
        assert "61 ratings on the scale 1-5" in " ".join(status["notes"])
        assert exported(study, "verdicts").empty and exported(study, "human").empty
    study.import_human(rated({"fair/1": 9}, annotator="anna"))
    configure(study, "quality")
    assert counted(study) == 60 and exported(study, "human").label.tolist() == [5]
    assert study.label_history()[["label", "current"]].to_numpy().tolist() == [[5, 1], [9, 0]]


def test_a_draw_of_outputs_is_never_taken_for_one_of_pairs(tmp_path):
    study = judged(tmp_path, "preference")
    study.sample(8)
    for rubric, baseline in (("quality", "base"), ("preference", "fair")):
        configure(study, rubric, baseline=baseline)
        with pytest.raises(judgekit.InputError, match="drawn among pairs with the baseline 'base'"):
            study.audit()


def test_outputs_meet_the_baseline_of_their_model_task_question_and_seed(tmp_path):
    place = {"model": "m", "task": "t", "question": "Why?", "seed": 1}
    others = [{"model": "n"}, {"task": "u"}, {"question": "How?"}, {"seed": 2}]
    rows = [place | other | {"method": x} for other in [{}, *others] for x in ("base", "new")]
    rows += [place | {"method": "new", "seed": 3}, place | {"method": "base"}]
    rows += [place | {"method": "new"}] * 2
    outputs = pd.DataFrame(rows).assign(id=range(14), output=list("abcdefghijklmn"))
    # Whether an answer is right has no part in a pair.
    study = study_of(tmp_path, "preference", outputs.assign(answer_correct=[1] + [0] * 13))
    pairs = exported(study, "outputs")
    assert (pairs.output_a + pairs.output_b).tolist() == ["ba", "dc", "fe", "hg", "ji", "ml", "na"]
    assert set(pairs.method_b) == {"base"} and len(study.sample(7)) == 7
    assert "leave out 1 output (1 of 'new')" in study.status()["notes"][0]
    for id in (0, 10):
        with pytest.raises(judgekit.InputError, match="names no pair"):
            study.import_verdicts(rated({id: "a"}, judge="j"))


def test_a_rating_of_a_pair_goes_stale_with_either_text(tmp_path):
    study = judged(tmp_path, "preference")
    for id, stale in (("fair/3", 1), ("base/4", 2)):
        original = OUTPUTS[OUTPUTS.id == id]
        assert study.import_outputs(original.assign(output="New."), replace=True).outdated == stale
        assert counted(study) == 40 - stale
        study.import_outputs(original, replace=True)
        assert counted(study) == 40
    configure(study, "preference", baseline="fair")
    assert counted(study) == 0


def test_pairs_need_a_baseline(tmp_path):
    study = study_of(tmp_path, "preference", OUTPUTS, baseline="")
    for verb in (lambda: study.sample(4), lambda: study.judge(functions={"j": len})):
        with pytest.raises(judgekit.InputError, match="Name that method"):
            verb()


def test_both_orders_are_imported_in_long_or_wide_form(tmp_path):
    study, ids = study_of(tmp_path, "preference", OUTPUTS), ["fair/0", "fair/1", "fair/2"]
    first, second = ["a", "tie", None], ["b", None, "a"]
    study.import_verdicts(
        pd.DataFrame({"id": ids, "judge": "j", "label": first, "swapped": second})
    )
    study.import_verdicts(pd.DataFrame({"id": ids, "k": first, "k2": second}), swapped={"k": "k2"})
    verdicts = exported(study, "verdicts").fillna({"label": "", "swapped": ""})
    joined = verdicts.groupby("judge")[["label", "swapped"]].sum()
    assert joined.to_numpy().tolist() == [["atie", "ba"]] * 2
    assert "Judge j: a, with b shown first: b" in repr(study.show("fair/0"))
    with pytest.raises(judgekit.InputError, match="its label is 'a' and not 'tie'"):
        study.import_verdicts(rated({"fair/0": "tie"}, judge="j"))


def test_imported_grades_keep_their_fractions_and_their_scale(tmp_path):
    study = study_of(tmp_path, "quality", OUTPUTS)
    with pytest.warns(judgekit.InputWarning, match="outside the scale"):
        study.import_verdicts(rated({"base/0": 4.3, "base/1": 7}, judge="j"))
    assert exported(study, "verdicts").label.fillna(0).tolist() == [4.3, 0]
    assert "Judge j: 4.3" in repr(study.show("base/0"))
    with pytest.raises(judgekit.InputError, match="outside the scale"):
        study.import_human(rated({"base/0": 0}, annotator="anna"))


def test_a_misread_pair_keeps_its_imported_ratings(tmp_path):
    path = tmp_path / "outputs.csv"
    OUTPUTS.assign(output=OUTPUTS.output + " Déjà vu.").to_csv(path, index=False)
    study = study_of(tmp_path, "preference", OUTPUTS[:1].assign(id="x", question_id="x"))
    with pytest.warns(judgekit.InputWarning):
        study.import_outputs(path, encoding="latin-1")
    study.import_verdicts(rated(truth(OUTPUTS, "preference"), judge="j"))
    assert study.import_outputs(path, encoding="utf-8").changed == 60
    assert counted(study) == 40


def test_released_rubrics_keep_their_fingerprints():
    found = [load_rubric(name, Path()).fingerprint for name in ("chain_validity", "faithfulness")]
    assert found == ["ca5281c680c13b73682b47eb9cbbf14b", "86173b2cfc567fef25f805e7c655131f"]


RUBRIC = 'name = "story_coherence"\nversion = 1\nquestion = "Coherent?"\ncriterion = "Read it."\n'
ENDS = 'scale = "0-3"\nlevels = { 0 = "No.", 3 = "Yes." }\n'


def test_a_rubric_is_about_its_own_words(tmp_path):
    for rest in (ENDS, 'failures.jumps = "It jumps."'):
        (tmp_path / "own.toml").write_text(RUBRIC + rest)
        assert load_rubric("own.toml", tmp_path).subject == "story coherence"


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ('scale = "5-1"', "scale must be binary"),
        ('scale = "1-5"', "what the level 1 means"),
        ('levels.1 = "Bad."', "needs a scale"),
        ("", "must name a kind of failure"),
        (ENDS + 'failures.jumps = "It jumps."', "takes the place of"),
        (ENDS.replace("3 =", "4 ="), "'4' is no level"),
        (ENDS + '[[examples]]\noutput = "x"\nexplanation = "y"\nlevel = 7', "'7' is no level"),
        (ENDS + '[[examples]]\noutput_a = "x"\nexplanation = "y"\nlevel = 3', "example 1 has"),
    ],
)
def test_a_rubric_must_fit_its_scale(tmp_path, rest, message):
    (tmp_path / "own.toml").write_text(RUBRIC + rest)
    with pytest.raises(judgekit.InputError, match=message):
        load_rubric("own.toml", tmp_path)


def test_an_imported_rating_whose_a_is_the_baseline_is_refused(tmp_path):
    study = study_of(tmp_path, "preference", OUTPUTS)
    table = rated({"fair/0": "a"}, judge="j", annotator="anna", model_a="fair", model_b="base")
    for imported in (study.import_verdicts, study.import_human):
        with pytest.raises(judgekit.InputError, match="model_a 'base' is the b of the pair"):
            imported(table.assign(model_a="base", model_b="fair"))
        assert imported(table).added == 1
