"""What the embedded server lets each role do, over HTTP. All labels are simulated."""

import json
import os
import re
import subprocess
import zlib
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

import judgekit
from judgekit.assets import asset
from judgekit.context import Context
from judgekit.files.writing import replacing
from judgekit.labeling import embedded, stage
from tests.labeling.helpers import (
    ON_SITE,
    PASSWORD,
    STOCK_SETTINGS,
    case_in,
    command,
    configure_more,
    current,
    plain_http,
    project_of,
    result,
)

pytestmark = ON_SITE

LIST_ROUTES = """
import json, django
django.setup()
from django.contrib.admindocs.views import extract_views_from_urlpatterns, simplify_regex
from django.urls import get_resolver
found = extract_views_from_urlpatterns(get_resolver().url_patterns)
print(json.dumps([simplify_regex(view[1]) for view in found]))
"""
OPEN_TO_ALL = r"/(user/(login|signup)|logout|health|api/token/refresh|favicon|static/|react-app/)"


def url_table(folder):
    """All of Label Studio's routes. Loading it is slow, so they are kept beside that release."""
    kept = embedded.home() / f"routes-{zlib.crc32(LIST_ROUTES.encode())}.json"
    if not kept.exists():
        (package,) = embedded.home().glob("lib/*/site-packages/label_studio")
        settings = {"DJANGO_SETTINGS_MODULE": STOCK_SETTINGS, "PYTHONPATH": str(package)}
        settings |= {"LABEL_STUDIO_BASE_DATA_DIR": str(folder), "PATH": os.environ["PATH"]}
        line = [embedded._python(), "-c", LIST_ROUTES]
        said = subprocess.check_output(line, env=embedded._SETTINGS | settings, cwd=folder)
        with replacing(kept) as draft:
            draft.write_bytes(said.splitlines()[-1])
    return json.loads(kept.read_text())


def test_the_whole_url_table_as_an_annotator(site, site_study, tmp_path):
    study = site_study("overlap_share = 0")
    project = project_of(study.label_push())
    ann, bob = site.sign_up("ann", "bob")
    task = ann.next(project)["id"]
    label = ann.label(task, "valid", note="a private note")
    routes, reached = url_table(tmp_path), set()
    assert len(routes) > 200 and any("export" in route for route in routes)
    for route in routes:
        number = label if "/annotations/<" in route else task if "/tasks/<" in route else project
        path = re.sub(r"<[^>]*>", str(number), route)
        if not re.match(OPEN_TO_ALL, path):
            # The gate lets some writes through, so writes are tried on the routes near those.
            is_near = re.match(r"/api/(annotations|tasks|projects|dm)/", path)
            writes = ["POST"] if is_near or "user" in path else []
            if re.fullmatch(r"/api/(annotations|tasks|projects)/\d+/?", path):
                writes += ["PUT", "PATCH", "DELETE"]
            for method in ("GET", *writes):
                body = {"result": result("invalid"), "title": "x"}
                answer = bob.http.request(method, f"{path}?project={project}", json=body)
                assert "private" not in answer.text and ann.email not in answer.text
                if answer.status_code == 302:
                    assert method == "GET" and answer.headers["location"].startswith("/label/")
                elif answer.status_code != 403:
                    reached.add((method, re.sub(r"\d+", "N", path.rstrip("/"))))
    assert reached == {("GET", "/api/projects/N/next"), ("POST", "/api/tasks/N/annotations")}
    assert bob.http.get("/api/judgekit/people/").status_code == 403
    stranger = plain_http(site)
    assert stranger.get(f"/api/projects/{project}/next/").status_code == 401
    assert stranger.get("/api/projects/", headers={"Authorization": "Token x"}).status_code == 401
    study.label_pull()
    assert (ann.email, 1, "a private note") in current(study, "annotator, label, note")


def test_ten_at_once_give_no_label_too_few_or_too_many(site, site_study):
    study = site_study("overlap_share = 0.5\noverlap_labels = 3", n=12)
    project = project_of(study.label_push())
    team = site.sign_up(*"abcdefghij")
    with ThreadPoolExecutor(10) as pool:
        given = list(pool.map(lambda person: person.work(project), team))
    assert Counter(Counter(case for own in given for case in own).values()) == {1: 6, 3: 6}
    assert study.label_pull().added == 24 and all(len(set(own)) == len(own) for own in given)


def test_a_hold_ends_unless_it_is_renewed_and_a_late_label_is_kept(site, site_study):
    study = site_study("overlap_share = 0", n=2)
    project = project_of(study.label_push())
    ann, bob, cat = site.sign_up("ann", "bob", "cat")
    left, read = ann.next(project), bob.next(project)
    assert cat.next(project)["progress"] == {"done": 0, "left": 2, "held": 2}
    with pytest.raises(httpx.HTTPStatusError, match="409"):
        cat.label(read["id"], "valid")
    site.let_pass(embedded.HOLD_SECONDS + 1)
    bob.http.post(f"/api/judgekit/holds/{read['id']}/", json={})
    assert cat.next(project)["id"] == left["id"]
    for _ in range(2):
        ann.send(
            "POST",
            f"tasks/{left['id']}/annotations/",
            result=result("valid"),
            ticket=left["ticket"],
        )
    assert study.label_pull()[:5] == (1, 0, 0, 0, 0)


def told(study, step):
    """What the command of this step, `status` and `run` say, and the next step by `status`."""
    said = command(study, "label", step)
    status = study.status()
    return [said, str(status), stage.run(Context(study.folder)).message], status["next"]


def test_only_a_named_person_adjudicates_and_the_owner_hears_who_can(site, site_study):
    study = site_study("overlap_share = 1", n=2)
    project = project_of(study.label_push())
    ann, bob = site.sign_up("ann", "bob")
    ann.work(project)
    bob.work(project, lambda case: "invalid")
    study.label_people(adjudicator=ann.email)
    messages, step = told(study, "adjudicate")
    for said in messages:
        assert "Nobody can adjudicate 2 outputs" in said and "`self_review = true`" in said
    assert step.startswith("judgekit audit") and "label pull" not in messages[0]

    (cat,) = site.sign_up("cat")
    pushed = study.label_adjudicate()
    disputes = project_of(pushed)
    assert "'cat@example.org' could adjudicate 2 outputs, once you have named" in pushed.who
    assert study.status()["next"] == "judgekit label people --adjudicator EMAIL"
    assert "not one of your queues" in cat.next(disputes)["detail"]
    assert "Adjudication" not in str(cat.send("GET", "judgekit/queues"))
    study.label_people(adjudicator=cat.email)
    status = study.status()
    assert "'cat@example.org' can adjudicate 2 outputs." in status["notes"]
    assert status["next"] == "judgekit label pull" and ann.work(disputes) == []
    cat.label(cat.next(disputes)["id"], "cannot_tell")

    study.label_people(close=cat.email)
    configure_more(study, "self_review = true")
    study.label_pull()
    assert "'ann@example.org' can adjudicate 1 output." in study.status()["notes"]
    assert len(ann.work(disputes)) == 1
    study.label_pull()
    status = study.status()
    assert status["label_queues"][-1]["pushed"] == status["label_queues"][-1]["complete"] == 2
    assert "did not decide" in str(status) and "label adjudicate" not in str(status)
    assert "last pulled at" in str(status)
    assert "adjudicated 1 output that they had labelled themselves" in str(status)


def test_a_lone_researcher_finishes(site, site_study):
    study = site_study("overlap_share = 0", n=2)
    project, (ann,) = project_of(study.label_push()), site.sign_up("ann")
    ann.skip(skipped := (item := ann.next(project))["id"])
    # The judge accepts case 0 and rejects case 1. Ann contradicts it on both.
    against_the_judge = ["invalid", "valid"].__getitem__
    ann.work(project, against_the_judge)
    for said in (stage.run(Context(study.folder)).message, str(study.status())):
        assert "Everyone has skipped 1 output" in said
    ann.label(skipped, against_the_judge(case_in(item["data"]["raw"])))

    messages, step = told(study, "recheck")
    for said in messages:
        assert "Nobody can recheck 2 outputs" in said and "`self_review = true`" in said
    assert step == "judgekit audit" and messages[0].endswith("Next: judgekit audit\n")
    assert messages[2].startswith("The study is finished.")

    configure_more(study, "self_review = true")
    rechecks = study.label_recheck()
    assert rechecks.reviewers == (ann.email,)
    assert study.status()["next"] == "judgekit label pull"
    assert len(ann.work(project_of(rechecks))) == 2
    study.label_people(adjudicator=ann.email)
    assert ann.work(project_of(study.label_adjudicate())) == [0]
    assert stage.run(Context(study.folder)).needs is None


def test_an_early_recheck_and_a_new_round_bar_nobody_for_good(site, site_study):
    study = site_study("overlap_share = 0.5", n=2)
    project, (ann, bob, cat) = project_of(study.label_push()), site.sign_up("ann", "bob", "cat")
    ann.work(project, ["invalid", "valid"].__getitem__)
    study.label_people(close=cat.email)
    rechecks = study.label_recheck()
    assert rechecks.who == "'bob@example.org' can recheck 1 output."
    assert sorted(bob.work(project) + bob.work(project_of(rechecks))) == [0, 1]

    # The texts stay as they were, and only the criterion changes.
    rubric = asset("prompts/rubrics/chain_validity.v1.toml").read_text()
    (study.folder / "own.toml").write_text(rubric.replace("Judge the", "Weigh the"))
    configure_more(study, '[rubric]\nname = "own.toml"')
    assert sorted(bob.work(project_of(study.label_push(restart=True)))) == [0, 1]
    assert bob.http.get(f"/api/projects/{project}/next/").status_code == 410


def test_the_owner_resets_closes_and_merges(site, site_study):
    study = site_study("overlap_share = 1", n=2)
    project = project_of(study.label_push())
    old, new = site.sign_up("old", "new")
    old.work(project)
    new.label(new.next(project)["id"], "invalid")
    study.label_pull()
    said = command(study, "label", "people", "--merge", old.email, new.email)
    assert re.search(r"old@example.org +closed +0", said)
    assert sorted(current(study, "annotator, label")) == [(new.email, 0), (new.email, 1)]
    assert study.status()["label_queues"][0]["labels_missing"] == 2
    assert old.next(project) == {"detail": "Sign in first."}

    def signs_in(password):
        new.http.cookies.clear()
        new.http.get("/user/login/")
        form = {"email": new.email, "password": password}
        form["csrfmiddlewaretoken"] = new.http.cookies["csrftoken"]
        new.http.post("/user/login/", data=form)
        return "progress" in new.next(project)

    password = study.label_people(reset_password=new.email).password
    assert not signs_in(PASSWORD) and signs_in(password)
    with pytest.raises(judgekit.InputError, match="Nobody has signed up"):
        study.label_people(close="nobody@example.org")
    link = site.invite_link
    assert study.label_people(close=new.email).invite_link != link and not signs_in(password)


def test_signing_in_leads_only_to_this_site(site):
    (ann,) = site.sign_up("ann")
    for wanted, reached in (("/label/7", "/label/7"), ("//example.org/", "/"), ("", "/")):
        answer = ann.http.get("/user/login/", params={"next": wanted})
        assert answer.headers["location"] == reached
    stranger = plain_http(site)
    stranger.get("/user/login/")
    form = {"email": "no@example.org", "password": PASSWORD}
    form["csrfmiddlewaretoken"] = stranger.cookies["csrftoken"]
    for link in ("/user/signup/", "/user/signup/?token=", site.invite_link[:-1]):
        assert stranger.post(link, data=form).status_code == 403
    too_short = stranger.post(site.invite_link, data=form | {"password": "short"})
    assert (
        too_short.status_code == 200 and "8" in too_short.text and 'role="alert"' in too_short.text
    )
    assert "no@example.org" not in str(site.client.accounts())
