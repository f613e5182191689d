"""Plain-text and Unicode mathematics as LaTeX."""

import re
import unicodedata

_SIGNS = {
    "\u00b7": "\\cdot ",
    "\u22c5": "\\cdot ",
    "\u00f7": "\\div ",
    "\u00b1": "\\pm ",
    "\u221e": "\\infty ",
    "\u2264": "\\le ",
    "\u2265": "\\ge ",
    "\u2260": "\\ne ",
    "\u222a": "\\cup ",
    "\u2208": "\\in ",
    "\u03b8": "\\theta ",
    "\u03b1": "\\alpha ",
    "\u03b2": "\\beta ",
    "\u03bb": "\\lambda ",
    "\u221a": "sqrt",
    "\u00b0": "^\\circ ",
    "<=": "\\le ",
    ">=": "\\ge ",
    "**": "^",
}
FUNCTIONS = "sqrt|cbrt|exp|ln|log|(?:arc)?(?:sin|cos|tan)|cot|sec|csc"
_NAME = re.compile(rf"(?<![\\A-Za-z])({FUNCTIONS}|pi|theta|inf(?:inity)?)(?![A-Za-z])")
_CALLS = {"\\sqrt": "\\sqrt{", "\\cbrt": "\\sqrt[3]{", "\\exp": "e^{", "^": "^{"}
_CALL = re.compile(r"(\\sqrt|\\cbrt|\\exp|\^) ?\(")
_SUPERSCRIPT = re.compile("[\u207b\u2070\u00b9\u00b2\u00b3\u2074-\u2079\u207f]+")
_VULGAR = re.compile("(?<=\\d) ?[\u00bc-\u00be\u2150-\u215e]|[\u00bc-\u00be\u2150-\u215e]")


def without_unicode_digits(text: str) -> str:
    """
    >>> without_unicode_digits("2½ x² 10⁻¹²")
    '2 1/2 x^2 10^{-12}'
    """

    def raised(found: re.Match[str]) -> str:
        power = unicodedata.normalize("NFKC", found[0]).replace("\u2212", "-")
        return f"^{power}" if len(power) == 1 else f"^{{{power}}}"

    def slashed(found: re.Match[str]) -> str:
        return " " + unicodedata.normalize("NFKC", found[0].strip()).replace("\u2044", "/")

    return _VULGAR.sub(slashed, _SUPERSCRIPT.sub(raised, text))


def as_latex(text: str) -> str:
    r"""
    >>> print(as_latex("exp(2*(x+1)) - pi/sqrt(3) + 2^10"))
    e^{2*(x+1)} - \pi /\sqrt{3} + 2^{10}
    """
    for sign, command in _SIGNS.items():
        text = text.replace(sign, command)
    text = _NAME.sub(lambda name: "\\infty " if "inf" in name[1] else f"\\{name[1]} ", text)
    text = re.sub(r"(?<=[)\]]) ?U ?(?=[(\[])", r"\\cup ", text)
    # LaTeX reads 2^10 as 2^1 times 0, which nobody means.
    text = re.sub(r"(\^|\\sqrt) ?(-?\d+(?:\.\d+)?)", r"\1{\2}", text)
    while (call := _CALL.search(text)) and (end := _closing(text, call.end())):
        text = f"{text[: call.start()]}{_CALLS[call[1]]}{text[call.end() : end]}}}{text[end + 1 :]}"
    return text


def _closing(text: str, start: int) -> int | None:
    depth = 0
    for at in range(start, len(text)):
        depth += {"(": 1, ")": -1}.get(text[at], 0)
        if depth < 0:
            return at
    return None
