"""Two servers serve most tests. Each has a group of tests, so that it is started only once."""

import sqlite3
from contextlib import closing
from functools import cache
from pathlib import Path

import pytest

import judgekit
from judgekit.labeling import embedded
from tests.labeling.helpers import (
    STOCK_SETTINGS,
    Annotator,
    Person,
    drawn_study,
    serving,
    token_of,
)

QUICK_LAUNCHER = Path(__file__).with_name("quick_launcher.py")


@pytest.fixture(scope="session")
def host(tmp_path_factory):
    return judgekit.Study.init(tmp_path_factory.mktemp("host"))


@pytest.fixture(scope="package")
def server(host):
    """Label Studio as it comes, with no roles, which tests use as a team's own."""
    with serving(host, SETTINGS_MODULE=STOCK_SETTINGS, _LAUNCHER=QUICK_LAUNCHER) as running:
        yield running


@pytest.fixture(scope="package")
def person(server):
    return cache(lambda name: Person(server, f"{name}@example.org"))


@pytest.fixture
def team_study(server, host, tmp_path, monkeypatch):
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", token_of(host))

    def make(settings="", url=server.url, **options):
        settings = f'[labeling]\nurl = "{url}"\n{settings}'
        return drawn_study(tmp_path / "study", settings=settings, **options)

    return make


class Site:
    """The embedded server, behind its gate. Each test finds it without projects or people."""

    def __init__(self, host, server):
        self.host, self.url, self.client = host, server.url, server.client
        self.data = host.folder / embedded.FOLDER

    @property
    def invite_link(self):
        return self.client.invite_link()

    def sign_up(self, *names):
        return [Person(self, f"{name}@example.org") for name in names]

    def let_pass(self, seconds):
        ahead, draft = self.data / "seconds-ahead", self.data / "seconds-ahead.part"
        draft.write_text(str(float(ahead.read_text()) + seconds))
        draft.replace(ahead)

    def clear(self):
        """Renaming is much quicker than deleting, and the gate then ignores a project."""
        (self.data / "roles.json").unlink(missing_ok=True)
        with closing(sqlite3.connect(self.data / embedded.DATABASE, timeout=60)) as db, db:
            db.execute("UPDATE project SET title = 'Over'")
            db.execute(
                "UPDATE htx_user SET email = id || '@gone.example.org', is_active = 0 "
                "WHERE NOT is_superuser"
            )


@pytest.fixture(scope="package")
def _site(tmp_path_factory):
    host = judgekit.Study.init(tmp_path_factory.mktemp("gated") / "R&D <study>")
    with serving(host, _LAUNCHER=QUICK_LAUNCHER) as running:
        yield Site(host, running)


@pytest.fixture
def site(_site):
    _site.clear()
    return _site


@pytest.fixture
def site_study(site, tmp_path, monkeypatch):
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", token_of(site.host))

    def make(settings="", **options):
        settings = f'[labeling]\nurl = "{site.url}"\n{settings}'
        return drawn_study(tmp_path / "study", settings=settings, **options)

    return make


@pytest.fixture(scope="module")
def _windows(browser, _site):
    """Browser windows by number. Opening one is slow, so the tests of a file share them."""

    @cache
    def window(number):
        annotator = Annotator(browser, _site.url)
        annotator.context.clock.install(time="2030-01-01")
        annotator.context.clock.pause_at("2030-01-02")
        return annotator

    return window


@pytest.fixture
def in_browser(_windows, site):
    """Gives a clean window, with this person signed in and at work on this link, if one is given.

    Its clock stands still, so the page polls only when the test puts that clock forward.
    """
    used = []

    def opened(person=None, link=None):
        used.append(annotator := _windows(len(used)))
        if person:
            annotator.sign_in_as(person)
        if link:
            annotator.start(link)
        return annotator

    yield opened
    for annotator in used:
        annotator.clear()
