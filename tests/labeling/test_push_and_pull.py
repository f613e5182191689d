"""Against the real server, used as a team's own."""

import json
import time
from functools import partial
from types import SimpleNamespace

import httpx
import pytest

import judgekit
from judgekit.labeling import pushing
from judgekit.labeling.client import Client, ServerError, is_reachable
from tests.labeling.helpers import ON_SERVER, command, current, outputs, project_of, result, sql

pytestmark = ON_SERVER


def task_ids(server, pushed):
    return [task.id for task in server.client.tasks(project_of(pushed))]


def count_projects(server):
    return server.client.sdk.projects.list(page_size=1).response.count


def notes(study):
    return " ".join(study.status()["notes"])


def test_a_new_wave_adds_only_its_own_tasks(server, team_study, person):
    study = team_study("overlap_share = 0.5\noverlap_labels = 3", n=40, draw=8)
    first = study.label_push()
    assert first[:4] == (8, 0, 4, 0) and study.label_push()[:4] == (0, 8, 4, 0)
    person("ann").label(task_ids(server, first)[0], "valid")
    study.label_pull()
    study.sample(6)
    assert study.status()["next"] == "judgekit label push"
    assert study.label_push()[:5] == (6, 8, 7, 0, first.link)
    assert study.status()["next"] == "judgekit label pull"
    queue = "SELECT token, wanted FROM draws JOIN label_items USING (output) ORDER BY position"
    tasks = server.client.tasks(project_of(first))
    assert [(task.token, task.overlap) for task in tasks] == sql(study, queue)
    assert {task.overlap for task in tasks} == {1, 3}


def when_the_push_waits(monkeypatch, action):
    monkeypatch.setattr(pushing, "time", SimpleNamespace(time=time.time, sleep=lambda _: action()))


def test_a_server_that_imports_after_it_has_answered(server, team_study, monkeypatch):
    study, upload = team_study(), Client.upload

    def accepted(client, project, batch):
        when_the_push_waits(monkeypatch, partial(upload, server.client, project, batch))
        return []

    monkeypatch.setattr(Client, "upload", accepted)
    pushed = study.label_push()
    assert pushed[:3] == (8, 0, 2) and "enforces no roles" in notes(study)
    assert sum(task.overlap for task in server.client.tasks(project_of(pushed))) == 10


def test_an_upload_that_arrives_after_its_timeout(server, team_study, monkeypatch):
    study, upload = team_study(), Client.upload

    def late(client, project, batch):
        when_the_push_waits(monkeypatch, partial(upload, server.client, project, batch))
        raise ServerError("timed out", may_be_working=True)

    with monkeypatch.context() as patch, pytest.raises(judgekit.InputError):
        patch.setattr(Client, "upload", late)
        study.label_push()
    pushed = study.label_push()
    assert pushed[:4] == (0, 8, 2, 0)
    overlaps = [task.overlap for task in server.client.tasks(project_of(pushed))]
    assert sorted(overlaps) == [1] * 6 + [2] * 2


@pytest.mark.parametrize("path", ["/api/projects/", "/import"])
def test_a_write_whose_answer_is_lost(server, team_study, monkeypatch, path):
    study, send = team_study("overlap_share = 0"), httpx.HTTPTransport.handle_request
    projects = count_projects(server)

    def unanswered(transport, request):
        answer = send(transport, request)
        if request.method == "POST" and request.url.path.endswith(path):
            raise httpx.ReadTimeout("lost")
        return answer

    with monkeypatch.context() as patch, pytest.raises(judgekit.InputError, match="took over"):
        patch.setattr(httpx.HTTPTransport, "handle_request", unanswered)
        study.label_push()
    pushed = study.label_push()
    assert pushed.removed == 0 and len(task_ids(server, pushed)) == 8
    assert count_projects(server) == projects + 1


def test_what_annotators_can_do_to_a_project(server, team_study, person):
    study, ann, bob = team_study("overlap_share = 0"), person("ann"), person("bob")
    pushed = study.label_push()
    edited, deleted, twice, overwritten, unknown, drafted, removed, odd = task_ids(server, pushed)
    given = {task: ann.label(task, "valid") for task in (edited, deleted, overwritten, removed)}
    ann.label(twice, "valid")
    ann.label(twice, "invalid", seconds=12, failure="contradiction", note="second thoughts")
    ann.skip(twice)
    ann.label(unknown, "perhaps")
    bob.send("POST", f"tasks/{unknown}/annotations/", result=[])
    ann.send("POST", f"tasks/{drafted}/drafts", result=result("valid"))
    bob.send("POST", f"tasks/{drafted}/annotations/", result=result("valid"), was_cancelled=True)
    ann.label(odd, "invalid", failure="made_up")
    foreign = dict.fromkeys(("item", "given", "output", "raw"), "x")
    ann.label(*server.client.upload(project_of(pushed), [foreign]), "valid")

    def by_task():
        rows = current(study, "remote_task, annotator, choice, failure, note, seconds")
        return {task: tuple(rest) for task, *rest in rows}

    aside = {"drafts": 1, "repeats": 1, "unknown_choices": 2, "unknown_failures": 1, "foreign": 1}
    assert study.label_pull() == (7, 0, 0, 0, 1, aside, 0)
    assert study.label_pull() == (0, 0, 7, 0, 1, aside, 0)
    before = by_task()
    assert before[twice] == (ann.email, "invalid", "contradiction", "second thoughts", 12)
    assert before[drafted][:2] == (bob.email, "skip") and before[odd][1:3] == ("invalid", None)

    ann.edit(given[edited], "invalid")
    ann.send("DELETE", f"annotations/{given[deleted]}/")
    bob.edit(given[overwritten], "invalid")
    bob.edit(ann.label(deleted, "valid"), "invalid")  # Overwritten before any pull saw it.
    server.client.delete_task(removed)
    assert study.label_pull() == (0, 1, 3, 1, 1, aside | {"overwritten": 2, "deleted_tasks": 1}, 0)
    after = by_task()
    assert after[edited][1] == "invalid" and deleted not in after
    assert (after[overwritten], after[removed]) == (before[overwritten], before[removed])
    history = study.label_history()
    assert (len(history), history["current"].sum()) == (8, 6)
    assert "a colleague overwrote (2)" in notes(study) and "replaced" not in notes(study)

    said = command(study, "label", "pull")
    assert "0 added, 0 changed, 4 unchanged" in said and "drafts" in said


def test_a_project_that_vanishes_takes_no_label_with_it(server, team_study, person):
    study = team_study("overlap_share = 0")
    first = study.label_push()
    person("ann").label(task_ids(server, first)[0], "valid")
    study.label_pull()
    kept = current(study)
    person("bob").send("DELETE", f"projects/{project_of(first)}/")
    with pytest.warns(judgekit.InputWarning, match="is not on the server"):
        assert study.label_pull().missing_projects == 1
    assert study.status()["next"] == "judgekit label push"
    second = study.label_push()
    assert second.added == 7 and second.link != first.link
    study.label_pull()
    assert current(study) == kept != [] and "is gone from the server" in notes(study)


def test_another_servers_project_of_the_same_id_is_not_ours(server, team_study):
    study = team_study("overlap_share = 0")
    study.label_push()
    sql(study, "UPDATE label_projects SET remote_created = remote_created - 1")
    with pytest.warns(judgekit.InputWarning):
        assert study.label_pull().missing_projects == 1


def test_a_label_belongs_to_the_text_that_was_shown(server, team_study, person):
    study = team_study("overlap_share = 0", n=4)
    pushed = study.label_push()
    person("ann").label(task_ids(server, pushed)[0], "valid")
    study.import_outputs(outputs(4).assign(output="Another text."), replace=True)
    assert study.label_pull().set_aside == {"outdated": 1} and current(study) == []
    assert study.label_push()[:4] == (4, 0, 0, 3)
    study.import_outputs(outputs(4), replace=True)
    assert len(current(study)) == 1


def test_a_duplicate_goes_unless_it_was_labelled(server, team_study, person):
    study = team_study(n=4)
    project = project_of(pushed := study.label_push())
    copies = [task["data"] for task in server.client.export(project)[:2]]
    labelled, _ = server.client.upload(project, copies)
    person("ann").label(labelled, "valid")
    assert study.label_push().removed == 2
    assert len(task_ids(server, pushed)) == 4 and study.label_pull().added == 1


def test_its_own_export_is_not_counted_twice(server, team_study, person, tmp_path):
    study = team_study(n=4)
    pushed = study.label_push()
    person("ann").label(task_ids(server, pushed)[0], "valid")
    (tmp_path / "export.json").write_text(json.dumps(server.client.export(project_of(pushed))))
    with pytest.raises(judgekit.InputError, match="judgekit label pull"):
        study.import_human(tmp_path / "export.json")


def test_a_personal_token_works_and_a_wrong_one_is_not_repeated(team_study, person, monkeypatch):
    study = team_study(n=4)
    monkeypatch.setenv(
        "LABEL_STUDIO_API_KEY", token := person("eve").send("POST", "token/")["token"]
    )
    assert is_reachable(study.folder) and study.label_push().added == 4
    assert study.label_pull().added == 0 and study.label_adjudicate().link is None
    assert token.encode() not in (study.folder / "study.sqlite").read_bytes()

    monkeypatch.setenv("LABEL_STUDIO_API_KEY", "f" * 40)
    with pytest.raises(judgekit.InputError, match="401") as refusal:
        study.label_pull()
    assert "f" * 40 not in str(refusal.value) and not is_reachable(study.folder)
    monkeypatch.delenv("LABEL_STUDIO_API_KEY")
    with pytest.raises(judgekit.InputError, match="Set LABEL_STUDIO_API_KEY"):
        study.label_pull()


def test_a_wrong_path_is_not_taken_for_a_lost_project(server, team_study):
    study = team_study(n=4)
    study.label_push()
    settings = study.folder / "study.toml"
    settings.write_text(settings.read_text().replace(server.url, f"{server.url}/elsewhere"))
    with pytest.raises(judgekit.InputError, match="404 to signing in"):
        study.label_pull()
    assert "gone" not in notes(study)


def test_a_pull_outwaits_a_long_reader(server, team_study, person, monkeypatch, read_for_long):
    study, export = team_study("overlap_share = 0"), Client.export
    person("ann").label(task_ids(server, study.label_push())[0], "valid")

    def beside_a_reader(client, project):
        tasks = export(client, project)
        read_for_long(study)
        return tasks

    monkeypatch.setattr(Client, "export", beside_a_reader)
    assert study.label_pull().added == 1
