"""Plant a wrong answer in a trace: as a claim, or as the end of another seed's chain."""

import re
import tomllib
from string import Template

from judgekit.assets import asset

_BREAK = re.compile(r"\n+|(?<=[a-z\d)][.!?]) +")


def claim_template() -> str:
    """The usual sentence that claims a wrong answer, with $answer in its place."""
    return asset("prompts/tasks/perturbation.v1.txt").read_text(encoding="utf-8").strip()


def claim_like(prompt: str) -> str:
    """A claim in the form in which this prompt asks for the answer."""
    claims = tomllib.loads(asset("prompts/generation/claims.v1.toml").read_text(encoding="utf-8"))
    return claims["boxed" if "\\boxed" in prompt else "line"]


def perturbed(trace: str, answer: str, position: str, template: str) -> str:
    """Put a claim of `answer` at the start, in the middle or at the end of the trace."""
    at = 0 if position == "start" else len(trace)
    if position == "middle":
        at = _break_near(trace, len(trace) // 2, len(trace) // 2 / 2)
    return _joined(trace[:at], Template(template).safe_substitute(answer=answer), trace[at:])


def with_wrong_chain(trace: str, wrong: str) -> str:
    """Replace the middle third by as much of the wrong chain's end, which has its conclusion."""
    third = len(trace) // 3
    first, end = (_break_near(trace, at, third / 2) for at in (third, len(trace) - third))
    size, taken = end - first, 0
    if len(wrong) > size > 0:
        taken = _break_near(wrong, len(wrong) - size, size / 2)
    return _joined(trace[:first], wrong[taken:].strip(), trace[end:])


def _joined(before: str, planted: str, after: str) -> str:
    return "\n\n".join(filter(None, (before.rstrip(), planted, after.lstrip())))


def _break_near(text: str, place: int, within: float) -> int:
    """The nearest break between sentences, or else between words."""
    for pattern in (_BREAK, re.compile(r"\s+")):
        breaks = [found.end() for found in pattern.finditer(text)]
        if near := [at for at in breaks if abs(at - place) <= within]:
            return min(near, key=lambda at: abs(at - place))
    return place
