"""The command `sample`, which draws the outputs to label from a study or from a file."""

import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import judgekit
from judgekit.cli.options import (
    HERE,
    AsJson,
    Columns,
    Cut,
    Encodings,
    Force,
    HumanColumns,
    Invert,
    JudgeColumns,
    Labels,
    Swapped,
    reading_options,
    say_with_folder,
)
from judgekit.errors import InputError
from judgekit.options import DECLARED


def sample(
    n: Annotated[int, Option("-n", "--n", help="How many outputs to draw.")],
    file: Annotated[
        Path | None, Argument(help="A table of outputs, as `audit` takes it, in place of a study.")
    ] = None,
    study: Annotated[
        Path | None, Option(help="The study's folder.", show_default="this one")
    ] = None,
    seed: Annotated[
        int | None, Option(help="For the draw.", show_default="the study's, or 0")
    ] = None,
    out: Annotated[
        Path | None, Option(help="Where to write the draw from FILE.", show_default="design.csv")
    ] = None,
    verdicts: Annotated[Path | None, Option(help="Table of id, judge, label.")] = None,
    judge_column: JudgeColumns = None,
    human_column: HumanColumns = None,
    baseline: Annotated[str | None, Option(help=DECLARED["baseline"].help)] = None,
    scale: Annotated[str | None, Option(help=DECLARED["scale"].help)] = None,
    cut: Cut = None,
    column: Columns = None,
    label: Labels = None,
    invert: Invert = None,
    swapped: Swapped = None,
    encoding: Encodings = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Draw the outputs to label. In a study, a later call adds a wave where most doubt is left."""
    options = reading_options(
        judge_column, human_column, cut, column, label, invert, swapped, encoding
    )
    options |= {"verdicts": verdicts, "baseline": baseline, "scale": scale}
    options = {name: value for name, value in options.items() if value not in (None, [], {})}
    if (file and study) or (not file and (options or out)):
        raise InputError("Pass a FILE with the flags that read it, or a study, but not both.")
    if file:
        from judgekit.files.spreadsheet import guarded_csv
        from judgekit.files.writing import write_files

        drawn, out = (
            judgekit.sample(file, n=n, seed=seed or 0, **options),
            out or Path("design.csv"),
        )
        write_files(out.parent, "sample", {out.name: guarded_csv(drawn).encode()}, force=force)
        message = (
            f"{out} lists the {len(drawn):,} drawn items by id, or by their number in the file.\n"
            f"Next: have them labelled in that order, and audit with --design {out}"
        )
    else:
        opened = judgekit.Study(study or HERE)
        before, drawn = opened.status(), opened.sample(n, seed=seed)
        earlier, items = (
            len(before["waves"]),
            "pairs" if before["scale"] == "pairwise" else "outputs",
        )
        wave, strata = drawn["wave"].iloc[0], drawn["stratum"].nunique()
        done = "was already drawn, and has no labels yet" if wave <= earlier else "is drawn"
        message = (
            f"Wave {wave} {done}: {len(drawn):,} {items} in {strata:,} strata.\n"
            f"Next: {opened.status()['next']}"
        )
    if as_json:
        typer.echo(json.dumps(drawn.astype(object).to_dict("records")))
    else:
        say_with_folder(message, study or HERE)
