"""[rubric], [[judges]] and [rewriter]"""

import re
from typing import Literal, Self

from pydantic import Field, JsonValue, field_validator, model_validator

from judgekit.config.sections import Address, Marker, TomlTable, VariableName

JUDGES_TEMPLATE = """\
[rubric]
# What judges and annotators are asked. chain_validity and faithfulness give binary verdicts,
# quality gives grades from 1 to 5, and preference compares each output with the baseline's.
# You can also give the path of your own file.
# name = "chain_validity"
# They see the "continuation" after the trace, or the "whole" output.
# text = "continuation"

# One table for each judge. The provider is openai, anthropic, transformers, nli or python.
# [[judges]]
# name = "local"
# provider = "openai"
# model = "my-model"
# base_url = "http://127.0.0.1:8080/v1"
# To send your own prompt in place of ours:
# prompt = "judge.txt"
# valid_words = ["True"]
# invalid_words = ["False"]

# With this model, `judge --probes N` also judges outputs rewritten to one style and length.
# [rewriter]
# provider = "openai"
# model = "my-model"
"""

REWRITER = "(rewriter)"  # Its name wherever it is listed beside the judges.

HOSTED = ("openai", "anthropic")
_OF_AN_API = ("base_url", "api_key_env", "timeout", "retries", "tokens_per_minute")
_OF_A_REQUEST = ("max_tokens", "temperature", "effort", "extra_body", "structured")
_OF_A_PROMPT = ("prompt", "valid_words", "invalid_words", "pattern", "thinking")
_OF_A_PRICE = ("input_price", "output_price")
_ONLY_FOR: dict[str, tuple[str, ...]] = {}
_ONLY_FOR |= dict.fromkeys(_OF_AN_API + _OF_A_REQUEST + _OF_A_PRICE, HOSTED)
_ONLY_FOR |= dict.fromkeys(("concurrency", "requests_per_minute", "samples"), (*HOSTED, "python"))
_ONLY_FOR |= dict.fromkeys(("device", "dtype", "threshold"), ("transformers", "nli"))
_ONLY_FOR |= dict.fromkeys(("max_input_tokens", *_OF_A_PROMPT), (*HOSTED, "transformers", "python"))
_ONLY_FOR["max_tokens"] = (*HOSTED, "transformers")


class RubricConfig(TomlTable):
    name: str | None = None
    text: Literal["continuation", "whole"] = "continuation"


class JudgeConfig(TomlTable):
    name: str = Field(min_length=1, max_length=100)
    provider: Literal["openai", "anthropic", "transformers", "nli", "python"]
    model: str = Field(min_length=1)  # For `python`, the function, as `module:name`.
    rubric: str | None = None
    revision: str | None = None
    max_input_tokens: int | None = Field(None, ge=1)
    samples: int = Field(1, ge=1, le=100)  # How often each output is asked.

    prompt: str | None = Field(None, min_length=1)
    valid_words: list[str] = Field(default_factory=list)
    invalid_words: list[str] = Field(default_factory=list)
    pattern: str | None = Field(None, min_length=1)
    thinking: Marker | None = None

    base_url: Address | None = None
    api_key_env: VariableName | None = None
    max_tokens: int | None = Field(None, ge=1)
    temperature: float | None = Field(None, ge=0)
    effort: str | None = None
    extra_body: dict[str, JsonValue] = Field(default_factory=dict)
    structured: bool | None = None  # Unset: use a schema unless the server rejects it.
    timeout: float = Field(600, gt=0)
    retries: int = Field(5, ge=0, le=20)
    concurrency: int | None = Field(None, ge=1, le=1000)
    requests_per_minute: float | None = Field(None, gt=0)
    tokens_per_minute: float | None = Field(None, gt=0)
    input_price: float | None = Field(None, ge=0)  # US dollars for a million tokens.
    output_price: float | None = Field(None, ge=0)

    device: str | None = None
    dtype: Literal["float32", "bfloat16", "float16"] | None = None
    threshold: float = Field(0.5, gt=0, lt=1)  # The least score that is valid.

    @property
    def writes_freely(self) -> bool:
        """Whether it replies in its own words, and not in the JSON that our prompt asks for."""
        return bool(self.prompt)

    @field_validator("name")
    @classmethod
    def _plain_name(cls, name: str) -> str:
        if name != name.strip() or "~" in name or not name.isprintable():
            raise ValueError("must be printable, with no outer spaces and no ~")
        if name == REWRITER:
            raise ValueError("is the name of the model under [rewriter]. Choose another")
        return name

    @field_validator("pattern")
    @classmethod
    def _is_a_pattern(cls, pattern: str) -> str:
        try:
            re.compile(pattern)
        except re.error as error:
            raise ValueError(f"is no regular expression: {error}") from None
        return pattern

    @model_validator(mode="after")
    def _replies_can_be_read(self) -> Self:
        valid, invalid = (
            {word.strip().casefold() for word in words}
            for words in (self.valid_words, self.invalid_words)
        )
        if bool(valid) != bool(invalid):
            raise ValueError("needs both valid_words and invalid_words, or neither")
        if valid & invalid or not all(re.search(r"\w", word) for word in valid | invalid):
            raise ValueError(
                "has a word that is blank, or among both valid_words and invalid_words"
            )
        if not self.prompt and (valid or self.pattern):
            raise ValueError("has words or a pattern, which need a `prompt` of your own")
        if not self.prompt and self.max_tokens and self.provider == "transformers":
            raise ValueError("has `max_tokens`, which transformers takes only with a `prompt`")
        if self.prompt and (self.rubric or self.structured):
            raise ValueError("has a `prompt`, which is sent with no `rubric` and no schema")
        return self

    @model_validator(mode="after")
    def _keys_fit_the_provider(self) -> Self:
        for key in sorted(self.model_fields_set & _ONLY_FOR.keys()):
            if self.provider not in _ONLY_FOR[key]:
                raise ValueError(f"has `{key}`, which the provider {self.provider} does not take")
        if (self.input_price is None) != (self.output_price is None):
            raise ValueError("needs both input_price and output_price, or neither")
        return self


_OF_A_VERDICT = {"rubric", "samples", "structured", "threshold", *_OF_A_PROMPT} - {"thinking"}


class RewriterConfig(JudgeConfig):
    """The model that rewrites outputs for the probe `uniform`. It has a judge's keys."""

    name: str = REWRITER
    provider: Literal["openai", "anthropic", "transformers", "python"]
    words: int | None = Field(None, ge=1, le=100_000)  # Unset: the median of the outputs.

    @property
    def writes_freely(self) -> bool:
        return True

    @field_validator("name")
    @classmethod
    def _plain_name(cls, name: str) -> str:
        """A judge's table may be copied with its name, but the two must not share batches."""
        return REWRITER

    @model_validator(mode="after")
    def _replies_can_be_read(self) -> Self:
        if keys := sorted(self.model_fields_set & _OF_A_VERDICT):
            raise ValueError(f"has `{keys[0]}`, which only a judge takes")
        return self
