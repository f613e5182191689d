"""The commands for a study as a whole: `init`, `run`, `status`, `plan` and `export`."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import judgekit
from judgekit.cli import label
from judgekit.cli.options import (
    HERE,
    AsJson,
    Batch,
    Force,
    MaxCost,
    Names,
    StudyFolder,
    Target,
    say_with_folder,
)


def init(
    folder: Annotated[Path, Argument(help="Where the study will live.")],
    baseline: Annotated[
        str | None,
        Option(help="The method with which the others are compared.", show_default="full_kv"),
    ] = None,
    template: Annotated[
        str,
        Option(
            help="own: for outputs that you bring. laptop: a small study with no key and no GPU. "
            "thinking: a reasoning model on one GPU. replay, rag: the two papers' set-ups."
        ),
    ] = "own",
    force: Annotated[
        bool, Option("--force", help="Replace an existing study.toml. Stored work is kept.")
    ] = False,
) -> None:
    """Start a study: a folder with study.toml and one SQLite file."""
    study = judgekit.Study.init(folder, baseline=baseline, template=template, force=force)
    typer.echo(f"The study is in {study.folder}, and its settings in study.toml.")
    step = study.status()["next"] if template == "own" else "read study.toml, then judgekit run"
    typer.echo(f"Next, in that folder: {step}")


def status(study: StudyFolder = HERE, as_json: AsJson = False) -> None:
    """Show what each stage has, and the next command to run."""
    found = judgekit.Study(study).status()
    if as_json:
        typer.echo(json.dumps(found))
    else:
        say_with_folder(found, study)


def plan(
    study: StudyFolder = HERE,
    budget: Annotated[
        list[int] | None,
        Option(help="A total of labels to forecast. Repeatable.", show_default="100 to 1,600"),
    ] = None,
    judge_error: Annotated[
        float, Option(help="The share of verdicts taken to be wrong, until labels tell.")
    ] = 0.05,
    target: Target = None,
    out: Annotated[
        Path | None,
        Option(help="Folder for the table and the plot.", show_default="plan, in the study"),
    ] = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Forecast how wide the intervals would be with each budget of labels."""
    forecast = judgekit.Study(study).plan(budget, judge_error=judge_error, target=target)
    plot = forecast.save(out or study / "plan", force=force)
    tables = {"widths": forecast.widths, "claims": forecast.claims}
    plain = {name: json.loads(table.to_json(orient="records")) for name, table in tables.items()}
    whole = plain | {"basis": forecast.basis, "target": forecast.target}
    typer.echo(json.dumps(whole) if as_json else f"{forecast}\n\nPlot: {plot}")


def export(
    out: Annotated[Path, Option(help="Folder for the tables and their manifest.")],
    study: StudyFolder = HERE,
    names: Names = False,
    anonymise: Annotated[
        bool, Option("--anonymise", "--anonymize", help="Also leave out the annotators' notes.")
    ] = False,
    force: Force = False,
) -> None:
    """Write the four tables, from which `audit` alone gives the same numbers."""
    manifest = judgekit.Study(study).export(out, names=names, anonymise=anonymise, force=force)
    typer.echo(f"Manifest: {manifest}")
    if not names:
        typer.echo("Annotators appear under pseudonyms. `judgekit status` shows who is who.")


def run(
    study: StudyFolder = HERE,
    yes: Annotated[bool, Option("--yes", "-y", help="Pay for judges without asking.")] = False,
    max_cost: MaxCost = None,
    batch: Batch = False,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Take a study as far as it can go: generate, judge, sample, label and audit."""
    is_attended = sys.stdin is not None and sys.stdin.isatty() and not as_json

    def confirm(forecast: str) -> bool:
        typer.echo(forecast, err=True)
        return yes or (is_attended and typer.confirm("Pay for this?", err=True))

    ran = judgekit.Study(study).run(confirm=confirm, max_cost=max_cost, batch=batch, force=force)
    if as_json:
        typer.echo(json.dumps(ran._asdict(), default=str))
        return
    lines = [
        ran.summary and f"{ran.summary}\n",
        ran.report and f"{'The report so far' if ran.needs else 'Report'}: {ran.report}",
        ran.message,
        ran.link and f"For annotators: {ran.link}",
    ]
    say_with_folder("\n".join(str(line) for line in lines if line), study)
    has_server = str(ran.link).startswith(("http://", "https://"))
    if is_attended and has_server and typer.confirm("Serve it now?", default=True, err=True):
        label.serve(study)
