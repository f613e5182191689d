"""What `judgekit init` writes."""

import json
from pathlib import Path

from judgekit.assets import asset
from judgekit.config.generation import GENERATION_TEMPLATE
from judgekit.config.judges import JUDGES_TEMPLATE
from judgekit.config.loading import FILE_NAME, USUAL_BASELINE
from judgekit.config.sections import (
    AUDIT_TEMPLATE,
    IMPORT_TEMPLATE,
    LABELING_TEMPLATE,
    RUN_TEMPLATE,
    SCALE_TEMPLATE,
)
from judgekit.errors import InputError, did_you_mean, listed, quoted

TEMPLATES = ("own", "laptop", "thinking", "replay", "rag")
_QUESTIONS = {
    "laptop": "analyses/real_study/questions.jsonl",
    "thinking": "analyses/thinking_study/word_problems.jsonl",
}


def template_files(name: str, baseline: str | None) -> dict[str, str]:
    """The text of each file, with study.toml last."""
    if name not in TEMPLATES:
        raise InputError(
            f"There is no template {quoted(name)}.{did_you_mean(name, TEMPLATES)} "
            f"Use one of {listed(TEMPLATES)}."
        )
    if name != "own" and baseline not in (None, USUAL_BASELINE):
        raise InputError(f"The template {name} has the baseline full_kv. Leave out --baseline.")
    text = Path(__file__).with_name(f"{name}.toml").read_text(encoding="utf-8")
    if name == "own":
        if baseline is not None:
            line = f"baseline = {json.dumps(baseline, ensure_ascii=False)}"
            text = text.replace('# baseline = "full_kv"', line)
        parts = (
            IMPORT_TEMPLATE,
            GENERATION_TEMPLATE,
            JUDGES_TEMPLATE,
            LABELING_TEMPLATE,
            RUN_TEMPLATE,
            SCALE_TEMPLATE,
            AUDIT_TEMPLATE,
        )
        text = "\n".join([text, *parts])
    data = [asset(_QUESTIONS[name])] if name in _QUESTIONS else []
    return {path.name: path.read_text(encoding="utf-8") for path in data} | {FILE_NAME: text}
