"""From votes to reference labels, and a judge's agreement with them."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import judgekit
from judgekit.calibration.design.labels import LabelProcess, reference_labels
from judgekit.simulation import Scenario, SimulatedJudge, simulate
from tests.helpers import audit_of, audited, blocks, one, tables_of


def reference_of(*votes):
    """The audit of one output with these votes of (label, other columns)."""
    human = pd.DataFrame(
        {"id": "o000000", "annotator": at, "label": label, **more}
        for at, (label, more) in enumerate(votes)
    )
    return judgekit.audit(*tables_of(blocks((1, "full", 1, None)))[:2], human, baseline="full")


@pytest.mark.parametrize(
    ("votes", "invalid"),
    [
        ([(0, {}), (0, {}), (1, {})], 1),
        ([(0, {}), (1, {})], 0.5),
        ([(0, {}), (0, {}), (1, {"role": "adjudicator"})], 0),
        ([(0, {}), ("cannot tell", {"role": "adjudicator"})], 1),
        ([(1, {}), (0, {"kind": "model"}), (0, {"kind": "model"})], 0),
        ([(0, {"kind": "model"})], 1),
    ],
)
def test_the_reference_label(votes, invalid):
    result = reference_of(*votes)
    assert one(result.rates, method="full", estimator="human").estimate == invalid
    assert one(result.bias, method="full").misses == invalid


def test_the_result_says_which_kind_of_label_it_used():
    assert reference_of((1, {}), (0, {"kind": "model"})).about["label_kind"] == "human"
    result = reference_of((0, {"kind": "model"}))
    assert result.about["label_kind"] == "model"
    assert one(result.rates, method="full", estimator="human").note == "model-labelled"


def test_adjudication_leaves_the_first_labels_for_the_ceiling():
    result = reference_of((0, {}), (1, {}), (1, {"role": "adjudicator"}))
    assert one(result.human_agreement, method="full", statistic="raw_agreement").estimate == 0


def test_a_buckets_statistics_and_direction():
    result = audited(
        blocks((50, "full", 1, 1), (25, "full", 0, 1), (5, "full", 1, 0), (20, "full", 0, 0))
    )
    found = result.agreement.query("method == 'full' and length_bin == '(all)'").estimate
    assert found.tolist() == pytest.approx([7 / 19, 49 / 109, 0.7, 1 / 3, 0.2])
    bias = one(result.bias, method="full")
    assert (bias.estimate, bias.false_alarms, bias.misses) == pytest.approx((0.2, 25, 5))
    assert bias.direction == "stricter"
    lenient = audited(blocks((50, "full", 1, 1), (25, "full", 1, 0)))
    assert one(lenient.bias, method="full").direction == "more lenient"


def test_perfect_one_class_and_empty_buckets():
    result = audited(blocks((10, "full", 1, 1), (10, "small", 1, 1), (10, "small", 0, 0)))
    perfect = one(result.agreement, method="small", statistic="kappa")
    assert perfect.estimate == perfect.high == 1 and 0.5 < perfect.low < 0.9
    assert one(result.bias, method="small").direction == "undetermined"
    one_class = one(result.agreement, method="full", statistic="kappa")
    assert np.isnan(one_class.estimate) and one_class.note == "only one class occurs"
    assert one(result.agreement, method="full", statistic="ac1").estimate == 1
    empty = one(result.agreement, method="full", length_bin="long", statistic="ac1")
    assert np.isnan(empty.estimate) and empty.n == 0


def test_length_bins_are_pooled_tertiles():
    result = audited(blocks((45, "full", 1, 1), (45, "small", 1, 1)).assign(length=range(90)))
    sizes = result.bias.query("length_bin != '(all)'").groupby("method").n.agg(list)
    assert (sizes["full"], sizes["small"]) == ([30, 15, 0], [0, 15, 30])


def test_judges_against_each_other():
    outputs, verdicts, other = tables_of(
        blocks(
            (20, "full", 1, 1),
            (5, "full", 1, 0),
            (10, "full", 0, 1),
            (15, "full", 0, 0),
            (9, "full", 0, None),
        )
    )
    result = judgekit.audit(
        outputs, pd.concat([verdicts, other.assign(judge="k")]), baseline="full"
    )
    row = one(result.judge_agreement, method="full", judge="j", other_judge="k", statistic="kappa")
    assert (row.estimate, row.n) == pytest.approx((0.4, 50))


@pytest.mark.parametrize("labelled", [True, False])
def test_an_inverted_judge_gets_a_warning(labelled):
    study = simulate(Scenario(judges=tuple(SimulatedJudge(name=name) for name in "abc")))
    study.verdicts.loc[study.verdicts.judge == "b", "label"] = 1 - study.verdicts.label
    study = study if labelled else study._replace(human=None)
    with pytest.warns(judgekit.InputWarning) as caught:
        audit_of(study)
    assert [str(warning.message)[:28] for warning in caught] == ["The judge 'b' looks inverted"]
    assert audit_of(study, invert=["b"]).about["warnings"] == []


def test_disagreements_carry_their_text():
    outputs, verdicts, human = tables_of(
        blocks((1, "full", 1, 1), (1, "full", 0, 1), (1, "full", 1, 0))
    )
    outputs, verdicts = outputs.assign(output=list("xyz")), verdicts.assign(explanation=list("pqr"))
    found = judgekit.audit(outputs, verdicts, human, baseline="full").disagreements
    assert found[["error", "output", "explanation"]].to_numpy().tolist() == [
        ["false alarm", "y", "q"],
        ["miss", "z", "r"],
    ]


def test_an_adjudicator_makes_an_agreeing_pair_a_majority_of_three():
    votes = pd.DataFrame({"row": [0, 0, 1, 1, 1], "label": [1, 1, 1, 0, 0]})
    votes = votes.assign(role=["annotator"] * 4 + ["adjudicator"], annotator=list("ababc"))
    population = SimpleNamespace(representative=np.arange(2), with_duplicates=np.unique)
    assert reference_labels(votes, population).voters.tolist() == [3, 3]
    assert reference_labels(votes[:4], population).voters.tolist() == [2, 2]
    errors = LabelProcess(np.array([1, 2, 3]), np.zeros(3), np.zeros(3), 1).errors(0.1)
    assert np.ravel(errors) == pytest.approx([0.1, 0.1, 0.028] * 2)
