"""What the embedded server lets each role do, over HTTP. All labels are simulated."""

import json
import os
import re
import subprocess
import time
import zlib
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

import judgekit
from judgekit.context import Context
from judgekit.files.writing import replacing
from judgekit.labeling import embedded, stage
from tests.labeling.helpers import (
    HOLD_SECONDS,
    ON_SERVER,
    PASSWORD,
    STOCK_SETTINGS,
    Person,
    command,
    configure,
    current,
    project_of,
    result,
)

pytestmark = ON_SERVER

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


def test_the_whole_url_table_as_an_annotator(gated, gated_study, tmp_path):
    server, _ = gated
    study = gated_study("overlap_share = 0")
    project = project_of(study.label_push())
    ann, bob = (Person(server, f"{name}@walk.example.org") for name in ("ann", "bob"))
    task = ann.next(project)["id"]
    label = ann.label(task, "valid", note="a private note")
    bob.http.headers["Connection"] = "close"  # Kept alive, each answer takes 40 ms.
    routes, reached = url_table(tmp_path), set()
    assert len(routes) > 200 and any("export" in route for route in routes)
    for route in routes:
        number = label if "/annotations/<" in route else task if "/tasks/<" in route else project
        path = re.sub(r"<[^>]*>", str(number), route)
        if not re.match(OPEN_TO_ALL, path):
            for method in ("GET", "POST", "PUT", "PATCH", "DELETE"):
                body = {"result": result("invalid"), "title": "x"}
                answer = bob.http.request(method, f"{path}?project={project}", json=body)
                assert "private" not in answer.text and ann.email not in answer.text
                if answer.status_code == 302:
                    assert method == "GET" and answer.headers["location"].startswith("/label/")
                elif answer.status_code != 403:
                    reached.add((method, re.sub(r"\d+", "N", path.rstrip("/"))))
    assert reached == {("GET", "/api/projects/N/next"), ("POST", "/api/tasks/N/annotations")}
    assert bob.http.get("/api/judgekit/people/").status_code == 403
    stranger = httpx.Client(base_url=server.url, trust_env=False)
    assert stranger.get(f"/api/projects/{project}/next/").status_code == 401
    assert stranger.get("/api/projects/", headers={"Authorization": "Token x"}).status_code == 401
    study.label_pull()
    assert (ann.email, 1, "a private note") in current(study, "annotator, label, note")


def test_ten_at_once_give_no_label_too_few_or_too_many(gated, gated_study):
    study = gated_study("overlap_share = 0.5\noverlap_labels = 3", n=30)
    project = project_of(study.label_push())
    team = [Person(gated[0], f"p{n}@ten.example.org") for n in range(10)]
    with ThreadPoolExecutor(10) as pool:
        given = list(pool.map(lambda person: person.work(project), team))
    assert Counter(Counter(case for own in given for case in own).values()) == {1: 15, 3: 15}
    assert study.label_pull().added == 60 and all(len(set(own)) == len(own) for own in given)


def test_a_hold_ends_unless_it_is_renewed_and_a_late_label_is_kept(gated, gated_study):
    study = gated_study("overlap_share = 0", n=2)
    project = project_of(study.label_push())
    ann, bob, cat = (Person(gated[0], f"{name}@hold.example.org") for name in ("a", "b", "c"))
    left, read = ann.next(project), bob.next(project)
    assert cat.next(project)["progress"] == {"done": 0, "left": 2, "held": 2}
    with pytest.raises(httpx.HTTPStatusError, match="409"):
        cat.label(read["id"], "valid")
    for _ in range(HOLD_SECONDS + 1):
        bob.http.post(f"/api/judgekit/holds/{read['id']}/", json={})
        time.sleep(1)
    assert cat.next(project)["id"] == left["id"]
    for _ in range(2):
        ann.send(
            "POST",
            f"tasks/{left['id']}/annotations/",
            result=result("valid"),
            ticket=left["ticket"],
        )
    assert study.label_pull()[:5] == (1, 0, 0, 0, 0)


@pytest.mark.filterwarnings("ignore:.* adjudicated:judgekit.InputWarning")
def test_only_a_named_person_adjudicates_and_not_their_own(gated, gated_study):
    study = gated_study("overlap_share = 1", n=2)
    project = project_of(study.label_push())
    ann, bob, cat = (Person(gated[0], f"{name}@adj.example.org") for name in ("a", "b", "c"))
    ann.work(project)
    bob.work(project, lambda case: "invalid")
    disputes = project_of(study.label_adjudicate())
    assert "wait for an adjudicator" in str(study.status())
    said = stage.run(Context(study.folder)).message
    assert "another person is needed" in said and "--adjudicator EMAIL" in said
    assert "not one of your queues" in cat.next(disputes)["detail"]
    assert "Adjudication" not in str(cat.send("GET", "judgekit/queues"))
    for person in (ann, cat):
        study.label_people(adjudicator=person.email)
    assert ann.work(disputes) == []
    cat.label(cat.next(disputes)["id"], "cannot_tell")
    settings = f'[labeling]\nurl = "{gated[0].url}"\noverlap_share = 1\nself_review = true'
    configure(study, settings)
    study.label_adjudicate()
    assert len(ann.work(disputes)) == 1
    study.label_pull()
    status = study.status()
    assert status["label_queues"][-1]["pushed"] == status["label_queues"][-1]["complete"] == 2
    assert "did not decide" in str(status) and "label adjudicate" not in str(status)
    assert "last pulled at" in str(status)
    assert "adjudicated 1 output that they had labelled themselves" in str(status)


def test_the_owner_resets_closes_and_merges(gated, gated_study):
    server, _ = gated
    study = gated_study("overlap_share = 1", n=2)
    project = project_of(study.label_push())
    old, new = (Person(server, f"{name}@merge.example.org") for name in ("old", "new"))
    old.work(project)
    new.label(new.next(project)["id"], "invalid")
    study.label_pull()
    said = command(study, "label", "people", "--merge", old.email, new.email)
    assert re.search(r"old@merge.example.org +closed +0", said)
    assert sorted(current(study, "annotator, label")) == [(new.email, 0), (new.email, 1)]
    assert study.status()["label_queues"][0]["labels_missing"] == 2
    assert old.next(project) == {"detail": "Sign in first."}

    def signs_in(password):
        new.http.get("/user/login/")
        form = {"email": new.email, "password": password}
        form["csrfmiddlewaretoken"] = new.http.cookies["csrftoken"]
        new.http.post("/user/login/", data=form)
        return "progress" in new.next(project)

    password = study.label_people(reset_password=new.email).password
    assert not signs_in(PASSWORD) and signs_in(password)
    with pytest.raises(judgekit.InputError, match="Nobody has signed up"):
        study.label_people(close="nobody@example.org")
    link = study.label_people(close=new.email).invite_link
    assert link != server.invite_link and not signs_in(password)
    object.__setattr__(server, "invite_link", link)  # For the tests that follow.
