"""The criterion that judges and annotators share, read from a versioned file."""

import tomllib
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from judgekit.assets import asset
from judgekit.errors import InputError, did_you_mean, listed, quoted, warn
from judgekit.files.opening import UserFile
from judgekit.hashing import digest
from judgekit.records import Shown

NO_FAILURE = "none"
TITLES = {
    "question": "Question",
    "reference_answer": "Reference answer",
    "context": "Passages",
    "output": "Output",
}

# A name without a version always means the same file, so that an upgrade never rejudges a study.
_SHORT_NAMES = {"chain_validity": "chain_validity.v1", "faithfulness": "faithfulness.v1"}


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)


class Example(_Strict):
    """A worked example that judges and annotators are shown. A valid one has the failure `none`."""

    question: str = ""
    reference_answer: str = ""
    context: str = ""
    output: str
    failure: str
    explanation: str

    @property
    def shown(self) -> Shown:
        return Shown(self.question, self.reference_answer, self.context, self.output)


class Rubric(_Strict):
    """The question that is asked about each output, with its criterion and kinds of failure."""

    name: str
    version: int
    kind: Literal["chain", "faithfulness"]  # Chooses the layout, and whether the reference shows.
    question: str
    criterion: str
    failures: dict[Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]*$")], str] = Field(min_length=1)
    examples: list[Example] = Field(default_factory=list)

    @property
    def title(self) -> str:
        return f"{self.name}.v{self.version}"

    @property
    def fingerprint(self) -> str:
        """A hash of the whole rubric, which is part of the content keys."""
        return digest(self.model_dump())

    def visible(self, shown: Shown) -> dict[str, str]:
        """The parts to show, in order. Faithfulness is to the passages, whatever the reference."""
        parts = {name: getattr(shown, name) for name in ("context", "question", "reference_answer")}
        if self.kind == "faithfulness":
            del parts["reference_answer"]
        return {name: text for name, text in parts.items() if text} | {"output": shown.output}

    @model_validator(mode="after")
    def _failures_are_known(self) -> Self:
        if NO_FAILURE in self.failures:
            raise ValueError(f"`{NO_FAILURE}` cannot name a failure")
        for example in self.examples:
            if example.failure not in (NO_FAILURE, *self.failures):
                raise ValueError(f"an example has the unknown failure {quoted(example.failure)}")
        return self


def load_rubric(name: str, folder: Path) -> Rubric:
    """Read one of our rubrics by its name, or a user's by its path from the study's folder."""
    ours = {path.stem: path for path in asset("prompts/rubrics").glob("*.toml")}
    path = ours.get(_SHORT_NAMES.get(name, name), folder / Path(name).expanduser())
    file = UserFile(path)
    if not file.is_regular:
        raise InputError(
            f"Cannot read the rubric {path}: there is no such file."
            f"{did_you_mean(name, _SHORT_NAMES)} judgekit's own are {listed(_SHORT_NAMES)}."
        )
    # Line ends are unified, so that an editor's choice of them does not make a new rubric.
    text = file.whole_text()
    warn(file.warnings)
    try:
        return Rubric.model_validate(tomllib.loads(text))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None
    except ValidationError as error:
        fault = error.errors()[0]
        key = ".".join(map(str, fault["loc"])) or "the rubric"
        raise InputError(f"{path}: {key}: {fault['msg']}.") from None
