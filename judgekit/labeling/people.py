"""What `Study.label_people` does."""

from typing import Any, NamedTuple

from judgekit.context import Context
from judgekit.errors import InputError
from judgekit.labeling import pulling, servers
from judgekit.labeling import storage as stored


class People(NamedTuple):
    accounts: list[dict[str, Any]]  # Each has email, role, labels and closed.
    password: str | None  # The new one, if one was reset.
    invite_link: str


def manage(
    study: Context,
    adjudicator: str | None,
    annotator: str | None,
    reset_password: str | None,
    close: str | None,
    merge: tuple[str, str] | None,
) -> People:
    with servers.reached(study, servers.ANY_PORT) as server:
        client, password = server.client, None
        if not client.has_roles():
            raise InputError(f"{servers.NO_ROLES} Manage its accounts there.")
        for role, email in (("adjudicator", adjudicator), ("annotator", annotator)):
            if email:
                client.ask_gate("role", email=email, role=role)
        if reset_password:
            password = client.ask_gate("password", email=reset_password)["password"]
        if close:
            client.ask_gate("close", email=close)
        if merge:
            with study.alone("label"), study.open(patient=True) as db:
                client.ask_gate("merge", email=merge[0], into=merge[1])
                if stored.projects(db):
                    pulling.pull(db, client)
        return People(client.ask_gate("people"), password, client.invite_link())
