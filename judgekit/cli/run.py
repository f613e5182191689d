"""judgekit run"""

import json
import sys
from typing import Annotated

import typer
from typer import Option

import judgekit
from judgekit.cli import label
from judgekit.cli.options import HERE, AsJson, Batch, Force, MaxCost, StudyFolder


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
    typer.echo("\n".join(str(line) for line in lines if line))
    has_server = str(ran.link).startswith(("http://", "https://"))
    if is_attended and has_server and typer.confirm("Serve it now?", default=True, err=True):
        label.serve(study)
