"""A task's questions, posed once for each seed."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from judgekit.config.generation import TaskConfig
from judgekit.errors import InputError, quoted
from judgekit.generation.records import Prompt
from judgekit.grading import grader_for
from judgekit.hashing import digest
from judgekit.readers.opening import UserFile
from judgekit.readers.tasks import Question, format_named, read_questions
from judgekit.readers.tasks.hub import hub_files
from judgekit.store.database import Database
from judgekit.store.engine_rows import OutputRow
from judgekit.store.generating import contexts
from judgekit.study.generate.prompts import TaskPrompt, load_prompt
from judgekit.study.imports.enriching import check_grader

DOWNLOADS = "downloads"
_BETWEEN_PASSAGES = "\n\n"  # Numbers would tempt small models to copy the list.


class NotDownloaded(InputError):
    pass


@dataclass(frozen=True, eq=False)
class Task:
    name: str
    questions: list[Question]
    grader: str
    prompt: TaskPrompt
    passages: int | None


@dataclass(frozen=True, eq=False)
class Unit:
    """One question under one seed, on which all methods share a trace and a prefill."""

    task: Task
    question: Question
    seed: int

    def __str__(self) -> str:
        return f"question {quoted(self.question.id)} of {quoted(self.task.name)}, seed {self.seed}"

    @property
    def context(self) -> str:
        return _BETWEEN_PASSAGES.join(self.question.passages)

    @property
    def prompt(self) -> Prompt:
        seed = int(digest([self.question.id, self.question.text, self.seed])[:15], 16)
        user = self.task.prompt.filled(self.question.text, self.context)
        return Prompt(user, seed, self.task.prompt.system)

    @cached_property
    def asked(self) -> str:
        """The hash of all that the model is given."""
        return digest([self.prompt, self.context])

    @property
    def question_hash(self) -> str:
        return digest(self.question.text)


def units_of(task: Task, seeds: Sequence[int]) -> Iterator[Unit]:
    return (Unit(task, question.posed(seed), seed) for question in task.questions for seed in seeds)


def load_task(config: TaskConfig, protocol: str, folder: Path, may_download: bool) -> Task:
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
            _check(question, grader, is_rag, prompt)
        except InputError as error:
            raise InputError(f"{place}: {error}") from None
        questions.append(question)
    return Task(config.name, questions, grader, prompt, config.passages or format.passages)


def with_stored_passages(
    task: Task, db: Database, unmerged: Callable[[], Iterable[OutputRow]]
) -> Task:
    """Work that an earlier release began, here or in a shard, keeps the passages that it had."""
    if not any(question.former_passages for question in task.questions):
        return task
    stored = {row.question_id: row.context for row in unmerged() if row.task == task.name}
    stored |= contexts(db, task.name)
    questions = list(task.questions)
    for at, one in enumerate(questions):
        if stored.get(one.id) == _BETWEEN_PASSAGES.join(one.former_passages):
            questions[at] = replace(one, passages=one.former_passages)
    return replace(task, questions=questions)


def _files(config: TaskConfig, folder: Path, may_download: bool) -> list[Path]:
    if not config.hub:
        return [folder / Path(config.path or "").expanduser()]
    paths = hub_files(config.hub, config.path, config.revision, folder / DOWNLOADS, may_download)
    if not paths:
        raise NotDownloaded(f"The task {quoted(config.name)} is not downloaded yet.")
    return paths


def _check(question: Question, grader: str, is_rag: bool, prompt: TaskPrompt) -> None:
    if is_rag and not question.passages:
        raise InputError("the rag protocol needs passages, and this question has none.")
    if question.passages and not (is_rag or prompt.shows_passages):
        raise InputError("this question has passages, but the task's prompt has no $passages.")
    if grader != "none" and (reference := question.posed(0).reference):
        grader_for(reference, grader)
