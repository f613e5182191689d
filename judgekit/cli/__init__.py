"""The command line. Commands import their work when they run, so that --help is quick."""

import sys
import warnings
from typing import Annotated

import typer

from judgekit.cli import importing, label
from judgekit.cli.audit import audit, demo
from judgekit.cli.sample import sample
from judgekit.cli.stages import compare, generate, grades, judge, show
from judgekit.cli.study import export, init, plan, run, status
from judgekit.errors import InputError, InputWarning

app = typer.Typer(
    help="Is your LLM judge biased, and what is the real number?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def _show_version(is_wanted: bool) -> None:
    if is_wanted:
        from importlib.metadata import version

        typer.echo(f"judgekit {version('judgekit-rwac')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Typer takes the program's own flags from this signature."""


for command in (
    demo,
    init,
    run,
    generate,
    grades,
    judge,
    plan,
    sample,
    audit,
    compare,
    show,
    status,
    export,
):
    app.command()(command)
app.add_typer(importing.app, name="import")
app.add_typer(label.app, name="label")


def main() -> None:
    """A user's mistake is one message and the exit status 2."""
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="replace")  # A name that the terminal lacks is no failure.
    with warnings.catch_warnings():
        warnings.simplefilter("always", InputWarning)
        warnings.showwarning = _show_warning
        try:
            app(prog_name="judgekit")
        except InputError as error:
            print(f"Error: {error}", file=sys.stderr)
            sys.exit(2)


def _show_warning(message: object, *where: object, **more: object) -> None:
    print(f"Warning: {message}", file=sys.stderr)
