"""Words, number formats and plain text that every form of the report shares."""

import math
import re
import textwrap
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

from judgekit.errors import plural
from judgekit.options import AuditOptions

Format = Callable[..., str]
UNDEFINED = "\N{EN DASH}"

# The terminal's width, and what it gets in place of typographic signs.
WIDTH = 88
_ASCII = str.maketrans({"\N{MINUS SIGN}": "-", UNDEFINED: "-", "“": '"', "”": '"'})

WHY_MATCHED = (
    "The two sides differ in accuracy, so the plain gap compares different questions. A method "
    "that gets only the easy ones right can look better than it is."
)

_COMPRESSION = re.compile(
    r"kv|cache|compress|press\b|quant|\dbit|\bint[248]|evict|streaming|h2o|tova|kivi|knorm|@\d",
    re.I,
)
# An interval as wide as this, of a share or of a difference of two, rules nothing out.
_ANY_SHARE, _ANY_DIFFERENCE = 0.98, 1.9

TARGET_WORDS = {"new_questions": "new questions like these", "these_outputs": "these outputs alone"}
MAIN_CLAIMS = ("gap_exists", "rate_off", "gap_off")
CLAIM_TITLES = {
    "gap_exists": "There is a gap",
    "rate_off": "Rate is off",
    "gap_off": "Gap is off",
    "gap_overstated": "Exaggerates the gap",
    "gap_understated": "Understates the gap",
    "stricter_on_compressed": "Stricter on compressed",
    "stricter_on_short": "Stricter on short outputs",
    "gap_at_equal_length": "Gap at equal length",
}


_SMALL_NUMBERS = ("no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_KAPPA_WORDS = ("poor", "weak", "moderate", "good", "very good")


class Words:
    """An audit's own names, which follow its scale, its criterion and who gave its labels.

    Attributes:
        labels, labels_alone, labeller: The labels, the estimator that uses only them, and one who
            gave them.
        people, people_do, people_are: All who gave them, and the same with a verb.
        is_census, corrected: Whether every output has a label, so that nothing needs correcting,
            and the heading of the figures that rest on the labels.
        outputs: What is audited: outputs, right answers or pairs.
        labelled: The heading of a count of labelled texts.
        judged: The part of an output that is rated.
        valid, invalid: The ends of a binary scale, as adjectives.
        failure: On that scale, what a method does when it fails, as a verb and the rest.
        criterion: What raters were asked, as in `whether each output is valid`.
        rated: What judges did, as in `graded each output from 1 to 5`.
        measure, rate, rate_heading: The tables' rate in full, in short, and with its unit.
        score, score_heading: The leaderboard's score, in which higher is always better.
        number, signed, unit: The formats of a rate and of a difference, and the latter's unit.
        group: As in `the compressed methods`.
    """

    def __init__(self, about: dict[str, Any], settings: AuditOptions, simulated: bool) -> None:
        self._scale = scale = settings.rating_scale
        self._name_the_labels(about["label_kind"] == "model", simulated, about["n_annotators"])
        self.is_census = 0 < about["n_known"] == about["n_audited"]
        self.corrected = "By the labels" if self.is_census else "Corrected"
        self.outputs = "right answers" if about["graded"] else "outputs"
        if scale.is_pairwise:
            self.outputs = "pairs"
        has_duplicates = about["n_texts"] < about["n_audited"]
        self.labelled = "Distinct texts labelled" if has_duplicates else "Labelled"
        self.kappa = "kappa" if scale.is_binary else "weighted kappa"
        self.number: Format = coefficient if scale.is_graded else points
        self.signed: Format = partial(self.number, signed=True)
        self.unit = "grade points" if scale.is_graded else "percentage points"
        is_compressed = any(map(_COMPRESSION.search, [settings.baseline, *about["compressed"]]))
        self.group = settings.group_name or ("compressed" if is_compressed else "other")

        # The default criterion is about chains of reasoning only if there are final answers.
        own = "" if settings.criterion == "chain" else f" for “{settings.criterion}”"
        self.criterion: str
        self.judged, self.valid, self.invalid = "output", scale.best.name, scale.worst.name
        if scale.is_binary:
            self._name_the_verdicts(settings.criterion, about["graded"])
            self.rated = f"assessed {self.criterion}"
        elif scale.is_graded:
            ends = f"from {scale.worst.name} to {scale.best.name}"
            self.measure = self.rate = self.score = "mean grade"
            self.criterion = f"to grade each output {ends}{own}"
            self.rated = f"graded each output {ends}{own}"
        else:
            self.measure = self.rate = self.score = "win rate"
            self.criterion = f"which output of each pair is better{own}"
            self.rated = f"assessed {self.criterion}"
        in_percent = "" if scale.is_graded else " in percent"
        self.rate_heading, self.score_heading = self.rate + in_percent, self.score + in_percent

    def _name_the_labels(self, by_a_model: bool, simulated: bool, n_people: int) -> None:
        self.labels, self.labels_alone, self.labeller = "human labels", "Labels alone", "annotator"
        if simulated:
            self.labels, self.labeller = "simulated labels", "simulated annotator"
        elif by_a_model:
            self.labels, self.labels_alone = "labels from a model", "Model-labelled"
            self.labeller = "labelling model"
        self.people = f"the {self.labeller}{'' if n_people == 1 else 's'}"
        self.people_do = f"{self.people} {'does' if n_people == 1 else 'do'}"
        self.people_are = f"{self.people} {'is' if n_people == 1 else 'are'}"

    def _name_the_verdicts(self, criterion: str, is_graded: bool) -> None:
        self.criterion = f"whether each output is {self.valid}"
        self.measure = f"share of {self.invalid} {self.outputs}"
        self.rate = f"{self.invalid} rate"
        self.failure = ("write", f"{self.invalid} outputs")
        if criterion == "faithfulness":
            self.judged, self.failure = "answer", ("make", "unsupported claims")
            self.criterion = "whether each answer is supported by its sources"
            if is_graded:
                self.measure = "share of right answers that are unsupported by their sources"
        elif criterion != "chain":
            self.valid, self.invalid, self.rate = "passing", "failing", "failure rate"
            self.criterion = f"whether each output passes on “{criterion}”"
            self.failure = ("fail", f"on “{criterion}”")
            self.measure = f"share of {self.outputs} that fail on “{criterion}”"
        elif is_graded:
            self.judged, self.criterion = (
                "chain",
                "whether the reasoning behind each answer is valid",
            )
            self.measure = "share of right answers whose reasoning is invalid"
            self.rate, self.failure = "RWAC/correct", ("use", "invalid reasoning")
        self.score = f"{self.valid} share"

    def counted(self, number: int) -> str:
        """As in `1 right answer` or `200 right answers`."""
        return plural(number, self.outputs.removesuffix("s"))

    def level(self, rate: float) -> str:
        """A rate or a score, with any percent sign."""
        return self.number(rate) + ("" if self._scale.is_graded else "%")

    def amount(self, difference: float) -> str:
        return f"{self.number(difference)} {self.unit}"

    def margin(self, share: float) -> str:
        """This share of the scale, with its unit."""
        size = f"{share * (self._scale.span if self._scale.is_graded else 100):g}"
        return f"{size} {self.unit.removesuffix('s') if size == '1' else self.unit}"

    @property
    def pool(self) -> str:
        """The one name of the pooled methods, for all that people read."""
        return f"{self.group} methods"

    @property
    def claim_titles(self) -> dict[str, str]:
        return claim_titles(self.group)

    @property
    def claim_topics(self) -> dict[str, str]:
        """What each claim is about, within a sentence."""
        of_the_gap = ("gap_off", "gap_overstated", "gap_understated")
        return dict.fromkeys(of_the_gap, "whether a judge's gap is off") | {
            "gap_exists": "whether there is a gap",
            "rate_off": f"whether a judge's overall {self.rate} is off",
            "stricter_on_compressed": f"whether a judge is stricter on the {self.pool}",
            "stricter_on_short": "whether a judge is stricter on short outputs",
            "gap_at_equal_length": "whether there is a gap at equal length",
        }

    @property
    def definition(self) -> str:
        """A sentence that explains the short name of the rate, if that needs one."""
        return f"RWAC/correct is the {self.measure}." if self.judged == "chain" else ""


def claim_titles(group: str) -> dict[str, str]:
    """Each claim's title, where the pooled methods are called `group`."""
    return CLAIM_TITLES | {"stricter_on_compressed": f"Stricter on {group} methods"}


def kappa_word(kappa: float) -> str:
    """How good an agreement is, in steps of 0.2 as Landis and Koch (1977) have them.

    >>> kappa_word(-0.1), kappa_word(0.45), kappa_word(1)
    ('poor', 'moderate', 'very good')
    """
    return _KAPPA_WORDS[min(max(math.floor(round(kappa, 2) * 5 + 1e-9), 0), 4)]


def rank_range(row: Any) -> str:
    """The ranks that a row of the leaderboard could hold."""
    return span([row.best_rank, row.worst_rank], count)


def other_target(target: str) -> str:
    return next(name for name in TARGET_WORDS if name != target)


def points(share: float, signed: bool = False) -> str:
    """A share in percentage points.

    >>> points(0.1234), points(0.2, signed=True), points(-0.0001)
    ('12.3', '+20.0', '0.0')
    """
    return _number(100 * share, 1, signed)


def says_nothing(low: float, high: float) -> bool:
    """Whether an interval of a share, or of a difference of two, rules nothing out.

    >>> says_nothing(0, 1), says_nothing(-76, 0.8), says_nothing(-0.5, 0.6), says_nothing(-9, -1)
    (True, True, False, False)
    """
    if low >= 0:
        return low < 1 - _ANY_SHARE and _ANY_SHARE < high <= 1
    return high > 0.2 and high - low > _ANY_DIFFERENCE and (low < -5 or high > 0.9)


def coefficient(value: float, signed: bool = False) -> str:
    """A value such as kappa or a mean grade, to two decimals."""
    return _number(value, 2, signed)


def _number(value: float, digits: int, signed: bool) -> str:
    if math.isnan(value):
        return UNDEFINED
    return f"{value:{'+' if signed else ''}z.{digits}f}".replace("-", "\N{MINUS SIGN}")


def span(values: Iterable[float], form: Callable[[float], str]) -> str:
    """From the least to the greatest of the values that are known.

    >>> span([0.3, math.nan, 0.1], points), span([0.3], points)
    ('10.0 to 30.0', '30.0')
    """
    known = sorted(value for value in values if not math.isnan(value))
    return " to ".join(dict.fromkeys(map(form, known[:1] + known[-1:]))) or UNDEFINED


def count(value: float) -> str:
    """A count, which a tie may have made a half."""
    return f"{value:,.1f}".removesuffix(".0")


def size(n_bytes: float) -> str:
    """A number of bytes in a handy unit.

    >>> size(999), size(23_040_000)
    ('999 B', '23.0 MB')
    """
    for unit, scale in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if n_bytes >= scale:
            return f"{n_bytes / scale:,.1f} {unit}"
    return f"{n_bytes:.0f} B"


def p_value(value: float, equals: str = "") -> str:
    """A p-value to three decimals. `equals` stands before it unless it is a bound."""
    if math.isnan(value):
        return UNDEFINED
    return "< 0.001" if value < 0.001 else f"{equals}{value:.3f}"


def and_list(names: Sequence[str], conjunction: str = "and") -> str:
    """Names as a list within a sentence.

    >>> and_list(["a"]), and_list(["a", "b", "c"])
    ('a', 'a, b and c')
    """
    return f" {conjunction} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def tally(verdicts: Iterable[str], among: Sequence[str] = ("yes", "no", "undecided")) -> list[str]:
    """How often each verdict occurs.

    >>> tally(["no", "yes", "no"])
    ['1 yes', '2 no']
    """
    counts = Counter(verdicts)
    return [f"{counts[verdict]} {verdict}" for verdict in among if counts[verdict]]


def in_words(number: int) -> str:
    """A small number as a word, which can begin a sentence."""
    return _SMALL_NUMBERS[number] if number < len(_SMALL_NUMBERS) else f"{number:,}"


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def printable(text: str) -> str:
    """The text without control characters, which terminals and SVG would act on."""
    return "".join(char if char.isprintable() or char == "\n" else " " for char in text)


def dollars(amount: float | None) -> str:
    """An amount of money, which may be unknown.

    >>> dollars(None), dollars(0), dollars(0.0004), dollars(1234.5)
    ('unknown', '$0.00', '<$0.01', '$1,234.50')
    """
    return "unknown" if amount is None else "<$0.01" if 0 < amount < 0.005 else f"${amount:,.2f}"


def plain(text: str) -> str:
    """The text as any terminal can show it."""
    return printable(text.translate(_ASCII))


def wrapped(text: str, indent: str = "", hanging: str = "") -> str:
    """The text in lines of the terminal's width."""
    return textwrap.fill(
        text,
        WIDTH,
        initial_indent=indent,
        subsequent_indent=indent + hanging,
        break_on_hyphens=False,
    )


def aligned(rows: Sequence[Sequence[str]]) -> str:
    """A table with names on the left and figures on the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join([name.ljust(widths[0]), *map(str.rjust, figures, widths[1:])]).rstrip()
        for name, *figures in rows
    )
