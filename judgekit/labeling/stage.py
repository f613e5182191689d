"""What `Study`'s methods for labelling do."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from judgekit.context import Context, StatusPart
from judgekit.errors import InputError, listed, quoted, require_extra
from judgekit.io.label_studio import described
from judgekit.labeling import label_files, pulling, pushing, quality, queue, servers, sheets
from judgekit.labeling import section as labelling
from judgekit.labeling import storage as stored
from judgekit.labeling.client import Client
from judgekit.labeling.pulling import PullResult
from judgekit.labeling.pushing import Pushed
from judgekit.labeling.queue import is_present
from judgekit.labeling.servers import NO_ROLES
from judgekit.labeling.sheets import Sheet
from judgekit.labeling.storage import Item, Round
from judgekit.labeling.stored_labels import current, round_counts
from judgekit.report.blocks import Section
from judgekit.report.wording import plural
from judgekit.store.database import Database
from judgekit.store.tables import has_rows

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


_QUEUES = {"annotator": "labelling", "recheck": "recheck", "adjudicator": "adjudication"}


def status(study: Context, db: Database) -> StatusPart:
    labels = _labels(study, db)
    work = _work(labels)
    notes = _warnings(study, db, labels, work)
    notes += _disputes(study, db) + _server_notes(study, db)
    tables = {"label_queues": _progress(db, labels), "annotator_work": work}
    return StatusPart(tables, notes, _due(db, labels))


def _disputes(study: Context, db: Database) -> list[str]:
    disputed, undecided = set(stored.disputed(db)), stored.undecided(db)
    waiting = undecided & _on_server(db, "adjudicator")
    who = "" if study.config.labeling.url else " (`judgekit label people` lists and names them)"
    states = {
        "`judgekit label adjudicate` or `judgekit label sheet --adjudicate` has them decided": (
            undecided - waiting
        ),
        f"They wait for an adjudicator{who}": waiting,
        "An adjudicator has seen them, and did not decide": disputed - undecided,
    }
    return [
        f"Annotators disagree on {plural(len(outputs), 'output')}. {state}."
        for state, outputs in states.items()
        if outputs
    ]


def _server_notes(study: Context, db: Database) -> list[str]:
    if not (projects := stored.projects(db)):
        return []
    last = max(project.pulled or "" for project in projects)
    pulled = f"Labels were last pulled at {last}." if last else "No labels have been pulled yet."
    return [pulled, NO_ROLES] if study.config.labeling.url else [pulled]


def _on_server(db: Database, role: str) -> set[int]:
    uploaded, last = stored.uploaded(db), stored.rounds(db)[-1:]
    items = (item for round in last for item in stored.items(db, round.number, role))
    return {item.output for item in items if item.number in uploaded}


def report_sections(study: Context, db: Database) -> list[Section]:
    labels = study.pseudonyms(db).in_labels(_labels(study, db))
    progress, work = _progress(db, labels), _work(labels)
    if not (progress or work):
        return []
    rushed_seconds = study.config.labeling.rushed_seconds
    warnings = _warnings(study, db, labels, work)
    return [labelling.section(labels, progress, work, rushed_seconds, warnings)]


def manifest_part(study: Context, db: Database) -> dict[str, Any]:
    """It names no annotator and no server."""
    rounds = round_counts(db)
    return {"labeling": {"rounds": rounds}} if rounds else {}


def _labels(study: Context, db: Database) -> pd.DataFrame:
    labels = current(db)
    return labels.assign(rushed=quality.is_rushed(labels, study.config.labeling.rushed_seconds))


def _work(labels: pd.DataFrame) -> list[dict[str, Any]]:
    work = quality.annotator_work(labels)
    return work if any(row["shared"] or row["rushed"] is not None for row in work) else []


def _progress(db: Database, labels: pd.DataFrame) -> list[dict[str, Any]]:
    rows, uploaded = [], stored.uploaded(db)
    kind = "model" if set(labels["kind"]) == {"model"} else "human"
    disputed = set(stored.disputed(db, kind))
    for round in stored.rounds(db)[-1:]:
        for role, name in _QUEUES.items():
            items = stored.items(db, round.number, role, kind)
            if role == "adjudicator":  # Annotators may have come to agree since.
                items = [item for item in items if item.answers or item.output in disputed]
            if items:
                rows.append(
                    {
                        "queue": f"{name} (by a model)" if kind == "model" else name,
                        "items": len(items),
                        "pushed": sum(item.number in uploaded for item in items),
                        "complete": sum(not item.lacking for item in items),
                        "labels_wanted": sum(item.wanted for item in items),
                        "labels_missing": sum(item.lacking for item in items),
                    }
                )
    return rows


def _warnings(
    study: Context, db: Database, labels: pd.DataFrame, work: list[dict[str, Any]]
) -> list[str]:
    found, rounds = [], stored.rounds(db)
    for round in rounds:
        given = int((labels["round"] == round.number).sum())
        if (given or round is rounds[-1]) and not is_present(study, round):
            found.append(
                f"Annotators got the rubric {round.rubric} ({round.fingerprint[:8]}) and the "
                f'text setting "{round.text}", which differ from the study\'s present ones. Judges '
                f"may be compared with answers to another question ({plural(given, 'label')})."
            )
    for row in work:
        if row["flag"]:
            labelled = plural(row["labels"], "label")
            found.append(f"{quoted(row['annotator'])} rushed {row['rushed']:,} of {labelled}.")
    answered = labels.dropna(subset="label")
    in_both = answered[answered.duplicated(["output", "annotator", "kind"])]
    for verb, own in in_both.groupby(
        np.where(in_both["role"] == "recheck", "rechecked", "adjudicated")
    ):
        found.append(
            f"{listed(own['annotator'].unique())} {verb} "
            f"{plural(len(own), 'output')} that they had labelled themselves."
        )
    aside = Counter[str]()
    for project in stored.projects(db):
        aside.update(json.loads(project.set_aside))
        if project.gone:
            found.append(
                f"The project {project.title!r} is gone from the server. Its labels are kept as "
                f"they were last pulled ({project.pulled or 'never'})."
            )
    if aside:
        found.append(f"The last pull set aside {described(aside)}.")
    return found


def _due(db: Database, labels: pd.DataFrame) -> str | None:
    """A draw waits until someone has seen it, and again while it is disputed.

    A missing second label holds nothing up, since there may be no second annotator.
    """
    if not stored.projects(db):
        return None
    round = stored.rounds(db)[-1].number
    seen = labels[(labels["kind"] == "human") & (labels["round"].fillna(round) == round)]
    if waiting := set(stored.drawn(db)) - set(seen["output"]):
        return f"judgekit label {'push' if waiting - _on_server(db, 'annotator') else 'pull'}"
    if _on_server(db, "recheck") - set(seen.loc[seen["role"] == "recheck", "output"]):
        return "judgekit label pull"
    if waiting := stored.undecided(db):
        return (
            f"judgekit label {'adjudicate' if waiting - _on_server(db, 'adjudicator') else 'pull'}"
        )
    return None
