"""Who is the owner, who adjudicates, which projects each may enter, and the owner's views."""

import json
import os
import re
import secrets
from pathlib import Path
from typing import Any

from django.apps import apps
from django.conf import settings
from django.contrib.auth import get_user_model
from django.db import transaction

from judgekit.labeling.server import TITLES, Answer, Body

Project = apps.get_model("projects", "Project")
Annotation, User = apps.get_model("tasks", "Annotation"), get_user_model()

_FILE = Path(settings.BASE_DATA_DIR) / "roles.json"
# A project's title tells its role, also for projects that were made without the gate.
_TITLE = re.compile(rf"({'|'.join(TITLES.values())}), round (\d+) \(")


class Refused(Exception):
    """A request is not allowed. The gate answers it with this message and status."""

    def __init__(self, message: str, status: int = 403) -> None:
        super().__init__(message)
        self.status = status


def is_owner(user: Any) -> bool:
    return user.email == os.environ["LABEL_STUDIO_USERNAME"]


def members(name: str) -> list[Any]:
    """Of `adjudicators`, users' ids. Of `self_review`, the titles of the projects that allow it."""
    return _stored().get(name, [])


def set_member(name: str, member: object, belongs: bool) -> None:
    kept = [one for one in members(name) if one != member]
    draft = _FILE.with_suffix(".part")
    draft.write_text(json.dumps(_stored() | {name: [*kept, member] if belongs else kept}))
    draft.replace(_FILE)


def _stored() -> dict[str, list[Any]]:
    return json.loads(_FILE.read_text()) if _FILE.exists() else {}


def kind_of(project: Any) -> tuple[str, int]:
    """Its name among `TITLES`, and its round. The name is empty if judgekit did not make it."""
    found = _TITLE.match(project.title or "")
    return (found[1], int(found[2])) if found else ("", 0)


def may_enter(user: Any, project: Any) -> bool:
    name, _ = kind_of(project)
    if name == TITLES["adjudicator"]:
        return is_owner(user) or user.id in members("adjudicators")
    return bool(name)


def entered(user: Any, project_id: int | None) -> Any:
    """The project, if this user may enter it. A closed and a missing one are refused alike."""
    project = Project.objects.filter(id=project_id).first()
    if project is None or not may_enter(user, project):
        raise Refused("This is not one of your queues.")
    return project


def open_projects(user: Any) -> list[Any]:
    """The projects of the latest round that this user may enter, the newest first."""
    projects = [one for one in Project.objects.order_by("-id") if may_enter(user, one)]
    latest = max((kind_of(one)[1] for one in projects), default=0)
    return [one for one in projects if kind_of(one)[1] == latest]


def listed(owner: Any, body: Body) -> Answer:
    adjudicators, rows = members("adjudicators"), []
    for user in User.objects.order_by("id"):
        role = "adjudicator" if user.id in adjudicators else "annotator"
        labels = Annotation.objects.filter(completed_by=user, was_cancelled=False).count()
        row = {"email": user.email, "role": "owner" if is_owner(user) else role}
        rows.append(row | {"labels": labels, "closed": not user.is_active})
    return 200, rows


def set_role(owner: Any, body: Body) -> Answer:
    set_member("adjudicators", _named(body["email"]).id, body["role"] == "adjudicator")
    return 200, {}


def reset_password(owner: Any, body: Body) -> Answer:
    """Give an account a new password. This ends its sessions, and opens it if it was closed."""
    user, password = _named(body["email"]), secrets.token_urlsafe(12)
    user.set_password(password)
    user.is_active = True
    user.save()
    return 200, {"password": password}


def close(owner: Any, body: Body) -> Answer:
    """Close an account. The invite link changes too, since that person knows it."""
    _close(_named(body["email"]))
    owner.active_organization.reset_token()
    return 200, {}


def merge(owner: Any, body: Body) -> Answer:
    """Move one account's labels to another, and close the first."""
    gone, kept = _named(body["email"]), _named(body["into"])
    if gone == kept:
        raise Refused("Name two different accounts.", 400)
    with transaction.atomic():
        Annotation.objects.filter(completed_by=gone).update(completed_by=kept)
        Annotation.objects.filter(updated_by=gone).update(updated_by=kept)
        _close(gone)
    return 200, {}


def allow_self_review(owner: Any, body: Body) -> Answer:
    set_member("self_review", body["title"], body["allowed"])
    return 200, {}


def _close(user: Any) -> None:
    user.is_active = False
    user.save()


def _named(email: str) -> Any:
    user = User.objects.filter(email__iexact=email.strip()).first()
    if user is None:
        raise Refused(f"Nobody has signed up as {email!r}. `judgekit label people` lists all.", 400)
    if is_owner(user):
        raise Refused("That is the owner's account, which judgekit itself uses.", 400)
    return user
