"""A second, blind reading of the labels that contradict the judges."""

import pytest

import judgekit
from tests.helpers import one
from tests.labeling.helpers import (
    JUDGE,
    METHODS,
    ON_SERVER,
    WITH_TRACES,
    case_in,
    command,
    current,
    drawn_study,
    is_valid,
    project_of,
    sql,
)
from tests.labeling.test_sheets import filled, sheet_of

pytestmark = WITH_TRACES
SINGLE = "overlap_share = 0"
# The judge accepts the even cases. The first annotator also errs, on a valid one of those.
SLIP = 2
DOUBTED = {case for case in range(16) if is_valid(case) != (case % 2 == 0)} | {SLIP}


def cases_of(sheet):
    return [case_in(text) for text in sheet["output"]]


def test_by_sheet_a_slip_is_mended_through_adjudication(tmp_path):
    study = drawn_study(tmp_path, 16, f"[labeling]\n{SINGLE}")
    with pytest.raises(judgekit.InputError, match="no labels to recheck"):
        sheet_of(study, recheck=True)
    first = filled(sheet_of(study), "ann")
    first.loc[cases_of(first).index(SLIP), "label"] = "invalid"
    study.import_human(first)

    printed = command(study, "label", "sheet", "--recheck", "--out", "again.csv")
    assert "do not say why" in printed
    again = sheet_of(study, "again.csv", recheck=True)
    cases = cases_of(again)
    assert set(cases) > DOUBTED and len(cases) == 2 * len(DOUBTED)
    assert set(cases[: len(DOUBTED)]) != DOUBTED and not set(again["id"]) & set(first["id"])
    assert list(again) == list(first)
    assert not any(word in again.to_csv() for word in (*METHODS, JUDGE, "recheck", "valid"))

    study.import_human(filled(again, "bob"))
    assert set(current(study, "annotator, role")) == {("ann", "annotator"), ("bob", "recheck")}
    with pytest.raises(judgekit.InputError, match="is left to recheck"):
        sheet_of(study, "third.csv", recheck=True)
    disputes = sheet_of(study, "disputes.csv", adjudicate=True)
    assert cases_of(disputes) == [SLIP]
    study.import_human(filled(disputes, "cy"))

    result = study.audit()
    assert one(result.rates, method=METHODS[0], estimator="human").estimate == 2 / 8
    assert result.about["label_error"]["double_labels"] == 0
    folder = study.export(tmp_path / "export").parent
    tables = [folder / f"{name}.parquet" for name in ("outputs", "verdicts", "human")]
    assert judgekit.audit(*tables, baseline=METHODS[0]).about["n_rechecked"] == len(cases)


@ON_SERVER
def test_by_queue(server, team_study, person):
    study = team_study(SINGLE, n=16)
    texts = dict(sql(study, "SELECT key, output FROM outputs"))

    def label_all(pushed, name, slip=None):
        asked, cases = dict(sql(study, "SELECT token, output FROM label_items")), []
        for task in server.client.tasks(project_of(pushed)):
            cases.append(case := case_in(texts[asked[task.token]]))
            person(name).label(task.id, "valid" if is_valid(case) and case != slip else "invalid")
        return cases

    label_all(study.label_push(), "ann", SLIP)
    pushed = study.label_recheck()
    assert pushed.added == 2 * len(DOUBTED) and study.label_recheck().added == 0
    assert study.status()["next"] == "judgekit label pull"
    assert set(label_all(pushed, "bob")) > DOUBTED
    assert label_all(study.label_adjudicate(), "ann") == [SLIP]
    study.label_pull()
    with pytest.warns(judgekit.InputWarning, match="adjudicated 1 output that they had labelled"):
        assert study.audit().about["n_rechecked"] == pushed.added
