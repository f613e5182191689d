"""Plant the claim of a wrong answer in a trace."""

import re
from string import Template

from judgekit.assets import asset

_BREAK = re.compile(r"\n+|(?<=[a-z\d)][.!?]) +")


def claim_template() -> str:
    return asset("prompts/tasks/perturbation.v1.txt").read_text(encoding="utf-8").strip()


def perturbed(trace: str, answer: str, position: str) -> str:
    """The middle is the nearest break between sentences, or else between words."""
    at = 0 if position == "start" else len(trace)
    if position == "middle":
        at = _middle(trace)
    claim = Template(claim_template()).substitute(answer=answer)
    return "\n\n".join(filter(None, (trace[:at].rstrip(), claim, trace[at:].lstrip())))


def _middle(trace: str) -> int:
    centre = len(trace) // 2
    for pattern in (_BREAK, re.compile(r"\s+")):
        breaks = [found.end() for found in pattern.finditer(trace)]
        if near := [at for at in breaks if abs(at - centre) <= centre / 2]:
            return min(near, key=lambda at: abs(at - centre))
    return centre
