"""Some outputs on which a judge and the labels differ, with their texts."""

from typing import Any, NamedTuple

from judgekit.report.blocks import Block, Heading, Section, Template
from judgekit.report.tables import Tables

MAX_EXAMPLES = 40  # Of each kind of error.
MAX_CHARACTERS = 12_000  # Of each text, so that the page can still be sent by mail.
_TEXTS = {
    "question": "Question",
    "reference_answer": "Reference answer",
    "context": "Context",
    "output": "Output",
}


class Example(NamedTuple):
    output: Any
    judges: list[str]
    texts: list[tuple[str, str]]


def section(tables: Tables) -> Section:
    words = tables.words
    titles = {
        "false alarm": f"False alarms: labelled {words.valid}, rejected by a judge",
        "miss": f"Misses: labelled {words.invalid}, accepted by a judge",
    }
    blocks: list[Block] = []
    for error, title in titles.items():
        shown, total = _examples(tables, error)
        blocks.append(Heading(title))
        if not total:
            blocks.append("None." if tables.about["n_labelled"] else "None to show without labels.")
        elif total > len(shown):
            blocks.append(
                f"{len(shown)} of {total:,} outputs, taken from each method in turn, with those "
                "that most judges got wrong first. All are in disagreements.csv."
            )
        blocks.append(Template("examples.html", {"examples": shown, "about": tables.about}))
    return Section("disagreements", "Disagreements", blocks)


def _examples(tables: Tables, error: str) -> tuple[list[Example], int]:
    """Some outputs with this error, and how many there are.

    Methods take turns, and each leads with the outputs on which most judges erred.
    """
    rows = tables["disagreements"].query("error == @error")
    outputs = rows.assign(judges=rows.groupby("id").judge.transform("size")).drop_duplicates("id")
    outputs = outputs.sort_values(["note", "judges"], ascending=[True, False], kind="stable")
    outputs = outputs.assign(turn=outputs.groupby("method").cumcount())
    chosen = []
    in_turns = outputs.sort_values(["turn", "method"], kind="stable")
    for output in in_turns[:MAX_EXAMPLES].itertuples():
        own = rows[rows.id == output.id]
        texts = [(title, getattr(output, column)) for column, title in _TEXTS.items()]
        texts += [(f"Explanation by {row.judge}", row.explanation) for row in own.itertuples()]
        shown = [(title, _shortened(text)) for title, text in texts if text]
        chosen.append(Example(output, list(own.judge), shown))
    return chosen, len(outputs)


def _shortened(text: str) -> str:
    if len(text) <= MAX_CHARACTERS:
        return text
    half, cut = MAX_CHARACTERS // 2, len(text) - MAX_CHARACTERS
    gap = f"[{cut:,} characters left out; see disagreements.csv]"
    return f"{text[:half]}\n\n{gap}\n\n{text[-half:]}"
