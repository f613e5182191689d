"""Words and number formats that every form of the report shares."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from judgekit.options import AuditOptions

UNDEFINED = "\N{EN DASH}"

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
CLAIM_TITLES = {
    "gap_overstated": "Overstates the gap",
    "gap_understated": "Understates the gap",
    "stricter_on_compressed": "Stricter on compressed",
    "stricter_on_short": "Stricter on short",
    "gap_at_equal_length": "Gap at equal length",
}


@dataclass(frozen=True)
class Words:
    """Names that depend on who gave the labels, on their criterion, and on grading."""

    labels: str
    labels_alone: str
    labeller: str
    rate: str
    outputs: str
    judged: str
    valid: str
    invalid: str
    rwac: str
    group: str  # As in "the compressed methods".

    @classmethod
    def of(cls, about: dict[str, Any], settings: AuditOptions, simulated: bool) -> "Words":
        who = ("human labels", "Humans alone", "annotator")
        if simulated:
            who = ("simulated labels", "Labels alone", "simulated annotator")
        elif about["label_kind"] == "model":
            who = ("model-labelled outputs", "Model-labelled", "labelling model")
        judged, rwac = "chain", "right answer, wrong chain"
        if settings.criterion == "faithfulness":
            judged, rwac = "answer", "right but unsupported"
        invalid, valid = (level.name for level in settings.scale.levels)
        ungraded = f"{invalid} rate", "outputs"
        what = ("RWAC/correct", "right answers") if about["graded"] else ungraded
        is_compressed = any(map(_COMPRESSION.search, [settings.baseline, *about["compressed"]]))
        group = settings.group_name or ("compressed" if is_compressed else "other")
        return cls(*who, *what, judged, valid, invalid, rwac, group)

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
    return CLAIM_TITLES | {"stricter_on_compressed": f"Stricter {_on(group)}"}


def out_of_reach(beyond: int, undecided: int) -> str:
    """Of the undecided claims that have an estimate."""
    subject = f"Of the {undecided} undecided claims that have an estimate, {beyond}"
    if beyond == undecided:
        subject = "Each undecided claim that has an estimate"
    return f"{subject} would stay undecided even if every output were labelled."


def other_target(target: str) -> str:
    return next(name for name in TARGET_WORDS if name != target)


def points(share: float, signed: bool = False) -> str:
    """A share in percentage points.

    >>> points(0.1234), points(0.2, signed=True), points(-0.0001)
    ('12.3', '+20.0', '0.0')
    """
    return _number(100 * share, 1, signed)


def says_nothing(low: float, high: float) -> bool:
    """Of an interval that is shown in percent.

    >>> says_nothing(0, 1), says_nothing(-76, 0.8), says_nothing(-0.5, 0.6), says_nothing(-9, -1)
    (True, True, False, False)
    """
    if low >= 0:
        return low < 1 - _ANY_SHARE and _ANY_SHARE < high <= 1
    return high > 0.2 and high - low > _ANY_DIFFERENCE and (low < -5 or high > 0.9)


def coefficient(value: float) -> str:
    return _number(value, 2, signed=False)


def _number(value: float, digits: int, signed: bool) -> str:
    if math.isnan(value):
        return UNDEFINED
    return f"{value:{'+' if signed else ''}z.{digits}f}".replace("-", "\N{MINUS SIGN}")


def span(values: Iterable[float], form: Callable[[float], str]) -> str:
    """
    >>> span([0.3, math.nan, 0.1], points), span([0.3], points)
    ('10.0 to 30.0', '30.0')
    """
    known = sorted(value for value in values if not math.isnan(value))
    return " to ".join(dict.fromkeys(map(form, known[:1] + known[-1:]))) or UNDEFINED


def count(value: float) -> str:
    """A count, which a tie may have made a half."""
    return f"{value:,.1f}".removesuffix(".0")


def size(n_bytes: float) -> str:
    """
    >>> size(999), size(23_040_000)
    ('999 B', '23.0 MB')
    """
    for unit, scale in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if n_bytes >= scale:
            return f"{n_bytes / scale:,.1f} {unit}"
    return f"{n_bytes:.0f} B"


def p_value(value: float, equals: str = "") -> str:
    if math.isnan(value):
        return UNDEFINED
    return "< 0.001" if value < 0.001 else f"{equals}{value:.3f}"


def and_list(names: Sequence[str]) -> str:
    """
    >>> and_list(["a"]), and_list(["a", "b", "c"])
    ('a', 'a, b and c')
    """
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def printable(text: str) -> str:
    """Users' names may hold control characters, which terminals and SVG would act on."""
    return "".join(char if char.isprintable() or char == "\n" else " " for char in text)


def dollars(amount: float | None) -> str:
    """
    >>> dollars(None), dollars(0), dollars(0.0004), dollars(1234.5)
    ('unknown', '$0.00', '<$0.01', '$1,234.50')
    """
    return "unknown" if amount is None else "<$0.01" if 0 < amount < 0.005 else f"${amount:,.2f}"
