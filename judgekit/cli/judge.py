"""judgekit judge"""

import json
from typing import Annotated

import typer
from typer import Option

import judgekit
from judgekit.cli.options import HERE, AsJson, Batch, MaxCost, Repeated, StudyFolder, warn_of_unused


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
        Option(metavar="N", help="Also judge N outputs again, unchanged and after harmless edits."),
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
