"""The sections that quote outputs: disagreements with the labels, and pairs side by side."""

import math
from typing import Any, NamedTuple

from markupsafe import Markup

from judgekit.calibration.tables.disagreements import Opinion
from judgekit.calibration.tables.flips import MAX_PAIRS as MAX_LISTED
from judgekit.markup import FORMULA, rendered
from judgekit.records import ALL
from judgekit.report.blocks import (
    Block,
    Section,
    Template,
)
from judgekit.report.display import (
    grouped,
)
from judgekit.report.tables import Tables
from judgekit.report.wording import (
    and_list,
    count,
    plural,
)

# The page's limit for disagreements. 5,000 outputs of 4,000 tokens have 80 million characters.
MAX_CHARACTERS = 100_000_000
MAX_PAIRS, MAX_CHARACTERS_OF_PAIRS = 200, 2_000_000
# How many examples of each list appear in print.
PRINTED_DISAGREEMENTS, PRINTED_PAIRS = 8, 3
# A shorter text is repeated, and a longer one is linked to its first appearance.
_SHORTEST_SHARED = 200
_TEXTS = {
    "question": "Question",
    "reference_answer": "Reference answer",
    "context": "Context",
    "output": "Output",
}
_WHO = {"labels": "both labels", "one label": "one label, and {}", "judges": "no label, only {}"}
_MARK = Markup('{}<mark class="parting">they part here</mark> {}')


class Text(NamedTuple):
    """A text on the page. If `html` is empty, the text is the one with this `key` in `home`."""

    title: str
    html: Markup
    key: str
    home: str


class Texts:
    """Renders the texts of a list of examples, each long one only once, and counts their size."""

    def __init__(self) -> None:
        self.characters = 0
        self._homes: dict[str, tuple[str, str]] = {}

    @property
    def is_full(self) -> bool:
        return self.characters > MAX_CHARACTERS

    def shown(self, title: str, text: str, example: str) -> Text:
        """This text, as it appears in the example that has this anchor."""
        if text in self._homes:
            return Text(title, Markup(), *self._homes[text])
        key = ""
        if len(text) >= _SHORTEST_SHARED:
            key, _ = self._homes[text] = f"{example}t{len(self._homes)}", example
        self.characters += len(text)
        return Text(title, Markup(rendered(text, markdown=True)), key, example)


class Quotation(NamedTuple):
    """One output or pair on the page.

    Attributes:
        facets: The values by which the reader can filter the list.
        ratings: For each rater, their name, their rating and their reason.
    """

    anchor: str
    title: str
    summary: str
    facets: dict[str, list[str]]
    texts: list[Text]
    ratings: list[list[str]]


def disagreements_section(tables: Tables) -> Section:
    """Every output on which a judge and the labels differ, with all its ratings."""
    found = _in_turns(tables)
    if not found:
        none = "None." if tables.about["n_labelled"] else "None to show without labels."
        return Section("disagreements", "Disagreements", [none])
    rated, texts = tables.analysis.opinions(tables["disagreements"].id), Texts()
    examples: list[Quotation] = []
    for rows in found:
        if not texts.is_full:
            examples.append(
                _disagreement(tables, f"d{len(examples)}", rows, rated[rows[0].id], texts)
            )
    text = (
        f"On {plural(len(found), 'output')} a judge differs from the labels. Methods take turns, "
        "and each begins with those that most judges got wrong."
    )
    if left_out := len(found) - len(examples):
        text += (
            f" The page holds {MAX_CHARACTERS:,} characters of text, so the last {left_out:,} are "
            "only in disagreements.csv."
        )
    values = {"examples": examples, "printed": PRINTED_DISAGREEMENTS, "file": "disagreements.csv"}
    blocks: list[Block] = [text, Template("examples.html", values)]
    return Section("disagreements", "Disagreements", blocks)


def _in_turns(tables: Tables) -> list[list[Any]]:
    """Each output's rows. The methods take turns, so that the start of the list shows them all."""
    rows = tables["disagreements"]
    outputs = rows.assign(judges=rows.groupby("id").judge.transform("size")).drop_duplicates("id")
    outputs = outputs.sort_values(["note", "judges"], ascending=[True, False], kind="stable")
    outputs = outputs.assign(turn=outputs.groupby("method").cumcount())
    by_id = dict(grouped(rows, "id"))
    return [by_id[id,] for id in outputs.sort_values(["turn", "method"], kind="stable").id]


def _disagreement(
    tables: Tables, anchor: str, rows: list[Any], rated: list[Opinion], texts: Texts
) -> Quotation:
    output, unit = rows[0], tables.about["length_unit"]
    errors = list(dict.fromkeys(row.error for row in rows))
    by = [f"{one} by {and_list([x.judge for x in rows if x.error == one])}" for one in errors]
    length = "" if unit == "none" else f"{count(output.length)} {unit}"
    summary = " · ".join(filter(None, [output.method, length, *by, output.note]))
    facets = {"judge": [row.judge for row in rows], "error": errors, "method": [output.method]}
    facets |= {"task": [] if output.task == ALL else [output.task], "length": [output.length_bin]}
    given = ((title, getattr(output, column)) for column, title in _TEXTS.items())
    shown = [texts.shown(title, text, anchor) for title, text in given if text]
    heard = [one for one in rated if one.role != "judge" or one.rater in tables.judges]
    return Quotation(
        anchor, output.id, summary, facets, shown, [_rating_row(tables, x) for x in heard]
    )


def _rating_row(tables: Tables, rated: Opinion) -> list[str]:
    scale = tables.analysis.settings.rating_scale
    label = "none" if math.isnan(rated.label) else scale.name_of(rated.label)
    if rated.failure:
        label += f": {rated.failure.replace('_', ' ')}"
    role = tables.words.labeller if rated.role == "annotator" else rated.role
    return [f"{rated.rater} ({role})", label, rated.reason]


def pairs_section(tables: Tables) -> Section | None:
    """The baseline's output and a method's side by side, where only one of them is valid."""
    pairs = tables["matched_examples"]
    with_texts = pairs[(pairs.output != "") & (pairs.baseline_output != "")]
    whole = with_texts.head(MAX_PAIRS)
    sizes = whole.output.map(len) + whole.baseline_output.map(len)
    whole = whole[sizes.astype(int).cumsum() < MAX_CHARACTERS_OF_PAIRS]
    if with_texts.empty:
        return None
    texts, words = Texts(), tables.words
    examples = [_pair(tables, f"p{at}", one, texts) for at, one in enumerate(whole.itertuples())]
    both = "Both answers are right" if tables.about["graded"] else "Both answer one question"
    text = (
        f"{both}, and one {words.judged} is {words.invalid}: the method's (worse) or the "
        "baseline's (better). Pairs with labels come first, since a judge may be wrong."
    )
    if len(whole) < len(pairs):
        text += f" {_left_out(len(whole), len(with_texts), len(pairs))}"
    values = {"examples": examples, "printed": PRINTED_PAIRS, "file": "matched_examples.csv"}
    blocks: list[Block] = [text, Template("examples.html", values)]
    return Section("pairs", "Side by side", blocks)


def _left_out(shown: int, with_texts: int, listed: int) -> str:
    """Say which pairs the page does not show, and why."""
    text = f"The page shows {shown:,} of the {plural(listed, 'pair')} in matched_examples.csv."
    if shown < with_texts:
        text += f" It holds up to {MAX_PAIRS} pairs and {MAX_CHARACTERS_OF_PAIRS:,} characters."
    if with_texts < listed:
        text += (
            f" For {listed - with_texts:,} a text was not given, or not read from a large table."
        )
    if listed == MAX_LISTED:
        text += " That file stops there, and flips.csv counts all the pairs."
    return text


def _pair(tables: Tables, anchor: str, pair: Any, texts: Texts) -> Quotation:
    shared = _before_a_break(pair.output, pair.parts_at)
    shown = [texts.shown("Question", pair.question, anchor)] if pair.question else []
    for title, text in ((tables.baseline_name, pair.baseline_output), (pair.method, pair.output)):
        parts = (Markup(rendered(part, markdown=True)) for part in (text[:shared], text[shared:]))
        shown.append(Text(title, _MARK.format(*parts), "", anchor))
    summary = f"{pair.method} · {pair.change}, by {_WHO[pair.basis].format(pair.judges)}"
    facets = {"method": [pair.method], "change": [pair.change], "basis": [pair.basis]}
    return Quotation(anchor, f"{pair.baseline_id} and {pair.id}", summary, facets, shown, [])


def _before_a_break(text: str, at: int) -> int:
    """The last place up to `at` that is neither within a word nor within a formula."""
    at = max(text.rfind(" ", 0, at), text.rfind("\n", 0, at)) + 1
    return next((x.start() for x in FORMULA.finditer(text) if x.start() < at < x.end()), at)
