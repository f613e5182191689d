"""A second, blind reading of the labels that contradict the judges."""

from pathlib import Path

import pandas as pd
import pytest

import judgekit
from judgekit.context import Context
from judgekit.labeling import stage
from judgekit.report import prose
from judgekit.report.reply import reply
from tests.helpers import one
from tests.labeling.helpers import (
    JUDGE,
    METHODS,
    ON_SERVER,
    WITH_TRACES,
    case_in,
    cases_wanting,
    command,
    configure,
    current,
    drawn_study,
    is_valid,
    outputs,
    project_of,
    sql,
)
from tests.labeling.test_sheets import filled, read, sheet_of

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
    assert list(again.drop(columns="not_for")) == list(first) and set(again["not_for"]) == {"ann"}
    assert not any(word in again.to_csv() for word in (*METHODS, JUDGE, "recheck", "valid"))

    study.import_human(filled(again, "bob"))
    assert set(current(study, "annotator, role")) == {("ann", "annotator"), ("bob", "recheck")}
    with pytest.raises(judgekit.InputError, match="is left to recheck"):
        sheet_of(study, "third.csv", recheck=True)
    disputes = sheet_of(study, "disputes.csv", adjudicate=True)
    assert cases_of(disputes) == [SLIP] and study.audit().about["n_disputed"] == 1
    study.import_human(filled(disputes, "cy"))

    result = study.audit()
    assert one(result.rates, method=METHODS[0], estimator="human").estimate == 2 / 8
    assert result.about["label_error"]["double_labels"] == 0
    for_the_referee = " ".join(reply(result._tables) + prose.methods_paragraph(result._tables))
    assert for_the_referee.count(f"had {len(cases)} of the right answers labelled again") == 2
    assert for_the_referee.count("An adjudicator gave the final label to 1 of") == 2
    folder = study.export(tmp_path / "export").parent
    tables = [folder / f"{name}.parquet" for name in ("outputs", "verdicts", "human")]
    assert judgekit.audit(*tables, baseline=METHODS[0]).about["n_rechecked"] == len(cases)


ON_SHEETS = '[run]\nqueue = "sheet"'


def run(study):
    """The labelling stage of `run`, without the report, and the sheet that it asks for."""
    ran = stage.run(Context(study.folder))
    return ran, read(Path(ran.link)) if ran.link else None


def labelled_by_two(folder, settings=SINGLE):
    """Ann has labelled the first eight cases, with a slip, and Bob the other eight."""
    study = drawn_study(folder, 16, f"[labeling]\n{settings}\n{ON_SHEETS}")
    ran, sheet = run(study)
    sheet = filled(sheet, ["ann" if case < 8 else "bob" for case in cases_of(sheet)])
    sheet.loc[cases_of(sheet).index(SLIP), "label"] = "invalid"
    sheet.to_excel(ran.link, index=False)
    return study


def swapped(sheet):
    """The sheet as Ann and Bob fill it in, each taking the other's rows."""
    return filled(sheet, sheet["not_for"].map({"ann": "bob", "bob": "ann"}))


def test_run_asks_two_annotators_for_rechecks_and_then_for_adjudication(tmp_path):
    study = labelled_by_two(tmp_path)
    ran, sheet = run(study)
    assert ran.needs == "labels" and f"needed for {2 * len(DOUBTED)} outputs" in ran.message
    assert set(cases_of(sheet)) > DOUBTED and len(sheet) == 2 * len(DOUBTED)
    assert sheet["not_for"].tolist() == ["ann" if case < 8 else "bob" for case in cases_of(sheet)]
    guide = pd.read_excel(ran.link, "guide", header=None).to_csv()
    assert "by another person" in ran.message and "by another person" in guide
    again, same = run(study)
    assert again == ran and same.equals(sheet) and study.status()["next"] == "judgekit run"

    sheet.to_excel(ran.link, index=False)  # Saved, but with nothing written in it.
    ran, sheet = run(study)
    swapped(sheet)[:3].to_excel(ran.link, index=False)
    ran, rest = run(study)
    assert rest["id"].tolist() == sheet["id"][3:].tolist()
    swapped(rest).to_excel(ran.link, index=False)

    ran, disputes = run(study)
    assert ran.needs == "adjudication" and cases_of(disputes) == [SLIP]
    assert disputes["not_for"].tolist() == ["ann, bob"]
    for said in (ran.message, str(study.status())):
        assert "another person is needed, or `self_review = true`" in said
    assert "`adjudicate = false`" in ran.message
    configure(study, f"{ON_SHEETS}\nadjudicate = false")
    assert "finished. Nobody has decided 1 disagreement" in run(study)[0].message
    assert study.status()["next"] == "judgekit audit"

    configure(study, f"[labeling]\nself_review = true\n{ON_SHEETS}")
    ran, disputes = run(study)
    assert "another person" not in ran.message and "not_for" not in disputes
    filled(disputes, "ann").to_excel(ran.link, index=False)
    assert run(study)[0].needs is None and study.status()["next"] == "judgekit audit"


def test_a_skipped_recheck_holds_nothing_up(tmp_path):
    study = labelled_by_two(tmp_path)
    ran, sheet = run(study)
    swapped(sheet)[1:].assign(label="skip").to_excel(ran.link, index=False)
    ran, rest = run(study)
    assert rest["id"].tolist() == [sheet["id"][0]] and "for 1 output," in ran.message
    swapped(rest).assign(label="cannot tell").to_excel(ran.link, index=False)
    assert run(study)[0].needs is None


def test_an_output_that_awaits_its_second_label_is_not_rechecked(tmp_path):
    study = labelled_by_two(tmp_path, "overlap_share = 0.5")
    ran, sheet = run(study)
    awaited, cases = set(cases_wanting(study, 2)), set(cases_of(sheet))
    assert DOUBTED & awaited and not cases & awaited and cases >= DOUBTED - awaited
    swapped(sheet).assign(label="cannot tell").to_excel(ran.link, index=False)
    ran, _ = run(study)
    assert ran.needs is None and "wants a second label for 8 outputs" in ran.message


@pytest.mark.parametrize("settings", ["recheck = false", '[rubric]\ntext = "whole"'])
def test_queued_rechecks_end_when_switched_off_or_the_rubric_changes(tmp_path, settings):
    study = labelled_by_two(tmp_path)
    assert run(study)[0].role == "recheck"
    configure(study, f"{ON_SHEETS}\n{settings}")
    assert run(study)[0].needs is None and study.status()["next"] == "judgekit audit"


@pytest.mark.parametrize(
    ("annotators", "kind", "command"),
    [
        (["ann", "ann"], "human", "judgekit audit"),
        (["one", "other"], "model", "judgekit audit"),
        (["ann", "bob"], "human", "judgekit label sheet --recheck --out FILE"),
    ],
)
def test_only_two_or_more_people_are_asked_for_rechecks(tmp_path, annotators, kind, command):
    study = drawn_study(tmp_path, 8, f"[labeling]\n{SINGLE}")
    study.import_human(filled(sheet_of(study, kind=kind), annotators * 4))
    with (context := Context(study.folder)).open() as db:
        assert (stage.plan(context, db).needs is None) == (command == "judgekit audit")
    assert kind == "model" or study.status()["next"] == command


def test_run_does_not_wait_for_rechecks_that_nobody_can_do(tmp_path):
    study = drawn_study(tmp_path, 8, f"[labeling]\noverlap_share = 1\n{ON_SHEETS}")
    sheet = sheet_of(study)
    study.import_human(filled(sheet, "ann"))
    study.import_human(sheet.assign(annotator="bob", label="cannot tell"))
    ran, _ = run(study)
    assert ran.needs is None and "another person is needed" in ran.message
    assert study.status()["next"] == "judgekit audit"
    configure(study, f"[labeling]\nself_review = true\n{ON_SHEETS}")
    assert run(study)[0].role == "recheck"


def test_the_plan_names_who_can_recheck(tmp_path):
    ran, sheet = run(labelled_by_two(tmp_path))
    (first, most), (second, fewer) = sorted(
        sheet["not_for"].map({"ann": "bob", "bob": "ann"}).value_counts().items(),
        key=lambda pair: (-pair[1], pair[0]),
    )
    assert f"'{first}' can recheck {most} outputs, and '{second}' {fewer}." in ran.message


def test_outputs_without_text_are_not_rechecked(tmp_path):
    table = outputs(8).drop(columns="output")
    study = judgekit.Study.init(tmp_path)
    configure(study, ON_SHEETS)
    study.import_outputs(table)
    study.import_verdicts(table[["id"]].assign(judge=JUDGE, label=1))
    study.import_human(table[["id"]].assign(annotator=["ann", "bob"] * 4, label=0))
    assert run(study)[0].needs is None


@ON_SERVER
def test_by_queue(server, team_study, person):
    study, doubted = team_study(SINGLE), {case for case in DOUBTED if case < 8}
    texts = dict(sql(study, "SELECT key, output FROM outputs"))

    def label_all(pushed, name, slip=None):
        asked, cases = dict(sql(study, "SELECT token, output FROM label_items")), []
        for task in server.client.tasks(project_of(pushed)):
            cases.append(case := case_in(texts[asked[task.token]]))
            person(name).label(task.id, "valid" if is_valid(case) and case != slip else "invalid")
        return cases

    label_all(study.label_push(), "ann", SLIP)
    pushed = study.label_recheck()
    assert pushed.added == 2 * len(doubted) and study.label_recheck().added == 0
    status = study.status()
    assert status["next"] == "judgekit audit" and "another person is needed" in str(status)
    assert set(label_all(pushed, "bob")) > doubted
    assert label_all(study.label_adjudicate(), "ann") == [SLIP]
    study.label_pull()
    with pytest.warns(judgekit.InputWarning, match="adjudicated 1 output that they had labelled"):
        assert study.audit().about["n_rechecked"] == pushed.added
