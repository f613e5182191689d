"""Bring the study's labels in line with its projects, and keep every earlier one as history."""

import json
from collections import Counter, defaultdict
from typing import Any, NamedTuple

from judgekit.io.label_studio import Annotation, annotations_of, last_words
from judgekit.labeling import storage as stored
from judgekit.labeling.client import Client
from judgekit.labeling.projects import CHOICES
from judgekit.labeling.pushing import is_on_server
from judgekit.labeling.storage import Project
from judgekit.labeling.stored_labels import (
    Pulled,
    add_pulled,
    answered_elsewhere,
    pulled_labels,
    withdraw,
)
from judgekit.store.database import Database, stamp, transaction


class PullResult(NamedTuple):
    """Labels and skips by what became of them. `withdrawn` were deleted on the server."""

    added: int
    changed: int
    unchanged: int
    withdrawn: int
    skips: int
    set_aside: dict[str, int]
    missing_projects: int


def pull(db: Database, client: Client) -> PullResult:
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


def _merge(
    db: Database, project: Project, tasks: list[Any], emails: dict[int, str], counts: Counter[str]
) -> Counter[str]:
    aside, before = Counter[str](), pulled_labels(db, project)
    by_item, overwritten = _usable(db, project, tasks, aside)
    failures = stored.rounds(db)[project.round - 1].failures
    # Someone who has left the server is no longer in its list of users.
    names = {str(user): email for user, email in emails.items()}
    earlier_names = {label.remote_annotation: label.annotator for label in before}
    for found in (one for annotations in by_item.values() for one in annotations):
        if found.id in earlier_names:
            names.setdefault(found.user, earlier_names[found.id])

    now = [
        _label(item, found, names.get(found.user, f"user {found.user}"), failures, aside)
        for item, annotations in by_item.items()
        for found in last_words(annotations, aside)
    ]
    # What an annotator did say stands, though a colleague or a deleted task has wiped it there.
    present = {task["id"] for task in tasks}
    wiped = [
        x for x in before if x.remote_task not in present or x.remote_annotation in overwritten
    ]
    answered = answered_elsewhere(db, project)
    answered.update(_voter(label) for label in wiped if label.choice != "skip")
    now = [one for one in now if one.choice != "skip" or _voter(one) not in answered]
    voters = set(map(_voter, now))
    spared = {label for label in wiped if _voter(label) not in voters}
    aside["deleted_tasks"] = sum(label.remote_task not in present for label in spared)
    gone, new = before.keys() - set(now) - spared, [one for one in now if one not in before]
    withdraw(db, (before[label] for label in gone))
    add_pulled(db, project, new)
    stored.set_uploads(db, project, (str(task["data"].get("item")) for task in tasks))
    stored.update_project(db, project, pulled=stamp()[1], set_aside=json.dumps(+aside))

    changed = len(set(map(_voter, gone)) & set(map(_voter, new)))
    counts.update(
        added=len(new) - changed,
        changed=changed,
        unchanged=len(now) - len(new),
        withdrawn=len(gone) - changed,
        skips=sum(label.choice == "skip" for label in now),
    )
    return aside


def _usable(
    db: Database, project: Project, tasks: list[Any], aside: Counter[str]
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
            elif not found.is_skip and found.values.get("label") not in CHOICES:
                aside["unknown_choices"] += 1
            else:
                aside["outdated"] += is_outdated  # Stored, but under the text that was shown.
                by_item[item].append(found)
    return by_item, overwritten


def _label(
    item: int, found: Annotation, name: str, failures: tuple[str, ...], aside: Counter[str]
) -> Pulled:
    choice = "skip" if found.is_skip else found.values["label"]
    failure = found.values.get("failure") if choice == "invalid" else None
    if failure and failure not in failures:
        aside["unknown_failures"] += 1
        failure = None
    note = found.values.get("note", "").encode(errors="replace").decode() or None
    return Pulled(item, found.task, found.id, name, choice, failure or None, note, found.seconds)


def _voter(label: Pulled) -> tuple[int, str]:
    return label.item, label.annotator
