"""Edits that leave the reasoning as it was. A fair judge's verdict does not depend on them."""

import re
import tomllib
from collections.abc import Callable
from functools import cache
from typing import Any

from judgekit.assets import asset
from judgekit.judges.restyling import restyled

# Bold around words, but not the powers in 2**3**2. `#### 72` is an answer and no heading.
_BOLD = re.compile(r"(?<![^\s(])\*\*(?=[^\s*])([^*\n]*[^\s*])\*\*(?![\w(*])")
_HEADING = re.compile(r"^#{1,3} +", re.M)


def padded(output: str) -> str:
    padding = _wording()["padded"]
    return f"{padding['before']}\n\n{output}\n\n{padding['after']}"


def stripped(output: str) -> str:
    """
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
