"""The criterion that judges and annotators share, read from a versioned file."""

import tomllib
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from judgekit.assets import asset
from judgekit.errors import InputError, did_you_mean, listed, quoted, warn
from judgekit.files.opening import UserFile
from judgekit.hashing import digest
from judgekit.ratings import Scale
from judgekit.records import Shown

NO_FAILURE = "none"
TITLES = {
    "question": "Question",
    "reference_answer": "Reference answer",
    "context": "Passages",
    "output": "Output",
    "output_a": "Output A",
    "output_b": "Output B",
}

# A name without a version always means the same file, so that an upgrade never rejudges a study.
_SHORT_NAMES = {
    name: f"{name}.v1" for name in ("chain_validity", "faithfulness", "quality", "preference")
}
_DEPENDING_ON_THE_SCALE = {"output", "output_a", "output_b", "failure", "level"}


class ShownPair(NamedTuple):
    """All that a judge or an annotator may see of a pair, with output A first."""

    question: str
    reference_answer: str
    context: str
    output_a: str
    output_b: str

    @property
    def output(self) -> str:
        """Both outputs, as all that there is to read."""
        return f"{self.output_a}\n\n{self.output_b}"


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)


class Example(_Strict):
    """A worked example that judges and annotators are shown.

    A binary one has a `failure`, which is `none` if it is valid. Any other has a `level`.
    """

    question: str = ""
    reference_answer: str = ""
    context: str = ""
    output: str | None = None
    output_a: str | None = None
    output_b: str | None = None
    failure: str | None = None
    level: int | str | None = None
    explanation: str

    @property
    def shown(self) -> Shown | ShownPair:
        given = self.question, self.reference_answer, self.context
        if self.output is None:
            return ShownPair(*given, self.output_a or "", self.output_b or "")
        return Shown(*given, self.output)


class Rubric(_Strict):
    """The question that is asked about each item, with its criterion and its scale.

    A binary rubric lists its kinds of `failures`, and any other describes its `levels`.
    """

    name: str
    version: int
    kind: Literal["chain", "faithfulness"] | None = None  # Faithfulness hides the reference.
    scale: str = "binary"
    question: str
    criterion: str
    failures: dict[Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]*$")], str] = {}
    levels: dict[str, str] = {}
    examples: list[Example] = Field(default_factory=list)

    @property
    def title(self) -> str:
        return f"{self.name}.v{self.version}"

    @property
    def rating_scale(self) -> Scale:
        return Scale.named(self.scale)

    @property
    def subject(self) -> str:
        """The report's words for what is rated, such as `coherence`."""
        if self.kind and self.rating_scale.is_binary:
            return self.kind
        return self.name.replace("_", " ")

    @property
    def fingerprint(self) -> str:
        """A hash of the whole rubric, which is part of the content keys."""
        # Stored keys were made without the fields that a binary rubric does not use.
        unused = {"scale", "levels"} if self.rating_scale.is_binary else None
        return digest(self.model_dump(exclude=unused, exclude_none=True))

    def visible(self, shown: Shown | ShownPair) -> dict[str, str]:
        """The parts to show, in order. Faithfulness is to the passages, whatever the reference."""
        parts = {name: getattr(shown, name) for name in ("context", "question", "reference_answer")}
        if self.kind == "faithfulness":
            del parts["reference_answer"]
        outputs = {name: text for name, text in shown._asdict().items() if "output" in name}
        return {name: text for name, text in parts.items() if text} | outputs

    @model_validator(mode="after")
    def _fits_its_scale(self) -> Self:
        try:
            scale = self.rating_scale
        except InputError as error:
            raise ValueError(str(error).rstrip(".")) from None
        if scale.is_binary:
            self._check_failures()
        else:
            self._check_levels(scale)
        wanted = ["output_a", "output_b"] if scale.is_pairwise else ["output"]
        wanted.append("failure" if scale.is_binary else "level")
        for number, example in enumerate(self.examples, 1):
            given = example.model_dump(exclude_none=True).keys() & _DEPENDING_ON_THE_SCALE
            if given != set(wanted):
                raise ValueError(
                    f"on the scale {scale.name} an example needs {listed(wanted)}, but example "
                    f"{number} has {listed(sorted(given)) or 'none of them'}"
                )
        return self

    def _check_failures(self) -> None:
        if self.levels:
            raise ValueError('[levels] needs a scale, such as scale = "1-5" or scale = "pairwise"')
        if not self.failures:
            raise ValueError("a binary rubric must name a kind of failure under [failures]")
        if NO_FAILURE in self.failures:
            raise ValueError(f"`{NO_FAILURE}` cannot name a failure")
        for example in self.examples:
            if example.failure not in (None, NO_FAILURE, *self.failures):
                raise ValueError(f"an example has the unknown failure {quoted(example.failure)}")

    def _check_levels(self, scale: Scale) -> None:
        if self.failures:
            raise ValueError(f"on the scale {scale.name}, [levels] takes the place of [failures]")
        names = [level.name for level in scale.levels]
        in_examples = [str(one.level) for one in self.examples if one.level is not None]
        for name in (*self.levels, *in_examples):
            if name not in names:
                raise ValueError(
                    f"{quoted(name)} is no level of the scale {scale.name}, which has "
                    f"{listed(names, 11)}"
                )
        for end in (scale.worst.name, scale.best.name):
            if not self.levels.get(end, "").strip():
                raise ValueError(f"say what the level {end} means under [levels]")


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
        raise InputError(f"{path}: {key}: {fault['msg'].removeprefix('Value error, ')}.") from None
