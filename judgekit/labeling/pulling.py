"""Bring the study's labels in line with its projects, and keep every earlier one as history."""

import json
from collections import Counter, defaultdict
from typing import Any, NamedTuple

from judgekit.context import Context
from judgekit.errors import InputError, warn
from judgekit.io.label_studio import Annotation, annotations_of, last_words
from judgekit.labeling import storage as stored
from judgekit.labeling.client import ANY_PORT, Client, RemoteProject, reached
from judgekit.labeling.page import choices_of
from judgekit.labeling.storage import Project, PulledLabel
from judgekit.ratings import BINARY, Scale
from judgekit.store.database import Database, stamp, transaction

_OTHER_SIDE = {"a": "b", "b": "a"}


class PullResult(NamedTuple):
    """What a pull did.

    Attributes:
        added, changed, unchanged: How many labels and skips are new, edited, and as before.
        withdrawn: How many were deleted on the server, and no longer count.
        skips: How many of the present ones are skips.
        set_aside: How many annotations could not be used as they are, by cause.
        missing_projects: How many of the study's projects are not on the server.
    """

    added: int
    changed: int
    unchanged: int
    withdrawn: int
    skips: int
    set_aside: dict[str, int]
    missing_projects: int


def pull(study: Context) -> PullResult:
    """Fetch the labels of all the study's projects."""
    with study.alone("label"), study.open(patient=True) as db:
        if not stored.projects(db):
            raise InputError("Nothing has been pushed. Run `judgekit label push` first.")
        with reached(study, ANY_PORT) as server:
            return pull_from(db, server.client)


def pull_from(db: Database, client: Client) -> PullResult:
    """As `pull`, for a caller that has opened the study and reached the server already."""
    counts, set_aside, emails = Counter[str](), Counter[str](), client.emails()
    for project in stored.projects(db):
        if project.remote_id is None:
            continue
        if not is_on_server(db, client, project):
            counts["missing_projects"] += 1
            continue
        tasks = client.export(project.remote_id)
        with transaction(db, write=True):
            set_aside += _merge(db, project, tasks, emails, counts)
    tallies: dict[str, Any] = {name: counts[name] for name in PullResult._fields}
    tallies["set_aside"] = dict(set_aside)
    return PullResult(**tallies)


def is_on_server(db: Database, client: Client, project: Project) -> bool:
    """Whether the server has this project. The answer is stored, and a new loss is warned of."""
    found = client.has(RemoteProject(project.remote_id or 0, project.remote_created or 0))
    if found == project.gone:
        stored.update_project(db, project, gone=not found)
    if not (found or project.gone):
        warn(
            [
                f"The project {project.title!r} is not on the server at {client.url}. The labels "
                "that were pulled from it are kept."
            ]
        )
    return found


def _merge(
    db: Database, project: Project, tasks: list[Any], emails: dict[int, str], counts: Counter[str]
) -> Counter[str]:
    """Store what has changed in one project, add it to `counts`, and return what was set aside."""
    aside, before = Counter[str](), stored.pulled_labels(db, project)
    round = stored.rounds(db)[project.round - 1]
    scale, swapped = Scale.named(round.scale), stored.swapped_items(db)
    by_item, overwritten = _usable(db, project, scale, tasks, aside)
    # Someone who has left the server is no longer in its list of users.
    names = {str(user): email for user, email in emails.items()}
    earlier_names = {label.remote_annotation: label.annotator for label in before}
    for found in (one for annotations in by_item.values() for one in annotations):
        if found.id in earlier_names:
            names.setdefault(found.user, earlier_names[found.id])

    now = [
        _label(item, found, names.get(found.user, f"user {found.user}"), round.failures, aside)
        for item, annotations in by_item.items()
        for found in last_words(annotations, aside)
    ]
    now = [
        one._replace(choice=_OTHER_SIDE.get(one.choice, one.choice)) if one.item in swapped else one
        for one in now
    ]
    # A pulled label is kept if a colleague has overwritten it, or its task has been deleted.
    present = {task["id"] for task in tasks}
    wiped = [
        x for x in before if x.remote_task not in present or x.remote_annotation in overwritten
    ]
    # Someone who meets an item again, and skips it, has not taken their label back.
    answered = stored.answered_elsewhere(db, project)
    answered.update(_item_and_annotator(label) for label in wiped if label.choice != "skip")
    now = [one for one in now if one.choice != "skip" or _item_and_annotator(one) not in answered]
    still_there = set(map(_item_and_annotator, now))
    spared = {label for label in wiped if _item_and_annotator(label) not in still_there}
    aside["deleted_tasks"] = sum(label.remote_task not in present for label in spared)
    gone, new = before.keys() - set(now) - spared, [one for one in now if one not in before]
    stored.withdraw(db, (before[label] for label in gone))
    stored.add_pulled(db, project, new, scale)
    stored.set_uploads(db, project, (str(task["data"].get("item")) for task in tasks))
    stored.update_project(db, project, pulled=stamp()[1], set_aside=json.dumps(+aside))

    changed = len(set(map(_item_and_annotator, gone)) & set(map(_item_and_annotator, new)))
    counts.update(
        added=len(new) - changed,
        changed=changed,
        unchanged=len(now) - len(new),
        withdrawn=len(gone) - changed,
        skips=sum(label.choice == "skip" for label in now),
    )
    return aside


def _usable(
    db: Database, project: Project, scale: Scale, tasks: list[Any], aside: Counter[str]
) -> tuple[dict[int, list[Annotation]], set[int]]:
    """Each item's annotations that can be read, and the ids of those that were overwritten."""
    ours = stored.items_of(db, project)
    by_item, overwritten = defaultdict(list), set()
    for task in tasks:
        item, is_outdated = ours.get(str(task["data"].get("item")), (None, False))
        aside["drafts"] += len(task.get("drafts") or ())
        for found in annotations_of(task):
            if item is None:
                aside["foreign"] += 1
            elif found.is_overwritten:
                aside["overwritten"] += 1
                overwritten.add(found.id)
            elif not found.is_skip and found.values.get("label") not in choices_of(scale):
                aside["unknown_choices"] += 1
            else:
                aside["outdated"] += is_outdated  # Stored, but under the text that was shown.
                by_item[item].append(found)
    return by_item, overwritten


def _label(
    item: int, found: Annotation, name: str, failures: tuple[str, ...], aside: Counter[str]
) -> PulledLabel:
    """An annotation as it is stored. A failure that the rubric does not know is left out."""
    choice = "skip" if found.is_skip else found.values["label"]
    failure = found.values.get("failure") if choice == BINARY.worst.name else None
    if failure and failure not in failures:
        aside["unknown_failures"] += 1
        failure = None
    note = found.values.get("note", "").encode(errors="replace").decode() or None
    return PulledLabel(
        item, found.task, found.id, name, choice, failure or None, note, found.seconds
    )


def _item_and_annotator(label: PulledLabel) -> tuple[int, str]:
    return label.item, label.annotator
