"""What the owner can do with accounts."""

import secrets
from typing import Any

from django.contrib.auth import get_user_model
from django.db import transaction

from judgekit.labeling.server import roles
from judgekit.labeling.server.queue import Annotation
from judgekit.labeling.server.roles import Refused
from judgekit.labeling.server.routes import Answer, Body

User = get_user_model()


def listed(owner: Any, body: Body) -> Answer:
    adjudicators, rows = roles.members("adjudicators"), []
    for user in User.objects.order_by("id"):
        role = "adjudicator" if user.id in adjudicators else "annotator"
        labels = Annotation.objects.filter(completed_by=user, was_cancelled=False).count()
        row = {"email": user.email, "role": "owner" if roles.is_owner(user) else role}
        rows.append(row | {"labels": labels, "closed": not user.is_active})
    return 200, rows


def set_role(owner: Any, body: Body) -> Answer:
    roles.set_member("adjudicators", _named(body["email"]).id, body["role"] == "adjudicator")
    return 200, {}


def reset_password(owner: Any, body: Body) -> Answer:
    """This also ends the account's sessions, and opens a closed one."""
    user, password = _named(body["email"]), secrets.token_urlsafe(12)
    user.set_password(password)
    user.is_active = True
    user.save()
    return 200, {"password": password}


def close(owner: Any, body: Body) -> Answer:
    """They know the invite link, so it changes."""
    _close(_named(body["email"]))
    owner.active_organization.reset_token()
    return 200, {}


def merge(owner: Any, body: Body) -> Answer:
    gone, kept = _named(body["email"]), _named(body["into"])
    if gone == kept:
        raise Refused("Name two different accounts.", 400)
    with transaction.atomic():
        Annotation.objects.filter(completed_by=gone).update(completed_by=kept)
        Annotation.objects.filter(updated_by=gone).update(updated_by=kept)
        _close(gone)
    return 200, {}


def allow_self_review(owner: Any, body: Body) -> Answer:
    roles.set_member("self_review", body["title"], body["allowed"])
    return 200, {}


def _close(user: Any) -> None:
    user.is_active = False
    user.save()


def _named(email: str) -> Any:
    user = User.objects.filter(email__iexact=email.strip()).first()
    if user is None:
        raise Refused(f"Nobody has signed up as {email!r}. `judgekit label people` lists all.", 400)
    if roles.is_owner(user):
        raise Refused("That is the owner's account, which judgekit itself uses.", 400)
    return user
