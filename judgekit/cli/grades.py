"""judgekit grades"""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import judgekit
from judgekit.cli.options import HERE, AsJson, Force, Repeated, StudyFolder, warn_of_unused

MOST_SHOWN = 30


def grades(
    study: StudyFolder = HERE,
    guessed: Annotated[bool, Option("--guessed", help="Only those that rest on a guess.")] = False,
    disagreeing: Annotated[
        bool, Option("--disagreeing", help="Where ours would differ from a file's answer_correct.")
    ] = False,
    override: Annotated[
        Repeated, Option(metavar="ID=GRADE", help="Set a grade to right or wrong. Repeatable.")
    ] = None,
    out: Annotated[Path | None, Option(help="Write the whole list to this CSV file.")] = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """List how final answers were graded, or override a grade."""
    from judgekit.errors import quoted
    from judgekit.files.spreadsheet import guarded_csv
    from judgekit.files.writing import write_files
    from judgekit.report.render.terminal import plain

    opened = judgekit.Study(study)
    if override:
        warn_of_unused("beside --override", guessed=guessed, disagreeing=disagreeing, out=out)
        count = opened.override_grades(dict(item.rpartition("=")[::2] for item in override))
        typer.echo(f'{{"overridden": {count}}}' if as_json else f"Grades overridden: {count:,}.")
        return
    table = opened.grades(guessed=guessed, disagreeing=disagreeing)
    if out:
        files = {out.name: guarded_csv(table).encode()}
        write_files(out.parent, f"grades {out.name}", files, force=force)
    if as_json:
        typer.echo(table.to_json(orient="records"))
        return
    lines = []
    for row in table.fillna("").head(0 if out else MOST_SHOWN).itertuples():
        found = f" with {quoted(row.final_answer)} ({row.rule})" if row.final_answer else ""
        lines.append(f"{row.id}: {row.outcome}{found}. Reference: {quoted(row.reference_answer)}")
        lines.append(f"    It ends: {quoted(row.ending[-70:])}")
    rest = (
        f" They are in {out}." if out else " --out FILE has all." if len(table) > MOST_SHOWN else ""
    )
    lines.append(f"Outputs: {len(table):,}.{rest}")
    if len(table):
        lines.append("`judgekit show ID` prints one, and --override ID=right changes its grade.")
    typer.echo(plain("\n".join(lines)))
