"""study.toml"""

import json
import tomllib
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from judgekit.errors import InputError, did_you_mean, listed, quoted

FILE_NAME = "study.toml"

_TEMPLATE = """\
# A judgekit study. Only `baseline` is needed; the commented lines show the defaults.

# The method with which all others are compared.
baseline = {baseline}

[import]
# How to grade a final answer that has a reference but no answer_correct:
# auto, math, choice, range, date, contains, f1, or none to leave it ungraded.
# grader = "auto"

# Count lengths with this tokenizer: a name on the Hugging Face hub, or the path of a
# tokenizer.json relative to this file. Without one, `length` is used, or else words.
# tokenizer = "Qwen/Qwen3-8B"

[audit]
# controls = ["no_think"]   # compared with the baseline, but not pooled as compressed
# length_bins = 3           # for display
# threshold = 0.2           # the share by which a gap must change to be over- or understated
# margin = 0.05             # a difference of rates below this counts as none
# annotator_error = 0.05    # the share of wrong labels, unless double labels tell
# seed = 0                  # for draws, and for the intervals of agreement
"""


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)


class ImportConfig(_Section):
    grader: str = "auto"
    tokenizer: str | None = None


class AuditConfig(_Section):
    """What is left unset takes the default of `judgekit.audit`, which also checks the ranges."""

    controls: list[str] | None = None
    length_bins: int | None = None
    threshold: float | None = None
    margin: float | None = None
    annotator_error: float | None = None
    seed: int | None = None


class Config(_Section):
    baseline: str = Field(min_length=1)
    importing: ImportConfig = Field(ImportConfig(), alias="import")
    audit: AuditConfig = AuditConfig()


_KEYS = {
    (): ["baseline", "import", "audit"],
    ("import",): list(ImportConfig.model_fields),
    ("audit",): list(AuditConfig.model_fields),
}


def template(baseline: str) -> str:
    return _TEMPLATE.format(baseline=json.dumps(baseline, ensure_ascii=False))


def load_config(path: Path) -> Config:
    try:
        return Config.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None
    except ValidationError as error:
        # A misspelt key is also a missing one, and the spelling is the more useful news.
        faults = sorted(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        raise InputError(f"{path}: {_explained(faults[0])}") from None


def _explained(fault: Any) -> str:
    *section, key = fault["loc"]
    name = quoted(".".join(map(str, fault["loc"])))
    if fault["type"] == "missing":
        return f"the key {name} is needed."
    if fault["type"] != "extra_forbidden":
        return f"{name} cannot be {quoted(fault['input'])}. {fault['msg']}."
    for home, keys in _KEYS.items():
        if key in keys:
            return f"the key {name} belongs {f'under [{home[0]}]' if home else 'at the top'}."
    known = _KEYS[tuple(section)]
    everywhere = [other for keys in _KEYS.values() for other in keys]
    return f"unknown key {name}.{did_you_mean(key, everywhere)} The keys there are {listed(known)}."
