"""What `Study`'s methods for labelling do."""

from pathlib import Path

from judgekit.errors import InputError, require_extra
from judgekit.labeling.client import Client
from judgekit.store import labeling as stored
from judgekit.store.database import Database
from judgekit.store.labeling import Item, Round
from judgekit.store.tables import has_rows
from judgekit.study.context import Context
from judgekit.study.label import label_files, pulling, pushing, queue, servers, sheets
from judgekit.study.label.pulling import PullResult
from judgekit.study.label.pushing import Pushed
from judgekit.study.label.sheets import Sheet

_NOTHING_DUE = {
    "annotator": "The sample is fully labelled",
    "adjudicator": "No disagreement is open",
    "recheck": "No single label that contradicts the judges is left to recheck",
}


def push(study: Context, restart: bool) -> Pushed:
    require_extra("label", "Label Studio")
    with study.alone("label"), study.open(patient=True) as db:
        round, items = queue.queued(study, db, "annotator", restart=restart)
        with servers.reached(study, servers.ANY_PORT) as server:
            return _push(study, db, server.client, round, "annotator", items)


def pull(study: Context) -> PullResult:
    with study.alone("label"), study.open(patient=True) as db:
        if not stored.projects(db):
            raise InputError("Nothing has been pushed. Run `judgekit label push` first.")
        with servers.reached(study, servers.ANY_PORT) as server:
            return pulling.pull(db, server.client)


def adjudicate(study: Context) -> Pushed:
    nothing = Pushed(0, 0, 0, 0, None)
    with study.alone("label"), study.open(patient=True) as db:
        if not (stored.projects(db) or stored.disputed(db)):
            return nothing
        with servers.reached(study, servers.ANY_PORT) as server:
            pulling.pull(db, server.client)
            is_begun = any(project.role == "adjudicator" for project in stored.projects(db))
            if not (is_begun or stored.disputed(db)):
                return nothing
            round, items = queue.queued(study, db, "adjudicator")
            return _push(study, db, server.client, round, "adjudicator", items)


def recheck(study: Context) -> Pushed:
    with study.alone("label"), study.open(patient=True) as db:
        _check_recheckable(db)
        require_extra("label", "Label Studio")
        with servers.reached(study, servers.ANY_PORT) as server:
            pulling.pull(db, server.client)
            round, items = queue.queued(study, db, "recheck")
            if not items:
                return Pushed(0, 0, 0, 0, None)
            return _push(study, db, server.client, round, "recheck", items)


def _push(
    study: Context, db: Database, client: Client, round: Round, role: str, items: list[Item]
) -> Pushed:
    pushed = pushing.push(db, client, study.rubric(), round, role, items)
    if client.has_roles():
        allowed = study.config.labeling.self_review
        for project in stored.projects(db):
            client.ask_gate("self-review", title=project.title, allowed=allowed)
    return pushed


def _check_recheckable(db: Database) -> None:
    if not has_rows(db, "current_verdicts"):
        raise InputError("A recheck needs verdicts. Run `judgekit judge`, or import some.")
    if not (has_rows(db, "labels") or stored.projects(db)):
        raise InputError("There are no labels to recheck. Have the sample labelled first.")


def sheet(
    study: Context,
    path: Path,
    adjudicate: bool,
    recheck: bool,
    kind: str,
    restart: bool,
    force: bool,
) -> Sheet:
    label_files.check_kind(kind)
    sheets.check_name(path)
    if adjudicate and recheck:
        raise InputError("A sheet is either for adjudication or for a recheck, not for both.")
    with study.open() as db:
        role = "adjudicator" if adjudicate else "annotator"
        if recheck:
            _check_recheckable(db)
            role = "recheck"
        round, items = queue.queued(study, db, role, kind, restart)
        if not (items := [item for item in items if item.lacking]):
            raise InputError(f"{_NOTHING_DUE[role]}, so no sheet was written.")
        return sheets.write_sheet(db, path, study.rubric(), round, items, kind, force)
