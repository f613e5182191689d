"""Send queues to Label Studio.

Each item must end up there exactly once, even if an earlier push was killed or lost an answer. So
a push compares the queue with the tasks that the project has, and not with what was sent.
"""

import secrets
import sys
import time
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from judgekit.context import Context
from judgekit.errors import require_extra
from judgekit.labeling import page
from judgekit.labeling import storage as stored
from judgekit.labeling.client import (
    ANY_PORT,
    Client,
    RemoteTask,
    ServerError,
    reached,
)
from judgekit.labeling.pulling import is_on_server, pull_from
from judgekit.labeling.queue import check_recheckable, open_rechecks, queued
from judgekit.labeling.reviewers import Reviewers, reviewers
from judgekit.labeling.server import TITLES
from judgekit.labeling.storage import Item, Project, Round
from judgekit.progress import progress_bars
from judgekit.rubrics import Rubric
from judgekit.store import texts
from judgekit.store.database import Database, transaction

BATCH_TASKS, BATCH_CHARACTERS = 500, 4_000_000
# How long an upload may yet arrive, after a broken connection and after one that went silent.
BROKEN_SECONDS, SILENT_SECONDS = 5, 300

_DESCRIPTIONS = {
    "annotator": "Open this project, and press Label All Tasks.",
    "adjudicator": "For the adjudicator only. Press Label All Tasks.",
    "recheck": "For people who have not read these. Press Label All Tasks.",
}


class Pushed(NamedTuple):
    """What a push did.

    Attributes:
        added, present: How many tasks are new, and how many were there already.
        overlapping: How many of those want more than one label.
        removed: How many duplicate or outdated tasks were deleted.
        link: Opens the project. It is None when there was nothing to queue.
        reviewers: Of a recheck or an adjudication, the people who can begin it now.
        who: The same in sentences, with what to do about the outputs that are left to nobody.
    """

    added: int
    present: int
    overlapping: int
    removed: int
    link: str | None
    reviewers: tuple[str, ...] = ()
    who: str = ""


_NOTHING = Pushed(0, 0, 0, 0, None)


def push(study: Context, restart: bool = False) -> Pushed:
    """Queue the drawn outputs. `restart` accepts a changed rubric, and begins a new round."""
    require_extra("label", "Label Studio")
    with study.alone("label"), study.open(patient=True) as db:
        round, items = queued(study, db, "annotator", restart=restart)
        with reached(study, ANY_PORT) as server:
            return _push(study, db, server.client, round, "annotator", items)


def adjudicate(study: Context) -> Pushed:
    """Pull, and queue the outputs on which annotators disagree."""
    with study.alone("label"), study.open(patient=True) as db:
        if not (stored.projects(db) or stored.disputed(db)):
            return _NOTHING
        with reached(study, ANY_PORT) as server:
            pull_from(db, server.client)
            is_begun = any(project.role == "adjudicator" for project in stored.projects(db))
            if not (is_begun or stored.disputed(db)):
                return _NOTHING
            round, items = queued(study, db, "adjudicator")
            pushed = _push(study, db, server.client, round, "adjudicator", items)
            return _naming(pushed, reviewers(study, db, "adjudicator", stored.undecided(db)))


def recheck(study: Context) -> Pushed:
    """Pull, and queue the labels that contradict the judges for a second reading."""
    with study.alone("label"), study.open(patient=True) as db:
        check_recheckable(db)
        require_extra("label", "Label Studio")
        with reached(study, ANY_PORT) as server:
            pull_from(db, server.client)
            round, items = queued(study, db, "recheck")
            if not items:
                return _NOTHING
            pushed = _push(study, db, server.client, round, "recheck", items)
            return _naming(pushed, reviewers(study, db, "recheck", open_rechecks(study, db)))


def _naming(pushed: Pushed, people: Reviewers) -> Pushed:
    return pushed._replace(reviewers=tuple(sorted(people.ready)), who=people.described())


def _push(
    study: Context, db: Database, client: Client, round: Round, role: str, items: list[Item]
) -> Pushed:
    """Upload the items that the role's project lacks, and delete its surplus tasks."""
    rubric = study.rubric()
    project = _project(db, client, rubric, round, role)
    remote = project.remote_id or 0
    settled = _settled_tasks(client, project)
    stored.detach_deleted_tasks(db, project, [task.id for task in settled])
    before = {task.token for task in settled}
    overlaps = _overlaps(db, project, items)
    new = [item for item in items if item.lacking and item.token not in before]
    with progress_bars() as add:
        advance = add("Uploading", len(new))
        for batch in _batches(db, rubric, round, new):
            task_ids = _upload(db, client, project, batch)
            # At once, since annotators may be at work on the queue.
            for task, data in zip(task_ids, batch, strict=False):
                if overlaps[data["item"]] > 1:
                    client.set_overlap(task, overlaps[data["item"]])
            advance(len(batch), "")

    tasks = client.tasks(remote)
    kept, surplus = _kept_and_surplus(db, tasks, overlaps)
    for extra in surplus:
        client.delete_task(extra.id)
    for one in kept.values():
        if one.overlap != overlaps[one.token]:
            client.set_overlap(one.id, overlaps[one.token])
    with transaction(db, write=True):
        stored.update_project(db, project, pending_token=None, pending_until=None)
        stored.set_uploads(db, project, [*kept, *(one.token for one in tasks if one.is_touched)])
    added = len(kept.keys() - before)
    overlapping = sum(overlaps[token] > 1 for token in kept)
    return Pushed(added, len(kept) - added, overlapping, len(surplus), client.project_link(remote))


def _project(db: Database, client: Client, rubric: Rubric, round: Round, role: str) -> Project:
    """The project of this round and role, which is created if the server has none.

    Its title is stored first, so that the project can be found if the server's answer is lost.
    """
    ours = [one for one in stored.projects(db) if (one.round, one.role) == (round.number, role)]
    for project in reversed(ours):
        if project.remote_id is not None and is_on_server(db, client, project):
            return project
    name, description = TITLES[role], _DESCRIPTIONS[role]
    project = next((one for one in ours if one.remote_id is None), None) or stored.add_project(
        db, round.number, role, f"{name}, round {round.number} ({secrets.token_hex(4)})"
    )
    remote = client.find_project(project.title) or client.create_project(
        project.title, description, page.layout(rubric), page.guide(rubric)
    )
    return stored.update_project(db, project, remote_id=remote.id, remote_created=remote.created)


def _settled_tasks(client: Client, project: Project) -> list[RemoteTask]:
    """The project's tasks, once any pending upload has arrived or is overdue.

    The server goes on with an upload after its sender has given up or been killed.
    """
    is_told = False
    while True:
        tasks = client.tasks(project.remote_id or 0)
        left = (project.pending_until or 0) - time.time()
        if left <= 0 or any(task.token == project.pending_token for task in tasks):
            return tasks
        if not is_told:
            print(f"Waiting up to {left:.0f} s for an upload to arrive.", file=sys.stderr)
        is_told = True
        time.sleep(1)


def _overlaps(db: Database, project: Project, items: list[Item]) -> dict[str, int]:
    """By token, the labels that an item wants here, less those from a sheet or another project."""
    here = Counter(one.item for one in stored.pulled_labels(db, project) if one.choice != "skip")
    elsewhere = {item: max(item.answers - here[item.number], 0) for item in items}
    return {item.token: max(item.wanted - elsewhere[item], 1) for item in items}


def _batches(
    db: Database, rubric: Rubric, round: Round, items: list[Item]
) -> Iterator[list[dict[str, str]]]:
    """The items' tasks, in uploads of a limited size."""
    batch, size = [], 0
    for item in items:
        shown = texts.shown(db, item.output, round.text, item.is_swapped)
        batch.append(page.task_data(item.token, rubric, shown))
        size += sum(map(len, batch[-1].values()))
        if len(batch) == BATCH_TASKS or size >= BATCH_CHARACTERS or item is items[-1]:
            yield batch
            batch, size = [], 0


def _upload(
    db: Database, client: Client, project: Project, batch: list[dict[str, str]]
) -> list[int]:
    """Send a batch and return its tasks' ids. It is recorded as pending before it is sent."""

    def expect(seconds: float) -> Project:
        last, until = batch[-1]["item"], time.time() + seconds
        return stored.update_project(db, project, pending_token=last, pending_until=until)

    expecting = expect(SILENT_SECONDS)
    try:
        if task_ids := client.upload(project.remote_id or 0, batch):
            return task_ids
    except ServerError as error:
        expect(SILENT_SECONDS if error.may_be_working else BROKEN_SECONDS)
        raise
    # Label Studio Enterprise answers first, and imports afterwards.
    arrived = {task.token: task.id for task in _settled_tasks(client, expecting)}
    if any(data["item"] not in arrived for data in batch):
        raise ServerError(
            f"Label Studio at {client.url} took an upload, but has not imported it within "
            f"{SILENT_SECONDS} s. Look at its imports, and then push again."
        )
    return [arrived[data["item"]] for data in batch]


def _kept_and_surplus(
    db: Database, tasks: list[RemoteTask], needed: dict[str, int]
) -> tuple[dict[str, RemoteTask], list[RemoteTask]]:
    """One task for each needed token, and our other tasks on which nobody has worked."""
    ours = stored.items_by_token(db).index
    kept: dict[str, RemoteTask] = {}
    surplus = []
    for task in sorted(tasks, key=lambda task: not task.is_touched):
        if task.token in needed and task.token not in kept:
            kept[task.token] = task
        elif task.token in ours and not task.is_touched:
            surplus.append(task)
    return kept, surplus
