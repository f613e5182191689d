"""How a study's labelling went."""

from typing import Any

import pandas as pd

from judgekit.labeling.quality import FASTEST_WORDS_A_SECOND
from judgekit.report.blocks import Block, Section
from judgekit.report.display import Cell, DisplayTable
from judgekit.report.wording import UNDEFINED

_CAVEAT = "These figures describe the labelled items as they are, without the sample's weights."


def section(
    labels: pd.DataFrame,
    progress: list[dict[str, Any]],
    work: list[dict[str, Any]],
    rushed_seconds: float,
    warnings: list[str],
) -> Section:
    named = labels.groupby(["kind", "failure"]).size().rename("labels").reset_index()
    failures = named[["failure", "kind", "labels"]].to_dict("records")
    rushed = (
        f"Rushed: under {rushed_seconds:g} seconds, or valid at over "
        f"{FASTEST_WORDS_A_SECOND} words of output a second. Rushed labels still count. "
        "Agreement and kappa are with the others, on the shared items."
    )
    blocks: list[Block] = [_CAVEAT, _table("Progress", progress, 1)]
    blocks += [
        _table("Pace and agreement", work, 3, rushed),
        _table("Kinds of failure", failures, 2),
    ]
    tables = {
        "label_queues": pd.DataFrame(progress),
        "annotator_work": pd.DataFrame(work),
        "label_details": labels.drop(columns=["output", "round"]),
    }
    filled = {name: table for name, table in tables.items() if len(table)}
    return Section("labelling", "Labelling", blocks, tables=filled, warnings=warnings)


def _table(caption: str, rows: list[dict[str, Any]], keys: int, *footnotes: str) -> DisplayTable:
    def cell(value: object) -> Cell:
        text = f"{value:,}" if type(value) is int else str(value)
        return Cell(UNDEFINED if value is None else text)

    header = [name.replace("_", " ").capitalize() for row in rows[:1] for name in row]
    cells = [[cell(value) for value in row.values()] for row in rows]
    return DisplayTable(caption, header, cells, keys, footnotes=list(footnotes))
