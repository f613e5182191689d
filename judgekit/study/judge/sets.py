"""Sets of verdicts. Whatever could change a judge's answers makes a new set beside the old."""

from dataclasses import dataclass
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

from judgekit.config.judges import JudgeConfig
from judgekit.errors import InputError, did_you_mean, listed, quoted
from judgekit.hashing import digest, files_hash
from judgekit.judges.local import VERSIONS
from judgekit.judges.prices import size_of
from judgekit.judges.probes import EDITS
from judgekit.judges.prompt import case_of, system_prompt
from judgekit.judges.records import Case
from judgekit.records import MAX_JUDGES
from judgekit.rubrics import Rubric
from judgekit.store import judging
from judgekit.store.database import Database
from judgekit.store.requests import Request, add_request, reuse_replies, without_request
from judgekit.store.texts import shown
from judgekit.study.context import Context

# Limits, addresses and keys are absent: they decide whether an answer comes, not which.
_DECIDING = {"provider", "revision", "temperature", "effort", "dtype", "threshold"}


@dataclass(frozen=True)
class VerdictSet:
    judge: JudgeConfig
    rubric: Rubric
    text: str
    folder: Path

    @cached_property
    def system(self) -> str:
        return system_prompt(self.rubric)

    @cached_property
    def local_path(self) -> Path | None:
        """The model's folder or the function's file, if it is on this machine."""
        judge = self.judge
        if judge.provider == "python":
            path = self.folder / (judge.model.partition(":")[0].replace(".", "/") + ".py")
            return path if path.is_file() else None
        path = self.folder / Path(judge.model).expanduser()
        return path.resolve() if judge.provider in VERSIONS and path.is_dir() else None

    @cached_property
    def settings(self) -> dict[str, Any]:
        judge, path = self.judge, self.local_path
        settings: dict[str, Any] = {"model": path.name if path and path.is_dir() else judge.model}
        settings |= judge.model_dump(include=_DECIDING, exclude_defaults=True)
        if judge.extra_body:  # Users put there whatever their server needs, which may be a secret.
            settings["extra_body"] = [*sorted(judge.extra_body), digest(judge.extra_body)]
        if path:
            settings["files"] = files_hash(path, sampled=True)
        if judge.provider in VERSIONS:
            settings["version"] = VERSIONS[judge.provider]
        return settings | {"rubric": self.rubric.title, "text": self.text}

    @cached_property
    def key(self) -> str:
        return digest([self.judge.name, self.settings, self.rubric.fingerprint, self.system])

    def case(self, db: Database, output: int, probe: str) -> Case:
        texts = shown(db, output, self.text)
        if probe:
            texts = texts._replace(output=EDITS[probe](texts.output))
        return case_of(self.rubric, self.system, texts)

    @property
    def needs_context(self) -> bool:
        return self.rubric.kind == "faithfulness"


def set_for(study: Context, judge: JudgeConfig) -> VerdictSet:
    return VerdictSet(judge, study.rubric(judge.rubric), study.config.rubric.text, study.folder)


def register(db: Database, verdicts: VerdictSet) -> str:
    """Return the set's name: the judge's own, or else that with ~2, ~3 and so on."""
    name, own = judging.name_of(db, verdicts.key), verdicts.judge.name
    if name is None:
        judging.forget_unanswered_sets(db, own)
    judges = set(judging.judges_with_verdicts(db))
    if len({*judges, *judging.names_with_requests(db), name}) > MAX_JUDGES:
        raise InputError(
            f"The study has {MAX_JUDGES} sets of verdicts, which is the limit. "
            "Make room with `judgekit judge --set-aside NAME`."
        )
    if name is None:
        taken = judges | judging.keys_by_name(db).keys()
        names = (own if number == 1 else f"{own}~{number}" for number in count(1))
        name = next(name for name in names if name not in taken)
        described = verdicts.settings, verdicts.rubric, verdicts.system
        judging.add_set(db, verdicts.key, name, own, *described)
    return name


def set_aside(db: Database, name: str) -> None:
    """The replies stay, so the set comes back at no cost when a judge has its settings again."""
    keys = judging.keys_by_name(db)
    if name not in keys:
        raise InputError(
            f"`judgekit judge` has made no set of verdicts named {quoted(name)}."
            f"{did_you_mean(name, keys)} It has made {listed(keys) or 'none'}."
        )
    judging.drop_verdicts(db, name)


def plan_requests(db: Database, verdicts: VerdictSet, probes: int) -> None:
    """Give every output its request, and `probes` of the audited ones their probes too."""
    for probe in ["", *EDITS] if probes else [""]:
        missing = without_request(db, verdicts.key, verdicts.needs_context, probe, probes)
        for output, text_hash in missing:
            case = verdicts.case(db, output, probe)
            if probe == "stripped" and case == verdicts.case(db, output, ""):
                continue
            key = digest([verdicts.key, probe, case.user])
            request = Request(key, output, probe, size_of(case))
            add_request(db, verdicts.key, request, text_hash)
    reuse_replies(db, verdicts.key)
