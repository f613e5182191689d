"""Reach the study's Label Studio, the team's own or the embedded one, and talk to it by its SDK."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from json import JSONDecodeError
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from judgekit.context import Context
from judgekit.errors import InputError, quoted, require_extra, warn
from judgekit.labeling import embedded

ANY_PORT = 0  # For a server that lasts only as long as one command.
NO_ROLES = (
    "On your own Label Studio judgekit enforces no roles: annotators may be able to read and edit "
    "each other's labels, enter adjudication, and judge their own items again, and an item that is "
    "left open stays locked for as long as that server says."
)

# The SDK would send a write again when its answer is lost, and so duplicate it.
_ONCE: Any = {"max_retries": 0}
_PAGE_SIZE = 1000


class ServerError(InputError):
    """A request failed. `may_be_working` tells that the server may yet finish it."""

    def __init__(self, message: str, status: int | None = None, may_be_working: bool = False):
        super().__init__(message)
        self.status, self.may_be_working = status, may_be_working


class RemoteProject(NamedTuple):
    """A project on a server. Its time of creation tells it from another server's of that id."""

    id: int
    created: float


class RemoteTask(NamedTuple):
    """An item on a server. Its `overlap` is how many people should label it."""

    id: int
    token: str
    overlap: int
    is_touched: bool  # Somebody has labelled or skipped it.


class Client:
    """The requests that judgekit makes. `token` is a legacy token or a personal access token."""

    def __init__(self, url: str, token: str, timeout: float, public_url: str | None = None) -> None:
        import httpx
        from label_studio_sdk import LabelStudio

        self.url, self.public_url = url, public_url or url
        self._token, self._timeout = token, timeout
        is_local = urlsplit(url).hostname in ("127.0.0.1", "localhost", "::1")
        self._http = httpx.Client(timeout=timeout, follow_redirects=True, trust_env=not is_local)
        with self._asking("the token"):
            self.sdk = LabelStudio(
                base_url=url, api_key=token, timeout=timeout, httpx_client=self._http
            )

    def close(self) -> None:
        self._http.close()

    def check(self) -> None:
        """Sign in. After this, a 404 means that something is gone, and not a wrong address."""
        with self._asking("signing in"):
            self.sdk.users.whoami(request_options=_ONCE)

    def invite_link(self) -> str:
        with self._asking("the invite link"):
            token = self.sdk.organizations.invites.get_invite_link().token
        return f"{self.public_url}/user/signup/?token={token}"

    def accounts(self) -> list[dict[str, Any]] | None:
        """The rows of `label people`. Only a server that judgekit runs has roles, and these."""
        with self._asking("its accounts"):
            answer = self._to_gate("people", {})
        is_ours = answer.status_code == 200 and "json" in answer.headers.get("content-type", "")
        return answer.json() if is_ours else None

    def ask_gate(self, route: str, **body: object) -> Any:
        """Call one of the owner's routes in `server.gate`, and return its JSON."""
        with self._asking("its accounts"):
            answer = self._to_gate(route, body)
            if answer.status_code != 200:
                raise ServerError(answer.json()["detail"], answer.status_code)
            return answer.json()

    def _to_gate(self, route: str, body: dict[str, object]) -> Any:
        return self._http.request(
            "POST" if body else "GET",
            f"{self.url}/api/judgekit/{route}/",
            json=body or None,
            headers={"Authorization": f"Token {self._token}"},
        )

    def project_link(self, project: int) -> str:
        return f"{self.public_url}/projects/{project}/data"

    def emails(self) -> dict[int, str]:
        with self._asking("the list of users"):
            return {user.id: user.email for user in self.sdk.users.list() if user.id and user.email}

    def has(self, project: RemoteProject) -> bool:
        try:
            with self._asking("a project"):
                return _remote(self.sdk.projects.get(project.id)) == project
        except ServerError as error:
            if error.status == 404:
                return False
            raise

    def find_project(self, title: str) -> RemoteProject | None:
        with self._asking("the list of projects"):
            listed: Any = self.sdk.projects.list(title=title)
            return min((_remote(found) for found in listed if found.title == title), default=None)

    def create_project(
        self, title: str, description: str, layout: str, guide: str
    ) -> RemoteProject:
        with self._asking("a new project"):
            created = self.sdk.projects.create(
                title=title,
                description=description,
                label_config=layout,
                expert_instruction=guide,
                # With more, the server would pick the overlap itself and leave our order.
                maximum_annotations=1,
                sampling="Sequential sampling",
                skip_queue="REQUEUE_FOR_OTHERS",
                show_skip_button=True,
                enable_empty_annotation=False,
                show_collab_predictions=False,
                request_options=_ONCE,
            )
            return _remote(created)

    def tasks(self, project: int) -> list[RemoteTask]:
        wanted = "id,data,overlap,total_annotations,cancelled_annotations"
        with self._asking("the list of tasks"):
            listed: Any = self.sdk.tasks.list(
                project=project,
                fields="task_only",
                include=wanted,
                page_size=_PAGE_SIZE,
                resolve_uri=False,
            )
            return sorted(
                RemoteTask(
                    task.id,
                    str(task.data.get("item")),
                    task.overlap,
                    bool(task.total_annotations or task.cancelled_annotations),
                )
                for task in listed
            )

    def upload(self, project: int, batch: list[dict[str, str]]) -> list[int]:
        """Add tasks. Return their ids in order, or none if the server imports them later."""
        tasks: Any = [{"data": data} for data in batch]
        with self._asking("an upload"):
            answer = self.sdk.projects.import_tasks(
                project, request=tasks, return_task_ids=True, request_options=_ONCE
            )
        return getattr(answer, "task_ids", None) or []

    def set_overlap(self, task: int, overlap: int) -> None:
        # The server would not reopen a task that was labelled a moment before.
        reopened: dict[str, Any] = {"is_labeled": False} if overlap > 1 else {}
        with self._asking("a task's overlap"):
            self.sdk.tasks.update(str(task), overlap=overlap, **reopened)

    def delete_task(self, task: int) -> None:
        with self._asking("removing a task"):
            self.sdk.tasks.delete(str(task), request_options=_ONCE)

    def export(self, project: int) -> Any:
        """Only the JSON export has skips, drafts, and tasks without an annotation."""
        with self._asking("an export"):
            return self.sdk.projects.exports.as_json(project, timeout=int(self._timeout))

    @contextmanager
    def _asking(self, subject: str) -> Iterator[None]:
        """Turn any failure into a `ServerError` that names `subject` and hides the token."""
        import httpx
        from label_studio_sdk.core.api_error import ApiError

        where = f"Label Studio at {self.url}"
        again = "Nothing is lost, and the command is safe to repeat."
        try:
            yield
        except httpx.TimeoutException:
            raise ServerError(
                f"{where} took over {self._timeout:g} s for {subject}. {again} `timeout` under "
                "[labeling] allows more time.",
                may_be_working=True,
            ) from None
        except httpx.HTTPError as error:
            cause = self._without_token(error)
            raise ServerError(f"{where} did not answer ({cause}). {again}") from None
        except JSONDecodeError:
            raise ServerError(f"{self.url} does not answer as Label Studio does.") from None
        except ApiError as error:
            status = error.status_code or 0
            said = error.body.get("detail", error.body) if type(error.body) is dict else error.body
            advice = (
                "Copy a token from its Account & Settings page. A legacy token works only where "
                "the organization allows those."
                if status == 401
                else again
            )
            raise ServerError(
                f"{where} answered {status} to {subject}: {self._without_token(said)}. {advice}",
                status,
                may_be_working=status in (502, 504),
            ) from None

    def _without_token(self, said: object) -> str:
        return quoted(str(said).replace(self._token, "(the token)"), 200)


def _remote(project: Any) -> RemoteProject:
    return RemoteProject(project.id, project.created_at.timestamp())


@dataclass(frozen=True)
class Server:
    """A Label Studio that is up, with the link by which annotators sign up."""

    url: str
    invite_link: str
    client: Client = field(repr=False)
    process: subprocess.Popen | None = field(repr=False)  # None unless this block started it.
    has_roles: bool = field(repr=False)

    def wait(self) -> None:
        """Wait for Ctrl+C if `reached` started this server, and otherwise return at once."""
        if self.process:
            self.process.wait()
            raise InputError(
                f"Label Studio has stopped. See {embedded.FOLDER}/{embedded.LOG} in the study. "
                "Submitted labels are kept, and it is safe to start it again."
            )


def is_reachable(folder: Path) -> bool:
    """Whether annotators could work now. This starts nothing."""
    study = Context(folder)
    if not study.config.labeling.url:
        found = embedded.find(study.folder / embedded.FOLDER)
        return found is not None and found.is_lasting
    try:
        with reached(study):
            return True
    except InputError:
        return False


@contextmanager
def reached(study: Context, port: int | None = None, is_lasting: bool = False) -> Iterator[Server]:
    """The study's server. The embedded one is started for the block, unless it already runs.

    `is_lasting` tells that annotators are to use it. The server learns of `self_review`, and the
    study of the server's accounts, so that both agree on who may do which work.
    """
    require_extra("label", "Label Studio")
    config, data = study.config.labeling, study.folder / embedded.FOLDER
    with ExitStack() as stack:
        if config.url:
            url, token, process = config.url, _team_token(config.api_key_env), None
        else:
            port_wanted = config.port if port is None else port
            running = embedded.running(data, port_wanted, config.public_url, is_lasting)
            url, token, _, process = stack.enter_context(running)
            stack.callback(embedded.drop_exports, data)
        if port and not process:
            warn([f"--port has no effect: Label Studio is already running at {url}."])
        client = Client(url, token, config.timeout, config.public_url)
        stack.enter_context(closing(client)).check()
        accounts = client.accounts()
        embedded.remember_accounts(data, accounts)
        if accounts is not None:
            client.ask_gate("self-review", allowed=config.self_review)
        yield Server(url, client.invite_link(), client, process, accounts is not None)


def _team_token(variable: str) -> str:
    token = os.environ.get(variable, "").strip()
    if not (token and token.isascii() and token.isprintable()):
        raise InputError(
            f"Set {variable} to your Label Studio token, which is on its Account & Settings page."
        )
    return token
