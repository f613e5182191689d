"""Small studies for tests, and a way to pick one row of a result."""

import io
import os
import shutil
import sys
import warnings
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path
from subprocess import CompletedProcess
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest

import judgekit
from judgekit.calibration.tables import TABLES
from judgekit.cli import main
from judgekit.report.summary import in_detail

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared" / "data"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the public data sets are absent")


def program(*names):
    """The path of a program that a test needs. Only outside CI may its absence skip the test."""
    if found := next(filter(None, map(shutil.which, names)), None):
        return found
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{names[0]} is not installed")


def run(folder, *arguments):
    """The command line in this process, which saves the seconds that a new one takes to start."""
    out, errors, status = io.StringIO(), io.StringIO(), 0
    with (
        chdir(folder),
        warnings.catch_warnings(action="ignore", category=DeprecationWarning),  # As Python does.
        redirect_stdout(out),
        redirect_stderr(errors),
        patch.object(sys, "argv", ["judgekit", *map(str, arguments)]),
    ):
        try:
            main()
        except SystemExit as ended:
            status = ended.code
    return CompletedProcess(arguments, status, out.getvalue(), errors.getvalue())


def said(result):
    """The terminal's summary and the report's further findings, on one line."""
    detail = (f"{one.question} {one.text}" for one in in_detail(result._tables))
    return " ".join(" ".join([repr(result), *detail]).split())


def one(table, **keys):
    """The only row with these keys. Models, tasks and lengths are pooled unless named."""
    pooled = {name: "(all)" for name in ("model", "task", "length_bin") if name in table}
    for column, value in (pooled | keys).items():
        table = table[table[column] == value]
    assert len(table) == 1
    return table.iloc[0]


def gap(result, method="small", controlled=False, **keys):
    return one(result.gaps, method=method, length_controlled=controlled, **keys)


def blocks(*kinds):
    """Outputs from tuples of (count, method, verdict, label, other columns). None is no row."""
    rows = [
        {"method": method, "verdict": verdict, "label": label, "length": 100, **dict(*more)}
        for count, method, verdict, label, *more in kinds
        for _ in range(count)
    ]
    return pd.DataFrame(rows)


def tables_of(data):
    """Outputs, verdicts and labels, from one table with the columns `verdict` and `label`."""
    data = data.assign(id=[f"o{number:06d}" for number in range(len(data))])
    judged, labelled = data.dropna(subset="verdict"), data.dropna(subset="label")
    return (
        data.drop(columns=["verdict", "label"]),
        pd.DataFrame({"id": judged.id, "judge": "j", "label": judged.verdict}),
        pd.DataFrame({"id": labelled.id, "annotator": "a", "label": labelled.label}),
    )


def audited(data, **options):
    return judgekit.audit(*tables_of(data), baseline="full", **options)


def audit_of(study, **options):
    return judgekit.audit(*study[:3], **{"design": study.design, "baseline": "full_kv"} | options)


def assert_same(first, second, but=()):
    for name in TABLES.keys() - set(but):
        tables = getattr(first, name), getattr(second, name)
        pd.testing.assert_frame_equal(*tables, check_exact=True, obj=name)


def awkward_study(seed):
    """A random tiny study, in which thin, empty and one-class buckets are the rule."""
    rng = np.random.default_rng(seed)
    n = int(rng.choice([1, 3, 8, 30, 120]))

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    def labels(size):
        valid, blank = pick(0, 0.5, 0.9, 1), pick(0, 0, 0.3, 1)
        return np.where(rng.random(size) < blank, np.nan, rng.random(size) < valid)

    methods = [
        "full",
        *rng.choice(["full", "small", "no_think", "tiny"][: pick(1, 2, 4, 4)], n - 1),
    ]
    outputs = pd.DataFrame({"id": np.arange(n), "method": methods})
    outputs["length"] = rng.integers(0, pick(1, 3, 500), n)
    for column, kinds in (("task", 2), ("model", 2), ("question_id", pick(1, n)), ("seed", 2)):
        if rng.random() < 0.5:
            outputs[column] = rng.integers(kinds, size=n)
    if rng.random() < 0.6:
        outputs["answer_correct"] = labels(n)

    def some(column, name):
        ids = rng.choice(n, rng.integers(1, n + 1) if rng.random() < 0.5 else n, replace=False)
        return pd.DataFrame({"id": ids, column: name, "label": labels(len(ids))})

    verdicts = pd.concat([some("judge", name) for name in "jkl"[: pick(1, 2, 3)]])
    if rng.random() < 0.3:
        verdicts["score"] = rng.choice([0, 0.4, 1, np.nan], len(verdicts))
    human = pd.concat([some("annotator", name) for name in "abc"[: pick(1, 2, 3)]])
    human["role"] = np.where(human.annotator == "c", "adjudicator", "annotator")
    drawn = some("stratum", "s")
    design = drawn.assign(stratum=rng.integers(3, size=len(drawn)), probability=pick(0.01, 0.5, 1))
    tables = pick(human, human, human[:2], human[:0], None), pick(None, design)
    if rng.random() < 0.5:
        outputs["output"] = rng.choice(list("xyz"[: pick(1, 3)]), n)
        outputs["question_id"] = rng.integers(pick(1, 5, n), size=n)
        human.loc[human.annotator == "b", "role"] = pick("annotator", "recheck")
    return outputs, verdicts, *tables
