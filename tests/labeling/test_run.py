"""`run` against the real server."""

import pytest

from judgekit.context import Context
from judgekit.labeling import stage
from tests.labeling.helpers import ON_SERVER, case_in, cases_wanting, current, project_of

pytestmark = [ON_SERVER, pytest.mark.filterwarnings("ignore:.*imported outputs hold a trace")]


def test_run_pushes_waits_rechecks_adjudicates_and_finishes(team_study, server, person):
    study = team_study("overlap_share = 0.5")
    ann, bob, eve = map(person, ("run-a", "run-b", "run-c"))
    context = Context(study.folder)

    def newest_tasks():
        projects = ann.send("GET", "projects/?page_size=1&ordering=-id")["results"]
        project = max(project["id"] for project in projects)
        tasks = ann.send("GET", f"tasks/?project={project}")["tasks"]
        assert len(tasks) == len({case_in(str(task["data"])) for task in tasks})
        return {case_in(str(task["data"])): task["id"] for task in tasks}

    ran = stage.run(context)
    assert (ran.needs, ran.link) == ("labels", server.invite_link)
    tasks = newest_tasks()
    assert sorted(tasks) == list(range(8))
    eve.skip(tasks[0])
    for case in range(1, 8):
        ann.label(tasks[case], "invalid" if case % 2 else "valid")
    assert "Annotators are needed for 1 output" in stage.run(context).message
    ann.label(tasks[0], "valid")
    # Ann has agreed with the judge so far. She now contradicts it on one single label.
    doubled, single = cases_wanting(study, 2), cases_wanting(study, 1)
    ann.label(tasks[single[0]], "valid" if single[0] % 2 else "invalid")
    bob.label(tasks[doubled[0]], "invalid" if doubled[0] % 2 else "valid")

    assert stage.run(context).role == "recheck"
    ran = stage.run(context)
    assert (ran.needs, ran.link) == ("labels", server.invite_link) and "2 outputs" in ran.message
    assert study.status()["next"] == "judgekit label pull"
    rechecks = newest_tasks()
    assert len(rechecks) == 2 and set(rechecks) <= set(single)
    bob.label(rechecks.pop(single[0]), "invalid" if single[0] % 2 else "valid")
    bob.skip(*rechecks.values())

    ran = stage.run(context)
    assert ran.needs == "adjudication" and "another person is needed" in ran.message
    ((case, task),) = newest_tasks().items()
    eve.label(task, "invalid")
    assert case == single[0] and stage.run(context).needs is None
    assert study.status()["next"] == "judgekit audit"
    assert (f"own-id-{case}", "adjudicator", 0) in current(study, "id, role, label")


def test_a_skip_of_an_item_that_comes_again_takes_no_label_back(team_study, person):
    study, ann = team_study("overlap_share = 1", n=2), person("run-a")

    def tasks_in(pushed):
        tasks = ann.send("GET", f"tasks/?project={project_of(pushed)}")["tasks"]
        return {case_in(str(task["data"])): task["id"] for task in tasks}

    tasks = tasks_in(study.label_push())
    case = max(tasks, key=tasks.get)  # The last, whose id the server gives out again.
    first = tasks[case]
    ann.label(first, "valid")
    study.label_pull()
    ann.send("DELETE", f"tasks/{first}/")
    ann.skip(tasks_in(study.label_push())[case])
    study.label_pull()
    assert current(study) == [(f"own-id-{case}", ann.email, 1)]
    with (study.folder / "study.toml").open("a") as config:
        config.write('[rubric]\ntext = "whole"')
    ann.skip(tasks_in(study.label_push(restart=True))[case])
    study.label_pull()
    assert current(study) == [(f"own-id-{case}", ann.email, 1)]
