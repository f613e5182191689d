"""The options of an import."""

from collections.abc import Collection, Mapping
from types import MappingProxyType
from typing import NamedTuple


class Options(NamedTuple):
    columns: Mapping[str, str]
    labels: Mapping[str, object]
    replace: bool
    constants: Mapping[str, str] = MappingProxyType({})
    invert: Collection[str] = ()
    cuts: Mapping[str, float] | None = None
    opened: bool | None = None  # Whether the prompts opened a thought.
    format: str | None = None
    filter: str | None = None
    grader: str | None = None  # By default the study's, as is the tokenizer.
    tokenizer: str | None = None
    rater_columns: Collection[str] = ()  # Of a wide table.
