"""`run` against the real server."""

import pytest

from judgekit.context import Context
from judgekit.labeling import stage
from tests.helpers import one
from tests.labeling.helpers import ON_SERVER, case_in, current, is_valid, project_of

pytestmark = [ON_SERVER, pytest.mark.filterwarnings("ignore:.*imported outputs hold a trace")]


def test_run_pushes_waits_adjudicates_and_finishes(team_study, server, person):
    study = team_study("overlap_share = 1")
    ann, bob, eve = map(person, ("run-a", "run-b", "run-c"))

    def newest_tasks():
        projects = ann.send("GET", "projects/?page_size=1000")["results"]
        project = max(project["id"] for project in projects)
        tasks = ann.send("GET", f"tasks/?project={project}")["tasks"]
        return {case_in(str(task["data"])): task["id"] for task in tasks}

    # Only this first run goes through `Study`, which also saves a report.
    ran, context = study.run(), Context(study.folder)
    assert (ran.needs, ran.link) == ("labels", server.invite_link) and ran.report.exists()
    assert stage.run(context).needs == "labels"
    tasks = newest_tasks()
    assert sorted(tasks) == list(range(8))
    for task in tasks.values():
        eve.skip(task)
    assert stage.run(context).needs == "labels"
    for case, task in tasks.items():
        ann.label(task, "valid" if is_valid(case) else "invalid")
    bob.label(tasks[2], "invalid")

    assert stage.run(context).needs == "adjudication"
    ((case, task),) = newest_tasks().items()
    eve.label(task, "invalid")
    assert case == 2 and stage.run(context).needs is None
    rate = one(study.audit().rates, method="full_kv", estimator="human")
    assert rate.estimate == pytest.approx(2 / 4)


def test_a_skip_of_an_item_that_comes_again_takes_no_label_back(team_study, person):
    study, ann = team_study("overlap_share = 1"), person("run-a")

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
