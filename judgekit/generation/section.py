"""How a study's outputs were generated."""

from typing import Any

import pandas as pd

from judgekit.errors import plural
from judgekit.report.blocks import Block, Section
from judgekit.report.display import Cell, DisplayTable
from judgekit.report.wording import UNDEFINED

CAVEAT = (
    "Cache quantization is simulated: values are rounded and restored, and cache sizes are what "
    "the packed form would take. A question's methods share a prefill, so their seconds are "
    "counted together, as its share of the batch. End to end they include the trace. Peak memory "
    "is the highest so far in the process, earlier work included. "
    "Neither tells how a method would do in service."
)
# Each column's heading, and the unit and format of its numbers.
_SHOWN = {
    "n": ("Outputs", 1, ",.0f"),
    "answers_cut_off": ("Answers cut off", 1, ",.0f"),
    "traces_cut_off": ("Traces cut off", 1, ",.0f"),
    "trace_tokens": ("Trace tokens", 1, ",.0f"),
    "tokens_kept": ("Tokens kept", 1, ",.0f"),
    "cache_bytes": ("Cache, MB", 1e6, ",.2f"),
    "batch_seconds": ("Seconds a question", 1, ",.2f"),
    "batch_size": ("Methods together", 1, ",.1f"),
    "batches": ("Jobs", 1, ",.0f"),
    "tokens": ("Tokens written", 1, ",.0f"),
    "seconds": ("Seconds", 1, ",.1f"),
    "tokens_per_second": ("Tokens a second", 1, ",.1f"),
    "peak_bytes": ("Peak memory, GB", 1e9, ",.2f"),
}


def section(
    methods: list[dict[str, Any]],
    stages: list[dict[str, Any]],
    recipes: list[dict[str, Any]],
    served: dict[str, int],
    warnings: list[str],
) -> Section:
    keys = ["model", "method"] if len({row["model"] for row in methods}) > 1 else ["method"]
    by_method = _table("Means for each method, with the highest peak memory", methods, keys)
    by_method.footnotes += dict.fromkeys(map(_weights_note, recipes))
    by_method.footnotes += dict.fromkeys(filter(None, map(_options_note, recipes)))
    if any(row["traces_imported"] for row in methods):
        most = max(row["traces_imported"] for row in methods)
        by_method.footnotes.append(f"imported, and not written here: {plural(most, 'trace')}")
    for origin, traces in served.items():
        by_method.footnotes.append(f"written by a server with {origin}: {plural(traces, 'trace')}")
    if any(recipe.get("protect_closing") for recipe in recipes):
        by_method.footnotes.append("what closes a trace was prefilled with it, and protected")
    by_stage = _table("All the work done, replaced outputs included", stages, ["stage", "hardware"])
    tables = {"generation": pd.DataFrame(methods), "generation_work": pd.DataFrame(stages)}
    title = "How were the outputs generated?"
    blocks: list[Block] = [CAVEAT, by_method, by_stage]
    return Section("generation", title, blocks, tables=tables, warnings=warnings)


def _weights_note(recipe: dict[str, Any]) -> str:
    name = f"{recipe['method']} is {recipe['checkpoint']}" if recipe["checkpoint"] else None
    return f"{name or recipe['model']}: revision {recipe['revision'][:18]}, {recipe['dtype']}"


def _options_note(recipe: dict[str, Any]) -> str:
    in_the_name = ("budget", "bits", "source_digest")
    options = [f"{key} {one}" for key, one in recipe["options"].items() if key not in in_the_name]
    return f"the options of {recipe['method']}: {', '.join(options)}" if options else ""


def _table(caption: str, rows: list[dict[str, Any]], keys: list[str]) -> DisplayTable:
    has_traces = any(row.get("trace_tokens") is not None for row in rows)
    columns = [name for name in _SHOWN if name in rows[0] and (has_traces or "trace" not in name)]

    def cell(value: float | None, name: str) -> Cell:
        _, unit, form = _SHOWN[name]
        return Cell(UNDEFINED if value is None else format(value / unit, form))

    header = [key.capitalize() for key in keys] + [_SHOWN[name][0] for name in columns]
    cells = [[row[key] for key in keys] + [cell(row[n], n) for n in columns] for row in rows]
    return DisplayTable(caption, header, cells, key_columns=len(keys))
