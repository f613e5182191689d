"""Second readings that were asked for because of a judge's verdict."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

from analyses import rechecks, worlds
from judgekit.calibration.design.labels import LabelProcess
from tests.helpers import gap, one, said


@pytest.fixture(scope="module")
def results():
    """The same first labels, a fifth of them doubled at random: alone, and with rechecks."""
    world, rng = rechecks.WORLDS["harsh judge"], np.random.default_rng(1)
    outputs, verdicts, labels, design = worlds.study_of(world._replace(labels=230), 0)
    doubled = worlds.readings(world, outputs, labels.id[:46], rng).assign(annotator="second")
    more = rechecks.with_rechecks(world, outputs, verdicts, labels[46:], rng)
    tables = pd.concat([labels, doubled]), pd.concat([labels[:46], doubled, more])
    return [worlds.audited(outputs, verdicts, human, design) for human in tables]


def test_rechecks_stay_out_of_annotator_error_and_agreement(results):
    before, after = results
    assert after.about["n_rechecked"] > 20
    assert after.about["label_error"] == before.about["label_error"]
    pd.testing.assert_frame_equal(after.human_agreement, before.human_agreement)


def test_the_result_without_them_is_under_sensitivity(results):
    before, after = results
    rows = after.sensitivity.query("check == 'without rechecks'")
    without = one(rows, quantity="gap", estimator="corrected")
    assert without.estimate == gap(before, "m1", estimator="corrected").estimate
    assert without.estimate != gap(after, "m1", estimator="corrected").estimate
    assert "an error that both share" in " ".join(after.about["notes"])


def test_a_low_rate_gets_advice_until_it_has_been_rechecked():
    world = rechecks.WORLDS["fair judge"]._replace(invalid=(0.02, 0.4))
    outputs, verdicts, labels, design = worlds.study_of(world, 0)
    more = rechecks.with_rechecks(world, outputs, verdicts, labels, np.random.default_rng(1))
    first, second = (
        said(worlds.audited(outputs, verdicts, human, design)) for human in (labels, more)
    )
    assert "For m0, the rate is so low" in first and "A second reading of the" in first
    assert "A second reading of the" not in second


@pytest.mark.parametrize("adjudicated", [1, 0])
def test_the_chance_of_a_wrong_label_against_every_course_of_readings(adjudicated):
    error, rechecked = 0.1, np.array([0.9, 0.2])  # If the first label is valid, and if invalid.
    expected = np.zeros(2)
    for truth, *erred, is_rechecked in product((0, 1), repeat=5):
        first, second, third = (truth ^ one for one in erred)
        chance = np.prod([error if one else 1 - error for one in erred])
        chance *= rechecked[first] if is_rechecked else 1 - rechecked[first]
        final = first if first == second or not is_rechecked else third if adjudicated else 0.5
        expected[1 - truth] += chance * abs(final - truth)
    found = LabelProcess(np.array([1]), *rechecked[:, None], adjudicated).errors(error)
    assert np.ravel(found) == pytest.approx(expected)
