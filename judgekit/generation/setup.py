"""All that study.toml asks to be generated, and the content key of each piece of it.

An output's id says which output it is, and never changes. Its work key is a hash of all that
determines its text: its recipe (the settings that a task's outputs under one method share), its
question and its trace. An output is generated again only if its work key has changed, so whatever
goes into a `digest` here is a stored format.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from judgekit.config import FILE_NAME
from judgekit.config.generation import TaskConfig
from judgekit.context import Context
from judgekit.errors import InputError, quoted
from judgekit.generation import storage as stored
from judgekit.generation.conditions import Condition, RequestedWeights, conditions_of, weights_of
from judgekit.generation.engine.versions import ENGINE_VERSION, NEEDLES, PROMPT_VERSION
from judgekit.generation.jobs import Decoding, HeadScores, Trace
from judgekit.generation.methods.specs import read_head_scores
from judgekit.generation.perturbation import claim_like, claim_template
from judgekit.generation.storage import ImportedTrace, LoadedWeights, OutputRow, TraceRow
from judgekit.generation.tasks import Instance, Task, load_task, with_stored_passages
from judgekit.hashing import digest
from judgekit.records import WRONG_CHAIN
from judgekit.store.database import Database
from judgekit.store.outputs import stored_grade

_VERSIONS = {"engine_version": ENGINE_VERSION, "prompt_version": PROMPT_VERSION}


class OutputSpec(NamedTuple):
    """Names one output that the study asks for, or with a `position`, one perturbed run."""

    instance: Instance
    condition: Condition
    position: str | None = None


class Setup:
    """A study's tasks, conditions and content keys, beside its open database.

    Keys hold the revision and type of the weights. Where study.toml leaves those unset, the first
    finished job pins them, and only then are the keys final.
    """

    def __init__(
        self,
        study: Context,
        db: Database,
        may_download: bool,
        unmerged: Callable[[], Iterable[OutputRow]] = tuple,
    ) -> None:
        """Read the tasks. `unmerged` gives the outputs that shard files hold and `db` lacks."""
        self.study, self.db = study, db
        config, folder = study.config, study.folder
        if config.generation is None or not config.tasks:
            raise InputError(
                f"{folder / FILE_NAME} needs a [generation] table and at least one of [[tasks]]."
            )
        self.config = chosen = config.generation
        self.baseline = config.baseline
        self.own = weights_of(chosen, "", folder)
        try:
            self.conditions = conditions_of(chosen, self.own, folder)
        except InputError as error:
            raise InputError(f"{folder / FILE_NAME}: {error}") from None
        self.checkpoints = {"": self.own}
        self.checkpoints |= {each.weights.checkpoint: each.weights for each in self.conditions}
        tasks = (load_task(t, chosen.protocol, folder, may_download) for t in config.tasks)
        self.tasks = [with_stored_passages(task, db, unmerged) for task in tasks]
        self.instances = [
            Instance(task, question.posed(seed), seed)
            for task in self.tasks
            for question in task.questions
            for seed in chosen.seeds
        ]
        self.instance_by_key = {instance.key: instance for instance in self.instances}
        configs = dict(zip(self.tasks, config.tasks, strict=True))
        self.decodings = {task: self._decoding(own) for task, own in configs.items()}
        self.sampling = self.decodings[self.tasks[0]]  # Tasks differ only in their limits.
        self.decoding_settings = {task: self._effective_settings(task) for task in self.tasks}
        self.claims = {task: own.claim or self._claim(task) for task, own in configs.items()}
        given = chosen.head_scores and folder / Path(chosen.head_scores).expanduser()
        self.given_head_scores = read_head_scores(given) if given else None
        # `thinks = false` only lets tags pass, and changes no output.
        self._engine = _VERSIONS | ({"thinks": True} if chosen.thinks else {})
        self._calibrations = stored.head_scores(db)
        self._loaded = stored.loaded_weights(db)
        self._recipes: dict[tuple[Task, Condition], tuple[str, dict[str, Any]]] = {}
        self._trace_keys: dict[Instance, str] = {}
        self.read_imported_traces()

    def read_imported_traces(self) -> None:
        self._imported = stored.imported_traces(self.db)
        self._trace_keys.clear()

    def outputs_of(self, instance: Instance) -> Iterator[OutputSpec]:
        """An instance's output under each condition, each followed by its perturbed runs."""
        is_graded = instance.question.reference and instance.task.grader != "none"
        for condition in self.conditions:
            yield OutputSpec(instance, condition)
            if is_graded and condition.continues_the_trace:
                for position in self.config.perturb:
                    yield OutputSpec(instance, condition, position)

    @cached_property
    def output_by_id(self) -> dict[str, OutputSpec]:
        """Everything that study.toml asks for."""
        outputs = (output for each in self.instances for output in self.outputs_of(each))
        return {self.output_id(output): output for output in outputs}

    def seeds_of(self, instance: Instance) -> list[Instance]:
        """The same question under every seed, this one included."""
        task, id = instance.task.name, instance.question.id
        return [self.instance_by_key[task, id, str(seed)] for seed in self.config.seeds]

    def donors(self, instance: Instance) -> list[OutputSpec]:
        """The outputs from which `wrong_chain` may take a chain: Full-KV's under other seeds.

        A seed that shuffles the question's options into another order cannot give one.
        """
        full_kv = [each for each in self.conditions if each.name == "full_kv"]
        others = sorted(self.seeds_of(instance), key=lambda other: other.seed)
        alike = [other for other in others if other.question.text == instance.question.text]
        return [OutputSpec(one, each) for each in full_kv for one in alike if one is not instance]

    def pinned(self, weights: RequestedWeights) -> tuple[str | None, str | None]:
        """The revision and type that the study has used, or else those that are asked for."""
        for wanted in (weights, replace(weights, dtype=None)):
            if found := next(filter(wanted.accepts, self._loaded), None):
                return found.revision, weights.dtype or found.dtype
        return weights.revision, weights.dtype

    def pin(self, found: LoadedWeights) -> None:
        """Fix the revision and type by the first job's, and refuse work that other weights did."""
        weights = next((each for each in self.checkpoints.values() if each.accepts(found)), None)
        if weights and not any(map(weights.accepts, self._loaded)):
            self._loaded.insert(0, found)
            self._recipes.clear()
            self._trace_keys.clear()
        if not weights or self.pinned(weights) != (found.revision, found.dtype):
            raise InputError(
                f"This work was done by {quoted(found.model)} at revision "
                f"{quoted(found.revision)} in {found.dtype}, which is not what the study uses. "
                "Set `revision` and `dtype` in study.toml, so that every machine loads the same."
            )

    def pin_head_scores(self, found: Mapping[str, HeadScores]) -> dict[str, HeadScores]:
        """Adopt calibrations, by key, and return the new ones. Refuse any that disagree."""
        if any(self._calibrations.get(key, scores) != scores for key, scores in found.items()):
            raise InputError(
                "This work calibrated HeadKV's heads to other scores than the study's. Import one "
                "shard, and run the others again with --replace: they then use its scores."
            )
        new = {key: scores for key, scores in found.items() if key not in self._calibrations}
        if new:
            self._calibrations |= new
            self._recipes.clear()
        return new

    def output_id(self, output: OutputSpec) -> str:
        """The id is opaque, so that an annotator who sees it learns nothing of the method."""
        instance, condition, position = output
        place = [self.own.model, instance.task.name, instance.question.id, instance.seed]
        return "g" + digest([*place, condition.name, position])[:15]

    def work_key(self, output: OutputSpec) -> str:
        """The hash of all that determines this output under the present settings."""
        instance, condition, position = output
        recipe = self.recipe(instance.task, condition)[0]
        return self.work_key_under(recipe, instance, condition.continues_the_trace, position)

    def work_key_under(
        self, recipe: str, instance: Instance, has_trace: bool, position: str | None
    ) -> str:
        """The work key under any recipe's key, even one that study.toml no longer asks for."""
        trace = has_trace and self.trace_key(instance)
        claim: object = position and self.claims[instance.task]
        if position == WRONG_CHAIN:  # Every method must get the same chain, whenever it is added.
            claim = [self.work_key(donor) for donor in self.donors(instance)]
        reference = instance.question.reference
        return digest([recipe, instance.input_hash, reference, trace, claim, position])

    def recipe(self, task: Task, condition: Condition) -> tuple[str, dict[str, Any]]:
        """The key and the settings that a task's outputs under one method share."""
        if (task, condition) not in self._recipes:
            revision, dtype = self.pinned(condition.weights)
            recipe = {
                "model": self.own.model,
                "task": task.name,
                "method": condition.name,
                "checkpoint": condition.weights.checkpoint and condition.weights.model,
                "revision": revision,
                "dtype": dtype,
                "protocol": self.config.protocol,
                "decoding": self.decoding_settings[task],
                "prompt": task.prompt._asdict(),
                "passages": task.passages,
                "grader": task.grader,
                "family": condition.spec.family,
                "options": condition.spec.settings,
                **self._engine,
            }
            if self.config.protect_closing and condition.continues_the_trace:
                recipe["protect_closing"] = True
            if condition.spec.needs_head_scores:
                scores = self.head_scores_for(condition.weights)
                recipe["head_scores"] = digest(scores) if scores else "not calibrated yet"
            self._recipes[task, condition] = digest(recipe), recipe
        return self._recipes[task, condition]

    def find_imported(self, instance: Instance) -> ImportedTrace | None:
        """The trace that was imported for this seed, or for every seed, without any check."""
        for_every_seed = (instance.task.name, instance.question.id, "")
        return self._imported.get(instance.key) or self._imported.get(for_every_seed)

    def imported_trace(self, instance: Instance) -> ImportedTrace | None:
        """The imported trace, if any. One for another text of the question is refused."""
        found = self.find_imported(instance)
        if found and found.question_hash != instance.question_hash:
            raise InputError(
                f"The trace imported for {instance} was for another text of that question. "
                "Restore the task's file, or run `judgekit import traces FILE --replace`."
            )
        return found

    def trace_key(self, instance: Instance) -> str:
        """The hash of all that determines the instance's trace."""
        if instance not in self._trace_keys:
            if imported := self.imported_trace(instance):
                origin: list[Any] = [imported.text_hash, imported.cut_off]
            else:
                decoding = self.decoding_settings[instance.task] | {"max_answer_tokens": None}
                origin = [self.pinned(self.own), instance.input_hash, decoding, self._engine]
            self._trace_keys[instance] = digest([self.own.model, origin])
        return self._trace_keys[instance]

    def storage_keys(self, key: str, task: Task | None = None) -> list[str]:
        """The keys under which a trace may be stored: those with a suffix, then the plain one.

        A trace that was cut to leave room for the answer depends on max_answer_tokens, which is
        then its key's suffix. Whether it will be cut is known only once it is written.
        """
        key = key.partition("-")[0]
        tasks = [task] if task else self.tasks
        return [*(f"{key}-{self.decodings[each].max_answer_tokens}" for each in tasks), key]

    def storage_key_of(self, instance: Instance, trace: Trace) -> str:
        """The one of `storage_keys` under which this new trace belongs."""
        cut, ordinary = self.storage_keys(self.trace_key(instance), instance.task)
        is_short = trace.tokens < self.decodings[instance.task].max_trace_tokens
        return cut if trace.stop_reason == "length" and is_short else ordinary

    def stored_trace(self, instance: Instance) -> TraceRow | None:
        return stored.trace(self.db, *self.storage_keys(self.trace_key(instance), instance.task))

    def trace_text(self, instance: Instance) -> str | None:
        """The trace to replay: an imported one, or else the model's own if it has been written."""
        if imported := self.imported_trace(instance):
            return stored.imported_text(self.db, imported)
        found = self.stored_trace(instance)
        return found.text if found else None

    def lacks_trace(self, instance: Instance, outputs: Iterable[OutputSpec]) -> bool:
        """Whether these outputs need a trace that is neither imported nor written yet."""
        is_needed = any(output.condition.continues_the_trace for output in outputs)
        return is_needed and not (self.imported_trace(instance) or self.stored_trace(instance))

    def wrong_donor(self, instance: Instance) -> tuple[OutputSpec, str] | None:
        """The first of the `donors` whose stored answer is wrong, and that answer."""
        for donor in self.donors(instance):
            found = stored_grade(self.db, self.output_id(donor))
            if found.outcome == "wrong" and found.answer and self.trace_text(donor.instance):
                return donor, found.answer
        return None

    def head_scores_for(self, weights: RequestedWeights) -> HeadScores | None:
        """HeadKV's scores, if known. The user's file applies only to the study's own model."""
        given = None if weights.checkpoint else self.given_head_scores
        return given or self._calibrations.get(self.calibration_key(weights))

    def calibration_key(self, weights: RequestedWeights) -> str:
        return digest([weights.model, self.pinned(weights), NEEDLES, self._engine])

    def _claim(self, task: Task) -> str:
        if self.config.claim_format == "sentence":
            return claim_template()
        return claim_like(f"{task.prompt.system} {task.prompt.user}")

    def _decoding(self, task: TaskConfig) -> Decoding:
        chosen = self.config
        usual = 0.0 if chosen.protocol == "rag" else 0.6
        return Decoding(
            float(usual if chosen.temperature is None else chosen.temperature),
            float(chosen.top_p),
            chosen.top_k,
            task.max_trace_tokens or chosen.max_trace_tokens,
            task.max_answer_tokens or chosen.max_answer_tokens,
            chosen.protect_closing,
        )

    def _effective_settings(self, task: Task) -> dict[str, Any]:
        """Settings that have no effect are left out of the record, and so of the keys."""
        used = asdict(self.decodings[task])
        del used["protect_closing"]  # Traces do not depend on it, so it stands apart in a recipe.
        if not used["temperature"]:
            del used["top_p"], used["top_k"]
        if self.config.protocol == "rag":
            del used["max_trace_tokens"]
        return used
