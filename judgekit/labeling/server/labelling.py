"""All that an annotator can ask. Where Label Studio has a route for it, that one is used."""

import re
from typing import Any
from xml.etree import ElementTree

from django.conf import settings
from django.core.signing import Signer

from judgekit.labeling.server import Answer, Body, accounts, queue
from judgekit.labeling.server.accounts import Refused
from judgekit.labeling.server.queue import Annotation, Task

# This part of the guide is about Label Studio's own editor.
_HOW_TO_WORK = re.compile(r"<h3>How to work</h3>\s*<ul>.*?</ul>", re.S)
_IS_GONE = "This item was taken out of the queue."


def my_queues(user: Any, body: Body) -> Answer:
    found = [
        {"id": one.id, "name": accounts.kind_of(one).name} | queue.queue_of(user, one).progress
        for one in accounts.open_projects(user)
    ]
    return 200, {"email": user.email, "queues": [x for x in found if x["done"] or x["left"]]}


def my_project(user: Any, body: Body, project_id: int) -> Answer:
    project = accounts.entered(user, project_id)
    own = Annotation.objects.filter(task__project=project, completed_by=user).order_by("id")
    return 200, _asked(project) | {
        "title": project.title,
        "history": list(own.values_list("id", flat=True)),
        "hold_seconds": settings.TASK_LOCK_TTL,
        "progress": queue.queue_of(user, project).progress,
    }


def next_item(user: Any, body: Body, project_id: int) -> Answer:
    project = accounts.entered(user, project_id)
    mine = queue.queue_of(user, project)
    if (task := queue.next_task(user, project, mine)) is None:
        detail = "Colleagues are reading the rest." if mine.left else "Nothing is left for you."
        return 404, {"detail": detail, "progress": mine.progress}
    shown = {"id": task, "data": Task.objects.get(id=task).data, "annotations": []}
    return 200, shown | {"ticket": _ticket(user, shown["data"]), "progress": mine.progress}


def keep_item(user: Any, body: Body, task_id: int) -> Answer:
    """Renew this person's hold on the item that they have open."""
    _, project = _task(user, task_id)
    mine = queue.queue_of(user, project)
    if task_id in mine.free:
        queue.hold(user, project, task_id)
    return 200, {"progress": mine.progress}


def submit(user: Any, body: Body, task_id: int) -> Answer:
    """Store a label. One that is sent twice, as after a lost answer, is stored once."""
    task, project = _task(user, task_id)
    # Whoever was given the item may finish it, though their hold ran out during an outage.
    was_given = body.get("ticket") == _ticket(user, task.data)
    if "ticket" in body and not was_given:  # The server has reused a deleted task's id.
        raise Refused(_IS_GONE, 409)
    values = _checked(project, body)
    if earlier := task.annotations.filter(completed_by=user).order_by("id").last():
        if values["was_cancelled"]:
            return 201, _shown(earlier)
        return _would_overwrite(earlier, values) or (201, _changed(user, earlier, values))
    if not was_given and task_id not in queue.queue_of(user, project).free:
        raise Refused("This item is not in your queue.", 409)
    _check_not_barred(user, task)
    made = Annotation.objects.create(task=task, project=project, completed_by=user, **values)
    queue.release(user, project, task_id)
    return 201, _shown(made)


def my_label(user: Any, body: Body, annotation_id: int) -> Answer:
    found = _own(user, annotation_id)
    return 200, _shown(found) | {"data": found.task.data}


def change(user: Any, body: Body, annotation_id: int) -> Answer:
    """Correct or withdraw a label. The request's `version` is that which the person has seen."""
    found = _own(user, annotation_id)
    project = found.task.project
    values = _checked(project, {"lead_time": found.lead_time} | body)
    is_stale = body.get("version") != _shown(found)["version"]
    if is_stale and (refusal := _would_overwrite(found, values)):
        return refusal
    shown = _changed(user, found, values)
    return 200, shown | {"progress": queue.queue_of(user, project).progress}


def _would_overwrite(unseen: Any, values: dict[str, Any]) -> Answer | None:
    """The refusal to replace a label or note unasked. It shows them, so that the page can ask."""
    if not unseen.result or unseen.result == values["result"]:
        return None
    return 409, {"detail": "You have saved another answer to this item.", "stored": _shown(unseen)}


def _changed(user: Any, annotation: Any, values: dict[str, Any]) -> dict[str, Any]:
    if annotation.was_cancelled and not values["was_cancelled"]:
        if not queue.has_room(annotation.task):
            raise Refused(
                "A colleague has labelled this item since you skipped it, so it needs no more.", 409
            )
        _check_not_barred(user, annotation.task)
    for name, value in values.items():
        setattr(annotation, name, value)
    annotation.save()
    return _shown(annotation)


def _check_not_barred(user: Any, task: Any) -> None:
    if task.id in queue.judged_elsewhere(user, task.project):
        raise Refused("You have labelled this item in another queue.", 409)
    if task.id in queue.kept_for_adjudication(user, task.project):
        raise Refused("This item is kept for adjudication, where you will decide it.", 409)


def _checked(project: Any, body: Body) -> dict[str, Any]:
    """The fields of an annotation, rebuilt from the parts of the request that are allowed."""
    seconds = body.get("lead_time")
    seconds = seconds if isinstance(seconds, int | float) and 0 <= seconds < 1e9 else None
    is_skip = bool(body.get("was_cancelled"))
    try:
        given = {part["from_name"]: part["value"] for part in body.get("result") or ()}
        label, failure = (given.get(x, {}).get("choices", [""])[0] for x in ("label", "failure"))
        note = "\n".join(given.get("note", {}).get("text", ()))
    except (AttributeError, IndexError, KeyError, TypeError):
        raise Refused("This is no label as the page sends it.", 400) from None
    asked = _asked(project)
    if not is_skip and label not in [one["value"] for one in asked["labels"]]:
        raise Refused(asked["missing_label"], 400)
    if failure and failure not in [one["value"] for one in asked["failures"]]:
        raise Refused("That is not one of the kinds of failure.", 400)
    result = [] if is_skip else [_part("label", "choices", label)]
    if result and failure and label == "invalid":
        result.append(_part("failure", "choices", failure))
    if note.strip():
        result.append(_part("note", "text", note.encode(errors="replace").decode()))
    return {"result": result, "was_cancelled": is_skip, "lead_time": seconds}


def _part(name: str, key: str, value: str) -> dict[str, Any]:
    kind = "textarea" if key == "text" else key
    return {
        "id": name,
        "from_name": name,
        "to_name": "output",
        "type": kind,
        "value": {key: [value]},
    }


def _task(user: Any, task_id: int) -> tuple[Any, Any]:
    if (task := Task.objects.filter(id=task_id).first()) is None:
        raise Refused(_IS_GONE, 409)
    return task, accounts.entered(user, task.project_id)


def _own(user: Any, annotation_id: int) -> Any:
    found = Annotation.objects.filter(id=annotation_id, completed_by=user).first()
    if found is None:
        raise Refused("This is not one of your labels.")
    accounts.entered(user, found.task.project_id)
    return found


def _shown(annotation: Any) -> dict[str, Any]:
    names = ("id", "result", "was_cancelled", "lead_time")
    shown = {name: getattr(annotation, name) for name in names}
    return shown | {"task": annotation.task_id, "version": annotation.updated_at.isoformat()}


def _ticket(user: Any, data: dict[str, str]) -> str:
    """A signature which proves that this person was given this item."""
    return Signer(salt="judgekit").signature(f"{user.id} {data.get('item')}")


def _asked(project: Any) -> dict[str, Any]:
    """The question, criterion and guide as HTML, and all the choices, from the layout."""
    layout = ElementTree.fromstring(project.label_config)
    texts = {one.get("name"): one.get("value", "") for one in layout.iter("HyperText")}
    return {
        "question": texts["ask"],
        "criterion": texts["criterion"],
        "guide": _HOW_TO_WORK.sub("", texts["guide"].replace("&#10;", "\n")),
        "labels": queue.offered(project, "label"),
        "missing_label": next(layout.iter("Choices")).get("requiredMessage"),
        "failures": queue.offered(project, "failure"),
    }
