"""One set of grading rules for all of a study's outputs, whenever and however they came."""

import sqlite3
from contextlib import closing

import pandas as pd
import pytest

from judgekit import InputError, InputWarning
from tests.generation.studies import QUESTIONS, judge_all, outputs_of
from tests.helpers import one

WITH_PASSAGES = [row | {"passages": ["1 2 3"]} for row in QUESTIONS]


def as_an_earlier_release_had_it(study, change):
    with closing(sqlite3.connect(study.folder / "study.sqlite")) as db, db:
        db.execute(f"UPDATE outputs SET {change}")
        for table in ("imports", "engine_calls"):
            db.execute(f"UPDATE {table} SET judgekit_version = '0.1.0'")


def imported(**replies):
    return pd.DataFrame(
        {"id": f"{method}{n}", "method": method, "question_id": n, "output": text}
        for method, texts in replies.items()
        for n, text in enumerate(texts)
    ).assign(reference_answer="Oslo")


def test_new_outputs_never_stand_beside_old_grades(configured):
    study = configured(methods=["full_kv"])
    study.generate()
    before = outputs_of(study)
    as_an_earlier_release_had_it(study, "answer_correct = 1, answer_outcome = 'right'")
    study.generate()
    assert outputs_of(study).answer_correct.all()
    wrong = (before.answer_correct == 0).sum()
    with pytest.warns(InputWarning, match=f"{wrong} with another outcome"):
        configured().generate()
    after = outputs_of(study).query("method == 'full_kv'").reset_index(drop=True)
    pd.testing.assert_frame_equal(after.fillna(""), before.fillna(""), check_dtype=False)


def test_no_answer_has_an_f1_of_zero_and_a_repeated_import_regrades(configured):
    study, rows = configured(), imported(full_kv=["Oslo"] * 4, small=["Oslo", "", "...", "<think>"])
    study.import_outputs(rows)
    judge_all(study)
    as_an_earlier_release_had_it(study, "answer_f1 = NULL WHERE answer_outcome = 'no answer'")
    assert one(study.audit().token_f1, method="small").change_estimate == -0.75
    with pytest.warns(InputWarning, match="3 stored outputs differently, 0 with another"):
        assert study.import_outputs(rows).unchanged == 8
    with pytest.raises(InputError, match="--replace"):
        study.import_outputs(rows.assign(answer_correct=0))


def test_a_new_file_is_graded_as_the_stored_ones_then_are(configured):
    study = configured()
    rows = imported(full_kv=["It is 18.00", "7"], small=["It is 18.00", "7"])
    rows = rows.assign(reference_answer=["['18', '19']", "7"] * 2, answer_f1=[None, 0.8] * 2)
    study.import_outputs(rows[:2])
    unread = "answer_correct = 0, answer_outcome = 'wrong', grader = 'contains', answer_f1 = 0"
    as_an_earlier_release_had_it(study, f"{unread} WHERE id = 'full_kv0'")
    with pytest.warns(InputWarning, match="1 stored output differently, 1 with another"):
        study.import_outputs(rows[2:])
    grades = outputs_of(study)[["answer_correct", "grader", "answer_f1"]].fillna(-1)
    assert grades.to_numpy().tolist() == [[1, "math", -1], [1, "math", 0.8]] * 2


def test_an_imported_condition_is_graded_as_generated_ones_are(configured):
    study = configured(protocol="rag", questions=WITH_PASSAGES)
    study.import_outputs(imported(full_kv=["Oslo, and then the"]))
    assert outputs_of(study).answer_correct.all()
    study.import_outputs(imported(small=["Oslo"]), grader="f1")
    judge_all(study)
    with pytest.warns(InputWarning, match="their grader, such as 'f1' against 'contains'"):
        study.audit()
