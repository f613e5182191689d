"""Which item a person gets next, and who holds which. The gate runs one of these at a time."""

import time
from collections import defaultdict
from typing import Any, NamedTuple
from xml.etree import ElementTree

from django.apps import apps
from django.conf import settings

from judgekit.labeling.server import TITLES, accounts

Task, Annotation = apps.get_model("tasks", "Task"), apps.get_model("tasks", "Annotation")

# By project and user: the task, and when the hold ends. Open pages renew theirs after a restart.
_holds: dict[tuple[int, int], tuple[int, float]] = {}


class Queue(NamedTuple):
    """One person's view of a project."""

    done: int
    left: list[int]  # The tasks that want a label which this person could give.
    free: list[int]  # Those of them that colleagues are not reading.

    @property
    def progress(self) -> dict[str, int]:
        return {"done": self.done, "left": len(self.left), "held": len(self.left) - len(self.free)}


def queue_of(user: Any, project: Any) -> Queue:
    answered, seen, done = defaultdict[int, set[int]](set), set(), 0
    given = Annotation.objects.filter(task__project=project)
    for task, author, is_skip in given.values_list("task", "completed_by", "was_cancelled"):
        if author == user.id:
            seen.add(task)
            done += not (is_skip or author in answered[task])
        if not is_skip:
            answered[task].add(author)
    reading = defaultdict(set)
    for (place, reader), (task, until) in _holds.items():
        if place == project.id and reader != user.id and until > time.monotonic():
            reading[task].add(reader)
    closed = seen | judged_elsewhere(user, project) | kept_for_adjudication(user, project)
    left, free = [], []
    for task, wanted in project.tasks.order_by("id").values_list("id", "overlap"):
        if task not in closed and len(answered[task]) < wanted:
            left.append(task)
            if len(answered[task] | reading[task]) < wanted:
                free.append(task)
    return Queue(done, left, free)


def judged_elsewhere(user: Any, project: Any) -> set[int]:
    """The tasks whose text this person has labelled in another role, under another id.

    A new round asks another question, so everyone may label in it. An earlier round's label bars
    a person only from reviewing it, which can happen until the new round has labelled that text.
    """
    if accounts.allows_self_review():
        return set()
    own = accounts.kind_of(project)
    rounds = {
        other.id: kind.round
        for other, kind in accounts.our_projects().items()
        if kind.name != own.name and (kind.round == own.round or own.name != TITLES["annotator"])
    }
    given = Annotation.objects.filter(was_cancelled=False, task__project__in=rounds)
    present = given.filter(task__project__in=[x for x in rounds if rounds[x] == own.round])
    texts = _texts(present.filter(completed_by=user))
    if earlier := _texts(given.filter(completed_by=user)) - texts:
        texts |= earlier - _texts(present)
    return _tasks_with(project, texts)


def kept_for_adjudication(user: Any, project: Any) -> set[int]:
    """An adjudicator's disputed tasks in another queue. A label there would bar their decision."""
    own = accounts.kind_of(project)
    if own.is_adjudication or not accounts.may_adjudicate(user):
        return set()
    choices = defaultdict(set)
    given = Annotation.objects.filter(task__project=project, was_cancelled=False)
    for task, result in given.values_list("task", "result"):
        for part in result or ():
            if part.get("from_name") == "label":
                choices[task].update(part["value"].get("choices", ()))
    levels = [one["value"] for one in offered(project, "label") if one["value"] != "cannot_tell"]
    disputed = {task for task, chosen in choices.items() if _are_far_apart(chosen, levels)}
    adjudication = [
        other
        for other, kind in accounts.our_projects().items()
        if kind.is_adjudication and kind.round == own.round
    ]
    queued = Task.objects.filter(project__in=adjudication).values_list("data__raw", flat=True)
    return disputed | _tasks_with(project, set(queued))


def offered(project: Any, field: str) -> list[dict[str, str]]:
    """The `value`, `html` and any `hotkey` of each choice for a field of the project's layout."""
    layout = ElementTree.fromstring(project.label_config)
    return [one.attrib for one in layout.findall(f".//Choices[@name='{field}']/Choice")]


def _are_far_apart(chosen: set[str], levels: list[str]) -> bool:
    """Whether they span over a quarter of the scale, as `storage.FAR_APART` has it."""
    places = [at for at, level in enumerate(levels) if level in chosen]
    return bool(places) and 4 * (places[-1] - places[0]) > len(levels) - 1


def _texts(annotations: Any) -> set[str]:
    return set(annotations.values_list("task__data__raw", flat=True))


def _tasks_with(project: Any, texts: set[str]) -> set[int]:
    if not texts:
        return set()
    return {task for task, text in project.tasks.values_list("id", "data__raw") if text in texts}


def next_task(user: Any, project: Any, queue: Queue) -> int | None:
    """Hold and return the task that this person was reading, or else the first free one."""
    before, _ = _holds.pop((project.id, user.id), (None, 0))
    task = before if before in queue.free else next(iter(queue.free), None)
    if task is not None:
        hold(user, project, task)
    return task


def hold(user: Any, project: Any, task: int) -> None:
    _holds[project.id, user.id] = task, time.monotonic() + settings.TASK_LOCK_TTL


def release(user: Any, project: Any, task: int) -> None:
    if _holds.get((project.id, user.id), (None, 0))[0] == task:
        del _holds[project.id, user.id]


def has_room(task: Any) -> bool:
    """Whether this task wants another person's label."""
    authors = task.annotations.filter(was_cancelled=False).values_list("completed_by", flat=True)
    return len(set(authors)) < task.overlap
