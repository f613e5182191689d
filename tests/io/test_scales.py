"""One reader and one store take judges' and people's ratings on any scale."""

import numpy as np
import pandas as pd
import pytest

import judgekit
from judgekit.context import Context
from judgekit.io import read_inputs
from judgekit.io.importing import stage
from judgekit.ratings import BINARY, Scale
from judgekit.store.database import column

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
    study = Context(judgekit.Study.init(tmp_path).folder)

    def needed():
        with study.open() as db:
            return stage.plan(study, db)

    assert needed() == ["outputs", "verdicts"]
    stage.run(study, "outputs", OUTPUTS[:1])
    assert needed() == ["outputs", "verdicts"]
    stage.run(study, "outputs", OUTPUTS)
    assert needed() == ["verdicts"]
    stage.run(study, "verdicts", ratings([1, 2, 4, 5]), scale=GRADES)
    assert needed() == []
    with study.open() as db:
        assert column(db, "SELECT label FROM verdicts ORDER BY output") == [0, 0.25, 0.75, 1]
