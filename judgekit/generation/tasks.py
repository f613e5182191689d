"""A study's tasks: their prompts, and their questions posed once for each seed."""

import re
import tomllib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from string import Template
from typing import NamedTuple

from judgekit.assets import asset
from judgekit.config.generation import TaskConfig
from judgekit.errors import InputError, listed, quoted, warn
from judgekit.files.opening import UserFile
from judgekit.generation import storage as stored
from judgekit.generation.jobs import InstanceKey, Prompt
from judgekit.generation.storage import OutputRow
from judgekit.grading import grader_for
from judgekit.hashing import digest
from judgekit.io.importing.grading import check_grader
from judgekit.io.tasks import Question, format_named, hub_files, read_questions
from judgekit.store.database import Database

# A name without a version always means the same file, so that an upgrade regenerates nothing.
_SHORT_NAMES = {name: f"{name}.v1" for name in ("plain", "math", "choice", "medcalc", "rag")}
_EATEN_BACKSLASH = re.compile(r"[\b\f]|\t(?:imes|ext|heta)\b|\right\b")
DOWNLOADS = "downloads"
_BETWEEN_PASSAGES = "\n\n"  # Numbers would tempt small models to copy the list.


class TaskPrompt(NamedTuple):
    """The words around a task's questions. `user` has $question, and may have $passages."""

    user: str
    system: str | None = None

    @property
    def shows_passages(self) -> bool:
        return "passages" in Template(self.user).get_identifiers()

    def filled(self, question: str, passages: str) -> str:
        """Fill in the template in one pass, so that a `$` in a question stays as it is."""
        return Template(self.user).safe_substitute(question=question, passages=passages).strip()


def load_prompt(name: str, folder: Path) -> TaskPrompt:
    """Read one of judgekit's prompts by name, or a file relative to the study's folder."""
    ours = {path.stem: path for path in asset("prompts/tasks").glob("*.toml")}
    path = ours.get(_SHORT_NAMES.get(name, name), folder / Path(name).expanduser())
    try:
        keys = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(
            f"Cannot read the prompt {path}: {error.strerror}. "
            f"judgekit's own are {listed(_SHORT_NAMES)}."
        ) from None
    except (UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
        raise InputError(f"{path} is not valid TOML in UTF-8: {error}.") from None
    is_text = all(isinstance(value, str) for value in keys.values())
    if not (is_text and keys.keys() - {"system"} == {"user"}):
        raise InputError(f"{path} needs the text `user`, may have `system`, and nothing else.")
    if "question" not in Template(keys["user"]).get_identifiers():
        raise InputError(f"{path}: `user` must have $question where the question goes.")
    warn(
        f"{path}: `{key}` {doubt}"
        for key, text in keys.items()
        for doubt in _likely_mistakes(key, text)
    )
    return TaskPrompt(**keys)


def _likely_mistakes(key: str, text: str) -> Iterator[str]:
    if _EATEN_BACKSLASH.search(text):
        yield "has a control character, as \\boxed gives between double quotes. Use single quotes."
    unfilled = "context|question|passages" if key == "system" else "context"
    if found := re.search(rf"\$\{{?({unfilled})\b", text):
        yield f"has ${found[1]}, which is sent as it is. Only `user` takes $question and $passages."


class NotDownloadedError(InputError):
    """A task is on the hub, and the caller did not allow a download."""


@dataclass(frozen=True, eq=False)
class Task:
    """One of [[tasks]], with its files read."""

    name: str
    questions: list[Question]
    grader: str
    prompt: TaskPrompt
    passages: int | None


@dataclass(frozen=True, eq=False)
class Instance:
    """One question under one seed, on which all methods share a trace and a prefill."""

    task: Task
    question: Question
    seed: int

    def __str__(self) -> str:
        return f"question {quoted(self.question.id)} of {quoted(self.task.name)}, seed {self.seed}"

    @property
    def key(self) -> InstanceKey:
        return self.task.name, self.question.id, str(self.seed)

    @property
    def context(self) -> str:
        return _BETWEEN_PASSAGES.join(self.question.passages)

    @property
    def prompt(self) -> Prompt:
        seed = int(digest([self.question.id, self.question.text, self.seed])[:15], 16)
        user = self.task.prompt.filled(self.question.text, self.context)
        return Prompt(user, seed, self.task.prompt.system)

    @cached_property
    def input_hash(self) -> str:
        """The hash of all that the model is given."""
        return digest([self.prompt, self.context])

    @property
    def question_hash(self) -> str:
        return digest(self.question.text)


def load_task(config: TaskConfig, protocol: str, folder: Path, may_download: bool) -> Task:
    """Read a task's prompt and questions, and check that they suit the protocol and the grader."""
    format = format_named(config.format)
    is_rag = protocol == "rag"
    # A year in a sentence is found by containment, which is also the protocol's own measure.
    grader = config.grader or ("contains" if is_rag and format.grader == "auto" else format.grader)
    check_grader(grader)
    prompt = load_prompt(config.prompt or ("rag" if is_rag else format.prompt), folder)
    if is_rag and prompt.shows_passages:
        raise InputError(
            f"The prompt of {quoted(config.name)} has $passages, but under the rag protocol they "
            "come before `user`, in the cache. Take it out."
        )
    paths = [UserFile(path, config.encoding) for path in _files(config, folder, may_download)]
    questions = []
    found = read_questions(paths, format, config.columns, config.limit, config.passages)
    for place, question in found:
        try:
            _check_question(question, grader, is_rag, prompt)
        except InputError as error:
            raise InputError(f"{place}: {error}") from None
        questions.append(question)
    return Task(config.name, questions, grader, prompt, config.passages or format.passages)


def with_stored_passages(
    task: Task, db: Database, unmerged: Callable[[], Iterable[OutputRow]]
) -> Task:
    """Give each question the passages with which the study, or a shard, has already posed it.

    HotpotQA's and RGB's passages were once chosen by another rule. Without this, such a study's
    outputs would get other keys, and be generated again.
    """
    if not any(question.former_passages for question in task.questions):
        return task
    kept = {row.question_id: row.context for row in unmerged() if row.task == task.name}
    kept |= stored.contexts(db, task.name)
    questions = list(task.questions)
    for at, one in enumerate(questions):
        if kept.get(one.id) == _BETWEEN_PASSAGES.join(one.former_passages):
            questions[at] = replace(one, passages=one.former_passages)
    return replace(task, questions=questions)


def _files(config: TaskConfig, folder: Path, may_download: bool) -> list[Path]:
    if not config.hub:
        return [folder / Path(config.path or "").expanduser()]
    paths = hub_files(config.hub, config.path, config.revision, folder / DOWNLOADS, may_download)
    if not paths:
        raise NotDownloadedError(f"The task {quoted(config.name)} is not downloaded yet.")
    return paths


def _check_question(question: Question, grader: str, is_rag: bool, prompt: TaskPrompt) -> None:
    if is_rag and not question.passages:
        raise InputError("the rag protocol needs passages, and this question has none.")
    if question.passages and not (is_rag or prompt.shows_passages):
        raise InputError("this question has passages, but the task's prompt has no $passages.")
    if grader != "none" and (reference := question.posed(0).reference):
        grader_for(reference, grader)
