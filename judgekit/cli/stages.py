"""The commands `generate` and `judge`, and `grades`, `compare` and `show` to see their work."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

import judgekit
from judgekit.cli.options import (
    HERE,
    AsJson,
    Batch,
    Force,
    MaxCost,
    Repeated,
    StudyFolder,
    warn_of_unused,
)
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
    text = generation_summary(done)
    if traces_only and not done.file:
        text = f"Every trace is stored. Outputs left for `judgekit generate`: {done.missing:,}."
    typer.echo(json.dumps(done._asdict()) if as_json else text)


def generation_summary(done: "Generated") -> str:
    perturbed = f", with {done.perturbed:,} perturbed runs" if done.perturbed else ""
    lines = {
        f"Outputs: {done.outputs:,} new{perturbed}. Already done: {done.unchanged:,}.": True,
        f"Cut off at a token limit, in the answer or the trace: {done.cut_off:,}.": done.cut_off,
        f"Still missing: {done.missing:,}.": done.missing,
        f"Merge them with: judgekit import shard {done.file}": done.file,
    }
    return "\n".join(line for line, is_shown in lines.items() if is_shown)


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
    from judgekit.report.wording import plain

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


def judge(
    study: StudyFolder = HERE,
    judge: Annotated[
        Repeated, Option(metavar="NAME", help="Only this judge. Repeatable.", show_default="all")
    ] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show the tokens and the price, and send nothing.")
    ] = False,
    labelled: Annotated[
        bool, Option("--labelled", help="Only the labelled outputs: the tune ones, if any.")
    ] = False,
    limit: Annotated[int | None, Option(help="Send at most this many for each judge.")] = None,
    max_cost: MaxCost = None,
    retry_failed: Annotated[
        bool, Option("--retry-failed", help="Also send the requests whose reply failed.")
    ] = False,
    probes: Annotated[
        int,
        Option(
            metavar="N",
            help="Also judge N outputs again: unchanged, after harmless edits, "
            "and as a rewriter restyles them.",
        ),
    ] = 0,
    batch: Batch = False,
    wait: Annotated[bool, Option("--wait", help="Stay until the batches have ended.")] = False,
    collect: Annotated[
        bool, Option("--collect", help="Only fetch the batches that have ended, and send nothing.")
    ] = False,
    abandon_batches: Annotated[
        bool, Option("--abandon-batches", help="Only give up the open batches, paid or not.")
    ] = False,
    set_aside: Annotated[
        Repeated,
        Option(metavar="NAME", help="Only leave this set of verdicts out of audits. Repeatable."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Send the outputs to every judge in study.toml. Nothing is paid for twice."""
    opened = judgekit.Study(study)
    if set_aside or abandon_batches:
        if dry_run:
            raise judgekit.InputError("--set-aside and --abandon-batches have no dry run.")
        reason = "beside --set-aside or --abandon-batches"
        warn_of_unused(reason, judge=judge, limit=limit, max_cost=max_cost, probes=probes or None)
        warn_of_unused(reason, retry_failed=retry_failed, batch=batch, wait=wait, collect=collect)
        warn_of_unused(reason, labelled=labelled)
        for name in set_aside or ():
            opened.set_aside(name)
        freed = opened.abandon_batches() if abandon_batches else 0
        done = {"set_aside": set_aside or [], "abandoned": freed}
        said = f"Sets set aside: {len(set_aside or ())}. Requests taken out of batches: {freed:,}."
        typer.echo(json.dumps(done) if as_json else said)
        return
    if collect:
        reason = "beside --collect, which sends nothing"
        warn_of_unused(reason, limit=limit, max_cost=max_cost, retry_failed=retry_failed)
    if dry_run:
        warn_of_unused("in a dry run", wait=wait)
    judged = opened.judge(
        judge or None,
        dry_run=dry_run,
        limit=limit,
        max_cost=max_cost,
        retry_failed=retry_failed,
        probes=probes,
        batch=batch,
        wait=wait,
        collect=collect,
        labelled=labelled,
    )
    typer.echo(json.dumps(judged) if as_json else judged)
    if any(row["stopped"] for row in judged["judges"]):  # Each has said why.
        raise typer.Exit(1)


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
