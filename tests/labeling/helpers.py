"""A small study whose outputs tell their own right label, and people who work in Label Studio."""

import json
import os
import re
import time
from contextlib import ExitStack, chdir, contextmanager

import httpx
import pandas as pd
import pytest
from typer.testing import CliRunner

import judgekit
from judgekit.cli import app
from judgekit.context import Context
from judgekit.labeling import embedded

ON_SERVER = pytest.mark.xdist_group("label-studio")  # The fixture `server`.
ON_SITE = pytest.mark.xdist_group("labelling-site")  # The fixture `site`.
# The outputs hold a trace, to show that annotators never get it. The audit remarks on that.
WITH_TRACES = pytest.mark.filterwarnings("ignore:.* hold a trace:judgekit.InputWarning")
METHODS = ("full_kv", "snapkv@256")
JUDGE, EXPLANATION = "secret-judge", "the judge's secret reason"
PASSWORD = "a long enough password"
STOCK_SETTINGS = "label_studio.core.settings.label_studio"
VALID, INVALID = ("1", "Control+Enter"), ("2", "5", "Control+Enter")
LAPTOP = {"width": 1366, "height": 768}
PATIENCE_SECONDS = 120


def wait_for(condition, what):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, f"Waited in vain for {what}"
        time.sleep(0.05)


def need_server():
    if not embedded.is_installed():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(
            "Label Studio is not installed: run `judgekit label serve --install-only`"
        )


@contextmanager
def serving(study, port=0, **constants):
    need_server()
    with ExitStack() as stack:
        with pytest.MonkeyPatch.context() as patch:
            for name, value in constants.items():
                patch.setattr(embedded, name, value)
            server = stack.enter_context(study.label_serve(port=port))
        yield server


def command(study, *arguments):
    """What this command prints for the study. It runs in this process, and must succeed."""
    with chdir(study.folder):
        done = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


def token_of(host):
    return json.loads((host.folder / "label-studio/credentials.json").read_text())["token"]


def is_valid(case):
    """Of every eight cases, one baseline chain and three compressed ones are invalid."""
    return case % 8 not in (0, 1, 3, 5)


def case_in(text):
    return int(re.search(r"Case (\d+)\.", text)[1])


def outputs(n):
    return pd.DataFrame(
        {
            "id": [f"own-id-{case}" for case in range(n)],
            "method": [METHODS[case % 2] for case in range(n)],
            "question": [f"What is {case} + 1?" for case in range(n)],
            "reference_answer": [str(case + 1) for case in range(n)],
            "output": [f"<think>Hm.</think> Case {case}. It is {case + 1}." for case in range(n)],
            "answer_correct": 1,
            "length": 9,
        }
    )


def drawn_study(folder, n=8, settings="", table=None, draw=None):
    """The judge rejects every compressed chain, and accepts the others."""
    study = judgekit.Study.init(folder)
    configure(study, settings)
    table = outputs(n) if table is None else table
    study.import_outputs(table)
    said = table[["id"]].assign(judge=JUDGE, label=table.method == METHODS[0])
    study.import_verdicts(said.assign(explanation=EXPLANATION))
    study.sample(draw or len(table))
    return study


def configure(study, settings):
    (study.folder / "study.toml").write_text(f'baseline = "full_kv"\n{settings}\n')


def configure_more(study, settings):
    with (study.folder / "study.toml").open("a") as config:
        config.write(f"{settings}\n")


def sql(study, query):
    with Context(study.folder).open() as db:
        return db.execute(query).fetchall()


def current(study, columns="id, annotator, label"):
    return sql(study, f"SELECT {columns} FROM current_labels ORDER BY id, annotator")


def cases_wanting(study, labels):
    """The cases that the annotators' queue wants this many labels for."""
    query = f"""SELECT o.output FROM label_items i JOIN outputs o ON key = i.output
        WHERE role = 'annotator' AND wanted = {labels}"""
    return sorted(case_in(text) for (text,) in sql(study, query))


def project_of(pushed):
    return int(re.search(r"/projects/(\d+)/", pushed.link)[1])


def result(label, **more):
    """An annotation's result, as the page would send it."""
    chosen = {"label": label} | more
    return [
        {
            "from_name": name,
            "to_name": "output",
            "type": "textarea" if name == "note" else "choices",
            "value": {"text" if name == "note" else "choices": [value]},
        }
        for name, value in chosen.items()
    ]


def plain_http(server):
    """Without `verify`, making a client would load all the system's certificates."""
    return httpx.Client(base_url=server.url, trust_env=False, timeout=120, verify=False)


class Person:
    """Signs up by the invite link, and sends the requests that the page would."""

    def __init__(self, server, email):
        self.email = email
        self.http = plain_http(server)
        self.http.get(link := server.invite_link)
        form = {"email": email, "password": PASSWORD}
        form["csrfmiddlewaretoken"] = self.http.cookies["csrftoken"]
        assert self.http.post(link, data=form).status_code == 302

    def send(self, method, path, **body):
        answer = self.http.request(method, f"/api/{path}", json=body or None).raise_for_status()
        return answer.json() if answer.content else None

    def label(self, task, label, seconds=30, **more):
        body = {"result": result(label, **more), "lead_time": seconds}
        return self.send("POST", f"tasks/{task}/annotations/", **body)["id"]

    def next(self, project):
        """The item that the queue gives, or why there is none."""
        return self.http.get(f"/api/projects/{project}/next/").json()

    def work(self, project, label=lambda case: "valid"):
        """Label all that the queue gives, and return the cases."""
        cases = []
        while "id" in (item := self.next(project)):
            cases.append(case_in(item["data"]["raw"]))
            self.label(item["id"], label(cases[-1]))
        return cases

    def skip(self, task):
        self.send("POST", f"tasks/{task}/annotations/", result=[], was_cancelled=True)

    def edit(self, annotation, label):
        self.send("PATCH", f"annotations/{annotation}/", result=result(label))


class Annotator:
    """A person in a browser. `strays` are the requests to anywhere but the server: none is sent."""

    def __init__(self, browser, server_url, **options):
        self.server_url, self.strays = server_url, []
        self.context = browser.new_context(viewport=LAPTOP, **options)
        self.context.set_default_timeout(60_000)
        self.context.route(re.compile(f"^(?!{re.escape(server_url)}/)"), self._refuse)
        self.page = self.context.new_page()

    def sign_in_as(self, person):
        for name, value in person.http.cookies.items():
            self.context.add_cookies([{"name": name, "value": value, "url": self.server_url}])

    def clear(self):
        """Leave the window as a new one is."""
        self.page.unroute_all(behavior="ignoreErrors")
        self.page.evaluate("localStorage.clear()")
        self.page.goto("about:blank")
        self.page.set_viewport_size(LAPTOP)
        self.context.clear_cookies()
        self.strays.clear()

    def send_form(self, **fields):
        """Fill in a form about the account, and send it."""
        for name, value in fields.items():
            self.page.fill(f"[name={name}]", value)
        with self.page.expect_navigation():
            self.page.locator("form button").click()

    def close(self):
        self.context.close()

    def _refuse(self, route):
        self.strays.append(route.request.url)
        route.abort()

    def start(self, link):
        self.page.goto(link)
        self.page.get_by_role("button", name=re.compile("Label All Tasks|Start labelling")).click()
        self.output()

    def output(self):
        """The text of the item on the screen, or None at the end of the queue."""
        ends = "No More Tasks|Nothing is left|Colleagues are|You have finished"
        shown, done = self.page.locator(".jk-output"), self.page.get_by_text(re.compile(ends))
        shown.or_(done.filter(visible=True)).first.wait_for()
        return next(iter(shown.all_text_contents()), None)

    def type(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def press(self, *keys):
        """Keys of which the last leads to another item, or to the end of the queue."""
        before = self.output()
        self.type(*keys)
        self.page.wait_for_function(
            "text => (document.querySelector('.jk-output')?.textContent ?? null) !== text",
            arg=before,
        )
