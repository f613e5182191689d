"""Make a judge's prompt for an output, from a rubric or from the user's own file.

Prompts are part of the content keys, so any change to their text has every study judged again.
"""

import json
import re
from collections.abc import Iterable
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from string import Template
from typing import Any

from judgekit.assets import asset
from judgekit.config.judges import JudgeConfig
from judgekit.errors import InputError, listed, quoted, warn
from judgekit.files.opening import UserFile
from judgekit.hashing import digest
from judgekit.judges.reading import FIELDS, ReplyReader
from judgekit.judges.records import Case
from judgekit.ratings import Scale
from judgekit.records import Shown
from judgekit.rubrics import NO_FAILURE, TITLES, Example, Rubric, ShownPair

_FRAMES = {"binary": "judge.v1", "grades": "judge_grades.v1", "pairwise": "judge_pairwise.v1"}
# How a judge writes each level of a pair, in the order in which they are offered.
CHOICES = {"a": "A", "b": "B", "tie": "tie"}


def system_prompt(rubric: Rubric) -> str:
    """The message that all of a judge's requests share: the criterion, the levels and examples."""
    scale, examples = rubric.rating_scale, ""
    for number, example in enumerate(rubric.examples, 1):
        reply = json.dumps({"explanation": example.explanation} | _rating_of(example, scale))
        examples += (
            f"\nExample {number}\n{_fenced(rubric.visible(example.shown))}\nReply: {reply}\n"
        )
    levels = {CHOICES.get(name, name): meaning for name, meaning in rubric.levels.items()}
    filled = _frame(scale.kind).substitute(
        question=rubric.question,
        criterion=rubric.criterion,
        failures=_as_list(rubric.failures),
        levels=_as_list(levels),
        worst=scale.worst.name,
        best=scale.best.name,
        examples=examples,
    )
    return filled.strip()


def _as_list(meanings: dict[str, str]) -> str:
    return "\n".join(f"- {name}: {meaning}" for name, meaning in meanings.items())


def _rating_of(example: Example, scale: Scale) -> dict[str, object]:
    """The fields that follow the explanation in an example's reply."""
    if scale.is_binary:
        return {"failure": example.failure, "valid": example.failure == NO_FAILURE}
    level = str(example.level)
    return {FIELDS[scale.kind]: int(level) if scale.is_graded else CHOICES[level]}


def case_of(rubric: Rubric, system: str, shown: Shown | ShownPair) -> Case:
    """The request for one item under a rubric, whose `system_prompt` is `system`."""
    visible = rubric.visible(shown)
    texts = dict.fromkeys(Shown._fields, "") | visible
    user, failures = f"{_fenced(visible)}\n\n{rubric.question}", tuple(rubric.failures)
    return Case(
        **texts, system=system, user=user, failures=failures, scale=rubric.rating_scale.name
    )


def rewrite_case(prompt: str, output: str) -> Case:
    """The request to rewrite an output.

    It shows nothing else: with the question, answer or passages, a model could put the text right.
    """
    user = prompt.replace("{output}", _fenced({"output": output}))
    return Case("", "", "", output, system="", user=user, failures=())


def reply_schema(case: Case) -> dict[str, Any]:
    """The JSON schema of the reply that our prompt asks for."""
    scale = Scale.named(case.scale)
    fields: dict[str, Any] = {"explanation": {"type": "string"}}
    if scale.is_binary:
        fields["failure"] = {"type": "string", "enum": [NO_FAILURE, *case.failures]}
        fields["valid"] = {"type": "boolean"}
    elif scale.is_graded:
        fields["grade"] = {"type": "integer", "enum": [int(level.name) for level in scale.levels]}
    else:
        fields["choice"] = {"type": "string", "enum": list(CHOICES.values())}
    return {
        "type": "object",
        "properties": fields,
        "required": list(fields),
        "additionalProperties": False,
    }


def _fenced(parts: dict[str, str]) -> str:
    """Put each text between two lines that carry a code, which none of the texts contains.

    No text can therefore close its own fence and pass for an instruction.
    """
    code = digest(parts)[:8]
    while any(code in text for text in parts.values()):
        code = digest(code)[:8]
    fenced = [f"<<< {TITLES[name]} {code}\n{text}\n>>> {code}" for name, text in parts.items()]
    return "\n".join(fenced)


@cache
def _frame(kind: str) -> Template:
    return Template(asset(f"prompts/{_FRAMES[kind]}.txt").read_text(encoding="utf-8"))


def _gaps(names: Iterable[str]) -> re.Pattern[str]:
    """Finds the placeholders of these texts."""
    return re.compile(rf"\{{({'|'.join(names)})\}}")


def texts_of(scale: Scale) -> tuple[str, ...]:
    """The names of the texts that a prompt can show on this scale."""
    return ShownPair._fields if scale.is_pairwise else Shown._fields


# After a letter, a brace or a backslash, braces are LaTeX's, as in \text{Question}.
_LIKE_A_GAP = re.compile(r"(?:(?<![\\A-Za-z}^_])|(?<=\\n))\{\s*([A-Za-z][\w .-]{0,40}?)\s*\}")
# What other tools call each text.
_OTHER_NAMES = {
    "question": ("q", "problem", "query", "input", "prompt", "instruction", "user_input"),
    "reference_answer": (
        "reference",
        "ref",
        "ref_answer",
        "answer",
        "gold",
        "gold_answer",
        "ground_truth",
        "correct_answer",
        "expected",
        "expected_answer",
        "expected_output",
        "target",
    ),
    "context": ("passage", "passages", "document", "documents", "source", "sources", "evidence"),
}


def load_prompt(judge: JudgeConfig, folder: Path, scale: Scale) -> str:
    """Read a user's own prompt, and refuse one that lacks an output or a way to read replies."""
    path = folder / Path(judge.prompt or "").expanduser()
    file = UserFile(path)
    text = file.whole_text()
    warn(file.warnings)
    for needed in ("{output_a}", "{output_b}") if scale.is_pairwise else ("{output}",):
        if needed in text:
            continue
        others = sorted(
            set(re.findall(r"(?<![\\\w}])\{\w+\}", _gaps(texts_of(scale)).sub("", text)))
        )
        found = f" It has {listed(others, 5)}, which would be sent as it stands." if others else ""
        raise InputError(
            f"{path} has no {needed}, so the judge would never see what it is to judge.{found}"
        )
    if ReplyReader.of(judge, scale.name).is_json and '"valid"' not in text:
        raise InputError(
            f"The judge {quoted(judge.name)} has a prompt of its own. Say in study.toml how to "
            'read its replies: valid_words = ["True"] and invalid_words = ["False"], or a pattern.'
        )
    return text


def check_placeholders(
    prompt: str, path: Path, scale: Scale, texts: Iterable[Shown | ShownPair]
) -> None:
    """Refuse a placeholder that is misspelt, or that none of the outputs' `texts` would fill."""
    names = texts_of(scale)
    used = set(_gaps(names).findall(prompt))
    for found in _LIKE_A_GAP.finditer(prompt):
        if not _gaps(names).fullmatch(found[0]) and (meant := _meant_by(found[1], names, used)):
            line = prompt.count("\n", 0, found.start()) + 1
            raise InputError(
                f"{path}, line {line}: {found[0]} is not a placeholder, so the judge would get it "
                f"as it stands. Write {{{meant}}}, or leave out the braces if it is plain text."
            )
    empty = used
    for shown in texts:
        empty = {name for name in empty if not getattr(shown, name).strip()}
        if not empty:
            return
    name = min(empty)
    remedy = (
        'If the outputs are all thought, set text = "whole" under [rubric] in study.toml.'
        if name.startswith("output")
        else f"Take it out of the prompt, or import the outputs with the column {name}."
    )
    raise InputError(f"{path} has {{{name}}}, which would be empty for every output. {remedy}")


def _meant_by(written: str, names: tuple[str, ...], used: set[str]) -> str | None:
    """The placeholder that this was probably meant to be."""
    name = re.sub(r"[ -]+", "_", written.rpartition(".")[2].lower())
    if near := get_close_matches(name, names, n=1, cutoff=0.8):
        return near[0]
    # Beside the right name, another may only describe the reply, as in "Verdict: {answer}".
    return next((x for x, others in _OTHER_NAMES.items() if name in others and x not in used), None)


def own_case(prompt: str, shown: Shown | ShownPair, scale: str = "binary") -> Case:
    r"""The request for one item under a user's own prompt, with its placeholders filled.

    >>> own_case(r"{question} \boxed{} {output}", Shown("{output}", "", "", "$1")).user
    '{output} \\boxed{} $1'
    """
    user = _gaps(shown._fields).sub(lambda gap: getattr(shown, gap[1]), prompt)
    texts = {"output": ""} | shown._asdict()
    return Case(**texts, system="", user=user, failures=(), scale=scale)
