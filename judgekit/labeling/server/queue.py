"""Which item a person gets next, and who holds which. The gate runs one of these at a time."""

import time
from collections import defaultdict
from typing import Any, NamedTuple

from django.apps import apps
from django.conf import settings

from judgekit.labeling.server import accounts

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
    closed, left, free = seen | judged_elsewhere(user, project), [], []
    for task, wanted in project.tasks.order_by("id").values_list("id", "overlap"):
        if task not in closed and len(answered[task]) < wanted:
            left.append(task)
            if len(answered[task] | reading[task]) < wanted:
                free.append(task)
    return Queue(done, left, free)


def judged_elsewhere(user: Any, project: Any) -> set[int]:
    """The tasks whose text this person has labelled in another role, under another id."""
    if project.title in accounts.members("self_review"):
        return set()
    own = accounts.kind_of(project)[0]
    others = [
        one for one in accounts.Project.objects.all() if accounts.kind_of(one)[0] not in (own, "")
    ]
    given = Annotation.objects.filter(
        completed_by=user, was_cancelled=False, task__project__in=others
    )
    if not (texts := set(given.values_list("task__data__raw", flat=True))):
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
