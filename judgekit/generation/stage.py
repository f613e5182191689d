"""The generation stage of a study: what it would do, doing it, and its status."""

from collections import defaultdict
from contextlib import suppress
from typing import Any

from judgekit.context import Context, StatusPart
from judgekit.errors import InputError, listed, plural, quoted
from judgekit.generation import section as generation
from judgekit.generation import storage as stored
from judgekit.generation.perturbation import claim_template
from judgekit.generation.planning import GenerationPlan, checked_plan, plan_for
from judgekit.generation.running import Generated, GenerationRun
from judgekit.generation.setup import Setup
from judgekit.generation.shards import parse_shard, run_shard
from judgekit.generation.tasks import NotDownloadedError
from judgekit.io.importing.grading import regrade
from judgekit.report.blocks import Section
from judgekit.store.database import Database, transaction
from judgekit.store.tables import has_rows
from judgekit.store.texts import forget_unused

_COMMAND = "judgekit generate"
_CUT_OFFS = {
    "answers_cut_off": "answers stopped at max_answer_tokens. {grading}",
    "traces_cut_off": "answers follow a trace that was cut off.",
}
_NOTABLE_SHARE = 0.05  # Fewer cut-offs are counted in the report's table, without a warning.


def plan(study: Context, db: Database) -> GenerationPlan | None:
    """What `run` would generate, or None without [generation]. It downloads and changes nothing."""
    if study.config.generation is None:
        return None
    return plan_for(Setup(study, db, may_download=False))


def run(
    study: Context, replace: bool = False, shard: str | None = None, traces_only: bool = False
) -> Generated:
    """Generate what study.toml asks for and the study lacks, and store each job as it finishes.

    Args:
        study: The study.
        replace: Generate again the outputs that have other settings, rather than refuse.
        shard: As "2/8", to do only that part of the work, into a file of its own.
        traces_only: Stop after the traces.
    """
    if shard is not None:
        return run_shard(study, parse_shard(shard), replace, traces_only)
    with study.alone("generate"), study.open(patient=True) as db:
        setup = Setup(study, db, may_download=True)
        planned = checked_plan(setup, replace)
        if planned.todo or replace:
            with transaction(db, write=True):
                regrade(db, study.config)
        generated = GenerationRun(setup, planned, traces_only).finish()
        if planned.conflict:
            with transaction(db, write=True):
                forget_unused(db)
        return generated


def status(study: Context, db: Database) -> StatusPart:
    """How many outputs are done and missing, what to beware of, and the command that is due."""
    methods = stored.means_by_method(db)
    notes = _cautions(db, methods, 0)
    try:
        planned = plan(study, db)
    except NotDownloadedError as error:
        return StatusPart({}, [*notes, str(error)], _COMMAND)
    except InputError as error:  # A finished study may have travelled without its task files.
        notes.append(f"Cannot tell what is left to generate. {error}")
        return StatusPart({}, notes, None if methods else _COMMAND)
    if planned is None:
        return StatusPart({}, notes, None)
    if planned.retired:
        notes.append(
            f"study.toml no longer asks for {plural(planned.retired, 'generated output')}. "
            "They stay in the study and in its audit."
        )
    if planned.unmatched:
        count = len({output.instance for output in planned.unmatched})
        notes.append(
            f"wrong_chain leaves out {plural(count, 'trace')}, for which no other seed has the "
            "same question with a wrong answer."
        )
    row = {"generation": "asked for", "done": planned.done, "missing": planned.missing}
    due = f"{_COMMAND} --replace" if planned.conflict else _COMMAND if planned.todo else None
    return StatusPart({"generation": [row]}, [*notes, *filter(None, [planned.conflict])], due)


def report_sections(study: Context, db: Database) -> list[Section]:
    """The report's section on generation, if the study has generated anything."""
    if not (methods := stored.means_by_method(db)):
        return []
    stages, warnings = stored.totals_by_stage(db), _cautions(db, methods, _NOTABLE_SHARE)
    try:
        planned = plan(study, db)
    except InputError:
        planned = None
    if planned and planned.conflict:
        warnings.append(
            f"{planned.conflict} The outputs may not be those that study.toml describes."
        )
    elif planned and planned.todo:
        warnings.append(f"Generation is unfinished: {plural(planned.missing, 'output')} to go.")
    recipes = list(stored.recipes(db).values())
    return [generation.section(methods, stages, recipes, stored.served_traces(db), warnings)]


def manifest_part(study: Context, db: Database) -> dict[str, Any]:
    """The settings and costs of generation, for the export's manifest."""
    if not (recipes := list(stored.recipes(db).values())):
        return {}
    part: dict[str, Any] = {
        "conditions": recipes,
        "work": stored.totals_by_stage(db),
        "note": generation.CAVEAT,
    }
    if has_rows(db, "perturbed"):
        part["perturbation"] = claim_template()
        with suppress(InputError):  # The study may have travelled without its task files.
            setup = Setup(study, db, may_download=False)
            if set(setup.claims.values()) != {claim_template()}:
                part["perturbation"] = {task.name: claim for task, claim in setup.claims.items()}
    if served := stored.served_traces(db):
        part["served_traces"] = served
    return {"generation": part}


def _cautions(db: Database, methods: list[dict[str, Any]], least_share: float) -> list[str]:
    """Notes on idle methods, and on cut-offs in more than `least_share` of a method's outputs."""
    notes, total = [], sum(row["n"] for row in methods)
    is_rag = any(recipe["protocol"] == "rag" for recipe in stored.recipes(db).values())
    grading = "Unless one had marked its final answer by then, it is graded as giving none."
    if is_rag:
        grading = "They are graded on what they had written."
    for column, wording in _CUT_OFFS.items():
        what = wording.format(grading=grading)
        if any(row[column] > least_share * row["n"] for row in methods):
            notes.append(f"{sum(row[column] for row in methods):,} of {total:,} generated {what}")
    return [*notes, *_idle_notes(db)]


def _idle_notes(db: Database) -> list[str]:
    """Notes on methods that compressed nothing. Tasks with the same such methods share one."""
    methods, tasks = defaultdict(list), defaultdict(list)
    for model, task, method in stored.idle_methods(db):
        methods[model, task].append(method)
    for (model, task), idle in methods.items():
        tasks[model, listed(idle)].append(task)
    return [
        f"Nothing was compressed by {names} on {listed(where)} with {quoted(model)}: every trace "
        "or passage fitted in the budget, or in the part kept at full precision."
        for (model, names), where in tasks.items()
    ]
