"""Trying, comparing and showing judges, and an audit that tuning does not spoil."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom
from sklearn.metrics import cohen_kappa_score

import judgekit
from analyses import tuning
from judgekit.assets import asset
from judgekit.judges.probes import restyled
from judgekit.store.tuning import LabelledText, quoted_outputs
from tests.helpers import assert_same, one, run
from tests.judges.studies import configure, first, study_of

WORDS = ["sum", "half", "twice", "of", "the", "rest", "is", "left", "and", "so", "add", "each"]


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    texts = [f"Chain {at} " + " ".join(rng.choice(WORDS, 20)) for at in range(400)]
    table = pd.DataFrame({"id": [f"o{at}" for at in range(400)], "output": texts})
    table = table.assign(method=["full_kv", "small"] * 200, question_id=table.index // 2)
    table["label"] = rng.random(400) < 0.4
    return table.assign(
        old=table.label | (rng.random(400) < 0.7), new=table.label ^ (rng.random(400) < 0.1)
    )


@pytest.fixture
def study(tmp_path, table):
    study = study_of(tmp_path, table)
    study.import_verdicts(table[["id", "old"]])
    study.import_human(table.merge(study.sample(120)[["id"]]), annotator="simulated")
    return study


def as_function(table, column):
    said = dict(zip(table.output, table[column].tolist(), strict=True))
    return lambda case: said[case.output]


def corrected(result):
    return one(result.rates, method="(all)", estimator="corrected")


def test_a_trial_and_a_comparison_keep_to_the_tune_labels(study, table, tmp_path):
    assert study.label_split() == study.label_split() == {"tune": 36, "test": 84}
    before, new = study.audit(), {"new": as_function(table, "new")}
    assert first(study.judge(functions=new, labelled=True))["verdicts"] == 36
    folder = study.export(tmp_path / "export").parent
    tune = table.merge(pd.read_csv(folder / "human.csv").query("split == 'tune'")[["id"]])
    assert set(study.replies().id) == set(tune.id)

    found = study.compare("old", "new")
    changes = found.changes.groupby("change").id.agg(set)
    assert changes.mended == set(tune.id[(tune.old != tune.label) & (tune.new == tune.label)])
    kappa = found.differences.iloc[0]
    assert kappa.second == pytest.approx(cohen_kappa_score(tune.label, tune.new), abs=0.15)
    assert kappa.low > 0 and re.search(r"Kappa .* better", repr(found)) and found.costs == (None, 0)
    printed = json.loads(run(study.folder, "compare", "old", "new", "--json").stdout)
    assert printed["differences"][0]["estimate"] == pytest.approx(kappa.estimate)

    tried = study.audit()
    assert corrected(tried).estimate == pytest.approx(corrected(before).estimate, abs=0.01)
    assert set(tried.claims.query("judge == 'new'").verdict) == {"undecided"}
    assert first(study.judge(functions=new))["verdicts"] == 364
    result = study.audit()
    assert one(result.agreement, method="(all)", judge="new", statistic="kappa").n_human == 84
    assert (
        corrected(result).high - corrected(result).low
        < corrected(tried).high - corrected(tried).low
    )


def test_a_trial_on_all_labels_does_not_bend_the_correction(study, table):
    before = corrected(study.audit())
    judged = study.judge(functions={"new": as_function(table, "label")}, labelled=True)
    assert first(judged)["verdicts"] == 120 and "label split" in repr(judged)
    after = corrected(study.audit())
    assert [after.low, after.high] == pytest.approx([before.low, before.high], abs=0.01)


def test_a_rubric_that_quotes_every_label_is_noticed(study, table, tmp_path):
    examples = "".join(
        f'[[examples]]\noutput = "{text}"\nfailure = "none"\nexplanation = "So."\n'
        for text in table.merge(study.label_history()[["id"]]).output
    )
    ours = asset("prompts/rubrics/chain_validity.v1.toml").read_text()
    (study.folder / "mine.toml").write_text(f"{ours}\n{examples}")
    configure(study, more='[rubric]\nname = "mine.toml"')
    before, truth = corrected(study.audit()), as_function(table, "label")
    study.judge(functions={"tuned": lambda case: case.output not in case.system or truth(case)})
    folder = study.export(tmp_path / "export").parent
    files = [folder / f"{name}.parquet" for name in ("outputs", "verdicts", "human")]
    with pytest.warns(judgekit.InputWarning, match="'tuned' quotes labelled outputs"):
        result = study.audit()
        again = judgekit.audit(*files, design=folder / "design.csv", baseline="full_kv")
    assert_same(result, again)
    assert corrected(result).estimate == pytest.approx(before.estimate, abs=0.01)
    assert result.agreement.query("judge == 'tuned'").estimate.isna().all()


def test_quotations_are_found_in_any_layout_and_stock_phrases_are_not(table):
    stock = "Let me read the question with great care, and then set out every step of my answer."
    texts = [LabelledText(at, f"Q{at}", f"{stock}\n{table.output[at]}", False) for at in range(9)]
    texts += [LabelledText(9, "Q0", texts[0].output + " Done.", False)]
    texts[0] = texts[0]._replace(is_tune=True)
    excerpt = "\n> ".join(table.output[2].upper().split()[5:19])
    prompts = {"json": json.dumps(texts[0].output), "part": f"Such as\n> {excerpt}", "no": stock}
    assert quoted_outputs(prompts, texts) == {("json", 0), ("part", 2)}


@pytest.mark.parametrize(
    "name", ["tuned on the tune split", "quotes every disagreement", "disagreements called tune"]
)
def test_a_simulated_loop_of_tuning_and_auditing(name):
    found = pd.concat(tuning.outcomes(name, seed) for seed in range(12))
    for figure, (least, most) in tuning.TARGETS[name].items():
        assert binom.ppf(0.001, 12, least) <= found[figure].sum() <= binom.isf(0.001, 12, most)


def test_a_split_can_be_imported_and_a_data_sets_own_does_no_harm(study):
    labels = study.label_history()[["id", "annotator", "label"]]
    with pytest.warns(judgekit.InputWarning, match="'train', which counts as test"):
        assert study.import_human(labels.assign(split="train")).changed == 0
    assert study.import_human(labels[:30].assign(split=" Tune")).changed == 30
    study.import_human(labels.assign(split="test"))
    assert study.audit().about["n_tune"] == 30


def test_show(study, table):
    id = study.label_history().id[0]
    study.judge(functions={"odd": lambda case: "Hm \x1b[31m"}, labelled=True, limit=15)
    failed = study.replies().id[0]
    assert "Judge odd: no verdict (unparsed)\n    Hm  [31m" in repr(study.show(failed))
    row = table.set_index("id").loc[id]
    printed = run(study.folder, "show", id).stdout
    assert row.output in printed and f"Judge old: {'valid' if row.old else 'invalid'}" in printed
    assert f"Annotator simulated: {'valid' if row.label else 'invalid'}" in printed
    for name in (id, str(row.question_id)):
        assert [x["method"] for x in study.show(question=name)["outputs"]] == ["full_kv", "small"]
    assert row.output in study.show(id, prompt="odd")["messages"][1]["content"]
    with pytest.raises(judgekit.InputError, match="no output or question 'x'"):
        study.show("x")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Steps:\n1. Add $2 + 3 = 5$.\n2. Pay $5 or $6.", "Steps: Add 2 + 3 = 5. Pay $5 or $6."),
        ("First add them. 5 is left. So it holds.", "- First add them. 5 is left.\n- So it holds."),
        ("- x + 1\n- 2 = y", "- x + 1\n- 2 = y"),
        ("1. Add.\n2. By step 1, done.", "1. Add.\n2. By step 1, done."),
        ("3. Add.\n4. Done.", "3. Add.\n4. Done."),
        ("It is \\(\\frac{1}{2}\\), or \\(x^{10}\\)", "It is \\(\\frac{1}{2}\\), or \\(x^{10}\\)"),
        ("So 2*3*4 = 24", "So \\(2*3*4 = 24\\)"),
        ("Run it. Then:\n```\n1. a\n2. b\n```", "Run it. Then:\n```\n1. a\n2. b\n```"),
    ],
)
def test_restyling_changes_the_layout_and_no_fact(text, expected):
    assert restyled(text) == expected
