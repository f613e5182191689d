"""judgekit compare, and judgekit show"""

import json
import sys
from typing import Annotated

import typer
from typer import Argument, Option

import judgekit
from judgekit.cli.options import HERE, AsJson, StudyFolder


def compare(
    first: Annotated[str, Argument(help="A judge, or a set of verdicts such as gpt~2.")],
    second: Annotated[str, Argument(help="The one that may be better.")],
    study: StudyFolder = HERE,
    as_json: AsJson = False,
) -> None:
    """Set two judges side by side, on the tune labels if there are any."""
    found = judgekit.Study(study).compare(first, second)
    tables = {
        name: json.loads(getattr(found, name).to_json(orient="records", double_precision=15))
        for name in ("differences", "changes")
    }
    typer.echo(json.dumps(vars(found) | tables) if as_json else found)


def show(
    id: Annotated[str | None, Argument(help="Of an output.")] = None,
    question: Annotated[
        str | None, Option(metavar="ID", help="Show all the outputs of this question.")
    ] = None,
    prompt: Annotated[
        str | None, Option(metavar="JUDGE", help="Show what this judge is sent, for the output ID.")
    ] = None,
    study: StudyFolder = HERE,
    as_json: AsJson = False,
) -> None:
    """Print an output with its verdicts and labels, a question across methods, or a prompt."""
    from judgekit.report.wording import printable

    found = judgekit.Study(study).show(id, question=question, prompt=prompt)
    text = json.dumps(found) if as_json else repr(found)
    # A terminal would act on control characters. A file gets the prompt exactly.
    print(printable(text.expandtabs(4)) if sys.stdout.isatty() else text)
