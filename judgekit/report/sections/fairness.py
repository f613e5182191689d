"""Pairs of outputs that differ in more than their method."""

from judgekit.report.blocks import Section
from judgekit.report.display import Cell, DisplayTable
from judgekit.report.tables import Tables
from judgekit.report.wording import count

MAX_VALUE_CHARACTERS = 30


def section(tables: Tables) -> Section | None:
    if tables["mismatches"].empty:
        return None
    text = (
        "A comparison is fair when the two outputs of a question differ in their method alone. "
        "These pairs differ in more, and every figure still includes them."
    )
    shown = _mismatch_table(tables).saved_as("mismatches")
    return Section("fairness", "Unfair pairs", [text, shown])


def _mismatch_table(tables: Tables) -> DisplayTable:
    rows = []
    for row in tables["mismatches"].itertuples():
        own = Cell(_short(row.value or f"id {row.id}"), note=row.id)
        theirs = Cell(_short(row.baseline_value or f"id {row.baseline_id}"), note=row.baseline_id)
        pairs = f"{count(row.pairs)} of {count(row.n)}"
        rows.append([row.method, row.difference, pairs, own, theirs])
    header = ["Method", "Differs in", "Pairs", "Its own", "The baseline's"]
    caption = "Each difference, with the values or the ids of the first pair that has it."
    return DisplayTable(caption, header, rows, key_columns=2)


def _short(text: str) -> str:
    if len(text) <= MAX_VALUE_CHARACTERS:
        return text
    return text[:MAX_VALUE_CHARACTERS] + "\N{HORIZONTAL ELLIPSIS}"
