"""The embedded server's page, in a real browser. All outputs and labels are simulated."""

import re
import socket
import subprocess
import threading
from contextlib import closing
from pathlib import Path

import pytest
from playwright.sync_api import expect

import judgekit
from judgekit.labeling import pushing
from judgekit.labeling.client import Client
from tests.helpers import program
from tests.labeling.helpers import (
    HOLD_SECONDS,
    ON_SERVER,
    STOCK_SETTINGS,
    Annotator,
    Person,
    configure,
    current,
    drawn_study,
    outputs,
    project_of,
    serving,
)

pytestmark = ON_SERVER
expect.set_options(timeout=60_000)

LONG = "\n\nSince a<b and 2*3*4 = 24, we go on to the next step, which is much like this one." * 90
VALID = ("1", "Control+Enter")


def at_work(browser, server, name, link, **options):
    person = Annotator(browser, server.url, server.invite_link, f"{name}@example.org", **options)
    person.start(link)
    return closing(person)


def test_reading_and_the_keyboard(browser, gated, gated_study):
    script = "<img src=/never onerror=\"document.title='ran'\">"
    table = outputs(4).assign(output=[f"## Case {n}. {script}{LONG}" for n in range(4)])
    study = gated_study("overlap_share = 0", table=table, draw=2)
    pushed = study.label_push()
    with at_work(browser, gated[0], "reader", pushed.link, color_scheme="dark") as person:
        page, keys = person.page, person.page.keyboard
        expect(page.locator(".jk-output h2")).to_contain_text(script)
        keys.press("End")
        page.wait_for_function("() => document.getElementById('reading').scrollTop > 1500")
        for part in (".jk-question", "#submit", "[value=cannot_tell]"):
            expect(page.locator(part)).to_be_in_viewport()
        assert page.locator(".jk-output").bounding_box()["width"] < 650
        expect(page.locator("body")).to_have_css("background-color", "rgb(27, 29, 33)")
        keys.press("r")
        expect(page.locator(".jk-raw")).to_contain_text("## Case")
        keys.press("r")

        keys.press("g")
        for key in VALID:
            keys.press(key)
        keys.press("Escape")
        assert page.locator(":checked").count() == 0 and study.label_pull().added == 0

        # It stays this person's for as long as they read.
        page.wait_for_timeout((HOLD_SECONDS + 1) * 1000)
        other = Person(gated[0], "other@example.org")
        assert other.next(project_of(pushed))["progress"]["held"] == 1
        for key in ("2", "5", "n"):
            keys.press(key)
        keys.type("1 <odd> step")
        page.reload()
        expect(page.locator("textarea")).to_have_value("1 <odd> step")
        person.press("n", "Control+Enter")
        expect(page.locator("#end")).to_contain_text("Colleagues are reading")
        expect(page.locator("#progress")).to_have_text("1 done, 1 left for you")
        study.label_pull()
        study.sample(2)
        study.label_push()
        expect(page.locator("#progress")).to_have_text("1 done, 3 left for you")
        assert person.strays == [] and page.title() == "Labelling"
    assert current(study, "failure, note") == [("invalid_formula", "1 <odd> step")]


def test_the_question_and_answer_stay_beside_the_passages(browser, gated, gated_study):
    study = gated_study('[rubric]\nname = "faithfulness"', table=outputs(2).assign(context=LONG))
    with at_work(browser, gated[0], "rag", study.label_push().link) as person:
        person.page.keyboard.press("PageDown")
        person.page.wait_for_function("() => document.getElementById('reading').scrollTop > 400")
        for part in (".jk-question", ".jk-output"):
            expect(person.page.locator(part)).to_be_in_viewport()


def test_correcting_and_withdrawing(browser, gated, gated_study):
    study = gated_study("overlap_share = 0", n=2)
    with at_work(browser, gated[0], "mender", study.label_push().link) as person:
        page, keys, state = person.page, person.page.keyboard, person.page.locator("#state")

        def stored():
            study.label_pull()
            return [choice for (choice,) in current(study, "choice")]

        person.press(*VALID)
        person.press("<")
        # From here on, a request that only reads is never answered. No key may depend on one.
        page.route("**/api/**", lambda sent: sent.request.method == "GET" or sent.continue_())
        keys.press("3")
        expect(state).to_contain_text("Not saved")
        keys.press(">")
        expect(page.get_by_role("dialog")).to_contain_text("Discard it?")
        assert stored() == ["valid"]
        keys.press("Escape")
        keys.press("Control+Enter")
        expect(state).to_contain_text(": saved")
        keys.press("Control+Space")
        expect(page.get_by_role("dialog")).to_contain_text("Withdraw your label?")
        assert stored() == ["cannot_tell"]
        page.locator("#asking .main").click()
        expect(state).to_contain_text("skipped")
        assert stored() == ["skip"]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def https_proxy(folder, port, behind):
    """nginx, with the config that the docs give."""
    docs = Path(__file__).parents[2].joinpath("docs/labeling.md").read_text(encoding="utf-8")
    site = re.search(r"```nginx\n(.*?)```", docs, re.S)[1].replace("/etc/ssl", str(folder))
    site = site.replace("443", f"127.0.0.1:{port}").replace("8080", str(behind))
    temporary = "".join(f"{x}_temp_path tmp;" for x in ("client_body", "proxy"))
    config = "daemon off; master_process off; pid pid; events {}"
    config += f"http {{ access_log off; {temporary} {site} }}"
    (folder / "nginx.conf").write_text(config)
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost"
    files = ["-keyout", "label.key", "-out", "label.crt"]
    subprocess.run([*request.split(), *files], cwd=folder, check=True, capture_output=True)
    return subprocess.Popen([program("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"])


def push_until_killed(study, server):
    """The server is killed while it has the second of three uploads in hand."""
    upload, sent = Client.upload, []

    def fatal(client, project, batch):
        sent.append(batch)
        if len(sent) != 2:
            return upload(client, project, batch)
        killer = threading.Timer(0.02, server.process.kill)
        killer.start()
        try:
            return upload(client, project, batch)
        finally:
            killer.join()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pushing, "BATCH_TASKS", 2)
        patch.setattr(Client, "upload", fatal)
        with pytest.raises(judgekit.InputError, match="safe to repeat"):
            study.label_push()
    assert study.status()["next"] == "judgekit label push"


def test_a_killed_server_goes_on_with_the_gate_behind_https_and_through_an_outage(
    browser, tmp_path
):
    """Each start is slow, so one study meets all of this. At first its server has no gate."""
    settings = "[labeling]\noverlap_share = 0"
    study = drawn_study(tmp_path / "study", n=9, settings=settings, draw=4)
    with serving(study, SETTINGS_MODULE=STOCK_SETTINGS) as server:
        project = project_of(study.label_push())
        ann = Person(server, "ann@example.org")
        ann.label(server.client.tasks(project)[0].id, "valid")
        token = ann.send("GET", "current-user/token")["token"]
        study.label_pull()
        study.sample(5)
        push_until_killed(study, server)

    port, behind = free_port(), free_port()
    public = f"https://127.0.0.1:{port}"
    configure(study, f'[labeling]\noverlap_share = 0\npublic_url = "{public}"')
    with https_proxy(tmp_path, port, behind) as nginx:
        try:
            with serving(study, behind) as server:
                pushed = study.label_push()
                assert (pushed.added, pushed.present) in ((3, 6), (1, 8))
                assert len(server.client.tasks(project)) == 9
                ann.http.base_url = server.url
                assert ann.next(project)["progress"]["done"] == 1
                old_token = {"Authorization": f"Token {token}"}
                assert ann.http.get("/api/projects/", headers=old_token).status_code == 403
                link = server.invite_link
                bob = Annotator(browser, public, link, "bob@example.org", ignore_https_errors=True)
                bob.page.get_by_role("button", name="Start labelling").click()
                first = bob.output()
            for key in ("1", "n", "x", "Control+Enter"):
                bob.page.keyboard.press(key)
            expect(bob.page.locator("#state")).to_contain_text("Not saved. The server does not")
            assert bob.output() == first
            with serving(study, behind):
                bob.press("Control+Enter")
                study.label_pull()
            assert bob.strays == []
            bob.close()
        finally:
            nginx.terminate()
    expected = [("ann@example.org", 1, None), ("bob@example.org", 1, "x")]
    assert sorted(current(study, "annotator, label, note")) == expected
