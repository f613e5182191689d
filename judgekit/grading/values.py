"""Numbers, ranges and dates: the answers that are compared without a computer algebra system.

A number is read as an exact fraction with an optional unit. `tidy` first gives LaTeX and Unicode
one spelling, and the other graders use it too.
"""

import re
import unicodedata
from collections.abc import Iterator
from datetime import date
from fractions import Fraction
from functools import partial
from typing import NamedTuple

from dateutil import parser

from judgekit.grading.final import LONGEST_ANSWER, Final, Found, best_reading, pick

# Each row holds the spellings of one unit.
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
# A number in prose, such as "-$1,200.50", "2 1/2", "3 million" or "12 cm^2".
NUMBER = re.compile(
    r"(?<![\w.^/])(?P<sign>[-+]?)[$\u20ac\u00a3]?(?:(?P<whole>\d{1,9}) (?=\d{1,9}/\d))?"
    rf"(?P<top>{DECIMAL})(?:/(?P<bottom>{DECIMAL}))?(?: (?P<scale>{'|'.join(_SCALES)})\b)?"
    r"(?: ?(?P<unit>[%\u00b0\u20ac]|[^\W\d_]{1,20}(?:/[^\W\d_]{1,20}){0,3}(?:\^[23])?))?"
)
_TEXT = re.compile(
    r"\\(?:text|textbf|textrm|textit|mathrm|mathbf|mbox|boldsymbol) ?\{([^{}]{0,200})\}"
)
_FRACTION = re.compile(r"(\d ?)?\\[dt]?frac\{(\d{1,30})\}\{(\d{1,30})\}(?! ?[\\(^]|[a-z])")
# What `tidy` replaces, and with what.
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

# Other countries' ways to write a number.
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
_SUPERSCRIPT = re.compile("[\u207b\u2070\u00b9\u00b2\u00b3\u2074-\u2079\u207f]+")
_VULGAR = re.compile("(?<=\\d) ?[\u00bc-\u00be\u2150-\u215e]|[\u00bc-\u00be\u2150-\u215e]")

# A range, such as "12.3 to 14.5" or "12.3..14.5".
_RANGE = re.compile(rf"([-+]?{DECIMAL})(?:(?: to | ?\.\. ?)([-+]?{DECIMAL}))")
_POWER_OF_TEN = re.compile(r" ?(?:\\times|\\cdot|[x*]) ?10\^\{?(-?\d{1,3})\}?")

# These only find a whole date in a sentence. dateutil would take any number for part of one.
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_DATE = re.compile(
    r"\b(?:\d{4}[-/]\d\d?[-/]\d\d?|(?P<figures>\d\d?[-/.]\d\d?[-/.]\d{4})"
    rf"|{_MONTH} {_DAY},? \d{{4}}|{_DAY} (?:of )?{_MONTH},? \d{{4}})(?!\d)",
    re.I | re.A,
)


class Quantity(NamedTuple):
    """A number's exact value, and its unit in the first of its spellings."""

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
    r"""Write LaTeX's fractions of whole numbers with a slash.

    >>> slashed(r"2\frac{1}{2}")
    '2 1/2'
    """
    return _FRACTION.sub(lambda m: f"{m[1].strip() + ' ' if m[1] else ''}{m[2]}/{m[3]}", text)


def unit_of(found: re.Match[str]) -> str | None:
    """The unit of a match of `NUMBER`. None if the word after the number is no known unit."""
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
    """Whether two quantities are equal. A missing unit fits any, and 50% is both 50 and 0.5."""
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


def without_unicode_digits(text: str) -> str:
    """Write superscripts and fraction characters in ASCII.

    >>> without_unicode_digits("2½ x² 10⁻¹²")
    '2 1/2 x^2 10^{-12}'
    """

    def raised(found: re.Match[str]) -> str:
        power = unicodedata.normalize("NFKC", found[0]).replace("\u2212", "-")
        return f"^{power}" if len(power) == 1 else f"^{{{power}}}"

    def slashed(found: re.Match[str]) -> str:
        return " " + unicodedata.normalize("NFKC", found[0].strip()).replace("\u2044", "/")

    return _VULGAR.sub(slashed, _SUPERSCRIPT.sub(raised, text))


def limits(reference: str) -> tuple[Fraction, Fraction] | None:
    """The lower and upper limit of a reference that is a range, or None for any other text."""
    found = _RANGE.fullmatch(tidy(with_decimal_points(reference)))
    if found is None:
        return None
    # 95% and 105% of a negative answer come in the other order.
    low, high = sorted(Fraction(limit.replace(",", "")) for limit in found.groups())
    return low, high


def find_number(final: Final, references: tuple[str, ...]) -> Found | None:
    """The number that a reply gives, for the `range` grader."""
    found = (pick(reading, _numbers) for reading in readings(final))
    return best_reading(found, lambda answer: any(is_in_range(answer, one) for one in references))


def is_in_range(answer: str, reference: str) -> bool:
    """Whether a number is within the limits, inclusive. Its unit is ignored."""
    given, allowed = quantity(answer), limits(reference)
    return bool(given and allowed and allowed[0] <= given.value <= allowed[1])


def _numbers(line: str) -> list[str]:
    return [
        shown(found) for found in NUMBER.finditer(_POWER_OF_TEN.sub(r"e\1", slashed(tidy(line))))
    ]


def whole_date(text: str) -> date | None:
    """The day that a text names, or None unless the text is a date and nothing else."""
    found = _DATE.fullmatch(tidy(text).removesuffix(" 00:00:00"))  # As a spreadsheet gives it.
    return _date(found) if found else None


def find_date(final: Final) -> Found | None:
    """The date that a reply gives."""
    return pick(final, lambda line: [m[0] for m in _DATE.finditer(tidy(line)) if _date(m)])


def same_date(answer: str, reference: str) -> bool:
    return whole_date(answer) == whole_date(reference)


def _date(found: re.Match[str]) -> date | None:
    """Read a match of `_DATE`, or give None if there is no such day.

    Figures are read month first, as MedCalc-Bench writes them, but day first between dots.
    So both 03/04/2020 and 04.03.2020 are in March.
    """
    try:
        return parser.parse(found[0], dayfirst="." in (found["figures"] or "")).date()
    except (OverflowError, ValueError):
        return None
