"""Every output on which a judge and the labels differ, with all that was said of it."""

import math
from typing import Any, NamedTuple

from judgekit.calibration.tables.disagreements import Opinion
from judgekit.records import ALL
from judgekit.report.blocks import Block, Section, Template
from judgekit.report.display import grouped
from judgekit.report.tables import Tables
from judgekit.report.texts import MAX_CHARACTERS, Text, Texts
from judgekit.report.wording import and_list, count, plural

_TEXTS = {
    "question": "Question",
    "reference_answer": "Reference answer",
    "context": "Context",
    "output": "Output",
}
PRINTED = 8


class Example(NamedTuple):
    anchor: str
    title: str
    summary: str
    facets: dict[str, list[str]]
    texts: list[Text]
    readings: list[list[str]]


def section(tables: Tables) -> Section:
    found = _in_turns(tables)
    if not found:
        none = "None." if tables.about["n_labelled"] else "None to show without labels."
        return Section("disagreements", "Disagreements", [none])
    said, texts = tables.analysis.opinions(tables["disagreements"].id), Texts()
    examples: list[Example] = []
    for rows in found:
        if not texts.is_full:
            examples.append(_example(tables, f"d{len(examples)}", rows, said[rows[0].id], texts))
    text = (
        f"On {plural(len(found), 'output')} a judge differs from the labels. Methods take turns, "
        "and each begins with those that most judges got wrong."
    )
    if left_out := len(found) - len(examples):
        text += (
            f" The page holds {MAX_CHARACTERS:,} characters of text, so the last {left_out:,} are "
            "only in disagreements.csv."
        )
    values = {"examples": examples, "printed": PRINTED, "file": "disagreements.csv"}
    blocks: list[Block] = [text, Template("examples.html", values)]
    return Section("disagreements", "Disagreements", blocks)


def _in_turns(tables: Tables) -> list[list[Any]]:
    """Each output's rows."""
    rows = tables["disagreements"]
    outputs = rows.assign(judges=rows.groupby("id").judge.transform("size")).drop_duplicates("id")
    outputs = outputs.sort_values(["note", "judges"], ascending=[True, False], kind="stable")
    outputs = outputs.assign(turn=outputs.groupby("method").cumcount())
    by_id = dict(grouped(rows, "id"))
    return [by_id[id,] for id in outputs.sort_values(["turn", "method"], kind="stable").id]


def _example(
    tables: Tables, anchor: str, rows: list[Any], said: list[Opinion], texts: Texts
) -> Example:
    output, unit = rows[0], tables.about["length_unit"]
    errors = list(dict.fromkeys(row.error for row in rows))
    by = [f"{one} by {and_list([x.judge for x in rows if x.error == one])}" for one in errors]
    length = "" if unit == "none" else f"{count(output.length)} {unit}"
    summary = " · ".join(filter(None, [output.method, length, *by, output.note]))
    facets = {"judge": [row.judge for row in rows], "error": errors, "method": [output.method]}
    facets |= {"task": [] if output.task == ALL else [output.task], "length": [output.length_bin]}
    given = ((title, getattr(output, column)) for column, title in _TEXTS.items())
    shown = [texts.shown(title, text, anchor) for title, text in given if text]
    heard = [one for one in said if one.role != "judge" or one.rater in tables.judges]
    return Example(anchor, output.id, summary, facets, shown, [_row(tables, x) for x in heard])


def _row(tables: Tables, said: Opinion) -> list[str]:
    words = tables.words
    label = "none" if math.isnan(said.label) else words.valid if said.label else words.invalid
    if said.failure:
        label += f": {said.failure.replace('_', ' ')}"
    role = words.labeller if said.role == "annotator" else said.role
    return [f"{said.rater} ({role})", label, said.reason]
