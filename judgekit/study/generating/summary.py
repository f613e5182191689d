"""What generation adds to the status, the report and the manifest."""

from collections import defaultdict
from typing import Any

import pandas as pd

from judgekit.errors import InputError, listed, quoted
from judgekit.report.grid import Cell, Grid
from judgekit.report.sections import StudySection
from judgekit.report.wording import UNDEFINED, plural
from judgekit.store import generating as stored
from judgekit.store.database import Database
from judgekit.store.tables import records
from judgekit.study.base import StudyBase
from judgekit.study.generating.perturbing import claim_template
from judgekit.study.generating.planning import Plan, plan_for
from judgekit.study.generating.setup import Setup
from judgekit.study.generating.tasks import NotDownloaded
from judgekit.study.status import StatusPart

_COMMAND = "judgekit generate"
_CAVEAT = (
    "Cache quantization is simulated: values are rounded and restored, and cache sizes are what "
    "the packed form would take. Methods share a prefill and a batch, so seconds belong to the "
    "whole batch, and for end-to-end methods include the trace. Peak memory is the highest so far "
    "in the process, earlier work included. Neither tells how a method would do in service."
)
_CUT_OFFS = {
    "answers_cut_off": "answers stopped at max_answer_tokens. {grading}",
    "traces_cut_off": "answers follow a trace that was cut off.",
}
_NOTABLE_SHARE = 0.05  # Fewer cut-offs are counted in the report's table, without a warning.
_BY_METHOD = """SELECT model, method, count(*) AS n,
    sum(o.stop_reason = 'length') AS answers_cut_off,
    coalesce(sum(t.stop_reason = 'length'), 0) AS traces_cut_off,
    coalesce(sum(is_imported), 0) AS traces_imported,
    avg(t.length) AS trace_tokens, avg(o.length) AS answer_tokens,
    avg(tokens_kept) AS tokens_kept, avg(cache_bytes) AS cache_bytes,
    avg(seconds) AS batch_seconds, avg(size) AS batch_size, max(peak_bytes) AS peak_bytes,
    group_concat(DISTINCT hardware) AS hardware
    FROM outputs o JOIN generated USING (id) JOIN engine_calls ON number = batch
    LEFT JOIN traces t ON t.key = trace GROUP BY model, method ORDER BY min(o.key)"""
_BY_STAGE = """SELECT stage, hardware, count(*) AS batches, sum(tokens) AS tokens,
    sum(seconds) AS seconds, sum(tokens) / sum(seconds) AS tokens_per_second,
    max(peak_bytes) AS peak_bytes FROM engine_calls
    GROUP BY stage, hardware ORDER BY min(number)"""

# Methods whose cache was as large as the uncompressed one at every question of a task.
_IDLE = """WITH own AS (
        SELECT model, task, question_id, seed, method, cache_bytes,
            json_extract(settings, '$.family') AS family, method LIKE '%+e2e' AS end_to_end
        FROM outputs JOIN generated USING (id) JOIN recipes ON recipes.key = recipe
        WHERE json_extract(settings, '$.checkpoint') = ''
    ) SELECT model, task, own.method
    FROM own JOIN own whole USING (model, task, question_id, seed, end_to_end)
    WHERE whole.family = 'full_kv' AND own.family NOT IN ('full_kv', 'no_think')
    GROUP BY model, task, own.method HAVING min(own.cache_bytes = whole.cache_bytes)"""

# Each column's heading, and the unit and format of its numbers.
_SHOWN = {
    "n": ("Outputs", 1, ",.0f"),
    "answers_cut_off": ("Answers cut off", 1, ",.0f"),
    "traces_cut_off": ("Traces cut off", 1, ",.0f"),
    "trace_tokens": ("Trace tokens", 1, ",.0f"),
    "tokens_kept": ("Tokens kept", 1, ",.0f"),
    "cache_bytes": ("Cache, MB", 1e6, ",.2f"),
    "batch_seconds": ("Batch seconds", 1, ",.2f"),
    "batch_size": ("Methods in batch", 1, ",.1f"),
    "batches": ("Batches", 1, ",.0f"),
    "tokens": ("Tokens written", 1, ",.0f"),
    "seconds": ("Seconds", 1, ",.1f"),
    "tokens_per_second": ("Tokens a second", 1, ",.1f"),
    "peak_bytes": ("Peak memory, GB", 1e9, ",.2f"),
}


def status_part(study: StudyBase, db: Database) -> StatusPart:
    methods = records(db, _BY_METHOD)
    notes = _cautions(db, methods, 0)
    try:
        plan = _plan(study, db)
    except NotDownloaded as error:
        return StatusPart({}, [*notes, str(error)], _COMMAND)
    except InputError as error:  # A finished study may have travelled without its task files.
        notes.append(f"Cannot tell what is left to generate. {error}")
        return StatusPart({}, notes, None if methods else _COMMAND)
    if plan is None:
        return StatusPart({}, notes, None)
    if plan.retired:
        notes.append(
            f"study.toml no longer asks for {plural(plan.retired, 'generated output')}. "
            "They stay in the study and in its audit."
        )
    row = {"generation": "asked for", "done": plan.done, "missing": plan.missing}
    due = f"{_COMMAND} --replace" if plan.conflict else _COMMAND if plan.todo else None
    return StatusPart({"generation": [row]}, [*notes, *filter(None, [plan.conflict])], due)


def report_sections(study: StudyBase, db: Database) -> list[StudySection]:
    if not (methods := records(db, _BY_METHOD)):
        return []
    stages, warnings = records(db, _BY_STAGE), _cautions(db, methods, _NOTABLE_SHARE)
    try:
        plan = _plan(study, db)
    except InputError:
        plan = None
    if plan and plan.conflict:
        warnings.append(f"{plan.conflict} The outputs may not be those that study.toml describes.")
    elif plan and plan.todo:
        warnings.append(f"Generation is unfinished: {plural(plan.missing, 'output')} to go.")
    keys = ["model", "method"] if len({row["model"] for row in methods}) > 1 else ["method"]
    by_method = _grid("Means for each method, with the highest peak memory", methods, keys)
    by_method.footnotes += dict.fromkeys(map(_weights_note, stored.recipes(db).values()))
    by_method.footnotes += dict.fromkeys(
        filter(None, map(_options_note, stored.recipes(db).values()))
    )
    if any(row["traces_imported"] for row in methods):
        most = max(row["traces_imported"] for row in methods)
        by_method.footnotes.append(f"imported, and not written here: {plural(most, 'trace')}")
    by_stage = _grid("All the work done, replaced outputs included", stages, ["stage", "hardware"])
    tables = {"generation": pd.DataFrame(methods), "generation_work": pd.DataFrame(stages)}
    title = "How were the outputs generated?"
    return [StudySection("generation", title, _CAVEAT, [by_method, by_stage], tables, warnings)]


def manifest_part(study: StudyBase, db: Database) -> dict[str, Any]:
    if not (recipes := list(stored.recipes(db).values())):
        return {}
    part = {"conditions": recipes, "work": records(db, _BY_STAGE), "note": _CAVEAT}
    if stored.value(db, "SELECT 1 FROM perturbed"):
        part["perturbation"] = claim_template()
    return {"generation": part}


def _plan(study: StudyBase, db: Database) -> Plan | None:
    config = study._config()
    if config.generation is None:
        return None
    return plan_for(Setup(config, study.folder, db, may_download=False), db)


def _cautions(db: Database, methods: list[dict[str, Any]], least_share: float) -> list[str]:
    """Cut-offs are mentioned if they are more than `least_share` of some method's outputs."""
    notes, total = [], sum(row["n"] for row in methods)
    is_rag = any(recipe["protocol"] == "rag" for recipe in stored.recipes(db).values())
    grading = (
        "They are graded on what they had written."
        if is_rag
        else "Unless one had marked its final answer by then, it is graded as giving none."
    )
    for column, wording in _CUT_OFFS.items():
        what = wording.format(grading=grading)
        if any(row[column] > least_share * row["n"] for row in methods):
            notes.append(f"{sum(row[column] for row in methods):,} of {total:,} generated {what}")
    return [*notes, *_idle_notes(db)]


def _idle_notes(db: Database) -> list[str]:
    """A model's tasks share a note if the same methods were idle on them."""
    methods, tasks = defaultdict(list), defaultdict(list)
    for model, task, method in db.execute(_IDLE):
        methods[model, task].append(method)
    for (model, task), idle in methods.items():
        tasks[model, listed(idle)].append(task)
    return [
        f"Nothing was compressed by {names} on {listed(where)} with {quoted(model)}: every trace "
        "or passage fitted in the budget, or in the part kept at full precision."
        for (model, names), where in tasks.items()
    ]


def _weights_note(recipe: dict[str, Any]) -> str:
    name = f"{recipe['method']} is {recipe['checkpoint']}" if recipe["checkpoint"] else None
    return f"{name or recipe['model']}: revision {recipe['revision'][:18]}, {recipe['dtype']}"


def _options_note(recipe: dict[str, Any]) -> str:
    in_the_name = ("budget", "bits", "source_digest")
    options = [
        f"{key} {value}" for key, value in recipe["options"].items() if key not in in_the_name
    ]
    return f"the options of {recipe['method']}: {', '.join(options)}" if options else ""


def _grid(caption: str, rows: list[dict[str, Any]], keys: list[str]) -> Grid:
    has_traces = any(row.get("trace_tokens") is not None for row in rows)
    columns = [name for name in _SHOWN if name in rows[0] and (has_traces or "trace" not in name)]

    def cell(value: float | None, name: str) -> Cell:
        _, unit, form = _SHOWN[name]
        return Cell(UNDEFINED if value is None else format(value / unit, form))

    return Grid(
        caption,
        [*(key.capitalize() for key in keys), *(_SHOWN[name][0] for name in columns)],
        [[*(Cell(row[key]) for key in keys), *(cell(row[n], n) for n in columns)] for row in rows],
        key_columns=len(keys),
    )
