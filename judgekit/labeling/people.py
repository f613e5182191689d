"""List and change the accounts on the embedded server."""

from typing import Any, NamedTuple

from judgekit.context import Context
from judgekit.errors import InputError
from judgekit.labeling import embedded
from judgekit.labeling import storage as stored
from judgekit.labeling.client import ANY_PORT, NO_ROLES, reached
from judgekit.labeling.pulling import pull_from


class People(NamedTuple):
    """The server's accounts, after any change."""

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
    """Make these changes and list the accounts. `Study.label_people` explains the arguments."""
    with reached(study, ANY_PORT) as server:
        client, password = server.client, None
        if not server.has_roles:
            raise InputError(f"{NO_ROLES} Manage its accounts there.")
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
                    pull_from(db, client)
        accounts = client.ask_gate("people")
        embedded.remember_accounts(study.folder / embedded.FOLDER, accounts)
        return People(accounts, password, client.invite_link())
