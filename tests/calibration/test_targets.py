"""The target `these_outputs`, where only the labels are a sample."""

import json

import pandas as pd
import pytest
from scipy.stats import hypergeom

import judgekit
from analyses import targets, worlds
from tests.helpers import audited, blocks, gap, one, run, said, tables_of

FINITE = {"target": "these_outputs"}


def overstated():
    """The judge's gap is 40 points, and that by the labels 28."""
    return blocks((50, "full", 1, 1), (14, "small", 0, 0), (6, "small", 0, 1), (30, "small", 1, 1))


def test_with_every_output_labelled_the_interval_is_a_point():
    result = audited(overstated().assign(answer_correct=1, question_id=[*range(50)] * 2), **FINITE)
    for table in (result.rates, result.rwac, result.accuracy, result.gaps, result.matched_gaps):
        assert (table.low == table.estimate).all() and (table.high == table.estimate).all()
    row = one(result.claims, claim="gap_overstated", method="small")
    assert [row.low, row.high] == pytest.approx([0.3, 0.3]) and row.verdict == "yes"
    assert "for these outputs alone" in said(result)


def test_a_gap_that_is_wholly_the_judges_is_overstated():
    result = audited(blocks((9, "full", 1, 1), (5, "small", 0, 1), (4, "small", 1, 1)), **FINITE)
    row = one(result.claims, claim="gap_overstated", method="small")
    assert (row.low, row.high, row.verdict) == (1, 1, "yes")


def test_the_report_says_where_only_the_other_target_decides(tmp_path):
    outputs, verdicts, human = tables_of(overstated())
    twice = pd.concat([human, human.assign(annotator="b")])
    result = judgekit.audit(outputs, verdicts, twice, baseline="full")
    assert one(result.claims, claim="gap_overstated", method="small").verdict == "undecided"
    assert "With the target these_outputs, the same labels decide" in said(result)
    assert "but decided for these outputs alone" in result.save(tmp_path).read_text()


@pytest.mark.parametrize(("size", "labelled"), [(60, 50), (60, 20), (200, 100)])
def test_exact_coverage_of_a_plain_share(size, labelled):
    """With a judge that tells nothing, the labels that are invalid are hypergeometric."""
    limits = []
    for seen in range(min(labelled, 16) + 1):
        data = blocks(
            (seen, "full", 1, 0),
            (labelled - seen, "full", 1, 1),
            (size - labelled, "full", 1, None),
        )
        row = one(
            audited(data, labels_chosen="random", **FINITE).rates, method="full", estimator="human"
        )
        limits.append((row.low * size - 1e-9, row.high * size + 1e-9))
        assert seen - 1e-6 <= limits[-1][0] and limits[-1][1] <= seen + size - labelled + 1e-6
    for invalid in range(17):
        covering = [seen for seen, (low, high) in enumerate(limits) if low <= invalid <= high]
        assert hypergeom.pmf(covering, size, invalid, labelled).sum() >= 0.93


def test_a_small_study_gets_half_the_width():
    tables = worlds.study_of(targets.WORLDS["120 questions, three methods"], 0)
    new, own = (
        gap(worlds.audited(*tables, target=x), "m2", estimator="corrected") for x in targets.TARGETS
    )
    assert own.estimate == new.estimate and own.high - own.low < (new.high - new.low) / 2


def test_the_target_in_the_config_the_command_and_the_plan(tmp_path):
    outputs, verdicts, labels, _ = worlds.study_of(
        worlds.World((0.1, 0.4), questions=60, labels=30), 0
    )
    study = judgekit.Study.init(tmp_path, baseline="m0")
    study.import_outputs(outputs)
    study.import_verdicts(verdicts)
    new, own = (study.plan([60], target=target) for target in targets.TARGETS)
    assert own.widths.width[0] < 0.6 * new.widths.width[0] and "these outputs" in " ".join(
        str(own).split()
    )

    study.import_human(labels)
    printed = run(tmp_path, "audit", "--target", "these_outputs", "--json").stdout
    assert json.loads(printed)["about"]["settings"]["target"] == "these_outputs"
    (tmp_path / "study.toml").write_text('baseline = "m0"\n[audit]\ntarget = "these_outputs"\n')
    assert study.audit().about["settings"]["target"] == "these_outputs"
    with pytest.raises(judgekit.InputError, match="target must be one of 'new_questions'"):
        study.audit(target="these")
