"""Reference values on other people's data, which this repository does not hold."""

import json

import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score

import judgekit
from tests.helpers import SHARED, gap, needs_shared, one

pytestmark = needs_shared


def test_d2t_reference_values():
    folder = SHARED / "d2t"
    human = pd.read_csv(folder / "human.csv").query("annotator == 'group0'")
    result = judgekit.audit(
        folder / "outputs.jsonl", folder / "verdicts.csv", human, baseline="gpt4o"
    )
    kappas = {"o3-mini": 0.422, "claude-3-7-sonnet": 0.401, "deepseek-r1": 0.348, "gpt4o": 0.270}
    for judge, expected in kappas.items():
        row = one(result.agreement, method="(all)", judge=judge, statistic="kappa")
        assert row.estimate == pytest.approx(expected, abs=5e-4)
    for keys, expected in (
        ({"estimator": "human"}, 0.270),
        ({"estimator": "corrected"}, 0.270),
        ({"judge": "deepseek-r1"}, 0.387),
        ({"judge": "gpt4o"}, 0.120),
    ):
        assert gap(result, "gemma2", **keys).estimate == pytest.approx(expected, abs=5e-4)


def test_mtrag_against_scikit_learn(tmp_path):
    files = [SHARED / "mtrag" / name for name in ("outputs.jsonl", "verdicts.csv", "human.csv")]
    result = judgekit.audit(*files, baseline="reference")
    votes = pd.read_csv(files[2]).groupby("id").label.mean()
    verdicts = pd.read_csv(files[1]).dropna()
    valid = verdicts.id.map((votes > 0.5) + 0.5 * (votes == 0.5))
    n = len(valid)
    expected = cohen_kappa_score(
        [*verdicts.label] * 2, [1] * n + [0] * n, sample_weight=[*valid, *(1 - valid)]
    )
    assert one(result.agreement, method="(all)", statistic="kappa").estimate == pytest.approx(
        expected
    )
    assert one(result.missing, method="(all)", estimator="judge").missing == 5
    saved = json.loads(result.save(tmp_path).with_name("audit.json").read_text())
    assert saved["about"]["n_labelled"] == 450
