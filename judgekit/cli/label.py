"""The commands under `judgekit label`."""

import json
import signal
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

import judgekit
from judgekit.cli.options import HERE, AsJson, Force, StudyFolder, say_with_folder, warn_of_unused
from judgekit.errors import plural

if TYPE_CHECKING:
    from judgekit.labeling.pushing import Pushed

app = typer.Typer(help="Have the sample labelled blind.", no_args_is_help=True)

Email = str | None
Restart = Annotated[
    bool, Option("--restart", help="If the rubric has changed, have the sample labelled again.")
]


@app.command()
def serve(
    study: StudyFolder = HERE,
    port: Annotated[
        int | None,
        Option(min=0, max=65535, help="To listen on.", show_default="8080, or any free one"),
    ] = None,
    install_only: Annotated[
        bool, Option("--install-only", help="Install the server and stop. This needs no study.")
    ] = False,
) -> None:
    """Run Label Studio on this machine until Ctrl+C, and print the annotators' invite link."""
    from judgekit.labeling import embedded

    for name in {"SIGTERM", "SIGHUP"} & set(dir(signal)):
        if signal.getsignal(getattr(signal, name)) != signal.SIG_IGN:  # As under nohup.
            signal.signal(getattr(signal, name), signal.default_int_handler)
    if install_only:
        warn_of_unused("beside --install-only", port=port)
        typer.echo(f"Label Studio {embedded.VERSION} is installed in {embedded.install()}")
        return
    with judgekit.Study(study).label_serve(port=port) as server, suppress(KeyboardInterrupt):
        state = "is running" if server.process else "was already running"
        typer.echo(f"Label Studio {state} at {server.url}")
        typer.echo(f"Invite link for annotators: {server.invite_link}")
        if server.process:
            typer.echo(f"Your own login is in {study / embedded.FOLDER / embedded.CREDENTIALS}")
            typer.echo("`judgekit label push` and `pull` work while it runs. Ctrl+C stops it.")
        server.wait()


@app.command()
def push(study: StudyFolder = HERE, restart: Restart = False, as_json: AsJson = False) -> None:
    """Queue the drawn outputs in Label Studio, blind."""
    opened = judgekit.Study(study)
    pushed = opened.label_push(restart=restart)
    if not as_json:
        _tell_question(study)
    _tell(opened, pushed, as_json)


@app.command()
def pull(study: StudyFolder = HERE, as_json: AsJson = False) -> None:
    """Fetch the labels given so far, and say what was set aside."""
    from judgekit.io.label_studio import described

    opened = judgekit.Study(study)
    pulled = opened.label_pull()
    if as_json:
        typer.echo(json.dumps(pulled._asdict()))
        return
    typer.echo(
        f"Labels: {pulled.added:,} added, {pulled.changed:,} changed, {pulled.unchanged:,} "
        f"unchanged, {pulled.withdrawn:,} withdrawn. Skips among them: {pulled.skips:,}."
    )
    if pulled.set_aside:
        typer.echo(f"Set aside: {described(pulled.set_aside)}.")
    if pulled.missing_projects:
        typer.echo(f"Projects not on the server: {pulled.missing_projects}. Their labels are kept.")
    say_with_folder(f"Next: {opened.status()['next']}", study)


@app.command()
def adjudicate(study: StudyFolder = HERE, as_json: AsJson = False) -> None:
    """Pull, and queue the outputs on which annotators disagree as a second blind project."""
    opened = judgekit.Study(study)
    _tell(opened, opened.label_adjudicate(), as_json, "Annotators disagree on nothing")


@app.command()
def recheck(study: StudyFolder = HERE, as_json: AsJson = False) -> None:
    """Pull, and queue the labels that contradict the judges, among others, for a second reading.

    Without a server, use `label sheet --recheck`.
    """
    opened = judgekit.Study(study)
    _tell(opened, opened.label_recheck(), as_json, "No single label contradicts the judges")


@app.command()
def people(
    study: StudyFolder = HERE,
    adjudicator: Annotated[Email, Option(metavar="EMAIL", help="Let them adjudicate.")] = None,
    annotator: Annotated[Email, Option(metavar="EMAIL", help="Take that role back.")] = None,
    reset_password: Annotated[Email, Option(metavar="EMAIL", help="Print a new one.")] = None,
    close: Annotated[Email, Option(metavar="EMAIL", help="Close it. Its labels stay.")] = None,
    merge: Annotated[
        tuple[str, str] | None,
        Option(metavar="EMAIL INTO", help="Give one account's labels to another, and close it."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List the accounts on the embedded server, or change one."""
    from judgekit.report.wording import aligned, plain

    done = judgekit.Study(study).label_people(
        adjudicator=adjudicator,
        annotator=annotator,
        reset_password=reset_password,
        close=close,
        merge=merge,
    )
    if as_json:
        typer.echo(json.dumps(done._asdict()))
        return
    rows = [
        [one["email"], "closed" if one["closed"] else one["role"], f"{one['labels']:,}"]
        for one in done.accounts
    ]
    typer.echo(plain(aligned([["account", "role", "labels"], *rows])))
    if done.password:
        typer.echo(f"The new password, which is not shown again: {done.password}")
    if close:
        typer.echo("The invite link has changed. `judgekit label serve` prints the new one.")


@app.command()
def split(
    study: StudyFolder = HERE,
    tune: Annotated[float, Option(metavar="SHARE", help="Of the labelled outputs.")] = 0.3,
    as_json: AsJson = False,
) -> None:
    """Set labels apart at random for tuning judges. The others then test them."""
    done = judgekit.Study(study).label_split(tune)
    if as_json:
        typer.echo(json.dumps(done))
        return
    typer.echo(
        f"Labelled outputs for tuning: {done['tune']:,}. For the audit's test: {done['test']:,}."
    )
    say_with_folder("Next: judgekit judge --labelled", study)


@app.command()
def sheet(
    out: Annotated[Path, Option(help="A .csv or .xlsx file.")],
    study: StudyFolder = HERE,
    adjudicate: Annotated[
        bool, Option("--adjudicate", help="List the outputs on which annotators disagree.")
    ] = False,
    recheck: Annotated[
        bool, Option("--recheck", help="List the outputs that `label recheck` would queue.")
    ] = False,
    kind: Annotated[str, Option(help="Who will fill it in: human or model.")] = "human",
    restart: Restart = False,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Write the blind queue to a file, for labelling without a server."""
    done = judgekit.Study(study).label_sheet(
        out, adjudicate=adjudicate, recheck=recheck, kind=kind, restart=restart, force=force
    )
    if as_json:
        typer.echo(json.dumps(done._asdict(), default=str))
        return
    guide = "on its second sheet" if done.guide == done.path else f"in {done.guide}"
    typer.echo(f"{done.path} has {plural(done.rows, 'row')}. The annotators' guide is {guide}.")
    if done.overlapping:
        typer.echo(
            f"More than one annotator should label {done.overlapping:,} of the rows. "
            "The column labels_wanted says which."
        )
    if not (recheck or adjudicate):
        _tell_question(study)
    if recheck:
        typer.echo("Give it to someone who has not read these outputs, and do not say why.")
    say_with_folder("Next, for each copy that is filled in: judgekit import human FILE", study)


def _tell_question(folder: Path) -> None:
    """A default rubric may ask something else than an imported judge was asked."""
    from judgekit.context import Context

    study = Context(folder)
    typer.echo(f'The annotators are asked: "{study.rubric().question}"')
    if not study.config.rubric.name:
        typer.echo("If your judge had another question, set name under [rubric] in study.toml.")


def _tell(study: "judgekit.Study", pushed: "Pushed", as_json: bool, if_none: str = "") -> None:
    from judgekit.context import Context
    from judgekit.labeling.client import NO_ROLES, is_reachable

    if as_json:
        typer.echo(json.dumps(pushed._asdict()))
        return
    if pushed.link is None:
        typer.echo(f"{if_none}, so nothing was queued.")
        return
    said = f"Tasks: {pushed.added:,} added, {pushed.present:,} already there"
    if pushed.removed:
        said += f", {pushed.removed:,} removed as no longer needed"
    if pushed.overlapping:
        said += f". More than one annotator will label {pushed.overlapping:,} of them"
    typer.echo(f"{said}.")
    if pushed.who:
        typer.echo(pushed.who)
    if Context(study.folder).config.labeling.url:
        typer.echo(NO_ROLES)
    is_served = is_reachable(study.folder)
    if is_served:
        typer.echo(f"Project: {pushed.link}")
    if pushed.who and not pushed.reviewers:  # Nobody can begin, so a pull would bring nothing.
        step = f"Next: {study.status()['next']}"
    elif is_served:
        step = "Next, as labels come in: judgekit label pull"
    else:
        step = "Next, to let annotators in: judgekit label serve"
    say_with_folder(step, study.folder)
