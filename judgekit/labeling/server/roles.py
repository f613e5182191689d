"""Who is the owner, who adjudicates, and which projects each may enter."""

import json
import os
import re
from pathlib import Path
from typing import Any

from django.apps import apps
from django.conf import settings

from judgekit.labeling.projects import TITLES

Project = apps.get_model("projects", "Project")

_FILE = Path(settings.BASE_DATA_DIR) / "roles.json"
# The title tells the role, so that projects from before there were roles have one too.
_TITLE = re.compile(rf"({'|'.join(TITLES.values())}), round (\d+) \(")


class Refused(Exception):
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
    """One answer for a closed project and a missing one, so that neither can be told."""
    project = Project.objects.filter(id=project_id).first()
    if project is None or not may_enter(user, project):
        raise Refused("This is not one of your queues.")
    return project


def open_projects(user: Any) -> list[Any]:
    """Those of the latest round, the newest first."""
    projects = [one for one in Project.objects.order_by("-id") if may_enter(user, one)]
    latest = max((kind_of(one)[1] for one in projects), default=0)
    return [one for one in projects if kind_of(one)[1] == latest]
