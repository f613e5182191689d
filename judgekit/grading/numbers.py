"""Plain numbers and their units, compared without a computer algebra system."""

import re
from collections.abc import Iterator
from fractions import Fraction
from functools import partial
from typing import NamedTuple

from judgekit.grading.final import LONGEST_ANSWER, Final
from judgekit.grading.notation import without_unicode_digits

_SPELLINGS = [
    "% percent",
    "\u00b0 deg degree degrees",
    "mm millimeter millimeters millimetre millimetres",
    "cm centimeter centimeters centimetre centimetres",
    "m meter meters metre metres",
    "km kilometer kilometers kilometre kilometres",
    "inch inches",
    "ft foot feet",
    "yd yard yards",
    "mi mile miles",
    "mcg \u00b5g \u03bcg microgram micrograms",
    "mg milligram milligrams",
    "g gram grams",
    "kg kilogram kilograms",
    "lb lbs pound pounds",
    "oz ounce ounces",
    "ml milliliter milliliters millilitre millilitres",
    "dl",
    "l liter liters litre litres",
    "ms millisecond milliseconds",
    "s sec second seconds",
    "min minute minutes",
    "h hr hour hours",
    "day days",
    "week weeks",
    "month months",
    "year years",
    "dollar dollars usd",
    "\u20ac euro euros eur",
    "cent cents",
    "mol",
    "mmol",
    "meq",
    "mmhg",
    "mph",
]
_UNITS = {name: row.split()[0] for row in _SPELLINGS for name in row.split()}
_SCALES = {"thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}

# Digits are bounded because Python refuses to convert very long integers.
DECIMAL = (
    r"(?:(?:\d{1,3}(?:,\d{3}){1,30}(?!\d)|\d{1,100})(?:\.\d{1,100})?|\.\d{1,100})"
    r"(?:[eE][-+]?\d{1,3})?(?!\d)"
)
NUMBER = re.compile(
    r"(?<![\w.^/])(?P<sign>[-+]?)[$\u20ac\u00a3]?(?:(?P<whole>\d{1,9}) (?=\d{1,9}/\d))?"
    rf"(?P<top>{DECIMAL})(?:/(?P<bottom>{DECIMAL}))?(?: (?P<scale>{'|'.join(_SCALES)})\b)?"
    r"(?: ?(?P<unit>[%\u00b0\u20ac]|[^\W\d_]{1,20}(?:/[^\W\d_]{1,20}){0,3}(?:\^[23])?))?"
)
_TEXT = re.compile(
    r"\\(?:text|textbf|textrm|textit|mathrm|mathbf|mbox|boldsymbol) ?\{([^{}]{0,200})\}"
)
_FRACTION = re.compile(r"(\d ?)?\\[dt]?frac\{(\d{1,30})\}\{(\d{1,30})\}(?! ?[\\(^]|[a-z])")
_SAME = {
    "\u2212": "-",
    "\u2013": "-",
    "\u00a0": " ",
    "\u202f": " ",
    "\u00d7": "\\times ",
    "\u03c0": "\\pi ",
    "{,}": ",",
    "\\!": "",
    "\\,": " ",
    "\\$": "$",
    "\\%": "%",
    "^\\circ": "\u00b0",
    "^{\\circ}": "\u00b0",
    "\\degree": "\u00b0",
    "\\displaystyle": "",
    "**": "",
}

_GROUP_SPACE = r"(?:[ \u00a0\u2009\u202f'\u2019]|\\[, ;]|~)"
# Neither "Step 2 300 are left", "3 100-dollar bills" nor the mixed fraction "2 100/101".
_SPACED_THOUSANDS = re.compile(
    rf"(?<![A-Za-z\d.,/^_])(?<![Ss]tep )(?<!\d )[1-9]\d{{0,2}}(?:{_GROUP_SPACE}\d{{3}}){{1,10}}"
    r"(?![\d/]| \d|-[^\W\d])"
)
_WITH_SEPARATORS = re.compile(r"(?<![\d.])(?<!\d,)(?<!_\{)\d{1,30}(?:(?:[.,]|\{,\})\d{1,30}){1,10}")
_OPENS_A_PAIR = re.compile(r"(?:(?<!\\)[(\[]|\\\{) ?-?$")
_CLOSES_A_PAIR = re.compile(r" ?(?:\\right)?(?:[)\]]|\\\})")
_DOTTED_THOUSANDS = r"[1-9]\d{0,2}(?:\.\d{3})+"
# Common words of languages that write a decimal comma, which English does not have.
DECIMAL_COMMA_LANGUAGE = re.compile(
    r"\b(?:antwort|ergebnis|ist|sind|beträgt|und|réponse|est|sont|donc|respuesta|resultado"
    r"|resposta|risposta|es|é|è|antwoord|odpowiedź|wynik|cevap|jawaban\w*|adalah|đáp)\b"
    r"|[\u0430-\u044f]{3}",
    re.I,
)


class Quantity(NamedTuple):
    value: Fraction
    unit: str | None


def tidy(text: str) -> str:
    """Spell signs, separators and units in one way."""
    if text.isalnum() and text.isascii():
        return text
    if not text.isascii():
        text = without_unicode_digits(text)
    text = re.sub(r"(?<=\d)(?:\\,|\u202f)(?=\d{3}\b)", ",", text)
    text = re.sub(r"(?<=[\da-z)])\*\*(?=\d)(?![^*]{0,40}\*\*)", "^", text)
    text = re.sub(r"(?<!\\)\\(?:[ ;:]|q?quad\b)|~(?=\\)", " ", text)
    for old, new in _SAME.items():
        text = text.replace(old, new)
    text = re.sub(r"\u221a(\d+|[a-z])", r"\\sqrt{\1}", text)
    return " ".join(_TEXT.sub(r" \1", text).replace(" ^", "^").split())


def with_decimal_points(text: str, comma_is_decimal: bool = False) -> str:
    """Rewrite numbers that have a decimal comma, or thousands grouped by spaces or dots.

    1,234 and 1.234 can be read either way. They keep their English meaning unless
    `comma_is_decimal`. Lists and pairs are left alone.

    >>> with_decimal_points("3,6 and 4 815 and 1.234,5 but 1,234 and 3, 6 and (3,6) and 1,2,3")
    '3.6 and 4815 and 1234.5 but 1,234 and 3, 6 and (3,6) and 1,2,3'
    """

    def rewrite(found: re.Match[str]) -> str:
        number = found[0].replace("{,}", ",")
        before = found.string[max(found.start() - 4, 0) : found.start()]
        if _OPENS_A_PAIR.search(before) and _CLOSES_A_PAIR.match(found.string, found.end()):
            return found[0]
        if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", number) and not comma_is_decimal:
            return found[0]
        if re.fullmatch(rf"\d+,\d+|{_DOTTED_THOUSANDS}(?:,\d+)?", number):
            return number.replace(".", "").replace(",", ".")
        if re.fullmatch(r"[1-9]\d?(?:,\d\d)+,\d{3}(?:\.\d+)?", number):  # India's 1,23,456.
            return number.replace(",", "")
        return found[0]

    text = _SPACED_THOUSANDS.sub(lambda found: re.sub(r"\D", "", found[0]), text)
    return _WITH_SEPARATORS.sub(rewrite, text)


def slashed(text: str) -> str:
    r"""
    >>> slashed(r"2\frac{1}{2}")
    '2 1/2'
    """
    return _FRACTION.sub(lambda m: f"{m[1].strip() + ' ' if m[1] else ''}{m[2]}/{m[3]}", text)


def unit_of(found: re.Match[str]) -> str | None:
    name, caret, power = (found["unit"] or "").lower().partition("^")
    parts = [_UNITS.get(part, "") for part in name.split("/")]
    return "/".join(parts) + caret + power if all(parts) else None


def split_unit(expression: str) -> tuple[str, str | None]:
    """Take a unit off the end of an expression. After an operator, a letter is a variable."""
    found = re.fullmatch(r"(.*(?:[\d})]|\\pi)) (?P<unit>[A-Za-z/]{1,20}(?:\^[23])?)", expression)
    unit = unit_of(found) if found else None
    return (found[1], unit) if found and unit else (expression, None)


def shown(found: re.Match[str]) -> str:
    """The number as written, without a following word that is not a unit."""
    text = found[0]
    return text if unit_of(found) else text.removesuffix(found["unit"] or "").rstrip()


def quantity(text: str, any_word: bool = False) -> Quantity | None:
    """Read text that is one number. `any_word` lets a noun follow it, as in "18 eggs"."""
    found = NUMBER.fullmatch(slashed(text))
    if found is None:
        return None
    unit, word = unit_of(found), found["unit"]
    if word and not unit and not (any_word and len(word) > 2):
        return None
    top, bottom = (Fraction((found[part] or "1").replace(",", "")) for part in ("top", "bottom"))
    if not bottom:
        return None
    value = (int(found["whole"] or 0) + top / bottom) * _SCALES.get(found["scale"], 1)
    return Quantity(-value if found["sign"] == "-" else value, unit)


def same(first: Quantity, second: Quantity) -> bool:
    if first.unit and second.unit and first.unit != second.unit:
        return False
    if _close(first.value, second.value):
        return True
    values = [one.value / 100 if one.unit == "%" else one.value for one in (first, second)]
    return first.unit != second.unit and _close(*values)


def _close(first: Fraction, second: Fraction) -> bool:
    # Six places stand for a fraction such as 1/3, but a whole or tiny number must be met.
    if first == second:
        return True
    if 1 in (first.denominator, second.denominator):
        return False
    return abs(first - second) <= min(Fraction(5, 10**7), abs(second) / 10_000)


def readings(final: Final) -> Iterator[Final]:
    """The ways to read a reply's numbers, of which the first is the likeliest."""
    yield final.rewritten(with_decimal_points)
    # Models mix both conventions when they write German, French and the like.
    ending = final.reply[-LONGEST_ANSWER:]
    if re.search(r"\d(?:[.,]|\{,\})\d{3}\b", ending) and DECIMAL_COMMA_LANGUAGE.search(ending):
        yield final.rewritten(partial(with_decimal_points, comma_is_decimal=True))
