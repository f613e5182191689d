"""Who is the owner, who adjudicates, which projects each may enter, and the owner's views."""

import json
import os
import re
import secrets
from pathlib import Path
from typing import Any, NamedTuple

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


def adjudicators() -> list[int]:
    """The ids of the users whom the owner has named."""
    return _stored().get("adjudicators", [])


def may_adjudicate(user: Any) -> bool:
    return is_owner(user) or user.id in adjudicators()


def allows_self_review() -> bool:
    return _stored().get("allows_self_review", False)


def _stored() -> dict[str, Any]:
    return json.loads(_FILE.read_text()) if _FILE.exists() else {}


def _store(**changes: object) -> None:
    draft = _FILE.with_suffix(".part")
    draft.write_text(json.dumps(_stored() | changes))
    draft.replace(_FILE)


class Kind(NamedTuple):
    """What a project is for. Its name is among `TITLES`, or empty if judgekit did not make it."""

    name: str
    round: int

    @property
    def is_adjudication(self) -> bool:
        return self.name == TITLES["adjudicator"]


def kind_of(project: Any) -> Kind:
    found = _TITLE.match(project.title or "")
    return Kind(found[1], int(found[2])) if found else Kind("", 0)


def our_projects() -> dict[Any, Kind]:
    """The projects that judgekit made, the oldest first."""
    kinds = {project: kind_of(project) for project in Project.objects.order_by("id")}
    return {project: kind for project, kind in kinds.items() if kind.name}


def open_projects(user: Any) -> list[Any]:
    """The projects of the latest round that this user may enter, in the order of their urgency.

    Adjudication comes first, since few people may do it.
    """
    kinds = our_projects()
    latest = max((kind.round for kind in kinds.values()), default=0)
    projects = [
        project
        for project, kind in kinds.items()
        if kind.round == latest and (may_adjudicate(user) or not kind.is_adjudication)
    ]
    return sorted(projects, key=lambda project: not kinds[project].is_adjudication)


def entered(user: Any, project_id: int) -> Any:
    """The project, if this user may enter it. A closed and a missing one are refused alike."""
    for project in open_projects(user):
        if project.id == project_id:
            return project
    rounds = {project.id: kind.round for project, kind in our_projects().items()}
    if project_id in rounds and rounds[project_id] < max(rounds.values()):
        raise Refused("This round is over. Labelling has begun again with a new question.", 410)
    raise Refused("This is not one of your queues.")


def listed(owner: Any, body: Body) -> Answer:
    named, rows = adjudicators(), []
    for user in User.objects.order_by("id"):
        role = "adjudicator" if user.id in named else "annotator"
        labels = Annotation.objects.filter(completed_by=user, was_cancelled=False).count()
        row = {"email": user.email, "role": "owner" if is_owner(user) else role}
        rows.append(row | {"labels": labels, "closed": not user.is_active})
    return 200, rows


def set_role(owner: Any, body: Body) -> Answer:
    user = _named(body["email"])
    others = [one for one in adjudicators() if one != user.id]
    _store(adjudicators=[*others, user.id] if body["role"] == "adjudicator" else others)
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
    _store(allows_self_review=body["allowed"])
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
