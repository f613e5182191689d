"""Compare what study.toml asks for with what the study has."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from judgekit.errors import InputError, plural, quoted
from judgekit.generation import storage as stored
from judgekit.generation.setup import OutputSpec, Setup
from judgekit.generation.tasks import Instance
from judgekit.hashing import digest
from judgekit.options import END_TO_END
from judgekit.records import MAX_METHODS, MAX_MODEL_TASK_PAIRS, WRONG_CHAIN
from judgekit.store.database import Database, transaction
from judgekit.store.outputs import kinds

Recipe = Mapping[str, Any]

# What the methods of one task must share, for their comparison to be fair.
_SHARED = ("decoding", "prompt", "passages", "grader", "thinks", "engine_version", "prompt_version")
_WEIGHTS = ("revision", "dtype")


@dataclass
class GenerationPlan:
    """The outputs and perturbed runs that are left to generate, and the state of the rest."""

    todo: dict[Instance, list[OutputSpec]] = field(default_factory=dict)
    done: int = 0
    outdated: int = 0  # Among `todo`: stored, but under other settings.
    clashing: list[str] = field(default_factory=list)  # Outdated too, and no longer asked for.
    retired: int = 0  # No longer asked for, but still comparable.
    unmatched: list[OutputSpec] = field(default_factory=list)  # No seed has a wrong chain for them.
    change: str = ""  # The first difference that was found.

    @property
    def missing(self) -> int:
        return sum(map(len, self.todo.values()))

    @property
    def conflict(self) -> str | None:
        """A sentence on the stored outputs that have other settings, if there are any."""
        count = self.outdated + len(self.clashing)
        if not count:
            return None
        return f"The study has {plural(count, 'output')} made with other settings: {self.change}."


def plan_for(setup: Setup) -> GenerationPlan:
    """Compare each output's work key with the stored one. This changes nothing."""
    db = setup.db
    plan, recipes, outdated = GenerationPlan(), stored.recipes(db), dict[OutputSpec, str]()
    have, imported = stored.work_keys(db), stored.output_ids(db)
    for id, output in setup.output_by_id.items():
        work, recipe = have.pop(id, ("", ""))
        if work and work == setup.work_key(output):
            plan.done += 1
            continue
        plan.todo.setdefault(output.instance, []).append(output)
        if work or id in imported:
            plan.outdated += 1
            outdated[output] = id
            plan.change = plan.change or change_of(setup, output, recipes.get(recipe))
    _drop_unmatched(plan, setup, outdated)
    clashes = dict(_clashes(setup, have, recipes)) if have else {}
    plan.clashing += clashes
    plan.retired = len(have) - len(clashes)
    plan.change = plan.change or next(iter(clashes.values()), "")
    return plan


def checked_plan(setup: Setup, replace: bool) -> GenerationPlan:
    """The plan for a run that is about to begin, with any conflict refused or resolved."""
    with transaction(setup.db, write=False):
        check_fit(setup)
        plan = plan_for(setup)
    if plan.conflict:
        with transaction(setup.db, write=True):
            resolve_conflict(plan, setup.db, replace)
    return plan


def _drop_unmatched(plan: GenerationPlan, setup: Setup, outdated: dict[OutputSpec, str]) -> None:
    """Take out the wrong_chain runs for which no other seed answered, or may answer, wrongly."""
    for instance, outputs in list(plan.todo.items()):
        if not (chains := [output for output in outputs if output.position == WRONG_CHAIN]):
            continue
        # Whatever is outdated goes now, since its seeds may no longer have a wrong chain.
        stale = [outdated[output] for output in chains if output in outdated]
        plan.clashing += stale
        plan.outdated -= len(stale)
        donors = setup.donors(instance)
        is_open = any(donor in plan.todo.get(donor.instance, ()) for donor in donors)
        if not (is_open or setup.wrong_donor(instance)):
            plan.unmatched += chains
            plan.todo[instance] = [output for output in outputs if output not in chains]
            if not plan.todo[instance]:
                del plan.todo[instance]


def resolve_conflict(plan: GenerationPlan, db: Database, replace: bool) -> None:
    """Refuse a conflict, or with `replace` remove the clashing outputs, in a write transaction."""
    if plan.conflict and not replace:
        raise InputError(
            f"{plan.conflict} Restore the setting, or pass --replace (in Python, replace=True) to "
            "generate them again. Verdicts and labels on a text that changes are then set aside."
        )
    stored.remove(
        db,
        plan.clashing,
        f"{plan.conflict} Some of them were judged, drawn or labelled, and study.toml no longer "
        "asks for them, so they can be neither removed nor generated again. Put their methods, "
        "seeds and questions back, or start a new study.",
    )


def check_fit(setup: Setup) -> None:
    """Refuse now if the audit would refuse the finished study, for mixed lengths or its size."""
    present = kinds(setup.db)
    if any(not (kind.model and kind.task and kind.length_unit == "tokens") for kind in present):
        raise InputError(
            "Generated outputs have a model, a task and a length in tokens, and some imported ones "
            "lack these. Import them again with --model, --task, --tokenizer and --replace."
        )
    methods = {kind.method for kind in present} | set(setup.config.methods)
    pairs = {(kind.model, kind.task) for kind in present}
    pairs |= {(setup.own.model, task.name) for task in setup.tasks}
    if len(methods) > MAX_METHODS or len(pairs) > MAX_MODEL_TASK_PAIRS:
        raise InputError(
            f"The study would have {len(methods)} methods and {len(pairs)} pairs of model and "
            f"task. The limits are {MAX_METHODS} and {MAX_MODEL_TASK_PAIRS}."
        )


def change_of(setup: Setup, output: OutputSpec, old: Recipe | None) -> str:
    """Say in words why an output that was made under the recipe `old` has another key now."""
    if old is None:
        return f"an imported output has the id {quoted(setup.output_id(output))}"
    new = setup.recipe(output.instance.task, output.condition)[1]
    return next(_differences(old, new), _changed(output.instance, output.position))


def _changed(instance: Instance, position: str | None) -> str:
    if position == WRONG_CHAIN:
        return f"the seeds from which {instance} takes its wrong chain, or their work, have changed"
    parts = "text, answer, trace or planted claim" if position else "text, answer or trace"
    return f"the {parts} of {instance} has changed"


def _clashes(
    setup: Setup, retired: Mapping[str, tuple], recipes: Mapping[str, Recipe]
) -> Iterator[tuple[str, str]]:
    """The id of each retired output that would spoil a comparison, and how it differs."""
    changes = {key: _clash(setup, recipe) for key, recipe in recipes.items()}
    for id, model, task, question_id, seed, position in stored.places(setup.db):
        if id not in retired:
            continue
        work, key = retired[id]
        instance = setup.instance_by_key.get((task, question_id, seed))
        if changes[key]:
            yield id, changes[key]
        elif instance and model == setup.own.model:
            has_trace = _has_trace(recipes[key])
            if work != setup.work_key_under(key, instance, has_trace, position):
                yield id, _changed(instance, position)


def _has_trace(recipe: Recipe) -> bool:
    """Whether its outputs continue the trace that the methods share."""
    is_apart = recipe["method"].endswith(END_TO_END) or recipe["family"] == "no_think"
    return recipe["protocol"] == "replay" and not is_apart


def _clash(setup: Setup, old: Recipe) -> str:
    """How a stored recipe conflicts with the present ones, or "" if it does not.

    A method that is still asked for must be the same in everything. Any other must share the
    settings that make a comparison fair.
    """
    new: dict[str, Any] = {"protocol": setup.config.protocol}
    for task in setup.tasks:
        if (old["model"], old["task"]) == (setup.own.model, task.name):
            for condition in setup.conditions:
                if condition.name == old["method"]:
                    key, same = setup.recipe(task, condition)
                    return "" if key == digest(old) else next(_differences(old, same), "")
            recipe = setup.recipe(task, setup.conditions[0])[1]
            new |= {key: recipe.get(key) for key in _SHARED}
            if _has_trace(old):
                new["protect_closing"] = setup.config.protect_closing or None
            if not old["checkpoint"]:
                new |= dict(zip(_WEIGHTS, setup.pinned(setup.own), strict=True))
    return next(_differences({key: old.get(key) for key in new}, new), "")


def _differences(old: Recipe, new: Recipe) -> Iterator[str]:
    for key in {**new, **old}:
        was, now = old.get(key), new.get(key)
        if isinstance(was, dict) and isinstance(now, dict):
            within = "the prompt's " if key == "prompt" else ""
            yield from (within + each for each in _differences(was, now))
        elif was != now and not (key in _WEIGHTS and now is None):  # Not pinned yet.
            yield f"{key} was {_shown(was)}, and is now {_shown(now)}"


def _shown(value: object) -> str:
    return "unset" if value is None else quoted(value) if isinstance(value, str) else str(value)
