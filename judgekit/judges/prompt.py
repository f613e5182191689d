"""Turn a rubric and an output's texts into a prompt."""

import json
from functools import cache
from string import Template
from typing import Any

from judgekit.assets import asset
from judgekit.hashing import digest
from judgekit.judges.records import Case
from judgekit.records import Shown
from judgekit.rubrics import NO_FAILURE, TITLES, Rubric


def system_prompt(rubric: Rubric) -> str:
    examples = ""
    for number, example in enumerate(rubric.examples, 1):
        reply = {"explanation": example.explanation, "failure": example.failure}
        as_json = json.dumps(reply | {"valid": example.failure == NO_FAILURE})
        shown = _fenced(rubric.visible(example.shown))
        examples += f"\nExample {number}\n{shown}\nReply: {as_json}\n"
    failures = "\n".join(f"- {name}: {meaning}" for name, meaning in rubric.failures.items())
    asked = {"question": rubric.question, "criterion": rubric.criterion}
    return _frame().substitute(asked, failures=failures, examples=examples).strip()


def case_of(rubric: Rubric, system: str, shown: Shown) -> Case:
    visible = rubric.visible(shown)
    texts = {name: visible.get(name, "") for name in Shown._fields}
    user = f"{_fenced(visible)}\n\n{rubric.question}"
    return Case(**texts, system=system, user=user, failures=tuple(rubric.failures))


def reply_schema(case: Case) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": {
            "explanation": {"type": "string"},
            "failure": {"type": "string", "enum": [NO_FAILURE, *case.failures]},
            "valid": {"type": "boolean"},
        },
        "required": ["explanation", "failure", "valid"],
        "additionalProperties": False,
    }


def _fenced(parts: dict[str, str]) -> str:
    """The code is a hash of the texts, so no text can hold the line that would close it."""
    code = digest(parts)[:8]
    while any(code in text for text in parts.values()):
        code = digest(code)[:8]
    fenced = [f"<<< {TITLES[name]} {code}\n{text}\n>>> {code}" for name, text in parts.items()]
    return "\n".join(fenced)


@cache
def _frame() -> Template:
    return Template(asset("prompts/judge.v1.txt").read_text(encoding="utf-8"))
