"""The manual agrees with the program. Building the site checks the links between its pages."""

import re
import shlex
import tomllib

import pytest
import typer

from docs import reference
from judgekit.cli import app
from judgekit.config.loading import Config, _keys_by_table
from tests.helpers import ROOT

PAGES = [ROOT / "README.md", ROOT / "exports/README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(language):
    """The code blocks in this language, apart from those that a page saves as a file."""
    text = "".join(page.read_text(encoding="utf-8") for page in PAGES).replace("\\\n", "")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.S | re.M)


def test_the_reference_is_up_to_date():
    assert reference.PAGE.read_text(encoding="utf-8") == reference.page(), "Run `make docs`."


def test_the_settings_page_has_every_key():
    text = (ROOT / "docs/settings.md").read_text(encoding="utf-8")
    code = " ".join(re.findall(r"`([^`\n]+)`", text))
    keys = {key for keys in _keys_by_table(Config, ()).values() for key in keys}
    assert keys - set(re.findall(r"\w+", code)) == set()


def test_the_example_of_a_whole_config_is_valid():
    (whole,) = [block for block in blocks("toml") if block.startswith("baseline")]
    assert Config.model_validate(tomllib.loads(whole)).generation


@pytest.mark.parametrize("line", re.findall(r"^judgekit (.*)", "".join(blocks("bash")), re.M))
def test_commands_that_need_a_key_a_server_or_a_gpu_can_be_parsed(line):
    command, words = typer.main.get_command(app), shlex.split(line, comments=True)
    while hasattr(command, "commands"):
        command = command.commands[words.pop(0)]
    command.make_context("judgekit", words)  # It raises an error for an unknown flag.


def test_the_code_mentions_only_pages_that_exist():
    for path in (*ROOT.glob("judgekit/**/*.py"), *ROOT.glob("analyses/*.py")):
        for page in re.findall(r"docs/[\w-]+\.md", path.read_text(encoding="utf-8")):
            assert (ROOT / page).exists(), path
