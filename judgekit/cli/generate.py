"""The commands `judgekit generate`, `import traces` and `import shard`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

import judgekit
from judgekit.cli import importing
from judgekit.cli.options import HERE, AsJson, Encoding, Repeated, StudyFolder, pairs
from judgekit.errors import InputError

if TYPE_CHECKING:
    from judgekit.generation.running import Generated

Redo = Annotated[bool, Option("--replace", help="Replace outputs made with other settings.")]


def generate(
    study: StudyFolder = HERE,
    shard: Annotated[
        str | None,
        Option(metavar="I/N", help="Do part I of N, from 1, into a file for `import shard`."),
    ] = None,
    replace: Redo = False,
    traces_only: Annotated[bool, Option("--traces-only", help="Stop after the traces.")] = False,
    check: Annotated[
        bool, Option("--check", help="Test and time the engine here, and store nothing.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Generate the outputs that study.toml asks for and the study lacks."""
    if check:
        if shard or replace or traces_only:
            raise InputError(
                "--check generates nothing, so it takes no --shard, --replace or --traces-only."
            )
        checked = judgekit.Study(study).check_generation()
        typer.echo(json.dumps(checked._asdict()) if as_json else checked.text)
        raise typer.Exit(0 if checked.passed else 1)
    done = judgekit.Study(study).generate(replace=replace, shard=shard, traces_only=traces_only)
    text = summary(done)
    if traces_only and not done.file:
        text = f"Every trace is stored. Outputs left for `judgekit generate`: {done.missing:,}."
    typer.echo(json.dumps(done._asdict()) if as_json else text)


@importing.app.command()
def traces(
    file: importing.File,
    study: StudyFolder = HERE,
    task: Annotated[str | None, Option(help="The task of every trace.")] = None,
    column: Annotated[
        Repeated, Option(metavar="OURS=YOURS", help="Your name for a column. Repeatable.")
    ] = None,
    replace: Annotated[bool, Option("--replace", help="Overwrite imported traces.")] = False,
    encoding: Encoding = None,
    as_json: AsJson = False,
) -> None:
    """A table of question_id (or question) and trace, for `generate` to replay."""
    done = judgekit.Study(study).import_traces(
        file, task=task, columns=pairs("--column", column), replace=replace, encoding=encoding
    )
    text = f"Traces: {done.added:,} added, {done.changed:,} changed, {done.unchanged:,} unchanged."
    if done.without:
        text += f"\nWithout an imported trace, and left to the model: {done.without:,}."
    typer.echo(json.dumps(done._asdict()) if as_json else text)


@importing.app.command()
def shard(
    files: Annotated[list[Path], Argument(help="Shard files, or their folder.")],
    study: StudyFolder = HERE,
    replace: Redo = False,
    as_json: AsJson = False,
) -> None:
    """The files that `generate --shard` wrote."""
    done = judgekit.Study(study).import_shards(files, replace=replace)
    typer.echo(json.dumps(done._asdict()) if as_json else summary(done))


def summary(done: "Generated") -> str:
    perturbed = f", with {done.perturbed:,} perturbed runs" if done.perturbed else ""
    lines = {
        f"Outputs: {done.outputs:,} new{perturbed}. Already done: {done.unchanged:,}.": True,
        f"Cut off at a token limit, in the answer or the trace: {done.cut_off:,}.": done.cut_off,
        f"Still missing: {done.missing:,}.": done.missing,
        f"Merge them with: judgekit import shard {done.file}": done.file,
    }
    return "\n".join(line for line, is_shown in lines.items() if is_shown)
