"""The commands under `judgekit import`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

import judgekit
from judgekit.cli.options import (
    HERE,
    AsJson,
    Columns,
    Cut,
    Encoding,
    HumanColumns,
    Invert,
    JudgeColumns,
    Labels,
    Repeated,
    StudyFolder,
    Swapped,
    cuts_of,
    pairs,
    warn_of_unused,
)
from judgekit.cli.stages import Redo, generation_summary

if TYPE_CHECKING:
    from judgekit.io.importing.tables import Imported

app = typer.Typer(help="Add a file to a study, wholly or not at all.", no_args_is_help=True)

File = Annotated[Path, Argument(help="The file to import.")]
Replace = Annotated[bool, Option("--replace", help="Overwrite what the study has under these ids.")]
Text = str | None


@app.command()
def outputs(
    file: File,
    study: StudyFolder = HERE,
    method: Annotated[Text, Option(help="The method of every output. A log needs it.")] = None,
    task: Annotated[Text, Option(help="The task of every output.")] = None,
    model: Annotated[Text, Option(help="The model of every output.")] = None,
    format: Annotated[
        Text,
        Option(
            help="table, lm-eval, inspect, kvpress, longbench, batch, promptfoo or ragas.",
            show_default="by content",
        ),
    ] = None,
    filter: Annotated[Text, Option(help="Which of an lm-eval log's filters to take.")] = None,
    grader: Annotated[
        Text,
        Option(
            help="auto, math, choice, range, date, contains, f1 or none.",
            show_default="the study's",
        ),
    ] = None,
    tokenizer: Annotated[
        Text,
        Option(
            help="Count lengths with it: a hub name or a tokenizer.json.",
            show_default="the study's",
        ),
    ] = None,
    thought_opened: Annotated[
        bool | None,
        Option(
            "--thought-opened/--no-thought-opened",
            help="Whether the prompts opened a thought.",
            show_default="by content",
        ),
    ] = None,
    cut: Cut = None,
    column: Columns = None,
    label: Labels = None,
    replace: Replace = False,
    encoding: Encoding = None,
    as_json: AsJson = False,
) -> None:
    """A table of outputs, or what another evaluation tool wrote."""
    from judgekit.io.sources import is_shard_file
    from judgekit.report.wording import plain, wrapped

    if is_shard_file(file):
        warn_of_unused("on a shard", method=method, task=task, model=model, format=format)
        warn_of_unused("on a shard", filter=filter, grader=grader, tokenizer=tokenizer)
        warn_of_unused("on a shard", column=column, label=label, encoding=encoding)
        return shard([file], study, replace, as_json)
    imported = judgekit.Study(study).import_outputs(
        file,
        method=method,
        task=task,
        model=model,
        format=format,
        filter=filter,
        grader=grader,
        tokenizer=tokenizer,
        columns=pairs("--column", column),
        labels=pairs("--label", label),
        replace=replace,
        encoding=encoding,
        thought_opened=thought_opened,
        cuts=_named_cuts(cut),
    )
    tell("Outputs", imported, as_json)
    if not as_json:
        typer.echo(plain("\n".join(map(wrapped, imported.understood))))


@app.command()
def traces(
    file: File,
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


@app.command()
def shard(
    files: Annotated[list[Path], Argument(help="Shard files, or their folder.")],
    study: StudyFolder = HERE,
    replace: Redo = False,
    as_json: AsJson = False,
) -> None:
    """The files that `generate --shard` wrote."""
    done = judgekit.Study(study).import_shards(files, replace=replace)
    typer.echo(json.dumps(done._asdict()) if as_json else generation_summary(done))


def _named_cuts(given: list[str] | None) -> dict[str, float] | None:
    if isinstance(cuts := cuts_of(given), float):
        raise judgekit.InputError(f"Name the judge of that cut, as in --cut gpt={cuts:g}.")
    return cuts


@app.command()
def verdicts(
    file: File,
    study: StudyFolder = HERE,
    column: Columns = None,
    label: Labels = None,
    judge_column: JudgeColumns = None,
    swapped: Swapped = None,
    invert: Invert = None,
    cut: Cut = None,
    replace: Replace = False,
    encoding: Encoding = None,
    as_json: AsJson = False,
) -> None:
    """A table of id, judge and label, or of id and a column for each judge."""
    imported = judgekit.Study(study).import_verdicts(
        file,
        columns=pairs("--column", column),
        labels=pairs("--label", label),
        judge_columns=judge_column or (),
        swapped=pairs("--swapped", swapped),
        invert=invert or (),
        cuts=_named_cuts(cut),
        replace=replace,
        encoding=encoding,
    )
    tell("Verdicts", imported, as_json)


@app.command()
def human(
    file: File,
    study: StudyFolder = HERE,
    annotator: Annotated[Text, Option(help="The annotator of rows that name none.")] = None,
    kind: Annotated[
        Text, Option(help="Who gave the labels: human or model.", show_default="the file's")
    ] = None,
    human_column: HumanColumns = None,
    column: Columns = None,
    label: Labels = None,
    replace: Annotated[
        bool, Option("--replace", help="Accept labels that were also given to an earlier text.")
    ] = False,
    encoding: Encoding = None,
    as_json: AsJson = False,
) -> None:
    """A table of labels (long or wide), a filled-in sheet, or an export of Label Studio."""
    imported = judgekit.Study(study).import_human(
        file,
        columns=pairs("--column", column),
        labels=pairs("--label", label),
        replace=replace,
        encoding=encoding,
        annotator=annotator,
        kind=kind,
        human_columns=human_column or (),
    )
    tell("Labels", imported, as_json)


def _add_evidence_command(table: str, noun: str, columns: str) -> None:
    @app.command(name=table, help=f"A table of {columns}.")
    def command(
        file: File,
        study: StudyFolder = HERE,
        column: Columns = None,
        replace: Replace = False,
        encoding: Encoding = None,
        as_json: AsJson = False,
    ) -> None:
        verb = getattr(judgekit.Study(study), f"import_{table}")
        done = verb(file, columns=pairs("--column", column), replace=replace, encoding=encoding)
        tell(noun, done, as_json)


_add_evidence_command(
    "perturbed", "Runs", "id, method, question_id, position, unchanged and adopted"
)
_add_evidence_command("retrieval", "Ranked lists", "method, question_id, passage_id and rank")
_add_evidence_command("relevance", "Relevance", "question_id, passage_id and relevance")


def tell(noun: str, imported: "Imported", as_json: bool) -> None:
    lines = [
        f"{noun}: {imported.added:,} added, {imported.changed:,} changed, "
        f"{imported.unchanged:,} unchanged."
    ]
    if imported.verdicts_from_log:
        lines.append(f"Verdicts from the log's scores: {imported.verdicts_from_log:,}.")
    if imported.outdated:
        lines.append(
            f"{imported.outdated:,} verdicts and labels were on replaced texts, and are set aside."
        )
    typer.echo(json.dumps(imported._asdict()) if as_json else "\n".join(lines))
