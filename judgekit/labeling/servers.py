"""Reach the study's Label Studio: the team's own, or the embedded one."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from judgekit.context import Context
from judgekit.errors import InputError, require_extra, warn
from judgekit.labeling import embedded
from judgekit.labeling.client import Client

ANY_PORT = 0  # For a server that lasts only as long as one command.
NO_ROLES = (
    "On your own Label Studio judgekit enforces no roles: annotators may be able to read and edit "
    "each other's labels, enter adjudication, and judge their own items again, and an item that is "
    "left open stays locked for as long as that server says."
)


@dataclass(frozen=True)
class Server:
    url: str
    invite_link: str
    client: Client = field(repr=False)
    process: subprocess.Popen | None = field(repr=False)  # None unless this block started it.

    def wait(self) -> None:
        """Block until Ctrl+C, if the server would stop with this block."""
        if self.process:
            self.process.wait()
            raise InputError(
                f"Label Studio has stopped. See {embedded.FOLDER}/{embedded.LOG} in the study. "
                "Submitted labels are kept, and it is safe to start it again."
            )


def is_reachable(folder: Path) -> bool:
    """Whether annotators could work now. This starts nothing."""
    study = Context(folder)
    if not (study.config.labeling.url or embedded.find(study.folder / embedded.FOLDER)):
        return False
    try:
        with reached(study):
            return True
    except InputError:
        return False


@contextmanager
def reached(study: Context, port: int | None = None) -> Iterator[Server]:
    """The embedded server is started for the length of the block, unless it already runs."""
    require_extra("label", "Label Studio")
    config, data = study.config.labeling, study.folder / embedded.FOLDER
    with ExitStack() as stack:
        if config.url:
            url, token, process = config.url, _team_token(config.api_key_env), None
        else:
            url, token, process = embedded.find(data) or stack.enter_context(
                embedded.started(data, config.port if port is None else port, config.public_url)
            )
            stack.callback(embedded.drop_exports, data)
        if port and not process:
            warn([f"--port has no effect: Label Studio is already running at {url}."])
        client = Client(url, token, config.timeout, config.public_url)
        stack.enter_context(closing(client)).check()
        yield Server(url, client.invite_link(), client, process)


def _team_token(variable: str) -> str:
    token = os.environ.get(variable, "").strip()
    if not (token and token.isascii() and token.isprintable()):
        raise InputError(
            f"Set {variable} to your Label Studio token, which is on its Account & Settings page."
        )
    return token
