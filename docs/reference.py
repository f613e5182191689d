"""Write reference.md from the program: `make docs`. A test checks that it is up to date."""

import inspect
import re
from pathlib import Path

import typer

import judgekit
from judgekit import simulation
from judgekit.calibration.tables import TABLES
from judgekit.cli import app

PAGE = Path(__file__).with_suffix(".md")
IN_EVERY_TABLE = ("model", "task", "n", "n_human", "note")
SHARED_FLAGS = ("--study", "--json")

COMMANDS = """
## Commands

A command that works on a study takes `--study DIR`, which is the current folder by default. \
Most commands take `--json`, and then print JSON in place of their summary. Every other flag is \
explained where it first appears."""

PYTHON = """
## Python

These names are all in `judgekit`, and `help()` explains their arguments and results.
"""

STUDY = """
`Study(folder)` opens a study. Its methods do what the commands of the same names do.
"""

RESULT_TABLES = """
## Result tables

Each table is an attribute of an audit's result, and is saved as a CSV file. \
[Results](results.md#words-in-the-report) explains their terms.

Besides the columns below, every table has `model`, `task`, `note`, the number of outputs `n`, \
and the number of labelled texts `n_human`. `estimator` is `judge`, `human` for the labels \
alone, or `corrected`. `low` and `high` are the limits of a 95% interval. Rates are shares, not \
percents. An undefined value is NaN, and `note` gives the reason."""


def commands(command, name):
    if not hasattr(command, "commands"):
        yield name, command
    for word, child in getattr(command, "commands", {}).items():
        yield from commands(child, f"{name} {word}".strip())


def flag_of(parameter):
    return " ".join(filter(None, [", ".join(parameter.opts), parameter.metavar]))


def help_of(parameter):
    shown = getattr(parameter, "show_default", None)
    default = shown if isinstance(shown, str) else parameter.default
    text = parameter.help or ""
    return f"{text} Default: {default}.".strip() if default else text


def command_lines():
    explained = set()
    found = commands(typer.main.get_command(app), "")
    for name, command in sorted(found, key=lambda named: named[0] != "audit"):  # It comes first.
        options = [one for one in command.params if one.param_type_name == "option"]
        flags = [(flag_of(option), help_of(option)) for option in options]
        flags = [(flag, text) for flag, text in flags if flag not in SHARED_FLAGS]
        usage = " ".join(
            [name] + [one.name.upper() for one in command.params if one not in options]
        )
        yield f"\n### judgekit {usage}\n\n{command.help}\n"
        yield from (f"- `{flag}` {text}" for flag, text in flags if (flag, text) not in explained)
        if again := [f"`{flag.split()[0]}`" for flag, text in flags if (flag, text) in explained]:
            yield f"\nIt also takes {', '.join(again)}."
        explained.update(flags)


def call_of(name, function):
    parameters = inspect.signature(function).parameters.values()
    plain = [one.replace(annotation=one.empty) for one in parameters if one.name != "self"]
    return f"`{name}{inspect.Signature(plain)}`"


def own_members(cls):
    names = [name for name in vars(cls) if not name.startswith("_") and name not in TABLES]
    return {f"{cls.__name__}.{name}": getattr(cls, name) for name in names}


def python_lines():
    found = {"audit": judgekit.audit, "sample": judgekit.sample}
    found |= own_members(judgekit.AuditResult)
    found |= {f"simulation.{n}": getattr(simulation, n) for n in ("simulate", "true_values")}
    for name, thing in found.items():
        call = call_of(name, thing) if callable(thing) else f"`{name}`"
        yield f"- {call} {inspect.getdoc(thing).splitlines()[0]}"
    yield STUDY
    yield from (f"- {call_of(*member)}" for member in own_members(judgekit.Study).items())


def table_lines():
    for name, table in TABLES.items():
        columns = ", ".join(column for column in table.columns if column not in IN_EVERY_TABLE)
        description = re.sub(r"\s+", " ", table.description)
        yield f"\n### {name}\n\n`{columns}`\n\n{description}"


def page():
    lines = [
        "# Commands and Python\n\n`make docs` writes this page from the program.",
        COMMANDS,
        *command_lines(),
        PYTHON,
        *python_lines(),
        RESULT_TABLES,
        *table_lines(),
    ]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
