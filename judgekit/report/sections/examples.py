"""The sections that quote outputs: all that have labels, and pairs side by side."""

import math
import re
from collections import Counter
from hashlib import blake2b
from typing import Any, NamedTuple

from markupsafe import Markup

from judgekit.calibration.tables.disagreements import Opinion, differ
from judgekit.calibration.tables.flips import MAX_PAIRS as MAX_LISTED
from judgekit.errors import plural
from judgekit.markup import FORMULA, rendered
from judgekit.ratings import TIED, VALID, Scale
from judgekit.report.blocks import Section, Template
from judgekit.report.display import named_rows
from judgekit.report.tables import Tables
from judgekit.report.wording import and_list, count

# The page's limit for labelled outputs. 5,000 outputs of 4,000 tokens have 80 million characters.
MAX_CHARACTERS = 100_000_000
MAX_PAIRS, MAX_CHARACTERS_OF_PAIRS = 200, 2_000_000
# Unless the reader filters a list, print has its first examples, as far as these limits allow.
MAX_PRINTED, MAX_PRINTED_CHARACTERS = 4, 10_000
# What a rating below the label is called on each kind of scale, and one above it.
ERRORS = {
    "binary": ("wrongly rejected", "wrongly accepted"),
    "grades": ("graded too low", "graded too high"),
    "pairwise": ("tilted towards b", "tilted towards a"),
}
ANY_ERROR, NO_ERROR = "any error", "no error"
# A shorter text is repeated, and a longer one is linked to its first appearance.
_SHORTEST_SHARED = 200
_QUESTION_IN_BRIEF, _LONGEST_ANCHOR = 160, 80  # In characters.
_SHOWN_FIRST = {
    "question": "Question",
    "reference_answer": "Reference answer",
    "context": "Context",
}
_BASES = {
    "labels": "the labels of both",
    "one label": "one label and {}",
    "judges": "{}, with no label",
}
_LABELLED = {"labels": "both", "one label": "one", "judges": "neither"}
_MARK = Markup('{}<mark class="parting">they differ from here</mark> {}')


class Text(NamedTuple):
    """A text on the page. If `html` is empty, the text is the one with this `key` in `home`."""

    title: str
    html: Markup
    key: str
    home: str
    is_one_of_two: bool = False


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
            key, _ = self._homes[text] = f"text-{len(self._homes)}-of-{example}", example
        self.characters += len(text)
        return Text(title, Markup(rendered(text, markdown=True)), key, example)


class Quotation(NamedTuple):
    """One output or pair on the page.

    Attributes:
        question: The start of its question, which shows while it is folded.
        facets: The values by which the reader can filter the list. `NAME by JUDGE` takes the place
            of `NAME` while that judge is chosen.
        ratings: For each rater, their name, their rating and their reason.
        characters: The length of its texts.
    """

    anchor: str
    title: str
    summary: str
    question: Markup
    facets: dict[str, list[str]]
    texts: list[Text]
    ratings: list[list[str]]
    characters: int


def explorer_section(tables: Tables) -> Section | None:
    """Every labelled output, with its texts and all its ratings."""
    outputs, texts, about = _worst_first(tables), Texts(), tables.about
    if not outputs:
        return None
    examples = [_labelled(tables, *one, texts) for one in outputs if not texts.is_full]
    duplicates = sum(output.is_duplicate for output, _ in outputs)
    item = "pair" if tables.scale.is_pairwise else "output"
    text = f"This list holds the {plural(len(outputs) - duplicates, f'labelled {item}')}"
    if duplicates:
        text += f", and {duplicates:,} more with the same text as one of them"
    text += (
        f". A judge differs from the label on {sum(any(x.values()) for _, x in outputs):,}. "
        f"{item.capitalize()}s that the most judges got wrong come first."
    )
    if left_out := len(outputs) - len(examples):
        text += (
            f" The page has room for {MAX_CHARACTERS:,} characters of text, so it leaves out the "
            f"last {left_out:,}. All that a judge got wrong are in disagreements.csv."
        )
    errors = ERRORS[tables.scale.kind]
    menus = {"judge": tables.judges, "error": [ANY_ERROR, *errors, NO_ERROR]}
    menus |= {name: about[f"{name}s"] for name in ("method", "model", "task")}
    listed = _listed(examples, menus | {"length": about["length_bins"]})
    title = f"Labelled {item}s and the judges' errors"
    return Section("disagreements", title, [text, listed], link="Examples")


def _listed(examples: list[Quotation], menus: dict[str, list[str]]) -> Template:
    """The list of examples, under menus that offer only the values which some example has."""
    offered = {}
    for name, values in menus.items():
        found = {value for one in examples for value in one.facets[name]}
        if name == "error":  # One judge may be right where another is not.
            found.add(NO_ERROR)
        offered[name] = [value for value in values if value in found]
    printed = characters = 0
    for example in examples[:MAX_PRINTED]:
        characters += example.characters
        printed += characters <= MAX_PRINTED_CHARACTERS
    return Template("examples.html", {"examples": examples, "menus": offered, "printed": printed})


def _worst_first(tables: Tables) -> list[tuple[Any, dict[str, str]]]:
    """Each labelled output with its `_errors`. Among equals, the methods take turns."""
    scale, turns, keyed = tables.scale, Counter[Any](), []
    for output in named_rows(tables.analysis.labelled_outputs()):
        errors = _errors(output, scale)
        wrong = sum(map(bool, errors.values()))
        rank = (math.isnan(output.label), not wrong, _is_tied(output, scale), -wrong)
        turns[rank, output.method] += 1
        keyed.append(((rank, turns[rank, output.method], output.method), output, errors))
    return [(output, errors) for _, output, errors in sorted(keyed, key=lambda one: one[0])]


def _errors(output: Any, scale: Scale) -> dict[str, str]:
    """For each judge that can be compared with the label: its error, or nothing if it is right."""
    too_low, too_high = ERRORS[scale.kind]
    errors = {}
    for rated in output.opinions:
        if rated.role == "judge" and not math.isnan(rated.label - output.label):
            error = too_low if rated.label < output.label else too_high
            errors[rated.rater] = error if differ(rated.label, output.label, scale) else ""
    return errors


def _is_tied(output: Any, scale: Scale) -> bool:
    return scale.is_binary and output.label == TIED


def _labelled(tables: Tables, output: Any, errors: dict[str, str], texts: Texts) -> Quotation:
    anchor = _anchor("output", output.id)
    heard = [one for one in output.opinions if one.role != "judge" or one.rater in tables.judges]
    facets = {name: [getattr(output, name)] for name in ("method", "model", "task")}
    facets |= {"length": [output.length_bin], "judge": list(errors)}
    facets["error"] = _error_facet(*errors.values())
    facets |= {f"error by {judge}": _error_facet(error) for judge, error in errors.items()}

    given = [(title, getattr(output, column)) for column, title in _SHOWN_FIRST.items()]
    answers = [("Output", output.output)]
    if tables.scale.is_pairwise:
        facets["method"].append(output.opponent)
        a, b = _sides(tables, output)
        answers = [(a, output.output), (b, output.opponent_output)]
    shown = [texts.shown(title, text, anchor) for title, text in given if text]
    shown += [
        texts.shown(title, text, anchor)._replace(is_one_of_two=len(answers) == 2)
        for title, text in answers
        if text
    ]
    question = output.question or (output.question_id and f"Question {output.question_id}")
    return Quotation(
        anchor,
        output.id,
        _summary(tables, output, errors),
        _in_brief(question),
        facets,
        shown,
        [_rating_row(tables, one) for one in heard],
        sum(len(text) for _, text in given + answers) + sum(len(one.reason) for one in heard),
    )


def _sides(tables: Tables, pair: Any) -> tuple[str, str]:
    """What a pair's two outputs are called: by their letters, and by any methods."""
    if len(tables.about["methods"]) == 1:
        return "a", "b"
    return f"{pair.method} (a)", f"{pair.opponent} (b)"


def _error_facet(*errors: str) -> list[str]:
    """The choices of the menu `error` that an output with these judges' errors fits."""
    if made := [error for error in dict.fromkeys(errors) if error]:
        return [ANY_ERROR, *made]
    return [NO_ERROR] if errors else []


def _summary(tables: Tables, output: Any, errors: dict[str, str]) -> str:
    """An output's method, length and label, and the judges that erred on it."""
    scale, unit = tables.scale, tables.about["length_unit"]
    parts = [output.method]
    if scale.is_pairwise:
        parts = [" against ".join(_sides(tables, output))]
    elif unit != "none":
        parts.append(f"{count(output.length)} {unit}")
    if math.isnan(output.label):
        parts.append("not audited, because its final answer is not graded as right")
    elif _is_tied(output, scale):
        parts.append("the labels are tied")
    else:
        parts.append(f"labelled {_name_of(tables, output.label)}")
    for error in ERRORS[scale.kind]:
        if judges := [judge for judge, own in errors.items() if own == error]:
            parts.append(f"{error} by {and_list(judges)}")
    return " · ".join(parts)


def _anchor(kind: str, output_id: str) -> str:
    """An example's address, which stays the same when the report is saved again.

    >>> _anchor("output", "q1-full_kv"), _anchor("output", "q1 kivi@2")
    ('output-q1-full_kv', 'output-q1-kivi-2-9eeece1a')
    """
    plain = re.sub("[^A-Za-z0-9_-]+", "-", output_id)[:_LONGEST_ANCHOR]
    if plain != output_id:  # Two ids may differ only in what was taken out.
        plain += "-" + blake2b(output_id.encode(errors="replace"), digest_size=4).hexdigest()
    return f"{kind}-{plain}"


def _in_brief(question: str) -> Markup:
    """The start of a question, on one line."""
    text = " ".join(question[: 10 * _QUESTION_IN_BRIEF].split())
    if len(text) > _QUESTION_IN_BRIEF:
        end = _before_a_break(text, _QUESTION_IN_BRIEF) or _QUESTION_IN_BRIEF
        text = text[:end] + "\N{HORIZONTAL ELLIPSIS}"
    return Markup(rendered(text))


def _name_of(tables: Tables, rating: float) -> str:
    """A rating in the words of the rest of the page."""
    if tables.scale.is_binary:
        return tables.words.valid if rating == VALID else tables.words.invalid
    return tables.scale.name_of(rating)


def _rating_row(tables: Tables, rated: Opinion) -> list[str]:
    label = "none" if math.isnan(rated.label) else _name_of(tables, rated.label)
    if rated.failure:
        label += f": {rated.failure.replace('_', ' ')}"
    role = tables.words.labeller if rated.role == "annotator" else rated.role
    return [f"{rated.rater} ({role})", label, rated.reason]


def pairs_section(tables: Tables) -> Section | None:
    """The baseline's output and a method's side by side, where only one of them is valid."""
    pairs = tables["matched_examples"]
    with_texts = pairs[(pairs.output != "") & (pairs.baseline_output != "")]
    if with_texts.empty:
        return None
    in_turns = with_texts.assign(turn=with_texts.groupby("change").cumcount())
    whole = in_turns.sort_values("turn", kind="stable").head(MAX_PAIRS)
    sizes = whole.output.map(len) + whole.baseline_output.map(len)
    whole = whole[sizes.astype(int).cumsum() < MAX_CHARACTERS_OF_PAIRS]
    texts, words = Texts(), tables.words
    examples = [_pair(tables, one, texts) for one in named_rows(whole)]
    text = (
        f"Each pair has {'right ' if tables.about['graded'] else ''}answers to one question, from "
        f"{tables.baseline_name} and from another method. It is “worse” if the other method's "
        f"answer alone is {words.invalid}, and “better” "
        "in the opposite case. The list takes the two kinds in turn, so it does not show which is "
        "more common. Within each kind, pairs with labels come first, since a judge may be wrong."
    )
    if len(whole) < len(pairs):
        text += f" {_left_out(len(whole), len(with_texts), len(pairs))}"
    menus = {"change": ["worse", "better"], "method": tables.about["methods"]}
    listed = _listed(examples, menus | {"labelled": list(_LABELLED.values())})
    return Section("pairs", "Side by side", [text, listed])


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


def _pair(tables: Tables, pair: Any, texts: Texts) -> Quotation:
    anchor, shared = _anchor("pair", pair.id), _before_a_break(pair.output, pair.parts_at)
    shown = [texts.shown("Question", pair.question, anchor)] if pair.question else []
    for title, text in ((tables.baseline_name, pair.baseline_output), (pair.method, pair.output)):
        parts = (Markup(rendered(part, markdown=True)) for part in (text[:shared], text[shared:]))
        shown.append(Text(title, _MARK.format(*parts), "", anchor, is_one_of_two=True))
    return Quotation(
        anchor,
        f"{pair.baseline_id} and {pair.id}",
        f"{pair.method} · {pair.change}, according to {_BASES[pair.basis].format(pair.judges)}",
        _in_brief(pair.question),
        {"method": [pair.method], "change": [pair.change], "labelled": [_LABELLED[pair.basis]]},
        shown,
        [],
        len(pair.question) + len(pair.output) + len(pair.baseline_output),
    )


def _before_a_break(text: str, at: int) -> int:
    """The last place up to `at` that is neither within a word nor within a formula."""
    at = max(text.rfind(" ", 0, at), text.rfind("\n", 0, at)) + 1
    return next((x.start() for x in FORMULA.finditer(text) if x.start() < at < x.end()), at)
