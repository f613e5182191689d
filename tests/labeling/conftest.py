from functools import cache

import pytest

import judgekit
from tests.labeling.helpers import (
    HOLD_SECONDS,
    STOCK_SETTINGS,
    Person,
    drawn_study,
    serving,
    token_of,
)


@pytest.fixture(scope="session")
def host(tmp_path_factory):
    return judgekit.Study.init(tmp_path_factory.mktemp("host"))


@pytest.fixture(scope="package")
def server(host):
    """Label Studio as it comes, with no roles, which tests use as a team's own."""
    with serving(host, SETTINGS_MODULE=STOCK_SETTINGS) as running:
        yield running


@pytest.fixture(scope="package")
def gated(tmp_path_factory):
    """The embedded server, with holds that end soon. Its study is the second item."""
    host = judgekit.Study.init(tmp_path_factory.mktemp("gated"))
    with serving(host, HOLD_SECONDS=HOLD_SECONDS) as running:
        yield running, host


@pytest.fixture
def gated_study(gated, tmp_path, monkeypatch):
    server, host = gated
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", token_of(host))

    def make(settings="", **options):
        settings = f'[labeling]\nurl = "{server.url}"\n{settings}'
        return drawn_study(tmp_path / "study", settings=settings, **options)

    return make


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
