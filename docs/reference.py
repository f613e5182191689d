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
    for name, command in commands(typer.main.get_command(app), ""):
        options = [one for one in command.params if one.param_type_name == "option"]
        flags = [(flag_of(option), help_of(option)) for option in options]
        usage = " ".join(
            [name] + [one.name.upper() for one in command.params if one not in options]
        )
        yield f"\n### judgekit {usage}\n\n{command.help}\n"
        yield from (f"- `{flag}` {text}" for flag, text in flags if (flag, text) not in explained)
        if again := [f"`{flag.split()[0]}`" for flag, text in flags if (flag, text) in explained]:
            yield f"- Also {', '.join(again)}"
        explained.update(flags)


def call_of(name, function):
    parameters = inspect.signature(function).parameters.values()
    plain = [one.replace(annotation=one.empty) for one in parameters if one.name != "self"]
    return f"`{name}{inspect.Signature(plain)}`"


def python_lines():
    found = {"audit": judgekit.audit, "sample": judgekit.sample}
    for cls in (judgekit.AuditResult, judgekit.Study):
        own = [name for name in vars(cls) if not name.startswith("_") and name not in TABLES]
        found |= {f"{cls.__name__}.{name}": getattr(cls, name) for name in own}
    found |= {f"simulation.{n}": getattr(simulation, n) for n in ("simulate", "true_values")}
    for name, thing in found.items():
        call = call_of(name, thing) if callable(thing) else f"`{name}`"
        yield f"- {call} {inspect.getdoc(thing).splitlines()[0]}"


def table_lines():
    for name, table in TABLES.items():
        columns = ", ".join(column for column in table.columns if column not in IN_EVERY_TABLE)
        yield f"- **{name}** (`{columns}`) " + re.sub(r"\s+", " ", table.description)


def page():
    lines = [
        "# Reference\n\nWritten from the program by `make docs`.\n",
        "## Result tables\n\n[Results](results.md#tables) has what they share.\n",
        *table_lines(),
        "\n## Python\n\nAll are in `judgekit`. `help()` explains each argument and result.\n",
        *python_lines(),
        "\n## Commands\n\nA flag is explained where it first appears.",
        *command_lines(),
    ]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
