"""A number that is right anywhere between two limits."""

import re
from fractions import Fraction

from judgekit.grading.final import Final, Found, best_reading, pick
from judgekit.grading.numbers import (
    DECIMAL,
    NUMBER,
    quantity,
    readings,
    shown,
    slashed,
    tidy,
    with_decimal_points,
)

_RANGE = re.compile(rf"([-+]?{DECIMAL})(?:(?: to | ?\.\. ?)([-+]?{DECIMAL}))")
_POWER = re.compile(r" ?(?:\\times|\\cdot|[x*]) ?10\^\{?(-?\d{1,3})\}?")


def limits(reference: str) -> tuple[Fraction, Fraction] | None:
    found = _RANGE.fullmatch(tidy(with_decimal_points(reference)))
    if found is None:
        return None
    # 95% and 105% of a negative answer come in the other order.
    low, high = sorted(Fraction(limit.replace(",", "")) for limit in found.groups())
    return low, high


def find(final: Final, references: tuple[str, ...]) -> Found | None:
    found = (pick(reading, _numbers) for reading in readings(final))
    return best_reading(found, lambda answer: any(matches(answer, one) for one in references))


def matches(answer: str, reference: str) -> bool:
    given, allowed = quantity(answer), limits(reference)
    return bool(given and allowed and allowed[0] <= given.value <= allowed[1])


def _numbers(line: str) -> list[str]:
    return [shown(found) for found in NUMBER.finditer(_POWER.sub(r"e\1", slashed(tidy(line))))]
