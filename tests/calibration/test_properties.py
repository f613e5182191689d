"""What must hold for every table of every study."""

import re

import numpy as np
import pandas as pd
import pytest

import judgekit
from judgekit.calibration.tables import TABLES
from judgekit.report.prose import methods_paragraph
from judgekit.report.reply import reply
from judgekit.report.sections import sections_of
from judgekit.simulation import Scenario, SimulatedJudge, simulate
from tests.helpers import assert_same, audit_of, awkward_study

KEYS = [
    *("model", "task", "method", "estimator", "judge", "other_judge", "length_bin", "statistic"),
    *("length_controlled", "claim", "bins", "answer", "check", "setting", "quantity", "id"),
    *("other_method", "position", "metric", "unit", "cut", "rule"),
    *("annotator", "labels"),
]
RICH = Scenario(
    rates=(("full_kv", 0.1), ("a", 0.3), ("b", 0.6)),
    judges=(SimulatedJudge(name="x", scores=True, missing=0.05), SimulatedJudge(name="y")),
    tasks=2,
    questions=60,
    seeds=2,
    labels=120,
    double_labelled=0.3,
    annotator_error=0.05,
)


@pytest.mark.filterwarnings("ignore::judgekit.InputWarning")
@pytest.mark.parametrize("seed", range(24))
def test_awkward_studies_give_an_interval_or_a_reason(seed):
    outputs, verdicts, human, design = awkward_study(seed)
    check_tables(outputs, verdicts, human, design)


@pytest.mark.filterwarnings("ignore::judgekit.InputWarning")
@pytest.mark.parametrize("seed", range(5))
def test_so_do_those_with_budgets_and_measures(seed):
    outputs, *others = awkward_study(seed)
    rng, n = np.random.default_rng(seed), len(outputs)
    names = ["full", "a@1", "a@2", "a@1+e2e", "b@2bit", "b@4bit", "no_think"]
    outputs["method"] = ["full", *rng.choice(names, n - 1)]
    outputs["answer_f1"], outputs["cache_bytes"] = rng.choice([0, 1, np.nan], (2, n))
    tables = check_tables(outputs, *others)._tables
    assert "nan" not in str([part.blocks for part in sections_of(tables)]).split("'")


@pytest.mark.filterwarnings("ignore::judgekit.InputWarning")
@pytest.mark.parametrize("scale", ["0-3", "pairwise"])
@pytest.mark.parametrize("seed", range(8))
def test_so_do_grades_and_pairs(scale, seed):
    outputs, verdicts, human, design = awkward_study(seed)
    rng = np.random.default_rng(seed)
    levels = ["0", "1", "2", "3"] if scale == "0-3" else ["a", "b", "tie"]
    levels = levels[: rng.choice([1, 4, 4])]

    def rated(table):
        label = pd.Series(rng.choice(levels, len(table)), table.index, dtype=object)
        return table.assign(label=label.where(table.label.notna().to_numpy()))

    if scale == "pairwise":
        outputs = outputs.rename(columns={"method": "method_a", "length": "length_a"})
        outputs["method_b"] = rng.choice(
            ["full", "small", "tiny"][: rng.integers(1, 4)], len(outputs)
        )
        outputs["length_b"] = rng.permutation(outputs.length_a)
    options = {"scale": scale, "baseline": "full" if seed % 2 else None}
    human = human if human is None else rated(human)
    tables = check_tables(outputs, rated(verdicts), human, design, **options)._tables
    assert "nan" not in str([part.blocks for part in sections_of(tables)]).split("'")


def check_tables(outputs, verdicts, human, design, **options):
    options = {"design": design, "baseline": "full"} | options
    result = judgekit.audit(outputs, verdicts, human, **options)
    for name in TABLES:
        table = getattr(result, name)
        assert {"model", "task", "n", "n_human", "note"} <= set(table), name
        assert not table.duplicated(list(table.columns.intersection(KEYS))).any(), name
        if {"estimate", "low"} <= set(table):
            known, unknown = table.dropna(subset="estimate"), table[table.estimate.isna()]
            assert np.isfinite(known[["estimate", "low", "high"]].astype(float)).all(axis=None), (
                name
            )
            assert (known.low <= known.estimate + 1e-9).all(), name
            assert (known.estimate <= known.high + 1e-9).all(), name
            # A common opponent's win rate is a half by definition.
            assert (known.high - known.low > 1e-3).all() or options.get("scale") == "pairwise", name
            assert (unknown.note != "").all(), name
            assert unknown[["low", "high"]].isna().all(axis=None), name
    highest = 3 if options.get("scale") == "0-3" else 1
    assert result.rates[["estimate", "low", "high"]].stack().dropna().between(0, highest).all()
    decided = result.claims[result.claims.estimate.isna() & (result.claims.verdict != "undecided")]
    assert decided.claim.isin(["gap_overstated", "gap_understated"]).all()
    assert result.claims.provisional.dtype == bool
    assert (result.forecast.labels <= result.about["n_audited"]).all()
    said = " ".join([repr(result), *reply(result._tables), *methods_paragraph(result._tables)])
    assert not re.search(r"\bnan\b|None|\u2013 |because \.", said)
    return result


@pytest.mark.filterwarnings("ignore::judgekit.InputWarning")
@pytest.mark.parametrize("seed", range(3))
def test_awkward_studies_can_be_saved(seed, tmp_path):
    outputs, verdicts, human, design = awkward_study(seed)
    report = judgekit.audit(outputs, verdicts, human, design=design, baseline="full").save(tmp_path)
    assert "Method and assumptions" in report.read_text(encoding="utf-8")


@pytest.mark.parametrize("with_design", [True, False])
def test_row_order_changes_no_digit(with_design):
    study = simulate(RICH)
    shuffled = type(study)(*(table.sample(frac=1, random_state=1) for table in study))
    options = {} if with_design else {"design": None}
    assert_same(audit_of(study, **options), audit_of(shuffled, **options))


def test_the_seed_moves_only_agreement_limits_and_only_a_little():
    study = simulate(RICH)
    first, second = audit_of(study), audit_of(study, seed=7)
    pd.testing.assert_frame_equal(first.claims, second.claims)
    pd.testing.assert_series_equal(first.agreement.estimate, second.agreement.estimate)
    assert 0 < (first.agreement.low - second.agreement.low).abs().mean() < 0.01


def test_callers_tables_are_not_changed_and_results_do_not_share_state():
    study = simulate(RICH)
    copies = [table.copy() for table in study]
    result = audit_of(study, invert=[])
    summary = repr(result)
    result.gaps["estimate"] = 9.0
    assert repr(result) == summary
    for table, copy in zip(study, copies, strict=True):
        pd.testing.assert_frame_equal(table, copy)


def test_pooled_rows_are_the_only_ones_without_model_and_task():
    study = simulate(Scenario(questions=50, labels=20))
    result = audit_of(study._replace(outputs=study.outputs.drop(columns="task")))
    assert set(result.rates.model) == set(result.rates.task) == {"(all)"}
    assert list(result.rates.method.unique()) == ["full_kv", "snapkv@256", "(compressed)", "(all)"]
