"""Sets of verdicts. Whatever could change a judge's answers makes a new set beside the old."""

from dataclasses import dataclass
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

from judgekit.config.judges import REWRITER, JudgeConfig
from judgekit.context import Context
from judgekit.errors import InputError, did_you_mean, listed, quoted
from judgekit.hashing import digest, files_hash
from judgekit.judges import storage as judging
from judgekit.judges.cost import size_of
from judgekit.judges.local import VERSIONS
from judgekit.judges.probes import EDITS
from judgekit.judges.prompts import (
    case_of,
    check_placeholders,
    load_prompt,
    own_case,
    rewrite_case,
    system_prompt,
)
from judgekit.judges.reading import ReplyReader
from judgekit.judges.records import Case
from judgekit.judges.storage.requests import (
    SWAPPED,
    Request,
    add_request,
    answered,
    judgeable_outputs,
    reuse_replies,
    rewrite_of,
    without_request,
)
from judgekit.ratings import Scale
from judgekit.records import MAX_JUDGES, Shown
from judgekit.rubrics import Rubric, ShownPair
from judgekit.store.database import Database
from judgekit.store.texts import shown

# Limits, addresses and keys are absent: they decide whether an answer comes, not what it is.
_DECIDING = {"provider", "revision", "temperature", "effort", "dtype", "threshold"}


@dataclass(frozen=True)
class VerdictSet:
    """A judge under given settings and a given prompt, with the content keys that these decide.

    Attributes:
        judge: Its settings in study.toml.
        rubric: The judge's own, or else the study's.
        text: Which part of an output is shown, as under [rubric] in study.toml.
        folder: The study's folder.
        system: What all requests share: our system message, or the user's own prompt.
    """

    judge: JudgeConfig
    rubric: Rubric
    text: str
    folder: Path
    system: str

    @cached_property
    def scale(self) -> Scale:
        return self.rubric.rating_scale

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
        """The settings that could change an answer, as they are stored and hashed."""
        judge, path = self.judge, self.local_path
        settings: dict[str, Any] = {"model": path.name if path and path.is_dir() else judge.model}
        settings |= judge.model_dump(include=_DECIDING, exclude_defaults=True)
        if judge.extra_body:  # Users put there whatever their server needs, which may be a secret.
            settings["extra_body"] = [*sorted(judge.extra_body), digest(judge.extra_body)]
        if path:
            settings["files"] = files_hash(path, sampled=True)
        if judge.provider in VERSIONS:
            settings["version"] = VERSIONS[judge.provider]
        if judge.samples > 1:
            settings["samples"] = judge.samples
        if not self.scale.is_binary:
            settings["scale"] = self.scale.name
        title = Path(judge.prompt).name if judge.prompt else self.rubric.title
        return settings | {"rubric": title, "text": self.text}

    @cached_property
    def key(self) -> str:
        """The set's content key."""
        return self._key_of(self.settings)

    @cached_property
    def key_of_replies(self) -> str:
        """The key without `samples`, so that asking more often reuses the first replies."""
        return self._key_of({name: x for name, x in self.settings.items() if name != "samples"})

    def _key_of(self, settings: dict[str, Any]) -> str:
        if self.judge.prompt:  # Neither the file's name nor the study's rubric is sent.
            return digest([self.judge.name, settings | {"rubric": None}, self.system])
        return digest([self.judge.name, settings, self.rubric.fingerprint, self.system])

    def case(self, db: Database, output: int, probe: str) -> Case:
        """The request for a stored item, after the probe's edit if it has one."""
        texts = shown(db, output, self.text, is_swapped=probe.endswith(SWAPPED))
        if isinstance(texts, ShownPair):
            return self.case_of(texts)
        if probe in EDITS:
            texts = texts._replace(output=EDITS[probe](texts.output))
        elif probe == "uniform":
            texts = texts._replace(output=rewrite_of(db, output))
        return self.case_of(texts)

    def case_of(self, texts: Shown | ShownPair) -> Case:
        """The request for these texts."""
        if self.judge.name == REWRITER:
            return rewrite_case(self.system, texts.output)
        if self.judge.prompt:
            return own_case(self.system, texts, self.scale.name)
        return case_of(self.rubric, self.system, texts)

    @property
    def needs_context(self) -> bool:
        """Whether only outputs with passages can be judged."""
        return (
            "{context}" in self.system if self.judge.prompt else self.rubric.kind == "faithfulness"
        )

    @property
    def needs(self) -> str:
        """What an output must have to be judged, in words."""
        return "text and a context" if self.needs_context else "text"

    @property
    def reader(self) -> ReplyReader:
        return ReplyReader.of(self.judge, self.scale.name)

    @property
    def reading(self) -> str:
        """The judge's `ReplyReader`, as it is stored."""
        return self.reader.to_json()


def set_for(study: Context, judge: JudgeConfig) -> VerdictSet:
    """The set that a judge would add to under the study's present settings."""
    rubric = study.rubric(judge.rubric)
    _check_scale(judge, rubric, study.scale)
    system = (
        load_prompt(judge, study.folder, study.scale) if judge.prompt else system_prompt(rubric)
    )
    return VerdictSet(judge, rubric, study.config.rubric.text, study.folder, system)


def _check_scale(judge: JudgeConfig, rubric: Rubric, scale: Scale) -> None:
    """Refuse a judge that could not rate on the study's scale."""
    if rubric.rating_scale != scale:
        cause = f"Its rubric {rubric.title} has the scale {rubric.rating_scale.name}."
    elif scale.is_binary:
        return
    elif judge.provider == "nli":
        cause = "An entailment model only says whether a text is supported. Use another provider."
    elif judge.valid_words:
        cause = "Leave out its valid_words and invalid_words, which are for binary verdicts."
    elif "threshold" in judge.model_fields_set:
        cause = "Leave out its threshold, which is for binary verdicts."
    else:
        return
    raise InputError(
        f"The judge {quoted(judge.name)} cannot rate on the scale {scale.name}, which the study's "
        f"rubric has. {cause}"
    )


def stored_set(db: Database, name: str) -> VerdictSet:
    """Enough of an earlier set to put its prompts together again."""
    settings, rubric, system = judging.prompt_of(db, name)
    prompt = None if settings["rubric"] == rubric.title else settings["rubric"]
    judge = JudgeConfig.model_construct(name=name, provider="python", model="", prompt=prompt)
    return VerdictSet(judge, rubric, settings["text"], Path(), system)


def register(db: Database, verdicts: VerdictSet) -> str:
    """Store the set if it is new, and return its name: the judge's, perhaps with ~2 or ~3."""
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
    """Remove a set's verdicts. Its replies stay, so judging under its settings again is free."""
    keys = judging.keys_by_name(db)
    if name not in keys:
        raise InputError(
            f"`judgekit judge` has made no set of verdicts named {quoted(name)}."
            f"{did_you_mean(name, keys)} It has made {listed(keys) or 'none'}."
        )
    judging.drop_verdicts(db, name)


def check_prompt(db: Database, verdicts: VerdictSet) -> None:
    """Refuse a user's own prompt that would not show the judge what its author meant it to."""
    if verdicts.judge.prompt:
        outputs = judgeable_outputs(db, verdicts.needs_context)
        texts = (shown(db, output, verdicts.text) for output in outputs)
        path = verdicts.folder / verdicts.judge.prompt
        check_placeholders(verdicts.system, path, verdicts.scale, texts)


def request_for(verdicts: VerdictSet, output: int, probe: str, case: Case) -> Request:
    """The request that sends a case, under its content key."""
    key = digest([verdicts.key_of_replies, probe, case.user])
    return Request(key, output, probe, size_of(case))


def plan_requests(db: Database, verdicts: VerdictSet, probes: int, labelled: bool) -> int:
    """Give every item its requests, and `probes` of the audited ones their probes too.

    Returns:
        How many stored replies were read again, because the way of reading them has changed.
    """
    added = set()
    samples = ["", *(f"#{number + 1}" for number in range(1, verdicts.judge.samples))]
    if verdicts.scale.is_pairwise:
        samples += [f"#{number + 1}{SWAPPED}" for number in range(verdicts.judge.samples)]
    for probe in [*samples, *EDITS] if probes else samples:
        among = probes if probe in EDITS else 0
        missing = without_request(db, verdicts.key, verdicts.needs_context, probe, among, labelled)
        for output, text_hash in missing:
            case = verdicts.case(db, output, probe)
            if probe in ("stripped", "restyled") and case == verdicts.case(db, output, ""):
                continue
            request = request_for(verdicts, output, probe, case)
            add_request(db, verdicts.key, request, text_hash)
            added.add(request.key)
    reuse_replies(db, verdicts.key)
    reader, keys = verdicts.reader, answered(db, verdicts.key)
    if judging.reading_of(db, verdicts.key) != verdicts.reading:
        return judging.read_again(db, verdicts.key, reader, keys)
    # The replies of a set that was set aside have missed any change since.
    judging.read_again(db, verdicts.key, reader, added.intersection(keys))
    return 0
