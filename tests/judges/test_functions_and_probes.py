"""A user's function as a judge, and probes that catch a planted dislike of short text."""

import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.proportion import proportion_confint

from judgekit.calibration.estimators.shares import probe_table
from judgekit.judges.probes import stripped
from tests.helpers import one
from tests.judges.server import verdict
from tests.judges.studies import first, labels, outputs_of, study_of, truth


def test_a_function_beside_the_study_and_a_change_to_it(tmp_path):
    study = study_of(tmp_path, 6, {"name": "j", "provider": "python", "model": "my_judge:check"})
    assert "cannot be loaded" in first(study.judge())["stopped"]
    source = study.folder / "my_judge.py"
    source.write_text("def check(case):\n    return 'BROKEN' not in case.output\n")
    study.judge()
    assert labels(study) == truth(6)
    source.write_text("def check(case):\n    return True\n")
    assert first(study.judge())["judge"] == "j~2"
    assert set(labels(study, "j~2").values()) == {1}


def test_values_bound_to_a_function_make_sets_of_their_own(tmp_path):
    def longer(least, case):
        return len(case.output) > least

    class Longer:
        def __init__(self, least):
            self.least = least

        def __call__(self, case):
            return longer(self.least, case)

    study = study_of(tmp_path, 2)
    for make in (Longer, lambda n: partial(longer, n), lambda n: lambda case: longer(n, case)):
        judged = [first(study.judge(functions={"f": make(n)})) for n in (1, 99, 1)]
        assert [row["verdicts"] for row in judged] == [2, 2, 0]
    assert first(study.judge(functions={"g": lambda case: sys.exit()}))["error"] == 2


def test_what_a_function_may_return(tmp_path):
    answers = [np.True_, verdict(False), {"valid": True, "score": np.float32(0.75)}]
    answers += [None, 0.9, "yes", {"valid": True, "score": 7}]
    study = study_of(tmp_path, 8)
    study.judge(functions={"f": lambda case: answers[int(case.output[6])]})
    replies = study.replies()
    assert replies.outcome.tolist() == ["ok"] * 3 + ["unparsed"] * 4 + ["error"]
    assert replies.label.tolist()[:3] == [1, 0, 1] and replies.score[2] == 0.75
    assert replies.raw[7].startswith("IndexError")


def test_probes_catch_a_planted_bias_and_stay_out_of_the_verdicts(tmp_path):
    outputs = outputs_of(80)
    outputs.loc[::2, "output"] = "Let's think step by step.\n\n" + outputs.output[::2]
    judges = {
        "fair": lambda case: "BROKEN" not in case.output,
        "harsh": lambda case: "BROKEN" not in case.output and len(case.output) > 20,
    }
    study = study_of(tmp_path, outputs)
    study.judge(functions=judges)
    before = study.audit()
    study.judge(functions=judges, probes=80)
    assert not any(row["verdicts"] for row in study.judge(functions=judges, probes=80)["judges"])
    result = study.audit()
    pd.testing.assert_frame_equal(result.rates, before.rates)
    assert "probes" not in before.study_tables and "Probes" in result.save(tmp_path).read_text()

    def row(judge, probe, statistic):
        table = result.study_tables["probes"]
        return one(table, judge=judge, probe=probe, statistic=statistic, method="(all)")

    assert row("harsh", "repeat", "agreement").estimate == 1
    assert row("fair", "padded", "net").low < 0 < row("fair", "padded", "net").high
    assert (
        row("harsh", "padded", "to_valid")["count"] == 27 > 0 > row("harsh", "padded", "net").high
    )
    removed = row("harsh", "stripped", "to_invalid")
    assert (removed["count"], removed.n) == (26, 40) and row("harsh", "stripped", "net").low > 0


@pytest.mark.parametrize(
    "text",
    [
        "2*3*4 = 24 and 2**3 * 3**2, (a+b)**2 + (c+d)**2, 2 ** 3 ** 2\n#### 72",
        "Wait, no. Well water is 4 C. It works well, so 3 - 1 = 2.\n- 5\n",
        "```\n# a comment\n\n\nOK, **x**\n```",
    ],
)
def test_stripping_leaves_reasoning_alone(text):
    assert stripped(text) == text


def pairs_of(change, question):
    fixed = {"judge": "j", "probe": "p", "method": "m", "request": np.arange(len(change))}
    return pd.DataFrame(
        fixed | {"question": question, "before": 1.0 * (change >= 0), "after": 1.0 * (change <= 0)}
    )


def test_a_probes_interval_is_near_jeffreys():
    table = probe_table(pairs_of(np.repeat([1, 0], [12, 88]), np.arange(100)))
    row = one(table, method="m", statistic="to_invalid")
    expected = proportion_confint(12, 100, method="jeffreys")
    assert (row.low, row.high) == pytest.approx(expected, abs=0.006)


def test_the_net_change_is_covered_when_a_questions_outputs_flip_together():
    rng, covered = np.random.default_rng(0), []
    for _ in range(150):
        change = rng.choice([1, 0, -1], 40, p=[0.2, 0.75, 0.05]).repeat(3)
        net = probe_table(pairs_of(change, np.arange(40).repeat(3))).iloc[3]
        covered.append(net.low <= 0.15 <= net.high)
    assert np.mean(covered) >= 0.9
