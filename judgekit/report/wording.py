"""Words, number formats and plain text that every form of the report shares."""

import math
import re
import textwrap
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from judgekit.options import AuditOptions

UNDEFINED = "\N{EN DASH}"

# The terminal's width, and what it gets in place of typographic signs.
WIDTH = 88
_ASCII = str.maketrans({"\N{MINUS SIGN}": "-", UNDEFINED: "-", "“": '"', "”": '"'})

WHY_MATCHED = (
    "The sides differ in accuracy, so the plain gap compares different questions, and a side that "
    "gets only the easy ones right can look better than it is."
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
    "gap_overstated": "Overstates the gap",
    "gap_understated": "Understates the gap",
    "stricter_on_compressed": "Stricter on compressed",
    "stricter_on_short": "Stricter on short",
    "gap_at_equal_length": "Gap at equal length",
}


@dataclass(frozen=True)
class Words:
    """Names that depend on who gave the labels, on their criterion, and on grading.

    Attributes:
        labels_alone: The estimator that uses no judge.
        outputs: What is audited, which is only the right answers if outputs are graded.
        judged: The part of an output that is rated.
        valid: The best level of the scale.
        invalid: Its worst level.
        group: As in "the compressed methods".
    """

    labels: str
    labels_alone: str
    labeller: str
    rate: str
    outputs: str
    judged: str
    valid: str
    invalid: str
    rwac: str
    group: str

    @classmethod
    def of(cls, about: dict[str, Any], settings: AuditOptions, simulated: bool) -> "Words":
        """The words for this audit."""
        labels, labels_alone, labeller = "human labels", "Humans alone", "annotator"
        if simulated:
            labels, labels_alone = "simulated labels", "Labels alone"
            labeller = "simulated annotator"
        elif about["label_kind"] == "model":
            labels, labels_alone = "model-labelled outputs", "Model-labelled"
            labeller = "labelling model"
        is_rag, scale = settings.criterion == "faithfulness", settings.rating_scale
        is_compressed = any(map(_COMPRESSION.search, [settings.baseline, *about["compressed"]]))
        return cls(
            labels=labels,
            labels_alone=labels_alone,
            labeller=labeller,
            rate="RWAC/correct" if about["graded"] else f"{scale.worst.name} rate",
            outputs="right answers" if about["graded"] else "outputs",
            judged="answer" if is_rag else "chain",
            valid=scale.best.name,
            invalid=scale.worst.name,
            rwac="right but unsupported" if is_rag else "right answer, wrong chain",
            group=settings.group_name or ("compressed" if is_compressed else "other"),
        )

    @property
    def on_the_group(self) -> str:
        return _on(self.group)

    @property
    def claim_titles(self) -> dict[str, str]:
        return claim_titles(self.group)

    @property
    def definition(self) -> str:
        flaw = "whose chain is invalid" if self.judged == "chain" else "that are unsupported"
        return f"RWAC/correct is the share of right answers {flaw}."


def _on(group: str) -> str:
    return "on other methods" if group == "other" else f"on {group}"


def claim_titles(group: str) -> dict[str, str]:
    """Each claim's title, where the pooled methods are called `group`."""
    return CLAIM_TITLES | {"stricter_on_compressed": f"Stricter {_on(group)}"}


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


def coefficient(value: float) -> str:
    """A value such as kappa, to two decimals."""
    return _number(value, 2, signed=False)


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


def and_list(names: Sequence[str]) -> str:
    """Names as a list within a sentence.

    >>> and_list(["a"]), and_list(["a", "b", "c"])
    ('a', 'a, b and c')
    """
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def tally(verdicts: Iterable[str], among: Sequence[str] = ("yes", "no", "undecided")) -> list[str]:
    """How often each verdict occurs.

    >>> tally(["no", "yes", "no"])
    ['1 yes', '2 no']
    """
    counts = Counter(verdicts)
    return [f"{counts[verdict]} {verdict}" for verdict in among if counts[verdict]]


def plural(number: int, noun: str) -> str:
    """A number with its noun."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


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


def wrapped(text: str, indent: str = "") -> str:
    """The text in lines of the terminal's width."""
    return textwrap.fill(
        text, WIDTH, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False
    )


def aligned(rows: Sequence[Sequence[str]]) -> str:
    """A table with names on the left and figures on the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join([name.ljust(widths[0]), *map(str.rjust, figures, widths[1:])]).rstrip()
        for name, *figures in rows
    )
