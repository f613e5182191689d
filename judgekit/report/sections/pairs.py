"""The baseline's output and a method's side by side, where the chain flipped."""

from typing import Any

from markupsafe import Markup

from judgekit.calibration.tables.flips import MAX_PAIRS as MAX_LISTED
from judgekit.markup import rendered
from judgekit.markup.maths import FORMULA
from judgekit.report.blocks import Block, Section, Template
from judgekit.report.sections.disagreements import Example
from judgekit.report.tables import Tables
from judgekit.report.texts import Text, Texts
from judgekit.report.wording import plural

MAX_PAIRS, MAX_CHARACTERS, PRINTED = 200, 2_000_000, 3
_WHO = {"labels": "both labels", "one label": "one label, and {}", "judges": "no label, only {}"}
_MARK = Markup('{}<mark class="parting">they part here</mark> {}')


def section(tables: Tables) -> Section | None:
    pairs = tables["matched_examples"]
    with_texts = pairs[(pairs.output != "") & (pairs.baseline_output != "")]
    whole = with_texts.head(MAX_PAIRS)
    sizes = whole.output.map(len) + whole.baseline_output.map(len)
    whole = whole[sizes.astype(int).cumsum() < MAX_CHARACTERS]
    if with_texts.empty:
        return None
    texts, words = Texts(), tables.words
    examples = [_example(tables, f"p{at}", one, texts) for at, one in enumerate(whole.itertuples())]
    both = "Both answers are right" if tables.about["graded"] else "Both answer one question"
    text = (
        f"{both}, and one {words.judged} is {words.invalid}: the method's (worse) or the "
        "baseline's (better). Pairs with labels come first, since a judge may be wrong."
    )
    if len(whole) < len(pairs):
        text += f" {_left_out(len(whole), len(with_texts), len(pairs))}"
    values = {"examples": examples, "printed": PRINTED, "file": "matched_examples.csv"}
    blocks: list[Block] = [text, Template("examples.html", values)]
    return Section("pairs", "Side by side", blocks)


def _left_out(shown: int, with_texts: int, listed: int) -> str:
    text = f"The page shows {shown:,} of the {plural(listed, 'pair')} in matched_examples.csv."
    if shown < with_texts:
        text += f" It holds up to {MAX_PAIRS} pairs and {MAX_CHARACTERS:,} characters."
    if with_texts < listed:
        text += (
            f" For {listed - with_texts:,} a text was not given, or not read from a large table."
        )
    if listed == MAX_LISTED:
        text += " That file stops there, and flips.csv counts all the pairs."
    return text


def _example(tables: Tables, anchor: str, pair: Any, texts: Texts) -> Example:
    shared = _before_a_break(pair.output, pair.parts_at)
    shown = [texts.shown("Question", pair.question, anchor)] if pair.question else []
    for title, text in ((tables.baseline_name, pair.baseline_output), (pair.method, pair.output)):
        parts = (Markup(rendered(part, markdown=True)) for part in (text[:shared], text[shared:]))
        shown.append(Text(title, _MARK.format(*parts), "", anchor))
    summary = f"{pair.method} · {pair.change}, by {_WHO[pair.basis].format(pair.judges)}"
    facets = {"method": [pair.method], "change": [pair.change], "basis": [pair.basis]}
    return Example(anchor, f"{pair.baseline_id} and {pair.id}", summary, facets, shown, [])


def _before_a_break(text: str, at: int) -> int:
    """Not within a word or a formula."""
    at = max(text.rfind(" ", 0, at), text.rfind("\n", 0, at)) + 1
    return next((x.start() for x in FORMULA.finditer(text) if x.start() < at < x.end()), at)
