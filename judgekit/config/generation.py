"""The tables [generation] and [[tasks]] of study.toml. docs/settings.md explains each key."""

import re
from string import Template
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from judgekit.config.sections import Address, TomlTable, VariableName
from judgekit.errors import quoted
from judgekit.options import END_TO_END
from judgekit.records import MAX_METHODS, WRONG_CHAIN

GENERATION_TEMPLATE = """\
# To generate outputs, name a model, its methods and one or more tasks. The protocol is "replay"
# of a reasoning trace, or "rag" for answers from cached passages.
# [generation]
# model = "Qwen/Qwen3-8B"
# methods = ["full_kv", "snapkv@256", "kivi@2bit"]
# protocol = "replay"
# seeds = [0]
# temperature = 0.6           # 0 is greedy, and the default for rag
# max_trace_tokens = 32000
# max_answer_tokens = 2048
# perturb = []                # where to plant a wrong answer: start, middle, end, wrong_chain

# The format is table, gsm8k, aime, gpqa, medcalc, ruler, hotpotqa or rgb.
# [[tasks]]
# name = "gsm8k"
# format = "gsm8k"
# path = "data/test.jsonl"
"""

Dtype = Literal["float32", "bfloat16", "float16"]
Position = Literal["start", "middle", "end", "wrong_chain"]
Name = Annotated[str, Field(min_length=1, max_length=100)]


def _check_name(name: str) -> str:
    if name != name.strip() or not name.isprintable():
        raise ValueError(f"has {quoted(name)}, but names must be printable, with no outer spaces")
    return name


class CheckpointConfig(TomlTable):
    """Other weights, whose outputs count as a method of the study's model."""

    model: str = Field(min_length=1)
    revision: str | None = None
    dtype: Dtype | None = None
    method: str = "full_kv"


class ServerConfig(TomlTable):
    """An OpenAI-compatible server with the study's model, which writes the traces."""

    base_url: Address
    model: str | None = Field(None, min_length=1)  # Unset: the only one that it has.
    api_key_env: VariableName | None = None
    concurrency: int = Field(32, ge=1, le=1000)
    timeout: float = Field(7200, gt=0)  # Seconds for one trace, its wait in the queue included.


class GenerationConfig(TomlTable):
    model: str = Field(min_length=1)  # A name on the hub, or a folder.
    methods: list[Name] = Field(min_length=1, max_length=MAX_METHODS)
    protocol: Literal["replay", "rag"] = "replay"
    seeds: list[Annotated[int, Field(ge=0)]] = Field([0], min_length=1, max_length=100)
    temperature: float | None = Field(None, ge=0)  # Unset: that of the protocol's paper.
    top_p: float = Field(0.95, gt=0, le=1)
    top_k: int = Field(20, ge=0)
    max_trace_tokens: int = Field(32_000, ge=1)
    max_answer_tokens: int = Field(2048, ge=1)
    perturb: list[Position] = Field(default_factory=list)
    claim_format: Literal["sentence", "task"] = "sentence"
    protect_closing: bool = False

    revision: str | None = None
    dtype: Dtype | None = None
    device: str | None = None
    thinks: bool | None = None  # Unset: as the model's chat template tells.
    batch_size: int | None = Field(None, ge=1, le=1024)  # Unset: as many questions as fit.
    server: ServerConfig | None = None
    head_scores: str | None = None
    options: dict[str, dict[str, Any]] = Field(default_factory=dict)  # By family, or by method.
    checkpoints: dict[Name, CheckpointConfig] = Field(default_factory=dict)

    @field_validator("methods", "seeds", "perturb")
    @classmethod
    def _no_repeats(cls, values: list[Any]) -> list[Any]:
        for value in values:
            if values.count(value) > 1:
                raise ValueError(f"has {quoted(value)} twice")
            _check_name(str(value))
        return values

    @model_validator(mode="after")
    def _keys_fit_together(self) -> Self:
        if self.protocol == "rag" and self.perturb:
            raise ValueError("cannot perturb a trace under the rag protocol, which has none")
        if self.protocol == "rag" and (self.server or self.protect_closing):
            key = "server" if self.server else "protect_closing"
            raise ValueError(f"has `{key}`, which is for traces, and the rag protocol has none")
        if WRONG_CHAIN in self.perturb and (len(self.seeds) < 2 or "full_kv" not in self.methods):
            raise ValueError(
                f"needs two or more seeds and the method full_kv, from which {WRONG_CHAIN} takes "
                "another seed's wrong chain"
            )
        for name, checkpoint in self.checkpoints.items():
            if name.endswith(END_TO_END) or checkpoint.method.endswith(END_TO_END):
                raise ValueError(
                    f"has {END_TO_END} in the checkpoint {quoted(name)}. Put it in `methods`, "
                    "after the checkpoint's name"
                )
        return self


class TaskConfig(TomlTable):
    name: Name
    format: str = "table"
    path: str | None = Field(None, min_length=1)  # With `hub`, a file or pattern in the data set.
    hub: str | None = Field(None, min_length=1)
    revision: str | None = None
    encoding: str | None = None  # Unset: by content.
    limit: int | None = Field(None, ge=1)  # Only the first questions.
    passages: int | None = Field(None, ge=1)
    columns: dict[str, str] = Field(default_factory=dict)
    grader: str | None = None
    prompt: str | None = None
    max_trace_tokens: int | None = Field(None, ge=1)  # Unset: as under [generation].
    max_answer_tokens: int | None = Field(None, ge=1)
    claim: str | None = None

    _plain_name = field_validator("name")(_check_name)

    @field_validator("claim")
    @classmethod
    def _claims_an_answer(cls, claim: str | None) -> str | None:
        if claim is not None and "answer" not in Template(claim).get_identifiers():
            raise ValueError("must have $answer where the wrong answer goes")
        if claim and re.search(r"[\b\f]", claim):
            raise ValueError("has a control character. Put LaTeX between single quotes")
        return claim

    @model_validator(mode="after")
    def _has_a_source(self) -> Self:
        if not (self.path or self.hub):
            raise ValueError("needs a `path`, or the name of a data set in `hub`")
        if self.revision and not self.hub:
            raise ValueError("has `revision`, which only a data set from the `hub` takes")
        return self
