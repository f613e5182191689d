"""Read study.toml, and explain its mistakes."""

import tomllib
from pathlib import Path
from typing import Any, get_args

from pydantic import Field, ValidationError, field_validator

from judgekit.config.generation import GenerationConfig, TaskConfig
from judgekit.config.judges import JudgeConfig, RewriterConfig, RubricConfig
from judgekit.config.sections import (
    AuditConfig,
    ImportConfig,
    LabelingConfig,
    RunConfig,
    ScaleConfig,
    TomlTable,
)
from judgekit.errors import InputError, did_you_mean, listed, quoted

FILE_NAME = "study.toml"
USUAL_BASELINE = "full_kv"


class Config(TomlTable):
    baseline: str | None = None  # An empty one means none, even if the usual one is there.
    importing: ImportConfig = Field(ImportConfig(), alias="import")
    generation: GenerationConfig | None = None
    tasks: list[TaskConfig] = Field(default_factory=list)
    rubric: RubricConfig = RubricConfig()
    judges: list[JudgeConfig] = Field(default_factory=list)
    rewriter: RewriterConfig | None = None
    labeling: LabelingConfig = LabelingConfig()
    run: RunConfig = RunConfig()
    scale: ScaleConfig = ScaleConfig()
    audit: AuditConfig = AuditConfig()

    @property
    def is_rag(self) -> bool:
        return self.generation is not None and self.generation.protocol == "rag"

    @property
    def rubric_name(self) -> str:
        return self.rubric.name or ("faithfulness" if self.is_rag else "chain_validity")

    @field_validator("tasks", "judges")
    @classmethod
    def _names_differ(cls, entries: list[Any]) -> list[Any]:
        names = [entry.name for entry in entries]
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f"has two entries named {quoted(name)}")
        return entries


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
    # Entries of a list are counted from 1, as people count them.
    path = "".join(f"[{part + 1}]" if type(part) is int else f".{part}" for part in fault["loc"])
    name = quoted(path.removeprefix("."))
    if fault["type"] == "missing":
        return f"the key {name} is needed."
    if fault["type"] == "value_error":  # The value is left out, because it may be a secret.
        return f"{name} {fault['ctx']['error']}."
    if fault["type"] != "extra_forbidden":
        shown = "a table" if isinstance(fault["input"], dict) else quoted(fault["input"])
        return f"{name} cannot be {shown}. {fault['msg']}."
    tables = _keys_by_table(Config, ())
    known = tables.get(tuple(part for part in section if type(part) is str), [])
    if not (suggestion := did_you_mean(key, known)) or len(section) == 0:
        for home, keys in tables.items():
            if key in keys:
                where = f"under [{'.'.join(home)}]" if home else "at the top"
                return f"the key {name} belongs {where}."
    suggestion = suggestion or did_you_mean(key, [key for keys in tables.values() for key in keys])
    return f"unknown key {name}.{suggestion} The keys there are {listed(known, 30)}."


def _keys_by_table(
    model: type[TomlTable], path: tuple[str, ...]
) -> dict[tuple[str, ...], list[str]]:
    fields = {field.alias or name: field for name, field in model.model_fields.items()}
    tables = {path: list(fields)}
    for name, field in fields.items():
        for kind in (field.annotation, *get_args(field.annotation)):
            if isinstance(kind, type) and issubclass(kind, TomlTable):
                tables |= _keys_by_table(kind, (*path, name))
    return tables
