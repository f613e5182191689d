"""Degenerate outputs, and the grades that rest on a guess."""

from judgekit.degeneracy import KINDS
from judgekit.records import ALL
from judgekit.report.blocks import Block, Section
from judgekit.report.display import Cell, DisplayTable, grouped
from judgekit.report.tables import Tables
from judgekit.report.wording import capitalised, count


def section(tables: Tables) -> Section | None:
    kinds, rules = tables.rows("degenerate_outputs"), tables["answer_rules"]
    blocks: list[Block] = []
    if kinds[list(KINDS)].to_numpy().any():
        rows = [
            [
                row.method,
                count(row.n),
                *(_share(getattr(row, x), row.n) for x in KINDS),
                count(row.audited),
            ]
            for row in kinds.itertuples()
        ]
        audited = f"{capitalised(tables.words.outputs)} among them"
        header = ["Method", "Outputs", "Loops", "Empty", "Thought never ends", audited]
        caption = "Degenerate outputs. An output is of one kind, and a loop comes first."
        blocks.append(DisplayTable(caption, header, rows).saved_as("degenerate_outputs"))
        if tables.about["has_gaps"]:
            blocks.append("The sensitivity section has the gap without them.")
    rules = rules[(rules.model == ALL) & (rules.task == ALL)]
    if rules["count"][rules.is_guess.astype(bool)].any():
        rules = rules.rename(columns={"count": "found"})
        by_method = list(grouped(rules, "method"))
        names = [row.rule + (" (a guess)" if row.is_guess else "") for row in by_method[0][1]]
        rows = [[name, *(_share(x.found, x.n) for x in own)] for (name,), own in by_method]
        caption = (
            "How each final answer was found. A guess takes a value that the reply did not call "
            "its answer. In a study, `judgekit grades --guessed` lists those."
        )
        blocks.append(DisplayTable(caption, ["Method", *map(capitalised, names)], rows))
    return (
        Section("outputs", "Outputs and their grades", blocks, link="Outputs") if blocks else None
    )


def _share(part: int, whole: int) -> Cell:
    return Cell(count(part), f"{part / whole:.1%}" if part else "")
