"""One file that holds everything, for one system, and judges that give scores."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score, roc_auc_score

import judgekit
from judgekit.calibration.stats.rank_tests import auc_limits, weighted_auc
from tests.helpers import SHARED, assert_same, needs_shared, one, run

NAMED = {"judge_columns": ["gpt"], "human_columns": ["gold"]}


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    valid = rng.random(600) < 0.6
    logit = rng.normal(np.where(valid, 1.5, -1.5))
    table = pd.DataFrame({"output": ["word " * n for n in rng.integers(1, 90, 600)]})
    table = table.assign(gpt=logit > 0, logit=logit, stars=np.clip(logit + 3, 1, 5).round())
    is_drawn = rng.permutation(600) < 200
    return table.assign(gold=pd.Series(valid, dtype=float).where(is_drawn), split="dev")


def rate(result):
    return one(result.rates, method="(all)", estimator="corrected")


def test_the_command_needs_no_ids_methods_or_baseline(table, tmp_path):
    table.to_csv(tmp_path / "results.csv", index=False)
    flags = "--judge-column gpt --judge-column Stars --human-column gold"
    refused = run(tmp_path, "audit", "results.csv", *flags.split())
    assert refused.returncode == 2 and "--cut stars=3" in refused.stderr
    done = run(tmp_path, "audit", "results.csv", *flags.split(), "--cut", "stars=3")
    page = (tmp_path / "audit/report.html").read_text()
    assert "Is a judge stricter on short" in page and "for stars, where 0.5 is guessing" in page
    assert 'id="scores"' in page and "compressed" not in page + done.stdout
    assert not re.search(r"(?i)\bgaps?\b", re.sub(r"(?s)<style>.*</style>|<[^>]*>", "", page))
    assert not (tmp_path / "audit/gaps.csv").exists()
    assert set(pd.read_csv(tmp_path / "audit/claims.csv").claim) == {
        "rate_off",
        "stricter_on_short",
    }


@pytest.mark.parametrize("name", ["t.csv", "t.jsonl", "t.xlsx"])
def test_it_gives_what_three_tables_give(table, tmp_path, name):
    table = table.assign(method=["a", "b"] * 300)
    save = {"t.csv": table.to_csv, "t.xlsx": table.to_excel}
    if name in save:
        save[name](tmp_path / name)
    else:
        table.to_json(tmp_path / name, orient="records", lines=True)
    table["id"] = [f"{at + 1:03d}" for at in table.index]
    parts = table.drop(columns="split"), table[["id", "gpt"]], table[["id", "gold"]]
    whole = judgekit.audit(tmp_path / name, **NAMED, baseline="a")
    assert_same(whole, judgekit.audit(*parts, baseline="a"))
    without = judgekit.audit(tmp_path / name, **NAMED)
    assert without.gaps.empty and len(without.leaderboard)
    assert rate(without).estimate == pytest.approx(rate(whole).estimate)


def test_two_columns_are_enough_and_an_id_may_name_the_question(table, tmp_path):
    result = judgekit.audit(table[["gpt", "gold"]], **NAMED)
    kappa = one(result.agreement, method="(all)", statistic="kappa").estimate
    labelled = table.dropna()
    assert kappa == pytest.approx(cohen_kappa_score(labelled.gpt, labelled.gold), abs=0.02)
    assert "needs the outputs" in result.save(tmp_path).read_text()
    paired = table.assign(id=table.index // 2, method=["a", "b"] * 300)
    assert (
        one(judgekit.audit(paired, **NAMED, baseline="a").flips, method="b", judge="gpt").n == 300
    )


@pytest.mark.parametrize(("judge", "cut"), [("logit", 0), ("stars", 4)])
def test_a_score_against_scikit_learn(table, judge, cut):
    table, named = table.dropna(), NAMED | {"judge_columns": [judge]}
    result = judgekit.audit(table, **named, cuts=cut)
    assert result.auc.estimate.item() == pytest.approx(roc_auc_score(table.gold, table[judge]))
    for row in result.cuts.query("statistic == 'kappa'").itertuples():
        assert row.estimate == pytest.approx(cohen_kappa_score(table.gold, table[judge] >= row.cut))
    chosen = one(result.cuts, statistic="kappa", is_chosen=True)
    assert chosen.estimate == one(result.agreement, method="(all)", statistic="kappa").estimate
    mirrored = table.assign(**{judge: -table[judge]})
    inverted = judgekit.audit(mirrored, **named, cuts={judge: 1e-9 - cut}, invert=[judge])
    assert inverted.auc.estimate.item() == pytest.approx(result.auc.estimate.item())
    assert inverted.bias.estimate.equals(result.bias.estimate)


def test_the_score_feeds_the_correction_whatever_its_cut(table):
    by_score, by_label = (
        rate(judgekit.audit(table.assign(gpt=said), **NAMED, cuts=cuts, target="these_outputs"))
        for said, cuts in ((table.logit, 2.5), (table.logit >= 2.5, None))
    )
    assert by_score.high - by_score.low < 0.7 * (by_label.high - by_label.low)


@pytest.mark.parametrize(("shift", "truth"), [(1, 0.76025), (3, 0.98305)])
def test_the_aucs_interval_covers(shift, truth):
    rng, valid, covered = np.random.default_rng(0), np.arange(60) < 45, 0
    for _ in range(300):
        low, high = auc_limits(weighted_auc(rng.normal(shift * valid), valid, ~valid), 45, 15)
        covered += low <= truth <= high
    assert covered >= 0.93 * 300


def test_a_study_keeps_scores_with_their_cut(table, tmp_path):
    table = table.assign(id=table.index, method="mine")
    study = judgekit.Study.init(tmp_path, baseline="mine")
    study.import_outputs(table)
    study.import_human(table[["id", "gold"]])
    scores = table[["id"]].assign(judge="stars", score=table.stars)
    with pytest.raises(judgekit.InputError, match="--cut stars=3"):
        study.import_verdicts(scores)
    study.import_verdicts(scores, cuts={"stars": 4})
    result, folder = study.audit(), study.export(tmp_path / "export").parent
    files = [folder / name for name in ("outputs.jsonl", "verdicts.csv", "human.csv")]
    assert_same(result, judgekit.audit(*files, baseline="mine"))
    assert set(result.cuts.cut[result.cuts.is_chosen]) == {4}
    assert "compressed" not in result.save(tmp_path / "audit").read_text()


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"judge_columns": ["gtp"]}, "no column 'gtp'.*Did you mean 'gpt'"),
        ({"human_columns": ["GPT"]}, "both a judge and the labels"),
        ({"human_columns": ["output"]}, "row 0: output 'word"),
        ({"cuts": {"gtp": 1}}, "judge with a cut 'gtp'"),
        ({"cuts": "high"}, "must be a number"),
        ({"judge_columns": []}, "--judge-column"),
    ],
)
def test_mistakes(table, options, expected):
    with pytest.raises(judgekit.InputError, match=expected):
        judgekit.audit(table.assign(length=1), **NAMED | options)


@needs_shared
def test_d2t_as_one_table():
    wide = pd.read_json(SHARED / "d2t/outputs.jsonl", lines=True).set_index("id")
    for name, rater in (("verdicts", "judge"), ("human", "annotator")):
        long = pd.read_csv(SHARED / f"d2t/{name}.csv")
        wide = wide.join(long.pivot(index="id", columns=rater, values="label"))
    result = judgekit.audit(wide, judge_columns=["o3-mini", "gpt4o"], human_columns=["group0"])
    kappas = result.agreement.query("statistic == 'kappa'")
    assert one(kappas, method="(all)", judge="o3-mini").estimate == pytest.approx(0.422, abs=1e-3)


def test_a_note_or_a_total_is_no_output():
    table = pd.DataFrame({"question": ["a", "b", "Note"], "output": ["x", "y", ""]})
    with pytest.warns(judgekit.InputWarning, match="left out"):
        result = judgekit.audit(table.assign(gpt=["1", "0", ""]), judge_columns=["gpt"])
    assert result.about["n_outputs"] == 2
    with pytest.raises(judgekit.InputError, match="row of totals"):
        judgekit.audit(table.replace("Note", "Total").assign(gpt=1), judge_columns=["gpt"])
