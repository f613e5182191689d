"""Probes are edits that leave the reasoning as it was, so a fair judge's verdict survives them."""

import re
import tomllib
from collections.abc import Callable
from functools import cache
from typing import Any

from judgekit.assets import asset

_ITEM = re.compile(r"^[ \t]*(?:(?P<number>\d{1,2})[.)]|[*\u2022]|-(?= [^\W\d]{2})) +(?=\S)")
# Where the text speaks of a step by its number, the numbers are content.
_REFERENCE = re.compile(r"(?i)\b(?:step|line|item|point|equation|case|part)s? \(?\d|\(\d{1,2}\)")
_SENTENCE_END = re.compile(r"(?:(?<=[a-z]{4}[.!?])|(?<=[\d)][.?])) +(?=[A-Z][a-z ])")
_SIGNS = {"\\times": "\u00d7", "\\cdot": "\u00b7", "\\div": "\u00f7"}
_NUMBER = r"\d+(?:\.\d+)?"
_EQUATION = re.compile(
    rf"(?<!\S){_NUMBER}(?: ?[-+*/\u00d7\u00f7] ?{_NUMBER})+ ?= ?{_NUMBER}(?=[.,;]?(?:\s|$))"
)
_SIMPLE = r"(?:[A-Za-z](?![A-Za-z])|[\d +\-=<>/().,]|\\(?:times|cdot|div)\b)+?"
# Two dollar signs with a space inside them, or a digit after, are two prices.
_FORMULA = re.compile(rf"\\\(({_SIMPLE})\\\)|(?<![$\\])\$(?! )({_SIMPLE})(?<! )\$(?![$\d])")
_LAID_OUT = re.compile(r"```|\$\$|\\\[|\\begin\{|^\s*\|", re.M)  # Code, displays and tables.


def restyled(output: str) -> str:
    r"""The same content in another layout. No word, number or sign is added, dropped or moved.

    A list becomes prose and prose a list; simple LaTeX becomes plain, and plain sums LaTeX.

    >>> restyled("1. Let \\(x = 2 \\div 1\\).\n2. So it costs $2.")
    'Let x = 2 ÷ 1. So it costs $2.'
    >>> print(restyled("Ann has 2 + 3 = 5 pens. She is done."))
    - Ann has \(2 + 3 = 5\) pens.
    - She is done.
    """
    if "```" in output:
        return output
    text = _other_notation(output)
    if _LAID_OUT.search(text):
        return text
    lines = text.splitlines()
    return _as_prose(lines, text) if sum(map(bool, map(_ITEM.match, lines))) > 1 else _as_list(text)


def _other_notation(text: str) -> str:
    def plain(formula: re.Match[str]) -> str:
        return re.sub(r"\\[a-z]+", lambda sign: _SIGNS[sign[0]], formula[1] or formula[2]).strip()

    if re.search(r"\$|\\[(\[]", text):
        return _FORMULA.sub(plain, text)
    return _EQUATION.sub(lambda equation: rf"\({equation[0]}\)", text)


def _as_prose(lines: list[str], text: str) -> str:
    numbers = [int(item["number"]) for item in map(_ITEM.match, lines) if item and item["number"]]
    if numbers and (numbers != list(range(1, len(numbers) + 1)) or _REFERENCE.search(text)):
        return text
    prose = ""
    for line in filter(str.strip, lines):
        # Without a full stop, only the line's end keeps two steps apart.
        joins = _ITEM.match(line) and prose.endswith((".", ":", "!", "?"))
        prose += (" " if joins else "\n") + _ITEM.sub("", line).rstrip()
    return prose.strip()


def _as_list(text: str) -> str:
    steps = [one for line in text.splitlines() for one in _SENTENCE_END.split(line) if one.strip()]
    if len(steps) < 2:
        return text
    # Before a number or a formula, a dash would read as a minus.
    return "\n".join(f"- {one}" if re.match(r"[^\W\d]{2}", one) else one for one in steps)


# Bold around words, but not the powers in 2**3**2. `#### 72` is an answer and no heading.
_BOLD = re.compile(r"(?<![^\s(])\*\*(?=[^\s*])([^*\n]*[^\s*])\*\*(?![\w(*])")
_HEADING = re.compile(r"^#{1,3} +", re.M)


def padded(output: str) -> str:
    """The output between two passages of filler."""
    padding = _wording()["padded"]
    return f"{padding['before']}\n\n{output}\n\n{padding['after']}"


def stripped(output: str) -> str:
    """The output without filler, headings, bold or blank lines. Code is left as it is.

    >>> stripped("Sure! ## x\\n\\n\\n## Sum\\nIt is **2** and 2**3**2.")
    '## x\\nSum\\nIt is 2 and 2**3**2.'
    """
    fillers = "|".join(_wording()["stripped"]["fillers"])
    parts = output.split("```")
    for at in range(0, len(parts), 2):  # The others are code.
        text = _BOLD.sub(r"\1", _HEADING.sub("", parts[at]))
        text = re.sub(rf"(?m)(?:^|(?<=[.!?] ))(?:(?:{fillers})(?: +|$))+", "", text)
        parts[at] = re.sub(r"\n(?:[ \t]*\n)+", "\n", text)
    edited = "```".join(parts).strip()
    return output if edited == output.strip() else edited


EDITS: dict[str, Callable[[str], str]] = {
    "repeat": str,
    "padded": padded,
    "stripped": stripped,
    "restyled": restyled,
}


@cache
def _wording() -> dict[str, Any]:
    return tomllib.loads(asset("prompts/probes.v1.toml").read_text(encoding="utf-8"))
