"""The labelling stage of a study: what people are needed for, queueing it, and its status."""

import json
from collections import Counter
from itertools import count
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from judgekit.context import Context, StatusPart
from judgekit.errors import listed, plural, quoted
from judgekit.files.opening import UserFile
from judgekit.files.writing import sha256
from judgekit.io.importing.chunks import ImportOptions
from judgekit.io.label_studio import described
from judgekit.labeling import pulling, pushing, quality, sheets
from judgekit.labeling import storage as stored
from judgekit.labeling.client import NO_ROLES, is_reachable, reached
from judgekit.labeling.label_files import import_labels
from judgekit.labeling.queue import has_present_rubric, open_rechecks
from judgekit.labeling.reviewers import NAME_AN_ADJUDICATOR, annotators, reviewers, team
from judgekit.report.blocks import Section
from judgekit.store.database import Database
from judgekit.store.importing import was_imported

_QUEUES = {"annotator": "labelling", "recheck": "recheck", "adjudicator": "adjudication"}


class LabelingPlan(NamedTuple):
    """What people are needed for next.

    Attributes:
        role: The queue that has work, as in `_QUEUES`. It is None when nothing is left to do.
        message: Says the same to the user, with the number of outputs and the reason.
        outputs: Of a recheck or an adjudication, the outputs that it waits for.
        link: After `run`, where they do it: the invite link, or the path of a sheet.
    """

    role: str | None
    message: str
    outputs: set[int] | None = None
    link: str | None = None

    @property
    def needs(self) -> Literal["labels", "adjudication"] | None:
        """The same for programs. A recheck is labelled like any item, so it needs "labels"."""
        if self.role is None:
            return None
        return "adjudication" if self.role == "adjudicator" else "labels"


def plan(study: Context, db: Database) -> LabelingPlan:
    """What people are needed for: first labels, then rechecks, then adjudication.

    It goes by the labels and accounts that the study knows of, and changes nothing.
    """
    if waiting := stored.unanswered(db):
        message = f"Annotators are needed for {plural(len(waiting), 'output')}."
        return LabelingPlan("annotator", message + _on_skipped_by_all(study, db, waiting))
    return _plan_reviews(study, db)


def _on_skipped_by_all(study: Context, db: Database, unanswered: list[int]) -> str:
    """What to do about the outputs that the server will offer to nobody again, if there are any."""
    if not stored.projects(db):
        return ""
    people, skippers = team(study, db).keys(), stored.skippers(db)
    skipped = [x for x in unanswered if skippers[x] and people <= skippers[x]]
    if not skipped:
        return ""
    return (
        f" Everyone has skipped {plural(len(skipped), 'output')}. Either another person is needed, "
        'or an annotator goes back with Previous and answers, if only with "Cannot tell".'
    )


def _plan_reviews(study: Context, db: Database) -> LabelingPlan:
    """What follows the first labels.

    Rechecks that no annotator may do hold nothing up. A disagreement does, since it leaves an
    output without a settled label, so the message says how to get past it.
    """
    config = study.config.run
    # A lone annotator gets rechecks only by asking for them.
    is_rechecked = config.recheck and (len(annotators(db)) > 1 or bool(_on_server(db, "recheck")))
    rechecks = open_rechecks(study, db) if is_rechecked else set()
    rechecking = reviewers(study, db, "recheck", rechecks)
    if possible := rechecks - rechecking.barred:
        message = _asking_for_rechecks(len(possible), rechecking.described())
        return LabelingPlan("recheck", message, possible)
    disputed = stored.undecided(db)
    if disputed and config.adjudicate:
        who = reviewers(study, db, "adjudicator", disputed).described()
        return LabelingPlan("adjudicator", _asking_for_adjudication(len(disputed), who), disputed)
    sentences = ["The study is finished."]
    if rechecking.barred:
        sentences.append(rechecking.described())
    if is_rechecked and (awaited := len(_awaiting_second_label(db))):
        sentences.append(
            f"The queue still wants a second label for {plural(awaited, 'output')}, in place of a "
            "recheck. Run this again if more labels come."
        )
    if disputed:
        instead = "the mean of the labels counts there"
        if study.scale.is_binary:
            instead = "the majority's label counts there, and a tie counts half"
        sentences.append(
            f"Nobody has decided {plural(len(disputed), 'disagreement')}, so {instead}."
        )
    sentences.append("For narrower intervals, draw more outputs with `judgekit sample -n N`.")
    return LabelingPlan(None, " ".join(sentences))


def _awaiting_second_label(db: Database) -> list[int]:
    """The outputs in the last round's queue that are for several people, and have one answer."""
    last = stored.rounds(db)[-1:]
    items = (item for round in last for item in stored.items(db, round.number, "annotator"))
    return [item.output for item in items if item.lacking and item.answers == 1]


def _asking_for_rechecks(outputs: int, who: str) -> str:
    return (
        f"A second reading is needed for {plural(outputs, 'output')}, because some labels "
        "contradict the judges, and an annotator's slip would count as a judge's error. Other "
        f"outputs are mixed in, so do not tell the annotators why they are asked. {who} To finish "
        "without these rechecks, set `recheck = false` under [run]."
    )


def _asking_for_adjudication(outputs: int, who: str) -> str:
    return (
        f"An adjudicator is needed for {plural(outputs, 'output')}, because the annotators "
        f"disagree on the right label. {who} To finish without adjudication, set "
        "`adjudicate = false` under [run]."
    )


def run(study: Context) -> LabelingPlan:
    """Bring in the labels that people have given, and queue what they are needed for next."""
    if study.config.run.queue == "sheet":
        return _run_on_sheets(study)
    return _run_on_server(study)


def _run_on_server(study: Context) -> LabelingPlan:
    """No server is started for a study that has never used one and needs no more labels."""
    with study.open() as db:
        has_projects, planned = bool(stored.projects(db)), plan(study, db)
    if not (has_projects or planned.needs):
        return planned
    with reached(study) as server:
        if has_projects:
            pulling.pull(study)
        with study.open() as db:
            planned = plan(study, db)
        if not planned.needs:
            return planned
        is_served = is_reachable(study.folder)
        hint = "" if is_served else " The link works while `judgekit label serve` runs."
        if planned.role == "annotator":
            pushing.push(study)
        elif planned.role == "recheck":
            pushing.recheck(study)
            if not (server.has_roles or study.config.labeling.self_review):
                hint += " Ask the annotators to leave the outputs that they have labelled before."
        else:
            pushing.adjudicate(study)
        return planned._replace(message=planned.message + hint, link=server.invite_link)


def _run_on_sheets(study: Context) -> LabelingPlan:
    """Sheets are numbered, because one that somebody has written in is never overwritten."""
    paths = (study.folder / f"to-label-{number}.xlsx" for number in count(1))
    while (path := next(paths)).exists() and not sheets.is_untouched(path):
        with study.open() as db:
            # Reading a sheet again would undo any correction that has been imported since.
            if not (was_imported(db, sha256(path)) or sheets.is_blank(path)):
                import_labels(db, UserFile(path, None), ImportOptions({}, {}, replace=False))
    with study.open() as db:
        planned = plan(study, db)
    if not planned.needs:
        return planned
    sheets.write_sheet(
        study,
        path,
        adjudicate=planned.role == "adjudicator",
        recheck=planned.role == "recheck",
        only=planned.outputs,
    )
    hint = " Fill in the sheet's annotator and label columns, save it, and run this again."
    if planned.role != "annotator" and not study.config.labeling.self_review:
        hint += (
            " Each row must be filled in by another person than those who labelled it first, whom "
            "the column not_for names."
        )
    return planned._replace(message=planned.message + hint, link=str(path))


def status(study: Context, db: Database) -> StatusPart:
    """Each queue's progress, each annotator's work, what to beware of, and the command due."""
    labels = _labels(study, db)
    work = _work(study, labels)
    notes = _warnings(study, db, labels, work)
    planned = plan(study, db)
    notes += _waiting_notes(study, db, planned) + _disputes(study, db) + _server_notes(study, db)
    tables = {"label_queues": _progress(db, labels), "annotator_work": work}
    return StatusPart(tables, notes, _due(study, db, labels, planned))


def _waiting_notes(study: Context, db: Database, planned: LabelingPlan) -> list[str]:
    """The outputs that everyone has skipped, and who can do the rechecks that are due or queued."""
    if planned.role == "recheck":
        return [planned.message]
    queued = _on_server(db, "recheck") if study.config.run.recheck else set()
    rechecks = queued & open_rechecks(study, db) if queued else set()
    notes = [
        _on_skipped_by_all(study, db, stored.unanswered(db)).strip(),
        reviewers(study, db, "recheck", rechecks).described(),
    ]
    return [note for note in notes if note]


def _disputes(study: Context, db: Database) -> list[str]:
    """A note for each state that the disputed outputs are in."""
    disputed, undecided = set(stored.disputed(db)), stored.undecided(db)
    waiting = undecided & _on_server(db, "adjudicator")
    states = {
        "`judgekit label adjudicate` or `judgekit label sheet --adjudicate` has them decided": (
            undecided - waiting
        ),
        "They wait for an adjudicator": waiting,
        "An adjudicator has seen them, and did not decide": disputed - undecided,
    }
    notes = [
        f"Annotators disagree on {plural(len(outputs), 'output')}. {state}."
        for state, outputs in states.items()
        if outputs
    ]
    if undecided:
        notes.append(reviewers(study, db, "adjudicator", undecided).described())
    return notes


def _server_notes(study: Context, db: Database) -> list[str]:
    """When labels were last pulled, and what a team's own server does not enforce."""
    if not (projects := stored.projects(db)):
        return []
    last = max(project.pulled or "" for project in projects)
    pulled = f"Labels were last pulled at {last}." if last else "No labels have been pulled yet."
    return [pulled, NO_ROLES] if study.config.labeling.url else [pulled]


def _on_server(db: Database, role: str) -> set[int]:
    """The outputs in this role's queue of the last round that have been uploaded."""
    uploaded, last = stored.uploaded(db), stored.rounds(db)[-1:]
    items = (item for round in last for item in stored.items(db, round.number, role))
    return {item.output for item in items if item.number in uploaded}


def report_sections(study: Context, db: Database) -> list[Section]:
    """The report's section on labelling, if there is a queue or any work to describe."""
    labels = study.pseudonyms(db).in_labels(_labels(study, db))
    progress, work = _progress(db, labels), _work(study, labels)
    if not (progress or work):
        return []
    rushed_seconds = study.config.labeling.rushed_seconds
    warnings = _warnings(study, db, labels, work)
    return [quality.section(labels, progress, work, rushed_seconds, study.scale, warnings)]


def manifest_part(study: Context, db: Database) -> dict[str, Any]:
    """The rounds of labelling, for the export's manifest. It names no annotator and no server."""
    rounds = stored.round_counts(db)
    return {"labeling": {"rounds": rounds}} if rounds else {}


def _labels(study: Context, db: Database) -> pd.DataFrame:
    """The labels that count, with a column that tells which were rushed."""
    labels = stored.current_labels(db)
    rushed_seconds = study.config.labeling.rushed_seconds
    return labels.assign(rushed=quality.is_rushed(labels, rushed_seconds, study.scale))


def _work(study: Context, labels: pd.DataFrame) -> list[dict[str, Any]]:
    """A row for each annotator, unless there is neither a time nor an agreement to show."""
    work = quality.annotator_work(labels, study.scale)
    return work if any(row["shared"] or row["rushed"] is not None for row in work) else []


def _progress(db: Database, labels: pd.DataFrame) -> list[dict[str, Any]]:
    """A row for each queue of the last round. A model's labels count if there are no others."""
    rows, uploaded = [], stored.uploaded(db)
    kind = "model" if set(labels["kind"]) == {"model"} else "human"
    # Annotators may have come to agree, and a second label takes the place of a recheck.
    to_review = {
        "adjudicator": stored.disputed(db, kind),
        "recheck": stored.single_labels(db, kind),
    }
    for round in stored.rounds(db)[-1:]:
        for role, name in _QUEUES.items():
            items = stored.items(db, round.number, role, kind)
            if role in to_review:
                outputs = set(to_review[role])
                items = [item for item in items if item.answers or item.output in outputs]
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
    """Changed rubrics, rushing, reviews of one's own labels, and what a pull could not use."""
    found, rounds = [], stored.rounds(db)
    for round in rounds:
        given = int((labels["round"] == round.number).sum())
        if (given or round is rounds[-1]) and not has_present_rubric(study, round):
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


def _due(study: Context, db: Database, labels: pd.DataFrame, planned: LabelingPlan) -> str | None:
    """The command that labelling is waiting for, if any.

    A drawn output waits until someone has seen it, and then for any recheck and adjudication. A
    missing second label holds nothing up, since there may be no second annotator.
    """
    has_projects = bool(stored.projects(db))
    if has_projects:
        round = stored.rounds(db)[-1].number
        seen = labels[(labels["kind"] == "human") & (labels["round"].fillna(round) == round)]
        if waiting := set(stored.drawn(db)) - set(seen["output"]):
            return f"judgekit label {'push' if waiting - _on_server(db, 'annotator') else 'pull'}"
        if planned.role == "annotator":  # All that it waits for has been seen, and skipped.
            planned = _plan_reviews(study, db)
    if not (planned.role and planned.outputs):
        return None
    step = "recheck" if planned.role == "recheck" else "adjudicate"
    if study.config.run.queue == "sheet":
        return "judgekit run"
    if stored.rounds(db) and not has_projects:
        return f"judgekit label sheet --{step} --out FILE"
    if planned.outputs - _on_server(db, planned.role):
        return f"judgekit label {step}"
    people = reviewers(study, db, planned.role, planned.outputs)
    if people.ready:
        return "judgekit label pull"
    if people.unnamed:
        return NAME_AN_ADJUDICATOR
    return "judgekit audit (or first have the disagreements decided, as the note says, and pull)"
